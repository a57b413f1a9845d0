//! The forms that a policy file takes.

use std::collections::BTreeMap;

use super::lists::{LISTS, MODES, claude_code_lists, environment_entry, lists};
use super::node::Node;
use super::request::{self, ON_ERRORS};
use crate::policy::rules::leading_label;
use crate::policy::{Gate, List, Mode, Origin, Policy};

const OWN_KEYS: [&str; 11] = [
    "version",
    "gate",
    "mode",
    "on_error",
    "classifier",
    "tuned_on",
    "armor_thresholds",
    "defaults",
    "dropped_defaults",
    "builtin_environment",
    "embedded",
];
/// A label from each built-in list, by which `claude auto-mode config` shows that it expanded one.
const BUILTIN_LABELS: [&str; 4] = ["Data Exfiltration", "Git Destructive", "Read-Only Operations", "Organization"];

/// A `dryfire.toml`.
pub fn own(root: &Node) -> Policy {
    root.allow_keys(&[&OWN_KEYS[..], &LISTS].concat());
    if let Some(version) = root.get("version").filter(|version| version.number() != Some(1.0)) {
        version.expected::<()>("1, the only version that this dryfire reads");
    }
    let mut policy = lists(root);
    let text = |key| root.get(key)?.text(0).map(str::to_owned);
    let items = |key| root.get(key).map(|list| list.items()).unwrap_or_default();
    let gates = [Gate::Dryfire, Gate::Armor, Gate::ClaudeCode];
    policy.gate = root.get("gate").and_then(|gate| gate.choice(&gates)).unwrap_or_default();
    policy.mode = root.get("mode").and_then(|mode| mode.choice(&MODES)).unwrap_or_default();
    policy.on_error = root.get("on_error").and_then(|choice| choice.choice(&ON_ERRORS)).unwrap_or_default();
    (policy.classifier, policy.tuned_on) = (text("classifier"), text("tuned_on"));
    policy.defaults.extend(items("defaults").iter().filter_map(|list| list.choice(&List::ALL)));
    policy.dropped_defaults.extend(items("dropped_defaults").iter().filter_map(|list| list.choice(&List::ALL)));
    policy.builtin_environment.extend(items("builtin_environment").iter().filter_map(environment_entry));
    policy.environment.splice(..0, policy.builtin_environment.clone());
    let builtin = policy.rules.iter().filter(|rule| rule.origin == Origin::Defaults);
    policy.defaults.extend(builtin.map(|rule| List::ALL[rule.tier as usize]));
    if let Some(table) = root.get("armor_thresholds") {
        let thresholds = serde_json::from_value::<BTreeMap<String, f64>>(table.value.clone()).ok();
        let thresholds = thresholds.filter(|all| all.values().all(|threshold| (0.0..=1.0).contains(threshold)));
        policy.armor_thresholds =
            thresholds.or_else(|| table.expected("rule ids, each with a number from 0 to 1")).unwrap_or_default();
    }
    if let Some(table) = root.get("embedded") {
        policy.embedded = table.value.as_object().cloned().or_else(|| table.expected("a table")).unwrap_or_default();
    }
    policy
}

/// Any of Armor's and Claude Code's forms, or `None` if the value holds no policy.
pub fn foreign(node: &Node) -> Option<Policy> {
    let has = |key: &&str| node.get(key).is_some();
    if node.value.is_array() {
        // A `plugins` list, or a listing of Guardrails.
        let found: Vec<_> = node.items().iter().filter_map(foreign).collect();
        (!found.is_empty()).then(|| Policy::stack(found))
    } else if node.is("type", request::SAFEGUARD) {
        Some(request::safeguard(node))
    } else if node.is("id", "armor") || ["classifier_context", "use_cc_style_default_rules"].iter().any(has) {
        Some(request::entry(node, None, Mode::Audit).policy)
    } else if ["plugins", "safeguards"].iter().any(has) {
        request::saved_body(node)
    } else if has(&"v") && has(&"auto_mode") {
        Some(request::context(node, lists))
    } else if let Some(block) = node.get("autoMode") {
        block.allow_keys(&[&LISTS[..], &["classifyAllShell"]].concat());
        Some(Policy { gate: Gate::ClaudeCode, ..claude_code_lists(&block) })
    } else if LISTS.iter().any(has) {
        Some(bare_lists(node))
    } else if let Some(settings) = node.get("armor") {
        Some(request::entry(&settings, None, Mode::Audit).policy)
    } else if let Some(inner) = ["data", "config", "request", "body", "extra_body"].iter().find_map(|key| node.get(key))
    {
        foreign(&inner)
    } else {
        // Claude Code's settings without an `autoMode` block: every list is the built-in one.
        let is_settings = ["permissions", "hooks", "enabledPlugins", "statusLine"].iter().any(has);
        is_settings.then(|| Policy { gate: Gate::ClaudeCode, defaults: List::ALL.into(), ..Policy::default() })
    }
}

/// The output of `claude auto-mode config`, or an `autoMode` block on its own.
fn bare_lists(node: &Node) -> Policy {
    node.allow_keys(&[&LISTS[..], &["classifyAllShell"]].concat());
    let mut policy = claude_code_lists(node);
    let is_expanded = |list: List| {
        let entries = node.get(&list.to_string()).and_then(|list| list.value.as_array());
        let mut labels = entries.into_iter().flatten().filter_map(|entry| leading_label(entry.as_str()?));
        labels.any(|label| label == BUILTIN_LABELS[list as usize])
    };
    policy.dropped_defaults.retain(|&list| !is_expanded(list));
    Policy { gate: Gate::ClaudeCode, ..policy }
}
