//! Seeded mutation of logs and secrets. `FUZZ_ROUNDS` and `FUZZ_SEED` make a longer or another run.

use dryfire::capture::{Cursors, Reading, keep, read, redact, typed_words};
use dryfire::wire::json::{Document, Json, Scanner, push_quoted, utf8};
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};

use super::claude::family;
use super::logs::each_agent;
use super::packing::{gzip, tar, zip, zstd};
use crate::formats::logs::{FORMATS, LIST, REMOVE, Step};
use crate::sandbox::{Sandbox, scored_case};

const SPLINTERS: &[&str] = &[
    "\"",
    "\\",
    "\\\"",
    "\\u",
    "\\ud83d",
    "\\udc00",
    "\\u00e9",
    "{",
    "}",
    "[",
    "]",
    ",",
    ":",
    "\n",
    " ",
    "null",
    "-1e999",
    "é",
    "😀",
    "\0",
    "'",
    "=",
    "<",
    ">",
    "</",
    "<skill>",
    "</skill>",
    "<command-name>",
    "password",
    "token=",
    "--secret ",
    "://a:b@",
    "-----BEGIN PRIVATE KEY-----",
    "-----END",
    "q7Zk2Vb9Xw4Ln8Rt3Hc6Jm5Fd1Gs0Pyq7Zk2Vb9Xw4L",
    "sk-",
    "curl -u a:",
    "\x1b",
    "\x1b[1m",
    "\",\"",
    "-p",
];

fn rounds(default: usize) -> (usize, StdRng) {
    let number = |name| std::env::var(name).ok().map(|text: String| text.parse::<usize>().unwrap());
    (default * number("FUZZ_ROUNDS").unwrap_or(1), StdRng::seed_from_u64(number("FUZZ_SEED").unwrap_or(1) as u64))
}

fn mutate(seed: &[u8], rng: &mut StdRng) -> Vec<u8> {
    let mut bytes = seed.to_vec();
    for _ in 0..rng.random_range(1..6) {
        let start = rng.random_range(0..=bytes.len());
        let span = start..bytes.len().min(start + rng.random_range(0..12));
        let with = match rng.random_range(0..5) {
            0 => Vec::new(),
            1 => span.clone().map(|_| rng.random()).collect(),
            2 => bytes[rng.random_range(0..=span.end)..span.end].to_vec(),
            _ => SPLINTERS.choose(rng).unwrap().as_bytes().to_vec(),
        };
        bytes.splice(span, with);
    }
    bytes
}

/// Puts a value of another type somewhere, which keeps the JSON valid and so reaches further into a reader.
fn swap_a_value(value: &mut Value, rng: &mut StdRng) {
    let mut inner: Vec<_> = match value {
        Value::Array(items) => items.iter_mut().collect(),
        Value::Object(fields) => fields.values_mut().collect(),
        _ => Vec::new(),
    };
    if inner.is_empty() || rng.random_ratio(1, 8) {
        let others = [json!(null), json!(-1), json!(1e300), json!(""), json!("é"), json!([]), json!([{}]), json!({})];
        *value = others.choose(rng).unwrap().clone();
    } else {
        swap_a_value(inner.swap_remove(rng.random_range(0..inner.len())), rng);
    }
}

/// JSON allows numbers that no float can hold.
fn assert_valid(json: &str) {
    let error = serde_json::from_str::<Value>(json).err().map(|error| error.to_string());
    assert!(error.as_ref().is_none_or(|error| error.contains("number out of range")), "{json}: {error:?}");
}

struct NoCursors;

impl Cursors for NoCursors {
    fn stamp(&self, _: &str) -> Option<u64> {
        None
    }

    fn state(&self, _: &str) -> Option<&str> {
        None
    }
}

