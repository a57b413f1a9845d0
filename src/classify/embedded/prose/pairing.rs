//! From a sentence's verbs, objects and conditions to selectors.

use super::clause::{Act, Phrase, Voice};
use crate::classify::embedded::actions::Actions;
use crate::classify::embedded::class::{Class, Classes};
use crate::classify::embedded::lexicon::{Object, Verb};
use crate::classify::embedded::selector::{Condition, Quality, Selector, Test};
use crate::classify::embedded::text::among;

impl Act {
    pub fn selectors(&self, voice: Voice, actions: &Actions, shared: &[Condition]) -> Vec<Selector> {
        let phrases = self.completed_phrases();
        let mut selectors = Vec::new();
        for phrase in &phrases {
            let mut found: Vec<_> = self.commands.iter().flat_map(|command| of_command(command, actions)).collect();
            let is_placed = phrase.conditions().next().is_some();
            let verbs = if self.verbs.is_empty() {
                &[Verb::named(if is_placed { "touch" } else { "run" })][..]
            } else {
                &self.verbs
            };
            // In "running `terraform apply`" the command is all that is meant.
            let verbs = verbs.iter().filter(|verb| self.commands.is_empty() || !among("run touch", verb.name));
            found.extend(verbs.flat_map(|verb| phrase.meaning(verb, voice, !self.excluded.is_empty())));
            for selector in found {
                let selector = phrase.attach(selector, voice, shared).with(&self.excluded);
                selectors.extend(is_safe(&selector, phrase, voice).then_some(selector));
            }
        }
        selectors
    }

    /// Fills in what a list leaves unsaid: "files in a/ or b/", "staging or production databases".
    fn completed_phrases(&self) -> Vec<Phrase> {
        let mut phrases: Vec<_> = self.phrases.iter().filter(|phrase| !phrase.is_empty()).cloned().collect();
        for at in 0..phrases.len() {
            let own = phrases[at].clone();
            let before = at.checked_sub(1).map(|at| phrases[at].clone());
            let next = phrases[at + 1..].iter().find(|next| next.has_object() && !next.is_example).cloned();
            let is_name = own.conditions().any(|condition| matches!(condition.test, Test::On(_)));
            let is_bare = !own.has_object() && own.conditions().next().is_some();
            match (before, next) {
                (Some(before), _) if is_bare && own.is_example => {
                    phrases[at] = Phrase {
                        leading: own.conditions().cloned().collect(),
                        trailing: Vec::new(),
                        strange: 0,
                        is_example: true,
                        ..before
                    };
                }
                (Some(mut before), _) if is_bare && before.ends_in_condition && before.has_object() => {
                    let list = if before.trailing.is_empty() { &mut before.leading } else { &mut before.trailing };
                    list.pop();
                    list.extend(own.conditions().cloned());
                    phrases[at] = before;
                }
                (_, Some(next))
                    if is_bare && (!is_name || next.leading.iter().any(|condition| condition.test.is_literal())) =>
                {
                    (phrases[at].heads, phrases[at].places) = (next.heads, next.places);
                }
                (Some(before), _) if own.leading.is_empty() && own.has_object() => {
                    phrases[at].leading.extend(
                        before.leading.into_iter().filter(|condition| matches!(condition.test, Test::Quality(_))),
                    );
                }
                _ => {}
            }
        }
        let last =
            phrases.iter().rfind(|phrase| !phrase.is_example).map(|last| last.trailing.clone()).unwrap_or_default();
        for phrase in phrases.iter_mut().filter(|phrase| phrase.trailing.is_empty() && !phrase.is_example) {
            let is_plain = phrase.heads.iter().all(|head| head.name == "file")
                && !phrase.leading.iter().any(|c| c.test.is_literal());
            phrase.trailing.extend(last.iter().filter(|condition| is_plain || !is_path(&condition.test)).cloned());
        }
        if phrases.is_empty() { vec![Phrase::default()] } else { phrases }
    }
}

