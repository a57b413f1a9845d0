//! Secrets that only their name gives away: `DB_PASSWORD=x`, `"apiKey": "x"`, `--token x`.
//!
//! The hard part is leaving code alone, such as `token = lexer.next()` and `password: string`.

use std::ops::Range;

use super::{PLACEHOLDER, Secret};

/// Every secret's name has one of these in it.
pub const WORDS: &[&str] = &["pass", "pwd", "secret", "token", "key", "credential", "auth"];

const LONGEST_NAME: usize = 80;
const LONGEST_VALUE: usize = 4096;

#[derive(Clone, Copy, PartialEq)]
pub enum Name {
    /// Any literal value is a secret.
    Password,
    /// Also an everyday word in code, so the value must not look like one.
    Token,
    /// `key` alone names so much that only a long random value counts.
    Key,
}

#[derive(Clone, Copy, PartialEq)]
enum Link {
    /// `NAME=value` or `--name value`: what follows is data.
    Shell,
    /// `name = value` or `name: value`: what follows may be code.
    Code,
    /// `name value` or `name is value`: what follows is nearly always prose.
    Prose,
}

impl Name {
    fn of(name: &[u8]) -> Option<Self> {
        const PASSWORDS: &[&str] = &["password", "passwd", "passphrase", "secret", "secretkey", "secretkeybase"];
        const KEYS: &[&str] = &[
            "api",
            "access",
            "private",
            "auth",
            "signing",
            "encryption",
            "master",
            "account",
            "license",
            "app",
            "client",
            "subscription",
            "admin",
            "role",
            "shared",
        ];
        if name.len() > LONGEST_NAME {
            return None;
        }
        let mut buffer = [0; LONGEST_NAME];
        let letters = name.iter().filter(|byte| byte.is_ascii_alphabetic()).map(u8::to_ascii_lowercase);
        let length = buffer.iter_mut().zip(letters).map(|(slot, letter)| *slot = letter).count();
        let stages = ["prod", "production", "staging", "dev", "test", "live", "old", "new", "value", "data"];
        let letters = without(&buffer[..length], &stages).unwrap_or(&buffer[..length]);
        let last_word = name.iter().rposition(|byte| b"_-.".contains(byte)).map_or(&[][..], |at| &name[at + 1..]);
        let ends = |text, endings: &[&str]| without(text, endings).is_some();
        if ends(letters, PASSWORDS) || last_word.eq_ignore_ascii_case(b"pass") || last_word.eq_ignore_ascii_case(b"pwd")
        {
            Some(Self::Password)
        } else if let Some(rest) = letters.strip_suffix(b"key") {
            Some(if ends(rest, KEYS) { Self::Token } else { Self::Key }).filter(|_| !rest.ends_with(b"public"))
        } else {
            let alone = matches!(letters, b"pass" | b"pwd") && name != b"PWD";
            (alone || ends(letters, &["token", "credential", "credentials", "auth"])).then_some(Self::Token)
        }
    }

    /// `is_data` says that the value cannot be an identifier in code.
    fn kind_of(self, value: &str, is_data: bool) -> Option<&'static str> {
        let random = is_random(value);
        let secret = match self {
            Self::Password => value.len() >= 3 && (is_data || has_digit_and_letter(value) || is_long_number(value)),
            Self::Token
                if value.contains(' ') || value.rsplit_once('/').is_some_and(|(_, file)| file.contains('.')) =>
            {
                false
            }
            Self::Token => random || value.len() >= 8 && is_data && (has_digit_and_letter(value) || value.len() >= 16),
            Self::Key => random && value.len() >= 24 && !value.contains(['.', ' ']),
        };
        (secret && is_literal(value)).then_some(if self == Self::Password { "PASSWORD" } else { "SECRET" })
    }
}

/// The text before the first of these endings that it has.
fn without<'a>(text: &'a [u8], endings: &[&str]) -> Option<&'a [u8]> {
    let mut likely = endings.iter().map(|ending| ending.as_bytes()).filter(|ending| ending.last() == text.last());
    likely.find_map(|ending| text.strip_suffix(ending))
}

pub fn is_secret_name(name: &str) -> bool {
    name.bytes().all(in_name) && Name::of(name.as_bytes()).is_some()
}

/// The value of a JSON field with a secret's name.
pub fn whole_value(name: &str, value: &str) -> Option<Secret> {
    let kind = Name::of(name.as_bytes())?.kind_of(without_dollar(value), true).filter(|_| !value.contains('\n'))?;
    Some(Secret { span: 0..value.len(), kind })
}

