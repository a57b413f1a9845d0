//! Is this policy ready to enforce?

use std::cmp::Reverse;

use anyhow::Result;
use itertools::Itertools;
use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::Color;
use ratatui::text::{Line, Span};
use ratatui::widgets::{Bar, BarChart};

use super::progress::{coverage, low_scorers, misses};
use super::{PENDING, figure};
use crate::engine::reporting::{Readiness, Severity};
use crate::model::text::{counted, thousands};
use crate::report::phrases;
use crate::stats::Estimates;
use crate::stats::figures::{By, Group, RecordedFigures, Scope, Totals, breakdown};
use crate::tui::jobs::{Derived, Shared};
use crate::tui::keys::bind;
use crate::tui::review::{Counted, Errand, Place, Review};
use crate::tui::screen::{Keys, Screen};
use crate::tui::theme::{self, ACCENT, BAD, BOLD, CAUTION, DIM, GOOD, PLAIN};
use crate::tui::widgets::table::{Grid, number, wide};
use crate::tui::widgets::{Cursor, Page};

/// The screens that do what a suggested command would.
const COMMANDS: [(&str, Place, &str); 3] = [
    ("dryfire review", Place::Label, "label some calls"),
    ("dryfire tune", Place::Proposal, "see the proposal"),
    ("dryfire fix", Place::Fixes, "fix the wrong blocks"),
];

#[derive(Default)]
pub struct Overview {
    scroll: Cursor,
    trend: Derived<Shared<Counted>, (Vec<Group>, RecordedFigures)>,
    readiness: Derived<(Shared<Counted>, Shared<Estimates>), Readiness>,
}

const KEYS: Keys<Overview> = &[
    bind("enter", "next step", "go to the most useful next step", |overview, review, _| {
        let next =
            overview.readiness.latest().and_then(|readiness| Some(screen_for(&readiness.next.as_ref()?.command)?.0));
        review.place = next.unwrap_or(Place::Rules);
    }),
    bind("b", "blocked calls", "list the calls that would be blocked", |_, review, _| {
        review.show_calls("verdict:blocked".into());
    }),
    bind("w", "worst rule", "open the worst rule", |_, review, _| {
        let (estimates, counted) = (review.estimates(), review.derived.counted.latest());
        let worst = counted.and_then(|counted| worst(&counted, estimates.as_deref()).first().copied());
        (review.place, review.errand) = (Place::Rules, worst.map(Errand::ShowRule));
    }),
];

impl Screen for Overview {
    fn keys(&self) -> Keys<Self> {
        KEYS
    }

    fn cursor(&mut self) -> &mut Cursor {
        &mut self.scroll
    }

    fn release(&mut self) {
        *self = Self::default();
    }

    fn draw(&mut self, frame: &mut Frame<'_>, area: Rect, review: &mut Review) {
        let Some(all) = review.derived.counted.latest() else {
            return frame.render_widget(theme::panel("Counting the blocks…"), area);
        };
        let (estimates, jobs) = (review.estimates(), &review.jobs);
        let trend = self.trend.follow(jobs, all.clone(), |all| {
            let (dataset, scope) = (&all.source.dataset, Scope::default());
            Ok((breakdown(dataset, &all.verdicts, &scope, By::Week), RecordedFigures::new(&dataset.traffic, &scope)))
        });
        if let Some(estimates) = estimates.clone().filter(|_| review.derived.are_estimates_fresh()) {
            self.readiness.follow(jobs, (all.clone(), estimates), |(all, estimates)| check(&all, &estimates));
        }
        let readiness = self.readiness.latest();

        let decision = decision(Page::within(area), readiness.as_deref());
        let split = Layout::horizontal([Constraint::Fill(5), Constraint::Fill(3)]);
        let recorded = trend.as_ref().map(|trend| &trend.1);
        let totals = totals(Page::within(split.split(area)[0]), &all, estimates.as_deref(), recorded);
        let heights = [decision.height(), totals.height().max(area.height / 4)].map(Constraint::Length);
        let [top, middle, bottom] = area.layout(&Layout::vertical([heights[0], heights[1], Constraint::Fill(1)]));
        let ([figures, weeks], [checks, rules]) = (middle.layout(&split), bottom.layout(&split));

        let style = theme::fading(review.derived.are_estimates_fresh() && self.readiness.fresh().is_some());
        decision.show(frame, top, theme::panel("Is this policy ready to enforce?").style(style));
        let style = theme::fading(review.derived.counted.fresh().is_some());
        totals.show(frame, figures, theme::panel(&span(&all.figures.overall)).style(style));
        draw_trend(frame, weeks, trend.as_ref().map(|trend| &trend.0[..]));
        let page = checklist(Page::within(checks), readiness.as_deref());
        page.draw(frame, checks, theme::panel("On the day of the switch"), &mut self.scroll);
        draw_worst(frame, rules, &all, estimates.as_deref());
    }
}

