//! The Agent Trajectory Interchange Format.

use std::sync::Arc;

use super::Run;
use crate::capture::Collector;
use crate::capture::links::split_path;
use crate::model::{Key, Origin, Setting, Turn};
use crate::wire::Json;

/// Subagents within subagents.
const DEEPEST: usize = 16;

struct Parent<'a> {
    setting: &'a Setting,
    /// The user's words when the subagent was started. Its own prompt is the parent's, not theirs.
    turn: Option<Arc<Turn>>,
    origin: Option<Origin>,
    depth: usize,
}

pub fn read(record: Json, out: &mut Collector) -> bool {
    let is_atif = record.get("schema_version").word().starts_with("ATIF") && record.has("steps");
    if is_atif {
        trajectory(record, None, out);
    }
    is_atif
}

fn trajectory(record: Json, parent: Option<Parent>, out: &mut Collector) {
    let steps = record.get("steps");
    let agent = record.get("agent");
    let own_id = record.first(&["trajectory_id", "session_id"]).name();
    let prompt = steps.items().find(|step| step.get("source").word() == "user").map(|step| step.get("message"));
    let names = [record.get("session_id"), record.get("trajectory_id"), agent.get("name"), prompt.unwrap_or_default()];
    let origin = Key::of(names.map(|name| name.text_or_json().into_owned()));
    let version = agent.get("version").name().filter(|version| !version.contains(char::is_whitespace));
    let setting = Setting {
        session: parent
            .as_ref()
            .map(|parent| parent.setting.session.clone())
            .or(record.get("session_id").name())
            .unwrap_or_else(|| Run::name(None, origin)),
        thread: parent.as_ref().map(|_| Run::name(own_id, origin)),
        source: "atif".into(),
        model: agent.get("model_name").name(),
        cwd: agent.get("extra").first(&["cwd", "cwds"]).one_or_many().next().and_then(Json::name),
        client: agent
            .get("name")
            .name()
            .map(|name| version.map_or(name.clone(), |version| format!("{name} {version}"))),
        ..Setting::default()
    };
    let mut run = Run::new(setting, origin, out);
    run.dialogue.turn = parent.as_ref().and_then(|parent| parent.turn.clone());
    run.origin = parent.as_ref().map_or_else(|| Some(Origin::of([out.file()])), |parent| parent.origin);
    let (mut started, mut first_turn) = (foldhash::HashMap::default(), None);
    let subagents = record.get("subagent_trajectories");
    for step in steps.items() {
        let is_sidechain = step.get("extra").get("is_sidechain").is_true();
        match step.get("source").word() {
            "user" if parent.is_none() && !is_sidechain => run.user(step.get("message")),
            "agent" if !step.get("is_copied_context").is_true() => act(step, &mut run, out),
            _ => {}
        }
        first_turn = first_turn.or(run.dialogue.turn.clone());
        for reference in results(step).flat_map(|result| result.get("subagent_trajectory_ref").items()) {
            let [id, path] = reference.fields(["trajectory_id", "trajectory_path"]);
            started.insert(id.word(), run.dialogue.turn.clone());
            if let Some(name) = path.name().map(|path| referred_to(&path, out)).filter(|name| Some(*name) != run.origin)
            {
                run.delegate(name, step.get("timestamp").time(), out);
            }
        }
    }
    let depth = parent.map_or(1, |parent| parent.depth + 1);
    for child in subagents.items() {
        if depth > DEEPEST {
            return out.skip(&format!("subagents are nested more than {DEEPEST} deep"));
        }
        let turn = started.get(child.get("trajectory_id").word()).unwrap_or(&first_turn).clone();
        trajectory(child, Some(Parent { setting: &run.dialogue.setting, turn, origin: run.origin, depth }), out);
    }
}

/// The name of the file that a reference means. An absolute path is of the machine where the agent ran.
fn referred_to(path: &str, out: &Collector) -> Origin {
    let is_absolute = path.starts_with('/') || path.contains(':');
    let path = if is_absolute { split_path(path).1 } else { path.trim_start_matches("./") };
    Origin::of([[split_path(out.file()).0, path].concat()])
}

fn results(step: Json) -> impl Iterator<Item = Json> {
    step.at(&["observation", "results"]).items()
}

fn act(step: Json, run: &mut Run, out: &mut Collector) {
    run.now(step.get("model_name"), Json::NULL, out);
    run.assistant(step.get("message"));
    let mut results: Vec<_> =
        results(step).map(|result| result.fields(["source_call_id", "content", "extra"])).collect();
    for call in step.get("tool_calls").items() {
        let [id, name, arguments] = call.fields(["tool_call_id", "function_name", "arguments"]);
        run.call(&id.text(), &name.text(), &arguments.text_or_json(), step.get("timestamp").time(), out);
        // A result that names no call belongs to the next one in order.
        let named = results.iter().position(|[source, ..]| *source == id);
        if let Some(at) = named.or_else(|| results.iter().position(|[source, ..]| source.is_null())) {
            let [_, content, extra] = results.remove(at);
            run.result(&id.text(), content, extra.get("is_error").is_true(), out);
        }
    }
    // Some agents report a result a step late.
    for [source, content, _] in results.into_iter().filter(|[source, ..]| !source.is_null()) {
        run.result(&source.text(), content, false, out);
    }
}
