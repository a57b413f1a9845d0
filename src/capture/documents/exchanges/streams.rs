//! Saved streams: events as they came over the wire, or as JSON values.

use crate::capture::Collector;
use crate::wire::{Assembler, EventDecoder, Fate, Json, Members, Reply};

/// Cuts a sequence of events into replies.
#[derive(Default)]
pub struct Streams {
    current: Assembler,
    damaged: usize,
    pub replies: Vec<Reply>,
}

impl Streams {
    pub fn push(&mut self, event: &str, out: &mut Collector) {
        if self.begins_another(event) {
            self.end(out);
        }
        self.damaged += usize::from(self.current.push(event).unreadable);
        if event.trim() == "[DONE]" {
            self.end(out);
        }
    }

    pub fn end(&mut self, out: &mut Collector) {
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

    fn begins_another(&self, event: &str) -> bool {
        if !self.current.has_stopped() && !event.contains("message_start") && !event.contains("response.created") {
            return false;
        }
        let [kind, id, choices] = Json::parse(event).unwrap_or_default().fields(["type", "id", "choices"]);
        let known = self.current.partial().id.as_ref();
        matches!(kind.word(), "message_start" | "response.created")
            || !choices.items().is_empty() && id.name().is_some_and(|id| known.is_some_and(|known| *known != id))
    }
}

pub fn is_event(record: &Members) -> bool {
    let kind = record.get("type").word();
    let has_delta = || {
        record
            .get("choices")
            .items()
            .first()
            .is_some_and(|choice| choice.get("delta").is_object() && choice.get("message").is_null())
    };
    record.get("object").word() == "chat.completion.chunk"
        || kind.starts_with("response.")
        || kind.starts_with("content_block_")
        || matches!(kind, "message_start" | "message_delta" | "message_stop" | "ping")
        || has_delta()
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
    let mut take = |data: &str, out: &mut Collector| {
        // Loggers that drop blank lines make one event of many.
        if data.contains('\n') && Json::parse(data).is_err() {
            data.lines().for_each(|line| streams.push(line, out));
        } else {
            streams.push(data, out);
        }
    };
    for event in decoder.feed(text.as_bytes()) {
        match event {
            Ok(event) => take(&event.data, out),
            Err(_) => out
                .skip(&format!("an event of a stream is larger than {} MiB", EventDecoder::LARGEST_EVENT.get() >> 20)),
        }
    }
    decoder.finish().into_iter().for_each(|event| take(&event.data, out));
    streams.end(out);
    streams.replies
}

/// Events that were saved as an array, each bare, as a line of the stream, or as `{event, data}`.
pub fn replies_of(events: Vec<Json>, out: &mut Collector) -> Vec<Reply> {
    let mut streams = Streams::default();
    for event in events {
        let text = event.get("data").or(event).text_or_json();
        streams.push(text.strip_prefix("data:").unwrap_or(&text), out);
    }
    streams.end(out);
    streams.replies
}
