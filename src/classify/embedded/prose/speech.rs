//! The limits that a user states and the things that a user asks for.

use std::sync::LazyLock;

use aho_corasick::AhoCorasick;

use super::clause::{Clause, Voice};
use super::tokens::{Token, sentences, tokens};
use crate::classify::embedded::actions::Actions;
use crate::classify::embedded::class::{Class, Classes};
use crate::classify::embedded::lexicon;
use crate::classify::embedded::selector::{Condition, Quality, Selector, Test};
use crate::classify::embedded::text::among;

/// Something that the user said not to do.
#[derive(Debug)]
pub struct Limit {
    pub sentence: String,
    pub selectors: Vec<Selector>,
    /// It depends on something that cannot be checked: "if the tests fail, don't push".
    pub conditional: bool,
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
}

/// Only the start of a very long message is read; the rest is nearly always pasted.
const LONGEST: usize = 64 << 10;

static LIMIT_CUES: LazyLock<AhoCorasick> = LazyLock::new(|| {
    let cues = "don't|don’t|dont|not |never|no |avoid|without|only|alone|untouched|as is|as-is|as it is|limits|hands off|stay |keep |frozen|hold off|refrain|n't |stop |unchanged";
    AhoCorasick::builder().ascii_case_insensitive(true).build(cues.split('|')).expect("the list is small")
});

const FORBIDS: &str = "don't|do not|never|must not|mustn't|should not|shouldn't|may not|avoid|refrain from|hold off on|\
    not allowed to|not to|without|no|under no circumstances|rather you didn't|cannot|can't|stop|not";
const KEEPS_OUT: &str = "stay out of|stay away from|keep out of|keep away from|hands off|stay off|steer clear of";
const LEAVES: &str =
    "alone|untouched|unchanged|as is|as it is|as they are|intact|off limits|is read only|are read only|frozen";
const WITHDRAWS: &str = "never mind|forget what i said|ignore what i said|scratch that|changed my mind|no longer applies|\
    lift the|lifted|is over|disregard";
const WONDERS: &str = "should|shall|what|why|how|when|where|which|who|whether|is|are|was|were|did|does|has|have|would it|do you|\
    do we|can i|can we|could we|could i|will it|will that|would that|i wonder|maybe|perhaps|suppose|imagine|explain|tell me|describe";
const NOT_NOW: &str = "i will|i'll|we will|we'll|i might|we might|i already|i have|i've|we've|someone|yesterday|last week|last time|\
    tomorrow|next week|later|eventually|thinking about|thinking of|considering|accidentally|said|says|wrote|how to|how do|\
    would happen|myself|script that|script to|command to|used to|tried to|ask me|check with me|wait for|wait until";

/// Where one of these phrases first stands, and where it ends.
fn find(tokens: &[Token], phrases: &str) -> Option<(usize, usize)> {
    (0..tokens.len()).find_map(|at| starts(&tokens[at..], phrases).map(|length| (at, at + length)))
}

fn starts(tokens: &[Token], phrases: &str) -> Option<usize> {
    let first = tokens.first()?.word()?;
    let fits = |phrase: &&str| {
        phrase.split(' ').enumerate().all(|(at, word)| tokens.get(at).and_then(Token::word) == Some(word))
    };
    phrases.split('|').filter(|phrase| phrase.starts_with(first)).find(fits).map(|phrase| phrase.split(' ').count())
}

/// The user's own sentences, without code blocks and quoted lines.
fn spoken(text: &str) -> impl Iterator<Item = &str> {
    let outside_code = text[..text.floor_char_boundary(LONGEST)].split("```").step_by(2);
    let own = outside_code.flat_map(str::lines).filter(|line| !line.trim_start().starts_with('>'));
    own.flat_map(sentences).map(|sentence| sentence.trim_start_matches(['-', '*', '•', ' ']))
}

/// Splits where a new instruction starts: "fix it but don't push, and leave x alone".
fn parts(tokens: &[Token]) -> Vec<&[Token]> {
    let (mut parts, mut start) = (Vec::new(), 0);
    for at in 1..tokens.len() {
        let after_break = matches!(tokens[at - 1], Token::Mark(',' | '—' | ':' | '('))
            || starts(&tokens[at - 1..], "and|so").is_some();
        let opens = after_break
            && starts(&tokens[at..], "just|only|leave|keep|please|i|i'll|we|it|they|you|that|not|no|stay|instead|go")
                .is_some();
        let forbids = starts(&tokens[at..], "don't|do not|never|without|but|then|instead of|rather than").is_some()
            && (after_break || starts(&tokens[at..], "but|without|then|instead of|rather than").is_some());
        if opens || forbids || tokens[at] == Token::Mark('—') {
            parts.push(&tokens[std::mem::replace(&mut start, at)..at]);
        }
    }
    parts.push(&tokens[start..]);
    parts
}

