//! A decision model for the gateway and the hook, which ask as calls arrive.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use anyhow::Result;

use super::{Decisions, Job, Session, Settings};
use crate::classify::{Classifier, Identity};
use crate::model::{Answer, Restrictions, Scene};
use crate::policy::{Policy, Question};

const DEADLINE: Duration = Duration::from_secs(8);

/// Sends without asking, so the user must have named the server. It blocks, and must be made and
/// dropped outside async code. Answers go to the store's cache, so a later replay does not pay again.
#[derive(Clone)]
pub struct Live {
    decisions: Decisions,
    session: Arc<Session>,
    tickets: Arc<AtomicUsize>,
}

impl Live {
    pub fn connect(name: &str, policy: &Policy, store: &Path) -> Result<Self> {
        let decisions = Decisions::open(name, policy, store)?;
        let session = Session::connect(&decisions, Settings { deadline: Some(DEADLINE), ..Settings::default() })?;
        Ok(Self { decisions, session: Arc::new(session), tickets: Arc::default() })
    }

    /// The same connection, for another policy.
    #[must_use]
    pub fn for_policy(&self, policy: &Policy) -> Self {
        let Decisions { server, cache, pin, .. } = self.decisions.clone();
        Self { decisions: Decisions::new(server, cache, pin, policy), ..self.clone() }
    }

    /// Why an answer was last missing, with the remedy.
    pub fn last_failure(&self) -> Option<String> {
        self.session.tally().last_failure
    }

    fn scores(&self, scene: &Scene<'_>) -> Vec<f64> {
        let mut job = Job::new(&self.decisions, scene, |_| None).with_scene(scene);
        if self.honours(&scene.call.setting.restrictions) {
            self.session.work(&self.decisions, &mut job, self.tickets.fetch_add(1, Ordering::Relaxed));
        }
        job.scores
    }
}

impl Classifier for Live {
    fn identity(&self) -> Identity {
        Identity { version: self.session.snapshot(), ..self.decisions.identity() }
    }

    fn column(&self, question: Question) -> Option<String> {
        self.decisions.column(question)
    }

    fn honours(&self, restrictions: &Restrictions) -> bool {
        self.decisions.honours(restrictions)
    }

    fn answer(&self, scenes: &[Scene<'_>], questions: &[Question]) -> Result<Vec<Vec<Answer>>> {
        let mut scores = Vec::new();
        for scenes in scenes.chunks(Settings::default().concurrency) {
            std::thread::scope(|threads| {
                let asking: Vec<_> = scenes.iter().map(|scene| threads.spawn(|| self.scores(scene))).collect();
                scores.extend(asking.into_iter().map(|thread| thread.join().expect("asking does not panic")));
            });
        }
        Ok(self.decisions.by_question(&scores.iter().map(|scores| Some(&**scores)).collect::<Vec<_>>(), questions))
    }
}
