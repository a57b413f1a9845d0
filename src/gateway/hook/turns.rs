//! The user's words between calls. Few of a long session's turns bear on a call, so only those are loaded each time.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::capture::live::Words;
use crate::model::{Journal, Key, Turn};

/// The latest turn and those that a classifier recalls, newest first.
#[derive(Default, Serialize, Deserialize)]
pub struct Recalled(Vec<Words>);

impl Recalled {
    /// `None` keeps every turn.
    pub fn new(latest: Option<&Turn>, wanted: Option<&HashSet<Key>>) -> Self {
        let turns = latest.into_iter().flat_map(Turn::back).enumerate();
        let kept = turns.filter(|(age, turn)| *age == 0 || wanted.is_none_or(|wanted| wanted.contains(&turn.id)));
        Self(kept.map(|(_, turn)| turn.into()).collect())
    }

    pub fn ids(&self) -> impl Iterator<Item = Key> {
        self.0.iter().map(|words| words.id)
    }

    /// A conversation with gaps, whose turns keep their ids.
    pub fn into_turn(self) -> Option<Arc<Turn>> {
        let follow =
            |previous, Words { id, text, replies_to, .. }| Some(Arc::new(Turn { id, text, replies_to, previous }));
        self.0.into_iter().rev().fold(None, follow)
    }
}

/// Every turn of one transcript, which its subagents share.
pub struct Archive(Journal<Words>);

impl Archive {
    pub fn new(path: PathBuf) -> Self {
        Self(Journal::new(path).unsynced())
    }

    pub fn exists(&self) -> bool {
        self.0.path().exists()
    }

    /// Adds the turns that follow the `known` ones.
    pub fn add(&self, latest: &Turn, known: &[Key]) -> Result<()> {
        let new = latest.back().take_while(|turn| !known.contains(&turn.id)).map(Words::from).collect_vec();
        self.0.append(new.iter().rev())
    }

    /// The conversation up to this turn, without gaps. An archive that lacks any of it is removed, to be made again.
    pub fn whole(&self, latest: Key) -> Option<Arc<Turn>> {
        self.chain(latest).or_else(|| std::fs::remove_file(self.0.path()).ok().and(None))
    }

    fn chain(&self, latest: Key) -> Option<Arc<Turn>> {
        let mut by_id: HashMap<_, _> = self.0.read().ok()?.into_iter().map(|words| (words.id, words)).collect();
        let (mut turns, mut next) = (Vec::new(), Some(latest));
        while let Some(id) = next {
            let words = by_id.remove(&id)?;
            next = words.previous;
            turns.push(words);
        }
        Recalled(turns).into_turn()
    }
}
