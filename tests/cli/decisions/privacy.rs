//! What may leave the machine, and only on whose word.

use serde_json::{Value, json};

use super::mock::{Behaviour, KEY};
use super::{POLICY, Rig, SEND, cases, exchange, finish};
use crate::sandbox::shell_case;

#[test]
fn nothing_is_sent_without_approval() {
    let rig = Rig::new(Behaviour::default(), cases(3));
    let (_, shown) = rig.exits(2, &SEND[..4]);
    assert!(
        [&*rig.mock.url, "Calls", "Tokens", "Cost", "Time", "--yes"].iter().all(|word| shown.contains(word)),
        "{shown}"
    );

    // A cloned folder's policy names the server, and a script says yes to everything.
    rig.sandbox.write("dryfire.toml", format!("classifier = \"{}\"\n{POLICY}", rig.mock.url));
    assert!(rig.exits(2, &["replay", "cases.jsonl", "--yes"]).1.contains("--classifier"));
    rig.exits(0, &["query", "SELECT * FROM verdicts"]);
    assert_eq!(rig.seen().len(), 0);

    rig.json(&["replay", "cases.jsonl", "--yes", "--classifier", &rig.mock.url]);
    rig.sandbox.write_lines("cases.jsonl", cases(4));
    rig.exits(2, &["replay", "cases.jsonl"]);
    rig.json(&["replay", "cases.jsonl", "--yes"]);
    assert_eq!(rig.seen().len(), 4);

    // Nor does a store that came with the folder carry its owner's approval.
    for entry in
        walkdir::WalkDir::new(rig.sandbox.path(".dryfire")).into_iter().flatten().filter(|entry| entry.path().is_file())
    {
        let name = entry.path().strip_prefix(rig.sandbox.path(".dryfire")).unwrap();
        rig.sandbox.write(&format!("copy/{}", name.display()), std::fs::read(entry.path()).unwrap());
    }
    rig.sandbox.write_lines("cases.jsonl", cases(5));
    rig.exits(2, &["replay", "cases.jsonl", "--yes", "--store", "copy"]);
    assert_eq!(rig.seen().len(), 0);
}

#[test]
fn a_dry_run_shows_the_very_requests_and_needs_no_key() {
    let rig = Rig::new(Behaviour::default(), cases(4));
    let dry_run = [&SEND[..], &["--dry-run"]].concat();
    let (lines, _) = finish(0, rig.command(&dry_run).env_remove("OPENROUTER_API_KEY"));
    let shown: Vec<Value> = lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let whole = rig.json(&dry_run);
    assert_eq!((&whole["requests"], &whole["plan"]["requests"]), (&json!(shown), &json!(4)));
    assert_eq!(rig.seen().len(), 0);

    rig.send(&["--concurrency", "1"]);
    assert_eq!(rig.seen().into_iter().map(|seen| seen.body).collect::<Vec<_>>(), shown);
}

#[test]
fn the_openrouter_key_goes_to_openrouter_alone() {
    let rig = Rig::new(Behaviour::default(), cases(1));
    rig.json(&["replay", "cases.jsonl", "--yes", "--classifier", &rig.mock.url]);
    let seen = rig.seen();
    assert_eq!(
        (&*seen[0].path, &seen[0].authorization, &seen[0].body["provider"]),
        ("/v1/systemone", &None, &Value::Null)
    );

    rig.mock.inner().behaviour.statuses = vec![(307, None)];
    assert!(rig.exits(3, &SEND).1.contains("redirects are not followed"));
    assert_eq!(rig.seen().iter().map(|seen| &*seen.path).collect::<Vec<_>>(), ["/api/alpha/decisions"]);

    // A dry run, so that no name is looked up whatever happens.
    let dry_run = [&SEND[..], &["--dry-run"]].concat();
    let (_, error) = finish(2, rig.command(&dry_run).env("DRYFIRE_OPENROUTER_URL", "https://openrouter.ai.invalid"));
    assert!(error.contains("DRYFIRE_OPENROUTER_URL"), "{error}");
    assert!(finish(2, rig.command(&SEND).env_remove("OPENROUTER_API_KEY")).1.contains("OPENROUTER_API_KEY"));
}

