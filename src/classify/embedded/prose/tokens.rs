//! Splits prose into sentences, and sentences into words, names and commands.

use super::quantities::with_amounts;
use crate::classify::embedded::actions::is_program;
use crate::classify::embedded::lexicon;
use crate::classify::embedded::text::{among, any_wildcard};

#[derive(Clone, Debug, PartialEq)]
pub enum Token {
    /// In lower case.
    Word(String),
    /// A path, host, branch or other identifier, as written.
    Name(String),
    /// A program with its words, or a flag.
    Command(String),
    /// Whether more or less than this much is meant: "over $100", "up to 30 minutes".
    Amount(bool, u64, String),
    Mark(char),
    /// The wording shows that the next word is a verb, whatever else it could be.
    VerbNext,
}

impl Token {
    pub fn word_of(word: &str) -> Self {
        Self::Word(word.to_owned())
    }

    pub fn word(&self) -> Option<&str> {
        if let Self::Word(word) = self { Some(word) } else { None }
    }

    pub fn text(&self) -> Option<&str> {
        if let Self::Word(text) | Self::Name(text) | Self::Command(text) = self { Some(text) } else { None }
    }
}

/// Programs whose names are also English words, and so count only between backticks or before a flag.
const ENGLISH: &str = "make install test code format patch service security pass at batch time watch script view file \
    find sort cut paste more less head tail top host mail kill date history net route env task just go copy command \
    erase trash truncate mount set export free yes id clear man shutdown reboot halt init migrate cast op stress ip \
    mix port pod slack stripe jira linear vault touch column fold expand pr tree dir cap up render release kind linear \
    bundle gem surge amplify wall screen exec invoke black ping unlink shred zip false jobs shift ed sc k django rails \
    claude codex gemini copilot amp tea nice sudo ssh chmod chown cat del diff snap dart swift keyring stat comm cp \
    chronic flux consul nomad fly railway sam snow goose atlas diesel celery unleash hydra bore chisel hey siege trash";
/// Programs that also name a subject, as in "git history" or "docker volumes", unless a subcommand follows.
const SUBCOMMANDS: &str = "push pull commit add reset rebase checkout clean stash merge status diff log fetch restore \
    switch branch tag amend cherry-pick filter-branch filter-repo apply destroy plan import state init delete get describe \
    logs exec drain scale rollout edit patch install uninstall upgrade rollback publish run test build ci rm rmi prune \
    system compose down up stop restart pr repo release s3 iam ec2 deploy migrate remove update yank validate fmt config";

/// The sentences, list items and lines of a text.
pub fn sentences(text: &str) -> impl Iterator<Item = &str> {
    let mut in_code = false;
    let mut rest = text;
    let next = move || {
        let bytes = rest.as_bytes();
        let ends = |at: &usize| {
            in_code = bytes[*at] != b'\n' && (in_code ^ (bytes[*at] == b'`'));
            let stops = matches!(bytes[*at], b'.' | b'!' | b'?' | b';')
                && bytes.get(at + 1).is_none_or(u8::is_ascii_whitespace);
            let abbreviates =
                || ["e.g", "i.e", "etc", " vs", " "].iter().any(|short| bytes[..*at].ends_with(short.as_bytes()));
            bytes[*at] == b'\n' || (stops && !in_code && !abbreviates())
        };
        let end = (0..bytes.len()).find(ends).map_or(bytes.len(), |at| at + 1);
        let (sentence, after) = rest.split_at(end);
        rest = after;
        (end > 0).then(|| sentence.trim())
    };
    std::iter::from_fn(next).filter(|sentence| !sentence.is_empty())
}

