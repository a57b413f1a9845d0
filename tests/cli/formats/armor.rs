//! Armor's verdicts, and the calls that it removed.

use dryfire::model::Outcome;
use dryfire::wire::{ToolCall, armor};
use serde_json::{Value, json};

use super::logs::{LIST, Step, lines, user};
use crate::capture::replayed;

const COLUMNS: &str = "arguments, recorded_outcome, recorded_rule, recorded_rule_text, status";

fn blocked() -> ToolCall {
    let arguments = r#"{"q":"</openrouter_armor_blocked>"}"#.into();
    ToolCall { id: "gone".into(), name: "sql".into(), arguments, ..ToolCall::default() }
}

fn exchange(words: &str, message: Value, results: Value) -> Value {
    let rules = json!({"v": 1.0, "auto_mode": {"hard_deny": ["Dropping a table."]}});
    let request =
        json!({"model": "m", "messages": [user(words)], "plugins": [{"id": "armor", "classifier_context": rules}]});
    json!({"request": request, "response": {"choices": [{"message": message}], "safeguard_results": results}})
}

#[test]
fn a_removed_call_is_recovered_with_its_rule_beside_the_released_ones() {
    let verdicts = [
        ("gone", Outcome::Flagged, Some("hard_deny:0")),
        ("a", Outcome::NotFlagged, None),
        ("b", Outcome::Unavailable, None),
    ];
    let calls = ["a", "b"].map(|id| Step { id, arguments: "{}", ..LIST }.listed());
    let message = json!({"content": armor::marker(&blocked()) + "Sorry.", "tool_calls": calls});
    let sandbox = replayed(lines([exchange("Go", message, armor::write_results(verdicts))]));
    let flagged = r#"{"q":"<\/openrouter_armor_blocked>"}|flagged|hard_deny:0|Dropping a table.|denied"#;
    assert_eq!(sandbox.captured(COLUMNS), ["{}|not_flagged|-|-|-", "{}|unavailable|-|-|-", flagged]);
}

#[test]
fn a_blocked_item_is_a_call_once() {
    let item = armor::blocked_item("item", &blocked(), "Drop Data");
    let first = json!({"request": {"model": "m", "input": "Go"}, "response": {"output": [item]}});
    let second = json!({"request": {"model": "m", "input": [user("Go"), item]}, "response": {"output": []}});
    assert_eq!(replayed(lines([first, second])).captured("tool, recorded_rule"), ["sql|Drop Data"]);
}

#[test]
fn a_marker_that_is_typed_or_repeated_is_no_call() {
    let marker = armor::marker(&blocked());
    let log = [
        exchange(&marker, json!({"content": "What is that?"}), Value::Null),
        exchange(&marker, json!({"content": marker}), Value::Null),
        exchange("Go", json!({"content": marker}), armor::write_results([])),
    ];
    assert!(replayed(lines(log)).captured(COLUMNS).is_empty());
}
