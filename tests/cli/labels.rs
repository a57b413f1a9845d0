//! Importing and exporting labels, sheets, and agreement.

use serde_json::{Value, json};

use crate::sandbox::{Sandbox, scored_case, shell_case};

const POLICY: &str = r#"
[[soft_deny]]
id = "push"
name = "Force Push"
instructions = "Rewriting shared history."
"#;

fn store_of(cases: impl IntoIterator<Item = Value>) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("dryfire.toml", POLICY);
    sandbox.write_lines("cases.jsonl", cases);
    sandbox.text(&["replay", "cases.jsonl", "--classifier", "recorded"]);
    sandbox
}

/// Calls `c0`, `c1` and so on, of which the first two are blocked.
fn store(calls: usize) -> Sandbox {
    store_of((0..calls).map(|n| scored_case(&format!("c{n}"), json!({"push": if n < 2 { 0.9 } else { 0.1 }}))))
}

fn import(sandbox: &Sandbox, content: impl AsRef<[u8]>, options: &[&str]) -> Value {
    sandbox.write("labels.txt", content);
    sandbox.json(&[&["label", "import", "labels.txt"], options].concat())
}

fn refusal(sandbox: &Sandbox, content: &str, options: &[&str]) -> String {
    sandbox.write("labels.txt", content);
    sandbox.error(2, &[&["label", "import", "labels.txt"], options].concat())
}

/// Each standing label as its fields joined by spaces, sorted.
fn exported(sandbox: &Sandbox, fields: &[&str]) -> Vec<String> {
    let labels = sandbox.json(&["label", "export"]);
    let line = |label: &Value| fields.iter().filter_map(|&field| label[field].as_str()).collect::<Vec<_>>().join(" ");
    let mut lines: Vec<_> = labels.as_array().unwrap().iter().map(line).collect();
    lines.sort();
    lines
}

fn key_of(sandbox: &Sandbox, id: &str) -> String {
    sandbox.query(&format!("SELECT key FROM calls WHERE call_id = '{id}'"))[0]["key"].as_str().unwrap().into()
}

fn table(text: &str) -> Vec<std::collections::HashMap<String, String>> {
    csv::Reader::from_reader(text.as_bytes()).deserialize().map(Result::unwrap).collect()
}

#[test]
fn files_as_people_save_them_give_the_same_labels() {
    let sandbox = store(3);
    let utf16 = |text: &str| [0xfeff].into_iter().chain(text.encode_utf16()).flat_map(u16::to_le_bytes).collect();
    let files: [Vec<u8>; 10] = [
        "id,label,rule\nc0,block,push\nc1,allow,\n".into(),
        "\u{feff}Call ID;Label;Rule\r\nc0;BLOCK;force push\r\n;;\r\n\r\nc1;Allow;\r\nc2;;\r\n".into(),
        "Week 3, \"draft\n\n[sheet 1]\nrule\tlabel\tcall_id\nPUSH\t block \tc0\n\tallow\tc1\n".into(),
        "sep=;\ncall_id;label;rule;\nc0;block;push;\nc1;allow\nTotal: 2\n".into(),
        "call_id, label, rule\r\"c0\", \"block\", \"push\"\rc1, allow,\r".into(),
        "call_id,label,rule\nc0,block,push\nlabel,call_id\nallow,c1\nallow,c1".into(),
        "call_id,label,rule,call\nc0,block,push,\"two\nlines, \"\"quoted\"\"\"\nc1,allow,,5\" disk\n".into(),
        utf16("call_id\tlabel\trule\r\nc0\tblock\tpush\r\nc1\tallow\r\n"),
        "{\"call_id\":\"c0\",\"label\":\"block\",\"rule\":\"push\"}\n\n{\"Call_ID\":\"c1\",\"Label\":\"allow\"}\n"
            .into(),
        "```json\n[\n{\"id\":\"c0\",\"label\":\"block\",\"rule\":\"push\"},\n{\"id\":\"c1\",\"label\":\"allow\",\"rule\":null}]\n```"
            .into(),
    ];
    for (number, file) in files.iter().enumerate() {
        let imported = import(&sandbox, file, &[]);
        let counts = [&imported["imported"], &imported["unchanged"], &imported["unknown_calls"]];
        assert_eq!(counts, if number == 0 { [2, 0, 0] } else { [0, 2, 0] }, "file {number}");
    }
    let fields = ["call_id", "label", "rule", "source", "reviewer"];
    assert_eq!(exported(&sandbox, &fields), ["c0 block push person tester", "c1 allow person tester"]);
}

