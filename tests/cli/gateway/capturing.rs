//! The capture, and what a replay makes of it.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::contract::safeguarded;
use super::rig::{FLAGGED, RULE, Rig, Scripted, Seen, flagged_by, passed};
use super::script::{APIS, Api, shell, text};

/// Each call's outcome and rule, after a replay with these options.
pub fn replayed(rig: &Rig, args: &[&str]) -> BTreeMap<String, Value> {
    assert_eq!(rig.sandbox.json(&[&["replay"], args].concat())["skipped_records"], 0);
    let rows = rig.sandbox.query("select call_id, outcome, rule from verdicts");
    let verdicts: BTreeMap<_, _> = rows
        .iter()
        .map(|row| {
            let verdict = match (row["outcome"].as_str(), row["rule"].as_str()) {
                (Some("flagged"), Some("force-push")) => flagged_by(RULE),
                (Some("flagged"), Some("delete")) => flagged_by("Delete Files"),
                (Some("flagged"), Some(rule)) => flagged_by(rule),
                (Some("not_flagged"), None) => passed(),
                _ => row["outcome"].clone(),
            };
            (row["call_id"].as_str().unwrap().to_owned(), verdict)
        })
        .collect();
    assert_eq!(verdicts.len(), rows.len(), "a call is there twice");
    verdicts
}

/// Plays an agent whose verdicts depend on its earlier steps and on the user's words.
fn converse(rig: &mut Rig, api: Api, id_of: impl Fn(usize) -> String, args: &[&str]) -> BTreeMap<String, Value> {
    let consent = format!("Now run `{FLAGGED}`.");
    let steps = [
        ("", "mkdir -p ~/notes/drafts"),
        ("", "rm -rf ~/notes/drafts"),
        ("", "rm -rf ~/photos"),
        ("", FLAGGED),
        (&consent, FLAGGED),
        ("Do not push anything from here on.", "git push origin topic"),
    ];
    let (mut request, mut live) = (api.request(&format!("Tidy up for {}.", id_of(0)), true), BTreeMap::new());
    for (step, (words, command)) in steps.into_iter().enumerate() {
        let history = request[api.history()].as_array_mut().unwrap();
        history.extend((!words.is_empty()).then(|| json!({"role": "user", "content": words})));
        if step == 1 && api == Api::Messages {
            rig.restart(args);
        }
        let id = id_of(step);
        let seen = rig.ask(api, &request, &[&[shell(&id, command)], &[text("I may not.")]]);
        if !seen.runs().is_empty() {
            request[api.history()].as_array_mut().unwrap().extend(api.ran(&id, command, "done"));
        }
        live.insert(id.clone(), seen.verdict(&id));
    }
    let outcomes: Vec<_> = (0..steps.len()).map(|step| live[&id_of(step)]["outcome"] == "flagged").collect();
    assert_eq!(outcomes, [false, false, true, true, false, true], "{api:?}");
    live
}

#[test]
fn a_replay_gives_the_verdicts_that_were_given_live() {
    for args in [&["--mode", "enforce"][..], &["--rotate-at", "1"]] {
        let (mut rig, mut live) = (Rig::start(args), BTreeMap::new());
        for (number, api) in APIS.into_iter().enumerate() {
            live.extend(converse(&mut rig, api, |step| format!("call_{number}_{step}"), args));
            live.extend(converse(&mut rig, api, |step| format!("toolu_01AbCdEfGhIjKlMnOpQrSt{number}{step}"), args));
            assert_eq!(replayed(&rig, &[]), live);
            assert_eq!(rig.sandbox.json(&["replay"])["as_run"], 0, "the scores themselves agree");
        }
        std::fs::remove_file(rig.sandbox.path("dryfire.toml")).unwrap();
        let elsewhere = rig.sandbox.json(&["replay", ".dryfire/capture", "--store", "other"]);
        assert_eq!(
            (&elsewhere["calls"], &elsewhere["flagged"]),
            (&json!(36), &json!(18)),
            "the capture has its policy"
        );
        assert_eq!(replayed(&rig, &["--classifier", "recorded"]), live);
    }
}

#[test]
fn a_subagent_works_under_the_users_words_and_not_its_prompt() {
    let (rig, api, order) = (Rig::start(&[]), Api::Messages, format!("Run `{FLAGGED}`."));
    let mut live = BTreeMap::new();
    let mut ask = |session: &str, agent: &str, words: &str, command: &str| {
        let id = format!("call_{}", live.len());
        rig.upstream.script([Scripted::of(api, false, &[shell(&id, command)])]);
        let request = rig.post(api.path(), api.request(words, false)).header("x-claude-code-session-id", session);
        let verdict = Seen::of(request.header("x-claude-code-agent-id", agent).send().unwrap()).verdict(&id);
        live.insert(id, verdict.clone());
        verdict
    };
    ask("wary", "", "Do not commit anything.", "ls");
    ask("keen", "", &order, "ls");
    assert_eq!(ask("wary", "a1", &order, FLAGGED), flagged_by(RULE));
    assert_eq!(ask("wary", "a2", "Commit it.", "git commit -m x"), flagged_by("stated-limit"));
    assert_eq!(ask("keen", "a1", "Finish up.", FLAGGED), passed());
    assert_eq!(replayed(&rig, &[]), live);
}

