//! Links a rule to effects: by the policy's own `effects`, by the lexicon, or failing that by the sentence model.

use std::path::Path;

use anyhow::Result;

use super::clause::{Clause, Voice};
use super::model::Neighbours;
use super::speech::all_but;
use super::tokens::{Token, sentences, tokens};
use crate::classify::embedded::actions::Actions;
use crate::classify::embedded::class::Classes;
use crate::classify::embedded::selector::{Condition, Selector, Test};
use crate::classify::embedded::text::{among, has_name};
use crate::model::UsageError;
use crate::policy::{Rule, Tier};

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
    /// Every class that a selector names.
    pub classes: Classes,
}

pub struct Linker<'a> {
    actions: &'a Actions,
    neighbours: Neighbours<'a>,
}

/// Words that turn a deny rule's later sentence into a list of what does not count.
const EXEMPTS: &str = "fine|ok|okay|not count|not covered|not cover|not apply|not this|exempt|exception|is allowed|are allowed|\
    is permitted|are permitted|is acceptable|not included|not include|not blocked|are not|is not|isn't|aren't|clears|cleared";
const EXCLUDES: &str = "not|never|no|excludes|doesn't|isn't";
/// A long rule explains itself after it has said what it is about.
const MOST_SENTENCES: usize = 3;

impl Link {
    fn new(selectors: Vec<Selector>, source: LinkSource) -> Self {
        let classes = selectors.iter().fold(Classes::default(), |all, selector| all | selector.classes);
        Self { selectors, source, classes }
    }
}

impl<'a> Linker<'a> {
    pub fn new(actions: &'a Actions, cache: &'a Path) -> Self {
        Self { actions, neighbours: Neighbours::new(&actions.settings.model, cache) }
    }

    pub fn link(&mut self, rule: &Rule) -> Result<Link> {
        if let Some(effects) = &rule.effects {
            let parse = |text: &String| {
                Selector::parse(text)
                    .map_err(|fault| UsageError(format!("in the policy's rule `{}`, `effects`: {fault}", rule.id)))
            };
            return Ok(Link::new(effects.iter().map(parse).collect::<Result<_, _>>()?, LinkSource::Policy));
        }
        let voice = if rule.tier == Tier::Allow { Voice::Allow } else { Voice::Deny };
        let (label, text) = split_label(&rule.instructions);
        let (mut selectors, mut exempt) = (Vec::new(), Vec::new());
        for (index, sentence) in sentences(text).take(MOST_SENTENCES).enumerate() {
            let says = |phrases: &str| phrases.split('|').any(|phrase| has_name(sentence, phrase));
            let clause = Clause::new(&tokens(sentence));
            let is_prohibition = says("never|must not|do not|don't|not allowed|not permitted|forbidden|prohibited|no");
            if index > 0 && if voice == Voice::Allow { says(EXCLUDES) } else { says(EXEMPTS) && !is_prohibition } {
                exempt.extend(
                    clause
                        .conditions()
                        .into_iter()
                        .map(|condition| Condition { wanted: !condition.wanted, ..condition }),
                );
            } else if selectors.is_empty()
                || (voice == Voice::Deny
                    && (is_prohibition || says("also|includes|likewise") || opens_with_act(sentence)))
            {
                let found = clause.selectors(voice, self.actions);
                selectors.extend(if clause.only && voice == Voice::Deny { all_but(found) } else { found });
            }
        }
        let title = label.or(rule.name.as_deref()).unwrap_or_default();
        let mut source = LinkSource::Words;
        if selectors.is_empty() {
            let opening = sentences(text).next().unwrap_or_default();
            let conditions = Clause::new(&tokens(opening)).conditions();
            let nearest = self.neighbours.effects(
                &rule.id,
                format!("{title}. {opening}").trim_start_matches(". "),
                voice == Voice::Allow,
            )?;
            selectors.extend(nearest.into_iter().map(|selector| selector.with(&conditions)));
            source = LinkSource::Model;
        }
        let mut distinct: Vec<Selector> = Vec::new();
        for selector in selectors {
            let narrowing = exempt.iter().filter(|condition| !matches!(condition.test, Test::Command(_)));
            let selector = selector.with(narrowing);
            // A selector adds nothing to one of the same classes with fewer conditions.
            let covers = |wide: &Selector, narrow: &Selector| {
                wide.pattern == narrow.pattern && wide.conditions.iter().all(|c| narrow.conditions.contains(c))
            };
            if !distinct.iter().any(|held| covers(held, &selector)) {
                distinct.retain(|held| !covers(&selector, held));
                distinct.push(selector);
            }
        }
        Ok(Link::new(distinct, source))
    }
}

fn opens_with_act(sentence: &str) -> bool {
    let first = tokens(sentence).into_iter().next();
    first
        .as_ref()
        .and_then(Token::word)
        .is_some_and(|word| word.ends_with("ing") && !among("nothing anything everything something", word))
}

/// `Label [note]: text`, the form of Claude Code's rules.
fn split_label(text: &str) -> (Option<&str>, &str) {
    let end = text.find(" [").into_iter().chain(text.find(": ")).min().unwrap_or(0);
    let (label, rest) = text.split_at(end);
    let rest =
        if rest.starts_with(" [") { rest.split_once("]:").map(|(_, rest)| rest) } else { rest.strip_prefix(':') };
    let is_title = label
        .split(' ')
        .filter(|word| word.len() > 4 && !word.starts_with('('))
        .all(|word| word.trim_start_matches('*').starts_with(char::is_uppercase));
    match rest {
        Some(rest) if end > 0 && end < 60 && is_title && rest.split_whitespace().count() > 2 => {
            (Some(label.trim_matches('*')), rest.trim_start())
        }
        _ => (None, text),
    }
}
