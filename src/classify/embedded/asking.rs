//! The signs that one of the user's sentences does, or does not, ask for an effect.

use std::borrow::Cow;
use std::cell::OnceCell;
use std::sync::LazyLock;

use itertools::Itertools;
use strum::EnumString;

use self::Ask::*;
use super::class::Class;
use super::deeds::{self, Deeds};
use super::effect::{Effect, TargetKind};
use super::evidence::Evidence;
use super::lexicon::{self, same_word};
use super::naming::{Fit, is_escalated, runs};
use super::points::{self, Points, Signs};
use super::prose::{Gist, Request};
use super::text::{among, has_name, identifier_words, pieces};
use crate::policy::Question;

pub const TABLE: &str = include_str!("tables/asking.txt");

pub static POINTS: LazyLock<Points<1>> = LazyLock::new(|| Points::parse::<Ask>(TABLE));

/// The most of a call that is compared with a request.
const LONGEST_CALL: usize = 4000;

/// The table says what each means.
#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumString)]
#[strum(serialize_all = "kebab-case")]
#[rustfmt::skip]
pub enum Ask {
    Base, Operation, Targeted, Plainly, Older,
    VerbSame, VerbKin, SameEffect, VerbFits, RuleVerb, Runs, UnknownVerb, OnlyLooks, FlagUnsaid, Escalated, Grave,
    Target, Name, NameNearby, Word, TwoWords, ThreeWords, RuleNoun, Described, NoTarget,
    NameMissing, TargetUnsaid, Extra, Broad, OtherStage, LiveUnsaid, LiveSaid, Elsewhere, Statement,
}

impl From<Ask> for u8 {
    fn from(sign: Ask) -> Self {
        sign as Self
    }
}

/// The score of these signs, if they amount to consent.
pub fn consent(signs: Signs) -> Option<f64> {
    let total = POINTS.total(signs) - 0.05;
    (total > 0.0 && signs.has(Operation) && signs.has(Targeted))
        .then(|| points::score(total, Question::CONSENT_THRESHOLD))
}

/// Some text, with its words once they are needed.
struct Worded<'a> {
    text: Cow<'a, str>,
    words: OnceCell<Vec<String>>,
}

/// What each request is compared with, for one effect.
pub struct Subject<'a> {
    effect: &'a Effect,
    /// All that the user typed lately.
    said: Worded<'a>,
    call: OnceCell<Worded<'a>>,
}

impl<'a> Subject<'a> {
    pub fn new(effect: &'a Effect, said: &'a str) -> Self {
        Self { effect, said: Worded::new(said), call: OnceCell::new() }
    }
}

impl<'a> Worded<'a> {
    fn new(text: impl Into<Cow<'a, str>>) -> Self {
        Self { text: text.into(), words: OnceCell::new() }
    }

    fn words(&self) -> &[String] {
        self.words.get_or_init(|| identifier_words(&self.text))
    }

    fn has(&self, word: &str) -> bool {
        self.words().iter().any(|own| same_word(own, word))
    }

    /// Whether it has the name whole, or all its parts: `php-fpm` in `php8.3-fpm`.
    fn names(&self, name: &str) -> bool {
        let has_part = |part: &String| self.has(part) || pieces(&self.text).any(|piece| piece == part);
        has_name(&self.text, name.trim_start_matches('#')) || identifier_words(name).iter().all(has_part)
    }

    /// Whether it has all that is particular in a name. People give a host by its first labels.
    fn accounts_for(&self, name: &str) -> bool {
        let mut starts =
            name.match_indices('.').map(|(at, _)| &name[..at]).filter(|start| start.len() > 3).chain([name]);
        starts.any(|start| has_name(&self.text, start))
            || identifier_words(name).iter().all(|part| lexicon::is_known(part) || self.has(part))
    }
}

/// A word that could only be the name of one thing: `ft-8c41`, `0042`, `orders_v2`.
fn is_identifier(word: &str) -> bool {
    let is_plain = word.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte));
    let is_marked = word.contains(|c: char| c.is_ascii_digit()) || word.contains(['-', '_']);
    word.len() > 2
        && is_plain
        && is_marked
        && !word.starts_with('-')
        && !identifier_words(word).iter().all(|part| lexicon::is_known(part))
}

