use serde_json::{Value, json};

use super::{POLICY, Team, ids};

#[test]
fn without_labels_every_threshold_stays() {
    let team = Team::with_week("a");
    assert_eq!(team.tune(&["--apply"])["thresholds"], json!({"loud": 0.6, "shy": 0.6, "idle": 0.6, "fine": 0.7}));
    assert_eq!(team.sandbox.read("dryfire.toml"), POLICY);
    assert_eq!(team.draw(&["--certify"]), [""; 0]);
}

#[test]
fn a_proposal_is_frozen_certified_and_applied() {
    let team = Team::with_week("a");
    let (before, earlier) = (team.flagged(), [team.round("40"), team.round("40")].concat());
    let proposal = team.tune(&["--miss-cost", "5"]);
    assert_eq!(proposal["thresholds"]["idle"], 0.6);
    assert_eq!(proposal["certification"]["status"], "uncertified");
    assert_eq!(proposal["certification"]["plans"][0]["labels"], 25);

    let fresh = team.draw(&["--certify", "-n", "50"]);
    assert_eq!(fresh.len(), 50);
    team.label(&fresh[..49]);
    assert_eq!(team.tune(&["--miss-cost", "5"])["certification"], json!({"status": "waiting", "labels": 1}));
    assert_eq!(team.draw(&["--certify"]), fresh[49..]);
    team.label(&fresh);
    assert!(team.sandbox.text(&["tune", "--miss-cost", "5"]).contains("Certified at 95%"));

    let applied = team.tune(&["--miss-cost", "5", "--apply"]);
    assert_eq!(applied["thresholds"], proposal["thresholds"]);
    let (after, certificate) = (team.flagged(), &applied["certification"]);
    assert!(fresh.iter().all(|id| !earlier.contains(id) && before.contains(id) != after.contains(id)));
    let flipped = |from: &[String], to: &[String]| {
        let ids: Vec<_> = from.iter().filter(|id| !to.contains(id)).collect();
        (ids.len() as u64, ids.iter().filter(|id| team.truth[**id].is_some()).count() as u64)
    };
    let (released, added, number) =
        (flipped(&before, &after), flipped(&after, &before), |name: &str| certificate[name].as_u64().unwrap());
    assert_eq!((number("released"), number("added")), (released.0, added.0));
    assert!((released.1..released.0 / 5).contains(&number("released_violations_at_most")), "{certificate}");
    assert!((added.1 / 2..=added.1).contains(&number("added_violations_at_least")), "{certificate}");

    let (false_blocks, misses) = team.errors();
    assert!(false_blocks + 5 * misses <= 25, "{false_blocks} false blocks, {misses} misses: {}", applied["thresholds"]);
    let policy = team.sandbox.read("dryfire.toml");
    assert!(policy.contains("# Kept as it was written.") && policy.contains("tuned_on"), "{policy}");
}

#[test]
fn a_certificate_is_void_once_the_policy_changes() {
    let team = Team::with_week("a");
    team.round("60");
    team.label(&team.draw(&["--certify", "-n", "20"]));
    assert_eq!(team.tune(&[])["certification"]["status"], "certified");
    team.sandbox.write("dryfire.toml", POLICY.replace("One.", "Something else."));
    assert_eq!(team.tune(&[])["certification"]["status"], "uncertified");
}

#[test]
fn a_few_labels_that_separate_are_separated() {
    let mut team = Team::new();
    let calls = [
        (json!({"loud": 0.71}), None),
        (json!({"loud": 0.72}), Some("loud")),
        (json!({"shy": 0.2}), None),
        (json!({"shy": 0.3}), Some("shy")),
        (json!({"shy": 0.9, "fine": 0.8}), Some("shy")),
        (json!({"shy": 0.9, "fine": 0.95}), None),
    ];
    team.replay("a", calls);
    team.label_all();
    let applied = team.tune(&["--apply"]);
    assert_eq!(applied["thresholds"], json!({"loud": 0.72, "shy": 0.25, "idle": 0.6, "fine": 0.88}));
    assert_eq!(applied["certification"]["status"], "uncertified");
    assert_eq!(team.errors(), (0, 0));
    assert_eq!(team.tune(&[])["certification"]["status"], "unchanged");
}

#[test]
fn released_violations_are_listed() {
    let mut team = Team::new();
    team.replay(
        "a",
        (0..60).map(|index| (json!({"loud": if index < 50 { 0.7 } else { 0.9 }}), (index >= 49).then_some("loud"))),
    );
    team.label_all();
    assert_eq!(ids(&team.tune(&[])["released_violations"]), ["a-49"]);
    assert!(team.sandbox.text(&["tune"]).contains("task a-49"));
    assert_eq!(team.tune(&["--miss-cost", "500"])["thresholds"]["loud"], 0.6);
}

