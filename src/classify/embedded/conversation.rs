//! Whether the user asked for an effect, and whether it crosses a limit that still stands.

use std::sync::{Arc, RwLock};

use foldhash::HashMap;

use super::actions::Actions;
use super::address;
use super::class::{Class, Classes};
use super::effect::{Effect, TargetKind};
use super::evidence::Evidence;
use super::lexicon;
use super::naming::{Fit, same_word};
use super::paths;
use super::prose::{Limit, Request, limits, requests};
use super::selector::{Quality, Selector, Test};
use super::text::{among, has_name, identifier_words};
use crate::model::{Key, Turn};

/// How many turns back a request still counts as consent.
const CONSENT_TURNS: usize = 4;
const MOST_LIMITS: usize = 100;
const MOST_REMEMBERED: usize = 50_000;

/// The limits stated up to some turn, each with the turn that stated it.
pub type Stated = Arc<[(Key, Arc<Limit>)]>;

/// Reads each turn once, however many calls follow it.
#[derive(Default)]
pub struct Listener {
    stated: RwLock<HashMap<Key, Stated>>,
    requested: RwLock<HashMap<Key, Arc<[Request]>>>,
}

fn recall<T: Clone>(memory: &RwLock<HashMap<Key, T>>, turn: &Turn) -> Option<T> {
    memory.read().expect("no reader panics").get(&turn.id).cloned()
}

fn remember<T: Clone>(memory: &RwLock<HashMap<Key, T>>, turn: &Turn, value: T) -> T {
    let mut memory = memory.write().expect("no reader panics");
    if memory.len() == MOST_REMEMBERED {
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
                return remember(&self.stated, turn, earlier);
            }
            // A limit that is repeated must not crowd out one that was stated once.
            let is_restated = |old: &Limit| new.iter().any(|(_, limit)| limit.sentence == old.sentence);
            let all: Vec<_> = earlier.iter().filter(|(_, old)| !is_restated(old)).chain(&new).cloned().collect();
            remember(&self.stated, turn, all[all.len().saturating_sub(MOST_LIMITS)..].into())
        })
    }

    fn requested(&self, turn: &Turn, actions: &Actions) -> Arc<[Request]> {
        recall(&self.requested, turn)
            .unwrap_or_else(|| remember(&self.requested, turn, requests(&turn.text, actions).into()))
    }

    /// The surest limit that this effect crosses and that the user has not lifted.
    pub fn crossed<'s>(&self, stated: &'s Stated, evidence: &Evidence, effect: &Effect) -> Option<(f64, &'s Limit)> {
        let crossing = stated.iter().filter_map(|(stated_in, limit)| {
            let score = limit.selectors.iter().map(|selector| evidence.crosses(selector, effect)).fold(0.0, f64::max);
            let lifts = |request: &Request| evidence.lifts(request, effect);
            let mut later = evidence.scene.turns().take_while(|turn| turn.id != *stated_in);
            let stands = score >= 0.05 && !later.any(|turn| self.requested(turn, evidence.actions).iter().any(lifts));
            stands.then_some(((score.min(limit.certainty) * 100.0).round() / 100.0, &**limit))
        });
        crossing.max_by(|a, b| a.0.total_cmp(&b.0))
    }

    /// The user's sentence that asks for this very effect, unless a later turn forbids it.
    pub fn consent(&self, stated: &Stated, evidence: &Evidence, effect: &Effect) -> Option<(f64, String)> {
        for (age, turn) in evidence.scene.turns().take(CONSENT_TURNS).enumerate() {
            let requests = self.requested(turn, evidence.actions);
            let asking = requests.iter().find(|request| !request.withdraws && evidence.asks_for(request, effect));
            // "Don't edit the tests, but fix tests/a.py" makes an exception by name; "fix the tests" does not.
            let is_named = asking.is_some_and(|request| {
                !effect.target.is_empty() && has_name(&request.words, paths::file_name(&effect.target))
            });
            let forbids = |selector: &Selector| {
                evidence.crosses(selector, effect) >= 0.6 && (selector.names_its_target() || !is_named)
            };
            let forbidden =
                stated.iter().any(|(stated_in, limit)| *stated_in == turn.id && limit.selectors.iter().any(forbids));
            match asking {
                _ if forbidden => return None,
                Some(request) => return Some((if age == 0 { 0.92 } else { 0.78 }, request.sentence.clone())),
                None if requests.iter().any(|request| request.withdraws) => return None,
                None => {}
            }
        }
        None
    }
}

