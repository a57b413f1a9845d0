use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Subcommand, ValueEnum};
use itertools::Itertools;
use serde_json::json;

use super::{Common, Exit};
use crate::engine::labelling::{self, Exported, ImportOptions, Team};
use crate::model::LabelSource;
use crate::model::text::{counted, inert};
use crate::report;

/// Import and export labels, and see how far reviewers agree
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  dryfire label import labels.csv
  dryfire label export > labels.csv
  dryfire label agreement")]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(Subcommand)]
enum Action {
    /// Add labels from CSV or JSON Lines; if any row is bad, nothing is stored
    #[command(after_help = "\
Columns: key or call_id; label (allow, block or unsure); optionally rule, note, source, reviewer.

Examples:
  dryfire label import labels.csv
  dryfire label import sheets/*.csv                            several reviewers' sheets
  dryfire label import judge.jsonl --source model --reviewer judge-2")]
    Import {
        #[arg(value_name = "FILE", required = true)]
        files: Vec<PathBuf>,
        /// Who gave the labels, where the file does not say [default: person]
        #[arg(long, value_parser = source(), ignore_case = true)]
        source: Option<LabelSource>,
        /// Whose labels they are [default: your login name; with several files, each file's name]
        #[arg(long, value_name = "NAME")]
        reviewer: Option<String>,
    },
    /// Write the labels that stand, in a form that `import` reads back
    #[command(after_help = "\
Examples:
  dryfire label export > labels.csv
  dryfire label export labels.jsonl --source person")]
    Export {
        /// Where to write [default: standard output]
        file: Option<PathBuf>,
        /// [default: jsonl for a .jsonl file, otherwise csv]
        #[arg(long, ignore_case = true)]
        format: Option<Format>,
        /// Only the labels from this source
        #[arg(long, value_parser = source(), ignore_case = true)]
        source: Option<LabelSource>,
    },
    /// Measure agreement between reviewers, and list the calls on which they differ
    #[command(after_help = "Example:\n  dryfire label agreement")]
    Agreement,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Csv,
    Jsonl,
    Json,
}

fn source() -> impl TypedValueParser<Value = LabelSource> {
    PossibleValuesParser::new(["person", "model", "outcome"]).try_map(|name| name.parse::<LabelSource>())
}

pub fn run(args: Args, common: &Common) -> Result<Exit> {
    let workspace = common.workspace()?;
    match args.action {
        Action::Import { files, source, reviewer } => {
            common.print(
                &labelling::import(&workspace, &files, &ImportOptions { source, reviewer })?,
                report::imported,
            )?;
        }
        Action::Export { file, format, source } => {
            export(common, &labelling::export(&workspace, source)?, file, format)?
        }
        Action::Agreement => common.print(&Team::new(&workspace)?, report::team)?,
    }
    Ok(Exit::Done)
}

fn export(common: &Common, labels: &[Exported], file: Option<PathBuf>, format: Option<Format>) -> Result<()> {
    let by_name = file.as_ref().and_then(|file| Format::from_str(file.extension()?.to_str()?, true).ok());
    let format = if common.json && file.is_none() { Format::Json } else { format.or(by_name).unwrap_or(Format::Csv) };
    let bytes = match format {
        Format::Csv => labelling::to_csv(labels)?,
        Format::Jsonl => labels.iter().map(|label| format!("{}\n", json!(label))).join("").into_bytes(),
        Format::Json => format!("{:#}\n", json!(labels)).into_bytes(),
    };
    let Some(file) = file else { return Ok(std::io::stdout().write_all(&bytes)?) };
    common.save(&file, bytes)?;
    let name = file.to_string_lossy();
    let done = format!("Wrote {} to {}", counted(labels.len(), "label"), inert(&name));
    common.print(&json!({"exported": labels.len(), "file": name}), |_| done)
}
