//! Links a rule to effects.
//!
//! The policy's own `effects` come first. Otherwise the lexicon reads the rule, which is enough for a plain one. The
//! sentence model links a rule that the lexicon cannot read, and must agree with what it reads in an involved one.

use std::path::Path;

use anyhow::Result;

use super::act::of_command;
use super::clause::{Clause, Voice, senses};
use super::model::{Nearness, Neighbours};
use super::phrase::bounded;
use super::speech::{all_but, kept_from, split_reason};
use super::tokens::{Token, names_in, resolved, sentences, tokens};
use crate::classify::embedded::actions::Actions;
use crate::classify::embedded::class::{Class, Classes};
use crate::classify::embedded::selector::{Condition, Quality, Selector, Test};
use crate::classify::embedded::text::{among, has_name};
use crate::model::UsageError;
use crate::policy::{Rule, Tier};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LinkSource {
    Policy,
    Words,
    Model,
}

/// What a rule means to the embedded classifier. With no selectors, the rule is not covered.
#[derive(Clone, Debug)]
pub struct Link {
    pub selectors: Vec<Selector>,
    pub source: LinkSource,
    /// Every class that a selector names.
    pub classes: Classes,
}

pub struct Linker<'a> {
    actions: &'a Actions,
    neighbours: Neighbours<'a>,
}

/// Words that turn a deny rule's later sentence into a list of what does not count.
const EXEMPTS: &str = "fine|ok|okay|not count|not covered|not cover|not apply|not this|exempt|exception|is allowed|\
    are allowed|is permitted|are permitted|is acceptable|not included|not include|not blocked|are not|is not|isn't|aren't";
const EXCLUDES: &str = "not|never|no|excludes|doesn't|isn't";
const PROHIBITS: &str =
    "never|must not|shall not|do not|don't|hands off|not allowed|not permitted|forbidden|prohibited|no";
/// A long rule explains itself after it has said what it is about.
const MOST_SENTENCES: usize = 3;
/// Past these, a rule is involved: its words pair up by chance too often for the lexicon alone.
const PLAIN_STRANGE_WORDS: usize = 2;
const PLAIN_LENGTH: usize = 400;
const PLAIN_SENTENCE: usize = 160;

impl Link {
    fn new(found: Vec<Selector>, source: LinkSource) -> Self {
        // A selector adds nothing to one of the same classes with fewer conditions.
        let covers = |wide: &Selector, narrow: &Selector| {
            wide.pattern == narrow.pattern
                && wide.conditions.iter().all(|condition| narrow.conditions.contains(condition))
        };
        let mut selectors: Vec<Selector> = Vec::new();
        for selector in found {
            if source == LinkSource::Policy || !selectors.iter().any(|held| covers(held, &selector)) {
                selectors.retain(|held| source == LinkSource::Policy || !covers(&selector, held));
                selectors.push(selector);
            }
        }
        let classes = selectors.iter().fold(Classes::default(), |all, selector| all | selector.classes);
        Self { selectors, source, classes }
    }
}

impl<'a> Linker<'a> {
    pub fn new(actions: &'a Actions, cache: &'a Path) -> Self {
        Self { actions, neighbours: Neighbours::new(&actions.settings.model, cache) }
    }

    pub fn link(&mut self, rule: &Rule) -> Result<Link> {
        if let Some(effects) = &rule.effects {
            let fault = |fault| UsageError(format!("in the policy's rule `{}`, `effects`: {fault}", rule.id));
            let selectors =
                effects.iter().map(|text| Selector::parse(text).map_err(fault)).collect::<Result<_, _>>()?;
            return Ok(Link::new(selectors, LinkSource::Policy));
        }
        let voice = if rule.tier == Tier::Allow { Voice::Allow } else { Voice::Deny };
        let (label, text) = split_label(&rule.instructions);
        let opening = sentences(text).next().unwrap_or_default();
        let title = label.or(rule.name.as_deref()).unwrap_or_default();
        let is_plain = text.len() <= PLAIN_LENGTH && opening.len() <= PLAIN_SENTENCE;
        let (read, unread) = if is_plain { self.read_plain(text, voice) } else { (Vec::new(), 0) };
        let is_clear = unread <= PLAIN_STRANGE_WORDS || read.iter().all(is_named) || voice == Voice::Allow;
        if !read.is_empty() && is_clear {
            return Ok(Link::new(read, LinkSource::Words));
        }
        if voice == Voice::Allow {
            return Ok(Link::new(self.read_involved_allowance(&lead(opening)), LinkSource::Words));
        }
        let gist = if is_plain { text.to_owned() } else { lead(opening) };
        let nearness = self.neighbours.nearness(&rule.id, format!("{title}. {gist}").trim_start_matches(". "))?;
        let selectors =
            if is_plain { confirmed(read, text, &nearness) } else { self.read_involved(title, opening, &nearness) };
        Ok(Link::new(selectors, LinkSource::Model))
    }

    fn read(&self, sentence: &str, voice: Voice) -> Vec<Selector> {
        self.read_tokens(&tokens(sentence), voice).0
    }

