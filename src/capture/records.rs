//! Splits one file's text into records: JSON lines, whole JSON documents, or one piece of YAML or SSE.

use std::io::{self, Read, Seek, SeekFrom};

use memchr::{memchr, memchr_iter};
use serde::{Deserialize, Serialize};

use super::collector::Piece;
use super::family::Timelines;
use super::layout::{BOM, Layout, layout, resembles_log, split_lines, whole_lines};
use super::limits::MAX_RECORD;
use super::readers::Readers;
use super::window::Window;
use super::{Collector, documents};
use crate::model::Key;
use crate::wire::json::{Fault, utf8};

/// How much of a file's start decides how it is split.
const HEAD: usize = 64 << 10;
/// A piece is handed on once it holds this many bytes.
const PIECE: usize = 256 << 10;
/// Whole files are quicker to judge, so a file is cut only once it has this many.
const CUT_PIECE: usize = 1 << 20;
/// Nearly every document is smaller.
const MOST_DOCUMENTS: usize = 16 << 20;

/// What a worker keeps from one file to the next.
pub struct Desk<'a> {
    pub out: Collector,
    pub timelines: Timelines,
    /// Returns false once nobody wants more.
    deliver: &'a mut dyn FnMut(Piece) -> bool,
    pub stopped: bool,
    /// The last piece ended inside a file.
    was_cut: bool,
    /// A stream broke off, so its file should be tried again.
    pub broke_off: bool,
    /// How many logs were found so far.
    pub logs: u64,
    pub buffer: Vec<u8>,
}

/// How far a file of lines has been read.
#[derive(Default, Serialize, Deserialize)]
pub struct Fold {
    pub offset: u64,
    /// The line breaks before `offset`.
    line: u64,
    pub readers: Readers,
    /// Records before this offset were delivered earlier, and are read only for the state.
    #[serde(skip)]
    quiet_until: u64,
    /// Known if the whole file was at hand, which spares reading its ends again.
    #[serde(skip)]
    pub fingerprint: Option<u64>,
}

impl Fold {
    pub fn quiet_until(offset: u64) -> Self {
        Self { quiet_until: offset, ..Self::default() }
    }
}

pub enum Found {
    /// A log that can be resumed.
    Lines(Box<Fold>),
    Log,
    NoLog,
    /// Only damage or files that are no logs, which are accounted for.
    Nothing,
}

#[derive(PartialEq)]
enum Ending {
    Clean,
    /// A record was past the size limit.
    Refused,
    /// The saved state lacks a line that a new one branches from.
    NeedsPast,
}

impl<'a> Desk<'a> {
    pub fn new(user: Option<&str>, deliver: &'a mut dyn FnMut(Piece) -> bool) -> Self {
        let out = Collector::new("", user);
        Self {
            out,
            timelines: Timelines::default(),
            deliver,
            stopped: false,
            was_cut: false,
            broke_off: false,
            logs: 0,
            buffer: Vec::new(),
        }
    }

    pub fn flush(&mut self) {
        self.hand_on(false);
    }

    /// Between files.
    pub fn flush_if_full(&mut self) {
        if self.out.held_bytes() >= PIECE {
            self.flush();
        }
    }

    fn cut_if_full(&mut self) {
        if self.out.held_bytes() >= if self.was_cut { PIECE } else { CUT_PIECE } {
            self.hand_on(true);
        }
    }

    fn hand_on(&mut self, is_cut: bool) {
        let is_cut = std::mem::replace(&mut self.was_cut, is_cut) || is_cut;
        self.stopped = self.stopped || !(self.deliver)(Piece { is_cut, ..self.out.take_piece() });
    }

    pub fn break_off(&mut self, error: &io::Error) {
        if !std::mem::replace(&mut self.broke_off, true) {
            self.out.skip(&format!("the rest of the file cannot be read: {error}"));
        }
    }

    /// Reads text from its start.
    pub fn read_text(&mut self, reader: &mut dyn Read, mut fold: Fold) -> Found {
        let mut window = Window::new(reader, std::mem::take(&mut self.buffer));
        if window.bytes().starts_with(BOM) {
            window.consume(BOM.len());
            fold.offset = BOM.len() as u64;
        }
        let head = &window.bytes()[..window.bytes().len().min(HEAD)];
        let layout = layout(head);
        let head = head[..head.len().min(HEAD / 8)].to_vec();
        let (is_log, is_refused) = match layout {
            Layout::Lines => (false, self.lines(&mut window, &mut fold, false) == Ending::Refused),
            Layout::Documents => (false, self.documents(&mut window, &mut fold.readers) == Ending::Refused),
            Layout::Text => self.text(&mut window).map_or((false, true), |is_log| (is_log, false)),
            Layout::Other => (false, false),
        };
        let is_damaged =
            fold.readers.finish(!fold.readers.is_log() && resembles_log(&head), &mut self.out) || is_refused;
        fold.fingerprint = window.whole().and_then(|whole| fingerprint(&mut io::Cursor::new(whole), fold.offset).ok());
        self.close(window, true);
        match (fold.readers.is_log(), layout) {
            (true, Layout::Lines) => Found::Lines(Box::new(fold)),
            (known, _) if known || is_log => Found::Log,
            _ if is_damaged || self.broke_off => Found::Nothing,
            _ => Found::NoLog,
        }
    }

