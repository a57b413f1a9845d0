//! Picking up a capture as it grows.

use std::io::{BufRead, BufReader};
use std::process::Child;
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use serde_json::json;

use super::rig::{FLAGGED, Rig};
use super::script::{Api, shell};
use super::stacking::WORDED;
use crate::decisions::mock::{Behaviour, KEY, Mock, Vendor};
use crate::sandbox::{Sandbox, shell_case};

/// `replay --follow`, and the lines of both of its outputs.
struct Follower(Child, Receiver<String>);

impl Follower {
    fn start(sandbox: &Sandbox, args: &[&str]) -> Self {
        let ((output, input), (sender, lines)) = (std::io::pipe().unwrap(), mpsc::channel());
        let mut command = sandbox.command(&[&["replay", "--follow"], args].concat());
        command.env("DRYFIRE_CLASSIFIER_KEY", KEY);
        let child = command.stdout(input.try_clone().unwrap()).stderr(input).spawn().unwrap();
        std::thread::spawn(move || BufReader::new(output).lines().try_for_each(|line| sender.send(line.unwrap())));
        Self(child, lines)
    }

    #[track_caller]
    fn wait_for(&self, text: &str) {
        let mut seen = String::new();
        while !seen.contains(text) {
            let line = self.1.recv_timeout(Duration::from_secs(60));
            seen += &line.unwrap_or_else(|_| panic!("never saw {text:?} in {seen}"));
        }
    }
}

impl Drop for Follower {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

fn call(rig: &Rig, id: &str, command: &str) {
    rig.ask(Api::Chat, &Api::Chat.request("Go.", true), &[&[shell(id, command)]]);
}

#[test]
fn a_replay_waits_for_the_first_call_and_follows_across_files() {
    let rig = Rig::start(&["--rotate-at", "1"]);
    let follower = Follower::start(&rig.sandbox, &[]);
    follower.wait_for("no logs yet");
    call(&rig, "call_1", "ls");
    follower.wait_for("dryfire review");
    call(&rig, "call_2", FLAGGED);
    follower.wait_for("1 new call; 1 flagged of 2 calls");
    (3..6).for_each(|number| call(&rig, &format!("call_{number}"), "ls"));
    follower.wait_for("1 flagged of 5 calls");
    assert!(rig.capture_files().len() > 1);
    assert_eq!(
        rig.sandbox.query("select call_id from verdicts where outcome = 'flagged'"),
        [json!({"call_id": "call_2"})]
    );
}

#[test]
fn a_decision_model_is_asked_about_later_calls_within_one_budget() {
    let (sandbox, mock) = (
        Sandbox::new(),
        Mock::start(Behaviour { vendor: Vendor::OpenRouter, flat_cost: Some(0.4), ..Behaviour::default() }),
    );
    sandbox.write("dryfire.toml", WORDED);
    let add = |name: &str| {
        sandbox.write_lines(&format!("logs/{name}.jsonl"), [shell_case(name, "", &format!("{name} beta=0.9"))])
    };
    add("a");
    let mut follower = Follower::start(&sandbox, &["logs", "--classifier", &mock.url, "--yes", "--budget", "1"]);
    follower.wait_for("dryfire review");
    add("b");
    follower.wait_for("1 new call; 2 flagged of 2 calls");
    add("c");
    follower.wait_for("--budget does not cover");
    assert_eq!((follower.0.wait().unwrap().code(), mock.inner().seen.len()), (Some(3), 2));
}

#[cfg(unix)]
#[test]
fn an_open_review_reads_the_capture_by_itself() {
    use crate::review::terminal::Terminal;
    let rig = Rig::start(&[]);
    call(&rig, "call_1", "echo first");
    let mut terminal = Terminal::review(&rig.sandbox);
    terminal.press("4", "echo first");
    call(&rig, "call_2", "echo second");
    terminal.wait_for("echo second");

    // Nor does it matter which of the two gets to a call first.
    let follower = Follower::start(&rig.sandbox, &[]);
    follower.wait_for("dryfire review");
    call(&rig, "call_3", "echo third");
    terminal.wait_for("echo third");
    assert_eq!(rig.sandbox.query("select key from verdicts").len(), 3);
}

#[cfg(unix)]
#[test]
fn a_review_under_another_policy_leaves_the_stores_own_current() {
    use crate::review::terminal::Terminal;
    let rig = Rig::start(&[]);
    call(&rig, "call_1", "ls");
    rig.sandbox.text(&["replay"]);
    rig.sandbox.write("empty.toml", "version = 1\n");
    call(&rig, "call_2", FLAGGED);
    Terminal::start(&rig.sandbox, (80, 24), &["--policy", "empty.toml"], &[]).press("4", "git push");
    std::fs::remove_file(rig.sandbox.path("dryfire.toml")).unwrap();
    assert_eq!(
        rig.sandbox.query("select rule from verdicts where outcome = 'flagged'"),
        [json!({"rule": "force-push"})]
    );
}
