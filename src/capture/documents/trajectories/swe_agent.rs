//! SWE-agent: `history` has the conversation, and `trajectory` repeats its actions with their state.

use super::Run;
use crate::capture::Collector;
use crate::model::{Key, Setting};
use crate::wire::{Json, Reply};

pub fn read(record: Json, out: &mut Collector) -> bool {
    let attempts = record.get("attempts");
    if attempts.head().is_present() && attempts.items().all(|attempt| attempt.get("trajectory").is_array()) {
        attempts.items().for_each(|attempt| read_attempt(attempt, out));
    } else if record.get("trajectory").is_array() && (record.get("history").is_array() || record.has("environment")) {
        read_attempt(record, out);
    } else {
        return false;
    }
    true
}

fn read_attempt(record: Json, out: &mut Collector) {
    let steps = record.get("trajectory").items().collect::<Vec<_>>();
    let mut history = record.get("history").items().collect::<Vec<_>>();
    history.retain(|message| !message.get("is_demo").is_true());
    let opening = history.iter().take(3).map(|message| message.get("content"));
    let first_step = steps.iter().take(1).flat_map(|step| [step.get("response"), step.get("execution_time")]);
    let origin = Key::of(opening.chain(first_step).map(|json| json.text_or_json().into_owned()));
    let setting = Setting {
        session: Run::name(None, origin),
        source: "swe-agent".into(),
        model: record.get("replay_config").unquoted(|config| config.at(&["agent", "model", "name"]).name()),
        client: record.get("info").get("swe_agent_version").name().map(|version| format!("swe-agent {version}")),
        ..Setting::default()
    };
    let mut run = Run::new(setting, origin, out);
    let (mut states, mut has_begun) = (steps.iter().map(|step| step.get("state")), false);
    // A step's state is the one that its action left.
    let mut state = states.clone().next().unwrap_or_default();
    for &message in &history {
        match message.get("role").word() {
            "system" => {}
            "assistant" => {
                has_begun = true;
                state.unquoted(|state| run.now(Json::NULL, state.get("working_dir"), out));
                state = states.next().unwrap_or_default();
                propose(message, &mut run, out);
            }
            _ if !has_begun => run.user(message.get("content")),
            _ => {
                let id = message.get("tool_call_ids").items().next().unwrap_or(message.get("tool_call_id"));
                run.result(&id.text(), message.get("content"), false, out);
            }
        }
    }
    for &step in steps.iter().filter(|_| history.is_empty()) {
        propose(step, &mut run, out);
        run.result("", step.get("observation"), false, out);
    }
}

fn propose(message: Json, run: &mut Run, out: &mut Collector) {
    let reply = Reply::of_assistant(Json::NULL, message.get("tool_calls"));
    for call in &reply.calls {
        run.call(&call.id, &call.name, &call.arguments, None, out);
    }
    let action = message.get("action").text();
    if let Some(tool) = action.split_whitespace().next().filter(|_| reply.calls.is_empty()) {
        run.command(tool, action.trim(), None, out);
    }
}
