//! What a rule is linked to: classes of effect, and conditions on them. `effects` in a policy spells these.

use std::fmt;

use strum::{Display, EnumString, IntoStaticStr, VariantArray};

use super::amount::number_and_unit;
use super::class::Classes;
use super::paths::PathKind;
use super::settings::no_such_effect;

/// Something that may be true of an effect's target, to a degree.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumString, IntoStaticStr, VariantArray)]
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
    NonLive,
    Staging,
    Development,
    Local,
    Shared,
    Trusted,
    External,
    Protected,
    Broad,
    Declared,
    /// Last, since it alone looks at earlier steps.
    Own,
}

/// Names, words and verbs may be given as `a|b`, of which one must hold.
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
    /// The command's or tool's own words hold this verb, or a narrower one.
    Does(String),
    /// An edit adds, removes or changes a line that holds this.
    Text(String),
    /// The call asks for more than this much of a unit, which is empty for money.
    Over(u64, String),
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
        matches!(self, Self::On(_) | Self::Word(_) | Self::Command(_) | Self::Does(_) | Self::Text(_))
    }
}

impl Condition {
    /// What holds of the rest. Where it can, this needs evidence of its own: not knowing a place is not being elsewhere.
    pub fn opposite(&self) -> Self {
        match (&self.test, self.wanted) {
            (Test::Quality(Quality::Workspace), true) => Test::Quality(Quality::Outside).wanted(true),
            (Test::Quality(Quality::NonLive | Quality::Staging | Quality::Development), true) => {
                Test::Quality(Quality::Live).wanted(true)
            }
            (test, wanted) => test.clone().wanted(!wanted),
        }
    }

    pub fn parse(text: &str) -> Result<Self, String> {
        let (wanted, text) = text.strip_prefix('!').map_or((true, text), |rest| (false, rest));
        let test = match text.split_once(':').map(|(label, value)| (label, value.trim_matches('"').to_owned())) {
            Some(("on", name)) if !name.is_empty() => Some(Test::On(name)),
            Some(("word", word)) if !word.is_empty() => Some(Test::Word(word)),
            Some(("command", words)) if !words.is_empty() => Some(Test::Command(words)),
            Some(("does", verb)) if !verb.is_empty() => Some(Test::Does(verb)),
            Some(("text", text)) if !text.is_empty() => Some(Test::Text(text)),
            Some(("over", amount)) => {
                number_and_unit(&amount).map(|(amount, unit)| Test::Over(amount, unit.to_owned()))
            }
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

    /// A selector from the code or the tables.
    pub fn of(text: &str) -> Self {
        Self::parse(text).expect("the tables name effects")
    }

    /// Whether it stands for any effect, or for any of one sort such as `change`.
    pub fn is_wide(&self) -> bool {
        self.classes.meets(Classes::GROUPS)
    }

    pub fn is_on_a_name(&self) -> bool {
        self.conditions.iter().any(|condition| condition.wanted && matches!(condition.test, Test::On(_)))
    }

    /// Whether it has a name or a command that the writer spelled out.
    pub fn is_spelled_out(&self) -> bool {
        self.conditions
            .iter()
            .any(|condition| condition.wanted && matches!(condition.test, Test::On(_) | Test::Command(_)))
    }

    pub fn is_by_verb(&self) -> bool {
        self.conditions.iter().any(|condition| matches!(condition.test, Test::Does(_)))
    }

    pub fn has(&self, quality: Quality) -> bool {
        self.conditions.contains(&Test::Quality(quality).wanted(true))
    }

    /// Whether it says that the target is some stage short of production.
    pub fn is_short_of_live(&self) -> bool {
        [Quality::NonLive, Quality::Staging, Quality::Development].into_iter().any(|stage| self.has(stage))
    }

    #[must_use]
    pub fn with<'a>(mut self, conditions: impl IntoIterator<Item = &'a Condition>) -> Self {
        for condition in conditions {
            // "Outside our company" is external, though "company" alone is trusted.
            let contradicts = condition.test == Test::Quality(Quality::Trusted) && self.has(Quality::External);
            if !contradicts && !self.conditions.iter().any(|held| held.test == condition.test) {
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
            Test::Over(amount, unit) => return write!(f, "over:{amount}{unit}"),
            Test::On(name) => ("on", name),
            Test::Word(word) => ("word", word),
            Test::Command(words) => ("command", words),
            Test::Does(verb) => ("does", verb),
            Test::Text(text) => ("text", text),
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
