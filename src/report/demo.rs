//! A tour of the main job, from the parts of the other reports.

use super::page::{Page, Tone};
use super::{figures, fixes, proposal};
use crate::engine::demo::Demo;

pub fn demo(demo: &Demo) -> String {
    let (mut page, setup) = (Page::default(), &demo.report.summary.setup);
    page.note(Tone::Quiet, "Six weeks of an invented team's agent logs, replayed. Every call is model-labelled.");
    page.facts(figures::facts(&demo.report));
    figures::overall(&mut page, &demo.report);
    proposal::changes(&mut page, &demo.proposal);
    fixes::groups(&mut page, &demo.causes, 1);
    page.heading("Next");
    page.commands([
        (setup.command("review"), "see it all in the terminal, and label some calls".to_owned()),
        (setup.command("report"), "every rule's figures".to_owned()),
        ("dryfire replay".to_owned(), "judge this machine's own agent logs".to_owned()),
    ]);
    page.text()
}
