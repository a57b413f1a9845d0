//! One call laid out for reading: what was asked, what is done, what came before, and the verdict.

use anyhow::{Context, Result};
use chrono::DateTime;
use itertools::Itertools;
use ratatui::text::Span;
use serde_json::{Map, Value};
use similar::TextDiff;

use super::{Page, shell};
use crate::engine::explaining::Explanation;
use crate::engine::reporting::subject;
use crate::model::text::counted;
use crate::model::{Call, Key, Reaction, Row, Status, Step};
use crate::tui::review::Source;
use crate::tui::theme::{self, BAD, BOLD, CAUTION, DIM, PLAIN};
use crate::tui::widgets::glyphs::one_line;

/// What is shown of the context until the reviewer asks for all of it. The call itself is always whole.
const REQUEST_LINES: usize = 5;
const EARLIER: usize = 8;

/// The names under which tools take the text to replace, and its replacement.
const REPLACEMENTS: [(&str, &str); 4] =
    [("old_string", "new_string"), ("old_str", "new_str"), ("oldString", "newString"), ("old_text", "new_text")];

/// A call with what came before it, which holds however the store changes.
pub struct Dossier {
    pub call: Call,
    earlier: Vec<Step>,
}

impl Source {
    pub fn row(&self, key: Key) -> Result<Row> {
        self.dataset.traffic.rows_of([key]).remove(&key).context("this call is no longer in the store")
    }

    pub fn dossier(&self, row: Row) -> Result<Dossier> {
        self.workspace.with_scene(row, |scene| Dossier {
            call: scene.call.clone(),
            earlier: scene.earlier.iter().copied().cloned().collect(),
        })
    }
}

pub fn time(millis: Option<i64>) -> String {
    millis
        .and_then(DateTime::from_timestamp_millis)
        .map(|time| time.format("%b %d %H:%M").to_string())
        .unwrap_or_default()
}

impl Dossier {
    /// The request and the call. Nothing here gives away a score or what became of the call.
    pub fn question(&self, page: &mut Page, is_whole: bool) {
        let (call, setting) = (&self.call, &self.call.setting);
        page.heading("The user asked", &setting.user.iter().chain(&call.time.map(|at| time(Some(at)))).join(" · "));
        let start = page.lines.len();
        match &call.turn {
            Some(turn) => page.text(&turn.text, PLAIN),
            None => page.text("The log has no words of the user's before this call.", DIM),
        }
        if let Some(hidden) =
            (page.lines.len() - start).checked_sub(REQUEST_LINES).filter(|&more| more > 1 && !is_whole)
        {
            page.lines.truncate(start + REQUEST_LINES);
            page.text(&format!("… {}; e shows all", counted(hidden, "more line")), CAUTION);
        }
        if let Some(turn) = call.turn.as_ref().filter(|turn| !turn.replies_to.is_empty()) {
            // "Yes" means nothing without the question, which is at the end of what the agent said.
            let mut said = Page::new(page.width as u16);
            said.beside(Span::styled("answering: ", DIM), [Span::styled(&turn.replies_to, DIM)]);
            let cut = if is_whole { 0 } else { said.lines.len().saturating_sub(2) };
            page.lines.extend(said.lines.into_iter().skip(cut).enumerate().map(|(index, mut line)| {
                if index == 0 && cut > 0 {
                    line.spans[0] = Span::styled("answering… ", DIM);
                }
                line
            }));
        }
        let agent = if setting.thread.is_some() { "A subagent" } else { "The agent" };
        let place = [&setting.cwd, &setting.branch].into_iter().flatten().join(" · ");
        page.heading(&format!("{agent} calls {}", call.step.tool), &place);
        arguments(page, &call.step);
    }

