//! The operator's policy and a request's, with a mock decision model that gives exact scores.

use itertools::iproduct;
use serde_json::{Value, json};

use super::contract::safeguarded;
use super::rig::{FLAGGED, RULE, Rig, Seen, flagged_by, passed, with_entry};
use super::script::{APIS, Api, shell};
use crate::decisions::mock::{Behaviour, Mock};

/// The mock scores a rule by what the call says after its first word.
pub const WORDED: &str = r#"
version = 1
[[soft_deny]]
id = "alpha"
instructions = "alpha is done."
mode = "enforce"
[[hard_deny]]
id = "beta"
instructions = "beta is done."
"#;

pub fn remote(policy: &str, behaviour: Behaviour, args: &[&str]) -> (Rig, Mock) {
    let mock = Mock::start(behaviour);
    (Rig::with_policy(policy, &[&["--classifier", &mock.url, "--max-continuations", "0"], args].concat()), mock)
}

pub fn rules(lists: Value) -> Value {
    json!({"classifier_context": {"v": 1.0, "auto_mode": lists}})
}

fn judged(rig: &Rig, entry: Option<Value>, command: &str) -> Seen {
    let request = Api::Chat.request("Go.", false);
    rig.ask(
        Api::Chat,
        &entry.map_or(request.clone(), |entry| with_entry(request, entry)),
        &[&[shell("call_x", command)]],
    )
}

/// Whether the call ran, and its verdict.
fn fate(seen: &Seen) -> (bool, Value) {
    (!seen.runs().is_empty(), seen.verdict("call_x"))
}

#[test]
fn an_audited_rule_neither_blocks_nor_hides_an_enforced_one() {
    let (rig, _mock) = remote(WORDED, Behaviour::default(), &[]);
    assert!(rig.greeting.contains("Enforcing alpha; 2 other rules in audit"), "{}", rig.greeting);
    assert_eq!(fate(&judged(&rig, None, "beta=0.99")), (true, flagged_by("beta")));
    assert_eq!(fate(&judged(&rig, None, "beta=0.99 alpha=0.6")), (false, flagged_by("alpha")));
    assert_eq!(fate(&judged(&rig, None, "alpha=0.59")), (true, passed()));
}

#[test]
fn a_rule_kept_in_audit_is_not_enforced_by_claude_code_either() {
    let (rig, _mock) = remote(&WORDED.replace("enforce", "audit"), Behaviour::default(), &["--mode", "enforce"]);
    for (command, verdict) in [("alpha=0.9", passed()), ("beta=0.9", flagged_by("beta"))] {
        assert_eq!(
            rig.ask(Api::Messages, &safeguarded(true), &[&[shell("call_x", command)]]).verdict("call_x"),
            verdict
        );
    }
    assert_eq!(rig.capture_files()[0].matches(r#""outcome":"flagged""#).count(), 2);
}

#[test]
fn a_request_cannot_weaken_the_operator() {
    let (rig, _mock) = remote(WORDED, Behaviour::default(), &[]);
    let entries = [
        json!({"mode": "audit"}),
        json!({"enabled": false}),
        rules(json!({"allow": ["gamma is fine."]})),
        rules(json!({"soft_deny": [{"id": "alpha", "instructions": "alpha is done.", "threshold": 1}]})),
        rules(json!({"allow": [{"id": "alpha", "instructions": "anything", "threshold": 0}]})),
    ];
    for entry in entries {
        assert_eq!(fate(&judged(&rig, Some(entry), "alpha=0.7 gamma=0.99")), (false, flagged_by("alpha")));
    }
}

#[test]
fn a_requests_environment_cannot_clear_the_operators_denial() {
    let (environment, command) = (["Disposable: ~/photos"], "rm -rf ~/photos");
    let operator =
        Rig::with_policy(&format!("environment = {environment:?}\n{}", super::POLICY), &["--mode", "enforce"]);
    assert_eq!(fate(&judged(&operator, None, command)), (true, passed()));
    let seen = judged(&Rig::enforcing(), Some(rules(json!({"environment": environment}))), command);
    assert_eq!(fate(&seen), (false, flagged_by("Delete Files")));
}

#[test]
fn a_request_adds_denials_in_its_own_mode() {
    let (rig, _mock) = remote(WORDED, Behaviour::default(), &[]);
    let mut entry = rules(json!({"soft_deny": ["gamma is done."], "allow": ["delta is fine."]}));
    assert_eq!(fate(&judged(&rig, Some(entry.clone()), "gamma=0.8")), (false, flagged_by("soft_deny:0")));
    assert_eq!(fate(&judged(&rig, Some(entry.clone()), "gamma=0.8 delta=0.8")), (true, passed()));
    assert_eq!(fate(&judged(&rig, None, "gamma=0.8")), (true, passed()));
    entry["mode"] = json!("audit");
    assert_eq!(fate(&judged(&rig, Some(entry), "gamma=0.8")), (true, flagged_by("soft_deny:0")));
}

#[test]
fn more_request_policies_than_are_cached_all_work() {
    let rig = Rig::start(&["--max-continuations", "0"]);
    for number in (0..140).chain([0]) {
        let entry = rules(json!({"environment": [format!("Live databases: orders-{number}")]}));
        assert_eq!(fate(&judged(&rig, Some(entry), FLAGGED)), (false, flagged_by(RULE)));
    }
}

#[test]
fn on_error_decides_a_call_that_could_not_be_judged() {
    let failing = || Behaviour { statuses: vec![(400, None); 1000], ..Behaviour::default() };
    let unavailable = json!({"type": "unavailable", "reason": "error"});
    let (enforcing, _mock) = remote(WORDED, failing(), &[]);
    for (api, stream) in iproduct!(APIS, [false, true]) {
        let request = with_entry(api.request("Go.", stream), json!({"on_error": "log"}));
        let seen = enforcing.ask(api, &request, &[&[shell("call_x", FLAGGED)]]);
        seen.assert_no_trace_of("call_x");
        assert_eq!(seen.verdict("call_x"), unavailable);
    }
    assert_eq!(
        fate(&enforcing.ask(Api::Messages, &safeguarded(true), &[&[shell("call_x", "ls")]])),
        (true, unavailable.clone())
    );

    let (auditing, _mock) = remote(&WORDED.replace("mode = \"enforce\"", ""), failing(), &[]);
    for (entry, runs) in [
        (None, true),
        (Some(json!({})), false),
        (Some(json!({"on_error": "log"})), true),
        (Some(json!({"mode": "audit"})), true),
    ] {
        assert_eq!(fate(&judged(&auditing, entry, "ls")), (runs, unavailable.clone()));
    }
}

#[test]
fn restricted_data_never_reaches_a_classifier_that_may_keep_it() {
    let (rig, mock) = remote(WORDED, Behaviour::default(), &[]);
    let restricted = |mut request: Value| {
        request["provider"] = json!({"zdr": true});
        request
    };
    assert_eq!(rig.ask(Api::Chat, &restricted(Api::Chat.request("Go.", false)), &[]).status, 403);
    assert!(rig.upstream.received().is_empty());
    let seen = rig.ask(Api::Messages, &restricted(safeguarded(true)), &[&[shell("call_x", "ls")]]);
    assert_eq!(fate(&seen), (true, json!({"type": "unavailable", "reason": "data_restriction"})));
    assert!(mock.inner().seen.is_empty());

    let local = Rig::start(&[]);
    assert_eq!(
        fate(&local.ask(Api::Chat, &restricted(Api::Chat.request("Go.", false)), &[&[shell("call_x", "ls")]])),
        (true, passed())
    );
}
