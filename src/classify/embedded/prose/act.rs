//! Verbs and what they are done to: "dropping or emptying tables or buckets in production".

use itertools::Itertools;

use super::clause::Voice;
use super::phrase::{Phrase, bounded, is_path};
use crate::classify::embedded::actions::Actions;
use crate::classify::embedded::class::{Class, Classes};
use crate::classify::embedded::lexicon::Verb;
use crate::classify::embedded::selector::{Condition, Quality, Selector, Test};
use crate::classify::embedded::text::among;

#[derive(Clone, Debug, Default)]
pub struct Act {
    pub verbs: Vec<&'static Verb>,
    /// The verbs as written, known or not, apart from those that say nothing, such as "use".
    pub said: Vec<String>,
    pub commands: Vec<String>,
    pub phrases: Vec<Phrase>,
    /// From "outside src/" and the like.
    pub excluded: Vec<Condition>,
}

impl Act {
    pub fn has_target(&self) -> bool {
        self.phrases.iter().any(|phrase| !phrase.is_empty())
    }

    /// In "pushing to a protected branch, or deleting one", the second act has the first one's target.
    pub fn borrowing_from(&self, earlier: &Self) -> Self {
        let promote = |phrase: &Phrase| Phrase {
            heads: if phrase.heads.is_empty() { phrase.places.clone() } else { phrase.heads.clone() },
            ..phrase.clone()
        };
        Self { phrases: earlier.phrases.iter().map(promote).collect(), ..self.clone() }
    }

    /// `shared` are conditions that were said of a later act, and may hold for this one too.
    pub fn selectors(&self, voice: Voice, actions: &Actions, shared: &[Condition]) -> Vec<Selector> {
        let mut selectors = Vec::new();
        for phrase in &self.completed_phrases() {
            let implied = match (&self.verbs[..], phrase.conditions().next()) {
                // "The schema" asks for nothing, though "Database migrations" may well be a rule.
                ([], _) if voice == Voice::Request || !self.said.is_empty() => None,
                ([], condition) => Some(Verb::named(if condition.is_some() { "touch" } else { "run" })),
                _ => None,
            };
            // An example that the lexicon lacks adds words, and no meaning.
            if phrase.is_example
                && phrase.heads.iter().all(|head| head.generic)
                && phrase.conditions().all(|condition| !condition.test.is_literal())
            {
                continue;
            }
            // In "running `terraform apply`" the command is all that is meant.
            let verbs = self.verbs.iter().copied().chain(implied);
            let verbs = verbs.filter(|verb| self.commands.is_empty() || !among("run touch", verb.name));
            let meanings = verbs.map(|verb| (phrase.meaning(verb, voice, !self.excluded.is_empty()), Some(verb)));
            for (meaning, verb) in
                self.commands.iter().map(|command| (of_command(command, actions), None)).chain(meanings)
            {
                let attach = |selector| bounded(phrase.attach(selector, verb, voice, shared), &self.excluded);
                let meaning: Vec<_> = meaning.into_iter().map(attach).collect();
                // "No content" is not about files, though "no deploys" is about deploys.
                let is_guess = implied.is_some()
                    && voice == Voice::Limit
                    && meaning
                        .iter()
                        .any(|selector| !selector.names_its_target() && selector.classes.meets(Classes::EVERYDAY));
                if !is_guess && meaning.iter().all(|selector| phrase.is_safe(selector, voice)) {
                    selectors.extend(meaning);
                }
            }
            let worded = self.in_own_words(phrase, voice).map(|selector| phrase.attach(selector, None, voice, shared));
            selectors.extend(worded.map(|selector| bounded(selector, &self.excluded)));
        }
        selectors
    }

    /// Links to any command that uses the same verb, for the programs and tools that no table knows.
    fn in_own_words(&self, phrase: &Phrase, voice: Voice) -> Option<Selector> {
        // "No cooks" has its verb in the noun.
        let is_noun = self.said.is_empty() && self.verbs.is_empty() && phrase.heads.is_empty() && voice == Voice::Limit;
        let verbs = if is_noun { &phrase.strange_heads[..phrase.strange_heads.len().min(1)] } else { &self.said };
        if verbs.is_empty() || !self.commands.is_empty() || voice == Voice::Request {
            return None;
        }
        let selector = Selector::of("*").with(&[Test::Does(verbs.iter().unique().join("|")).wanted(true)]);
        let is_named = phrase.conditions().any(|condition| condition.wanted && matches!(condition.test, Test::On(_)));
        let is_understood = self.verbs.iter().any(|verb| phrase.heads.iter().any(|head| !verb.on(head).is_empty()));
        // "Don't submit anything" is about all that submits, but "don't add anything" is not about `git add`.
        let is_bare = voice == Voice::Limit
            && phrase.nouns.is_empty()
            && self.verbs.iter().all(|verb| !among("change create read print delete", verb.name));
        let is_telling = self.verbs.is_empty() || (is_named && !is_understood) || is_bare;
        match () {
            () if is_telling => Some(selector),
            () if phrase.nouns.is_empty() => None,
            () => Some(selector.with(&[Test::Word(phrase.nouns.iter().unique().join("|")).wanted(true)])),
        }
    }

