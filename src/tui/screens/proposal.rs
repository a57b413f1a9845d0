//! Accepting or rejecting each proposed threshold, certifying what was accepted, and applying it.

use anyhow::Result;
use itertools::Itertools;
use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::symbols::Marker;
use ratatui::text::Span;

use super::progress::misses;
use super::rules::action;
use super::{PENDING, figure, intervals, threshold};
use crate::engine::reporting::subject;
use crate::model::text::{counted, thousands};
use crate::stats::Evidence;
use crate::tui::jobs::{Derived, Shared};
use crate::tui::keys::bind;
use crate::tui::review::{Errand, Place, Review, Source};
use crate::tui::screen::{Asker, Keys, Screen};
use crate::tui::theme::{self, ACCENT, BAD, CAUTION, DIM, GOOD, PLAIN, PROPOSED};
use crate::tui::widgets::glyphs::one_line;
use crate::tui::widgets::plot::{self, Series};
use crate::tui::widgets::table::{Grid, number, text, wide};
use crate::tui::widgets::{Cursor, Dialog, Page};
use crate::tune::{Certification, Goal, MISS_COSTS, Proposal, TradeOff, trade_off};

/// Some thresholds with their evidence, and the labelled violations that they release, each in a line.
struct Described {
    proposal: Proposal,
    violations: Vec<String>,
}

type Describing = Derived<(Shared<Evidence>, Goal, Vec<f64>), Described>;

#[derive(Default)]
pub struct Proposing {
    cursor: Cursor,
    /// The rules that the proposal or the reviewer would change.
    listed: Vec<usize>,
    is_confirming: bool,
    scroll: Cursor,
    proposed: Describing,
    accepted: Describing,
    curve: Derived<Shared<Evidence>, Vec<TradeOff>>,
    patch: Derived<(Shared<Source>, Vec<f64>), String>,
}

const KEYS: Keys<Proposing> = &[
    bind("space", "accept", "accept this rule's proposed threshold, or reject it", Proposing::toggle),
    bind("a", "all", "accept every proposed threshold", |_, review, _| {
        review.derived.fresh_proposal().into_iter().for_each(|proposed| review.draft.clone_from(&proposed));
    }),
    bind("c", "certify", "label a fresh draw of the calls that flip, for an exact bound", Proposing::certify),
    bind("enter", "apply", "see the change to the policy file, and then save it", |screen, review, _| {
        (screen.is_confirming, screen.scroll) = (has_accepted(review), Cursor::default());
    }),
    bind("← - h", "miss cost", "a miss costs less: block less", |_, review, _| {
        let cost = &mut review.settings.goal.miss_cost;
        *cost = MISS_COSTS.into_iter().rfind(|other| other < cost).unwrap_or(*cost);
    }),
    bind("→ + l", "miss cost", "a miss costs more: block more", |_, review, _| {
        let cost = &mut review.settings.goal.miss_cost;
        *cost = MISS_COSTS.into_iter().find(|other| other > cost).unwrap_or(*cost);
    }),
    bind("f", "flips", "list the calls that the accepted thresholds flip", |_, review, _| {
        if has_accepted(review) {
            review.show_calls("verdict:changed".into());
        }
    }),
    bind("n", "none", "reject them all", |_, review, _| review.draft = review.policy().thresholds()),
];

const CONFIRMING_KEYS: Keys<Proposing> = &[
    bind("y", "save", "write the policy file, and update the verdicts", |screen, review, _| {
        if let Some(accepted) = screen.patch.fresh().and(screen.accepted.fresh()) {
            let proposal = accepted.proposal.clone();
            review.apply(move |workspace, dataset| workspace.apply_proposal(dataset, &proposal));
            screen.is_confirming = false;
        }
    }),
    bind("esc n", "back", "save nothing", |screen, _, _| screen.is_confirming = false),
];

impl Screen for Proposing {
    fn keys(&self) -> Keys<Self> {
        if self.is_confirming { CONFIRMING_KEYS } else { KEYS }
    }

