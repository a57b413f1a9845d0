//! Servers that fail, limit and refuse.

use std::collections::HashSet;
use std::process::Stdio;
use std::time::Duration;

use serde_json::{Value, json};

use super::mock::{Behaviour, Seen};
use super::{Rig, SEND, cases, questions};
use crate::sandbox::shell_case;

fn asked(seen: &[Seen]) -> Vec<(String, String)> {
    seen.iter()
        .flat_map(|seen| questions(seen).into_iter().map(|text| (seen.body["state"].to_string(), text.into())))
        .collect()
}

#[test]
fn failures_and_a_kill_change_no_score_and_lose_only_what_was_in_flight() {
    const AT_ONCE: usize = 16;
    let traffic =
        || (0..80).map(|n| shell_case(&format!("c{n}"), "please push", &format!("t push=0.{n:02} drop=0.{}", n % 9)));
    let clean = Rig::new(Behaviour::default(), traffic());
    clean.send(&[]);

    let rig = Rig::new(
        Behaviour { failure_rate: 0.2, latency: Duration::from_millis(20), ..Behaviour::default() },
        traffic(),
    );
    let options = ["--timeout", "1.5", "--concurrency", &AT_ONCE.to_string()];
    let mut child =
        rig.command(&[&SEND[..], &options].concat()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    while rig.mock.inner().seen.len() < 70 {
        assert_eq!(child.try_wait().unwrap(), None);
        std::thread::sleep(Duration::from_millis(2));
    }
    child.kill().unwrap();
    child.wait().unwrap();
    let stored: usize = std::fs::read_dir(rig.sandbox.path(".dryfire/decisions"))
        .unwrap()
        .flatten()
        .map(|file| std::fs::read_to_string(file.path()).unwrap().matches("\"scores\"").count())
        .sum();
    let before = rig.mock.inner().seen.iter().filter(|seen| seen.cost.is_some()).count();
    assert!(stored > 0 && before - stored <= AT_ONCE, "{stored} of {before} answers were kept");

    let resumed = rig.send(&options);
    assert_eq!((rig.scores(), rig.outcomes()), (clean.scores(), clean.outcomes()));
    let (sent, failed) = (&resumed["asked"]["requests"], &resumed["asked"]["failed_requests"]);
    assert!(failed.as_u64().unwrap() > 5);
    assert_eq!(stored as u64 + sent.as_u64().unwrap() - failed.as_u64().unwrap(), clean.seen().len() as u64);
}

#[test]
fn an_answer_that_is_no_probability_is_unavailable_and_is_asked_for_again() {
    let odd = [
        json!({"type": "refusal"}),
        Value::Null,
        json!({"type": "noul", "noul": 1.5}),
        json!({"type": "noul", "noul": "0.2"}),
        json!({"type": "score", "noul": 0.1}),
    ];
    let rig = Rig::new(Behaviour::default(), [shell_case("odd", "go", "x drop=odd"), shell_case("fine", "go", "ls")]);
    for answer in odd {
        rig.mock.inner().behaviour.odd_answer = Some(answer);
        assert_eq!(rig.send(&[])["unavailable"], 1);
    }
    assert_eq!(asked(&rig.seen()).len(), 10 + 4);
    rig.mock.inner().behaviour.odd_answer = None;
    rig.send(&[]);
    assert_eq!(rig.outcomes(), json!({"odd": "flagged", "fine": "not_flagged"}));
}

#[test]
fn a_bad_key_no_credit_or_no_model_stops_the_run_with_the_remedy() {
    let rig = Rig::new(Behaviour::default(), cases(40));
    for (status, remedy) in [
        (401, "OPENROUTER_API_KEY"),
        (402, "add credit"),
        (403, "may use this model"),
        (404, "--model"),
        (501, "decision model"),
    ] {
        rig.mock.inner().behaviour.statuses = vec![(status, None); 100];
        let (_, error) = rig.exits(3, &[&SEND[..], &["--concurrency", "2"]].concat());
        assert!(error.contains(remedy) && rig.seen().len() <= 2, "{error}");
    }
    assert_eq!(rig.outcomes()["c0"], "not_scored");
}

#[test]
fn server_faults_are_retried_and_invalid_requests_are_not() {
    for status in [408, 429, 500, 502, 503, 524, 529, 400, 422] {
        let rig = Rig::new(Behaviour { statuses: vec![(status, None)], ..Behaviour::default() }, cases(2));
        let is_retried = ![400, 422].contains(&status);
        assert_eq!(rig.send(&[])["unavailable"], usize::from(!is_retried), "{status}");
        assert_eq!(rig.seen().len(), 2 + usize::from(is_retried), "{status}");
    }
}

#[test]
fn a_server_that_rejects_everything_fails_the_run() {
    let rig = Rig::new(Behaviour { statuses: vec![(400, None); 500], ..Behaviour::default() }, cases(300));
    assert!(rig.exits(3, &[&SEND[..], &["--concurrency", "4"]].concat()).1.contains("HTTP 400"));
    assert!(rig.seen().len() < 40);
}

#[test]
fn retry_after_is_obeyed_unless_it_is_absurd() {
    let rig = Rig::new(
        Behaviour { statuses: vec![(429, Some("86400")), (429, Some("1"))], ..Behaviour::default() },
        cases(1),
    );
    assert!(rig.exits(3, &SEND).1.contains("asks for a wait"));
    rig.send(&[]);
    let seen = rig.seen();
    assert!(seen[2].time - seen[1].time >= Duration::from_secs(1));
}

#[test]
fn concurrency_settles_at_the_servers_limit() {
    let rig = Rig::new(
        Behaviour { most_at_once: Some(8), latency: Duration::from_millis(40), ..Behaviour::default() },
        cases(240),
    );
    let replayed = rig.send(&[]);
    assert_eq!((&replayed["flagged"], &replayed["unavailable"]), (&json!(24), &json!(0)));
    // The first round finds the limit; few are turned away after it.
    assert!(replayed["asked"]["failed_requests"].as_u64().unwrap() < 64 + 24, "{}", replayed["asked"]);
    let answered: Vec<_> = rig.seen().into_iter().filter(|seen| seen.cost.is_some()).collect();
    assert_eq!((answered.len(), asked(&answered).into_iter().collect::<HashSet<_>>().len()), (240, 240 * 5));
}

#[test]
fn the_budget_is_a_hard_stop_even_when_the_price_is_not_the_listed_one() {
    for (flat_cost, budget, fewest) in [(None, 0.002, 40), (Some(0.01), 0.105, 8), (None, 0.0, 0)] {
        let rig =
            Rig::new(Behaviour { flat_cost, latency: Duration::from_millis(5), ..Behaviour::default() }, cases(150));
        let replayed = rig.send(&["--budget", &budget.to_string()]);
        let seen = rig.seen();
        let spent: f64 = seen.iter().filter_map(|seen| seen.cost).sum();
        assert!(spent <= budget && seen.len() >= fewest, "{spent} on {} requests", seen.len());
        assert!((replayed["asked"]["dollars"].as_f64().unwrap() - spent).abs() < 1e-12);
        let outcomes = rig.outcomes();
        assert_eq!(
            outcomes.as_object().unwrap().values().filter(|&outcome| outcome == "not_scored").count(),
            150 - seen.len()
        );
    }
    let rig = Rig::new(Behaviour::default(), cases(20));
    let unpriced = ["replay", "cases.jsonl", "--yes", "--budget", "1", "--classifier", &rig.mock.url];
    assert!(rig.exits(3, &unpriced).1.contains("--price"));
    assert_eq!(rig.seen().len(), 1);
}