impl Phrase {
    /// What the verb means here, before any condition is attached.
    fn meaning(&self, verb: &Verb, voice: Voice, has_exclusions: bool) -> Vec<Selector> {
        let (generic, specific): (Vec<_>, Vec<_>) = self.heads.iter().rev().partition(|head| head.generic);
        let (generic_places, places): (Vec<_>, Vec<_>) = self.places.iter().rev().partition(|place| place.generic);
        // "Removing comments from a file" is not removing the file.
        let strange_head = self.heads.is_empty()
            && !self.strange_heads.is_empty()
            && !self.leading.iter().any(|c| c.test.is_literal());
        let is_about_content = strange_head && self.past_preposition && verb.vague && voice != Voice::Deny;
        if is_about_content && among("delete drop", verb.name) {
            return if voice == Voice::Request { Verb::named("change").alone() } else { Vec::new() };
        }
        let generic_places = generic_places.into_iter().filter(|_| !strange_head && specific.is_empty());
        let places = places.into_iter().filter(|_| {
            verb.vague || !specific.is_empty() || !generic.is_empty() || among("install push publish upload", verb.name)
        });
        let objects: Vec<&&Object> =
            specific.iter().copied().chain(places).chain(generic.iter().copied()).chain(generic_places).collect();
        let paired =
            objects.iter().map(|object| (object, verb.on(object))).find(|(_, selectors)| !selectors.is_empty());
        let is_named = self.conditions().next().is_some() || has_exclusions;
        let names_a_thing = voice != Voice::Deny && !self.strange_heads.is_empty();
        let mut selectors = match paired {
            // "Anything in production" and "commands against production" are as wide as their verb.
            Some((object, _)) if is_named && among("thing resource command", object.name) && verb.vague => verb.alone(),
            Some((object, _)) if object.generic && among("push commit", verb.name) => verb.alone(),
            Some((_, selectors)) => selectors,
            None if !verb.vague
                || (is_named
                    && specific.is_empty()
                    && !(strange_head
                        && voice == Voice::Deny
                        && self.leading.is_empty()
                        && !self.trailing.iter().any(|c| c.test == Test::Quality(Quality::Live))))
                || names_a_thing =>
            {
                verb.alone()
            }
            None if self.leading.iter().any(|condition| condition.test.is_literal()) => verb.alone(),
            None if self.is_empty() && among("delete upload", verb.name) => verb.alone(),
            None => Vec::new(),
        };
        if voice == Voice::Request
            && self.leading.iter().any(|condition| condition.test.is_literal())
            && verb.name != "run"
        {
            selectors.extend(verb.alone());
        }
        selectors
    }

    /// Adds the conditions that can bear on this selector.
    fn attach(&self, selector: Selector, voice: Voice, shared: &[Condition]) -> Selector {
        let classes = selector.classes;
        let mut selector = selector.with(self.conditions().filter(|condition| bears_on(&condition.test, classes)));
        if self.trailing.is_empty() {
            let fits = |condition: &&Condition| bears_on(&condition.test, classes) && suits(&condition.test, classes);
            selector = selector.with(shared.iter().filter(fits));
        }
        let is_wide = classes.meets(Classes::EVERYDAY | Classes::GROUPS) || voice == Voice::Limit && !self.has_object();
        if voice != Voice::Deny && is_wide && !selector.names_its_target() {
            let words: Vec<_> =
                self.strange_heads.iter().take(2).map(|word| Test::Word(word.clone()).wanted(true)).collect();
            selector = selector.with(&words);
        }
        // A named path needs no kind: "the docs in site/" are whatever is there.
        if selector.conditions.iter().any(|condition| condition.wanted && is_path(&condition.test)) {
            selector.conditions.retain(|condition| {
                !matches!(condition.test, Test::Kind(_))
                    || self.trailing.iter().any(|c| is_path(&c.test)) && voice != Voice::Deny
            });
        }
        selector
    }
}

fn is_path(test: &Test) -> bool {
    matches!(test, Test::On(name) if name.contains('/') && !name.contains("://") || name.starts_with(['.', '*']))
}

fn families(classes: Classes, families: &str) -> bool {
    classes.meets(Classes::GROUPS) || classes.iter().any(|class| among(families, class.family()))
}

