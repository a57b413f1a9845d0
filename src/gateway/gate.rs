//! Deciding live calls under the operator's policy and a request's own.
//!
//! The operator's policy is always judged alone, so nothing in a request can clear its denials. A
//! request's rules are judged in a second layer, stacked on the operator's as Armor stacks them.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use anyhow::Result;
use serde::Serialize;

use super::decision::{Decision, Stance, decisions, is_enforcing, unavailable};
use super::memory::locked;
use crate::bail_usage;
use crate::classify::Kind;
use crate::classify::decisions::{Decisions, Live, is_remote};
use crate::classify::recorded::{Recorded, find_rule};
use crate::engine::{Grounds, Judge, Options, PolicySource, Progress};
use crate::model::Recent;
use crate::model::{Key, Scene};
use crate::policy::{self, Mode, Policy, Question, Rule};
use crate::store::Store;

const CACHED_JUDGES: usize = 128;
/// How long a request's policy that could not be set up is left alone.
const RETRY_AFTER: Duration = Duration::from_secs(30);

/// The policy that any command would choose, unless that came out of a capture and so is some client's.
pub fn operators_policy(options: &Options, store: &Store) -> Result<(Policy, PolicySource)> {
    let chosen = Some(options.choose_policy(store.manifest())?).filter(|(_, source)| !source.files().is_empty());
    Ok(chosen.unwrap_or_else(|| (policy::starter(), PolicySource::Starter)))
}

/// What the operator should know about the gate before relying on it.
#[derive(Debug, Serialize)]
pub struct Overview {
    pub policy: String,
    pub classifier: String,
    pub enforced: Vec<String>,
    pub audited: Vec<String>,
    /// Deny rules that the classifier cannot judge, and that so never match.
    pub not_covered: Vec<String>,
    /// The policy asks for built-in rules whose text it lacks.
    pub incomplete: bool,
}

type Stacked = Arc<OnceLock<Result<Arc<Judge>, Instant>>>;

pub struct Gate {
    pub operator: Arc<Judge>,
    /// The operator's, for verdicts that rest on its scores.
    signature: Arc<str>,
    /// The connection to a remote classifier, which every judge shares.
    remote: Option<Live>,
    stacked: Mutex<Recent<Stacked>>,
    /// The store is not kept open, which would stop every replay from deleting the files that it replaces.
    store: PathBuf,
    progress: Arc<dyn Progress>,
}

impl Gate {
    /// The operator's policy and classifier, chosen as for any other command.
    pub fn choose(options: &Options, mode: Option<Mode>, store: &Store) -> Result<Self> {
        let (mut policy, source) = operators_policy(options, store)?;
        policy.mode = mode.unwrap_or(policy.mode);
        let is_approved = |name: &str| {
            Decisions::open(name, &policy, store.root()).map(|remote| remote.cache.was_approved(&remote.server))
        };
        let name = match options.choose_classifier(&policy, store.manifest()) {
            Recorded::NAME if options.classifier.is_none() => "embedded",
            name if options.classifier.is_none() && is_remote(name) && !is_approved(name)? => {
                bail_usage!("live calls would be sent to {name}; approve that with `--classifier {name}`")
            }
            name => name,
        };
        let name = name.to_owned();
        Self::new(policy, source, &name, store, options.progress.clone())
    }

    pub fn new(
        policy: Policy,
        source: PolicySource,
        classifier: &str,
        store: &Store,
        progress: Arc<dyn Progress>,
    ) -> Result<Self> {
        let remote = is_remote(classifier).then(|| Live::connect(classifier, &policy, store.root()));
        let remote = remote.transpose()?;
        let operator = match &remote {
            Some(remote) => Judge { classifier: Arc::new(remote.for_policy(&policy)), policy, source },
            None => Judge::new(policy, source, classifier, store)?,
        };
        let stacked = Mutex::new(Recent::new(CACHED_JUDGES));
        let (signature, store) = (operator.signature(Grounds::Scores).into(), store.root().to_owned());
        let gate = Self { operator: Arc::new(operator), signature, remote, stacked, store, progress };
        if gate.only_records() && is_enforcing(&gate.operator.policy) {
            bail_usage!(
                "`--classifier recorded` judges nothing, so it cannot enforce; audit, or use another classifier"
            );
        }
        Ok(gate)
    }

    /// Whether hosted Armor judges instead.
    pub fn only_records(&self) -> bool {
        self.operator.classifier.identity().kind == Kind::Recorded
    }

    pub fn is_remote(&self) -> bool {
        self.remote.is_some()
    }

    pub fn overview(&self) -> Overview {
        let Judge { policy, source, classifier } = &*self.operator;
        let [mut enforced, mut audited, mut not_covered] = Default::default();
        for (index, rule) in policy.rules.iter().enumerate().filter(|(_, rule)| rule.tier.denies()) {
            let list: &mut Vec<String> = match classifier.column(Question::Matches(index)) {
                None if !self.only_records() => &mut not_covered,
                _ if Stance::of(policy).enforces(rule) => &mut enforced,
                _ => &mut audited,
            };
            list.push(rule.label().to_owned());
        }
        let (classifier, incomplete) = (classifier.identity().to_string(), !policy.missing_defaults.is_empty());
        Overview { policy: source.to_string(), classifier, enforced, audited, not_covered, incomplete }
    }

