//! Several policies as one.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};
use itertools::Itertools;

use super::{Gate, List, Mode, OnError, Origin, Policy, Rule, Tier};
use crate::model::Key;

impl Policy {
    /// One stack of all the policies' rules, as Armor makes of a Guardrail and a request.
    ///
    /// Rules of one tier with the same text are one rule, which matches when either would. Where
    /// different rules share an id, the first keeps it. The stricter `mode` and `on_error` win.
    pub fn stack(policies: impl IntoIterator<Item = Self>) -> Self {
        let mut policies = policies.into_iter();
        let mut stack = policies.next().unwrap_or_default();
        policies.for_each(|policy| stack.absorb(policy));
        stack.settle();
        stack
    }

    fn absorb(&mut self, other: Self) {
        self.armor_thresholds = self.thresholds_for_armor(&other);
        self.absorb_rules(other.rules);
        self.environment.extend(other.environment);
        self.builtin_environment.extend(other.builtin_environment);
        self.defaults.extend(other.defaults);
        self.dropped_defaults.extend(other.dropped_defaults);
        if self.gate == Gate::Dryfire {
            self.gate = other.gate;
        }
        self.armor_enforces |= other.armor_enforces;
        if other.mode == Mode::Enforce {
            self.mode = Mode::Enforce;
        }
        if other.on_error == OnError::Block {
            self.on_error = OnError::Block;
        }
        self.classifier = self.classifier.take().or(other.classifier);
        self.tuned_on = self.tuned_on.take().into_iter().chain(other.tuned_on).dedup().reduce(|a, b| a + " and " + &b);
        for (key, value) in other.embedded {
            match (self.embedded.get_mut(&key), value) {
                (Some(serde_json::Value::Array(mine)), serde_json::Value::Array(theirs)) => mine.extend(theirs),
                (Some(_), _) => {}
                (None, value) => drop(self.embedded.insert(key, value)),
            }
        }
    }

    /// Thresholds written for Armor must reach it even when stacked on ones that do not suit it.
    fn thresholds_for_armor(&self, other: &Self) -> BTreeMap<String, f64> {
        let is_mixed = !self.thresholds_suit_armor() || !other.thresholds_suit_armor();
        [other, self].into_iter().filter(|_| is_mixed).flat_map(Self::known_armor_thresholds).collect()
    }

    pub(super) fn known_armor_thresholds(&self) -> BTreeMap<String, f64> {
        let written = self.rules.iter().filter_map(|rule| Some((rule.id.clone(), rule.threshold?)));
        if self.thresholds_suit_armor() { written.collect() } else { self.armor_thresholds.clone() }
    }

    fn absorb_rules(&mut self, rules: Vec<Rule>) {
        let wording = |rule: &Rule| (rule.tier, Key::of(rule.instructions.split_whitespace()));
        let known: HashMap<_, _> = self.rules.iter().map(wording).zip(0..).collect();
        let mut ids: HashSet<_> = self.rules.iter().map(|rule| rule.id.clone()).collect();
        for mut rule in rules {
            let (tier, text) = wording(&rule);
            if let Some(same) = known.get(&(tier, text)).map(|&index: &usize| &mut self.rules[index]) {
                if rule.threshold() < same.threshold() {
                    same.threshold = rule.threshold;
                }
                if same.mode == Some(Mode::Audit) || rule.mode == Some(Mode::Enforce) {
                    same.mode = rule.mode;
                }
                same.effects = same.effects.take().or(rule.effects);
                continue;
            }
            while !ids.insert(rule.id.clone()) {
                rule.name.get_or_insert_with(|| rule.id.clone());
                // From the text, so that labels which name the rule outlast a change in the stack.
                rule.id = format!("{}-{:.4}", rule.id, text.to_string());
            }
            self.rules.push(rule);
        }
    }

    /// Marks as built in the entries of each list that holds all of `defaults`, as the output of
    /// `claude auto-mode config` does. An export then writes `"$defaults"` in their place.
    pub fn recognise_builtins(&mut self, defaults: &Self) {
        let entries = |policy: &Self, list: List| -> HashSet<String> {
            let rules =
                policy.rules.iter().filter(|rule| Some(rule.tier) == list.tier() && rule.origin == Origin::User);
            let environment = policy.environment.iter().filter(|_| list == List::Environment);
            rules.map(|rule| &rule.instructions).chain(environment).cloned().collect()
        };
        for list in List::ALL {
            let builtin = entries(defaults, list);
            if builtin.is_empty() || !builtin.is_subset(&entries(self, list)) {
                continue;
            }
            self.defaults.push(list);
            let rules = self.rules.iter_mut().filter(|rule| Some(rule.tier) == list.tier());
            rules.filter(|rule| builtin.contains(&rule.instructions)).for_each(|rule| rule.origin = Origin::Defaults);
            if list == List::Environment {
                self.builtin_environment.clone_from(&defaults.environment);
            }
        }
        self.settle();
    }

    /// Puts the rules in policy order, with the stated-limit rule last, and derives what is missing.
    pub(super) fn settle(&mut self) {
        if !self.rules.iter().any(|rule| rule.origin == Origin::StatedLimit) {
            self.rules.push(Rule::stated_limit());
        }
        self.rules.sort_by_key(|rule| (rule.origin == Origin::StatedLimit, rule.tier));
        self.environment = self.environment.drain(..).unique().collect();
        self.defaults = self.defaults.drain(..).sorted().dedup().collect();
        self.dropped_defaults =
            self.dropped_defaults.drain(..).filter(|list| !self.defaults.contains(list)).sorted().dedup().collect();
        let has_text = |tier: Tier| self.rules.iter().any(|rule| rule.tier == tier && rule.origin == Origin::Defaults);
        self.missing_defaults =
            self.defaults.iter().filter_map(|list| list.tier()).filter(|&tier| !has_text(tier)).collect();
    }
}
