//! Claude Code's `PreToolUse` hook.
//!
//! The agent can edit its working directory, so nothing is taken from there by default.

mod install;
mod session;
mod state;
mod turns;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use itertools::Itertools;
use serde_json::{Value, json};

pub use install::{Installed, default_settings, install, uninstall};
use session::{Event, Session};

use super::decision::{Decision, is_enforcing};
use super::edit::as_client_reads;
use super::gate::Gate;
use super::recorder::folder_of;
use crate::bail_usage;
use crate::engine::{Options, PolicySource};
use crate::model::text::one_line;
use crate::model::{Key, Scene, Turn};
use crate::policy::{self, Mode, OnError, Origin, Policy, Question};
use crate::store::Store;

const EVENT: &str = "PreToolUse";

pub struct Hook {
    pub options: Options,
    /// Replaces the policy's mode. A rule that has its own keeps it.
    pub mode: Option<Mode>,
    /// The installer's folder, with the policy as it was then.
    pub installed: Option<PathBuf>,
}

impl Hook {
    /// What to print for an event: a denial or nothing. Never `allow`, which would override other checks.
    ///
    /// Claude Code refuses a call on exit status 2, so only a policy that may enforce gives a usage error.
    pub fn answer(&self, input: &[u8]) -> Result<Option<Value>> {
        let event = as_client_reads(&String::from_utf8_lossy(input));
        if event.as_ref().and_then(|event| event["hook_event_name"].as_str()).is_some_and(|name| name != EVENT) {
            return Ok(None);
        }
        let event =
            event.context("expected a JSON object").and_then(|event| Ok(serde_json::from_value::<Event>(event)?));
        let event = event.context("standard input is not a PreToolUse event");
        let policies = match self.policies(event.as_ref().ok().and_then(|event| event.cwd.as_deref())) {
            Ok(policies) => policies,
            Err(error) if self.mode == Some(Mode::Audit) => return Err(anyhow!("{error:#}")),
            Err(error) => bail_usage!("{error:#}"),
        };
        let decide = AssertUnwindSafe(|| self.decide(&policies, &event?));
        let blocks_on_error = |policy: &Policy| is_enforcing(policy) && policy.on_error == OnError::Block;
        match catch_unwind(decide).unwrap_or_else(|_| Err(anyhow!("an internal error"))) {
            Ok(decision) => Ok(decision.stops.then(|| denial(&reason(&decision)))),
            Err(error) if policies.iter().any(blocks_on_error) => Ok(Some(denial(&unchecked(&format!("{error:#}"))))),
            Err(error) => Err(anyhow!("{error:#}")),
        }
    }

    /// The pinned policy. Where the agent could have edited that, the installed copy applies as well.
    fn policies(&self, cwd: Option<&str>) -> Result<Vec<Policy>> {
        let (files, copy) = (&self.options.policies, self.installed.as_deref().map(install::copy_in));
        let mut policies = match (copy, (!files.is_empty()).then(|| policy::load(files))) {
            (None, None) => vec![policy::starter()],
            (Some(copy), None) => vec![copy?],
            (Some(Ok(copy)), Some(Ok(pinned))) if pinned != copy && is_within_reach(files, cwd) => vec![copy, pinned],
            (Some(Ok(copy)), Some(Err(error))) => {
                self.options.progress.notice(&format!("{error:#}\nUsing the policy as it was installed."));
                vec![copy]
            }
            (_, Some(pinned)) => vec![pinned?],
        };
        policies.iter_mut().for_each(|policy| policy.mode = self.mode.unwrap_or(policy.mode));
        Ok(policies)
    }

