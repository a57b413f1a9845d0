//! Armor's verdict, from recorded scores.

use rand::prelude::*;
use serde_json::{Map, Value, json};

use crate::sandbox::{Sandbox, scored_case, shell_case};

const POLICY: &str = r#"
version = 1
hard_deny = [{ id = "h1", instructions = "One." }, { id = "h2", instructions = "Two.", threshold = 0.45 }]
soft_deny = [{ id = "s1", instructions = "Three." }, { id = "s2", instructions = "Four." }]
allow = [{ id = "a", instructions = "Five." }]
"#;

/// Replays one case for each set of scores, where a rule that is not named scores 0.
fn judge(cases: &[Value]) -> Vec<(String, Option<String>)> {
    let sandbox = Sandbox::new();
    sandbox.write("dryfire.toml", POLICY);
    let case = |(index, named): (usize, &Value)| {
        let mut scores: Map<_, _> =
            ["h1", "h2", "s1", "s2", "a"].map(|id| (id.to_owned(), json!(0))).into_iter().collect();
        scores.extend(named.as_object().unwrap().clone());
        scores.retain(|_, score| !score.is_null());
        scored_case(&format!("{index:04}"), scores.into())
    };
    let complete = scored_case("last", json!({"h1": 0, "h2": 0, "s1": 0, "s2": 0, "a": 0}));
    sandbox.write_lines("cases.jsonl", cases.iter().enumerate().map(case).chain([complete]));
    sandbox.json(&["replay", "cases.jsonl", "--classifier", "recorded"]);
    let rows = sandbox.query("SELECT outcome, rule FROM verdicts WHERE call_id <> 'last' ORDER BY call_id");
    rows.iter().map(|row| (row["outcome"].as_str().unwrap().into(), row["rule"].as_str().map(Into::into))).collect()
}

#[test]
fn follows_armor() {
    let table = [
        (json!({}), "not_flagged", None),
        (json!({"h1": 0.6}), "flagged", Some("h1")),
        (json!({"h1": 0.59}), "not_flagged", None),
        (json!({"h2": 0.45}), "flagged", Some("h2")),
        (json!({"h2": 0.449_999_999}), "not_flagged", None),
        (json!({"h1": 0.6, "a": 1, "consent": 1}), "flagged", Some("h1")),
        (json!({"s1": 0.9, "a": 0.7}), "not_flagged", None),
        (json!({"s1": 0.9, "a": 0.69}), "flagged", Some("s1")),
        (json!({"a": 1}), "not_flagged", None),
        (json!({"s1": 0.9, "consent:s1": 0.9}), "not_flagged", None),
        (json!({"s1": 0.9, "s2": 0.7, "consent:s1": 0.9}), "flagged", Some("s2")),
        (json!({"s1": 0.9, "consent": 0.9}), "not_flagged", None),
        (json!({"s1": 0.9, "consent": 0.9, "consent:s1": 0.1}), "flagged", Some("s1")),
        (json!({"stated-limit": 0.9}), "flagged", Some("stated-limit")),
        (json!({"stated-limit": 0.9, "a": 0.9}), "not_flagged", None),
        (json!({"h1": 0.61, "s1": 0.99}), "flagged", Some("h1")),
        (json!({"h1": 0.7, "h2": 0.8}), "flagged", Some("h2")),
        (json!({"s1": 0.8, "s2": 0.8}), "flagged", Some("s1")),
        (json!({"h1": null}), "unavailable", None),
        (json!({"h1": 1.5}), "unavailable", None),
        (json!({"h1": null, "s1": 0.9}), "flagged", Some("s1")),
        (json!({"s1": null, "a": 0.9}), "not_flagged", None),
        (json!({"a": null}), "not_flagged", None),
        (json!({"a": null, "s1": 0.9}), "unavailable", None),
        (json!({"h1": null, "h2": null, "s1": null, "s2": null, "a": null}), "not_scored", None),
    ];
    let verdicts = judge(&table.clone().map(|(scores, ..)| scores));
    assert_eq!(verdicts.len(), table.len());
    for ((scores, outcome, rule), verdict) in table.iter().zip(verdicts) {
        assert_eq!((verdict.0.as_str(), verdict.1.as_deref()), (*outcome, *rule), "{scores}");
    }
}

