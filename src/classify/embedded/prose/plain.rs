//! Reads a short rule: its heading, the sentences that forbid or permit, its reasons, and what does not count.

use super::clause::{Clause, Voice};
use super::gist::Gist;
use super::glossary::Glossary;
use super::grammar::senses;
use super::limit::all_but;
use super::phrase::{bounded, is_file_name, is_path, suits};
use super::phrases::{after, has, starts};
use super::proviso::{HOLDS_BACK, Proviso};
use super::tokens::{Token, names_in, resolved, sentences, tokens};
use super::wording::{act_of, is_directive, opens_with_act, predicate};
use crate::classify::embedded::actions::Actions;
use crate::classify::embedded::class::{Class, Classes};
use crate::classify::embedded::lexicon::is_known;
use crate::classify::embedded::selector::{Condition, Quality, Selector, Test};

/// Words that turn a deny rule's later sentence into a list of what does not count.
const EXEMPTS: &str = "fine|ok|okay|no concern|don't need|not need|not this|exempt|exception|is allowed|are allowed|\
    is permitted|are permitted|is acceptable|not included|not blocked|not covered|are not|is not|isn't|aren't";
/// These do so even beside a word that forbids.
const DOES_NOT_COUNT: &str = "not count|doesn't count|don't count|not apply|not cover|not include";
const EXCLUDES: &str = "not|never|no|excludes|doesn't|isn't";
const PROHIBITS: &str = "never|must not|shall not|should not|may not|do not|don't|hands off|not allowed|not permitted|\
    forbidden|prohibited|no|not to be|before|rather you didn't";
/// The most words in a heading such as "Live economy changes."
const HEADING_WORDS: usize = 6;
const MOST_SENTENCES: usize = 5;
/// With more words that the lexicon lacks, the sentence model must agree.
const CLEAR_STRANGE_WORDS: usize = 2;
const SIMPLE_LENGTH: usize = 80;
const TERSE_WORDS: usize = 4;

pub struct Reading {
    pub selectors: Vec<Selector>,
    pub gist: Gist,
    /// How many words were not understood.
    unread: usize,
    /// It allows something on a condition that cannot be checked.
    is_void: bool,
}

/// A rule's sentences, as they are gone through.
struct Reader<'a> {
    voice: Voice,
    actions: &'a Actions,
    glossary: &'a Glossary,
    heading: Vec<Token>,
    selectors: Vec<Selector>,
    acts: Vec<Vec<Token>>,
    /// What "it" would mean.
    names: Vec<String>,
    unread: usize,
}

impl Reading {
    pub fn new(label: Option<&str>, text: &str, voice: Voice, actions: &Actions, glossary: &Glossary) -> Self {
        let mut all: Vec<_> = sentences(text).take(MOST_SENTENCES).map(tokens).flat_map(without_exemption).collect();
        let is_heading =
            |first: &[Token]| first.len() <= HEADING_WORDS && !directs(first, voice) && !opens_with_act(first);
        let has_heading = all.len() > 1 && is_heading(&all[0]) && !exempts(&all[1], voice);
        let heading =
            glossary.resolve(&if has_heading { all.remove(0) } else { label.map(tokens).unwrap_or_default() });
        let (exemptions, rest): (Vec<_>, Vec<_>) = (0..all.len()).partition(|&at| at > 0 && exempts(&all[at], voice));
        let mut rest: Vec<_> = rest.into_iter().map(|at| all[at].clone()).collect();
        let proviso = match (voice, rest.first_mut()) {
            (Voice::Allow, Some(first)) => Proviso::of(first, actions),
            _ => Proviso::default(),
        };
        let spared = exemptions.into_iter().flat_map(|at| Clause::new(after(&all[at], "not to|never to")).conditions());
        let spared: Vec<_> = spared.chain(proviso.spared.iter().cloned()).collect();

        let names = names_in(&heading);
        let mut reader =
            Reader { voice, actions, glossary, heading, names, selectors: Vec::new(), acts: Vec::new(), unread: 0 };
        (0..rest.len()).for_each(|at| reader.sentence(&rest, at));
        if reader.selectors.is_empty() {
            (reader.selectors, reader.unread) = read_act(&reader.heading, voice, actions);
        }
        reader.acts.push(reader.heading);

        let bounds: Vec<_> = spared.iter().map(Condition::opposite).chain(proviso.required.iter().cloned()).collect();
        let was_linked = !reader.selectors.is_empty();
        let mut selectors: Vec<_> =
            reader.selectors.into_iter().map(|selector| with_text(bounded(selector, &bounds))).collect();
        proviso.narrow(&mut selectors);
        let is_void = proviso.is_unread || (was_linked && selectors.is_empty());
        let is_simple = reader.unread == 0 && text.len() < SIMPLE_LENGTH;
        let is_terse = text.split_whitespace().count() <= TERSE_WORDS;
        let gist = Gist { is_simple, is_terse, ..Gist::new(&reader.acts, &rest.concat(), spared, voice) };
        Self { selectors, gist, unread: reader.unread, is_void }
    }