fn check(counted: &Counted, estimates: &Estimates) -> Result<Readiness> {
    let (workspace, dataset) = (&counted.source.workspace, &counted.source.dataset);
    let mut readiness = Readiness::new(workspace, dataset, &counted.verdicts, &counted.figures, Some(estimates));
    readiness.check_environment(workspace)?;
    Ok(readiness)
}

fn screen_for(command: &str) -> Option<(Place, &'static str)> {
    COMMANDS.iter().find(|(start, ..)| command.starts_with(start)).map(|&(_, place, purpose)| (place, purpose))
}

fn decision(mut page: Page, readiness: Option<&Readiness>) -> Page {
    let Some(readiness) = readiness else {
        page.text(&format!("{PENDING}\n"), DIM);
        return page;
    };
    let (mark, style) = if readiness.is_ready() { ("✓ ", GOOD) } else { ("✗ ", BAD) };
    page.beside(Span::styled(mark, style.bold()), [Span::styled(&readiness.decision, BOLD)]);
    if let Some(next) = &readiness.next {
        let how = screen_for(&next.command)
            .map_or(format!("Run {}", next.command), |(_, purpose)| format!("Press enter to {purpose}."));
        page.beside(Span::styled("→ ", ACCENT), [format!("{}. ", next.purpose).into(), Span::styled(how, ACCENT)]);
    }
    page
}

fn span(totals: &Totals) -> String {
    let days = totals.first_call.zip(totals.last_call);
    let days = days.map(|(first, last)| format!(", {} to {}", first.format("%b %-d %Y"), last.format("%b %-d %Y")));
    counted(totals.calls, "call") + &days.unwrap_or_default()
}

fn totals(mut page: Page, all: &Counted, estimates: Option<&Estimates>, recorded: Option<&RecordedFigures>) -> Page {
    let (totals, dataset) = (&all.figures.overall, &all.source.dataset);
    if let Some(recorded) = recorded.filter(|recorded| recorded.verdicts > 0) {
        let (flagged, verdicts) = (thousands(recorded.flagged), thousands(recorded.verdicts));
        page.field("Real gate", [format!("flagged {flagged} of the {verdicts} it judged").into()]);
    }
    let rate = format!(" · {} per 1,000 calls", phrases::rate(totals.blocks_per_1000));
    let incomplete = if dataset.policy.missing_defaults.is_empty() { "" } else { " · incomplete" };
    page.field(
        "Blocked",
        [Span::styled(thousands(totals.blocked), BOLD), rate.into(), Span::styled(incomplete, CAUTION)],
    );
    if let Some(total) = totals.blocked_in_all_traffic {
        page.field("Scaled up", [format!("{} from a weighted sample", phrases::total(total)).into()]);
    }
    let shares = [(totals.hit.people, totals.people, "person"), (totals.hit.sessions, totals.sessions, "session")];
    let known = shares.into_iter().filter(|&(_, of, _)| of > 0);
    let hit = known.map(|(hit, of, noun)| format!("{} of {}", thousands(hit), counted(of, noun))).join(", ");
    page.field("Hit", [if hit.is_empty() { "unknown".into() } else { hit.into() }]);
    if totals.unavailable + totals.not_scored > 0 {
        let (unavailable, not_scored) = (thousands(totals.unavailable), thousands(totals.not_scored));
        page.field("Unjudged", [Span::styled(format!("{unavailable} unavailable, {not_scored} not scored"), CAUTION)]);
    }
    let overall = estimates.map(|estimates| &estimates.overall);
    let share = overall.and_then(|all| all.wrong_share).map(|share| format!(" · {}", phrases::share(Some(share))));
    let wrong = Span::styled(figure(overall.map(|all| all.false_blocks)), BOLD);
    page.field("False blocks", [wrong, share.unwrap_or_default().into()]);
    page.field("Misses", [Span::styled(misses(overall), BOLD), low_scorers(overall).into()]);
    page.field("Labels", [estimates.map_or(PENDING.into(), |estimates| coverage(&estimates.coverage)).into()]);
    page.field("Classifier", [dataset.classifier.to_string().into()]);
    page
}

