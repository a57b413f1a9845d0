//! Turns requests and their replies into calls that belong to conversations.
//!
//! A call is taken from the reply that proposed it, never from the history that echoes it. The history
//! gives the user's words, the results of earlier calls and, where the client names none, the session.

mod history;
mod identity;
mod links;
mod policies;
mod tips;

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use self::history::Place;
pub use self::identity::content_of;
use self::identity::{Known, key_of, plain_mark};
use self::policies::Policies;
use self::tips::{Tip, Tips};
use super::outcome::opening;
use crate::capture::identity::unique_key;
use crate::capture::links::{Fact, Link};
use crate::capture::{Collector, Proposal, keep};
use crate::model::{Key, Origin, Outcome, Recent, Recorded, Setting, Status, Turn};
use crate::wire::{Api, Assembler, Fate, Reply, Request, ToolCall, arguments_json, region_of};

/// What a log says about an exchange, outside the two bodies.
#[derive(Clone, Default)]
pub struct Envelope {
    pub source: &'static str,
    pub session: Option<String>,
    /// The subagent, whose prompt is its parent's and not the user's.
    pub thread: Option<String>,
    /// A subagent sent the request, although it does not say which one.
    pub is_delegated: bool,
    pub user: Option<String>,
    /// Who pays, such as the owner of a key. It stands in where no user is named.
    pub account: Option<String>,
    pub model: Option<String>,
    pub client: Option<String>,
    pub time: Option<i64>,
    pub url: Option<String>,
    /// In a trace, one call can be recorded by several spans.
    pub trace: Option<String>,
    /// The exchange's name, where another file has its request.
    pub asked_as: Option<Origin>,
    /// The exchange's name, where another file has its response.
    pub answered_as: Option<Origin>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Conversations {
    /// By the mark that an echo of the call has too.
    calls: Recent<Known>,
    tips: Tips,
    /// By a hash of the messages so far, so that a repeated history is hashed but not parsed again.
    #[serde(skip)]
    places: Recent<Place>,
    #[serde(skip)]
    policies: Policies,
    #[serde(skip)]
    setting: Option<(Setting, Arc<Setting>)>,
}

/// Where an exchange left its conversation.
#[derive(Clone, Default)]
pub struct Reached {
    pub turn: Option<Arc<Turn>>,
    pub session: Option<Arc<str>>,
    /// The key and the [`content_of`] each of the reply's calls; `None` for one that is not a call of ours.
    pub keys: Vec<Option<(Key, Key)>>,
}

impl Conversations {
    /// Reads one exchange. Either body may be empty.
    pub fn exchange(
        &mut self,
        mut envelope: Envelope,
        request: &Request,
        reply: &Reply,
        out: &mut Collector,
    ) -> Reached {
        if reply.calls.len() > Assembler::MOST_CALLS {
            out.skip(&format!("a reply has more than {} tool calls", Assembler::MOST_CALLS));
            return Reached::default();
        }
        envelope.session = request.session().or(envelope.session);
        envelope.user = request.user().or(envelope.user).or(envelope.account.take());
        envelope.is_delegated |= request.is_delegated();
        envelope.time = reply.time.or(envelope.time);
        let mut place = self.follow(&envelope, request, reply, out);
        let policy = self.policies.of(request, reply.api, out);
        let has_calls = reply.calls.iter().any(|call| call.fate != Fate::ProviderRun);
        let descriptions = if has_calls { request.tool_descriptions() } else { Vec::new() };
        let mut keys = Vec::new();
        place.open.clear();
        for (ordinal, call) in reply.calls.iter().enumerate() {
            keys.push(None);
            if call.fate == Fate::ProviderRun {
                out.provider_run(&call.name);
            }
            if call.fate == Fate::ProviderRun || is_echo(call, request) {
                continue;
            }
            let arguments = &arguments_json(&call.arguments);
            let content = content_of(&call.name, arguments);
            let mark = unique_key(&call.id).unwrap_or_else(|| plain_mark(&place, content));
            let (key, sighting) = key_of(&envelope, &place, reply, ordinal, content, self.calls.peek(mark));
            place.add_call(call, mark);
            let known = Known { key, sighting, session: place.session.clone(), waiting: call.fate == Fate::Proposed };
            self.calls.insert(mark, known, 1);
            keys[ordinal] = Some((key, content));

            let setting = self.setting(&envelope, request, reply, &place, out);
            let description = descriptions.iter().find(|(name, _)| *name == call.name).map(|(_, text)| opening(*text));
            out.call(Proposal {
                key,
                id: &call.id,
                tool: &call.name,
                arguments,
                time: envelope.time,
                description: description.as_deref(),
                turn: place.turn.as_ref(),
                setting: &setting,
            })
            .origin = place.origin;
            if let Some(verdict) = verdict_of(call) {
                out.recorded(key, policies::with_rule_text(verdict, policy.as_deref()));
            }
            if call.fate == Fate::Blocked {
                out.result(key, Status::Denied, "");
            }
            if let Some(prompt) = links::delegated_prompt(call) {
                self.delegate(&prompt, &envelope, &place, setting, out);
            }
        }
        let setting = |out: &Collector| self.setting(&envelope, request, reply, &place, out);
        links::leave(&envelope, (request, reply), (&place, &keys), setting, out);
        let may_continue = reply.api == Api::Responses || envelope.trace.is_some();
        if may_continue || !request.previous_response_id.is_null() {
            self.leave_tips(&envelope, reply, &place);
        }
        Reached { turn: place.turn, session: place.session, keys }
    }

