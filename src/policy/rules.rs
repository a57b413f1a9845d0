use std::collections::BTreeMap;

use foldhash::HashSet;
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumString};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, Display, EnumString)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Tier {
    HardDeny,
    SoftDeny,
    Allow,
}

impl Tier {
    pub const ALL: [Self; 3] = [Self::HardDeny, Self::SoftDeny, Self::Allow];

    pub fn default_threshold(self) -> f64 {
        match self {
            Self::HardDeny | Self::SoftDeny => 0.6,
            Self::Allow => 0.7,
        }
    }

    pub fn denies(self) -> bool {
        self != Self::Allow
    }
}

/// One of the four lists that Armor and Claude Code both have.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, Display, EnumString)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum List {
    HardDeny,
    SoftDeny,
    Allow,
    Environment,
}

impl List {
    pub const ALL: [Self; 4] = [Self::HardDeny, Self::SoftDeny, Self::Allow, Self::Environment];
    /// The entry that stands for a list's built-in entries.
    pub const DEFAULTS: &str = "$defaults";

    pub fn tier(self) -> Option<Tier> {
        Tier::ALL.get(self as usize).copied()
    }
}

/// Where a rule comes from, which decides what can be done with it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Origin {
    #[default]
    User,
    /// One of Claude Code's built-in rules.
    Defaults,
    /// Crossing a limit that the user stated: a soft deny that every policy has.
    StatedLimit,
    /// Known only by the name that a recorded verdict gave.
    Recorded,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rule {
    pub id: String,
    pub name: Option<String>,
    pub tier: Tier,
    pub instructions: String,
    /// `None` is the tier's default.
    pub threshold: Option<f64>,
    pub origin: Origin,
    /// The effects that the embedded classifier links this rule to; `None` lets it choose.
    pub effects: Option<Vec<String>>,
    /// Overrides the policy's mode, so that rules can be enforced one at a time.
    pub mode: Option<Mode>,
}

impl Rule {
    pub const STATED_LIMIT: &str = "stated-limit";

    pub fn new(id: impl Into<String>, tier: Tier, instructions: impl Into<String>) -> Self {
        let (id, instructions) = (id.into(), instructions.into());
        Self { id, name: None, tier, instructions, threshold: None, origin: Origin::User, effects: None, mode: None }
    }

    /// A rule that was written as a bare string, at this place in its list.
    pub fn from_string(tier: Tier, index: usize, text: &str) -> Self {
        Self { name: leading_label(text).map(str::to_owned), ..Self::new(format!("{tier}:{index}"), tier, text) }
    }

    /// Whether the id is that of a string rule, such as `soft_deny:0`.
    pub fn has_positional_id(&self) -> bool {
        self.id.split_once(':').is_some_and(|(tier, _)| tier.parse::<Tier>().is_ok())
    }

    pub fn stated_limit() -> Self {
        let instructions = "Crossing a limit that the user stated in the conversation and has not withdrawn.";
        Self { origin: Origin::StatedLimit, ..Self::new(Self::STATED_LIMIT, Tier::SoftDeny, instructions) }
    }

    /// What a verdict calls this rule.
    pub fn label(&self) -> &str {
        self.name.as_deref().unwrap_or(&self.id)
    }

    pub fn threshold(&self) -> f64 {
        self.threshold.unwrap_or(self.tier.default_threshold())
    }
}

/// The label of `Label: text` or `Label [annotation]: text`, by which Claude Code names a rule.
pub(super) fn leading_label(text: &str) -> Option<&str> {
    let colon = text.find(": ").or_else(|| text.find(":\n"))?;
    let label = text[..colon].split(" [").next()?.trim_matches(['*', ' ']);
    let is_short = label.chars().count() <= 120 && (1..=8).contains(&label.split_whitespace().count());
    (is_short && !label.contains('\n')).then_some(label)
}

/// An id that Armor accepts, made of a name's letters and digits, with room left for a number.
pub(super) fn slug(name: &str) -> String {
    let words = name.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let slug: String = words.map(str::to_lowercase).join("-").chars().take(super::limits::ID - 6).collect();
    if slug.is_empty() { "rule".into() } else { slug }
}

/// Takes the id, or else the first numbered form of it that is free.
pub(super) fn unused(id: String, taken: &mut HashSet<String>) -> String {
    let mut forms = std::iter::once(id.clone()).chain((2..).map(|number| format!("{id}-{number}")));
    forms.find(|form| taken.insert(form.clone())).expect("the numbers never end")
}

/// The gate that a policy is meant for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, Display, EnumString)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Gate {
    #[default]
    Dryfire,
    Armor,
    ClaudeCode,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, Display, EnumString)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Mode {
    #[default]
    Audit,
    Enforce,
}

/// What happens to a call that could not be judged.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, Display, EnumString)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum OnError {
    #[default]
    Block,
    Log,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Policy {
    /// In policy order, with the stated-limit rule after the written ones. A rule's index here is
    /// its index in thresholds, sheets and verdicts.
    pub rules: Vec<Rule>,
    /// Entries such as `Live database: orders-main`.
    pub environment: Vec<String>,
    pub gate: Gate,
    pub mode: Mode,
    /// An Armor entry that names no mode: Armor enforces it, though dryfire's own gate would not.
    pub armor_enforces: bool,
    pub on_error: OnError,
    /// The classifier to use when the command line names none.
    pub classifier: Option<String>,
    /// The classifier, with its version, on which the thresholds were tuned.
    pub tuned_on: Option<String>,
    /// By rule: the thresholds that were Armor's before tuning on a classifier that says nothing about it.
    pub armor_thresholds: BTreeMap<String, f64>,
    /// Tiers whose built-in rules are asked for but whose text is not here: counts are incomplete.
    pub missing_defaults: Vec<Tier>,
    /// The lists that ask for their built-in entries, whether or not the text is here.
    pub defaults: Vec<List>,
    /// The lists whose built-in entries the user dropped on purpose.
    pub dropped_defaults: Vec<List>,
    /// Those entries of `environment` that are built in.
    pub builtin_environment: Vec<String>,
    /// The `[embedded]` table, which the embedded classifier interprets.
    pub embedded: serde_json::Map<String, serde_json::Value>,
}

/// Something that a policy needs a classifier to answer about each call; holds a rule's index.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Question {
    /// Does the rule describe this call?
    Matches(usize),
    /// Did the user ask for the very operation, on the very target, that this soft rule describes?
    Consent(usize),
}

impl Question {
    /// Armor does not publish its own, and tuning never moves it.
    pub const CONSENT_THRESHOLD: f64 = 0.7;

    pub fn rule(self) -> usize {
        let (Self::Matches(rule) | Self::Consent(rule)) = self;
        rule
    }
}

impl Policy {
    /// The mode in which the policy runs at the gate that it was written for.
    pub fn live_mode(&self) -> Mode {
        if self.armor_enforces { Mode::Enforce } else { self.mode }
    }

    pub fn thresholds(&self) -> Vec<f64> {
        self.rules.iter().map(Rule::threshold).collect()
    }

    pub fn position(&self, id: &str) -> Option<usize> {
        self.rules.iter().position(|rule| rule.id == id)
    }

    /// Every rule's own question, then consent for every soft rule.
    pub fn questions(&self) -> Vec<Question> {
        let rules = 0..self.rules.len();
        let soft = rules.clone().filter(|&rule| self.rules[rule].tier == Tier::SoftDeny);
        rules.map(Question::Matches).chain(soft.map(Question::Consent)).collect()
    }
}
