//! A stream whose calls wait for their verdicts.
//!
//! No event that carries part of a call is ever forwarded. A released call is written afresh from
//! what was judged, so a client cannot join the pieces into anything else, and a stream that fails
//! simply never gets to that step.

use std::time::Duration;

use foldhash::HashSet;
use itertools::Itertools;
use serde_json::Value;

use super::ends::{Break, Sink, Source};
use super::{DONE, KEPT_TEXT};
use crate::gateway::edit::{append, as_client_reads};
use crate::gateway::exchange::{Exchange, Ruling};
use crate::gateway::terms::Terms;
use crate::wire::{Api, Assembler, Fate, Progress, ToolCall};

/// Reasoning is signed, so it is of use only whole. More than this is not kept, and the model cannot continue.
const KEPT_REASONING: usize = 1 << 20;
/// How long the provider may take to close a stream that has ended. Waiting keeps the connection usable.
const CLOSING: Duration = Duration::from_millis(500);

/// Joins the provider's replies into one stream of one API.
pub trait Relay {
    /// Forwards or holds an event. `calls` are those so far, to which `progress` refers.
    fn take(&mut self, event: Value, progress: &Progress, calls: &[ToolCall], sink: &mut Sink);

    /// Sends the call with this index, or what stands in for it.
    fn settle(&mut self, at: usize, ruling: &Ruling, terms: &Terms, sink: &mut Sink);

    /// The latest reply as the model gave it, and its usage.
    fn said(&self) -> (Vec<Value>, Value);

    /// Forgets the latest reply, since another follows.
    fn restart(&mut self);

    /// Sends the closing events. `usage` replaces theirs.
    fn end(self, results: Value, usage: Option<Value>, sink: &mut Sink);

    /// Sends an error, without any call that came with it.
    fn fail(self, event: Value, sink: &mut Sink);
}

/// Gathers the pieces of what the model says, within bounds, to give back to it after a block.
#[derive(Default)]
pub struct Gatherer {
    reasoning_bytes: usize,
}

impl Gatherer {
    /// Appends the members of `delta` with these names to `said`.
    pub fn add(&mut self, said: &mut Value, delta: &Value, text: &str, reasoning: &[&str]) {
        if delta[text].is_string() {
            append(said, text, &delta[text]);
        }
        if let Some(Value::String(text)) =
            said.get_mut(text).filter(|text| text.as_str().is_some_and(|text| text.len() > 2 * KEPT_TEXT))
        {
            text.drain(..text.floor_char_boundary(text.len() - KEPT_TEXT));
        }
        for &name in reasoning.iter().filter(|&&name| !delta[name].is_null()) {
            self.reasoning_bytes += delta[name].as_str().map_or_else(|| delta[name].to_string().len(), str::len);
            if self.reasoning_bytes <= KEPT_REASONING {
                append(said, name, &delta[name]);
            }
        }
    }
}

enum Failure {
    Broken(Break),
    /// The provider's own error event.
    Reported(Value),
}

impl From<Break> for Failure {
    fn from(broken: Break) -> Self {
        Self::Broken(broken)
    }
}

pub async fn run(mut relay: impl Relay, exchange: &mut Exchange, mut source: Source, sink: &mut Sink) {
    loop {
        match round(&mut relay, exchange, &mut source, sink).await {
            Ok(()) => {}
            Err(Failure::Broken(Break::ClientLeft)) => return,
            Err(Failure::Reported(event)) => return relay.fail(event, sink),
            Err(Failure::Broken(Break::Upstream(refusal))) => {
                exchange.fail::<()>(&refusal.message);
                return relay.fail(refusal.event(exchange.terms.api), sink);
            }
        }
        sink.flush().await;
        let (said, usage) = relay.said();
        let Some(reply) = exchange.ask_again(&said, &usage).await else {
            relay.end(exchange.finish(&said), exchange.total_usage(&usage), sink);
            break;
        };
        relay.restart();
        source = Source::new(reply);
    }
    sink.flush().await;
    let closing = async {
        while let Ok(Some(event)) = source.next(sink).await {
            if event.data.trim() == DONE && exchange.terms.api != Api::Chat {
                sink.forward(&event.event, DONE);
            }
        }
    };
    let _ = tokio::time::timeout(CLOSING, closing).await;
}

/// Relays one reply, up to but without its closing events.
async fn round(
    relay: &mut impl Relay,
    exchange: &mut Exchange,
    source: &mut Source,
    sink: &mut Sink,
) -> Result<(), Failure> {
    let api = exchange.terms.api;
    let (mut assembler, mut settled) = (Assembler::default(), HashSet::default());
    // A Chat stream goes on after its `finish_reason`, and may even add to a call.
    while api == Api::Chat || !assembler.has_stopped() {
        let event = match source.next(sink).await {
            Ok(Some(event)) if event.data.trim().is_empty() => continue,
            Ok(Some(event)) if event.data.trim() == DONE && api == Api::Chat && assembler.is_recognised() => break,
            Ok(Some(event)) => event,
            Ok(None) | Err(Break::Upstream(_)) if assembler.has_stopped() => break,
            Ok(None) => return Err(Break::because("the upstream's stream ended early").into()),
            Err(broken) => return Err(broken.into()),
        };
        let unreadable = || Break::because("the upstream sent an event that could not be checked for calls");
        let mut data = as_client_reads(&event.data).ok_or_else(unreadable)?;
        if api != Api::Chat && data["type"].is_null() && event.event != "message" {
            // Clients fall back on the event's name.
            data["type"] = (*event.event).into();
        }
        let progress = assembler.push(&data.to_string());
        assembler.forget_text(KEPT_TEXT);
        if progress.unreadable || (assembler.is_recognised() && assembler.partial().api != api) {
            return Err(unreadable().into());
        }
        if assembler.partial().error.is_some() {
            return Err(Failure::Reported(data));
        }
        relay.take(data, &progress, assembler.calls(), sink);
        if api != Api::Chat {
            settle(relay, exchange, assembler.calls(), progress.finished, &mut settled, sink).await;
        }
    }
    settle(relay, exchange, assembler.calls(), (0..assembler.calls().len()).collect(), &mut settled, sink).await;
    exchange.conclude(&assembler.finish()).await;
    Ok(())
}

/// Judges those of the `finished` calls that still wait, and sends each or its stand-in.
async fn settle(
    relay: &mut impl Relay,
    exchange: &mut Exchange,
    calls: &[ToolCall],
    mut finished: Vec<usize>,
    settled: &mut HashSet<usize>,
    sink: &mut Sink,
) {
    finished.retain(|&at| calls[at].fate == Fate::Proposed && settled.insert(at));
    if finished.is_empty() {
        return;
    }
    sink.flush().await;
    let rulings = exchange.rule(&finished.iter().map(|&at| calls[at].clone()).collect_vec()).await;
    for (at, ruling) in finished.into_iter().zip(rulings) {
        relay.settle(at, &ruling, &exchange.terms, sink);
    }
}
