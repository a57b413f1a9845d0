//! What `init` wrote, and what an export holds and leaves out.

use itertools::Itertools;

use super::page::{Page, Table, Tone};
use super::phrases::figure;
use crate::classify::Kind;
use crate::engine::exporting::{ExportFigures, Exported, Exporting, Target};
use crate::engine::initialising::Initialised;
use crate::model::text::{counted, thousands};
use crate::policy::Mode;

pub fn initialised(done: &Initialised) -> String {
    let (mut page, file) = (Page::default(), done.file.display());
    let builtin = counted(done.builtin_rules, "built-in rule");
    page.heading(match &done.from {
        None => format!("Added {builtin} to {file}"),
        Some(from) if done.builtin_rules > 0 => {
            format!("Wrote {file} from {from}: {} and {builtin}", counted(done.rules, "rule"))
        }
        Some(from) => format!("Wrote {file} from {from}: {}", counted(done.rules, "rule")),
    });
    if !done.missing_defaults.is_empty() {
        let tiers = done.missing_defaults.iter().join(", ");
        let text = format!(
            "It asks for built-in {tiers} rules, whose text is not here, so counts will be incomplete. To read it from Claude Code:"
        );
        page.advice(Tone::Warning, text, Some("dryfire init --read-defaults".into()));
    }
    page.commands([("dryfire replay".into(), "see what it would block".into())]);
    page.text()
}

pub fn exported(exported: &Exported, request: &Exporting) -> String {
    let mut page = Page::default();
    let mode = match request.mode {
        Mode::Audit => "audit: it blocks nothing, even in place of an entry that did; add --mode enforce for that",
        Mode::Enforce => "enforce",
    };
    let mode = (request.target != Target::ClaudeCode).then(|| ("Mode", mode.to_owned()));
    page.facts(
        [("Policy", exported.source.to_string())]
            .into_iter()
            .chain(mode)
            .chain(exported.figures.iter().flat_map(figures)),
    );
    if !exported.left_out.is_empty() {
        let rules = counted(exported.left_out.len(), "rule");
        page.note(Tone::Warning, format!("Armor cannot audit one rule while it enforces another, so this leaves out {rules}; --all-rules keeps them."));
        page.table(Table::new(
            &["Left out", "Why"],
            exported.left_out.iter().map(|(id, why)| vec![id.clone(), why.clone()]),
        ));
    }
    exported.notes.iter().for_each(|note| page.note(Tone::Warning, note));
    page.text()
}

fn figures(figures: &ExportFigures) -> [(&'static str, String); 4] {
    let ExportFigures { classifier, judged, errors } = figures;
    let is_other = matches!(classifier.kind, Kind::Embedded | Kind::Server);
    [
        (
            "Figures",
            format!("for what this contains, by {classifier}{}", if is_other { "; Armor's will differ" } else { "" }),
        ),
        ("Blocked", format!("{} of {}", thousands(errors.blocked), counted(*judged, "judged call"))),
        ("False blocks", figure(errors.false_blocks)),
        ("Misses", figure(errors.misses)),
    ]
}
