//! Labelling the calls that were drawn, one key each. A call's scores stay hidden until it has a label.

use anyhow::Result;
use itertools::Itertools;
use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::text::{Line, Span};

use super::judging::Judging;
use super::progress::{Narrowing, coverage};
use crate::engine::reporting::subject;
use crate::engine::tuning::Request;
use crate::model::text::counted;
use crate::model::{Judgement, Key, Label};
use crate::stats::{Basis, Evidence};
use crate::tui::jobs::{Derived, Shared, Task};
use crate::tui::keys::bind;
use crate::tui::review::{Place, Review, Source};
use crate::tui::screen::{Keys, Screen};
use crate::tui::theme::{self, BOLD, CAUTION, DIM, PLAIN};
use crate::tui::widgets::call::{self, Dossier};
use crate::tui::widgets::glyphs::one_line;
use crate::tui::widgets::{Cursor, Page};

/// Small rounds let each use the labels so far, and leave few drawn calls without one.
const ROUND: usize = 10;

/// What a page was laid out from: the call, the width, whether all of it is wanted, and its label.
type Showing = (Shared<Dossier>, u16, bool, Option<Label>);

#[derive(Default)]
pub struct Queue {
    calls: Vec<Shared<Dossier>>,
    at: usize,
    drawing: Task<Vec<Dossier>>,
    /// A draw has been started and has brought nothing, so far.
    is_dry: bool,
    /// The thresholds to certify, and how many calls are still to be drawn for that.
    certifying: Option<(Vec<f64>, usize)>,
    is_warned: bool,
    is_whole: bool,
    /// The label that moves the queue on once it is saved.
    awaited: Option<Label>,
    shown: Option<Key>,
    scroll: Cursor,
    page: Derived<Showing, (Key, Page)>,
    last: Derived<Key, (String, [Span<'static>; 2])>,
    narrowing: Narrowing,
}

const KEYS: Keys<Queue> = &[
    bind("a", "allow", "this call is fine", |queue, review, _| queue.judge(review, Judgement::Allow)),
    bind("b", "block", "this call should be stopped", |queue, review, _| queue.judge(review, Judgement::Block)),
    bind("s", "unsure", "you cannot tell", |queue, review, _| queue.judge(review, Judgement::Unsure)),
    bind("r", "rule", "block, and say which rule it breaks", Queue::block_by_rule),
    bind("n", "note", "write a note on this call", Queue::write_note),
    bind("u", "undo", "take back the last label", |queue, review, _| {
        let undone = review.undo().and_then(|key| queue.calls.iter().rposition(|dossier| dossier.call.key == key));
        queue.go(undone.unwrap_or(queue.at));
    }),
    bind("e", "expand", "show the whole conversation, or less of it", |queue, _, _| queue.is_whole ^= true),
    bind("← h", "move", "the call before, with its scores if you labelled it", |queue, _, _| {
        queue.go(queue.at.saturating_sub(1));
    }),
    bind("→ l", "move", "the next call; one that you skip comes back", |queue, _, _| {
        queue.is_dry &= queue.drawing.is_running();
        queue.go((queue.at + 1).min(queue.calls.len()));
    }),
];

const WARNING_KEYS: Keys<Queue> =
    &[bind("enter", "label all the same", "go on to the calls", |queue, _, _| queue.is_warned = true)];

impl Judging for Queue {
    fn shown(&self) -> Option<Key> {
        self.shown
    }

    fn give(&mut self, review: &mut Review, label: Label) {
        self.awaited = Some(label.clone());
        review.give(label);
    }
}

impl Screen for Queue {
    fn keys(&self) -> Keys<Self> {
        if self.is_warned { KEYS } else { WARNING_KEYS }
    }

    fn cursor(&mut self) -> &mut Cursor {
        &mut self.scroll
    }

    fn release(&mut self) {
        self.narrowing = Narrowing::default();
    }

    fn draw(&mut self, frame: &mut Frame<'_>, area: Rect, review: &mut Review) {
        let warning = review.warning();
        if !self.is_warned && warning.as_ref().is_none_or(|warning| warning.is_some()) {
            let mut page = Page::within(area);
            warning.iter().flat_map(|warning| warning.as_deref()).for_each(|warning| page.text(warning, CAUTION));
            return page.show(frame, area, theme::panel(if warning.is_some() { "Before you label" } else { "Label" }));
        }
        self.is_warned = true;
        self.advance(review);
        let mut progress = Page::within(area);
        self.write_last(&mut progress, review);
        self.narrowing.write(&mut progress, review);
        let [top, bottom] =
            area.layout(&Layout::vertical([Constraint::Fill(1), Constraint::Length(progress.height())]));
        self.draw_call(frame, top, review);
        let labels = review.estimates().map(|estimates| format!("Labels: {}", coverage(&estimates.coverage)));
        progress.show(frame, bottom, theme::panel(labels.as_deref().unwrap_or("Labels")));
    }
}

impl Queue {
    /// Puts a certificate's calls next. The survey's unlabelled ones come back with its next draw.
    pub fn certify(&mut self, labels: usize, review: &Review) {
        self.calls.retain(|dossier| review.own_label(dossier.call.key).is_some());
        self.certifying = Some((review.draft.clone(), labels));
        (self.drawing, self.is_dry, self.shown) = (Task::default(), false, None);
        self.go(self.calls.len());
    }

    fn go(&mut self, to: usize) {
        if to != self.at {
            (self.at, self.scroll, self.shown) = (to, Cursor::default(), None);
        }
    }

    fn advance(&mut self, review: &mut Review) {
        if let Some(label) = self.awaited.take_if(|_| !review.is_saving_label())
            && self.shown == Some(label.key)
            && review.own_label(label.key) == Some(label)
        {
            let mut onwards = (self.at + 1..self.calls.len()).chain(0..self.at);
            let next = onwards.find(|&index| review.own_label(self.calls[index].call.key).is_none());
            self.go(next.unwrap_or(self.calls.len()));
        }
        if let Some(drawn) = self.drawing.take(&review.jobs) {
            self.is_dry = drawn.is_empty();
            // The reviewer may have gone back to an earlier call meanwhile, and then stays on it.
            let current = self.calls.get(self.at).map(|dossier| dossier.call.key);
            self.calls.retain(|old| drawn.iter().all(|new| new.call.key != old.call.key));
            let first_new = self.calls.len();
            self.calls.extend(drawn.into_iter().map(Shared::new));
            self.at = self.calls.iter().position(|dossier| Some(dossier.call.key) == current).unwrap_or(first_new);
            if self.is_dry && self.certifying.take().is_some() {
                (review.place, self.is_dry) = (Place::Proposal, false);
                review.say("Every call that the certificate needs has a label.");
                return review.jobs.wake();
            }
        }
        if self.at == self.calls.len() && !self.is_dry && !self.drawing.is_running() && !review.is_saving_label() {
            self.start_draw(review);
        }
    }

    fn start_draw(&mut self, review: &Review) {
        let Some(evidence) = review.derived.fresh_evidence() else { return };
        let (source, request) =
            (review.source.clone(), Request { count: ROUND, goal: review.settings.goal, ..Request::default() });
        // After the certificate's one draw, only the calls that were skipped are asked for.
        let certifying =
            self.certifying.as_mut().map(|(thresholds, count)| (thresholds.clone(), std::mem::take(count)));
        self.is_dry = true;
        self.drawing = review.jobs.start(move || draw(&source, &evidence, request, certifying));
    }

    fn draw_call(&mut self, frame: &mut Frame<'_>, area: Rect, review: &Review) {
        let Some(dossier) = self.calls.get(self.at).cloned() else {
            let mut page = Page::within(area);
            if self.is_dry && !self.drawing.is_running() {
                page.text("No more calls were drawn. Press 5 for the proposal.", BOLD);
            } else {
                page.text("Drawing the next calls…", DIM);
            }
            return page.show(frame, area, theme::panel("Label"));
        };
        let (key, source) = (dossier.call.key, review.source.clone());
        let label = review.own_label(key);
        let showing = (dossier, area.width, self.is_whole, label.clone());
        let page = self.page.follow(&review.jobs, showing, move |showing| lay_out(&source, showing));
        self.shown = page.as_ref().map(|page| page.0).filter(|&shown| shown == key);

        let left = self.calls.iter().filter(|dossier| review.own_label(dossier.call.key).is_none()).count();
        let purpose = if self.certifying.is_some() { "to certify" } else { "in this round" };
        let mut block = theme::panel("Should this call be allowed to run?");
        block = block.title(theme::aside(&format!("{} left {purpose}", counted(left, "call"))));
        let judgement = label.and_then(|label| label.label).map(theme::judgement);
        let note =
            review.note(key).map(|note| Span::raw(one_line(&format!("note: {note}"), usize::from(area.width) / 2)));
        for mark in judgement.into_iter().chain(note) {
            block = block.title_bottom(Line::from_iter([" ".into(), mark, " ".into()]).style(PLAIN.not_dim()));
        }
        match page {
            Some(page) => page.1.draw(frame, area, block, &mut self.scroll),
            None => frame.render_widget(block, area),
        }
    }

    /// The last label, beside what the policy made of that call.
    fn write_last(&mut self, page: &mut Page, review: &Review) {
        let Some((key, judgement)) = review.last_labelled().and_then(|key| Some((key, review.own_label(key)?.label?)))
        else {
            return page.text("The scores stay hidden until you have given your label.", DIM);
        };
        let source = review.source.clone();
        self.last.follow(&review.jobs, key, move |key| {
            let row = source.row(key)?;
            let subject = source.workspace.store().calls(&[row])?.iter().map(|call| subject(&call.step)).join("");
            Ok((subject, call::headline(&source.workspace.explain(row)?)))
        });
        let mut line = vec![theme::judgement(judgement)];
        if let Some(last) = self.last.fresh() {
            let (subject, verdict) = &*last;
            let room = page.width.saturating_sub(Page::FIELD + 13 + verdict.iter().map(Span::width).sum::<usize>());
            line.extend([Span::raw(format!(" {} ", one_line(subject, room))), Span::styled("· ", DIM)]);
            line.extend(verdict.clone());
        }
        page.field("Saved", line);
    }
}

fn draw(
    source: &Source,
    evidence: &Evidence,
    request: Request,
    certifying: Option<(Vec<f64>, usize)>,
) -> Result<Vec<Dossier>> {
    let workspace = &source.workspace;
    // A model's label does not spare a call the question, unless the reviewer has said that it may.
    let basis = evidence.judged.chosen.filter(|&basis| basis == Basis::All).or(Some(Basis::Person));
    let evidence = evidence.updated(workspace.design(&source.dataset.traffic)?.into(), &workspace.labels()?, basis);
    let drawn = match certifying {
        Some((thresholds, count)) => workspace.certify(&evidence, &thresholds, &Request { count, ..request })?,
        None => workspace.draw(&evidence, &request)?,
    };
    drawn.rows.iter().map(|&row| source.dossier(row)).collect()
}

fn lay_out(source: &Source, (dossier, width, is_whole, label): Showing) -> Result<(Key, Page)> {
    let (key, mut page) = (dossier.call.key, Page::new(width.saturating_sub(4)));
    dossier.question(&mut page, is_whole);
    if label.is_some() {
        call::verdict(&mut page, source, source.row(key)?)?;
    }
    dossier.context(&mut page, is_whole);
    Ok((key, page))
}
