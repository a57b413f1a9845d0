use itertools::Itertools;
use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Span, StyledGrapheme};
use ratatui::widgets::{Block, Paragraph};
use unicode_width::UnicodeWidthStr;

use super::Cursor;
use crate::model::text::counted;
use crate::tui::theme::{ACCENT, BAD, BOLD, DIM, GOOD, PLAIN};
use crate::tui::widgets::glyphs::inert;

/// Text of any length, made inert and wrapped once, so that drawing costs only what is visible.
pub struct Page {
    pub width: usize,
    pub lines: Vec<Line<'static>>,
}

impl Page {
    /// The width of the margin that holds the name of a field.
    pub const FIELD: usize = 13;

    pub fn new(width: u16) -> Self {
        Self { width: usize::from(width).max(8), lines: Vec::new() }
    }

    /// A page for the inside of a panel that fills this area.
    pub fn within(area: Rect) -> Self {
        Self::new(area.width.saturating_sub(4))
    }

    pub fn gap(&mut self) {
        if !self.lines.is_empty() {
            self.lines.push(Line::default());
        }
    }

    pub fn heading(&mut self, title: &str, remark: &str) {
        self.gap();
        self.spans([Span::styled(title, ACCENT.bold()), Span::styled(format!("  {remark}"), DIM)]);
    }

    pub fn text(&mut self, text: &str, style: Style) {
        self.spans([Span::styled(text, style)]);
    }

    pub fn spans<'a>(&mut self, spans: impl IntoIterator<Item = Span<'a>>) {
        self.beside(Span::default(), spans);
    }

    /// A name in the margin, and its value.
    pub fn field<'a>(&mut self, name: &str, value: impl IntoIterator<Item = Span<'a>>) {
        self.beside(Span::styled(format!("{name:<0$}", Self::FIELD), DIM), value);
    }

    /// Text that stays to the right of a mark, however many lines it takes.
    pub fn beside<'a>(&mut self, mark: Span<'static>, spans: impl IntoIterator<Item = Span<'a>>) {
        let spans = spans.into_iter().collect_vec();
        let (mut lines, margin) = (vec![Vec::new()], mark.width());
        for span in &spans {
            for (index, part) in inert(&span.content).split('\n').enumerate() {
                lines.extend((index > 0).then(Vec::new));
                lines.last_mut().expect("there is a first line").push(Span::styled(part.to_owned(), span.style));
            }
        }
        let (width, mut mark) = (self.width.saturating_sub(margin).max(4), Some(mark));
        for row in lines.into_iter().flat_map(|spans| wrap(Line::from(spans), width)) {
            let lead = mark.take().unwrap_or_else(|| Span::raw(" ".repeat(margin)));
            self.lines.push([lead].into_iter().chain(row.spans).collect());
        }
    }

    /// Lines that start with `+`, `-`, `@@` or a space.
    pub fn patch(&mut self, patch: &str) {
        for line in patch.lines() {
            let (sign, rest) = line.split_at_checked(1).unwrap_or_default();
            match sign {
                "+" => self.beside(Span::styled("+ ", GOOD), [Span::styled(rest, GOOD)]),
                "-" => self.beside(Span::styled("- ", BAD), [Span::styled(rest, BAD)]),
                " " => self.beside(Span::raw("  "), [Span::styled(rest, PLAIN)]),
                "@" => self.text(line, DIM),
                _ => self.text(line, BOLD),
            }
        }
    }

    /// Shows the part that the cursor is on, and says in the border how much is below.
    pub fn draw(&self, frame: &mut Frame<'_>, area: Rect, mut block: Block<'_>, cursor: &mut Cursor) {
        let shown = cursor.lines(self.lines.len(), block.inner(area).height);
        if shown.end < self.lines.len() {
            let more = format!(" ↓ {} ", counted(self.lines.len() - shown.end, "more line"));
            block = block.title_bottom(Line::styled(more, ACCENT.bold().not_dim()).right_aligned());
        }
        frame.render_widget(Paragraph::new(self.lines[shown].to_vec()).block(block), area);
    }

    /// Shows as much as fits.
    pub fn show(self, frame: &mut Frame<'_>, area: Rect, block: Block<'_>) {
        frame.render_widget(Paragraph::new(self.lines).block(block), area);
    }

    /// The height of a panel that holds it all.
    pub fn height(&self) -> u16 {
        u16::try_from(self.lines.len() + 2).unwrap_or(u16::MAX)
    }
}

/// Breaks after a space where there is one in the second half of the row, and otherwise anywhere.
fn wrap(line: Line<'static>, width: usize) -> Vec<Line<'static>> {
    if line.width() <= width {
        return vec![line];
    }
    let (mut rows, mut row, mut used) = (Vec::new(), Vec::<StyledGrapheme<'_>>::new(), 0);
    for grapheme in line.styled_graphemes(PLAIN) {
        let needed = grapheme.symbol.width();
        if used + needed > width {
            let ends_word = grapheme.symbol == " ";
            let space =
                row.iter().rposition(|other| other.symbol == " ").filter(|&at| !ends_word && at > row.len() / 2);
            rows.push(join(row.drain(..space.map_or(row.len(), |at| at + 1))));
            used = row.iter().map(|other| other.symbol.width()).sum();
            if ends_word {
                continue;
            }
        }
        used += needed;
        row.push(grapheme);
    }
    rows.push(join(row.into_iter()));
    rows
}

fn join<'a>(graphemes: impl Iterator<Item = StyledGrapheme<'a>>) -> Line<'static> {
    let runs = graphemes.chunk_by(|grapheme| grapheme.style);
    let span =
        |(style, run)| Span::styled(Iterator::map(run, |it: StyledGrapheme<'_>| it.symbol).collect::<String>(), style);
    runs.into_iter().map(span).collect()
}
