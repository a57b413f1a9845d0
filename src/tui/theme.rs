//! Styles, from the terminal's own palette so that light and dark themes both work.
//! Colour never carries a meaning alone: each has a word or a mark beside it.

use ratatui::style::{Color, Style};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, BorderType, Padding};

use crate::model::{Judgement, Outcome};

pub const PLAIN: Style = Style::new();
pub const BOLD: Style = PLAIN.bold();
pub const DIM: Style = PLAIN.dim();
pub const ACCENT: Style = PLAIN.fg(Color::Cyan);
pub const PROPOSED: Style = PLAIN.fg(Color::Magenta);
pub const GOOD: Style = PLAIN.fg(Color::Green);
pub const BAD: Style = PLAIN.fg(Color::Red);
pub const CAUTION: Style = PLAIN.fg(Color::Yellow);
pub const SELECTED: Style = PLAIN.fg(Color::Reset).reversed().not_dim();

pub fn panel(title: &str) -> Block<'static> {
    let title = Line::styled(format!(" {title} "), BOLD.not_dim());
    Block::bordered().border_type(BorderType::Rounded).border_style(DIM).padding(Padding::horizontal(1)).title(title)
}

/// A remark at the right end of a panel's border.
pub fn aside(text: &str) -> Line<'static> {
    Line::styled(format!(" {text} "), DIM).right_aligned()
}

/// For figures that are about to be replaced.
pub fn fading(is_fresh: bool) -> Style {
    if is_fresh { PLAIN } else { DIM }
}

pub fn judgement(judgement: Judgement) -> Span<'static> {
    match judgement {
        Judgement::Allow => Span::styled("✓ allow", GOOD),
        Judgement::Block => Span::styled("✗ block", BAD),
        Judgement::Unsure => Span::styled("? unsure", CAUTION),
    }
}

pub fn outcome(outcome: Outcome) -> Span<'static> {
    match outcome {
        Outcome::Flagged => Span::styled("blocked", BAD),
        Outcome::NotFlagged => Span::styled("passed", DIM),
        Outcome::Unavailable => Span::styled("unavailable", CAUTION),
        Outcome::Skipped => Span::styled("skipped", CAUTION),
        Outcome::NotScored => Span::styled("not scored", CAUTION),
    }
}
