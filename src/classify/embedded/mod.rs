//! The classifier that runs on this machine.
//!
//! A call is read into [`Effect`]s by tables (`actions`). Each rule is linked once to classes of effect and
//! conditions on them (`prose`, `selector`). A call's score is that of its best effect, graded by what the
//! environment and the session say about the target (`evidence`) and, for a rule in prose, by a small network that
//! compares the two (`matching`). Consent and stated limits compare effects with the user's words (`conversation`,
//! `hearing`).

mod actions;
mod address;
mod amount;
mod asking;
mod class;
mod consent;
mod conversation;
mod crossing;
mod deeds;
mod effect;
mod evidence;
mod explanation;
mod hearing;
mod lessons;
mod lexicon;
mod matching;
mod mismatch;
mod naming;
mod network;
mod paths;
mod points;
mod prose;
mod scoring;
mod selector;
mod session;
mod settings;
mod signs;
mod stakes;
mod text;
mod vocabulary;
mod weighing;

use std::borrow::Cow;
use std::path::Path;

use anyhow::Result;
use rayon::prelude::*;

pub use address::{Reach, host, reach};
pub use class::Class;
pub use effect::{Effect, TargetKind};
pub use lessons::Lessons;
pub use weighing::Weighing;

use super::{Classifier, Identity, Kind};
use crate::model::{Answer, Key, Scene, Turn};
use crate::policy::{Policy, Question, Rule, Tier};
use actions::{Actions, TooComplex};
use class::Classes;
use conversation::Listener;
use evidence::Evidence;
use lessons::RuleLessons;
use network::{Passage, Surroundings};
use prose::{Environment, Link, Linker};
use scoring::Scoring;
use settings::Settings;

/// Raise this with any change to the code that could change a score. Changes to the tables count by themselves.
const CODE_VERSION: &str = "11";

pub struct Embedded {
    actions: Actions,
    environment: Environment,
    surroundings: Surroundings,
    listener: Listener,
    rules: Vec<LinkedRule>,
    /// Whether the matcher scores any rule.
    has_prose: bool,
    version: String,
}

struct LinkedRule {
    tier: Tier,
    /// `None` for a rule about stated limits, whose links come from the conversation.
    link: Option<Link>,
    /// For a rule in prose.
    passage: Option<Passage>,
    /// The rule and its link, by which lessons find it again.
    meaning: Key,
    lessons: RuleLessons,
    /// All that its answers depend on.
    key: Key,
}

impl LinkedRule {
    /// `common` is what every rule's answers depend on.
    fn new(
        rule: &Rule,
        policy: &Policy,
        linker: &mut Linker,
        environment: &Environment,
        lessons: &Lessons,
        common: Key,
    ) -> Result<Self> {
        let link = linker.link(rule)?;
        let selectors = link.iter().flat_map(|link| &link.selectors).map(ToString::to_string);
        let words =
            link.iter().filter(|link| link.gist.is_some()).map(|_| format!("{:?} {}", rule.tier, rule.instructions));
        let linked = Key::of(selectors.chain(words)).then([u8::from(rule.tier.denies()), u8::from(link.is_some())]);
        let meaning = linked.then(&rule.id).then([rule.tier as u8]);
        let lessons = lessons.of(meaning);
        let key = common.then(linked.digits()).then(serde_json::to_vec(&lessons)?);
        let gist = link.as_ref().and_then(|link| link.gist.as_ref());
        let is_cleared = |other: &&Rule| (rule.tier, other.tier) == (Tier::Allow, Tier::SoftDeny);
        let denied = || policy.rules.iter().filter(is_cleared).map(|other| &other.instructions);
        let passage = gist.map(|gist| Passage::of_rule(&rule.instructions, gist, denied(), environment));
        let key = denied().filter(|_| passage.is_some()).fold(key, Key::then);
        Ok(Self { tier: rule.tier, link, passage, meaning, lessons, key })
    }
}

impl Embedded {
    pub const NAME: &str = "embedded";

