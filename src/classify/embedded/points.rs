//! Signs, the points that each is worth, and the score that they add up to.

use std::str::FromStr;

use itertools::Itertools;

use super::text::table_lines;

/// Anything less is stored as 0, since nearly every call has some faint sign of some rule.
const LEAST_SCORE: f64 = 0.1;

/// A table of rows `sign points... meaning`, with a column of points for each way in which it is used.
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

    pub fn names(&self, signs: Signs) -> Vec<&'static str> {
        self.rows(signs).map(|row| row.name).collect()
    }

    /// The signs that count most, in words: "+3.2 the link fits, -1.5 ...".
    pub fn describe(&self, signs: Signs, column: usize) -> String {
        let rows =
            self.rows(signs).map(|row| (row.points[column], row.meaning)).filter(|(points, _)| points.abs() >= 0.5);
        rows.sorted_by(|a, b| b.0.total_cmp(&a.0)).map(|(points, meaning)| format!("{points:+.1} {meaning}")).join("; ")
    }

    /// The points are log-odds, and any total above zero reaches `threshold`.
    pub fn score(&self, signs: Signs, column: usize, threshold: f64) -> f64 {
        let total: f64 = self.rows(signs).map(|row| row.points[column]).sum();
        let odds = (total - 0.05).exp() * threshold / (1.0 - threshold);
        let score = (100.0 * odds / (1.0 + odds)).floor().min(99.0) / 100.0;
        if score < LEAST_SCORE { 0.0 } else { score }
    }
}
