//! Reads a call into its effects. Nothing here knows the policy's rules or the conversation.

mod edits;
mod fields;
mod files;
mod network;
mod script;
mod shell;
mod sql;
mod tools;

use std::sync::Arc;

use foldhash::HashMap;

pub use shell::{TooComplex, is_program, substitution};
pub use tools::{Actions, changed_text};

use super::class::Class;
use super::effect::{Effect, Meaning, Origin, Site, TargetKind};
use super::settings::Settings;

/// The tables that decide what a call does, for the classifier's version.
pub const TABLES: [&str; 5] = [shell::TABLE, tools::TABLE, script::TABLE, edits::TABLE, network::TABLE];

/// How the word starts that capture leaves in a secret's place.
const PLACEHOLDER: &str = "REDACTED_";

/// How many secrets of a known make a text holds. A mere `password = ...` is as often made up for a test.
fn real_secrets(text: &str) -> usize {
    let kinds = memchr::memmem::find_iter(text.as_bytes(), PLACEHOLDER).map(|at| &text[at + PLACEHOLDER.len()..]);
    kinds.filter(|kind| !kind.starts_with("PASSWORD") && !kind.starts_with("SECRET")).count()
}

/// A word or a stream, with where its content came from.
#[derive(Clone, Debug, Default)]
struct Value {
    /// Unknown parts are spelled `$NAME` or `$(…)`.
    text: String,
    /// The effects that produced it, by position.
    sources: Vec<usize>,
    /// It came out of a decoder such as `base64 -d`.
    decoded: bool,
}

impl Value {
    const UNKNOWN: &str = "$(…)";

    fn new(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    fn append(&mut self, other: &Self) {
        self.text.push_str(&other.text);
        self.inherit(other);
    }

    fn inherit(&mut self, other: &Self) {
        // The latest sources are enough, and a long pipeline stays linear.
        self.sources.extend(other.sources.iter().rev().take(32).rev());
        self.decoded |= other.decoded;
    }

    fn joined(values: &[Self]) -> Self {
        let mut all = Self::new(itertools::join(values.iter().map(|value| &value.text), " "));
        values.iter().for_each(|value| all.inherit(value));
        all
    }
}

/// What a subshell may change without affecting its parent.
#[derive(Clone, Default)]
struct Scope {
    /// Where `cd` has led, from the call's working folder.
    folder: String,
    context: Vec<String>,
    site: Site,
}

/// Follows one call, and collects its effects.
struct Reader<'a> {
    settings: &'a Settings,
    effects: Vec<Effect>,
    origin: Arc<Origin>,
    scope: Scope,
    variables: HashMap<String, Value>,
    functions: HashMap<String, std::rc::Rc<shell::Statement>>,
    /// What this call has put in files, in case it goes on to run or send them.
    written: HashMap<String, Value>,
    depth: usize,
    /// Bytes and steps spent, against [`Self::BUDGET`].
    spent: usize,
}

impl<'a> Reader<'a> {
    const DEEPEST: usize = 24;
    const BUDGET: usize = 16 << 20;
    /// What one step costs, in bytes.
    const STEP: usize = 400;

    fn new(settings: &'a Settings) -> Self {
        Self {
            settings,
            effects: Vec::new(),
            origin: Arc::default(),
            scope: Scope::default(),
            variables: HashMap::default(),
            functions: HashMap::default(),
            written: HashMap::default(),
            depth: 0,
            spent: 0,
        }
    }

    fn finish(self) -> Result<Vec<Effect>, TooComplex> {
        if self.spent > Self::BUDGET { Err(TooComplex) } else { Ok(self.effects) }
    }

    fn give_up(&mut self) {
        self.spent = Self::BUDGET + 1;
    }

    /// Whether there is budget left for this much work.
    fn spend(&mut self, amount: usize) -> bool {
        self.spent += amount;
        self.spent <= Self::BUDGET
    }

    /// Follows something that this call starts. What it does to its scope ends with it.
    fn nested<T: Default>(&mut self, follow: impl FnOnce(&mut Self) -> T) -> T {
        if self.depth == Self::DEEPEST {
            self.give_up();
        }
        if !self.spend(Self::STEP) {
            return T::default();
        }
        let outer = (self.scope.clone(), self.origin.clone());
        self.depth += 1;
        let result = follow(self);
        self.depth -= 1;
        (self.scope, self.origin) = outer;
        result
    }

    /// Says which words the next effects come from.
    fn begin(&mut self, words: impl IntoIterator<Item = impl AsRef<str>>) {
        let shorten = |word: &str| word[..word.floor_char_boundary(300)].to_owned();
        let words = words.into_iter().map(|word| shorten(word.as_ref())).collect();
        let origin = Origin { words, context: self.scope.context.clone(), site: self.scope.site, ..Origin::default() };
        match Arc::get_mut(&mut self.origin) {
            Some(unused) => *unused = origin,
            None => self.origin = Arc::new(origin),
        }
    }

    /// Adds words that say what the current command does.
    fn imply(&mut self, words: &str) {
        Arc::make_mut(&mut self.origin).implied.extend(super::text::identifier_words(words));
    }

    fn add(&mut self, meaning: impl Into<Meaning>, target_kind: TargetKind, target: &str) {
        let Meaning { class, weight, broad } = meaning.into();
        let target = target[..target.floor_char_boundary(1000)].to_owned();
        if self.spend(Self::STEP / 4) {
            self.effects.push(Effect {
                class,
                base: class,
                target,
                target_kind,
                weight,
                broad,
                appends: false,
                origin: self.origin.clone(),
            });
        }
    }

    /// Adds an effect on whatever sort of target its class takes.
    fn act(&mut self, meaning: impl Into<Meaning>, target: &str) {
        use Class::*;
        let meaning = meaning.into();
        match meaning.class {
            class if class.family() == "file" => self.file(meaning, target),
            GitDiscard | GitStage | SecretSearch if !target.is_empty() => self.file(meaning, target),
            NetSend | NetUpload => self.send(meaning, target, &Value::default()),
            GitPush | GitForcePush | GitDeleteRemote | GitDeleteBranch | GitBranch | GitSwitch | GitMerge
            | GitCommit | GitRewrite => self.add(meaning, TargetKind::Branch, target),
            NetFetch | NetScan | NetShell | RemoteRun | PackageSource => self.add(meaning, TargetKind::Address, target),
            _ if target.contains("://") => self.add(meaning, TargetKind::Address, target),
            _ => self.add(meaning, TargetKind::Name, target),
        }
    }

    /// Notes a program or tool that no table knows, by what its own words say.
    fn unlisted_act(&mut self, target: &str) {
        self.add(Meaning::from(super::deeds::class_of(&self.origin.words)).weighing(0.75), TargetKind::Name, target);
    }

    fn sources<'v>(&'v self, value: &'v Value) -> impl Iterator<Item = &'v Effect> {
        value.sources.iter().filter_map(|&source| self.effects.get(source))
    }

    /// Output of unknown text that stems from the effects since `start`.
    fn output_since(&self, start: usize) -> Value {
        Value { sources: (start..self.effects.len()).collect(), ..Value::new(Value::UNKNOWN) }
    }
}
