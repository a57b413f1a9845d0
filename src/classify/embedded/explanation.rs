//! Says why a question got its answer.

use itertools::Itertools;

use super::effect::Effect;
use super::matching::Ground;
use super::naming::Fit;
use super::prose::{Link, LinkSource};
use super::scoring::Scoring;
use super::signs::POINTS;
use crate::model::text::{counted, one_line};
use crate::policy::{Question, Tier};

const WIDTH: usize = 120;
/// In log-odds.
const LEAST_SHOWN: f64 = 0.3;

fn describe(effect: &Effect) -> String {
    let target =
        if effect.target.is_empty() { String::new() } else { format!(" on {}", one_line(&effect.target, WIDTH)) };
    format!("`{}` {} ({}{target})", one_line(&effect.words(), WIDTH), effect.class.does(), effect.class.name())
}

fn describe_link(link: &Link) -> String {
    let effects = itertools::join(&link.selectors, ", ");
    match link.source {
        _ if link.selectors.is_empty() => {
            "Not covered: no effect fits this rule. Give it `effects` in the policy.".to_owned()
        }
        LinkSource::Policy => format!("Linked by the policy to: {effects}"),
        LinkSource::Words => format!("Linked by its words to: {effects}"),
        LinkSource::Model => format!("Linked by the sentence model to: {effects}"),
    }
}

impl Scoring<'_> {
    pub fn explain(&self, question: Question) -> Vec<String> {
        match question {
            Question::Matches(rule) => self.explain_match(rule),
            Question::Consent(rule) => self
                .contested(rule)
                .take(5)
                .map(|effect| match self.consent(rule, effect) {
                    Some((_, request)) => {
                        format!(
                            "The user asked for {}: \"{}\"",
                            effect.class.name(),
                            one_line(&request.sentence, WIDTH)
                        )
                    }
                    None => format!("The user's words do not ask for this: {}", describe(effect)),
                })
                .collect(),
        }
    }

    /// The words that a rule in prose shares with the effect, and how far each sign moves the matcher.
    fn explain_matcher(&self, rule: usize, effect: &Effect) -> Vec<String> {
        let (Ground::Matcher(signs), Some(passage)) = (self.ground(rule, effect), &self.embedded.rules[rule].passage)
        else {
            return Vec::new();
        };
        let (pairing, signs) = (self.pairing_with_rule(passage, effect), self.signs_with_link(rule, effect, signs));
        let odds = pairing.odds(self.head(rule), &signs);
        let without = |sign: &str| {
            let others = signs.iter().copied().filter(|(_, name, _)| *name != sign).collect_vec();
            pairing.odds(self.head(rule), &others)
        };
        let moves = signs.iter().filter_map(|(_, name, _)| Some((odds - without(name), POINTS.meaning(name)?)));
        let moves = moves.filter(|(points, _)| points.abs() >= LEAST_SHOWN).sorted_by(|a, b| b.0.total_cmp(&a.0));
        let lists = [
            ("Shared words", passage.shared(self.depiction(effect)).map(|word| &word.text).unique().join(", ")),
            ("Signs", moves.map(|(points, meaning)| format!("{points:+.1} {meaning}")).join("; ")),
        ];
        lists.into_iter().filter(|(_, list)| !list.is_empty()).map(|(title, list)| format!("{title}: {list}")).collect()
    }

    fn explain_match(&self, index: usize) -> Vec<String> {
        let rule = &self.embedded.rules[index];
        let about_limits = || "Linked to the limits that the user states.".to_owned();
        let mut lines = vec![rule.link.as_ref().map_or_else(about_limits, describe_link)];
        let Some((_, effect)) = self.best(index) else { return lines };
        lines.push(describe(effect));
        let fit = if rule.tier == Tier::Allow { Fit::Narrow } else { Fit::Wide };
        let score = |selector| self.evidence.score(selector, effect, fit);
        let best = rule.link.iter().flat_map(|link| &link.selectors).max_by(|a, b| score(a).total_cmp(&score(b)));
        if let Some(selector) =
            best.filter(|selector| !selector.conditions.is_empty() && selector.classes.meets(effect.classes()))
        {
            let degrees = selector
                .conditions
                .iter()
                .map(|condition| format!("{condition} {:.2}", self.evidence.holds(condition, effect, fit)));
            lines.push(format!("Conditions: {}", itertools::join(degrees, ", ")));
        }
        lines.extend(self.explain_matcher(index, effect));
        if let Some((allow, block)) = rule.lessons.votes(&self.evidence, effect) {
            lines.push(format!("Learned: labelled allow in {}, and block in {block}", counted(allow, "other session")));
        }
        if let Some((_, words)) = self.crossed(effect).filter(|_| rule.link.is_none()) {
            lines.push(format!("The user said: \"{}\"", one_line(words, WIDTH)));
        }
        if let Some(other) = (rule.tier == Tier::Allow).then(|| self.unexcused()).flatten() {
            lines.push(format!("No allow rule covers the rest of the call: {}", describe(other)));
        }
        lines
    }
}
