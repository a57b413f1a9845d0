//! The arithmetic that both networks are made of. `benches/classifier/layers.py` has the same in PyTorch.

use foldhash::HashMap;
use serde::Deserialize;

/// An input that has a name: its group, the name, and its value. One that training never saw adds nothing.
pub type Feature = (&'static str, &'static str, f32);

/// Weights are stored in thousandths.
const SCALE: f32 = 0.001;

/// A linear layer with `N` outputs, over inputs in order and inputs by name.
#[derive(Deserialize)]
#[serde(from = "Stored")]
pub struct Layer<const N: usize> {
    bias: [f32; N],
    ordered: Vec<[f32; N]>,
    named: HashMap<String, HashMap<String, [f32; N]>>,
}

#[derive(Deserialize)]
struct Stored {
    bias: Vec<i16>,
    ordered: Vec<Vec<i16>>,
    named: HashMap<String, HashMap<String, Vec<i16>>>,
}

impl<const N: usize> From<Stored> for Layer<N> {
    fn from(stored: Stored) -> Self {
        let row = |row: Vec<i16>| std::array::from_fn(|at| f32::from(row[at]) * SCALE);
        let group = |rows: HashMap<_, _>| rows.into_iter().map(|(name, weights)| (name, row(weights))).collect();
        Self {
            bias: row(stored.bias),
            ordered: stored.ordered.into_iter().map(row).collect(),
            named: stored.named.into_iter().map(|(name, rows)| (name, group(rows))).collect(),
        }
    }
}

impl<const N: usize> Layer<N> {
    /// `inputs` are laid end to end.
    pub fn apply(&self, inputs: &[&[f32]], features: &[Feature]) -> [f32; N] {
        let (mut sums, mut rows) = (self.bias, &self.ordered[..]);
        let mut add = |value: f32, row: &[f32; N]| (0..N).for_each(|at| sums[at] += value * row[at]);
        for values in inputs {
            values.iter().zip(rows).filter(|(value, _)| **value != 0.0).for_each(|(&value, row)| add(value, row));
            rows = &rows[values.len()..];
        }
        for &(group, name, value) in features {
            self.named.get(group).and_then(|rows| rows.get(name)).into_iter().for_each(|row| add(value, row));
        }
        sums
    }

    /// Adds to each state what the layer makes of it and of those `reach` places before and after.
    pub fn convolve(&self, states: &[[f32; N]], reach: usize) -> Vec<[f32; N]> {
        let at = |place: usize| states.get(place).unwrap_or(&[0.0; N]);
        let around = |place: usize| self.apply(&[at(place), at(place.wrapping_sub(reach)), at(place + reach)], &[]);
        (0..states.len()).map(|place| sum(&[&states[place], &relu(around(place))])).collect()
    }
}

pub fn sum<const N: usize>(terms: &[&[f32; N]]) -> [f32; N] {
    std::array::from_fn(|at| terms.iter().map(|term| term[at]).sum())
}

pub fn product<const N: usize>(a: &[f32; N], b: &[f32; N]) -> [f32; N] {
    std::array::from_fn(|at| a[at] * b[at])
}

pub fn relu<const N: usize>(values: [f32; N]) -> [f32; N] {
    values.map(|value| value.max(0.0))
}

/// Between -1 and 1. Unlike `tanh`, it is the same to the last bit on every machine.
pub fn squash<const N: usize>(values: [f32; N]) -> [f32; N] {
    values.map(|value| value / (1.0 + value * value).sqrt())
}

/// Two summaries of any number of states: one that all add to, and one that the largest decides.
pub fn pool<const N: usize>(states: impl IntoIterator<Item = [f32; N]>) -> [[f32; N]; 2] {
    let (mut sums, mut squares, mut count) = ([0.0; N], [0.001; N], 0.0_f32);
    for state in states {
        (sums, squares, count) = (sum(&[&sums, &state]), sum(&[&squares, &product(&state, &state)]), count + 1.0);
    }
    [sums.map(|sum| 0.5 * sum / count.max(1.0).sqrt()), squares.map(|square| 0.5 * square.sqrt())]
}
