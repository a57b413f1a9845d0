//! What Armor accepts. Lengths are in characters.

pub const ID: usize = 64;
pub const NAME: usize = 120;
pub const INSTRUCTIONS: usize = 8_000;
pub const STRING_RULE: usize = NAME + 2 + INSTRUCTIONS;
pub const ENVIRONMENT_VALUE: usize = 4_000;
pub const ENVIRONMENT_STRING: usize = NAME + 2 + ENVIRONMENT_VALUE;

pub fn is_armor_id(id: &str) -> bool {
    let plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    id.len() <= ID && id.starts_with(plain) && id.chars().all(|c| plain(c) || matches!(c, '_' | '-'))
}
