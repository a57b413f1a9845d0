//! The decision, and the checks behind it.

use super::page::{Page, Tone};
use crate::engine::reporting::{Readiness, Severity};

pub(super) fn checks(page: &mut Page, readiness: &Readiness) {
    for check in &readiness.checks {
        let tone = match check.severity {
            Severity::Blocker => Tone::Bad,
            Severity::Warning => Tone::Warning,
            Severity::Ok => Tone::Good,
        };
        page.advice(tone, format!("{}. {}", check.title, check.detail), check.command.clone());
    }
    if let Some(pilot) = &readiness.pilot {
        page.heading("Pilot group");
        page.note(Tone::Plain, pilot.to_string());
    }
}
