use std::path::PathBuf;

use anyhow::Result;
use chrono::{DateTime, NaiveDate, NaiveTime, TimeDelta, Utc};

use super::{Common, Exit};
use crate::engine::reporting::{Report, Request};
use crate::model::text::inert;
use crate::report;
use crate::stats::Basis;
use crate::stats::figures::{By, Filter};

/// Show blocks, false blocks and misses, overall and for each rule
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  dryfire report
  dryfire report --since 7d --by person      last week, by person
  dryfire report --readiness                 exits 1 if something blocks the switch to enforce
  dryfire report --html report.html          one page, to attach to a change request")]
pub struct Args {
    /// Check what would go wrong on the day of the switch; exit 1 on a blocker
    #[arg(long)]
    readiness: bool,
    /// The share of calls that a ready policy may block wrongly [default: 0.5%]
    #[arg(long, value_name = "R", value_parser = super::tune::rate)]
    max_false_block_rate: Option<f64>,
    /// Write one self-contained page
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Print Markdown, for a pull request
    #[arg(long, conflicts_with = "json")]
    markdown: bool,
    /// Break the blocks down; may be repeated
    #[arg(long, value_name = "WHAT", value_delimiter = ',', ignore_case = true)]
    by: Vec<By>,
    /// Whose labels to use [default: person, or model if no person has labelled]
    #[arg(long, value_name = "SOURCE", ignore_case = true)]
    labels: Option<Basis>,
    #[command(flatten)]
    filters: Filters,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Filters")]
struct Filters {
    /// Calls from this day (2026-11-30, in UTC), moment (RFC 3339) or time ago (12h, 7d, 4w)
    #[arg(long, value_name = "WHEN", value_parser = |text: &str| moment(text, TimeDelta::zero()))]
    since: Option<DateTime<Utc>>,
    /// Calls up to the end of this day, or up to this moment
    #[arg(long, value_name = "WHEN", value_parser = |text: &str| moment(text, TimeDelta::days(1)))]
    until: Option<DateTime<Utc>>,
    /// One person's calls; may be repeated
    #[arg(long, visible_alias = "person", value_name = "NAME")]
    user: Vec<String>,
    /// Calls made in a folder of this name; may be repeated
    #[arg(long, value_name = "NAME")]
    project: Vec<String>,
    /// Calls from one kind of log, such as claude-code or codex; may be repeated
    #[arg(long, value_name = "NAME")]
    agent: Vec<String>,
}

/// A bare day stands for its midnight plus `into_day`.
fn moment(text: &str, into_day: TimeDelta) -> Result<DateTime<Utc>, &'static str> {
    let ago = |(unit, hours): (char, i64)| {
        let count: u16 = text.strip_suffix(unit)?.parse().ok()?;
        Utc::now().checked_sub_signed(TimeDelta::hours(hours * i64::from(count)))
    };
    // With a shorter year, 01-02-03 would be taken for a day in the year 1.
    let day = text.parse::<NaiveDate>().ok().filter(|_| text.find('-') == Some(4));
    let day = day.map(|day| day.and_time(NaiveTime::MIN).and_utc() + into_day);
    let found =
        day.or_else(|| text.parse().ok()).or_else(|| [('h', 1), ('d', 24), ('w', 168)].into_iter().find_map(ago));
    found.ok_or("write a day as 2026-11-30, a moment as 2026-11-30T09:00:00Z, or a time ago as 12h, 7d or 4w")
}

pub fn run(args: Args, common: &Common) -> Result<Exit> {
    let Filters { since, until, user, project, agent } = args.filters;
    let filter = Filter { since, before: until, people: user, projects: project, agents: agent };
    let readiness = args.readiness || args.markdown || args.html.is_some();
    let Args { by, labels: basis, max_false_block_rate, .. } = args;
    let request = Request { filter, by, basis, readiness, max_false_block_rate };
    let found = Report::new(&mut common.workspace()?, &request)?;
    if let Some(file) = &args.html {
        common.save(file, report::html(&found)?)?;
    }
    common.print(&found, |found| match &args.html {
        _ if args.markdown => report::markdown(found),
        Some(file) if !args.readiness => format!("Wrote {}", inert(&file.to_string_lossy())),
        _ => report::text(found),
    })?;
    let is_blocked = args.readiness && found.readiness.is_some_and(|readiness| !readiness.ready);
    Ok(if is_blocked { Exit::GateFailed } else { Exit::Done })
}