    fn cursor(&mut self) -> &mut Cursor {
        if self.is_confirming { &mut self.scroll } else { &mut self.cursor }
    }

    fn release(&mut self) {
        *self = Self::default();
    }

    fn draw(&mut self, frame: &mut Frame<'_>, area: Rect, review: &mut Review) {
        let proposed = review.proposed();
        self.follow(review);
        if self.is_confirming {
            return self.draw_patch(frame, area, review);
        }
        let saved = review.policy().thresholds();
        let differs = |rule: usize| {
            review.draft[rule] != saved[rule] || proposed.as_ref().is_some_and(|all| all[rule] != saved[rule])
        };
        self.listed = (0..saved.len()).filter(|&rule| differs(rule)).collect();

        let mut notes = Page::within(area);
        self.write_notes(&mut notes, review, if area.height < 30 { 1 } else { 8 });
        let effect = Constraint::Length((area.height / 3).max(7));
        let [top, middle, bottom] =
            area.layout(&Layout::vertical([Constraint::Min(4), effect, Constraint::Max(notes.height())]));
        let curve = Constraint::Percentage(if area.width < 120 { 30 } else { 50 });
        let [left, right] = middle.layout(&Layout::horizontal([Constraint::Min(56), curve]));
        self.draw_rules(frame, top, review, proposed.as_ref().map(|all| all.as_slice()));
        self.draw_effect(frame, left, review);
        self.draw_curve(frame, right, review);
        notes.show(frame, bottom, theme::panel("Evidence").style(theme::fading(self.accepted.fresh().is_some())));
    }
}

impl Proposing {
    fn follow(&mut self, review: &Review) {
        let Some(evidence) = review.derived.fresh_evidence() else { return };
        let describing = [
            (&mut self.accepted, Some(review.draft.clone())),
            (&mut self.proposed, review.derived.fresh_proposal().map(|all| all.to_vec())),
        ];
        for (described, thresholds) in describing {
            let (source, Some(thresholds)) = (review.source.clone(), thresholds) else { return };
            described.follow(&review.jobs, (evidence.clone(), review.settings.goal, thresholds), move |input| {
                describe(&source, input)
            });
        }
        self.curve.follow(&review.jobs, evidence, |evidence| Ok(trade_off(&evidence)));
    }

    fn toggle(&mut self, review: &mut Review, _: &mut Asker<Self>) {
        let Some((&rule, proposed)) = self.listed.get(self.cursor.at).zip(review.derived.fresh_proposal()) else {
            return;
        };
        let saved = review.policy().rules[rule].threshold();
        review.draft[rule] = if review.draft[rule] == saved { proposed[rule] } else { saved };
    }

    fn certify(&mut self, review: &mut Review, asker: &mut Asker<Self>) {
        let start =
            |review: &mut Review, labels| (review.place, review.errand) = (Place::Label, Some(Errand::Certify(labels)));
        let Some(accepted) = self.accepted.fresh().filter(|_| has_accepted(review)) else { return };
        let choices = match &accepted.proposal.certification {
            Certification::Waiting { .. } => return start(review, 0),
            Certification::Uncertified { plans, .. } if !plans.is_empty() => {
                plans.iter().map(|plan| (counted(plan.labels, "label"), format!("expect: {}", plan.bounds))).collect()
            }
            Certification::Certified { .. } => vec![(counted(50, "label"), "more, for a tighter bound".to_owned())],
            other => return review.say(other.to_string()),
        };
        asker.ask(Dialog::choosing("How strong a certificate?", choices), move |_, review, _, choice| {
            choice
                .split(' ')
                .next()
                .and_then(|count| count.parse().ok())
                .into_iter()
                .for_each(|labels| start(review, labels));
        });
    }

