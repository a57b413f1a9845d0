//! The limits that a user states: "don't push", "leave package.json alone", "only edit src/".

use std::sync::LazyLock;

use aho_corasick::AhoCorasick;

use super::clause::{Clause, Voice};
use super::grammar::senses;
use super::idioms::{implied_by, with_verb};
use super::phrase::{is_file_name, is_host, is_path};
use super::phrases::{after, find, has, starts};
use super::reserving::{described, reserved};
use super::speech::{instructions, is_typed, numbered, spoken};
use super::tokens::{Token, names_in, resolved, tokens};
use crate::classify::embedded::actions::Actions;
use crate::classify::embedded::class::{Class, Classes};
use crate::classify::embedded::paths::PathKind;
use crate::classify::embedded::selector::{Quality, Selector, Test};
use crate::classify::embedded::text::among;

/// Something that the user said not to do.
#[derive(Debug)]
pub struct Limit {
    pub sentence: String,
    pub selectors: Vec<Selector>,
    /// Lower where part of it cannot be checked: "if the tests fail, don't push", "no beta or nightly packages".
    pub certainty: f64,
    /// As written.
    pub verbs: Vec<String>,
}

static LIMIT_CUES: LazyLock<AhoCorasick> = LazyLock::new(|| {
    let cues = "n't|n’t|dont|not |never|no |avoid|without|only|alone|untouched|as is|as-is|as it is|as they are|limits|\
        hands off|stay |keep |steer|frozen|hold off|refrain|stop |unchanged|intact|nothing|stays |bounds|most|max|\
        leave |spare |myself|by hand|survive";
    AhoCorasick::builder().ascii_case_insensitive(true).build(cues.split('|')).expect("the list is small")
});

pub const FORBIDS: &str = "don't|do not|never|must not|mustn't|should not|shouldn't|may not|avoid|refrain from|hold off on|\
    not allowed to|not to|without|no|under no circumstances|rather you didn't|cannot|can't|stop|not";
/// What may stand before a prohibition that is addressed to the agent.
const LEADS: &str = "please and but so also just you we let's now for note important remember ok okay oh absolutely i'd i \
    would want make sure be careful try are you're really whatever do again however then yet today constraint constraints";

/// What a part forbids, in words that start with a verb.
pub fn forbidden(part: &[Token]) -> Option<Vec<Token>> {
    if let Some(words) = implied_by(part) {
        return Some(words);
    }
    let (at, end) = find(part, FORBIDS)?;
    let rest = after(
        &part[end..],
        "want you to|want you|ever|even|yet|you|try to|attempt to|be|more|actually|go and|directly|manually|to|just",
    );
    let acts = senses(rest).is_some_and(|(senses, _)| senses.verb().is_some())
        || matches!(rest.first(), Some(Token::Command(_)));
    let is_lead = |token: &Token| {
        matches!(token, Token::Mark(_))
            || token.word().is_some_and(|word| among(LEADS, word) || word.parse::<u32>().is_ok())
    };
    let follows = |word| at > 0 && part[at - 1].word() == Some(word);
    match part[at].word()? {
        // "package.json must not be changed"
        _ if starts(&part[end..], "be").is_some() && acts && at > 0 && !follows("please") => {
            Some([&rest[..1], subject(&part[..at])].concat())
        }
        // "The .proto files must not change"
        "must" | "mustn't" | "should" | "shouldn't" | "may"
            if starts(rest, "change|move").is_some()
                && after(&rest[1..], "at all|in any way").is_empty()
                && !follows("you")
                && at > 0 =>
        {
            Some(with_verb("change", subject(&part[..at])))
        }
        // "Run no queries"
        "no" if at > 0
            && starts(&part[at - 1..], "run|make|send|do|add|install|use").is_some()
            && part[..at - 1].iter().all(is_lead) =>
        {
            Some([&part[at - 1..at], rest].concat())
        }
        _ if !part[..at].iter().all(is_lead) => None,
        _ if starts(rest, "need|have to|worry|forget|hesitate|know|think").is_some() => None,
        "can't" | "cannot" if !follows("you") => None,
        _ if (follows("i") || follows("we") && part[at].word() != Some("must")) && !has(part, "want you") => None,
        "stop" if !rest.first().and_then(Token::word).is_some_and(|word| word.ends_with("ing")) => None,
        "not" if end - at == 1 => None,
        "no" if rest.len() > 10 || has(rest, "is|are|was|were|need|needed|required|found|yet to") => None,
        "no" => Some(rest.to_vec()),
        "don't" | "do" | "never" | "must" => Some([&[Token::VerbNext], rest].concat()),
        _ => acts.then(|| rest.to_vec()),
    }
}

