//! Traces: OpenTelemetry, OpenRouter Broadcast and Langfuse.
//!
//! A trace can show a call twice: as proposed in a model's output, and as run in a tool's span, not always
//! under the same id. The first view is the call and the second its result; a tool's span is a call only
//! where no model's output was recorded. Spans arrive in any order, so they are held and sorted.

mod content;
mod langfuse;
mod otlp;
mod protobuf;
mod semantics;

use foldhash::{HashMap, HashSet};
use serde::{Deserialize, Serialize};

pub use self::protobuf::{exports, is_protobuf};
use super::conversations::{Conversations, Envelope, Reached, content_of};
use crate::capture::links::{Fact, Link};
use crate::capture::{Collector, Proposal, call_key};
use crate::model::{Key, Origin, Recent, Setting, Status};
use crate::wire::{Json, Reply, arguments_json};

#[derive(Default)]
struct Span {
    envelope: Envelope,
    id: String,
    line: u64,
    kind: Kind,
    /// JSON, in any of the shapes that [`content`] reads.
    input: String,
    output: String,
    tools: String,
    /// Messages that came one by one, as events or log records.
    input_events: Vec<String>,
    output_events: Vec<String>,
    reply_id: Option<String>,
    failed: bool,
    /// No other file has spans of its trace.
    is_whole: bool,
}

impl Span {
    /// Takes the content that this span lacks from another record of it.
    fn absorb(&mut self, other: &mut Self) {
        self.input_events.append(&mut other.input_events);
        self.output_events.append(&mut other.output_events);
        self.reply_id = self.reply_id.take().or(other.reply_id.take());
        self.failed |= other.failed;
        let others = [&mut other.input, &mut other.output, &mut other.tools];
        for (own, other) in [&mut self.input, &mut self.output, &mut self.tools].into_iter().zip(others) {
            if own.is_empty() {
                std::mem::swap(own, other);
            }
        }
    }
}

#[derive(Default)]
enum Kind {
    /// It may still name the session, the user or the user's request.
    #[default]
    Other,
    /// It repeats the output of the models below it.
    Agent,
    Model,
    Tool {
        name: String,
        call_id: String,
        description: Option<String>,
    },
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Traces {
    #[serde(skip)]
    held: Vec<Span>,
    #[serde(skip)]
    held_bytes: usize,
    /// The calls that models proposed, under each of the names by which a tool's span may refer to one.
    proposed: Recent<Vec<Key>>,
    /// Proposed calls that no tool's span has matched, although one in another file may.
    #[serde(skip)]
    unmatched: Vec<(Key, Link)>,
}

/// What the spans of one trace share.
#[derive(Default)]
struct Trace {
    envelope: Envelope,
    has_model_output: bool,
    has_tools: bool,
    reached: Reached,
}

impl Traces {
    /// Spans are sorted within stretches of this many bytes.
    const MOST_HELD: usize = 32 << 20;

    pub fn record(&mut self, record: Json, conversations: &mut Conversations, out: &mut Collector) -> bool {
        let Some(spans) = otlp::spans(record).or_else(|| langfuse::spans(record)) else { return false };
        for span in spans {
            let events = span.input_events.iter().chain(&span.output_events);
            self.held_bytes += size_of::<Span>()
                + events.chain([&span.input, &span.output, &span.tools]).map(String::len).sum::<usize>();
            self.held.push(Span { line: out.line(), ..span });
        }
        if self.held_bytes > Self::MOST_HELD {
            // The latest tools wait, since the model's span that encloses one ends after it.
            let latest = self.held.len().saturating_sub(256).max(self.held.len() / 2);
            let waiting = self.held.extract_if(latest.., |span| matches!(span.kind, Kind::Tool { .. })).collect();
            self.finish(conversations, out);
            self.held = waiting;
        }
        true
    }

    pub fn finish(&mut self, conversations: &mut Conversations, out: &mut Collector) {
        let line = out.line();
        self.held_bytes = 0;
        let mut spans = merged(std::mem::take(&mut self.held));
        spans.sort_by_key(|span| span.envelope.time);
        let mut traces: HashMap<Option<String>, Trace> = HashMap::default();
        for span in &spans {
            let trace = traces.entry(span.envelope.trace.clone()).or_default();
            inherit(&mut trace.envelope, &span.envelope);
            trace.has_model_output |= matches!(span.kind, Kind::Model) && !span.output.is_empty();
            trace.has_tools |= matches!(span.kind, Kind::Tool { .. });
        }
        let mut tools = Vec::new();
        for mut span in spans {
            let trace = traces.get_mut(&span.envelope.trace).expect("every span's trace was added");
            inherit(&mut span.envelope, &trace.envelope);
            out.at(span.line);
            match span.kind {
                Kind::Tool { .. } => tools.push((span, trace.reached.clone())),
                _ => self.model(span, trace, conversations, out),
            }
        }
        let mut matched = HashSet::default();
        for (span, reached) in tools {
            out.at(span.line);
            matched.extend(self.tool(&span, &reached, out));
        }
        self.unmatched.drain(..).filter(|(key, _)| !matched.contains(key)).for_each(|(_, link)| out.link(link));
        out.at(line);
    }

