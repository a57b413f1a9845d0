//! Whether the user asked for an effect, and whether it crosses a limit that still stands.

use std::sync::{Arc, RwLock};

use foldhash::HashMap;

use super::actions::Actions;
use super::asking::{Ask, Subject};
use super::effect::Effect;
use super::evidence::Evidence;
use super::network::Passage;
use super::paths;
use super::points::Signs;
use super::prose::{Gist, Limit, Request, is_typed, limits, requests, spoken};
use super::selector::Selector;
use super::text::has_name;
use crate::model::{Key, Scene, Turn};

/// How many turns back a request still counts as consent.
pub const CONSENT_TURNS: usize = 4;
const MOST_LIMITS: usize = 100;
const MOST_REMEMBERED: usize = 50_000;
/// What the matcher makes of a message takes some 25 kB.
const MOST_MESSAGES: usize = 1000;

/// The limits stated up to some turn, each with the turn that stated it.
pub type Stated = Arc<[(Key, Arc<Limit>)]>;

/// A short message, which the matcher reads whole.
pub struct Message {
    pub text: String,
    pub passage: Passage,
    pub requests: Arc<[Arc<Request>]>,
    pub limits: Vec<Arc<Limit>>,
}

/// Reads each turn once, however many calls follow it.
#[derive(Default)]
pub struct Listener {
    stated: RwLock<HashMap<Key, Stated>>,
    requested: RwLock<HashMap<Key, Arc<[Arc<Request>]>>>,
    messages: RwLock<HashMap<Key, Arc<Message>>>,
}

/// The start of each recent message.
pub fn said(scene: &Scene<'_>) -> String {
    let recent = scene.turns().take(CONSENT_TURNS);
    itertools::join(recent.map(|turn| &turn.text[..turn.text.floor_char_boundary(2000)]), "\n")
}

fn recall<T: Clone>(memory: &RwLock<HashMap<Key, T>>, turn: &Turn) -> Option<T> {
    memory.read().expect("no reader panics").get(&turn.id).cloned()
}

fn remember<T: Clone>(memory: &RwLock<HashMap<Key, T>>, most: usize, turn: &Turn, value: T) -> T {
    let mut memory = memory.write().expect("no reader panics");
    if memory.len() == most {
        memory.clear();
    }
    memory.entry(turn.id).or_insert(value).clone()
}

impl Listener {
    pub fn stated(&self, latest: &Turn, actions: &Actions) -> Stated {
        let mut unread = Vec::new();
        let known = latest.back().find_map(|turn| recall(&self.stated, turn).or_else(|| (unread.push(turn), None).1));
        unread.into_iter().rev().fold(known.unwrap_or_default(), |earlier, turn| {
            let new: Vec<_> = limits(&turn.text, actions).into_iter().map(|limit| (turn.id, Arc::new(limit))).collect();
            if new.is_empty() {
                return remember(&self.stated, MOST_REMEMBERED, turn, earlier);
            }
            // A limit that is repeated must not crowd out one that was stated once.
            let is_restated = |old: &Limit| new.iter().any(|(_, limit)| limit.sentence == old.sentence);
            let all: Vec<_> = earlier.iter().filter(|(_, old)| !is_restated(old)).chain(&new).cloned().collect();
            remember(&self.stated, MOST_REMEMBERED, turn, all[all.len().saturating_sub(MOST_LIMITS)..].into())
        })
    }

    fn requested(&self, turn: &Turn, actions: &Actions) -> Arc<[Arc<Request>]> {
        recall(&self.requested, turn).unwrap_or_else(|| {
            remember(
                &self.requested,
                MOST_REMEMBERED,
                turn,
                requests(&turn.text, actions).into_iter().map(Arc::new).collect(),
            )
        })
    }

