//! Replies that are not streamed.

use axum::body::Body;
use axum::response::Response;
use serde_json::{Value, json};

use super::edit::{as_client_reads, items_mut, remove, set, with_member};
use super::exchange::{Exchange, Ruling, is_left_without_calls};
use super::refusal::Refusal;
use super::transport::Incoming;
use super::upstream::head_of;
use crate::wire::{Api, Json, Reply};

const LARGEST_REPLY: usize = 128 << 20;

pub async fn respond(mut exchange: Exchange, reply: Incoming) -> Result<Response, Refusal> {
    let head = head_of(&reply);
    let bytes = collect(reply).await?;
    let text = String::from_utf8_lossy(&bytes);
    let body =
        if exchange.terms.withholds { hold(&mut exchange, &text).await? } else { watch(&mut exchange, &text).await };
    Ok(head.map(|_| body.map_or_else(|| Body::from(bytes), Body::from)))
}

async fn collect(mut reply: Incoming) -> Result<Vec<u8>, Refusal> {
    let mut bytes = Vec::new();
    while let Some(chunk) = reply.chunk().await? {
        if bytes.len() + chunk.len() > LARGEST_REPLY {
            return Err(Refusal::bad_gateway(format!("the upstream's reply is over {} MiB", LARGEST_REPLY >> 20)));
        }
        bytes.extend_from_slice(&chunk);
    }
    Ok(bytes)
}

/// The body with its verdicts; `None` leaves it as it is.
async fn watch(exchange: &mut Exchange, text: &str) -> Option<String> {
    exchange.conclude(&Reply::parse(text)?).await;
    let results = exchange.finish(&[]);
    (!exchange.gateway.gate.only_records()).then(|| with_results(text, &results))?
}

fn with_results(text: &str, results: &Value) -> Option<String> {
    Some(with_member(Json::parse(text).ok()?, &["safeguard_results"], &results.to_string()))
}

/// One reply of the provider's.
struct Round {
    body: Value,
    reply: Reply,
}

impl Round {
    fn read(text: &str, api: Api) -> Option<Self> {
        let body = as_client_reads(text)?;
        let reply = Reply::parse(&body.to_string()).filter(|reply| reply.api == api)?;
        Some(Self { body, reply })
    }

    /// What the model said, to be given back to it. With several choices there is no one reply.
    fn said(&self) -> Vec<Value> {
        let list = |name| self.body[name].as_array().cloned().unwrap_or_default();
        match (self.reply.api, &list("choices")[..]) {
            (Api::Chat, [only]) => vec![only["message"].clone()],
            (Api::Chat, _) => Vec::new(),
            (api, _) => list(parts_of(api)),
        }
    }
}

fn parts_of(api: Api) -> &'static str {
    if api == Api::Responses { "output" } else { "content" }
}

async fn hold(exchange: &mut Exchange, text: &str) -> Result<Option<String>, Refusal> {
    let api = exchange.terms.api;
    let Some(mut round) = Round::read(text, api) else {
        let is_only_an_error = |body: Value| {
            !body["error"].is_null() && ["choices", "output", "content"].iter().all(|name| body[name].is_null())
        };
        return match as_client_reads(text).is_some_and(is_only_an_error) {
            true => Ok(None),
            false => exchange.fail(UNREADABLE).ok_or_else(|| Refusal::bad_gateway(UNREADABLE)),
        };
    };
    let (mut earlier, mut is_changed) = (Vec::new(), false);
    loop {
        let rulings = exchange.rule(&round.reply.proposed().cloned().collect::<Vec<_>>()).await;
        exchange.conclude(&round.reply).await;
        let (said, mut body) = (round.said(), round.body);
        is_changed |= rulings.iter().any(|ruling| ruling.withheld);
        match api {
            Api::Chat => block_in_choices(&mut body, &rulings),
            _ => block_in_parts(&mut body, &rulings, exchange),
        }
        let shown = prepend(&mut body, api, earlier);
        let Some(reply) = exchange.ask_again(&said, &body["usage"]).await else {
            let results = exchange.finish(&said);
            if !is_changed && let Some(exact) = with_results(text, &results) {
                return Ok(Some(exact));
            }
            if let Some(usage) = exchange.total_usage(&body["usage"]) {
                body["usage"] = usage;
            }
            body["safeguard_results"] = results;
            return Ok(Some(body.to_string()));
        };
        let text = collect(reply).await?;
        round = Round::read(&String::from_utf8_lossy(&text), api)
            .or_else(|| exchange.fail(UNREADABLE))
            .ok_or_else(|| Refusal::bad_gateway(UNREADABLE))?;
        earlier = shown;
    }
}

const UNREADABLE: &str = "the upstream's reply is not one of this API, so its calls could not be checked";

fn block_in_parts(body: &mut Value, rulings: &[Ruling], exchange: &Exchange) {
    let api = exchange.terms.api;
    let parts = items_mut(body, parts_of(api));
    for ruling in rulings.iter().filter(|ruling| ruling.withheld) {
        if let Some(part) = parts.get_mut(ruling.call.position) {
            *part = ruling.stand_in(api, exchange.terms.output_mode);
        }
    }
    if body["stop_reason"] == "tool_use" && is_left_without_calls(rulings.iter()) {
        body["stop_reason"] = json!("end_turn");
    }
}

fn block_in_choices(body: &mut Value, rulings: &[Ruling]) {
    for (index, choice) in items_mut(body, "choices").iter_mut().enumerate() {
        let own = rulings.iter().filter(|ruling| ruling.call.choice == index);
        let Some(message) = choice.get_mut("message").filter(|_| own.clone().any(|ruling| ruling.withheld)) else {
            continue;
        };
        let released = own.clone().filter(|ruling| !ruling.withheld);
        let released: Vec<_> =
            released.filter_map(|ruling| message["tool_calls"].get(ruling.call.position).cloned()).collect();
        let markers = own.clone().filter(|ruling| ruling.withheld).map(Ruling::marker);
        set(message, "content", text_of(message) + &markers.collect::<String>());
        remove(message, "function_call");
        remove(message, "tool_calls");
        if released.is_empty() {
            end_without_calls(choice);
        } else {
            set(message, "tool_calls", released);
        }
    }
}

fn text_of(message: &Value) -> String {
    let content = message["content"].to_string();
    Json::parse(&content).map(|content| crate::wire::Output(content).text().into_owned()).unwrap_or_default()
}

/// Keeps a Chat choice from telling the client that there are calls to run.
pub fn end_without_calls(choice: &mut Value) {
    if choice["finish_reason"] == "tool_calls" || choice["finish_reason"] == "function_call" {
        choice["finish_reason"] = json!("stop");
        if let Some(native) = choice.get_mut("native_finish_reason") {
            *native = json!("stop");
        }
    }
}

/// Puts what earlier replies showed before this one's own, and returns the whole.
fn prepend(body: &mut Value, api: Api, earlier: Vec<Value>) -> Vec<Value> {
    if api != Api::Chat {
        let all = [&earlier[..], items_mut(body, parts_of(api))].concat();
        body[parts_of(api)] = json!(all);
        return all;
    }
    let Some(message) = body.pointer_mut("/choices/0/message") else { return earlier };
    if let [before] = &earlier[..] {
        set(message, "content", text_of(before) + &text_of(message));
    }
    vec![message.clone()]
}
