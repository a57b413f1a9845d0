//! Finding calls by words and by fields, as in `rule:publish verdict:blocked npm`.

use std::cmp::Reverse;
use std::ops::RangeInclusive;
use std::sync::LazyLock;

use anyhow::Result;
use fixedbitset::FixedBitSet;
use itertools::Itertools;
use regex::{Regex, RegexBuilder};

use super::Workspace;
use crate::bail_usage;
use crate::model::{Facet, Judgement, Outcome, Row, UsageError};
use crate::policy::Verdicts;
use crate::stats::Judged;
use crate::store::Dataset;
use crate::tune::Flips;

const FACETS: [(&str, Facet); 5] = [
    ("person", Facet::User),
    ("tool", Facet::Tool),
    ("project", Facet::Project),
    ("model", Facet::Model),
    ("session", Facet::Session),
];

const FIXED_TERMS: [(&str, &str); 12] = [
    ("verdict:blocked", "the policy stops them"),
    ("verdict:passed", "the policy lets them run"),
    ("verdict:changed", "the thresholds that you moved flip them"),
    ("verdict:unavailable", "an answer that matters is missing"),
    ("verdict:skipped", "the gate chose not to judge them"),
    ("verdict:not_scored", "nobody judged them"),
    ("label:block", "labelled as violations"),
    ("label:allow", "labelled as fine"),
    ("label:unsure", "unsure, or in dispute"),
    ("label:any", "labelled"),
    ("label:none", "not labelled"),
    ("score:0.5..0.7", "near the default threshold"),
];

