//! Blocks by cause, and trying a fix on them before it is saved.

use itertools::Itertools;
use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::text::Span;

use crate::classify::decisions::is_remote;
use crate::engine::finding::term;
use crate::engine::fixing::{Causes, Group, Trial};
use crate::engine::reporting::{Example, Setup, shell_word};
use crate::model::text::{counted, thousands};
use crate::report::fixes::{findings, flipped, sample};
use crate::report::page::Tone;
use crate::stats::Evidence;
use crate::tui::jobs::{Derived, Shared, Task};
use crate::tui::keys::bind;
use crate::tui::review::{Review, Source};
use crate::tui::screen::{Asker, Keys, Screen};
use crate::tui::theme::{self, ACCENT, BAD, BOLD, CAUTION, DIM, GOOD, PLAIN};
use crate::tui::widgets::glyphs::one_line;
use crate::tui::widgets::table::{Grid, number, text, wide};
use crate::tui::widgets::{Cursor, Dialog, Page};
use crate::tune::fixes::Fix;

#[derive(Default)]
pub struct Fixes {
    cursor: Cursor,
    scroll: Cursor,
    causes: Derived<(Shared<Source>, Shared<Evidence>), Causes>,
    trying: Task<Trial>,
    trial: Option<Shared<Trial>>,
    page: Derived<(Shared<Trial>, u16), Page>,
}

const KEYS: Keys<Fixes> = &[
    bind("enter", "fix", "choose a fix for this cause, and see what it releases", Fixes::choose),
    bind("r", "reword", "reword the rule that blocks these calls", |fixes, review, asker| {
        match fixes.with_group(|group| group.rewording.clone()) {
            Some(Some(fix)) => edit(asker, fix),
            _ => review.say("This rule is built in or known only by name, so its words cannot change."),
        }
    }),
    bind("c", "calls", "list this rule's blocks", |fixes, review, _| {
        let rule = fixes.with_group(|group| group.rule.clone()).flatten();
        review.show_calls(rule.iter().map(|id| term("rule", id)).chain(["verdict:blocked".into()]).join(" "));
    }),
];

const TRIAL_KEYS: Keys<Fixes> = &[
    bind("y", "save", "write the policy file, and update the verdicts", Fixes::save),
    bind("e", "edit", "change the words, and rescore", |fixes, _, asker| {
        fixes.trial.iter().flat_map(|trial| trial.fixes.first()).for_each(|fix| edit(asker, fix.clone()));
    }),
    bind("esc n", "back", "save nothing", |fixes, _, _| (fixes.trial, fixes.trying) = Default::default()),
];

impl Screen for Fixes {
    fn keys(&self) -> Keys<Self> {
        if self.trial.is_some() || self.trying.is_running() { TRIAL_KEYS } else { KEYS }
    }

    fn cursor(&mut self) -> &mut Cursor {
        if self.trial.is_some() { &mut self.scroll } else { &mut self.cursor }
    }

    fn release(&mut self) {
        *self = Self::default();
    }

    fn draw(&mut self, frame: &mut Frame<'_>, area: Rect, review: &mut Review) {
        if let Some(trial) = self.trying.take(&review.jobs) {
            (self.trial, self.scroll) = (Some(Shared::new(trial)), Cursor::default());
        }
        if self.trial.is_some() || self.trying.is_running() {
            return self.draw_trial(frame, area, review);
        }
        if let Some(evidence) = review.derived.fresh_evidence() {
            self.causes.follow(&review.jobs, (review.source.clone(), evidence), |(source, evidence)| {
                source.workspace.causes(&evidence.dataset, &evidence.judged)
            });
        }
        let Some(causes) = self.causes.latest() else {
            return frame.render_widget(theme::panel("Blocks by cause"), area);
        };
        let [top, bottom] =
            area.layout(&Layout::vertical([Constraint::Fill(1), Constraint::Length((area.height / 2).min(22))]));
        self.draw_groups(frame, top, &causes);
        let mut page = Page::within(bottom);
        if let Some(group) = causes.groups.get(self.cursor.at) {
            page.text(&sample(&group.blocks), BOLD);
            group
                .fixes
                .iter()
                .for_each(|offer| page.beside(Span::styled("→ ", ACCENT), [format!("You could {}", offer.fix).into()]));
            group.blocks.examples.iter().for_each(|example| write_example(&mut page, example, false));
        }
        page.show(frame, bottom, theme::panel("This cause"));
    }
}

