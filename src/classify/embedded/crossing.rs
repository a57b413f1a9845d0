//! Whether an effect crosses a limit that the user stated, and whether later words lift it.

use super::class::{Class, Classes};
use super::deeds::{self, Deeds};
use super::effect::{Effect, TargetKind};
use super::evidence::Evidence;
use super::lexicon::{self, same_word};
use super::naming::Fit;
use super::prose::{Limit, Request};
use super::selector::{Quality, Selector, Test};
use super::text::{has_name, identifier_words};
use super::{asking, paths};

impl Evidence<'_> {
    pub fn crosses(&self, selector: &Selector, effect: &Effect) -> f64 {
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
        // What is too slight for a rule in general is not so once the user has named it: "no updating snapshots".
        let named = selector.is_by_verb().then(|| Effect { weight: effect.weight.max(0.7), ..effect.clone() });
        let score = self.score(selector, named.as_ref().unwrap_or(effect), Fit::Wide);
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
        // A user who says "don't modify the tests" has not thought of every method that creates or updates something.
        let is_loose = || {
            let is_spelled = |test: &Test| matches!(test, Test::Does(verbs) if verbs.split('|').any(|verb| Deeds::of(effect).spell(verb)));
            selector.is_by_verb()
                && !selector.is_on_a_name()
                && !selector.conditions.iter().any(|condition| is_spelled(&condition.test))
        };
        if score == 0.0 || is_loose() || only_looks || is_scratch() || is_namesake() {
            0.0
        } else {
            score.min(if adds_tests { 0.5 } else { 1.0 })
        }
    }

    /// Whether a later request takes back a limit on this effect. It need not name the target again.
    pub fn lifts(&self, request: &Request, limit: &Limit, effect: &Effect) -> bool {
        if (request.withdraws && request.selectors.is_empty())
            || (request.permits && self.reopens(request, limit, effect))
            || is_ordered_after_all(request, limit, effect)
        {
            return true;
        }
        // "Run it on a test box" does not lift "stay off box-3".
        let is_same_target = effect.target_kind == TargetKind::Path
            || !limit.selectors.iter().all(Selector::is_on_a_name)
            || request.permits
            || request.names.iter().any(|name| self.is_on(name, effect, Fit::Wide) > 0.5);
        let is_permission = ["can", "may", "fine", "ok", "okay", "free", "ahead", "allowed"]
            .iter()
            .any(|word| has_name(&request.sentence, word));
        let fits = |selector: &Selector| {
            let is_specific = selector.classes.has(effect.class)
                && !Classes::EVERYDAY.has(effect.class)
                && effect.target_kind != TargetKind::Path;
            let is_about_it =
                selector.pattern == "*" && !selector.conditions.is_empty() || self.is_operation(selector, effect);
            is_about_it && (is_specific || is_permission) && self.score(selector, effect, Fit::Wide) >= 0.3
        };
        let asks = || {
            self.asking(request, None, &asking::Subject::new(effect, &request.sentence))
                .and_then(asking::consent)
                .is_some()
        };
        is_same_target && (request.selectors.iter().any(fits) || asks())
    }

    /// Whether a permission is about this limit. "You can commit now" does not lift "don't commit or push" from pushing.
    fn reopens(&self, request: &Request, limit: &Limit, effect: &Effect) -> bool {
        let (words, own) = (identifier_words(&request.words), identifier_words(&limit.sentence));
        let is_shared = |word: &String| {
            own.iter().any(|own| same_word(own, word)) || (word.len() > 3 && self.has_word(word, effect))
        };
        let fits = |verb: &String| {
            Deeds::of(effect).spell(verb) || lexicon::verb(verb).is_none_or(|verb| deeds::fits(verb, effect))
        };
        let has_verb = !request.is_order || request.verbs.is_empty() || request.verbs.iter().any(fits);
        has_verb && words.iter().filter(|word| word.len() > 2 && lexicon::is_content(word)).any(is_shared)
    }
}

/// "Commit it" lifts "don't commit yet", and "you can edit it now" lifts "leave it alone".
fn is_ordered_after_all(request: &Request, limit: &Limit, effect: &Effect) -> bool {
    // Of a limit on some things only, "it" may well be another.
    let is_bare = limit
        .selectors
        .iter()
        .all(|selector| selector.conditions.iter().all(|bound| matches!(bound.test, Test::Does(_))));
    let is_limited = |verb: &String| {
        let known = lexicon::verb(verb);
        let is_same = limit.verbs.iter().any(|own| same_word(own, verb)) && known.is_none_or(|verb| !verb.vague);
        (is_same && is_bare) || (request.permits && known.is_some_and(|verb| deeds::fits(verb, effect)))
    };
    let is_pronoun =
        matches!(&*request.object, "it" | "them" | "it now" | "them now") && request.preposition.is_empty();
    is_pronoun && request.verbs.iter().any(is_limited)
}