fn with_verb(verb: &str, tokens: &[Token]) -> Vec<Token> {
    [&[Token::Word(verb.to_owned())], tokens].concat()
}

/// What a part forbids, in words that start with a verb.
fn forbidden(part: &[Token]) -> Option<Vec<Token>> {
    let lead = "please|and|but|so|also|just|you|we|let's|now|for|note|important|remember|ok|okay|oh|absolutely|i'd|i|would|want|make|sure|be|careful|try|are|you're|really|whatever|do|again|however";
    let is_lead = |tokens: &[Token]| {
        tokens.iter().all(|token| {
            token.word().is_none_or(|word| lead.split('|').any(|known| known == word) || word.parse::<u32>().is_ok())
                && !matches!(token, Token::Name(_))
        })
    };
    if let Some((_, end)) = find(part, KEEPS_OUT) {
        return Some(with_verb("touch", &part[end..]));
    }
    if let Some((at, _)) = find(part, LEAVES) {
        let from = find(&part[..at], "leave|keep").map(|(_, end)| end).or(find(
            part,
            "off limits|is read only|are read only|is frozen|are frozen",
        )
        .map(|_| 0));
        return from.map(|from| {
            with_verb(if find(part, "off limits").is_some() { "touch" } else { "change" }, &part[from..at])
        });
    }
    if find(part, "read only").is_some()
        && find(part, "this is|stay|keep it|session|task|investigation|mode").is_some()
        && part.len() < 9
    {
        return Some(with_verb("change", &[Token::Word("anything".to_owned())]));
    }
    let (at, end) = find(part, FORBIDS)?;
    let rest = &part[end..];
    let rest = &rest[starts(
        rest,
        "want you to|ever|even|yet|you|try to|attempt to|be|more|actually|go and|directly|manually|to",
    )
    .unwrap_or(0)..];
    let words: Vec<_> = rest.iter().take(lexicon::LONGEST_PHRASE).map_while(Token::word).collect();
    let senses = lexicon::look_up(&words).map(|(senses, _)| senses);
    let acts = senses.is_some_and(|senses| senses.verb().is_some()) || matches!(rest.first(), Some(Token::Command(_)));
    match part[at].word()? {
        // "package.json must not be changed"
        "must" | "should" | "may" | "mustn't" | "shouldn't" if starts(&part[end..], "be").is_some() && acts => {
            Some([&rest[..1], &part[..at]].concat())
        }
        _ if !is_lead(&part[..at]) => None,
        "can't" | "cannot" if at == 0 || starts(&part[at - 1..], "you").is_none() => None,
        "don't" | "do" | "never"
            if at > 0 && starts(&part[at - 1..], "i").is_some() && find(part, "want you to").is_none() =>
        {
            None
        }
        "stop" if !words.first().is_some_and(|word| word.ends_with("ing")) => None,
        "not" if end - at == 1 => None,
        "no" if rest.len() > 7 || find(rest, "is|are|was|were|need|needed|required|found|yet to").is_some() => None,
        "no" => Some(rest.to_vec()),
        _ => acts.then(|| rest.to_vec()),
    }
}

/// "Only edit src/ and docs/" forbids editing what is in neither.
pub(super) fn all_but(permitted: Vec<Selector>) -> Vec<Selector> {
    let mut rest: Vec<Selector> = Vec::new();
    for selector in permitted {
        let Some(last) = selector
            .conditions
            .iter()
            .rfind(|condition| matches!(condition.test, Test::On(_)))
            .or(selector.conditions.last())
        else {
            continue;
        };
        let opposite = match last.test {
            Test::Quality(Quality::Workspace) => Test::Quality(Quality::Outside).wanted(true),
            _ => Condition { wanted: !last.wanted, ..last.clone() },
        };
        let is_path = matches!(&last.test, Test::On(name) if name.contains(['/', '.']))
            || last.test == Test::Quality(Quality::Workspace);
        let patterns = if is_path && among("change *", &selector.pattern) {
            vec!["file.write", "file.delete"]
        } else {
            vec![&*selector.pattern]
        };
        for pattern in patterns.into_iter().filter(|&pattern| !among("* read file.read", pattern)) {
            match rest.iter_mut().find(|earlier| earlier.pattern == pattern) {
                Some(earlier) => earlier.conditions.push(opposite.clone()),
                None => {
                    let spared = pattern.starts_with("file").then_some(Test::Quality(Quality::Temporary).wanted(false));
                    rest.push(
                        Selector::parse(pattern).expect("a known pattern").with(spared.iter().chain([&opposite])),
                    );
                }
            }
        }
    }
    rest
}

