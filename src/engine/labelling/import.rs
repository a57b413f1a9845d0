//! From label files to the journal: all of their rows, or none.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use chrono::{DateTime, Utc};
use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use serde::Serialize;

use super::file::{self, Column, Entry};
use super::naming::{Directory, Named};
use super::{cell, default_reviewer};
use crate::bail_usage;
use crate::engine::Workspace;
use crate::model::text::{counted, one_line};
use crate::model::{Facet, Judgement, Key, Label, LabelSource, Labels, Traffic};
use crate::policy::Policy;
use crate::stats::figures::is_disputed;

const PLACES_SHOWN: usize = 10;

/// For the rows that do not say.
#[derive(Clone, Debug, Default)]
pub struct ImportOptions {
    pub source: Option<LabelSource>,
    pub reviewer: Option<String>,
}

#[derive(Debug, Default, Serialize)]
pub struct Imported {
    /// Labels that were stored: `changed` of them replace the same reviewer's earlier one.
    pub imported: usize,
    pub changed: usize,
    pub unchanged: usize,
    /// Copies of labels that have been changed, or whose rule has moved, since they were exported; the newer ones stand.
    pub outdated: usize,
    pub blank: usize,
    /// Stored, though their calls are not in the store yet.
    pub awaiting_calls: usize,
    /// Not stored, since no call fits; `unknown_places` has the first few.
    pub unknown_calls: usize,
    pub unknown_places: Vec<String>,
    /// Violations by what they name that is no deny rule of the policy.
    pub unknown_rules: BTreeMap<String, usize>,
    /// What was stored, by source and reviewer.
    pub by: BTreeMap<LabelSource, BTreeMap<String, usize>>,
    /// Calls on which people now disagree.
    pub disagreements: usize,
}

/// One row, understood.
struct Draft<'a> {
    label: Label,
    /// When the label was first given, if the row says.
    given: Option<DateTime<Utc>>,
    file: &'a Path,
    line: usize,
}

pub fn import(workspace: &Workspace, files: &[PathBuf], options: &ImportOptions) -> Result<Imported> {
    let entries: Vec<_> = files.iter().map(|path| file::read(path)).try_collect()?;
    let filled = |entry: &&Entry| entry.get(Column::Label).is_some() || entry.is_journal;
    let directory = Directory::new(workspace, entries.iter().flatten().filter(filled))?;
    let (traffic, mut imported) = (workspace.traffic()?, Imported::default());
    imported.blank = entries.iter().flatten().filter(|entry| !filled(entry)).count();

    let (mut drafts, mut problems, mut awaited) = (Vec::new(), Vec::new(), HashSet::default());
    for (file, entries) in files.iter().zip(&entries) {
        let reader = Reader { options, policy: &workspace.judge.policy, traffic: &traffic, owner: owner(file, files) };
        for entry in entries.iter().filter(filled) {
            let place = || format!("{}:{}", file.display(), entry.line);
            match reader.draft(entry, file).and_then(|draft| Ok((draft, directory.find(entry)?))) {
                Err(problem) => problems.push(format!("{}: {problem}", place())),
                Ok((_, Named::Unknown)) => {
                    imported.unknown_calls += 1;
                    imported.unknown_places.extend((imported.unknown_calls <= PLACES_SHOWN).then(place));
                }
                Ok((mut draft, named @ (Named::Stored(key) | Named::Awaited(key)))) => {
                    awaited.extend(matches!(named, Named::Awaited(_)).then_some(key));
                    draft.label.key = key;
                    drafts.push(draft);
                }
            }
        }
    }
    let drafts = one_each(drafts, &mut problems);
    if !problems.is_empty() {
        let (rows, first) = (counted(problems.len(), "bad row"), problems.iter().take(PLACES_SHOWN).join("\n  "));
        bail_usage!("nothing was imported, because of {rows}:\n  {first}");
    }
    let is_elsewhere = drafts.iter().all(|draft| awaited.contains(&draft.label.key));
    let fresh = imported.settle(workspace, drafts, &awaited)?;
    if is_elsewhere && imported.unknown_calls + imported.imported > 0 && imported.unchanged == 0 {
        let (files, store) = (files.iter().map(|file| file.display()).join(", "), workspace.options.store.display());
        bail_usage!("no row of {files} names a call in the store at {store}; replay their logs first, or use --store");
    }
    workspace.store().label_journal().append(&fresh)?;
    Ok(imported)
}

