//! A loopback mock of the decision servers, with their documented limits, errors and quirks.
//!
//! It is no model. A rule whose text opens with `WORD` scores what the call says after `WORD=`, and
//! otherwise 0.01; the user consents to it by saying `please WORD`.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use axum::body::{Body, Bytes};
use axum::extract::{DefaultBodyLimit, State};
use axum::http::{HeaderMap, Uri};
use axum::response::Response;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};

pub const KEY: &str = "sk-or-v1-mock-key";
const PRICE_PER_TOKEN: f64 = 0.042e-6;

/// Who answers at `/v1/systemone`. OpenRouter's own paths are always served.
#[derive(Clone, Copy, Debug, Default, PartialEq, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum Vendor {
    OpenRouter,
    TypeSafe,
    #[default]
    Ollama,
    Vllm,
    LlamaCpp,
}

#[derive(Default)]
pub struct Behaviour {
    pub vendor: Vendor,
    pub latency: Duration,
    /// The share of responses that are a 429, a 5xx, a time-out or a cut body.
    pub failure_rate: f64,
    /// Requests beyond this many at once get a 429.
    pub most_at_once: Option<usize>,
    /// The next requests get these statuses, each with its `Retry-After`.
    pub statuses: Vec<(u16, Option<&'static str>)>,
    /// A context smaller than the vendor's, for the state and the longest question.
    pub context_tokens: Option<usize>,
    pub snapshot: Option<&'static str>,
    /// Each score moves by up to this much.
    pub noise: f64,
    pub shift: f64,
    /// In place of the score of a rule that the call gives as `WORD=odd`.
    pub odd_answer: Option<Value>,
    /// Dollars for each request, in place of the price by the token.
    pub flat_cost: Option<f64>,
    pub lacks_zero_retention: bool,
}

#[derive(Clone)]
pub struct Seen {
    pub path: String,
    pub authorization: Option<String>,
    pub body: Value,
    pub time: Instant,
    /// Set once a whole response has been handed over.
    pub cost: Option<f64>,
}

#[derive(Default)]
pub struct Inner {
    pub behaviour: Behaviour,
    pub seen: Vec<Seen>,
    pub peak: usize,
    at_once: usize,
}

#[derive(Clone)]
pub struct Mock {
    pub url: String,
    inner: Arc<Mutex<Inner>>,
}

impl Mock {
    pub fn start(behaviour: Behaviour) -> Self {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let mock = Self { url, inner: Arc::new(Mutex::new(Inner { behaviour, ..Inner::default() })) };
        let log = |State(mock): State<Self>| async move {
            let seen = mock.inner().seen.iter().map(|seen| json!({"path": seen.path, "authorization": seen.authorization, "body": seen.body, "answered": seen.cost.is_some()})).collect();
            Value::Array(seen).to_string()
        };
        let routes = axum::Router::new().route("/seen", axum::routing::get(log)).fallback(respond);
        let routes = routes.layer(DefaultBodyLimit::max(32 << 20)).with_state(mock.clone());
        std::thread::spawn(move || {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
            runtime.block_on(async { axum::serve(tokio::net::TcpListener::from_std(listener).unwrap(), routes).await })
        });
        mock
    }

    pub fn inner(&self) -> MutexGuard<'_, Inner> {
        self.inner.lock().unwrap()
    }
}

/// Gives up a request's place even if its client goes away.
struct Place(Mock);

impl Drop for Place {
    fn drop(&mut self) {
        self.0.inner().at_once -= 1;
    }
}