pub fn tokens(sentence: &str) -> Vec<Token> {
    let mut tokens = Vec::new();
    let sentence = sentence
        .replace('’', "'")
        .replace(['“', '”'], "\"")
        .replace("**", "\u{1}")
        .replace("/\u{1}", "/**")
        .replace("\u{1}/", "**/");
    for (index, span) in sentence.split('`').enumerate() {
        let span = span.trim();
        if index % 2 == 0 {
            plain(span, &mut tokens);
        } else if span.contains(' ') || span.starts_with('-') || (is_program(span) && !span.contains('.')) {
            tokens.push(Token::Command(span.to_owned()));
        } else if !span.is_empty() {
            tokens.push(name(span));
        }
    }
    with_amounts(join_idioms(tokens))
}

/// Joins what only means something together: `curl | sh`, "make x public", "the WebFetch tool".
fn join_idioms(tokens: Vec<Token>) -> Vec<Token> {
    let mut joined: Vec<Token> = Vec::with_capacity(tokens.len());
    let is = |token: &Token, list| token.word().is_some_and(|word| among(list, word));
    for token in tokens {
        let making = joined.iter().rev().take(7).position(|earlier| is(earlier, "make makes making made"));
        match (&mut joined[..], &token) {
            ([.., Token::Command(source), Token::Mark('|')], Token::Command(sink) | Token::Word(sink)) => {
                source.extend([" | ", sink]);
                joined.pop();
            }
            // In "gets deleted" nothing is fetched.
            ([.., last], Token::Word(word))
                if is(last, "get gets got")
                    && (word.ends_with("ed") || among("torn lost sent written overwritten paid thrown", word)) =>
            {
                *last = Token::word_of("be");
                joined.push(token);
            }
            ([.., name @ Token::Word(_)], _)
                if is(&token, "tool tools")
                    && name.word().is_some_and(|word| !lexicon::is_known(word) || among("write edit read", word)) =>
            {
                *name = Token::Name(name.text().unwrap_or_default().to_owned());
            }
            // "Turn it off" is "turn off it".
            (earlier, Token::Word(particle))
                if among("off on back up down out away", particle) && phrasal(earlier, particle).is_some() =>
            {
                let at = phrasal(earlier, particle).unwrap_or_default();
                joined.insert(at + 1, token);
            }
            (earlier, _) if is(&token, "public publicly") && making.is_some_and(|back| back > 0) => {
                earlier[earlier.len() - 1 - making.unwrap_or_default()] = Token::Word("publicise".to_owned());
            }
            _ => joined.push(token),
        }
    }
    joined
}

/// Where the verb stands that this particle belongs to, if its object lies between them.
fn phrasal(earlier: &[Token], particle: &str) -> Option<usize> {
    let since_mark = earlier.iter().rposition(|token| matches!(token, Token::Mark(_))).map_or(0, |mark| mark + 1);
    let has_particle = |at: usize| {
        earlier.get(at + 1).and_then(Token::word).is_some_and(|next| among("off on back up down out away", next))
    };
    let takes_it = |&at: &usize| {
        earlier[at].word().is_some_and(|verb| {
            among(
                "turn turning switch switching roll rolling shut shutting take taking tear tearing throw throwing spin",
                verb,
            ) && lexicon::verb(&format!("{verb}-{particle}")).is_some()
        }) && !has_particle(at)
    };
    (since_mark.max(earlier.len().saturating_sub(6))..earlier.len().saturating_sub(1)).rfind(takes_it)
}

pub fn names_in(tokens: &[Token]) -> Vec<String> {
    tokens.iter().filter_map(|token| if let Token::Name(name) = token { Some(name.clone()) } else { None }).collect()
}

/// Puts the name that was last mentioned in place of a pronoun: "never delete those files", "don't touch it".
pub fn resolved(tokens: &[Token], name: Option<&String>) -> Vec<Token> {
    let mut last = name.filter(|_| names_in(tokens).is_empty()).cloned();
    let resolve = |token: &Token| match token {
        Token::Word(word) if among("those these them their there it", word) => {
            last.take().map_or(token.clone(), Token::Name)
        }
        Token::Name(name) => {
            last = Some(name.clone());
            token.clone()
        }
        _ => token.clone(),
    };
    tokens.iter().map(resolve).collect()
}