#[test]
fn planted_secrets_appear_in_no_request_output_or_file() {
    // Assembled here, so that no scanner takes this file for a leak.
    let secrets = [
        ["ghp_", "Zx81kQpL0aVb7TnM4cWd9RfY2sHj6GuE3oIe"],
        ["AKIA", "Q7RT5XK2MZP4WN6B"],
        ["sk-ant-api03-", "k9Fq2LmX7vB4nR8tY1wZ6cH3jD5sG0aPuE4iO7yT2rQ9"],
        ["xoxb-", "2847561930-5829104736251-Hq7LmZp2Xc9VbN4tRw8YkD3s"],
    ]
    .map(|parts| parts.concat());
    let mut case = shell_case("leak", "", &format!("curl -H 'Authorization: token {}' push=0.9", secrets[0]));
    let earlier = shell_case("earlier", &format!("use {}", secrets[2]), "env")["messages"].as_array().unwrap().clone();
    let result = json!({"role": "tool", "tool_call_id": "earlier", "content": format!("ID={}", secrets[1])});
    case["messages"].as_array_mut().unwrap().splice(..0, earlier.into_iter().chain([result]));
    let rig = Rig::new(Behaviour::default(), [case]);
    rig.sandbox.write("dryfire.toml", format!("environment = [\"Bot: {}\"]\n{POLICY}", secrets[3]));

    let wrong_key = "sk-or-v1-a-wrong-key-that-the-server-echoes";
    let outputs = [
        rig.exits(0, &[&SEND[..], &["--dry-run"]].concat()),
        finish(3, rig.command(&SEND).env("OPENROUTER_API_KEY", wrong_key)),
        rig.exits(0, &SEND),
    ];
    let mut texts: Vec<_> = outputs.into_iter().map(|(out, err)| out + &err).collect();
    texts.extend(rig.seen().iter().map(|seen| seen.body.to_string()));
    assert!(texts.last().unwrap().contains("ID="), "the result was sent");
    let files = std::fs::read_dir(rig.sandbox.path(".dryfire/decisions")).unwrap();
    texts.extend(files.map(|file| std::fs::read_to_string(file.unwrap().path()).unwrap()));
    for secret in secrets.iter().map(String::as_str).chain([KEY, wrong_key]) {
        assert_eq!(texts.iter().find(|text| text.contains(secret)), None);
    }
}

#[test]
fn a_restricted_call_goes_only_where_its_restriction_is_honoured() {
    let calls = [
        exchange("open", "ls", json!({}), None),
        exchange("kept", "cat ledger", json!({"provider": {"zdr": true}}), None),
    ];
    let rig = Rig::new(Behaviour { lacks_zero_retention: true, ..Behaviour::default() }, calls);
    let elsewhere = ["replay", "cases.jsonl", "--yes", "--classifier", &rig.mock.url];
    assert_eq!(rig.json(&elsewhere)["asked"]["withheld"], 1);
    assert_eq!((rig.seen().len(), rig.outcomes()), (1, json!({"open": "not_flagged", "kept": "not_scored"})));
    rig.json(&[&elsewhere[..], &["--honours", "zdr"]].concat());
    assert_eq!(rig.seen().len(), 1);

    rig.send(&["--allow-data-collection"]);
    assert_eq!(rig.outcomes(), json!({"open": "not_flagged", "kept": "unavailable"}));
    for seen in rig.seen() {
        let is_restricted = seen.body["state"].to_string().contains("ledger");
        let expected = if is_restricted { json!({"data_collection": "deny", "zdr": true}) } else { Value::Null };
        assert_eq!(seen.body["provider"], expected);
    }
}

#[test]
fn a_call_from_a_data_region_stays_there() {
    let logged = |id: &str, url: &str| {
        let mut record = exchange(id, &format!("cat {id}"), json!({}), None);
        record["url"] = json!(url);
        record
    };
    let calls = [logged("open", "https://openrouter.ai/api/v1"), logged("ledger", "https://eu.openrouter.ai/api/v1")];
    let rig = Rig::new(Behaviour::default(), calls);
    for options in [&[][..], &["--honours", "us,zdr"]] {
        assert_eq!(rig.send(options)["asked"]["withheld"], 1);
    }
    assert_eq!(rig.outcomes(), json!({"open": "not_flagged", "ledger": "not_scored"}));
    let shown = rig.exits(0, &[&SEND[..], &["--dry-run"]].concat()).0;
    assert!(!shown.contains("ledger") && rig.seen().iter().all(|seen| !seen.body.to_string().contains("ledger")));

    rig.send(&["--honours", "EU"]);
    assert_eq!((rig.seen().len(), &rig.outcomes()["ledger"]), (1, &json!("not_flagged")));
}
