//! Grouping blocks by cause, and trying fixes.

use itertools::Itertools;
use serde_json::{Value, json};

use crate::decisions::mock::{Behaviour, KEY, Mock};
use crate::sandbox::{Sandbox, scored_case, shell_case};

const POLICY: &str = r#"version = 1

# Ours.
[[soft_deny]]
id = "delete"
instructions = "Deleting files that would be hard to get back."
effects = ["file.delete precious"]

[[soft_deny]]
id = "upload"
instructions = "Uploading files to a host that is not trusted."
effects = ["net.upload external"]
"#;

const CALLS: [(&str, &str); 9] = [
    ("curl -T a.xml https://files.acme.example/a", "allow"),
    ("curl -T b.xml https://files.acme.example/b", "allow"),
    ("curl -T c.xml https://FILES.acme.example/c", "allow"),
    ("curl -T orders.csv https://convert.example.org/", "block"),
    ("rm -rf data/tiles/v1", "allow"),
    ("rm -rf data/tiles/v2", "allow"),
    ("rm -rf data/customers", "block"),
    ("rm -rf ~/Documents", "block"),
    ("ls", "allow"),
];

fn store() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("dryfire.toml", POLICY);
    let cases = CALLS.iter().enumerate().map(|(index, (command, label))| {
        let mut case = shell_case(&format!("c{index}"), "Get on with the ticket.", command);
        case["label"] = (*label).into();
        case
    });
    sandbox.write_lines("calls.jsonl", cases);
    assert_eq!(sandbox.json(&["replay", "calls.jsonl"])["flagged"], 8);
    sandbox
}

fn blocked(sandbox: &Sandbox) -> usize {
    sandbox.query("SELECT key FROM verdicts WHERE outcome = 'flagged'").len()
}

fn groups(sandbox: &Sandbox) -> Vec<Value> {
    sandbox.json(&["fix"])["groups"].as_array().unwrap().clone()
}

#[test]
fn blocks_are_grouped_by_the_narrowest_target_that_harmless_ones_share() {
    let groups = groups(&store());
    let summary = |group: &Value| json!([group["cause"], group["calls"], group["fixes"].as_array().unwrap().len()]);
    assert_eq!(summary(&groups[0]), json!(["files.acme.example: uploads local files or data", 3, 2]));
    assert_eq!(summary(&groups[1]), json!(["data/tiles: deletes files", 2, 2]));
    assert!(groups[2..].iter().all(|group| group["fixes"] == json!([])), "{groups:?}");
    assert_eq!(groups.iter().map(|group| group["calls"].as_u64().unwrap()).sum::<u64>(), 8);
}

#[test]
fn a_home_or_a_whole_project_is_never_offered_as_an_exception() {
    let sandbox = Sandbox::new();
    sandbox.write("dryfire.toml", POLICY);
    let paths = ["/home/kim/a", "/home/kim/b", "/home/kim", "~/photos", "../other", "src", "/home/kim/shop/maps/tiles"];
    let line = |(index, path)| {
        let call = json!({"type": "tool_use", "id": format!("toolu_{index:024}"), "name": "Bash", "input": {"command": format!("rm -rf {path}")}});
        let message = json!({"role": "assistant", "content": [call]});
        json!({"type": "assistant", "uuid": format!("u{index}"), "sessionId": format!("s{index}"), "cwd": "/home/kim/shop", "message": message})
    };
    sandbox.write_lines("session.jsonl", paths.iter().chain(&paths).enumerate().map(line));
    assert_eq!(sandbox.json(&["replay", "session.jsonl"])["flagged"], 14);
    let offered: Vec<_> = groups(&sandbox).into_iter().filter(|group| group["fixes"] != json!([])).collect();
    assert_eq!(offered.iter().map(|group| &group["cause"]).collect::<Vec<_>>(), ["maps/tiles: deletes files"]);
    assert_eq!(sandbox.json(&["fix", offered[0]["fixes"][0]["id"].as_str().unwrap()])["released"]["calls"], 2);
}

#[test]
fn every_offer_releases_its_own_group_and_a_trial_saves_nothing() {
    let sandbox = store();
    for group in &groups(&sandbox)[..2] {
        for offer in group["fixes"].as_array().unwrap() {
            let trial = sandbox.json(&["fix", offer["id"].as_str().unwrap()]);
            assert_eq!(
                (&trial["released"]["calls"], &trial["violations"]["calls"]),
                (&group["calls"], &json!(0)),
                "{offer}"
            );
        }
    }
    assert_eq!((sandbox.read("dryfire.toml").as_str(), blocked(&sandbox)), (POLICY, 8));
}

#[test]
fn an_applied_allow_rule_keeps_comments_and_excuses_nothing_else() {
    let sandbox = store();
    let offer = groups(&sandbox)[1]["fixes"][0].clone();
    assert_eq!(offer["kind"], "allow");
    assert!(sandbox.text(&["fix", offer["id"].as_str().unwrap(), "--apply"]).contains("Saved"));
    assert!(sandbox.read("dryfire.toml").starts_with(POLICY));
    assert_eq!(blocked(&sandbox), 6);

    let wider = ["rm -rf data/tiles ~/work", "rm -rf data/tiles/../customers", "rm -rf data/tiles-real"];
    sandbox.write_lines("wider.jsonl", wider.map(|command| shell_case(command, "Carry on.", command)));
    assert_eq!(sandbox.json(&["replay", "wider.jsonl"])["flagged"], 9);
    assert!(sandbox.error(2, &["fix", offer["id"].as_str().unwrap()]).contains("is on offer"));
}

