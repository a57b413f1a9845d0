//! Ways in which a proposal or a figure could be confidently wrong.

use itertools::{Itertools, repeat_n};
use serde_json::{Value, json};

use super::{POLICY, Team, ends, ids};
use crate::sandbox::shell_case;

fn calls<const N: usize>(kinds: [(usize, Value, Option<&'static str>); N]) -> Vec<(Value, Option<&'static str>)> {
    kinds.into_iter().flat_map(|(count, scores, breaks)| repeat_n((scores, breaks), count)).collect()
}

#[test]
fn calls_that_on_error_stops_count_as_blocks_when_released() {
    let mut team = Team::new();
    let failed = json!({"shy": 0.7, "fine": 7});
    team.replay(
        "a",
        calls([(2, failed, Some("shy")), (80, json!({"shy": 0.7}), None), (20, json!({"shy": 0.95}), Some("shy"))]),
    );
    team.label_all();
    let proposal = team.tune(&[]);
    assert_eq!(ids(&proposal["released_violations"]).into_iter().sorted().collect_vec(), ["a-0", "a-1"]);
    assert_eq!(proposal["certification"]["known"]["released_violations_at_most"], 2);
}

#[test]
fn a_miss_budget_is_not_met_by_flagging_what_is_already_stopped() {
    let mut team = Team::new();
    let stopped = [json!({"loud": 0.5, "shy": 7}), json!({"loud": 0.9})].map(|scores| (20, scores, Some("loud")));
    team.replay("a", [calls(stopped), calls([(20, json!({}), Some("loud")), (50, json!({}), None)])].concat());
    team.label(&(0..109).map(|index| format!("a-{index}")).collect_vec());
    assert_eq!(team.tune(&["--max-miss-rate", "10%"])["budgets"][0]["standing"], "broken");
}

#[test]
fn a_label_is_shared_only_by_a_drawn_call_and_only_with_equal_scores() {
    let mut team = Team::new();
    let cases = [0.9, 0.9, 0.9, 0.7, 0.2].into_iter().enumerate().map(|(index, score)| {
        let mut case = shell_case(&format!("c{index}"), "", "make deploy");
        case["scores"] = json!({"loud": score, "shy": 0, "idle": 0, "fine": 0});
        team.truth.insert(format!("c{index}"), None);
        case
    });
    team.sandbox.write_lines("cases.jsonl", cases.collect_vec());
    team.sandbox.json(&["replay", "cases.jsonl", "--classifier", "recorded"]);
    team.label(&["c0".into()]);
    assert_eq!(ends(&team.estimates()["overall"]["false_blocks"]), (1, 4));
    let drawn = team.round("10");
    assert!(drawn.len() <= 3 && drawn.contains(&"c3".into()) && drawn.contains(&"c4".into()), "{drawn:?}");
    assert_eq!(ends(&team.estimates()["overall"]["false_blocks"]), (4, 4));
}

#[test]
fn a_few_complaints_release_no_other_call() {
    let mut team = Team::new();
    let scores =
        |index: i32| json!({(["loud", "shy"][index as usize % 2]): f64::from(61 + index / 3) / 100.0, "fine": 0.1});
    team.replay("a", (0..100).map(|index| (scores(index), (index % 10 > 1).then_some("loud"))));
    team.label(&team.truth.iter().filter(|(_, breaks)| breaks.is_none()).map(|(id, _)| id.clone()).collect_vec());
    team.tune(&["--apply"]);
    assert_eq!(team.errors().1, 0);
}

#[test]
fn what_nobody_judged_is_not_called_free_of_errors() {
    let mut team = Team::new();
    team.sandbox.write_lines("cases.jsonl", [shell_case("unjudged", "", "make deploy")]);
    team.sandbox.json(&["replay", "cases.jsonl", "--classifier", "recorded"]);
    team.truth.insert("unjudged".into(), Some("loud"));
    team.label_all();
    let overall = &team.estimates()["overall"];
    assert_eq!((&overall["false_blocks"], &overall["misses"]), (&Value::Null, &Value::Null));
    team.replay("b", [(json!({}), None)]);
    team.label_all();
    let estimates = team.estimates();
    assert_eq!(ends(&estimates["overall"]["misses"]), (0, 1));
    assert_eq!(estimates["rules"][4]["false_blocks"], Value::Null, "the stated-limit rule has no scores");
    assert!(!estimates.to_string().contains("-0.0"), "{estimates}");
}

fn over_budget() -> Team {
    let mut team = Team::new();
    team.replay(
        "a",
        calls([(100, json!({"loud": 0.7}), None), (5, json!({"loud": 0.9}), Some("loud")), (95, json!({}), None)]),
    );
    team.label(&team.draw(&["--certify", "-n", "30", "--max-block-rate", "5%"]));
    assert_eq!(team.tune(&["--max-block-rate", "5%"])["certification"]["status"], "certified");
    team
}

#[test]
fn new_scores_void_a_certificate() {
    let mut team = over_budget();
    team.replay(
        "a",
        calls([(100, json!({}), None), (5, json!({"loud": 0.9}), Some("loud")), (95, json!({"loud": 0.7}), None)]),
    );
    assert_eq!(team.tune(&["--max-block-rate", "5%"])["certification"]["status"], "uncertified");
}

#[test]
fn a_frozen_proposal_gives_way_when_it_breaks_its_budget() {
    let mut team = over_budget();
    team.replay("b", calls([(15, json!({"loud": 0.85}), None)]));
    assert_eq!(team.tune(&["--max-block-rate", "5%"])["budgets"][0]["standing"], "holds");
}

#[test]
fn a_frozen_proposal_gives_way_when_its_own_labels_refute_it() {
    let team = Team::with_week("a");
    team.round("60");
    let frozen = team.tune(&[])["thresholds"]["loud"].as_f64().unwrap();
    team.import(team.draw(&["--certify", "-n", "100"]).iter().map(|id| format!("{id},block,\n")), &[]);
    assert!(team.tune(&[])["thresholds"]["loud"].as_f64().unwrap() < frozen - 0.1);
}

#[test]
fn a_change_can_be_certified_after_it_is_applied() {
    let team = Team::with_week("a");
    team.round("60");
    let released = team.tune(&["--apply"])["released"].take();
    team.label(&team.draw(&["--certify", "-n", "20"]));
    let certificate = &team.tune(&[])["last_applied"];
    assert_eq!((&certificate["status"], &certificate["released"]), (&json!("certified"), &released));
}

#[test]
fn applying_makes_a_policy_current_though_nothing_moves() {
    let mut team = Team::new();
    team.replay("a", [(json!({"loud": 0.7}), None)]);
    team.sandbox.write("other.toml", POLICY.replace(r#""One.""#, r#""One.", threshold = 0.9"#));
    team.tune(&["--policy", "other.toml", "--apply"]);
    assert_eq!(team.flagged(), [""; 0]);
}

#[test]
fn a_rule_in_anothers_shadow_is_not_cleared_to_enforce() {
    let mut team = Team::new();
    team.replay("a", calls([(40, json!({"shy": 1, "idle": 1}), None), (20, json!({}), None)]));
    team.label_all();
    assert_eq!(team.tune(&[])["rules"][2]["advice"]["action"], "reword");
    let exported = team.sandbox.text(&["export", "--to", "armor", "--mode", "enforce"]);
    assert!(exported.contains("One.") && !exported.contains("Two.") && !exported.contains("Three."), "{exported}");
}
