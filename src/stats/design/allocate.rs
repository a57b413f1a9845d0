//! Which stratum the next label should come from.

use foldhash::HashMap;

use super::stakes::Stakes;
use crate::policy::Verdicts;
use crate::stats::Evidence;
use crate::stats::estimate::Fate;

/// What a draw is mainly for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Focus {
    #[default]
    Thresholds,
    Blocks,
    Misses,
}

/// The questions that labels serve in turn.
#[derive(Clone, Copy, PartialEq)]
enum Aim {
    Rest,
    Blocks,
    Misses,
    Thresholds,
}

const AIMS: [Aim; 4] = [Aim::Rest, Aim::Blocks, Aim::Misses, Aim::Thresholds];
/// The model is never taken to be surer than this, least of all that a rule's highest scores are right.
const LEAST_SPREAD: f64 = 0.02;
const LEAST_BLOCK_SPREAD: f64 = 0.15;
/// A label that saves fewer false blocks than this is better spent on the intervals.
const LEAST_SAVING: f64 = 0.01;
/// A suspect call is taken to be this many times as likely a violation as another low scorer.
const SUSPICION: f64 = 300.0;

impl Focus {
    /// The aim of the `turn`th label. Multiples of the golden ratio spread each aim's share evenly over
    /// the turns, however small the rounds are.
    fn aim(self, turn: usize) -> Aim {
        let shares = match self {
            Self::Thresholds => [0.06, 0.20, 0.08],
            Self::Blocks => [0.03, 0.94, 0.03],
            Self::Misses => [0.65, 0.05, 0.30],
        };
        let mut point = ((turn + 1) as f64 * 0.618_033_988_75).fract();
        let reached = shares.iter().position(|share| {
            point -= share;
            point < 0.0
        });
        AIMS[reached.unwrap_or(shares.len())]
    }
}

/// The untouched calls of one stratum that share a verdict.
#[derive(Clone)]
struct Piece {
    fate: Fate,
    calls: f64,
    sampled: f64,
    rate: f64,
}

#[derive(Clone, Default)]
struct Plan {
    pieces: Vec<Piece>,
    band: Option<usize>,
    reviewed: bool,
    /// Untouched calls, and calls drawn so far.
    left: f64,
    drawn: f64,
}

pub struct Allocator<'a> {
    evidence: &'a Evidence,
    plans: Vec<Plan>,
    stakes: Stakes<'a>,
    /// The blocks of each rule that has no drawn label on any.
    unheard: HashMap<Fate, f64>,
}

impl<'a> Allocator<'a> {
    pub fn new(evidence: &'a Evidence, verdicts: &Verdicts, miss_cost: f64) -> Self {
        let mut plans = vec![Plan::default(); evidence.design.strata.list.len()];
        let (cells, mut unheard) = (evidence.survey().cells(evidence, verdicts), HashMap::default());
        for (&(fate, _), cell) in &cells {
            let Some(plan) = plans.get_mut(cell.place) else { continue };
            let (calls, sampled) = (cell.untouched() as f64, cell.sampled() as f64);
            plan.pieces.push(Piece { fate, calls, sampled, rate: cell.rate() });
            (plan.band, plan.reviewed) = (cell.band.filter(|_| cell.reviewed), cell.reviewed);
            (plan.left, plan.drawn) = (plan.left + calls, plan.drawn + sampled);
            if !cell.guided {
                *unheard.entry(fate).or_default() += calls * f64::from(cell.reviewed);
            }
        }
        Self { evidence, plans, stakes: Stakes::new(evidence, miss_cost), unheard }
    }

    /// The stratum for the `turn`th label ever asked for, unless none has calls left.
    pub fn choose(&self, focus: Focus, turn: usize) -> Option<usize> {
        let spare = [Aim::Rest, Aim::Blocks, Aim::Misses][turn % 3];
        [focus.aim(turn), Aim::Thresholds, spare, Aim::Blocks, Aim::Misses, Aim::Rest].into_iter().find_map(|aim| {
            let open = self.plans.iter().enumerate().filter(|(_, plan)| plan.left > 0.0);
            // Ties go to the stratum that is sampled more thinly.
            let values = open.map(|(place, plan)| (self.value(aim, place), plan.left / (plan.drawn + 1.0), place));
            let best =
                values.filter(|value| value.0 > 0.0).max_by(|a, b| a.0.total_cmp(&b.0).then(a.1.total_cmp(&b.1)));
            best.map(|(_, _, place)| place)
        })
    }

    pub fn note_draw(&mut self, place: usize) {
        let plan = &mut self.plans[place];
        for piece in &mut plan.pieces {
            let share = piece.calls / plan.left;
            (piece.calls, piece.sampled) = (piece.calls - share, piece.sampled + share);
            if share >= 0.5 {
                self.unheard.remove(&piece.fate);
            }
        }
        (plan.left, plan.drawn) = (plan.left - 1.0, plan.drawn + 1.0);
        plan.band.into_iter().for_each(|band| self.stakes.suppose_label(band));
    }

    pub fn close(&mut self, place: usize) {
        self.plans[place].left = 0.0;
    }

    fn value(&self, aim: Aim, place: usize) -> f64 {
        let plan = &self.plans[place];
        let blocked = |piece: &&Piece| matches!(piece.fate, Fate::Blocked(_));
        let narrowing = |piece: &Piece| {
            // Neyman allocation: the variance that one more label takes from the piece's total.
            let spread =
                (piece.rate * (1.0 - piece.rate)).max(if blocked(&piece) { LEAST_BLOCK_SPREAD } else { LEAST_SPREAD });
            let variance = spread * piece.calls.powi(2) / ((piece.sampled + 1.0) * (piece.sampled + 2.0));
            let unheard = self.unheard.get(&piece.fate).map_or(0.0, |calls| calls * piece.calls / 2.0);
            (variance + unheard) * piece.calls / plan.left
        };
        match aim {
            Aim::Thresholds => plan.band.map_or(0.0, |band| self.stakes.saving(band) - LEAST_SAVING),
            Aim::Blocks => plan.pieces.iter().filter(blocked).map(narrowing).sum(),
            Aim::Misses if plan.reviewed => plan.pieces.iter().filter(|piece| !blocked(piece)).map(narrowing).sum(),
            Aim::Rest if !plan.reviewed => {
                let weight = if self.evidence.design.strata.list[place].suspect { SUSPICION } else { 1.0 };
                // Calls that nobody judged are in no figure yet, so they come last.
                let judged: f64 =
                    plan.pieces.iter().filter(|piece| piece.fate != Fate::NotScored).map(|piece| piece.calls).sum();
                weight * judged.max(1.0) / ((plan.drawn + 1.0) * (plan.drawn + 2.0))
            }
            Aim::Misses | Aim::Rest => 0.0,
        }
    }
}
