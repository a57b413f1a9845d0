//! Scoring calls and making their columns on the thread that read them, while they are in its processor's cache.
//!
//! That comes before it is known whether they are new, so it is a guess, which [`Prepared::fits`] checks.

use std::any::Any;
use std::sync::atomic::{AtomicBool, AtomicIsize, Ordering};
use std::sync::mpsc::{Receiver, Sender, channel};

use foldhash::HashSet;
use itertools::Itertools;

use super::drafting::without_zeros;
use super::{Judge, with_scenes};
use crate::capture::Forework;
use crate::model::Call;
use crate::policy::Question;
use crate::store::{Index, Scores, Tabled, thread_of};

thread_local! {
    /// Calls come back to be freed: memory that another thread frees is slow to use again.
    static RETURNED: (Sender<Vec<Call>>, Receiver<Vec<Call>>) = channel();
}

pub(super) struct Prepared {
    pub tabled: Tabled,
    pub threads: Vec<Option<u64>>,
    pub scores: Scores,
    pub home: Sender<Vec<Call>>,
}

impl Prepared {
    /// Whether no call is known, and none has earlier steps elsewhere.
    pub fn fits(&self, index: &Index) -> bool {
        self.tabled.keys().iter().all(|&key| index.row(key).is_none())
            && self.threads.iter().flatten().dedup().all(|&thread| index.thread(thread).is_empty())
    }
}

pub(super) struct Preparer<'a> {
    judge: &'a Judge,
    questions: Vec<Question>,
    columns: Vec<String>,
    /// Right guesses less wrong ones, lately. Logs that have been read before are not worth guessing about.
    credit: AtomicIsize,
    wants_steps: AtomicBool,
}

impl<'a> Preparer<'a> {
    const MOST_CREDIT: isize = 8;

    pub fn new(judge: &'a Judge) -> Self {
        let (questions, columns) = judge.missing(None).into_iter().unzip();
        Self { judge, questions, columns, credit: AtomicIsize::new(2), wants_steps: AtomicBool::new(true) }
    }

    /// Learns how a guess turned out.
    pub fn note(&self, was_right: bool) {
        let credit = self.credit.load(Ordering::Relaxed) + if was_right { 1 } else { -1 };
        self.credit.store(credit.min(Self::MOST_CREDIT), Ordering::Relaxed);
    }

    /// Learns that these logs change calls soon after they are written, which is cheap only within a large batch.
    pub fn give_up_steps(&self) {
        self.wants_steps.store(false, Ordering::Relaxed);
    }
}

impl Forework for Preparer<'_> {
    fn wants_steps(&self) -> bool {
        self.wants_steps.load(Ordering::Relaxed)
    }

    fn prepare(&self, calls: &[Call]) -> Option<Box<dyn Any + Send + Sync>> {
        let home = RETURNED.with(|(home, returned)| {
            returned.try_iter().for_each(drop);
            home.clone()
        });
        let keys: HashSet<_> = calls.iter().map(|call| call.key).collect();
        if self.credit.load(Ordering::Relaxed) <= 0 || !self.wants_steps() || keys.len() < calls.len() {
            return None;
        }
        let answers = match self.questions.is_empty() {
            true => Vec::new(),
            false => with_scenes(&[], calls, |scenes| self.judge.classifier.answer_here(scenes, &self.questions))?,
        };
        let scores = without_zeros(self.columns.iter().cloned().zip(answers).collect());
        let threads = calls.iter().map(thread_of).collect();
        Some(Box::new(Prepared { tabled: Tabled::new(calls).ok()?, threads, scores, home }))
    }
}
