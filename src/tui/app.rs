//! The frame around the screens: tabs, the message line, the key bar and the help.

use itertools::Itertools;
use ratatui::Frame;
use ratatui::crossterm::event::{Event as Input, KeyEvent};
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Clear, Paragraph, Wrap};
use strum::VariantArray;

use super::jobs::Event;
use super::keys::{self, Binding, Hint, bind};
use super::review::{Errand, Place, Review};
use super::screen::{AnyTab, Tab};
use super::screens::{Calls, Fixes, Overview, Proposing, Queue, Rules};
use super::theme::{self, ACCENT, BAD, BOLD, CAUTION, DIM, PLAIN};
use super::widgets::{Cursor, Page};
use crate::model::text::counted;

type Action = fn(&mut App, KeyEvent);

const SMALLEST: (u16, u16) = (60, 16);

const KEYS: &[Binding<Action>] = &[
    bind("1 2 3 4 5 6", "", "go to that screen", |app, key| {
        let digit = key.code.as_char().and_then(|digit| digit.to_digit(10)).unwrap_or(1);
        app.review.place = Place::VARIANTS[digit as usize - 1];
    }),
    bind("tab", "", "the next screen", |app, _| app.turn(1)),
    bind("shift-tab", "", "the previous screen", |app, _| app.turn(Place::VARIANTS.len() - 1)),
    bind("L", "", "rest the figures on person labels, model labels or both", |app, _| app.review.change_basis()),
    bind("?", "help", "this list", |app, _| app.help = Some(Cursor::default())),
    bind("q ctrl-c", "quit", "leave; labels are saved as you give them", |app, _| app.leave()),
];

#[derive(Default)]
struct Tabs {
    overview: Tab<Overview>,
    rules: Tab<Rules>,
    queue: Tab<Queue>,
    calls: Tab<Calls>,
    proposal: Tab<Proposing>,
    fixes: Tab<Fixes>,
}

impl Tabs {
    fn at(&mut self, place: Place) -> &mut dyn AnyTab {
        match place {
            Place::Overview => &mut self.overview,
            Place::Rules => &mut self.rules,
            Place::Label => &mut self.queue,
            Place::Calls => &mut self.calls,
            Place::Proposal => &mut self.proposal,
            Place::Fixes => &mut self.fixes,
        }
    }
}

pub struct App {
    review: Review,
    tabs: Tabs,
    help: Option<Cursor>,
    progress: Option<String>,
    /// The last key was a request to leave, which was questioned.
    was_warned: bool,
    is_leaving: bool,
    is_cramped: bool,
}

impl App {
    pub fn new(review: Review) -> Self {
        Self {
            review,
            tabs: Tabs::default(),
            help: None,
            progress: None,
            was_warned: false,
            is_leaving: false,
            is_cramped: false,
        }
    }

    pub fn is_over(&self) -> bool {
        self.is_leaving && !self.review.is_writing()
    }

    pub fn farewell(&self) -> String {
        self.review.farewell()
    }

    pub fn handle(&mut self, event: Event) {
        match event {
            Event::Input(Input::Key(key)) if !key.is_release() => self.press(key),
            // Pasted text is never taken for keys, which would label calls.
            Event::Input(Input::Paste(text)) => {
                self.tabs.at(self.review.place).dialog().into_iter().for_each(|dialog| dialog.paste(&text));
            }
            Event::Progress(progress) => self.progress = Some(progress),
            Event::Notice(notice) => self.review.say(notice),
            Event::Failure(failure) => self.review.message = Some(Span::styled(format!("Error: {failure}"), BAD)),
            _ => {}
        }
    }

    fn press(&mut self, key: KeyEvent) {
        self.review.message = None;
        let (was_warned, is_interrupt) = (self.was_warned, keys::name(key) == "ctrl-c");
        match (&mut self.help, keys::action(Cursor::KEYS, key)) {
            (Some(cursor), Some(scroll)) => scroll(cursor),
            (Some(_), None) if !is_interrupt => self.help = None,
            // Nothing may be labelled or saved unseen.
            _ if !is_interrupt && !self.is_cramped && self.tabs.at(self.review.place).press(key, &mut self.review) => {}
            _ => keys::action(KEYS, key).into_iter().for_each(|action| action(self, key)),
        }
        self.was_warned &= !was_warned;
    }

    fn turn(&mut self, steps: usize) {
        self.review.place = Place::VARIANTS[(self.review.place as usize + steps) % Place::VARIANTS.len()];
    }

    fn leave(&mut self) {
        let moved = self.review.moved().count();
        // Asked twice, it leaves even if a write is waiting for another process.
        if self.is_leaving {
            self.review.abandon_writing();
        }
        self.is_leaving = moved == 0 || self.was_warned || self.is_leaving;
        self.was_warned = !self.is_leaving;
        if self.was_warned {
            let moved = counted(moved, "threshold");
            self.review.say(format!("{moved} not saved. Press 5 to apply, or q again to leave anyway."));
        }
    }

