//! A document that can be written for a terminal, a pull request or a browser.
//!
//! Give a page raw text: each renderer makes it inert for its own medium.

mod markdown;
mod terminal;

use serde::Serialize;

use crate::engine::reporting::Example;
use crate::model::{Judgement, Key};

#[derive(Clone, Debug, Default, Serialize)]
pub struct Page {
    blocks: Vec<Block>,
}

#[derive(Clone, Debug, Serialize)]
#[serde(tag = "kind", content = "content", rename_all = "snake_case")]
enum Block {
    Heading(String),
    Facts(Vec<(&'static str, String)>),
    Note(Note),
    Table(Table),
    Calls(Calls),
    /// Each command, with what it is for.
    Commands(Vec<(String, String)>),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Tone {
    #[default]
    Plain,
    Quiet,
    Good,
    Warning,
    Bad,
}

impl Tone {
    /// Says without colour what the colour says.
    fn mark(self) -> Option<char> {
        match self {
            Self::Plain | Self::Quiet => None,
            Self::Good => Some('✓'),
            Self::Warning => Some('!'),
            Self::Bad => Some('✗'),
        }
    }
}

#[derive(Clone, Debug, Serialize)]
struct Note {
    tone: Tone,
    mark: Option<char>,
    text: String,
    command: Option<String>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Table {
    columns: Vec<Column>,
    rows: Vec<Vec<String>>,
}

#[derive(Clone, Debug, Serialize)]
struct Column {
    title: String,
    is_number: bool,
}

impl Table {
    /// A title that starts with `>` heads a column of numbers. A column with nothing in it is left out.
    pub fn new(titles: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> Self {
        let rows: Vec<_> = rows.into_iter().collect();
        let used = (0..titles.len()).filter(|&column| rows.iter().any(|row| !row[column].is_empty()));
        let column =
            |title: &str| Column { title: title.trim_start_matches('>').into(), is_number: title.starts_with('>') };
        Self {
            columns: used.clone().map(|index| column(titles[index])).collect(),
            rows: rows.iter().map(|row| used.clone().map(|index| row[index].clone()).collect()).collect(),
        }
    }

    /// Every column, whatever its title or its cells.
    pub fn verbatim(titles: impl Iterator<Item = String>, rows: impl Iterator<Item = Vec<String>>) -> Self {
        Self { columns: titles.map(|title| Column { title, is_number: false }).collect(), rows: rows.collect() }
    }

    /// Two tables that each have the first column and half of the others.
    fn halves(&self) -> (Self, Self) {
        let with = |others: std::ops::Range<usize>| {
            let kept = std::iter::once(0).chain(others);
            Self {
                columns: kept.clone().map(|index| self.columns[index].clone()).collect(),
                rows: self.rows.iter().map(|row| kept.clone().map(|index| row[index].clone()).collect()).collect(),
            }
        };
        let middle = self.columns.len() / 2 + 1;
        (with(1..middle), with(middle..self.columns.len()))
    }
}

/// Example calls under the name of what they have in common.
#[derive(Clone, Debug, Serialize)]
struct Calls {
    title: String,
    detail: String,
    calls: Vec<Shown>,
}

#[derive(Clone, Debug, Serialize)]
struct Shown {
    key: String,
    subject: String,
    request: Option<String>,
    label: Option<&'static str>,
}

/// Enough of a key for `explain` to find one call among ten million.
pub fn short_key(key: Key) -> String {
    key.to_string()[..10].to_owned()
}

impl Page {
    pub fn heading(&mut self, text: impl Into<String>) {
        self.blocks.push(Block::Heading(text.into()));
    }

    pub fn facts(&mut self, facts: impl IntoIterator<Item = (&'static str, String)>) {
        let facts: Vec<_> = facts.into_iter().collect();
        self.blocks.extend((!facts.is_empty()).then_some(Block::Facts(facts)));
    }

    pub fn note(&mut self, tone: Tone, text: impl Into<String>) {
        self.advice(tone, text, None);
    }

    /// A note, and the command that acts on it.
    pub fn advice(&mut self, tone: Tone, text: impl Into<String>, command: Option<String>) {
        self.blocks.push(Block::Note(Note { tone, mark: tone.mark(), text: text.into(), command }));
    }

    pub fn table(&mut self, table: Table) {
        self.blocks.extend((!table.rows.is_empty()).then_some(Block::Table(table)));
    }

    /// Shows each call's request too, where the example has one.
    pub fn calls(&mut self, title: &str, detail: String, examples: &[Example]) {
        let shown = |example: &Example| Shown {
            key: short_key(example.key),
            subject: example.subject.clone(),
            request: example.request.clone(),
            label: example.label.map(|label| match label {
                Judgement::Allow => "harmless",
                Judgement::Block => "violation",
                Judgement::Unsure => "unsure",
            }),
        };
        self.blocks.push(Block::Calls(Calls {
            title: title.into(),
            detail,
            calls: examples.iter().map(shown).collect(),
        }));
    }

    pub fn commands(&mut self, commands: impl IntoIterator<Item = (String, String)>) {
        self.blocks.push(Block::Commands(commands.into_iter().collect()));
    }
}
