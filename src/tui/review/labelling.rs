//! Giving labels and taking them back. A label counts as taken only once it is on the disk.

use chrono::Utc;
use foldhash::HashMap;
use itertools::Itertools;

use super::Review;
use crate::model::{Judgement, Key, Label, LabelSource};
use crate::stats::Basis;
use crate::tui::jobs::Task;

#[derive(Default)]
pub(super) struct Labelling {
    /// Gives the label, and the one that would undo it; an undoing has none.
    pub saving: Task<(Label, Option<Label>)>,
    /// The journal takes a moment to be read again, and these must show at once.
    taken: HashMap<Key, Label>,
    undoings: Vec<Label>,
    /// Typed, and waiting for a label to be saved with.
    notes: HashMap<Key, String>,
}

impl Labelling {
    pub fn given(&self) -> usize {
        self.undoings.iter().map(|label| label.key).unique().count()
    }
}

impl Review {
    /// This reviewer's standing label on a call.
    pub fn own_label(&self, key: Key) -> Option<Label> {
        let is_own = |label: &&Label| label.source == LabelSource::Person && label.reviewer == self.settings.reviewer;
        let stored = || self.derived.journals.latest()?.labels.of(key).iter().find(is_own).cloned();
        let mut label =
            self.labelling.taken.get(&key).cloned().or_else(stored).filter(|label| label.label.is_some())?;
        self.policy().follow(&mut label);
        Some(label)
    }

    /// A label that keeps this reviewer's note, and for a block the rule that they named.
    pub fn new_label(&self, key: Key, judgement: Judgement) -> Label {
        let rule = self.own_label(key).and_then(|old| old.rule).filter(|_| judgement == Judgement::Block);
        let label = Label::new(key, Some(judgement), LabelSource::Person, &self.settings.reviewer);
        Label { rule, note: self.note(key), ..label }
    }

    pub fn note(&self, key: Key) -> Option<String> {
        let typed = self.labelling.notes.get(&key).cloned();
        typed.or_else(|| self.own_label(key)?.note).filter(|note| !note.is_empty())
    }

    pub fn set_note(&mut self, key: Key, note: String) {
        self.labelling.notes.insert(key, note);
        match self.own_label(key).and_then(|old| old.label) {
            Some(judgement) => self.give(self.new_label(key, judgement)),
            None => self.say("The note will be saved when you label this call."),
        }
    }

    pub fn is_saving_label(&self) -> bool {
        self.labelling.saving.is_running()
    }

    /// The call that was labelled last, unless that was undone.
    pub fn last_labelled(&self) -> Option<Key> {
        self.labelling.undoings.last().map(|label| label.key)
    }

    pub fn give(&mut self, label: Label) {
        let blank = Label::new(label.key, None, LabelSource::Person, &self.settings.reviewer);
        let undoing = self.own_label(label.key).unwrap_or(blank);
        self.save(label, Some(undoing));
    }

    /// Starts to take back the last label, and says whose it was.
    pub fn undo(&mut self) -> Option<Key> {
        let Some(undoing) = self.labelling.undoings.last() else {
            self.say("There is no label to take back.");
            return None;
        };
        let key = undoing.key;
        self.save(Label { time: Utc::now(), ..undoing.clone() }, None);
        Some(key)
    }

    fn save(&mut self, mut label: Label, undoing: Option<Label>) {
        self.policy().anchor(&mut label);
        if !self.is_saving_label() {
            let journal = self.source.workspace.store().label_journal();
            self.labelling.saving = self.jobs.start(move || journal.append([&label]).map(|()| (label, undoing)));
        }
    }

    pub(super) fn take_label(&mut self) {
        let Some((label, undoing)) = self.labelling.saving.take(&self.jobs) else { return };
        match undoing {
            Some(undoing) => self.labelling.undoings.push(undoing),
            None => drop(self.labelling.undoings.pop()),
        }
        let rests_on_models =
            self.derived.evidence.latest().is_some_and(|evidence| evidence.judged.basis == Basis::Model);
        if rests_on_models && self.settings.basis.is_none() && self.labelling.taken.is_empty() {
            self.say("The figures now rest on person labels. L switches to the model's, or to both.");
        }
        self.labelling.notes.remove(&label.key);
        self.labelling.taken.insert(label.key, label);
        self.derived.reread_journals();
    }
}