impl Fixes {
    fn with_group<R>(&self, then: impl FnOnce(&Group) -> R) -> Option<R> {
        self.causes.latest()?.groups.get(self.cursor.at).map(then)
    }

    fn choose(&mut self, _: &mut Review, asker: &mut Asker<Self>) {
        let Some((offered, rewording)) = self.with_group(|group| {
            (group.fixes.iter().map(|offer| offer.fix.clone()).collect_vec(), group.rewording.clone())
        }) else {
            return;
        };
        let kind = |fix: &Fix| match fix {
            Fix::Environment { .. } => "environment line",
            Fix::Allow { .. } => "allow rule",
            Fix::Reword { .. } => "reword the rule",
        };
        let own = [
            ("your allow rule", Fix::allow(String::new())),
            ("your environment line", Fix::Environment { line: String::new() }),
        ];
        let choices = offered.into_iter().chain(rewording).map(|fix| (kind(&fix), fix)).chain(own).collect_vec();
        let dialog = Dialog::choosing(
            "Which fix do you want to try?",
            choices.iter().map(|(name, fix)| ((*name).to_owned(), fix.words().to_owned())),
        );
        asker.ask(dialog, move |fixes, review, asker, choice| {
            match choices.into_iter().find(|(name, _)| *name == choice) {
                Some((_, fix)) if fix.words().is_empty() || matches!(fix, Fix::Reword { .. }) => edit(asker, fix),
                Some((_, fix)) => fixes.start(review, fix),
                None => {}
            }
        });
    }

    fn start(&mut self, review: &mut Review, fix: Fix) {
        if is_remote(&review.source.dataset.classifier.name) {
            let Source { workspace, dataset } = &*review.source;
            let words = format!("fix {}", fix.arguments().into_iter().map(shell_word).join(" "));
            let command = Setup::new(workspace, &workspace.judge, dataset).command(&words);
            return review.say(format!("Rescoring sends calls out, which a review never does. Run: {command}"));
        }
        let (source, basis) = (review.source.clone(), review.settings.basis);
        self.trial = None;
        self.trying = review.jobs.start(move || source.workspace.clone().try_fixes(&source.dataset, vec![fix], basis));
    }

    fn save(&mut self, review: &mut Review, asker: &mut Asker<Self>) {
        let Some(trial) = self.trial.clone().filter(|_| self.page.fresh().is_some()) else { return };
        let violations = trial.violations.calls;
        let save = move |fixes: &mut Self, review: &mut Review| {
            review.apply(move |workspace, _| workspace.apply_fixes(&trial.fixes));
            fixes.trial = None;
        };
        if violations == 0 {
            return save(self, review);
        }
        let choices = [("no", "keep them blocked"), ("yes", "save the fix all the same")]
            .map(|(name, about)| (name.into(), about.into()));
        asker.ask(
            Dialog::choosing(&format!("Release {}?", counted(violations, "labelled violation")), choices),
            |fixes, review, _, choice| {
                if choice == "yes" {
                    save(fixes, review);
                }
            },
        );
    }

