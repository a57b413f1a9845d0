//! The scanner and redaction work on 64 bytes at a time, and must not care where a block ends.

use dryfire::capture::redact;
use dryfire::wire::json::{Fault, Scanner, check, is_plain};
use rand::prelude::*;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

fn text(chance: &mut StdRng) -> String {
    const PIECES: &[&str] = &["\\", "\\\\\\", "\"", "\n", "}", "[", "é", "true", " ", "abcdefghijklmnopqrstuvw"];
    (0..chance.random_range(0..16)).map(|_| *PIECES.choose(chance).unwrap()).collect()
}

fn value(chance: &mut StdRng, depth: usize) -> Value {
    let members = 0..chance.random_range(0..5);
    match chance.random_range(if depth == 0 { 0..2 } else { 2 * usize::from(depth > 2)..7 }) {
        0 => members.map(|_| value(chance, depth + 1)).collect(),
        1 => Value::Object(members.map(|_| (text(chance), value(chance, depth + 1))).collect()),
        2 => [json!(null), json!(true), json!(false), json!(-12), json!(3.5e-40)].choose(chance).unwrap().clone(),
        _ => text(chance).into(),
    }
}

fn documents() -> impl Iterator<Item = Value> {
    let mut chance = StdRng::seed_from_u64(1);
    (0..200).map(move |_| value(&mut chance, 0))
}

#[test]
fn a_value_ends_where_it_ends() {
    for document in documents() {
        assert!(is_plain(&document.to_string()), "{document}");
        for json in [document.to_string(), format!("{document:#}")] {
            assert_eq!(Scanner::new(&format!("{json},\"]}}")).value().unwrap().raw(), json);
            for cut in (0..json.len()).step_by(7) {
                assert_eq!(check(&json.as_bytes()[..cut]), Err(Fault::Unfinished), "{json} cut at {cut}");
            }
        }
        for item in document.as_array().into_iter().flatten().map(Value::to_string) {
            assert_eq!(Scanner::new(&format!("{item},\"\\\\\"")).value().unwrap().raw(), item);
        }
    }
}

#[test]
fn damaged_json_is_never_plain_and_valid_json_is_never_refused() {
    let (mut chance, mut refused) = (StdRng::seed_from_u64(2), 0);
    for document in documents().flat_map(|document| std::iter::repeat_n(document.to_string(), 20)) {
        let mut json = document;
        let at = json.floor_char_boundary(chance.random_range(0..json.len()));
        json.insert(at, char::from(*b"\\\",:]}x0.-\t\x01".choose(&mut chance).unwrap()));
        let is_valid = serde_json::from_str::<IgnoredAny>(&json).is_ok();
        assert!(is_valid || !is_plain(&json), "{json}");
        assert!(!is_valid || check(json.as_bytes()).is_ok(), "{json}");
        refused += usize::from(check(json.as_bytes()).is_err());
    }
    assert!(refused > 400, "{refused}");
}

#[test]
fn stray_bytes_are_found_at_any_position() {
    for padding in (0..130).map(|length| "x".repeat(length)) {
        for stray in ["nul", "\\", "1x", "truee", "]", "'a'"] {
            assert_eq!(
                check(format!(r#"{{"{padding}":{stray}}}"#).as_bytes()),
                Err(Fault::Invalid),
                "{padding}{stray}"
            );
        }
    }
}

#[test]
fn a_secret_is_found_at_any_position() {
    let token = format!("hf_{}", "aB3".repeat(12));
    for padding in (0..140).map(|length| " ".repeat(length)) {
        assert_eq!(redact(&format!("{padding}{token}")), format!("{padding}REDACTED_HUGGING_FACE_TOKEN"));
        assert_eq!(redact(&format!("{padding}PassWord=x1z")), format!("{padding}PassWord=REDACTED_PASSWORD"));
    }
}