    fn draw_rules(&mut self, frame: &mut Frame<'_>, area: Rect, review: &Review, proposed: Option<&[f64]>) {
        let aim = format!("a miss costs as much as {} false blocks", review.settings.goal.miss_cost);
        let block = theme::panel("Thresholds").title(theme::aside(&aim));
        if self.listed.is_empty() && proposed.is_some() {
            let mut page = Page::within(area);
            match review.derived.evidence.latest().is_some_and(|evidence| evidence.judged.is_empty()) {
                true => page.text("A rule without evidence keeps its threshold. Press 3 and label some calls.", PLAIN),
                false => page.text("The labels give no reason to move a threshold. Press 6 for other fixes.", PLAIN),
            }
            return page.show(frame, area, block);
        }
        let columns = [
            text("", 3),
            wide("rule", 1),
            number("saved", 5),
            number("proposed", 8),
            number("accepted", 8),
            number("labels", 6),
            text("advice", 13).from(70),
            wide("at the proposed threshold", 3).from(120),
        ];
        let described = self.proposed.latest();
        Grid { block, columns, count: self.listed.len() }.draw(frame, area, Some(&mut self.cursor), |index| {
            let at = self.listed[index];
            let (rule, about) =
                (&review.policy().rules[at], described.as_ref().and_then(|all| all.proposal.rules.get(at)));
            let is_accepted = review.draft[at] != rule.threshold();
            [
                if is_accepted { Span::styled("[✓]", GOOD) } else { Span::raw("[ ]") },
                Span::raw(&rule.id),
                Span::raw(threshold(rule.threshold())),
                Span::styled(proposed.map(|all| threshold(all[at])).unwrap_or_default(), PROPOSED),
                Span::styled(if is_accepted { threshold(review.draft[at]) } else { String::new() }, CAUTION),
                Span::raw(about.map(|about| thousands(about.labels)).unwrap_or_default()),
                about.map(|about| action(about.advice.action, false)).unwrap_or_default(),
                Span::styled(about.map_or("", |about| &about.advice.reason), DIM),
            ]
        });
    }

    fn draw_effect(&self, frame: &mut Frame<'_>, area: Rect, review: &Review) {
        let (proposed, accepted) = (self.proposed.latest(), self.accepted.latest());
        let is_proposed_fresh = self.proposed.fresh().and(review.derived.fresh_proposal()).is_some();
        let rows = [
            ("saved", accepted.as_ref().map(|all| &all.proposal.before), PLAIN),
            (
                "proposed",
                proposed.as_ref().map(|all| &all.proposal.after),
                PROPOSED.patch(theme::fading(is_proposed_fresh)),
            ),
            (
                "accepted",
                accepted.as_ref().map(|all| &all.proposal.after),
                CAUTION.patch(theme::fading(self.accepted.fresh().is_some())),
            ),
        ];
        let basis = rows[0].1.map_or(PENDING, |estimates| estimates.coverage.basis.describe());
        let block = theme::panel("Effect").title(theme::aside(&format!("{basis} · {}", intervals(review))));
        let columns = [text("", 8), number("blocks", 6), wide("false blocks", 2), wide("misses", 3)];
        Grid { block, columns, count: rows.len() }.draw(frame, area, None, |index| {
            let (name, errors, style) =
                (rows[index].0, rows[index].1.map(|all| all.under(review.policy().on_error)), rows[index].2);
            let blocked = errors.map(|errors| thousands(errors.blocked)).unwrap_or_default();
            let (wrong, missed) = (figure(errors.map(|all| all.false_blocks)), misses(errors));
            [name.to_owned(), blocked, wrong, missed].map(|cell| Span::styled(cell, style))
        });
    }