#[test]
fn mutated_logs_never_panic_and_give_valid_arguments() {
    let (parent, child) = family();
    let mut seeds = vec![[parent.lines, child.lines].concat(), vec![scored_case("1", json!({"r": 0.5}))]];
    for mut log in each_agent() {
        log.user("<system-reminder>x</system-reminder> use DB_PASSWORD=hunter2 é");
        log.shell("call_0", "curl -u kim:pw1 \"https://x\"");
        log.result("call_0", "Exit code: 1\nOutput:\n😀");
        seeds.push(log.lines().clone());
    }
    let steps = [Step { then: "Keep it", ..LIST }, REMOVE];
    seeds.extend(FORMATS.iter().map(|(_, write)| write("Tidy é", &steps)));
    let (sandbox, (rounds, mut rng)) = (Sandbox::new(), rounds(1500));
    for number in 0..rounds {
        let mut lines = seeds.choose(&mut rng).unwrap().clone();
        lines.iter_mut().filter(|_| number % 2 == 0).for_each(|line| swap_a_value(line, &mut rng));
        let text = lines.iter().map(|line| format!("{line}\n")).collect::<String>().into_bytes();
        let bytes = match number % 40 {
            1 => gzip(&text),
            3 => zstd(&text),
            5 => tar(&[("a", text)]),
            7 => zip(&[("a", text)], zip::CompressionMethod::Deflated),
            9 | 11 => format!("{:#}", json!(lines)).into_bytes(),
            _ => text,
        };
        sandbox
            .write(&format!("logs/{}", number % 500), if number % 4 == 0 { bytes } else { mutate(&bytes, &mut rng) });
        if number % 500 == 499 {
            let mut calls = Vec::new();
            let reading =
                Reading { inputs: vec![sandbox.path("logs").to_str().unwrap().to_owned()], ..Reading::default() };
            let mut keep = |mut batch: dryfire::capture::Batch| {
                calls.append(&mut batch.calls);
                Ok(())
            };
            read(reading.list().unwrap(), &NoCursors, &|_, _| {}, None, &mut keep).unwrap();
            assert!(calls.len() > 50, "the mutations leave too little to read");
            for call in calls {
                assert_valid(&call.step.arguments);
            }
        }
    }
}

#[test]
fn the_scanner_and_the_index_agree_with_serde_json_on_whatever_that_accepts() {
    fn agree(ours: Json<'_>, theirs: &Value) {
        assert_eq!(ours.string().as_deref(), theirs.as_str());
        assert_eq!(ours.number().filter(|_| !ours.is_string()), theirs.as_f64());
        assert_eq!(ours.items().count(), theirs.as_array().map_or(0, Vec::len));
        ours.items().zip(theirs.as_array().into_iter().flatten()).for_each(|(ours, theirs)| agree(ours, theirs));
        let [picked] = ours.fields(["k"]);
        assert_eq!(picked.is_present(), theirs.get("k").is_some());
        theirs.get("k").into_iter().for_each(|theirs| agree(picked, theirs));
    }
    let seed = r#"["a long text with \"quotes\", a \\ and \ud83d\ude00 é\n\\", {"j": [1], "k": ["\\\\\"", -2.5e3]}, true, ""]"#;
    let (rounds, mut rng) = rounds(20_000);
    for _ in 0..rounds {
        let bytes = mutate(seed.as_bytes(), &mut rng);
        let (text, document) = (utf8(&bytes), Document::first(&bytes));
        let indexed = document.as_ref().map(|(document, _)| document.root()).map_err(|fault| *fault);
        for ours in [Scanner::new(&text).value(), indexed] {
            match serde_json::from_slice::<Value>(&bytes) {
                Ok(theirs) => agree(ours.unwrap(), &theirs),
                Err(_) => drop(ours.map(Json::joined_text)),
            }
        }
    }
}

#[test]
fn any_text_can_be_redacted_and_kept() {
    let (rounds, mut rng) = rounds(10_000);
    for _ in 0..rounds {
        let text: String = (0..rng.random_range(0..14)).map(|_| *SPLINTERS.choose(&mut rng).unwrap()).collect();
        assert!(typed_words(&text).is_none_or(|words| !words.is_empty()), "{text:?}");
        let mut quoted = String::new();
        push_quoted(&mut quoted, &text);
        assert_eq!(quoted, json!(text).to_string());
        let string = Json::parse(&quoted).unwrap();
        assert!(string.text() == text && text.starts_with(&*string.opening(rng.random_range(0..80))), "{text:?}");
        assert!(redact(&text) == text || redact(&text).contains("REDACTED_"), "{text:?}");
        let padded = format!("{}{text}", "é".repeat(rng.random_range(130..150)));
        assert!(keep::opening(&padded).starts_with('é'));
        for arguments in [format!("[\"{text}\"]"), json!({"password": text, "x": text}).to_string(), text] {
            assert_valid(&keep::arguments(&arguments));
        }
    }
}
