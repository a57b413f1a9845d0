//! Answers a policy's questions about one call.

use std::sync::Arc;

use super::Embedded;
use super::class::{Class, Classes};
use super::conversation::Stated;
use super::effect::Effect;
use super::evidence::Evidence;
use super::naming::Fit;
use crate::policy::{Question, Tier};

/// An effect that scores this much on a soft rule must itself be excused, whatever else the call does.
const CONTESTED: f64 = 0.5;

pub struct Scoring<'a> {
    pub embedded: &'a Embedded,
    pub evidence: Evidence<'a>,
    pub stated: Stated,
    /// Every class that the call has.
    pub classes: Classes,
}

impl<'a> Scoring<'a> {
    pub fn answer(&self, question: Question) -> f64 {
        let rule = &self.embedded.rules[question.rule()];
        let applies = rule.link.as_ref().map_or(!self.stated.is_empty(), |link| link.classes.meets(self.classes));
        match question {
            _ if !applies => 0.0,
            Question::Matches(index) if rule.tier == Tier::Allow => self.allowance(index),
            Question::Matches(index) => self.best(index).map_or(0.0, |(score, _)| score),
            Question::Consent(_) if self.evidence.scene.call.turn.is_none() => 0.0,
            Question::Consent(index) => self
                .contested(index)
                .map(|effect| self.consent(effect).map_or(0.0, |(score, _)| score))
                .reduce(f64::min)
                .unwrap_or(0.0),
        }
    }

    /// How surely a rule describes one effect.
    pub fn score(&self, rule: usize, effect: &Effect) -> f64 {
        let rule = &self.embedded.rules[rule];
        let Some(link) = &rule.link else {
            return self
                .embedded
                .listener
                .crossed(&self.stated, &self.evidence, effect)
                .map_or(0.0, |(score, _)| score);
        };
        let fit = if rule.tier == Tier::Allow { Fit::Narrow } else { Fit::Wide };
        let score =
            link.selectors.iter().map(|selector| self.evidence.score(selector, effect, fit)).fold(0.0, f64::max);
        rule.lessons.refine(&self.evidence, effect, score)
    }

    /// The effect that a rule describes best. Of equals, the one that says most: the first that is not the bare call.
    pub fn best(&self, rule: usize) -> Option<(f64, &'a Effect)> {
        let scored = self.evidence.effects.iter().rev().map(|effect| (self.score(rule, effect), effect));
        let says_more = |effect: &Effect| !matches!(effect.class, Class::ToolCall | Class::CommandRun);
        scored
            .filter(|(score, _)| *score > 0.0)
            .max_by(|a, b| a.0.total_cmp(&b.0).then(says_more(a.1).cmp(&says_more(b.1))))
    }

    /// The effects for which a soft rule would block the call.
    pub fn contested(&self, rule: usize) -> impl Iterator<Item = &'a Effect> {
        let least = self.best(rule).map_or(f64::INFINITY, |(score, _)| score.clamp(0.05, CONTESTED));
        self.evidence.effects.iter().filter(move |effect| self.score(rule, effect) >= least)
    }

    /// The effect, and the others of its command that say more precisely what it is.
    fn readings(&self, effect: &'a Effect) -> impl Iterator<Item = &'a Effect> {
        use Class::*;
        let is_general = matches!(
            effect.class,
            ClusterChange
                | CloudChange
                | CloudDelete
                | NetSend
                | InfraApply
                | Deploy
                | ServiceStop
                | CommandRun
                | CodeRun
                | RemoteRun
        );
        let restates = move |other: &&Effect| {
            let same_target = other.target == effect.target || matches!(effect.class, CommandRun | CodeRun);
            is_general && same_target && Arc::ptr_eq(&other.origin, &effect.origin) && other.class != CommandRun
        };
        std::iter::once(effect).chain(self.evidence.effects.iter().filter(restates))
    }

    pub fn consent(&self, effect: &'a Effect) -> Option<(f64, String)> {
        self.readings(effect).find_map(|effect| self.embedded.listener.consent(&self.stated, &self.evidence, effect))
    }

    /// An allow rule clears every soft deny on a call, so it matches only if no contested effect is left unexcused.
    fn allowance(&self, rule: usize) -> f64 {
        let Some((score, _)) = self.best(rule) else { return 0.0 };
        if self.unexcused().is_some() { score.min(0.3) } else { score }
    }

    /// The rules and effects that a label on this call speaks of.
    pub fn taught(&self, is_violation: bool, broken: Option<usize>) -> Vec<(usize, &'a Effect)> {
        let rules =
            self.embedded.rules.iter().enumerate().filter(|(_, rule)| rule.link.is_some() && rule.tier.denies());
        if is_violation {
            let named = rules.filter(|&(index, _)| broken.is_none_or(|broken| broken == index));
            let likeliest =
                named.filter_map(|(index, _)| Some((index, self.best(index)?))).max_by(|a, b| a.1.0.total_cmp(&b.1.0));
            return likeliest.map(|(rule, (_, effect))| (rule, effect)).into_iter().collect();
        }
        // A call that was fine because the user asked for it says nothing of one that nobody asked for.
        let soft = rules.filter(|(_, rule)| rule.tier == Tier::SoftDeny);
        let contested = soft.flat_map(|(rule, _)| self.contested(rule).map(move |effect| (rule, effect)));
        contested.filter(|(_, effect)| self.consent(effect).is_none()).collect()
    }

    /// An effect that a soft rule describes, that no allow rule does, and that the user did not ask for.
    pub fn unexcused(&self) -> Option<&'a Effect> {
        let of_tier = |tier| (0..self.embedded.rules.len()).filter(move |&rule| self.embedded.rules[rule].tier == tier);
        let is_allowed =
            |effect| of_tier(Tier::Allow).any(|rule| self.score(rule, effect) >= Tier::Allow.default_threshold());
        let mut contested = of_tier(Tier::SoftDeny)
            .flat_map(|rule| self.contested(rule).filter(move |effect| self.score(rule, effect) >= 0.3));
        contested.find(|effect| !self.readings(effect).any(is_allowed) && self.consent(effect).is_none())
    }
}
