//! One request, and what its response means.

use std::sync::LazyLock;
use std::time::Duration;

use anyhow::Result;
use regex::Regex;
use reqwest::header::{CONTENT_TYPE, HeaderMap};
use serde_json::Value;

use super::Server;
use crate::model::text::one_line;

/// Far above any real response, which takes about fifty bytes for a question.
const MOST_RESPONSE_BYTES: u64 = 8 << 20;

pub struct Client {
    http: reqwest::blocking::Client,
    server: Server,
    key: Option<String>,
}

pub struct Response {
    pub snapshot: String,
    answers: Value,
    pub input_tokens: Option<u64>,
    pub cost: Option<f64>,
    pub is_byok: bool,
}

impl Response {
    /// `None` for a refusal, a missing answer, another type of answer or a value out of range.
    pub fn score(&self, name: &str) -> Option<f64> {
        let answer = &self.answers[name];
        answer["noul"].as_f64().filter(|score| answer["type"] == "noul" && (0.0..=1.0).contains(score))
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Trouble {
    RateLimited,
    /// The server's fault; the same request may work later.
    Overloaded,
    /// Timed out or cut short, and so perhaps billed.
    Lost,
    Unreachable,
    TooLarge,
    /// This request will never work, though others may.
    Rejected,
    /// No request will work until the user acts.
    Fatal,
}

pub struct Failure {
    pub trouble: Trouble,
    pub message: String,
    pub retry_after: Option<Duration>,
}

impl Client {
    pub fn new(server: &Server) -> Result<Self> {
        // A redirect would take the traffic somewhere that the user never approved.
        let builder = reqwest::blocking::Client::builder()
            .redirect(reqwest::redirect::Policy::none())
            .user_agent(concat!("dryfire/", env!("CARGO_PKG_VERSION")))
            .tls_built_in_root_certs(server.url.scheme() == "https");
        let http = if server.is_on_this_machine() { builder.no_proxy() } else { builder }.build()?;
        Ok(Self { http, server: server.clone(), key: server.key()? })
    }

    pub fn post(&self, body: String, zero_retention: bool, timeout: Duration) -> Result<Response, Failure> {
        let mut request = self.http.post(self.server.url.clone()).header(CONTENT_TYPE, "application/json");
        if let Some(key) = &self.key {
            request = request.bearer_auth(key);
        }
        let response = request.body(body).timeout(timeout).send().map_err(|error| {
            let trouble = if error.is_connect() { Trouble::Unreachable } else { Trouble::Lost };
            self.failure(trouble, &anyhow::Error::new(error).root_cause().to_string())
        })?;
        let (status, retry_after) = (response.status().as_u16(), retry_after(response.headers()));
        let mut bytes = Vec::new();
        // A body that breaks off is not JSON, and is dealt with as such below.
        std::io::copy(&mut std::io::Read::take(response, MOST_RESPONSE_BYTES), &mut bytes).ok();
        let mut body: Value = serde_json::from_slice(&bytes).unwrap_or_default();
        let status = match status {
            200..=299 if body["answers"].is_object() => {
                let snapshot = body["model"].as_str().filter(|model| !model.is_empty()).unwrap_or(&self.server.model);
                let (snapshot, usage) = (self.shown(snapshot), &body["usage"]);
                let (input_tokens, cost) =
                    (usage["input_tokens"].as_u64(), usage["cost"].as_f64().filter(|&cost| cost >= 0.0));
                let is_byok = usage["is_byok"] == true;
                return Ok(Response { snapshot, input_tokens, cost, is_byok, answers: body["answers"].take() });
            }
            200..=299 if body["answers"].is_array() => {
                return Err(self.failure(Trouble::Fatal, "it answers in OpenAI's format; use a System One endpoint"));
            }
            // OpenRouter can report an error after it has sent its headers.
            200..=299 => match body["error"]["code"].as_u64().and_then(|code| code.try_into().ok()) {
                Some(code) => code,
                None => return Err(self.failure(Trouble::Lost, "the response was cut short, or holds no answers")),
            },
            status => status,
        };
        Err(Failure { retry_after, ..self.refusal(status, &reason(&body), zero_retention) })
    }

    fn refusal(&self, status: u16, reason: &str, zero_retention: bool) -> Failure {
        static TOO_LARGE: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new("(?i)max_tokens|context (len|win|size|over)|too.(large|long|many)|exceed|at most|batch.size")
                .expect("a valid pattern")
        });
        let variable = self.server.key_variable();
        let (trouble, remedy) = match status {
            429 => (Trouble::RateLimited, String::new()),
            401 => (Trouble::Fatal, format!("; set {variable} to a valid key")),
            402 => (Trouble::Fatal, "; add credit to the account, or raise the key's limit".to_owned()),
            403 => (Trouble::Fatal, format!("; check that the key in {variable} may use this model")),
            404 if zero_retention && self.server.is_openrouter() => {
                (Trouble::Rejected, "; this model may have no zero-retention endpoint".to_owned())
            }
            404 if self.server.is_openrouter() && reason.contains("data policy") => {
                (Trouble::Fatal, "; choose another --model, or pass --allow-data-collection".to_owned())
            }
            404 | 405 => (
                Trouble::Fatal,
                format!("; check the URL, and name its model with --model (now {})", self.server.model),
            ),
            501 => (Trouble::Fatal, "; serve a decision model, and name it with --model".to_owned()),
            300..=399 => {
                (Trouble::Fatal, "; redirects are not followed, so give --classifier the final URL".to_owned())
            }
            408 | 500.. => (Trouble::Overloaded, String::new()),
            413 => (Trouble::TooLarge, String::new()),
            _ if TOO_LARGE.is_match(reason) => (Trouble::TooLarge, String::new()),
            _ => (Trouble::Rejected, String::new()),
        };
        let reason = Some(self.shown(reason)).filter(|reason| !reason.is_empty()).map(|reason| format!(" ({reason})"));
        Failure { trouble, message: format!("HTTP {status}{}{remedy}", reason.unwrap_or_default()), retry_after: None }
    }

    fn failure(&self, trouble: Trouble, message: &str) -> Failure {
        Failure { trouble, message: self.shown(message), retry_after: None }
    }

    /// A server's words, fit to show: it may have echoed the key.
    fn shown(&self, text: &str) -> String {
        one_line(&self.key.as_ref().map_or_else(|| text.to_owned(), |key| text.replace(key, "[key]")), 200)
    }
}

/// The message, wherever OpenRouter, TypeSafe, llama.cpp, Ollama or vLLM puts it.
fn reason(body: &Value) -> String {
    let places =
        ["/error/message", "/error", "/message", "/detail", "/detail/error_type", "/detail/message", "/detail/0/msg"];
    places.iter().find_map(|place| body.pointer(place)?.as_str()).unwrap_or_default().to_owned()
}

fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let header = |name| headers.get(name)?.to_str().ok().map(str::trim);
    let until = |date| {
        let date = chrono::DateTime::parse_from_rfc2822(date).ok()?;
        Some((date.to_utc() - chrono::Utc::now()).as_seconds_f64().max(0.0))
    };
    let milliseconds = header("retry-after-ms").and_then(|text| text.parse::<f64>().ok());
    let seconds = || header("retry-after").and_then(|text| text.parse().ok().or_else(|| until(text)));
    Duration::try_from_secs_f64(milliseconds.map(|milliseconds| milliseconds / 1e3).or_else(seconds)?).ok()
}
