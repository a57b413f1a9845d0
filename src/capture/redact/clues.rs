//! Finds where any of a few hundred short literals starts, in any letter case.
//!
//! Every kept byte passes through here. An automaton must finish one byte before it can start the next,
//! whereas these table look-ups are independent, which makes them several times faster than Aho-Corasick.

const BITS: u32 = 15;
/// Every literal is at least this long.
const GRAM: usize = 3;

pub struct Clues<T> {
    /// By a hash of three bytes, the number from 1 of the group whose literals may start with them.
    table: Box<[u8; 1 << BITS]>,
    groups: Vec<Vec<(&'static str, T)>>,
}

impl<T: Copy> Clues<T> {
    pub fn new(literals: impl Iterator<Item = (&'static str, T)>) -> Self {
        let mut clues = Self { table: Box::new([0; 1 << BITS]), groups: vec![Vec::new()] };
        for (literal, meaning) in literals {
            let group = &mut clues.table[slot(padded(&literal.as_bytes()[..GRAM]))];
            if *group == 0 {
                *group = u8::try_from(clues.groups.len()).expect("there are fewer than 256 groups");
                clues.groups.push(Vec::new());
            }
            clues.groups[usize::from(*group)].push((literal, meaning));
        }
        clues
    }

    /// Calls `found` with each literal's start, length and meaning, from left to right.
    #[inline]
    pub fn find(&self, text: &[u8], mut found: impl FnMut(usize, usize, T)) {
        let mut check = |at: usize, group: u8| {
            for &(literal, meaning) in &self.groups[usize::from(group)] {
                if text.get(at..at + literal.len()).is_some_and(|bytes| bytes.eq_ignore_ascii_case(literal.as_bytes()))
                {
                    found(at, literal.len(), meaning);
                }
            }
        };
        let mut at = 0;
        while let Some(block) = text[at..].first_chunk::<11>() {
            let groups: [u8; 8] = std::array::from_fn(|index| {
                self.table[slot([block[index], block[index + 1], block[index + 2], block[index + 3]])]
            });
            let mut hits = u64::from_le_bytes(groups);
            while hits != 0 {
                let index = hits.trailing_zeros() as usize / 8;
                check(at + index, groups[index]);
                hits &= !(0xff << (8 * index));
            }
            at += 8;
        }
        for (index, gram) in text[at..].windows(GRAM).enumerate() {
            check(at + index, self.table[slot(padded(gram))]);
        }
    }
}

fn padded(gram: &[u8]) -> [u8; 4] {
    [gram[0], gram[1], gram[2], 0]
}

/// The mask drops the fourth byte and the bit that tells letter cases apart.
#[inline]
fn slot(bytes: [u8; 4]) -> usize {
    ((u32::from_le_bytes(bytes) & 0x00df_dfdf).wrapping_mul(0x9e37_79b1) >> (32 - BITS)) as usize
}
