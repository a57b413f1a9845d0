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
mod recent;
mod record;
mod traces;
mod trajectories;

use serde::{Deserialize, Serialize};

use self::conversations::Conversations;
use self::exchanges::Exchanges;
pub use self::outcome::outcome;
use self::record::Record;
use self::traces::Traces;
use self::trajectories::Trajectories;
use super::Collector;
use crate::wire::{List, Members, Object};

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
    pub fn record(&mut self, json: &str, out: &mut Collector) -> bool {
        match self.document(json, out) {
            Ok(known) => known,
            Err(_) => without_python_floats(json).is_some_and(|json| self.document(&json, out).unwrap_or(false)),
        }
    }

    /// Ends a run over the file, which may grow later.
    pub fn finish(&mut self, out: &mut Collector) {
        self.exchanges.finish(&mut self.conversations, out);
        self.traces.finish(&mut self.conversations, out);
        self.conversations.finish();
    }

    fn document(&mut self, json: &str, out: &mut Collector) -> serde_json::Result<bool> {
        if json.starts_with('[') {
            return Ok(self.list(serde_json::from_str(json)?, out) || trajectories::is_inspect_member(out.file()));
        }
        let record = serde_json::from_str(json)?;
        Ok(self.object(&record, out) || self.page(&record, out) || trajectories::is_inspect_member(out.file()))
    }

    /// Records in an array: a batch, a page of an export, a saved stream or an agent's events.
    fn list(&mut self, List(items): List<Object<Record>>, out: &mut Collector) -> bool {
        let (line, mut unknown, mut known) = (out.line(), Vec::new(), false);
        for (number, Object(item)) in (1..).zip(items) {
            // In a file that is one array, the record's number is the only place there is.
            out.at(if line > 1 { line } else { number });
            match self.object(&item, out) {
                true => known = true,
                false if !item.0.is_empty() => unknown.push(out.line()),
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

    fn object(&mut self, record: &Record, out: &mut Collector) -> bool {
        self.trajectories.record(record, out)
            || self.traces.record(record, &mut self.conversations, out)
            || self.exchanges.record(record, &mut self.conversations, out)
    }

    /// What an HTTP API returns: an object, one of whose members lists the records. Pages do not nest.
    fn page(&mut self, record: &Members, out: &mut Collector) -> bool {
        self.list(record.first(&["data", "items", "traces", "events"]).read(), out)
    }
}

/// Python writes `NaN` and `Infinity`, which are not JSON.
fn without_python_floats(json: &str) -> Option<String> {
    static TOKENS: std::sync::LazyLock<regex::Regex> = std::sync::LazyLock::new(|| {
        regex::Regex::new(r#"(?s)"(?:[^"\\]|\\.)*"|NaN|-?Infinity"#).expect("a valid pattern")
    });
    (json.contains("NaN") || json.contains("Infinity")).then(|| {
        let mend =
            |token: &regex::Captures| if token[0].starts_with('"') { token[0].to_owned() } else { "null".to_owned() };
        TOKENS.replace_all(json, mend).into_owned()
    })
}

/// Whether the start of a file that is not JSON is a cassette or a saved stream.
pub(super) fn is_text_log(head: &[u8]) -> bool {
    exchanges::is_cassette(head) || exchanges::is_stream(head)
}

pub(super) fn read_text(text: &str, out: &mut Collector) -> bool {
    let mut reader = Reader::default();
    let known = if exchanges::is_cassette(text.as_bytes()) {
        exchanges::cassette_as_json(text, out).is_none_or(|json| reader.record(&json, out))
    } else {
        exchanges::read_stream(text, &mut reader.conversations, out)
    };
    reader.finish(out);
    known
}
