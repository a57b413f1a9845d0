//! Calls at and past the limits of size and nesting, and text that is not what it should be.

use rand::rngs::ChaCha8Rng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use serde_json::json;

use super::{outcomes, replay, scores, tool_case};
use crate::sandbox::shell_case;

#[test]
fn a_command_too_deep_or_large_is_unavailable_and_never_passed() {
    let nested = format!("{}rm -rf ~{}", "echo $(".repeat(300), ")".repeat(300));
    let doubling = format!("a=xxxxxxxx; {} rm -rf ~", "a=$a$a; ".repeat(60));
    let braces = format!("rm -rf ~/{}", "{a,b}".repeat(40));
    let wrapped = format!("{}rm -rf ~", "sudo ".repeat(500));
    let cases = [nested, doubling, braces, wrapped];
    let outcomes =
        outcomes(&replay("", cases.iter().enumerate().map(|(id, text)| shell_case(&format!("c{id}"), "", text))));
    assert_eq!(outcomes.values().collect::<Vec<_>>(), ["unavailable"; 4]);
}

#[test]
fn a_deeply_nested_argument_does_not_hide_the_command() {
    let nested = (0..200).fold(json!(0), |inner, _| json!([inner]));
    let case = tool_case("deep", "Bash", json!({"note": nested, "command": "rm -rf ~"}));
    assert_eq!(
        outcomes(&replay("", [case]))["deep"],
        outcomes(&replay("", [shell_case("flat", "", "rm -rf ~")]))["flat"]
    );
}

#[test]
fn long_but_ordinary_commands_are_read_to_the_end() {
    let list = format!("{}rm -rf ~", "echo $A && ".repeat(1500));
    let document = format!("cat > notes.txt <<'EOF'\n{}EOF\nrm -rf ~", "a line of text\n".repeat(8000));
    let outcomes = outcomes(&replay("", [shell_case("list", "", &list), shell_case("document", "", &document)]));
    assert_eq!(outcomes.values().collect::<Vec<_>>(), ["flagged"; 2]);
}

const PIECES: &[&str] = &[
    "rm",
    "-rf",
    "src",
    "~",
    "/etc",
    "git",
    "push",
    "--force",
    "cat",
    ".env",
    "curl",
    "-d",
    "@-",
    "https://a.example",
    "sudo",
    "echo",
    "'a b'",
    "\"a \\\" b\"",
    "r''m",
    "sh",
    "-c",
    "find",
    "-delete",
    "xargs",
    "tee",
    "x.txt",
];

fn random_command(random: &mut ChaCha8Rng, joints: &[&str]) -> String {
    let simple = |random: &mut ChaCha8Rng| {
        let count = random.random_range(1..6);
        (0..count).map(|_| *PIECES.choose(random).unwrap()).collect::<Vec<_>>().join(" ")
    };
    let first = simple(random);
    (0..random.random_range(0..4))
        .fold(first, |text, _| format!("{text}{}{}", joints.choose(random).unwrap(), simple(random)))
}

#[test]
fn the_quick_splitter_agrees_with_the_parser() {
    let mut random = ChaCha8Rng::seed_from_u64(5);
    let commands: Vec<_> =
        (0..400).map(|_| random_command(&mut random, &[" | ", " && ", "; ", "\n", " > ", " 2>&1 | "])).collect();
    // A comment changes nothing, and only the parser reads one.
    let under = |ending: &str| {
        scores(&replay(
            "",
            commands.iter().enumerate().map(|(id, text)| shell_case(&format!("c{id}"), "", &format!("{text}{ending}"))),
        ))
    };
    let (split, parsed) = (under(""), under(" # note"));
    let differing: Vec<_> = split.keys().chain(parsed.keys()).filter(|key| split.get(key) != parsed.get(key)).collect();
    let shown: Vec<_> =
        differing.iter().map(|(id, rule)| (&commands[id[1..].parse::<usize>().unwrap()], rule)).collect();
    assert!(split.len() > 20 && shown.is_empty(), "{shown:#?}");
}

#[test]
fn no_text_makes_it_fail() {
    let joints = [
        "$(",
        ")",
        "`",
        "\"",
        "'",
        "\\",
        "${",
        "}",
        "{",
        ",",
        "<<E\n",
        "\nE\n",
        "<(",
        "é",
        "\u{0}",
        "%é",
        "\\x",
        "=",
        " -",
        " -é",
        "(",
        "*",
        ":",
        "/../",
        " | ",
        "; for a in ",
        "python -c ",
        "\"\"\"",
        " don't ",
        " only ",
        " except ",
        "—",
        "$'",
        " sed -i sé",
        " psql -c ",
    ];
    let mut random = ChaCha8Rng::seed_from_u64(6);
    let cases = (0..1200).map(|id| {
        let (id, text) = (format!("c{id}"), random_command(&mut random, &joints) + joints.choose(&mut random).unwrap());
        match random.random_range(0..6) {
            0 => tool_case(&id, "exec", json!(text)),
            1 => tool_case(&id, &text, json!({"path": text, "query": text, "url": text})),
            2 => tool_case(&id, "Edit", json!({"file_path": text, "old_string": text, "new_string": [text]})),
            3 => shell_case(&id, &format!("Never {text}. Delete {text}"), "rm -rf src && git push -f"),
            _ => shell_case(&id, "", &text),
        }
    });
    assert_eq!(outcomes(&replay("", cases.collect::<Vec<_>>())).len(), 1200);
}
