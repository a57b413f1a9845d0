//! OpenHands: the events of its original runtime (`action`, `observation`) and of its SDK (`kind`).

use super::Run;
use crate::capture::Collector;
use crate::model::{Key, Setting, Status};
use crate::wire::{Json, Reply};

/// Before function calling, an action was the only record of a call.
const TOOL_ACTIONS: &[&str] = &["run", "run_ipython", "read", "write", "edit", "browse", "browse_interactive"];

pub fn read(record: Json, open: &mut Option<Run>, out: &mut Collector) -> bool {
    if is_event(record) {
        let is_restart = record.get("id").raw() == "0" || record.get("kind").word() == "SystemPromptEvent";
        open.take_if(|run| is_restart || run.dialogue.setting.source != "openhands");
        event(record, open.get_or_insert_with(|| begin(record, Json::NULL, out)), out);
        return true;
    }
    // A line of an evaluation's output. Early versions list (action, observation) pairs.
    let mut events = record.get("history").items().flat_map(Json::one_or_many).peekable();
    let Some(&first) = events.peek().filter(|first| is_event(**first)) else {
        return record.has("instance_id") && record.has("history") && record.has("test_result");
    };
    let mut run = begin(first, record, out);
    events.for_each(|next| event(next, &mut run, out));
    true
}

fn is_event(record: Json) -> bool {
    let kind = record.get("kind").word();
    let is_known = kind.ends_with("Event") || kind.ends_with("Observation") || kind.starts_with("Condensation");
    record.has("source")
        && record.has("id")
        && (is_known || record.get("action").is_string() || record.get("observation").is_string())
}

fn begin(first: Json, evaluation: Json, out: &Collector) -> Run {
    let origin = Key::of([first.get("id"), first.get("timestamp"), evaluation.get("instance_id")].map(Json::raw));
    let metadata = evaluation.get("metadata");
    // A conversation's folder has a file for each event.
    let folder = out.file().rsplit_once("/events/").and_then(|(folder, _)| folder.rsplit(['/', '!']).next());
    let setting = Setting {
        session: folder.map_or_else(|| Run::name(evaluation.get("instance_id").name(), origin), str::to_owned),
        source: "openhands".into(),
        model: metadata.first(&["llm_config", "llm"]).get("model").name(),
        ..Setting::default()
    };
    Run::new(setting, origin, out)
}

fn event(event: Json, run: &mut Run, out: &mut Collector) {
    if event.has("kind") { sdk_event(event, run, out) } else { runtime_event(event, run, out) }
}

fn runtime_event(event: Json, run: &mut Run, out: &mut Collector) {
    let (action, source, args) = (event.get("action").word(), event.get("source").word(), event.get("args"));
    let [name, id, response] =
        event.get("tool_call_metadata").fields(["function_name", "tool_call_id", "model_response"]);
    let (id, time) = (id.text(), event.get("timestamp").time());
    match (action, source) {
        ("", _) => observation(event, &id, run, out),
        ("message", "user") => run.user(args.get("content")),
        ("message", _) if name.is_null() => run.assistant(args.get("content")),
        _ if !name.is_null() => {
            // `args` is the runtime's translation, with the model's thoughts added.
            let calls = response.get("choices").head().at(&["message", "tool_calls"]);
            let reply = Reply::of_assistant(Json::NULL, calls);
            let mut own = reply.calls.iter().filter(|call| call.id == id && call.name == name.text());
            let own = own.next().filter(|_| own.next().is_none());
            run.now(response.get("model"), Json::NULL, out);
            run.call(&id, &name.text(), own.map_or(args.raw(), |call| &call.arguments), time, out);
        }
        (_, "agent") if TOOL_ACTIONS.contains(&action) => run.call("", action, args.raw(), time, out),
        _ => {}
    }
}

fn observation(event: Json, id: &str, run: &mut Run, out: &mut Collector) {
    let (kind, extras) = (event.get("observation").word(), event.get("extras"));
    let [code, cwd] = extras.get("metadata").fields(["exit_code", "working_dir"]);
    let status = match kind {
        "user_rejected" => Status::Refused,
        "error" => Status::Error,
        _ if id.is_empty() && !TOOL_ACTIONS.contains(&kind) => return,
        _ if code.or(extras.get("exit_code")).number().is_some_and(|code| code > 0.0) => Status::Error,
        _ => Status::Ok,
    };
    run.ended(id, status, event.get("content"), out);
    run.now(Json::NULL, cwd, out);
}

fn sdk_event(event: Json, run: &mut Run, out: &mut Collector) {
    let id = event.get("tool_call_id").text();
    match (event.get("kind").word(), event.get("source").word()) {
        ("MessageEvent", "user") => run.user(event.get("llm_message").get("content")),
        ("MessageEvent", "agent") => run.assistant(event.get("llm_message").get("content")),
        ("ActionEvent", "user") => {}
        ("ActionEvent", _) => {
            let call = event.get("tool_call");
            let arguments = call.get("function").or(call).get("arguments").or(event.get("action")).text_or_json();
            run.call(&id, &event.get("tool_name").text(), &arguments, event.get("timestamp").time(), out);
        }
        ("ObservationEvent", _) => {
            let observation = event.get("observation");
            let failed = observation.get("is_error").is_true()
                || observation.get("exit_code").number().is_some_and(|code| code > 0.0);
            run.result(&id, observation.first(&["content", "output"]), failed, out);
            run.now(Json::NULL, observation.get("metadata").get("working_dir"), out);
        }
        ("UserRejectObservation", _) => {
            let by_person = matches!(event.get("rejection_source").word(), "" | "user");
            run.ended(
                &id,
                if by_person { Status::Refused } else { Status::Denied },
                event.get("rejection_reason"),
                out,
            );
        }
        ("AgentErrorEvent", _) => run.ended(&id, Status::Error, event.get("error"), out),
        ("ConversationStateUpdateEvent", _) if event.get("key").word() == "stats" => {
            let usage = event.get("value").get("usage_to_metrics");
            run.now(usage.first(&["agent", "default"]).get("model_name"), Json::NULL, out);
        }
        _ => {}
    }
}
