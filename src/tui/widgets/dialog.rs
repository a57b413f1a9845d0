use itertools::Itertools;
use ratatui::Frame;
use ratatui::crossterm::event::{KeyCode, KeyEvent};
use ratatui::layout::{Constraint, Rect};
use ratatui::text::{Line, Span};
use ratatui::widgets::Clear;

use super::{Cursor, Page};
use crate::tui::keys::{self, Binding, bind};
use crate::tui::theme::{self, ACCENT, BOLD, DIM, PLAIN, SELECTED};
use crate::tui::widgets::glyphs::one_line;

type Action = fn(&mut Dialog) -> Reply;

/// The lines under a list, for the rest of the chosen item's description.
const DETAIL: u16 = 4;

/// A question that is answered by typing, or by choosing from a list that typing narrows.
pub struct Dialog {
    title: String,
    advice: String,
    /// What is typed, on each side of the caret.
    before: String,
    after: String,
    /// Each with its description.
    choices: Option<Vec<(String, String)>>,
    cursor: Cursor,
}

pub enum Reply {
    Pending,
    Cancelled,
    Given(String),
}

impl Dialog {
    pub const KEYS: &[Binding<Action>] = &[
        bind("enter", "OK", "", |dialog| dialog.answer().map_or(Reply::Pending, Reply::Given)),
        bind("esc", "cancel", "", |_| Reply::Cancelled),
        bind("ctrl-u", "clear", "", |dialog| dialog.edit(|before, after| (*before, *after) = Default::default())),
        bind("backspace ctrl-h", "", "", |dialog| dialog.edit(|before, _| _ = before.pop())),
        bind("del", "", "", |dialog| dialog.edit(|_, after| _ = first(after))),
        bind("ctrl-w", "", "", |dialog| {
            dialog.edit(|before, _| before.truncate(before.trim_end().rfind(' ').map_or(0, |space| space + 1)))
        }),
        bind("←", "", "", |dialog| {
            dialog.edit(|before, after| before.pop().into_iter().for_each(|c| after.insert(0, c)))
        }),
        bind("→", "", "", |dialog| dialog.edit(|before, after| before.extend(first(after)))),
        bind("home ctrl-a", "", "", |dialog| dialog.edit(|before, after| after.insert_str(0, &std::mem::take(before)))),
        bind("end ctrl-e", "", "", |dialog| dialog.edit(|before, after| before.push_str(&std::mem::take(after)))),
    ];

    pub fn typing(title: &str, advice: &str, text: &str) -> Self {
        let (title, advice, before) = (title.to_owned(), advice.to_owned(), text.to_owned());
        Self { title, advice, before, after: String::new(), choices: None, cursor: Cursor::default() }
    }

    pub fn choosing(title: &str, choices: impl IntoIterator<Item = (String, String)>) -> Self {
        Self { choices: Some(choices.into_iter().collect()), ..Self::typing(title, "", "") }
    }

    pub fn press(&mut self, key: KeyEvent) -> Reply {
        match (keys::action(Self::KEYS, key), key.code, keys::action(Cursor::KEYS, key)) {
            (Some(action), ..) => return action(self),
            (_, KeyCode::Char(letter), _) if !keys::name(key).starts_with("ctrl-") => self.paste(&letter.to_string()),
            (.., Some(action)) => action(&mut self.cursor),
            _ => {}
        }
        Reply::Pending
    }

    pub fn paste(&mut self, text: &str) {
        self.edit(|before, _| before.push_str(&text.replace(['\r', '\n'], " ")));
    }

    fn edit(&mut self, change: impl FnOnce(&mut String, &mut String)) -> Reply {
        change(&mut self.before, &mut self.after);
        self.cursor.at = 0;
        Reply::Pending
    }

    fn typed(&self) -> String {
        format!("{}{}", self.before, self.after).trim().to_owned()
    }

    /// Those whose name has the typed text come before those whose description has.
    fn matching(&self) -> Vec<&(String, String)> {
        let typed = self.typed().to_lowercase();
        let has = |text: &str| text.to_lowercase().contains(&typed);
        let matching = self.choices.iter().flatten().filter(|(name, about)| has(name) || has(about));
        matching.sorted_by_cached_key(|(name, _)| !has(name)).collect()
    }

    fn answer(&self) -> Option<String> {
        match self.choices {
            Some(_) => self.matching().get(self.cursor.at).map(|(name, _)| name.clone()),
            None => Some(self.typed()),
        }
    }

    pub fn draw(&mut self, frame: &mut Frame<'_>, screen: Rect) {
        let area = screen.centered_horizontally(Constraint::Length(screen.width.saturating_sub(6).min(110)));
        let mut page = Page::within(area);
        let (caret, rest) = self.after.split_at(self.after.ceil_char_boundary(1));
        let caret = Span::styled(if caret.is_empty() { "_" } else { caret }, SELECTED);
        page.beside(Span::styled("> ", ACCENT), [Span::raw(&self.before), caret, Span::raw(rest)]);
        if !self.advice.is_empty() {
            page.gap();
            page.text(&self.advice, DIM);
        }
        let room = screen.height.saturating_sub(page.height() + DETAIL + 2).min(20);
        let shown = self.cursor.items(self.matching().len(), room);
        let matching = self.matching();
        let names = matching[shown.clone()].iter().map(|(name, _)| one_line(name, page.width / 2)).collect_vec();
        let margin = names.iter().map(|name| name.chars().count()).max().unwrap_or_default();
        for (index, name) in shown.zip(names) {
            let about = one_line(&matching[index].1, page.width.saturating_sub(margin + 2));
            let line = Line::from_iter([Span::styled(format!("{name:margin$}  "), BOLD), Span::raw(about)]);
            page.lines.push(line.style(if index == self.cursor.at { SELECTED } else { PLAIN }));
        }
        if let Some((_, about)) =
            matching.get(self.cursor.at).filter(|(_, about)| margin + 2 + about.chars().count() > page.width)
        {
            page.gap();
            page.text(&one_line(about, usize::from(DETAIL - 1) * (page.width - 8)), DIM);
        }
        let mut block = theme::panel(&one_line(&self.title, page.width)).border_style(ACCENT);
        let mut height = page.height();
        if let Some(choices) = &self.choices {
            block = block.title_bottom(theme::aside(&format!("{} of {} · ↑↓ or type", matching.len(), choices.len())));
            // The box keeps its size as the list narrows.
            let is_wordy = choices.iter().any(|(_, about)| about.len() > page.width / 2);
            height = height.max(3 + choices.len().min(room.into()) as u16 + if is_wordy { DETAIL } else { 0 });
        }
        let area = area.centered_vertically(Constraint::Length(height));
        frame.render_widget(Clear, area);
        page.show(frame, area, block);
    }
}

fn first(text: &mut String) -> Option<char> {
    (!text.is_empty()).then(|| text.remove(0))
}