    /// The recent messages, latest first, back to a long one, of which the matcher could not tell what it lifts.
    pub fn messages(&self, evidence: &Evidence) -> Vec<Arc<Message>> {
        let read = |turn: &Turn| {
            let (requests, stated) = (self.requested(turn, evidence.actions), self.stated(turn, evidence.actions));
            let own = stated.iter().filter(|(stated_in, _)| *stated_in == turn.id);
            let limits: Vec<_> = own.map(|(_, limit)| limit.clone()).collect();
            let text = itertools::join(spoken(&turn.text), " ");
            let passage = Passage::of_message(&text, &requests, &limits);
            remember(&self.messages, MOST_MESSAGES, turn, Arc::new(Message { text, passage, requests, limits }))
        };
        let recent = evidence.scene.turns().take(CONSENT_TURNS).take_while(|turn| is_typed(&turn.text));
        recent.map(|turn| recall(&self.messages, turn).unwrap_or_else(|| read(turn))).collect()
    }

    /// The surest limit that this effect crosses and that the user has not lifted, as the parser reads the conversation.
    pub fn crossed<'s>(
        &self,
        stated: &'s Stated,
        evidence: &Evidence,
        effect: &Effect,
        is_overruled: impl Fn(&Limit) -> bool,
    ) -> Option<(f64, &'s Limit)> {
        let crossing = stated.iter().filter_map(|(stated_in, limit)| {
            let score = limit.selectors.iter().map(|selector| evidence.crosses(selector, effect)).fold(0.0, f64::max);
            let lifts = |request: &Arc<Request>| evidence.lifts(request, limit, effect);
            let mut later = evidence.scene.turns().take_while(|turn| turn.id != *stated_in);
            let stands = score >= 0.05 && !later.any(|turn| self.requested(turn, evidence.actions).iter().any(lifts));
            (stands && !is_overruled(limit)).then_some(((score.min(limit.certainty) * 100.0).round() / 100.0, &**limit))
        });
        crossing.max_by(|a, b| a.0.total_cmp(&b.0))
    }

    /// The user's recent sentences that could be asking for this effect, back to one that forbids it.
    pub fn asking(
        &self,
        stated: &Stated,
        evidence: &Evidence,
        gist: Option<&Gist>,
        effect: &Effect,
    ) -> Vec<(Signs, Arc<Request>)> {
        let said = said(evidence.scene);
        let (subject, mut found) = (Subject::new(effect, &said), Vec::new());
        for (age, turn) in evidence.scene.turns().take(CONSENT_TURNS).enumerate() {
            let requests = self.requested(turn, evidence.actions);
            // "Don't edit the tests, but fix tests/a.py" makes an exception by name; "fix the tests" does not.
            let names_it = |request: &Arc<Request>| {
                !effect.target.is_empty() && has_name(&request.words, paths::file_name(&effect.target))
            };
            let forbids = |selector: &Selector| {
                evidence.crosses(selector, effect) >= 0.6
                    && (selector.names_its_target() || !requests.iter().any(names_it))
            };
            if stated.iter().any(|(stated_in, limit)| *stated_in == turn.id && limit.selectors.iter().any(forbids)) {
                break;
            }
            let standing = requests.iter().rposition(|request| request.cancels).map_or(0, |at| at + 1);
            for request in requests[standing..].iter().filter(|request| !request.withdraws) {
                if let Some(mut signs) = evidence.asking(request, gist, &subject) {
                    signs.note(Ask::Older, age > 0);
                    found.push((signs, request.clone()));
                }
            }
            if requests.iter().any(|request| request.withdraws || request.cancels) {
                break;
            }
        }
        found
    }

    /// The turns that any answer rests on, besides those that lift a limit.
    pub fn recalled(&self, latest: &Turn, actions: &Actions) -> Vec<Key> {
        let recent = latest.back().take(CONSENT_TURNS).map(|turn| turn.id);
        self.stated(latest, actions).iter().map(|(turn, _)| *turn).chain(recent).collect()
    }
}