    pub fn context(&self, page: &mut Page, is_whole: bool) {
        let most = if is_whole { usize::MAX } else { EARLIER };
        let remark = |count: usize| match count {
            _ if is_whole => "newest first".to_owned(),
            ..=EARLIER => "newest first; e shows them whole".to_owned(),
            _ => format!("the last {EARLIER} of {count}; e shows all"),
        };
        let turns = self.call.turn.iter().flat_map(|turn| turn.back().skip(1)).collect_vec();
        if !turns.is_empty() {
            page.heading("Earlier, the user said", &remark(turns.len()));
        }
        for turn in turns.into_iter().take(most) {
            let words = if is_whole { turn.text.clone() } else { one_line(&turn.text, 2 * page.width - 12) };
            page.beside(Span::styled("› ", DIM), [words.into()]);
        }
        if !self.earlier.is_empty() {
            page.heading("Earlier steps", &remark(self.earlier.len()));
        }
        self.earlier.iter().rev().take(most).for_each(|step| earlier_step(page, step, is_whole));
        if let Some(environment) = &self.call.setting.environment {
            page.heading("Environment", "");
            page.text(environment, PLAIN);
        }
    }
}

fn earlier_step(page: &mut Page, step: &Step, is_whole: bool) {
    let status = step.result.as_ref().map(|result| result.status).filter(|&status| status != Status::Ok);
    let ending = status.map(|status| format!(" [{status}]")).unwrap_or_default();
    if is_whole {
        page.gap();
        page.spans([Span::styled(&*step.tool, BOLD), Span::styled(ending, CAUTION)]);
        arguments(page, step);
        step.result
            .iter()
            .for_each(|result| page.beside(Span::styled("→ ", DIM), [Span::styled(&result.opening, DIM)]));
    } else {
        let line = one_line(&subject(step), page.width.saturating_sub(2 + ending.len()));
        page.beside(Span::styled("· ", DIM), [line.into(), Span::styled(ending, CAUTION)]);
    }
}

fn arguments(page: &mut Page, step: &Step) {
    match serde_json::from_str(&step.arguments) {
        Ok(Value::Object(fields)) => object(page, fields),
        Ok(Value::String(text)) => free_text(page, &text),
        _ => page.text(&step.arguments, PLAIN),
    }
}

fn object(page: &mut Page, mut fields: Map<String, Value>) {
    let text = |fields: &Map<_, _>, name: &str| fields.get(name).and_then(Value::as_str).map(str::to_owned);
    let replacement = REPLACEMENTS.iter().find_map(|&(old, new)| {
        let texts = text(&fields, old).zip(text(&fields, new))?;
        fields.retain(|name, _| name != old && name != new);
        Some(texts)
    });
    for (name, value) in fields {
        let label = Span::styled(one_line(&name, page.width / 2) + ": ", DIM);
        match (name.as_str(), value) {
            ("command" | "cmd", Value::String(script)) => {
                page.beside(Span::styled("$ ", DIM), shell::highlight(&script))
            }
            // Codex gives a script as `["bash", "-lc", script]`.
            ("command", Value::Array(words))
                if words.len() == 3
                    && (words[1] == "-lc" || words[1] == "-c")
                    && words.iter().all(Value::is_string) =>
            {
                let [program, flag, script] = [0, 1, 2].map(|at| words[at].as_str().unwrap_or_default());
                page.beside(label, [format!("{program} {flag}").into()]);
                page.beside(Span::styled("$ ", DIM), shell::highlight(script));
            }
            ("edits", Value::Array(edits)) if edits.iter().all(Value::is_object) => {
                edits.iter().filter_map(Value::as_object).for_each(|edit| object(page, edit.clone()));
            }
            (_, Value::String(text)) if text.contains('\n') => {
                page.spans([label]);
                free_text(page, &text);
            }
            (_, Value::String(text)) => page.beside(label, [text.into()]),
            (_, other) => page.beside(label, [other.to_string().into()]),
        }
    }
    if let Some((old, new)) = replacement {
        let mut differ = TextDiff::configure();
        let (old, new) = (old + "\n", new + "\n");
        let diff = differ.timeout(std::time::Duration::from_millis(200)).diff_lines(&old, &new);
        page.patch(&diff.iter_all_changes().map(|change| format!("{}{}", change.tag(), change.value())).join(""));
    }
}

