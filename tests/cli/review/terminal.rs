//! The real binary in a pseudo-terminal.

use std::io::{Read, Write};
use std::num::NonZero;
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use portable_pty::{Child, CommandBuilder, MasterPty, PtySize, native_pty_system};

use crate::sandbox::Sandbox;

/// Only a test that is going to fail waits this long.
const PATIENCE: Duration = Duration::from_secs(60);
const END_OF_FRAME: &[u8] = b"\x1b[?2026l";

pub const ENTER: &str = "\r";
pub const ESCAPE: &str = "\x1b";
pub const DOWN: &str = "\x1b[B";
pub const RIGHT: &str = "\x1b[C";
pub const LEFT: &str = "\x1b[D";

pub struct Terminal {
    child: Box<dyn Child + Send + Sync>,
    master: Box<dyn MasterPty + Send>,
    keyboard: Box<dyn Write + Send>,
    output: Receiver<Vec<u8>>,
    parser: vt100::Parser,
    /// Everything that the program has written.
    pub bytes: Vec<u8>,
}

fn side(cells: u16) -> NonZero<u16> {
    NonZero::new(cells).unwrap()
}

fn size(cols: u16, rows: u16) -> PtySize {
    PtySize { cols, rows, ..PtySize::default() }
}

impl Terminal {
    pub fn review(sandbox: &Sandbox) -> Self {
        Self::start(sandbox, (80, 24), &[], &[])
    }

    pub fn start(sandbox: &Sandbox, size: (u16, u16), args: &[&str], env: &[(&str, &str)]) -> Self {
        Self::running(sandbox.command(&[&["review"], args].concat()).envs(env.iter().copied()), size)
    }

    /// Any program that opens a review.
    pub fn running(model: &std::process::Command, (cols, rows): (u16, u16)) -> Self {
        let pair = native_pty_system().openpty(size(cols, rows)).unwrap();
        let mut command = CommandBuilder::new(model.get_program());
        command.env_clear();
        command.args(model.get_args());
        command.cwd(model.get_current_dir().unwrap());
        model.get_envs().for_each(|(name, value)| command.env(name, value.unwrap_or_default()));

        let child = pair.slave.spawn_command(command).unwrap();
        let (mut reader, (sender, output)) = (pair.master.try_clone_reader().unwrap(), mpsc::channel());
        std::thread::spawn(move || {
            let mut buffer = [0; 1 << 16];
            while reader.read(&mut buffer).is_ok_and(|count| count > 0 && sender.send(buffer[..count].to_vec()).is_ok())
            {
            }
        });
        let (keyboard, parser) = (pair.master.take_writer().unwrap(), vt100::Parser::new(side(rows), side(cols), 0));
        let mut terminal = Self { child, master: pair.master, keyboard, output, parser, bytes: Vec::new() };
        terminal.wait_for("ready to enforce?");
        terminal
    }

    pub fn screen(&self) -> &vt100::Screen {
        self.parser.screen()
    }

    pub fn text(&self) -> String {
        self.screen().rows(0, u16::MAX).map(|row| format!("{}\n", row.trim_end())).collect()
    }

    fn read(&mut self) -> bool {
        let Ok(bytes) = self.output.recv_timeout(PATIENCE) else { return false };
        self.parser.process(&bytes);
        self.bytes.extend(bytes);
        true
    }

    /// Waits for a whole frame that passes the test.
    #[track_caller]
    pub fn wait_until(&mut self, what: &str, is_it: impl Fn(&str) -> bool) -> String {
        let started = std::time::Instant::now();
        while !(self.bytes.ends_with(END_OF_FRAME) && is_it(&self.text())) {
            assert!(self.read() && started.elapsed() < PATIENCE, "never saw {what:?}:\n{}", self.text());
        }
        self.text()
    }

    /// Waits for a frame that shows this text and has no work outstanding.
    #[track_caller]
    pub fn wait_for(&mut self, text: &str) -> String {
        let is_working =
            |screen: &str| screen.lines().next().is_some_and(|head| head.contains("working…") || head.contains("%…"));
        self.wait_until(text, |screen| screen.contains(text) && !is_working(screen))
    }

    pub fn send(&mut self, keys: &str) {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
    }

    /// Types, and waits for text that was not on the screen before.
    #[track_caller]
    pub fn press(&mut self, keys: &str, then: &str) -> String {
        assert!(!self.text().contains(then), "{then:?} is there before {keys:?} is pressed:\n{}", self.text());
        self.send(keys);
        self.wait_for(then)
    }

    pub fn resize(&mut self, cols: u16, rows: u16) {
        self.parser.screen_mut().set_size(side(rows), side(cols));
        self.master.resize(size(cols, rows)).unwrap();
    }

    pub fn signal(&self, name: &str) {
        let command = format!("kill -{name} {}", self.child.process_id().unwrap());
        assert!(std::process::Command::new("sh").args(["-c", &command]).status().unwrap().success());
    }

    /// Waits for the program to end, and says whether it succeeded.
    pub fn finish(&mut self) -> bool {
        while self.read() {}
        self.child.wait().unwrap().success()
    }

    /// Whether the terminal is as a shell expects to find it.
    pub fn is_restored(&self) -> bool {
        let (screen, modes) = (self.screen(), format!("{:?}", self.master.get_termios().unwrap().local_flags));
        !screen.alternate_screen() && !screen.hide_cursor() && !screen.bracketed_paste() && modes.contains("ICANON")
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        if self.child.try_wait().is_ok_and(|status| status.is_none()) {
            self.signal("KILL");
            self.child.wait().unwrap();
        }
    }
}