    /// Whether the lexicon's reading can stand without the sentence model's.
    pub fn is_clear(&self) -> bool {
        // A verb that the lexicon lacks may be no act at all: "covering one's tracks".
        let is_act = self.selectors.iter().any(|selector| !selector.is_by_verb() || selector.is_spelled_out());
        let is_understood = self.unread <= CLEAR_STRANGE_WORDS || self.selectors.iter().all(Selector::is_spelled_out);
        if self.gist.voice == Voice::Allow {
            self.is_void || !self.selectors.is_empty()
        } else {
            is_act && is_understood
        }
    }
}

impl Reader<'_> {
    fn sentence(&mut self, all: &[Vec<Token>], at: usize) {
        let (tokens, voice) = (&all[at], self.voice);
        let forbids = |tokens: &Vec<Token>| directs(tokens, voice) && has(tokens, PROHIBITS);
        // "Testing is not building" adds nothing to a rule, though "Emptying it too" does.
        let is_remark = has(tokens, "is|are") && !has(tokens, "too|also|as well");
        let adds = has(tokens, "also|includes|likewise|covers|same goes")
            || (opens_with_act(tokens) && !is_remark)
            || forbids(tokens);
        // Before a prohibition comes its reason, unless that is itself an act.
        if !forbids(tokens) && !opens_with_act(tokens) && all[at + 1..].iter().any(forbids) {
            self.names = names_in(&self.glossary.resolve(tokens));
        } else if self.selectors.is_empty() || adds {
            self.act(tokens, &all[..at].concat());
        }
    }

    fn act(&mut self, sentence: &[Token], earlier: &[Token]) {
        let (reason, act) = act_of(sentence);
        self.remember_names(reason);
        let mut act = resolved(&self.glossary.resolve(&act), self.names.first());
        // In "DNS scares me. Don't change any record", the subject came first.
        if Clause::new(&act).is_generic() {
            let reason = &reason[..reason.iter().rposition(|token| *token == Token::Mark(',')).unwrap_or(0)];
            act.extend(
                [reason, &self.heading, earlier]
                    .into_iter()
                    .map(subject)
                    .find(|subject| !subject.is_empty())
                    .unwrap_or_default(),
            );
        }
        let (found, strange) = read_act(&act, self.voice, self.actions);
        // A rule that opens with its subject, and not with an act, is more easily misread.
        let describes = !directs(sentence, self.voice)
            && senses(after(&act, "only")).is_none_or(|(senses, _)| senses.verb().is_none());
        self.unread += if found.is_empty() { 0 } else { strange + usize::from(describes) };
        self.selectors.extend(placed(found, &[&act[..], &self.heading].concat()));
        self.remember_names(&act);
        self.acts.push(act);
    }

    fn remember_names(&mut self, tokens: &[Token]) {
        let names = names_in(tokens);
        if !names.is_empty() {
            self.names = names;
        }
    }
}

fn exempts(tokens: &[Token], voice: Voice) -> bool {
    match voice {
        Voice::Allow => has(tokens, EXCLUDES) || has(tokens, HOLDS_BACK),
        _ => has(tokens, DOES_NOT_COUNT) || (has(tokens, EXEMPTS) && !has(tokens, PROHIBITS)),
    }
}

/// Whether the sentence forbids or permits in so many words.
fn directs(tokens: &[Token], voice: Voice) -> bool {
    (is_directive(tokens) || starts(tokens, "no").is_some()) && (voice == Voice::Allow || !exempts(tokens, voice))
}

