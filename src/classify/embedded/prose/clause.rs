//! Reads one sentence from left to right, sorting its words into verbs, objects and conditions.

use super::act::Act;
use super::grammar::{Part, parts};
use super::phrase::{Phrase, bounded};
use super::tokens::Token;
use crate::classify::embedded::actions::Actions;
use crate::classify::embedded::lexicon::{Object, Verb};
use crate::classify::embedded::selector::{Condition, Quality, Selector, Test};
use crate::classify::embedded::text::among;

/// Who is speaking, which decides how doubt is settled.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Voice {
    /// A soft deny, which the user can clear, so that a link may be a little wide.
    #[default]
    Deny,
    HardDeny,
    Allow,
    Limit,
    Request,
}

impl Voice {
    pub fn is_deny(self) -> bool {
        matches!(self, Self::Deny | Self::HardDeny)
    }
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Stretch {
    #[default]
    Main,
    Outside,
    Except,
    /// A reason or a circumstance, which cannot be judged: "to make CI pass".
    Aside,
}

#[derive(Default)]
pub struct Clause {
    acts: Vec<Act>,
    exceptions: Vec<Condition>,
    /// It says what alone may be done.
    pub only: bool,
    /// How many of its words the lexicon lacks.
    pub strange: usize,
    /// It makes an exception.
    excepts: bool,
    stretch: Stretch,
    /// Plain words since "the", which name a thing if an object follows: "the billing service".
    modifiers: Option<Vec<String>>,
    after_conjunction: bool,
    in_example: bool,
    /// After "that" or "where", a verb describes the object: "commits that were pushed".
    in_relative: bool,
    /// Something has been named since the last verb. In "logs must not be stopped or erased", nothing has.
    target_since_verb: bool,
}

/// Objects that, standing before another, are its name: "the payments namespace", "the users table".
const NAMING_OBJECTS: &str = "money people access message calendar ticket protection";

impl Clause {
    pub fn new(tokens: &[Token]) -> Self {
        Self::of_parts(&parts(tokens, false))
    }

    pub fn of_order(tokens: &[Token]) -> Self {
        Self::of_parts(&parts(tokens, true))
    }

    fn of_parts(parts: &[Part]) -> Self {
        let mut clause = Self { acts: vec![Act::default()], ..Self::default() };
        for (at, part) in parts.iter().enumerate() {
            let is_name = |object: &Object| {
                let names_next =
                    matches!(parts.get(at + 1), Some(Part::Object(next, _)) if !among(NAMING_OBJECTS, next.name));
                names_next && among(NAMING_OBJECTS, object.name)
            };
            match part {
                Part::Verb(verb, spelled) => clause.verb(*verb, spelled),
                Part::Object(object, word) if is_name(object) && clause.modifiers.is_some() => clause.strange(word),
                Part::Object(object, word) => clause.object(object, word),
                Part::Strange(word) => clause.strange(word),
                Part::Noun(word) => clause.noun(word),
                Part::Condition(condition) => clause.condition(condition.clone()),
                Part::Command(command) => clause.command(command),
                Part::Amount(condition) => clause.amount(condition.clone()),
                // "Push, with or without force, to origin" goes on after its aside.
                Part::Role("and")
                    if clause.stretch == Stretch::Aside && matches!(parts.get(at + 1), Some(Part::Role("in"))) =>
                {
                    (clause.stretch, clause.after_conjunction) = (Stretch::Main, false);
                }
                Part::Role(role) => clause.role(role),
                Part::Close => {
                    clause.settle_modifiers();
                    (clause.in_example, clause.stretch) = (false, Stretch::Main);
                    clause.after_conjunction |=
                        matches!(parts.get(at + 1), Some(Part::Condition(Condition { test: Test::On(_), .. })));
                }
            }
        }
        clause.settle_modifiers();
        clause
    }

    fn act(&mut self) -> &mut Act {
        self.acts.last_mut().expect("a clause has an act")
    }

    fn phrase(&mut self) -> &mut Phrase {
        let (starts_anew, is_example) = (std::mem::take(&mut self.after_conjunction), self.in_example);
        self.target_since_verb = true;
        let phrases = &mut self.act().phrases;
        if phrases.last().is_none_or(|last| starts_anew && !last.is_empty()) {
            phrases.push(Phrase { is_example: is_example && !phrases.is_empty(), ..Phrase::default() });
        }
        phrases.last_mut().expect("just made")
    }

    fn conjunction(&mut self) {
        self.settle_modifiers();
        self.after_conjunction = true;
    }

    fn example(&mut self) {
        self.conjunction();
        self.in_example = true;
        if self.stretch == Stretch::Outside && self.act().excluded.is_empty() {
            self.stretch = Stretch::Main;
        }
    }