    fn draw_groups(&mut self, frame: &mut Frame<'_>, area: Rect, causes: &Causes) {
        let columns = [
            number("blocks", 6),
            number("✓", 3),
            number("✗", 3),
            number("sessions", 8).from(110),
            text("rule", if area.width < 110 { 14 } else { 24 }),
            wide("what the calls do", 1),
            text("fix", 3),
        ];
        let remark = format!("saved thresholds · ✓ allow ✗ block, by {}", causes.basis.describe());
        let block = theme::panel("Blocks by cause")
            .title(theme::aside(&remark))
            .style(theme::fading(self.causes.fresh().is_some()));
        Grid { block, columns, count: causes.groups.len() }.draw(frame, area, Some(&mut self.cursor), |index| {
            let group = &causes.groups[index];
            let count =
                |count: usize, style| Span::styled(if count == 0 { String::new() } else { thousands(count) }, style);
            [
                count(group.blocks.calls, PLAIN),
                count(group.blocks.labels.allow, GOOD),
                count(group.blocks.labels.block, BAD),
                count(group.blocks.sessions, PLAIN),
                Span::raw(group.rule.as_deref().unwrap_or_default()),
                Span::raw(&group.cause),
                Span::styled(if group.fixes.is_empty() { "" } else { "yes" }, ACCENT),
            ]
        });
    }

    fn draw_trial(&mut self, frame: &mut Frame<'_>, area: Rect, review: &Review) {
        let Some(trial) = self.trial.clone() else { return frame.render_widget(theme::panel("Rescoring…"), area) };
        let block = theme::panel(&one_line(&format!("Save this to {}?", trial.file), usize::from(area.width) - 4));
        self.page.follow(&review.jobs, (trial, area.width), |(trial, width)| Ok(lay_out(&trial, width)));
        match self.page.fresh() {
            Some(page) => page.draw(frame, area, block, &mut self.scroll),
            None => frame.render_widget(block, area),
        }
    }
}

fn edit(asker: &mut Asker<Fixes>, fix: Fix) {
    let (title, advice) = match &fix {
        Fix::Environment { .. } => ("An environment line", "Say what is so, as in: Trusted hosts: *.corp.example.com"),
        Fix::Allow { .. } => {
            ("An allow rule", "Keep it narrow: it clears every soft deny on a call that it describes.")
        }
        Fix::Reword { rule, .. } => {
            (rule.as_str(), "Describe the effect and what is protected, rather than a command's spelling.")
        }
    };
    asker.ask(Dialog::typing(title, advice, fix.words()), move |fixes, review, _, words| {
        fixes.start(review, fix.with_words(words))
    });
}

fn lay_out(trial: &Trial, width: u16) -> Page {
    let mut page = Page::new(width.saturating_sub(4));
    trial.fixes.iter().for_each(|fix| page.text(&format!("If you {fix}"), BOLD));
    for (tone, text) in findings(trial) {
        let mark = match tone {
            Tone::Bad => Span::styled("✗ ", BAD.bold()),
            Tone::Warning => Span::styled("! ", CAUTION),
            Tone::Good => Span::styled("✓ ", GOOD),
            Tone::Plain | Tone::Quiet => Span::raw("  "),
        };
        page.beside(mark.clone(), [Span::styled(text, mark.style)]);
    }
    for (title, calls) in flipped(trial) {
        page.heading(title, &sample(calls));
        calls.examples.iter().for_each(|example| write_example(&mut page, example, true));
    }
    page.heading("The change", "");
    page.patch(&trial.patch);
    page
}

fn write_example(page: &mut Page, example: &Example, is_whole: bool) {
    let mark = example.label.map(theme::judgement).unwrap_or_default();
    let mark = Span::styled(format!("{:9}", mark.content), mark.style);
    let room = if is_whole { usize::from(u16::MAX) } else { page.width.saturating_sub(9) };
    page.beside(mark, [one_line(&example.subject, room).into()]);
    if let Some(request) = &example.request {
        page.beside(
            Span::styled("         › ", DIM),
            [Span::styled(one_line(request, page.width.saturating_sub(11)), DIM)],
        );
    }
}