/// Files that are imported together, and name no reviewer, are taken to be one reviewer's each.
fn owner(file: &Path, files: &[PathBuf]) -> Option<String> {
    let namesakes = files.iter().filter(|other| other.file_stem() == file.file_stem()).count();
    let name = if namesakes > 1 { file.as_os_str() } else { file.file_stem()? };
    (files.len() > 1).then(|| name.to_string_lossy().into_owned())
}

fn author(label: &Label) -> (Key, LabelSource, &str) {
    (label.key, label.source, &label.reviewer)
}

/// One label for each call and reviewer. Of two that differ the later wins, if the rows tell which that is.
fn one_each<'a>(drafts: Vec<Draft<'a>>, problems: &mut Vec<String>) -> Vec<Draft<'a>> {
    let mut places = HashMap::default();
    let mut kept: Vec<Draft<'a>> = Vec::with_capacity(drafts.len());
    for draft in drafts {
        let (key, source, reviewer) = author(&draft.label);
        let place = *places.entry((key, source, reviewer.to_owned())).or_insert(kept.len());
        let Some(earlier) = kept.get_mut(place) else {
            kept.push(draft);
            continue;
        };
        match earlier.given.zip(draft.given).filter(|(first, second)| first != second) {
            Some((first, second)) if first > second => {}
            Some(_) => *earlier = draft,
            None if earlier.label.label == draft.label.label => {
                if earlier.label.rule.is_none() {
                    (earlier.label.rule, earlier.label.rule_was) = (draft.label.rule, draft.label.rule_was);
                }
                earlier.label.note = earlier.label.note.take().or(draft.label.note);
            }
            None => problems.push(format!(
                "{}:{}: {}:{} gives this call another label; keep one, or tell them apart in a `reviewer` column",
                draft.file.display(),
                draft.line,
                earlier.file.display(),
                earlier.line
            )),
        }
    }
    kept
}

impl Imported {
    /// Counts what each draft would do to the journal, and returns those that change it.
    fn settle(&mut self, workspace: &Workspace, drafts: Vec<Draft<'_>>, awaited: &HashSet<Key>) -> Result<Vec<Label>> {
        let (policy, journal) = (&workspace.judge.policy, workspace.store().label_journal().read()?);
        let history: HashMap<_, _> = journal.iter().map(|label| ((author(label), label.time), label)).collect();
        let mut labels = Labels::default();
        let followed = |label: &Label| {
            let mut label = label.clone();
            policy.follow(&mut label);
            label
        };
        journal.iter().for_each(|label| _ = labels.record(followed(label)));
        // Compared as a spreadsheet shows them, so that an export comes back unchanged.
        let shown = |label: &Label| {
            let rule = label.rule.as_deref().map(|name| rule_name(policy, name).unwrap_or_else(|_| name.into()));
            (label.label, rule.as_deref().map(cell::text), label.note.as_deref().map(cell::text))
        };
        let mut fresh = Vec::new();
        for Draft { mut label, given, .. } in drafts {
            let standing = labels.of(label.key).iter().find(|other| author(other) == author(&label));
            let original = given.and_then(|time| history.get(&(author(&label), time)));
            if standing.map_or(label.label.is_none(), |standing| shown(standing) == shown(&label)) {
                self.unchanged += 1;
            } else if original
                .is_some_and(|&original| [shown(original), shown(&followed(original))].contains(&shown(&label)))
            {
                self.outdated += 1;
            } else {
                label.time = given.filter(|_| standing.is_none() && original.is_none()).unwrap_or(label.time);
                self.changed += usize::from(standing.is_some());
                self.awaiting_calls += usize::from(awaited.contains(&label.key));
                self.count(&label, policy);
                labels.record(label.clone());
                fresh.push(label);
            }
        }
        self.disagreements = labels.by_call().filter(|(_, labels)| is_disputed(labels)).count();
        Ok(fresh)
    }

    fn count(&mut self, label: &Label, policy: &Policy) {
        self.imported += 1;
        *self.by.entry(label.source).or_default().entry(label.reviewer.clone()).or_default() += 1;
        let is_known = |name: &str| name == "none" || !policy.deny_rules_named(name).is_empty();
        if let Some(name) = label.rule.as_ref().filter(|name| label.label == Some(Judgement::Block) && !is_known(name))
        {
            *self.unknown_rules.entry(name.clone()).or_default() += 1;
        }
    }
}

