//! Reading a label file as a person, a spreadsheet or a script saved it.

use std::path::Path;

use itertools::Itertools;
use regex::Regex;
use serde_json::Value;
use serde_json::value::RawValue;
use strum::EnumCount;

use super::cell;
use crate::bail_usage;
use crate::model::UsageError;
use crate::model::text::read_user_file;

/// How far down a header is looked for.
const TITLE_LINES: usize = 50;
const SEPARATORS: [u8; 4] = *b",;\t|";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, EnumCount)]
pub(super) enum Column {
    Key,
    CallId,
    /// A call id or a key.
    Id,
    Label,
    Rule,
    /// In the store's journal, what a rule's position meant.
    RuleWas,
    Note,
    Source,
    /// What data sets call the source, since their `source` is the data set.
    LabelledBy,
    Reviewer,
    LabelledAt,
    /// In the store's journal, when the label was given; anywhere else, probably when the call was made.
    Time,
}

impl Column {
    fn named(title: &str) -> Option<Self> {
        let letters: String = title.chars().filter(|c| c.is_alphanumeric()).collect();
        Some(match letters.to_lowercase().as_str() {
            "key" => Self::Key,
            "callid" | "toolcallid" | "tooluseid" => Self::CallId,
            "id" => Self::Id,
            "label" => Self::Label,
            "rule" | "ruleid" => Self::Rule,
            "rulewas" => Self::RuleWas,
            "note" | "notes" => Self::Note,
            "source" => Self::Source,
            "labelledby" | "labeledby" => Self::LabelledBy,
            "reviewer" => Self::Reviewer,
            "labelledat" | "labeledat" => Self::LabelledAt,
            "time" => Self::Time,
            _ => return None,
        })
    }
}

#[derive(Debug, Default)]
pub(super) struct Entry {
    pub line: usize,
    cells: [Option<Box<str>>; Column::COUNT],
    /// A line of a store's `labels.jsonl`, where a null label takes back the one before.
    pub is_journal: bool,
}

impl Entry {
    /// `None` for a blank cell.
    pub fn get(&self, column: Column) -> Option<&str> {
        self.cells[column as usize].as_deref()
    }

    fn set(&mut self, column: Column, text: &str) {
        self.cells[column as usize] = Some(text.trim()).filter(|text| !text.is_empty()).map(Box::from);
    }
}

pub(super) fn read(path: &Path) -> Result<Vec<Entry>, UsageError> {
    if path
        .extension()
        .is_some_and(|extension| ["xlsx", "xls", "ods"].iter().any(|name| extension.eq_ignore_ascii_case(name)))
    {
        bail_usage!("{}: this is a workbook; save the sheet as CSV (UTF-8) and import that", path.display());
    }
    let text = read_user_file(path)?.replace("\r\n", "\n").replace('\r', "\n");
    // A model's answer comes in a Markdown fence. No line of JSON starts in any of these ways.
    let is_remark = |line: &str| ["```", "//", "#"].iter().any(|start| line.trim_start().starts_with(start));
    let lines = || text.lines().map(|line| if is_remark(line) { "" } else { line });
    let first = lines().flat_map(str::chars).find(|&c| c != '[' && !c.is_whitespace());
    let entries = if matches!(first, Some('{' | ']')) { read_json(&lines().join("\n")) } else { read_table(&text) };
    entries.map_err(|(line, problem)| UsageError(format!("{}:{line}: {problem}", path.display())))
}

type Entries = Result<Vec<Entry>, (usize, String)>;

/// Turns rising byte offsets into line numbers.
fn line_counter(text: &str) -> impl FnMut(usize) -> usize {
    let (mut offset, mut line) = (0, 1);
    move |next| {
        line += memchr::memchr_iter(b'\n', &text.as_bytes()[std::mem::replace(&mut offset, next)..next]).count();
        line
    }
}

