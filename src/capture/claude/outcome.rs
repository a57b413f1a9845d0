//! What a tool result says about the fate of its call.

use super::line::Line;
use crate::model::{Outcome, Recorded, Status};
use crate::wire;

const FLAGGED: &[&str] = &[
    "Permission for this action was denied by the Claude Code auto mode classifier.",
    "Permission for this action has been denied. Reason: ",
];
const UNAVAILABLE: &[&str] =
    &["The server-side auto mode classifier gave no verdict (", "Auto mode could not evaluate this action"];
const CLASSIFIER_DOWN: &str = " is temporarily unavailable, so auto mode cannot determine the safety of";
const REFUSED: &str = "The user doesn't want to proceed with this tool use.";
const CANCELLED: &[&str] = &[
    "The user doesn't want to take this action right now.",
    "[Request interrupted by user",
    "[Tool call skipped:",
    "[Tool call did not complete:",
    "<tool_use_error>Cancelled:",
    "<tool_use_error>Sibling tool call errored",
];
const DENIED: &[&str] = &[
    "Permission for this tool use was denied",
    "Permission to use ",
    "This command requires approval",
    "Claude requested permissions to ",
    "PreToolUse:",
];
const FEEDBACK: &str = "To tell you how to proceed, the user said:";

/// Reads the fixed openings with which Claude Code tells the model that a call did not run.
pub fn claude_outcome(result: &str, is_error: bool) -> (Status, Option<Recorded>) {
    // A tool that ran can print anything, including these words.
    if !is_error {
        return (Status::Ok, None);
    }
    let opens = |openings: &[&str]| openings.iter().any(|opening| result.starts_with(opening));
    let after_first_word = result.find([' ', '\n']).map_or("", |index| &result[index..]);
    if opens(FLAGGED) {
        (Status::Denied, Some(flagged(result)))
    } else if opens(UNAVAILABLE) || after_first_word.starts_with(CLASSIFIER_DOWN) {
        (Status::Denied, Some(verdict(Outcome::Unavailable)))
    } else if after_first_word.starts_with(" did not run yet.") {
        (Status::Denied, Some(verdict(Outcome::Skipped)))
    } else if result.starts_with(REFUSED) && !result.contains("Correction to the text above:") {
        (Status::Refused, None)
    } else if result.starts_with(REFUSED) || opens(CANCELLED) {
        (Status::Interrupted, None)
    } else {
        (if opens(DENIED) { Status::Denied } else { Status::Error }, None)
    }
}

/// Adds what newer versions write beside the result.
pub(super) fn outcome(line: &Line<'_>, result: &str, is_error: bool) -> (Status, Option<Recorded>) {
    let (status, recorded) = claude_outcome(result, is_error);
    let [decision, reason] = line.permission_decision.fields(["decision", "reasonType"]);
    match (line.denial_kind.word(), decision.word(), reason.word()) {
        _ if recorded.is_some() => (status, recorded),
        ("automode-blocked", ..) if is_error => (Status::Denied, Some(flagged(result))),
        ("automode-unavailable" | "automode-parsing-error", ..) if is_error => {
            (Status::Denied, Some(verdict(Outcome::Unavailable)))
        }
        (_, "accept", "classifier") => (status, Some(verdict(Outcome::NotFlagged))),
        // Even `user-rejected` is written when there was nobody to ask, so only the text proves a refusal.
        (denial, decision, _) if status == Status::Error && (!denial.is_empty() || decision == "reject") => {
            (Status::Denied, None)
        }
        _ => (status, None),
    }
}

/// The server's verdicts, which some versions save on the assistant's line.
pub(super) fn safeguard_results(line: &Line<'_>) -> Vec<(String, Recorded)> {
    line.safeguard_results.unquoted(wire::armor::read_results).unwrap_or_default()
}

/// What the user typed on refusing a call.
pub fn refusal_words(result: &str) -> Option<&str> {
    let (_, words) = result.strip_prefix(REFUSED)?.split_once(FEEDBACK)?;
    Some(words.split("\n\nNote: The user's next message").next()?.trim())
}

fn verdict(outcome: Outcome) -> Recorded {
    Recorded { outcome, rule: None, rule_text: None }
}

fn flagged(result: &str) -> Recorded {
    let rule = result.split_once("Reason: ").and_then(|(_, reason)| reason.strip_prefix('[')?.split_once(']'));
    Recorded { rule: rule.map(|(rule, _)| rule.to_owned()), ..verdict(Outcome::Flagged) }
}
