//! Every rule's figures and advice, and moving the chosen rule's threshold.

use itertools::Itertools;
use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::text::Span;
use strum::{Display, VariantArray};

use super::rule::RuleView;
use super::{PENDING, figure, intervals, threshold};
use crate::engine::finding::term;
use crate::model::text::thousands;
use crate::policy::{Sheet, Tier};
use crate::report::phrases;
use crate::stats::figures::RuleFigures;
use crate::stats::{Estimates, Evidence, Figure};
use crate::tui::jobs::{Derived, Shared};
use crate::tui::keys::bind;
use crate::tui::review::Review;
use crate::tui::screen::{Keys, Screen};
use crate::tui::theme::{self, BAD, CAUTION, DIM, GOOD, PLAIN, PROPOSED};
use crate::tui::widgets::Cursor;
use crate::tui::widgets::table::{Grid, number, text, wide};
use crate::tune::{Action, Advice, advise, is_tunable};

type AdviceInputs = (Shared<Evidence>, Shared<Estimates>, f64);

const TALLEST_CHARTS: u16 = 28;

#[derive(Clone, Copy, Default, PartialEq, Eq, Display, VariantArray)]
#[strum(serialize_all = "lowercase")]
enum Sort {
    #[default]
    Blocks,
    #[strum(to_string = "false blocks")]
    FalseBlocks,
    Misses,
    Fires,
    Name,
    #[strum(to_string = "place in the policy")]
    Policy,
}

#[derive(Default)]
pub struct Rules {
    cursor: Cursor,
    sort: Sort,
    is_reversed: bool,
    /// Sorted only on request, so that a rule does not jump about while its threshold moves.
    order: Vec<usize>,
    is_sorted: bool,
    wanted: Option<usize>,
    advice: Derived<AdviceInputs, Vec<Option<Advice>>>,
    view: RuleView,
}

const KEYS: Keys<Rules> = &[
    bind("← h", "threshold", "lower the threshold by 0.01", |rules, review, _| rules.step(review, -1.0)),
    bind("→ l", "threshold", "raise it by 0.01", |rules, review, _| rules.step(review, 1.0)),
    bind("shift-← [", "", "lower it by 0.05", |rules, review, _| rules.step(review, -5.0)),
    bind("shift-→ ]", "", "raise it by 0.05", |rules, review, _| rules.step(review, 5.0)),
    bind("f", "flips", "list the calls that the move flips", |rules, review, _| match review.moved().count() {
        0 => review.say("No threshold has moved. Move one with ← and →, or press p for the proposed one."),
        _ => rules.list(review, " verdict:changed"),
    }),
    bind("enter", "calls", "list this rule's calls, highest score first", |rules, review, _| rules.list(review, "")),
    bind("p", "proposed", "take the proposed threshold", |rules, review, _| {
        if let Some((rule, proposed)) = rules.chosen().zip(review.derived.fresh_proposal()) {
            review.draft[rule] = proposed[rule];
        }
    }),
    bind("s", "sort", "sort by the next column", |rules, _, _| {
        rules.sort = Sort::VARIANTS[(rules.sort as usize + 1) % Sort::VARIANTS.len()];
        (rules.is_sorted, rules.is_reversed, rules.cursor.at) = (false, false, 0);
    }),
    bind("S", "", "reverse the order", |rules, _, _| {
        (rules.is_sorted, rules.is_reversed, rules.cursor.at) = (false, !rules.is_reversed, 0);
    }),
    bind("u", "reset", "go back to the saved threshold", |rules, review, _| {
        rules.chosen().into_iter().for_each(|rule| review.draft[rule] = review.policy().rules[rule].threshold());
    }),
];

impl Screen for Rules {
    fn keys(&self) -> Keys<Self> {
        KEYS
    }

    fn cursor(&mut self) -> &mut Cursor {
        &mut self.cursor
    }

    fn release(&mut self) {
        (self.advice, self.view) = Default::default();
    }

    fn draw(&mut self, frame: &mut Frame<'_>, area: Rect, review: &mut Review) {
        if self.order.len() != review.draft.len() {
            self.release();
            (self.order, self.is_sorted) = (Vec::new(), false);
        }
        let Some(counted) = review.derived.counted.latest() else {
            return frame.render_widget(theme::panel("Rules"), area);
        };
        let estimates = review.estimates();
        if let Some((evidence, estimates)) = review.derived.fresh_evidence().zip(estimates.clone()) {
            let input = (evidence, estimates, review.settings.goal.miss_cost);
            self.advice
                .follow(&review.jobs, input, |(evidence, estimates, cost)| Ok(advise(&evidence, &estimates, cost)));
        }
        self.arrange(&counted.figures.rules, estimates.as_deref());
        let table = (self.order.len() + 3).min((area.height * 2 / 5).into()) as u16;
        let charts = Constraint::Length((area.height - table).min(TALLEST_CHARTS));
        let [top, bottom] = area.layout(&Layout::vertical([Constraint::Fill(1), charts]));
        self.draw_table(frame, top, review, &counted.figures.rules);
        if let Some(rule) = self.chosen() {
            let advice = self.advice.latest();
            self.view.draw(frame, bottom, review, rule, advice.as_ref().and_then(|all| all.get(rule)?.as_ref()));
        }
    }
}

impl Rules {
    pub fn choose(&mut self, rule: usize) {
        self.wanted = Some(rule);
    }

    fn chosen(&self) -> Option<usize> {
        self.order.get(self.cursor.at).copied()
    }

