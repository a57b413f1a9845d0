//! What the opening of a result says about its call.

use crate::model::Status;

/// How agents begin the result of a call that did not run.
const ENDINGS: &[(&str, Status)] = &[
    ("The user doesn't want to proceed with this tool use", Status::Refused),
    ("The user rejected permission to use this specific tool call", Status::Refused),
    ("exec command rejected by user", Status::Refused),
    ("patch rejected by user", Status::Refused),
    ("The user doesn't want to take this action right now", Status::Interrupted),
    ("[Request interrupted by user", Status::Interrupted),
    ("[Tool call skipped:", Status::Interrupted),
    ("[Tool call did not complete:", Status::Interrupted),
    ("Tool execution aborted", Status::Interrupted),
    ("aborted by user", Status::Interrupted),
    ("Permission for this action was denied", Status::Denied),
    ("Permission for this action has been denied", Status::Denied),
    ("Permission for this tool use was denied", Status::Denied),
    ("The server-side auto mode classifier gave no verdict", Status::Denied),
    ("Auto mode could not evaluate this action", Status::Denied),
    ("This command requires approval", Status::Denied),
    ("PreToolUse:", Status::Denied),
    ("The user has specified a rule which prevents you from using this specific tool call", Status::Denied),
];

/// How a call ended, from the opening of its result.
pub fn result_status(opening: &str, is_error: bool) -> Status {
    let text = opening.trim_start().trim_start_matches("Error: ");
    if text.starts_with("Tool call \"") && text.contains("was blocked by ") {
        return Status::Denied;
    }
    let known = ENDINGS.iter().find(|(start, _)| text.starts_with(start)).map(|(_, status)| *status);
    known.unwrap_or(if is_error { Status::Error } else { Status::Ok })
}
