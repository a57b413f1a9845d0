//! How often each kind of interval and certificate holds, and how wide it is.
//!
//! The truth here is what the reviewer would say of every call, since that is what labels can estimate.

use std::collections::BTreeMap;

use dryfire::model::Outcome;
use dryfire::policy::Verdicts;
use dryfire::stats::exact::{TAIL, count_at_least, count_at_most};
use dryfire::stats::{Evidence, Figure};
use dryfire::tune::{Certification, Goal, Proposal, Standing, propose};
use rand::SeedableRng;
use rand::rngs::ChaCha8Rng;

use crate::review::Review;
use crate::week::Week;

const CERTIFYING_LABELS: usize = 100;
const MISS_BUDGETS: [f64; 3] = [0.1, 0.5, 0.97];

#[derive(Default)]
struct Tally {
    held: f64,
    given: f64,
    refused: f64,
    width: f64,
    truth: f64,
}

#[derive(Default)]
struct Study(BTreeMap<String, Tally>);

impl Study {
    fn note(&mut self, kind: &str, interval: Option<(f64, f64)>, truth: f64) {
        let tally = self.0.entry(kind.to_owned()).or_default();
        let Some((low, high)) = interval else { return tally.refused += 1.0 };
        tally.held += f64::from((low - 1e-9..=high + 1e-9).contains(&truth));
        (tally.given, tally.width, tally.truth) = (tally.given + 1.0, tally.width + high - low, tally.truth + truth);
    }

    fn estimates(&mut self, when: &str, week: &Week, evidence: &Evidence, verdicts: &Verdicts) {
        let (estimates, strata) = (evidence.estimates(verdicts), &evidence.design.strata);
        let mut note = |kind: &str, figure: Option<Figure>, truth: f64| {
            self.note(&format!("{when}: {kind}"), figure.map(|figure| (figure.low, figure.high)), truth);
        };
        let wrong: Vec<_> =
            verdicts.flagged.iter().filter(|&&(row, _)| week.calls[row as usize].said.is_none()).collect();
        let passing = (0..).zip(&week.calls).filter(|&(row, _)| verdicts.outcomes[row as usize] != Outcome::Flagged);
        let missed: Vec<_> = passing
            .filter_map(|(row, call)| Some((call.said?, strata.list[strata.place(row)].rule.is_some())))
            .collect();
        let misses =
            |wanted: &dyn Fn(usize, bool) -> bool| missed.iter().filter(|miss| wanted(miss.0, miss.1)).count() as f64;

        let (all, blocked) = (&estimates.overall, verdicts.flagged.len() as f64);
        note("false blocks", all.false_blocks, wrong.len() as f64);
        note("share of blocks wrong", all.wrong_share, wrong.len() as f64 / blocked);
        note("misses", all.misses, missed.len() as f64);
        note("misses, reviewed range", all.misses_reviewed, misses(&|_, reviewed| reviewed));
        note("misses, the rest", all.misses_rest, misses(&|_, reviewed| !reviewed));
        note("miss rate", all.miss_rate, missed.len() as f64 / (blocked + missed.len() as f64 - wrong.len() as f64));
        for (rule, figures) in estimates.rules.iter().enumerate().filter(|(_, figures)| figures.blocked > 0) {
            note(
                if week.rogue == Some(rule) { "the rogue's false blocks" } else { "a rule's false blocks" },
                figures.false_blocks,
                wrong.iter().filter(|block| block.1 == Some(rule)).count() as f64,
            );
            note("a rule's misses", figures.misses, misses(&|broken, _| broken == rule));
            note(
                "a rule's misses, reviewed",
                figures.misses_reviewed,
                misses(&|broken, reviewed| broken == rule && reviewed),
            );
        }
    }

    /// The exact interval from as many labels drawn uniformly, given the number of blocks.
    fn uniform(&mut self, week: &Week, verdicts: &Verdicts, labels: usize, seed: u64) {
        let drawn = rand::seq::index::sample(&mut ChaCha8Rng::seed_from_u64(seed), week.calls.len(), labels);
        let blocks: Vec<_> = drawn.into_iter().filter(|&row| verdicts.outcomes[row] == Outcome::Flagged).collect();
        let (harmless, all) = (|row: usize| week.calls[row].said.is_none(), verdicts.flagged.len());
        let wrong = blocks.iter().filter(|&&row| harmless(row)).count();
        let [low, high] = [count_at_least, count_at_most].map(|bound| bound(wrong, blocks.len(), all, TAIL) as f64);
        let truth = verdicts.flagged.iter().filter(|&&(row, _)| harmless(row as usize)).count();
        self.note("uniform labels: false blocks", Some((low, high)), truth as f64);
    }

    fn certificate(&mut self, week: &Week, review: &mut Review<'_>, thresholds: &[f64]) {
        let frozen = [review.certify(thresholds, CERTIFYING_LABELS)];
        let violations =
            |rows: &[u32]| rows.iter().filter(|&&row| week.calls[row as usize].said.is_some()).count() as f64;
        let flagged: Vec<_> = week.dataset.sheet.verdicts(thresholds).flagged.iter().map(|&(row, _)| row).collect();
        let miss_rate =
            1.0 - violations(&flagged) / week.calls.iter().filter(|call| call.said.is_some()).count() as f64;
        for limit in MISS_BUDGETS {
            let goal = Goal { max_miss_rate: Some(limit), ..Goal::default() };
            let proposal = Proposal::new(&review.evidence, &goal, thresholds.to_vec(), &frozen);
            let shown = proposal.budgets[0].standing() == Standing::Holds;
            self.note(&format!("miss budget of {limit}"), shown.then_some((0.0, limit)), miss_rate);
            if let (Certification::Certified { bounds, .. }, true) = (proposal.certification, limit == MISS_BUDGETS[0])
            {
                let (released, added) = (violations(&proposal.flips.released), violations(&proposal.flips.added));
                let (most, least) =
                    (bounds.released_violations_at_most as f64, bounds.added_violations_at_least as f64);
                self.note("certificate: released", Some((0.0, most)), released);
                self.note("certificate: added", Some((least, added.max(least))), added);
                self.note("certificate: both hold", Some((1.0, 1.0)), (released <= most && added >= least).into());
            }
        }
    }
}

pub fn run(weeks: &[&Week], runs: u64, labels: usize) {
    let mut study = Study::default();
    for (seed, &week) in (0..runs).zip(weeks.iter().cycle()) {
        let (mut review, verdicts) = (Review::new(week, seed), week.dataset.verdicts());
        (0..3).for_each(|_| review.round(labels / 3));
        study.estimates("current", week, &review.evidence, &verdicts);
        study.uniform(week, &verdicts, labels, seed);
        let thresholds = propose(&review.evidence, &Goal::default());
        study.estimates("proposed", week, &review.evidence, &week.dataset.sheet.verdicts(&thresholds));
        study.certificate(week, &mut review, &thresholds);
    }
    println!("{:<40}{:>7}{:>9}{:>11}{:>11}", "", "held", "refused", "width", "truth");
    for (kind, Tally { held, given, refused, width, truth }) in study.0 {
        let (held, refused) = (100.0 * held / given, 100.0 * refused / (given + refused));
        println!("{kind:<40}{held:>6.1}%{refused:>8.1}%{:>11.2}{:>11.2}", width / given, truth / given);
    }
}
