//! Every form of policy, as people save it, and what a bad one is told.

use dryfire::policy::{Endpoint, Gate, List, Mode, OnError, Origin, OutputMode, Policy, Requested, Tier};
use serde_json::{Value, json};

use super::{ids, import, imported, lists, plugin};
use crate::sandbox::Sandbox;

#[test]
fn every_armor_form_gives_the_same_policy() {
    let policy = import(&plugin());
    assert_eq!(ids(&policy), ["drop-live", "soft_deny:0", "soft_deny:1", "scratch", "stated-limit"]);
    assert_eq!(policy.thresholds(), [0.45, 0.6, 0.6, 0.7, 0.6]);
    assert_eq!(
        policy.rules[..3].iter().map(|rule| rule.label()).collect::<Vec<_>>(),
        ["Drop Live Data", "soft_deny:0", "Force Push"]
    );
    assert_eq!(policy.environment, ["Live database: orders-main", "Branch: fix/cart"]);
    assert_eq!((policy.gate, policy.on_error, &policy.missing_defaults[..]), (Gate::Armor, OnError::Log, &[][..]));

    let settings = json!({"on_error": "log", "classifier_context": plugin()["classifier_context"]});
    let guardrail = json!({"name": "main", "config": {"pii_filters": [], "armor": settings}});
    let body = json!({"model": "m", "messages": [], "plugins": [{"id": "web"}, plugin()]});
    for form in [
        json!([plugin()]),
        json!({"request": body}),
        body,
        json!({"data": [guardrail]}),
        json!({"data": guardrail}),
        guardrail,
    ] {
        assert_eq!(import(&form), policy, "{form}");
    }
}

#[test]
fn built_in_rules_are_asked_for_as_each_gate_has_it() {
    let with = |key: &str, value: Value| {
        let mut entry = plugin();
        entry[key] = value;
        entry
    };
    let context = json!({"v": 1, "permission_mode": "auto", "auto_mode": {"hard_deny": ["Mine."], "soft_deny": ["$defaults"], "allow": []}});
    let forms = [
        (with("use_cc_style_default_rules", json!(true)), Gate::Armor, &Tier::ALL[..]),
        (json!({"system": "s", "messages": [], "plugins": [plugin()]}), Gate::Armor, &Tier::ALL),
        (json!({"system": "s", "plugins": [with("use_cc_style_default_rules", json!(false))]}), Gate::Armor, &[]),
        (
            json!({"safeguards": [{"type": "dangerous_tool_use", "classifier_context": context}]}),
            Gate::ClaudeCode,
            &Tier::ALL[1..],
        ),
        (
            json!({"model": "opus", "autoMode": {"soft_deny": ["Mine."], "allow": ["$defaults", "Mine."]}}),
            Gate::ClaudeCode,
            &[Tier::HardDeny, Tier::Allow],
        ),
        (json!({"permissions": {}}), Gate::ClaudeCode, &Tier::ALL),
        (
            json!({"hard_deny": ["A: a"], "soft_deny": ["B: b"], "allow": ["C: c"], "environment": ["**D**: d"]}),
            Gate::ClaudeCode,
            &[],
        ),
    ];
    for (form, gate, missing) in forms {
        let policy = import(&form);
        assert_eq!((policy.gate, &policy.missing_defaults[..]), (gate, missing), "{form}");
    }
}