    /// Drops what a later run over the same file can do without.
    pub fn finish(&mut self) {
        self.calls.retain(|call| call.waiting);
        self.tips.finish();
    }

    fn delegate(
        &mut self,
        prompt: &str,
        envelope: &Envelope,
        place: &Place,
        setting: Arc<Setting>,
        out: &mut Collector,
    ) {
        let name = links::prompt_name(prompt);
        // An agent that passes on the words that it was given must not become its own subagent.
        if place.origin != Some(name) {
            self.tips.insert(Tips::prompt(prompt, envelope), Tip::parent(place));
            let (user, fact) = (setting.user.clone(), Fact::Delegation { setting });
            out.link(Link {
                origin: place.origin,
                turn: place.turn.clone(),
                ..Link::new(name, fact, envelope.time, user)
            });
        }
    }

    /// Notes where the conversation stands, for a next request that sends only what is new.
    fn leave_tips(&mut self, envelope: &Envelope, reply: &Reply, place: &Place) {
        let tip = Tip { place: place.clone(), said: keep::ending(&reply.text).into() };
        for name in reply.id.as_deref().map(Tips::reply).into_iter().chain(Tips::scope(envelope)) {
            self.tips.insert(name, tip.clone());
        }
    }

    fn setting(
        &mut self,
        envelope: &Envelope,
        request: &Request,
        reply: &Reply,
        place: &Place,
        out: &Collector,
    ) -> Arc<Setting> {
        let unplaced = place.origin.filter(|_| envelope.is_delegated);
        let mut setting = Setting {
            session: envelope.session.clone().or(place.session.as_deref().map(str::to_owned)).unwrap_or_default(),
            thread: envelope.thread.clone().or(place
                .thread
                .map(|thread| Origin(thread.short()))
                .or(unplaced)
                .map(Origin::thread)),
            user: envelope.user.clone(),
            source: envelope.source.to_owned(),
            cwd: request.cwd(),
            model: reply.model.clone().or_else(|| request.model.name()).or_else(|| envelope.model.clone()),
            client: envelope.client.clone(),
            restrictions: request.restrictions(),
            ..Setting::default()
        };
        setting.restrictions.region = envelope.url.as_deref().and_then(region_of);
        let known = self.setting.take().filter(|(known, _)| *known == setting);
        Arc::clone(&self.setting.insert(known.unwrap_or_else(|| (setting.clone(), out.setting(setting)))).1)
    }
}

/// A marker with no verdict to confirm it, whose call id the model had already been shown.
fn is_echo(call: &ToolCall, request: &Request) -> bool {
    let shown = || request.history().iter().any(|message| message.raw().contains(&call.id));
    call.fate == Fate::Blocked
        && call.verdict.is_none()
        && (shown() || request.instructions().0.raw().contains(&call.id))
}

/// Traces drop `safeguard_results`, but a removed call still shows that it was flagged.
fn verdict_of(call: &ToolCall) -> Option<Recorded> {
    let unnamed = Recorded { outcome: Outcome::Flagged, rule: None, rule_text: None };
    call.verdict.clone().or((call.fate == Fate::Blocked).then_some(unnamed))
}