async fn respond(State(mock): State<Mock>, uri: Uri, headers: HeaderMap, bytes: Bytes) -> Response {
    let body: Value = serde_json::from_slice(&bytes).unwrap_or_default();
    let authorization = headers.get("authorization").map(|key| key.to_str().unwrap().to_owned());
    let (vendor, number, latency, failure_rate, _place) = {
        let mut inner = mock.inner();
        let seen = Seen {
            path: uri.path().into(),
            authorization: authorization.clone(),
            body: body.clone(),
            time: Instant::now(),
            cost: None,
        };
        inner.seen.push(seen);
        let vendor = match uri.path() {
            "/api/alpha/decisions" | "/api/v1/systemone" => Vendor::OpenRouter,
            "/v1/systemone" => inner.behaviour.vendor,
            _ => return error(Vendor::OpenRouter, 404, "Not Found", None),
        };
        if matches!(vendor, Vendor::OpenRouter | Vendor::TypeSafe) && authorization != Some(format!("Bearer {KEY}")) {
            return error(vendor, 401, &format!("Invalid credentials: {}", authorization.unwrap_or_default()), None);
        } else if !inner.behaviour.statuses.is_empty() {
            let (status, retry_after) = inner.behaviour.statuses.remove(0);
            return error(vendor, status, "As scripted", retry_after);
        } else if inner.behaviour.most_at_once.is_some_and(|most| inner.at_once >= most) {
            return error(vendor, 429, "Rate limit exceeded", None);
        } else if let Some((status, message)) = fault(vendor, &body, bytes.len(), &inner.behaviour) {
            return error(vendor, status, &message, None);
        }
        inner.at_once += 1;
        inner.peak = inner.peak.max(inner.at_once);
        (vendor, inner.seen.len() - 1, inner.behaviour.latency, inner.behaviour.failure_rate, Place(mock.clone()))
    };
    tokio::time::sleep(latency).await;
    let mut random = StdRng::seed_from_u64(number as u64);
    let answer = answer(vendor, &body, bytes.len(), &mock.inner().behaviour, &mut random);
    match random.random_bool(failure_rate).then(|| random.random_range(0..8)) {
        Some(0 | 1) => error(vendor, 429, "Rate limit exceeded", Some("0")),
        Some(kind @ 2..=4) => error(vendor, [500, 502, 503, 524, 529][(number + kind) % 5], "Provider error", None),
        Some(5) => std::future::pending().await,
        Some(_) => reply(200, Body::from(answer.to_string()[..60].to_owned()), None),
        None => {
            mock.inner().seen[number].cost = Some(answer["usage"]["cost"].as_f64().unwrap_or_default());
            // OpenRouter pads a body with blank lines while it waits for the provider.
            reply(
                200,
                format!("{}{answer}", if vendor == Vendor::OpenRouter { "\n         \n" } else { "" }).into(),
                None,
            )
        }
    }
}

fn reply(status: u16, body: Body, retry_after: Option<&str>) -> Response {
    let mut response = Response::builder().status(status).header("content-type", "application/json");
    for (name, value) in [("retry-after", retry_after), ("location", (status == 307).then_some("/elsewhere"))] {
        response = value.into_iter().fold(response, |response, value| response.header(name, value));
    }
    response.header("x-typesafe-request-id", "req_mock").body(body).unwrap()
}

fn error(vendor: Vendor, status: u16, message: &str, retry_after: Option<&str>) -> Response {
    let body = match (vendor, status, message) {
        (Vendor::TypeSafe, _, "max_tokens_exceeded") => json!({"detail": {"error_type": message}}),
        (Vendor::TypeSafe, 422, _) => json!({"detail": [{"loc": ["body"], "msg": message, "type": "value_error"}]}),
        (Vendor::TypeSafe, ..) => json!({"detail": message}),
        (Vendor::Ollama, ..) => json!({"error": message}),
        (Vendor::OpenRouter, _, "max_tokens_exceeded") => {
            json!({"error": {"code": 400, "message": format!("HTTP 400: {}", json!({"detail": {"error_type": message}}))}})
        }
        _ => json!({"error": {"code": status, "message": message}}),
    };
    reply(status, body.to_string().into(), retry_after)
}

fn any_part(value: &Value, depth: usize, is_bad: &impl Fn(&Value, usize) -> bool) -> bool {
    let mut parts =
        value.as_array().into_iter().flatten().chain(value.as_object().into_iter().flat_map(|map| map.values()));
    is_bad(value, depth) || parts.any(|part| any_part(part, depth + 1, is_bad))
}