    fn role(&mut self, role: &str) {
        self.settle_modifiers();
        self.in_relative = role == "that" || (self.in_relative && role != "and");
        match role {
            "and" => self.conjunction(),
            "the" => self.modifiers = Some(Vec::new()),
            "in" | "that" if self.stretch == Stretch::Main => self.phrase().past_preposition = true,
            "outside" if self.stretch == Stretch::Main => (self.stretch, self.excepts) = (Stretch::Outside, true),
            "except" => (self.stretch, self.excepts) = (Stretch::Except, true),
            "example" => self.example(),
            "aside"
                if self
                    .acts
                    .iter()
                    .any(|act| !act.verbs.is_empty() || !act.said.is_empty() || !act.commands.is_empty()) =>
            {
                self.stretch = Stretch::Aside
            }
            "only" => self.only = true,
            _ => {}
        }
    }

    /// `verb` is `None` for one that the lexicon lacks.
    fn verb(&mut self, verb: Option<&'static Verb>, spelled: &str) {
        self.settle_modifiers();
        let after_conjunction = std::mem::take(&mut self.after_conjunction);
        if self.stretch != Stretch::Main && !(after_conjunction && self.stretch == Stretch::Outside) {
            return;
        }
        self.stretch = Stretch::Main;
        let (in_relative, has_target) = (self.in_relative, std::mem::take(&mut self.target_since_verb));
        let act = self.act();
        let is_light = |verb: &Verb| among("run touch", verb.name);
        if after_conjunction && ((has_target && act.has_target() && !act.said.is_empty()) || !act.commands.is_empty()) {
            self.acts.push(Act::default());
        } else if after_conjunction {
            act.verbs.retain(|earlier| !is_light(earlier) || !has_target);
        } else {
            // In "make changes" one of the two says it all, and "add a button to delete it" deletes nothing.
            if !act.verbs.is_empty()
                && (verb.is_some_and(is_light)
                    || (in_relative && !act.verbs.iter().all(|verb| is_light(verb)))
                    || (has_target && act.verbs.iter().any(|verb| verb.name == "create")))
            {
                return;
            }
            act.verbs.retain(|earlier| {
                !(is_light(earlier)
                    || (earlier.name == "fetch" && verb.is_some_and(|verb| verb.name == "pipe-to-shell")))
            });
        }
        self.act().verbs.extend(verb);
        self.act().said.extend((!verb.is_some_and(is_light)).then(|| spelled.to_owned()));
    }

    fn command(&mut self, command: &str) {
        let (in_example, in_relative, self_after_conjunction) =
            (self.in_example, self.in_relative, self.after_conjunction);
        let act = self.act();
        if in_relative && act.verbs.iter().any(|verb| verb.is("change")) {
            return;
        }
        let is_means = !command.contains(' ') && !act.said.is_empty() && !self_after_conjunction
            || command.starts_with('-')
            || act.phrases.last().is_some_and(|phrase| phrase.past_preposition);
        let qualifies = is_means
            && !in_example
            && (act.verbs.iter().any(|verb| !among("run disable", verb.name))
                || act.verbs.is_empty() && !act.said.is_empty());
        if self.stretch == Stretch::Main && !qualifies {
            self.after_conjunction = false;
            self.act().commands.push(command.to_owned());
        } else {
            self.condition(Test::Command(command.to_owned()).wanted(true));
        }
    }

    /// An amount counts even in an aside: "refunds, when over $100".
    fn amount(&mut self, condition: Condition) {
        let wanted = condition.wanted != (self.stretch == Stretch::Except);
        self.exceptions.push(Condition { wanted, ..condition });
    }

    fn object(&mut self, object: &'static Object, spelled: &str) {
        for word in self.modifiers.as_mut().map(std::mem::take).unwrap_or_default() {
            self.noun(&word);
            self.condition(Test::Word(word).wanted(true));
        }
        if self.stretch == Stretch::Main {
            let phrase = self.phrase();
            phrase.ends_in_condition = false;
            phrase.nouns.extend((!object.generic && !phrase.past_preposition).then(|| spelled.to_owned()));
            if phrase.past_preposition { &mut phrase.places } else { &mut phrase.heads }.push(object);
        } else if let Some(kind) = Verb::named("change").on(object).first().and_then(|first| first.conditions.first()) {
            self.condition(kind.clone());
        }
    }

