//! Signs, the points that each is worth, and the score that they add up to.

use std::str::FromStr;

use super::network::Feature;
use super::text::table_lines;

/// Anything less is stored as 0, since nearly every call has some faint sign of some rule.
const LEAST_SCORE: f64 = 0.1;

/// A table of rows `sign points... meaning`.
pub struct Points<const COLUMNS: usize>(Vec<Row<COLUMNS>>);

struct Row<const COLUMNS: usize> {
    sign: u8,
    name: &'static str,
    points: [f64; COLUMNS],
    meaning: &'static str,
}

/// A set of signs, each of which is a small number.
#[derive(Clone, Copy, Debug, Default)]
pub struct Signs(u128);

impl Signs {
    pub fn note(&mut self, sign: impl Into<u8>, holds: bool) {
        self.0 |= u128::from(holds) << sign.into();
    }

    pub fn has(self, sign: impl Into<u8>) -> bool {
        self.0 >> sign.into() & 1 == 1
    }

    pub fn any<S: Into<u8>>(self, signs: impl IntoIterator<Item = S>) -> bool {
        signs.into_iter().any(|sign| self.has(sign))
    }
}

impl<const COLUMNS: usize> Points<COLUMNS> {
    pub fn parse<S: FromStr + Into<u8>>(table: &'static str) -> Self {
        let row = |line: &'static str| {
            let mut words = line.split_whitespace();
            let name = words.next()?;
            let points: Vec<f64> = words.take(COLUMNS).map_while(|number| number.parse().ok()).collect();
            let (sign, points) = (name.parse::<S>().ok()?.into(), points.try_into().ok()?);
            Some(Row { sign, name, points, meaning: line.rsplit("  ").next()? })
        };
        Self(table_lines(table).map(|line| row(line).expect("a row has a sign and its points")).collect())
    }

    fn rows(&self, signs: Signs) -> impl Iterator<Item = &Row<COLUMNS>> {
        self.0.iter().filter(move |row| signs.has(row.sign))
    }

    pub fn features(&self, signs: Signs) -> Vec<Feature> {
        self.rows(signs).map(|row| ("sign", row.name, 1.0)).collect()
    }

    pub fn meaning(&self, name: &str) -> Option<&'static str> {
        self.0.iter().find(|row| row.name == name).map(|row| row.meaning)
    }

    pub fn total(&self, signs: Signs) -> f64 {
        self.rows(signs).flat_map(|row| row.points).sum()
    }
}

/// The score for these log-odds. Any above zero reach `threshold`.
pub fn score(log_odds: f64, threshold: f64) -> f64 {
    let odds = log_odds.min(20.0).exp() * threshold / (1.0 - threshold);
    let score = (100.0 * odds / (1.0 + odds)).floor().min(99.0) / 100.0;
    if score < LEAST_SCORE { 0.0 } else { score }
}
