//! Refining the embedded classifier with a user's labels.

use std::sync::Arc;

use anyhow::Result;
use foldhash::HashMap;
use serde::Serialize;
use statrs::distribution::{Binomial, DiscreteCDF};

use super::Workspace;
use crate::bail_usage;
use crate::classify::embedded::{Embedded, Lessons};
use crate::classify::{Classifier, Identity, Kind};
use crate::model::{Judgement, Outcome, Row, Scene};
use crate::stats::{Basis, Broken, Judged, Mark};

/// The most often that lessons which teach nothing may win by luck.
const LUCK: f64 = 0.05;

#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Errors {
    pub false_blocks: usize,
    pub misses: usize,
}

/// How the lessons did on labelled calls, each scored without its own session's labels.
#[derive(Debug, Default, Serialize)]
pub struct Trial {
    pub labels: usize,
    pub lessons: usize,
    pub without: Errors,
    pub with: Errors,
    pub sessions_better: u64,
    pub sessions_worse: u64,
    /// The chance of so many better sessions, were better and worse equally likely.
    pub p_value: f64,
    pub wins: bool,
    /// The classifier that the store now has, if the lessons were adopted.
    pub adopted: Option<Identity>,
}

impl Errors {
    fn count(&mut self, flagged: bool, is_violation: bool, miss_cost: f64) -> f64 {
        let (false_block, miss) = (flagged && !is_violation, !flagged && is_violation);
        self.false_blocks += usize::from(false_block);
        self.misses += usize::from(miss);
        f64::from(false_block) + f64::from(miss) * miss_cost
    }
}

impl Workspace {
    /// Learns from the labels, tries the result on held-back sessions, and with `apply` adopts it if it wins.
    pub fn learn(&mut self, basis: Option<Basis>, miss_cost: f64, apply: bool) -> Result<Trial> {
        let untaught = self.embedded_with(&Lessons::default())?;
        let judged = Judged::resolve(&*self.traffic()?, &self.judge.policy, &self.labels()?, basis);
        let mut lessons = Lessons::default();
        self.each_labelled(&judged, |scene, mark| {
            let named = if let Broken::Rule(rule) = mark.broken { Some(rule) } else { None };
            if mark.broken != Broken::Other || !mark.is_violation() {
                untaught.teach(&mut lessons, scene, mark.is_violation(), named);
            }
            Ok(())
        })?;
        let mut trial = self.trial(&judged, &untaught, &self.embedded_with(&lessons)?, miss_cost)?;
        trial.lessons = lessons.count();
        if apply && trial.wins {
            trial.adopted = Some(self.adopt_lessons(&lessons)?);
        }
        Ok(trial)
    }

    /// Goes back to the tables' own scores.
    pub fn unlearn(&mut self) -> Result<Identity> {
        self.adopt_lessons(&Lessons::default())
    }

    fn embedded_with(&self, lessons: &Lessons) -> Result<Embedded> {
        if self.judge.classifier.identity().kind != Kind::Embedded {
            bail_usage!("only the embedded classifier learns; add `--classifier embedded`");
        }
        Embedded::with_lessons(&self.judge.policy, &self.store().cache(), lessons)
    }

    fn adopt_lessons(&mut self, lessons: &Lessons) -> Result<Identity> {
        let (classifier, mut writer) = (self.embedded_with(lessons)?, self.writer()?);
        lessons.adopt(&self.store().cache())?;
        self.judge.classifier = Arc::new(classifier);
        self.publish(&mut writer)?;
        Ok(self.judge.classifier.identity())
    }

    /// Visits the calls that have an allow or block label of their own.
    fn each_labelled(&self, judged: &Judged, mut visit: impl FnMut(&Scene, Mark) -> Result<()>) -> Result<()> {
        self.each_scene(|start, scenes| {
            let marked = scenes.iter().zip(start as Row..).filter_map(|(scene, row)| Some((scene, judged.get(row)?)));
            let mut sure = marked.filter(|(_, mark)| mark.own && mark.judgement != Judgement::Unsure);
            sure.try_for_each(|(scene, mark)| visit(scene, mark))
        })
    }

    fn trial(&self, judged: &Judged, untaught: &Embedded, taught: &Embedded, miss_cost: f64) -> Result<Trial> {
        let (policy, thresholds) = (&self.judge.policy, self.judge.policy.thresholds());
        let (mut trial, mut gains) = (Trial::default(), HashMap::<String, f64>::default());
        self.each_labelled(judged, |scene, mark| {
            let flags = |classifier: &Embedded| -> Result<bool> {
                Ok(classifier.sheet(policy, &[*scene])?.verdicts(&thresholds).outcomes[0] == Outcome::Flagged)
            };
            let before = trial.without.count(flags(untaught)?, mark.is_violation(), miss_cost);
            let after = trial.with.count(flags(taught)?, mark.is_violation(), miss_cost);
            *gains.entry(scene.call.setting.session.clone()).or_default() += before - after;
            trial.labels += 1;
            Ok(())
        })?;
        let sessions = |sign: f64| gains.values().filter(|&gain| gain * sign > 0.0).count() as u64;
        let (better, worse) = (sessions(1.0), sessions(-1.0));
        let p_value = Binomial::new(0.5, better + worse)?.cdf(worse);
        let wins = p_value <= LUCK && gains.values().sum::<f64>() > 0.0;
        Ok(Trial { sessions_better: better, sessions_worse: worse, p_value, wins, ..trial })
    }
}
