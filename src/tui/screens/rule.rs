//! One rule: its scores and labels, and what each threshold would cost.

use itertools::Itertools;
use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::symbols::Marker;
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, Padding};

use super::progress::misses;
use super::rules::{action, tier};
use super::{figure, threshold};
use crate::model::text::thousands;
use crate::stats::Evidence;
use crate::tui::jobs::{Derived, Shared};
use crate::tui::review::Review;
use crate::tui::theme::{self, ACCENT, BAD, BOLD, CAUTION, DIM, PLAIN, PROPOSED};
use crate::tui::widgets::Page;
use crate::tui::widgets::glyphs::one_line;
use crate::tui::widgets::histogram::{Bins, Histogram};
use crate::tui::widgets::plot::{self, Series};
use crate::tune::{Advice, Flips, Point, WhatIf, rule_curve};

/// A rule at its saved threshold, with the others as they are being tried.
struct Study {
    evidence: Shared<Evidence>,
    rule: usize,
    what_if: WhatIf,
    bins: Bins,
}

#[derive(Default)]
pub struct RuleView {
    study: Derived<(Shared<Evidence>, usize, Vec<f64>), Study>,
    /// Apart from the study, since it waits for a model to be fitted.
    curve: Derived<Shared<Study>, Vec<Point>>,
    /// Much quicker than the other figures, so it keeps up with a key that is held down.
    flips: Derived<(Shared<Study>, f64), (Shared<Study>, Flips)>,
}

impl RuleView {
    pub fn draw(
        &mut self,
        frame: &mut Frame<'_>,
        area: Rect,
        review: &mut Review,
        rule: usize,
        advice: Option<&Advice>,
    ) {
        let (saved, tried) = (review.policy().rules[rule].threshold(), review.draft[rule]);
        let study = self.study(review, rule);
        let words = self.describe(area, review, rule, advice);
        let [top, bottom] =
            area.layout(&Layout::vertical([Constraint::Fill(1), Constraint::Length(words.lines.len() as u16)]));
        words.show(frame, bottom, Block::new().padding(Padding::horizontal(2)));
        let histogram = Constraint::Length(if area.width < 160 { 46 } else { 106 });
        let [left, right] = top.layout(&Layout::horizontal([histogram, Constraint::Fill(1)]));

        let proposed = review.proposed().map(|all| all[rule]).filter(|&proposed| proposed != saved);
        let moved = (tried != saved).then_some((tried, "▲", CAUTION, "now"));
        let marks = [Some((saved, "┃", PLAIN, "saved")), proposed.map(|at| (at, "◆", PROPOSED, "proposed")), moved];
        let legend = marks
            .iter()
            .flatten()
            .map(|&(at, mark, style, name)| Span::styled(format!(" {mark}{name} {} ", threshold(at)), style.not_dim()));
        let block = theme::panel("Scores")
            .title(theme::aside("log scale · ✗ block ✓ allow"))
            .title_bottom(Line::from_iter(legend));
        if let Some(study) = &study {
            let marks = marks.iter().flatten().map(|&(at, mark, style, _)| (at, mark, style)).collect_vec();
            frame.render_widget(Histogram { bins: &study.bins, threshold: tried, marks: &marks }, block.inner(left));
        }
        frame.render_widget(block, left);
        let has_labels = review.derived.evidence.latest().is_some_and(|evidence| !evidence.judged.is_empty());
        let curve = self.curve.fresh().filter(|_| study.is_some());
        draw_curve(frame, right, curve.as_ref().map_or(&[], |points| points), tried, has_labels);
    }

    fn study(&mut self, review: &Review, rule: usize) -> Option<Shared<Study>> {
        let mut thresholds = review.draft.clone();
        thresholds[rule] = review.policy().rules[rule].threshold();
        let input = (review.derived.evidence.latest()?, rule, thresholds);
        let study = self.study.follow(&review.jobs, input, |(evidence, rule, thresholds)| {
            let bins = Bins::new(&evidence.dataset.sheet.rules[rule].matches, &evidence.judged);
            Ok(Study { what_if: WhatIf::of(&evidence.dataset, &thresholds), bins, rule, evidence })
        });
        let study = study.filter(|study| study.rule == rule)?;
        self.curve
            .follow(&review.jobs, study.clone(), |study| Ok(rule_curve(&study.evidence, &study.what_if, study.rule)));
        self.flips.follow(&review.jobs, (study.clone(), review.draft[rule]), |(study, tried)| {
            let flips = study.what_if.flips(&study.evidence.dataset.sheet, study.rule, tried);
            Ok((study, flips))
        });
        Some(study)
    }

