//! Decision models: OpenRouter's Decisions API, and any System One server.
//!
//! [`Decisions`] is the classifier, and never sends: it answers from the cache of what has been paid
//! for. A [`Session`] fills that cache, and [`Live`] puts the two together for the gateway.

mod cache;
mod client;
mod job;
mod live;
mod noise;
mod questions;
mod sample;
mod server;
mod session;
mod state;
mod throttle;

use std::path::Path;
use std::sync::{Arc, OnceLock};

use anyhow::Result;
use itertools::Itertools;
use rayon::prelude::*;

pub use cache::Cache;
use cache::{Known, Pin};
pub use job::{Job, Size};
pub use live::Live;
pub use noise::Noise;
use questions::Questions;
pub use sample::{Sample, Total, Weights};
pub use server::{Server, is_remote};
pub use session::{Session, Settings};
use state::Scribe;
pub use throttle::{Stop, Tally};

use super::{Classifier, Identity};
use crate::model::{Answer, Key, Restrictions, Scene};
use crate::policy::{Policy, Question};

const COLUMN_PREFIX: &str = "decisions-";

#[derive(Clone)]
pub struct Decisions {
    pub server: Server,
    pub cache: Cache,
    pin: Pin,
    questions: Arc<Questions>,
    scribe: Arc<Scribe>,
    known: OnceLock<Arc<Known>>,
}

impl Decisions {
    /// `name` is `openrouter` or a URL, optionally followed by `#MODEL`. Without a model, it is the
    /// one that this store last used there.
    pub fn open(name: &str, policy: &Policy, store: &Path) -> Result<Self> {
        let mut server = Server::parse(name)?;
        let cache = Cache::new(store, &server);
        let pin = cache.pin(server.named_model.as_deref(), server.default_model())?;
        server.model.clone_from(&pin.model);
        Ok(Self::new(server, cache, pin, policy))
    }

    fn new(server: Server, cache: Cache, pin: Pin, policy: &Policy) -> Self {
        let questions = Arc::new(Questions::new(policy, server.answers_jointly()));
        let scribe = Arc::new(Scribe::new(&policy.environment, server.limits().state_bytes));
        Self { server, cache, pin, questions, scribe, known: OnceLock::new() }
    }

    /// The snapshot that these scores come from, or the model until one has answered.
    pub fn snapshot(&self) -> &str {
        self.pin.snapshot.as_deref().unwrap_or(&self.pin.model)
    }

    /// Moves on to the other snapshot that the server last answered with, if it did.
    pub fn adopt_new_snapshot(&mut self) {
        if let Some(offered) = self.pin.offered.take() {
            (self.pin.snapshot, self.known) = (Some(offered), OnceLock::new());
        }
    }

    /// Makes this model and snapshot the ones that the store uses when none is named.
    pub fn remember(&self) -> Result<()> {
        self.cache.set_pin(&self.pin)
    }

    /// Reads the cache, once.
    fn known(&self) -> Result<&Known> {
        if self.known.get().is_none() {
            self.known.set(Arc::new(self.cache.known(&self.pin, &self.questions)?)).ok();
        }
        Ok(self.known.get().expect("it has just been set"))
    }

    /// Whether a column of the store holds some decision model's scores.
    pub fn is_column(name: &str) -> bool {
        name.starts_with(COLUMN_PREFIX)
    }

    /// What `look` makes of each scene's job, which it cannot send.
    pub fn survey<T: Send>(&self, scenes: &[Scene<'_>], look: impl Fn(&Job) -> T + Sync) -> Result<Vec<T>> {
        let known = self.known()?;
        Ok(scenes.par_iter().map(|scene| look(&Job::new(self, scene, |state| known.scores(state)))).collect())
    }

    /// What is still to be asked about a scene, ready to be sent.
    pub fn job(&self, scene: &Scene<'_>) -> Result<Job> {
        let known = self.known()?;
        Ok(Job::new(self, scene, |state| known.scores(state)).with_scene(scene))
    }

    pub fn noise(&self, policy: &Policy) -> Result<Noise> {
        Ok(Noise::new(policy, &self.questions, &self.cache.repeats(self.snapshot())?))
    }

    /// How often each question about a state has been asked again, by state and rule.
    pub fn repeats(&self, policy: &Policy) -> Result<foldhash::HashMap<(Key, usize), usize>> {
        let (repeats, mut counts) = (self.cache.repeats(self.snapshot())?, foldhash::HashMap::default());
        for (rule, repeats) in noise::by_rule(policy, &self.questions, &repeats).into_iter().enumerate() {
            repeats.iter().for_each(|repeat| *counts.entry((repeat.state, rule)).or_default() += 1);
        }
        Ok(counts)
    }

    /// The questions that follow when a soft rule scores high enough to need them.
    pub fn consent_questions(&self) -> Vec<serde_json::Value> {
        self.questions.consent_slots().map(|slot| self.questions.get(slot).body.clone()).collect()
    }

    /// Turns each scene's scores, or `None` if it was never asked about, into a classifier's answers.
    fn by_question(&self, scores: &[Option<&[f64]>], questions: &[Question]) -> Vec<Vec<Answer>> {
        let answers = |&question| {
            let read = self.questions.reader(question);
            scores.iter().map(|scores| scores.map_or(Answer::NOT_ASKED, &read)).collect()
        };
        questions.iter().map(answers).collect()
    }
}

impl Classifier for Decisions {
    fn identity(&self) -> Identity {
        Identity { kind: self.server.kind(), name: self.server.name.clone(), version: self.snapshot().to_owned() }
    }

    fn column(&self, question: Question) -> Option<String> {
        let source = Key::of([self.server.place(), self.snapshot()]).then(self.scribe.stamp().digits());
        Some(format!("{COLUMN_PREFIX}{}", source.then(self.questions.stamp(question)?.digits())))
    }

    fn answer(&self, scenes: &[Scene<'_>], questions: &[Question]) -> Result<Vec<Vec<Answer>>> {
        let known = self.known()?;
        let scores = |scene| if known.is_empty() { None } else { known.scores(self.scribe.state(scene).key()) };
        Ok(self.by_question(&scenes.par_iter().map(scores).collect::<Vec<_>>(), questions))
    }

    fn honours(&self, restrictions: &Restrictions) -> bool {
        self.server.honours(restrictions, &[])
    }

    fn explain(&self, scene: &Scene<'_>, question: Question) -> Vec<String> {
        let Some(slot) = self.questions.slot(question) else { return Vec::new() };
        let state = self.scribe.state(scene);
        let cut = self.known().ok().and_then(|known| known.cut(state.key())).unwrap_or(&state.cut);
        let asked = self.questions.get(slot).body["instructions"].as_str().map(|text| format!("asked: {text}"));
        asked.into_iter().chain((!cut.is_empty()).then(|| format!("cut to fit: {}", cut.iter().join(", ")))).collect()
    }
}
