//! Formats that are read as whole records: API exchanges, traces and trajectories.
//!
//! ```text
//! exchanges (bodies, streams, pairs, cassettes, HAR, LiteLLM) --+--> conversations --> Collector
//! traces (OpenTelemetry, Broadcast, Langfuse) ------------------+
//! trajectories (one agent's run from start to end) -----------------> run -----------> Collector
//! ```

mod conversations;
mod exchanges;
mod outcome;
mod traces;
mod trajectories;

use serde::{Deserialize, Serialize};

use self::conversations::Conversations;
use self::exchanges::Exchanges;
pub use self::outcome::outcome;
use self::traces::Traces;
use self::trajectories::Trajectories;
use super::Collector;
use crate::wire::json::utf8;
use crate::wire::{Document, Json};

/// The state of one file.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Reader {
    conversations: Conversations,
    traces: Traces,
    trajectories: Trajectories,
    #[serde(skip)]
    exchanges: Exchanges,
}

impl Reader {
    /// Reads one line or one whole document, and says whether it is of a format of ours.
    pub fn record(&mut self, document: &Document, out: &mut Collector) -> bool {
        if document.has_python_floats() {
            return self
                .record(&Document::parse(without_python_floats(document.root().raw())).unwrap_or_default(), out);
        }
        let record = document.root();
        let is_known = match record.is_array() {
            true => self.list(record, out),
            false => self.object(record, out) || self.page(record, out),
        };
        is_known || trajectories::is_inspect_member(out.file())
    }

    /// Ends a run over the file, which may grow later.
    pub fn finish(&mut self, out: &mut Collector) {
        self.exchanges.finish(&mut self.conversations, out);
        self.traces.finish(&mut self.conversations, out);
        self.conversations.finish();
    }

    /// Records in an array: a batch, a page of an export, a saved stream or an agent's events.
    fn list(&mut self, items: Json, out: &mut Collector) -> bool {
        let (line, mut unknown, mut known) = (out.line(), Vec::new(), false);
        for (number, item) in (1..).zip(items.items()) {
            // In a file that is one array, the record's number is the only place there is.
            out.at(if line > 1 { line } else { number });
            match self.object(item, out) {
                true => known = true,
                false if item.members().next().is_some() => unknown.push(out.line()),
                false => {}
            }
        }
        for place in unknown.into_iter().filter(|_| known) {
            out.at(place);
            out.skip("a record of no known format");
        }
        if known {
            self.exchanges.end_stream(&mut self.conversations, out);
        }
        out.at(line);
        known
    }

    fn object(&mut self, record: Json, out: &mut Collector) -> bool {
        self.trajectories.record(record, out)
            || self.traces.record(record, &mut self.conversations, out)
            || self.exchanges.record(record, &mut self.conversations, out)
    }

    /// What an HTTP API returns: an object, one of whose members lists the records. Pages do not nest.
    fn page(&mut self, record: Json, out: &mut Collector) -> bool {
        self.list(record.first(&["data", "items", "traces", "events"]), out)
    }
}

/// Python writes `NaN` and `Infinity`, which are not JSON.
fn without_python_floats(json: &str) -> String {
    static TOKENS: std::sync::LazyLock<regex::Regex> = std::sync::LazyLock::new(|| {
        regex::Regex::new(r#"(?s)"(?:[^"\\]|\\.)*"|NaN|-?Infinity"#).expect("a valid pattern")
    });
    let mend =
        |token: &regex::Captures| if token[0].starts_with('"') { token[0].to_owned() } else { "null".to_owned() };
    TOKENS.replace_all(json, mend).into_owned()
}

/// Whether the start of a file that is not JSON is a cassette, a saved stream or OTLP in protobuf.
pub(super) fn is_other_log(head: &[u8]) -> bool {
    traces::is_protobuf(head) || exchanges::is_cassette(head) || exchanges::is_stream(head)
}

pub(super) fn read_other(bytes: &[u8], out: &mut Collector) -> bool {
    let (mut reader, mut known) = (Reader::default(), true);
    if traces::is_protobuf(bytes) {
        for (number, export) in (1..).zip(traces::exports(bytes)) {
            out.at(number);
            match export.and_then(|json| Document::parse(json).ok()) {
                Some(export) => drop(reader.record(&export, out)),
                None => out.skip("OTLP in protobuf is damaged or cut off"),
            }
        }
    } else if exchanges::is_cassette(bytes) {
        let json = exchanges::cassette_as_json(&utf8(bytes), out);
        known = json.is_none_or(|json| reader.record(&Document::parse(json).unwrap_or_default(), out));
    } else {
        known = reader.exchanges.read_stream(&utf8(bytes), &mut reader.conversations, out);
    }
    reader.finish(out);
    known
}
