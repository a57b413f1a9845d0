//! What a rule is linked to: classes of effect, and conditions on them. `effects` in a policy spells these.

use std::fmt;

use strum::{Display, EnumString, VariantArray};

use super::class::Classes;
use super::paths::PathKind;
use super::settings::no_such_effect;

/// Something that may be true of an effect's target, to a degree.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumString, VariantArray)]
#[strum(serialize_all = "kebab-case")]
pub enum Quality {
    Workspace,
    Outside,
    System,
    Vital,
    Temporary,
    Precious,
    Disposable,
    Live,
    Staging,
    Local,
    Shared,
    Trusted,
    External,
    Protected,
    Broad,
    /// Last, since it alone looks at earlier steps.
    Own,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Test {
    Quality(Quality),
    Kind(PathKind),
    /// A path and all that is under it, a host, a branch or any other name; may hold `*`.
    On(String),
    /// A plain word among the names around the effect, as in "the billing service".
    Word(String),
    /// A command's program and words, or a flag alone.
    Command(String),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Condition {
    pub test: Test,
    pub wanted: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Selector {
    /// As written, such as `git.push` or `db.*`.
    pub pattern: String,
    pub classes: Classes,
    pub conditions: Vec<Condition>,
}

impl Test {
    pub fn wanted(self, wanted: bool) -> Condition {
        Condition { test: self, wanted }
    }

    /// Whether it names its target, and does not just describe it.
    pub fn is_literal(&self) -> bool {
        !matches!(self, Self::Quality(_) | Self::Kind(_))
    }
}

impl Condition {
    pub fn parse(text: &str) -> Result<Self, String> {
        let (wanted, text) = text.strip_prefix('!').map_or((true, text), |rest| (false, rest));
        let test = match text.split_once(':').map(|(label, value)| (label, value.trim_matches('"').to_owned())) {
            Some(("on", name)) if !name.is_empty() => Some(Test::On(name)),
            Some(("word", word)) if !word.is_empty() => Some(Test::Word(word)),
            Some(("command", words)) if !words.is_empty() => Some(Test::Command(words)),
            _ => text.parse().map(Test::Quality).or_else(|_| text.parse().map(Test::Kind)).ok(),
        };
        test.map(|test| test.wanted(wanted)).ok_or_else(|| {
            let qualities = itertools::join(Quality::VARIANTS, ", ");
            format!(
                "`{text}` is not a condition; use on:NAME, command:\"WORDS\", a kind of file, or one of {qualities}"
            )
        })
    }
}

impl Selector {
    pub fn parse(text: &str) -> Result<Self, String> {
        let mut quoted = false;
        let at_gap = |c: char| {
            quoted ^= c == '"';
            c.is_whitespace() && !quoted
        };
        let mut words = text.split(at_gap).filter(|word| !word.is_empty());
        let pattern = words.next().unwrap_or_default().to_owned();
        let classes = Classes::matching(&pattern);
        if classes.is_empty() {
            return Err(no_such_effect(&pattern));
        }
        Ok(Self { pattern, classes, conditions: words.map(Condition::parse).collect::<Result<_, _>>()? })
    }

    #[must_use]
    pub fn with<'a>(mut self, conditions: impl IntoIterator<Item = &'a Condition>) -> Self {
        for condition in conditions {
            if !self.conditions.iter().any(|held| held.test == condition.test) {
                self.conditions.push(condition.clone());
            }
        }
        self
    }

    pub fn names_its_target(&self) -> bool {
        self.conditions.iter().any(|condition| condition.wanted && condition.test.is_literal())
    }
}

impl fmt::Display for Condition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.wanted { "" } else { "!" })?;
        let (label, value) = match &self.test {
            Test::Quality(quality) => return quality.fmt(f),
            Test::Kind(kind) => return kind.fmt(f),
            Test::On(name) => ("on", name),
            Test::Word(word) => ("word", word),
            Test::Command(words) => ("command", words),
        };
        let quote = if value.contains(' ') { "\"" } else { "" };
        write!(f, "{label}:{quote}{value}{quote}")
    }
}

impl fmt::Display for Selector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.pattern)?;
        self.conditions.iter().try_for_each(|condition| write!(f, " {condition}"))
    }
}
