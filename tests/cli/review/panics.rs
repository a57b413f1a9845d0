//! No input makes the binary panic, so this test runs itself in a terminal, as a review with a classifier that does.

use std::process::Command;
use std::sync::Arc;

use anyhow::Result;
use dryfire::classify::{Classifier, Identity};
use dryfire::engine::{Options, Silent, Workspace};
use dryfire::model::{Answer, Scene};
use dryfire::policy::Question;
use dryfire::tui::{self, Settings};

use super::store;
use super::terminal::Terminal;

const IN_TERMINAL: &str = "REVIEW_THAT_PANICS";

struct Panicking(Arc<dyn Classifier>);

impl Classifier for Panicking {
    fn identity(&self) -> Identity {
        self.0.identity()
    }

    fn column(&self, question: Question) -> Option<String> {
        self.0.column(question)
    }

    fn answer(&self, scenes: &[Scene<'_>], questions: &[Question]) -> Result<Vec<Vec<Answer>>> {
        self.0.answer(scenes, questions)
    }

    fn explain(&self, _: &Scene<'_>, _: Question) -> Vec<String> {
        panic!("planted fault")
    }
}

fn review() -> Result<String> {
    let options =
        Options { store: ".dryfire".into(), policies: Vec::new(), classifier: None, progress: Arc::new(Silent) };
    let mut workspace = Workspace::open(&options)?;
    workspace.judge.classifier = Arc::new(Panicking(workspace.judge.classifier));
    let (goal, dataset) = (workspace.last_goal()?, workspace.dataset()?);
    tui::run(workspace, dataset, Settings { reviewer: "tester".into(), basis: None, goal, capture: Arc::default() })
}

#[test]
fn the_terminal_is_restored_after_a_panic_and_shows_its_message() {
    if std::env::var_os(IN_TERMINAL).is_some() {
        review().unwrap();
        return;
    }
    let (sandbox, mut itself) = (store(false), Command::new(std::env::current_exe().unwrap()));
    itself.args(["review::panics::", "--nocapture"]).current_dir(sandbox.path("")).env(IN_TERMINAL, "1");
    let mut terminal = Terminal::running(&itself, (100, 40));
    terminal.send("4");
    assert!(!terminal.finish() && terminal.is_restored());
    assert!(terminal.text().replace('\n', "").contains("planted fault"), "{}", terminal.text());
}
