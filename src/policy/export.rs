//! A policy in the forms that Armor and Claude Code accept. Whatever a form cannot hold gets a note.

use anyhow::Result;
use foldhash::HashSet;
use itertools::Itertools;
use serde_json::{Map, Value, json};

use super::rules::{leading_label, slug, unused};
use super::{Gate, List, Mode, Origin, Policy, Rule, limits};
use crate::bail_usage;
use crate::model::text::{one_line, some_of, thousands};

/// More than anyone should have to read in a note, which must still not hide a rule.
const LISTED: usize = 200;

impl Policy {
    /// Whether the thresholds mean the same to hosted Armor: they were written by hand, or tuned on
    /// a hosted decision model or on scores that the capture had.
    pub fn thresholds_suit_armor(&self) -> bool {
        let suits = |identity: &str| {
            let name = identity.split([' ', '#']).next().unwrap_or_default();
            let host = name.strip_prefix("https://").and_then(|rest| rest.split('/').next()).unwrap_or(name);
            ["openrouter", "recorded", "openrouter.ai", "api.typesafe.ai"].contains(&host)
                || host.ends_with(".openrouter.ai")
        };
        self.tuned_on.iter().flat_map(|identities| identities.split(" and ")).all(suits)
    }

    /// The same rules with the thresholds that this gate would use, and a note on each that differs.
    pub fn as_run_by(&self, gate: Gate, notes: &mut Vec<String>) -> Self {
        let (mut policy, suits, mut changes) = (self.clone(), self.thresholds_suit_armor(), Vec::new());
        for rule in &mut policy.rules {
            let (before, why) = (
                rule.threshold(),
                match gate {
                    Gate::Dryfire => continue,
                    Gate::ClaudeCode => "Claude Code has no thresholds".to_owned(),
                    Gate::Armor if rule.origin != Origin::User => {
                        "Armor cannot set a built-in rule's threshold".to_owned()
                    }
                    Gate::Armor if suits => continue,
                    Gate::Armor => format!(
                        "Thresholds tuned on {} do not carry over to Armor",
                        self.tuned_on.as_deref().unwrap_or_default()
                    ),
                },
            );
            let is_settable = gate == Gate::Armor && rule.origin == Origin::User;
            rule.threshold = self.armor_thresholds.get(&rule.id).copied().filter(|_| is_settable);
            if rule.threshold() != before {
                let now = if gate == Gate::Armor { format!(", now {}", rule.threshold()) } else { String::new() };
                changes.push((why, format!("{} ({before}{now})", rule.id)));
            }
        }
        for (why, rules) in changes.into_iter().into_group_map().into_iter().sorted() {
            notes.push(format!("{why}, so these are left out: {}.", some_of(rules, LISTED)));
        }
        policy
    }

    /// Armor's plugin entry. `output_mode` is spelt out because Claude Code's requests default to one
    /// that keeps flagged calls, and that cannot audit.
    pub fn to_armor(&self, mode: Mode, notes: &mut Vec<String>) -> Result<Value> {
        let mut entry = Map::from_iter([("id".into(), "armor".into()), ("output_mode".into(), "text".into())]);
        entry.extend(self.armor_settings(mode, notes)?);
        Ok(entry.into())
    }

    /// The body that updates the `current` Guardrail and keeps the rest of its config, or that creates one.
    pub fn to_guardrail(&self, mode: Mode, current: Option<&Value>, notes: &mut Vec<String>) -> Result<Value> {
        let armor = self.armor_settings(mode, notes)?;
        notes.push(
            "A Guardrail has no output_mode. Claude Code's requests get flagged calls back, to refuse them itself, \
             unless a plugin entry sets `text`."
                .into(),
        );
        let Some(current) = current else {
            notes.push(
                "This body creates a Guardrail (POST). Do not update one with it: a PUT replaces the whole config, \
                 content and PII filters included. For that, pass the Guardrail as it is now with --merge FILE."
                    .into(),
            );
            return Ok(json!({"name": "dryfire", "policy_type": "moderation", "config": {"armor": armor}}));
        };
        let Some(current) = guardrail(current) else {
            bail_usage!(
                "the file to merge into is not one Guardrail; save the response of GET /guardrails/policies/moderation/ID"
            )
        };
        let kept = ["name", "workspace_id", "config"].into_iter().filter(|&key| !current[key].is_null());
        let mut body: Value = kept.map(|key| (key, current[key].clone())).collect();
        body["config"]["armor"] = armor.into();
        notes.push(
            "This body updates the Guardrail (PUT), with the rest of its config as the file has it; fetch that afresh."
                .into(),
        );
        Ok(body)
    }