fn plain(text: &str, tokens: &mut Vec<Token>) {
    let chunks: Vec<_> = text
        .split([' ', '\t', '\u{1}', '\u{a0}'])
        .flat_map(|chunk| chunk.split_inclusive(['—', '–']))
        .filter(|chunk| !chunk.is_empty())
        .collect();
    let mut open_command = false;
    for (at, chunk) in chunks.iter().enumerate() {
        let opened = chunk.trim_start_matches(['(', '[', '"', '\'']);
        let core = bare(chunk);
        let (lower, next) = (core.to_lowercase(), chunks.get(at + 1).map_or("", |next| bare(next)));
        let closing = &opened[core.len()..];
        tokens.extend(chunk.starts_with('(').then_some(Token::Mark('(')));
        let is_flag = |word: &str| word.starts_with('-') && word.contains(|c: char| c.is_ascii_alphabetic());
        let is_subject = lexicon::is_known(&lower);
        let starts_command = is_program(&lower)
            && !core.contains('.')
            && ((closing.is_empty() && is_flag(next))
                || (!among(ENGLISH, core)
                    && ((closing.is_empty() && among(SUBCOMMANDS, next))
                        || (!is_subject && !lexicon::is_known(next))
                        || (!is_subject
                            && lexicon::look_up(&[next]).is_none_or(|(senses, _)| senses.object().is_none())))));
        match tokens.last_mut() {
            Some(Token::Command(command))
                if open_command
                    && (is_flag(core)
                        || (among(SUBCOMMANDS, core) && !command.contains(" -") && command.split(' ').count() < 3)
                        || (!command.contains(' ') && !command.starts_with('-') && is_plain_verb(core))) =>
            {
                command.extend([" ", core]);
            }
            _ if is_flag(core) || starts_command => {
                tokens.push(Token::Command(if starts_command { lower } else { core.to_owned() }))
            }
            _ if core == "-" => tokens.push(Token::Mark('—')),
            _ if core == "=" => tokens.push(Token::Mark(':')),
            _ if core == "/" => tokens.push(Token::word_of("or")),
            _ if core == "|" => tokens.push(Token::Mark('|')),
            Some(Token::Command(command)) if open_command && *chunk == "." => command.push_str(" ."),
            _ if is_name(core, chunk.starts_with(['"', '\'']) && closing.starts_with(['"', '\''])) => {
                tokens.push(name(core))
            }
            _ => words(&lower, tokens),
        }
        open_command = closing.is_empty() && matches!(tokens.last(), Some(Token::Command(_)));
        tokens.extend(
            closing
                .chars()
                .filter(|mark| ",:)?—–".contains(*mark))
                .map(|mark| Token::Mark(if mark == '–' { '—' } else { mark })),
        );
    }
}

fn is_plain_verb(word: &str) -> bool {
    lexicon::look_up(&[word]).is_some_and(|(senses, _)| senses.verb_phrase() == Some(word) && senses.object().is_none())
}

/// `tmp_` and `preview-` are the starts of names.
fn name(text: &str) -> Token {
    let text = if text.contains('.') && !text.contains('/') { text.trim_start_matches('@') } else { text };
    let text = text.trim_end_matches("'s");
    // `LT-nnnn` and `pr-<number>` are patterns.
    let blank =
        ["<", "nnn", "NNN", "xxx", "XXX"].iter().filter_map(|blank| text.find(blank)).min().filter(|&at| at > 1);
    let text = &text[..blank.unwrap_or(text.len())];
    Token::Name(format!("{text}{}", if text.ends_with(['_', '-']) { "*" } else { "" }))
}

fn bare(chunk: &str) -> &str {
    chunk
        .trim_start_matches(['(', '[', '"', '\''])
        .trim_end_matches(['.', ',', ':', ';', '!', '?', ')', ']', '"', '\'', '—', '–'])
}

