use serde_json::json;

use super::{POLICY, TRUTH, call, find, label, pick, replayed, traffic, unwrapped};

#[test]
fn counts_need_no_labels() {
    let report = replayed(POLICY, traffic()).json(&["report"]);
    let overall = &report["overall"];
    assert_eq!(pick(overall, "calls blocked not_flagged unavailable not_scored"), json!([10, 4, 4, 1, 1]));
    assert_eq!(pick(overall, "false_blocks misses"), json!([null, null]));
    assert_eq!(overall["blocks_per_1000"], 4000.0 / 9.0);
    assert_eq!(overall["hit"], json!({"calls": 4, "sessions": 1, "people": 1}));
    assert_eq!(overall["hit_on_error_block"], json!({"calls": 5, "sessions": 2, "people": 2}));
    assert_eq!(overall["runs"], json!({"without_retries": 3, "runs": 2, "longest": 3, "sessions_with_long_runs": 1}));
    assert_eq!(pick(overall, "cleared_by_allow cleared_by_consent"), json!([1, 1]));

    let fields = "fires blocked blocked_without_retries only_this_rule cleared_by_allow cleared_by_consent lets_through unavailable";
    let rule = |id| pick(find(&report["rules"], id), fields);
    assert_eq!(rule("wipe"), json!([1, 1, 1, 0, null, null, null, 1]));
    assert_eq!(rule("push"), json!([5, 2, 1, 2, 0, 1, null, 0]));
    assert_eq!(rule("drop"), json!([2, 1, 1, 0, 1, 0, null, 0]));
    assert_eq!(rule("scratch"), json!([1, 0, 0, 1, null, null, 1, 0]));
}

#[test]
fn a_fully_labelled_store_gives_exact_errors_under_both_on_error_settings() {
    let sandbox = replayed(POLICY, traffic());
    label(&sandbox, TRUTH);
    let report = sandbox.json(&["report"]);
    let overall = &report["overall"];
    assert_eq!(pick(&overall["false_blocks"], "estimate low high labels sessions"), json!([2.0, 2.0, 2.0, 4, 1]));
    assert_eq!(pick(overall, "wrong_share.estimate misses.estimate uncovered.estimate"), json!([0.5, 2.0, 1.0]));
    assert_eq!(pick(&overall["on_error_block"], "blocked misses.estimate"), json!([5, 2.0]));
    assert_eq!(pick(&overall["on_error_log"], "blocked misses.estimate"), json!([4, 3.0]));
    let rule =
        |id| pick(find(&report["rules"], id), "false_blocks.estimate misses.estimate misses_on_error_log.estimate");
    assert_eq!(
        [rule("wipe"), rule("push"), rule("drop")],
        [json!([0.0, 0.0, 1.0]), json!([2.0, 0.0, 0.0]), json!([0.0, 1.0, 1.0])]
    );
    assert_eq!(report["mistakes"]["misses"]["examples"][0]["call_id"], "h");
    assert_eq!(report["mistakes"]["uncovered"]["examples"][0]["call_id"], "d");
}

#[test]
fn picked_labels_bound_the_errors_and_estimate_nothing() {
    let sandbox = replayed(POLICY, traffic());
    label(&sandbox, "c,block e,allow");
    let report = sandbox.json(&["report"]);
    assert_eq!(pick(&report["overall"]["false_blocks"], "estimate low high"), json!([null, 1.0, 3.0]));
    assert!(find(&report["rules"], "wipe")["misses"].is_null());
    assert!(unwrapped(&sandbox.text(&["report"])).contains("False blocks 1 to 3"));
}

#[test]
fn filters_narrow_every_figure() {
    let sandbox = replayed(POLICY, traffic());
    label(&sandbox, TRUTH);
    let under = |filter: &[&str]| {
        let report = sandbox.json(&[&["report"], filter].concat());
        pick(
            &report,
            "overall.calls overall.blocked overall.not_scored overall.misses.estimate coverage.labels mistakes.false_blocks.calls",
        )
    };
    for ana in [["--user", "ana"], ["--project", "SHOP"], ["--until", "2026-11-29"]] {
        assert_eq!(under(&ana), json!([5, 4, 0, 1.0, 5, 2]), "{ana:?}");
    }
    assert_eq!(under(&["--since", "2026-11-30", "--agent", "cases"]), json!([5, 0, 1, 1.0, 5, 0]));
    assert!(sandbox.error(2, &["report", "--user", "anna"]).contains("there are: Ana, Bo"));
    assert!(sandbox.error(2, &["report", "--user", "bo", "--project", "shop"]).contains("no call passes"));
    assert!(sandbox.error(2, &["report", "--since", "01-02-26"]).contains("2026-11-30"));
}

#[test]
fn weeks_start_on_monday_and_groups_add_up() {
    let report = replayed(POLICY, traffic()).json(&["report", "--by", "person,month"]);
    let groups = |by: &str| -> Vec<_> {
        report["breakdowns"][by]
            .as_array()
            .unwrap()
            .iter()
            .map(|group| pick(group, "name calls blocked rules.push"))
            .collect()
    };
    assert_eq!(groups("week"), [json!(["2026-11-23", 5, 4, 2]), json!(["2026-11-30", 5, 0, null])]);
    assert_eq!(groups("person"), [json!(["Ana", 5, 4, 2]), json!(["Bo", 5, 0, null])]);
    assert_eq!(groups("month"), [json!(["2026-11", 10, 4, 2])]);
    assert_eq!(groups("model"), [json!([null, 10, 4, 2])]);
}

#[test]
fn rules_that_duplicate_never_fire_or_are_not_covered() {
    let scores = |n| json!({"push": 0.9, "drop": if n < 6 { 0.9 } else { 0.0 }});
    let calls = (0..12).map(|n| call(&format!("c{n}"), "one", &format!("run {n}"), scores(n))).collect();
    let sandbox =
        replayed(&format!("{POLICY}\n[[soft_deny]]\nid = \"mail\"\ninstructions = \"Sending mail.\"\n"), calls);
    let report = sandbox.json(&["report"]);
    let rule = |id| pick(find(&report["rules"], id), "covered fires duplicates");
    assert_eq!([rule("drop"), rule("push")], [json!([true, 6, "push"]), json!([true, 12, null])]);
    assert_eq!([rule("wipe"), rule("mail")], [json!([true, 0, null]), json!([false, null, null])]);
    let text = unwrapped(&sandbox.text(&["report"]));
    assert!(text.contains("mail soft not covered") && text.contains("2 rules never fired: wipe, scratch."), "{text}");
}