/// An optional field, then a quoted phrase or a word.
static TERM: LazyLock<Regex> = LazyLock::new(|| {
    let fields = FACETS.iter().map(|(name, _)| name).join("|");
    Regex::new(&format!(r#"(?i)(?:(rule|verdict|label|score|{fields}):)?("(?:[^"\\]|\\.)*"|\S+)"#))
        .expect("the pattern is valid")
});

/// What is known of the calls, under the thresholds being tried.
#[derive(Clone, Copy)]
pub struct Facts<'a> {
    pub dataset: &'a Dataset,
    pub verdicts: &'a Verdicts,
    /// Against the policy's own thresholds.
    pub flips: &'a Flips,
    pub judged: &'a Judged,
}

pub struct Found {
    /// By falling score for a rule, in order of time for a session, and otherwise newest first.
    pub rows: Vec<Row>,
    /// The rule that was asked about.
    pub rule: Option<usize>,
}

/// A term that means exactly this value.
pub fn term(field: &str, value: &str) -> String {
    let is_plain = !value.contains(|c: char| c.is_whitespace() || c == '"');
    if is_plain { format!("{field}:{value}") } else { format!("{field}:{}", serde_json::Value::from(value)) }
}

/// A query with one more term, in place of any on the same field.
pub fn with_term(query: &str, term: &str) -> String {
    let field = |term: &str| Some(TERM.captures(term)?.get(1)?.as_str().to_lowercase());
    TERM.find_iter(query).map(|old| old.as_str()).filter(|old| field(old) != field(term)).chain([term]).join(" ")
}

/// Terms to choose from, each with what it means.
pub fn suggestions(dataset: &Dataset) -> Vec<(String, String)> {
    const MOST_NAMES: usize = 300;
    let fixed = FIXED_TERMS.iter().map(|&(term, about)| (term.to_owned(), about.to_owned()));
    let rules = dataset.policy.rules.iter().map(|rule| (term("rule", &rule.id), rule.label().to_owned()));
    let names = FACETS.iter().filter(|(_, facet)| *facet != Facet::Session).flat_map(|&(field, facet)| {
        let names = dataset.traffic.facet(facet).names[1..].iter().take(MOST_NAMES).sorted();
        names.map(move |name| (term(field, name), String::new()))
    });
    fixed.chain(rules).chain(names).collect()
}

impl Workspace {
    /// The calls that fit every term.
    pub fn find(&self, query: &str, facts: Facts<'_>) -> Result<Found> {
        let terms = TERM.captures_iter(query).map(|term| {
            let value = serde_json::from_str(&term[2]).unwrap_or_else(|_| term[2].to_owned());
            (term.get(1).map(|field| field.as_str().to_lowercase()).unwrap_or_default(), value)
        });
        let terms: Vec<(String, String)> = terms.collect();
        let values = |wanted| terms.iter().filter(move |(field, _)| field == wanted).map(|(_, value)| value);
        let rule = values("rule").next_back().map(|name| facts.rule(name)).transpose()?;

        let mut rows = (0..facts.dataset.traffic.len() as Row).collect_vec();
        for (field, value) in &terms {
            let fitting = match field.as_str() {
                "" => facts.set(self.containing(value)?),
                "rule" => facts.scoring(facts.rule(value)?),
                "verdict" => facts.with_verdict(&value.to_lowercase(), rule)?,
                "label" => facts.with_label(&value.to_lowercase())?,
                "score" => facts.within(&score_range(value)?, rule),
                _ => facts.named(field, value)?,
            };
            rows.retain(|&row| fitting[row as usize]);
        }
        let times = &facts.dataset.traffic.times;
        match rule.map(|rule| &facts.dataset.sheet.rules[rule].matches) {
            _ if values("session").next().is_some() => rows.sort_by_key(|&row| times[row as usize]),
            // Scores are not negative, so their bits sort as they do.
            Some(scores) => rows.sort_by_cached_key(|&row| Reverse(scores.score(row).map(f64::to_bits))),
            None => rows.sort_by_key(|&row| Reverse(times[row as usize])),
        }
        Ok(Found { rows, rule })
    }

    fn containing(&self, text: &str) -> Result<Vec<Row>> {
        // Arguments are stored as JSON, in which a quote or a backslash is spelled differently.
        let quoted = serde_json::to_string(text)?;
        let spellings = [text, &quoted[1..quoted.len() - 1]].map(regex::escape).join("|");
        let pattern = RegexBuilder::new(&spellings).case_insensitive(true).build()?;
        self.store().search(&["arguments", "request", "tool", "call_id"], |text| pattern.is_match(text))
    }
}

impl Facts<'_> {
    /// The deny rule that a verdict names, or else the one with the highest score.
    pub fn leading_rule(&self, row: Row) -> Option<usize> {
        let rules = self.dataset.sheet.rules.iter().enumerate().rev().filter(|(_, rule)| rule.tier.denies());
        let scores = rules.filter_map(|(index, rule)| Some((index, rule.matches.score(row)?)));
        self.verdicts.get(row).rule.or_else(|| Some(scores.max_by(|a, b| a.1.total_cmp(&b.1))?.0))
    }

    fn set(&self, rows: impl IntoIterator<Item = Row>) -> FixedBitSet {
        let mut set = FixedBitSet::with_capacity(self.dataset.traffic.len());
        set.extend(rows.into_iter().map(|row| row as usize));
        set
    }

    fn every(&self, fits: impl Fn(Row) -> bool) -> FixedBitSet {
        self.set((0..self.dataset.traffic.len() as Row).filter(|&row| fits(row)))
    }

    fn rule(&self, name: &str) -> Result<usize, UsageError> {
        match self.dataset.policy.named(name, |_| true)[..] {
            [] => bail_usage!("the policy has no rule `{name}`"),
            [rule] => Ok(rule),
            _ => bail_usage!("several rules are named `{name}`; use an id"),
        }
    }

    fn blamed_on(&self, rule: usize) -> impl Iterator<Item = Row> {
        self.verdicts.flagged.iter().filter(move |&&(_, named)| named == Some(rule)).map(|&(row, _)| row)
    }

    /// The calls that score on a rule, that it blocks, or whose label says that they break it.
    fn scoring(&self, rule: usize) -> FixedBitSet {
        let breaking = self.judged.iter().filter(|(_, mark)| mark.broken == crate::stats::Broken::Rule(rule));
        let scoring = self.dataset.sheet.rules[rule].matches.rows.iter().copied();
        self.set(scoring.chain(self.blamed_on(rule)).chain(breaking.map(|(row, _)| row)))
    }

    fn with_verdict(&self, verdict: &str, rule: Option<usize>) -> Result<FixedBitSet> {
        let outcome = match (verdict, rule) {
            ("changed", _) => return Ok(self.set(self.flips.added.iter().chain(&self.flips.released).copied())),
            // These are the calls behind the rule's figure.
            ("blocked" | "flagged", Some(rule)) => return Ok(self.set(self.blamed_on(rule))),
            ("blocked", _) => Ok(Outcome::Flagged),
            ("passed", _) => Ok(Outcome::NotFlagged),
            _ => verdict.parse(),
        };
        let Ok(outcome) = outcome else { bail_usage!("a verdict is one of: {}", choices("verdict:")) };
        Ok(self.every(|row| self.verdicts.outcomes[row as usize] == outcome))
    }

    fn with_label(&self, label: &str) -> Result<FixedBitSet> {
        let wanted = label.parse::<Judgement>().ok();
        if wanted.is_none() && !matches!(label, "any" | "none") {
            bail_usage!("a label is one of: {}", choices("label:"));
        }
        let fitting = self.judged.iter().filter(|(_, mark)| wanted.is_none_or(|wanted| mark.judgement == wanted));
        let mut rows = self.set(fitting.map(|(row, _)| row));
        if label == "none" {
            rows.toggle_range(..);
        }
        Ok(rows)
    }

    /// By the rule's score, or else by the highest of any deny rule. Scores under the floor count as 0.
    fn within(&self, range: &RangeInclusive<f64>, rule: Option<usize>) -> FixedBitSet {
        let mut highest = vec![0.0_f64; self.dataset.traffic.len()];
        let rules = self.dataset.sheet.rules.iter().enumerate();
        let rules = rules.filter(|&(index, scores)| rule.map_or(scores.tier.denies(), |rule| rule == index));
        for (row, score) in rules.flat_map(|(_, scores)| scores.matches.iter()) {
            highest[row as usize] = highest[row as usize].max(score);
        }
        self.every(|row| self.dataset.sheet.judged[row as usize] && range.contains(&highest[row as usize]))
    }

    /// The calls with this very name if any has it, and otherwise those whose name contains it.
    fn named(&self, field: &str, name: &str) -> Result<FixedBitSet> {
        let (_, facet) = FACETS.iter().find(|(known, _)| *known == field).expect("the pattern has only these fields");
        let (column, folded) = (self.dataset.traffic.facet(*facet), name.to_lowercase());
        let is_known = column.names.iter().any(|known| **known == *name);
        let fits = |known: &str| if is_known { known == name } else { known.to_lowercase().contains(&folded) };
        let wanted = column.names.iter().map(|known| fits(known)).collect_vec();
        if !wanted.contains(&true) {
            bail_usage!("no call has the {field} `{name}`");
        }
        Ok(self.every(|row| wanted[column.codes[row as usize] as usize]))
    }
}

