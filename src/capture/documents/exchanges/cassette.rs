//! VCR cassettes in YAML. As JSON they are lists of pairs like any other.

use serde_saphyr::{DuplicateKeyPolicy, budget, options};

use crate::capture::Collector;
use crate::capture::limits::MAX_RECORD;
use crate::wire::json::{MAX_DEPTH, mend_surrogates};

pub fn is_cassette(head: &[u8]) -> bool {
    let mut lines = head.split(|&byte| byte == b'\n').take(50);
    lines.any(|line| line.starts_with(b"interactions:") || line.starts_with(b"http_interactions:"))
}

/// The cassette as JSON, with binary bodies left in base64. Damage is accounted for, and what precedes it is kept.
pub fn cassette_as_json(text: &str, out: &mut Collector) -> Option<String> {
    let text = &*mend_surrogates(text.as_bytes());
    let error = match parse(text) {
        Ok(json) => return Some(json),
        Err(error) => error,
    };
    let line = error.location().map_or(1, |location| location.line());
    out.at(line);
    out.skip("a cassette is not valid YAML from here on");
    out.at(1);
    let before: usize = text.split_inclusive('\n').take(line as usize).map(str::len).sum();
    let indent = text.lines().find_map(|line| line.trim_start().starts_with("- ").then(|| line.split_once('-')))??.0;
    parse(&text[..text[..before].rfind(&format!("\n{indent}- "))?]).ok()
}

fn parse(text: &str) -> Result<String, serde_saphyr::Error> {
    // The limits on aliases stay as they are; the others would refuse a long, honest cassette.
    let options = options! {
        budget: budget! {
            max_events: MAX_RECORD,
            max_nodes: MAX_RECORD,
            max_total_scalar_bytes: MAX_RECORD,
            max_depth: MAX_DEPTH,
        },
        strict_booleans: true,
        leading_zero_numbers_as_strings: true,
        ignore_binary_tag_for_string: true,
        duplicate_keys: DuplicateKeyPolicy::LastWins,
        with_snippet: false,
    };
    serde_saphyr::from_str_with_options::<serde_json::Value>(text, options).map(|cassette| cassette.to_string())
}
