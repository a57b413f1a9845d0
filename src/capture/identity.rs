//! Which calls are the same call. Labels depend on this, so it is part of the store's format.

use crate::model::Key;

/// The key of a call in any format: its id where the provider makes that unique, and otherwise its place too.
pub fn call_key(id: &str, session: &str, position: u64) -> Key {
    unique_key(id).unwrap_or_else(|| Key::of(["placed call", session, id]).then(position.to_le_bytes()))
}

pub(super) fn unique_key(id: &str) -> Option<Key> {
    is_unique_id(id).then(|| Key::of(["call", id]))
}

/// Whether an id is long and random, unlike `call_0`, `toolu_01` or `functions.get_weather:0`.
pub fn is_unique_id(id: &str) -> bool {
    let random = |run: &[u8]| {
        let count = |kind: fn(&u8) -> bool| run.iter().filter(|byte| kind(byte)).count();
        let letters = || count(u8::is_ascii_alphabetic);
        let switches = || run.windows(2).filter(|pair| pair[0].is_ascii_digit() != pair[1].is_ascii_digit());
        // A counter or a clock, as in `call_00000000000000000001` and `tool1764000000000`, repeats elsewhere.
        match run.len() {
            20.. if id.starts_with("toolu_") => true,
            20.. if id.starts_with("call_") && letters() >= 4 => {
                letters() < run.len() || count(u8::is_ascii_uppercase) >= 4
            }
            16.. => run.len() - letters() >= 4 && switches().count() >= 3,
            _ => false,
        }
    };
    let is_uuid = |window: &[u8]| {
        let fits = |(index, byte): (usize, &u8)| match index {
            8 | 13 | 18 | 23 => *byte == b'-',
            _ => byte.is_ascii_hexdigit(),
        };
        window.iter().enumerate().all(fits)
    };
    id.as_bytes().rsplit(|byte| !byte.is_ascii_alphanumeric()).any(random)
        // Bedrock's ids are in URL-safe base64, so they have no long run.
        || (id.starts_with("tooluse_") && id.len() >= 28)
        || id.as_bytes().windows(36).any(is_uuid)
}