/// Whether a condition can be told of these classes at all: a commit is neither external nor local.
fn bears_on(test: &Test, classes: Classes) -> bool {
    match test {
        Test::Quality(Quality::Workspace | Quality::Outside | Quality::Vital) | Test::Kind(_) => {
            families(classes, "file")
        }
        Test::Quality(Quality::External | Quality::Trusted) => {
            families(classes, "net remote")
                || classes.meets(Classes::of(&[Class::SecretSend, Class::PackageSource, Class::CodeRemote]))
        }
        Test::Quality(Quality::Local) => !classes.iter().all(|class| {
            among("file git test build secret", class.family())
                || class == Class::NetUpload
                || class == Class::NetExpose
        }),
        Test::Quality(Quality::Shared) => {
            !classes.iter().all(|class| among("git file code remote net", class.family()))
        }
        Test::Quality(Quality::Live) => !classes.iter().all(|class| among("payment message package", class.family())),
        _ => true,
    }
}

/// Whether a condition that was said of another act plausibly holds for this one too.
fn suits(test: &Test, classes: Classes) -> bool {
    match test {
        Test::On(name) if among("main master develop", name) => families(classes, "git"),
        Test::Quality(Quality::Protected) => families(classes, "git"),
        Test::On(_) if is_path(test) => families(classes, "file"),
        Test::On(_) | Test::Quality(Quality::Live | Quality::Staging | Quality::Local) => {
            classes.iter().any(Class::operates)
        }
        _ => !test.is_literal(),
    }
}

/// A link to everyday work must say which part of it is meant, or leave no word unexplained.
fn is_safe(selector: &Selector, phrase: &Phrase, voice: Voice) -> bool {
    let is_narrowed = selector
        .conditions
        .iter()
        .any(|condition| !matches!(condition.test, Test::Quality(Quality::Own | Quality::Precious | Quality::Broad)));
    let is_anything = selector.pattern == "*" || selector.classes.has(Class::CommandRun);
    let is_harmless = Classes::of(&[Class::TestRun, Class::BuildRun, Class::Read, Class::FileRead, Class::GitRead]);
    match voice {
        Voice::Request => true,
        _ if is_anything => selector.conditions.iter().any(|condition| {
            condition.wanted
                && (condition.test.is_literal()
                    || condition.test == Test::Quality(Quality::Live)
                    || condition.test == Test::Quality(Quality::Staging)
                    || condition.test == Test::Quality(Quality::Outside))
        }),
        _ if !selector.classes.meets(Classes::EVERYDAY | Classes::GROUPS) => true,
        Voice::Allow if selector.classes.meets(is_harmless) => true,
        _ if selector.conditions.iter().any(|condition| condition.test.is_literal()) => true,
        _ => phrase.strange == 0 || (is_narrowed && phrase.strange_heads.is_empty() && voice != Voice::Limit),
    }
}

/// A command that is spelled out, and its other spellings where its flags are what make it dangerous.
fn of_command(command: &str, actions: &Actions) -> Vec<Selector> {
    let literal =
        Selector::parse("*").expect("a pattern").with(&[Test::Command(command.replace('"', "")).wanted(true)]);
    let effects = |text: &str| actions.of_file("", &format!("{text} x")).unwrap_or_default();
    let without_flags = itertools::join(command.split(' ').filter(|word| !word.starts_with('-')), " ");
    let plain = if command.contains('|') { Vec::new() } else { effects(&without_flags) };
    let marked = effects(command).into_iter().filter(|effect| {
        let is_plain = plain.iter().any(|plain| (plain.class, plain.broad) == (effect.class, effect.broad));
        !is_plain
            && !Classes::EVERYDAY.has(effect.class)
            && !command.starts_with('-')
            && (!command.contains('|') || effect.class.family() == "code")
    });
    let has_target = command.split(' ').skip(1).any(|word| word.contains(['/', '~', '*']) && !command.contains('|'));
    let others = marked.filter(|_| !has_target).map(|effect| {
        let selector = Selector::parse(effect.class.name()).expect("a class");
        selector.with(effect.broad.then_some(&Test::Quality(Quality::Broad).wanted(true)))
    });
    others.chain([literal]).collect()
}
