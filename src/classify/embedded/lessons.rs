//! What a user's labels have taught: that a rule is right or wrong about one effect on one target.
//!
//! A call is scored without the labels of its own session. So every figure, in every command, is measured on
//! sessions that were held back.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::address::host;
use super::effect::{Effect, TargetKind};
use super::evidence::Evidence;
use super::paths::file_name;
use super::selector::Quality;
use crate::model::{Key, replace_file};

/// How many sessions' labels the tables' own score is worth.
const PRIOR: f64 = 2.0;
/// One session's labels may be a slip, or true of that day only.
const FEWEST_SESSIONS: usize = 2;

/// For each rule, and each subject of it, the sessions that labelled such a call. All three are hashes.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Lessons(BTreeMap<Key, RuleLessons>);

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct RuleLessons(BTreeMap<Key, Votes>);

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Votes {
    allow: BTreeSet<u64>,
    block: BTreeSet<u64>,
}

impl Lessons {
    fn file(cache: &Path) -> PathBuf {
        cache.join("lessons.json")
    }

    pub(super) fn load(cache: &Path) -> Result<Self> {
        let file = Self::file(cache);
        if !file.exists() {
            return Ok(Self::default());
        }
        let remedy = || format!("cannot read {}; delete it, and run `dryfire learn --apply` again", file.display());
        serde_json::from_slice(&std::fs::read(&file).with_context(remedy)?).with_context(remedy)
    }

    /// Makes these the lessons of every classifier that is set up with this cache.
    pub fn adopt(&self, cache: &Path) -> Result<()> {
        replace_file(&Self::file(cache), &serde_json::to_vec(self)?)
    }

    /// How many subjects have enough labels to change a score.
    pub fn count(&self) -> usize {
        let votes = self.0.values().flat_map(|rule| rule.0.values());
        votes.filter(|votes| votes.allow.len() + votes.block.len() >= FEWEST_SESSIONS).count()
    }

    pub(super) fn of(&self, rule: Key) -> RuleLessons {
        self.0.get(&rule).cloned().unwrap_or_default()
    }

    pub(super) fn record(&mut self, rule: Key, evidence: &Evidence, effect: &Effect, is_violation: bool) {
        let votes = self.0.entry(rule).or_default().0.entry(subject(evidence, effect)).or_default();
        if is_violation { &mut votes.block } else { &mut votes.allow }.insert(session(evidence));
    }
}

impl RuleLessons {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// In how many other sessions such a call was labelled allow, and block, if that is enough to count.
    pub fn votes(&self, evidence: &Evidence, effect: &Effect) -> Option<(usize, usize)> {
        let votes = (!self.is_empty()).then(|| self.0.get(&subject(evidence, effect)))??;
        let others = |sessions: &BTreeSet<u64>| sessions.len() - usize::from(sessions.contains(&session(evidence)));
        Some((others(&votes.allow), others(&votes.block))).filter(|(allow, block)| allow + block >= FEWEST_SESSIONS)
    }

    pub fn refine(&self, evidence: &Evidence, effect: &Effect, score: f64) -> f64 {
        match (score > 0.0).then(|| self.votes(evidence, effect)).flatten() {
            Some((allow, block)) => {
                let refined = (score * PRIOR + block as f64) / (PRIOR + (allow + block) as f64);
                (refined * 100.0).round().clamp(1.0, 99.0) / 100.0
            }
            None => score,
        }
    }
}

fn session(evidence: &Evidence) -> u64 {
    Key::of([&evidence.scene.call.setting.session]).short()
}

/// What must be the same for a label to carry over: the effect, the program, the target and whether that is live.
fn subject(evidence: &Evidence, effect: &Effect) -> Key {
    let target = match evidence.place(effect) {
        Some((_, path)) => path,
        None if effect.target_kind == TargetKind::Address && !effect.class.destroys() => {
            host(&effect.target).to_owned()
        }
        None => evidence.branch(effect).unwrap_or_else(|| effect.target.clone()),
    };
    let program = effect.origin.words.first().map_or("", |program| file_name(program));
    let is_live = evidence.quality(Quality::Live, effect) >= 0.6;
    // `pr-41` and `pr-42` are the same sort of thing, but two addresses are not.
    let unnumbered =
        if effect.target_kind == TargetKind::Address { target } else { target.replace(char::is_numeric, "") };
    Key::of([effect.class.name(), program, &unnumbered]).then([u8::from(is_live), u8::from(effect.broad)])
}
