//! One rule's scores, with the labels and the thresholds drawn on them.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::symbols::bar;
use ratatui::widgets::Widget;

use crate::model::Judgement;
use crate::policy::ScoreColumn;
use crate::stats::Judged;
use crate::tui::theme::{ACCENT, BAD, DIM, GOOD, PLAIN};

const BINS: usize = 100;
/// Room for the name of a row of labels.
const MARGIN: u16 = 2;
const LEVELS: [&str; 9] = [
    " ",
    bar::ONE_EIGHTH,
    bar::ONE_QUARTER,
    bar::THREE_EIGHTHS,
    bar::HALF,
    bar::FIVE_EIGHTHS,
    bar::THREE_QUARTERS,
    bar::SEVEN_EIGHTHS,
    bar::FULL,
];

/// Calls by hundredth of the score: all of them, those labelled block, and those labelled allow.
pub struct Bins([[usize; BINS]; 3]);

impl Bins {
    pub fn new(scores: &ScoreColumn, judged: &Judged) -> Self {
        let mut bins = [[0; BINS]; 3];
        scores.scores.iter().for_each(|&score| bins[0][bin(score)] += 1);
        for (score, mark) in judged.iter().filter_map(|(row, mark)| Some((scores.score(row)?, mark))) {
            match mark.judgement {
                Judgement::Block => bins[1][bin(score)] += 1,
                Judgement::Allow => bins[2][bin(score)] += 1,
                Judgement::Unsure => {}
            }
        }
        Self(bins)
    }
}

fn bin(score: f64) -> usize {
    // 0.29 * 100 is just under 29.
    ((score * BINS as f64 + 1e-9) as usize).min(BINS - 1)
}

pub struct Histogram<'a> {
    pub bins: &'a Bins,
    /// Bars at or above it stand out.
    pub threshold: f64,
    /// Drawn on the axis, later ones over earlier ones.
    pub marks: &'a [(f64, &'a str, Style)],
}

impl Widget for Histogram<'_> {
    fn render(self, area: Rect, buffer: &mut Buffer) {
        let room = usize::from(area.width.saturating_sub(MARGIN));
        let fits = [50, 20, 10].into_iter().find(|bars| bars * 2 <= room);
        let (Some(bars), Some(height @ 1..)) = (fits, area.height.checked_sub(4)) else { return };
        let (thickness, left) = (room / bars, area.x + MARGIN);
        let width = bars * thickness;
        let column = |score: f64| left + (bin(score) * width / BINS) as u16;
        let [calls, blocks, allows] =
            self.bins.0.map(|bins| bins.chunks(BINS / bars).map(|group| group.iter().sum()).collect::<Vec<usize>>());
        let [block_row, allow_row, axis_row, number_row] = [0, 1, 2, 3].map(|below| area.y + height + below);
        let tallest = (calls.iter().copied().max().unwrap_or(0).max(1) as f64).ln_1p();

        for bar in 0..bars {
            let x = left + (bar * thickness) as u16;
            let eighths = ((calls[bar] as f64).ln_1p() / tallest * f64::from(height) * 8.0).ceil() as usize;
            for (level, dx) in itertools::iproduct!(0..height, 0..thickness as u16) {
                let glyph = LEVELS[eighths.saturating_sub(usize::from(level) * 8).min(8)];
                let style = if x + dx >= column(self.threshold) { ACCENT } else { DIM };
                buffer.set_string(x + dx, block_row - 1 - level, glyph, style);
            }
            buffer.set_string(x, block_row, tally(&blocks[bar..], thickness), BAD);
            buffer.set_string(x, allow_row, tally(&allows[bar..], thickness), GOOD);
        }
        buffer.set_string(area.x, block_row, "✗", BAD);
        buffer.set_string(area.x, allow_row, "✓", GOOD);
        buffer.set_string(left, axis_row, "─".repeat(width), DIM);
        for (score, text) in [(0.0, "0"), (0.2, ".2"), (0.4, ".4"), (0.6, ".6"), (0.8, ".8"), (1.0, "1")] {
            buffer.set_string(column(score), number_row, text, DIM);
        }
        for &(score, mark, style) in self.marks {
            buffer.set_string(column(score), axis_row, mark, PLAIN.not_dim().patch(style));
        }
    }
}

/// The first count, if that leaves a space before the next one, and otherwise a plus.
fn tally(counts: &[usize], thickness: usize) -> String {
    let room = thickness * (1 + counts[1..].iter().take_while(|&&count| count == 0).count());
    match counts[0].to_string() {
        _ if counts[0] == 0 => String::new(),
        digits if digits.len() < room => digits,
        _ => "+".into(),
    }
}
