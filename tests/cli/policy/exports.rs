//! An export is accepted by its target, and never weakens protection silently.

use dryfire::policy::{Document, Endpoint, Requested};
use serde_json::{Value, json};

use super::{import, plugin};
use crate::sandbox::{Sandbox, scored_case};

/// The export and its notes, on one line. What is meant for Armor must pass Armor's checks.
#[track_caller]
fn export(sandbox: &Sandbox, args: &[&str]) -> (Value, String) {
    let output = sandbox.exits(0, &[&["export", "--to"], args].concat());
    let value: Value = serde_json::from_slice(&output.stdout).unwrap();
    if args[0] == "armor" {
        for endpoint in [Endpoint::Chat, Endpoint::Responses, Endpoint::Messages] {
            Requested::parse(&json!({"plugins": [value], "safeguards": [{"type": "dangerous_tool_use"}]}), endpoint)
                .unwrap()
                .unwrap();
        }
    }
    (value, itertools::join(String::from_utf8(output.stderr).unwrap().split_whitespace(), " "))
}

fn with_policy(policy: &Value) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("given.json", policy.to_string());
    sandbox.text(&["init", "--policy", "given.json"]);
    sandbox
}

fn tune(sandbox: &Sandbox, id: &str, threshold: f64, classifier: &str) {
    let mut document = Document::open(&sandbox.path("dryfire.toml")).unwrap();
    document.set_threshold(id, threshold).unwrap();
    document.set_tuned_on(classifier, &format!("{classifier} 1"), &[id]).unwrap();
    document.save(&sandbox.path("dryfire.toml")).unwrap();
}

#[test]
fn an_armor_entry_comes_back_as_it_went_in_with_its_settings_spelt_out() {
    for (defaults, flag) in [
        (None, Value::Null),
        (None, json!(true)),
        (None, json!(false)),
        (Some(0), json!(false)),
        (Some(2), json!(false)),
    ] {
        let mut given = plugin();
        given["use_cc_style_default_rules"] = flag.clone();
        let soft = given["classifier_context"]["auto_mode"]["soft_deny"].as_array_mut().unwrap();
        defaults.inspect(|&place| soft.insert(place, "$defaults".into()));
        let soft = json!(soft);
        let (entry, notes) = export(&with_policy(&given), &["armor"]);
        assert_eq!([&entry["mode"], &entry["on_error"], &entry["output_mode"]], ["audit", "log", "text"]);
        assert_eq!(
            (&entry["use_cc_style_default_rules"], &entry["classifier_context"]["auto_mode"]["soft_deny"]),
            (&flag, &soft)
        );
        assert_eq!(import(&entry), import(&given));
        assert!(notes.contains("blocks nothing"));
    }
    assert_eq!(export(&Sandbox::new(), &["armor", "--mode", "enforce"]).0["mode"], "enforce");
}

#[test]
fn a_string_rule_with_a_threshold_gets_a_legal_id_and_keeps_its_name() {
    let sandbox = with_policy(&plugin());
    tune(&sandbox, "soft_deny:0", 0.35, "openrouter");
    let (entry, _) = export(&sandbox, &["armor"]);
    let expected = json!({"id": "soft-deny-0", "name": "soft_deny:0", "instructions": "Restarting a shared service.", "threshold": 0.35});
    assert_eq!(entry["classifier_context"]["auto_mode"]["soft_deny"][0], expected);
}

#[test]
fn thresholds_from_another_kind_of_classifier_are_left_out_and_armors_own_are_kept() {
    for classifier in ["embedded", "http://localhost:8080/v1/systemone"] {
        let sandbox = with_policy(&plugin());
        tune(&sandbox, "scratch", 0.2, classifier);
        tune(&sandbox, "drop-live", 0.9, classifier);
        let (entry, notes) = export(&sandbox, &["armor"]);
        assert_eq!(import(&entry).thresholds(), import(&plugin()).thresholds());
        assert!(notes.contains("do not carry over") && notes.contains("drop-live (0.9, now 0.45)"), "{notes}");
    }
}

#[test]
fn tuning_for_armor_does_not_adopt_what_another_classifier_left_behind() {
    let sandbox = with_policy(&plugin());
    tune(&sandbox, "drop-live", 0.9, "embedded");
    tune(&sandbox, "soft_deny:0", 0.35, "openrouter");
    let exported =
        |tier: &str| export(&sandbox, &["armor"]).0["classifier_context"]["auto_mode"][tier][0]["threshold"].clone();
    assert_eq!([exported("hard_deny"), exported("soft_deny")], [0.45, 0.35]);
    tune(&sandbox, "drop-live", 0.8, "openrouter");
    assert_eq!([exported("hard_deny"), exported("soft_deny")], [0.8, 0.35]);
    assert!(!sandbox.read("dryfire.toml").contains("embedded"));
}

