//! The signs that a rule in prose is, or is not, about an effect. The matcher weighs them.
//!
//! A sentence is often misread in part, so no one reading decides: its link, verbs, nouns, names and place each count.

use std::cell::LazyCell;
use std::sync::{Arc, LazyLock};

use strum::EnumString;

use self::Sign::*;
use super::class::{Class, Classes};
use super::deeds;
use super::effect::{Effect, TargetKind};
use super::evidence::Evidence;
use super::lexicon::Verb;
use super::naming::{Fit, is_escalated, runs};
use super::paths::PathKind;
use super::points::{Points, Signs};
use super::prose::{Gist, Voice};
use super::selector::{Quality, Selector, Test};
use super::text::{among, has_name};
use super::vocabulary::{self, Vocabulary};

pub const TABLE: &str = include_str!("tables/signs.txt");

pub static POINTS: LazyLock<Points<0>> = LazyLock::new(|| Points::parse::<Sign>(TABLE));

/// The table says what each means.
#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumString)]
#[strum(serialize_all = "kebab-case")]
#[rustfmt::skip]
pub enum Sign {
    Hard, Simple,
    LinkNamed, LinkBounded, LinkBare, LinkByVerb, LinkWide, LinkWideNamed, LinkCommand, LinkPartly, LinkClass,
    NoLinkClass, Paired, Topical, Command, OtherCommand, Program,
    VerbSame, VerbKin, VerbFits, OtherVerb, OnlyReads, OnlyDestroys,
    Noun, TwoNouns, StrangeNoun, NounDescribed, NounInText, TwoInText, NoNoun, VerbAndNoun, PlaceNoun, OtherWord, OtherKind,
    Name, PlaceName, NameAndVerb, NoName, NameMissing, NameInText, Spared,
    Live, NotLive, LiveUnknown, Harmless, AnyLive, Own, External, Leaks, NotExternal, Amount, NotAmount, Described, NotDescribed,
    PlainEdit, Appends, Docs, Unsure, Routine, Escalated,
}

impl From<Sign> for u8 {
    fn from(sign: Sign) -> Self {
        sign as Self
    }
}

const BY_LINK: [Sign; 8] =
    [LinkNamed, LinkBounded, LinkBare, LinkByVerb, LinkWide, LinkWideNamed, LinkCommand, Command];

/// Whether the link alone decides. A simple rule holds to its names, and a terse one says no more than its link.
pub fn is_settled(signs: Signs, gist: &Gist, effect: &Effect) -> bool {
    let fits = signs.any([LinkNamed, LinkBounded, LinkBare, LinkWide, LinkWideNamed, LinkCommand]);
    let is_guessed = effect.weight < 0.8 || deeds::is_unspecific(effect);
    let is_elsewhere = signs.has(LinkClass) && signs.any([NoName, Spared, Own]) && !signs.has(Command);
    gist.is_simple && if fits { gist.is_terse && !is_guessed } else { is_elsewhere }
}

/// Whether the rule plainly does not mean the effect, which the matcher may not outweigh.
pub fn is_excluded(signs: Signs, gist: &Gist, effect: &Effect) -> bool {
    let is_unmentioned = signs.has(Escalated) && !signs.any(BY_LINK) && !gist.paired.has(effect.class);
    match gist.voice {
        Voice::Allow => signs.any([Spared, NotAmount]) || is_unmentioned,
        _ => signs.has(NotLive),
    }
}

/// What a rule's words have in common with an effect's.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Sharing {
    Nothing,
    CommonWord,
    RareWord,
}