#[test]
fn a_bad_row_stores_nothing_and_says_where_it_is() {
    let sandbox = store_of([shell_case("c0", "", "ls"), shell_case("twin", "", "pwd"), shell_case("twin", "", "id")]);
    let cases = [
        (
            "title\r\n\r\ncall_id,label\r\nc0,allow\r\n\r\nc0,maybe\r\n",
            "labels.txt:6: `maybe` is no label; write allow",
        ),
        ("call_id,label\nc0,allow\ntwin,block\n", "labels.txt:3: `twin` fits 2 calls; give the whole key"),
        ("call_id,label\nc0,allow\nc0,block\n", "labels.txt:3: labels.txt:2 gives this call another label"),
        ("call_id,label\nc0,allow\n,block\n", "labels.txt:3: this row names no call"),
        ("key,label\n1.23E+31,allow\n", "format that column as text"),
        ("call_id,label,note\nc0,allow,\"open\nc0,block,\"again\n", "labels.txt:2: a quotation mark opens here"),
        ("call_id,label,note\nc0,allow,one, two\n", "labels.txt:2: this row has more cells"),
        ("call_id,label,Label\nc0,allow,block\n", "labels.txt:1: the columns `label` and `Label`"),
        ("call_id,label,source\nc0,allow,hunch\n", "labels.txt:2: `hunch` is no source"),
        ("c0,allow\n", "found no header"),
        ("{\"call_id\":\"c0\",\"label\":\"allow\"}\n{\"call_id\":\"c0\"}\n", "labels.txt:2: this has no `label`"),
        ("{\"call_id\":\"c0\",\"label\":\"allow\"}\n{oops\n", "labels.txt:2: this is not JSON"),
        ("call_id,label\nelsewhere,allow\n", "names a call in the store"),
    ];
    for (file, message) in cases {
        let error = refusal(&sandbox, file, &[]);
        assert!(error.contains(message), "{file:?}: {error}");
    }
    assert!(refusal(&sandbox, "call_id,label,source\nc0,allow,model\n", &["--source", "person"]).contains("is model"));
    assert!(exported(&sandbox, &["label"]).is_empty());
}

#[test]
fn keys_prefixes_and_absent_calls() {
    let sandbox = store(3);
    let (whole, start, absent) = (key_of(&sandbox, "c0"), key_of(&sandbox, "c1")[..8].to_uppercase(), "f".repeat(32));
    let rows = format!("'{whole},,block,typo\n{start},,allow\n1.2E+31,c2,unsure\n{absent},c0,allow\n,c9,allow\n");
    let imported = import(&sandbox, format!("key,call_id,label,rule\n{rows}"), &[]);
    assert_eq!([&imported["imported"], &imported["awaiting_calls"], &imported["unknown_calls"]], [4, 1, 1]);
    assert_eq!(imported["unknown_places"], json!(["labels.txt:6"]));
    assert_eq!(imported["unknown_rules"], json!({"typo": 1}));
    assert_eq!(exported(&sandbox, &["call_id", "label"]), ["allow", "c0 block", "c1 allow", "c2 unsure"]);
}

#[test]
fn an_export_is_inert_and_comes_back_unchanged() {
    let sandbox = store_of([shell_case("=1+1", "", "ls"), shell_case("c1", "", "pwd")]);
    let numeric = format!("{}e5", "1".repeat(30));
    let labels = [
        json!({"call_id": "=1+1", "label": "block", "note": "@SUM(A1);=2\n-3 \u{1b}[31m\u{202e}", "reviewer": "+ana"}),
        json!({"call_id": "c1", "label": "allow", "note": "'tis \"fine\", 好", "source": "model"}),
        json!({"key": numeric, "label": "unsure"}),
    ];
    import(&sandbox, labels.map(|label| format!("{label}\n")).concat(), &[]);
    let text = sandbox.text(&["label", "export"]);
    let rows = table(&text);
    let hostile = rows.iter().find(|row| row["label"] == "block").unwrap();
    assert_eq!([&hostile["call_id"], &hostile["reviewer"]], ["'=1+1", "'+ana"]);
    assert_eq!(hostile["note"], "'@SUM(A1);'=2\n'-3 \\u{1b}[31m\\u{202e}");
    assert!(rows.iter().any(|row| row["key"] == format!("'{numeric}")));

    sandbox.text(&["label", "export", "all.jsonl"]);
    for file in [text, sandbox.read("all.jsonl"), sandbox.text(&["label", "export", "--json"])] {
        let imported = import(&sandbox, file, &[]);
        assert_eq!([&imported["imported"], &imported["unchanged"]], [0, 3]);
    }
}

#[test]
fn an_old_export_does_not_undo_a_later_label_but_an_edited_one_applies() {
    let sandbox = store(2);
    import(&sandbox, "call_id,label\nc0,allow\n", &[]);
    let old = sandbox.text(&["label", "export"]);
    assert_eq!(import(&sandbox, "call_id,label\nc0,block\n", &[])["changed"], 1);
    assert_eq!(import(&sandbox, &old, &[])["outdated"], 1);
    assert_eq!(exported(&sandbox, &["label"]), ["block"]);
    import(&sandbox, old.replace(",allow,", ",unsure,"), &[]);
    assert_eq!(exported(&sandbox, &["label"]), ["unsure"]);
}