    fn draw_curve(&self, frame: &mut Frame<'_>, area: Rect, review: &Review) {
        let (title, axes) = match area.width {
            ..60 => ("Trade-off", "↑ misses → false"),
            _ => ("The trade-off that the model expects", "↑ misses → false blocks ◆ at this miss cost"),
        };
        let block = theme::panel(title).title_bottom(theme::aside(axes));
        let has_labels = review.derived.evidence.latest().is_some_and(|evidence| !evidence.judged.is_empty());
        let Some(curve) = self.curve.latest().filter(|_| has_labels) else { return frame.render_widget(block, area) };
        let place = |point: &TradeOff| (point.false_blocks, point.misses);
        let points = curve.iter().map(place).collect_vec();
        let ends =
            (plot::ceiling(points.iter().map(|point| point.0)), plot::ceiling(points.iter().map(|point| point.1)));
        let chosen =
            curve.iter().filter(|point| point.miss_cost == review.settings.goal.miss_cost).map(place).collect();
        let series = [
            Series { points, marker: Marker::Braille, is_joined: true, style: ACCENT },
            Series { points: chosen, marker: Marker::Custom('◆'), is_joined: false, style: PROPOSED },
        ];
        plot::draw(frame, area, block, &series, ends);
    }

    /// What speaks for and against the accepted thresholds, or the proposed ones until some are accepted.
    fn write_notes(&self, page: &mut Page, review: &mut Review, most_violations: usize) {
        review.warning().iter().flat_map(|warning| warning.as_deref()).for_each(|warning| page.text(warning, CAUTION));
        let described = if review.moved().next().is_some() { &self.accepted } else { &self.proposed };
        let Some(described) = described.latest() else { return page.text(PENDING, DIM) };
        let Described { proposal, violations } = &*described;
        let is_certified = matches!(proposal.certification, Certification::Certified { .. });
        page.text(&proposal.certification.to_string(), if is_certified { GOOD.bold() } else { PLAIN });
        proposal.budgets.iter().for_each(|budget| page.text(&budget.to_string(), PLAIN));
        // A change whose calls all have labels has just said as much.
        let is_said = matches!(&proposal.certification, Certification::Uncertified { plans, .. } if plans.is_empty());
        if !violations.is_empty() || !(proposal.flips.is_empty() || is_said) {
            let (added, released) =
                (counted(proposal.flips.added.len(), "block"), thousands(proposal.flips.released.len()));
            let style = if violations.is_empty() { PLAIN } else { BAD.bold() };
            let violations = Span::styled(counted(proposal.released_violations.len(), "labelled violation"), style);
            page.spans([
                format!("It adds {added} and releases {released}, with ").into(),
                violations,
                " among those.".into(),
            ]);
        }
        for violation in violations.iter().take(most_violations) {
            page.beside(Span::styled("✗ ", BAD), [one_line(violation, page.width - 2).into()]);
        }
    }

    fn draw_patch(&mut self, frame: &mut Frame<'_>, area: Rect, review: &mut Review) {
        self.patch.follow(&review.jobs, (review.source.clone(), review.draft.clone()), |(source, thresholds)| {
            source.workspace.patch(&source.workspace.thresholds_document(&source.dataset, &thresholds)?)
        });
        let mut page = Page::within(area);
        self.write_notes(&mut page, review, usize::MAX);
        page.gap();
        self.patch.fresh().iter().for_each(|patch| page.patch(patch));
        let title = one_line(&format!("Save this to {}?", review.source.workspace.policy_name()), page.width);
        page.draw(frame, area, theme::panel(&title), &mut self.scroll);
    }
}

fn has_accepted(review: &mut Review) -> bool {
    let has_accepted = review.moved().next().is_some();
    if !has_accepted {
        review.say("Nothing is accepted yet. Space accepts one threshold, and a accepts all.");
    }
    has_accepted
}

fn describe(source: &Source, (evidence, goal, thresholds): (Shared<Evidence>, Goal, Vec<f64>)) -> Result<Described> {
    const MOST_VIOLATIONS: usize = 100;
    let proposal = Proposal::new(&evidence, &goal, thresholds, &source.workspace.frozen()?);
    let rows = &proposal.released_violations[..proposal.released_violations.len().min(MOST_VIOLATIONS)];
    let calls = source.workspace.store().calls(rows)?;
    Ok(Described { proposal, violations: calls.iter().map(|call| one_line(&subject(&call.step), 300)).collect() })
}