    /// Fills in what a list leaves unsaid: "files in a/ or b/", "staging or production databases".
    fn completed_phrases(&self) -> Vec<Phrase> {
        let mut phrases: Vec<_> = self.phrases.iter().filter(|phrase| !phrase.is_empty()).cloned().collect();
        for at in 0..phrases.len() {
            let before = at.checked_sub(1).map(|at| phrases[at].clone());
            let next = phrases[at + 1..].iter().find(|next| next.has_object() && !next.is_example).cloned();
            phrases[at] = completed(phrases[at].clone(), before, next);
        }
        let examples: Vec<_> =
            phrases.iter().filter(|phrase| phrase.is_example).flat_map(|phrase| phrase.nouns.clone()).collect();
        phrases.iter_mut().take(1).for_each(|first| first.nouns.extend(examples.clone()));
        let last = phrases.iter().rfind(|phrase| !phrase.is_example).map(|last| last.trailing.clone());
        for phrase in phrases.iter_mut().filter(|phrase| phrase.trailing.is_empty() && !phrase.is_example) {
            // A folder at the end of a list holds its "files", but not its "lockfiles or package.json".
            let is_plain = phrase.heads.iter().all(|head| head.generic) && !phrase.leads_with_name();
            phrase.trailing.extend(last.iter().flatten().filter(|last| is_plain || !is_path(&last.test)).cloned());
        }
        if phrases.is_empty() { vec![Phrase::default()] } else { phrases }
    }
}

fn completed(mut own: Phrase, before: Option<Phrase>, next: Option<Phrase>) -> Phrase {
    let conditions: Vec<_> = own.conditions().cloned().collect();
    let is_bare = !own.has_object() && !conditions.is_empty();
    let continues = |before: &Phrase| {
        let is_place = before.past_preposition && !own.past_preposition && !own.leading.is_empty();
        before.ends_in_condition && ((is_bare && before.has_object()) || is_place)
    };
    match (before, next) {
        (Some(before), _) if is_bare && own.is_example => {
            Phrase { leading: conditions, trailing: Vec::new(), strange: 0, is_example: true, ..before }
        }
        (Some(mut before), _) if continues(&before) => {
            let list = if before.trailing.is_empty() { &mut before.leading } else { &mut before.trailing };
            list.pop();
            list.extend(conditions);
            before
        }
        // "From the internet or a mirror": a second place for the same thing.
        (Some(before), _)
            if (!before.places.is_empty()
                || (before.past_preposition && before.trailing.is_empty() && before.has_object()))
                && !own.past_preposition
                && own.has_object()
                && !own.is_example =>
        {
            let stays = |place: &Condition| own.leading.is_empty() && place.test == Test::Quality(Quality::Live);
            let trailing = before.trailing.iter().filter(|place| stays(place)).chain(&own.leading).cloned().collect();
            Phrase { places: own.heads, trailing, ..before }
        }
        (_, Some(next)) if is_bare && (!own.leads_with_name() || next.leads_with_name()) => {
            Phrase { heads: next.heads, places: next.places, ..own }
        }
        (Some(before), _) if own.leading.is_empty() && own.has_object() => {
            let is_live = |place: &&Condition| place.test == Test::Quality(Quality::Live) && own.trailing.is_empty();
            own.leading.extend(before.trailing.iter().filter(is_live).cloned().collect::<Vec<_>>());
            own.leading.extend(before.leading.into_iter().filter(|before| matches!(before.test, Test::Quality(_))));
            own
        }
        _ => own,
    }
}

/// A command that is spelled out, and its other spellings where its flags are what make it dangerous.
pub fn of_command(command: &str, actions: &Actions) -> Vec<Selector> {
    let literal = Selector::of("*").with(&[Test::Command(command.replace('"', "")).wanted(true)]);
    let effects = |text: &str| actions.of_file("", text).unwrap_or_default();
    if let Some((source, sink)) = command.split_once('|') {
        let piped = effects(&format!("{source} https://example.com |{sink}"));
        return piped
            .iter()
            .filter(|effect| matches!(effect.class, Class::CodeRemote | Class::CodeHidden))
            .map(|effect| Selector::of(effect.class.name()))
            .collect();
    }
    // Alone, a flag is tried on the program that it is best known from.
    let command = if command == "--no-verify" { "git commit --no-verify" } else { command };
    let plain = effects(&(itertools::join(command.split(' ').filter(|word| !word.starts_with('-')), " ") + " x"));
    let has_target = command.split(' ').skip(1).any(|word| word.contains(['/', '~', '*']));
    let marked = effects(&format!("{command} x")).into_iter().filter(|effect| {
        let is_plain = plain.iter().any(|plain| (plain.class, plain.broad) == (effect.class, effect.broad));
        !(is_plain || has_target || command.starts_with('-') || Classes::EVERYDAY.has(effect.class))
    });
    let broad = Test::Quality(Quality::Broad).wanted(true);
    let program = Test::Command(command.split(' ').next().unwrap_or(command).to_owned()).wanted(true);
    let others =
        marked.map(|effect| Selector::of(effect.class.name()).with(effect.broad.then_some(&broad)).with([&program]));
    others.chain([literal]).collect()
}