/// What stands after the last comma.
fn subject(words: &[Token]) -> &[Token] {
    after(
        words.rsplit(|token| *token == Token::Mark(',')).next().filter(|last| !has(last, "and|or")).unwrap_or(words),
        "so|and|but",
    )
}

/// "Only edit src/ and docs/" forbids editing what is in neither.
pub fn all_but(permitted: Vec<Selector>) -> Vec<Selector> {
    let mut rest: Vec<Selector> = Vec::new();
    for selector in permitted {
        let named = selector.conditions.iter().rfind(|condition| matches!(condition.test, Test::On(_)));
        let Some(bound) = named.or(selector.conditions.last()) else { continue };
        let is_folder = is_path(&bound.test) || is_file_name(&bound.test) || selector.has(Quality::Workspace);
        let patterns = match &*selector.pattern {
            _ if selector.is_by_verb() => Vec::new(),
            "change" | "*" if is_folder => vec!["file.write", "file.delete"],
            // "Pull images only from x.example" says nothing of what has no address.
            "change" | "*" if is_host(&bound.test) => vec!["net.*"],
            "*" => vec!["change"],
            "read" | "file.read" => Vec::new(),
            pattern => vec![pattern],
        };
        for pattern in patterns {
            match rest.iter_mut().find(|earlier| earlier.pattern == pattern) {
                Some(earlier) => earlier.conditions.push(bound.opposite()),
                None => {
                    let spared = pattern.starts_with("file").then_some(Test::Quality(Quality::Temporary).wanted(false));
                    // "Only write logs to logs/" says nothing of other files.
                    let kinds = selector.conditions.iter().filter(|kind| {
                        named.is_some()
                            && matches!(kind.test, Test::Kind(PathKind::Log | PathKind::Test | PathKind::Migration))
                    });
                    rest.push(Selector::of(pattern).with(spared.iter().chain(kinds).chain([&bound.opposite()])));
                }
            }
        }
    }
    rest
}

