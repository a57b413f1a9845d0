//! Text whose width terminals and the layout library do not agree on.
//!
//! Terminals give a column to some Indic vowel signs that `unicode-width` gives none, so a Tamil line would overrun
//! its panel and lose letters. While a frame is laid out, each sign is a private-use character one column wide.

use std::borrow::Cow;
use std::num::NonZeroU16;

use ratatui::buffer::{Buffer, CellDiffOption};

use crate::model::text;

const STAND_INS: u32 = 0xF0000;
/// How far past its own two columns a terminal that does not join emoji may draw a sequence of them.
const OVERRUN: usize = 8;

fn is_undercounted(letter: char) -> bool {
    matches!(
        u32::from(letter),
        0x9BE
            | 0x9D7
            | 0xB3E
            | 0xB57
            | 0xBBE
            | 0xBD7
            | 0xCC0
            | 0xCC2
            | 0xCC7
            | 0xCC8
            | 0xCCA
            | 0xCCB
            | 0xCD5
            | 0xCD6
            | 0xD3E
            | 0xD57
            | 0xDCF
            | 0xDDF
    )
}

fn with_stand_ins(text: Cow<'_, str>) -> Cow<'_, str> {
    if !text.contains(is_undercounted) {
        return text;
    }
    let stand_in = |letter| char::from_u32(STAND_INS + u32::from(letter)).filter(|_| is_undercounted(letter));
    text.chars().map(|letter| stand_in(letter).unwrap_or(letter)).collect()
}

/// [`text::inert`], ready to be laid out.
pub fn inert(text: &str) -> Cow<'_, str> {
    with_stand_ins(text::inert(text))
}

/// [`text::one_line`], ready to be laid out.
pub fn one_line(text: &str, width: usize) -> String {
    text::one_line(&with_stand_ins(text::one_line(text, width).into()), width)
}

/// Puts the vowel signs back, and has the cells after a joined emoji drawn again, over whatever it spilled.
pub fn finish(buffer: &mut Buffer) {
    let (mut spilled, mut consonant) = (0, 0);
    for index in 0..buffer.content.len() {
        let mut letters = buffer.content[index].symbol().chars();
        let first = u32::from(letters.next().unwrap_or_default());
        let rest = letters.as_str().to_owned();
        match first.checked_sub(STAND_INS).and_then(char::from_u32).filter(|&sign| is_undercounted(sign)) {
            Some(sign) => {
                // The pair is drawn as one over erased cells, which suits terminals that give the sign no column too.
                let width = NonZeroU16::MIN.saturating_add((index - consonant) as u16);
                let symbol = format!("\x1b[{width}X{}{sign}{rest}", buffer.content[consonant].symbol());
                buffer.content[consonant].set_symbol(&symbol).set_diff_option(CellDiffOption::ForcedWidth(width));
                buffer.content[index].set_diff_option(CellDiffOption::Skip);
            }
            None if spilled > 0 => {
                (consonant, buffer.content[index].diff_option) = (index, CellDiffOption::AlwaysUpdate)
            }
            None => consonant = index,
        }
        spilled = if rest.is_empty() { spilled - usize::from(spilled > 0) } else { OVERRUN + 1 };
    }
}
