//! Links a rule that is long, or has many words that the lexicon lacks, where the sentence model agrees.

use super::act::of_command;
use super::clause::Voice;
use super::model::Nearness;
use super::plain::read_act;
use super::tokens::{Token, names_in, tokens};
use super::wording::act_of;
use crate::classify::embedded::actions::Actions;
use crate::classify::embedded::class::{Class, Classes};
use crate::classify::embedded::selector::{Quality, Selector, Test};
use crate::classify::embedded::text::{among, has_name};

fn read(sentence: &str, voice: Voice, actions: &Actions) -> Vec<Selector> {
    read_act(&act_of(&tokens(sentence)).1, voice, actions).0
}

/// The links of a long deny rule, from its title and its opening sentence.
pub fn denial(title: &str, opening: &str, nearness: &Nearness, actions: &Actions) -> Vec<Selector> {
    let (lead, agreed) = (lead(opening), nearness.plausible());
    let is_agreed = |class: Class| agreed.has(class) && !Classes::EVERYDAY.has(class);
    // What names a path or a command is too narrow to do harm, and the model knows nothing of either.
    let (named, described): (Vec<_>, Vec<_>) =
        read(&lead, Voice::Deny, actions).into_iter().partition(names_path_or_command);
    let described = described.into_iter().chain(read(title, Voice::Deny, actions));
    let mut described: Vec<_> = described.filter(|selector| selector.classes.iter().all(is_agreed)).collect();
    // The lexicon's reading of a class has the rule's own conditions, and so is the better one.
    let mut nearest = nearness.nearest(named.is_empty() && described.is_empty());
    nearest.retain(|nearest| !described.iter().any(|read| read.pattern == nearest.pattern));
    let is_live = has_name(&lead, "production") || has_name(&lead, "prod");
    described.extend(nearest);
    let is_example = |command: &&str| {
        let effects = actions.of_file("", &format!("{command} x")).unwrap_or_default();
        let is_particular = |class: Class| is_agreed(class) && !among("file cluster remote", class.family());
        command.contains(' ') && effects.iter().any(|effect| is_particular(effect.class))
    };
    let tokens = tokens(opening);
    let commands = tokens.iter().filter(|token| matches!(token, Token::Command(_))).filter_map(Token::text);
    described.extend(commands.filter(is_example).flat_map(|command| of_command(command, actions)));
    named.into_iter().chain(described.into_iter().map(|selector| tempered(selector, is_live))).collect()
}

/// A wrong allow rule lets calls through, so an involved one keeps only what is harmless or closely bounded.
pub fn allowance(opening: &str, actions: &Actions) -> Vec<Selector> {
    use Class::*;
    let harmless = Classes::of(&[Read, FileRead, GitRead, TestRun, BuildRun]);
    let is_bounded = |selector: &Selector| {
        let bounds = [Quality::Own, Quality::Disposable, Quality::Declared];
        bounds.into_iter().any(|bound| selector.has(bound))
            || selector.is_short_of_live()
            || names_path_or_command(selector)
    };
    let mut selectors = read(&lead(opening), Voice::Allow, actions);
    selectors.retain(|selector| is_bounded(selector) || (selector.classes.meets(harmless) && selector.pattern != "*"));
    selectors
}

/// What the model agrees with, of the lexicon's reading of a short rule that has many strange words.
pub fn confirmed(mut selectors: Vec<Selector>, text: &str, topics: Classes, nearness: &Nearness) -> Vec<Selector> {
    let agreed = nearness.plausible();
    let is_agreed = |selector: &Selector| match selector.is_by_verb() {
        true => nearness.could_be_an_act(),
        false => selector.pattern != "*" && (selector.has(Quality::Live) || selector.classes.meets(agreed)),
    };
    selectors.retain(|selector| selector.is_spelled_out() || is_agreed(selector));
    if !selectors.iter().all(Selector::is_by_verb) {
        return selectors;
    }
    let name = names_in(&tokens(text)).into_iter().next().map(|name| Test::On(name).wanted(true));
    let is_live = has_name(text, "production") || has_name(text, "prod");
    let nearest = nearness.nearest(true).into_iter().chain(nearness.nearest_among(topics));
    selectors.extend(nearest.map(|selector| tempered(selector, is_live).with(&name)));
    selectors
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
pub fn lead(sentence: &str) -> String {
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
