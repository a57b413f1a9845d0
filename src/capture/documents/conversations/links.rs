//! What an exchange tells other files, and the names by which they ask.

use std::sync::Arc;

use super::Envelope;
use super::history::Place;
use crate::capture::links::{Fact, Link, name_in, split_path};
use crate::capture::{Collector, is_unique_id, keep, typed_words};
use crate::model::{Key, Origin, Setting};
use crate::wire::{Api, Document, Reply, Request, ToolCall};

pub fn reply_name(id: &str, out: &Collector) -> Origin {
    name_in(split_path(out.file()).0, "reply", id)
}

pub fn prompt_name(words: &str) -> Origin {
    Origin::of(["prompt", words.trim()])
}

fn conversation_name(request: &Request, out: &Collector) -> Option<Origin> {
    Some(name_in(split_path(out.file()).0, "conversation", &request.conversation()?))
}

/// Where a request starts whose history the provider keeps, if this file does not have that history.
pub fn kept_origin(envelope: &Envelope, request: &Request, reply: &Reply, out: &mut Collector) -> Option<Origin> {
    if let Some(id) = request.previous_response_id.name() {
        return Some(reply_name(&id, out));
    }
    let conversation = conversation_name(request, out)?;
    let name = conversation.then(reply.id.as_deref()?);
    out.link(Link { origin: Some(conversation), ..Link::new(name, Fact::Resumption, envelope.time, None) });
    Some(name)
}

/// Notes where an exchange left its conversation, if a later request may start there.
pub fn leave(
    envelope: &Envelope,
    (request, reply): (&Request, &Reply),
    (place, keys): (&Place, &[Option<(Key, Key)>]),
    setting: impl FnOnce(&Collector) -> Arc<Setting>,
    out: &mut Collector,
) {
    let is_kept = reply.api == Api::Responses && request.store.raw() != "false";
    let Some(name) = reply.id.as_ref().filter(|_| is_kept).map(|id| reply_name(id, out)).or(envelope.answered_as)
    else {
        return;
    };
    let setting = setting(out);
    let link = |name, fact| Link::new(name, fact, envelope.time, setting.user.clone());
    let end = link(name, Fact::End { said: keep::ending(&reply.text), setting: Arc::clone(&setting) });
    out.link(Link { origin: place.origin, turn: place.turn.clone(), ..end });
    if let Some(conversation) = conversation_name(request, out) {
        out.link(Link { origin: Some(name), ..link(conversation, Fact::Progress) });
    }
    for (call, key) in reply.calls.iter().zip(keys).filter(|(call, _)| !is_unique_id(&call.id)) {
        key.iter().for_each(|(key, _)| out.link(link(name.then(&call.id), Fact::Call(*key))));
    }
}

/// The prompt that this call gives a subagent, which then arrives in a request as if a user had typed it.
pub fn delegated_prompt(call: &ToolCall) -> Option<String> {
    const PROMPTS: &[&str] = &["prompt", "message", "task", "input", "request", "query", "instruction", "description"];
    let name = call.name.to_ascii_lowercase();
    let delegates = ["agent", "task", "delegate"].iter().any(|word| name.contains(word));
    // Frameworks offer an agent as a tool under the agent's own name, with one argument.
    let first = call.arguments.split('"').nth(1).filter(|first| matches!(*first, "input" | "request"));
    let arguments = (delegates || first.is_some()).then(|| Document::parse(&call.arguments).ok())??;
    let prompt =
        arguments.root().first(PROMPTS).name().filter(|_| delegates || arguments.root().members().count() == 1)?;
    Some(typed_words(&prompt)?.into_owned())
}
