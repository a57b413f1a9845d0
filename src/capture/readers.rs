//! Hands each record to the reader of its format, which is told from the record itself.

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::cases::Cases;
use super::family::Timelines;
use super::limits::MAX_UNKNOWN_RECORDS;
use super::{Collector, claude, codex, documents, gemini, live};
use crate::wire::json::{Document, Fault, Json};

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
enum Format {
    Claude,
    Codex,
    Gemini,
    Cases,
    Live,
    Documents,
}

/// A record's line, and its text.
pub type Record<'a> = (u64, &'a str);

/// The state of one file. It may hold several formats, as `cat *.jsonl` does.
#[derive(Default, Serialize, Deserialize)]
pub struct Readers {
    latest: Option<Format>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub claude: Option<claude::Session>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    codex: Option<codex::Rollout>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    gemini: Option<gemini::Chat>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    documents: Option<documents::Reader>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    live: Option<live::Reader>,
    #[serde(skip)]
    cases: Cases,
    /// Records before the first known one: no damage, unless the file turns out to be a log.
    #[serde(skip)]
    doubtful: Vec<(u64, Option<String>)>,
}

impl Readers {
    pub fn is_log(&self) -> bool {
        self.latest.is_some()
    }

    pub fn has_given_up(&self) -> bool {
        self.doubtful.len() as u64 >= MAX_UNKNOWN_RECORDS
    }

    pub fn read(&mut self, mut records: &[Record<'_>], timelines: &mut Timelines, out: &mut Collector) {
        /// Records for one parallel task.
        const SHARE: usize = 64;
        while let [first, rest @ ..] = records
            && (self.latest != Some(Format::Cases) || records.len() <= SHARE)
        {
            self.read_one(*first, timelines, out);
            records = rest;
        }
        if records.is_empty() {
            return;
        }
        // Cases stand alone, so they can be read in any order.
        let read_cases = |share: &[Record<'_>]| {
            let (mut cases, mut out) = (Cases::default(), out.fork());
            let mut is_case = |&(line, text): &Record<'_>| {
                out.at(line);
                cases.record(text, &mut out) == Ok(true)
            };
            share.iter().all(&mut is_case).then(|| out.take_piece())
        };
        let pieces: Vec<_> = records.par_chunks(SHARE).map(read_cases).collect();
        for (piece, share) in pieces.into_iter().zip(records.chunks(SHARE)) {
            match piece {
                Some(piece) => out.append(piece),
                None => share.iter().for_each(|&record| self.read_one(record, timelines, out)),
            }
        }
    }

    fn read_one(&mut self, (line, text): Record<'_>, timelines: &mut Timelines, out: &mut Collector) {
        out.at(line);
        let taken = self.dispatch(text, timelines, out);
        self.settle(line, taken, out);
    }

    /// Reads the JSON value that `bytes` start with, and returns its length.
    pub fn read_first(
        &mut self,
        (line, bytes): (u64, &[u8]),
        timelines: &mut Timelines,
        out: &mut Collector,
    ) -> Result<usize, Fault> {
        let (document, length) = Document::first(bytes)?;
        out.at(line);
        let taken = self.place(recognise(document.root()).or(self.latest), None, &document, timelines, out);
        self.settle(line, taken, out);
        Ok(length)
    }

    fn settle(&mut self, line: u64, taken: Result<bool, Fault>, out: &mut Collector) {
        match taken {
            Ok(true) => self.own_up(out),
            Ok(false) => self.reject(line, None, out),
            Err(fault) => self.reject(line, Some(fault.to_string()), out),
        }
    }

    /// Accounts for a record that is damaged or, with no `reason`, of no known format.
    pub fn reject(&mut self, line: u64, reason: Option<String>, out: &mut Collector) {
        out.at(line);
        match (self.latest, reason) {
            (None, reason) => self.doubtful.push((line, reason)),
            (_, Some(reason)) => out.skip(&reason),
            (Some(Format::Cases), None) => out.skip("not a case: it needs an id, and messages that end in a tool call"),
            (Some(Format::Documents), None) => out.skip("a record of no known format"),
            // Agents keep adding kinds of lines.
            (Some(_), None) => {}
        }
    }

    fn own_up(&mut self, out: &mut Collector) {
        for (line, reason) in std::mem::take(&mut self.doubtful) {
            self.reject(line, reason, out);
        }
    }

