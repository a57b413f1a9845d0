//! Streamed replies. Text always flows as it comes, and nothing is buffered for a slow client.

mod chat;
mod ends;
mod hold;
mod messages;
mod responses;
mod watch;

use std::convert::Infallible;

use axum::body::Body;
use axum::response::Response;
use tokio::sync::mpsc;

use super::exchange::Exchange;
use super::transport::Incoming;
use super::upstream::head_of;
use crate::wire::Api;
use ends::{Sink, Source};

/// How much is kept of the end of the assistant's text: for a scene, and to remind the model after a block.
const KEPT_TEXT: usize = 4000;
const DONE: &str = "[DONE]";

pub fn respond(mut exchange: Exchange, reply: Incoming) -> Response {
    let (sender, mut receiver) = mpsc::channel(1);
    let head = head_of(&reply);
    tokio::spawn(async move {
        let (source, mut sink) = (Source::new(reply), Sink::new(sender, exchange.terms.api));
        exchange.gateway.metrics.add("open_streams", &[], 1.0);
        match exchange.terms.api {
            _ if !exchange.terms.withholds => watch::run(&mut exchange, source, &mut sink).await,
            Api::Chat => hold::run(chat::Chat::default(), &mut exchange, source, &mut sink).await,
            Api::Messages => hold::run(messages::Messages::default(), &mut exchange, source, &mut sink).await,
            Api::Responses => hold::run(responses::Responses::default(), &mut exchange, source, &mut sink).await,
        }
        sink.flush().await;
        exchange.gateway.metrics.add("open_streams", &[], -1.0);
    });
    let chunks = futures_util::stream::poll_fn(move |context| {
        receiver.poll_recv(context).map(|next| next.map(Ok::<_, Infallible>))
    });
    head.map(|_| Body::from_stream(chunks))
}