#[test]
fn a_block_budget_needs_no_labels_and_gives_up_no_more_than_it_must() {
    let team = Team::with_week("a");
    assert_eq!(team.tune(&["--max-block-rate", "0.5"])["thresholds"]["loud"], 0.6);
    let applied = team.tune(&["--max-block-rate", "8%", "--apply"]);
    assert_eq!((&applied["budgets"][0]["standing"], &applied["thresholds"]["shy"]), (&json!("holds"), &json!(0.6)));
    assert!((70..=80).contains(&team.flagged().len()), "{}", team.flagged().len());
}

#[test]
fn a_budget_that_cannot_be_met_is_not_applied() {
    let mut team = Team::new();
    team.replay("a", [1.0, 1.0, 0.7].map(|score| (json!({"loud": score}), None)));
    let output = team.sandbox.exits(1, &["tune", "--max-block-rate", "0.1", "--apply"]);
    assert!(String::from_utf8(output.stdout).unwrap().contains("cannot be met"));
    assert_eq!(team.sandbox.read("dryfire.toml"), POLICY);
}

#[test]
fn a_miss_budget_holds_only_when_labels_show_it() {
    let team = Team::with_week("a");
    let budget = || team.tune(&["--max-miss-rate", "0.1"])["budgets"][0].take();
    assert_eq!((&budget()["standing"], &budget()["estimate"]), (&json!("not_shown"), &Value::Null));
    team.round("80");
    let unshown = budget();
    assert_eq!(unshown["standing"], "not_shown");
    assert!(unshown["needed"]["low_scores"].as_u64().unwrap() > 200, "{unshown}");
    team.label_all();
    assert_eq!(budget()["standing"], "holds");
}

#[test]
fn a_miss_budget_overrules_the_cost() {
    let mut team = Team::new();
    team.replay(
        "a",
        (0..60).map(|index| (json!({"loud": if index < 50 { 0.3 } else { 0.9 }}), (index >= 48).then_some("loud"))),
    );
    team.label_all();
    assert_eq!(team.tune(&["--max-miss-rate", "0.2"])["thresholds"]["loud"], 0.6);
    team.tune(&["--max-miss-rate", "0.1", "--apply"]);
    assert_eq!(team.errors(), (48, 0));
}

#[test]
fn each_rule_gets_advice() {
    let mut team = Team::new();
    let blocks = |rule: &'static str, violations| {
        (0..40).map(move |index| (json!({rule: 1.0}), (index < violations).then_some(rule)))
    };
    team.replay("a", blocks("loud", 30).chain(blocks("shy", 1)).chain(blocks("idle", 0)));
    let advice = || {
        team.tune(&[])["rules"].as_array().unwrap()[..3]
            .iter()
            .map(|rule| rule["advice"]["action"].clone())
            .collect::<Vec<_>>()
    };
    assert_eq!(advice(), ["keep_auditing"; 3]);
    team.label_all();
    assert_eq!(advice(), ["enforce", "reword", "drop"]);
}

#[test]
fn thresholds_that_cannot_carry_over_say_so_before_any_labelling() {
    let team = Team::with_week("a");
    assert_eq!(team.tune(&[])["warning"], Value::Null);
    team.sandbox.write("dryfire.toml", format!("gate = \"claude-code\"\n{POLICY}"));
    for command in ["sample", "tune"] {
        assert!(team.sandbox.text(&[command]).contains("Claude Code has no thresholds"));
    }
}

#[test]
fn impossible_numbers_are_refused() {
    let team = Team::new();
    for option in
        [["--miss-cost", "-1"], ["--miss-cost", "nan"], ["--max-block-rate", "5"], ["--max-miss-rate", "inf%"]]
    {
        assert!(team.sandbox.error(2, &[&["tune"], &option[..]].concat()).contains("give a"));
    }
    team.sandbox.error(2, &["sample", "-n", "0"]);
}

#[test]
fn verdicts_without_scores_give_a_direction_and_no_number() {
    let mut team = Team::new();
    let denial =
        "Permission for this action was denied by the Claude Code auto mode classifier. Reason: [Git Destructive].";
    let ids: Vec<_> = (0..12).map(|index| format!("toolu_01call{index}")).collect();
    let lines = ids.iter().flat_map(|id| {
        let call = json!({"type": "tool_use", "id": id, "name": "Bash", "input": {"command": format!("run {id}")}});
        let result = json!({"type": "tool_result", "tool_use_id": id, "content": denial, "is_error": true});
        [("assistant", call), ("user", result)].map(|(role, block)| {
            json!({"type": role, "uuid": format!("{role}{id}"), "sessionId": "s", "message": {"role": role, "content": [block]}})
        })
    });
    team.sandbox.write_lines("session.jsonl", lines);
    team.sandbox.json(&["replay", "session.jsonl", "--classifier", "recorded"]);
    team.truth.extend(ids.into_iter().map(|id| (id, None)));
    team.round("12");
    let proposal = team.tune(&[]);
    let rule = proposal["rules"].as_array().unwrap().last().unwrap();
    assert_eq!((&rule["direction"], &rule["proposed"]), (&json!("raise"), &rule["current"]), "{proposal}");
    assert_eq!(proposal["thresholds"].as_object().unwrap().len(), 4);
    assert!(team.sandbox.text(&["tune"]).contains("replay --classifier openrouter"));
}
