//! Simulation studies of sampling, intervals and tuning. They call the library, so that a thousand
//! runs take a minute; `binary.py` beside this file goes through the command line.

mod cost;
mod coverage;
mod lumpy;
mod review;
mod week;

use std::hint::black_box;
use std::path::PathBuf;
use std::time::Instant;

use anyhow::Result;
use clap::{Args, Parser, Subcommand};
use dryfire::policy::{Policy, Rule, Tier};
use dryfire::tune::WhatIf;
use rand::prelude::*;

use crate::lumpy::Shape;
use crate::week::{Call, Week};

#[derive(Parser)]
struct Cli {
    #[command(subcommand)]
    study: Option<Study>,
    /// Passed by `cargo bench`
    #[arg(long, hide = true, global = true)]
    bench: bool,
}

#[derive(Subcommand)]
enum Study {
    /// Next week's cost against the number of labels
    Cost {
        #[command(flatten)]
        teams: Teams,
        #[arg(long, default_value_t = 5)]
        seeds: u64,
        #[arg(long, default_value_t = 1000)]
        most_labels: usize,
    },
    /// How often intervals and certificates hold
    Coverage {
        #[command(flatten)]
        teams: Teams,
        #[arg(long, default_value_t = 1000)]
        runs: u64,
        /// Drawn in three rounds
        #[arg(long, default_value_t = 300)]
        labels: usize,
    },
    /// The time of one what-if on 1,000,000 calls by 90 rules
    WhatIf,
    /// Write the lumpy simulator's teams as cases, for `binary.py`
    Write {
        out: PathBuf,
        #[command(flatten)]
        teams: Teams,
    },
}

#[derive(Args)]
struct Teams {
    /// A folder for each team, with `week1` and `week2` in it [default: the lumpy simulator's teams]
    folders: Vec<PathBuf>,
    #[arg(long, default_value_t = 101)]
    first_team: u64,
    /// Simulate right labels and many identical calls
    #[arg(long)]
    repeating: bool,
    /// In the folders' teams, make every violation of this rule harmless
    #[arg(long, requires = "folders")]
    rogue: Option<usize>,
}

impl Teams {
    fn load(&self) -> Result<Vec<[Week; 2]>> {
        let read =
            |folder: PathBuf| Week::read(&folder).map(|week| self.rogue.into_iter().fold(week, Week::with_rogue));
        if !self.folders.is_empty() {
            return self
                .folders
                .iter()
                .map(|team| Ok([read(team.join("week1"))?, read(team.join("week2"))?]))
                .collect();
        }
        let shape = if self.repeating { Shape::REPEATING } else { Shape::LUMPY };
        Ok((self.first_team..).take(12).map(|team| [1, 2].map(|week| lumpy::week(team, week, shape))).collect())
    }
}

fn main() -> Result<()> {
    match Cli::parse().study.unwrap_or(Study::WhatIf) {
        Study::Cost { teams, seeds, most_labels } => cost::run(&teams.load()?, seeds, most_labels),
        Study::Coverage { teams, runs, labels } => {
            coverage::run(&teams.load()?.iter().map(|[first, _]| first).collect::<Vec<_>>(), runs, labels)
        }
        Study::WhatIf => what_if(),
        Study::Write { out, teams } => {
            for (team, weeks) in (teams.first_team..).zip(teams.load()?) {
                (1..)
                    .zip(weeks)
                    .try_for_each(|(number, week)| week.write(&out.join(format!("{team}/week{number}"))))?;
            }
        }
    }
    Ok(())
}

/// The worst case is a rule on which every call scores: none of its column is left out.
fn what_if() {
    let random = &mut rand::rngs::ChaCha8Rng::seed_from_u64(1);
    let tier = |rule: usize| [Tier::HardDeny, Tier::SoftDeny, Tier::SoftDeny, Tier::Allow][rule % 4];
    let policy = Policy {
        rules: (0..90).map(|rule| Rule::new(rule.to_string(), tier(rule), "")).collect(),
        ..Policy::default()
    };
    let call = |situation| {
        let scores = vec![(1, random.random_range(0.05..1.0)), (random.random_range(2..90), random.random())];
        Call { scores, situation, breaks: None, said: None }
    };
    let week = Week::new(&policy, (0..1_000_000).map(call).collect());
    let what_if = WhatIf::of(&week.dataset, &policy.thresholds());
    for (rule, kind) in [(2, "1% of calls score on the rule"), (1, "every call scores on the rule")] {
        let time = |_| {
            let started = Instant::now();
            black_box(what_if.flips(&week.dataset.sheet, rule, black_box(0.55)));
            started.elapsed()
        };
        let mut times: Vec<_> = (0..101).map(time).collect();
        times.sort();
        println!("{kind}: median {:?}", times[times.len() / 2]);
    }
}
