//! What a request asks of the gateway, and what of it the provider is sent.

use bytes::Bytes;
use serde_json::{Value, json};

use super::blocked::unblocked_input;
use super::conversation::{conversation_key, kept_key};
use super::edit::{array, as_client_reads, with_members};
use super::memory::locked;
use super::refusal::Refusal;
use super::server::Gateway;
use crate::model::{Key, Restrictions};
use crate::policy::{Endpoint, Mode, OutputMode, Policy, Requested};
use crate::wire::json::utf8;
use crate::wire::{Api, Json, Request, armor, region_of};

pub struct Terms {
    pub api: Api,
    /// The request's own rules, mode and `on_error`, if it turns Armor on.
    pub policy: Option<Policy>,
    pub output_mode: OutputMode,
    pub evaluates_native_tools: bool,
    /// Whether a call can be kept from the client, so that each must wait for its verdict.
    pub withholds: bool,
    pub restrictions: Restrictions,
    /// The restrictions keep this request's calls from the classifier.
    pub is_out_of_bounds: bool,
    pub streams: bool,
    /// The history that the provider keeps under a `conversation` id.
    pub conversation: Option<Key>,
}

impl Terms {
    pub fn of(body: &str, request: &Request, api: Api, gateway: &Gateway) -> Result<Self, Refusal> {
        let requested = requested(request, api)?.filter(|requested| requested.enabled);
        let output_mode = requested.as_ref().map_or(OutputMode::Text, |requested| requested.output_mode);
        let is_clients_job = output_mode == OutputMode::ClaudeCodeCompatibility;
        let evaluates_native_tools = requested.as_ref().is_some_and(|requested| requested.evaluate_native_tools);
        let (gate, policy) = (&gateway.gate, requested.map(|requested| requested.policy));
        let withholds = gate.may_stop(policy.as_ref()) && !is_clients_job && !gate.only_records();
        if withholds && api == Api::Responses && is_background(body) {
            return Err(Refusal::bad_request("a background response is fetched later, so its calls cannot be held"));
        }
        let restrictions = Restrictions { region: region_of(gateway.provider.base.as_str()), ..request.restrictions() };
        let is_out_of_bounds = !gate.operator.classifier.honours(&restrictions);
        if is_out_of_bounds && !is_clients_job {
            return Err(Refusal::forbidden(
                "the request restricts where its data may go, and the classifier does not honour that",
            ));
        }
        let (streams, conversation) = (request.stream.is_true(), conversation_key(request));
        Ok(Self {
            api,
            policy,
            output_mode,
            evaluates_native_tools,
            withholds,
            restrictions,
            is_out_of_bounds,
            streams,
            conversation,
        })
    }

    /// The body without what the gateway has taken on itself. All else keeps its exact text.
    pub fn forwarded(&self, body: &Bytes, request: &Request, gateway: &Gateway) -> Result<Bytes, Refusal> {
        let mut changes = Vec::new();
        let only_records = gateway.gate.only_records();
        let entry = only_records.then(|| self.hosted_entry(&gateway.gate.operator.policy)).transpose()?;
        changes.extend(without(request.plugins, "id", "armor", entry).map(|plugins| ("plugins", plugins)));
        if self.api == Api::Messages && !only_records && !gateway.forwards_safeguards {
            changes
                .extend(without(request.safeguards, "type", armor::SAFEGUARD, None).map(|rest| ("safeguards", rest)));
        }
        if self.api == Api::Responses && !only_records {
            let kept = kept_key(request).and_then(|key| locked(&gateway.memory).kept.get(key).cloned());
            let (id, owed) = kept.map(|kept| (kept.id, kept.owed)).unwrap_or_default();
            changes.extend(unblocked_input(request.input, &owed).map(|input| ("input", Some(input))));
            let named = request.previous_response_id.name();
            let id = id.filter(|id| named.is_some_and(|named| named != *id));
            changes.extend(id.map(|id| ("previous_response_id", Some(json!(id).to_string()))));
        }
        if changes.is_empty() {
            return Ok(body.clone());
        }
        let changes: Vec<_> = changes.iter().map(|(name, value)| (*name, value.as_deref())).collect();
        Ok(with_members(Json::parse(&utf8(body)).map_err(Refusal::bad_request)?, &changes).into())
    }

    /// The operator's policy with this request's, as the gateway would have judged.
    pub fn stacked(&self, operator: &Policy) -> Policy {
        Policy::stack([operator].into_iter().chain(&self.policy).cloned())
    }

    /// The entry with which hosted Armor judges: in audit, unless the client itself asked for more.
    fn hosted_entry(&self, operator: &Policy) -> Result<Value, Refusal> {
        let mode = self.policy.as_ref().map_or(Mode::Audit, |policy| policy.mode);
        let mut entry = self.stacked(operator).to_armor(mode, &mut Vec::new()).map_err(Refusal::bad_request)?;
        entry["on_error"] = json!(self.policy.as_ref().unwrap_or(operator).on_error);
        entry["output_mode"] = json!(self.output_mode.to_string());
        entry["evaluate_native_tools"] = json!(self.evaluates_native_tools);
        Ok(entry)
    }
}

fn is_background(body: &str) -> bool {
    #[derive(serde::Deserialize)]
    struct Body {
        background: bool,
    }
    // Most bodies are spared a second reading. Their calls could not be fetched through an enforcing gateway anyway.
    body.contains("\"background\"") && serde_json::from_str(body).is_ok_and(|body: Body| body.background)
}

fn requested(request: &Request, api: Api) -> Result<Option<Requested>, Refusal> {
    let endpoint = match api {
        Api::Chat => Endpoint::Chat,
        Api::Responses => Endpoint::Responses,
        Api::Messages => Endpoint::Messages,
    };
    let parts = format!(r#"{{"plugins":{},"safeguards":{}}}"#, request.plugins.raw(), request.safeguards.raw());
    let parts =
        as_client_reads(&parts).ok_or_else(|| Refusal::bad_request("`plugins` or `safeguards` cannot be read"))?;
    Requested::parse(&parts, endpoint).map_err(Refusal::bad_request)
}

/// A list without the items whose `key` is `word`, and with `added`; `None` if that changes nothing.
/// An emptied list is removed, since a provider may refuse the field itself.
fn without(list: Json, key: &str, word: &str, added: Option<Value>) -> Option<Option<String>> {
    let (taken, kept): (Vec<_>, Vec<_>) = list.items().partition(|item| item.get(key).text() == word);
    let is_changed = !taken.is_empty() || added.is_some();
    let items: Vec<_> =
        kept.iter().map(|item| item.raw().to_owned()).chain(added.as_ref().map(Value::to_string)).collect();
    is_changed.then(|| (!items.is_empty()).then(|| array(items)))
}
