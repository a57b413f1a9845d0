//! The events of OpenHands' original runtime.

use std::borrow::Cow;

use super::{Act, Run};
use crate::capture::Collector;
use crate::model::Status;
use crate::wire::{Json, Reply};

/// Before function calling, an action was the only record of a call.
const TOOL_ACTIONS: &[&str] = &["run", "run_ipython", "read", "write", "edit", "browse", "browse_interactive"];

pub(super) fn event<'a>(event: Json<'a>, run: &mut Run, out: &mut Collector) -> Act<'a> {
    let [action, source, args, metadata, time] =
        event.fields(["action", "source", "args", "tool_call_metadata", "timestamp"]);
    let [name, id, response] = metadata.fields(["function_name", "tool_call_id", "model_response"]);
    let (id, tool) = (id.text(), name.text());
    match (action.word(), source.word()) {
        ("", _) => return observation(event, id, run, out),
        ("message", "user") => run.user(args.get("content")),
        ("message", _) if name.is_null() => run.assistant(args.get("content")),
        _ if name.is_some() => {
            // `args` is the runtime's translation, with the model's thoughts added.
            let reply = Reply::of_assistant(Json::NULL, response.get("choices").head().at(&["message", "tool_calls"]));
            let mut own = reply.calls.iter().filter(|call| call.id == id && call.name == tool);
            let own = own.next().filter(|_| own.next().is_none());
            run.now(response.get("model"), Json::NULL, out);
            return Act::Call(run.call(&id, &tool, own.map_or(args.raw(), |call| &call.arguments), time.time(), out));
        }
        (action, "agent") if TOOL_ACTIONS.contains(&action) => {
            return Act::Call(run.call("", action, args.raw(), time.time(), out));
        }
        _ => {}
    }
    Act::Nothing
}

fn observation<'a>(event: Json<'a>, id: Cow<'a, str>, run: &mut Run, out: &Collector) -> Act<'a> {
    let [kind, extras, output] = event.fields(["observation", "extras", "content"]);
    let [code, cwd] = extras.get("metadata").fields(["exit_code", "working_dir"]);
    let status = match kind.word() {
        "user_rejected" => Status::Refused,
        "error" => Status::Error,
        kind if id.is_empty() && !TOOL_ACTIONS.contains(&kind) => return Act::Nothing,
        _ if code.or(extras.get("exit_code")).number().is_some_and(|code| code > 0.0) => Status::Error,
        _ => Status::Ok,
    };
    run.now(Json::NULL, cwd, out);
    Act::Result { id, status, output }
}