/// JSON Lines, or one list.
fn read_json(text: &str) -> Entries {
    let invalid =
        |error: serde_json::Error| (error.line(), format!("this is not JSON ({error}); give each label as one object"));
    let objects: Vec<&RawValue> = match text.trim_start().starts_with('[') {
        true => serde_json::from_str(text).map_err(invalid)?,
        false => serde_json::Deserializer::from_str(text).into_iter().try_collect().map_err(invalid)?,
    };
    let mut line_at = line_counter(text);
    let entry = |object: &RawValue| {
        let line = line_at(object.get().as_ptr().addr() - text.as_ptr().addr());
        let fields = serde_json::from_str::<serde_json::Map<_, _>>(object.get()).unwrap_or_default();
        let known = fields.iter().filter_map(|(name, value)| Some((Column::named(name)?, value))).collect_vec();
        if !known.iter().any(|&(column, _)| column == Column::Label) {
            return Err((line, "this has no `label`; write {\"key\": \"…\", \"label\": \"allow\"}".into()));
        }
        let is_journal = ["key", "source", "reviewer", "time"].iter().all(|&name| fields.contains_key(name));
        let mut entry = Entry { line, is_journal, ..Entry::default() };
        for (column, value) in known {
            match value {
                Value::Null => {}
                Value::String(text) => entry.set(column, text),
                other => entry.set(column, &other.to_string()),
            }
        }
        Ok(entry)
    };
    objects.into_iter().map(entry).collect()
}

fn records(text: &str, separator: u8) -> csv::Reader<&[u8]> {
    csv::ReaderBuilder::new().delimiter(separator).has_headers(false).flexible(true).from_reader(text.as_bytes())
}

/// The columns, if this record is a header.
fn header(record: &csv::StringRecord) -> Option<Vec<Option<Column>>> {
    let columns = record.iter().map(Column::named).collect_vec();
    let has = |column| columns.contains(&Some(column));
    (has(Column::Label) && [Column::Key, Column::CallId, Column::Id].into_iter().any(has)).then_some(columns)
}

/// Where the header starts, and the separator that makes it one.
fn find_header(text: &str) -> Option<(usize, u8)> {
    let starts = std::iter::once(0).chain(memchr::memchr_iter(b'\n', text.as_bytes()).map(|end| end + 1));
    let is_header = |&(start, separator): &(usize, u8)| {
        let first = records(&text[start..], separator).into_records().next();
        first.is_some_and(|record| record.is_ok_and(|record| header(&record).is_some()))
    };
    starts.take(TITLE_LINES).cartesian_product(SEPARATORS).find(is_header)
}

/// Matches a record whose quotes pair up. The CSV reader lets a stray one swallow the rows after it.
fn well_quoted(separator: u8) -> Regex {
    let separator = format!(r"\x{separator:02x}");
    let field = format!(r#"(?:"(?:[^"]|"")*" *|[^"\n{separator}][^\n{separator}]*|)"#);
    Regex::new(&format!("^{field}(?:{separator}{field})*$")).expect("a fixed pattern")
}

fn read_table(text: &str) -> Entries {
    let Some((start, separator)) = find_header(text) else {
        return Err((
            1,
            "found no header; name the columns in a first row, such as `key,label,rule` or `call_id,label`".into(),
        ));
    };
    let (mut reader, mut record) = (records(&text[start..], separator), csv::StringRecord::new());
    let (mut line_at, well_quoted) = (line_counter(text), well_quoted(separator));
    let (mut columns, mut entries, mut end) = (Vec::new(), Vec::new(), start);
    while reader.read_record(&mut record).map_err(|error| (line_at(end), error.to_string()))? {
        let begin = std::mem::replace(&mut end, start + reader.position().byte() as usize);
        let raw = text[begin..end].trim_start_matches('\n');
        let (line, raw) = (line_at(end - raw.len()), raw.trim_end_matches('\n'));
        if raw.contains('\n') && !well_quoted.is_match(raw) {
            return Err((
                line,
                "a quotation mark opens here and does not close; remove it, or write it as \"\" inside quotes".into(),
            ));
        }
        // Files that were joined end to end each bring their header.
        if let Some(titles) = header(&record) {
            if let Some(twice) = titles.iter().flatten().duplicates().next() {
                let names = record.iter().filter(|title| Column::named(title) == Some(*twice)).join("` and `");
                return Err((line, format!("the columns `{names}` mean the same; keep one")));
            }
            columns = titles;
            continue;
        }
        let mut entry = Entry { line, ..Entry::default() };
        for (column, text) in columns.iter().zip(&record) {
            // A space after the separator hides the quotes from the CSV reader.
            let quoted = text.strip_prefix(" \"").and_then(|text| text.trim_end().strip_suffix('"'));
            column.iter().for_each(|&column| entry.set(column, &cell::unmark(quoted.unwrap_or(text))));
        }
        let overflows = record.iter().skip(columns.len()).any(|text| !text.trim().is_empty());
        if overflows && entry.get(Column::Label).is_some() {
            return Err((
                line,
                "this row has more cells than the header; put quotes round text that holds the separator".into(),
            ));
        }
        entries.extend((!record.as_slice().trim().is_empty()).then_some(entry));
    }
    Ok(entries)
}
