//! Working out which calls to ask about, and what that will take.

use anyhow::Result;
use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use serde::Serialize;

use super::{Asking, Share};
use crate::classify::decisions::{Decisions, Sample, Size};
use crate::engine::{Judge, PolicySource, Workspace};
use crate::model::{Key, Outcome, Row, Scene};
use crate::policy::{self, Policy};

/// About the median that OpenRouter publishes for Armor's own request.
const SECONDS_PER_REQUEST: f64 = 0.3;
/// Enough to tell a rule's noise, however many of its scores lie near the threshold.
const REPEATED_PER_RULE: usize = 100;

/// What is about to be sent. The figures leave out questions on consent, which depend on the answers.
#[derive(Debug, Default, Serialize)]
pub struct Plan {
    pub destination: String,
    pub model: String,
    /// Whether the user named the destination, now or in an earlier approved run on this store.
    pub is_named: bool,
    pub is_unencrypted: bool,
    /// `None` for a server that has no such setting.
    pub denies_data_collection: Option<bool>,
    pub is_repeat: bool,
    /// The distinct calls to ask about, and all the calls in the store.
    pub calls: usize,
    pub stored_calls: usize,
    /// How many calls a weighted sample has, including those that were scored before.
    pub sampled: Option<usize>,
    pub withheld: usize,
    pub cut_calls: usize,
    pub requests: usize,
    pub tokens: usize,
    /// `None` where the price is not known.
    pub dollars: Option<f64>,
    /// The cost if every soft rule were to need its question on consent.
    pub dollars_with_consent: Option<f64>,
    pub budget: Option<f64>,
    pub seconds: f64,
    /// Asked in a second request, for each soft rule that scores high enough to matter.
    pub consent_questions: Vec<serde_json::Value>,
    /// In the order to send them.
    #[serde(skip)]
    pub(super) rows: Vec<Row>,
    /// By row: rules to ask about again, each with how many times.
    #[serde(skip)]
    pub(super) again: HashMap<Row, Vec<(usize, usize)>>,
    #[serde(skip)]
    pub(super) sample: Option<Sample>,
}

/// What one call that may be sent still needs.
struct Need {
    row: Row,
    call: Key,
    state: Key,
    size: Size,
    consent: Size,
    is_cut: bool,
    suspicion: f64,
}

impl Workspace {
    fn blank_plan(&self, decisions: &Decisions, asking: &Asking) -> Plan {
        let server = &decisions.server;
        Plan {
            destination: server.url.to_string(),
            model: server.model.clone(),
            is_named: self.options.classifier.is_some() || decisions.cache.was_approved(server),
            is_unencrypted: server.url.scheme() == "http" && !server.is_on_this_machine(),
            denies_data_collection: server.is_openrouter().then_some(!asking.settings.allow_data_collection),
            stored_calls: self.store().manifest().calls(),
            budget: asking.settings.budget,
            ..Plan::default()
        }
    }

    pub(super) fn plan(&self, decisions: &Decisions, asking: &Asking) -> Result<Plan> {
        let blank = self.blank_plan(decisions, asking);
        if self.has_every_answer(decisions)? {
            return Ok(blank);
        }
        let is_sampled = asking.within.is_none() && (asking.sample.is_some() || asking.settings.budget.is_some());
        let needs = self.needs(decisions, asking, is_sampled)?;
        let (sample, chosen) = if is_sampled {
            draw(decisions, asking, &needs).map(|(sample, chosen)| (Some(sample), chosen))?
        } else {
            (None, needs.iter().collect())
        };
        let sampled =
            sample.as_ref().map(|sample| sample.certain.len() + chosen.len()).filter(|&calls| calls < needs.len());
        let is_wanted =
            |need: &&Need| need.size.requests > 0 && asking.within.is_none_or(|rows| rows.contains(need.row as usize));
        let asked = chosen.into_iter().filter(is_wanted).unique_by(|need| need.state).collect_vec();
        let plan = Plan {
            withheld: blank.stored_calls - needs.len(),
            cut_calls: asked.iter().filter(|need| need.is_cut).count(),
            dollars_with_consent: asking
                .settings
                .dollars(decisions, asked.iter().flat_map(|need| [need.size, need.consent]).sum()),
            consent_questions: decisions.consent_questions(),
            rows: asked.iter().map(|need| need.row).collect(),
            sample,
            sampled,
            ..blank
        };
        Ok(plan.costed(decisions, asking, asked.iter().map(|need| need.size).sum()))
    }

    fn has_every_answer(&self, decisions: &Decisions) -> Result<bool> {
        let is_judge = decisions.snapshot() == self.judge.classifier.identity().version;
        if !is_judge || !self.judge.has_scored(self.store()) {
            return Ok(false);
        }
        let sheet = self.store().sheet(&self.judge.columns(), |rows| self.judge.blank_sheet(rows))?;
        let mut columns = sheet.rules.iter().flat_map(|rule| [&rule.matches, &rule.consent]);
        Ok(sheet.judged.is_full() && columns.all(|column| column.unanswered.is_empty()))
    }

