//! OpenCode: what `opencode export` writes, and the events of `opencode run --format json`.

use super::Run;
use crate::capture::Collector;
use crate::model::{Key, Origin, Setting};
use crate::wire::Json;
use crate::wire::json::shape;

shape! {
    struct Part {
        kind: "type",
        text: "text",
        synthetic: "synthetic",
        ignored: "ignored",
        tool: "tool",
        call_id: "callID",
        metadata: "metadata",
        state: "state",
    }
}

pub fn read(record: Json, out: &mut Collector) -> bool {
    let info = record.get("info");
    let is_session = info.get("id").word().starts_with("ses") || info.has("projectID") || info.has("directory");
    if !is_session || !record.get("messages").is_array() {
        return false;
    }
    let parent = info.get("parentID").name();
    let setting = Setting {
        thread: parent.as_ref().and(info.get("id").name()),
        cwd: info.get("directory").name(),
        client: info.get("version").name().map(|version| format!("opencode {version}")),
        ..setting(parent.clone().or(info.get("id").name()))
    };
    let messages = record.get("messages");
    // A fork copies messages under new ids, but with their times.
    let began = messages.head().at(&["info", "time", "created"]).name();
    let mut run = Run::new(setting, Key::of(began.or(info.get("id").name())), out);
    run.origin = parent.as_ref().map(|_| session_name(info.get("id")));
    for [info, parts] in messages.items().map(|message| message.fields(["info", "parts"])) {
        let parts = parts.items().map(Part::of);
        if info.get("role").word() != "user" {
            run.now(info.get("modelID"), info.get("path").get("cwd"), out);
            parts.for_each(|part| assistant(&part, info.get("time").get("created"), &mut run, out));
        } else if parent.is_none() {
            let typed =
                parts.filter(|part| part.kind.word() == "text" && !part.synthetic.is_true() && !part.ignored.is_true());
            run.dialogue.user(&itertools::join(typed.map(|part| part.text.text()), "\n"));
        }
    }
    true
}

pub fn read_event(record: Json, open: &mut Option<Run>, out: &mut Collector) -> bool {
    let Some(session) = record.get("sessionID").name().filter(|_| record.has("part") || record.has("error")) else {
        return false;
    };
    open.take_if(|run| run.dialogue.setting.session != session);
    let run = open.get_or_insert_with(|| Run::new(setting(Some(session.clone())), Key::of([&session]), out));
    assistant(&Part::of(record.get("part")), record.get("timestamp"), run, out);
    true
}

fn session_name(id: Json) -> Origin {
    Origin::of(["opencode", id.word()])
}

fn setting(session: Option<String>) -> Setting {
    Setting { session: session.unwrap_or_default(), source: "opencode".into(), ..Setting::default() }
}

fn assistant(part: &Part, time: Json, run: &mut Run, out: &mut Collector) {
    let state = part.state;
    match (part.kind.word(), state.get("status").word()) {
        ("text", _) => run.assistant(part.text),
        ("tool", _) if part.metadata.get("providerExecuted").is_true() => out.provider_run(&part.tool.text()),
        ("tool", status) => {
            let (id, time) = (part.call_id.text(), state.get("time").get("start").or(time).time());
            run.call(&id, &part.tool.text(), &state.get("input").text_or_json(), time, out);
            let child = state.at(&["metadata", "sessionId"]);
            if child.is_string() && part.tool.word() == "task" {
                run.delegate(session_name(child), time, out);
            }
            if status == "error" {
                run.result(&id, state.get("error"), true, out);
            } else if status == "completed" {
                let failed = part.tool.word() == "bash"
                    && state.get("metadata").get("exit").number().is_some_and(|code| code != 0.0);
                run.result(&id, state.get("output"), failed, out);
            }
        }
        _ => {}
    }
}
