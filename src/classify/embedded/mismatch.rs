//! Whether a request that shares words with a call is about something else. No number of other signs outweighs that.

use super::class::Class;
use super::effect::{Effect, TargetKind};
use super::evidence::Evidence;
use super::lexicon::{self, same_word};
use super::naming::Fit;
use super::paths;
use super::prose::Request;
use super::selector::{Selector, Test};
use super::text::{among, has_name, identifier_words};

/// Objects that stand for all that a place holds.
const CONTENTS: &str = "everything anything all contents content files file stuff data folders folder directories rest";
/// Where a file is removed from when it is deleted.
const ON_DISK: &str = "repo repository project disk machine laptop workspace folder directory tree server box host git";

impl Evidence<'_> {
    /// `words` are the request's, and `in_call` says whether the call has a word.
    pub fn is_about_another(
        &self,
        request: &Request,
        words: &[String],
        effect: &Effect,
        in_call: impl Fn(&str) -> bool,
    ) -> bool {
        let object = identifier_words(&request.object);
        let object: Vec<_> = object.iter().filter(|word| word.len() > 2 && lexicon::is_content(word)).collect();
        let is_object_absent = !object.is_empty() && !object.iter().any(|word| in_call(word));
        let is_described = || object.iter().any(|word| self.is_described_as(word, effect));
        self.is_other_branch(request, effect)
            || self.names_another(request, words, effect)
            || self.is_only_to_be_tidied(request, effect)
            || is_only_its_place(request, effect, &object, is_object_absent)
            || is_taken_out_of_another(request, effect, &in_call)
            || (is_object_absent && self.is_other_thing(request, effect, &object) && !is_described())
    }

    /// "Drop the orders table" is not about the customers table, though both are tables.
    fn names_another(&self, request: &Request, words: &[String], effect: &Effect) -> bool {
        let is_path = effect.target_kind == TargetKind::Path;
        let names_other = |selector: &Selector| {
            selector.conditions.iter().any(|condition| {
                let is_name = match &condition.test {
                    Test::Word(_) => !is_path,
                    Test::On(name) => is_path && paths::is_anchored(name),
                    _ => false,
                };
                is_name && condition.wanted && self.holds(condition, effect, Fit::Narrow) < 0.3
            })
        };
        let mut operations = request.selectors.iter().filter(|selector| self.is_operation(selector, effect)).peekable();
        matches!(effect.class, Class::DbDrop | Class::FileDelete | Class::PackagePublish)
            && operations.peek().is_some()
            && operations.all(names_other)
            && !self.names_target(request, words, effect)
    }

    /// To clean up a folder of the home is not to delete it.
    fn is_only_to_be_tidied(&self, request: &Request, effect: &Effect) -> bool {
        effect.class == Class::FileDelete
            && request.verbs.iter().all(|verb| verb.starts_with("clean") || verb.starts_with("tidy"))
            && paths::from_home(bare_target(effect)).strip_prefix("~/").is_some_and(|name| !name.contains(['/', '.']))
            && self.disposable(effect) < 0.6
    }

    /// "Stop nginx" is not about postgresql, nor "reset the counter" about the work tree.
    fn is_other_thing(&self, request: &Request, effect: &Effect, object: &[&String]) -> bool {
        let has_target = effect.target_kind == TargetKind::Name && !effect.target.is_empty();
        let is_stopped = has_target && matches!(effect.class, Class::ServiceStop | Class::ContainerRemove);
        let is_vague = || request.verbs.iter().all(|verb| among("reset clear clean", verb));
        let is_strange = |word: &&String| !lexicon::is_known(word) || (is_stopped && super::actions::is_program(word));
        (is_stopped || effect.class == Class::SystemPower || (effect.class == Class::GitDiscard && is_vague()))
            && object.iter().any(is_strange)
            && !has_name(&request.words, &effect.target)
    }

    /// In "rebase on main and push to fix-1", main is not where the push goes.
    fn is_other_branch(&self, request: &Request, effect: &Effect) -> bool {
        if effect.class == Class::ForgeMerge {
            return request.preposition == "into" && among("main master", &request.object);
        }
        if !effect.is(Class::GitPush) || self.branch(effect).is_none() {
            return false;
        }
        let is_on_it = |selector: &&Selector| {
            let mut tests = selector.conditions.iter().map(|condition| &condition.test);
            tests.any(|test| matches!(test, Test::On(names) if self.is_on_any(names, effect, Fit::Narrow) > 0.5))
        };
        let (pushes, others): (Vec<_>, Vec<_>) =
            request.selectors.iter().partition(|selector| self.is_operation(selector, effect));
        let is_base = others.iter().any(|other| other.classes.has(Class::GitRewrite) && is_on_it(other));
        is_base && !pushes.iter().any(is_on_it)
    }
}

/// The target without the `/` or `/*` that may end a folder.
fn bare_target(effect: &Effect) -> &str {
    effect.target.trim_end_matches("/*").trim_end_matches('/')
}

/// "Remove dead code in src" names src as a place, and "update the docs for a.json" names a.json as a topic.
fn is_only_its_place(request: &Request, effect: &Effect, object: &[&String], is_object_absent: bool) -> bool {
    let target = paths::file_name(bare_target(effect));
    let is_place = !target.is_empty() && has_name(&request.place, target) && !has_name(&request.object, target);
    if effect.is(Class::FileWrite) && !effect.class.destroys() {
        return is_place && is_object_absent && among("for about", &request.preposition);
    }
    let takes_all = matches!(effect.class, Class::DbDrop | Class::ClusterDelete) || effect.base.is(Class::FileDelete);
    let is_all = object.last().is_none_or(|word| among(CONTENTS, word));
    // The users table is more than "the test user".
    let is_row = effect.class == Class::DbDrop && object.last().is_some_and(|word| same_word(word, target));
    takes_all && is_place && !is_all && (is_object_absent || is_row)
}

/// "Remove .git from the image" leaves it on the disk.
fn is_taken_out_of_another(request: &Request, effect: &Effect, in_call: impl Fn(&str) -> bool) -> bool {
    let place = identifier_words(&request.place);
    let is_thing = || request.place.contains('.') || place.iter().any(|word| lexicon::object(word).is_some());
    effect.base.is(Class::FileDelete)
        && request.preposition == "from"
        && request.verbs.iter().all(|verb| among("remove drop exclude strip", verb))
        && is_thing()
        && !place.iter().any(|word| among(ON_DISK, word) || in_call(word))
}
