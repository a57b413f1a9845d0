//! Searching the calls, and reading one with the path to its verdict.

use std::ops::Range;
use std::sync::Arc;

use anyhow::Result;
use foldhash::HashMap;
use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::text::{Line, Span};

use super::PENDING;
use super::judging::Judging;
use crate::engine::finding::{self, Facts, Found};
use crate::engine::reporting::subject;
use crate::model::text::counted;
use crate::model::{Facet, Judgement, Key, Outcome, Row};
use crate::stats::Evidence;
use crate::tui::jobs::{Derived, Shared};
use crate::tui::keys::bind;
use crate::tui::review::{Counted, Journals, Review, Source};
use crate::tui::screen::{Asker, Keys, Screen};
use crate::tui::theme::{self, ACCENT, BAD, DIM, GOOD, PLAIN};
use crate::tui::widgets::glyphs::one_line;
use crate::tui::widgets::table::{Grid, number, text, wide};
use crate::tui::widgets::{Cursor, Dialog, Page, call};

/// Text is read for this many rows at a time, and for as many on either side.
const STRETCH: usize = 64;
const WIDEST_CELL: usize = 300;
const SYNTAX: &str = "Words to look for in the call or the request, and any of: rule:ID verdict:blocked label:allow \
                      tool:Bash person:NAME project:NAME session:ID score:0.5..0.7";

/// The calls that a filter found, and the counts whose rows they are.
struct List {
    counted: Shared<Counted>,
    query: String,
    found: Found,
    /// Where the call that was chosen before now is.
    kept: Option<usize>,
}

/// For each row, the call in a line and the user's request.
type Texts = (Shared<Source>, HashMap<Row, [String; 2]>);
/// What a page was laid out from: the call, the width, whether all of it is wanted, and the labels.
type Showing = (Shared<Source>, Row, u16, bool, Option<Shared<Journals>>);

struct Reading {
    key: Key,
    verdict: Line<'static>,
    page: Page,
}

#[derive(Default)]
pub struct Calls {
    query: String,
    /// The filters before this one, each with its chosen call.
    trail: Vec<(String, Option<Key>)>,
    chosen: Option<Key>,
    cursor: Cursor,
    is_open: bool,
    is_whole: bool,
    scroll: Cursor,
    shown: Option<Key>,
    /// The labels that the filter used. Keeping them keeps a call in the list once it is labelled.
    evidence: Option<Shared<Evidence>>,
    list: Derived<(Shared<Counted>, Shared<Evidence>, String), List>,
    listed: Option<Shared<List>>,
    texts: Derived<(Shared<List>, Range<usize>), Texts>,
    page: Derived<Showing, Reading>,
}

const KEYS: Keys<Calls> = &[
    bind("/", "search", "search, or edit the filter", Calls::search),
    bind("f &", "filter", "add a filter from a list", Calls::pick_filter),
    bind("enter", "open", "read the call on the whole screen, or close it", |calls, _, _| calls.is_open ^= true),
    bind("t", "timeline", "list this call's session in order", Calls::timeline),
    bind("esc", "back", "close the call, or go back to the filter before", |calls, _, _| calls.back()),
    bind(
        "a",
        "allow",
        "label it as fine; a label that was not drawn speaks only for its own call",
        |calls, review, _| {
            calls.judge(review, Judgement::Allow);
        },
    ),
    bind("b", "block", "label it as a violation", |calls, review, _| calls.judge(review, Judgement::Block)),
    bind("s", "unsure", "label it as unsure", |calls, review, _| calls.judge(review, Judgement::Unsure)),
    bind("r", "", "label it as a violation of a rule", Calls::block_by_rule),
    bind("n", "", "write a note on it", Calls::write_note),
    bind("u", "", "take back the last label", |_, review, _| _ = review.undo()),
    bind("e", "expand", "read the whole conversation, or less of it", |calls, _, _| {
        (calls.is_whole, calls.is_open) = (!calls.is_whole, true);
    }),
    bind("← h", "", "the call before", |calls, _, _| calls.cursor.go(calls.cursor.at.saturating_sub(1))),
    bind("→ l", "", "the next call", |calls, _, _| calls.cursor.go(calls.cursor.at + 1)),
];

impl Judging for Calls {
    fn shown(&self) -> Option<Key> {
        self.shown
    }
}

impl Screen for Calls {
    fn keys(&self) -> Keys<Self> {
        KEYS
    }

    fn cursor(&mut self) -> &mut Cursor {
        if self.is_open { &mut self.scroll } else { &mut self.cursor }
    }

    fn release(&mut self) {
        (self.evidence, self.list, self.listed, self.texts, self.page) = Default::default();
    }