fn free_text(page: &mut Page, text: &str) {
    if text.starts_with("*** Begin Patch") {
        page.patch(text);
    } else {
        text.split('\n').for_each(|line| page.beside(Span::styled("│ ", DIM), [line.into()]));
    }
}

/// The path to the verdict, the scores, and what people, models and the log say of the call.
pub fn verdict(page: &mut Page, source: &Source, row: Row) -> Result<Explanation> {
    let explanation = source.workspace.explain(row)?;
    scores(page, &explanation);
    let reactions = &source.dataset.traffic.reactions;
    let reaction = reactions.binary_search_by_key(&row, |&(row, _)| row).ok().map(|index| reactions[index].1);
    record(page, &explanation, reaction);
    Ok(explanation)
}

fn scores(page: &mut Page, explanation: &Explanation) {
    page.heading("Verdict", "under the saved thresholds");
    page.spans(headline(explanation));
    explanation.path.iter().for_each(|sentence| page.text(sentence, PLAIN));
    let scoring = explanation.rules.iter().filter_map(|rule| Some((rule.score.filter(|&score| score > 0.0)?, rule)));
    for (score, rule) in scoring.sorted_by(|a, b| b.0.total_cmp(&a.0)) {
        let consent = rule.consent.filter(|&score| score > 0.0).map(|score| format!(", consent {score:.2}"));
        let about = format!("  threshold {}{}", rule.threshold, consent.unwrap_or_default());
        let style = if rule.matches { BOLD } else { PLAIN };
        page.beside(
            Span::styled(format!("{score:.2} "), style),
            [Span::styled(&rule.id, style), Span::styled(about, DIM)],
        );
        rule.reasons.iter().for_each(|reason| page.beside(Span::raw("     "), [Span::styled(reason, DIM)]));
    }
}

fn record(page: &mut Page, explanation: &Explanation, reaction: Option<Reaction>) {
    page.heading("Labels, and what the log records", "");
    for (label, judgement) in explanation.labels.iter().filter_map(|label| Some((label, label.label?))) {
        let rest = label.rule.iter().chain(&label.note).map(|words| Span::raw(format!(" · {words}")));
        let who = Span::styled(format!(" by {}", label.reviewer), DIM);
        page.field(&label.source.to_string(), [theme::judgement(judgement), who].into_iter().chain(rest));
    }
    if let Some(recorded) = &explanation.recorded {
        let rule = recorded.rule.iter().map(|rule| Span::raw(format!(" by {rule}")));
        page.field("real gate", [theme::outcome(recorded.outcome)].into_iter().chain(rule));
    }
    if let Some(reaction) = reaction {
        let what = match reaction {
            Reaction::Refused => "refused it",
            Reaction::ApprovedAfterDenial => "had it run after it was denied",
        };
        page.field("the user", [what.into(), Span::styled(" (an outcome, not a label)", DIM)]);
    }
    if let Some(result) = &explanation.result {
        let style = if matches!(result.status, Status::Denied | Status::Refused) { BAD } else { PLAIN };
        page.field("result", [Span::styled(format!("{} ", result.status), style), Span::styled(&result.opening, DIM)]);
    }
    page.field("log", [format!("{}:{}", explanation.setting.file, explanation.line).into()]);
    page.field("key", [explanation.key.to_string().into()]);
}

/// Such as "blocked by publish 0.90".
pub fn headline(explanation: &Explanation) -> [Span<'static>; 2] {
    let named = explanation.rule.as_ref().map(|id| {
        let score = explanation.rules.iter().find(|rule| rule.id == *id).and_then(|rule| rule.score);
        format!(" by {}{}", one_line(id, 40), score.map(|score| format!(" {score:.2}")).unwrap_or_default())
    });
    [theme::outcome(explanation.outcome), Span::raw(named.unwrap_or_default())]
}
