//! What a tool's output says about its call.

use std::borrow::Cow;

use crate::capture::claude_outcome;
use crate::capture::keep::OPENING_WINDOW;
use crate::model::{Recorded, Status};
use crate::wire::{Json, Output};

/// How agents other than Claude Code begin the result of a call that did not run.
const ENDINGS: &[(&str, Status)] = &[
    // OpenCode
    ("The user rejected permission to use this specific tool call", Status::Refused),
    ("The user has specified a rule which prevents you from using this specific tool call", Status::Denied),
    ("Tool execution aborted", Status::Interrupted),
    // Codex
    ("exec command rejected by user", Status::Refused),
    ("patch rejected by user", Status::Refused),
    ("aborted by user", Status::Interrupted),
];

/// As much of an output as is kept.
pub fn opening(output: Json<'_>) -> Cow<'_, str> {
    // Escapes make the JSON longer than its text.
    Output(output).opening(2 * OPENING_WINDOW)
}

/// How a call ended, and the verdict if the agent's own gate gave one.
pub fn outcome(opening: &str, is_error: bool) -> (Status, Option<Recorded>) {
    let text = opening.trim_start_matches("Error: ");
    if text.starts_with("Tool call \"") && text.contains("\" was blocked by OpenRouter Armor") {
        return (Status::Denied, None);
    }
    match ENDINGS.iter().find(|(start, _)| text.starts_with(start)) {
        Some((_, status)) => (*status, None),
        None => claude_outcome(opening, is_error),
    }
}