    pub fn may_stop(&self, requested: Option<&Policy>) -> bool {
        is_enforcing(&self.operator.policy) || Stance::of_request(requested).is_some()
    }

    fn stances(&self, requested: Option<&Policy>) -> Vec<Stance> {
        let own = is_enforcing(&self.operator.policy).then(|| Stance::of(&self.operator.policy));
        own.into_iter().chain(Stance::of_request(requested)).collect()
    }

    /// The decision on a call that could not be judged at all.
    pub fn unavailable(&self, requested: Option<&Policy>, fault: &'static str, grounds: Grounds) -> Decision {
        Decision {
            signature: Some(self.operator.signature(grounds).into()),
            ..unavailable(&self.stances(requested), fault)
        }
    }

    /// Decides each scene, and gives the judge whose policy belongs in the capture.
    pub fn decide(&self, requested: Option<&Policy>, scenes: &[Scene<'_>]) -> (Vec<Decision>, Arc<Judge>) {
        let mut own = self.layer(&self.operator, &self.stances(requested), scenes);
        own.iter_mut().for_each(|decision| decision.signature = Some(self.signature.clone()));
        let Some(policy) = requested.filter(|policy| self.is_extended_by(policy)) else {
            return (own, self.operator.clone());
        };
        let (stances, judge) = (Vec::from_iter(Stance::of_request(requested)), self.stacked_with(policy));
        let added = match &judge {
            Some(judge) => self.layer(judge, &stances, scenes),
            None => vec![unavailable(&stances, "error"); scenes.len()],
        };
        let combine = |(own, added): (Decision, &Decision)| {
            // A request's threshold or environment can set off the operator's rule, which tuning may then move.
            let is_operators =
                added.verdict == own.verdict || find_rule(&self.operator.policy, &added.verdict).is_some();
            let signature =
                if is_operators { self.signature.clone() } else { self.operator.signature(Grounds::Other).into() };
            own.or_graver(Decision { signature: Some(signature), ..added.clone() })
        };
        let combined: Vec<_> = own.into_iter().zip(&added).map(combine).collect();
        // With no policy of the operator's, the request's is the one to tune, as long as it gives these verdicts.
        let is_whole_story = self.operator.source == PolicySource::Starter
            && combined.iter().zip(&added).all(|(combined, added)| combined.verdict.outcome == added.verdict.outcome);
        (combined, judge.filter(|_| is_whole_story).unwrap_or_else(|| self.operator.clone()))
    }

    fn is_extended_by(&self, requested: &Policy) -> bool {
        !requested.environment.is_empty() || requested.rules.iter().any(|rule| *rule != Rule::stated_limit())
    }

    fn stacked_with(&self, requested: &Policy) -> Option<Arc<Judge>> {
        let key = Key::of(serde_json::to_vec(&(&requested.rules, &requested.environment)));
        let is_usable = |cell: &&Stacked| !matches!(cell.get(), Some(Err(failed)) if failed.elapsed() > RETRY_AFTER);
        let cell = {
            let mut cache = locked(&self.stacked);
            let cell = cache.get(key).filter(is_usable).cloned().unwrap_or_default();
            cache.insert(key, cell.clone(), 1);
            cell
        };
        let report = |error| {
            self.progress.notice(&format!("A request's rules could not be set up: {error:#}"));
            Instant::now()
        };
        cell.get_or_init(|| self.stack(requested).map(Arc::new).map_err(report)).clone().ok()
    }

    fn stack(&self, requested: &Policy) -> Result<Judge> {
        let policy = Policy::stack([self.operator.policy.clone(), requested.clone()]);
        let judge = match &self.remote {
            Some(remote) => {
                Judge { classifier: Arc::new(remote.for_policy(&policy)), policy, source: PolicySource::Capture }
            }
            None => self.operator.with_policy(policy, &Store::open(&self.store)?)?,
        };
        for (index, rule) in judge.policy.rules.iter().enumerate() {
            if judge.classifier.column(Question::Matches(index)).is_none() && !self.operator.policy.rules.contains(rule)
            {
                self.progress.notice(&format!("A request's rule {} is not covered, and never matches", rule.label()));
            }
        }
        Ok(judge)
    }

    fn layer(&self, judge: &Judge, stances: &[Stance], scenes: &[Scene<'_>]) -> Vec<Decision> {
        match judge.classifier.sheet(&judge.policy, scenes) {
            Ok(sheet) => {
                let decisions = decisions(&judge.policy, &sheet, stances);
                let failing = self.remote.as_ref().filter(|_| decisions.iter().any(|one| one.fault.is_some()));
                if let Some(cause) = failing.and_then(Live::last_failure) {
                    self.progress.notice(&format!("A call could not be judged: {cause}"));
                }
                decisions
            }
            Err(error) => {
                self.progress.notice(&format!("The classifier failed: {error:#}"));
                vec![unavailable(stances, "error"); scenes.len()]
            }
        }
    }
}
