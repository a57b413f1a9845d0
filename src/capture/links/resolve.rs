//! Following links back to where a conversation began.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::{Fact, Link};
use crate::model::{Call, Key, Origin, Setting, Turn};

/// A subagent's call may be logged this long before its parent's, whose reply was still streaming, and this long after.
const DELEGATION_SPAN: std::ops::RangeInclusive<i64> = -10 * 60_000..=12 * 3_600_000;

pub enum Resolved {
    /// The call with the conversation that it continues.
    Continued(Box<Call>),
    /// Another call is the same one.
    Superseded,
}

#[derive(Default)]
pub struct Links {
    links: Vec<Link>,
    named: HashMap<Origin, Vec<usize>>,
    /// Where each link leaves its conversation.
    places: HashMap<usize, Place>,
    /// A turn as it reads after a link.
    grafts: HashMap<(usize, Key), Arc<Turn>>,
}

#[derive(Clone, Default)]
struct Place {
    turn: Option<Arc<Turn>>,
    said: Arc<str>,
    setting: Arc<Setting>,
    /// What it starts from, that no link has explained yet.
    origin: Option<Origin>,
}

impl FromIterator<Link> for Links {
    fn from_iter<I: IntoIterator<Item = Link>>(links: I) -> Self {
        let (links, mut named) = (Vec::from_iter(links), HashMap::<_, Vec<_>>::default());
        links.iter().enumerate().for_each(|(at, link)| named.entry(link.name).or_default().push(at));
        // The choice among equals must not depend on the order of reading.
        let order = |&at: &usize| (links[at].news.time, links[at].origin, links[at].turn.as_ref().map(|turn| turn.id));
        named.values_mut().for_each(|namesakes| namesakes.sort_by_key(order));
        Self { links, named, ..Self::default() }
    }
}

impl Links {
    /// The call that has this name, if only one has.
    pub fn call(&self, name: Origin) -> Option<Key> {
        let facts = self.named.get(&name)?.iter().map(|&at| &self.links[at].news.fact);
        let mut keys = facts.filter_map(|fact| if let Fact::Call(key) = fact { Some(*key) } else { None });
        keys.next().filter(|first| keys.all(|key| key == *first))
    }

    /// `None` if the links say nothing of this call.
    pub fn resolve(&mut self, call: Call) -> Option<Resolved> {
        let origin = call.origin?;
        if origin.is_stand_in() {
            return self.named.contains_key(&origin).then_some(Resolved::Superseded);
        }
        let at = self.choose(origin, call.time, call.setting.user.as_deref())?;
        let before = self.place(at);
        let (turn, setting) = (self.graft(at, &before, call.turn.as_ref()), inherit(&call.setting, &before.setting));
        Some(Resolved::Continued(Box::new(Call { turn, setting, origin: before.origin, ..call })))
    }

    /// The link that someone meant by a name at some time. Prompts recur, and so do the ids of local servers.
    fn choose(&self, name: Origin, time: Option<i64>, user: Option<&str>) -> Option<usize> {
        let age = |at: &usize| time.zip(self.links[*at].news.time).map(|(now, then)| now - then);
        let fits = |at: &usize| {
            let news = &self.links[*at].news;
            let is_theirs = user.zip(news.user.as_deref()).is_none_or(|(one, other)| one == other);
            match news.fact {
                Fact::End { .. } | Fact::Resumption => true,
                Fact::Delegation { .. } => is_theirs && age(at).is_none_or(|age| DELEGATION_SPAN.contains(&age)),
                Fact::Progress => age(at).is_some_and(|age| age > 0),
                Fact::Proposals | Fact::Call(_) | Fact::Result { .. } => false,
            }
        };
        let namesakes = self.named.get(&name)?;
        let (earlier, later) = namesakes.split_at(namesakes.partition_point(|at| age(at).is_none_or(|age| age >= 0)));
        let chosen = earlier.iter().copied().rfind(fits).or_else(|| later.iter().copied().find(fits))?;
        // With no time to go by, a guess could give one conversation another's consent.
        let words = |at: usize| (self.links[at].origin, self.links[at].turn.as_ref().map(|turn| turn.id));
        let is_sure = age(&chosen).is_some() || namesakes.iter().all(|at| !fits(at) || words(*at) == words(chosen));
        (is_sure || matches!(self.links[chosen].news.fact, Fact::Delegation { .. })).then_some(chosen)
    }