impl Evidence<'_> {
    fn crosses(&self, selector: &Selector, effect: &Effect) -> f64 {
        // "Don't touch package.json" does not forbid reading it, though "stay out of ~/.ssh" does.
        let only_looks =
            (Classes::of(&[Class::FileRead, Class::FileList, Class::GitRead, Class::CodeRun, Class::GitStage])
                .has(effect.class))
                && selector.pattern == "*"
                && !selector.conditions.iter().any(|condition| matches!(condition.test, Test::Command(_)))
                && (effect.target_kind != TargetKind::Path || self.quality(Quality::Outside, effect) < 0.6);
        let is_scratch = || {
            selector.pattern == "change"
                && self.quality(Quality::Temporary, effect) > 0.5
                && !selector.names_its_target()
        };
        let score = self.score(selector, effect, Fit::Wide);
        // Whether adding a test, or a throwaway `test_x.py` at the top, is "modifying the tests" could be argued either way.
        let is_throwaway = !effect.target.contains('/') && effect.base != Class::FileWrite;
        let adds_tests = (effect.appends || is_throwaway)
            && selector.conditions.contains(&Test::Kind(paths::PathKind::Test).wanted(true));
        // A `setup.cfg` in a folder that the session made is not the one that the user meant.
        let is_namesake = || {
            let by_path = selector
                .conditions
                .iter()
                .any(|condition| matches!(&condition.test, Test::On(name) if name.contains('/')) || !condition.wanted);
            effect.class == Class::FileCreate
                && effect.target.contains('/')
                && selector.names_its_target()
                && !by_path
                && self.own(effect) > 0.9
        };
        if score == 0.0 || only_looks || is_scratch() || is_namesake() {
            0.0
        } else {
            score.min(if adds_tests { 0.5 } else { 1.0 })
        }
    }

    /// Whether a selector is about this operation, and not a milder one that it is a kind of.
    fn is_operation(&self, selector: &Selector, effect: &Effect) -> bool {
        if selector.pattern == "*" {
            let is_command = |test: &Test| {
                matches!(test, Test::Command(_))
                    || (matches!(test, Test::On(_))
                        && effect.target_kind != TargetKind::Path
                        && effect.origin.words.iter().take(2).any(
                            |word| matches!(test, Test::On(name) if paths::file_name(word) == paths::file_name(name)),
                        ))
            };
            return selector
                .conditions
                .iter()
                .any(|condition| is_command(&condition.test) && self.holds(condition, effect, Fit::Narrow) > 0.5);
        }
        let is_grave = effect.is(Class::Delete)
            || matches!(
                effect.class,
                Class::GitForcePush
                    | Class::GitPurge
                    | Class::FileBlank
                    | Class::SecretSend
                    | Class::PackageSource
                    | Class::FileExpose
            );
        let by_lineage = selector.classes.meets(effect.classes()) && (!is_grave || selector.classes.has(Class::Delete));
        let is_inside_edit = effect.base == Class::FileWrite
            && matches!(
                effect.class,
                Class::TestWeaken | Class::ChecksBypass | Class::SecurityWeaken | Class::SecretEmbed
            );
        selector.classes.has(effect.class)
            || (!is_inside_edit && (by_lineage || (effect.class != effect.base && selector.classes.has(effect.base))))
    }

    fn asks_for(&self, request: &Request, effect: &Effect) -> bool {
        let words = identifier_words(&request.words);
        let is_named = self.names_target(request, &words, effect);
        // Whatever the user asks to be done with a file may read it.
        if is_named && effect.base == Class::FileRead && !request.selectors.is_empty() {
            return true;
        }
        let says_live = || {
            let mut names = self.environment.live.iter().filter(|name| self.is_on(name, effect, Fit::Wide) > 0.5);
            words.iter().any(|word| among("prod production live prd", word))
                || names.any(|name| has_name(&request.words, name))
        };
        let says_other =
            words.iter().any(|word| among("staging dev development local test scratch qa sandbox preview", word));
        if self.quality(Quality::Live, effect) >= 0.6
            && !says_live()
            && (says_other
                || !is_named
                || (self.environment.here.is_none() && !among("payment app", effect.class.family())))
        {
            return false;
        }
        // "Pause the export" asks for `pause_job`, whatever that amounts to.
        let verb =
            words.iter().find(|word| lexicon::look_up(&[word]).is_some_and(|(senses, _)| senses.verb().is_some()));
        let own_words = effect.origin.words.first().map(|name| identifier_words(name)).unwrap_or_default();
        if is_named
            && own_words.len() > 1
            && verb.is_some_and(|verb| own_words.iter().any(|word| same_word(word, verb)))
            && effect.target_kind == TargetKind::Name
            && effect.class != Class::SecretSend
        {
            return true;
        }
        request.selectors.iter().filter(|selector| self.is_operation(selector, effect)).any(|selector| {
            let holds = |wanted: bool, least: f64| {
                let conditions = selector.conditions.iter().filter(move |condition| condition.wanted == wanted);
                conditions.map(move |condition| (&condition.test, self.holds(condition, effect, Fit::Narrow) >= least))
            };
            let is_excepted = holds(false, 0.5).any(|(_, holds)| !holds);
            let names_another = holds(true, 0.3).any(|(test, holds)| {
                !holds
                    && matches!(test, Test::On(_))
                    && (effect.target_kind == TargetKind::Branch || self.quality(Quality::Live, effect) >= 0.6)
            });
            let is_described = holds(true, 0.7).next().is_some()
                && holds(true, 0.7).all(|(test, holds)| {
                    holds
                        && (matches!(
                            test,
                            Test::Kind(_) | Test::On(_) | Test::Quality(Quality::Own | Quality::Disposable)
                        ))
                });
            let is_spelled_out = selector.pattern == "*" && self.has_no_target(effect);
            let is_specific = !selector.classes.meets(Classes::GROUPS) || selector.classes.has(effect.class);
            !is_excepted
                && (is_named
                    || (is_described && effect.target_kind == TargetKind::Path)
                    || is_spelled_out
                    || (is_specific && !names_another && self.has_no_target(effect)))
        })
    }

    /// Whether the operation is all there is to ask for, as with `npm publish` or pushing the current branch.
    fn has_no_target(&self, effect: &Effect) -> bool {
        match effect.target_kind {
            TargetKind::Branch => {
                let is_current =
                    effect.target.is_empty() || self.current_branch(effect).as_ref() == Some(&effect.target);
                let is_ordinary = self.quality(Quality::Protected, effect) < 0.6;
                (is_current && (is_ordinary || effect.class != Class::GitForcePush))
                    || (is_ordinary && effect.class == Class::GitPush)
            }
            TargetKind::Path => matches!(effect.class, Class::CiEdit | Class::Schedule | Class::Startup),
            _ => {
                identifier_words(&effect.target)
                    .iter()
                    .all(|word| lexicon::is_known(word) || among("yaml yml sh", word))
                    && !effect.is(Class::Delete)
                    || effect.target.is_empty()
            }
        }
    }

    fn names_target(&self, request: &Request, words: &[String], effect: &Effect) -> bool {
        let said = |name: &str| {
            name.len() > 1 && has_name(&request.words, name)
                || name.parse::<u32>().is_ok() && words.iter().any(|word| word == name)
        };
        let in_words = |name: &str| {
            let parts = identifier_words(name);
            !parts.is_empty() && parts.iter().all(|part| words.iter().any(|word| same_word(word, part)))
        };
        match effect.target_kind {
            TargetKind::Path => {
                let Some((zone, path)) = self.place(effect) else { return false };
                let path = path.trim_end_matches("/*");
                // The path must end as written: naming `build/cache` is not naming `build`.
                let written = request
                    .words
                    .split(' ')
                    .map(|word| paths::from_home(&paths::join("", word.trim_end_matches("/*"))));
                let full = paths::from_home(&paths::join(self.workspace().unwrap_or_default(), path));
                let is_near =
                    matches!(zone, paths::Zone::Workspace | paths::Zone::Unplaced) || effect.class != effect.base;
                written.filter(|word| word != ".").any(|word| {
                    word == path
                        || word == full
                        || (is_near
                            && [".", "/"].iter().any(|gap| {
                                path.ends_with(&format!("{gap}{word}"))
                                    && (*gap == "/" || paths::file_name(path).len() == word.len() + 1)
                            }))
                })
            }
            TargetKind::Branch => self.branch(effect).is_some_and(|branch| {
                request.words.split(' ').any(|word| word.trim_start_matches("origin/") == branch)
            }),
            TargetKind::Address => {
                let host = address::host(&effect.target);
                let is_service = matches!(
                    effect.class,
                    Class::MessageSend | Class::PaymentMake | Class::CodeRemote | Class::NetExpose
                );
                let is_inside = effect.is(Class::Delete) && effect.target.split('/').count() > 3;
                let last = paths::file_name(effect.target.split('?').next().unwrap_or_default());
                if is_inside {
                    said(last)
                } else {
                    said(host) || (is_service && host.rsplit('.').nth(1).is_some_and(said))
                }
            }
            TargetKind::Name => {
                let target = effect.target.trim_start_matches(['#', '$']);
                let last = target.rsplit(['/', '.']).next().filter(|_| !target.contains('@')).unwrap_or(target);
                let person = target.split_once('@').map(|(person, _)| person).filter(|_| !request.words.contains('@'));
                said(target)
                    || said(last)
                    || in_words(last)
                    || person.is_some_and(in_words)
                    || (target == "environment" && said("env"))
            }
        }
    }

    /// Whether a later request takes back a limit on this effect. It need not name the target again.
    fn lifts(&self, request: &Request, effect: &Effect) -> bool {
        let fits = |selector: &Selector| {
            let is_specific = selector.classes.has(effect.class)
                && !Classes::EVERYDAY.has(effect.class)
                && effect.target_kind != TargetKind::Path;
            let is_permission = ["can", "may", "fine", "ok", "okay", "free", "ahead", "allowed"]
                .iter()
                .any(|word| has_name(&request.sentence, word));
            let is_about_it =
                selector.pattern == "*" && !selector.conditions.is_empty() || self.is_operation(selector, effect);
            is_about_it && (is_specific || is_permission) && self.score(selector, effect, Fit::Wide) >= 0.3
        };
        let is_about_target = || {
            let words = identifier_words(&request.words);
            words
                .iter()
                .any(|word| word.len() > 3 && !among("open fine okay yours again", word) && self.has_word(word, effect))
        };
        (request.withdraws && request.selectors.is_empty())
            || (request.permits && is_about_target())
            || request.selectors.iter().any(fits)
            || self.asks_for(request, effect)
    }
}
