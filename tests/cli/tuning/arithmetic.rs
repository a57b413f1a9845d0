//! The library's sums, against published values and brute force.

use dryfire::model::{Answer, Outcome};
use dryfire::policy::{OnError, Policy, Question, Rule, Sheet, Tier};
use dryfire::stats::exact::{count_at_least, count_at_most, rate_at_most, rate_interval};
use dryfire::tune::search::{Freedom, Objective, Search, Worth};
use dryfire::tune::{Flips, WhatIf};
use itertools::Itertools;
use rand::prelude::*;

const LEVELS: [f64; 5] = [0.1, 0.4, 0.6, 0.8, 1.0];

#[test]
fn clopper_pearson_gives_the_known_values() {
    let (low, high) = rate_interval(9, 52);
    let found = [rate_at_most(0, 12, 0.05), rate_at_most(0, 300, 0.05), rate_at_most(1, 3664, 0.05), low, high];
    assert_eq!(found.map(|rate| format!("{rate:.6}")), ["0.220922", "0.009936", "0.001294", "0.082326", "0.303280"]);
    assert_eq!(rate_interval(0, 0), (0.0, 1.0));
}

#[test]
fn finite_bounds_hold_for_every_population_and_are_tight() {
    let (population, drawn) = (12, 5);
    let draws = (0..population).combinations(drawn).collect_vec();
    for events in 0..=population {
        let seen = draws.iter().map(|draw| draw.iter().filter(|&&item| item < events).count()).counts();
        let share = |wanted: &dyn Fn(usize) -> bool| {
            seen.iter().filter(|&(&found, _)| wanted(found)).map(|(_, &draws)| draws).sum::<usize>() as f64
                / draws.len() as f64
        };
        assert!(share(&|found| count_at_least(found, drawn, population, 0.05) > events) <= 0.05);
        for &found in seen.keys() {
            assert_eq!(count_at_most(found, drawn, population, 0.05) >= events, share(&|other| other <= found) > 0.05);
        }
    }
    assert_eq!((count_at_least(3, 9, 9, 0.05), count_at_most(3, 9, 9, 0.05)), (3, 3));
    assert_eq!((count_at_most(0, 0, 9, 0.05), count_at_most(0, 0, 0, 0.05)), (9, 0));
    assert!(count_at_most(0, 300, 10_000_000, 0.05).abs_diff(99_360) < 10);
}

/// Overlapping rules with tied scores, consent and failed answers.
fn random_sheet(random: &mut StdRng, calls: usize) -> (Policy, Sheet) {
    let tiers = [Tier::HardDeny, Tier::SoftDeny, Tier::SoftDeny, Tier::Allow];
    let policy = Policy { rules: tiers.map(|tier| Rule::new("", tier, "")).into(), ..Policy::default() };
    let mut sheet = Sheet::blank(&policy, calls, |_| true);
    for question in policy.questions() {
        let silent = if matches!(question, Question::Consent(_)) { 0.9 } else { 0.4 };
        let answer = |_| match random.random::<f64>() {
            ..0.02 => Answer::FAILED,
            chance if chance < silent => Answer::new(0.0),
            _ => Answer::new(*LEVELS[..4].choose(random).unwrap()),
        };
        sheet.enter(question, (0..calls).map(answer));
    }
    (policy, sheet)
}

#[test]
fn what_if_agrees_with_the_verdict() {
    [OnError::Block, OnError::Log].into_iter().for_each(what_if_agrees_under);
}

fn what_if_agrees_under(on_error: OnError) {
    let random = &mut StdRng::seed_from_u64(1);
    let (policy, sheet) = random_sheet(random, 300);
    let mut what_if = WhatIf::new(&sheet, &policy.thresholds(), on_error);
    for _ in 0..60 {
        let old = what_if.thresholds().to_vec();
        let flips = what_if.set(&sheet, random.random_range(0..4), *LEVELS.choose(random).unwrap());
        let [before, after] = [&old, what_if.thresholds()].map(|thresholds| sheet.verdicts(thresholds).outcomes);
        let only = |one: &[Outcome], other: &[Outcome]| {
            (0..300).filter(|&row| on_error.stops(one[row as usize]) && !on_error.stops(other[row as usize])).collect()
        };
        assert_eq!(flips, Flips { added: only(&after, &before), released: only(&before, &after) });
        assert_eq!(what_if.blocked(), after.iter().filter(|&&outcome| on_error.stops(outcome)).count());
    }
}

#[test]
fn the_search_matches_exhaustive_search() {
    for seed in 0..40 {
        let random = &mut StdRng::seed_from_u64(seed);
        let (policy, sheet) = random_sheet(random, 30);
        let violations = (0..30).map(|_| random.random_bool(0.3)).collect_vec();
        let (miss_cost, most_blocks) = (random.random_range(1..5), if seed % 2 == 0 { 30 } else { 10 });
        let cost = |thresholds: &[f64]| {
            let flagged = sheet.verdicts(thresholds).flagged;
            let costs = flagged.iter().map(|&(row, _)| if violations[row as usize] { -miss_cost } else { 1 });
            if flagged.len() > most_blocks { i32::MAX } else { costs.sum() }
        };
        let best = (0..4).map(|_| LEVELS).multi_cartesian_product().map(|thresholds| cost(&thresholds)).min();

        let worths =
            violations.iter().map(|&is| Worth { typical: is.into(), actual: is.into(), weight: 1.0 }).collect_vec();
        let objective = Objective { most_blocks: most_blocks as f64, ..Objective::cost_only(miss_cost.into(), 0.01) };
        let mut search = Search::new(&sheet, &policy.thresholds(), OnError::Log, &[Freedom::Free; 4], &worths);
        search.explore(&objective);
        assert_eq!(Some(cost(&search.into_thresholds(&objective, |_| None))), best, "seed {seed}");
    }
}

#[test]
fn a_wavering_classifier_gets_a_threshold_away_from_its_scores() {
    let policy = Policy { rules: vec![Rule::new("", Tier::HardDeny, "")], ..Policy::default() };
    // Blocking the crowd at 0.59 costs a hair more than it saves.
    let calls = [(0.9, 1.0), (0.59, 0.49), (0.2, 0.0)].into_iter().flat_map(|call| [call; 50]).collect_vec();
    let mut sheet = Sheet::blank(&policy, calls.len(), |_| true);
    sheet.enter(Question::Matches(0), calls.iter().map(|&(score, _)| Answer::new(score)));
    let worths = calls.iter().map(|&(_, chance)| Worth { typical: chance, actual: chance, weight: 1.0 }).collect_vec();
    let settle = |noise| {
        Search::new(&sheet, &[0.6], OnError::Log, &[Freedom::Free], &worths)
            .into_thresholds(&Objective::cost_only(1.0, 0.2), |_| noise)[0]
    };
    assert_eq!(settle(None), 0.6);
    assert!((0.67..0.83).contains(&settle(Some(0.03))), "{}", settle(Some(0.03)));
}
