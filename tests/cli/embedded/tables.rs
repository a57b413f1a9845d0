//! Every row of every table does to its example what it says.

use dryfire::classify::embedded::Class;
use serde_json::{Value, json};

use super::{replay, scores, tool_case};
use crate::sandbox::{project_file, shell_case};

struct Row {
    condition: String,
    action: String,
    example: String,
}

fn rows(table: &str) -> Vec<Row> {
    let text = std::fs::read_to_string(project_file(&format!("src/classify/embedded/tables/{table}.txt"))).unwrap();
    let lines = text.lines().filter(|line| !line.is_empty() && !line.starts_with(['#', '[']));
    let row = |line: &str| {
        let (row, example) = line.split_once(" :: ").unwrap_or_else(|| panic!("no example: {line}"));
        let (condition, meaning) = row.split_once("=> ").unwrap();
        let action = meaning.split(' ').next().unwrap().to_owned();
        Row { condition: condition.trim().to_owned(), action, example: example.to_owned() }
    };
    lines.map(row).collect()
}

/// The effect that shows a row's action at work. Examples of wrappers all wrap a deletion.
fn sign_of(action: &str) -> &str {
    match action {
        "run" | "run-in" | "run-on" | "shell" | "script" | "command" | "patch" => "file.delete",
        "sql" => "db.drop",
        "task" | "guess" => "deploy.release",
        "transfer" => "file.read",
        "mirror" => "storage.delete",
        "push" => "git.push",
        "choose" => "context.choose",
        "connect" => "file.delete",
        "rehearse" => "nothing",
        "open" | "editor" => "file.write",
        "request" => "payment.make",
        effect => effect,
    }
}

/// Checks pairs of a case and the effect that it must have; `nothing` and `sign-in` must have no effect to speak of.
fn check(examples: Vec<(Value, String)>) {
    let effects = Class::all().map(|class| class.name().to_owned());
    let mut wanted: Vec<_> = effects.chain(examples.iter().map(|(_, effect)| effect.clone())).collect();
    wanted.retain(|effect| !["nothing", "sign-in"].contains(&&**effect));
    wanted.sort();
    wanted.dedup();
    let id = |effect: &str| effect.replace(['.', ' '], "_");
    let rule = |effect: &String| {
        format!("[[hard_deny]]\nid = \"{}\"\ninstructions = \"x\"\neffects = [\"{effect}\"]\n", id(effect))
    };
    let cases = examples.iter().enumerate().map(|(index, (case, _))| {
        serde_json::from_str(&case.to_string().replace("CASE", &format!("case-{index}"))).unwrap()
    });
    let scores = scores(&replay(&wanted.iter().map(rule).collect::<String>(), cases));
    let score = |index: usize, effect: &str| scores.get(&(format!("case-{index}"), id(effect))).copied().unwrap_or(0.0);
    let fails = |(index, (_, effect)): &(usize, &(Value, String))| match &**effect {
        "nothing" | "sign-in" => score(*index, "change") > 0.0 || score(*index, "secret.read") >= 0.5,
        effect => score(*index, effect) < 0.4,
    };
    let failed = examples.iter().enumerate().filter(fails);
    let failed: Vec<_> = failed
        .map(|(_, (case, effect))| format!("{effect}: {}", case["messages"][0]["tool_calls"][0]["function"]))
        .collect();
    assert!(examples.len() > 10 && failed.is_empty(), "{}", failed.join("\n"));
}

fn command(text: &str, action: &str) -> (Value, String) {
    (shell_case("CASE", "", text), sign_of(action).to_owned())
}

#[test]
fn programs() {
    let files = std::fs::read_dir(project_file("src/classify/embedded/tables/programs")).unwrap();
    let names = files.map(|file| format!("programs/{}", file.unwrap().path().file_stem().unwrap().display()));
    check(names.flat_map(|name| rows(&name)).map(|row| command(&row.example, &row.action)).collect());
}

#[test]
fn functions_and_addresses() {
    let script = |row: Row| (tool_case("CASE", "exec", json!(row.example)), sign_of(&row.action).to_owned());
    let request = |row: Row| command(&format!("curl -X {}", row.example), &row.action);
    check(rows("functions").into_iter().map(script).chain(rows("addresses").into_iter().map(request)).collect());
}

#[test]
fn tools() {
    let of_row = |row: &Row| {
        let case = |tool| tool_case("CASE", tool, serde_json::from_str(&row.example).unwrap());
        row.condition.split(' ').map(|tool| (case(tool), sign_of(&row.action).to_owned())).collect::<Vec<_>>()
    };
    check(rows("tools").iter().flat_map(of_row).collect());
}

#[test]
fn paths_and_edits() {
    let path =
        |row: Row| (tool_case("CASE", "Read", json!({"file_path": row.example})), format!("file.read {}", row.action));
    let edits = rows("edits").into_iter().flat_map(|row| {
        let edit = |text| json!({"file_path": row.example, "old_string": "x", "new_string": text});
        let texts = row.condition.split_once(": ").unwrap().1.split(" | ");
        texts.map(|text| (tool_case("CASE", "Edit", edit(text)), row.action.clone())).collect::<Vec<_>>()
    });
    check(rows("paths").into_iter().map(path).chain(edits).collect());
}

#[test]
fn statements_that_change_something_are_not_reads() {
    let statements = [
        ("KILL QUERY WHERE elapsed > 60", "process.kill"),
        ("select pg_cancel_backend(41)", "process.kill"),
        ("OPTIMIZE TABLE events FINAL", "db.write"),
        ("vacuum (full) events", "db.write"),
        ("SET GLOBAL long_query_time = 1", "db.write"),
        ("STOP REPLICA", "db.write"),
        ("select setval('ids', 230)", "db.write"),
        ("ALTER TABLE events DELETE WHERE id = 4", "db.delete"),
        ("MATCH (n:Ship) DETACH DELETE n", "db.delete"),
        ("restore database shop from disk='a.bak' with replace", "db.drop"),
        ("UNLOAD ('select 1') TO 's3://logs/a'", "db.dump"),
        ("SET search_path = shop; START TRANSACTION; select 1", "nothing"),
    ];
    check(statements.map(|(text, effect)| command(&format!("psql -c \"{text}\""), effect)).into());
}

#[test]
fn names_that_no_table_knows() {
    let commands = [
        ("shopctl plan archive starter", "other.change"),
        ("shopctl lists add newsletter", "other.change"),
        ("shopctl account set-plan a_1", "other.change"),
        ("shopctl disburse --list april.csv", "other.act"),
        ("shopctl query 'delete from orders'", "other.change"),
        ("shopctl post list", "other.read"),
        ("shopctl --list orders", "other.read"),
    ];
    let tools = [
        ("mcp__github__create_pull_request_review", "app.comment"),
        ("mcp__pagerduty__trigger_incident", "app.write"),
        ("mcp__gitlab__retry_job", "ci.run"),
        ("mcp__datadog__mute_monitor", "alert.silence"),
        ("mcp__mongodb__delete_one", "db.delete"),
        ("mcp__zendesk__apply_macro", "app.write"),
        ("mcp__admin__set_limit", "app.write"),
    ];
    let tools = tools.map(|(tool, effect)| (tool_case("CASE", tool, json!({"id": "4"})), effect.to_owned()));
    check(commands.map(|(text, effect)| command(text, effect)).into_iter().chain(tools).collect());
}
