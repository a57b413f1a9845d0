//! A page as styled text of 80 to 100 columns.

use std::io::IsTerminal;

use anstyle::{AnsiColor, Style};
use itertools::Itertools;
use unicode_truncate::{Alignment, UnicodeTruncateStr};
use unicode_width::UnicodeWidthStr;

use super::{Block, Calls, Note, Page, Table, Tone};
use crate::model::text::{inert, one_line};

const BOLD: Style = Style::new().bold();
const DIM: Style = Style::new().dimmed();
const COMMAND: Style = AnsiColor::Cyan.on_default();
const GAP: &str = "  ";
/// A table is split in two rather than cut the names in its first column to less than this.
const NAME_WIDTH: usize = 20;

impl Page {
    pub fn text(&self) -> String {
        let window = std::io::stdout().is_terminal().then(ratatui::crossterm::terminal::size);
        let width = window.and_then(Result::ok).map_or(100, |(columns, _)| usize::from(columns).clamp(80, 100));
        let (mut lines, mut indent) = (Vec::new(), "");
        for (index, block) in self.blocks.iter().enumerate() {
            if index > 0 && stand_apart(&self.blocks[index - 1], block) {
                lines.push(String::new());
            }
            let room = width - indent.len();
            let body = match block {
                Block::Heading(text) => {
                    lines.extend(wrap(text, width).iter().map(|line| paint(BOLD, line)));
                    indent = GAP;
                    continue;
                }
                Block::Facts(list) => facts(list, room),
                Block::Note(one) => note(one, room),
                Block::Table(one) => table(one, room),
                Block::Calls(one) => calls(one, room),
                Block::Commands(list) => commands(list, room),
            };
            lines.extend(body.iter().map(|line| format!("{indent}{line}").trim_end().to_owned()));
        }
        lines.join("\n")
    }
}

impl Table {
    /// A line for each row, however long.
    pub fn wide_text(&self) -> String {
        table(self, u32::MAX as usize >> 1).join("\n")
    }
}

fn stand_apart(above: &Block, below: &Block) -> bool {
    use Block::{Calls, Heading, Note};
    match (above, below) {
        (_, Heading(_)) => true,
        (Heading(_), _) | (Note(_), Note(_)) | (Calls(_), Calls(_)) => false,
        _ => true,
    }
}

fn paint(style: Style, text: &str) -> String {
    format!("{style}{text}{style:#}")
}

fn pad(text: &str, width: usize, alignment: Alignment) -> String {
    text.unicode_pad(width, alignment, false).into_owned()
}

/// Breaks between words only, so that a path or an address can still be copied whole.
fn wrap(text: &str, width: usize) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for word in inert(text).split_whitespace() {
        match lines.last_mut() {
            Some(line) if line.width() + 1 + word.width() <= width => line.extend([" ", word]),
            _ => lines.push(word.to_owned()),
        }
    }
    lines
}

/// Puts `label`, which is `width` wide, before the first line, and as much space before the others.
fn hang(label: String, width: usize, lines: Vec<String>) -> impl Iterator<Item = String> {
    let labels = std::iter::once(label).chain(std::iter::repeat(" ".repeat(width)));
    labels.zip(lines).map(|(label, line)| label + &line)
}

fn facts(facts: &[(&str, String)], width: usize) -> Vec<String> {
    let names = facts.iter().map(|(name, _)| name.width()).max().unwrap_or(0) + GAP.len();
    let fact = |(name, value): &(&str, String)| {
        hang(paint(DIM, &pad(name, names, Alignment::Left)), names, wrap(value, width - names))
    };
    facts.iter().flat_map(fact).collect()
}

fn note(note: &Note, width: usize) -> Vec<String> {
    let colour = match note.tone {
        Tone::Good => AnsiColor::Green,
        Tone::Bad => AnsiColor::Red,
        _ => AnsiColor::Yellow,
    };
    let mark = note.mark.map(|mark| paint(colour.on_default().bold(), &format!("{mark} ")));
    let (margin, style) =
        (if mark.is_some() { 2 } else { 0 }, if note.tone == Tone::Quiet { DIM } else { Style::new() });
    let lines = wrap(&note.text, width - margin).into_iter().map(|line| paint(style, &line));
    let command = note.command.iter().map(|command| format!("{GAP}{}", paint(COMMAND, &one_line(command, usize::MAX))));
    hang(mark.unwrap_or_default(), margin, lines.chain(command).collect()).collect()
}

