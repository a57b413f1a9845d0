use std::path::PathBuf;

use anyhow::Result;
use chrono::{NaiveDate, NaiveTime, Utc};

use super::{Common, Exit};
use crate::engine::upkeep::{self, Upkept};
use crate::model::Key;
use crate::model::text::counted;
use crate::store::Forgotten;

/// Merge, trim and compact stores
#[derive(clap::Args)]
#[command(after_help = "Example:\n  dryfire store merge laptop-1/.dryfire laptop-2/.dryfire")]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Add the calls and labels of other stores to this one, each call once
    #[command(after_help = "Example:\n  dryfire store merge shard-0 shard-1 --store fleet")]
    Merge {
        #[arg(value_name = "STORE", required = true)]
        others: Vec<PathBuf>,
    },
    /// Remove old calls, or one person's, for good; labels stay
    #[command(
        after_help = "Examples:\n  dryfire store forget --before 2026-10-01\n  dryfire store forget --user dev-7"
    )]
    #[command(group = clap::ArgGroup::new("which").required(true).multiple(true))]
    Forget {
        /// Calls made before this day, in UTC
        #[arg(long, value_name = "YYYY-MM-DD", group = "which")]
        before: Option<NaiveDate>,
        /// This person's calls
        #[arg(long, value_name = "NAME", group = "which")]
        user: Option<String>,
    },
    /// Join small files, and drop scores that the current policy does not use
    #[command(after_help = "Example:\n  dryfire store compact")]
    Compact,
}

pub fn run(args: Args, common: &Common) -> Result<Exit> {
    let options = common.options();
    let upkept = match args.action {
        Action::Merge { others } => upkeep::merge(&options, &others)?,
        Action::Compact => upkeep::compact_store(&options)?,
        Action::Forget { before, user } => {
            // Never later than now, or calls that have not been made yet would be refused too.
            let before = before.map_or(Utc::now(), |day| day.and_time(NaiveTime::MIN).and_utc().min(Utc::now()));
            upkeep::forget(
                &options,
                Forgotten { before: before.timestamp_millis(), user: user.map(|name| Key::of([name])) },
            )?
        }
    };
    common.print(&upkept, describe)?;
    Ok(Exit::Done)
}

fn describe(upkept: &Upkept) -> String {
    let changes = [("Added", upkept.added_calls), ("Removed", upkept.removed_calls)];
    let changes = changes
        .iter()
        .filter(|(_, count)| *count > 0)
        .map(|(verb, count)| format!("{verb} {}. ", counted(*count, "call")));
    let (calls, labels) = (counted(upkept.calls, "call"), counted(upkept.labels, "label"));
    let mut text = format!("{}The store holds {calls} and {labels}.", changes.collect::<String>());
    if !upkept.old_files_deleted {
        text += "\nAnother dryfire has the store open, so the replaced files are still on disk. \
                 Close it and run `dryfire store compact`.";
    }
    text
}
