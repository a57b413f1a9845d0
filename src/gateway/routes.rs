//! Which requests the gateway takes, and where each goes.

use std::net::IpAddr;
use std::sync::Arc;

use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::request::Parts;
use axum::http::uri::Authority;
use axum::http::{Method, StatusCode, header};
use axum::response::{IntoResponse, Response};
use bytes::Bytes;

use super::decision::is_enforcing;
use super::memory::locked;
use super::refusal::Refusal;
use super::server::Gateway;
use super::{intake, upstream};
use crate::wire::Api;

/// Endpoints whose replies hold no tool call. Any other could be a way round an enforcing gate.
const WITHOUT_CALLS: [&str; 10] = [
    "models",
    "messages/count_tokens",
    "responses/input_tokens",
    "responses/compact",
    "embeddings",
    "moderations",
    "audio",
    "images",
    "key",
    "credits",
];

pub async fn answer(State(gateway): State<Arc<Gateway>>, request: Request) -> Response {
    let (head, body) = request.into_parts();
    if let Err(refusal) = admit(&head, gateway.is_loopback) {
        return refusal.into_response();
    }
    let path = head.uri.path().trim_end_matches('/');
    let api = match path {
        "/health" => return ([(header::CONTENT_TYPE, "application/json")], r#"{"status":"ok"}"#).into_response(),
        "/metrics" => {
            let text = gateway.metrics.text(locked(&gateway.memory).recorder.failures);
            return ([(header::CONTENT_TYPE, "text/plain; version=0.0.4")], text).into_response();
        }
        _ if head.method != Method::POST => None,
        "/v1/chat/completions" => Some(Api::Chat),
        "/v1/responses" => Some(Api::Responses),
        "/v1/messages" => Some(Api::Messages),
        _ => None,
    };
    let response = forward(&gateway, api, head, body).await.into_response();
    let api = api.map_or_else(|| "other".to_owned(), |api| api.to_string());
    gateway.metrics.count("requests_total", &[("api", &api), ("status", response.status().as_str())]);
    response
}

/// Browsers mark their requests, and no page can remove the marks. The check of `Host` stops a page
/// whose own name has been pointed at this machine.
fn admit(head: &Parts, is_loopback: bool) -> Result<(), Refusal> {
    let site = head.headers.get("sec-fetch-site");
    if head.headers.contains_key(header::ORIGIN) || site.is_some_and(|site| site != "none") {
        return Err(Refusal::forbidden("requests from web pages are refused"));
    }
    let is_local = |authority: Authority| {
        let host = authority.host().trim_matches(['[', ']']).to_lowercase();
        host.parse::<IpAddr>().is_ok()
            || host == "localhost"
            || host.ends_with(".localhost")
            || host == "host.docker.internal"
    };
    match head.headers.get(header::HOST).filter(|_| is_loopback) {
        Some(host) if !Authority::try_from(host.as_bytes()).is_ok_and(is_local) => {
            Err(Refusal::forbidden("address the gateway as localhost or by its IP address"))
        }
        _ => Ok(()),
    }
}

async fn forward(gateway: &Arc<Gateway>, api: Option<Api>, head: Parts, body: Body) -> Result<Response, Refusal> {
    if api.is_none() {
        check_path(head.uri.path(), is_enforcing(&gateway.gate.operator.policy))?;
    }
    let body = read_body(&head, body, gateway.largest_body).await?;
    match api {
        Some(api) => intake::run(gateway.clone(), api, head, body).await,
        None => gateway.provider.send(&head, body).await.map(upstream::unchanged),
    }
}

fn check_path(path: &str, is_enforcing: bool) -> Result<(), Refusal> {
    // The provider might read any other spelling as one of the judged paths.
    let is_plain = |path: &&str| {
        let path = path.to_lowercase();
        !["..", "./", "//", "\\", "%2e", "%5c"].iter().any(|odd| path.contains(odd)) && !path.starts_with('/')
    };
    let Some(path) = path.strip_prefix("/v1/").filter(is_plain) else {
        return Err(Refusal::new(
            StatusCode::NOT_FOUND,
            "the APIs are /v1/chat/completions, /v1/responses and /v1/messages",
        ));
    };
    let is_under =
        |known: &&str| path.strip_prefix(*known).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'));
    if is_enforcing && !WITHOUT_CALLS.iter().any(is_under) {
        return Err(Refusal::forbidden(
            "this endpoint could return calls that were not judged, so it is closed while enforcing",
        ));
    }
    Ok(())
}

async fn read_body(head: &Parts, body: Body, limit: usize) -> Result<Bytes, Refusal> {
    let too_large =
        || Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, format!("the body is over {} MiB; see --max-body", limit >> 20));
    let stated =
        head.headers.get(header::CONTENT_LENGTH).and_then(|length| length.to_str().ok()?.parse::<usize>().ok());
    // A client that is still sending would see a broken connection in place of the refusal.
    if stated.is_some_and(|length| length > limit.saturating_mul(4)) {
        return Err(too_large());
    }
    let body = axum::body::to_bytes(body, limit.max(stated.unwrap_or(0))).await.map_err(|_| too_large())?;
    if body.len() > limit { Err(too_large()) } else { Ok(body) }
}