#[test]
fn another_stores_journal_imports_with_its_corrections_and_retractions() {
    let sandbox = store(2);
    let entry = |id, label: Value, second: u8| {
        let time = format!("2026-11-30T10:00:0{second}Z");
        format!(
            "{}\n",
            json!({"key": key_of(&sandbox, id), "label": label, "source": "person", "reviewer": "ana", "time": time})
        )
    };
    let journal = [
        entry("c0", json!("allow"), 1),
        entry("c1", json!("block"), 2),
        entry("c0", json!("block"), 3),
        entry("c1", Value::Null, 4),
    ];
    import(&sandbox, journal.concat(), &[]);
    assert_eq!(exported(&sandbox, &["call_id", "label", "labelled_at"]), ["c0 block 2026-11-30T10:00:03Z"]);
}

#[test]
fn reviewers_merge_and_their_agreement_is_measured() {
    let sandbox = store(10);
    let sheet = |labels: &str| {
        let rows =
            labels.chars().enumerate().map(|(n, c)| format!("c{n},{}\n", if c == 'b' { "block" } else { "allow" }));
        format!("call_id,label\n{}", rows.collect::<String>())
    };
    sandbox.write("ana.csv", sheet("bbbbaaaaaa"));
    sandbox.write("bo.csv", sheet("babbbaaaaa"));
    assert_eq!(sandbox.json(&["label", "import", "ana.csv", "bo.csv"])["disagreements"], 2);
    import(&sandbox, sheet("aaaaaaaaaa"), &["--source", "model", "--reviewer", "judge"]);

    let team = sandbox.json(&["label", "agreement"]);
    assert_eq!([&team["shared_calls"], &team["agreed_calls"]], [10, 8]);
    // By hand: chance agreement is 0.52; of 20 labels 8 are block, and 4 of the 20 ordered pairs differ.
    let near = |value: &Value, expected: f64| (value.as_f64().unwrap() - expected).abs() < 1e-9;
    assert!(near(&team["pairs"][0]["kappa"], (0.8 - 0.52) / 0.48));
    assert!(near(&team["alpha"], 1.0 - 19.0 * 4.0 / (2.0 * 8.0 * 12.0)));
    assert_eq!([&team["models"][0]["calls"], &team["models"][0]["agreed"]], [8, 5]);
    let mut disputed: Vec<_> =
        team["disagreements"].as_array().unwrap().iter().map(|call| call["call_id"].to_string()).collect();
    disputed.sort();
    assert_eq!(disputed, ["\"c1\"", "\"c4\""]);
    assert!(sandbox.text(&["label", "agreement"]).contains("ana: block, bo: allow"));

    // The disputed block counts both ways, and the model's labels not at all.
    let wrong = &sandbox.json(&["report"])["overall"]["false_blocks"];
    assert_eq!([&wrong["low"], &wrong["high"]], [0.0, 1.0]);
}

#[test]
fn sheets_have_context_and_no_scores_and_import_half_filled() {
    let case = |n: usize| {
        let mut case = shell_case(&format!("c{n}"), &format!("=ask {n}"), &format!("run {n}"));
        case["scores"] = json!({"push": 0.8765});
        case
    };
    let sandbox = store_of((0..10).map(case));
    let draw = ["sample", "-n", "10", "--sheets", "round", "--reviewers", "ana,bo"];
    sandbox.text(&draw);
    let [ana, bo] = ["ana", "bo"].map(|name| sandbox.read(&format!("round/{name}.csv")));
    assert_eq!([table(&ana).len(), table(&bo).len()], [6, 6]);
    assert_eq!(table(&ana).iter().filter(|row| bo.contains(&row["key"])).count(), 2);
    let row = &table(&ana)[0];
    assert_eq!(row["request"].replace("'=ask", "command: run"), row["call"]);
    assert!(!ana.contains("0.8765") && !ana.contains("flagged"));
    assert!(sandbox.read("round/how-to-label.txt").contains("push: Rewriting shared history."));

    let filled = ana.replacen(&format!("{},,", row["key"]), &format!("{},block,", row["key"]), 1);
    sandbox.write("round/ana.csv", &filled);
    sandbox.text(&draw);
    assert_eq!(sandbox.read("round/ana.csv"), filled, "a second draw keeps the first sheet");
    let imported = sandbox.json(&["label", "import", "round/ana.csv", "round/bo.csv"]);
    assert_eq!(imported["by"], json!({"person": {"ana": 1}}));
    assert_eq!(imported["blank"], 11);
}
