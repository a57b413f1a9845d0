//! Finding a rule by what a person, a label or a recorded verdict calls it.

use itertools::Itertools;

use super::rules::{slug, unused};
use super::{Policy, Rule};
use crate::model::{Key, Label, RuleWas};

impl Policy {
    /// The `eligible` rules that a name stands for: by id, else by name, else by their words. Letter case counts only
    /// where it tells rules apart.
    pub fn named(&self, name: &str, eligible: impl Fn(&Rule) -> bool) -> Vec<usize> {
        let (name, lowered) = (name.trim(), name.trim().to_lowercase());
        let tests: [&dyn Fn(&Rule) -> bool; 5] = [
            &|rule| rule.id == name,
            &|rule| rule.label() == name,
            &|rule| rule.id.eq_ignore_ascii_case(name),
            &|rule| rule.label().to_lowercase() == lowered,
            &|rule| rule.instructions.trim() == name,
        ];
        let passing = tests.map(|test| self.rules.iter().positions(|rule| eligible(rule) && test(rule)).collect_vec());
        passing.into_iter().find(|rules| !rules.is_empty()).unwrap_or_default()
    }

    /// The deny rules that a name stands for.
    pub fn deny_rules_named(&self, name: &str) -> Vec<usize> {
        self.named(name, |rule| rule.tier.denies())
    }

    /// The first deny rule with these very words.
    pub fn deny_rule_worded(&self, text: &str) -> Option<usize> {
        self.rules.iter().position(|rule| rule.tier.denies() && rule.instructions == text)
    }

    /// An id for a new rule of this name.
    pub fn free_id(&self, name: &str) -> String {
        unused(
            slug(name).trim_end_matches('-').to_owned(),
            &mut self.rules.iter().map(|rule| rule.id.clone()).collect(),
        )
    }

    /// Notes in a new label what its rule is now, if the label names it by its position.
    pub fn anchor(&self, label: &mut Label) {
        let named = label.rule.as_deref().filter(|_| label.rule_was.is_none());
        let is_named = |rule: &&Rule| named.is_some_and(|name| rule.id.eq_ignore_ascii_case(name.trim()));
        if let Some(rule) = self.rules.iter().find(is_named).filter(|rule| rule.has_positional_id()) {
            let others = self.rules.iter().filter(|other| other.id != rule.id).map(fingerprint).collect();
            label.rule_was = Some(RuleWas { id: rule.id.clone(), instructions: rule.instructions.clone(), others });
        }
    }

    /// Makes a label name its rule as this policy does, wherever that has moved. A rule that is gone goes by its words.
    pub fn follow(&self, label: &mut Label) {
        let Some(was) = &label.rule_was else { return };
        let in_place = self.position(&was.id).map(|rule| &self.rules[rule]);
        let unchanged = in_place.filter(|rule| rule.instructions == was.instructions);
        let moved = || self.deny_rule_worded(&was.instructions).map(|rule| &self.rules[rule]);
        let reworded = || in_place.filter(|rule| !was.others.contains(&fingerprint(rule)));
        label.rule =
            Some(unchanged.or_else(moved).or_else(reworded).map_or(&was.instructions, |rule| &rule.id).clone());
    }
}

fn fingerprint(rule: &Rule) -> u32 {
    Key::of([&rule.instructions]).short() as u32
}