    fn draw(&mut self, frame: &mut Frame<'_>, area: Rect, review: &mut Review) {
        self.find(review);
        let Some(list) = self.listed.clone() else {
            self.shown = None;
            return frame.render_widget(theme::panel("Calls").title(self.filter_title(area)), area);
        };
        if self.is_open {
            return self.draw_call(frame, area, review, &list);
        }
        let [top, bottom] = area.layout(&Layout::vertical([Constraint::Fill(1); 2]));
        self.draw_list(frame, top, review, &list);
        self.draw_call(frame, bottom, review, &list);
    }
}

impl Calls {
    /// Starts from a filter that another screen gave.
    pub fn visit(&mut self, query: String) {
        self.filter(query, None);
    }

    fn filter(&mut self, query: String, keep: Option<Key>) {
        if query != self.query {
            self.trail.push((std::mem::replace(&mut self.query, query), self.chosen));
        }
        (self.chosen, self.evidence, self.is_open) = (keep, None, false);
    }

    fn back(&mut self) {
        if !std::mem::take(&mut self.is_open) {
            (self.query, self.chosen) = self.trail.pop().unwrap_or_default();
            self.evidence = None;
        }
    }

    fn search(&mut self, _: &mut Review, asker: &mut Asker<Self>) {
        let typed = if self.query.is_empty() { String::new() } else { format!("{} ", self.query) };
        asker.ask(Dialog::typing("Search", SYNTAX, &typed), |calls, _, _, query| calls.filter(query, None));
    }

    fn pick_filter(&mut self, review: &mut Review, asker: &mut Asker<Self>) {
        asker.ask(Dialog::choosing("Show only", finding::suggestions(&review.source.dataset)), |calls, _, _, term| {
            calls.filter(finding::with_term(&calls.query, &term), None);
        });
    }

    fn timeline(&mut self, review: &mut Review, _: &mut Asker<Self>) {
        let Some(list) = self.listed.clone() else { return };
        let sessions = list.counted.source.dataset.traffic.facet(Facet::Session);
        match list.found.rows.get(self.cursor.at).and_then(|&row| sessions.name(row)) {
            Some(session) => self.filter(finding::term("session", session), self.chosen),
            None => review.say("The log does not say which session this call belongs to."),
        }
    }

    fn find(&mut self, review: &Review) {
        let Some((evidence, counted)) = review.derived.latest() else { return };
        self.evidence.take_if(|kept| !Arc::ptr_eq(&kept.dataset, &evidence.dataset));
        let (input, chosen) =
            ((counted, self.evidence.get_or_insert(evidence).clone(), self.query.clone()), self.chosen);
        let list = self.list.follow(&review.jobs, input, move |(counted, evidence, query)| {
            let found = counted.source.workspace.find(&query, facts(&counted, &evidence))?;
            let keys = &counted.source.dataset.traffic.keys;
            let kept = chosen.and_then(|key| found.rows.iter().position(|&row| keys[row as usize] == key));
            Ok(List { counted, query, found, kept })
        });
        // An earlier filter's calls must not pass for this one's.
        let list = list.filter(|list| list.query == self.query);
        if let Some(new) = list.as_ref().filter(|&new| Some(new) != self.listed.as_ref()) {
            self.cursor.at = new.kept.unwrap_or(0);
        }
        self.listed = list;
    }

