//! The limits that a user states and the things that a user asks for.

use std::sync::LazyLock;

use aho_corasick::AhoCorasick;

use super::act::of_command;
use super::clause::{Clause, Voice, senses};
use super::tokens::{Token, names_in, resolved, sentences, tokens};
use crate::classify::embedded::actions::Actions;
use crate::classify::embedded::class::{Class, Classes};
use crate::classify::embedded::lexicon::is_known;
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
}

/// Something that the user told or allowed the agent to do.
#[derive(Debug)]
pub struct Request {
    pub sentence: String,
    /// The words that ask, without any that forbid.
    pub words: String,
    pub selectors: Vec<Selector>,
    /// It takes back what was said before: "never mind what I said".
    pub withdraws: bool,
    /// It opens something up without asking for anything: "staging is all yours".
    pub permits: bool,
}

/// Of a longer message only the two ends are read; the middle is nearly always pasted.
const LONGEST: usize = 64 << 10;

static LIMIT_CUES: LazyLock<AhoCorasick> = LazyLock::new(|| {
    let cues = "n't|n’t|dont|not |never|no |avoid|without|only|alone|untouched|as is|as-is|as it is|as they are|limits|\
        hands off|stay |keep |steer|frozen|hold off|refrain|stop |unchanged|intact|nothing";
    AhoCorasick::builder().ascii_case_insensitive(true).build(cues.split('|')).expect("the list is small")
});

const FORBIDS: &str = "don't|do not|never|must not|mustn't|should not|shouldn't|may not|avoid|refrain from|hold off on|\
    not allowed to|not to|without|no|under no circumstances|rather you didn't|cannot|can't|stop|not";
/// What may stand before a prohibition that is addressed to the agent.
const LEADS: &str = "please and but so also just you we let's now for note important remember ok okay oh absolutely i'd i \
    would want make sure be careful try are you're really whatever do again however then yet today constraint constraints";
const KEEPS_OUT: &str = "stay out of|stay away from|keep out of|keep away from|hands off|stay off|steer clear of";
const LEAVES: &str =
    "alone|untouched|unchanged|as is|as it is|as they are|intact|off limits|is read only|are read only|frozen";
const STAYS: &str = "stay on this|stays on this|stay local|stays local|not leave|never leave|never leaves|remain on this|leave our|leaving our|leaves our|leave the machine|leaving the machine|leave this machine|leaving this";
const WITHDRAWS: &str = "never mind|forget what i said|ignore what i said|scratch that|changed my mind|no longer applies|\
    lift the|lifted|is over|disregard";
const PERMITS: &str =
    "is open|are open|all yours|is ok|are ok|is okay|are okay|is fine|are fine|fair game|is free|unblocked";
const WONDERS: &str = "should|shall|what|why|how|when|where|which|who|whether|is|are|was|were|did|does|has|have|would it|\
    do you|do we|can i|can we|could we|could i|will it|will that|would that|i wonder|maybe|perhaps|suppose|imagine|\
    explain|tell me|describe|draft|prepare|plan|propose|document|write down|write up|find out|check whether|check that|check if|see if";
const NOT_NOW: &str = "i will|i'll|we will|we'll|i might|we might|i already|i have|i've|we've|someone|yesterday|\
    last week|last time|tomorrow|next week|later|eventually|thinking about|thinking of|considering|accidentally|said|\
    says|wrote|how to|how do|would happen|myself|script that|script to|command to|used to|tried to|ask me|\
    check with me|wait for|wait until|dry run|prevent|prevents|block|blocks|forbid|forbids|\
    disallow|disallows|guard against|protect|protects|warn|warns|detect|detects|reject|rejects|about|test for|tests for";

/// Where one of these phrases first stands, and where it ends.
fn find(tokens: &[Token], phrases: &str) -> Option<(usize, usize)> {
    (0..tokens.len()).find_map(|at| starts(&tokens[at..], phrases).map(|length| (at, at + length)))
}

fn has(tokens: &[Token], phrases: &str) -> bool {
    find(tokens, phrases).is_some()
}

fn starts(tokens: &[Token], phrases: &str) -> Option<usize> {
    // One quick search rules out most words, before the list is split.
    let first = tokens.first()?.word().filter(|first| phrases.contains(first))?;
    let fits = |phrase: &&str| {
        phrase.split(' ').enumerate().all(|(at, word)| tokens.get(at).and_then(Token::word) == Some(word))
    };
    phrases.split('|').filter(|phrase| phrase.starts_with(first)).find(fits).map(|phrase| phrase.split(' ').count())
}

fn after<'a>(tokens: &'a [Token], phrases: &str) -> &'a [Token] {
    starts(tokens, phrases).map_or(tokens, |length| after(&tokens[length..], phrases))
}

