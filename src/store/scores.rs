//! The `scores` files.

use std::collections::BTreeMap;
use std::ops::Range;

use anyhow::Result;
use arrow_array::{Array, Float64Array};
use itertools::Itertools;
use rayon::prelude::*;

use super::encode::{self, keys, values};
use super::table::Table;
use super::{Folder, Layer, Part, Store, Writer};
use crate::model::{Answer, Key};
use crate::policy::{Question, Sheet};

/// Answers by column name, each with one answer for each of some calls.
pub type Scores = BTreeMap<String, Vec<Answer>>;

fn array(answers: &[Answer]) -> Float64Array {
    if Answer::all(answers, Answer::was_asked) {
        Float64Array::from_iter_values(answers.iter().map(|answer| answer.stored().unwrap_or_default()))
    } else {
        answers.iter().map(|answer| answer.stored()).collect()
    }
}

impl Writer {
    /// Stages scores for the calls of one part, if there are any. An empty column stands for zeros.
    pub fn stage_scores(&self, calls: &[Key], scores: &Scores) -> Result<Option<Layer>> {
        if scores.is_empty() {
            return Ok(None);
        }
        let file = Self::fresh_name();
        let (path, answers) = (self.staged(Folder::Scores, &file), scores.iter().collect_vec());
        let zeros: Vec<_> = answers.iter().map(|(_, answers)| Answer::all(answers, Answer::is_zero)).collect();
        let column = |column: usize, rows: Range<usize>| match column.checked_sub(1).map(|index| answers[index]) {
            None => keys("key", calls[rows].iter().copied().map(Some)),
            Some((name, answers)) => values(name, array(&answers[rows])),
        };
        encode::write_columns(&path, calls.len(), 1 + answers.len(), column, |column| column > 0 && zeros[column - 1])?;
        let is_sound =
            |(answers, &zeros): (&Vec<Answer>, _)| zeros || Answer::all(answers, |answer| !answer.has_failed());
        let failures = !scores.values().zip(&zeros).all(is_sound);
        Ok(Some(Layer { file, columns: scores.keys().cloned().collect(), shape: Key::of(scores.keys()), failures }))
    }
}

impl Store {
    fn scores_table(&self, layer: &Layer) -> Result<Table> {
        Table::open(self.path(Folder::Scores, &layer.file))
    }

    /// The `wanted` columns of a part, at these rising rows or at all of them.
    pub fn scores_of(&self, part: &Part, rows: Option<&[usize]>, wanted: impl Fn(&str) -> bool) -> Result<Scores> {
        let mut scores = Scores::new();
        for layer in &part.layers {
            let names = layer.columns.iter().map(String::as_str).filter(|name| wanted(name)).collect_vec();
            if names.is_empty() {
                continue;
            }
            for group in self.scores_table(layer)?.read(&names, rows)? {
                for &name in &names {
                    let answers = group.array::<Float64Array>(name)?.iter().map(Answer::from_stored);
                    scores.entry(name.to_owned()).or_default().extend(answers);
                }
            }
        }
        Ok(scores)
    }

    /// Fills in a sheet for every call. `blank` makes one of a given length; a question whose
    /// column a part lacks was not asked there.
    pub fn sheet(&self, columns: &[(Question, String)], blank: impl Fn(usize) -> Sheet + Sync) -> Result<Sheet> {
        let mut sheet = blank(0);
        for parts in self.manifest.parts.chunks(4 * rayon::current_num_threads()) {
            let fill = |part: &Part| self.fill(blank(part.rows), part, columns);
            parts.par_iter().map(fill).collect::<Result<Vec<_>>>()?.iter().for_each(|part| sheet.append(part));
        }
        Ok(sheet)
    }

    fn fill(&self, mut sheet: Sheet, part: &Part, columns: &[(Question, String)]) -> Result<Sheet> {
        for layer in &part.layers {
            let own = columns.iter().filter(|(_, name)| layer.columns.contains(name)).collect_vec();
            if own.is_empty() {
                continue;
            }
            let table = self.scores_table(layer)?;
            for (question, name) in own {
                if !layer.failures && table.is_all_under(name, sheet.floor(*question)) {
                    sheet.judged.insert_range(..);
                    continue;
                }
                // A layer is one row group.
                for group in table.read(&[name], None)? {
                    let column = group.array::<Float64Array>(name)?;
                    if column.null_count() == 0 {
                        sheet.judged.insert_range(..);
                        sheet.enter(*question, column.values().iter().map(|&score| Answer::new(score)));
                    } else {
                        sheet.enter(*question, column.iter().map(Answer::from_stored));
                    }
                }
            }
        }
        for (question, _) in columns.iter().filter(|(_, name)| part.layer_with(name).is_none()) {
            sheet.enter(*question, std::iter::repeat_n(Answer::NOT_ASKED, part.rows));
        }
        sheet.settle();
        Ok(sheet)
    }
}