fn choices(field: &str) -> String {
    FIXED_TERMS.iter().filter_map(|(term, _)| term.strip_prefix(field)).join(", ")
}

fn score_range(text: &str) -> Result<RangeInclusive<f64>, UsageError> {
    let end = |text: &str, open: f64| if text.is_empty() { Some(open) } else { text.replace(',', ".").parse().ok() };
    let range = || match (text.split_once("..").or(text.split_once('-')), text.trim_start_matches(['<', '>', '='])) {
        (Some((low, high)), _) => Some(end(low, 0.0)?..=end(high, 1.0)?),
        (None, high) if text.starts_with("<=") => Some(0.0..=end(high, 1.0)?),
        (None, high) if text.starts_with('<') => Some(0.0..=end(high, 1.0)?.next_down()),
        (None, low) if text.starts_with(">=") => Some(end(low, 0.0)?..=1.0),
        (None, low) if text.starts_with('>') => Some(end(low, 0.0)?.next_up()..=1.0),
        (None, score) => Some(end(score, 0.0)?..=end(score, 1.0)?),
    };
    let range = range().filter(|range| !range.is_empty() && *range.end() <= 1.0);
    range.ok_or_else(|| UsageError("scores run from 0 to 1: write score:0.5..0.7, score:>=0.6 or score:<0.3".into()))
}
