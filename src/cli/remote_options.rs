//! The options of `replay` for a decision model, and the question that comes before sending.

use std::io::{self, IsTerminal, Write};
use std::ops::RangeInclusive;
use std::time::Duration;

use anyhow::Result;
use clap::builder::RangedU64ValueParser;

use super::Common;
use crate::capture::Reading;
use crate::classify::decisions::Settings;
use crate::engine::Progress;
use crate::engine::following::follow;
use crate::engine::remote::{Asking, Plan, Share};
use crate::engine::replay::{self, Replayed};
use crate::model::text::inert;
use crate::{bail_usage, report};

/// What any command that may send needs.
#[derive(clap::Args)]
pub(super) struct Approval {
    /// Send to a decision model without asking
    #[arg(long, short)]
    yes: bool,
    /// Spend at most this in this run; with too little for every call, a replay scores a weighted sample
    #[arg(long, value_name = "USD", value_parser = dollars)]
    budget: Option<f64>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "With a decision model (--classifier openrouter, or a URL)")]
pub struct RemoteOptions {
    #[command(flatten)]
    approval: Approval,
    /// Print the requests that would be sent, and send nothing
    #[arg(long)]
    pub dry_run: bool,
    /// Score a weighted sample: a number of calls, or a share such as 10%
    #[arg(long, value_name = "N|P%", value_parser = share)]
    sample: Option<Share>,
    /// The model [default: the one last used, else typesafe/jev-1.14 on OpenRouter]
    #[arg(long, value_name = "NAME", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    model: Option<String>,
    /// Score every call with the snapshot that the model has changed to
    #[arg(long)]
    new_snapshot: bool,
    /// Ask N more times about scores near a threshold, to measure the flip rate
    #[arg(long, value_name = "N", value_parser = RangedU64ValueParser::<usize>::new().range(1..=100))]
    repeat: Option<usize>,
    /// The most requests at once; fewer while the server says 429
    #[arg(long, value_name = "N", default_value_t = Settings::default().concurrency)]
    #[arg(value_parser = RangedU64ValueParser::<usize>::new().range(1..=1024))]
    concurrency: usize,
    /// How long to wait for one response
    #[arg(long, value_name = "SECONDS", default_value_t = Settings::default().timeout.as_secs_f64())]
    #[arg(value_parser = number_within(0.01..=3600.0))]
    timeout: f64,
    /// Dollars per million input tokens, for a model whose price is not known
    #[arg(long, value_name = "USD", value_parser = dollars)]
    price: Option<f64>,
    /// Restrictions that you know the destination to honour: zdr, hipaa, or a region such as eu
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    honours: Vec<String>,
    /// Let OpenRouter use providers that may keep or train on the traffic
    #[arg(long)]
    allow_data_collection: bool,
}

pub(super) fn number_within(range: RangeInclusive<f64>) -> impl Fn(&str) -> Result<f64, String> + Clone {
    move |text| {
        let number = text.parse().ok().filter(|number| range.contains(number));
        number.ok_or_else(|| format!("give a number from {} to {}", range.start(), range.end()))
    }
}

fn dollars(text: &str) -> Result<f64, String> {
    number_within(0.0..=1e6)(text.trim_start_matches('$'))
}

fn share(text: &str) -> Result<Share, &'static str> {
    let part = super::tune::rate(text).ok();
    let calls = text.parse().ok().filter(|&calls| calls > 0).map(Share::Calls);
    calls.or(part.filter(|&part| part > 0.0).map(Share::Of)).ok_or("give a number of calls, or a share such as 10%")
}

/// Puts a question to the person at the terminal; `None` if there is no terminal.
pub(super) fn confirm(question: &str) -> Result<Option<bool>> {
    if !io::stdin().is_terminal() {
        return Ok(None);
    }
    eprint!("{} [y/N] ", inert(question));
    let answer = io::stdin().lines().next().transpose()?.unwrap_or_default();
    Ok(Some(["y", "yes"].contains(&&*answer.trim().to_lowercase())))
}

fn show(common: &Common, plan: &Plan) -> io::Result<()> {
    common.progress.clear();
    writeln!(anstream::stderr(), "{}", report::remote::plan(plan).trim_end())
}

impl Approval {
    /// Lends the default way of asking, under this budget and approval.
    pub(super) fn with_asking<R>(&self, common: &Common, then: impl FnOnce(&Asking) -> R) -> R {
        then(&Asking {
            settings: Settings { budget: self.budget, ..Settings::default() },
            model: None,
            new_snapshot: false,
            sample: None,
            repeat: 0,
            honours: Vec::new(),
            within: None,
            approve: &|plan| self.approve(common, plan),
        })
    }

    fn approve(&self, common: &Common, plan: &Plan) -> Result<()> {
        show(common, plan)?;
        if self.yes && plan.is_named {
            return Ok(());
        }
        match confirm(&format!("Send this to {}?", plan.destination))? {
            Some(true) => Ok(()),
            Some(false) => bail_usage!("nothing was sent"),
            None if plan.is_named => bail_usage!("nothing was sent; add --yes to send this, or --dry-run to see it"),
            None => bail_usage!(
                "nothing was sent: only a file names {}, which is not approval; name it with --classifier, and add --yes",
                plan.destination
            ),
        }
    }
}

impl RemoteOptions {
    fn with_asking<R>(&self, common: &Common, then: impl FnOnce(Asking) -> R) -> R {
        let Self { concurrency, price, allow_data_collection, new_snapshot, sample, .. } = *self;
        let timeout = Duration::from_secs_f64(self.timeout);
        let (model, honours, repeat) = (self.model.clone(), self.honours.clone(), self.repeat.unwrap_or_default());
        self.approval.with_asking(common, |asking| {
            let settings = Settings { concurrency, timeout, price, allow_data_collection, ..asking.settings };
            then(Asking { settings, model, new_snapshot, sample, repeat, honours, ..*asking })
        })
    }

    pub(super) fn replay(&self, common: &Common, reading: &Reading) -> Result<Replayed> {
        self.with_asking(common, |asking| replay::replay_asking(&common.options(), reading, Some(&asking)))
    }

    pub(super) fn follow(
        &self,
        common: &Common,
        reading: &Reading,
        show: impl FnMut(&Replayed, bool) -> Result<()>,
    ) -> Result<()> {
        self.with_asking(common, |asking| {
            let approve = |plan: &Plan| {
                common.progress.notice("With --follow, later calls are sent too, as they arrive.");
                (asking.approve)(plan)
            };
            follow(&common.options(), reading, &Asking { approve: &approve, ..asking.clone() }, show)
        })
    }

    /// Prints a request on each line, or under `--json` the plan with a list of them. They are
    /// written as they are made, since together they can be larger than memory.
    pub(super) fn rehearse(&self, common: &Common, reading: &Reading) -> Result<()> {
        let opening = |plan: &Plan| {
            if common.json {
                write!(io::stdout(), r#"{{"plan":{},"requests":["#, serde_json::to_string(plan)?)?;
            }
            Ok(show(common, plan)?)
        };
        let (mut separator, is_terminal) = ("", io::stdout().is_terminal());
        let print = |body: &str| {
            let body = if is_terminal { inert(body) } else { body.into() };
            let before = std::mem::replace(&mut separator, if common.json { "," } else { "" });
            Ok(writeln!(io::stdout(), "{before}{body}")?)
        };
        self.with_asking(common, |asking| {
            replay::rehearse(&common.options(), reading, &Asking { approve: &opening, ..asking }, print)
        })?;
        if common.json {
            writeln!(io::stdout(), "]}}")?;
        }
        Ok(())
    }
}