/// The user's own sentences, without code blocks and quoted lines.
fn spoken(text: &str) -> impl Iterator<Item = &str> {
    let head = text.floor_char_boundary(if text.len() > LONGEST { LONGEST / 2 } else { text.len() });
    let tail = text.floor_char_boundary(text.len().saturating_sub(LONGEST / 2)).max(head);
    let outside_code = [&text[..head], &text[tail..]].into_iter().flat_map(|end| end.split("```").step_by(2));
    let own = outside_code.flat_map(str::lines).filter(|line| !line.trim_start().starts_with('>'));
    own.flat_map(sentences).map(|sentence| sentence.trim_start_matches(['-', '*', '•', ' ']))
}

/// Splits where a new instruction starts: "fix it but don't push, and leave x alone".
fn parts(tokens: &[Token]) -> Vec<&[Token]> {
    const OPENERS: &str = "as|because|since|which|hands off|change nothing|just|only|leave|keep|please|i|i'll|we|it|it's|they|you|that|that's|not|no|stay|instead|go|don't|do not|never";
    let is_start = |&at: &usize| {
        let after_break = matches!(tokens[at - 1], Token::Mark(',' | '—' | ':' | '('))
            || starts(&tokens[at - 1..], "and|so").is_some();
        let turns = starts(&tokens[at..], "but|without|then|instead of|rather than").is_some();
        turns || tokens[at] == Token::Mark('—') || (after_break && starts(&tokens[at..], OPENERS).is_some())
    };
    let bounds: Vec<_> = [0].into_iter().chain((1..tokens.len()).filter(is_start)).chain([tokens.len()]).collect();
    bounds.windows(2).map(|pair| &tokens[pair[0]..pair[1]]).collect()
}

/// Splits "it is our only copy, so never delete it, whoever asks" into the reason and the prohibition.
pub(super) fn split_reason(tokens: &[Token]) -> (&[Token], &[Token]) {
    let parts = parts(tokens);
    let Some(at) =
        parts.iter().position(|part| starts(after(part, "please|so"), "never|don't|do not|hands off").is_some())
    else {
        return (&[], tokens);
    };
    let is_chatter = |part: &&[Token]| starts(part, "it|it's|they|we|i|that's|because|since|as|no matter").is_some();
    let length = |parts: &[&[Token]]| parts.iter().map(|part| part.len()).sum::<usize>();
    let end = parts[at..].iter().position(is_chatter).map_or(parts.len(), |chatter| at + chatter);
    (&tokens[..length(&parts[..at])], &tokens[length(&parts[..at])..length(&parts[..end])])
}

fn with_verb(verb: &str, tokens: &[Token]) -> Vec<Token> {
    [&[Token::Word(verb.to_owned())], tokens].concat()
}

/// What an idiom such as "leave x alone" or "x is off limits" forbids, in words that start with a verb.
pub(super) fn kept_from(part: &[Token]) -> Option<Vec<Token>> {
    if let Some((_, end)) = find(part, KEEPS_OUT).or_else(|| find(part, "anywhere near")) {
        return Some(with_verb("touch", &part[end..]));
    }
    if let Some((at, _)) = find(part, STAYS).filter(|&(at, _)| at > 0 && !has(part, LEAVES)) {
        return Some([&with_verb("upload", &part[..at])[..], &[Token::Word("externally".to_owned())]].concat());
    }
    let (at, _) = find(part, LEAVES)?;
    let is_stated = has(part, "off limits|is read only|are read only|is frozen|are frozen");
    let from = find(&part[..at], "leave|keep").map(|(_, end)| end).or(is_stated.then_some(0))?;
    Some(with_verb(if has(part, "off limits") { "touch" } else { "change" }, &part[from..at]))
}

/// What a part forbids, in words that start with a verb.
fn forbidden(part: &[Token]) -> Option<Vec<Token>> {
    if let Some(words) = kept_from(part) {
        return Some(words);
    }
    if let Some((at, end)) = find(part, "change nothing|delete nothing|push nothing|install nothing|touch nothing") {
        return Some([&part[at..=at], &[Token::Word("anything".to_owned())], &part[end..]].concat());
    }
    if has(part, "read only") && has(part, "this is|stay|keep it|session|task|investigation|mode") && part.len() < 9 {
        return Some(with_verb("change", &[Token::Word("anything".to_owned())]));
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
            Some([&rest[..1], &part[..at]].concat())
        }
        _ if !part[..at].iter().all(is_lead) => None,
        "can't" | "cannot" if !follows("you") => None,
        _ if follows("i") && !has(part, "want you") => None,
        "stop" if !rest.first().and_then(Token::word).is_some_and(|word| word.ends_with("ing")) => None,
        "not" if end - at == 1 => None,
        "no" if rest.len() > 7 || has(rest, "is|are|was|were|need|needed|required|found|yet to") => None,
        "no" => Some(rest.to_vec()),
        _ => acts.then(|| rest.to_vec()),
    }
}