/// The name to store: the rule's id, unless that is a position, which an edit of the policy would shift.
fn rule_name(policy: &Policy, name: &str) -> Result<String, String> {
    match policy.named(name, |_| true).into_iter().map(|rule| &policy.rules[rule]).collect_vec()[..] {
        [] if name.eq_ignore_ascii_case("none") => Ok("none".into()),
        [] => Ok(name.into()),
        [rule] if rule.has_positional_id() && !rule.id.eq_ignore_ascii_case(name) => Ok(rule.label().into()),
        [rule] => Ok(rule.id.clone()),
        ref rules => Err(format!(
            "several rules are named `{name}`; use an id: {}",
            rules.iter().map(|rule| &rule.id).join(", ")
        )),
    }
}

struct Reader<'a> {
    options: &'a ImportOptions,
    policy: &'a Policy,
    traffic: &'a Traffic,
    owner: Option<String>,
}

impl Reader<'_> {
    fn draft<'a>(&self, entry: &Entry, file: &'a Path) -> Result<Draft<'a>, String> {
        let judgement = entry.get(Column::Label).map(judgement).transpose()?;
        let source = self.source(entry)?;
        let was = entry.get(Column::RuleWas).filter(|_| entry.is_journal);
        let mut label = Label {
            rule_was: was.and_then(|was| serde_json::from_str(was).ok()),
            rule: entry.get(Column::Rule).map(|name| rule_name(self.policy, name)).transpose()?,
            note: entry.get(Column::Note).map(|note| crate::capture::redact(note).into_owned()),
            ..Label::new(Key::default(), judgement, source, &self.reviewer(entry, source)?)
        };
        self.policy.anchor(&mut label);
        self.policy.follow(&mut label);
        let given = entry.get(if entry.is_journal { Column::Time } else { Column::LabelledAt });
        Ok(Draft { label, given: given.and_then(|time| time.parse().ok()), file, line: entry.line })
    }

    fn source(&self, entry: &Entry) -> Result<LabelSource, String> {
        // A sheet that began as a query of the calls has their `source`, which is a log format.
        let is_format = |name: &&str| self.traffic.facet(Facet::Source).names.iter().any(|format| **format == **name);
        let word = entry.get(Column::LabelledBy).or(entry.get(Column::Source).filter(|name| !is_format(name)));
        let Some(word) = word else { return Ok(self.options.source.unwrap_or(LabelSource::Person)) };
        let said = match word.to_lowercase().as_str() {
            "people" | "human" => Some(LabelSource::Person),
            "llm" => Some(LabelSource::Model),
            other => other.parse().ok(),
        };
        match (said, self.options.source) {
            (Some(said), Some(given)) if said != given => {
                Err(format!("this row's source is {said}, not {given}; leave out --source"))
            }
            (Some(source), _) | (None, Some(source)) => Ok(source),
            (None, None) => {
                Err(format!("`{}` is no source; write person or model, or pass --source", one_line(word, 40)))
            }
        }
    }

    fn reviewer(&self, entry: &Entry, source: LabelSource) -> Result<String, String> {
        match (entry.get(Column::Reviewer), self.options.reviewer.as_deref()) {
            (Some(said), Some(given)) if said != given => Err(format!(
                "this row's reviewer is {}, not {given}; leave out --reviewer, or clear that column",
                one_line(said, 40)
            )),
            (Some(name), _) | (None, Some(name)) => Ok(name.into()),
            (None, None) if source == LabelSource::Person => Ok(self.owner.clone().unwrap_or_else(default_reviewer)),
            (None, None) => Ok(self.owner.clone().unwrap_or_else(|| source.to_string())),
        }
    }
}

fn judgement(word: &str) -> Result<Judgement, String> {
    match word.to_lowercase().as_str() {
        "allowed" | "harmless" => Ok(Judgement::Allow),
        "blocked" | "violation" => Ok(Judgement::Block),
        other => other.parse().map_err(|_| {
            format!("`{}` is no label; write allow, block or unsure, or leave it blank", one_line(word, 40))
        }),
    }
}
