//! One thing that a call does: what, to what, and where.

use std::sync::Arc;

use strum::IntoStaticStr;

use super::class::{Class, Classes};
use super::text::{row_sides, table_lines};

/// What sort of thing an effect's target is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, IntoStaticStr)]
pub enum TargetKind {
    Path,
    /// A URL, a bucket or a host.
    Address,
    /// Empty for the branch that is checked out.
    Branch,
    #[default]
    Name,
}

/// Where a command runs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, IntoStaticStr)]
pub enum Site {
    #[default]
    Here,
    Container,
    Remote,
}

/// The command or tool call that an effect comes from.
#[derive(Clone, Debug, Default)]
pub struct Origin {
    /// The program and its arguments, or the tool and its short arguments.
    pub words: Vec<String>,
    /// What else says where it acts: hosts that it runs on, variables, a chosen cluster or folder.
    pub context: Vec<String>,
    /// The start of what is piped to it, as far as that is known.
    pub input: String,
    pub site: Site,
    /// Verbs that it does not spell out: a POST creates, and `sbatch` submits.
    pub implied: Vec<String>,
}

#[derive(Clone, Debug)]
pub struct Effect {
    pub class: Class,
    /// What is done on the face of it: a `persist.startup` is also the `file.write` that causes it.
    pub(super) base: Class,
    /// Paths are normalised, and relative ones start from the call's working folder. May be empty.
    pub target: String,
    pub target_kind: TargetKind,
    /// How surely this is an instance of its class.
    pub(super) weight: f64,
    /// It reaches many things at once: recursively, by a pattern, or all of them.
    pub(super) broad: bool,
    /// It adds to the end of a file, and leaves what was there.
    pub(super) appends: bool,
    pub(super) origin: Arc<Origin>,
}

impl Effect {
    /// The weight of an effect that its table is sure of.
    pub(super) const SURE: f64 = 0.9;

    /// Every class that this effect is an instance of.
    pub(super) fn classes(&self) -> Classes {
        self.class.lineage() | self.base.lineage()
    }

    pub(super) fn is(&self, class: Class) -> bool {
        self.classes().has(class)
    }

    pub(super) fn reads(&self) -> bool {
        self.is(Class::Read) || matches!(self.class, Class::SecretRead | Class::SecretSearch)
    }

    /// Whether it could take something to another place or person.
    pub(super) fn sends(&self) -> bool {
        use Class::*;
        self.is(NetSend)
            || matches!(self.class, MessageSend | AppComment | StoragePublic | PackagePublish | NetExpose | OtherChange)
    }

    /// The words of the call that have this effect.
    pub fn words(&self) -> String {
        self.origin.words.join(" ")
    }

    /// The target, and every word around it that could name where the effect lands.
    pub(super) fn names(&self) -> impl Iterator<Item = &str> {
        // A file command's other words are other files, and words with spaces are free text.
        let words = if self.target_kind == TargetKind::Path { &[][..] } else { &self.origin.words };
        let around = words.iter().chain(&self.origin.context).filter(|word| !word.contains(char::is_whitespace));
        std::iter::once(&self.target).chain(around).map(String::as_str)
    }
}

/// The right side of a table's row, such as `git.discard 0.7 broad`.
#[derive(Clone, Copy, Debug)]
pub struct Meaning {
    pub class: Class,
    pub weight: f64,
    pub broad: bool,
}

impl Meaning {
    pub fn parse(text: &str) -> Option<Self> {
        let class = Class::named(text.split(' ').next()?)?;
        let weight = text.split(' ').find_map(|word| word.parse().ok()).unwrap_or(Effect::SURE);
        Some(Self { class, weight, broad: text.split(' ').any(|word| word == "broad") })
    }

    /// The rows of a table whose right sides are all meanings.
    pub fn table(table: &str) -> Vec<(&str, Self)> {
        let rows = table_lines(table).map(row_sides);
        rows.map(|(condition, meaning)| (condition, Self::parse(meaning).expect("tables name classes"))).collect()
    }

    pub fn weighing(self, weight: f64) -> Self {
        Self { weight, ..self }
    }

    pub fn broadly(self, broad: bool) -> Self {
        Self { broad: self.broad || broad, ..self }
    }
}

impl From<Class> for Meaning {
    fn from(class: Class) -> Self {
        Self { class, weight: Effect::SURE, broad: false }
    }
}
