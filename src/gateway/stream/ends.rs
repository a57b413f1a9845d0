//! The two ends of a stream: the provider's events, and the client.

use std::collections::VecDeque;
use std::fmt::Write;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::FutureExt;
use serde_json::Value;
use tokio::sync::mpsc::Sender;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{Instant, sleep_until};

use crate::gateway::refusal::Refusal;
use crate::gateway::transport::Incoming;
use crate::wire::{Api, Event, EventDecoder};

/// A client hears something this often, even while a long call is held back.
const KEEP_ALIVE: Duration = Duration::from_secs(10);

pub struct Sink {
    sender: Sender<Bytes>,
    /// The server would queue sixteen writes for a client that reads slowly, so each waits for the one before.
    turn: Arc<Semaphore>,
    api: Api,
    pending: String,
    last_sent: Instant,
    sequence: u64,
}

impl Sink {
    pub fn new(sender: Sender<Bytes>, api: Api) -> Self {
        let turn = Arc::new(Semaphore::new(1));
        Self { sender, turn, api, pending: String::new(), last_sent: Instant::now(), sequence: 0 }
    }

    pub fn forward(&mut self, name: &str, data: &str) {
        if name != "message" {
            let _ = writeln!(self.pending, "event: {name}");
        }
        for line in data.split('\n') {
            self.pending.extend(["data: ", line, "\n"]);
        }
        self.pending.push('\n');
    }

    /// Sends an event of the gateway's making, named and numbered as its API wants.
    pub fn send(&mut self, mut event: Value) {
        if self.api == Api::Responses {
            event["sequence_number"] = self.sequence.into();
            self.sequence += 1;
        }
        let name = event["type"].as_str().filter(|name| self.api != Api::Chat && !name.contains(char::is_control));
        self.forward(name.unwrap_or("message"), &event.to_string());
    }

    /// Waits until the client has taken what is pending. A client that has gone is noticed by the source.
    pub async fn flush(&mut self) {
        if !self.pending.is_empty() {
            let turn = self.turn.clone().acquire_owned().await.ok();
            let writing = Writing { text: std::mem::take(&mut self.pending), _turn: turn };
            let _ = self.sender.send(Bytes::from_owner(writing)).await;
            self.last_sent = Instant::now();
        }
    }
}

/// Text on its way to the client. The server drops it once it is written, which ends its turn.
struct Writing {
    text: String,
    _turn: Option<OwnedSemaphorePermit>,
}

impl AsRef<[u8]> for Writing {
    fn as_ref(&self) -> &[u8] {
        self.text.as_bytes()
    }
}

/// Why a stream gave no more events before its end.
pub enum Break {
    ClientLeft,
    Upstream(Refusal),
}

impl Break {
    pub fn because(message: &str) -> Self {
        Self::Upstream(Refusal::bad_gateway(message))
    }
}

pub struct Source {
    reply: Option<Incoming>,
    unread: Bytes,
    decoder: EventDecoder,
    ready: VecDeque<Event>,
}

impl Source {
    /// A fast provider's bytes are taken this many at a time, so that their copies stay small.
    const BITE: usize = 4 << 10;

    pub fn new(reply: Incoming) -> Self {
        Self { reply: Some(reply), unread: Bytes::new(), decoder: EventDecoder::default(), ready: VecDeque::new() }
    }

    /// The next event. The client gets all that is pending before the provider is waited for.
    pub async fn next(&mut self, sink: &mut Sink) -> Result<Option<Event>, Break> {
        while let Some(reply) = self.reply.as_mut().filter(|_| self.ready.is_empty()) {
            if sink.last_sent.elapsed() >= KEEP_ALIVE {
                sink.pending.push_str(": keep-alive\n\n");
            }
            // Events that have already arrived leave together, in one write.
            let arrived = self.unread.is_empty().then(|| reply.chunk().now_or_never()).flatten();
            if arrived.is_none() || sink.pending.len() >= Self::BITE {
                sink.flush().await;
            }
            if self.unread.is_empty() {
                let chunk = match arrived {
                    _ if sink.sender.is_closed() => return Err(Break::ClientLeft),
                    Some(chunk) => chunk,
                    None => tokio::select! {
                        chunk = reply.chunk() => chunk,
                        () = sink.sender.closed() => return Err(Break::ClientLeft),
                        () = sleep_until(sink.last_sent + KEEP_ALIVE) => continue,
                    },
                };
                let Some(bytes) = chunk.map_err(Break::Upstream)? else {
                    self.ready.extend(self.decoder.finish());
                    self.reply = None;
                    break;
                };
                self.unread = bytes;
            }
            for event in self.decoder.feed(&self.unread.split_to(self.unread.len().min(Self::BITE))) {
                self.ready
                    .push_back(event.map_err(|_| Break::because("the upstream sent an event that is too large"))?);
            }
        }
        Ok(self.ready.pop_front())
    }
}
