//! Runs the code that works on blocks with every instruction set that this processor has, beside code that
//! takes a byte at a time. The binary only ever uses the best, so its tests cannot.

use std::cell::Cell;

use fearless_simd::Level;
use rand::prelude::*;
use serde_json::{Value, json};

use super::skip::{container_end, string_end};
use super::{Fault, is_plain, push_quoted, unescape};

thread_local! {
    static LEVEL: Cell<Level> = Cell::new(Level::new());
}

pub fn level() -> Level {
    LEVEL.get()
}

/// Calls `check` at each level with texts that are joined from these pieces, up to several blocks long.
pub fn at_every_level(pieces: &[&str], check: impl Fn(&str)) {
    let best = Level::new();
    let mut levels = vec![Level::baseline(), best];
    #[cfg(target_arch = "x86_64")]
    levels.extend([best.as_sse4_2().map(Level::Sse4_2), best.as_avx2().map(Level::Avx2)].into_iter().flatten());
    for level in levels {
        LEVEL.set(level);
        println!("{level:?}");
        let mut chance = StdRng::seed_from_u64(1);
        for length in (0..40).cycle().take(400) {
            check(
                &pieces.choose_iter(&mut chance).expect("there are pieces").take(length).copied().collect::<String>(),
            );
        }
    }
}

const PIECES: &[&str] = &["\\", "\\\\\\", "\"", "\n", "\t", "\u{1}", "}", "[", "é", "😀", "true", "abcdefghijklmnopq"];

#[test]
fn strings_are_written_and_read_as_serde_json_does() {
    at_every_level(PIECES, |text| {
        let (theirs, mut ours) = (Value::from(text).to_string(), String::new());
        push_quoted(&mut ours, text);
        assert_eq!(ours, theirs);
        assert_eq!(unescape(&theirs[1..theirs.len() - 1], usize::MAX), text);
        assert_eq!(string_end(format!("{theirs},{theirs}").as_bytes(), 1), Ok(theirs.len()));
        assert_eq!(string_end(&theirs.as_bytes()[..theirs.len() - 1], 1), Err(Fault::Unfinished));
    });
}

#[test]
fn containers_end_where_serde_json_ends_them() {
    at_every_level(PIECES, |text| {
        let value = json!([{text: [null, -3.5e-40, text]}, 12, true, {}]);
        for json in [value.to_string(), format!("{value:#}")] {
            assert_eq!(container_end(format!("{json}]\"").as_bytes(), 0), Ok(json.len()));
            assert_eq!(container_end(&json.as_bytes()[..json.len() - 1], 0), Err(Fault::Unfinished));
            assert_eq!(container_end(json.replace("12,", "x2,").as_bytes(), 0), Err(Fault::Invalid));
        }
    });
}

#[test]
fn plain_text_has_only_the_usual_escapes() {
    let pieces = [PIECES, &["abcdefghijklmnopqrstuvwxyz"; 30]].concat();
    at_every_level(&pieces, |text| assert_eq!(is_plain(&json!([text]).to_string()), !text.contains('\u{1}'), "{text}"));
}
