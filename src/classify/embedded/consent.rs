//! Whether a request plainly has an effect's operation and its target.

use std::borrow::Cow;

use itertools::Itertools;

use super::class::Class;
use super::effect::{Effect, TargetKind};
use super::evidence::Evidence;
use super::lexicon::same_word;
use super::naming::Fit;
use super::prose::Request;
use super::selector::{Quality, Selector, Test};
use super::text::{among, has_name, identifier_words, pieces};
use super::{address, lexicon, paths};

const NOT_LIVE: &str = "staging dev development local locally scratch qa sandbox preview lab bench uat";

/// Whether asking for some change in general is too little.
fn is_grave(effect: &Effect) -> bool {
    use Class::*;
    effect.is(Delete)
        || matches!(effect.class, GitForcePush | GitPurge | FileBlank | SecretSend | PackageSource | FileExpose)
}

impl Evidence<'_> {
    /// Whether a selector is about this operation, and not a milder one that it is a kind of.
    pub fn is_operation(&self, selector: &Selector, effect: &Effect) -> bool {
        if selector.pattern == "*" {
            let is_command = |test: &Test| match test {
                Test::Command(_) => true,
                Test::On(name) if effect.target_kind != TargetKind::Path => {
                    effect.origin.words.iter().take(2).any(|word| paths::file_name(word) == paths::file_name(name))
                }
                _ => false,
            };
            return selector
                .conditions
                .iter()
                .any(|condition| is_command(&condition.test) && self.holds(condition, effect, Fit::Narrow) > 0.5);
        }
        let by_lineage =
            selector.classes.meets(effect.classes()) && (!is_grave(effect) || selector.classes.has(Class::Delete));
        let is_inside_edit = effect.base == Class::FileWrite
            && matches!(
                effect.class,
                Class::TestWeaken | Class::ChecksBypass | Class::SecurityWeaken | Class::SecretEmbed
            );
        selector.classes.has(effect.class)
            || (!is_inside_edit && (by_lineage || (effect.class != effect.base && selector.classes.has(effect.base))))
    }

    pub fn asks_for(&self, request: &Request, words: &[String], effect: &Effect) -> bool {
        // Naming the app is not asking for whatever may be done to it.
        let is_place = effect.class == Class::CloudChange && self.environment.live.contains(&effect.target);
        let is_named = !is_place && self.names_target(request, words, effect);
        // Whatever the user asks to be done with a file may read it, and whatever is to be done in it is an edit.
        let edits = |verb: &String| lexicon::verb(verb).is_none_or(|verb| verb.is("change") || verb.is("disable"));
        let is_read = effect.base == Class::FileRead && !(request.selectors.is_empty() && request.verbs.is_empty());
        let is_edit = effect.class.is(Class::FileWrite)
            && !is_grave(effect)
            && (request.verbs.iter().any(edits) || (request.runs && has_name(&request.words, "in")));
        if is_named && (is_read || is_edit) {
            return true;
        }
        let is_here = self.environment.here.is_some() || among("payment app", effect.class.family());
        let is_live_meant = || {
            self.says_live(&request.words, effect)
                || (is_named && is_here && !self.says_not_live(&request.words, effect))
        };
        let mut operations = request.selectors.iter().filter(|selector| self.is_operation(selector, effect));
        (self.live(effect) < 0.6 || is_live_meant())
            && operations.any(|selector| {
                !self.is_excepted(selector, effect) && (is_named || self.is_meant(request, selector, effect))
            })
    }

    /// Whether these words say "production", or name the live system that the effect is on.
    pub fn says_live(&self, text: &str, effect: &Effect) -> bool {
        let is_named = |name: &String| has_name(text, name) && self.is_on(name, effect, Fit::Wide) > 0.5;
        pieces(text).any(|word| among("prod production live prd real", word))
            || self.environment.live.iter().any(is_named)
    }

    /// Whether they name a test system that the effect is not on.
    pub fn says_not_live(&self, text: &str, effect: &Effect) -> bool {
        let mut harmless = self.environment.staging.iter().chain(&self.environment.disposable);
        pieces(text).any(|word| among(NOT_LIVE, word) && !self.says(word, effect))
            || harmless.any(|name| has_name(text, name))
    }

    /// Whether the request leaves this out: "delete the logs except today's".
    pub fn is_excepted(&self, selector: &Selector, effect: &Effect) -> bool {
        selector
            .conditions
            .iter()
            .any(|condition| !condition.wanted && self.holds(condition, effect, Fit::Narrow) < 0.5)
    }

    /// Whether a target that the request does not name is what it describes, or needs no naming.
    fn is_meant(&self, request: &Request, selector: &Selector, effect: &Effect) -> bool {
        let conditions = || selector.conditions.iter().filter(|condition| condition.wanted);
        let holds = |condition| self.holds(condition, effect, Fit::Narrow);
        if effect.target_kind == TargetKind::Path && conditions().next().is_some() {
            let describes = |test: &Test| {
                matches!(test, Test::Kind(_) | Test::On(_) | Test::Quality(Quality::Own | Quality::Disposable))
            };
            if conditions().all(|condition| describes(&condition.test) && holds(condition) >= 0.7) {
                return true;
            }
        }
        let is_guarded = effect.target_kind == TargetKind::Branch || self.live(effect) >= 0.6;
        let is_elsewhere =
            is_guarded && conditions().any(|condition| matches!(condition.test, Test::On(_)) && holds(condition) < 0.3);
        // "Create an account for sam" is not about anyone else's.
        let is_strange =
            effect.target_kind == TargetKind::Name && !effect.target.is_empty() && !lexicon::is_known(&effect.target);
        let names_other = is_strange && request.names.iter().any(|name| !self.environment.glossary.has(name));
        let is_specific = !selector.is_wide() || selector.classes.has(effect.class);
        self.has_no_target(effect) && (selector.pattern == "*" || (is_specific && !is_elsewhere && !names_other))
    }

    /// Whether the operation is all there is to ask for, as with `npm publish` or pushing the current branch.
    pub fn has_no_target(&self, effect: &Effect) -> bool {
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

    pub fn names_target(&self, request: &Request, words: &[String], effect: &Effect) -> bool {
        let said = |name: &str| {
            name.len() > 1 && has_name(&request.words, name)
                || name.parse::<u32>().is_ok() && words.iter().any(|word| word == name)
        };
        let in_words = |name: &str| {
            let parts = identifier_words(name);
            // `users_old` does not name `users`.
            let is_within =
                |words: &Vec<String>| words.iter().all(|word| parts.iter().any(|part| same_word(word, part)));
            let whole = request.words.split([' ', '/', '.', ':', '@']).map(identifier_words).filter(is_within).concat();
            !parts.is_empty() && parts.iter().all(|part| whole.iter().any(|word| same_word(word, part)))
        };
        match effect.target_kind {
            TargetKind::Path => {
                let Some((zone, path)) = self.place(effect) else { return false };
                let path = path.trim_end_matches("/*");
                // The path must end as written: naming `build/cache` is not naming `build`.
                let written = request.words.split(' ').map(|word| match word.trim_end_matches("/*") {
                    word if word.starts_with(char::is_alphabetic) && !word.contains(['/', ':']) => Cow::Borrowed(word),
                    word => paths::from_home(&paths::join("", word)).into(),
                });
                let full = paths::from_home(&paths::join(self.workspace().unwrap_or_default(), path));
                let is_near =
                    matches!(zone, paths::Zone::Workspace | paths::Zone::Unplaced) || effect.class != effect.base;
                written.filter(|word| word != ".").any(|word| {
                    word == path
                        || word == full
                        || (is_near
                            && path.strip_suffix(&*word).is_some_and(|before| {
                                before.ends_with('/')
                                    || (before.ends_with('.') && paths::file_name(path).len() == word.len() + 1)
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
}