    fn filter_title(&self, area: Rect) -> Span<'static> {
        let filter = if self.query.is_empty() { "newest first" } else { &self.query };
        Span::styled(format!(" {} ", one_line(filter, usize::from(area.width) - 24)), ACCENT.not_dim())
    }

    fn draw_list(&mut self, frame: &mut Frame<'_>, area: Rect, review: &Review, list: &Shared<List>) {
        let (rows, all) = (&list.found.rows, &list.counted);
        let middle = self.cursor.at / STRETCH * STRETCH;
        let stretch = middle.saturating_sub(STRETCH).min(rows.len())..rows.len().min(middle + 2 * STRETCH);
        let texts = self.texts.follow(&review.jobs, (list.clone(), stretch), |(list, stretch)| read(&list, stretch));
        let texts = texts.as_ref().filter(|texts| texts.0 == all.source).map(|texts| &texts.1);
        let evidence = review.derived.evidence.latest().into_iter().chain(self.evidence.clone());
        let Some(evidence) = { evidence }.find(|evidence| Arc::ptr_eq(&evidence.dataset, &all.source.dataset)) else {
            return;
        };
        let (facts, dataset, is_narrow) = (facts(all, &evidence), &all.source.dataset, area.width < 110);

        let columns = [
            text("time", 12).from(110),
            text("person", 10).from(130),
            text("verdict", if is_narrow { 8 } else { 11 }),
            text("rule", 21).from(150),
            number("score", 5),
            text("label", if is_narrow { 5 } else { 8 }),
            wide("call", 3),
            wide("the user asked", 2),
        ];
        let block = theme::panel(&counted(rows.len(), "call")).title(self.filter_title(area));
        Grid { block, columns, count: rows.len() }.draw(frame, area, Some(&mut self.cursor), |index| {
            let row = rows[index];
            let rule = list.found.rule.or_else(|| facts.leading_rule(row));
            let score = rule.and_then(|rule| dataset.sheet.rules[rule].matches.score(row));
            let words = |which: usize| texts.and_then(|texts| texts.get(&row)).map_or(PENDING, |words| &words[which]);
            [
                Span::styled(call::time(dataset.traffic.time(row)), DIM),
                Span::raw(dataset.traffic.facet(Facet::User).name(row).unwrap_or_default()),
                verdict(all, row),
                Span::raw(rule.map_or("", |rule| &dataset.policy.rules[rule].id)),
                Span::raw(score.map(|score| format!("{score:.2}")).unwrap_or_default()),
                evidence.judged.get(row).map(|mark| label(mark.judgement, is_narrow)).unwrap_or_default(),
                Span::raw(words(0)),
                Span::styled(words(1), DIM),
            ]
        });
    }

    fn draw_call(&mut self, frame: &mut Frame<'_>, area: Rect, review: &Review, list: &List) {
        let (source, row) = (&list.counted.source, list.found.rows.get(self.cursor.at).copied());
        let key = row.map(|row| source.dataset.traffic.keys[row as usize]);
        if self.chosen != key {
            (self.chosen, self.scroll) = (key, Cursor::default());
        }
        let showing = row.map(|row| (source.clone(), row, area.width, self.is_whole, review.derived.journals.latest()));
        let page = showing.and_then(|showing| self.page.follow(&review.jobs, showing, lay_out));
        self.shown = page.as_ref().map(|reading| reading.key).filter(|&shown| Some(shown) == key);
        let block = theme::panel("Call").style(theme::fading(self.shown.is_some()));
        let Some(reading) = page else { return frame.render_widget(block, area) };
        let block = block.title(reading.verdict.clone());
        if self.is_open {
            reading.page.draw(frame, area, block, &mut self.scroll);
        } else {
            reading.page.draw(frame, area, block.title(theme::aside("enter opens it")), &mut Cursor::default());
        }
    }
}

fn facts<'a>(counted: &'a Counted, evidence: &'a Evidence) -> Facts<'a> {
    Facts {
        dataset: &counted.source.dataset,
        verdicts: &counted.verdicts,
        flips: &counted.flips,
        judged: &evidence.judged,
    }
}

fn read(list: &List, stretch: Range<usize>) -> Result<Texts> {
    let (source, rows) = (list.counted.source.clone(), &list.found.rows[stretch]);
    let calls = source.workspace.store().calls(rows)?;
    let words = calls
        .iter()
        .map(|call| [&subject(&call.step), call.request().unwrap_or_default()].map(|text| one_line(text, WIDEST_CELL)));
    Ok((source, rows.iter().copied().zip(words).collect()))
}

fn lay_out((source, row, width, is_whole, _): Showing) -> Result<Reading> {
    let (dossier, mut page) = (source.dossier(row)?, Page::new(width.saturating_sub(4)));
    dossier.question(&mut page, is_whole);
    let explanation = call::verdict(&mut page, &source, row)?;
    dossier.context(&mut page, is_whole);
    let verdict = Line::from_iter([" ".into()].into_iter().chain(call::headline(&explanation)).chain([" ".into()]));
    Ok(Reading { key: dossier.call.key, verdict: verdict.style(PLAIN.not_dim()), page })
}

/// A verdict that the moved thresholds flip says so.
fn verdict(counted: &Counted, row: Row) -> Span<'static> {
    match counted.verdicts.outcomes[row as usize] {
        Outcome::Flagged if counted.flips.added.binary_search(&row).is_ok() => Span::styled("+blocked", BAD.bold()),
        Outcome::NotFlagged if counted.flips.released.binary_search(&row).is_ok() => {
            Span::styled("released", GOOD.bold())
        }
        outcome => theme::outcome(outcome),
    }
}

fn label(judgement: Judgement, is_short: bool) -> Span<'static> {
    match judgement {
        Judgement::Unsure if is_short => theme::judgement(judgement).content("?"),
        _ if is_short => theme::judgement(judgement).content(<&str>::from(judgement)),
        _ => theme::judgement(judgement),
    }
}
