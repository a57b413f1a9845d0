//! LiteLLM's `StandardLoggingPayload`, and the rows of its spend log.

use super::{body, pair};
use crate::capture::Collector;
use crate::capture::documents::conversations::{Conversations, Envelope};
use crate::wire::{Json, Request};

const REDACTED: &str = "redacted-by-litellm";
const WAS_REDACTED: &str = "LiteLLM redacted the content, so its calls are unknown; unset turn_off_message_logging";

pub fn read(record: Json, conversations: &mut Conversations, out: &mut Collector) -> bool {
    if !record.get("call_type").is_string() || !record.has("startTime") {
        return false;
    }
    let kind = record.get("call_type").word();
    if !["completion", "responses", "messages", "pass_through", "generate_content"]
        .iter()
        .any(|chat| kind.contains(chat))
    {
        return true;
    }
    let envelope = record.get("metadata").unquoted(|metadata| envelope(record, metadata));
    record.first(&["proxy_server_request", "model_parameters"]).unquoted(|body| {
        record.get("messages").unquoted(|messages| {
            let mut request = Request::of(body);
            if messages.head().is_present() {
                request.messages = messages;
            } else if messages.is_string() {
                request.input = request.input.or(messages);
            }
            exchange(record, envelope, &request, conversations, out);
        });
    });
    true
}

fn envelope(record: Json, metadata: Json) -> Envelope {
    let sender = pair::sender(metadata.get("requester_custom_headers"));
    Envelope {
        source: "litellm",
        // `trace_id` is new for each request unless the client sets it, and the spend log's session copies it.
        session: record
            .get("session_id")
            .name()
            .filter(|_| record.has("trace_id") && record.get("trace_id") != record.get("session_id"))
            .or(sender.session.clone()),
        user: record.get("end_user").name().filter(|user| !user.starts_with('{')),
        account: metadata
            .first(&["user_api_key_user_email", "user_api_key_user_id", "user_api_key_alias"])
            .or(record.get("user"))
            .name(),
        model: record.get("model").name(),
        time: record.get("startTime").time(),
        url: record.get("api_base").name(),
        ..sender
    }
}

fn exchange(
    record: Json,
    envelope: Envelope,
    request: &Request,
    conversations: &mut Conversations,
    out: &mut Collector,
) {
    let is_redacted =
        request.history().last().is_some_and(|message| message.get("content").or(*message).word() == REDACTED);
    if is_redacted {
        return out.skip(WAS_REDACTED);
    }
    let response = record.get("response");
    let is_failure = record.get("status").word() == "failure";
    let replies = match body::replies(response.get("response").or(response), out) {
        _ if is_failure => Vec::new(),
        _ if matches!(response.raw(), "null" | "{}" | "\"{}\"") => {
            out.skip("LiteLLM did not store the response; set store_prompts_in_spend_logs");
            Vec::new()
        }
        Ok(replies) if replies.is_empty() && response.raw().contains(REDACTED) => return out.skip(WAS_REDACTED),
        Ok(replies) => replies,
        Err(reason) => {
            out.skip(reason);
            Vec::new()
        }
    };
    let reply = replies.into_iter().next().unwrap_or_default();
    if reply.calls.iter().any(|call| call.arguments == REDACTED) {
        return out.skip(WAS_REDACTED);
    }
    for _ in reply.calls.iter().filter(|call| call.arguments.contains("... (litellm_truncated skipped ")) {
        out.skip("LiteLLM cut a call's arguments, so it is judged by the rest; raise MAX_STRING_LENGTH_PROMPT_IN_DB");
    }
    conversations.exchange(envelope, request, &reply, out);
}