    fn draw_table(&mut self, frame: &mut Frame<'_>, area: Rect, review: &mut Review, rules: &[RuleFigures]) {
        let (estimates, proposed, advice) = (review.estimates(), review.proposed(), self.advice.latest());
        let is_narrow = area.width < 100;
        let columns = [
            wide("rule", 1),
            text("tier", 5).from(106),
            number("thr.", 5),
            number("proposed", 8).from(116),
            number("fires", 7).from(130),
            number("blocks", 11),
            number("only it", 7).from(160),
            number("cleared", 7).from(160),
            number("sessions", 8).from(140),
            number("false blocks", if is_narrow { 14 } else { 20 }),
            number("share wrong", 15).from(180),
            number("misses", if is_narrow { 11 } else { 18 }).from(74),
            text("advice", if is_narrow { 7 } else { 13 }),
        ];
        let block = theme::panel("Rules").title(theme::aside(&format!("by {} · {}", self.sort, intervals(review))));
        let fading = theme::fading(review.derived.are_estimates_fresh());
        Grid { block, columns, count: self.order.len() }.draw(frame, area, Some(&mut self.cursor), |index| {
            let at = self.order[index];
            let (rule, saved) = (&rules[at], review.policy().rules[at].threshold());
            let errors = estimates.as_ref().map(|all| &all.rules[at]);
            let estimate = |text: String| match &*text {
                _ if !rule.tier.denies() => Span::default(),
                "unknown" => Span::styled(text, DIM),
                _ => Span::styled(text, fading),
            };
            let count = |count: Option<usize>| Span::raw(count.map(thousands).unwrap_or_default());
            let proposed = proposed.as_ref().map(|all| all[at]).filter(|&proposed| proposed != saved);
            [
                Span::raw(&rule.id),
                Span::styled(tier(rule.tier), DIM),
                match review.draft[at] {
                    tried if tried == saved => Span::raw(threshold(tried)),
                    tried => Span::styled(format!("*{}", threshold(tried)), CAUTION),
                },
                Span::styled(proposed.map(threshold).unwrap_or_default(), PROPOSED),
                count(rule.fires),
                match rule.lets_through {
                    _ if !rule.covered && rule.blocked == 0 => Span::styled("not covered", CAUTION),
                    Some(calls) => Span::raw(format!("clears {}", thousands(calls))),
                    None => count(Some(rule.blocked)),
                },
                count(rule.only_this_rule),
                count(rule.cleared_by_allow.zip(rule.cleared_by_consent).map(|(allow, consent)| allow + consent)),
                count(Some(rule.sessions_hit)),
                estimate(figure(errors.map(|errors| errors.false_blocks))),
                estimate(errors.map_or(PENDING.into(), |errors| phrases::share(errors.wrong_share))),
                estimate(figure(errors.map(|errors| errors.misses))),
                advice
                    .as_ref()
                    .and_then(|all| Some(action(all.get(at)?.as_ref()?.action, is_narrow)))
                    .unwrap_or_default(),
            ]
        });
    }

    fn arrange(&mut self, rules: &[RuleFigures], estimates: Option<&Estimates>) {
        if !self.is_sorted {
            let size = |figure: Option<Figure>| figure.map_or(-1.0, |figure| figure.estimate.unwrap_or(figure.low));
            let weight = |rule: usize| match self.sort {
                Sort::Blocks => rules[rule].blocked as f64,
                Sort::FalseBlocks => size(estimates.and_then(|all| all.rules[rule].false_blocks)),
                Sort::Misses => size(estimates.and_then(|all| all.rules[rule].misses)),
                Sort::Fires => rules[rule].fires.map_or(-1.0, |fires| fires as f64),
                Sort::Name | Sort::Policy => 0.0,
            };
            let name = |rule: usize| (self.sort == Sort::Name).then_some(&rules[rule].id);
            let order = |&a: &usize, &b: &usize| weight(b).total_cmp(&weight(a)).then(name(a).cmp(&name(b)));
            self.order = (0..rules.len()).sorted_by(order).collect();
            if self.is_reversed {
                self.order.reverse();
            }
            self.is_sorted = estimates.is_some() || !matches!(self.sort, Sort::FalseBlocks | Sort::Misses);
        }
        if let Some(index) = self.wanted.take().and_then(|wanted| self.order.iter().position(|&rule| rule == wanted)) {
            self.cursor.at = index;
        }
    }

    fn step(&self, review: &mut Review, hundredths: f64) {
        let Some(rule) = self.chosen() else { return };
        if !is_tunable(&review.source.dataset, rule) {
            return review.say("This threshold cannot be tuned: the rule is built in, or has no scores.");
        }
        let lowest = Sheet::FLOOR.min(review.policy().rules[rule].threshold());
        review.draft[rule] = (((review.draft[rule] * 100.0).round() + hundredths) / 100.0).clamp(lowest, 1.0);
    }

    fn list(&self, review: &mut Review, filter: &str) {
        if let Some(rule) = self.chosen() {
            review.show_calls(term("rule", &review.policy().rules[rule].id) + filter);
        }
    }
}

pub fn tier(tier: Tier) -> &'static str {
    match tier {
        Tier::HardDeny => "hard",
        Tier::SoftDeny => "soft",
        Tier::Allow => "allow",
    }
}

pub fn action(action: Action, is_short: bool) -> Span<'static> {
    match action {
        Action::Enforce => Span::styled(action.to_string(), GOOD),
        Action::KeepAuditing => Span::styled(if is_short { "audit".into() } else { action.to_string() }, PLAIN),
        Action::Reword => Span::styled(action.to_string(), CAUTION),
        Action::Drop => Span::styled(action.to_string(), BAD),
    }
}