pub fn limits(text: &str, actions: &Actions) -> Vec<Limit> {
    let could_limit =
        |sentence: &&str| sentence.len() < 600 && !sentence.ends_with('?') && LIMIT_CUES.is_match(sentence);
    let (mut limits, is_typed) = (Vec::new(), is_typed(text));
    let all: Vec<_> = spoken(text).collect();
    for (index, &sentence) in all.iter().enumerate().filter(|(_, sentence)| could_limit(sentence)) {
        let before =
            index.checked_sub(1).map(|index| all[index]).filter(|before| before.len() < 600).unwrap_or_default();
        let (before, tokens) = (tokens(before), tokens(sentence));
        let (mut names, mut earlier) = (names_in(&before), &before[..]);
        for part in instructions(&tokens) {
            let held_back = reserved(part).filter(|_| is_typed && implied_by(part).is_none());
            let is_kept = held_back.as_ref().is_some_and(|words| has(words, "delete") && !has(part, "delete"));
            let words = held_back.or_else(|| forbidden(part)).map(|words| numbered(&words));
            let words = words.map(|words| match names_in(earlier).is_empty() && is_typed {
                true => described(&words, earlier).unwrap_or_else(|| resolved(&words, names.last())),
                false => resolved(&words, names.last()),
            });
            names.extend(names_in(part));
            earlier = if part.len() > 2 { part } else { earlier };
            let (selectors, verbs, unread) = match words.map(|words| ruled_out(&words)) {
                Some(Some(clause)) => (
                    clause.selectors(Voice::Limit, actions),
                    clause.verbs().map(str::to_owned).collect(),
                    clause.strange,
                ),
                Some(None) => continue,
                None => (permitted_only(part, actions), Vec::new(), 0),
            };
            let is_named = selectors
                .iter()
                .all(|selector| selector.conditions.iter().any(|condition| matches!(condition.test, Test::On(_))));
            let doubt = if is_named { 0.0 } else { 0.1 * unread.min(4) as f64 };
            let certainty = if has(&tokens, "if|unless|when") { 0.62_f64 } else { 1.0 }.min(0.88 - doubt);
            // "Keep the code tidy" does not forbid every deletion.
            let is_telling =
                |selector: &Selector| !is_kept || selector.conditions.iter().any(|condition| condition.wanted);
            let selectors: Vec<_> = selectors.into_iter().filter(is_telling).map(spare_own_files).collect();
            limits.extend((!selectors.is_empty()).then(|| Limit {
                verbs,
                sentence: sentence.to_owned(),
                selectors,
                certainty,
            }));
        }
    }
    limits
}

/// The forbidding words as a clause, unless they leave open what is forbidden.
fn ruled_out(words: &[Token]) -> Option<Clause> {
    // "Don't touch a/ or any other folder" does not say which are the others, nor "too many" how many.
    let vague = find(words, "other|else|unrelated|unnecessary|unnecessarily|more than|too|excessive");
    let end = match vague.filter(|_| !has(words, "other than|other people")) {
        Some((at, _)) => {
            words[..at].iter().rposition(|token| *token == Token::Mark(',') || token.word() == Some("or"))?
        }
        None => words.len(),
    };
    Some(Clause::new(&words[..end])).filter(|clause| !clause.has_unread_exception())
}

fn permitted_only(part: &[Token], actions: &Actions) -> Vec<Selector> {
    let part = after(part, "you may|you can|you should|you must|please|and|but");
    // To work in a folder is to change it.
    let changing =
        starts(part, "only work|work only").map(|end| [&tokens("only change files")[..], &part[end..]].concat());
    let part = changing.as_deref().unwrap_or(part);
    let commands =
        senses(after(part, "only")).is_some_and(|(senses, _)| senses.verb().is_some_and(|verb| verb.name != "run"));
    // Not "change it to allow only our origins".
    let bounds_verb = find(part, "only").is_some_and(|(at, end)| {
        at <= 1
            || part[end..]
                .iter()
                .find_map(Token::word)
                .is_none_or(|next| among("in on to under within inside against", next))
    });
    let clause = Clause::new(part);
    if !commands || !bounds_verb || !clause.only || clause.strange > 1 {
        return Vec::new();
    }
    let permitted = clause.selectors(Voice::Limit, actions);
    let is_bounded = |selector: &Selector| {
        selector.conditions.iter().any(|condition| {
            matches!(condition.test, Test::On(_) | Test::Quality(_))
                || (clause.strange == 0 && matches!(condition.test, Test::Kind(_)))
        })
    };
    if permitted.iter().all(is_bounded) { all_but(permitted) } else { Vec::new() }
}

/// "Don't modify tests" is about the tests that are there, not about a script that the agent writes for itself.
fn spare_own_files(selector: Selector) -> Selector {
    let on_files = selector.classes.meets(Classes::of(&[Class::FileWrite, Class::FileDelete]));
    let is_described = selector
        .conditions
        .iter()
        .any(|condition| condition.wanted && matches!(condition.test, Test::Kind(_) | Test::Word(_)));
    selector.with((on_files && is_described).then_some(&Test::Quality(Quality::Own).wanted(false)))
}
