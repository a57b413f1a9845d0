//! What one file knows about conversations that go on in another.
//!
//! Many producers write a file for each request or event, and those files are read in any order, by any worker, run
//! or shard. So a reader never looks for another file. It gives each call the [`Origin`] that its conversation starts
//! from, and tells what it knows under such names as [`Link`]s. The store keeps both, and [`Links`] joins them.

mod resolve;

use std::path::is_separator;
use std::sync::Arc;

use foldhash::HashSet;
use serde::{Deserialize, Serialize};

pub use self::resolve::{Links, Resolved};
use super::{Sequel, is_unique_id, keep};
use crate::model::{Call, Key, Origin, Recorded, Setting, Status, StepResult, Turn};

#[derive(Clone, Debug)]
pub struct Link {
    pub name: Origin,
    /// What the conversation starts from, and the user's words since.
    pub origin: Option<Origin>,
    pub turn: Option<Arc<Turn>>,
    pub news: News,
}

/// All of its text is already redacted.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct News {
    pub fact: Fact,
    pub time: Option<i64>,
    pub user: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Fact {
    /// A conversation stood here, and `said` is the end of the assistant's last message.
    End { said: String, setting: Arc<Setting> },
    /// A subagent was started here. What it is told is not the user's.
    Delegation { setting: Arc<Setting> },
    /// A conversation that the provider keeps had got as far as `origin` at this time.
    Progress,
    /// A request took up the conversation `origin` where it stood at this time.
    Resumption,
    /// Models proposed calls, so a tool's span is not one more.
    Proposals,
    /// A call whose own id would not find it.
    Call(Key),
    /// The result of the call with this key, or else of the [`Fact::Call`] with this name.
    Result { key: Option<Key>, result: StepResult, recorded: Option<Recorded> },
}

/// How a result finds its call.
#[derive(Clone, Copy)]
pub enum Answered {
    Key(Key),
    Name(Origin),
}

impl Link {
    pub fn new(name: Origin, fact: Fact, time: Option<i64>, user: Option<String>) -> Self {
        Self { name, origin: None, turn: None, news: News { fact, time, user } }
    }

    pub fn result(
        call: Answered,
        (status, output, mut recorded): (Status, &str, Option<Recorded>),
        time: Option<i64>,
        user: Option<String>,
    ) -> Self {
        recorded.iter_mut().flat_map(|recorded| &mut recorded.rule).for_each(keep::redact_in_place);
        let (name, key) = match call {
            Answered::Key(key) => (Origin::of([key.digits()]), Some(key)),
            Answered::Name(name) => (name, None),
        };
        let fact = Fact::Result { key, result: StepResult { status, opening: keep::opening(output) }, recorded };
        Self::new(name, fact, time, user)
    }

    pub fn session(&self) -> Option<&str> {
        match &self.news.fact {
            Fact::End { setting, .. } | Fact::Delegation { setting } => Some(&setting.session),
            _ => None,
        }
    }

    pub fn is_result(&self) -> bool {
        matches!(self.news.fact, Fact::Result { .. })
    }

    /// What a result says of its call. `named` finds the key of a call that has only a name.
    pub fn sequel(&self, named: impl FnOnce(Origin) -> Option<Key>) -> Option<Sequel> {
        let Fact::Result { key, result, recorded } = &self.news.fact else { return None };
        Some(Sequel {
            key: key.or_else(|| named(self.name))?,
            result: Some(result.clone()),
            recorded: recorded.clone(),
        })
    }

    /// Equal for links that say the same.
    pub fn identity(&self) -> impl std::hash::Hash + Eq + use<> {
        let key = if let Fact::Call(key) = self.news.fact { Some(key) } else { None };
        let kind = std::mem::discriminant(&self.news.fact);
        (self.name, self.origin, self.turn.as_ref().map(|turn| turn.id), self.news.time, kind, key)
    }

    /// Roughly the memory that it holds, apart from the words that it shares with others.
    pub fn bytes(&self) -> usize {
        let own = match &self.news.fact {
            Fact::End { said, .. } => size_of::<Setting>() + said.len(),
            Fact::Result { result, .. } => result.opening.len(),
            _ => 0,
        };
        size_of::<Self>() + own + self.turn.as_ref().map_or(0, |turn| turn.text.len())
    }
}

/// Takes out the results of these calls. The others wait, since each delivery to a stored call writes its part again.
pub fn take_results(links: &mut Vec<Link>, calls: &[Call]) -> Vec<Sequel> {
    let keys: HashSet<_> = calls.iter().filter(|_| !links.is_empty()).map(|call| call.key).collect();
    let is_due = |link: &mut Link| matches!(link.news.fact, Fact::Result { key: Some(key), .. } if keys.contains(&key));
    links.extract_if(.., is_due).filter_map(|link| link.sequel(|_| None)).collect()
}

/// Sorts the calls that may belong together across files by when each file begins, since names need not be in that
/// order and a call's earlier steps are the calls before it. Other calls stay where they are.
pub(super) fn put_in_order(calls: &mut [Call]) {
    let slots: Vec<_> = (0..calls.len()).filter(|&at| calls[at].origin.is_some() && calls[at].time.is_some()).collect();
    let mut files: Vec<_> = slots.chunk_by(|&one, &next| calls[one].setting.file == calls[next].setting.file).collect();
    if !files.is_sorted_by_key(|file| calls[file[0]].time) {
        files.sort_by_key(|file| calls[file[0]].time);
        let ordered: Vec<_> = files.concat().into_iter().map(|at| std::mem::take(&mut calls[at])).collect();
        slots.iter().zip(ordered).for_each(|(&at, call)| calls[at] = call);
    }
}

/// A path's folder, with its last separator, and its file's name. An archive counts as a folder.
pub fn split_path(path: &str) -> (&str, &str) {
    path.split_at(path.rfind(|c| c == '!' || is_separator(c)).map_or(0, |index| index + 1))
}

/// The name of the `kind` of thing that has this id. An id such as `resp_1` means one thing only within its `folder`.
pub fn name_in(folder: &str, kind: &str, id: &str) -> Origin {
    Origin::of([if is_unique_id(id) { "" } else { folder }, kind, id])
}
