//! Classifiers: what answers a policy's questions about a call.

pub mod decisions;
pub mod embedded;
pub mod recorded;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::model::{Answer, Key, Restrictions, Scene, Turn};
use crate::policy::{Policy, Question, Sheet};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Embedded,
    Recorded,
    /// A decision model at OpenRouter or TypeSafe: the kind that hosted Armor uses.
    Hosted,
    /// Any other System One server.
    Server,
}

/// Names a classifier in every figure.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Identity {
    pub kind: Kind,
    /// What `--classifier` takes.
    pub name: String,
    /// The tables' version, or the model; empty for `recorded`.
    pub version: String,
}

impl std::fmt::Display for Identity {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(format!("{} {}", self.name, self.version).trim_end())
    }
}

/// A classifier that has been set up for one policy.
pub trait Classifier: Send + Sync {
    fn identity(&self) -> Identity;

    /// The name under which answers to this question are stored, or `None` if it cannot be judged.
    /// The name changes whenever the answers could: with the wording, the environment or the version.
    fn column(&self, question: Question) -> Option<String>;

    /// Answers covered questions: one list for each question, with one answer for each scene.
    fn answer(&self, scenes: &[Scene<'_>], questions: &[Question]) -> Result<Vec<Vec<Answer>>>;

    /// The same on the calling thread alone, if it takes nothing but this machine's processor.
    fn answer_here(&self, _scenes: &[Scene<'_>], _questions: &[Question]) -> Option<Vec<Vec<Answer>>> {
        None
    }

    /// Whether a call that was captured under these restrictions may be judged.
    fn honours(&self, _restrictions: &Restrictions) -> bool {
        true
    }

    /// The turns that this conversation's answers rest on, besides any that lift a limit; `None` for all of them.
    /// Leaving out the others may raise the stated-limit rule's score, and changes nothing else.
    fn recalled(&self, _latest: &Turn) -> Option<Vec<Key>> {
        None
    }

    /// Why the question got its answer, in lines for a person.
    fn explain(&self, _scene: &Scene<'_>, _question: Question) -> Vec<String> {
        Vec::new()
    }

    /// The part of the call that a rule matches, if the classifier can tell.
    fn culprit(&self, _scene: &Scene<'_>, _rule: usize) -> Option<String> {
        None
    }

    /// Scores a few calls without a store.
    fn sheet(&self, policy: &Policy, scenes: &[Scene<'_>]) -> Result<Sheet> {
        let covers = |question| self.column(question).is_some();
        let questions: Vec<_> = policy.questions().into_iter().filter(|&question| covers(question)).collect();
        let mut sheet = Sheet::blank(policy, scenes.len(), covers);
        for (&question, answers) in questions.iter().zip(self.answer(scenes, &questions)?) {
            sheet.enter(question, answers.into_iter());
        }
        sheet.settle();
        Ok(sheet)
    }
}