    fn needs(&self, decisions: &Decisions, asking: &Asking, with_suspicion: bool) -> Result<Vec<Need>> {
        let scout = with_suspicion.then(|| self.scout()).transpose()?;
        let mut needs = Vec::new();
        self.each_scene(|start, scenes| {
            self.options.progress.advance("Planning", start.into(), self.store().manifest().calls() as u64);
            let suspicions = scout.as_ref().map(|scout| suspicions(scout, scenes)).transpose()?;
            let jobs = decisions
                .survey(scenes, |job| (job.key, job.size(decisions), job.consent_size(decisions), job.is_cut()))?;
            for (index, (state, size, consent, is_cut)) in jobs.into_iter().enumerate() {
                let (call, suspicion) = (scenes[index].call, suspicions.as_ref().map_or(0.0, |all| all[index]));
                if size.requests == 0 || decisions.server.honours(&call.setting.restrictions, &asking.honours) {
                    needs.push(Need {
                        row: start + index as Row,
                        call: call.key,
                        state,
                        size,
                        consent,
                        is_cut,
                        suspicion,
                    });
                }
            }
            Ok(())
        })?;
        Ok(needs)
    }

    /// The embedded classifier, with the rules that it can judge without downloading anything.
    fn scout(&self) -> Result<Judge> {
        let mut own = Policy { missing_defaults: Vec::new(), ..self.judge.policy.clone() };
        own.rules.retain(|rule| rule.effects.is_some());
        Judge::new(Policy::stack([own, policy::starter()]), PolicySource::Starter, "embedded", self.store())
    }

    pub(super) fn plan_repeats(&self, decisions: &Decisions, asking: &Asking) -> Result<Plan> {
        let policy = &self.judge.policy;
        // For each rule, the states whose score is near its threshold, in an order that is random and stays.
        let mut near = vec![std::collections::BTreeMap::new(); policy.rules.len()];
        self.each_scene(|start, scenes| {
            let found = decisions.survey(scenes, |job| (job.key, job.near_threshold(decisions, policy)))?;
            for ((state, rules), (scene, row)) in found.into_iter().zip(scenes.iter().zip(start..)) {
                if decisions.server.honours(&scene.call.setting.restrictions, &asking.honours) {
                    rules.into_iter().for_each(|rule| _ = near[rule].entry(state).or_insert(row));
                }
            }
            Ok(())
        })?;
        let done = decisions.repeats(policy)?;
        let mut plan = Plan { is_repeat: true, ..self.blank_plan(decisions, asking) };
        for (rule, states) in near.iter().enumerate() {
            for (&state, &row) in states.iter().take(REPEATED_PER_RULE) {
                if let times @ 1.. = asking.repeat.saturating_sub(done.get(&(state, rule)).copied().unwrap_or_default())
                {
                    plan.again.entry(row).or_default().push((rule, times));
                }
            }
        }
        plan.rows = plan.again.keys().copied().sorted().collect();
        let mut size = Size::default();
        self.each_job(decisions, &plan, |job| {
            size += job.size(decisions);
            Ok(true)
        })?;
        Ok(plan.costed(decisions, asking, size))
    }
}

impl Plan {
    fn costed(self, decisions: &Decisions, asking: &Asking, size: Size) -> Self {
        Self {
            calls: self.rows.len(),
            requests: size.requests,
            tokens: size.tokens(),
            dollars: asking.settings.dollars(decisions, size),
            seconds: size.requests.div_ceil(asking.settings.concurrency) as f64 * SECONDS_PER_REQUEST,
            ..self
        }
    }
}

/// Each call's highest score on a deny rule, or 1 if the gate that really ran flagged it.
fn suspicions(scout: &Judge, scenes: &[Scene<'_>]) -> Result<Vec<f64>> {
    let was_flagged = |scene: &Scene| scene.call.recorded.as_ref().is_some_and(|gate| gate.outcome == Outcome::Flagged);
    let mut suspicions = scenes.iter().map(|scene| f64::from(was_flagged(scene))).collect_vec();
    for rule in scout.classifier.sheet(&scout.policy, scenes)?.rules.iter().filter(|rule| rule.tier.denies()) {
        rule.matches.iter().for_each(|(row, score)| suspicions[row as usize] = score.max(suspicions[row as usize]));
    }
    Ok(suspicions)
}

/// Draws as many calls as were asked for and the budget should cover.
fn draw<'a>(decisions: &Decisions, asking: &Asking, needs: &'a [Need]) -> Result<(Sample, Vec<&'a Need>)> {
    // Calls that an earlier draw had scored stay in the frame, where the same order meets them first.
    let before = decisions.cache.sample(&decisions.server.model)?.map(|sample| HashSet::from_iter(sample.certain));
    let is_certain =
        |need: &&Need| need.size.requests == 0 && before.as_ref().is_none_or(|keys| keys.contains(&need.call));
    let (certain, frame): (Vec<_>, Vec<_>) = needs.iter().partition(is_certain);
    let mut wanted = 0..match asking.sample {
        Some(Share::Calls(calls)) => calls,
        Some(Share::Of(share)) => (share * frame.len() as f64 - 1e-9).ceil() as usize,
        None => frame.len(),
    };
    let (mut size, mut states) = (Size::default(), HashSet::default());
    let take = |position: usize| {
        // The first call that costs anything is always tried; the budget itself decides about it.
        let dollars = asking.settings.dollars(decisions, size).unwrap_or_default();
        if states.insert(frame[position].state) {
            size += frame[position].size;
        }
        wanted.next().is_some() && asking.settings.budget.is_none_or(|budget| dollars <= budget)
    };
    let suspects = frame.iter().map(|need| (need.call, need.suspicion)).collect_vec();
    let (sample, order) = Sample::draw(certain.iter().map(|need| need.call).collect(), &suspects, take);
    Ok((sample, order.into_iter().map(|position| frame[position]).collect()))
}
