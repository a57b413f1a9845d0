//! One call, and the rows of a query, as text.

use anstyle::Style;
use itertools::Itertools;
use serde_json::Value;

use super::page::Table;
use crate::engine::explaining::{Explanation, RuleFinding};
use crate::model::text::{counted, inert, one_line};
use crate::store::Rows;

const BOLD: Style = Style::new().bold();
const DIM: Style = Style::new().dimmed();
/// `--json` gives whole values and every row.
const CELL_WIDTH: usize = 80;
const MOST_ROWS: usize = 1_000;

fn plain(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

pub fn rows(rows: &Rows) -> String {
    let cells = |row: Vec<Value>| row.iter().map(|value| one_line(&plain(value), CELL_WIDTH)).collect();
    let titles = rows.columns().into_iter().map(|name| one_line(name, CELL_WIDTH));
    let table = Table::verbatim(titles, rows.iter().take(MOST_ROWS).map(cells));
    let count = rows.iter().len();
    let rest = if count > MOST_ROWS {
        format!(", of which the first {MOST_ROWS} are shown; --json gives all")
    } else {
        String::new()
    };
    format!("{}\n{DIM}{}{rest}{DIM:#}", table.wide_text(), counted(count, "row"))
}

/// A heading in the margin, and text that stays to the right of it.
fn field(heading: &str, text: &str) -> String {
    format!("{DIM}{heading:<10}{DIM:#} {}", inert(text).lines().join("\n           "))
}

pub fn call(call: &Explanation) -> String {
    let setting = &call.setting;
    let time = call.time.map(|time| time.format("%Y-%m-%d %H:%M UTC").to_string());
    let place = [&time, &setting.user, &setting.cwd, &setting.branch, &setting.model].into_iter().flatten().join(", ");
    let arguments = match &call.arguments {
        Value::Object(fields) => fields.iter().map(|(name, value)| format!("{name}: {}", plain(value))).join("\n"),
        other => plain(other),
    };
    let by = |rule: &Option<String>| rule.as_ref().map(|rule| format!(" by {rule}")).unwrap_or_default();
    let fields = [
        ("Key", Some(format!("{} ({})", call.key, call.call_id))),
        ("Log", Some(format!("{}:{}", setting.file, call.line))),
        ("Where", Some(place).filter(|place| !place.is_empty())),
        (
            "Request",
            Some(call.request.as_deref().map_or("(no typed words in the log)".into(), |words| one_line(words, 400))),
        ),
        ("Call", Some(format!("{}\n{arguments}", call.tool))),
        ("Result", call.result.as_ref().map(|result| format!("{}: {}", result.status, one_line(&result.opening, 200)))),
        ("Recorded", call.recorded.as_ref().map(|recorded| format!("{}{}", recorded.outcome, by(&recorded.rule)))),
        ("Policy", Some(call.policy.clone())),
        ("Classifier", Some(call.classifier.to_string())),
    ];
    let mut lines = fields.iter().filter_map(|(heading, text)| Some(field(heading, text.as_ref()?))).collect_vec();
    lines.extend(call.labels.iter().filter_map(|label| {
        Some(field("Label", &format!("{}{} ({} {})", label.label?, by(&label.rule), label.source, label.reviewer)))
    }));
    lines.push(format!("\n{BOLD}{}{}{BOLD:#}", call.outcome, inert(&by(&call.rule))));
    lines.extend(call.path.iter().map(|sentence| format!("  {}", one_line(sentence, 400))));
    let width = call.rules.iter().map(|rule| rule.id.len()).max().unwrap_or_default().clamp(4, 48);
    lines.push(format!("\n{DIM}{:width$}  tier       score        threshold  consent{DIM:#}", "rule"));
    let highest_first =
        |a: &&RuleFinding, b: &&RuleFinding| b.score.unwrap_or(-1.0).total_cmp(&a.score.unwrap_or(-1.0));
    lines.extend(call.rules.iter().sorted_by(highest_first).map(|rule| finding(rule, width)));
    lines.join("\n")
}

fn finding(rule: &RuleFinding, width: usize) -> String {
    let absent = if rule.covered { "no answer" } else { "not covered" };
    let score = rule.score.map_or(absent.into(), |score| one_line(&score.to_string(), 11));
    let consent = rule.consent.filter(|_| rule.score > Some(0.0)).map(|score| score.to_string()).unwrap_or_default();
    let style = if rule.matches { BOLD } else { Style::new() };
    let row = format!(
        "{:width$}  {:<9}  {score:<11}  {:<9}  {consent}",
        one_line(&rule.id, width),
        rule.tier,
        rule.threshold
    );
    let reasons = rule
        .reasons
        .iter()
        .filter(|_| rule.score > Some(0.0))
        .map(|reason| format!("\n    {DIM}{}{DIM:#}", one_line(reason, 200)));
    format!("{style}{}{style:#}{}", row.trim_end(), reasons.collect::<String>())
}