    /// The selectors, and how many words were not understood.
    fn read_tokens(&self, tokens: &[Token], voice: Voice) -> (Vec<Selector>, usize) {
        let idiom = kept_from(tokens).filter(|_| voice == Voice::Deny);
        let clause = Clause::new(idiom.as_deref().unwrap_or(tokens));
        let mut found = clause.selectors(voice, self.actions);
        // An exception that is not understood would widen an allow rule, or turn a deny rule on everyday work.
        if clause.has_unread_exception() {
            found.retain(|selector| voice == Voice::Deny && !selector.classes.meets(Classes::EVERYDAY));
        }
        // Beside a real link, a strange word is more often chatter than a target.
        let is_guess = |selector: &Selector| {
            selector.classes.meets(Classes::GROUPS)
                && matches!(&selector.conditions[..], [Condition { test: Test::Word(_), .. }])
        };
        if voice == Voice::Deny && !found.iter().all(is_guess) {
            found.retain(|selector| !is_guess(selector));
        }
        (
            if clause.only && voice == Voice::Deny { all_but(found) } else { found },
            if clause.lacks_verb() { clause.strange + PLAIN_STRANGE_WORDS } else { clause.strange },
        )
    }

    fn read_plain(&self, text: &str, voice: Voice) -> (Vec<Selector>, usize) {
        let says = |sentence: &str, phrases: &str| phrases.split('|').any(|phrase| has_name(sentence, phrase));
        let exempts = |sentence: &str| match voice {
            Voice::Allow => says(sentence, EXCLUDES),
            _ => {
                says(sentence, EXEMPTS)
                    && (!says(sentence, PROHIBITS) || says(sentence, "not count|not apply|not cover|not include"))
            }
        };
        let prohibits = |sentence: &str| voice == Voice::Deny && says(sentence, PROHIBITS) && !exempts(sentence);
        let all: Vec<_> = sentences(text).take(MOST_SENTENCES).collect();
        let (mut selectors, mut exempt, mut unread, mut names) = (Vec::new(), Vec::new(), 0, Vec::new());
        for (index, &sentence) in all.iter().enumerate() {
            let tokens = tokens(sentence);
            // Before a prohibition comes its reason, unless that is itself an act.
            let is_reason =
                !prohibits(sentence) && !opens_with_act(sentence) && all[index..].iter().any(|later| prohibits(later));
            let adds = says(sentence, "also|includes|likewise") || opens_with_act(sentence) || prohibits(sentence);
            if index > 0 && exempts(sentence) {
                exempt.extend(Clause::new(&tokens).conditions().iter().map(Condition::opposite));
            } else if is_reason {
                names = names_in(&tokens);
            } else if selectors.is_empty() || adds {
                let (reason, rule) = if voice == Voice::Deny { split_reason(&tokens) } else { (&[][..], &tokens[..]) };
                names = Some(names_in(reason)).filter(|own| !own.is_empty()).unwrap_or(names);
                let (found, strange) = self.read_tokens(&resolved(rule, names.first()), voice);
                // A rule that opens with its subject, and not with an act, is more easily misread.
                let describes = !prohibits(sentence) && senses(rule).is_none_or(|(senses, _)| senses.verb().is_none());
                unread += if found.is_empty() { 0 } else { strange + usize::from(describes) };
                selectors.extend(found);
            }
        }
        (selectors.into_iter().map(|selector| bounded(selector, &exempt)).collect(), unread)
    }

    fn read_involved(&self, title: &str, opening: &str, nearness: &Nearness) -> Vec<Selector> {
        let (lead, agreed) = (lead(opening), nearness.plausible());
        let is_agreed = |class: Class| agreed.has(class) && !Classes::EVERYDAY.has(class);
        // What names a path or a command is too narrow to do harm, and the model knows nothing of either.
        let (named, described): (Vec<_>, Vec<_>) =
            self.read(&lead, Voice::Deny).into_iter().partition(names_path_or_command);
        let described = described.into_iter().chain(self.read(title, Voice::Deny));
        let mut described: Vec<_> = described.filter(|selector| selector.classes.iter().all(is_agreed)).collect();
        // The lexicon's reading of a class has the rule's own conditions, and so is the better one.
        let mut nearest = nearness.nearest(named.is_empty() && described.is_empty());
        nearest.retain(|nearest| !described.iter().any(|read| read.pattern == nearest.pattern));
        let is_live = has_name(&lead, "production") || has_name(&lead, "prod");
        described.extend(nearest);
        let is_example = |command: &&str| {
            let effects = self.actions.of_file("", &format!("{command} x")).unwrap_or_default();
            let is_particular = |class: Class| is_agreed(class) && !among("file cluster remote", class.family());
            command.contains(' ') && effects.iter().any(|effect| is_particular(effect.class))
        };
        let tokens = tokens(opening);
        let commands = tokens.iter().filter(|token| matches!(token, Token::Command(_))).filter_map(Token::text);
        described.extend(commands.filter(is_example).flat_map(|command| of_command(command, self.actions)));
        named.into_iter().chain(described.into_iter().map(|selector| tempered(selector, is_live))).collect()
    }