fn checklist(mut page: Page, readiness: Option<&Readiness>) -> Page {
    let Some(readiness) = readiness else { return page };
    for check in &readiness.checks {
        let (mark, style) = match check.severity {
            Severity::Blocker => (Span::styled("✗ ", BAD), BOLD),
            Severity::Warning => (Span::styled("! ", CAUTION), BOLD),
            Severity::Ok => (Span::styled("✓ ", GOOD), PLAIN),
        };
        let how = check.command.as_ref().map(|command| match screen_for(command) {
            Some((place, purpose)) => format!(" Press {} to {purpose}.", place as usize + 1),
            None => format!(" Run {command}"),
        });
        let detail = format!(". {}", check.detail).trim_end().to_owned();
        page.beside(
            mark,
            [
                Span::styled(&check.title, style),
                Span::styled(detail, DIM),
                Span::styled(how.unwrap_or_default(), ACCENT),
            ],
        );
    }
    if let Some(pilot) = &readiness.pilot {
        page.beside(Span::styled("→ ", ACCENT), [pilot.to_string().into()]);
    }
    page
}

fn draw_trend(frame: &mut Frame<'_>, area: Rect, weeks: Option<&[Group]>) {
    const NARROWEST_BAR: u16 = 3;
    let (block, room) = (theme::panel("Blocks per 1,000, weekly"), area.width.saturating_sub(3));
    let Some(weeks) = weeks else { return frame.render_widget(block, area) };
    let weeks = weeks.iter().filter_map(|week| Some((week.name.as_deref()?, week.blocks_per_1000?))).collect_vec();
    let weeks = &weeks[weeks.len().saturating_sub((room / (NARROWEST_BAR + 1)).into())..];
    let (Some((first, _)), Some((last, _))) = (weeks.first(), weeks.last()) else {
        return frame.render_widget(block.title_bottom(theme::aside("no dated calls")), area);
    };
    let block = block.title_bottom(theme::aside(&[first, last].iter().dedup().join(" to ")));
    let width = (room / weeks.len() as u16).saturating_sub(1).min(10);
    let bars = weeks.iter().map(|&(_, rate)| {
        let shown = Some(phrases::rate(Some(rate))).filter(|text| text.len() <= width.into());
        let label = Line::styled(shown.unwrap_or_else(|| format!("{:.0}", rate.min(999.0))), PLAIN.fg(Color::Reset));
        Bar::with_label(label, (rate * 1000.0) as u64).text_value("")
    });
    frame.render_widget(BarChart::new(bars.collect_vec()).bar_width(width).bar_style(ACCENT).block(block), area);
}

/// The rules that block, by false blocks where those are known and then by blocks.
fn worst(counted: &Counted, estimates: Option<&Estimates>) -> Vec<usize> {
    let wrong = |rule: usize| estimates?.rules[rule].false_blocks.map(|wrong| wrong.estimate.unwrap_or(wrong.low));
    let rules = &counted.figures.rules;
    let blocking = rules.iter().positions(|rule| rule.blocked > 0);
    blocking.sorted_by_key(|&rule| Reverse((wrong(rule).unwrap_or(0.0).round() as u64, rules[rule].blocked))).collect()
}

fn draw_worst(frame: &mut Frame<'_>, area: Rect, counted: &Counted, estimates: Option<&Estimates>) {
    let worst = worst(counted, estimates);
    let columns =
        [wide("rule", 1), number("blocks", 6), number("false blocks", 15).from(44), number("sessions", 8).from(64)];
    Grid { block: theme::panel("Worst rules"), columns, count: worst.len() }.draw(frame, area, None, |index| {
        let (rule, wrong) =
            (&counted.figures.rules[worst[index]], estimates.map(|all| all.rules[worst[index]].false_blocks));
        [rule.id.clone(), thousands(rule.blocked), figure(wrong), thousands(rule.sessions_hit)].map(Span::raw)
    });
}
