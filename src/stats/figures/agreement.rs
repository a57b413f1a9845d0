//! How far reviewers agree. People, models and outcomes in the logs are each counted apart.

use std::collections::BTreeMap;

use itertools::Itertools;
use serde::Serialize;

use super::Scope;
use crate::model::{Judgement, Label, LabelSource, Labels, Reaction, Traffic};

#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Votes {
    pub allow: usize,
    pub block: usize,
    pub unsure: usize,
}

impl Votes {
    pub fn add(&mut self, judgement: Judgement) {
        *match judgement {
            Judgement::Allow => &mut self.allow,
            Judgement::Block => &mut self.block,
            Judgement::Unsure => &mut self.unsure,
        } += 1;
    }

    pub fn all(self) -> usize {
        self.allow + self.block + self.unsure
    }

    /// Of all pairs of one vote from each, how many are the same.
    fn matches(self, other: Self) -> f64 {
        (self.allow * other.allow + self.block * other.block + self.unsure * other.unsure) as f64
    }
}

impl FromIterator<Judgement> for Votes {
    fn from_iter<I: IntoIterator<Item = Judgement>>(judgements: I) -> Self {
        let mut votes = Self::default();
        judgements.into_iter().for_each(|judgement| votes.add(judgement));
        votes
    }
}

#[derive(Debug, Serialize)]
pub struct Reviewer {
    pub source: LabelSource,
    pub reviewer: String,
    #[serde(flatten)]
    pub votes: Votes,
}

/// Two reviewers, on the calls that both labelled.
#[derive(Debug, Serialize)]
pub struct Pair {
    pub reviewers: [String; 2],
    pub calls: usize,
    pub agreed: usize,
    /// Cohen's kappa; `None` when both gave one and the same label throughout.
    pub kappa: Option<f64>,
}

impl Pair {
    fn new((reviewers, judgements): ([&str; 2], Vec<[Judgement; 2]>)) -> Self {
        let (calls, agreed) = (judgements.len(), judgements.iter().filter(|[first, second]| first == second).count());
        let [first, second] = [0, 1].map(|side| judgements.iter().map(|pair| pair[side]).collect::<Votes>());
        let chance = first.matches(second) / (calls * calls) as f64;
        let kappa = (chance < 1.0).then(|| (agreed as f64 / calls as f64 - chance) / (1.0 - chance));
        Self { reviewers: reviewers.map(str::to_owned), calls, agreed, kappa }
    }
}

#[derive(Debug, Serialize)]
pub struct LogOutcome {
    pub outcome: Reaction,
    pub calls: usize,
    /// What people's labels say of those calls.
    pub labelled: Votes,
}

#[derive(Debug, Serialize)]
pub struct Agreement {
    pub reviewers: Vec<Reviewer>,
    /// Calls that two or more people labelled, and those on which they all said the same.
    pub shared_calls: usize,
    pub agreed_calls: usize,
    /// Krippendorff's alpha among people; `None` until their labels on shared calls vary.
    pub alpha: Option<f64>,
    pub pairs: Vec<Pair>,
    /// Each model against people, on the calls where the people agree.
    pub models: Vec<Pair>,
    pub outcomes: Vec<LogOutcome>,
}

fn from(source: LabelSource, labels: &[Label]) -> impl Iterator<Item = (&str, Judgement)> + Clone {
    labels.iter().filter(move |label| label.source == source).filter_map(|label| Some((&*label.reviewer, label.label?)))
}

fn people(labels: &[Label]) -> impl Iterator<Item = Judgement> {
    from(LabelSource::Person, labels).map(|(_, judgement)| judgement)
}

/// Whether people gave one call different labels.
pub fn is_disputed(labels: &[Label]) -> bool {
    !people(labels).all_equal()
}

impl Agreement {
    pub fn new(traffic: &Traffic, labels: &Labels, scope: &Scope) -> Self {
        let mut rows = traffic.rows_of(labels.by_call().map(|(key, _)| key));
        rows.retain(|_, row| scope.contains(*row));
        let calls = labels.by_call().filter(|(key, _)| rows.contains_key(key)).map(|(_, labels)| labels).collect_vec();
        let mut reviewers = BTreeMap::<_, Votes>::new();
        let (mut pairs, mut models) = (BTreeMap::<_, Vec<_>>::new(), BTreeMap::<_, Vec<_>>::new());
        for labels in &calls {
            for label in *labels {
                label
                    .label
                    .into_iter()
                    .for_each(|vote| reviewers.entry((label.source, &label.reviewer)).or_default().add(vote));
            }
            for (first, second) in
                from(LabelSource::Person, labels).sorted_by_key(|&(name, _)| name).tuple_combinations()
            {
                pairs.entry([first.0, second.0]).or_default().push([first.1, second.1]);
            }
            for (truth, (model, said)) in
                people(labels).all_equal_value().into_iter().cartesian_product(from(LabelSource::Model, labels))
            {
                models.entry([model, "people"]).or_default().push([said, truth]);
            }
        }
        let shared = calls.iter().copied().filter(|labels| people(labels).count() > 1).collect_vec();
        let outcome = |outcome| {
            let rows = traffic.reactions.iter().filter(|&&(row, reaction)| reaction == outcome && scope.contains(row));
            let labelled = rows
                .clone()
                .filter_map(|&(row, _)| people(labels.of(traffic.keys[row as usize])).all_equal_value().ok());
            Some(LogOutcome { outcome, calls: rows.count(), labelled: labelled.collect() })
                .filter(|found| found.calls > 0)
        };
        Self {
            reviewers: reviewers
                .into_iter()
                .map(|((source, name), votes)| Reviewer { source, reviewer: name.clone(), votes })
                .collect(),
            shared_calls: shared.len(),
            agreed_calls: shared.iter().filter(|labels| !is_disputed(labels)).count(),
            alpha: alpha(&shared),
            pairs: pairs.into_iter().map(Pair::new).collect(),
            models: models.into_iter().map(Pair::new).collect(),
            outcomes: [Reaction::Refused, Reaction::ApprovedAfterDenial].into_iter().filter_map(outcome).collect(),
        }
    }
}

/// One minus the ratio of the disagreement within calls to that among all labels.
fn alpha(shared: &[&[Label]]) -> Option<f64> {
    let discord =
        |votes: Votes| ((votes.all() * votes.all()) as f64 - votes.matches(votes)) / (votes.all() as f64 - 1.0);
    let observed: f64 = shared.iter().map(|labels| discord(people(labels).collect())).sum();
    let expected = discord(shared.iter().flat_map(|labels| people(labels)).collect());
    (expected > 0.0).then(|| 1.0 - observed / expected)
}