/// What the vendor's documentation says that it refuses.
fn fault(vendor: Vendor, body: &Value, bytes: usize, behaviour: &Behaviour) -> Option<(u16, String)> {
    let invalid = if vendor == Vendor::TypeSafe { 422 } else { 400 };
    let Some(questions) = body["questions"].as_object().filter(|questions| !questions.is_empty()) else {
        return Some((invalid, "questions: field required".into()));
    };
    let is_hosted = matches!(vendor, Vendor::OpenRouter | Vendor::TypeSafe);
    let is_strict = matches!(vendor, Vendor::Ollama | Vendor::Vllm);
    let longest = questions.values().map(|question| question.to_string().len()).max().unwrap_or_default();
    let context = behaviour.context_tokens.unwrap_or(32_000);
    let overflows = (body["state"].to_string().len() + longest) / 3 > context || (is_hosted && bytes / 3 > 64_000);
    let is_key = |key: &String| {
        (1..=64).contains(&key.len()) && key.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c))
    };
    let is_media =
        |part: &Value, _| ["image_url", "input_audio", "video_url", "file"].iter().any(|&kind| part["type"] == kind);
    let has_extra = |value: &Value, known: &[&str]| {
        value.as_object().into_iter().flatten().any(|(key, _)| !known.contains(&key.as_str()))
    };
    let has_odd_criteria =
        |question: &Value| question["criteria"].as_object().into_iter().flatten().any(|(_, text)| !text.is_string());
    let faults = [
        (!body["model"].is_string() && vendor != Vendor::LlamaCpp, invalid, "model: field required"),
        (body["state"].is_null(), invalid, "state: field required"),
        (body["model"] == "no-such-model", 404, "No such model"),
        (body["model"] == "chat-model" && !is_hosted, 501, "This is not a decision model"),
        (!questions.keys().all(is_key), 400, "Invalid key"),
        (questions.values().any(|question| question["type"] != "noul"), invalid, "This mock has only noul"),
        (any_part(&body["state"], 1, &|_, depth| depth > 64), 400, "Nested too deeply"),
        (any_part(&body["state"], 1, &is_media), 400, "Media parts cannot be nested"),
        (
            vendor != Vendor::OpenRouter && has_extra(body, &["model", "state", "questions", "keep_alive"]),
            invalid,
            "Unknown field",
        ),
        (
            vendor == Vendor::Vllm && questions.values().any(|q| has_extra(q, &["type", "instructions", "criteria"])),
            400,
            "Unknown key",
        ),
        (vendor == Vendor::Ollama && questions.values().any(has_odd_criteria), 400, "criteria must be strings"),
        (is_strict && questions.len() > 64, 400, "at most 64 questions"),
        (vendor == Vendor::Ollama && bytes > 64 << 10, 413, "request too large"),
        (overflows && is_hosted, 400, "max_tokens_exceeded"),
        (overflows, 400, "the input exceeds the context length"),
        (
            behaviour.lacks_zero_retention && body["provider"]["zdr"] == true,
            404,
            "No endpoints found matching your data policy",
        ),
    ];
    faults.into_iter().find(|fault| fault.0).map(|(_, status, message)| (status, message.into()))
}

fn answer(vendor: Vendor, body: &Value, bytes: usize, behaviour: &Behaviour, random: &mut StdRng) -> Value {
    let (call, said) = (body["state"]["call"].to_string(), body["state"]["conversation"].to_string());
    let given: HashMap<_, _> = call.split([' ', '"']).filter_map(|word| word.split_once('=')).collect();
    let mut answer = |question: &Value| {
        let text = question["instructions"].as_str().unwrap_or_default();
        let word = text.split_once("Rule: ").and_then(|(_, rule)| rule.split([' ', '.']).next()).unwrap_or("limit");
        let score = match given.get(word) {
            _ if text.starts_with("Did the user") => 0.01 + 0.94 * f64::from(said.contains(&format!("please {word}"))),
            Some(&"odd") if behaviour.odd_answer.is_some() => {
                return behaviour.odd_answer.clone().filter(|odd| !odd.is_null());
            }
            Some(score) => {
                score.parse().unwrap_or(0.9) + behaviour.shift + behaviour.noise * random.random_range(-1.0..1.0)
            }
            None => 0.01,
        };
        let noul = (score.clamp(0.0, 1.0) * 100.0).round() / 100.0;
        Some(match vendor {
            Vendor::Vllm => json!({"type": "noul", "noul": noul, "confidence": 0.5, "probabilities": {"true": noul}}),
            _ => json!({"type": "noul", "noul": noul}),
        })
    };
    let questions = body["questions"].as_object().into_iter().flatten();
    let answers: Value = questions.filter_map(|(key, question)| Some((key.clone(), answer(question)?))).collect();
    let model = match (body["model"].as_str().unwrap_or("model.gguf"), vendor) {
        (dated, _) if dated.contains("-2026") => dated.to_owned(),
        (_, _) if behaviour.snapshot.is_some() => behaviour.snapshot.unwrap_or_default().to_owned(),
        (model, Vendor::OpenRouter) => format!("{model}-20261014"),
        (_, Vendor::TypeSafe) => "jev-1.14.0".to_owned(),
        ("jev-latest", _) => "nimble".to_owned(),
        (model, _) => model.to_owned(),
    };
    let mut response =
        json!({"model": model, "answers": answers, "usage": {"input_tokens": bytes / 3, "output_tokens": 38}});
    if vendor == Vendor::OpenRouter {
        response["usage"]["cost"] = behaviour.flat_cost.unwrap_or((bytes / 3) as f64 * PRICE_PER_TOKEN).into();
        (response["id"], response["provider"]) = ("gen-dec-mock".into(), "TypeSafe".into());
    }
    response
}