    /// Reads on from `fold.offset`. If the saved state proves too little, it returns false at that offset.
    pub fn resume(&mut self, reader: &mut dyn Read, fold: &mut Fold) -> bool {
        self.flush();
        let mut window = Window::new(reader, std::mem::take(&mut self.buffer));
        let enough = self.lines(&mut window, fold, true) != Ending::NeedsPast;
        if enough {
            fold.readers.finish(false, &mut self.out);
        }
        self.close(window, false);
        enough
    }

    fn close(&mut self, mut window: Window<'_>, is_whole: bool) {
        self.timelines.close(self.out.file(), is_whole);
        if let Some(error) = window.error.take() {
            self.break_off(&error);
        }
        self.buffer = window.into_buffer();
    }

    fn lines(&mut self, window: &mut Window<'_>, fold: &mut Fold, resumed: bool) -> Ending {
        let mut ending = Ending::Clean;
        while !self.stopped && !fold.readers.has_given_up() {
            let quiet = fold.quiet_until.saturating_sub(fold.offset).min(window.bytes().len() as u64) as usize;
            let mut length = whole_lines(window.bytes(), window.at_end);
            if quiet > 0 && length > 0 {
                length = length.min(quiet);
            }
            let text = utf8(&window.bytes()[..length]);
            let (records, breaks) = split_lines(&text, fold.line);
            if quiet > 0 {
                fold.readers.read(&records, &mut self.timelines, &mut self.out.fork());
            } else {
                fold.readers.read(&records, &mut self.timelines, &mut self.out);
                self.out.ledger().bytes_read += length as u64;
            }
            if resumed && fold.readers.claude.as_ref().is_some_and(|session| session.missed_a_line) {
                self.out.take_piece();
                return Ending::NeedsPast;
            }
            (fold.offset, fold.line) = (fold.offset + length as u64, fold.line + breaks);
            window.consume(length);
            if resumed {
                self.hand_on(true)
            } else {
                self.cut_if_full()
            }
            if (quiet > 0 && length > 0) || window.advance() {
                continue;
            }
            if window.at_end {
                if !window.bytes().trim_ascii().is_empty() {
                    let reason = "the last line is unfinished; it is read once it is complete";
                    fold.readers.reject(fold.line + 1, Some(reason.to_owned()), &mut self.out);
                }
                break;
            }
            self.refuse_size(fold.line + 1);
            pass_line(window, fold);
            ending = Ending::Refused;
        }
        ending
    }

    fn refuse_size(&mut self, line: u64) {
        self.out.at(line);
        self.out.skip(&format!("a record is larger than {} MiB; split it", MAX_RECORD >> 20));
    }

    /// One document, or several in a row as `jq` prints them.
    fn documents(&mut self, window: &mut Window<'_>, readers: &mut Readers) -> Ending {
        let mut line = 1;
        // A document that the window cuts off is scanned again, so most should fit at the first try.
        while window.bytes().len() < MOST_DOCUMENTS && window.advance() {}
        while !self.stopped && !readers.has_given_up() {
            let blank = window.bytes().len() - window.bytes().trim_ascii_start().len();
            line += memchr_iter(b'\n', &window.bytes()[..blank]).count() as u64;
            window.consume(blank);
            let length = match readers.read_first((line, window.bytes()), &mut self.timelines, &mut self.out) {
                Ok(length) => length,
                Err(Fault::Unfinished) if window.advance() => continue,
                Err(Fault::Unfinished) if window.bytes().is_empty() => break,
                Err(Fault::Unfinished) if !window.at_end => {
                    self.refuse_size(line);
                    return Ending::Refused;
                }
                Err(fault) => {
                    readers.reject(line, Some(fault.to_string()), &mut self.out);
                    break;
                }
            };
            let document = &window.bytes()[..length];

            line += memchr_iter(b'\n', document).count() as u64;
            self.out.ledger().bytes_read += length as u64;
            window.consume(length);
            self.cut_if_full();
        }
        Ending::Clean
    }

    /// Whether the text is a log, unless it is too large to tell.
    fn text(&mut self, window: &mut Window<'_>) -> Option<bool> {
        let Some(text) = window.rest() else {
            self.refuse_size(1);
            return None;
        };
        self.out.ledger().bytes_read += text.len() as u64;
        Some(documents::read_other(text, &mut self.out))
    }
}

fn pass_line(window: &mut Window<'_>, fold: &mut Fold) {
    loop {
        let end = memchr(b'\n', window.bytes());
        let length = end.unwrap_or(window.bytes().len());
        fold.offset += length as u64;
        window.consume(length);
        if end.is_some() || !window.advance() {
            return;
        }
    }
}

/// A hash of the first and the last bytes before `offset`.
pub fn fingerprint(file: &mut (impl Read + Seek), offset: u64) -> io::Result<u64> {
    const SAMPLE: usize = 2048;
    let length = offset.min(SAMPLE as u64);
    let mut samples = [[0; SAMPLE]; 2];
    for (sample, start) in samples.iter_mut().zip([0, offset - length]) {
        file.seek(SeekFrom::Start(start))?;
        file.read_exact(&mut sample[..length as usize])?;
    }
    Ok(Key::of(samples).short())
}
