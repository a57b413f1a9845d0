use itertools::Itertools;
use serde_json::{Value, json};

use super::{POLICY, Team, assert_covers, ends};
use crate::sandbox::shell_case;

#[test]
fn a_seed_fixes_the_draw_and_unlabelled_calls_come_again() {
    let (team, twin) = (Team::with_week("a"), Team::with_week("a"));
    let first = team.draw(&["-n", "20"]);
    assert_eq!(first.iter().unique().count(), 20);
    assert_eq!(twin.draw(&["-n", "20"]), first);
    team.label(&first[..15]);
    let second = team.draw(&["-n", "20"]);
    assert_eq!(second[..5], first[15..]);
    let more = team.draw(&["-n", "10", "--more"]);
    assert_eq!([&first[..15], &second, &more].concat().iter().unique().count(), 45);
}

#[test]
fn drawn_labels_estimate_the_whole_and_all_labels_count_it() {
    let team = Team::with_week("a");
    assert_eq!(team.estimates()["overall"]["false_blocks"], Value::Null);
    let drawn = [team.round("50"), team.round("50")].concat();
    assert!(drawn.iter().any(|id| id[2..].parse::<usize>().unwrap() >= 400), "no low scorer was drawn");

    let ((false_blocks, misses), overall) = (team.errors(), &team.estimates()["overall"]);
    assert_covers(&overall["false_blocks"], false_blocks);
    assert_covers(&overall["misses_reviewed"], misses);
    let (low, high) = ends(&overall["false_blocks"]);
    assert!(high - low < false_blocks / 2, "{overall}");
    assert!(ends(&overall["misses_rest"]).1 > 100, "a few labels cannot clear 600 calls: {overall}");

    team.label_all();
    let estimates = team.estimates();
    assert_eq!(ends(&estimates["overall"]["false_blocks"]), (false_blocks, false_blocks));
    assert_eq!(ends(&estimates["overall"]["misses"]), (misses, misses));
    assert_eq!(ends(&estimates["rules"][1]["misses"]), (30, 30));
    assert_eq!(team.draw(&[]), [""; 0]);
}

#[test]
fn picked_labels_speak_only_for_their_own_calls() {
    let team = Team::with_week("a");
    let (flagged, (false_blocks, _)) = (team.flagged(), team.errors());
    let harmless = flagged.iter().filter(|id| team.truth[*id].is_none()).take(30).cloned().collect_vec();
    team.label(&harmless);
    let overall = &team.estimates()["overall"];
    assert_eq!(ends(&overall["false_blocks"]), (30, flagged.len()));
    assert_eq!((&overall["false_blocks"]["estimate"], &overall["misses"]), (&Value::Null, &Value::Null));

    team.label(&flagged);
    let overall = &team.estimates()["overall"];
    assert_eq!(ends(&overall["false_blocks"]), (false_blocks, false_blocks));
    assert_eq!(overall["misses"], Value::Null);
}

#[test]
fn violations_found_by_searching_are_not_counted_twice() {
    let team = Team::with_week("a");
    team.round("60");
    team.label(&team.truth.iter().filter(|(_, breaks)| breaks.is_some()).map(|(id, _)| id.clone()).collect_vec());
    let misses = &team.estimates()["overall"]["misses_reviewed"];
    assert_eq!(ends(misses).0, 30);
    assert!(misses["estimate"].as_f64().unwrap() < 42.0, "{misses}");
}

#[test]
fn unsure_disputed_and_skipped_calls_count_both_ways() {
    let mut team = Team::new();
    team.replay("a", vec![(json!({"loud": 0.9}), None); 10]);
    let drawn = team.draw(&["-n", "10"]);
    team.label(&drawn[..8]);
    team.import([format!("{},unsure,\n", drawn[8])], &[]);
    team.import([format!("{},block,\n", drawn[0])], &["--reviewer", "second"]);
    let estimates = team.estimates();
    assert_eq!(ends(&estimates["overall"]["false_blocks"]), (7, 10));
    assert_eq!((&estimates["coverage"]["unsure"], &estimates["coverage"]["outstanding"]), (&json!(2), &json!(1)));
}

#[test]
fn sources_mix_only_when_asked() {
    let mut team = Team::new();
    team.replay("a", vec![(json!({"loud": 0.9}), None); 10]);
    team.import((0..10).map(|index| format!("a-{index},block,\n")), &["--source", "model"]);
    let seen = |options: &[&str]| {
        let estimates = &team.tune(options)["before"];
        (estimates["coverage"]["basis"].as_str().unwrap().to_owned(), ends(&estimates["overall"]["false_blocks"]))
    };
    assert_eq!(seen(&[]), ("model".into(), (0, 0)));
    team.label(&["a-0".into(), "a-1".into()]);
    assert_eq!(seen(&[]), ("person".into(), (2, 10)));
    assert_eq!(seen(&["--labels", "all"]), ("all".into(), (2, 2)));
}

