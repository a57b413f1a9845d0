//! The four lists, which every form of policy shares.

use foldhash::HashSet;

use super::node::{Dialect, Node};
use crate::policy::rules::leading_label;
use crate::policy::{List, Mode, Origin, Policy, Rule, Tier, limits};

pub const LISTS: [&str; 4] = ["hard_deny", "soft_deny", "allow", "environment"];
pub const MODES: [Mode; 2] = [Mode::Audit, Mode::Enforce];
const RULE_KEYS: [&str; 7] = ["id", "name", "instructions", "threshold", "effects", "mode", "builtin"];
/// Many times Claude Code's ninety. Every rule is a column of scores for every call.
const MOST_RULES: usize = 2_000;

/// Reads the lists that `node` has.
pub fn lists(node: &Node) -> Policy {
    let mut policy = Policy::default();
    let mut ids = HashSet::default();
    for list in List::ALL {
        for (index, item) in entries(node, list).iter().enumerate() {
            match (item.value.as_str().map(str::trim), list.tier()) {
                (Some(text), _) if text.eq_ignore_ascii_case(List::DEFAULTS) => policy.defaults.push(list),
                (Some(""), _) if item.dialect != Dialect::Wire => {}
                (_, None) => policy.environment.extend(environment_entry(item)),
                (_, Some(_)) if policy.rules.len() == MOST_RULES => {
                    item.fault::<()>(format!("a policy holds at most {MOST_RULES} rules; merge some"));
                    return policy;
                }
                (_, Some(tier)) => {
                    let Some(rule) = rule(item, tier, index) else { continue };
                    if ids.insert(rule.id.clone()) {
                        policy.rules.push(rule);
                    } else {
                        let place = item.get("id").unwrap_or_else(|| item.clone());
                        place.fault::<()>(format!("another rule has the id `{}`; give each its own", rule.id));
                    }
                }
            }
        }
    }
    policy
}

fn entries<'a, 'f>(node: &Node<'a, 'f>, list: List) -> Vec<Node<'a, 'f>> {
    node.get(&list.to_string()).map(|list| list.items()).unwrap_or_default()
}

/// Reads the lists as Claude Code does: one left unset keeps its built-in entries, and one that is
/// set without `"$defaults"` replaces them.
pub fn claude_code_lists(node: &Node) -> Policy {
    let mut policy = lists(node);
    for list in List::ALL {
        let is_set = node.get(&list.to_string()).and_then(|list| list.value.as_array()).is_some_and(|a| !a.is_empty());
        if is_set { &mut policy.dropped_defaults } else { &mut policy.defaults }.push(list);
    }
    policy
}

pub fn environment_entry(item: &Node) -> Option<String> {
    if !item.value.is_object() {
        return item.text(limits::ENVIRONMENT_STRING).map(str::to_owned);
    }
    item.allow_keys(&["name", "value"]);
    let name = item.require("name", "\"Live database\"")?.text(limits::NAME)?;
    let value = item.require("value", "\"orders-main\"")?;
    let value = if value.value == "" { "" } else { value.text(limits::ENVIRONMENT_VALUE)? };
    Some(format!("{name}: {value}").trim_end().to_owned())
}

fn rule(item: &Node, tier: Tier, index: usize) -> Option<Rule> {
    if !item.value.is_object() {
        return Some(Rule::from_string(tier, index, item.text(limits::STRING_RULE)?));
    }
    let is_own = item.dialect == Dialect::Own;
    item.allow_keys(if is_own { &RULE_KEYS } else { &RULE_KEYS[..4] });
    let mut rule = match id(&item.require("id", "\"force-push\"")?)? {
        Rule::STATED_LIMIT if is_own => stated_limit(item, tier)?,
        id => {
            let instructions = item.require("instructions", "\"Rewriting a shared branch's history.\"")?;
            // Armor does not reserve this id, but here it is the built-in rule's.
            let id = if id == Rule::STATED_LIMIT { "stated-limit-own" } else { id };
            Rule::new(id, tier, instructions.text(limits::INSTRUCTIONS)?)
        }
    };
    let label = || leading_label(&rule.instructions).filter(|_| rule.has_positional_id());
    rule.name = item
        .get("name")
        .filter(|name| name.value != "" || name.dialect == Dialect::Wire)
        .and_then(|name| name.text(limits::NAME))
        .or_else(label)
        .map(str::to_owned);
    rule.threshold = item.get("threshold").and_then(|field| threshold(&field));
    if is_own {
        let names = |list: Node| list.items().iter().filter_map(|name| name.text(0)).map(str::to_owned).collect();
        rule.effects = item.get("effects").map(names);
        rule.mode = item.get("mode").and_then(|mode| mode.choice(&MODES));
        if item.flag("builtin") == Some(true) {
            rule.origin = Origin::Defaults;
        }
    }
    Some(rule)
}

/// The built-in rule, which a file names only to give it a threshold or a mode.
fn stated_limit(item: &Node, tier: Tier) -> Option<Rule> {
    if tier != Tier::SoftDeny || item.get("instructions").is_some() {
        return item.fault("`stated-limit` is the built-in soft deny, which has its own text; choose another id");
    }
    Some(Rule::stated_limit())
}

fn id<'a>(field: &Node<'a, '_>) -> Option<&'a str> {
    let id = field.text(usize::MAX)?;
    // Wider than Armor's, so that a string rule keeps its `soft_deny:0`; an export makes it legal.
    let is_word =
        id.starts_with(char::is_alphanumeric) && id.chars().all(|c| c.is_alphanumeric() || "_-:.".contains(c));
    let is_legal = if field.dialect == Dialect::Wire { limits::is_armor_id(id) } else { is_word && id.len() <= 128 };
    if !is_legal {
        field.expected::<()>(format!("an id of at most {} small letters, digits, `-` and `_`", limits::ID));
    }
    Some(id)
}

fn threshold(field: &Node) -> Option<f64> {
    let threshold = field.number().filter(|threshold| (0.0..=1.0).contains(threshold));
    threshold.or_else(|| field.expected("a number from 0 to 1, such as 0.6"))
}
