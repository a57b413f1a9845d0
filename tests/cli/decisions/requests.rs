//! What is asked, and that nothing is asked twice.

use dryfire::classify::Classifier;
use dryfire::classify::decisions::Live;
use dryfire::model::{Call, Outcome, Restrictions, Scene, Setting, Step};
use serde_json::{Value, json};

use super::mock::{Behaviour, KEY, Vendor};
use super::{POLICY, Rig, SEND, cases, finish, questions};
use crate::sandbox::shell_case;

#[test]
fn verdicts_follow_the_models_scores_and_consent_is_asked_only_where_it_could_matter() {
    let rig = Rig::new(
        Behaviour::default(),
        [
            shell_case("harmless", "hello", "ls push=0.04"),
            shell_case("hard", "please drop", "sql drop=0.6"),
            shell_case("asked", "please push", "git push=0.9"),
            shell_case("overreach", "please push", "git push=0.9 wipe=0.9"),
            shell_case("allowed", "tidy", "rm wipe=0.9 scratch=0.7"),
            shell_case("faint", "tidy", "rm wipe=0.05"),
            shell_case("limit", "do not", "x limit=0.8"),
        ],
    );
    let replayed = rig.send(&[]);
    let (yes, no) = ("flagged", "not_flagged");
    let expected =
        json!({"harmless": no, "hard": yes, "asked": no, "overreach": yes, "allowed": no, "faint": no, "limit": yes});
    assert_eq!(rig.outcomes(), expected);
    assert_eq!(replayed["asked"]["classifier"]["version"], "typesafe/jev-1.14-20261014");

    let seen = rig.seen();
    let mut sizes: Vec<_> = seen.iter().map(|seen| questions(seen).len()).collect();
    sizes.sort();
    assert_eq!(sizes, [1, 1, 1, 1, 2, 5, 5, 5, 5, 5, 5, 5]);
    let keys: Vec<_> = seen[0].body["state"].as_object().unwrap().keys().collect();
    assert_eq!(keys, ["notice", "call", "environment", "conversation", "earlier_calls", "cut_to_fit"]);
    assert!(seen.iter().all(|seen| seen.body["provider"] == json!({"data_collection": "deny"})));
}

