//! What a screen provides, and what all screens get for it: scrolling keys and dialogs.

use ratatui::Frame;
use ratatui::crossterm::event::KeyEvent;
use ratatui::layout::Rect;

use super::keys::{self, Binding, Hint};
use super::review::Review;
use super::widgets::{Cursor, Dialog, Reply};

pub type Keys<S> = &'static [Binding<fn(&mut S, &mut Review, &mut Asker<S>)>];
type Then<S> = Box<dyn FnOnce(&mut S, &mut Review, &mut Asker<S>, String)>;

pub trait Screen: Default + 'static {
    /// The keys that work just now, the most useful first.
    fn keys(&self) -> Keys<Self>;

    /// What the scrolling keys move.
    fn cursor(&mut self) -> &mut Cursor;

    fn draw(&mut self, frame: &mut Frame<'_>, area: Rect, review: &mut Review);

    /// Lets go of what was worked out from calls that have since been loaded again.
    fn release(&mut self);
}

/// A screen's open question, and what to do with the answer.
#[derive(Default)]
pub struct Asker<S>(Option<(Dialog, Then<S>)>);

impl<S> Asker<S> {
    pub fn ask(&mut self, dialog: Dialog, then: impl FnOnce(&mut S, &mut Review, &mut Self, String) + 'static) {
        self.0 = Some((dialog, Box::new(then)));
    }
}

#[derive(Default)]
pub struct Tab<S> {
    pub screen: S,
    asker: Asker<S>,
}

/// A [`Tab`] of any screen.
pub trait AnyTab {
    fn hints(&self) -> Vec<Hint>;
    fn dialog(&mut self) -> Option<&mut Dialog>;
    /// Whether the key meant something here.
    fn press(&mut self, key: KeyEvent, review: &mut Review) -> bool;
    fn draw(&mut self, frame: &mut Frame<'_>, area: Rect, review: &mut Review);
    fn release(&mut self);
}

impl<S: Screen> AnyTab for Tab<S> {
    fn hints(&self) -> Vec<Hint> {
        if self.asker.0.is_some() { keys::hints(Dialog::KEYS) } else { keys::hints(self.screen.keys()) }
    }

    fn dialog(&mut self) -> Option<&mut Dialog> {
        self.asker.0.as_mut().map(|(dialog, _)| dialog)
    }

    fn press(&mut self, key: KeyEvent, review: &mut Review) -> bool {
        if let Some((mut dialog, then)) = self.asker.0.take() {
            match dialog.press(key) {
                Reply::Pending => self.asker.0 = Some((dialog, then)),
                Reply::Given(answer) => then(&mut self.screen, review, &mut self.asker, answer),
                Reply::Cancelled => {}
            }
        } else if let Some(action) = keys::action(self.screen.keys(), key) {
            action(&mut self.screen, review, &mut self.asker);
        } else if let Some(action) = keys::action(Cursor::KEYS, key) {
            action(self.screen.cursor());
        } else {
            return false;
        }
        true
    }

    fn draw(&mut self, frame: &mut Frame<'_>, area: Rect, review: &mut Review) {
        self.screen.draw(frame, area, review);
        if let Some(dialog) = self.dialog() {
            dialog.draw(frame, area);
        }
    }

    fn release(&mut self) {
        self.screen.release();
    }
}