#[cfg(unix)]
#[test]
fn init_reads_built_in_rules_from_claude_only_when_told_to() {
    let sandbox = Sandbox::new();
    let defaults = json!({"hard_deny": ["Leak: a"], "soft_deny": ["Git Destructive [named: x]: b"], "allow": ["Tests: c"], "environment": ["**Org**: none"]});
    let program =
        sandbox.write("bin/claude", format!("#!/bin/sh\n[ \"$*\" = 'auto-mode defaults' ] && echo '{defaults}'\n"));
    std::fs::set_permissions(program, std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
    sandbox.write(
        "settings.json",
        json!({"autoMode": {"soft_deny": ["$defaults", "Mine."], "allow": ["Only mine."]}}).to_string(),
    );
    let init = |args: &[&str]| sandbox.command(args).env("PATH", sandbox.path("bin")).output().unwrap();
    assert!(String::from_utf8_lossy(&init(&["init", "--policy", "settings.json"]).stdout).contains("incomplete"));
    assert!(init(&["init", "--read-defaults"]).status.success());

    let policy = dryfire::policy::load(&[sandbox.path("dryfire.toml")]).unwrap();
    assert_eq!(ids(&policy), ["leak", "soft_deny:1", "git-destructive", "allow:0", "stated-limit"]);
    assert_eq!(
        (policy.rules[2].origin, policy.missing_defaults.len(), &policy.environment[..]),
        (Origin::Defaults, 0, &["**Org**: none".to_owned()][..])
    );
    let expected = json!({"hard_deny": ["$defaults"], "soft_deny": ["$defaults", "Mine."], "allow": ["Only mine."], "environment": ["$defaults"]});
    assert_eq!(sandbox.json(&["export", "--to", "claude-code"])["autoMode"], expected);
}

#[test]
fn expanded_built_in_rules_are_recognised_and_exported_as_defaults() {
    let sandbox = Sandbox::new();
    let mut lists = json!({"hard_deny": ["Leak: a"], "soft_deny": ["Push: b", "Wipe: c"], "allow": ["Tests: d", "Reads: e"], "environment": ["**Org**: none"]});
    sandbox.write("defaults.json", lists.to_string());
    (lists["soft_deny"], lists["allow"]) = (json!(["Push: b", "Wipe: c", "Mine."]), json!(["Tests: d"]));
    sandbox.write("config.json", lists.to_string());
    assert_eq!(sandbox.json(&["init", "--policy", "config.json", "--defaults", "defaults.json"])["builtin_rules"], 3);
    let expected = json!({"hard_deny": ["$defaults"], "soft_deny": ["$defaults", "Mine."], "allow": ["Tests: d"], "environment": ["$defaults"]});
    assert_eq!(sandbox.json(&["export", "--to", "claude-code"])["autoMode"], expected);
}

#[test]
fn init_writes_the_starter_with_its_comments_and_never_overwrites() {
    let sandbox = Sandbox::new();
    sandbox.text(&["init"]);
    assert_eq!(sandbox.read("dryfire.toml"), include_str!("../../../src/policy/starter.toml"));
    sandbox.write("dryfire.toml", "# mine");
    assert!(sandbox.error(2, &["init"]).contains("already exists"));
    assert_eq!(sandbox.read("dryfire.toml"), "# mine");
}

#[test]
fn files_read_the_same_however_they_were_saved() {
    let json = format!("{:#}\n", plugin());
    let toml = "on_error = 'log'\n[[hard_deny]]\nid = 'a'\ninstructions = '''\nOne.\nTwo.'''\nthreshold = 0.45\n";
    for clean in [&*json, toml] {
        let utf16 = [0xfeff].into_iter().chain(clean.encode_utf16()).flat_map(u16::to_le_bytes).collect();
        let variants: [Vec<u8>; 9] = [
            clean.replace('\n', "\r").into(),
            format!("```text\n{clean}```\n").into(),
            format!("\u{feff}{clean}").into(),
            clean.replace('\n', "\r\n").into(),
            utf16,
            format!("\n\n# Our policy\n{clean}\n\n").into(),
            clean.replace("hard_deny", "Hard_Deny").replace("threshold", "THRESHOLD").replace("log", "Log").into(),
            clean.replace("0.45", "\"0,45\"").into(),
            clean
                .replace("0.45,", "0.45, // was 0.6")
                .replace("\"armor\",", "\"armor\", /* \"a\", */")
                .replace("database.\"", "database.\",")
                .into(),
        ];
        for variant in variants {
            assert_eq!(imported(&[&variant]), imported(&[clean.as_bytes()]), "{}", String::from_utf8_lossy(&variant));
        }
    }
}

#[test]
fn a_bad_policy_gets_the_file_the_line_and_the_remedy() {
    let rule = "[[soft_deny]]\nid = 'a'\ninstructions = 'x'\n";
    let entry = |lists: &str| {
        format!("{{\"id\": \"armor\",\n\"classifier_context\": {{\"v\": 1, \"auto_mode\": {{\n{lists}}}}}}}")
    };
    let faults = [
        (format!("{rule}treshold = 0.5"), 4, "did you mean `threshold`?"),
        (format!("{rule}threshold = 60"), 4, "from 0 to 1"),
        (format!("{rule}threshold = nan"), 4, "from 0 to 1"),
        (format!("{rule}{rule}"), 5, "another rule has the id `a`"),
        (format!("{rule}[[allow]]\nid = 'b'"), 4, "`instructions` is missing"),
        ("\n[soft_deny]\nid = 'a'".into(), 2, "[[...]]"),
        ("\nmode = 'block'".into(), 2, "`audit`, `enforce`"),
        ("mode = “audit”".into(), 1, "curly quotes"),
        ("version = 2".into(), 1, "the only version"),
        ("\n\nmode = audit".into(), 3, "not valid TOML"),
        (entry("\"allow\": [],\n\"soft_denny\": []"), 4, "did you mean `soft_deny`?"),
        (entry("\"allow\": [],\n\"allow\": []"), 4, "set twice"),
        (entry("\"allow\": [\"a\",\n{\"id\": \"Bad Id!\", \"instructions\": \"x\"}]"), 4, "letters, digits"),
        (entry("\"allow\": [\n7]"), 4, "text in quotes"),
        (entry("\"allow\": [\n\"a\" \"b\"]"), 4, "commas"),
        ("{\"name\": \"a package\"}".into(), 1, "no policy in this file"),
        (" \n".into(), 1, "empty"),
        (format!("{{\"a\": {}", "[".repeat(100_000)), 1, "recursion limit"),
    ];
    let sandbox = Sandbox::new();
    for (text, line, remedy) in faults {
        sandbox.write("bad", &text);
        let error = sandbox.error(2, &["init", "--policy", "bad"]);
        assert!(error.contains(&format!("bad:{line}: ")) && error.contains(remedy), "{text:.300}\n{error}");
    }
    assert!(!sandbox.path("dryfire.toml").exists());
}

#[test]
fn stacked_rules_are_told_apart_by_their_text() {
    let shared = json!({"id": "other-name", "instructions": "Dropping a live table.", "threshold": 0.3});
    let second = json!({"id": "armor", "mode": "enforce", "classifier_context": {"v": 1, "auto_mode": {
        "hard_deny": [shared], "soft_deny": ["Sending mail.", "Restarting a shared service."], "environment": lists()["environment"]}}});
    let stack = imported(&[plugin().to_string().as_bytes(), second.to_string().as_bytes()]);
    let mail = &stack.rules[3];
    assert_eq!(ids(&stack), ["drop-live", "soft_deny:0", "soft_deny:1", &mail.id, "scratch", "stated-limit"]);
    assert_eq!(
        (&*mail.instructions, mail.label(), stack.rules[0].threshold),
        ("Sending mail.", "soft_deny:0", Some(0.3))
    );
    assert_eq!((stack.mode, stack.on_error, stack.environment.len()), (Mode::Enforce, OnError::Block, 2));
}

#[test]
fn a_live_request_is_held_to_armors_contract_and_a_captured_one_is_not() {
    let body = |key: &str, value: Value| {
        let mut entry = plugin();
        entry[key] = value;
        json!({"plugins": [entry]})
    };
    let allow = |rule: Value| {
        body("classifier_context", json!({"v": 1, "auto_mode": {"hard_deny": ["Kept."], "allow": [rule]}}))
    };
    let refused = [
        body("output_mode", json!("custom_item")),
        body("mode", json!("Audit")),
        body("threshold", json!(0.5)),
        body("classifier_context", json!({"auto_mode": lists()})),
        allow(json!({"id": "allow:0", "instructions": "x"})),
        allow(json!({"id": "a", "instructions": "x", "threshold": 1.5})),
        allow(json!("x".repeat(8_123))),
    ];
    for body in refused {
        assert!(Requested::parse(&body, Endpoint::Chat).is_err(), "{body}");
        assert_eq!(Policy::from_request(&body).unwrap().rules[0].tier, Tier::HardDeny);
    }
    let parse = |body: &Value, endpoint| Requested::parse(body, endpoint).unwrap();
    assert_eq!(parse(&allow(json!("é".repeat(8_122))), Endpoint::Chat).unwrap().policy.mode, Mode::Enforce);
    assert!(!parse(&body("enabled", json!(false)), Endpoint::Chat).unwrap().enabled);

    let mut guarded = json!({"safeguards": [{"type": "dangerous_tool_use"}]});
    assert!(parse(&guarded, Endpoint::Responses).is_none());
    let requested = parse(&guarded, Endpoint::Messages).unwrap();
    assert_eq!(
        (requested.output_mode, &requested.policy.defaults[..]),
        (OutputMode::ClaudeCodeCompatibility, &List::ALL[..])
    );
    guarded["plugins"] = json!([{"id": "armor", "mode": "audit"}]);
    assert!(Requested::parse(&guarded, Endpoint::Messages).is_err());
    guarded["plugins"][0]["output_mode"] = "text".into();
    assert_eq!(parse(&guarded, Endpoint::Messages).unwrap().policy.mode, Mode::Audit);
}