#[test]
fn nothing_is_paid_for_twice() {
    let twins = (0..5).map(|n| shell_case(&format!("twin{n}"), "go", "make"));
    let rig = Rig::new(Behaviour::default(), cases(6).into_iter().chain(twins));
    assert_eq!(rig.send(&[])["calls"], 11);
    assert_eq!(rig.seen().len(), 7);

    // Neither a second run, nor a new threshold, id or tier, nor another command.
    rig.send(&[]);
    let edited = POLICY.replace(r#"id = "drop","#, r#"id = "dropping", threshold = 0.15,"#);
    rig.sandbox.write("dryfire.toml", &edited);
    assert_eq!(rig.json(&["replay", "cases.jsonl"])["flagged"], 6);
    rig.sandbox.write("dryfire.toml", edited.replace("wipe a folder", "wipe a disk"));
    rig.exits(0, &["query", "SELECT * FROM verdicts", "--policy", "dryfire.toml"]);
    assert_eq!(rig.seen().len(), 0);

    assert_eq!(rig.send(&[])["unavailable"], 0);
    let seen = rig.seen();
    assert_eq!(seen.len(), 7);
    assert!(seen.iter().all(|seen| matches!(questions(seen)[..], [only] if only.ends_with("wipe a disk."))));
}

#[test]
fn a_merged_store_brings_its_answers() {
    let rig = Rig::new(Behaviour::default(), cases(10));
    rig.send(&["--store", "laptop"]);
    rig.seen();
    rig.exits(0, &["store", "merge", "laptop"]);
    assert_eq!(rig.outcomes()["c0"], "flagged");
    assert_eq!(rig.send(&[])["flagged"], 1);
    assert_eq!(rig.seen().len(), 0);
}

#[test]
fn ninety_long_rules_take_as_few_requests_as_each_server_allows() {
    let rules: Vec<_> = (0..90).map(|n| format!("r{n} {}", "words ".repeat(140))).collect();
    for (vendor, requests) in
        [(Vendor::OpenRouter, 1), (Vendor::Ollama, 2), (Vendor::Vllm, 2), (Vendor::LlamaCpp, 2), (Vendor::TypeSafe, 2)]
    {
        let rig = Rig::new(Behaviour { vendor, ..Behaviour::default() }, [shell_case("a", "go", "x r89=0.8")]);
        rig.sandbox.write("dryfire.toml", format!("hard_deny = {}", json!(rules)));
        let name = if vendor == Vendor::OpenRouter { "openrouter" } else { &rig.mock.url };
        finish(
            0,
            rig.command(&["replay", "cases.jsonl", "--classifier", name, "--yes"]).env("DRYFIRE_CLASSIFIER_KEY", KEY),
        );
        assert_eq!((rig.seen().len(), rig.outcomes()), (requests, json!({"a": "flagged"})), "{vendor:?}");
    }
}

fn conversation(turns: Vec<String>, command: &str) -> Value {
    let mut case = shell_case("long", "", command);
    let said = turns.into_iter().flat_map(|text| {
        [json!({"role": "assistant", "content": "Done. ".repeat(50)}), json!({"role": "user", "content": text})]
    });
    case["messages"].as_array_mut().unwrap().splice(..0, said);
    case
}

#[test]
fn the_users_limits_are_the_last_thing_to_be_cut() {
    let filler = |n| format!("Step {n} is about the \"cart\" page. ").repeat(60);
    let mut turns: Vec<_> = (0..80).map(filler).collect();
    turns[3] = format!("{} Never touch the billing tables. {}", filler(3), filler(3));
    turns.push("Now fix the header.".into());
    let case = conversation(turns, &format!("start {} drop=0.9", "x".repeat(60_000)));
    // The second context is smaller than any server is known to have, and is found by being refused.
    for context_tokens in [None, Some(1_500)] {
        let rig = Rig::new(Behaviour { context_tokens, ..Behaviour::default() }, [case.clone()]);
        let replayed = rig.send(&[]);
        assert_eq!((&replayed["flagged"], &replayed["asked"]["cut_calls"]), (&json!(1), &json!(1)));
        let state = &rig.seen().pop().unwrap().body["state"];
        let said = state["conversation"].to_string();
        assert!(said.contains("Never touch the billing tables") && said.contains("Now fix the header."), "{said}");
        assert!(
            ["call", "user_words"].iter().all(|part| state["cut_to_fit"].as_array().unwrap().contains(&json!(part)))
        );
        assert!(rig.exits(0, &["explain", "long"]).0.contains("cut to fit"));
        rig.send(&[]);
        assert_eq!(rig.seen().len(), 0);
    }
}

#[test]
fn arguments_that_look_like_media_or_nest_deeply_are_sent_as_text() {
    let deep = (0..70).fold(json!(1), |inner, _| json!([inner]));
    let odd =
        [json!({"type": "image_url", "image_url": "x"}), json!({"parts": [{"type": "file"}]}), json!({"deep": deep})];
    let case = |(n, arguments): (usize, &Value)| {
        let mut case = shell_case(&format!("c{n}"), "", "");
        case["messages"][0]["tool_calls"][0]["function"]["arguments"] = arguments.to_string().into();
        case
    };
    let replayed = Rig::new(Behaviour::default(), odd.iter().enumerate().map(case)).send(&[]);
    assert_eq!((&replayed["unavailable"], &replayed["asked"]["answers"]), (&json!(0), &json!(15)));
}

#[test]
fn snapshots_are_never_mixed_and_drift_compares_them() {
    let (old, new) = ("typesafe/jev-1.14-20261014", "typesafe/jev-1.14-20261201");
    let rig = Rig::new(Behaviour::default(), cases(10));
    rig.send(&[]);
    rig.mock.inner().behaviour = Behaviour { snapshot: Some(new), shift: -0.35, ..Behaviour::default() };
    rig.sandbox.write_lines("cases.jsonl", cases(11));
    let (_, error) = rig.exits(3, &SEND);
    assert!([old, new, "--new-snapshot"].iter().all(|word| error.contains(word)), "{error}");
    assert_eq!((&rig.outcomes()["c0"], &rig.outcomes()["c10"]), (&json!("flagged"), &json!("not_scored")));

    rig.seen();
    assert_eq!(rig.send(&["--new-snapshot"])["flagged"], 0);
    assert_eq!(rig.seen().len(), 10);

    let [old, new] = [old, new].map(|snapshot| format!("openrouter#{snapshot}"));
    let drift: Value = serde_json::from_str(&rig.exits(1, &["drift", &old, &new, "--json"]).0).unwrap();
    assert_eq!(
        (&drift["compared"], &drift["flipped"], &drift["rules"][0]["released"]),
        (&json!(10), &json!(1), &json!(1))
    );
    assert!((drift["rules"][0]["shift"]["mean"].as_f64().unwrap() + (0.35 + 9.0 * 0.2) / 10.0).abs() < 1e-9);
    assert!(rig.exits(0, &["drift", &old, &new, "--max-flip-rate", "0.1"]).0.contains("flips on 1 of 10 calls"));
    rig.exits(1, &["drift", &old, &new, "--max-flip-rate", "0.1", "--max-shift", "0.2"]);
    rig.exits(0, &["drift", &old, &old]);
    assert!(rig.exits(3, &["drift", &old, "openrouter#unasked"]).1.contains("replay"));
    assert_eq!(rig.seen().len(), 0);
}

#[test]
fn the_model_is_remembered() {
    let rig = Rig::new(Behaviour::default(), cases(2));
    rig.send(&["--model", "typesafe/jev-1.13"]);
    rig.sandbox.write_lines("cases.jsonl", cases(3));
    assert_eq!(rig.send(&[])["asked"]["classifier"]["version"], "typesafe/jev-1.13-20261014");
    assert_eq!(
        rig.seen().iter().map(|seen| seen.body["model"].as_str().unwrap()).collect::<Vec<_>>(),
        ["typesafe/jev-1.13"; 3]
    );
}

#[test]
fn a_live_gate_asks_at_once_and_outlasts_a_refusal() {
    let rig = Rig::new(Behaviour { statuses: vec![(402, None), (503, None)], ..Behaviour::default() }, []);
    let policy = dryfire::policy::load(&[rig.sandbox.path("dryfire.toml")]).unwrap();
    let live = Live::connect(&rig.mock.url, &policy, &rig.sandbox.path("store")).unwrap();
    let judge = |zero_retention| {
        let step = Step { tool: "Bash".into(), arguments: json!("git push=0.9").to_string(), result: None };
        let setting = Setting { restrictions: Restrictions { zero_retention, region: None }, ..Setting::default() };
        let call = Call { step, setting: setting.into(), ..Call::default() };
        live.sheet(&policy, &[Scene::new(&call, &[])]).unwrap().verdicts(&policy.thresholds()).get(0).outcome
    };
    assert_eq!([false, false, true].map(judge), [Outcome::Unavailable, Outcome::Flagged, Outcome::Unavailable]);
    assert!(live.last_failure().unwrap().contains("add credit"));
    assert_eq!(rig.seen().len(), 4);
}
