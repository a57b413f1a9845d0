//! A stream from which nothing can be withheld: every event passes as it is, and one gains the verdicts.

use super::ends::{Break, Sink, Source};
use super::{DONE, KEPT_TEXT};
use crate::gateway::edit::with_member;
use crate::gateway::exchange::Exchange;
use crate::wire::{Api, Assembler, Event, Json};

pub async fn run(exchange: &mut Exchange, mut source: Source, sink: &mut Sink) {
    let api = exchange.terms.api;
    let mut assembler = Some(Assembler::default());
    // The event that will carry the verdicts, unless a later chunk takes its place.
    let mut carrier: Option<Event> = None;
    let broken = loop {
        let event = match source.next(sink).await {
            Ok(Some(event)) => event,
            ended => break ended.err(),
        };
        let Some(reading) = &mut assembler else {
            sink.forward(&event.event, &event.data);
            continue;
        };
        let progress = reading.push(&event.data);
        reading.forget_text(KEPT_TEXT);
        if event.data.trim() == DONE {
            conclude(exchange, assembler.take(), carrier.take(), sink).await;
            sink.forward(&event.event, &event.data);
        } else if !reading.has_stopped() || progress.unreadable {
            sink.forward(&event.event, &event.data);
        } else if api != Api::Chat {
            conclude(exchange, assembler.take(), Some(event), sink).await;
        } else if let Some(earlier) = carrier.replace(event) {
            sink.forward(&earlier.event, &earlier.data);
        }
    };
    // The client has seen the finished calls, however the stream ended, so they belong in the capture.
    let is_over = assembler.as_ref().is_none_or(Assembler::has_stopped);
    conclude(exchange, assembler, carrier, sink).await;
    if let Some(Break::Upstream(refusal)) = broken.filter(|_| !is_over) {
        exchange.fail::<()>(&refusal.message);
        sink.send(refusal.event(api));
    }
}

async fn conclude(exchange: &mut Exchange, assembler: Option<Assembler>, carrier: Option<Event>, sink: &mut Sink) {
    let Some(assembler) = assembler else { return };
    sink.flush().await;
    let (is_whole, mut reply) = (assembler.has_stopped(), assembler.finish());
    reply.calls.retain(|call| is_whole || Json::parse(&call.arguments).is_ok());
    exchange.conclude(&reply).await;
    let results = exchange.finish(&[]).to_string();
    let path: &[&str] = match exchange.terms.api {
        Api::Chat => &["safeguard_results"],
        Api::Responses => &["response", "safeguard_results"],
        Api::Messages => &["delta", "safeguard_results"],
    };
    let Some(Event { event, data, .. }) = carrier else { return };
    match Json::parse(&data).ok().filter(|data| data.is_object() && !exchange.gateway.gate.only_records()) {
        Some(data) => sink.forward(&event, &with_member(data, path, &results)),
        None => sink.forward(&event, &data),
    }
}