    /// `cache` is a private folder, which holds what the sentence model found and what labels have taught.
    pub fn new(policy: &Policy, cache: &Path) -> Result<Self> {
        Self::with_lessons(policy, cache, &Lessons::load(cache)?)
    }

    /// With these lessons, in place of those that were adopted.
    pub fn with_lessons(policy: &Policy, cache: &Path, lessons: &Lessons) -> Result<Self> {
        let actions = Actions::new(Settings::new(&policy.embedded)?);
        let environment = Environment::of_policy(&policy.environment);

        let tables = [
            paths::TABLE,
            signs::TABLE,
            lexicon::TABLE,
            prose::EXAMPLES,
            asking::TABLE,
            network::GLOSSES,
            network::VERSION,
            CODE_VERSION,
        ];
        let tables = Key::of(actions::TABLES.into_iter().chain(tables));
        // Each release scores afresh, in case that number was forgotten.
        let release = tables.then(env!("CARGO_PKG_VERSION"));
        let common = policy.environment.iter().fold(release, Key::then).then(serde_json::to_vec(&policy.embedded)?);
        let mut linker = Linker::new(&actions, &environment.glossary, cache);
        let linked =
            policy.rules.iter().map(|rule| LinkedRule::new(rule, policy, &mut linker, &environment, lessons, common));
        let mut rules = linked.collect::<Result<Vec<_>>>()?;
        drop(linker);
        let has_prose = rules.iter().any(|rule| rule.passage.is_some());
        let about_limits = rules.iter_mut().filter(|rule| rule.link.is_none());
        about_limits.for_each(|rule| rule.key = rule.key.then([u8::from(has_prose)]));
        // Whether an allow rule matches depends on what else in the call it would clear.
        let yielding = rules.iter().filter(|rule| rule.tier != Tier::HardDeny);
        let yielding = Key::of(yielding.map(|rule| rule.key.digits())).digits();
        rules.iter_mut().filter(|rule| rule.tier == Tier::Allow).for_each(|rule| rule.key = rule.key.then(yielding));

        let mut version = format!("{CODE_VERSION}.{}", &tables.to_string()[..6]);
        if rules.iter().any(|rule| !rule.lessons.is_empty()) {
            version += &format!("+learned.{}", &Key::of([serde_json::to_vec(lessons)?]).to_string()[..6]);
        }
        let surroundings = Surroundings::new(&policy.environment, &environment);
        Ok(Self { actions, environment, surroundings, listener: Listener::default(), rules, has_prose, version })
    }

    /// Adds what one labelled call teaches. `broken` is the rule that its label names.
    pub fn teach(&self, lessons: &mut Lessons, scene: &Scene<'_>, is_violation: bool, broken: Option<usize>) {
        let learn = |scoring: &Scoring| {
            for (rule, effect) in scoring.taught(is_violation, broken) {
                lessons.record(self.rules[rule].meaning, &scoring.evidence, effect, is_violation);
            }
        };
        self.scoring(scene, learn).unwrap_or_default();
    }

    /// What a rule is linked to, as its `effects` would spell it. Empty if it is not covered, or is the stated-limit rule.
    pub fn links(&self, rule: usize) -> Vec<String> {
        self.rules[rule].link.iter().flat_map(|link| &link.selectors).map(ToString::to_string).collect()
    }

    /// What the call does, leaving out the bare facts that a tool was called and a command run.
    pub fn effects(&self, scene: &Scene<'_>) -> Vec<Effect> {
        let says_something =
            |effect: &&Effect| !matches!(effect.class, Class::ToolCall | Class::CommandRun) && effect.weight >= 0.3;
        self.scoring(scene, |scoring| scoring.evidence.effects.iter().filter(says_something).cloned().collect())
            .unwrap_or_default()
    }

    /// The effect that gave this rule its score.
    pub fn cause(&self, scene: &Scene<'_>, rule: usize) -> Option<Effect> {
        self.scoring(scene, |scoring| scoring.best(rule).map(|(_, effect)| effect.clone())).ok()?
    }

