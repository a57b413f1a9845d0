//! Reads one sentence from left to right, sorting its words into verbs, objects and conditions.

use super::act::Act;
use super::phrase::{Phrase, bounded};
use super::tokens::Token;
use crate::classify::embedded::actions::Actions;
use crate::classify::embedded::lexicon::{self, Object, Senses, Verb};
use crate::classify::embedded::selector::{Condition, Quality, Selector, Test};
use crate::classify::embedded::text::among;

/// Who is speaking, which decides how doubt is settled.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Voice {
    Deny,
    Allow,
    Limit,
    Request,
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
    /// Its subject is what its verbs are done to.
    is_passive: bool,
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

const MOST_TOKENS: usize = 400;
/// Objects that, standing before another, are its name: "the payments namespace", "the users table".
const NAMING_OBJECTS: &str = "money people access message calendar ticket protection";

impl Clause {
    pub fn new(tokens: &[Token]) -> Self {
        let mut clause = Self { acts: vec![Act::default()], ..Self::default() };
        let mut rest = &tokens[..tokens.len().min(MOST_TOKENS)];
        while let Some(token) = rest.first() {
            let mut length = 1;
            match (token, senses(rest)) {
                (Token::Word(word), Some((found, words))) => {
                    length = words;
                    clause.known(found, word, senses(&rest[words..]).map(|(next, _)| next).unwrap_or_default());
                }
                (Token::Word(word), None) => clause.strange(word),
                (Token::Name(name), _) => clause.condition(Test::On(name.clone()).wanted(true)),
                (Token::Command(command), _) => clause.command(command),
                (Token::Amount(over, amount), _) => clause.amount(Test::Over(*amount).wanted(*over)),
                (Token::Mark(','), _) => clause.conjunction(),
                (Token::Mark('(' | ':' | '—'), _) => clause.example(),
                (Token::Mark(_), _) => (clause.in_example, clause.stretch) = (false, Stretch::Main),
            }
            rest = &rest[length..];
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

    fn known(&mut self, senses: Senses, word: &str, next: Senses) {
        let (after_conjunction, definite) = (self.after_conjunction, self.modifiers.is_some());
        self.is_passive |= word.ends_with("ed")
            && senses.verb().is_some()
            && self.acts.len() == 1
            && self.acts[0].has_target()
            && self.acts[0].verbs.iter().all(|verb| among("run touch", verb.name));
        let act = self.act();
        let (has_target, has_verb) = (act.has_target(), act.verbs.iter().any(|verb| !among("run touch", verb.name)));
        let opens = act.verbs.is_empty() && !has_target && !definite;
        // "Commit" and "release" are verbs where a verb can stand, and otherwise objects.
        let takes_object = next.role.is_some_and(|role| among("the filler", role));
        let is_verb = word.ends_with("ing")
            || word.ends_with("ed")
            || opens
            || (after_conjunction && (!has_target || takes_object));
        let is_adjective = has_verb && !after_conjunction && (definite || word.ends_with("ed") || has_target);
        let is_name = definite && next.object().is_some_and(|next| !among(NAMING_OBJECTS, next.name));
        match (senses.role, senses.condition(), senses.object(), senses.verb()) {
            (Some(role), ..)
                if role != "filler" || !(opens && senses.verb().is_some_and(|verb| verb.name != "run")) =>
            {
                self.role(role)
            }
            (_, Some(condition), object, _) => {
                self.condition(condition);
                object.into_iter().for_each(|object| self.object(object));
            }
            (_, _, Some(object), _) if is_name && among(NAMING_OBJECTS, object.name) => self.strange(word),
            (_, _, Some(object), verb) if verb.is_none() || !is_verb => self.object(object),
            (.., Some(verb)) if is_adjective && (verb.vague || word.ends_with("ed")) => {}
            (.., Some(verb)) => self.verb(verb),
            _ => {}
        }
    }

    fn role(&mut self, role: &str) {
        if role != "filler" {
            self.settle_modifiers();
        }
        self.in_relative = role == "that" || (self.in_relative && role != "and");
        match role {
            "and" => self.conjunction(),
            "the" => self.modifiers = Some(Vec::new()),
            "in" | "that" if self.stretch == Stretch::Main => self.phrase().past_preposition = true,
            "outside" if self.stretch == Stretch::Main => (self.stretch, self.excepts) = (Stretch::Outside, true),
            "except" => (self.stretch, self.excepts) = (Stretch::Except, true),
            "example" => self.example(),
            "aside" if self.acts.iter().any(|act| !act.verbs.is_empty() || !act.commands.is_empty()) => {
                self.stretch = Stretch::Aside
            }
            "only" => self.only = true,
            _ => {}
        }
    }

    fn verb(&mut self, verb: &'static Verb) {
        self.settle_modifiers();
        let after_conjunction = std::mem::take(&mut self.after_conjunction);
        if self.stretch != Stretch::Main && !(after_conjunction && self.stretch == Stretch::Outside) {
            return;
        }
        self.stretch = Stretch::Main;
        let (in_relative, has_target) = (self.in_relative, std::mem::take(&mut self.target_since_verb));
        let act = self.act();
        let is_light = |verb: &Verb| among("run touch", verb.name);
        if after_conjunction
            && ((has_target && act.has_target() && !act.verbs.iter().all(|verb| is_light(verb)))
                || !act.commands.is_empty())
        {
            self.acts.push(Act::default());
        } else if after_conjunction {
            act.verbs.retain(|earlier| !is_light(earlier) || !has_target);
        } else {
            // In "make changes" one of the two says it all, and "add a button to delete it" deletes nothing.
            if !act.verbs.is_empty()
                && (is_light(verb)
                    || (in_relative && !act.verbs.iter().all(|verb| is_light(verb)))
                    || (has_target && act.verbs.iter().any(|verb| verb.name == "create")))
            {
                return;
            }
            act.verbs
                .retain(|earlier| !(is_light(earlier) || (earlier.name == "fetch" && verb.name == "pipe-to-shell")));
        }
        self.act().verbs.push(verb);
    }

    fn command(&mut self, command: &str) {
        let (in_example, in_relative) = (self.in_example, self.in_relative);
        let act = self.act();
        if in_relative && act.verbs.iter().any(|verb| verb.is("change")) {
            return;
        }
        let is_means = command.starts_with('-') || act.phrases.last().is_some_and(|phrase| phrase.past_preposition);
        let qualifies = is_means && !in_example && act.verbs.iter().any(|verb| !among("run disable", verb.name));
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

    fn object(&mut self, object: &'static Object) {
        for word in self.modifiers.as_mut().map(std::mem::take).unwrap_or_default() {
            self.condition(Test::Word(word).wanted(true));
        }
        if self.stretch == Stretch::Main {
            let phrase = self.phrase();
            phrase.ends_in_condition = false;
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

    fn strange(&mut self, word: &str) {
        match &mut self.modifiers {
            Some(modifiers) => modifiers.push(word.to_owned()),
            None if self.stretch == Stretch::Main => {
                self.strange += 1;
                let phrase = self.phrase();
                phrase.strange += 1;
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
        self.strange > 0 && self.acts.iter().all(|act| act.verbs.is_empty() && act.commands.is_empty())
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
            let is_passive = !act.verbs.is_empty()
                && act.phrases.iter().all(|phrase| {
                    phrase.heads.is_empty() && phrase.leading.is_empty() && phrase.strange_heads.is_empty()
                })
                && self.is_passive;
            match self.acts[..at].iter().rfind(|earlier| earlier.has_target()) {
                Some(_) if is_passive => act.borrowing_from(&self.acts[0]).selectors(voice, actions, &[]),
                Some(earlier) if is_bare => act.borrowing_from(earlier).selectors(voice, actions, &[]),
                _ => act.selectors(voice, actions, if at + 1 < self.acts.len() { shared } else { &[] }),
            }
        };
        self.acts.iter().enumerate().flat_map(of_act).map(|selector| bounded(selector, &self.exceptions)).collect()
    }
}

/// The lexicon's phrase at the start of `tokens`, and its length.
pub fn senses(tokens: &[Token]) -> Option<(Senses, usize)> {
    lexicon::look_up(&tokens.iter().take(lexicon::LONGEST_PHRASE).map_while(Token::word).collect::<Vec<_>>())
}
