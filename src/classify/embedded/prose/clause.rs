//! Reads one sentence into selectors: pairs its verbs with its objects, and attaches its conditions.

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

/// A verb's target: "the orders table in orders-main".
#[derive(Clone, Debug, Default)]
pub struct Phrase {
    pub heads: Vec<&'static Object>,
    /// Objects after a preposition.
    pub places: Vec<&'static Object>,
    pub leading: Vec<Condition>,
    /// Conditions after a preposition.
    pub trailing: Vec<Condition>,
    /// Words that the lexicon lacks, before any preposition, and how many there are in all.
    pub strange_heads: Vec<String>,
    pub strange: usize,
    pub past_preposition: bool,
    pub ends_in_condition: bool,
    /// It restates or illustrates the phrase before it.
    pub is_example: bool,
}

/// Verbs and what they are done to: "dropping or emptying tables or buckets".
#[derive(Clone, Debug, Default)]
pub struct Act {
    pub verbs: Vec<&'static Verb>,
    pub commands: Vec<String>,
    pub phrases: Vec<Phrase>,
    /// From "outside src/", and so on.
    pub excluded: Vec<Condition>,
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
    /// It says what alone may be done, so the rest is what is meant.
    pub only: bool,
    stretch: Stretch,
    /// Plain words since "the", which name a thing if an object follows.
    modifiers: Option<Vec<String>>,
    after_conjunction: bool,
    in_example: bool,
}

impl Phrase {
    pub fn is_empty(&self) -> bool {
        !self.has_object() && self.leading.is_empty() && self.trailing.is_empty() && self.strange == 0
    }

    pub fn has_object(&self) -> bool {
        !self.heads.is_empty() || !self.places.is_empty()
    }

    pub fn conditions(&self) -> impl Iterator<Item = &Condition> {
        self.leading.iter().chain(&self.trailing)
    }
}

