//! A page as GitHub's Markdown.

use itertools::Itertools;

use super::{Block, Calls, Note, Page, Table};
use crate::model::text::one_line;

impl Page {
    pub fn markdown(&self, title: &str) -> String {
        let blocks = self.blocks.iter().map(|block| match block {
            Block::Heading(text) => format!("### {}", prose(text)),
            Block::Facts(facts) => {
                facts.iter().map(|(name, value)| format!("- **{name}:** {}", prose(value))).join("\n")
            }
            Block::Note(one) => note(one),
            Block::Table(one) => table(one),
            Block::Calls(one) => calls(one),
            Block::Commands(list) => {
                list.iter().map(|(command, purpose)| format!("- {}: {}", code(command), prose(purpose))).join("\n")
            }
        });
        format!("## {}\n\n{}\n", prose(title), { blocks }.join("\n\n"))
    }
}

/// Text in which nothing formats. GitHub links addresses and notifies people whatever the
/// backslashes, so such words become code.
fn prose(text: &str) -> String {
    let word = |(position, word): (usize, &str)| {
        if word.contains(['@', '#']) || word.contains("://") || word.to_lowercase().contains("www.") {
            return code(word);
        }
        // What would start a list at the head of a line.
        let is_bullet =
            position == 0 && word.trim_start_matches(|c: char| c.is_ascii_digit()).chars().all(|c| "-+=.)".contains(c));
        let is_active = |c: char| "\\`*_[]<>&~$".contains(c) || (is_bullet && c.is_ascii_punctuation());
        word.chars().flat_map(|c| is_active(c).then_some('\\').into_iter().chain([c])).collect()
    };
    one_line(text, 2000).split(' ').enumerate().map(word).join(" ")
}

/// A code span that no backticks in the text can close.
fn code(text: &str) -> String {
    let text = one_line(text, 2000);
    let fence = "`".repeat(1 + text.split(|c| c != '`').map(str::len).max().unwrap_or(0));
    let space = if fence.len() > 1 || text.is_empty() { " " } else { "" };
    format!("{fence}{space}{text}{space}{fence}")
}

fn note(note: &Note) -> String {
    let mark = note.mark.map(|mark| format!("**{mark}** ")).unwrap_or_default();
    let command = note.command.as_ref().map(|command| format!(" {}", code(command))).unwrap_or_default();
    format!("{mark}{}{command}", prose(&note.text))
}

fn table(table: &Table) -> String {
    let line = |cells: Vec<String>| format!("| {} |", cells.iter().map(|cell| cell.replace('|', "\\|")).join(" | "));
    let titles = table.columns.iter().map(|column| prose(&column.title)).collect();
    let rules = table.columns.iter().map(|column| if column.is_number { "---:" } else { "---" }.to_owned()).collect();
    let rows = table.rows.iter().map(|row| row.iter().map(|cell| prose(cell)).collect());
    [titles, rules].into_iter().chain(rows).map(line).join("\n")
}

fn calls(calls: &Calls) -> String {
    let items = calls.calls.iter().map(|call| {
        let label = call.label.map(|label| format!(" **{label}**")).unwrap_or_default();
        let request = call.request.as_ref().map(|request| format!("\n  - user: {}", code(&one_line(request, 200))));
        format!("\n- {}{label} {}{}", code(&call.key), code(&one_line(&call.subject, 300)), request.unwrap_or_default())
    });
    format!("**{}**: {}\n{}", prose(&calls.title), prose(&calls.detail), { items }.join("")).trim_end().to_owned()
}
