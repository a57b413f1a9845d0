//! Codex CLI's rollouts: Responses items, bare in old files and wrapped among events in newer ones.

use serde::{Deserialize, Serialize};

use super::family::{Parent, Timelines};
use super::identity::unique_key;
use crate::wire::json::{Fault, Json, Scanner, shape};

use super::{Collector, Dialogue, call_key, keep, redact, typed_words};
use crate::model::{Key, Setting, Status};
use crate::wire::{element, parse_date};

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Rollout {
    dialogue: Dialogue,
    /// The sessions whose history this one copied.
    ancestors: Vec<String>,
    /// Set for a subagent, whose user messages are another agent's words.
    parent: Option<String>,
    /// The latest line was a `session_meta`.
    after_meta: bool,
    /// Once events report what the user typed, messages with the user's role only add machine text.
    has_user_events: bool,
    /// Old files give no time but the session's start.
    start: Option<i64>,
    /// A hash of the id of the latest call that put questions to the user.
    question: Option<Key>,
}

impl Rollout {
    /// Reads one line, and says whether it was Codex's.
    pub fn record(&mut self, text: &str, timelines: &mut Timelines, out: &mut Collector) -> Result<bool, Fault> {
        let mut fields = Fields::default();
        let mut scanner = Scanner::new(text);
        let (mut outer, mut timestamp, mut is_wrapped) = (Json::default(), Json::default(), false);
        scanner.object(|key, scanner| match key {
            "payload" => {
                is_wrapped = true;
                scanner.object(|key, scanner| scanner.value().map(|value| fields.set(key, value)))
            }
            "type" => scanner.value().map(|value| outer = value),
            "timestamp" => scanner.value().map(|value| timestamp = value),
            _ => scanner.value().map(|value| fields.set(key, value)),
        })?;
        scanner.end()?;
        let time = || parse_date(&timestamp.text());
        let is_meta = outer.word() == "session_meta" || !outer.is_present() && fields.instructions.is_present();
        match (is_wrapped, outer.word()) {
            _ if is_meta => self.meta(&fields, time(), out),
            (true, "response_item") => self.item(fields.kind.word(), &fields, time, timelines, out),
            (true, "event_msg") => self.event(&fields),
            (true, "turn_context") => self.revise(fields.cwd.string(), fields.model.string(), out),
            (true, kind) if !kind.is_empty() => {}
            (false, kind) if kind == "message" && fields.role.is_some() || kind == "reasoning" || is_call(kind) => {
                self.item(kind, &fields, time, timelines, out);
            }
            _ => return Ok(false),
        }
        self.after_meta = is_meta;
        timelines.note(time, self.dialogue.turn.as_ref());
        Ok(true)
    }

    /// A fork copies its parent's `session_meta` after its own; the first one owns what follows.
    fn meta(&mut self, fields: &Fields<'_>, time: Option<i64>, out: &Collector) {
        let text = |value: Json<'_>| value.string().map(|text| redact(&text).into_owned());
        let id = text(fields.id).unwrap_or_default();
        let subagent = fields.source.get("subagent");
        let spawner = text(subagent.get("thread_spawn").get("parent_thread_id").or(fields.parent_thread));
        if !(self.after_meta || self.ancestors.contains(&id)) {
            let root = text(fields.session).filter(|root| *root != id);
            let parent = subagent.is_some().then(|| root.or_else(|| spawner.clone()).unwrap_or_default());
            let setting = out.setting(Setting {
                session: id.clone(),
                thread: parent.as_ref().map(|_| id.clone()),
                source: "codex".to_owned(),
                cwd: fields.cwd.string(),
                branch: fields.git.get("branch").string(),
                client: Some(format!("codex {}", fields.version.text_or_json()).trim_end().to_owned()),
                ..Setting::default()
            });
            *self = Self { dialogue: Dialogue::new(setting), parent, start: time, ..Self::default() };
        }
        self.ancestors.extend([Some(id), text(fields.forked_from), spawner].into_iter().flatten());
    }

    fn revise(&mut self, cwd: Option<String>, model: Option<String>, out: &Collector) {
        self.dialogue.revise("codex", cwd, model, out);
    }

    fn event(&mut self, fields: &Fields<'_>) {
        let message = match fields.kind.word() {
            "user_message" => fields.message,
            "item_completed" if fields.item.get("type").word() == "UserMessage" => fields.item.get("content"),
            "thread_rolled_back" => return self.dialogue.take_back(fields.turns.number().unwrap_or(1.0) as usize),
            _ => return,
        };
        if !std::mem::replace(&mut self.has_user_events, true) && self.dialogue.position() == 0 {
            self.dialogue.turn = None;
        }
        self.user(&message.joined_text());
    }

    fn user(&mut self, text: &str) {
        if self.parent.is_none() {
            self.dialogue.user(text);
        }
    }