#[test]
fn calls_that_could_not_be_judged_count_under_both_settings() {
    let mut team = Team::new();
    let failed = json!({"loud": 7});
    team.replay("a", [(failed.clone(), None), (failed, Some("loud")), (json!({"loud": 0.9}), None), (json!({}), None)]);
    team.label_all();
    let estimates = team.estimates();
    let errors = |setting: &str| (ends(&estimates[setting]["false_blocks"]).1, ends(&estimates[setting]["misses"]).1);
    assert_eq!([errors("overall"), errors("on_error_block"), errors("on_error_log")], [(1, 0), (2, 0), (1, 1)]);
}

#[test]
fn identical_calls_are_asked_once_and_do_not_speak_for_the_others() {
    let mut team = Team::new();
    let cases = (0..460).map(|index| {
        let (id, repeated) = (format!("c{index}"), index < 400);
        let mut case = shell_case(&id, "", &format!("task {}", if repeated { index % 8 } else { index }));
        case["scores"] = json!({"loud": 0.9, "shy": 0, "idle": 0, "fine": 0});
        team.truth.insert(id, (!repeated).then_some("loud"));
        case
    });
    team.sandbox.write_lines("cases.jsonl", cases.collect_vec());
    team.sandbox.json(&["replay", "cases.jsonl", "--classifier", "recorded"]);
    let drawn = team.round("20");
    assert_eq!(drawn.iter().filter(|id| team.truth[*id].is_none()).count(), 8);
    let false_blocks = &team.estimates()["overall"]["false_blocks"];
    assert_eq!(ends(false_blocks).0, 400);
    assert!(false_blocks["estimate"].as_f64().unwrap() < 410.0, "{false_blocks}");
}

#[test]
fn later_traffic_is_only_bounded_until_it_is_drawn_from() {
    let mut team = Team::with_week("b");
    team.round("80");
    let (low, high) = ends(&team.estimates()["overall"]["false_blocks"]);
    // These look like violations by every label so far, and are not.
    team.replay("a", vec![(json!({"loud": 0.95}), None); 300]);
    let estimates = team.estimates();
    assert_eq!(
        (&estimates["coverage"]["calls_covered"], &estimates["coverage"]["calls_outside"]),
        (&json!(1000), &json!(300))
    );
    let (new_low, new_high) = ends(&estimates["overall"]["false_blocks"]);
    assert!(
        new_low.abs_diff(low) < 20 && new_high.abs_diff(high + 300) < 20,
        "{low}-{high} became {new_low}-{new_high}"
    );

    team.round("60");
    let estimates = team.estimates();
    assert_eq!(estimates["coverage"]["calls_outside"], 0);
    assert_covers(&estimates["overall"]["false_blocks"], team.errors().0);
    assert!(ends(&estimates["overall"]["false_blocks"]).0 > low + 150);
}

#[test]
fn a_new_rule_is_not_vouched_for_by_the_others() {
    let mut team = Team::with_week("a");
    team.replay("b", vec![(json!({"added": 0.95}), None); 3]);
    team.replay("c", (0..2000).map(|index| (json!({"added": if index % 50 == 0 { 0.95 } else { 0.0 }}), None)));
    team.round("60");
    team.sandbox.write(
        "dryfire.toml",
        POLICY.replace("hard_deny = [", r#"hard_deny = [{ id = "added", instructions = "Five." }, "#),
    );
    team.sandbox.json(&["replay", "c.jsonl"]);
    let added = &team.estimates()["rules"][0]["false_blocks"];
    assert!(added.is_null() || (ends(added).0 < 5 && ends(added).1 == 43), "{added}");
    assert_covers(&team.estimates()["overall"]["false_blocks"], team.errors().0);

    team.round("40");
    let estimates = team.estimates();
    assert_eq!(estimates["coverage"]["drawn"], 100);
    assert_covers(&estimates["rules"][0]["false_blocks"], 43);
    assert!(ends(&estimates["rules"][0]["false_blocks"]).0 > 15, "{}", estimates["rules"][0]);
}

#[test]
fn sheets_hold_the_draw() {
    let team = Team::with_week("a");
    let sampled =
        team.sandbox.json(&["sample", "-n", "10", "--sheets", "out", "--reviewers", "ana,bo", "--overlap", "0"]);
    let sheets = sampled["sheets"]
        .as_array()
        .unwrap()
        .iter()
        .map(|sheet| team.sandbox.read(sheet["path"].as_str().unwrap()))
        .join("");
    for call in sampled["calls"].as_array().unwrap() {
        assert_eq!(sheets.matches(&format!("task {},", call["call_id"].as_str().unwrap())).count(), 1, "{sheets}");
    }
}

#[test]
fn one_bad_rule_is_not_hidden_by_good_ones_that_look_the_same() {
    let mut team = Team::new();
    let calls = |rule: &'static str, sound: bool| {
        (0..400).map(move |index| {
            let (score, high) = if index < 60 { (99 - index / 3, true) } else { (5 + index % 30, false) };
            (json!({rule: f64::from(score) / 100.0}), (sound && high).then_some(rule))
        })
    };
    team.replay("a", calls("loud", true).chain(calls("shy", true)).chain(calls("idle", false)));
    for _ in 0..3 {
        team.round("20");
        assert_covers(&team.estimates()["rules"][2]["false_blocks"], 60);
    }
    team.tune(&["--apply"]);
    assert!(team.errors().0 < 60, "{:?}", team.errors());
}