    pub fn draw(&mut self, frame: &mut Frame<'_>) {
        self.catch_up();
        let screen = frame.area();
        self.is_cramped = screen.width < SMALLEST.0 || screen.height < SMALLEST.1;
        if self.is_cramped {
            let plea = format!("dryfire needs {} columns and {} rows. q quits.", SMALLEST.0, SMALLEST.1);
            return frame.render_widget(Paragraph::new(plea).wrap(Wrap { trim: true }), screen);
        }
        let mut message = Page::new(screen.width);
        self.review.message.iter().for_each(|text| message.beside(Span::raw(" "), [text.clone()]));
        let lengths = [1, 0, message.lines.len().min(5) as u16, 1].map(Constraint::Length);
        let [head, body, foot, bar] =
            screen.layout(&Layout::vertical([lengths[0], Constraint::Fill(1), lengths[2], lengths[3]]));
        let tab = self.tabs.at(self.review.place);
        tab.draw(frame, body, &mut self.review);
        let (hints, is_asking) = (tab.hints(), tab.dialog().is_some());
        if let Some(cursor) = &mut self.help {
            draw_help(frame, body, self.review.place, &hints, cursor);
        }
        frame.render_widget(Paragraph::new(message.lines), foot);
        draw_bar(frame, bar, &hints, &if is_asking { Vec::new() } else { keys::hints(KEYS) });
        self.draw_head(frame, head);
    }

    fn catch_up(&mut self) {
        if self.review.catch_up() {
            let hidden = Place::VARIANTS.iter().filter(|&&place| place != self.review.place);
            hidden.for_each(|&place| self.tabs.at(place).release());
        }
        match self.review.errand.take() {
            Some(Errand::Find(query)) => self.tabs.calls.screen.visit(query),
            Some(Errand::ShowRule(rule)) => self.tabs.rules.screen.choose(rule),
            Some(Errand::Certify(labels)) => self.tabs.queue.screen.certify(labels, &self.review),
            None => {}
        }
    }

    fn draw_head(&mut self, frame: &mut Frame<'_>, area: Rect) {
        let tabs = Place::VARIANTS.iter().enumerate().flat_map(|(index, &place)| {
            let style = if place == self.review.place { BOLD.reversed() } else { PLAIN };
            let number = Span::styled(format!(" {} ", index + 1), if style == PLAIN { DIM } else { style });
            [number, Span::styled(format!("{place} "), style)]
        });
        let is_wide = area.width >= 100;
        let tabs = Line::from_iter(is_wide.then(|| Span::styled(" dryfire  ", BOLD)).into_iter().chain(tabs));
        let is_working = self.review.jobs.take_awaited();
        self.progress.take_if(|_| !is_working);
        let moved = self.review.moved().count();
        let state = Line::from_iter(
            [
                is_working.then(|| Span::styled(format!(" {}… ", self.progress.as_deref().unwrap_or("working")), DIM)),
                (moved > 0 && (is_wide || !is_working)).then(|| Span::styled(format!("● {moved} unsaved "), CAUTION)),
                is_wide.then(|| Span::styled(format!(" {} ", self.review.caption()), DIM)),
            ]
            .into_iter()
            .flatten(),
        );
        // Where both do not fit, the state loses its end.
        let room = Constraint::Length((state.width() as u16).min(area.width.saturating_sub(tabs.width() as u16)));
        let [left, right] = area.layout(&Layout::horizontal([Constraint::Fill(1), room]));
        frame.render_widget(tabs, left);
        frame.render_widget(state, right);
    }
}

/// As many of the screen's keys as fit beside those that work everywhere.
fn draw_bar(frame: &mut Frame<'_>, area: Rect, own: &[Hint], common: &[Hint]) {
    let entries = |hints: &[Hint]| {
        let groups = hints.iter().filter(|hint| !hint.short.is_empty()).chunk_by(|hint| hint.short);
        let entry = |(short, group)| {
            let keys = Iterator::filter_map(group, |hint: &Hint| hint.keys.split(' ').next()).join("");
            Line::from_iter([Span::styled(format!(" {keys}"), BOLD), Span::styled(format!(" {short} "), ACCENT)])
        };
        groups.into_iter().map(entry).collect_vec()
    };
    let common = Line::from_iter(entries(common).into_iter().flatten());
    let mut room = usize::from(area.width).checked_sub(common.width());
    let fitting = entries(own).into_iter().take_while(|entry| {
        room = room.and_then(|room| room.checked_sub(entry.width()));
        room.is_some()
    });
    frame.render_widget(Line::from_iter(fitting.flatten()), area);
    frame.render_widget(common.right_aligned(), area);
}

fn draw_help(frame: &mut Frame<'_>, screen: Rect, place: Place, own: &[Hint], cursor: &mut Cursor) {
    let area = screen.centered_horizontally(Constraint::Max(90));
    let mut page = Page::within(area);
    let sections =
        [(&*place.to_string(), own), ("Everywhere", &keys::hints(KEYS)), ("Moving", &keys::hints(Cursor::KEYS))];
    for (title, hints) in sections {
        page.heading(title, "");
        hints.iter().for_each(|hint| page.beside(Span::styled(format!("{:<20}", hint.keys), BOLD), [hint.help.into()]));
    }
    let area = area.centered_vertically(Constraint::Length(page.height()));
    frame.render_widget(Clear, area);
    page.draw(frame, area, theme::panel("Keys").border_style(ACCENT).title(theme::aside("esc closes")), cursor);
}