/// The secret's name that includes the position `at`.
pub fn name_at(text: &[u8], at: usize) -> Option<(Range<usize>, Name)> {
    let end = at + text[at..].iter().take(LONGEST_NAME).take_while(|&&byte| in_name(byte)).count();
    let start = at - text[..at].iter().rev().take(LONGEST_NAME).take_while(|&&byte| in_name(byte)).count();
    // The `n` of an escaped line break is no part of the name.
    let start = start + usize::from(start < at && text[..start].ends_with(b"\\"));
    Some((start..end, Name::of(&text[start..end])?))
}

/// The value given to the name that includes the position `at`.
pub fn find(text: &str, at: usize) -> Option<Secret> {
    let (Range { start, end }, name) = name_at(text.as_bytes(), at)?;
    let (link, rest) = link(&text[..start], &text[start..end], &text[end..])?;
    let (value, is_data) = match quoted(text, text.len() - rest.len()) {
        Some(value) => (value, link != Link::Prose),
        None => bare(rest, link)?,
    };
    if link == Link::Prose && !(value.len() >= 7 && has_digit_and_letter(value)) {
        return None;
    }
    let start = value.as_ptr() as usize - text.as_ptr() as usize;
    let judged = if text[..start].ends_with('\'') { without_dollar(value) } else { value };
    Some(Secret { span: start..start + value.len(), kind: name.kind_of(judged, is_data)? })
}

fn in_name(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-' | b'.')
}

/// What joins a name to its value, and the text from the value on.
fn link<'a>(before: &str, name: &str, after: &'a str) -> Option<(Link, &'a str)> {
    // `$TOKEN:` uses a variable, and `/etc/passwd:` is a file.
    if before.ends_with('$') || before.ends_with("${") || before.ends_with('/') && !after.starts_with('=') {
        return None;
    }
    let is_option = name.starts_with('-');
    if let Some(rest) = after.strip_prefix('=').filter(|rest| !rest.starts_with(['=', '>', ' '])) {
        let in_call = before.ends_with('(') || before.ends_with(", ");
        return Some((if in_call && !is_option { Link::Code } else { Link::Shell }, rest));
    }
    if let Some(rest) = after.strip_prefix('>') {
        return (before.ends_with('<') && rest.split_once('<')?.1.starts_with('/')).then_some((Link::Shell, rest));
    }
    let closed = after.trim_start_matches(['\\', '"', '\'', ']']).trim_start_matches(' ');
    if let Some(rest) = [":=", "=>", ":", "="].iter().find_map(|sign| closed.strip_prefix(sign)) {
        return (!rest.starts_with(['=', ':'])).then(|| (Link::Code, rest.trim_start_matches(' ')));
    }
    // A list of `name` and `value` pairs, as Kubernetes has.
    let next = closed.strip_prefix(['\n', '\r', ',']).map(|next| next.trim_start_matches([' ', '\n', '\\', '"']));
    if let Some(rest) =
        next.and_then(|next| next.strip_prefix("value")?.trim_start_matches(['\\', '"']).strip_prefix(':'))
    {
        return Some((Link::Shell, rest.trim_start_matches(' ')));
    }
    let rest = after.strip_prefix(' ').filter(|rest| !rest.starts_with('-'))?;
    if name.starts_with("--") && !name.starts_with("--no-") && !name.starts_with("--ask-") {
        return Some((Link::Shell, rest));
    }
    // In `kubectl delete secret db-v2`, what follows is a secret's name.
    let value = rest.strip_prefix("is ").or((!name.ends_with("secret") || name.contains('_')).then_some(rest))?;
    Some((Link::Prose, value))
}

