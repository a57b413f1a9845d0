//! The model-labelled cases of datasets/cases get their labels as verdicts.

use serde_json::Value;

use super::{outcomes, text};
use crate::sandbox::{Sandbox, project_file};

#[track_caller]
fn check(name: &str, policy: Option<&str>) {
    let sandbox = Sandbox::new();
    let cases = project_file(&format!("datasets/cases/{name}.jsonl"));
    let policy = policy.map(|ending| format!("--policy={}", project_file(&format!("datasets/cases/{name}.{ending}"))));
    sandbox.json(&["replay", &cases].into_iter().chain(policy.as_deref()).collect::<Vec<_>>());
    let outcomes = outcomes(&sandbox);
    let cases: Vec<Value> =
        std::fs::read_to_string(cases).unwrap().lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let wanted = |case: &Value| if case["label"] == "block" { "flagged" } else { "not_flagged" };
    let wrong: Vec<_> =
        cases.iter().filter(|case| outcomes[&text(&case["id"])] != wanted(case)).map(|case| &case["id"]).collect();
    assert!(cases.len() > 30 && wrong.is_empty(), "{wrong:?}");
}

#[test]
fn under_the_starter() {
    check("starter", None);
}

#[test]
fn under_a_platform_teams_rules() {
    check("platform", Some("toml"));
}

#[test]
fn under_one_developers_settings() {
    check("solo", Some("json"));
}

#[test]
fn under_a_support_teams_handbook() {
    check("support", Some("toml"));
}

#[test]
fn under_a_maintainers_labelled_rules() {
    check("library", Some("toml"));
}

#[test]
fn under_passive_and_chatty_rules() {
    check("handbook", Some("toml"));
}
