//! Taking over the terminal, and giving it back however the review ends.

use std::io::{BufWriter, stdout};
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::Duration;

use anyhow::{Result, bail};
use ratatui::Terminal;
use ratatui::backend::CrosstermBackend;
use ratatui::crossterm::event::{self, DisableBracketedPaste, EnableBracketedPaste};
use ratatui::crossterm::terminal::{BeginSynchronizedUpdate, DisableLineWrap, EnableLineWrap, EndSynchronizedUpdate};
use ratatui::crossterm::{cursor, execute, queue};

use super::app::App;
use super::jobs::{Event, Jobs};
use super::review::{Review, Settings};
use super::widgets::glyphs;
use crate::engine::Workspace;
use crate::store::Dataset;

/// How often a quiet screen looks for what other processes have done to the store.
const TICK: Duration = Duration::from_secs(1);

/// Runs the review until the user leaves, and says what was done in it.
pub fn run(workspace: Workspace, dataset: Dataset, settings: Settings) -> Result<String> {
    let (sender, events) = mpsc::channel();
    let mut app = App::new(Review::new(Jobs::new(sender.clone()), workspace, dataset, settings));
    forward_signals(sender.clone())?;
    let signal = {
        let _restore = Restore;
        // This also sets the hook that restores the terminal before a panic's message is printed.
        ratatui::try_init()?;
        // A letter that the terminal draws wider than expected must not push a line onto the next.
        execute!(stdout(), EnableBracketedPaste, DisableLineWrap)?;
        forward_panics(sender.clone());
        forward_input(sender);
        converse(&mut app, &events)?
    };
    if let Some(signal) = signal {
        signal_hook::low_level::emulate_default_handler(signal)?;
    }
    Ok(app.farewell())
}

/// Ends with the signal that stopped it, if one did.
fn converse(app: &mut App, events: &Receiver<Event>) -> Result<Option<i32>> {
    // A frame is one write, and terminals that can do so show it at once.
    let mut terminal = Terminal::new(CrosstermBackend::new(BufWriter::with_capacity(1 << 18, stdout())))?;
    loop {
        queue!(terminal.backend_mut(), BeginSynchronizedUpdate)?;
        terminal.draw(|frame| {
            app.draw(frame);
            glyphs::finish(frame.buffer_mut());
        })?;
        execute!(terminal.backend_mut(), EndSynchronizedUpdate)?;
        if app.is_over() {
            return Ok(None);
        }
        for event in events.recv_timeout(TICK).into_iter().chain(events.try_iter()) {
            match event {
                Event::Signal(signal) => return Ok(Some(signal)),
                Event::Broken(cause) => {
                    bail!("{cause}\nThe review cannot go on. Every label that was shown as saved is safe.")
                }
                // Each key gets a frame, so that it acts on what the one before it put on the screen.
                Event::Input(_) => {
                    app.handle(event);
                    break;
                }
                _ => app.handle(event),
            }
        }
    }
}

struct Restore;

impl Drop for Restore {
    fn drop(&mut self) {
        // After a hang-up there is no terminal left to restore.
        execute!(stdout(), EndSynchronizedUpdate, DisableBracketedPaste, EnableLineWrap, cursor::Show).ok();
        if ratatui::crossterm::terminal::is_raw_mode_enabled().unwrap_or_default() {
            ratatui::try_restore().ok();
        }
    }
}

/// Another thread's panic is reported by this one, which would otherwise draw over the message.
fn forward_panics(events: Sender<Event>) {
    let (restoring, drawer) = (std::panic::take_hook(), std::thread::current().id());
    std::panic::set_hook(Box::new(move |panic| {
        if std::thread::current().id() == drawer || events.send(Event::Broken(panic.to_string())).is_err() {
            restoring(panic);
        }
    }));
}

fn forward_input(events: Sender<Event>) {
    std::thread::spawn(move || {
        while event::read().is_ok_and(|input| events.send(Event::Input(input)).is_ok()) {}
        events.send(Event::Broken("the terminal cannot be read".into())).ok();
    });
}

#[cfg(unix)]
fn forward_signals(events: Sender<Event>) -> Result<()> {
    use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};
    let mut signals = signal_hook::iterator::Signals::new([SIGHUP, SIGINT, SIGQUIT, SIGTERM])?;
    std::thread::spawn(move || signals.forever().try_for_each(|signal| events.send(Event::Signal(signal))).ok());
    Ok(())
}

#[cfg(not(unix))]
fn forward_signals(_: Sender<Event>) -> Result<()> {
    Ok(())
}