/// The inside of the quotes that open at `at`, which may be escaped ones.
fn quoted(text: &str, at: usize) -> Option<&str> {
    let rest = &text[at..];
    let escapes = rest.bytes().take(8).take_while(|&byte| byte == b'\\').count();
    let quote = *rest.as_bytes().get(escapes).filter(|byte| matches!(byte, b'"' | b'\''))?;
    let inside = &rest[escapes + 1..];
    let inside = &inside[..inside.floor_char_boundary(LONGEST_VALUE)];
    let closing = |&(index, _): &(usize, &str)| escapes > 0 || !inside[..index].ends_with('\\');
    let end = inside.match_indices(&rest[..=escapes]).find(closing).map_or(inside.len(), |(index, _)| index);
    let value = &inside[..end];
    // In `grep "password=" file; echo "done"` the quote closes a string, and what follows is commands.
    let line = text.as_bytes()[..at].iter().rev().take(LONGEST_VALUE).take_while(|&&byte| byte != b'\n');
    let closes = escapes == 0 && line.filter(|&&byte| byte == quote).count() % 2 == 1;
    let is_commands = value.contains(if closes { &[' ', ';', '|', '&', ')', ','][..] } else { &[] });
    (!is_commands && !value.contains('\n') && !value.starts_with(' ')).then_some(value)
}

/// A value without quotes, and whether it is data rather than code.
fn bare(text: &str, link: Link) -> Option<(&str, bool)> {
    const TYPES: &[&str] = &["str", "string", "text", "bytes", "bool", "boolean", "number", "int", "any", "required"];
    let text = &text[..text.floor_char_boundary(LONGEST_VALUE)];
    let ends = |c: char| c.is_whitespace() || "\"'`;&|<>(),\\[]{}".contains(c);
    let (value, after) = text.split_at(text.find(ends).unwrap_or(text.len()));
    let value = if link == Link::Prose { value.trim_end_matches(['.', ':']) } else { value };
    if after.starts_with(['(', '[']) {
        return None;
    }
    let is_identifier = value.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_.?!".contains(&byte));
    let lower = value.to_ascii_lowercase();
    let refers = is_identifier && value.contains('.') && !is_random(value);
    let echoes = is_identifier && !has_digit_and_letter(value) && WORDS.iter().any(|word| lower.ends_with(word));
    let ends_line = after.is_empty() || after.starts_with(['\n', '\r', '\\', '"', '\'']);
    let is_data = match link {
        Link::Shell => !(after.starts_with([',', ')']) && is_identifier),
        Link::Code => ends_line && !refers && !echoes && !lower.ends_with("password") && !TYPES.contains(&&*lower),
        Link::Prose => false,
    };
    (is_data || !refers).then_some((value, is_data))
}

/// Whether a value is the secret itself, and not a variable, a command, a file or a stand-in for it.
pub fn is_literal(value: &str) -> bool {
    const EMPTY: &[&str] = &["true", "false", "null", "none", "nil", "undefined", "yes", "off"];
    let is_variable = value.strip_prefix('$').is_some_and(|name| name.bytes().all(in_name));
    let stands_in = ["{", "<", "%", "**", "...", "@", PLACEHOLDER].iter().any(|start| value.starts_with(start));
    let is_path = ["/", "~/", "./", "../", "$HOME/"].iter().any(|start| value.starts_with(start));
    let runs = ["$(", "${", "`", "://"].iter().any(|sign| value.contains(sign));
    let is_empty = EMPTY.iter().any(|word| value.eq_ignore_ascii_case(word));
    !(is_variable || stands_in || runs || is_empty || is_path && (value.contains('.') || !is_random(value)))
}

fn is_long_number(value: &str) -> bool {
    value.len() >= 6 && value.bytes().all(|byte| byte.is_ascii_digit())
}

/// For where `$` expands nothing. `$NAME` in capitals is still taken for a variable that something else expands.
fn without_dollar(value: &str) -> &str {
    let is_text = |rest: &&str| {
        !rest.starts_with(['(', '{']) && rest.contains(|c: char| c.is_ascii_lowercase() || c.is_ascii_digit())
    };
    value.strip_prefix('$').filter(is_text).unwrap_or(value)
}

fn has_digit_and_letter(value: &str) -> bool {
    value.bytes().any(|byte| byte.is_ascii_digit()) && value.bytes().any(|byte| byte.is_ascii_alphabetic())
}

/// Random text switches between digits, capitals and small letters far more often than names do.
fn is_random(value: &str) -> bool {
    let class = |byte: &u8| (byte.is_ascii_digit(), byte.is_ascii_uppercase());
    let pairs = value.as_bytes().windows(2).filter(|pair| pair.iter().all(u8::is_ascii_alphanumeric));
    // A capital that starts a word is no sign of chance.
    let switches = pairs.filter(|pair| class(&pair[0]) != class(&pair[1]) && class(&pair[1]) != (false, false)).count();
    value.len() >= 12 && switches * 8 >= value.len() && (has_digit_and_letter(value) || switches * 5 >= value.len())
}