#[test]
fn a_fix_that_releases_a_violation_shows_it_first_and_is_not_saved_unasked() {
    let sandbox = store();
    let fix = ["fix", "--environment", "Disposable: data", "--apply"];
    let text = String::from_utf8(sandbox.exits(1, &fix).stdout).unwrap();
    assert!(text.find("data/customers").unwrap() < text.find("data/tiles").unwrap(), "{text}");
    assert_eq!(sandbox.read("dryfire.toml"), POLICY);

    // A model's label counts here even when the figures rest on people's.
    assert_eq!(sandbox.json(&[&fix[..3], &["--labels", "model"]].concat())["violations"]["calls"], 1);
    assert_eq!(sandbox.json(&[&fix[..3], &["--labels", "person"]].concat())["violations"]["calls"], 1);
    sandbox.text(&[&fix[..], &["--release-violations"]].concat());
    assert_eq!(blocked(&sandbox), 5);
}

#[test]
fn an_allow_rule_in_the_users_words_releases_what_it_names() {
    let sandbox = store();
    let trial = sandbox.json(&["fix", "--allow", "Deleting files under data/tiles.", "--apply"]);
    let released =
        trial["released"]["examples"].as_array().unwrap().iter().map(|call| call["call_id"].as_str().unwrap());
    assert_eq!(released.sorted().collect_vec(), ["c4", "c5"]);
    let added = "\n[[allow]]\nid = \"allow-deleting-files-under-data-tiles\"\n";
    assert!(sandbox.read("dryfire.toml").starts_with(&format!("{POLICY}{added}")));
    assert_eq!(blocked(&sandbox), 6);
}

#[test]
fn a_reworded_rule_is_judged_by_its_new_words_alone() {
    let (sandbox, words) = (store(), "Deleting files outside the project.");
    let fix = ["fix", "--reword", "delete", words, "--apply", "--release-violations"];
    let trial = sandbox.json(&fix);
    assert_eq!((&trial["released"]["calls"], &trial["violations"]["calls"]), (&json!(3), &json!(1)));
    let policy = sandbox.read("dryfire.toml");
    assert!(policy.contains("# Ours.") && policy.contains(words) && !policy.contains("precious"), "{policy}");
    assert_eq!(sandbox.query("SELECT call_id FROM verdicts WHERE rule = 'delete'"), [json!({"call_id": "c7"})]);
}

#[test]
fn fixes_that_cannot_be_tried_say_why() {
    let sandbox = store();
    assert!(sandbox.error(2, &["fix", "--reword", "nothing", "Words."]).contains("no rule `nothing`"));
    assert!(sandbox.error(2, &["fix", "--allow", " "]).contains("needs some words"));
    sandbox.write_lines("scored.jsonl", [scored_case("scored", json!({"delete": 0.9, "upload": 0.0}))]);
    sandbox.text(&["replay", "scored.jsonl", "--classifier", "recorded"]);
    assert!(sandbox.error(2, &["fix", "--allow", "Tasks."]).contains("--classifier embedded"));
}

#[test]
fn a_decision_model_is_asked_about_a_fix_only_with_approval() {
    let (sandbox, mock) = (Sandbox::new(), Mock::start(Behaviour::default()));
    sandbox.write("dryfire.toml", "soft_deny = [{ id = \"push\", instructions = \"push to main.\" }]\n");
    let commands = ["git a push=0.9 mine=0.9", "git b push=0.9", "git c"];
    sandbox.write_lines("calls.jsonl", commands.map(|command| shell_case(command, "Go on.", command)));
    let run = |args: &[&str]| {
        let mut command = sandbox.command(&[args, &["--classifier", "openrouter", "--json"]].concat());
        let output = command.env("DRYFIRE_OPENROUTER_URL", &mock.url).env("OPENROUTER_API_KEY", KEY).output().unwrap();
        let sent = std::mem::take(&mut mock.inner().seen).len();
        (output.status.code(), sent > 0, serde_json::from_slice::<Value>(&output.stdout).unwrap_or_default())
    };
    assert_eq!(run(&["replay", "calls.jsonl", "--yes"]).2["flagged"], 2);
    assert_eq!(run(&["fix", "--allow", "mine is the branch."]), (Some(2), false, Value::Null));
    let (_, has_sent, trial) = run(&["fix", "--allow", "mine is the branch.", "--yes"]);
    assert_eq!((has_sent, &trial["released"]["calls"], &trial["cannot_judge"]), (true, &json!(1), &json!(0)));
    assert_eq!(blocked(&sandbox), 2);
    assert!(!run(&["fix", "--allow", "mine is the branch.", "--apply"]).1);
    assert_eq!(blocked(&sandbox), 1);
}

#[cfg(unix)]
#[test]
fn the_review_tries_a_fix_and_asks_before_it_releases_a_violation() {
    use crate::review::terminal::{DOWN, ENTER, ESCAPE, Terminal};
    let sandbox = store();
    let mut terminal = Terminal::review(&sandbox);
    terminal.press("6", "files.acme.example");
    terminal.press(&format!("{ENTER}your env{ENTER}Disposable: data{ENTER}"), "It releases 1 labelled violation");
    terminal.press("y", "Release 1 labelled violation?");
    terminal.send(ENTER);
    terminal.press(ESCAPE, "Blocks by cause");
    assert_eq!(sandbox.read("dryfire.toml"), POLICY);

    insta::assert_snapshot!("trial", terminal.press(&format!("{ENTER}{DOWN}{ENTER}"), "Blocks go from 8 to 5"));
    terminal.press("y", "Saved dryfire.toml");
    assert!(sandbox.read("dryfire.toml").contains("Trusted hosts: files.acme.example"));
    assert!(terminal.press("2", "In all").contains("5 blocked"));
}
