//! The events of the OpenHands SDK.

use super::{Act, Run};
use crate::capture::Collector;
use crate::capture::documents::outcome::{opening, outcome};
use crate::model::Status;
use crate::wire::Json;

/// The `parent_id` of an event with which the user starts over.
pub const ROOT: &str = "__root__";

pub(super) fn event<'a>(event: Json<'a>, run: &mut Run, out: &mut Collector) -> Act<'a> {
    let (id, time) = (event.get("tool_call_id").text(), || event.get("timestamp").time());
    let (status, output) = match (event.get("kind").word(), event.get("source").word()) {
        ("ActionEvent", source) if source != "user" => {
            let call = event.get("tool_call");
            let arguments = call.get("function").or(call).get("arguments").or(event.get("action")).text_or_json();
            return Act::Call(run.call(&id, &event.get("tool_name").text(), &arguments, time(), out));
        }
        // Another agent's call, which is reported again at each change until it ends.
        ("ACPToolCallEvent", _) if let status @ ("completed" | "failed") = event.get("status").word() => {
            let tool = event.first(&["tool_kind", "title"]).text();
            let key = run.call(&id, &tool, &event.get("raw_input").text_or_json(), time(), out);
            run.result(&id, event.get("raw_output"), status == "failed", out);
            return Act::Call(key);
        }
        ("ObservationEvent", _) => observation(event.get("observation"), run, out),
        ("UserRejectObservation", _) => {
            let by_person = matches!(event.get("rejection_source").word(), "" | "user");
            (if by_person { Status::Refused } else { Status::Denied }, event.get("rejection_reason"))
        }
        ("AgentErrorEvent", _) => (Status::Error, event.get("error")),
        (kind, source) => {
            other(event, kind, source, run, out);
            return Act::Nothing;
        }
    };
    Act::Result { id, status, output }
}

fn observation<'a>(observation: Json<'a>, run: &mut Run, out: &Collector) -> (Status, Json<'a>) {
    let [is_error, code, metadata] = observation.fields(["is_error", "exit_code", "metadata"]);
    let failed = is_error.is_true() || code.number().is_some_and(|code| code > 0.0);
    let output = observation.first(&["content", "output"]);
    run.now(Json::NULL, metadata.get("working_dir"), out);
    (outcome(&opening(output), failed).0, output)
}

fn other(event: Json, kind: &str, source: &str, run: &mut Run, out: &Collector) {
    match (kind, source) {
        // A sender is the agent that delegated to this one.
        ("MessageEvent", "user") if event.get("sender").is_blank() => run.user(event.at(&["llm_message", "content"])),
        ("MessageEvent", "agent") => run.assistant(event.at(&["llm_message", "content"])),
        ("ConversationStateUpdateEvent", _) if event.get("key").word() == "stats" => {
            let usage = event.at(&["value", "usage_to_metrics"]);
            run.now(usage.first(&["agent", "default"]).get("model_name"), Json::NULL, out);
        }
        _ => {}
    }
}