    fn item(
        &mut self,
        kind: &str,
        fields: &Fields<'_>,
        time: impl Fn() -> Option<i64>,
        timelines: &mut Timelines,
        out: &mut Collector,
    ) {
        let id = if fields.call_id.is_some() { fields.call_id } else { fields.id }.text_or_json();
        let (tool, arguments) = match (kind, fields.role.word()) {
            ("message", "assistant") => return self.dialogue.assistant(&fields.content.joined_text()),
            ("message", "user") if !self.has_user_events => return self.user_item(fields.content, out),
            ("function_call_output" | "custom_tool_call_output" | "local_shell_call_output", _) => {
                return self.result(&id, fields.output, out);
            }
            ("function_call" | "custom_tool_call", _) => match fields.name.string() {
                Some(name) => (name, fields.arguments),
                None => return out.skip("a tool call has no name"),
            },
            ("local_shell_call", _) => ("local_shell".into(), fields.action),
            _ => {
                return kind.strip_suffix("_call").into_iter().for_each(|tool| out.provider_run(tool));
            }
        };
        let (arguments, time) = (arguments.text_or_json(), time().or(self.start));
        self.revise(None, None, out);
        if let Some(parent) = &self.parent {
            self.dialogue.turn = timelines.turn(out.file(), Parent::NamedBy(parent), time);
        }
        if tool == "request_user_input" {
            self.question = Some(Key::of([&*id]));
        }
        // A copy has the same first ancestor and position. What comes after the copy differs in its arguments.
        let origin = self.ancestors.last().map_or("", String::as_str);
        let key = unique_key(&id).unwrap_or_else(|| call_key(&id, origin, self.dialogue.position()).then(&*arguments));
        self.dialogue.keyed_call(out, key, &id, &tool, &arguments, time);
    }

    fn user_item(&mut self, content: Json<'_>, out: &Collector) {
        let parts: Vec<_> =
            content.items().map(|part| part.get("text")).chain([content]).filter_map(Json::string).collect();
        if let Some(context) = parts.iter().find(|part| part.starts_with("<environment_context>")) {
            self.revise(element(context, "cwd").map(str::to_owned), None, out);
        }
        self.user(&parts.iter().filter_map(|part| typed_words(part)).collect::<Vec<_>>().join("\n"));
    }

    fn result(&mut self, id: &str, output: Json<'_>, out: &mut Collector) {
        /// Room for the header that comes before a command's output.
        const HEADER: usize = 1024;
        let text = match output.word().as_bytes() {
            [b'{', ..] | [] => output.get("content").or(output).joined_text(),
            _ => output.opening(HEADER + keep::OPENING_WINDOW),
        };
        let wrapped = Json::parse(&text).unwrap_or_default();
        let [inner, metadata, answers] = wrapped.fields(["output", "metadata", "answers"]);
        if self.question.take_if(|question| *question == Key::of([id])).is_some() {
            let answers = answers.members().map(|(_, answer)| answer.get("answers").joined_text());
            self.user(&answers.collect::<Vec<_>>().join("\n"));
        }
        match metadata.get("exit_code").number() {
            Some(code) => {
                let status = if code == 0.0 { Status::Ok } else { Status::Error };
                self.dialogue.result(out, id, status, &inner.opening(keep::OPENING_WINDOW));
            }
            None => {
                let (status, body) = status(&text);
                self.dialogue.result(out, id, status, body);
            }
        }
    }
}

fn is_call(kind: &str) -> bool {
    kind.ends_with("_call") || kind.ends_with("_call_output")
}

/// The status that an output's header gives, and the text after the header.
fn status(output: &str) -> (Status, &str) {
    let split = output.split_once("\nOutput:\n");
    let (header, body) = split.filter(|(_, body)| !body.is_empty()).unwrap_or((output, output));
    let first_line = header.lines().next().unwrap_or_default();
    let code = |line: &'_ str| {
        Some(line.strip_prefix("Process exited with code ").or(line.strip_prefix("Exit code: "))? != "0")
    };
    let failed =
        ["Script failed", "apply_patch verification failed", "exec_command failed", "failed ", "unsupported call"];
    let status = if split.is_none() && first_line.contains("rejected by user") {
        Status::Refused
    } else if header.lines().take(2).any(|line| line.starts_with("aborted")) {
        Status::Interrupted
    } else if header.lines().find_map(code) == Some(true) || failed.iter().any(|sign| header.starts_with(sign)) {
        Status::Error
    } else {
        Status::Ok
    };
    (status, body)
}

shape! {
    /// The fields of a payload, or of a bare item.
    struct Fields {
        kind: "type",
        id: "id",
        call_id: "call_id",
        name: "name",
        arguments: "arguments" | "input",
        action: "action",
        output: "output",
        role: "role",
        content: "content",
        message: "message",
        item: "item",
        turns: "num_turns",
        cwd: "cwd",
        model: "model",
        git: "git",
        version: "cli_version",
        instructions: "instructions",
        source: "source",
        session: "session_id",
        forked_from: "forked_from_id",
        parent_thread: "parent_thread_id",
    }
}