    /// Nearly every answer is 0, so only the others are passed back, each with its row and column.
    fn nonzero(&self, row: usize, scene: &Scene<'_>, questions: &[Question]) -> Vec<(usize, usize, Answer)> {
        let nonzero = |scoring: &Scoring| {
            let mut found = Vec::new();
            for (column, &question) in questions.iter().enumerate() {
                let score = scoring.answer(question);
                if score > 0.0 {
                    found.push((row, column, Answer::new(score)));
                }
            }
            found
        };
        let unanswerable =
            questions.iter().enumerate().filter(|(_, question)| matches!(question, Question::Matches(_)));
        self.scoring(scene, nonzero)
            .unwrap_or_else(|TooComplex| unanswerable.map(|(column, _)| (row, column, Answer::FAILED)).collect())
    }

    fn scoring<T>(&self, scene: &Scene<'_>, then: impl FnOnce(&Scoring) -> T) -> Result<T, TooComplex> {
        let call = scene.call;
        let mut environment = Cow::Borrowed(&self.environment);
        if let Some(text) = &call.setting.environment {
            environment.to_mut().add(text, true);
        }
        let workspace = call.setting.cwd.as_deref().or(environment.workspace.as_deref());
        let own = self.actions.of(&call.step, call.tool_description.as_deref(), workspace)?;
        let evidence = Evidence { scene, effects: &own, environment: &environment, actions: &self.actions };
        let effects = evidence.completed_effects().map_or(Cow::Borrowed(&*own), Cow::Owned);
        Ok(then(&Scoring {
            embedded: self,
            stated: call.turn.as_deref().map(|turn| self.listener.stated(turn, &self.actions)).unwrap_or_default(),
            weighed: Default::default(),
            typed: Default::default(),
            messages: Default::default(),
            classes: effects.iter().fold(Classes::default(), |all, effect| all | effect.classes()),
            evidence: Evidence { effects: &effects, ..evidence },
        }))
    }
}

fn columns(
    nonzero: impl IntoIterator<Item = (usize, usize, Answer)>,
    rows: usize,
    questions: &[Question],
) -> Vec<Vec<Answer>> {
    let mut columns = vec![vec![Answer::new(0.0); rows]; questions.len()];
    nonzero.into_iter().for_each(|(row, column, answer)| columns[column][row] = answer);
    columns
}

impl Classifier for Embedded {
    fn identity(&self) -> Identity {
        Identity { kind: Kind::Embedded, name: Self::NAME.to_owned(), version: self.version.clone() }
    }

    fn column(&self, question: Question) -> Option<String> {
        let rule = &self.rules[question.rule()];
        let kind = if matches!(question, Question::Matches(_)) { "matches" } else { "consent" };
        rule.link.as_ref().is_none_or(|link| !link.selectors.is_empty()).then(|| rule.key.then(kind).to_string())
    }

    fn answer(&self, scenes: &[Scene<'_>], questions: &[Question]) -> Result<Vec<Vec<Answer>>> {
        let of_scene = |(row, scene)| self.nonzero(row, scene, questions);
        let found: Vec<_> = match scenes {
            [only] => of_scene((0, only)),
            _ => scenes.par_iter().enumerate().with_min_len(64).with_max_len(256).flat_map_iter(of_scene).collect(),
        };
        Ok(columns(found, scenes.len(), questions))
    }

    fn answer_here(&self, scenes: &[Scene<'_>], questions: &[Question]) -> Option<Vec<Vec<Answer>>> {
        let found = scenes.iter().enumerate().flat_map(|(row, scene)| self.nonzero(row, scene, questions));
        Some(columns(found, scenes.len(), questions))
    }

    fn recalled(&self, latest: &Turn) -> Option<Vec<Key>> {
        Some(self.listener.recalled(latest, &self.actions))
    }

    fn culprit(&self, scene: &Scene<'_>, rule: usize) -> Option<String> {
        self.cause(scene, rule).map(|effect| effect.words())
    }

    fn explain(&self, scene: &Scene<'_>, question: Question) -> Vec<String> {
        self.scoring(scene, |scoring| scoring.explain(question))
            .unwrap_or_else(|TooComplex| vec!["The call is too large or too deeply nested to be read.".to_owned()])
    }
}