    fn model(&mut self, span: Span, trace: &mut Trace, conversations: &mut Conversations, out: &mut Collector) {
        let is_model = matches!(span.kind, Kind::Model);
        if !is_model && trace.has_model_output {
            return;
        }
        let reply = match span.kind {
            Kind::Other => Ok(Reply::default()),
            _ => content::reply(&span.output, trace.has_tools),
        };
        match reply {
            Err(reason) if is_model => out.skip(reason),
            _ if is_model
                && span.input.is_empty()
                && span.output.is_empty()
                && !span.failed
                && !trace.has_tools
                && !trace.has_model_output =>
            {
                out.skip("a trace has no message content, so its calls are unknown; turn on content capture, or turn off Privacy Mode");
            }
            _ => {}
        }
        let mut reply = reply.unwrap_or_default();
        reply.id = reply.id.or(span.reply_id);
        if span.input.is_empty() && span.output.is_empty() {
            return;
        }
        let reached = content::with_request(&span.input, &span.tools, |request| {
            conversations.exchange(span.envelope.clone(), request, &reply, out)
        });
        for (call, key) in reply.calls.iter().zip(&reached.keys) {
            let Some((key, content)) = *key else { continue };
            if let Some(name) = proposals(&span.envelope, &call.name).filter(|_| !span.is_whole) {
                self.unmatched.push((key, Link::new(name, Fact::Proposals, None, None)));
            }
            for scope in scopes(&span.envelope) {
                self.proposed.insert(scope, Vec::new(), 1);
                for name in names(scope, &call.id, &call.name, content) {
                    match self.proposed.peek_mut(name) {
                        Some(keys) if keys.last() == Some(&key) => {}
                        Some(keys) => keys.push(key),
                        None => self.proposed.insert(name, vec![key], 1),
                    }
                }
            }
        }
        if reached.turn.is_some() {
            trace.reached = reached;
        }
    }

    /// Returns the proposed call that the span is the result of.
    fn tool(&mut self, span: &Span, reached: &Reached, out: &mut Collector) -> Option<Key> {
        let Kind::Tool { name, call_id, description } = &span.kind else { return None };
        let (envelope, arguments) = (&span.envelope, &arguments_json(&span.input));
        let status = if span.failed { Status::Error } else { Status::Ok };
        if let Some(scope) = scopes(envelope).find(|scope| self.proposed.peek(*scope).is_some()) {
            let proposed = names(scope, call_id, name, content_of(name, arguments)).find_map(|name| {
                let keys = self.proposed.peek_mut(name)?;
                if keys.len() > 1 { Some(keys.remove(0)) } else { keys.first().copied() }
            });
            match proposed {
                Some(key) => out.result(key, status, &span.output),
                None if span.input.is_empty() => {}
                None => out.skip("a tool's span matches no call in the models' output"),
            }
            return proposed;
        }
        if span.input.is_empty() {
            out.skip(
                "a tool's span has no arguments, so the call is judged by its name alone; turn on content capture",
            );
        }
        let trace = envelope.trace.clone().unwrap_or_default();
        let key = call_key(call_id, &format!("{trace}/{}", span.id), envelope.time.unwrap_or(0) as u64);
        let setting = out.setting(Setting {
            session: envelope.session.clone().or(reached.session.as_deref().map(str::to_owned)).unwrap_or(trace),
            user: envelope.user.clone().or(envelope.account.clone()),
            source: envelope.source.to_owned(),
            model: envelope.model.clone(),
            client: envelope.client.clone(),
            ..Setting::default()
        });
        let (description, turn) = (description.as_deref(), reached.turn.as_ref());
        out.call(Proposal {
            key,
            id: call_id,
            tool: name,
            arguments,
            time: envelope.time,
            description,
            turn,
            setting: &setting,
        })
        .origin = proposals(envelope, name).filter(|_| !span.is_whole);
        out.result(key, status, &span.output);
        None
    }
}

fn proposals(envelope: &Envelope, tool: &str) -> Option<Origin> {
    envelope.trace.as_ref().filter(|trace| !trace.is_empty()).map(|trace| Origin::of_proposals(trace, tool))
}

fn scopes(envelope: &Envelope) -> impl Iterator<Item = Key> {
    [&envelope.trace, &envelope.session].into_iter().flatten().map(|scope| Key::of([scope]))
}

/// The names by which a tool's span is matched to a proposed call, the surest first.
fn names(scope: Key, id: &str, tool: &str, content: Key) -> impl Iterator<Item = Key> {
    let by_id = (!id.is_empty()).then(|| scope.then(tool).then(id));
    by_id.into_iter().chain([scope.then(content.digits())])
}

fn inherit(envelope: &mut Envelope, from: &Envelope) {
    let Envelope { session, user, account, model, client, .. } = envelope;
    let inherited = [&from.session, &from.user, &from.account, &from.model, &from.client];
    for (own, inherited) in [session, user, account, model, client].into_iter().zip(inherited) {
        if own.is_none() {
            own.clone_from(inherited);
        }
    }
}

/// Joins each span with the log records that carry its content, and with any second export of it.
fn merged(spans: Vec<Span>) -> Vec<Span> {
    let (mut merged, mut index) = (Vec::<Span>::new(), HashMap::default());
    for mut span in spans {
        let name = Key::of([span.envelope.trace.as_deref().unwrap_or_default(), &span.id]);
        let at = if span.id.is_empty() { merged.len() } else { *index.entry(name).or_insert(merged.len()) };
        let Some(known) = merged.get_mut(at) else {
            merged.push(span);
            continue;
        };
        inherit(&mut known.envelope, &span.envelope);
        known.absorb(&mut span);
        if matches!(known.kind, Kind::Other) {
            known.kind = span.kind;
        }
    }
    for span in &mut merged {
        for (whole, events) in [(&mut span.input, &mut span.input_events), (&mut span.output, &mut span.output_events)]
        {
            if whole.is_empty() && !events.is_empty() {
                *whole = format!("[{}]", std::mem::take(events).join(","));
            }
        }
    }
    merged
}