    /// The rule's words, the advice on it, and the whole policy's figures with the threshold where it is.
    fn describe(&self, area: Rect, review: &mut Review, rule: usize, advice: Option<&Advice>) -> Page {
        let (mut page, estimates) = (Page::within(area), review.estimates());
        let (about, room) = (&review.policy().rules[rule], page.width * if area.height > 20 { 3 } else { 1 });
        let name = format!("{} ({}): ", one_line(about.label(), 30), tier(about.tier));
        let words = one_line(&about.instructions, room.saturating_sub(name.len()));
        page.spans([Span::styled(name, BOLD), words.into()]);
        let reason = |advice: &Advice| one_line(&format!(": {}", advice.reason), room - 13);
        page.spans(advice.into_iter().flat_map(|advice| [action(advice.action, false), reason(advice).into()]));

        page.spans([Span::styled("In all: ", DIM)].into_iter().chain(self.blocks(rule)).chain({
            let (errors, style) =
                (estimates.as_ref().map(|all| &all.overall), theme::fading(review.derived.are_estimates_fresh()));
            let (wrong, missed) = (figure(errors.map(|all| all.false_blocks)), misses(errors));
            [Span::styled(format!(" · false {wrong} · misses {missed}"), style)]
        }));
        page
    }

    fn blocks(&self, rule: usize) -> [Span<'static>; 2] {
        let Some(latest) = self.flips.latest().filter(|latest| latest.0.rule == rule) else {
            return [super::PENDING.into(), Span::default()];
        };
        let (study, added, released) = (&latest.0, latest.1.added.len(), latest.1.released.len());
        let change = [(added, '+'), (released, '-')].into_iter().filter(|&(count, _)| count > 0);
        [
            Span::styled(format!("{} blocked", thousands(study.what_if.blocked() + added - released)), BOLD),
            Span::styled(change.map(|(count, sign)| format!(" ({sign}{})", thousands(count))).join(""), CAUTION),
        ]
    }
}

/// Without labels there is nothing to tell right blocks from wrong ones, so it shows just the blocks.
fn draw_curve(frame: &mut Frame<'_>, area: Rect, points: &[Point], tried: f64, has_labels: bool) {
    let line = |value: fn(&Point) -> f64, marker, style| {
        let points = points.iter().map(|point| (point.threshold, value(point))).collect();
        Series { points, marker, is_joined: true, style }
    };
    let (title, legend, mut series) = if has_labels {
        let legend =
            vec![Span::styled(" ⣀⣀ false blocks ", BAD.not_dim()), Span::styled(" •• misses ", ACCENT.not_dim())];
        let series = vec![line(|at| at.misses, Marker::Dot, ACCENT), line(|at| at.false_blocks, Marker::Braille, BAD)];
        ("Expected, by threshold", legend, series)
    } else {
        ("Blocks, by threshold", Vec::new(), vec![line(|at| at.blocked as f64, Marker::Braille, ACCENT)])
    };
    // Low thresholds can block most calls, which would flatten the part that matters.
    let near = series.iter().flat_map(|series| &series.points).filter(|(at, _)| *at >= tried.min(0.5) - 0.1);
    let top = plot::ceiling(near.map(|(_, value)| value * 1.2));
    series.iter_mut().for_each(|series| series.points.retain(|&(_, value)| value <= top));
    let upright = vec![(tried, 0.0), (tried, top)];
    series.insert(0, Series { points: upright, marker: Marker::Custom('│'), is_joined: true, style: CAUTION });
    plot::draw(frame, area, theme::panel(title).title_bottom(Line::from(legend)), &series, (1.0, top));
}
