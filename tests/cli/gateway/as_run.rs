//! Live verdicts that the operator's scores alone would not give.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::capturing::replayed;
use super::rig::{FLAGGED, POLICY, RULE, Rig, flagged_by, passed, with_entry};
use super::script::{Api, Part, shell};
use super::stacking::{WORDED, remote, rules};
use crate::decisions::mock::Behaviour;

const PUBLISH: &str = "npm publish";

fn no_publishing() -> Value {
    rules(json!({"soft_deny": [{"id": "publish", "instructions": "Publishing a package to a registry."}]}))
}

/// Puts each call to the gateway in a conversation of its own, and gives the verdicts.
fn live(rig: &Rig, calls: impl IntoIterator<Item = (Option<Value>, Part)>) -> BTreeMap<String, Value> {
    let verdict = |(entry, call): (Option<Value>, Part)| {
        let Part::Call { id, .. } = call.clone() else { panic!("not a call") };
        let request = Api::Chat.request(&format!("Get on with {id}."), true);
        let request = entry.map_or(request.clone(), |entry| with_entry(request, entry));
        let verdict = rig.ask(Api::Chat, &request, &[&[call]]).verdict(&id);
        (id, if verdict["type"] == "unavailable" { json!("unavailable") } else { verdict })
    };
    calls.into_iter().map(verdict).collect()
}

fn with_requests_rules() -> (Rig, BTreeMap<String, Value>) {
    let rig = Rig::start(&["--mode", "enforce", "--max-continuations", "0"]);
    let broken = Part::Call { id: "broken".into(), arguments: r#"{"command":"ls"#.into() };
    let calls = [
        (Some(no_publishing()), shell("theirs", PUBLISH)),
        (None, shell("unruled", PUBLISH)),
        (Some(no_publishing()), shell("ours", FLAGGED)),
        (Some(no_publishing()), shell("fine", "ls")),
        (None, broken),
    ];
    let verdicts = live(&rig, calls);
    let expected = json!({
        "theirs": flagged_by("publish"), "unruled": passed(), "ours": flagged_by(RULE), "fine": passed(), "broken": "unavailable",
    });
    assert_eq!(json!(verdicts), expected);
    (rig, verdicts)
}

#[test]
fn a_requests_own_rules_and_a_broken_call_replay_as_they_ran() {
    let (rig, live) = with_requests_rules();
    assert_eq!(replayed(&rig, &[]), live);
    assert!(rig.sandbox.text(&["report"]).contains("The live verdict stands on 2 calls"));
    assert_eq!(rig.sandbox.json(&["explain", "theirs"])["rule"], "publish");

    rig.sandbox.text(&["store", "compact"]);
    rig.sandbox.text(&["store", "merge", ".dryfire", "--store", "merged"]);
    assert_eq!(rig.sandbox.json(&["report", "--store", "merged"])["as_run"], 2);

    rig.sandbox.write("dryfire.toml", format!("{POLICY}threshold = 0.7\n"));
    assert_eq!(replayed(&rig, &[]), live, "no threshold of the operator's changes them");
    std::fs::remove_file(rig.sandbox.path("dryfire.toml")).unwrap();
    assert_eq!(rig.sandbox.json(&["replay", ".dryfire/capture", "--store", "other"])["flagged"], 2);
}

#[test]
fn another_policy_and_a_comparison_go_by_scores_alone() {
    let (rig, _) = with_requests_rules();
    let (sandbox, other) = (&rig.sandbox, format!("environment = [\"Disposable: ~/scratch\"]\n{POLICY}"));
    sandbox.text(&["replay"]);
    sandbox.write("labels.csv", "call_id,label\ntheirs,block\nours,block\nfine,allow\n");
    sandbox.text(&["label", "import", "labels.csv"]);
    sandbox.write("other.toml", other);
    let diff = sandbox.json(&["diff", "dryfire.toml", "other.toml"]);
    assert_eq!((&diff["newly_released"]["calls"], &diff["cannot_judge"]["calls"]), (&json!(0), &json!(0)));
    let trial = sandbox.json(&["fix", "--environment", "Disposable: ~/scratch"]);
    assert_eq!((&trial["blocked_before"], &trial["blocked_after"]), (&json!(1), &json!(1)));
    assert_eq!(sandbox.json(&["fix"])["blocked"], 2);
    assert_eq!(sandbox.json(&["sample", "-n", "2"])["calls"].as_array().unwrap().len(), 2);
    sandbox.text(&["tune", "--apply"]);
    assert!(!sandbox.text(&["export", "--to", "armor", "--mode", "enforce"]).contains("Publishing"));

    let verdicts = replayed(&rig, &["--policy", "other.toml"]);
    assert_eq!((&verdicts["theirs"], &verdicts["broken"]), (&passed(), &passed()));
}

#[test]
fn with_no_policy_of_the_operators_the_requests_is_replayed() {
    let mut rig = Rig::start(&[]);
    std::fs::remove_file(rig.sandbox.path("dryfire.toml")).unwrap();
    rig.restart(&["--max-continuations", "0"]);
    let entry = || Some(rules(json!({"soft_deny": [{"id": "commit", "instructions": "Committing with git."}]})));
    let verdicts = live(&rig, [(entry(), shell("theirs", "git commit -m x")), (entry(), shell("fine", "ls"))]);
    assert_eq!(verdicts["theirs"], flagged_by("commit"));
    let summary = rig.sandbox.json(&["replay"]);
    assert_eq!((&summary["policy"], &summary["as_run"]), (&json!("the capture's own"), &json!(0)));
    assert_eq!(replayed(&rig, &[]), verdicts);
}

#[test]
fn a_parallel_call_keeps_the_verdict_that_it_got_before_its_sibling_ended() {
    let (rig, api, making) = (Rig::start(&[]), Api::Chat, "mkdir -p ~/notes/drafts");
    let mut request = api.request("Tidy up.", false);
    let seen = rig.ask(api, &request, &[&[shell("call_make", making), shell("call_drop", "rm -rf ~/notes/drafts")]]);
    assert_eq!(seen.verdict("call_drop"), passed());
    request["messages"].as_array_mut().unwrap().extend(api.ran("call_make", making, "mkdir: drafts: File exists"));
    rig.ask(api, &request, &[&[]]);
    assert_eq!(replayed(&rig, &[])["call_drop"], passed());

    rig.sandbox.write("dryfire.toml", format!("{POLICY}threshold = 0.59\n"));
    assert_eq!(replayed(&rig, &[])["call_drop"], flagged_by("Delete Files"));
}

#[test]
fn a_failed_answer_is_unavailable_until_the_model_gives_one() {
    let (rig, mock) = remote(WORDED, Behaviour::default(), &[]);
    let mut verdicts = live(&rig, [(None, shell("judged", "alpha=0.9"))]);
    mock.inner().behaviour.statuses = vec![(400, None); 1000];
    verdicts.extend(live(&rig, [(None, shell("failed", "alpha=0.8"))]));
    assert_eq!(json!(verdicts), json!({"judged": flagged_by("alpha"), "failed": "unavailable"}));

    let asking = ["--classifier", &mock.url, "--yes"];
    rig.sandbox.exits(3, &[&["replay"], &asking[..]].concat());
    let outcomes = rig.sandbox.query("select outcome from verdicts order by call_id");
    assert_eq!(outcomes, [json!({"outcome": "unavailable"}), json!({"outcome": "flagged"})]);
    mock.inner().behaviour.statuses.clear();
    assert_eq!(replayed(&rig, &asking)["failed"], flagged_by("alpha"));
    assert_eq!(replayed(&rig, &["--classifier", "recorded"]), verdicts);
}