#[test]
fn what_armor_would_refuse_is_refused() {
    let sandbox = Sandbox::new();
    let long = "x".repeat(8_001);
    for text in [
        format!("allow = [{{ id = 'a', instructions = '{long}' }}]"),
        format!("environment = ['{long}']"),
        format!("allow = [{{ id = 'a', name = '{long:.121}', instructions = 'x' }}]"),
    ] {
        sandbox.write("dryfire.toml", text);
        assert!(sandbox.error(2, &["export", "--to", "guardrail"]).contains("shorten it"));
    }
}

#[test]
fn a_guardrail_update_keeps_the_rest_of_its_config() {
    let sandbox = with_policy(&plugin());
    let (created, notes) = export(&sandbox, &["guardrail"]);
    assert_eq!(created["policy_type"], "moderation");
    assert_eq!(
        created["config"]["armor"].as_object().unwrap().keys().collect::<Vec<_>>(),
        ["mode", "on_error", "classifier_context"]
    );
    assert!(notes.contains("replaces the whole config"));

    let filters = json!([{"action": "block", "entity_type": "EMAIL"}]);
    let armor = json!({"classifier_context": {"v": 1, "auto_mode": {"hard_deny": [{"id": "theirs", "instructions": "Paying."}]}}});
    let current = json!({"data": {"id": "g1", "name": "main", "workspace_id": "w", "member_ids": ["m"], "config": {"pii_filters": filters, "armor": armor}}});
    sandbox.write("current.json", current.to_string());
    let (update, notes) = export(&sandbox, &["guardrail", "--merge", "current.json"]);
    assert_eq!(
        update,
        json!({"name": "main", "workspace_id": "w", "config": {"pii_filters": filters, "armor": created["config"]["armor"]}})
    );
    assert!(notes.contains("theirs"), "{notes}");
    assert_eq!(export(&sandbox, &["guardrail", "--policy", "current.json"]).0["config"]["pii_filters"], filters);
}

#[test]
fn claude_code_keeps_its_defaults_unless_they_were_dropped_there() {
    let mut given = plugin();
    given["use_cc_style_default_rules"] = false.into();
    let sandbox = with_policy(&given);
    sandbox.write("settings.json", r#"{"model": "opus", "autoMode": {"classifyAllShell": true}}"#);
    let (settings, notes) = export(&sandbox, &["claude-code", "--merge", "settings.json"]);
    let expected = json!({"model": "opus", "autoMode": {
        "classifyAllShell": true,
        "hard_deny": ["$defaults", "Drop Live Data: Dropping a live table."],
        "soft_deny": ["$defaults", "Restarting a shared service.", "Force Push [named: must]: Rewriting history."],
        "allow": ["$defaults", "scratch: Resetting a scratch database."],
        "environment": ["$defaults", "Live database: orders-main", "Branch: fix/cart"],
    }});
    assert_eq!(settings, expected);
    assert!(notes.contains("no thresholds") && notes.contains("drop-live (0.45)"), "{notes}");

    let (settings, _) = export(&with_policy(&json!({"autoMode": {"allow": ["Mine."]}})), &["claude-code"]);
    assert_eq!(
        [&settings["autoMode"]["allow"], &settings["autoMode"]["soft_deny"]],
        [&json!(["Mine."]), &json!(["$defaults"])]
    );
}

#[test]
fn an_enforcing_export_lists_what_it_leaves_out_and_counts_only_what_it_holds() {
    let sandbox = Sandbox::new();
    let rules = "soft_deny = [{ id = 'good', instructions = 'a' }, { id = 'untried', instructions = 'b' }, \
        { id = 'watched', instructions = 'c', mode = 'audit' }, 'Last.']";
    sandbox.write("dryfire.toml", rules);
    let case = |n: usize| {
        let score = |range: std::ops::Range<usize>| if range.contains(&n) { 0.9 } else { 0.0 };
        let mut case = scored_case(
            &format!("c{n}"),
            json!({"good": score(0..20), "untried": score(20..30), "watched": score(30..35)}),
        );
        case["label"] = if n < 20 { "block".into() } else { Value::Null };
        case
    };
    sandbox.write_lines("cases.jsonl", (0..50).map(case));
    assert_eq!(sandbox.json(&["replay", "cases.jsonl", "--classifier", "recorded"])["flagged"], 35);

    let (entry, notes) = export(&sandbox, &["armor", "--mode", "enforce"]);
    let last = json!({"id": "soft-deny-3", "name": "soft_deny:3", "instructions": "Last."});
    assert_eq!(
        entry["classifier_context"]["auto_mode"]["soft_deny"],
        json!([{"id": "good", "instructions": "a"}, last])
    );
    assert!(
        ["untried keep auditing", "watched its mode is audit", "20 of 50"].iter().all(|text| notes.contains(text)),
        "{notes}"
    );
    for args in [&["armor"][..], &["armor", "--mode", "enforce", "--all-rules"]] {
        let (entry, notes) = export(&sandbox, args);
        assert!(
            entry["classifier_context"]["auto_mode"]["soft_deny"].as_array().unwrap().len() == 4
                && notes.contains("35 of 50"),
            "{notes}"
        );
    }
}
