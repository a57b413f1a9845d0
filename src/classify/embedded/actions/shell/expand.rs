//! Turns words into the values that a program would receive.

use super::super::{Reader, Value};
use super::syntax::{Part, Word};
use crate::classify::embedded::class::Class;
use crate::classify::embedded::effect::{Meaning, TargetKind};
use crate::classify::embedded::text::names_a_secret;

/// The most words that one word's braces may become.
const MOST_ALTERNATIVES: usize = 256;

impl Reader<'_> {
    pub(super) fn expand_all(&mut self, words: &[Word]) -> Vec<Value> {
        let mut values = Vec::with_capacity(words.len());
        for word in words {
            let value = self.expand_whole(word);
            let splits = |part: &Part| match part {
                Part::Variable { quoted, name, .. } => !quoted || name == "@",
                Part::Output { quoted, .. } => !quoted,
                _ => false,
            };
            let with_text =
                |text: &str| Value { text: text.to_owned(), sources: value.sources.clone(), decoded: value.decoded };
            if word.iter().any(splits)
                && !word.iter().any(|part| matches!(part, Part::Quoted(text) if !text.is_empty()))
            {
                values.extend(value.text.split_whitespace().map(with_text));
            } else if word.iter().any(|part| matches!(part, Part::Bare(text) if text.contains('{'))) {
                match alternatives(&value.text) {
                    Some(texts) => values.extend(texts.iter().map(|text| with_text(text))),
                    None => self.give_up(),
                }
            } else {
                values.push(value);
            }
        }
        values
    }

    /// A word's value where it is not split, as in an assignment.
    pub(super) fn expand_whole(&mut self, word: &Word) -> Value {
        let mut value = Value::default();
        for part in word {
            let piece = match part {
                Part::Bare(text) | Part::Quoted(text) => {
                    value.text.push_str(text);
                    continue;
                }
                Part::Variable { name, fallback, .. } => self.variable(name, fallback.as_ref()),
                Part::Output { body, .. } => {
                    let mut output = self.nested(|this| this.run(body, &Value::default()));
                    output.text.truncate(output.text.trim_end().len());
                    output
                }
                Part::OutputFile(body) => {
                    let output = self.nested(|this| this.run(body, &Value::default()));
                    let path = Value { text: format!("/dev/fd/{}", 63 + self.written.len()), ..output.clone() };
                    self.written.insert(path.text.clone(), output);
                    path
                }
            };
            if self.spend(piece.text.len()) {
                value.append(&piece);
            }
        }
        value
    }

    fn variable(&mut self, name: &str, fallback: Option<&Word>) -> Value {
        if let Some(value) = self.variables.get(name).filter(|value| fallback.is_none() || !value.text.is_empty()) {
            return value.clone();
        }
        match (name, fallback) {
            ("HOME" | "USERPROFILE", _) => Value::new("~"),
            ("PWD", _) => Value::new("."),
            ("IFS", _) => Value::new(" "),
            ("TMPDIR" | "TEMP" | "TMP" | "RUNNER_TEMP", _) => Value::new("/tmp/"),
            ("?" | "#" | "$" | "!" | "RANDOM", _) => Value::new("0"),
            _ if names_a_secret(name) => {
                // Passing a token on is routine. Printing or sending it raises this weight.
                let (start, text) = (self.effects.len(), format!("${name}"));
                self.add(Meaning::from(Class::SecretRead).weighing(0.15), TargetKind::Name, &text);
                Value { text, ..self.output_since(start) }
            }
            (_, Some(fallback)) => self.expand_whole(fallback),
            _ => Value::new(format!("${name}")),
        }
    }
}

/// `a{b,c}` as `ab` and `ac`; `None` if there would be too many.
fn alternatives(text: &str) -> Option<Vec<String>> {
    let (mut done, mut open) = (Vec::new(), vec![text.to_owned()]);
    while let Some(text) = open.pop() {
        let innermost = text.match_indices('}').take(64).find_map(|(end, _)| {
            let start = text[..end].rfind('{')?;
            (text[start..end].contains(',') && !text[start..end].contains('}')).then_some((start, end))
        });
        match innermost {
            Some((start, end)) => {
                let choices = text[start + 1..end].rsplit(',').take(MOST_ALTERNATIVES + 1);
                open.extend(choices.map(|choice| format!("{}{choice}{}", &text[..start], &text[end + 1..])));
            }
            None => done.push(text),
        }
        if done.len() + open.len() > MOST_ALTERNATIVES {
            return None;
        }
    }
    Some(done)
}

/// Decodes the backslash escapes of `printf`, `$'...'` and most languages' strings.
pub fn decode_escapes(text: &str) -> String {
    let (mut decoded, mut rest) = (String::with_capacity(text.len()), text);
    while let Some((before, after)) = rest.split_once('\\') {
        decoded.push_str(before);
        let number = |skip: usize, most: usize, radix: u32| {
            let digits = after[skip..].chars().take(most).take_while(|c| c.is_digit(radix)).count();
            let code = u32::from_str_radix(&after[skip..skip + digits], radix).ok();
            (code.and_then(char::from_u32).unwrap_or('?'), skip + digits)
        };
        let (character, length) = match after.chars().next() {
            Some('x') => number(1, 2, 16),
            Some('u') => number(1, 4, 16),
            Some('U') => number(1, 8, 16),
            Some('0') => number(0, 4, 8),
            Some('1'..='7') => number(0, 3, 8),
            Some('n') => ('\n', 1),
            Some('t') => ('\t', 1),
            Some(other @ ('\\' | '"' | '\'' | '`')) => (other, 1),
            _ => ('\\', 0),
        };
        decoded.push(character);
        rest = &after[length..];
    }
    decoded + rest
}