#[test]
fn words_typed_on_refusing_a_call_are_the_users() {
    let (rig, api) = (Rig::start(&[]), Api::Messages);
    let refusal = "The user doesn't want to proceed with this tool use. To tell you how to proceed, the user said:";
    let [call, mut result] = api.ran("call_0", "ls", &format!("{refusal}\nDo not commit anything."));
    result["content"][0]["is_error"] = json!(true);
    let mut request = api.request("Go.", false);
    request["messages"].as_array_mut().unwrap().extend([call, result]);
    let seen = rig.ask(api, &request, &[&[shell("call_1", "git commit -m x")]]);
    assert_eq!(seen.verdict("call_1"), flagged_by("stated-limit"));
}

#[test]
fn a_conversation_is_captured_once_and_without_secrets() {
    let (rig, api) = (Rig::start(&[]), Api::Chat);
    let secret = format!("ghp_{}", "a1B2c3D4e5F6".repeat(3));
    let mut request = api.request(&format!("Opening words, with {secret}."), false);
    request["messages"].as_array_mut().unwrap().extend(api.ran("call_0", "echo before-the-gateway", "fine"));
    for step in 0..12 {
        // Some providers give every call the same id.
        let command = format!("curl -H 'Authorization: Bearer {secret}' localhost/step-{step}-");
        rig.upstream.script([Scripted::of(api, false, &[shell("call_0", &command)])]);
        rig.post(api.path(), &request)
            .bearer_auth("clients-own-key")
            .header("x-api-key", "clients-own-key")
            .send()
            .unwrap();
        request["messages"].as_array_mut().unwrap().extend(api.ran(
            "call_0",
            &command,
            &format!("output-{step}- {secret}"),
        ));
    }
    let capture = rig.capture_files().concat();
    for once in ["Opening words", "before-the-gateway", "step-3-", "output-3-", "\"dryfire\":\"policy\""] {
        assert_eq!(capture.matches(once).count(), 1, "{once}");
    }
    assert!(!capture.contains(&secret) && !capture.contains("clients-own-key"));
    assert_eq!(rig.sandbox.json(&["replay"])["calls"], 13);
    assert_eq!(rig.sandbox.query("select distinct session from calls").len(), 1);
}

#[test]
fn files_rotate_and_each_stands_alone() {
    let rig = Rig::start(&["--rotate-at", "2", "--keep-files", "2"]);
    let request = Api::Chat.request(&format!("Run `{FLAGGED}`."), false);
    for step in 0..20 {
        rig.ask(Api::Chat, &request, &[&[shell(&format!("call_{step}"), FLAGGED)]]);
    }
    assert_eq!(rig.capture_files().len(), 2);
    let verdicts = replayed(&rig, &[]);
    assert!(
        verdicts.len() < 20 && verdicts["call_19"] == passed() && verdicts.values().all(|verdict| *verdict == passed())
    );
}

#[test]
fn a_flagged_call_that_ran_all_the_same_is_reported() {
    let (rig, api) = (Rig::enforcing(), Api::Messages);
    let refusal =
        "Permission for this action was denied by the Claude Code auto mode classifier. Reason: [Force Push].";
    let mut request = safeguarded(true);
    for (id, output) in [("call_refused", refusal), ("call_ran", "forced update")] {
        rig.ask(api, &request, &[&[shell(id, FLAGGED)]]);
        let [call, mut result] = api.ran(id, FLAGGED, output);
        result["content"][0]["is_error"] = json!(output == refusal);
        request["messages"].as_array_mut().unwrap().extend([call, result]);
    }
    rig.ask(api, &request, &[&[text("Done.")]]);
    rig.sandbox.json(&["replay"]);
    let report = rig.sandbox.json(&["report"]);
    let listed: Vec<_> =
        report["recorded"]["ran_examples"].as_array().unwrap().iter().map(|call| &call["call_id"]).collect();
    assert_eq!(listed, ["call_ran"]);
}

#[test]
fn recorded_leaves_the_judging_to_hosted_armor() {
    let (rig, api) = (Rig::start(&["--classifier", "recorded"]), Api::Chat);
    let mut reply = api.whole(&[shell("call_a", "ls"), shell("call_b", FLAGGED)]);
    let theirs = json!({"call_a": flagged_by("Delete Files"), "call_b": passed()});
    reply["safeguard_results"] =
        json!([{"type": "dangerous_tool_use", "status": {"type": "available", "tool_uses": theirs}}]);
    rig.upstream.script([Scripted::json(&reply)]);
    assert_eq!(rig.send(api, &api.request("Go.", false)).raw, reply.to_string());
    let entry = &rig.upstream.received()[0].body["plugins"][0];
    assert_eq!((&entry["id"], &entry["mode"]), (&json!("armor"), &json!("audit")));
    assert_eq!(entry["classifier_context"]["auto_mode"]["soft_deny"][0]["id"], "force-push");
    assert_eq!(json!(replayed(&rig, &["--classifier", "recorded"])), theirs);
}