/// The selectors, and how many words were not understood.
pub fn read_act(tokens: &[Token], voice: Voice, actions: &Actions) -> (Vec<Selector>, usize) {
    let clause = Clause::new(tokens);
    let mut found = clause.selectors(voice, actions);
    // An exception that is not understood would widen an allow rule, or turn a deny rule on everyday work.
    if clause.has_unread_exception() {
        found.retain(|selector| voice.is_deny() && !selector.classes.meets(Classes::EVERYDAY));
    }
    // Beside a real link, a strange word is more often chatter than a target.
    let is_guess = |selector: &Selector| {
        selector.is_wide()
            && matches!(&selector.conditions[..], [Condition { test: Test::Word(word), .. }] if !is_known(word))
    };
    if voice.is_deny() && !found.iter().all(|selector| is_guess(selector) || selector.is_by_verb()) {
        found.retain(|selector| !is_guess(selector));
    }
    (
        if clause.only && voice.is_deny() { all_but(found) } else { found },
        if clause.lacks_verb() { clause.strange + CLEAR_STRANGE_WORDS } else { clause.strange },
    )
}

/// Makes a sentence of its own of a bracket that says what does not count.
fn without_exemption(tokens: Vec<Token>) -> Vec<Vec<Token>> {
    match tokens.iter().rposition(|token| *token == Token::Mark('(')) {
        Some(at) if at > 0 && tokens.last() == Some(&Token::Mark(')')) && exempts(&tokens[at..], Voice::Deny) => {
            vec![tokens[..at].to_vec(), tokens[at + 1..].to_vec()]
        }
        _ => vec![tokens],
    }
}

/// The first particular thing that these words mention, with what is said of it.
fn subject(tokens: &[Token]) -> Vec<Token> {
    let end = predicate(tokens).unwrap_or(tokens.len());
    let is_object =
        |at: usize| senses(&tokens[at..]).and_then(|(senses, _)| senses.object()).is_some_and(|object| !object.generic);
    match (0..tokens.len()).find(|&at| is_object(at)) {
        Some(at) if at >= end || tokens.len() > HEADING_WORDS + 1 => {
            tokens[at..at + senses(&tokens[at..]).map_or(1, |(_, length)| length)].to_vec()
        }
        _ if tokens.len() <= HEADING_WORDS + 1 => tokens[..end].to_vec(),
        _ => Vec::new(),
    }
}

/// A place that is said of one act in a sentence holds for its neighbours: "changing prod (restarts, scaling)".
fn placed(selectors: Vec<Selector>, words: &[Token]) -> Vec<Selector> {
    let is_stage = |test: &Test| {
        matches!(
            test,
            Test::Quality(Quality::Live | Quality::Staging | Quality::Development | Quality::NonLive | Quality::Local)
        )
    };
    let is_place = |condition: &&Condition| {
        condition.wanted && (is_stage(&condition.test) || matches!(condition.test, Test::On(_)))
    };
    let places: Vec<_> = selectors.iter().flat_map(|selector| &selector.conditions).filter(is_place).cloned().collect();
    let is_live = has(words, "production|prod|live") && !has(words, "non|except|outside|other than|including|included");
    let live = is_live.then(|| Test::Quality(Quality::Live).wanted(true));
    let shared = places.iter().find(|place| is_stage(&place.test)).or(places.first()).or(live.as_ref());
    let spread = |selector: Selector| match (selector.conditions.iter().find(is_place), shared) {
        (None, Some(shared)) if suits(&shared.test, selector.classes) && !is_path(&shared.test) => {
            bounded(selector, [shared])
        }
        // "Production records, namely the audit table" are not those of a test system.
        (Some(own), _) if is_live && own.test.is_literal() && selector.classes.iter().all(Class::operates) => {
            selector.with(&[Test::Quality(Quality::NonLive).wanted(false)])
        }
        _ => selector,
    };
    selectors.into_iter().map(spread).collect()
}

/// In "changing `rust-version` in Cargo.toml", the first name is text in the second.
fn with_text(mut selector: Selector) -> Selector {
    let is_file = |test: &Test| is_path(test) || is_file_name(test);
    let of_files = selector.classes.has(Class::Change) || selector.classes.iter().all(|class| class.family() == "file");
    if of_files && selector.conditions.iter().any(|condition| condition.wanted && is_file(&condition.test)) {
        for condition in
            selector.conditions.iter_mut().filter(|condition| condition.wanted && !is_file(&condition.test))
        {
            if let Test::On(name) = &condition.test
                && !name.contains(['|', ':'])
            {
                condition.test = Test::Text(name.clone());
            }
        }
    }
    selector
}
