//! A 95% interval for the number of calls of some kind, added up over parts of the traffic.

use std::iter::Sum;

use foldhash::HashMap;
use statrs::function::beta::inv_beta_reg;

use crate::stats::exact::{TAIL, count_at_most};

/// The model's guess for a part counts as this many labels.
pub const GUESS_WEIGHT: f64 = 2.0;
/// Thresholds are often chosen by the very labels that estimate their errors. This much more variance allows for that.
const CAUTION: f64 = 1.5;

/// Calls that are of the kind, that are not, and that are unsure or still lack their label.
#[derive(Clone, Copy, Debug, Default)]
pub struct Counts {
    pub yes: usize,
    pub no: usize,
    pub open: usize,
}

impl Counts {
    pub fn all(self) -> usize {
        self.yes + self.no + self.open
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    /// A hypergeometric bound, which without draws is every value that the known calls leave possible.
    Exact,
    /// A beta-binomial, centred on the model's guess until labels say otherwise.
    Guided,
}

/// Calls of one stratum, so that those drawn are a simple random sample of them.
#[derive(Clone, Copy, Debug)]
pub struct Part {
    pub method: Method,
    pub sampled: Counts,
    pub settled: Counts,
    /// The calls that are neither sampled nor settled, picked ones included.
    pub rest: usize,
    /// These only limit what the rest can hold: someone may have searched for them.
    pub picked: Counts,
    /// The model's share of the rest that is of the kind.
    pub guess: f64,
    /// How likely a violation that nobody foresaw here is to be of the kind.
    pub relevance: f64,
    /// The rule that blocks these calls, if one does.
    pub blocker: Option<usize>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Total {
    pub estimate: f64,
    pub low: f64,
    pub high: f64,
}

impl Sum for Total {
    fn sum<I: Iterator<Item = Self>>(totals: I) -> Self {
        let add =
            |a: Self, b: Self| Self { estimate: a.estimate + b.estimate, low: a.low + b.low, high: a.high + b.high };
        totals.fold(Self::default(), add)
    }
}

impl Part {
    /// The calls of the rest about which nothing is known.
    pub fn unknown(&self) -> usize {
        self.rest - self.picked.yes - self.picked.no
    }

    /// How far the estimate moves when the guess does.
    pub fn leverage(&self) -> f64 {
        let guided = f64::from(self.method == Method::Guided);
        guided * self.unknown() as f64 * GUESS_WEIGHT / (self.sampled.all() as f64 + GUESS_WEIGHT)
    }

    /// The same calls, counting those that are not of the kind.
    fn opposite(&self) -> Self {
        let swap = |counts: Counts| Counts { yes: counts.no, no: counts.yes, ..counts };
        let (sampled, settled, picked) = (swap(self.sampled), swap(self.settled), swap(self.picked));
        Self { sampled, settled, picked, guess: 1.0 - self.guess, ..*self }
    }

    fn calls(&self) -> usize {
        self.sampled.all() + self.settled.all() + self.rest
    }

    /// The calls that are not known to be of another kind.
    pub fn most(&self) -> usize {
        self.calls() - self.sampled.no - self.settled.no - self.picked.no
    }

    fn known(&self) -> usize {
        self.sampled.yes + self.settled.yes + self.picked.yes
    }

    /// How many of the unknown calls are of the kind, if this many of the rest are.
    fn among_unknown(&self, of_rest: f64) -> f64 {
        (of_rest - self.picked.yes as f64).clamp(0.0, self.unknown() as f64)
    }

    fn estimate(&self) -> f64 {
        let sure = (self.sampled.yes + self.sampled.no) as f64;
        let weight = if self.method == Method::Guided || sure == 0.0 { GUESS_WEIGHT } else { 0.0 };
        let share = (self.sampled.yes as f64 + weight * self.guess) / (sure + weight);
        let open = (self.sampled.open + self.settled.open) as f64;
        self.known() as f64 + share * open + self.among_unknown(share * self.rest as f64)
    }
}

/// `shared_variance` is what the model's own uncertainty adds, over all the guided parts together.
pub fn total(parts: &[Part], shared_variance: f64) -> Total {
    let opposites: Vec<_> = parts.iter().map(Part::opposite).collect();
    let calls: usize = parts.iter().map(Part::calls).sum();
    let (low, high) = (calls as f64 - at_most(&opposites, shared_variance), at_most(parts, shared_variance));
    let estimate: f64 = parts.iter().map(Part::estimate).sum();
    Total { estimate, low: low.min(estimate.floor()), high: high.max(estimate.ceil()) }
}

/// The upper end, with every open call taken to be of the kind.
fn at_most(parts: &[Part], shared_variance: f64) -> f64 {
    let by = |method| parts.iter().filter(move |part| part.method == method && part.unknown() > 0);
    let certain: usize = parts.iter().map(|part| part.known() + part.sampled.open + part.settled.open).sum();
    let risk = TAIL / by(Method::Exact).filter(|part| part.sampled.all() > 0).count().max(1) as f64;
    let exact = by(Method::Exact).map(|part| {
        let (events, drawn) = (part.sampled.yes + part.sampled.open, part.sampled.all());
        part.among_unknown((count_at_most(events, drawn, drawn + part.rest, risk) - events) as f64)
    });
    certain as f64 + exact.sum::<f64>() + guided_at_most(by(Method::Guided), shared_variance)
}

/// Matches a beta distribution to the sum of the parts' beta-binomials. As in Clopper and Pearson's
/// interval, and Fay and Feuer's for weighted counts, one more event is supposed where it would weigh most.
/// Any one rule may also be unlike the rest, so for blocks it is supposed in all of that rule's parts at once.
fn guided_at_most<'a>(parts: impl Iterator<Item = &'a Part>, shared_variance: f64) -> f64 {
    let (mut mean, mut variance, mut room, mut jump) = (0.0, shared_variance, 0.0, 0.0_f64);
    let mut rogues: HashMap<usize, f64> = HashMap::default();
    for part in parts {
        let (rest, unknown) = (part.rest as f64, part.unknown() as f64);
        let labels = part.sampled.all() as f64 + GUESS_WEIGHT;
        let share = ((part.sampled.yes + part.sampled.open) as f64 + GUESS_WEIGHT * part.guess) / labels;
        let expected = part.among_unknown(share * rest);
        mean += expected;
        variance += (share * (1.0 - share) * rest * (rest + labels) / (labels + 1.0)).min(unknown * unknown / 4.0);
        room += unknown;
        jump = jump.max((part.relevance * rest * (1.0 - share) / (labels + 1.0)).min(unknown - expected));
        if let Some(rule) = part.blocker {
            *rogues.entry(rule).or_default() +=
                (rest * (1.0 - share) / (part.sampled.all() as f64 + 1.0)).min(unknown - expected);
        }
    }
    let (share, variance) =
        ((mean + rogues.into_values().fold(jump, f64::max)) / room, CAUTION * variance + jump * jump);
    let size = (share * (1.0 - share) * room * room / variance - 1.0).min(1e5);
    // Also true without any part, when the share is not a number.
    if !(size * share > 0.01 && size * (1.0 - share) > 0.1) {
        return room;
    }
    (room * inv_beta_reg(size * share, size * (1.0 - share), 1.0 - TAIL)).round()
}
