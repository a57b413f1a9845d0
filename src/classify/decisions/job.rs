//! What is still to be asked about one call, and the requests that it takes.

use std::ops::AddAssign;

use itertools::Itertools;
use serde_json::{Map, json};

use super::questions::Slot;
use super::state::{EARLIER_CALLS, State};
use super::{Decisions, Settings};
use crate::model::{Call, Key, Scene, Step};
use crate::policy::{Policy, Question};

/// The model's name, the provider's settings and the braces.
const FRAME: usize = 250;
/// Measured by others for Jev: a repeated score moves by up to 0.11, and 0.17 on a long state.
const NEAR: f64 = 0.15;

#[derive(Clone, Copy, Debug, Default)]
pub struct Size {
    pub requests: usize,
    /// The bytes that are billed.
    pub bytes: usize,
}

impl Size {
    /// JSON and code run to fewer bytes for a token than the four of English prose.
    pub fn tokens(self) -> usize {
        self.bytes.div_ceil(3)
    }
}

impl AddAssign for Size {
    fn add_assign(&mut self, other: Self) {
        (self.requests, self.bytes) = (self.requests + other.requests, self.bytes + other.bytes);
    }
}

impl std::iter::Sum for Size {
    fn sum<I: Iterator<Item = Self>>(sizes: I) -> Self {
        let mut sum = Self::default();
        sizes.for_each(|size| sum += size);
        sum
    }
}

pub struct Job {
    /// Equal for calls that look the same to the model, which are asked about once.
    pub key: Key,
    pub(super) state: State,
    /// By slot.
    pub(super) scores: Vec<f64>,
    /// Questions to ask again, each as often as it is listed, in place of the missing ones.
    pub(super) again: Vec<Vec<Slot>>,
    /// Kept so that a smaller state can be written if the server refuses this one.
    scene: Option<(Call, Vec<Step>)>,
}

impl Job {
    pub(super) fn new<'a>(decisions: &Decisions, scene: &Scene<'_>, known: impl Fn(Key) -> Option<&'a [f64]>) -> Self {
        let state = decisions.scribe.state(scene);
        let key = state.key();
        let scores = known(key).map_or_else(|| vec![f64::NAN; decisions.questions.all().len()], <[_]>::to_vec);
        Self { key, state, scores, again: Vec::new(), scene: None }
    }

    /// Readies the job for sending.
    pub(super) fn with_scene(mut self, scene: &Scene<'_>) -> Self {
        // One more than is shown, which tells that there were more.
        let recent = &scene.earlier[scene.earlier.len().saturating_sub(EARLIER_CALLS + 1)..];
        self.scene = Some((scene.call.clone(), recent.iter().copied().cloned().collect()));
        self
    }

    pub fn is_cut(&self) -> bool {
        State::lost_substance(&self.state.cut)
    }

    pub(super) fn needs_zero_retention(&self) -> bool {
        self.scene.as_ref().is_some_and(|(call, _)| call.setting.restrictions.zero_retention)
    }

    /// Halves the state, and says whether that was possible.
    pub(super) fn shrink(&mut self, decisions: &Decisions) -> bool {
        let (Some((call, earlier)), bytes @ 600..) = (&self.scene, self.state.json.len() / 2) else { return false };
        let earlier: Vec<_> = earlier.iter().collect();
        let state = decisions.scribe.state_within(&Scene::new(call, &earlier), bytes);
        std::mem::replace(&mut self.state, state).json.len() > self.state.json.len()
    }

    /// The rules whose score here is so near their threshold that noise could cross it.
    pub fn near_threshold(&self, decisions: &Decisions, policy: &Policy) -> Vec<usize> {
        let score = |rule| decisions.questions.slot(Question::Matches(rule)).map(|slot| self.scores[slot]);
        let is_near =
            |&rule: &usize| score(rule).is_some_and(|score| (score - policy.rules[rule].threshold()).abs() <= NEAR);
        (0..policy.rules.len()).filter(is_near).collect()
    }

    /// Makes this a job that asks these rules' questions again, each so many more times.
    pub fn repeat(&mut self, decisions: &Decisions, rules: &[(usize, usize)]) {
        let rounds = rules.iter().map(|&(_, times)| times).max().unwrap_or_default();
        let round = |round| {
            let due = rules.iter().filter(|&&(_, times)| times > round);
            due.filter_map(|&(rule, _)| decisions.questions.slot(Question::Matches(rule))).unique().collect()
        };
        self.again = (0..rounds).map(round).collect();
    }

    /// The questions of each request that can be sent now. Consent follows from their answers.
    fn batches(&self, decisions: &Decisions) -> Vec<Vec<Slot>> {
        let rounds =
            if self.again.is_empty() { vec![decisions.questions.missing(&self.scores)] } else { self.again.clone() };
        let mut batches = Vec::new();
        for mut slots in rounds {
            while !slots.is_empty() {
                batches.push(slots.drain(..self.fitting(decisions, &slots)).collect());
            }
        }
        batches
    }

    /// How many of these questions the next request can hold; at least one.
    pub(super) fn fitting(&self, decisions: &Decisions, slots: &[Slot]) -> usize {
        let limits = decisions.server.limits();
        let mut bytes = FRAME + self.state.json.len();
        let fits = |&&slot: &&Slot| {
            bytes += decisions.questions.get(slot).bytes;
            bytes <= limits.request_bytes
        };
        slots.iter().take(limits.questions).take_while(fits).count().max(1)
    }

    pub(super) fn question_bytes(decisions: &Decisions, slots: &[Slot]) -> usize {
        slots.iter().map(|&slot| decisions.questions.get(slot).bytes).sum()
    }

    pub(super) fn size_of(&self, decisions: &Decisions, slots: &[Slot]) -> Size {
        let states = if decisions.server.bills_state_per_question() { slots.len() } else { 1 };
        Size { requests: 1, bytes: states * self.state.json.len() + Self::question_bytes(decisions, slots) }
    }

    pub fn size(&self, decisions: &Decisions) -> Size {
        self.batches(decisions).iter().map(|slots| self.size_of(decisions, slots)).sum()
    }

    /// The most that the follow-up on consent can add.
    pub fn consent_size(&self, decisions: &Decisions) -> Size {
        let open = decisions.questions.consent_slots().filter(|&slot| self.scores[slot].is_nan()).collect::<Vec<_>>();
        if open.is_empty() { Size::default() } else { self.size_of(decisions, &open) }
    }

    /// The bodies of the requests that can be sent now.
    pub fn requests(&self, decisions: &Decisions, settings: &Settings) -> Vec<String> {
        self.batches(decisions).iter().map(|slots| self.body(decisions, settings, slots)).collect()
    }

    pub(super) fn body(&self, decisions: &Decisions, settings: &Settings, slots: &[Slot]) -> String {
        let wordings = slots.iter().map(|&slot| decisions.questions.get(slot));
        let questions =
            json!(wordings.map(|wording| (wording.name.clone(), wording.body.clone())).collect::<Map<_, _>>());
        // Other servers may refuse a key that they do not know.
        let provider =
            match (decisions.server.is_openrouter(), self.needs_zero_retention(), settings.allow_data_collection) {
                (true, true, _) => r#","provider":{"data_collection":"deny","zdr":true}"#,
                (true, false, false) => r#","provider":{"data_collection":"deny"}"#,
                _ => "",
            };
        let (model, state) = (json!(decisions.server.model), &self.state.json);
        format!(r#"{{"model":{model},"state":{state},"questions":{questions}{provider}}}"#)
    }
}
