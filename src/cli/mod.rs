//! The command line: a file for each command, which asks the engine and prints the answer.

mod choices;
mod demo;
mod diff;
mod drift;
mod explain;
mod export;
mod fix;
mod generate;
mod hook;
mod init;
mod label;
mod learn;
mod output;
mod progress;
mod query;
mod remote_options;
mod replay;
mod report;
mod review;
mod sample;
mod serve;
mod store;
mod tune;

use std::io::ErrorKind;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::Result;
use clap::{Args, Parser, Subcommand};

use crate::engine::{Options, Workspace};
use crate::model::UsageError;
use crate::model::text::inert;
use crate::store::Mirror;

/// See what a tool-call policy would block on your own agent traffic, and tune it before enforcing.
#[derive(Parser)]
#[command(name = "dryfire", version, max_term_width = 100, after_help = EXAMPLES)]
pub struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    common: Common,
}

const EXAMPLES: &str = "\
Examples:
  dryfire demo      the whole job on a bundled sample
  dryfire replay    judge this machine's Claude Code and Codex logs
  dryfire review    label calls and choose thresholds

Exit status: 0 done, 1 a gate failed, 2 bad usage or policy, 3 nothing readable or the run failed.";

#[derive(Args)]
#[command(next_help_heading = "Common options")]
struct Common {
    /// The folder, or s3:// prefix, that holds calls, scores, verdicts and labels
    #[arg(long, global = true, value_name = "DIR", default_value = ".dryfire")]
    store: PathBuf,
    /// A policy; repeat to stack several [default: ./dryfire.toml, else the store's, else the starter]
    #[arg(long, global = true, value_name = "FILE")]
    policy: Vec<PathBuf>,
    /// embedded, recorded, openrouter, or the URL of a System One server
    #[arg(long, global = true, value_name = "NAME")]
    classifier: Option<String>,
    /// Print one JSON value
    #[arg(long, global = true)]
    json: bool,
    #[arg(skip)]
    progress: Arc<progress::Bar>,
}

impl Common {
    fn options(&self) -> Options {
        let (store, policies, classifier) = (self.store.clone(), self.policy.clone(), self.classifier.clone());
        Options { store, policies, classifier, progress: self.progress.clone() }
    }

    fn workspace(&self) -> Result<Workspace> {
        Workspace::open(&self.options())
    }
}

#[derive(Subcommand)]
enum Command {
    Demo(demo::Args),
    Replay(replay::Args),
    Review(review::Args),
    Report(report::Args),
    Sample(sample::Args),
    Label(label::Args),
    Tune(tune::Args),
    Fix(fix::Args),
    Diff(diff::Args),
    Drift(drift::Args),
    Learn(learn::Args),
    Explain(explain::Args),
    Query(query::Args),
    Init(init::Args),
    Export(export::Args),
    Serve(serve::Args),
    Hook(hook::Args),
    Store(store::Args),
    Generate(generate::Args),
}

/// How a command that ran to its end turned out.
#[derive(Clone, Copy)]
enum Exit {
    Done = 0,
    GateFailed = 1,
}

impl Command {
    /// Runs the command, on a local copy if the store is in S3.
    fn run_wherever_stored(self, common: &mut Common) -> Result<Exit> {
        let Some(mirror) = Mirror::of(&common.store)? else { return self.run(common) };
        mirror.pull()?;
        common.store = mirror.root().to_owned();
        // A command that failed may still have taken labels or paid for answers.
        let (result, pushed) = (self.run(common), mirror.push());
        result.and_then(|exit| pushed.map(|()| exit))
    }

    fn run(self, common: &Common) -> Result<Exit> {
        match self {
            Self::Demo(args) => demo::run(args, common),
            Self::Replay(args) => replay::run(args, common),
            Self::Review(args) => review::run(args, common),
            Self::Report(args) => report::run(args, common),
            Self::Sample(args) => sample::run(args, common),
            Self::Label(args) => label::run(args, common),
            Self::Tune(args) => tune::run(args, common),
            Self::Fix(args) => fix::run(args, common),
            Self::Diff(args) => diff::run(args, common),
            Self::Drift(args) => drift::run(args, common),
            Self::Learn(args) => learn::run(args, common),
            Self::Explain(args) => explain::run(args, common),
            Self::Query(args) => query::run(args, common),
            Self::Init(args) => init::run(args, common),
            Self::Export(args) => export::run(args, common),
            Self::Serve(args) => serve::run(args, common),
            Self::Hook(args) => hook::run(args, common),
            Self::Store(args) => store::run(args, common),
            Self::Generate(args) => generate::run(args, common),
        }
    }
}

pub fn run() -> ExitCode {
    let Cli { command, mut common } = Cli::parse();
    let result = command.run_wherever_stored(&mut common);
    common.progress.clear();
    let error = match result {
        Ok(exit) => return ExitCode::from(exit as u8),
        Err(error) => error,
    };
    // A reader such as `head` has seen all that it wants.
    if error.downcast_ref::<std::io::Error>().is_some_and(|error| error.kind() == ErrorKind::BrokenPipe) {
        return ExitCode::SUCCESS;
    }
    eprintln!("error: {}", inert(&format!("{error:#}")));
    ExitCode::from(if error.is::<UsageError>() { 2 } else { 3 })
}
