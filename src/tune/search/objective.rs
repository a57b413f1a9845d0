//! What the search maximises.

use std::ops::{Add, Sub};

use crate::model::Row;

/// The cost of each call by which a budget is broken; the block budget comes first.
const OVER_BLOCKS: f64 = 1e7;
const OVER_MISSES: f64 = 1e4;

/// One call's chance of being a violation.
#[derive(Clone, Copy, Debug, Default)]
pub struct Worth {
    /// For calls like it, which is what future cost depends on.
    pub typical: f32,
    /// For this very call, which is 0 or 1 if it is labelled.
    pub actual: f32,
    /// How many calls it stands for.
    pub weight: f32,
}

/// Some blocked calls, and the sums of their [`Worth`].
#[derive(Clone, Copy, Debug, Default)]
pub struct Haul {
    pub calls: f64,
    pub typical: f64,
    pub actual: f64,
}

impl Haul {
    pub fn of(worths: &[Worth], is_blocked: impl Fn(Row) -> bool) -> Self {
        (0..)
            .zip(worths)
            .filter(|&(row, _)| is_blocked(row))
            .fold(Self::default(), |haul, (_, &worth)| haul + worth.into())
    }
}

impl From<Worth> for Haul {
    fn from(worth: Worth) -> Self {
        let calls = f64::from(worth.weight);
        Self { calls, typical: calls * f64::from(worth.typical), actual: calls * f64::from(worth.actual) }
    }
}

impl Add for Haul {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            calls: self.calls + other.calls,
            typical: self.typical + other.typical,
            actual: self.actual + other.actual,
        }
    }
}

impl Sub for Haul {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        self + Self { calls: -other.calls, typical: -other.typical, actual: -other.actual }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Objective {
    pub miss_cost: f64,
    pub most_blocks: f64,
    pub least_caught: f64,
    /// What moving one threshold must save to be worth a line in a diff.
    pub inertia: f64,
}

impl Objective {
    pub fn cost_only(miss_cost: f64, inertia: f64) -> Self {
        Self { miss_cost, most_blocks: f64::INFINITY, least_caught: 0.0, inertia }
    }

    /// What blocking these calls saves over blocking none.
    pub(super) fn saving(&self, haul: Haul) -> f64 {
        (self.miss_cost + 1.0) * haul.typical - haul.calls
    }

    pub(super) fn value(&self, haul: Haul) -> f64 {
        self.saving(haul)
            - OVER_BLOCKS * (haul.calls - self.most_blocks).max(0.0)
            - OVER_MISSES * (self.least_caught - haul.actual).max(0.0)
    }
}
