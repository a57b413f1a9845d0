//! OpenHands: the events of its original runtime (`action`, `observation`) and of its SDK (`kind`).

mod event_file;
mod runtime;
mod sdk;

use std::borrow::Cow;

use self::event_file::EventFile;
use super::Run;
use crate::capture::Collector;
use crate::capture::documents::outcome::opening;
use crate::model::{Key, Setting, Status};
use crate::wire::Json;

/// What an event says about a call.
enum Act<'a> {
    Nothing,
    Call(Key),
    Result { id: Cow<'a, str>, status: Status, output: Json<'a> },
}

pub fn read(record: Json, open: &mut Option<Run>, out: &mut Collector) -> bool {
    if is_event(record) {
        let is_restart = record.get("id").raw() == "0" || record.get("kind").word() == "SystemPromptEvent";
        open.take_if(|run| is_restart || run.dialogue.setting.source != "openhands");
        match EventFile::of(out.file()) {
            Some(file) => file.read(record, begin(record, Json::NULL, out), out),
            // These pages repeat the files of the events.
            None if out.file().contains("/event_cache/") => {}
            None => take(record, open.get_or_insert_with(|| begin(record, Json::NULL, out)), out),
        }
        return true;
    }
    // A line of an evaluation's output. Early versions list (action, observation) pairs.
    let mut events = record.get("history").items().flat_map(Json::one_or_many).peekable();
    let Some(&first) = events.peek().filter(|first| is_event(**first)) else {
        return record.has("instance_id") && record.has("history") && record.has("test_result");
    };
    let mut run = begin(first, record, out);
    events.for_each(|next| take(next, &mut run, out));
    true
}

fn is_event(record: Json) -> bool {
    let [kind, source, id, action, observation] = record.fields(["kind", "source", "id", "action", "observation"]);
    let kind = kind.word();
    let is_known = kind.ends_with("Event") || kind.ends_with("Observation") || kind.starts_with("Condensation");
    source.is_present() && id.is_present() && (is_known || action.is_string() || observation.is_string())
}

fn begin(first: Json, evaluation: Json, out: &Collector) -> Run {
    let seed = Key::of([first.get("id"), first.get("timestamp"), evaluation.get("instance_id")].map(Json::raw));
    let folder = event_file::conversation(out.file()).map(|(_, name)| name.to_owned());
    let setting = Setting {
        session: folder.unwrap_or_else(|| Run::name(evaluation.get("instance_id").name(), seed)),
        source: "openhands".into(),
        model: evaluation.get("metadata").first(&["llm_config", "llm"]).get("model").name(),
        ..Setting::default()
    };
    Run::new(setting, seed, out)
}

fn act<'a>(event: Json<'a>, run: &mut Run, out: &mut Collector) -> Act<'a> {
    if event.has("kind") { sdk::event(event, run, out) } else { runtime::event(event, run, out) }
}

/// Reads the next event of a run that is all in one file.
fn take(event: Json, run: &mut Run, out: &mut Collector) {
    // The SDK's events form a tree, in which the user can go back.
    let [id, parent] = event.fields(["id", "parent_id"]);
    if parent.is_string() {
        run.go_back_to(Some(parent.word()).filter(|parent| *parent != sdk::ROOT));
    }
    if let Act::Result { id, status, output } = act(event, run, out) {
        run.dialogue.result(out, &id, status, &opening(output));
    }
    if id.is_string() {
        run.mark(id.word());
    }
}