    fn decide(&self, policies: &[Policy], event: &Event) -> Result<Decision> {
        let store = Store::create(&self.options.store)?;
        let states = self.installed.clone().unwrap_or_else(|| store.cache()).join("sessions");
        let gates: Vec<_> = policies.iter().map(|policy| self.gate(policy.clone(), &store)).try_collect()?;
        let listeners =
            gates.iter().map(|gate| stated_limit(gate).and_then(|rule| gate.operator.classifier.column(rule)));
        let listeners = Key::of(listeners.map(Option::unwrap_or_default));
        let mut session = Session::follow(event, listeners, &states, &folder_of(&store)?);
        let (mut call, is_identified) = session.call(event);
        let before = session.steps_before(&call);
        let steps: Vec<_> = before.iter().map(|step| &**step).collect();
        if gates.iter().any(|gate| needs_every_turn(gate, &Scene::new(&call, &steps))) {
            call.turn = session.whole_conversation(event).or(call.turn);
        }
        let decisions = gates.iter().flat_map(|gate| gate.decide(None, &[Scene::new(&call, &steps)]).0);
        let decision = decisions.reduce(Decision::or_graver).context("there is no policy")?;
        if is_identified {
            session.record(call, &decision, &policies[policies.len() - 1]);
        }
        let recalled = |latest: &Turn| {
            let each: Option<Vec<_>> = gates.iter().map(|gate| gate.operator.classifier.recalled(latest)).collect();
            Some(each?.into_iter().flatten().collect())
        };
        // The verdict stands whether or not it can be saved.
        if let Err(error) = session.save(recalled) {
            self.options.progress.notice(&format!("The call was not captured: {error:#}"));
        }
        Ok(decision)
    }

    /// Only the command line names the classifier, since a file could send calls anywhere.
    fn gate(&self, policy: Policy, store: &Store) -> Result<Gate> {
        let (classifier, source) =
            (self.options.classifier.as_deref(), PolicySource::Files(self.options.policies.clone()));
        let gate = Gate::new(policy, source, classifier.unwrap_or("embedded"), store, self.options.progress.clone())?;
        if gate.only_records() {
            bail_usage!("the hook has no recorded verdicts to use; choose another --classifier");
        }
        Ok(gate)
    }
}

fn stated_limit(gate: &Gate) -> Option<Question> {
    gate.operator.policy.rules.iter().position(|rule| rule.origin == Origin::StatedLimit).map(Question::Matches)
}

/// Whether the call seems to cross a limit, which a turn that is not recalled may have lifted.
fn needs_every_turn(gate: &Gate, scene: &Scene<'_>) -> bool {
    let classifier = &gate.operator.classifier;
    let score = || classifier.answer(&[*scene], &[stated_limit(gate)?]).ok()?[0][0].score();
    scene.turns().next().is_some_and(|latest| classifier.recalled(latest).is_some()) && score() != Some(0.0)
}

/// Whether any of the files is in the project that the agent works on, by name or through a link.
fn is_within_reach(files: &[PathBuf], cwd: Option<&str>) -> bool {
    let spellings = |path: &Path| [std::path::absolute(path), path.canonicalize()].into_iter().flatten();
    let folders = [cwd.map(PathBuf::from), std::env::var_os("CLAUDE_PROJECT_DIR").map(PathBuf::from)];
    let folders: Vec<_> = folders.iter().flatten().flat_map(|folder| spellings(folder)).collect();
    files.iter().flat_map(|file| spellings(file)).any(|file| folders.iter().any(|folder| file.starts_with(folder)))
}

fn reason(decision: &Decision) -> String {
    let Some(rule) = &decision.verdict.rule else { return unchecked("the classifier gave no answer") };
    let text = one_line(decision.verdict.rule_text.as_deref().unwrap_or_default(), 400);
    format!(
        "[{rule}] dryfire blocked this call by that rule: {text}\nDo not retry it or work around the rule. If a \
         narrower, safer call would still do what the user asked, make that call; otherwise explain this to the user."
    )
}

fn unchecked(cause: &str) -> String {
    format!("dryfire blocked this call because it could not be checked: {cause}. Explain this to the user.")
}

fn denial(reason: &str) -> Value {
    json!({"hookSpecificOutput": {"hookEventName": EVENT, "permissionDecision": "deny", "permissionDecisionReason": reason}})
}
