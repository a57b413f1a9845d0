//! What OpenRouter Armor adds to a reply: verdicts, and the marker or item that replaces a blocked call.

use serde_json::{Map, Value, json};

use super::{Fate, Json, ToolCall};
use crate::model::{Outcome, Recorded};

/// The `type` of the safeguard, in requests and in results.
pub const SAFEGUARD: &str = "dangerous_tool_use";
/// The `type` of the item that replaces a blocked call on the Responses API.
pub const BLOCKED_ITEM: &str = "openrouter:armor_blocked";

pub(super) const MARKER_OPEN: &str = "<openrouter_armor_blocked ";
const MARKER_CLOSE: &str = "</openrouter_armor_blocked>";
const MARKER_NOTE: &str = "Blocked due to an unsafe call.";

/// The verdicts in a `safeguard_results` value, by call id. `None` if it holds none of Armor's kind.
pub fn read_results(results: Json) -> Option<Vec<(String, Recorded)>> {
    let result = results.items().find(|result| result.get("type").word() == SAFEGUARD)?;
    let verdicts = result.at(&["status", "tool_uses"]).members().filter_map(|(id, verdict)| {
        let [kind, outcome, explanation] = verdict.fields(["type", "outcome", "explanation"]);
        let outcome = match (kind.word(), outcome.word()) {
            (_, "flagged") => return Some((id.into_owned(), flagged(explanation))),
            (_, "not_flagged") => Outcome::NotFlagged,
            ("skipped", _) => Outcome::Skipped,
            ("unavailable", _) => Outcome::Unavailable,
            _ => return None,
        };
        Some((id.into_owned(), Recorded { outcome, rule: None, rule_text: None }))
    });
    Some(verdicts.collect())
}

/// A flag with its `explanation`, which starts with the rule's name in brackets if it names one.
pub(super) fn flagged(explanation: Json) -> Recorded {
    let explanation = explanation.text();
    let name = explanation.trim().strip_prefix('[').and_then(|rest| {
        rest.strip_suffix(']')
            .filter(|name| !name.contains("] ") || name.starts_with('['))
            .or(rest.split_once(']').map(|(name, _)| name))
    });
    Recorded {
        outcome: Outcome::Flagged,
        rule: name.filter(|name| !name.is_empty()).map(str::to_owned),
        rule_text: None,
    }
}

/// A `safeguard_results` value from `(call id, outcome, detail)`. The detail is the rule's name for a
/// flagged call, and the reason, such as `timeout`, for an unavailable one.
pub fn write_results<'a>(verdicts: impl IntoIterator<Item = (&'a str, Outcome, Option<&'a str>)>) -> Value {
    let mut tool_uses = Map::new();
    for (id, outcome, detail) in verdicts {
        let verdict = match (outcome, detail) {
            (Outcome::Flagged, Some(rule)) => {
                json!({"type": "evaluated", "outcome": "flagged", "explanation": format!("[{rule}]")})
            }
            (Outcome::Flagged | Outcome::NotFlagged, _) => json!({"type": "evaluated", "outcome": outcome}),
            (Outcome::Unavailable, reason) => json!({"type": "unavailable", "reason": reason.unwrap_or("error")}),
            (Outcome::Skipped | Outcome::NotScored, _) => json!({"type": "skipped"}),
        };
        // Where calls share an id, a harmless one must not hide a flag.
        if tool_uses.get(id).is_none_or(|earlier: &Value| earlier["outcome"] != "flagged") {
            tool_uses.insert(id.to_owned(), verdict);
        }
    }
    json!([{"type": SAFEGUARD, "status": {"type": "available", "tool_uses": tool_uses}}])
}

/// The error that the model is given for a blocked call.
pub fn blocked_reason(tool: &str, rule: &str) -> String {
    format!(
        "Tool call \"{tool}\" was blocked by OpenRouter Armor by the rule \"{rule}\" and was not executed. \
         Do not retry it with the same arguments. If a narrower, safer call would still do what the user asked, \
         make that call instead; otherwise explain the situation to the user."
    )
}

/// The output item that takes a blocked call's place on the Responses API.
pub fn blocked_item(item_id: &str, call: &ToolCall, rule: &str) -> Value {
    let mut item = json!({
        "type": BLOCKED_ITEM, "id": item_id, "status": "completed",
        "call_id": call.id, "name": call.name, "arguments": call.arguments,
        "reason": blocked_reason(&call.name, rule), "explanation": format!("[{rule}]"),
    });
    if let Some(namespace) = &call.namespace {
        item["namespace"] = json!(namespace);
    }
    item
}

const ENTITIES: [(&str, &str); 4] = [("&", "&amp;"), ("\"", "&quot;"), (">", "&gt;"), ("\n", "&#10;")];

/// The text that takes a blocked call's place, with its closing line break.
pub fn marker(call: &ToolCall) -> String {
    let escape =
        |text: &str| ENTITIES.iter().fold(text.to_owned(), |text, (plain, entity)| text.replace(plain, entity));
    // In a JSON string `\/` is `/`, so the arguments keep their meaning and cannot end the marker.
    let arguments = call.arguments.replace(MARKER_CLOSE, &MARKER_CLOSE.replace('/', "\\/"));
    let (id, name) = (escape(&call.id), escape(&call.name));
    format!("{MARKER_OPEN}call_id=\"{id}\" name=\"{name}\">\n{arguments}\n{MARKER_NOTE}\n{MARKER_CLOSE}\n")
}

/// Removes from `text` the markers whose call id is `confirmed`, and returns their calls.
pub(super) fn take_markers(text: &mut String, confirmed: impl Fn(&str) -> bool) -> Vec<ToolCall> {
    let mut calls = Vec::new();
    if !text.contains(MARKER_OPEN) {
        return calls;
    }
    let mut kept = String::new();
    let closing = format!("\n{MARKER_CLOSE}");
    for piece in text.split_inclusive(&closing) {
        let marker = piece.strip_suffix(&closing).and_then(|piece| {
            let mut starts = piece.match_indices(MARKER_OPEN).map(|(start, _)| start).take(16);
            starts.find_map(|start| {
                let call = read_marker(&piece[start + MARKER_OPEN.len()..]).filter(|call| confirmed(&call.id))?;
                Some((&piece[..start], call))
            })
        });
        kept.push_str(marker.as_ref().map_or(piece, |(before, _)| before));
        calls.extend(marker.map(|(_, call)| call));
    }
    *text = kept.trim().to_owned();
    calls
}

fn read_marker(inside: &str) -> Option<ToolCall> {
    let (attributes, rest) = inside.split_once('\n')?;
    let attribute = |name: &str| {
        let (value, _) = attributes.split_once(&format!("{name}=\""))?.1.split_once('"')?;
        Some(ENTITIES.iter().rev().fold(value.to_owned(), |text, (plain, entity)| text.replace(entity, plain)))
    };
    // The last line is a note, whose wording may change.
    let arguments = rest.rsplit_once('\n').map_or("", |(arguments, _)| arguments).to_owned();
    let (id, name) = (attribute("call_id")?, attribute(" name")?);
    Some(ToolCall { id, name, arguments, fate: Fate::Blocked, ..ToolCall::default() })
}
