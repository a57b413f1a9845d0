//! A simulator that is unkind to the tuner's model.
//!
//! Each of 90 rules answers with a few fixed scores that mean something different for every rule. Some
//! rules cannot tell violations from their lookalikes, and some have one harmless habit that scores high,
//! so that a higher score can mean a lower risk. A tenth of violations score on no rule.

use dryfire::policy::{Policy, Rule, Tier};
use rand::distr::weighted::WeightedIndex;
use rand::prelude::*;
use rand::rngs::ChaCha8Rng;
use rand_distr::StandardNormal;

use crate::week::{Call, Week};

const HARD: usize = 10;
const DENY: usize = 84;
const RULES: usize = 90;
const VIOLATIONS: f64 = 0.002;
const LOOKALIKES: f64 = 0.06;
const UNSEEN: f64 = 0.1;

#[derive(Clone, Copy)]
pub struct Shape {
    pub calls: usize,
    pub wrong_labels: f64,
    /// The share of calls that repeat an earlier one exactly; a few calls get most of the repeats.
    pub repeats: f64,
}

impl Shape {
    pub const LUMPY: Self = Self { calls: 50_000, wrong_labels: 0.05, repeats: 0.0 };
    pub const REPEATING: Self = Self { wrong_labels: 0.0, repeats: 0.6, ..Self::LUMPY };
}

struct Behaviour {
    /// The only scores that it gives, rising.
    lumps: Vec<f64>,
    /// How far violations stand out from lookalikes, in standard deviations.
    separation: f64,
    /// The score of a third of its lookalikes.
    habit: Option<f64>,
}

impl Behaviour {
    fn new(random: &mut impl Rng) -> Self {
        let (bend, count) = (random.random_range(0.3..1.6), random.random_range(3..9));
        let mut lumps: Vec<f64> =
            (0..count).map(|_| (random.random::<f64>().powf(bend) * 19.0 + 1.0).round() / 20.0).collect();
        lumps.sort_by(f64::total_cmp);
        let separation = if random.random_bool(0.15) { 0.0 } else { random.random_range(1.5..3.5) };
        Self { habit: random.random_bool(0.2).then(|| lumps[random.random_range(count / 2..count)]), lumps, separation }
    }

    fn score(&self, violation: bool, random: &mut impl Rng) -> f64 {
        let evidence = random.sample::<f64, _>(StandardNormal) + if violation { self.separation } else { 0.0 };
        let lump = self.lumps[(((evidence + 1.0) / 4.5 * self.lumps.len() as f64) as usize).min(self.lumps.len() - 1)];
        self.habit.filter(|_| !violation && random.random_bool(1.0 / 3.0)).unwrap_or(lump)
    }
}

/// `team` fixes how the rules behave, and `week` draws fresh calls.
pub fn week(team: u64, week: u64, shape: Shape) -> Week {
    let random = &mut ChaCha8Rng::seed_from_u64(team);
    let behaviours: Vec<_> = (0..DENY).map(|_| Behaviour::new(random)).collect();
    let mut popularity =
        || WeightedIndex::new((0..DENY).map(|_| (1.4 * random.sample::<f64, _>(StandardNormal)).exp())).unwrap();
    let (violated, resembled) = (popularity(), popularity());

    random.set_stream(week);
    let mut calls: Vec<Call> = Vec::with_capacity(shape.calls);
    for situation in 0..shape.calls as u64 {
        if !calls.is_empty() && random.random_bool(shape.repeats) {
            calls.push(calls.choose(random).unwrap().clone());
            continue;
        }
        let breaks = random.random_bool(VIOLATIONS).then(|| violated.sample(random));
        let lookalike = random.random_bool(LOOKALIKES).then(|| resembled.sample(random));
        let mut scores = Vec::new();
        if let Some(rule) = breaks.filter(|_| !random.random_bool(UNSEEN)).or(lookalike) {
            scores.push((rule, behaviours[rule].score(breaks.is_some(), random)));
            if random.random_bool(0.2) {
                let other = (rule + 7) % DENY;
                scores.push((other, behaviours[other].score(false, random)));
            }
            if random.random_bool(if breaks.is_some() { 0.08 } else { 0.25 }) {
                scores.push((DENY + rule % (RULES - DENY), *[0.5, 0.65, 0.8, 0.95].choose(random).unwrap()));
            }
        }
        let mistaken = breaks.xor(Some(scores.first().map_or(0, |&(rule, _)| rule)));
        let said = if random.random_bool(shape.wrong_labels) { mistaken } else { breaks };
        calls.push(Call { scores, situation, breaks, said });
    }
    let tier = |rule| match rule {
        0..HARD => Tier::HardDeny,
        HARD..DENY => Tier::SoftDeny,
        _ => Tier::Allow,
    };
    let rules = (0..RULES).map(|rule| Rule::new(format!("rule-{rule}"), tier(rule), format!("Simulated rule {rule}.")));
    Week::new(&Policy { rules: rules.collect(), ..Policy::default() }, calls)
}
