//! Scoring through a decision model: plan, get approval, send, and bring the store up to date.

mod plan;
mod send;

use anyhow::{Result, bail};
use fixedbitset::FixedBitSet;
use serde::Serialize;

pub use plan::Plan;

use super::{Judge, Workspace};
use crate::bail_usage;
use crate::classify::decisions::{self, Cache, Decisions, Session, Settings, Stop, Tally};
use crate::classify::{Classifier, Identity};
use crate::store::{Dataset, Store, Writer};

/// How the user wants a decision model asked.
#[derive(Clone)]
pub struct Asking<'a> {
    pub settings: Settings,
    pub model: Option<String>,
    pub new_snapshot: bool,
    pub sample: Option<Share>,
    /// How many more times to ask about scores near a threshold.
    pub repeat: usize,
    /// The restrictions that the user vouches the destination honours: `zdr`, or a region.
    pub honours: Vec<String>,
    /// The only rows to ask about, when a change is being tried. The store's sample is then left as it is.
    pub within: Option<&'a FixedBitSet>,
    /// Shows a plan, and fails unless the user agrees to it.
    pub approve: &'a (dyn Fn(&Plan) -> Result<()> + Sync),
}

#[derive(Clone, Copy, Debug)]
pub enum Share {
    Calls(usize),
    /// From 0 to 1.
    Of(f64),
}

/// What a replay sent, and what came of it.
#[derive(Debug, Serialize)]
pub struct Asked {
    pub destination: String,
    pub classifier: Identity,
    /// Calls whose restrictions the destination is not known to honour.
    pub withheld: usize,
    #[serde(flatten)]
    pub tally: Tally,
    pub repeats: Vec<Flips>,
}

/// How often asking again put a score on the other side of its rule's threshold.
#[derive(Debug, Serialize)]
pub struct Flips {
    pub rule: String,
    pub threshold: f64,
    pub repeats: usize,
    pub flipped: usize,
    pub flip_rate: f64,
    /// The standard deviation of a score.
    pub spread: f64,
}

impl Asked {
    /// Fails if the run was stopped by anything but its budget.
    pub fn check(&self) -> Result<()> {
        match &self.tally {
            Tally { stopped: Some(Stop::Failed(reason)), .. } => bail!("{reason}"),
            Tally { answers: 0, failed_requests: 1.., last_failure: Some(reason), .. } => {
                bail!("{} answered nothing: {reason}", self.destination)
            }
            _ => Ok(()),
        }
    }
}

/// Adds what only a decision model has: a sample's weights, and the noise that repeats have shown.
pub(super) fn annotate(mut dataset: Dataset, store: &Store) -> Result<Dataset> {
    if decisions::is_remote(&dataset.classifier.name) {
        let decisions = Decisions::open(&dataset.classifier.name, &dataset.policy, store.root())?;
        let sample = decisions.cache.sample(&decisions.server.model)?;
        dataset.weights = sample.and_then(|sample| sample.weights(&dataset.traffic, &dataset.sheet));
        dataset.noise = decisions.noise(&dataset.policy)?;
    }
    Ok(dataset)
}

/// Drops the stored scores of decision models if the cache that they were read from has changed.
pub(super) fn drop_stale_scores(writer: &mut Writer) -> Result<()> {
    let Some(stamp) = Cache::stamp(writer.store().root()) else { return Ok(()) };
    let path = writer.store().cache().join("decisions");
    if std::fs::read(&path).is_ok_and(|seen| seen == stamp.digits()) {
        return Ok(());
    }
    writer.commit(|manifest| {
        manifest.parts.iter_mut().for_each(|part| part.retain_columns(|name| !Decisions::is_column(name)));
        manifest.published = None;
    })?;
    std::fs::create_dir_all(writer.store().cache())?;
    Ok(std::fs::write(path, stamp.digits())?)
}

impl Workspace {
    /// The chosen decision model, or `None` for a classifier that sends nothing.
    fn decisions(&self, asking: &Asking) -> Result<Option<Decisions>> {
        let name = self.judge.classifier.identity().name;
        if !decisions::is_remote(&name) {
            if asking.model.is_some() || asking.sample.is_some() || asking.repeat > 0 || asking.new_snapshot {
                bail_usage!("--model, --sample, --repeat and --new-snapshot need --classifier openrouter, or a URL");
            }
            return Ok(None);
        }
        let name = match &asking.model {
            Some(model) if name.split_once('#').is_some_and(|(_, named)| named != model) => {
                bail_usage!("the classifier {name} already names a model; give --classifier without its #MODEL")
            }
            Some(model) if !name.contains('#') => format!("{name}#{model}"),
            _ => name,
        };
        let mut decisions = Decisions::open(&name, &self.judge.policy, self.store().root())?;
        if asking.new_snapshot {
            decisions.adopt_new_snapshot();
        }
        Ok(Some(decisions))
    }

