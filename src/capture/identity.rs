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
    let issued = id.starts_with("toolu_") || id.starts_with("call_");
    let random = |run: &str| {
        let (digits, length) = (run.bytes().filter(u8::is_ascii_digit).count(), run.len());
        let mixed_case = run.bytes().filter(u8::is_ascii_uppercase).count() >= 4 && length >= 22;
        (issued && (mixed_case || length >= 20 && digits > 0)) || (length >= 16 && (4..length).contains(&digits))
    };
    let is_uuid = |window: &[u8]| {
        let fits = |(index, byte): (usize, &u8)| match index {
            8 | 13 | 18 | 23 => *byte == b'-',
            _ => byte.is_ascii_hexdigit(),
        };
        window.iter().enumerate().all(fits)
    };
    id.split(|c: char| !c.is_ascii_alphanumeric()).any(random)
        // Bedrock's ids are in URL-safe base64, so they have no long run.
        || (id.starts_with("tooluse_") && id.len() >= 28)
        || id.as_bytes().windows(36).any(is_uuid)
}