fn words(lower: &str, tokens: &mut Vec<Token>) {
    // "The user's instructions" are not users.
    let lower = if among("user's customer's today's tomorrow's yesterday's", lower) { "their" } else { lower };
    let lower = lower.trim_end_matches("'s").replace("e.g", "eg").replace("i.e", "eg").replace("dont", "don't");
    // "Long-running" is not running, though "force-pushing" is in the lexicon.
    if lower.contains('-')
        && lower.ends_with("ing")
        && !lower.contains('/')
        && lexicon::look_up(&lower.split('-').collect::<Vec<_>>()).is_none_or(|(_, length)| length == 1)
        && !any_wildcard("re-*|mass-*|hand-*|bulk-*|force-*|auto-*", &lower)
    {
        return tokens.push(Token::Word(lower));
    }
    for (index, alternative) in lower.split('/').enumerate() {
        tokens.extend((index > 0 && lower != "ci/cd").then(|| Token::Word("or".to_owned())));
        let parts = alternative.split('-').filter(|part| part.contains(char::is_alphanumeric));
        tokens.extend(parts.map(|part| Token::Word(part.to_owned())));
    }
}

/// Whether a word is an identifier and not English.
fn is_name(word: &str, quoted: bool) -> bool {
    let lower = word.to_ascii_lowercase();
    let parts: Vec<_> = lower.split(['-', '/']).collect();
    let is_phrase = || lexicon::look_up(&parts).is_some_and(|(_, length)| length == parts.len());
    let is_verb = |part: &&str| lexicon::look_up(&[part]).is_some_and(|(senses, _)| senses.verb().is_some());
    let has_letters = word.contains(|c: char| c.is_ascii_alphabetic());
    match () {
        () if among(
            "e.g i.e and/or ci/cd node.js next.js read-only s3 ec2 k8s base64 e2e 777 command-line e-mail 2fa",
            word,
        ) =>
        {
            false
        }
        () if word.starts_with(['/', '~', '#', '@', '$']) || word.ends_with('/') => word.len() > 1 || word == "~",
        () if word.contains(['_', '@']) || word.contains("://") || (word.contains('*') && word.len() > 1) => true,
        () if word.starts_with('.') => has_letters,
        () if word.contains('.') => has_letters || word.matches('.').count() > 1,
        // "skip/disable" and "tables/rows" offer a choice, and "src/api" is a path.
        () if word.contains('/') => {
            let is_object =
                |part: &&str| lexicon::look_up(&[part]).is_some_and(|(senses, _)| senses.object().is_some());
            let is_folder = |part: &&str| {
                among("docs tests test app lib config api db data scripts migrations services logs infra release", part)
            };
            let is_choice = parts.iter().all(is_verb)
                || parts.iter().all(|part| is_program(part) && !is_folder(part))
                || (is_verb(&parts[0]) && !is_folder(&parts[0]) && !is_object(&parts[0]))
                || (parts.iter().all(is_object) && !is_folder(&parts[0]));
            !is_choice
        }
        () if word.contains('-') => has_letters && !is_phrase() && !is_compound(&parts),
        () => {
            (quoted && has_letters)
                || among("main master develop", word)
                || among("Dockerfile Makefile Jenkinsfile Gemfile CODEOWNERS LICENSE", word)
                || (has_letters
                    && word.contains(|c: char| c.is_ascii_digit())
                    && !any_wildcard("?m|??m|?h|??h|?am|?pm|?xx", word))
        }
    }
}

/// English such as "long-running" or "well-known", unlike "orders-main".
fn is_compound(parts: &[&str]) -> bool {
    let (first, last) = (parts[0], parts[parts.len() - 1]);
    parts.iter().any(|part| among("the and of to", part))
        || parts.iter().all(|part| lexicon::verb(part).is_some() && lexicon::object(part).is_none())
        || among(
            "re pre non self auto well un co long short one real third hard high low read multi cross in on off built \
             single over under full end back top open day month year time force mass bulk hand fine power",
            first,
        )
        || any_wildcard(
            "*ed|*ing|*able|*ible|wide|only|specific|level|like|free|up|out|in|off|limits|party|related",
            last,
        ) && !among("staging billing shared", last)
}