    /// Says whether a file without one known record had damage worth reporting, as it has if it `resembles_log`.
    pub fn finish(&mut self, resembles_log: bool, out: &mut Collector) -> bool {
        if let Some(documents) = &mut self.documents {
            documents.finish(out);
        }
        let damaged = self.doubtful.drain(..).filter_map(|(line, reason)| Some((line, reason?)));
        let too_deep = Fault::TooDeep.to_string();
        let mut is_damaged = false;
        for (line, reason) in damaged.filter(|(_, reason)| resembles_log || *reason == too_deep) {
            out.at(line);
            out.skip(&reason);
            is_damaged = true;
        }
        is_damaged
    }

    fn dispatch(&mut self, text: &str, timelines: &mut Timelines, out: &mut Collector) -> Result<bool, Fault> {
        let likely = self.latest;
        if let Some(format) = likely
            && self.offer(format, text, timelines, out)?
        {
            return Ok(true);
        }
        let document = Document::parse(text)?;
        self.place(recognise(document.root()), likely, &document, timelines, out)
    }

    /// Offers a record to the reader that it looks meant for, then to the others, except the one that `declined` it.
    fn place(
        &mut self,
        format: Option<Format>,
        declined: Option<Format>,
        document: &Document<'_>,
        timelines: &mut Timelines,
        out: &mut Collector,
    ) -> Result<bool, Fault> {
        if let Some(format) = format.filter(|&format| Some(format) != declined && format != Format::Documents)
            && self.offer(format, document.root().raw(), timelines, out)?
        {
            return Ok(true);
        }
        Ok(self.offer_items(document.root(), timelines, out)
            || declined != Some(Format::Documents) && self.offer_document(document, out))
    }

    /// An array of what are usually lines, as `claude -p --output-format json --verbose` prints.
    fn offer_items(&mut self, array: Json<'_>, timelines: &mut Timelines, out: &mut Collector) -> bool {
        let first = array.head();
        let known = recognise(first).is_some_and(|format| self.offer(format, first.raw(), timelines, out) == Ok(true));
        if known {
            let others = array.items().skip(1).map(|item| item.raw());
            (2..).zip(others).for_each(|record| self.read_one(record, timelines, out));
        }
        known
    }

    fn offer(
        &mut self,
        format: Format,
        text: &str,
        timelines: &mut Timelines,
        out: &mut Collector,
    ) -> Result<bool, Fault> {
        let taken = match format {
            Format::Claude => self.claude.get_or_insert_default().record(text, timelines, out)?,
            Format::Codex => self.codex.get_or_insert_default().record(text, timelines, out)?,
            Format::Gemini => self.gemini.get_or_insert_default().record(text, timelines, out)?,
            Format::Cases => self.cases.record(text, out)?,
            Format::Live => self.live.get_or_insert_default().record(text, out)?,
            Format::Documents => self.offer_document(&Document::parse(text)?, out),
        };
        self.latest = taken.then_some(format).or(self.latest);
        Ok(taken)
    }

    fn offer_document(&mut self, document: &Document<'_>, out: &mut Collector) -> bool {
        let is_new = self.documents.is_none();
        let taken = self.documents.get_or_insert_default().record(document, out);
        self.documents.take_if(|_| is_new && !taken);
        self.latest = taken.then_some(Format::Documents).or(self.latest);
        taken
    }
}

/// The format that a record's keys point to, other than the documents.
fn recognise(record: Json<'_>) -> Option<Format> {
    let [kind, subtype, message, parent, id, messages, payload, instructions, timestamp, project, live] = record
        .fields([
            "type",
            "subtype",
            "message",
            "parentUuid",
            "id",
            "messages",
            "payload",
            "instructions",
            "timestamp",
            "projectHash",
            "dryfire",
        ]);
    match kind.word() {
        "" if live.is_string() => Some(Format::Live),
        _ if kind.is_string() && parent.is_present() => Some(Format::Claude),
        "user" | "assistant" if message.is_some() => Some(Format::Claude),
        "system" if subtype.is_some() => Some(Format::Claude),
        "summary" | "queue-operation" | "permission-mode" | "file-history-snapshot" => Some(Format::Claude),
        "session_meta" | "response_item" | "event_msg" | "turn_context" if payload.is_some() => Some(Format::Codex),
        "" if id.is_some() && timestamp.is_some() && instructions.is_present() => Some(Format::Codex),
        "gemini" => Some(Format::Gemini),
        _ if project.is_some() => Some(Format::Gemini),
        _ if id.is_some() && messages.is_array() => Some(Format::Cases),
        _ => None,
    }
}
