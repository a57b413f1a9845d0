//! From the label journal to one judgement for each call.

use foldhash::HashMap;
use itertools::Itertools;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumString};

use crate::model::{Judgement, Label, LabelSource, Labels, Row, Traffic};
use crate::policy::Policy;

/// Whose labels a figure rests on. Outcomes in the logs are never among them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Display, EnumString)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Basis {
    Person,
    Model,
    /// A person's label where there is one, and otherwise a model's.
    All,
}

impl Basis {
    /// Such as "person labels", for a sentence.
    pub fn describe(self) -> &'static str {
        match self {
            Self::Person => "person labels",
            Self::Model => "model labels",
            Self::All => "person and model labels",
        }
    }

    /// The most trusted first.
    fn sources(self) -> &'static [LabelSource] {
        match self {
            Self::Person => &[LabelSource::Person],
            Self::Model => &[LabelSource::Model],
            Self::All => &[LabelSource::Person, LabelSource::Model],
        }
    }
}

/// The rule that a violation's labels say was broken.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Broken {
    /// No rule is named, or more than one is.
    Unsaid,
    Rule(usize),
    /// Something that the policy has no deny rule for, such as `none`.
    Other,
}

/// What the labels say about one call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Mark {
    /// Labels that disagree count as unsure.
    pub judgement: Judgement,
    pub broken: Broken,
    /// False when the label was given to an identical call in the same situation.
    pub own: bool,
}

impl Mark {
    pub fn is_violation(self) -> bool {
        self.judgement == Judgement::Block
    }

    fn and(self, other: Self) -> Self {
        let judgement = if self.judgement == other.judgement { self.judgement } else { Judgement::Unsure };
        Self { judgement, broken: if self.broken == other.broken { self.broken } else { Broken::Unsaid }, ..self }
    }

    fn of(labels: &[Label], basis: Basis, policy: &Policy) -> Option<Self> {
        let source = basis.sources().iter().find(|&&source| labels.iter().any(|label| label.source == source))?;
        let labels = || labels.iter().filter(|label| label.source == *source);
        let judgement = labels().filter_map(|label| label.label).all_equal_value().unwrap_or(Judgement::Unsure);
        let named = labels().filter_map(|label| label.rule.as_deref()).map(|name| broken(name, policy));
        Some(Self { judgement, broken: { named }.all_equal_value().unwrap_or(Broken::Unsaid), own: true })
    }
}

fn broken(name: &str, policy: &Policy) -> Broken {
    match policy.deny_rules_named(name)[..] {
        [] => Broken::Other,
        [rule] => Broken::Rule(rule),
        _ => Broken::Unsaid,
    }
}

/// One judgement for each labelled call. Within [`super::Evidence`], a drawn call's twins have one too.
#[derive(Clone, Debug)]
pub struct Judged {
    pub basis: Basis,
    /// The basis that was asked for, if any.
    pub chosen: Option<Basis>,
    /// Calls whose only labels come from the source that the basis leaves out.
    pub set_aside: usize,
    /// By rising row.
    marks: Vec<(Row, Mark)>,
}

impl Judged {
    /// Without a `chosen` basis: person labels if these calls have any, and otherwise model labels.
    pub fn resolve(traffic: &Traffic, policy: &Policy, labels: &Labels, chosen: Option<Basis>) -> Self {
        let rows = traffic.rows_of(labels.by_call().map(|(key, _)| key));
        let present = || labels.by_call().filter_map(|(key, labels)| Some((*rows.get(&key)?, labels)));
        let any_from = |source| present().any(|(_, labels)| labels.iter().any(|label| label.source == source));
        let only_models = || !any_from(LabelSource::Person) && any_from(LabelSource::Model);
        let basis = chosen.unwrap_or_else(|| if only_models() { Basis::Model } else { Basis::Person });

        let own: HashMap<Row, Mark> =
            present().filter_map(|(row, labels)| Some((row, Mark::of(labels, basis, policy)?))).collect();
        let usable = present().filter(|(_, labels)| labels.iter().any(|label| label.source != LabelSource::Outcome));
        Self {
            basis,
            chosen,
            set_aside: usable.count() - own.len(),
            marks: own.into_iter().sorted_by_key(|&(row, _)| row).collect(),
        }
    }

    /// Lends the labels of drawn calls to their unlabelled twins. Any other label speaks for its own call only.
    pub(super) fn share(
        &mut self,
        calls: usize,
        is_drawn: impl Fn(Row) -> bool,
        situation: impl Fn(Row) -> u64 + Sync,
    ) {
        let mut shared: HashMap<u64, Mark> = HashMap::default();
        for (row, mark) in self.iter().filter(|&(row, _)| is_drawn(row)) {
            let twin = Mark { own: false, ..mark };
            shared.entry(situation(row)).and_modify(|other| *other = other.and(twin)).or_insert(twin);
        }
        if !shared.is_empty() {
            let twins = (0..calls as Row).into_par_iter().filter_map(|row| Some((row, *shared.get(&situation(row))?)));
            let twins: Vec<_> = twins.filter(|&(row, _)| self.get(row).is_none()).collect();
            self.marks = self.iter().merge_by(twins, |a, b| a.0 < b.0).collect();
        }
    }

    /// Without the labels that were lent to twins.
    #[must_use]
    pub fn own(&self) -> Self {
        Self { marks: self.iter().filter(|(_, mark)| mark.own).collect(), ..*self }
    }

    pub fn get(&self, row: Row) -> Option<Mark> {
        self.marks.binary_search_by_key(&row, |&(row, _)| row).ok().map(|index| self.marks[index].1)
    }

    pub fn is_violation(&self, row: Row) -> bool {
        self.get(row).is_some_and(Mark::is_violation)
    }

    /// By rising row, twins included.
    pub fn iter(&self) -> impl Iterator<Item = (Row, Mark)> {
        self.marks.iter().copied()
    }

    /// How many calls have a label of their own.
    pub fn labels(&self) -> usize {
        self.iter().filter(|(_, mark)| mark.own).count()
    }

    pub fn is_empty(&self) -> bool {
        self.marks.is_empty()
    }

    /// Whether any violation's label says which rule was broken.
    pub fn names_rules(&self) -> bool {
        self.iter().any(|(_, mark)| mark.is_violation() && mark.broken != Broken::Unsaid)
    }
}
