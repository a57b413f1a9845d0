//! Taking a request to one of the three APIs, up to the start of the provider's reply.

use std::sync::{Arc, LazyLock};

use axum::http::request::Parts;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::Response;
use bytes::Bytes;
use itertools::Itertools;
use regex::Regex;
use tokio::sync::oneshot;
use tokio::task::spawn_blocking;

use super::conversation::Conversation;
use super::exchange::Exchange;
use super::refusal::Refusal;
use super::server::Gateway;
use super::terms::Terms;
use super::{stream, upstream, whole};
use crate::capture::redact;
use crate::model::Setting;
use crate::wire::{Api, Document, Json, Request};

const SESSION_HEADERS: [&str; 4] = ["x-session-id", "x-claude-code-session-id", "session_id", "session-id"];
const SUBAGENT_HEADERS: [&str; 2] = ["x-claude-code-agent-id", "x-openai-subagent"];

pub async fn run(gateway: Arc<Gateway>, api: Api, head: Parts, body: Bytes) -> Result<Response, Refusal> {
    let (sender, receiver) = oneshot::channel();
    // The conversation is read while the provider works.
    let reading = spawn_blocking({
        let (gateway, headers) = (gateway.clone(), head.headers.clone());
        move || read(&gateway, api, &body, &headers, sender)
    });
    let internal = || Refusal::new(StatusCode::INTERNAL_SERVER_ERROR, "the request could not be read");
    let (terms, body) = receiver.await.map_err(|_| internal())??;
    let kept = if terms.withholds { body.clone() } else { Bytes::new() };
    let reply = gateway.provider.send(&head, body).await?;
    // A reply that is compressed against our wish cannot be read, which matters only if it must be.
    let is_packed = reply.headers.get(header::CONTENT_ENCODING).is_some_and(|encoding| encoding != "identity");
    if !reply.status.is_success() || (is_packed && !terms.withholds) {
        return Ok(upstream::unchanged(reply));
    }
    let conversation = reading.await.ok().flatten().ok_or_else(internal)?;
    let exchange = Exchange::new(gateway, terms, head, kept, conversation);
    if exchange.is_stream(&reply) {
        Ok(stream::respond(exchange, reply))
    } else {
        whole::respond(exchange, reply).await
    }
}

/// The first of these headers that has a value.
fn first_of<const N: usize>(headers: &HeaderMap, names: [&str; N]) -> Option<String> {
    names.iter().find_map(|name| headers.get(*name)?.to_str().ok().filter(|text| !text.is_empty())).map(str::to_owned)
}

type Prepared = Result<(Arc<Terms>, Bytes), Refusal>;

/// Hands over what the provider is to be sent as soon as it is known, and then reads the conversation.
fn read(
    gateway: &Gateway,
    api: Api,
    body: &Bytes,
    headers: &HeaderMap,
    sender: oneshot::Sender<Prepared>,
) -> Option<Conversation> {
    let document = str::from_utf8(body).ok().filter(|text| text.trim_start().starts_with('{')).map(Document::parse);
    let prepare = || {
        let body_json = match &document {
            Some(Ok(document)) => document.root(),
            Some(Err(fault)) => return Err(Refusal::bad_request(format!("the body is not valid: {fault}"))),
            None => return Err(Refusal::bad_request("the body must be a JSON object, in UTF-8 and not compressed")),
        };
        // The provider might read the other one of the two.
        if !body_json.members().map(|(name, _)| name).all_unique() {
            return Err(Refusal::bad_request("the body is not valid: it repeats a key"));
        }
        let request = Request::of(body_json);
        let terms = Terms::of(body_json.raw(), &request, api, gateway)?;
        Ok((terms.forwarded(body, &request, gateway)?, Arc::new(terms), request))
    };
    let (forwarded, terms, request) = match prepare() {
        Ok(prepared) => prepared,
        Err(refusal) => return sender.send(Err(refusal)).ok().and(None),
    };
    sender.send(Ok((terms.clone(), forwarded))).ok()?;
    let session = request.session().or_else(|| first_of(headers, SESSION_HEADERS));
    let setting = Setting {
        session: redact(&session.unwrap_or_default()).into_owned(),
        source: "gateway".to_owned(),
        client: first_of(headers, ["user-agent"]),
        user: request.user(),
        cwd: request.cwd().or_else(|| stated_cwd(&request)),
        model: request.model.name(),
        restrictions: terms.restrictions.clone(),
        ..Setting::default()
    };
    let is_delegated = request.is_delegated() || first_of(headers, SUBAGENT_HEADERS).is_some();
    let parent = first_of(headers, ["x-parent-session-id"]).or_else(|| is_delegated.then(|| setting.session.clone()));
    Some(Conversation::read(&request, setting, parent, &gateway.memory))
}

/// The working directory that coding agents tell the model. Without it, every absolute path would
/// seem to be outside the project. Only the opening is read, so that no tool's output can name one.
fn stated_cwd(request: &Request) -> Option<String> {
    static STATED: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(?:[Ww]orking directory: |<cwd>)((?:/|[A-Za-z]:\\\\)(?:[^\\"<]|\\\\)*)"#)
            .expect("the pattern is valid")
    });
    let history = request.history();
    let is_opening = |message: &&Json| matches!(message.get("role").word(), "system" | "developer" | "user");
    let opening = history.iter().take_while(is_opening).copied();
    let found = [request.instructions().0].into_iter().chain(opening).find_map(|text| STATED.captures(text.raw()))?;
    Some(found[1].trim_end().replace(r"\\", r"\"))
}
