//! Keys. One list says what a key does and what the bottom bar and the help call it.

use ratatui::crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

#[derive(Clone, Copy)]
pub struct Hint {
    /// Names separated by spaces; the bar shows the first.
    pub keys: &'static str,
    /// For the bar; empty to leave the key to the help.
    pub short: &'static str,
    pub help: &'static str,
}

#[derive(Clone, Copy)]
pub struct Binding<A> {
    pub hint: Hint,
    pub action: A,
}

pub const fn bind<A>(keys: &'static str, short: &'static str, help: &'static str, action: A) -> Binding<A> {
    Binding { hint: Hint { keys, short, help }, action }
}

pub fn action<A: Copy>(bindings: &[Binding<A>], key: KeyEvent) -> Option<A> {
    let name = name(key);
    bindings.iter().find(|binding| binding.hint.keys.split(' ').any(|key| key == name)).map(|binding| binding.action)
}

pub fn hints<A>(bindings: &[Binding<A>]) -> Vec<Hint> {
    bindings.iter().map(|binding| binding.hint).collect()
}

pub fn name(key: KeyEvent) -> String {
    let plain = match key.code {
        KeyCode::Char(' ') => "space",
        KeyCode::Char(letter) => &letter.to_string(),
        KeyCode::Up => "↑",
        KeyCode::Down => "↓",
        KeyCode::Left => "←",
        KeyCode::Right => "→",
        KeyCode::PageUp => "pgup",
        KeyCode::PageDown => "pgdn",
        KeyCode::BackTab => return "shift-tab".into(),
        KeyCode::Enter => "enter",
        KeyCode::Backspace => "backspace",
        KeyCode::Delete => "del",
        other => &other.to_string().to_lowercase(),
    };
    let prefix = match key.modifiers {
        held if held.contains(KeyModifiers::CONTROL) && !held.contains(KeyModifiers::ALT) => "ctrl-",
        KeyModifiers::SHIFT if !matches!(key.code, KeyCode::Char(_)) => "shift-",
        _ => "",
    };
    format!("{prefix}{plain}")
}