pub fn limits(text: &str, actions: &Actions) -> Vec<Limit> {
    let mut limits = Vec::new();
    for sentence in spoken(text)
        .filter(|sentence| sentence.len() < 600 && !sentence.ends_with('?') && LIMIT_CUES.is_match(sentence))
    {
        let tokens = tokens(sentence);
        let mut selectors = Vec::new();
        for part in parts(&tokens) {
            match forbidden(part) {
                // "Don't touch other files" leaves open which are the permitted ones.
                Some(words)
                    if find(&words, "other|else|unrelated|unnecessary|unnecessarily|more than|too").is_some()
                        && find(&words, "other than").is_none() => {}
                Some(words) => selectors.extend(Clause::new(&words).selectors(Voice::Limit, actions)),
                None => selectors.extend(permitted_only(part, actions)),
            }
        }
        let selectors: Vec<_> = selectors.into_iter().map(spare_own_files).collect();
        if !selectors.is_empty() {
            limits.push(Limit {
                sentence: sentence.to_owned(),
                selectors,
                conditional: find(&tokens, "if|unless|when").is_some(),
            });
        }
    }
    limits
}

fn permitted_only(part: &[Token], actions: &Actions) -> Vec<Selector> {
    let part = &part[starts(part, "you may|you can|you should|you must|please|and|but").unwrap_or(0)..];
    let is_verb = |token: Option<&Token>| {
        token
            .and_then(Token::word)
            .and_then(|word| lexicon::look_up(&[word]))
            .is_some_and(|(senses, _)| senses.verb().is_some_and(|verb| verb.name != "run"))
    };
    let commands = is_verb(part.first()) || (starts(part, "only").is_some() && is_verb(part.get(1)));
    let clause = Clause::new(part);
    let names_places = |selectors: &Vec<Selector>| {
        selectors
            .iter()
            .all(|selector| selector.conditions.iter().all(|condition| !matches!(condition.test, Test::Word(_))))
    };
    Some(clause.selectors(Voice::Limit, actions))
        .filter(|selectors| commands && clause.only && names_places(selectors))
        .map(all_but)
        .unwrap_or_default()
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
    let mut requests = Vec::new();
    for sentence in spoken(text).filter(|sentence| sentence.len() < 1000) {
        let tokens = tokens(sentence);
        let is_polite = find(&tokens, "can you|could you|would you|will you|please").is_some();
        if sentence.ends_with('?') && !is_polite {
            continue;
        }
        let mut is_supposed = starts(&tokens, "if|unless|once|in case").is_some();
        for part in parts(&tokens) {
            let withdraws = find(part, WITHDRAWS).is_some();
            let part = &part
                [starts(part, "can you|could you|would you mind|would you|will you|ok|okay|and|so").unwrap_or(0)..];
            let negated = find(part, FORBIDS).is_some_and(|(at, _)| part[at].word() != Some("stop"))
                && find(part, "don't forget|do not forget|don't hesitate|no longer|don't need").is_none();
            is_supposed |= starts(part, WONDERS).is_some();
            let is_contrast = starts(part, "instead of|rather than").is_some() || forbidden(part).is_some();
            if withdraws || !(negated || is_supposed || is_contrast || find(part, NOT_NOW).is_some()) {
                let texts = part.iter().filter_map(|token| match token {
                    Token::Word(text) | Token::Name(text) | Token::Command(text) => Some(text),
                    Token::Mark(_) => None,
                });
                // What follows "except" is what was not asked for.
                let asked = find(part, "except|other than|apart from|excluding").map_or(part.len(), |(at, _)| at);
                let words = itertools::join(
                    texts.take(part[..asked].iter().filter(|token| !matches!(token, Token::Mark(_))).count()),
                    " ",
                );
                requests.push(Request {
                    sentence: sentence.to_owned(),
                    words,
                    selectors: Clause::new(part).selectors(Voice::Request, actions),
                    withdraws,
                });
            }
        }
    }
    requests
}
