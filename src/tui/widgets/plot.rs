//! Line charts.

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::symbols::Marker;
use ratatui::widgets::{Axis, Block, Chart, Dataset, GraphType};

use crate::model::text::thousands;
use crate::tui::theme::DIM;

pub struct Series {
    pub points: Vec<(f64, f64)>,
    pub marker: Marker,
    pub is_joined: bool,
    pub style: Style,
}

/// The whole number at or above the largest value, and at least 1.
pub fn ceiling(values: impl IntoIterator<Item = f64>) -> f64 {
    values.into_iter().fold(1.0, f64::max).ceil()
}

/// Both axes start at 0. Later series are drawn over earlier ones.
pub fn draw(frame: &mut Frame<'_>, area: Rect, block: Block<'_>, series: &[Series], (right, top): (f64, f64)) {
    let datasets = series.iter().map(|series| {
        let kind = if series.is_joined { GraphType::Line } else { GraphType::Scatter };
        Dataset::default().data(&series.points).marker(series.marker).graph_type(kind).style(series.style)
    });
    let axis =
        |end: f64| Axis::default().bounds([0.0, end]).labels(["0".to_owned(), thousands(end as usize)]).style(DIM);
    frame.render_widget(Chart::new(datasets.collect()).block(block).x_axis(axis(right)).y_axis(axis(top)), area);
}
