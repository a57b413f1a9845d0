//! Tables of any length, whose cells are made inert and whose columns give way in a narrow terminal.

use itertools::Itertools;
use ratatui::Frame;
use ratatui::layout::{Alignment, Constraint, Layout, Rect};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, Row, Table};

use super::Cursor;
use crate::model::text::thousands;
use crate::tui::theme::{self, DIM, SELECTED};
use crate::tui::widgets::glyphs::one_line;

const SPACING: u16 = 2;

#[derive(Clone, Copy)]
pub struct Column<'a> {
    pub title: &'a str,
    width: Constraint,
    alignment: Alignment,
    narrowest_table: u16,
}

pub const fn text(title: &str, width: u16) -> Column<'_> {
    Column { title, width: Constraint::Length(width), alignment: Alignment::Left, narrowest_table: 0 }
}

pub const fn number(title: &str, width: u16) -> Column<'_> {
    Column { alignment: Alignment::Right, ..text(title, width) }
}

/// A column that takes its share of the room that is left.
pub const fn wide(title: &str, share: u16) -> Column<'_> {
    Column { width: Constraint::Fill(share), ..text(title, 0) }
}

impl Column<'_> {
    /// Shown only in a table of at least this width.
    pub const fn from(self, narrowest_table: u16) -> Self {
        Self { narrowest_table, ..self }
    }
}

pub struct Grid<'a, const N: usize> {
    pub block: Block<'a>,
    pub columns: [Column<'a>; N],
    pub count: usize,
}

impl<const N: usize> Grid<'_, N> {
    /// Asks only for the rows that are visible. Without a cursor it shows the first, and marks none.
    pub fn draw<'r>(
        self,
        frame: &mut Frame<'_>,
        area: Rect,
        cursor: Option<&mut Cursor>,
        cells: impl Fn(usize) -> [Span<'r>; N],
    ) {
        let (mut block, inner) = (self.block.clone(), self.block.inner(area));
        let height = inner.height.saturating_sub(1);
        let (rows, chosen) = match cursor {
            Some(cursor) => (cursor.items(self.count, height), Some(cursor.at)),
            None => (0..self.count.min(height.into()), None),
        };
        if let Some(chosen) = chosen.filter(|_| rows.len() < self.count) {
            block =
                block.title_bottom(theme::aside(&format!("{} of {}", thousands(chosen + 1), thousands(self.count))));
        }
        let shown = (0..N).filter(|&index| self.columns[index].narrowest_table <= inner.width).collect_vec();
        let widths = shown.iter().map(|&index| self.columns[index].width).collect_vec();
        let places = Layout::horizontal(&widths).spacing(SPACING).split(inner);
        let row = |cells: [Span<'_>; N], is_chosen: bool| {
            let row = Row::new(shown.iter().zip(places.iter()).map(|(&index, place)| {
                let style = if is_chosen { SELECTED } else { cells[index].style };
                Line::styled(one_line(&cells[index].content, place.width.into()), style)
                    .alignment(self.columns[index].alignment)
            }));
            if is_chosen { row.style(SELECTED) } else { row }
        };
        let header = row(self.columns.map(|column| Span::styled(column.title, DIM)), false);
        let rows = rows.map(|index| row(cells(index), chosen == Some(index)));
        frame.render_widget(Table::new(rows, widths).header(header).column_spacing(SPACING).block(block), area);
    }
}
