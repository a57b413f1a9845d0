//! Saved streams: events as they came over the wire, or as JSON values.

use crate::capture::Collector;
use crate::wire::{Assembler, Document, EventDecoder, Fate, Json, Reply};

/// Cuts a sequence of events into replies.
#[derive(Default)]
pub struct Streams {
    current: Assembler,
    /// The chunks so far of a Gemini stream, joined.
    chunks: Option<Reply>,
    damaged: usize,
    pub replies: Vec<Reply>,
}

impl Streams {
    /// Takes the `data` of an event.
    pub fn push(&mut self, data: &str, out: &mut Collector) {
        match Document::parse(data) {
            Ok(event) => self.take(event.root(), out),
            // Loggers that drop blank lines make one event of many.
            Err(_) if data.contains('\n') => data.lines().for_each(|line| self.push(line, out)),
            Err(_) if data.trim() == "[DONE]" => self.end(out),
            Err(_) => self.damaged += usize::from(!data.trim().is_empty()),
        }
    }

    pub fn take(&mut self, event: Json, out: &mut Collector) {
        let [kind, id, choices] = event.fields(["type", "id", "choices"]);
        if let Some(chunk) = (kind.is_null() && choices.is_null()).then(|| Reply::of_other(event)).flatten() {
            return self.add_chunk(chunk);
        }
        let has_other_id =
            || id.name().is_some_and(|id| self.current.partial().id.as_ref().is_some_and(|known| *known != id));
        if matches!(kind.word(), "message_start" | "response.created")
            || self.current.has_stopped() && choices.head().is_present() && has_other_id()
        {
            self.end(out);
        }
        self.damaged += usize::from(self.current.take(event).unreadable);
    }

    fn add_chunk(&mut self, chunk: Reply) {
        self.replies.extend(self.chunks.take_if(|earlier| earlier.id != chunk.id));
        let Reply { text, mut calls, .. } = self.chunks.take().unwrap_or_default();
        calls.extend(chunk.calls);
        self.chunks = Some(Reply { text: text + &chunk.text, calls, ..chunk });
        self.replies.extend(self.chunks.take_if(|reply| reply.finish.is_some()));
    }

    pub fn end(&mut self, out: &mut Collector) {
        self.replies.extend(self.chunks.take());
        let (stream, damaged) = (std::mem::take(&mut self.current), std::mem::take(&mut self.damaged));
        if !stream.is_recognised() {
            return;
        }
        (0..damaged).for_each(|_| out.skip("an event of a stream is not valid JSON"));
        let is_whole = stream.has_stopped();
        let mut reply = stream.finish();
        // Half a command would be judged as if it were the whole, and would hide the whole if that came later.
        let is_cut =
            reply.calls.last().is_some_and(|call| call.fate == Fate::Proposed && Json::parse(&call.arguments).is_err());
        if !is_whole && is_cut {
            reply.calls.pop();
            out.skip("a stream ends in the middle of a tool call");
        }
        self.replies.push(reply);
    }
}

pub fn is_event(record: Json) -> bool {
    let kind = record.get("type").word();
    let has_delta = || {
        let [delta, message] = record.get("choices").head().fields(["delta", "message"]);
        delta.is_object() && message.is_null()
    };
    record.get("object").word() == "chat.completion.chunk"
        || kind.starts_with("response.")
        || kind.starts_with("content_block_")
        || matches!(kind, "message_start" | "message_delta" | "message_stop" | "ping")
        || has_delta()
        || is_gemini(record)
}

/// Data sets have `candidates` too.
fn is_gemini(record: Json) -> bool {
    record.get("candidates").head().get("content").has("parts")
        || record.has("candidates") && record.has("usageMetadata")
}

/// Whether text starts like server-sent events, perhaps after the headers that `curl -i` prints.
pub fn is_stream(head: &[u8]) -> bool {
    let head = head.trim_ascii_start();
    let opens =
        ["data:", "event:", "id:", "retry:", ":", "HTTP/"].iter().any(|start| head.starts_with(start.as_bytes()));
    let has_json =
        |line: &[u8]| line.strip_prefix(b"data:").is_some_and(|data| data.trim_ascii_start().starts_with(b"{"));
    opens && head.split(|&byte| byte == b'\n').any(has_json)
}

pub fn replies_in(text: &str, out: &mut Collector) -> Vec<Reply> {
    let (mut decoder, mut streams) = (EventDecoder::default(), Streams::default());
    for event in decoder.feed(text.as_bytes()) {
        match event {
            Ok(event) => streams.push(&event.data, out),
            Err(_) => out
                .skip(&format!("an event of a stream is larger than {} MiB", EventDecoder::LARGEST_EVENT.get() >> 20)),
        }
    }
    decoder.finish().into_iter().for_each(|event| streams.push(&event.data, out));
    streams.end(out);
    streams.replies
}

/// Events that were saved as an array, each bare, as a line of the stream, or as `{event, data}`.
pub fn replies_of(events: Json, out: &mut Collector) -> Vec<Reply> {
    let mut streams = Streams::default();
    for event in events.items().map(|event| event.get("data").or(event)) {
        match event.is_object() {
            true => streams.take(event, out),
            false => streams.push(event.text().trim_start_matches("data:"), out),
        }
    }
    streams.end(out);
    streams.replies
}
