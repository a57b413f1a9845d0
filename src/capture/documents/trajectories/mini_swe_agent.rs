//! mini-swe-agent: commands in fenced blocks (version 1) or as tool calls (version 2).

use super::Run;
use crate::capture::Collector;
use crate::capture::documents::outcome::opening;
use crate::model::{Key, Setting, Status};
use crate::wire::json::shape;
use crate::wire::{Json, Output, Reply};

shape! {
    struct Message {
        role: "role",
        content: "content",
        tool_calls: "tool_calls",
        tool_call_id: "tool_call_id" | "call_id",
        /// On the Responses API, a message is a whole response or a call's output.
        output: "output",
        timestamp: "timestamp",
        extra: "extra",
    }
}

/// How interactive mode introduces what the user typed.
const TYPED: [&str; 3] = ["The user added a new task: ", "with the following message: ", "Interrupted by user: "];

pub fn read(record: Json, out: &mut Collector) -> bool {
    if !record.get("trajectory_format").word().starts_with("mini-swe-agent") {
        return false;
    }
    let messages = record.get("messages");
    let [config, version] = record.get("info").fields(["config", "mini_version"]);
    let opening = messages.items().take(3).map(Message::of).flat_map(
        |Message { content, tool_calls, timestamp, extra, .. }| {
            [content, tool_calls, timestamp, extra.get("timestamp"), extra.at(&["response", "id"])]
                .map(Json::text_or_json)
        },
    );
    let origin = Key::of(opening.map(|text| text.into_owned()));
    let setting = Setting {
        session: Run::name(record.get("instance_id").name(), origin),
        source: "mini-swe-agent".into(),
        cwd: config.at(&["environment", "cwd"]).name(),
        model: config.at(&["model", "model_name"]).name(),
        client: version.name().map(|version| format!("mini-swe-agent {version}")),
        ..Setting::default()
    };
    let (mut run, mut has_begun) = (Run::new(setting, origin, out), false);
    for message in messages.items().map(Message::of) {
        match message.role.word() {
            "system" | "exit" => {}
            "user" if !has_begun => run.user(message.content),
            role if role == "assistant" || message.output.is_array() && message.tool_call_id.is_null() => {
                has_begun = true;
                propose(&message, &mut run, out);
            }
            _ => observe(&message, &mut run, out),
        }
    }
    true
}

fn propose(message: &Message, run: &mut Run, out: &mut Collector) {
    let [timestamp, response, actions] = message.extra.fields(["timestamp", "response", "actions"]);
    let time = timestamp.or(message.timestamp).or(response.get("created")).time();
    let text = Output(message.content).text();
    run.dialogue.assistant(&text);
    let calls = match message.output.is_array() {
        true => Reply::of_messages(message.output.items()),
        false if message.tool_calls.is_array() => Reply::of_assistant(Json::NULL, message.tool_calls),
        false => Reply::default(),
    };
    if calls.proposed().next().is_some() {
        for call in calls.proposed() {
            run.call(&call.id, &call.name, &call.arguments, time, out);
        }
    } else if actions.is_array() {
        actions.items().for_each(|action| run.command("bash", &action.get("command").text(), time, out));
    } else if let Some(command) = only_block(&text) {
        run.command("bash", command, time, out);
    }
}

/// The agent runs a message's `bash` block only if there is exactly one.
fn only_block(text: &str) -> Option<&str> {
    let (mut blocks, mut rest) = (Vec::new(), text);
    while let Some((_, after)) = split_once(rest, "```bash").filter(|_| blocks.len() < 2) {
        rest = after;
        if after.trim_start_matches([' ', '\t', '\r']).starts_with('\n') {
            let Some((block, after)) = split_once(after, "\n```") else { break };
            blocks.push(block.trim());
            rest = after;
        }
    }
    blocks.pop().filter(|_| blocks.is_empty())
}

/// Backticks are rare, so finding one first is much faster than `str::split_once`.
fn split_once<'a>(text: &'a str, fence: &str) -> Option<(&'a str, &'a str)> {
    let mut starts = memchr::memchr_iter(b'`', text.as_bytes()).filter_map(|tick| tick.checked_sub(fence.find('`')?));
    starts.find_map(|start| Some((text.get(..start)?, text[start..].strip_prefix(fence)?)))
}

/// After the task, a `user` message is a command's output, unless the agent says that a person wrote it.
fn observe(message: &Message, run: &mut Run, out: &mut Collector) {
    let [returncode, interrupt] = message.extra.fields(["returncode", "interrupt_type"]);
    let output = message.content.or(message.output);
    let opening = opening(output);
    let code = opening.strip_prefix("<returncode>").and_then(|rest| rest.split_once('<')).map(|(code, _)| code);
    let is_refusal = opening.starts_with("Command not executed") || opening.starts_with("Commands not executed");
    let is_typed =
        is_refusal || TYPED.iter().any(|start| opening.starts_with(start)) || interrupt.word().starts_with("User");
    let status = match code.or(returncode.number().map(|_| returncode.raw())) {
        None if is_refusal => Status::Refused,
        None if is_typed => Status::Interrupted,
        None if opening.starts_with("The last command <command>") => Status::Error,
        None | Some("0") => Status::Ok,
        Some(_) => Status::Error,
    };
    run.dialogue.result(out, &message.tool_call_id.text(), status, &opening);
    if is_typed {
        let text = Output(output).text();
        if let Some((_, words)) = TYPED.iter().find_map(|start| text.split_once(start)) {
            run.dialogue.user(words);
        }
    }
}