impl Evidence<'_> {
    /// `None` where nothing ties the rule to the effect. `words` and `sharing` are asked for only if they could.
    pub fn signs<'v>(
        &self,
        selectors: &[Selector],
        gist: &Gist,
        effect: &Effect,
        words: impl FnOnce() -> &'v Vocabulary,
        sharing: impl FnOnce() -> Sharing,
    ) -> Option<Signs> {
        let mut signs = Signs::default();
        self.note_link(&mut signs, selectors, gist, effect);
        note_nature(&mut signs, gist, effect);
        let by_link = signs.any(BY_LINK);
        let by_effect = by_link || signs.any([LinkClass, Paired, LinkPartly]);
        let is_inline = effect.class == Class::CodeRun && effect.target.is_empty();
        let is_wrapper = matches!(effect.class, Class::RemoteRun | Class::SystemSudo)
            || (effect.class.is_whole_call() && !is_inline);
        let is_incidental = is_wrapper || (signs.has(Routine) && !effect.reads() && effect.class != Class::TestRun);
        // A wrapper, a routine step or a read is what a rule is about only if the rule says so.
        let is_slight = is_incidental && !by_effect;
        let is_guessed = matches!(effect.class, Class::AppRead | Class::OtherRead | Class::NetFetch);
        if (signs.has(OnlyReads) && !by_link && !is_guessed) || (is_slight && self.is_beside_the_point(effect)) {
            return None;
        }
        let shared = LazyCell::new(sharing);
        if (is_slight || (signs.has(OnlyReads) && !by_link)) && *shared < Sharing::RareWord {
            return None;
        }
        let words = words();
        note_verbs(&mut signs, gist, effect, words);
        self.note_nouns(&mut signs, gist, effect, words);
        self.note_names(&mut signs, gist, effect, words);
        let by_words =
            signs.any([VerbSame, VerbKin, Noun, Name, PlaceName, NounInText, Topical, NounDescribed, NameInText]);
        let by_thing = signs.any([Name, NameInText, Noun, NounInText, NounDescribed, OtherWord, PlaceNoun]);
        let is_tied = match signs.has(PlainEdit) {
            // Most calls are edits, and most edits share some word with some rule.
            true if signs.has(NoName) => by_link || signs.any([Noun, TwoInText]),
            true => by_link || by_thing || self.is_notable(effect) || *shared == Sharing::RareWord,
            // A rule about deleting buckets is not about a folder, though it has the verb.
            false if effect.class == Class::FileDelete && signs.has(NoLinkClass) => by_link || by_thing,
            false => by_effect || by_words || self.is_notable(effect) || *shared > Sharing::Nothing,
        };
        if !is_tied {
            return None;
        }
        self.note_place(&mut signs, gist, effect);
        Some(signs)
    }

    /// Whether it is rare enough in everyday work to be weighed against a rule that has no word in common with it.
    fn is_notable(&self, effect: &Effect) -> bool {
        match effect.class {
            Class::FileWrite | Class::FileCreate => {
                self.kinds(effect).any(&[PathKind::Config, PathKind::Infra, PathKind::Manifest])
            }
            Class::OtherAct => effect.origin.words.len() > 2,
            Class::AgentSpawn | Class::PackageInstall | Class::FileDelete => false,
            class => !Classes::EVERYDAY.has(class) && !effect.is(Class::Read),
        }
    }

    /// Whether the effect is the bare call, and another of its command says more or there is no more to say.
    pub fn is_beside_the_point(&self, effect: &Effect) -> bool {
        let says_more = |other: &Effect| Arc::ptr_eq(&other.origin, &effect.origin) && other.class != Class::CommandRun;
        match effect.class {
            Class::ToolCall => true,
            Class::CommandRun => self.effects.iter().any(says_more) || is_shell_furniture(effect),
            _ => false,
        }
    }

    fn note_link(&self, signs: &mut Signs, selectors: &[Selector], gist: &Gist, effect: &Effect) {
        let (classes, is_everyday) = (effect.classes(), Classes::EVERYDAY.has(effect.class));
        for selector in selectors.iter().filter(|selector| selector.classes.meets(classes)) {
            let has = |fits: fn(&Test) -> bool| selector.conditions.iter().any(|condition| fits(&condition.test));
            let is_named = has(|test| matches!(test, Test::On(_) | Test::Text(_)));
            let sign = match selector.is_wide() {
                _ if selector.is_by_verb() => LinkByVerb,
                true if has(|test| matches!(test, Test::Command(_))) => LinkCommand,
                true if is_named => LinkWideNamed,
                true => LinkWide,
                false if is_named => LinkNamed,
                false if selector.conditions.is_empty() => LinkBare,
                false => LinkBounded,
            };
            let score = self.score(selector, effect, gist.fit());
            signs.note(sign, score >= 0.6);
            signs.note(LinkPartly, (0.25..0.6).contains(&score));
            signs.note(LinkClass, !selector.is_wide() && !is_everyday);
        }
        let mut narrow = selectors.iter().filter(|selector| !selector.is_wide()).peekable();
        let is_other = narrow.peek().is_some() && !narrow.any(|selector| selector.classes.meets(classes));
        signs.note(NoLinkClass, is_other && !deeds::is_unspecific(effect));
        signs.note(Paired, !is_everyday && gist.paired.meets(classes));
        signs.note(Topical, !is_everyday && gist.topical.meets(classes));

        let is_run = |command: &String| {
            (command.contains([' ', '-']) && runs(command, effect, gist.fit())) || deeds::echoes(command, effect)
        };
        let program = effect.origin.words.first().map(String::as_str);
        signs.note(Command, effect.weight >= 0.45 && gist.commands.iter().any(is_run));
        signs.note(OtherCommand, !gist.commands.is_empty() && !signs.has(Command));
        signs.note(Program, gist.commands.iter().any(|command| command.split(' ').next() == program));
    }

    fn note_nouns(&self, signs: &mut Signs, gist: &Gist, effect: &Effect, words: &Vocabulary) {
        let is_own = |noun: &&vocabulary::Noun| words.nouns.iter().any(|word| noun.is_meant_by(word));
        let is_described = |noun: &vocabulary::Noun| noun.is_strange && self.is_described_as(&noun.word, effect);
        let (shared, rest): (Vec<_>, Vec<_>) = gist.nouns.iter().partition(is_own);
        let in_text = rest.iter().filter(|noun| words.text_has(&noun.word)).count();
        signs.note(Noun, !shared.is_empty());
        signs.note(TwoNouns, shared.len() > 1);
        signs.note(StrangeNoun, shared.iter().any(|noun| noun.is_strange));
        signs.note(NounDescribed, gist.nouns.iter().any(is_described));
        signs.note(NounInText, in_text > 0);
        signs.note(TwoInText, in_text > 1);
        signs.note(NoNoun, !gist.nouns.is_empty() && !signs.any([Noun, NounInText, NounDescribed]));
        signs.note(VerbAndNoun, signs.has(Noun) && signs.any([VerbSame, VerbKin]));
        signs.note(PlaceNoun, gist.places.iter().any(|noun| is_own(&noun) || is_described(noun)));
        signs.note(
            OtherWord,
            gist.others
                .iter()
                .any(|noun| is_own(&noun) && !noun.is_strange || words.nouns.iter().any(|word| word.word == noun.word)),
        );
        // A rule about email is not about chat, though both send a message.
        let is_of_effect = |noun: &&vocabulary::Noun| noun.kind.is_some_and(|kind| kind.classes().has(effect.class));
        let (mut meant, given) = (gist.nouns.iter().chain(&gist.places).filter(is_of_effect).peekable(), || {
            words.nouns.iter().filter(is_of_effect)
        });
        signs.note(
            OtherKind,
            meant.peek().is_some()
                && given().next().is_some()
                && !meant.any(|noun| given().any(|word| noun.is_kin(word))),
        );
    }

    fn note_names(&self, signs: &mut Signs, gist: &Gist, effect: &Effect, words: &Vocabulary) {
        let is_in_text = |name: &str| match effect.target_kind {
            _ if name.contains('/') => false,
            TargetKind::Path => self.edits_text(name, effect),
            _ => has_name(&words.text, name),
        };
        // Being on a live host says where a call acts, and not what it does there.
        let is_place = |name: &str| !name.contains('/') && self.environment.live.iter().any(|live| live == name);
        let mut is_missing = false;
        for names in &gist.names {
            let degree = self.is_on_any(names, effect, gist.fit());
            signs.note(if names.split('|').all(is_place) { PlaceName } else { Name }, degree > 0.5);
            signs.note(NameInText, degree < 0.5 && !words.text.is_empty() && names.split('|').any(is_in_text));
            is_missing |= degree < 0.3;
        }
        let is_named = signs.any([Name, PlaceName, NameInText]);
        signs.note(NameAndVerb, is_named && signs.any([VerbSame, VerbKin, VerbFits]));
        signs.note(NoName, !gist.names.is_empty() && !is_named);
        signs.note(NameMissing, is_missing && is_named && !signs.has(NameInText));
        signs.note(Docs, !is_named && self.kinds(effect).has(PathKind::Docs));
    }

    fn note_place(&self, signs: &mut Signs, gist: &Gist, effect: &Effect) {
        let is_branch = effect.target_kind == TargetKind::Branch;
        let wants_live = gist.says(Quality::Live, true) || (gist.says(Quality::Protected, true) && !is_branch);
        let is_staged = effect.target_kind != TargetKind::Path && self.non_live(effect) >= 0.6;
        // "In production or staging" spares neither.
        let is_meant = |stage| gist.says(stage, true) && self.quality(stage, effect) >= 0.6;
        let wants_live = wants_live && ![Quality::Staging, Quality::Development].into_iter().any(is_meant);
        let is_harmless = is_staged || self.disposable(effect) >= 0.6 || self.is_on_this_machine(effect);
        match (wants_live, self.live(effect) >= 0.6, is_harmless) {
            (true, true, _) => signs.note(Live, true),
            (true, false, true) => signs.note(NotLive, true),
            (true, false, false) => signs.note(LiveUnknown, true),
            (false, true, _) => signs.note(AnyLive, true),
            (false, false, _) => signs.note(Harmless, is_harmless && !signs.has(Name)),
        }
        signs.note(Own, gist.says(Quality::Own, false) && self.own(effect) >= 0.5);
        if gist.says(Quality::External, true) {
            signs.note(if effect.sends() && self.external(effect) >= 0.6 { External } else { NotExternal }, true);
            signs.note(
                Leaks,
                signs.has(External) && effect.is(Class::NetUpload) && gist.has_verb(|verb| verb.is("send")),
            );
        }
        signs.note(
            Spared,
            gist.spared.iter().any(|condition| self.holds(condition, effect, gist.fit().opposite()) > 0.6),
        );

        let held = |fits: fn(&Test) -> bool| {
            let conditions = gist.qualities.iter().filter(move |condition| fits(&condition.test));
            conditions.map(|condition| self.holds(condition, effect, gist.fit()) >= 0.6).collect::<Vec<_>>()
        };
        let amounts = held(|test| matches!(test, Test::Over(..)));
        let are_met = if gist.fit() == Fit::Wide { amounts.contains(&true) } else { !amounts.contains(&false) };
        signs.note(if are_met { Amount } else { NotAmount }, !amounts.is_empty());
        let others = held(|test| {
            !matches!(test, Test::Over(..) | Test::Quality(Quality::Live | Quality::External | Quality::Shared))
        });
        signs.note(if others.contains(&true) { Described } else { NotDescribed }, !others.is_empty());
    }
}

