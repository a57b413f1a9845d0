//! Inspect evaluation logs: one JSON document, or a zip with a member for each sample.

use std::borrow::Cow;

use foldhash::{HashMap, HashSet};
use serde_json::Value;

use super::Run;
use crate::capture::Collector;
use crate::capture::documents::conversations::content_of;
use crate::model::{Key, Setting, Status};
use crate::wire::{Json, Output, Reply, ToolCall, arguments_json};

const REFERENCE: &str = "attachment://";

/// An archive's header, summaries and journal hold no calls, and are not foreign files either.
pub fn is_inspect_member(file: &str) -> bool {
    file.rsplit_once(".eval!").is_some_and(|(_, member)| !member.starts_with("samples/"))
}

pub fn read(record: Json, out: &mut Collector) -> bool {
    let eval = record.get("eval");
    if eval.has("task") {
        for (number, sample) in (1..).zip(record.get("samples").items()) {
            out.at(number);
            Sample::read(sample, eval, out);
        }
    } else if record.has("epoch") && record.has("id") && record.get("messages").is_array() {
        Sample::read(record, eval, out);
    } else {
        return false;
    }
    true
}

struct Sample<'a> {
    /// Long text is kept once, and referred to.
    attachments: HashMap<Cow<'a, str>, Json<'a>>,
    events: Json<'a>,
}

/// One answer of a model.
struct Answer<'a> {
    message: Json<'a>,
    model: Json<'a>,
    time: Option<i64>,
}

impl<'a> Sample<'a> {
    fn read(record: Json<'a>, eval: Json, out: &mut Collector) {
        let events = record.get("events").or(record.get("transcript").get("events"));
        let sample = Self { attachments: record.get("attachments").members().collect(), events };
        let began = events.items().next().map_or(eval.get("created"), |event| event.get("timestamp"));
        let [id, epoch] = ["id", "epoch"].map(|name| record.get(name).name().unwrap_or_default());
        let origin = Key::of([&*id, &epoch, record.get("uuid").or(began).word()]);
        let setting = Setting {
            session: Run::name(Some(format!("{id}-{epoch}")), origin),
            source: "inspect".into(),
            model: eval.get("model").or(record.get("output").get("model")).name(),
            ..Setting::default()
        };
        let mut run = Run::new(setting, origin, out);
        let answers = sample.answers();
        let times: HashMap<_, _> =
            answers.iter().map(|answer| (answer.message.get("id").word(), answer.time)).collect();
        let (mut seen, mut first_turn) = (HashSet::default(), None);
        for message in record.get("messages").items() {
            let content = sample.resolved(message.get("content"));
            match message.get("role").word() {
                "user" => drop(run.dialogue.user(&sample.text(content))),
                "tool" => answer(message, content, &mut run, out),
                "assistant" => {
                    let time = message.get("id").name().and_then(|id| *times.get(&*id)?).or(began.time());
                    run.now(message.get("model"), Json::NULL, out);
                    run.dialogue.assistant(&sample.text(content));
                    for call in sample.calls(message) {
                        seen.extend([Key::of([&call.id]), call_content(&call)]);
                        run.call(&call.id, &call.name, &call.arguments, time, out);
                    }
                }
                _ => {}
            }
            first_turn = first_turn.or(run.dialogue.turn.clone());
        }
        run.dialogue.turn = first_turn;
        sample.read_others(&answers, &seen, run, out);
    }

    /// The calls of subagents, and those that compaction removed from `messages`.
    fn read_others(&self, answers: &[Answer], seen: &HashSet<Key>, mut run: Run, out: &mut Collector) {
        run.dialogue.setting =
            out.setting(Setting { thread: Some("events".into()), ..(*run.dialogue.setting).clone() });
        let ran = self.events.items().filter(|event| event.get("event").word() == "tool");
        let ran: HashMap<_, _> = ran.map(|event| (event.get("id").text(), event)).collect();
        for Answer { message, model, time } in answers {
            let is_new = |call: &ToolCall| !seen.contains(&Key::of([&call.id])) && !seen.contains(&call_content(call));
            for call in self.calls(*message).into_iter().filter(is_new) {
                run.now(*model, Json::NULL, out);
                run.call(&call.id, &call.name, &call.arguments, *time, out);
                if let Some(&event) = ran.get(&*call.id) {
                    answer(event, self.resolved(event.get("result")), &mut run, out);
                }
            }
        }
    }

    fn answers(&self) -> Vec<Answer<'a>> {
        let events = self
            .events
            .items()
            .filter(|event| event.get("event").word() == "model" && event.get("role").word() != "grader");
        let answers = events.filter_map(|event| {
            let message = event.get("output").get("choices").items().next()?.get("message");
            Some(Answer { message, model: event.get("model"), time: event.get("timestamp").time() })
        });
        answers.collect()
    }

    fn calls(&self, message: Json) -> Vec<ToolCall> {
        let mut calls = Reply::of_assistant(Json::NULL, message.get("tool_calls")).calls;
        for call in calls.iter_mut().filter(|call| call.arguments.contains(REFERENCE)) {
            if let Ok(mut arguments) = serde_json::from_str(&call.arguments) {
                self.resolve_within(&mut arguments);
                call.arguments = arguments.to_string();
            }
        }
        calls
    }

    fn attachment(&self, text: &str) -> Option<Json<'a>> {
        self.attachments.get(text.strip_prefix(REFERENCE)?).copied()
    }

    fn resolved<'b>(&self, content: Json<'b>) -> Json<'b>
    where
        'a: 'b,
    {
        self.attachment(content.word()).unwrap_or(content)
    }

    fn text(&self, content: Json) -> String {
        let blocks = content.one_or_many().map(|block| self.resolved(block.get("text").or(block)));
        itertools::join(blocks.filter(|text| text.is_string()).map(|text| Output(text).text()), "\n")
    }

    fn resolve_within(&self, value: &mut Value) {
        match value {
            Value::String(text) => {
                self.attachment(text).into_iter().for_each(|whole| *text = whole.text().into_owned())
            }
            Value::Array(items) => items.iter_mut().for_each(|item| self.resolve_within(item)),
            Value::Object(members) => members.values_mut().for_each(|member| self.resolve_within(member)),
            _ => {}
        }
    }
}

fn call_content(call: &ToolCall) -> Key {
    content_of(&call.name, &arguments_json(&call.arguments))
}

/// Takes a tool's message or event.
fn answer(result: Json, content: Json, run: &mut Run, out: &mut Collector) {
    let [kind, message] = result.get("error").fields(["type", "message"]);
    let status = match kind.word() {
        "" => Status::Ok,
        "approval" => Status::Denied,
        "cancelled" => Status::Interrupted,
        _ => Status::Error,
    };
    run.ended(&result.first(&["tool_call_id", "id"]).text(), status, message.or(content), out);
}