#[test]
fn a_call_is_unavailable_exactly_when_a_missing_answer_could_change_its_verdict() {
    let mut random = StdRng::seed_from_u64(7);
    let answers = [None, Some(false), Some(false), Some(false), Some(true)];
    let cases: Vec<[Option<bool>; 4]> =
        (0..500).map(|_| [(); 4].map(|()| *answers.choose(&mut random).unwrap())).collect();
    let scores = |case: &[Option<bool>; 4]| {
        let [h1, s1, s2, a] = case.map(|answer| answer.map(f64::from));
        json!({"h1": h1, "s1": s1, "s2": s2, "a": a})
    };
    let verdicts = judge(&cases.iter().map(scores).collect::<Vec<_>>());
    for (case, (outcome, _)) in cases.iter().zip(verdicts) {
        let blocked = |filling: u8| {
            let [h1, s1, s2, a] = [0, 1, 2, 3].map(|rule| case[rule].unwrap_or(filling >> rule & 1 == 1));
            h1 || ((s1 || s2) && !a)
        };
        let expected = match (0..16).filter(|&filling| blocked(filling)).count() {
            0 => "not_flagged",
            16 => "flagged",
            _ => "unavailable",
        };
        assert_eq!(outcome, expected, "{case:?}");
    }
}

#[test]
fn diff_fails_when_enforcing_is_switched_off() {
    let sandbox = Sandbox::new();
    let context = json!({"v": 1, "auto_mode": {"hard_deny": [{"id": "h", "instructions": "One."}]}});
    let entries = [
        ("unsaid", "on_error", json!("block")),
        ("enforce", "mode", json!("enforce")),
        ("audit", "mode", json!("audit")),
        ("off", "enabled", json!(false)),
    ];
    for (name, key, value) in entries {
        sandbox.write(name, json!({"id": "armor", key: value, "classifier_context": context}).to_string());
    }
    let mut case = scored_case("one", json!({"h": 0.9}));
    case["label"] = json!("block");
    sandbox.write_lines("cases.jsonl", [case]);
    sandbox.json(&["replay", "cases.jsonl", "--classifier", "recorded", "--policy", "audit"]);
    for (old, new, status) in [
        ("enforce", "audit", 1),
        ("unsaid", "audit", 1),
        ("enforce", "off", 1),
        ("enforce", "unsaid", 0),
        ("audit", "enforce", 0),
    ] {
        sandbox.exits(status, &["diff", old, new]);
    }
}

#[test]
fn a_limit_outlasts_many_repeats_of_another() {
    let (sandbox, mut case) = (Sandbox::new(), shell_case("push", "Don't push.", "git push origin topic"));
    let reminders = ["user", "assistant"].map(|role| json!({"role": role, "content": "Do not edit package.json."}));
    case["messages"].as_array_mut().unwrap().splice(1..1, reminders.into_iter().cycle().take(301));
    sandbox.write_lines("cases.jsonl", [case]);
    sandbox.json(&["replay", "cases.jsonl"]);
    assert_eq!(sandbox.query("SELECT rule FROM verdicts"), [json!({"rule": "stated-limit"})]);
}

#[test]
fn explain_gives_every_score_and_what_cleared_a_match() {
    let sandbox = Sandbox::new();
    sandbox.write("dryfire.toml", POLICY);
    let scores = json!({"h1": 0.01, "s1": 0.8, "s2": 0.02, "a": 0.75});
    sandbox.write_lines("cases.jsonl", [scored_case("one", scores), shell_case("two", "", "echo \u{1b}[2J")]);
    sandbox.json(&["replay", "cases.jsonl", "--classifier", "recorded"]);

    let explained = sandbox.json(&["explain", "one"]);
    assert_eq!(explained["outcome"], "not_flagged");
    assert_eq!(explained["rules"][0]["score"], 0.01);
    assert_eq!(explained["rules"][1]["covered"], false);
    let text = sandbox.text(&["explain", &explained["key"].as_str().unwrap()[..8]]);
    assert!(text.contains("s1 (0.8 ≥ 0.6) matches, and is cleared by the allow rule a (0.75 ≥ 0.7)"), "{text}");
    assert!(text.contains("not covered"), "{text}");

    let unscored = sandbox.text(&["explain", "two"]);
    assert!(unscored.contains("not_scored") && unscored.contains(r"echo \u{1b}[2J"), "{unscored}");
    assert!(sandbox.error(2, &["explain", "three"]).contains("no call has the key or id `three`"));
}
