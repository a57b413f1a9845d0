//! The provider behind the gateway.

use std::str::FromStr;

use anyhow::Result;
use axum::body::Body;
use axum::http::request::Parts;
use axum::http::{HeaderMap, HeaderValue, Request, StatusCode, header};
use axum::response::Response;
use bytes::Bytes;
use url::Url;

use super::refusal::Refusal;
use super::transport::{Incoming, Transport};

/// Headers that describe one connection or one encoding of a body, and so end at the gateway.
const NOT_FORWARDED: [&str; 12] = [
    "connection",
    "keep-alive",
    "proxy-authenticate",
    "proxy-authorization",
    "te",
    "trailer",
    "transfer-encoding",
    "upgrade",
    "host",
    "expect",
    "content-length",
    "accept-encoding",
];

/// A base URL, to which paths such as `/chat/completions` are added.
#[derive(Clone, Debug)]
pub struct Upstream(Url);

impl FromStr for Upstream {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let url = Url::parse(text.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let mut url = url.ok_or("expected a base URL such as https://openrouter.ai/api/v1")?;
        if !url.username().is_empty() || url.password().is_some() || url.query().is_some() {
            return Err("leave out credentials and queries; each client's own are passed on");
        }
        let path = url.path().trim_end_matches('/');
        let is_version = |part: &str| part.strip_prefix('v').is_some_and(|rest| rest.starts_with(char::is_numeric));
        // Anthropic's base URL, unlike OpenAI's, is given without its version.
        let path = if path.split('/').any(is_version) { path.to_owned() } else { format!("{path}/v1") };
        url.set_path(&path);
        url.set_fragment(None);
        Ok(Self(url))
    }
}

impl Upstream {
    pub fn as_str(&self) -> &str {
        self.0.as_str()
    }

    /// Whether the provider is known to judge `safeguards` itself.
    pub(super) fn has_safeguards(&self) -> bool {
        let host = self.0.host_str().unwrap_or_default();
        host == "api.anthropic.com" || host == "openrouter.ai" || host.ends_with(".openrouter.ai")
    }
}

pub struct Provider {
    transport: Transport,
    pub base: Upstream,
}

impl Provider {
    pub fn new(base: Upstream) -> Result<Self> {
        Ok(Self { transport: Transport::to(&base.as_str().parse()?)?, base })
    }

    /// Sends the client's request, with its own key, and this body.
    pub async fn send(&self, head: &Parts, body: Bytes) -> Result<Incoming, Refusal> {
        let target = head.uri.path_and_query().map_or("", |target| target.as_str());
        let url = format!("{}{}", self.base.as_str(), target.strip_prefix("/v1").unwrap_or(target));
        let request = Request::builder().method(&head.method).uri(url).body(Body::from(body));
        let mut request = request.map_err(Refusal::bad_request)?;
        *request.headers_mut() = forwarded(&head.headers);
        request.headers_mut().insert(header::ACCEPT_ENCODING, HeaderValue::from_static("identity"));
        let response = self.transport.send(request).await?;
        if response.status.is_redirection() && response.status != StatusCode::NOT_MODIFIED {
            // A client that followed it would go round the gate.
            return Err(Refusal::bad_gateway(
                "the upstream redirects; give --upstream the address that it redirects to",
            ));
        }
        Ok(response)
    }
}

fn forwarded(headers: &HeaderMap) -> HeaderMap {
    let is_forwarded = |name: &str| !NOT_FORWARDED.contains(&name) && !name.starts_with("access-control-");
    let kept = headers.iter().filter(|(name, _)| is_forwarded(name.as_str()));
    kept.map(|(name, value)| (name.clone(), value.clone())).collect()
}

/// The upstream's status and headers, still without a body.
pub fn head_of(reply: &Incoming) -> Response {
    let mut response = Response::default();
    (*response.status_mut(), *response.headers_mut()) = (reply.status, forwarded(&reply.headers));
    response
}

pub fn unchanged(reply: Incoming) -> Response {
    head_of(&reply).map(|_| reply.into_body())
}