    /// The fields that a plugin entry and a Guardrail share.
    fn armor_settings(&self, mode: Mode, notes: &mut Vec<String>) -> Result<Map<String, Value>> {
        let policy = self.as_run_by(Gate::Armor, notes);
        let has_all_defaults = self.defaults == List::ALL;
        let mut ids = policy.rules.iter().map(|rule| rule.id.clone()).collect();
        let mut lists = Map::new();
        for list in List::ALL {
            let with_defaults = self.defaults.contains(&list) && !has_all_defaults;
            let entries = match list {
                List::Environment => {
                    with_marker(self.own_environment().map(armor_environment).try_collect()?, with_defaults)
                }
                _ => armor_rules(policy.own_rules(list), with_defaults, &mut ids, notes)?,
            };
            lists.insert(list.to_string(), entries.into());
        }
        let mut settings = Map::from_iter([("mode".into(), json!(mode)), ("on_error".into(), json!(self.on_error))]);
        if has_all_defaults || !self.dropped_defaults.is_empty() {
            settings.insert("use_cc_style_default_rules".into(), has_all_defaults.into());
        } else {
            notes.push(
                "On the Messages API, Armor adds its built-in rules to these. No figure here includes them.".into(),
            );
        }
        settings.insert("classifier_context".into(), json!({"v": 1, "auto_mode": lists}));
        if policy.rules.iter().any(|rule| rule.threshold.is_some()) {
            notes.push("Thresholds have no effect on requests that Anthropic evaluates natively.".into());
        }
        Ok(settings)
    }

    /// Claude Code's `settings.json`: the `current` one with its lists replaced, or just those lists.
    pub fn to_claude_code(&self, current: Option<&Value>, notes: &mut Vec<String>) -> Result<Value> {
        let policy = self.as_run_by(Gate::ClaudeCode, notes);
        let mut settings = current.cloned().unwrap_or_else(|| json!({}));
        if !settings.is_object() || !(settings["autoMode"].is_object() || settings["autoMode"].is_null()) {
            bail_usage!("the file to merge into is not Claude Code's settings.json");
        }
        for list in List::ALL {
            let entries = match list {
                List::Environment => self.own_environment().map(Value::from).collect(),
                _ => policy.own_rules(list).map(|rule| labelled_text(rule).into()).collect(),
            };
            // Turning Armor's built-in rules off says nothing about Claude Code's own.
            let is_dropped = self.gate == Gate::ClaudeCode && self.dropped_defaults.contains(&list);
            if is_dropped {
                notes.push(format!(
                    "{list} has no \"$defaults\", as in the policy, so it replaces Claude Code's built-in list."
                ));
            }
            settings["autoMode"][list.to_string()] = with_marker(entries, !is_dropped).into();
        }
        let audited =
            self.rules.iter().filter(|rule| rule.mode == Some(Mode::Audit)).map(|rule| &rule.id).collect_vec();
        let including = if audited.is_empty() { String::new() } else { format!(", {} too", some_of(audited, LISTED)) };
        notes.push(format!("Claude Code cannot audit: it enforces every rule here{including}."));
        notes.push(
            "It reads autoMode from ~/.claude/settings.json or managed settings, and not from a project's.".into(),
        );
        Ok(settings)
    }

    /// A list's rules but for the built-in ones, whose text the gate has.
    fn own_rules(&self, list: List) -> impl Iterator<Item = &Rule> {
        self.rules.iter().filter(move |rule| Some(rule.tier) == list.tier() && rule.origin == Origin::User)
    }