    /// Shows the plan, and then the body of each request that would be sent first. Sends nothing.
    pub(super) fn rehearse(&self, asking: &Asking, mut show: impl FnMut(&str) -> Result<()>) -> Result<()> {
        let Some(decisions) = self.decisions(asking)? else {
            bail_usage!(
                "{} sends nothing anywhere, so there is no dry run to make",
                self.judge.classifier.identity().name
            )
        };
        let plan = self.plan(&decisions, asking)?;
        (asking.approve)(&plan)?;
        self.each_job(&decisions, &plan, |job| {
            job.requests(&decisions, &asking.settings).iter().try_for_each(|body| show(body)).map(|()| true)
        })
    }

    /// Asks a decision model for whatever its cache lacks, and leaves this workspace judging by it.
    pub(super) fn ask(&mut self, writer: &mut Writer, asking: &Asking) -> Result<Option<Asked>> {
        let Some(decisions) = self.decisions(asking)? else { return Ok(None) };
        drop_stale_scores(writer)?;
        self.adopt(writer.store());
        let plan = self.plan(&decisions, asking)?;
        let mut session = self.open_session(&decisions, asking, &plan, None)?;
        decisions.remember()?;
        if plan.sample.is_some() {
            decisions.cache.set_sample(&decisions.server.model, plan.sample.as_ref())?;
        }
        session.iter().try_for_each(|session| self.send(&decisions, session, asking, &plan))?;
        let is_finished = session.as_ref().is_none_or(|session| session.tally().stopped.is_none());
        // Until every call has been asked about, an earlier sample's weights still hold.
        if is_finished && plan.sample.is_none() && asking.within.is_none() {
            decisions.cache.set_sample(&decisions.server.model, None)?;
        }

        let decisions = self.reopen()?;
        if asking.repeat > 0 && is_finished {
            let plan = self.plan_repeats(&decisions, asking)?;
            session = self.open_session(&decisions, asking, &plan, session)?;
            session.iter().try_for_each(|session| self.send(&decisions, session, asking, &plan))?;
        }
        drop_stale_scores(writer)?;
        self.adopt(writer.store());
        Ok(Some(Asked {
            destination: plan.destination,
            classifier: decisions.identity(),
            withheld: plan.withheld,
            tally: session.map(|session| session.tally()).unwrap_or_default(),
            repeats: self.flips(&decisions)?,
        }))
    }

    /// Gets approval for a plan that sends anything. One session keeps one budget over several plans.
    fn open_session(
        &self,
        decisions: &Decisions,
        asking: &Asking,
        plan: &Plan,
        open: Option<Session>,
    ) -> Result<Option<Session>> {
        if plan.requests == 0 {
            return Ok(open);
        }
        // A missing key is the more useful thing to hear about first.
        decisions.server.key()?;
        (asking.approve)(plan)?;
        decisions.cache.approve(&decisions.server)?;
        open.map_or_else(|| Session::connect(decisions, asking.settings.clone()), Ok).map(Some)
    }

    /// Takes in the answers, and the snapshot, that have arrived since the judge was chosen.
    fn reopen(&mut self) -> Result<Decisions> {
        let name = self.judge.classifier.identity().name;
        let decisions = Decisions::open(&name, &self.judge.policy, self.store().root())?;
        self.judge = Judge { classifier: std::sync::Arc::new(decisions.clone()), ..self.judge.clone() };
        Ok(decisions)
    }

    fn flips(&self, decisions: &Decisions) -> Result<Vec<Flips>> {
        let noise = decisions.noise(&self.judge.policy)?;
        let of_rule = |(index, rule): (usize, &crate::policy::Rule)| {
            let (threshold, (flipped, repeats)) = (rule.threshold(), noise.flips(index, rule.threshold()));
            let (flip_rate, spread) = (flipped as f64 / repeats as f64, noise.spread(index)?);
            (repeats > 0).then(|| Flips { rule: rule.id.clone(), threshold, repeats, flipped, flip_rate, spread })
        };
        Ok(self.judge.policy.rules.iter().enumerate().filter_map(of_rule).collect())
    }
}