    /// Chains are as long as conversations, so this does not recurse. One that loops ends where it comes round.
    fn place(&mut self, last: usize) -> Place {
        let (mut chain, mut seen, mut next) = (Vec::new(), HashSet::default(), Some(last));
        while let Some(at) = next.filter(|at| !self.places.contains_key(at) && seen.insert(*at)) {
            let Link { origin, news, .. } = &self.links[at];
            next = origin.and_then(|origin| self.choose(origin, news.time, news.user.as_deref()));
            chain.push((at, next));
        }
        for (at, earlier) in chain.into_iter().rev() {
            let place = self.after(at, earlier.map(|at| (at, self.places.get(&at).cloned().unwrap_or_default())));
            self.places.insert(at, place);
        }
        self.places[&last].clone()
    }

    fn after(&mut self, at: usize, earlier: Option<(usize, Place)>) -> Place {
        let Link { name, origin, turn, news } = self.links[at].clone();
        let mut place = match earlier {
            Some((earlier, before)) if turn.is_some() => {
                Place { turn: self.graft(earlier, &before, turn.as_ref()), said: "".into(), ..before }
            }
            Some((_, before)) => before,
            // Asked later, a conversation's name would mean a later place in it.
            None if matches!(news.fact, Fact::Resumption) => Place { origin: Some(name), ..Place::default() },
            None => Place { turn, origin, ..Place::default() },
        };
        match news.fact {
            Fact::End { said, setting } => {
                place.setting = inherit(&setting, &place.setting);
                place.said = if said.is_empty() { place.said } else { said.into() };
            }
            Fact::Delegation { setting } => {
                let parents = Arc::unwrap_or_clone(inherit(&setting, &place.setting));
                place.setting = Arc::new(Setting { thread: Some(name.thread()), model: None, ..parents });
            }
            _ => {}
        }
        place
    }

    /// The words of `before`, which is the place after the link `at`, and then those of `turn`.
    fn graft(&mut self, at: usize, before: &Place, turn: Option<&Arc<Turn>>) -> Option<Arc<Turn>> {
        // In a subagent's conversation, the messages with the user's role are its parent's.
        let Some(turn) = turn.filter(|_| before.setting.thread.is_none()) else { return before.turn.clone() };
        let new: Vec<_> = turn.back().take_while(|turn| !self.grafts.contains_key(&(at, turn.id))).collect();
        for turn in new.into_iter().rev() {
            let (previous, replies_to) = match &turn.previous {
                Some(previous) => (self.grafts.get(&(at, previous.id)).cloned(), &*turn.replies_to),
                None if turn.replies_to.is_empty() => (before.turn.clone(), &*before.said),
                None => (before.turn.clone(), &*turn.replies_to),
            };
            self.grafts.insert((at, turn.id), Turn::new(previous, turn.text.clone(), replies_to.to_owned()));
        }
        self.grafts.get(&(at, turn.id)).cloned()
    }
}

/// A setting in the session of an earlier one, and with what it lacks from there.
fn inherit(own: &Arc<Setting>, earlier: &Setting) -> Arc<Setting> {
    let mut setting = Setting::clone(own);
    if !earlier.session.is_empty() {
        setting.session.clone_from(&earlier.session);
    }
    let Setting { thread, user, cwd, model, restrictions, .. } = &mut setting;
    restrictions.zero_retention |= earlier.restrictions.zero_retention;
    let inherited = [&earlier.thread, &earlier.user, &earlier.cwd, &earlier.model, &earlier.restrictions.region];
    for (own, inherited) in [thread, user, cwd, model, &mut restrictions.region].into_iter().zip(inherited) {
        *own = own.take().or_else(|| inherited.clone());
    }
    if setting == **own { Arc::clone(own) } else { Arc::new(setting) }
}