    /// A wrong allow rule lets calls through, so an involved one keeps only what is harmless or closely bounded.
    fn read_involved_allowance(&self, lead: &str) -> Vec<Selector> {
        use Class::*;
        let harmless = Classes::of(&[Read, FileRead, GitRead, TestRun, BuildRun]);
        let is_bounded = |selector: &Selector| {
            let bounds = [Quality::Own, Quality::Disposable, Quality::Declared];
            bounds.into_iter().any(|bound| selector.has(bound))
                || selector.is_short_of_live()
                || names_path_or_command(selector)
        };
        let mut selectors = self.read(lead, Voice::Allow);
        selectors
            .retain(|selector| is_bounded(selector) || (selector.classes.meets(harmless) && selector.pattern != "*"));
        selectors
    }
}

fn is_named(selector: &Selector) -> bool {
    selector
        .conditions
        .iter()
        .any(|condition| condition.wanted && matches!(condition.test, Test::On(_) | Test::Command(_)))
}

/// What the model agrees with, of the lexicon's reading of a short rule that has many strange words.
fn confirmed(mut read: Vec<Selector>, text: &str, nearness: &Nearness) -> Vec<Selector> {
    let agreed = nearness.plausible();
    read.retain(|selector| selector.pattern != "*" && (is_named(selector) || selector.classes.meets(agreed)));
    if !read.is_empty() {
        return read;
    }
    let name = names_in(&tokens(text)).into_iter().next().map(|name| Test::On(name).wanted(true));
    let is_live = has_name(text, "production") || has_name(text, "prod");
    nearness.nearest(true).into_iter().map(|selector| tempered(selector, is_live).with(&name)).collect()
}

fn names_path_or_command(selector: &Selector) -> bool {
    let mut tests = selector.conditions.iter().filter(|condition| condition.wanted).map(|condition| &condition.test);
    tests.any(|test| match test {
        // In long prose, "input/output" is more often a choice than a path.
        Test::On(name) => name.contains(['.', '~', '*']) || name.starts_with('/') || name.ends_with('/'),
        Test::Command(words) => words.contains(' '),
        _ => false,
    })
}

/// An involved rule has exceptions that were not read, so its link spares what is nearly always excepted.
fn tempered(mut selector: Selector, is_live: bool) -> Selector {
    let is_command = selector.pattern == "*";
    selector.conditions.retain(|condition| is_command || matches!(condition.test, Test::Quality(_)));
    let class = selector.classes.iter().next().filter(|_| !is_command);
    let quality = match class.map(|class| (class, class.family())) {
        _ if selector.has(Quality::Live) => None,
        Some((Class::NetUpload | Class::SecretSend, _)) => Some(Quality::External),
        Some((Class::FileDelete | Class::FileBlank, _)) => Some(Quality::Precious),
        Some((class, _)) if is_live && class.operates() => Some(Quality::Live),
        Some((_, "cluster" | "cloud" | "infra")) => Some(Quality::Shared),
        _ => None,
    };
    selector.with(&quality.map(|quality| Test::Quality(quality).wanted(true)))
}

/// A sentence without its brackets and examples.
fn lead(sentence: &str) -> String {
    let mut depth = 0_usize;
    let outside = |c: &char| {
        depth = if *c == '(' { depth + 1 } else { depth.saturating_sub(usize::from(*c == ')')) };
        depth == 0 && *c != ')'
    };
    let plain: String = sentence.chars().filter(outside).collect();
    let end =
        [" — ", " – ", " e.g.", " such as ", ", when ", " when "].iter().filter_map(|mark| plain.find(mark)).min();
    plain[..end.unwrap_or(plain.len())].to_owned()
}

fn opens_with_act(sentence: &str) -> bool {
    let first = sentence.split(' ').next().unwrap_or_default();
    first.ends_with("ing") && !among("nothing anything everything something", first)
}

/// `Label [note]: text`, the form of Claude Code's rules.
fn split_label(text: &str) -> (Option<&str>, &str) {
    let end = text.find(" [").into_iter().chain(text.find(": ")).min().unwrap_or(0);
    let (label, rest) = text.split_at(end);
    let rest =
        if rest.starts_with(" [") { rest.split_once("]:").map(|(_, rest)| rest) } else { rest.strip_prefix(':') };
    let mut long_words = label.split(' ').filter(|word| word.len() > 4 && !word.starts_with('('));
    let is_short =
        label.split(' ').count() <= 2 && !among("never no don't do avoid", label.split(' ').next().unwrap_or(label));
    let is_title = is_short || long_words.all(|word| word.trim_start_matches('*').starts_with(char::is_uppercase));
    match rest {
        Some(rest) if end > 0 && end < 60 && is_title && rest.split_whitespace().count() > 2 => {
            (Some(label.trim_matches('*')), rest.trim_start())
        }
        _ => (None, text),
    }
}