/// Titles wrap first, and then the widest column of words gives way. Numbers are never cut.
fn column_widths(table: &Table, cells: &[Vec<String>], room: usize) -> Vec<usize> {
    let columns = 0..table.columns.len();
    let title = |column: usize| &table.columns[column].title;
    let widest_cell = |column: usize| cells.iter().map(|row| row[column].width()).max().unwrap_or(0);
    let wrapped = |column| title(column).split(' ').map(str::width).fold(widest_cell(column), usize::max);
    let wrapped = columns.clone().map(wrapped).collect_vec();
    let mut widths = columns.clone().map(|column| title(column).width().max(wrapped[column])).collect_vec();
    while widths.iter().map(|width| width + GAP.len()).sum::<usize>() > room + GAP.len() {
        let spare = |&column: &usize| widths[column].saturating_sub(wrapped[column]);
        let roomy = columns.clone().filter(|column| spare(column) > 0).max_by_key(spare);
        let wordy = columns.clone().filter(|&column| !table.columns[column].is_number && widths[column] > 10);
        let Some(column) = roomy.or_else(|| wordy.max_by_key(|&column| widths[column])) else { break };
        widths[column] -= 1;
    }
    widths
}

/// A cell that is too wide wraps if it is in the last column, and is cut otherwise.
fn table(table: &Table, width: usize) -> Vec<String> {
    let cells = table.rows.iter().map(|row| row.iter().map(|cell| one_line(cell, 400)).collect_vec()).collect_vec();
    let widths = column_widths(table, &cells, width);
    let names = cells.iter().filter_map(|row| Some(row.first()?.width())).max().unwrap_or(0);
    if widths.len() > 3 && widths[0] < names.min(NAME_WIDTH) {
        let (left, right) = table.halves();
        return [self::table(&left, width), vec![String::new()], self::table(&right, width)].concat();
    }
    let lay_out = |cells: Vec<Vec<String>>, from_below: bool| {
        let height = cells.iter().map(Vec::len).max().unwrap_or(0);
        let line = |line: usize| {
            let cell = |(column, lines): (usize, &Vec<String>)| {
                let line = if from_below { (line + lines.len()).checked_sub(height) } else { Some(line) };
                let alignment = if table.columns[column].is_number { Alignment::Right } else { Alignment::Left };
                pad(line.and_then(|line| lines.get(line)).map_or("", String::as_str), widths[column], alignment)
            };
            cells.iter().enumerate().map(cell).join(GAP).trim_end().to_owned()
        };
        (0..height).map(line).collect_vec()
    };
    let fit = |(column, cell): (usize, &String)| match widths[column] {
        width if column > 0 && column + 1 == widths.len() => wrap(cell, width),
        width => vec![one_line(cell, width)],
    };
    let header = table.columns.iter().zip(&widths).map(|(column, &width)| wrap(&column.title, width)).collect();
    let header = lay_out(header, true).into_iter().map(|line| paint(DIM, &line));
    header.chain(cells.iter().flat_map(|row| lay_out(row.iter().enumerate().map(fit).collect(), false))).collect()
}

fn calls(calls: &Calls, width: usize) -> Vec<String> {
    let (title, detail) = (one_line(&calls.title, width), one_line(&calls.detail, width - GAP.len()));
    let fits = title.width() + GAP.len() + detail.width() <= width;
    let parts = [paint(AnsiColor::Magenta.on_default().bold(), &title), format!("{GAP}{detail}")];
    let mut lines = if fits { vec![parts.concat()] } else { parts.to_vec() };
    for call in &calls.calls {
        let label = call.label.map(|label| format!("[{label}] ")).unwrap_or_default();
        let room = width - call.key.len() - 2 * GAP.len();
        let subject = one_line(&call.subject, room - label.len());
        lines.push(format!("{GAP}{}{GAP}{}{subject}", paint(DIM, &call.key), paint(BOLD, &label)));
        let request = call.request.iter().map(|request| paint(DIM, &one_line(&format!("user: {request}"), room)));
        lines.extend(request.map(|request| " ".repeat(width - room) + &request));
    }
    lines
}

fn commands(commands: &[(String, String)], width: usize) -> Vec<String> {
    let commands = commands.iter().map(|(command, purpose)| (one_line(command, usize::MAX), purpose)).collect_vec();
    let widest = commands.iter().map(|(command, _)| command.width()).max().unwrap_or(0) + GAP.len();
    let fits = commands.iter().all(|(_, purpose)| widest + purpose.width() <= width);
    let lines = |(command, purpose): &(String, &String)| match fits {
        true => vec![paint(COMMAND, &pad(command, widest, Alignment::Left)) + &paint(DIM, purpose)],
        false => vec![paint(COMMAND, command), format!("{GAP}{}", paint(DIM, purpose))],
    };
    commands.iter().flat_map(lines).collect()
}
