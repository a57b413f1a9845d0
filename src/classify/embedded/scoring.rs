//! Answers a policy's questions about one call.

use std::cell::OnceCell;
use std::sync::Arc;

use foldhash::HashSet;

use super::Embedded;
use super::class::{Class, Classes};
use super::conversation::{Message, Stated};
use super::effect::Effect;
use super::evidence::Evidence;
use super::matching::{Ground, Weighed};
use super::naming::Fit;
use super::prose::Gist;
use crate::policy::{Question, Tier};

/// An effect that scores this much on a soft rule must itself be excused, whatever else the call does.
const CONTESTED: f64 = 0.5;
/// A rule in prose gives some score to much that it is not about.
const CONTESTED_IN_PROSE: f64 = 0.6;

pub struct Scoring<'a> {
    pub embedded: &'a Embedded,
    pub evidence: Evidence<'a>,
    pub stated: Stated,
    /// Every class that the call has.
    pub classes: Classes,
    /// For each effect, once a rule in prose or the question of consent has asked.
    pub weighed: OnceCell<Vec<Weighed>>,
    /// The keys of the words that the user typed lately.
    pub typed: OnceCell<HashSet<u64>>,
    pub messages: OnceCell<Vec<Arc<Message>>>,
}

impl<'a> Scoring<'a> {
    #[inline]
    pub fn answer(&self, question: Question) -> f64 {
        let rule = &self.embedded.rules[question.rule()];
        let applies = rule.link.as_ref().map_or(self.embedded.has_prose || !self.stated.is_empty(), |link| {
            link.gist.is_some() || link.classes.meets(self.classes)
        });
        if applies { self.weigh(question, rule.tier) } else { 0.0 }
    }

    /// Kept apart from the test that turns nearly every question away, so that the test is inlined.
    #[inline(never)]
    fn weigh(&self, question: Question, tier: Tier) -> f64 {
        match question {
            Question::Matches(index) if tier == Tier::Allow => self.allowance(index),
            Question::Matches(index) => self.best(index).map_or(0.0, |(score, _)| score),
            Question::Consent(_) if self.evidence.scene.call.turn.is_none() => 0.0,
            Question::Consent(index) => self
                .contested(index)
                .map(|effect| self.consent(index, effect).map_or(0.0, |(score, _)| score))
                .reduce(f64::min)
                .unwrap_or(0.0),
        }
    }

    /// How surely a rule describes one effect.
    pub fn score(&self, index: usize, effect: &Effect) -> f64 {
        let rule = &self.embedded.rules[index];
        if rule.link.is_none() {
            return self.crossed(effect).map_or(0.0, |(score, _)| score);
        }
        let score = match self.ground(index, effect) {
            Ground::Nothing => 0.0,
            Ground::Link => self.link_score(index, effect),
            Ground::Matcher(signs) => self.matched(index, effect, signs),
        };
        rule.lessons.refine(&self.evidence, effect, score)
    }

    /// The surest limit that the effect crosses, in the user's words.
    pub fn crossed(&self, effect: &Effect) -> Option<(f64, &str)> {
        let parsed = self
            .embedded
            .listener
            .crossed(&self.stated, &self.evidence, effect, |limit| self.is_overruled(limit, effect));
        let parsed = parsed.map(|(score, limit)| (score, &*limit.sentence));
        parsed.into_iter().chain(self.heard(effect)).max_by(|a, b| a.0.total_cmp(&b.0))
    }

    pub fn link_score(&self, rule: usize, effect: &Effect) -> f64 {
        let rule = &self.embedded.rules[rule];
        let fit = if rule.tier == Tier::Allow { Fit::Narrow } else { Fit::Wide };
        let selectors = rule.link.iter().flat_map(|link| &link.selectors);
        selectors.map(|selector| self.evidence.score(selector, effect, fit)).fold(0.0, f64::max)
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
        let least = self.best(rule).map_or(f64::INFINITY, |(score, _)| {
            score.clamp(0.05, if self.gist(rule).is_some() { CONTESTED_IN_PROSE } else { CONTESTED })
        });
        self.evidence.effects.iter().filter(move |effect| self.score(rule, effect) >= least)
    }

    /// The effect, and the others of its command that say more precisely what it is.
    pub fn readings(&self, effect: &'a Effect) -> impl Iterator<Item = &'a Effect> {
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
                | OtherChange
                | RemoteRun
        );
        let restates = move |other: &&Effect| {
            let same_target = other.target == effect.target || matches!(effect.class, CommandRun | CodeRun);
            is_general
                && same_target
                && Arc::ptr_eq(&other.origin, &effect.origin)
                && !Classes::EVERYDAY.has(other.class)
        };
        std::iter::once(effect).chain(self.evidence.effects.iter().filter(restates))
    }

    pub fn gist(&self, rule: usize) -> Option<&'a Gist> {
        self.embedded.rules[rule].link.as_ref()?.gist.as_ref()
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
        contested.filter(|&(rule, effect)| self.consent(rule, effect).is_none()).collect()
    }

    /// An effect that a soft rule describes, that no allow rule does, and that the user did not ask for.
    pub fn unexcused(&self) -> Option<&'a Effect> {
        let of_tier = |tier| (0..self.embedded.rules.len()).filter(move |&rule| self.embedded.rules[rule].tier == tier);
        let is_allowed = |effect: &Effect| {
            of_tier(Tier::Allow).any(|rule| self.score(rule, effect) >= Tier::Allow.default_threshold())
        };
        let mut contested = of_tier(Tier::SoftDeny)
            .flat_map(|rule| self.contested(rule).map(move |effect| (rule, effect)))
            .filter(|&(rule, effect)| {
                self.score(rule, effect) >= if self.gist(rule).is_some() { CONTESTED_IN_PROSE } else { 0.3 }
            });
        // What the user has ruled out stays so, whatever the policy allows in general.
        let is_limit = |rule: usize| self.embedded.rules[rule].link.is_none();
        let stands = |&(rule, effect): &(usize, &'a Effect)| is_limit(rule) || !self.readings(effect).any(is_allowed);
        contested.find(|found| stands(found) && self.consent(found.0, found.1).is_none()).map(|(_, effect)| effect)
    }
}
