//! A symmetric matrix shaped like an arrow: a block for each rule, and a few rows that all share.
//!
//! Its Cholesky factor has the same shape, so the cost grows with the number of rules, not its cube.

use std::ops::Range;

#[derive(Clone, Debug)]
pub struct Arrow {
    /// Each row of the lower triangle, from its first column that can be non-zero to the diagonal.
    rows: Vec<Vec<f64>>,
    /// The index of the first shared row.
    shared: usize,
}

/// A vector in coordinates where the parameters' errors are independent and of unit size.
#[derive(Clone, Debug, Default)]
pub struct Whitened {
    pub own: Vec<f64>,
    pub shared: Vec<f64>,
}

pub fn dot(left: &[f64], right: &[f64]) -> f64 {
    let mut sum = 0.0;
    for index in 0..left.len().min(right.len()) {
        sum += left[index] * right[index];
    }
    sum
}

pub fn add_scaled(sum: &mut Vec<f64>, vector: &[f64], scale: f64) {
    sum.resize(vector.len(), 0.0);
    sum.iter_mut().zip(vector).for_each(|(sum, value)| *sum += scale * value);
}

impl Whitened {
    /// The covariance of two predictions for the same rule.
    pub fn covariance(&self, other: &Self) -> f64 {
        dot(&self.own, &other.own) + dot(&self.shared, &other.shared)
    }

    pub fn add_scaled(&mut self, other: &Self, scale: f64) {
        add_scaled(&mut self.own, &other.own, scale);
        add_scaled(&mut self.shared, &other.shared, scale);
    }
}

impl Arrow {
    /// A diagonal matrix. The entries that follow the last block are shared.
    pub fn new(blocks: &[Range<usize>], diagonal: impl Iterator<Item = f64>) -> Self {
        let firsts = blocks.iter().flat_map(|block| block.clone().map(|_| block.start)).chain(std::iter::repeat(0));
        let row = |(index, (first, value)): (usize, (usize, f64))| {
            let mut row = vec![0.0; index - first + 1];
            row[index - first] = value;
            row
        };
        let shared = blocks.last().map_or(0, |block| block.end);
        Self { rows: firsts.zip(diagonal).enumerate().map(row).collect(), shared }
    }

    fn first(&self, row: usize) -> usize {
        row + 1 - self.rows[row].len()
    }

    fn diagonal(&self, row: usize) -> f64 {
        self.rows[row][self.rows[row].len() - 1]
    }

    /// Adds `weight` times the outer product of a sparse vector, given by rising index, with itself.
    pub fn add(&mut self, terms: &[(usize, f64)], weight: f64) {
        for (count, &(row, left)) in terms.iter().enumerate() {
            let first = self.first(row);
            for &(column, right) in &terms[..=count] {
                self.rows[row][column - first] += weight * left * right;
            }
        }
    }

    /// Turns a positive definite matrix into its Cholesky factor, which the methods below expect.
    pub fn factor(mut self) -> Self {
        for index in 0..self.rows.len() {
            let first = self.first(index);
            let mut row = std::mem::take(&mut self.rows[index]);
            for column in first..index {
                let from = self.first(column);
                let known = dot(&row[from - first..column - first], &self.rows[column]);
                row[column - first] = (row[column - first] - known) / self.diagonal(column);
            }
            let (before, diagonal) = row.split_at_mut(index - first);
            diagonal[0] = (diagonal[0] - dot(before, before)).max(f64::EPSILON).sqrt();
            self.rows[index] = row;
        }
        self
    }

    pub fn solve(&self, mut vector: Vec<f64>) -> Vec<f64> {
        for (index, row) in self.rows.iter().enumerate() {
            vector[index] = (vector[index] - dot(&vector[self.first(index)..index], row)) / self.diagonal(index);
        }
        for (index, row) in self.rows.iter().enumerate().rev() {
            let value = vector[index] / self.diagonal(index);
            vector[self.first(index)..index].iter_mut().zip(row).for_each(|(entry, factor)| *entry -= factor * value);
            vector[index] = value;
        }
        vector
    }

    pub fn half_log_determinant(&self) -> f64 {
        (0..self.rows.len()).map(|row| self.diagonal(row).ln()).sum()
    }

    /// Whitens a vector that is zero outside one block, which begins at `start`, and the shared rows.
    pub fn whiten(&self, start: usize, Whitened { mut own, mut shared }: Whitened) -> Whitened {
        for place in 0..own.len() {
            own[place] = (own[place] - dot(&own[..place], &self.rows[start + place])) / self.diagonal(start + place);
        }
        for (place, row) in self.rows[self.shared..].iter().enumerate() {
            let known = dot(&own, &row[start..]) + dot(&shared[..place], &row[self.shared..]);
            shared[place] = (shared[place] - known) / self.diagonal(self.shared + place);
        }
        Whitened { own, shared }
    }
}
