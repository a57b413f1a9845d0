//! What the labels have bought so far: the intervals, how they have narrowed, and what they rest on.

use itertools::Itertools;
use ratatui::text::Span;

use super::figure;
use crate::model::text::{counted, thousands};

use crate::stats::{Basis, Coverage, Errors, Evidence, Figure};
use crate::tui::jobs::{Derived, Shared};
use crate::tui::review::{Counted, Review};
use crate::tui::theme::{ACCENT, BOLD, DIM, GOOD, PLAIN};
use crate::tui::widgets::Page;
use crate::tune::{Goal, Outlook, outlook};

pub fn coverage(coverage: &Coverage) -> String {
    let whose = match coverage.basis {
        Basis::Person => "by people",
        Basis::Model => "by a model",
        Basis::All => "by people and models",
    };
    let has_draw = usize::from(coverage.calls_covered > 0);
    let others = [
        (coverage.picked * has_draw, "not drawn"),
        (coverage.unsure, "unsure"),
        (coverage.set_aside, "others set aside"),
        (coverage.calls_outside * has_draw, "calls newer than the draw"),
    ];
    let others =
        others.iter().filter(|(count, _)| *count > 0).map(|(count, what)| format!("{} {what}", thousands(*count)));
    [format!("{} {whose}", thousands(coverage.labels))].into_iter().chain(others).join(", ")
}

/// Misses among the calls that score on some rule, and the most that there can be among the rest.
/// Few labels go to the rest, so one interval on both would say very little.
fn split_misses(errors: &Errors) -> (Option<Figure>, Option<String>) {
    match (errors.misses_reviewed, errors.misses_rest) {
        (Some(reviewed), Some(rest)) if !rest.is_exact() => {
            (Some(reviewed), Some(thousands(rest.high.ceil() as usize)))
        }
        _ => (errors.misses, None),
    }
}

/// Such as `5 (2-11) + ≤120`.
pub fn misses(errors: Option<&Errors>) -> String {
    let (reviewed, rest) = errors.map(split_misses).unzip();
    figure(reviewed) + &rest.flatten().map(|rest| format!(" + ≤{rest}")).unwrap_or_default()
}

/// What the second part of [`misses`] stands for.
pub fn low_scorers(errors: Option<&Errors>) -> &'static str {
    if errors.is_some_and(|errors| split_misses(errors).1.is_some()) { " among low scorers" } else { "" }
}

#[derive(Default)]
pub struct Narrowing {
    /// The figures are comparable only while these stay the same.
    setting: Option<(Shared<Counted>, Basis)>,
    /// The first interval on false blocks and on misses, each with the labels that it rested on.
    first: [Option<(Figure, usize)>; 2],
    /// Whether that on misses leaves out the low scorers.
    is_split: bool,
    outlook: Derived<(Shared<Evidence>, Goal), Outlook>,
}

impl Narrowing {
    pub fn write(&mut self, page: &mut Page, review: &mut Review) {
        let estimates = review.estimates();
        let (errors, labels) = estimates.as_ref().map(|all| (&all.overall, all.coverage.labels)).unzip();
        let (reviewed, rest) = errors.map(split_misses).unwrap_or_default();
        let figures = [errors.and_then(|all| all.false_blocks), reviewed];
        if let Some((evidence, counted)) = review.derived.latest().filter(|_| review.derived.are_estimates_fresh()) {
            let setting = Some((counted, evidence.judged.basis));
            if self.setting != setting {
                (self.setting, self.first) = (setting, Default::default());
            }
            self.first[1].take_if(|_| self.is_split != rest.is_some());
            self.is_split = rest.is_some();
            self.first = [0, 1].map(|which| self.first[which].or(figures[which].zip(labels)));
            let input = (evidence, review.settings.goal);
            self.outlook.follow(&review.jobs, input, |(evidence, goal)| Ok(outlook(&evidence, &goal)));
        }
        let values = figures.map(|value| figure(errors.map(|_| value)));
        let margin = values[0].len().max(values[1].len()).next_multiple_of(4) + 2;
        for (which, name) in ["False blocks", "Misses"].into_iter().enumerate() {
            let room = page.width.saturating_sub(Page::FIELD + margin);
            let bar = figures[which]
                .zip(self.first[which])
                .filter(|(_, (first, _))| !first.is_exact())
                .map(|(now, first)| interval(now, first, room));
            let value = Span::styled(format!("{:margin$}", values[which]), BOLD);
            page.field(name, [value].into_iter().chain(bar.into_iter().flatten()));
        }
        if let Some(rest) = rest {
            page.field("", [format!("and at most {rest} among low scorers").into()]);
        }
        match self.outlook.latest() {
            Some(outlook) => page.text(&outlook.to_string(), if outlook.settled { GOOD.bold() } else { PLAIN }),
            None => page.gap(),
        }
    }
}

/// The interval now, drawn over the first one, on a scale from 0.
fn interval(now: Figure, (first, labels): (Figure, usize), room: usize) -> Vec<Span<'static>> {
    const WORDS: usize = 28;
    let (low, high) = (thousands(first.low.floor() as usize), thousands(first.high.ceil() as usize));
    let width = room.saturating_sub(WORDS).max(room.min(10)).min(60);
    let was = Some(format!(" was {low}-{high} at {}", counted(labels, "label")));
    let was = was.filter(|was| now != first && width + was.len() <= room);
    let cell =
        |calls: f64| (calls / now.high.max(first.high).max(1.0) * width.saturating_sub(1) as f64).round() as usize;
    let glyph = |at| match at {
        _ if now.estimate.map(cell) == Some(at) => Span::styled("●", ACCENT),
        _ if (cell(now.low)..=cell(now.high)).contains(&at) => Span::styled("━", ACCENT),
        _ if (cell(first.low)..=cell(first.high)).contains(&at) => Span::styled("─", DIM),
        _ => Span::raw(" "),
    };
    (0..width).map(glyph).chain(was.map(|was| Span::styled(was, DIM))).collect()
}