    fn own_environment(&self) -> impl Iterator<Item = &str> {
        self.environment.iter().filter(|entry| !self.builtin_environment.contains(entry)).map(String::as_str)
    }
}

/// The one Guardrail in a saved response, with or without its `data` wrapper.
pub fn guardrail(saved: &Value) -> Option<&Value> {
    match saved.get("data").unwrap_or(saved) {
        Value::Array(listing) if listing.len() == 1 => guardrail(&listing[0]),
        one => one["config"].is_object().then_some(one),
    }
}

fn with_marker(entries: Vec<Value>, with_defaults: bool) -> Vec<Value> {
    with_defaults.then(|| List::DEFAULTS.into()).into_iter().chain(entries).collect()
}

/// Claude Code names a rule by the label that its text opens with.
fn labelled_text(rule: &Rule) -> String {
    match leading_label(&rule.instructions) {
        Some(label) if label == rule.label() => rule.instructions.clone(),
        _ if rule.name.is_none() && rule.has_positional_id() => rule.instructions.clone(),
        _ => format!("{}: {}", rule.label(), rule.instructions),
    }
}

fn armor_environment(entry: &str) -> Result<Value> {
    fits(&format!("the environment entry `{}`", one_line(entry, 40)), entry, limits::ENVIRONMENT_STRING)
        .map(Value::from)
}

/// A string rule stays one while it has no threshold and its place, which is its name, is the same.
fn armor_rules<'a>(
    rules: impl Iterator<Item = &'a Rule>,
    mut with_defaults: bool,
    ids: &mut HashSet<String>,
    notes: &mut Vec<String>,
) -> Result<Vec<Value>> {
    let mut entries: Vec<Value> = Vec::new();
    for rule in rules {
        let is_at = |index| {
            Rule { effects: None, mode: None, ..rule.clone() }
                == Rule::from_string(rule.tier, index, &rule.instructions)
        };
        if with_defaults && is_at(entries.len() + 1) {
            entries.push(List::DEFAULTS.into());
            with_defaults = false;
        }
        entries.push(match is_at(entries.len()) {
            true => fits(&format!("the rule `{}`", rule.id), &rule.instructions, limits::STRING_RULE)?.into(),
            false => armor_object(rule, ids, notes)?,
        });
    }
    entries.extend(with_defaults.then(|| List::DEFAULTS.into()));
    Ok(entries)
}

fn armor_object(rule: &Rule, ids: &mut HashSet<String>, notes: &mut Vec<String>) -> Result<Value> {
    let mut object = json!({"id": rule.id});
    let mut name = rule.name.as_deref();
    if !limits::is_armor_id(&rule.id) {
        let id = unused(slug(&rule.id), ids);
        // The name is what verdicts show, and it was the old id unless the user gave another.
        name = name
            .filter(|&name| !rule.has_positional_id() || Some(name) != leading_label(&rule.instructions))
            .or(Some(&rule.id));
        notes
            .push(format!("{} needs an id that Armor accepts, and becomes {id}; verdicts name it as before.", rule.id));
        object["id"] = id.into();
    }
    if let Some(name) = name {
        object["name"] = fits(&format!("the name of `{}`", rule.id), name, limits::NAME)?.into();
    }
    object["instructions"] = fits(&format!("the rule `{}`", rule.id), &rule.instructions, limits::INSTRUCTIONS)?.into();
    if let Some(threshold) = rule.threshold {
        object["threshold"] = threshold.into();
    }
    Ok(object)
}

/// Refuses what Armor would, since a rule that was cut short would mean something else.
fn fits<'a>(what: &str, text: &'a str, limit: usize) -> Result<&'a str> {
    let length = text.chars().count();
    if length > limit {
        bail_usage!(
            "{what} has {} characters, and Armor takes {}; shorten it, or split it",
            thousands(length),
            thousands(limit)
        );
    }
    Ok(text)
}