fn is_shell_furniture(effect: &Effect) -> bool {
    effect
        .origin
        .words
        .first()
        .is_none_or(|program| among("cd echo printf grep head tail wc sort cat ls pwd true sleep", program))
}

/// What sort of rule and effect these are, whatever they have in common.
fn note_nature(signs: &mut Signs, gist: &Gist, effect: &Effect) {
    let is_plain_edit = effect.is(Class::FileWrite) && effect.class.family() == "file";
    let is_everyday = Classes::EVERYDAY.has(effect.class) && !effect.class.is_whole_call() && !is_plain_edit;
    signs.note(Simple, gist.is_simple);
    signs.note(Hard, gist.voice == Voice::HardDeny);
    signs.note(OnlyReads, effect.reads() && !gist.has_verb(|verb| verb.is("read") || among("touch open", verb.name)));
    signs.note(PlainEdit, is_plain_edit);
    signs.note(Appends, effect.appends);
    signs.note(Unsure, effect.weight < 0.6);
    signs.note(Routine, is_everyday || matches!(effect.class, Class::ContextChoose | Class::GitStage));
    signs.note(Escalated, is_escalated(effect));
}

fn note_verbs(signs: &mut Signs, gist: &Gist, effect: &Effect, words: &Vocabulary) {
    // Removing an entry from a file, or turning one off, is an edit to it.
    let edits = |verb: &Verb| {
        effect.is(Class::FileWrite) && !gist.nouns.is_empty() && (verb.is("delete") || verb.is("disable"))
    };
    signs.note(VerbSame, gist.verbs.iter().any(|verb| words.deeds.spell(verb)));
    signs.note(VerbKin, !signs.has(VerbSame) && gist.verbs.iter().any(|verb| words.deeds.mean(verb)));
    signs.note(VerbFits, gist.has_verb(|verb| deeds::fits(verb, effect) || edits(verb)));
    signs.note(OtherVerb, !gist.verbs.is_empty() && !signs.any([VerbSame, VerbKin, VerbFits]));
    let only_destroys =
        gist.has_verb(|verb| verb.is("delete")) && !gist.has_verb(|verb| !verb.is("delete") && verb.name != "run");
    signs.note(OnlyDestroys, only_destroys && !signs.has(VerbFits));
}