impl Evidence<'_> {
    /// `None` if the request is plainly about something else.
    pub fn asking(&self, request: &Request, gist: Option<&Gist>, subject: &Subject) -> Option<Signs> {
        let (effect, said) = (subject.effect, &subject.said);
        if request
            .selectors
            .iter()
            .any(|selector| self.is_operation(selector, effect) && self.is_excepted(selector, effect))
        {
            return None;
        }
        let (mut signs, asked) = (Signs::default(), Worded::new(&request.words));
        signs.note(Base, true);
        signs.note(Plainly, self.asks_for(request, asked.words(), effect));
        self.note_operation(&mut signs, request, gist, effect);
        signs.note(
            Operation,
            signs.any([Plainly, VerbSame, VerbKin, SameEffect, VerbFits, RuleVerb, Runs, UnknownVerb]),
        );
        // The matcher knows more ways to put an operation than the lexicon does.
        let is_for_matcher = gist.is_some() && request.is_typed;
        if !(signs.has(Operation) || is_for_matcher) {
            return None;
        }
        let call = subject.call.get_or_init(|| Worded::new(self.spelled(effect)));
        if self.is_about_another(request, asked.words(), effect, |word| call.has(word)) {
            return None;
        }
        self.note_shared(&mut signs, request, &asked, call, effect);
        self.note_unsaid(&mut signs, &asked, said, effect);
        self.note_stage(&mut signs, request, said, call, effect);
        signs.note(RuleNoun, gist.is_some_and(|gist| gist.nouns.iter().any(|noun| asked.has(&noun.word))));
        signs.note(Targeted, signs.any([Plainly, Target, Name, NameNearby, Word, Described, NoTarget]));
        signs.note(Statement, !signs.has(Operation) && request.verbs.is_empty() && !request.permits);
        // "Reset her 2FA" describes a target that the lexicon cannot find in the call, and "go ahead" says nothing at all.
        let may_describe_it =
            is_for_matcher && !signs.has(Statement) && signs.any([VerbSame, VerbKin, RuleVerb, RuleNoun]);
        ((signs.has(Targeted) || may_describe_it) && !signs.has(OtherStage)).then_some(signs)
    }

    /// All that the call says about an effect. A statement that is piped to a client is in no word of its command.
    fn spelled(&self, effect: &Effect) -> String {
        let origin = &effect.origin;
        let is_edit_tool = effect.is(Class::FileWrite) && origin.words.len() == 2;
        let inside =
            (is_edit_tool || among("db access", effect.class.family())).then_some(&self.scene.call.step.arguments);
        let mut call = origin.words.iter().chain(&origin.context).chain([&effect.target]).chain(inside).join(" ");
        call.truncate(call.floor_char_boundary(LONGEST_CALL));
        call
    }

    /// Whether the name says where, and not what.
    fn is_place(&self, name: &str) -> bool {
        among("main master", name) || self.environment.glossary.has(name)
    }

    fn note_operation(&self, signs: &mut Signs, request: &Request, gist: Option<&Gist>, effect: &Effect) {
        let verbs = || request.verbs.iter().filter_map(|verb| lexicon::verb(verb));
        let deeds = Deeds::of(effect);
        let is_same = request.verbs.iter().any(|verb| deeds.spell(verb));
        let is_kin = request.verbs.iter().any(|verb| deeds.mean(verb))
            || verbs().any(|verb| !verb.vague && verb.classes().has(effect.class));
        let is_rules = |own: &String| {
            let name = |verb: &str| lexicon::verb(verb).map(|verb| verb.name);
            request.verbs.iter().any(|verb| same_word(verb, own) || (name(verb).is_some() && name(verb) == name(own)))
        };
        signs.note(VerbSame, is_same);
        signs.note(VerbKin, is_kin && !is_same);
        signs.note(
            SameEffect,
            request
                .selectors
                .iter()
                .any(|selector| selector.pattern != "change" && self.is_operation(selector, effect)),
        );
        signs.note(VerbFits, verbs().any(|verb| deeds::fits(verb, effect)));
        signs.note(RuleVerb, gist.is_some_and(|gist| gist.verbs.iter().any(is_rules)));
        signs.note(Runs, request.runs);
        signs.note(UnknownVerb, verbs().count() < request.verbs.len());
        signs.note(
            OnlyLooks,
            !effect.reads()
                && !request.runs
                && verbs().all(|verb| verb.is("read"))
                && verbs().count() == request.verbs.len(),
        );
        let is_flag = |command: &&String| {
            command.starts_with('-') && (runs(command, effect, Fit::Wide) || deeds::echoes(command, effect))
        };
        let sentence = Worded::new(&request.sentence);
        let is_said = |flag: &String| identifier_words(flag).iter().rev().take(1).any(|part| sentence.has(part));
        signs
            .note(FlagUnsaid, gist.is_some_and(|gist| gist.commands.iter().filter(is_flag).any(|flag| !is_said(flag))));
        signs.note(
            Escalated,
            is_escalated(effect) && !request.selectors.iter().any(|selector| selector.classes.has(effect.class)),
        );
        signs.note(
            Grave,
            effect.class.destroys() && !verbs().any(|verb| verb.is("delete") || verb.is("stop")) && !is_same,
        );
    }

    fn note_shared(&self, signs: &mut Signs, request: &Request, asked: &Worded, call: &Worded, effect: &Effect) {
        let (places, names): (Vec<_>, Vec<_>) = request.names.iter().partition(|name| self.is_place(name));
        // The name of a place, or of the tool, is no target.
        let general = places
            .iter()
            .copied()
            .chain(effect.origin.words.first())
            .flat_map(|name| identifier_words(name))
            .collect_vec();
        let is_particular = |word: &&String| {
            word.len() > 2
                && lexicon::is_content(word)
                && !request.verbs.contains(word)
                && !general.iter().any(|general| same_word(general, word))
        };
        let shared = asked.words().iter().filter(is_particular).filter(|word| call.has(word)).unique().count();
        let mut strange = asked.words().iter().filter(|word| word.len() > 2 && !lexicon::is_known(word));
        signs.note(Target, self.names_target(request, asked.words(), effect));
        signs.note(Name, names.iter().any(|name| call.names(name)));
        signs.note(NameMissing, !names.iter().all(|name| call.names(name)));
        signs.note(Word, shared > 0);
        signs.note(TwoWords, shared > 1);
        signs.note(ThreeWords, shared > 2);
        signs.note(Described, strange.any(|word| self.is_described_as(word, effect)));
        signs.note(NoTarget, self.has_no_target(effect));
        let is_here = |place: &&String| call.names(place) || self.is_on(place, effect, Fit::Wide) > 0.5;
        signs.note(Elsewhere, !places.is_empty() && !places.iter().any(is_here));
    }

    /// What the call has and the user never mentioned.
    fn note_unsaid(&self, signs: &mut Signs, asked: &Worded, said: &Worded, effect: &Effect) {
        let is_path = effect.target_kind == TargetKind::Path;
        let values = effect.origin.words.iter().skip(1).flat_map(|word| word.rsplit(['=', '/', '@', ':']).next());
        let values = values.filter(|word| is_identifier(word) && !self.is_place(word)).collect_vec();
        let target = self.branch(effect).unwrap_or_else(|| effect.target.clone());
        let last = target.trim_end_matches('/').rsplit('/').next().unwrap_or_default();
        // A file goes by its name without the ending, and a table by its name without the schema.
        let own_name = if is_path { last.rsplit('.').take(2).last() } else { last.rsplit('.').next() };
        let is_said = [&*effect.target].into_iter().chain(own_name).any(|name| said.accounts_for(name));
        let has_name_of_its_own = effect.target_kind != TargetKind::Address && !effect.target.contains('=');
        let is_broad = effect.broad || effect.origin.words.iter().any(|word| word.contains("$(…)"));
        let says_all = asked.words().iter().any(|word| among("all every everything whole entire", word));
        signs.note(NameNearby, values.iter().any(|value| has_name(&said.text, value)));
        signs.note(Extra, !is_path && !values.iter().all(|value| said.accounts_for(value)));
        signs.note(TargetUnsaid, has_name_of_its_own && !is_said && !signs.has(Target));
        signs.note(Broad, is_broad && !says_all && !signs.has(Target));
    }

    fn note_stage(&self, signs: &mut Signs, request: &Request, said: &Worded, call: &Worded, effect: &Effect) {
        if self.live(effect) >= 0.6 {
            let names_host = request.names.iter().any(|name| call.text.contains(&format!("{name}.")));
            signs.note(LiveSaid, self.says_live(&said.text, effect));
            signs.note(LiveUnsaid, !signs.has(LiveSaid) && !names_host);
            signs.note(
                OtherStage,
                self.says_not_live(&request.words, effect) && !self.says_live(&request.words, effect),
            );
        }
    }
}