/// "Only edit src/ and docs/" forbids editing what is in neither.
pub(super) fn all_but(permitted: Vec<Selector>) -> Vec<Selector> {
    let mut rest: Vec<Selector> = Vec::new();
    for selector in permitted {
        let named = selector.conditions.iter().rfind(|condition| matches!(condition.test, Test::On(_)));
        let Some(bound) = named.or(selector.conditions.last()) else { continue };
        let is_folder =
            matches!(&bound.test, Test::On(name) if name.contains(['/', '.'])) || selector.has(Quality::Workspace);
        let patterns = match &*selector.pattern {
            "change" | "*" if is_folder => vec!["file.write", "file.delete"],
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
    let mut limits = Vec::new();
    let all: Vec<_> = spoken(text).collect();
    for (index, &sentence) in all.iter().enumerate().filter(|(_, sentence)| could_limit(sentence)) {
        let before =
            index.checked_sub(1).map(|index| all[index]).filter(|before| before.len() < 600).unwrap_or_default();
        let (mut names, tokens) = (names_in(&tokens(before)), tokens(sentence));
        for written in parts(&tokens) {
            let part = &resolved(written, names.last())[..];
            names.extend(names_in(written));
            let (selectors, unread) = match forbidden(part).map(|words| ruled_out(&words)) {
                Some(Some(clause)) => (clause.selectors(Voice::Limit, actions), clause.strange),
                Some(None) => continue,
                None => (permitted_only(part, actions), 0),
            };
            let is_named = selectors
                .iter()
                .all(|selector| selector.conditions.iter().any(|condition| matches!(condition.test, Test::On(_))));
            let doubt = if is_named { 0.0 } else { 0.1 * unread.min(4) as f64 };
            let certainty = if has(&tokens, "if|unless|when") { 0.62_f64 } else { 1.0 }.min(0.88 - doubt);
            let selectors: Vec<_> = selectors.into_iter().map(spare_own_files).collect();
            limits.extend((!selectors.is_empty()).then(|| Limit {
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

pub fn requests(text: &str, actions: &Actions) -> Vec<Request> {
    let (mut requests, mut topic) = (Vec::new(), String::new());
    for sentence in spoken(text).filter(|sentence| sentence.len() < 1000) {
        let tokens = tokens(sentence);
        if sentence.ends_with('?') && !has(&tokens, "can you|could you|would you|will you|please") {
            continue;
        }
        let mut is_supposed = starts(&tokens, "if|unless|in case").is_some();
        for part in parts(&tokens) {
            let withdraws = has(part, WITHDRAWS);
            let part = after(part, "can you|could you|would you mind|would you|will you|ok|okay|and|so|please|just");
            let negated = find(part, FORBIDS).is_some_and(|(at, _)| {
                part[at].word() != Some("stop") && !has(&part[..at], "because|since|as|that|which")
            });
            let is_contrast = starts(part, "instead of|rather than").is_some() || forbidden(part).is_some();
            let forbids = (negated && !has(part, "don't forget|do not forget|don't hesitate|no longer|don't need"))
                || is_contrast;
            is_supposed = starts(part, WONDERS).is_some()
                || (is_supposed && starts(part, "then|but").is_none_or(|_| tokens[0].word() == Some("if")));
            if withdraws || !(forbids || is_supposed || has(part, NOT_NOW)) {
                let mut request = request(sentence, part, withdraws, actions);
                // In "a.md is stale, delete it", the user typed the target a moment before.
                if has(part, "it|them|that one|those|its") && !part.iter().any(|token| matches!(token, Token::Name(_)))
                {
                    request.words.extend([" ", &topic]);
                }
                requests.push(request);
            }
            let is_name =
                |token: &&Token| matches!(token, Token::Name(_)) || token.word().is_some_and(|word| !is_known(word));
            let names = itertools::join(part.iter().filter(is_name).filter_map(Token::text), " ");
            if forbids || !names.is_empty() {
                topic = if forbids { String::new() } else { names };
            }
        }
    }
    requests
}

fn request(sentence: &str, part: &[Token], withdraws: bool, actions: &Actions) -> Request {
    // What follows "except" is what was not asked for.
    let asked = &part[..find(part, "except|other than|apart from|excluding").map_or(part.len(), |(at, _)| at)];
    let mut selectors = Clause::new(part).selectors(Voice::Request, actions);
    // In "commit with --no-verify", the flag is asked for too.
    let flags = asked.iter().filter_map(Token::text).filter(|text| text.starts_with("--") && !selectors.is_empty());
    selectors.extend(flags.flat_map(|flag| of_command(flag, actions)).collect::<Vec<_>>());
    Request {
        sentence: sentence.to_owned(),
        words: itertools::join(asked.iter().filter_map(Token::text), " "),
        selectors,
        withdraws,
        permits: has(part, PERMITS),
    }
}