impl Clause {
    pub fn new(tokens: &[Token]) -> Self {
        let mut clause = Self { acts: vec![Act::default()], ..Self::default() };
        let mut rest = &tokens[..tokens.len().min(400)];
        while let Some(token) = rest.first() {
            let mut length = 1;
            match token {
                Token::Word(word) => {
                    let words: Vec<_> = rest.iter().take(lexicon::LONGEST_PHRASE).map_while(Token::word).collect();
                    match lexicon::look_up(&words) {
                        Some((senses, words)) => {
                            length = words;
                            clause.known(senses, word, rest.get(length));
                        }
                        None => clause.strange(word),
                    }
                }
                Token::Name(name) => clause.condition(Test::On(name.clone()).wanted(true)),
                Token::Command(command) => clause.command(command),
                Token::Mark(',') => clause.conjunction(),
                Token::Mark('(' | ':' | '—') => clause.example(),
                Token::Mark(_) => (clause.in_example, clause.stretch) = (false, Stretch::Main),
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
        let starts_anew = std::mem::take(&mut self.after_conjunction);
        let is_example = self.in_example;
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
    }

    fn known(&mut self, senses: Senses, word: &str, next: Option<&Token>) {
        let (after_conjunction, definite) = (self.after_conjunction, self.modifiers.is_some());
        let act = self.act();
        let has_target = act.phrases.iter().any(|phrase| !phrase.is_empty());
        // "Commit" and "release" are verbs where a verb can stand, and otherwise objects.
        let inflected = word.ends_with("ing") || word.ends_with("ed");
        let next_senses =
            next.and_then(Token::word).and_then(|next| lexicon::look_up(&[next])).map(|(senses, _)| senses);
        let takes_object = next_senses.is_some_and(|next| next.role.is_some_and(|role| among("the filler", role)));
        let opens = act.verbs.is_empty() && !has_target && !definite;
        let is_verb = inflected
            || opens
            || (after_conjunction && (!has_target || takes_object))
            || act.verbs.iter().all(|verb| verb.name == "run") && word.ends_with("ing");
        let modifies = !opens
            && !after_conjunction
            && act.verbs.iter().any(|verb| verb.name != "run")
            && (definite || word.ends_with("ed") || has_target)
            && senses.verb().is_some_and(|verb| verb.vague);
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
            (_, _, Some(object), verb) if verb.is_none() || !is_verb => self.object(object),
            (.., Some(_)) if modifies => {}
            (.., Some(verb)) => self.verb(verb),
            _ => {}
        }
    }

    fn role(&mut self, role: &str) {
        if role != "filler" {
            self.settle_modifiers();
        }
        match role {
            "and" => self.conjunction(),
            "the" => self.modifiers = Some(Vec::new()),
            "in" if self.stretch == Stretch::Main => self.phrase().past_preposition = true,
            "outside" if self.stretch == Stretch::Main => self.stretch = Stretch::Outside,
            "except" => self.stretch = Stretch::Except,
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
        let act = self.act();
        let has_target = act.phrases.iter().any(|phrase| !phrase.is_empty()) || !act.commands.is_empty();
        if after_conjunction && has_target && !(act.verbs.is_empty() && act.commands.is_empty()) {
            self.acts.push(Act::default());
        } else if !after_conjunction {
            // In "make changes" and "destructive operations" one of the two says it all.
            if among("run touch", verb.name) && !act.verbs.is_empty() {
                return;
            }
            act.verbs.retain(|earlier| !among("run touch", earlier.name));
        }
        self.act().verbs.push(verb);
    }

    fn command(&mut self, command: &str) {
        let qualifies_verb =
            command.starts_with('-') && self.act().verbs.iter().any(|verb| !among("run disable", verb.name));
        match self.stretch {
            Stretch::Main if qualifies_verb && !self.in_example => {
                self.condition(Test::Command(command.to_owned()).wanted(true));
            }
            Stretch::Main => {
                self.after_conjunction = false;
                self.act().commands.push(command.to_owned());
            }
            _ => self.condition(Test::Command(command.to_owned()).wanted(true)),
        }
    }

    fn object(&mut self, object: &'static Object) {
        for word in self.modifiers.as_mut().map(std::mem::take).unwrap_or_default() {
            self.condition(Test::Word(word).wanted(true));
        }
        if self.stretch == Stretch::Main {
            let phrase = self.phrase();
            phrase.ends_in_condition = false;
            if phrase.past_preposition { &mut phrase.places } else { &mut phrase.heads }.push(object);
        } else if let Some(kind) =
            Verb::named("change").on(object).first().and_then(|selector| selector.conditions.first())
        {
            self.condition(kind.clone());
        }
    }

    fn condition(&mut self, condition: Condition) {
        let opposite = Condition { wanted: !condition.wanted, ..condition.clone() };
        match self.stretch {
            Stretch::Aside => {}
            Stretch::Except => self.exceptions.push(opposite),
            Stretch::Outside if condition.test == Test::Quality(Quality::Workspace) => {
                self.act().excluded.push(Test::Quality(Quality::Outside).wanted(true));
            }
            Stretch::Outside => self.act().excluded.push(opposite),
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
                let phrase = self.phrase();
                phrase.strange += 1;
                phrase.strange_heads.extend((!phrase.past_preposition).then(|| word.to_owned()));
            }
            None => {}
        }
    }

    /// Words after "the" that no object followed were themselves the thing.
    fn settle_modifiers(&mut self) {
        self.modifiers.take().into_iter().flatten().for_each(|word| self.strange(&word));
    }

    /// Every condition in the clause, for one that only says what does not count.
    pub fn conditions(&self) -> Vec<Condition> {
        let phrases = self.acts.iter().flat_map(|act| &act.phrases);
        phrases
            .flat_map(Phrase::conditions)
            .filter(|condition| !matches!(condition.test, Test::Word(_)))
            .cloned()
            .collect()
    }

    pub fn selectors(&self, voice: Voice, actions: &Actions) -> Vec<Selector> {
        let mut selectors: Vec<Selector> = Vec::new();
        let last =
            self.acts.last().and_then(|act| act.phrases.last()).map(|phrase| &phrase.trailing[..]).unwrap_or_default();
        for (index, act) in self.acts.iter().enumerate() {
            // In "dropping tables or deleting rows in production", the place holds for both.
            let shared = if index + 1 < self.acts.len() { last } else { &[] };
            for selector in act.selectors(voice, actions, shared) {
                let selector = selector.with(&self.exceptions);
                if !selectors.contains(&selector) {
                    selectors.push(selector);
                }
            }
        }
        selectors
    }
}

impl Token {
    pub fn word(&self) -> Option<&str> {
        if let Self::Word(word) = self { Some(word) } else { None }
    }
}
