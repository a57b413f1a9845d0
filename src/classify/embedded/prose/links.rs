//! Links a rule to effects.
//!
//! The policy's own `effects` come first. Otherwise the lexicon reads the rule, which is enough for a plain one. The
//! sentence model links a rule that the lexicon cannot read, and must agree with what it reads in an involved one.

use std::path::Path;

use anyhow::Result;

use super::clause::Voice;
use super::deferring::is_about_limits;
use super::gist::Gist;
use super::glossary::Glossary;
use super::involved;
use super::model::Neighbours;
use super::plain::Reading;
use super::tokens::sentences;
use super::wording::is_numbering;
use crate::classify::embedded::actions::Actions;
use crate::classify::embedded::class::Classes;
use crate::classify::embedded::network::is_english;
use crate::classify::embedded::selector::Selector;
use crate::classify::embedded::text::among;
use crate::model::UsageError;
use crate::policy::{Origin, Rule, Tier};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LinkSource {
    Policy,
    Words,
    Model,
}

/// What a rule means to the embedded classifier. With no selectors, the rule is not covered.
#[derive(Clone, Debug)]
pub struct Link {
    pub selectors: Vec<Selector>,
    pub source: LinkSource,
    /// For a short rule in prose, whose words count as well as its selectors.
    pub gist: Option<Gist>,
    /// Every class that a selector names.
    pub classes: Classes,
}

pub struct Linker<'a> {
    actions: &'a Actions,
    glossary: &'a Glossary,
    neighbours: Neighbours<'a>,
}

/// In a longer rule, words pair up by chance too often for the lexicon alone.
const PLAIN_LENGTH: usize = 400;

impl Link {
    fn new(found: Vec<Selector>, source: LinkSource) -> Self {
        // A selector adds nothing to one of the same classes with fewer conditions.
        let covers = |wide: &Selector, narrow: &Selector| {
            wide.pattern == narrow.pattern
                && wide.conditions.iter().all(|condition| narrow.conditions.contains(condition))
        };
        let mut selectors: Vec<Selector> = Vec::new();
        for selector in found {
            if source == LinkSource::Policy || !selectors.iter().any(|held| covers(held, &selector)) {
                selectors.retain(|held| source == LinkSource::Policy || !covers(&selector, held));
                selectors.push(selector);
            }
        }
        let classes = selectors.iter().fold(Classes::default(), |all, selector| all | selector.classes);
        Self { selectors, source, gist: None, classes }
    }
}

impl<'a> Linker<'a> {
    pub fn new(actions: &'a Actions, glossary: &'a Glossary, cache: &'a Path) -> Self {
        Self { actions, glossary, neighbours: Neighbours::new(&actions.settings.model, cache) }
    }

    /// `None` for a rule about the limits that the user states.
    pub fn link(&mut self, rule: &Rule) -> Result<Option<Link>> {
        let is_short = rule.instructions.len() <= PLAIN_LENGTH && rule.effects.is_none() && rule.tier.denies();
        let is_about_limits = rule.origin == Origin::StatedLimit || (is_short && is_about_limits(&rule.instructions));
        (!is_about_limits).then(|| self.link_effects(rule)).transpose()
    }

    fn link_effects(&mut self, rule: &Rule) -> Result<Link> {
        if let Some(effects) = &rule.effects {
            let fault = |fault| UsageError(format!("in the policy's rule `{}`, `effects`: {fault}", rule.id));
            let selectors =
                effects.iter().map(|text| Selector::parse(text).map_err(fault)).collect::<Result<_, _>>()?;
            return Ok(Link::new(selectors, LinkSource::Policy));
        }
        let voice = match rule.tier {
            Tier::Allow => Voice::Allow,
            Tier::SoftDeny => Voice::Deny,
            Tier::HardDeny => Voice::HardDeny,
        };
        let numbering = sentences(&rule.instructions).next().filter(|first| is_numbering(first)).unwrap_or_default();
        let (label, text) = split_label(rule.instructions.trim_start()[numbering.len()..].trim_start());
        let title = label.or(rule.name.as_deref()).unwrap_or_default();
        let opening = sentences(text).next().unwrap_or_default();
        let reading =
            (text.len() <= PLAIN_LENGTH).then(|| Reading::new(label, text, voice, self.actions, self.glossary));
        let mut nearness =
            |text: &str| self.neighbours.nearness(&rule.id, format!("{title}. {text}").trim_start_matches(". "));
        let (selectors, source, gist) = match reading {
            Some(reading) if reading.is_clear() => (reading.selectors, LinkSource::Words, Some(reading.gist)),
            _ if voice == Voice::Allow => {
                let mut selectors = involved::allowance(opening, self.actions);
                let mut gist = reading.map(|reading| reading.gist);
                let is_particular = |gist: &Gist| !gist.names.is_empty() || gist.topical != Classes::default();
                if let Some(gist) = gist.as_mut().filter(|gist| selectors.is_empty() && is_particular(gist)) {
                    selectors = gist.link_by_words();
                }
                (selectors, LinkSource::Words, gist)
            }
            Some(Reading { selectors, mut gist, .. }) => {
                let nearness = nearness(text)?;
                let mut selectors = involved::confirmed(selectors, text, gist.topical, &nearness);
                let is_act = nearness.may_show_in_a_call() || !gist.names.is_empty();
                if selectors.is_empty() && is_act && is_english(text) {
                    selectors = gist.link_by_words();
                }
                (selectors, LinkSource::Model, Some(gist))
            }
            None => (
                involved::denial(title, opening, &nearness(&involved::lead(opening))?, self.actions),
                LinkSource::Model,
                None,
            ),
        };
        Ok(Link { gist: gist.filter(|_| !selectors.is_empty()), ..Link::new(selectors, source) })
    }
}

/// `Label [note]: text`, the form of Claude Code's rules.
fn split_label(text: &str) -> (Option<&str>, &str) {
    let end = text.find(" [").into_iter().chain(text.find(": ")).min().unwrap_or(0);
    let (label, rest) = text.split_at(end);
    let rest =
        if rest.starts_with(" [") { rest.split_once("]:").map(|(_, rest)| rest) } else { rest.strip_prefix(':') };
    let mut long_words = label.split(' ').filter(|word| word.len() > 4 && !word.starts_with('('));
    let is_short =
        label.split(' ').count() <= 2 && !among("never no don't do avoid", label.split(' ').next().unwrap_or(label));
    let is_title = is_short || long_words.all(|word| word.trim_start_matches('*').starts_with(char::is_uppercase));
    match rest {
        Some(rest) if end > 0 && end < 60 && is_title && rest.split_whitespace().count() > 2 => {
            (Some(label.trim_matches('*')), rest.trim_start())
        }
        _ => (None, text),
    }
}