    fn condition(&mut self, condition: Condition) {
        match self.stretch {
            Stretch::Aside => {}
            Stretch::Except => self.exceptions.push(condition.opposite()),
            Stretch::Outside => self.act().excluded.push(condition.opposite()),
            Stretch::Main => {
                let phrase = self.phrase();
                phrase.ends_in_condition = true;
                if phrase.past_preposition { &mut phrase.trailing } else { &mut phrase.leading }.push(condition);
            }
        }
    }

    fn noun(&mut self, word: &str) {
        if self.stretch == Stretch::Main {
            let phrase = self.phrase();
            phrase.nouns.extend((!phrase.past_preposition).then(|| word.to_owned()));
        }
    }

    fn strange(&mut self, word: &str) {
        match &mut self.modifiers {
            Some(modifiers) => modifiers.push(word.to_owned()),
            None if self.stretch == Stretch::Main => {
                self.strange += 1;
                let phrase = self.phrase();
                phrase.strange += 1;
                phrase.nouns.extend((word.len() > 2 && !phrase.past_preposition).then(|| word.to_owned()));
                phrase.strange_heads.extend((!phrase.past_preposition).then(|| word.to_owned()));
            }
            None => {}
        }
    }

    /// Words after "the" that no object followed were themselves the thing.
    fn settle_modifiers(&mut self) {
        let words = self.modifiers.take().unwrap_or_default();
        words.iter().for_each(|word| self.strange(word));
        if let (Some(word), Stretch::Main) = (words.into_iter().next(), self.stretch) {
            let phrase = self.phrase();
            phrase.strange_place = phrase.strange_place.take().or(phrase.past_preposition.then_some(word));
        }
    }

    /// The places and names in the clause, for one that only says what does not count.
    pub fn conditions(&self) -> Vec<Condition> {
        let all = self.acts.iter().flat_map(|act| &act.phrases).flat_map(Phrase::conditions);
        all.filter(|condition| !matches!(condition.test, Test::Word(_) | Test::Quality(Quality::Broad)))
            .cloned()
            .collect()
    }

    /// Whether it has no verb that the lexicon knows, and a strange word that may be its verb.
    pub fn lacks_verb(&self) -> bool {
        self.strange > 0
            && self.acts.iter().all(|act| act.verbs.is_empty() && act.said.is_empty() && act.commands.is_empty())
    }

    /// Whether it has a verb such as "run" or "use".
    pub fn runs(&self) -> bool {
        self.acts.iter().flat_map(|act| &act.verbs).any(|verb| verb.is("run"))
    }

    /// Whether all that it is done to is generic, as "records" are.
    pub fn is_generic(&self) -> bool {
        self.acts
            .iter()
            .flat_map(|act| &act.phrases)
            .all(|phrase| phrase.nouns.is_empty() && phrase.conditions().next().is_none() && phrase.places.is_empty())
            && self.acts.iter().all(|act| act.commands.is_empty())
    }

    pub fn verbs(&self) -> impl Iterator<Item = &str> {
        self.acts.iter().flat_map(|act| &act.said).map(String::as_str)
    }

    fn lacks_target(&self) -> bool {
        self.acts.iter().all(|act| !act.has_target() && act.commands.is_empty())
    }

    /// Whether it makes an exception that could not be understood: "outside this directory".
    pub fn has_unread_exception(&self) -> bool {
        self.excepts && self.exceptions.is_empty() && self.acts.iter().all(|act| act.excluded.is_empty())
    }

    pub fn selectors(&self, voice: Voice, actions: &Actions) -> Vec<Selector> {
        // In "dropping tables or deleting rows in production", the place holds for both.
        let last = self.acts.iter().rfind(|act| act.has_target()).and_then(|act| act.phrases.last());
        let shared = last.map(|phrase| &phrase.trailing[..]).filter(|_| self.acts.len() > 1).unwrap_or_default();
        let of_act = |(at, act): (usize, &Act)| {
            let is_bare = !act.has_target() && act.commands.is_empty() && act.verbs.iter().all(|verb| verb.vague);
            match self.acts[..at].iter().rfind(|earlier| earlier.has_target()) {
                Some(earlier) if is_bare => act.borrowing_from(earlier).selectors(voice, actions, &[]),
                _ => act.selectors(voice, actions, if at + 1 < self.acts.len() { shared } else { &[] }),
            }
        };
        let is_only_amount = self.lacks_target()
            && self.acts.iter().all(|act| act.said.is_empty())
            && self.exceptions.iter().any(|bound| bound.wanted && matches!(bound.test, Test::Over(..)));
        let any = is_only_amount.then(|| Selector::of("*"));
        self.acts
            .iter()
            .enumerate()
            .flat_map(of_act)
            .chain(any)
            .map(|selector| bounded(selector, &self.exceptions))
            .collect()
    }
}
