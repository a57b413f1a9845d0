use std::ops::Range;

use crate::tui::keys::{Binding, bind};

/// A place in a list or a text that is longer than its panel.
#[derive(Clone, Copy, Default)]
pub struct Cursor {
    pub at: usize,
    top: usize,
    page: usize,
    last: usize,
}

impl Cursor {
    pub const KEYS: &[Binding<fn(&mut Self)>] = &[
        bind("↓ j", "", "down", |cursor| cursor.go(cursor.at + 1)),
        bind("↑ k", "", "up", |cursor| cursor.go(cursor.at.saturating_sub(1))),
        bind("pgdn ctrl-f ctrl-d", "", "a page down", |cursor| cursor.go(cursor.at + cursor.page)),
        bind("pgup ctrl-b ctrl-u", "", "a page up", |cursor| cursor.go(cursor.at.saturating_sub(cursor.page))),
        bind("g home", "", "to the top", |cursor| cursor.go(0)),
        bind("G end", "", "to the end", |cursor| cursor.go(cursor.last)),
    ];

    pub fn go(&mut self, to: usize) {
        self.at = to.min(self.last);
    }

    /// The items to show of a list, so that the chosen one is among them.
    pub fn items(&mut self, count: usize, height: u16) -> Range<usize> {
        (self.page, self.last) = (usize::from(height).max(1), count.saturating_sub(1));
        self.go(self.at);
        self.top =
            self.top.clamp((self.at + 1).saturating_sub(self.page), self.at).min(count.saturating_sub(self.page));
        self.top..count.min(self.top + self.page)
    }

    /// The lines to show of a text, of which this is the first.
    pub fn lines(&mut self, count: usize, height: u16) -> Range<usize> {
        (self.page, self.last) = (usize::from(height), count.saturating_sub(height.into()));
        self.go(self.at);
        self.at..count.min(self.at + self.page)
    }
}
