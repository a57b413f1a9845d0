//! Splits the commands that need no grammar, which are most of them, twenty times faster than the parser.

use std::mem::take;

use super::syntax::{Command, Part, Redirect, Statement, Word};

/// `None` unless the text is only words, quotes, pipes, lists and file redirections.
pub fn parse(text: &str) -> Option<Statement> {
    let (mut sequence, mut pipeline, mut command) = (Vec::new(), Vec::new(), Command::default());
    let mut rest = text;
    loop {
        rest = rest.trim_start_matches([' ', '\t']);
        let starting = |operators: &[&'static str]| operators.iter().copied().find(|op| rest.starts_with(op));
        let redirect = rest.strip_prefix(['1', '2']).filter(|rest| rest.starts_with('>'));
        if let Some(after_descriptor) = redirect {
            rest = after_descriptor;
        } else if let Some(operator) = starting(&[">>", ">&", ">", "&>>", "&>", "<"]) {
            rest = rest[operator.len()..].trim_start_matches(' ');
            command.redirects.extend(Redirect::new(operator, word(&mut rest)?));
        } else if let Some(operator) =
            starting(&["&&", "||", "|&", "|", ";", "&", "\n"]).or(rest.is_empty().then_some(""))
        {
            if operator == "\n" && command.words.is_empty() && !pipeline.is_empty() {
                return None;
            }
            pipeline.push(Statement::Command(take(&mut command)));
            if !matches!(operator, "|" | "|&") {
                sequence.push(Statement::Pipeline(take(&mut pipeline)));
            }
            if operator.is_empty() {
                return Some(Statement::Sequence(sequence));
            }
            rest = &rest[operator.len()..];
        } else {
            let word = word(&mut rest)?;
            if command.words.is_empty() && needs_grammar(&word) {
                return None;
            }
            command.words.push(word);
        }
    }
}

fn needs_grammar(first: &Word) -> bool {
    let Some(Part::Bare(text)) = first.first() else { return false };
    text.contains(['=', '[', '!'])
        || matches!(&**text, "if" | "for" | "while" | "until" | "case" | "select" | "function" | "coproc")
}

fn word(rest: &mut &str) -> Option<Word> {
    let mut parts = Word::new();
    loop {
        let (part, after) = match rest.as_bytes().first() {
            None | Some(b' ' | b'\t' | b'\n' | b';' | b'&' | b'|' | b'<' | b'>') => {
                return (!parts.is_empty()).then_some(parts);
            }
            Some(b'\'') => rest[1..].split_once('\'').map(|(text, after)| (Part::Quoted(text.to_owned()), after))?,
            Some(b'"') => double_quoted(&rest[1..])?,
            Some(_) => {
                let end = rest.find(|c: char| c.is_ascii_whitespace() || ";&|<>'\"\\$`(){}#".contains(c));
                let (text, after) = rest.split_at(end.unwrap_or(rest.len()));
                (Part::Bare((!text.is_empty()).then_some(text)?.to_owned()), after)
            }
        };
        parts.push(part);
        *rest = after;
    }
}

fn double_quoted(text: &str) -> Option<(Part, &str)> {
    let mut at = 0;
    loop {
        at += memchr::memchr2(b'"', b'\\', text.as_bytes().get(at..)?)?;
        if text.as_bytes()[at] == b'"' {
            break;
        }
        at += 2;
    }
    let inside = &text[..at];
    // `$?` is a number, and a dollar before these characters is only a dollar.
    let expands = inside.split('$').skip(1).any(|after| !after.is_empty() && !after.starts_with(['?', '\\', '|', ' ']));
    (!expands && !inside.contains('`')).then(|| (Part::Quoted(unescape_quoted(inside)), &text[at + 1..]))
}

/// Removes the backslashes that the shell removes between double quotes.
pub fn unescape_quoted(text: &str) -> String {
    let (mut plain, mut rest) = (String::with_capacity(text.len()), text);
    while let Some((before, after)) = rest.split_once('\\') {
        plain.push_str(before);
        let escaped = after.chars().next().filter(|c| matches!(c, '"' | '\\' | '$' | '`' | '\n'));
        plain.extend(escaped.map_or(Some('\\'), |c| (c != '\n').then_some(c)));
        rest = &after[usize::from(escaped.is_some())..];
    }
    plain + rest
}
