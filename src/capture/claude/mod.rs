//! Claude Code's session transcripts, and the `stream-json` that it prints with `-p`.

mod line;
mod outcome;
mod tree;

use std::sync::Arc;

use foldhash::HashMap;
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use line::{Block, Line};
pub use outcome::{claude_outcome, refusal_words};
use tree::{Place, Tree};

use super::dialogue::Unanswered;
use super::family::{Parent, Timelines};
use super::identity::unique_key;
use super::{Collector, Proposal, call_key, keep, redact, typed_words};
use crate::model::{Key, Setting, Status, Turn};
use crate::wire::json::{Fault, Json, Scanner};
use crate::wire::parse_date;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Session {
    tree: Tree,
    /// A hash of the session id on the latest line of the main thread.
    id: u64,
    /// With each key, whether the call puts questions to the user.
    unanswered: Unanswered<(Key, bool)>,
    calls: u64,
    /// `stream-json` gives the working directory and the version once.
    init: (Option<String>, Option<String>),
    /// The latest line of the main thread was a result.
    after_result: bool,
    pub main_setting: Option<Arc<Setting>>,
    /// Old subagents have no id, so each of their lines is known by the first of its chain.
    #[serde(skip)]
    sidechains: HashMap<u64, Arc<str>>,
    /// The latest call's setting, with the fields that it came from.
    #[serde(skip)]
    setting: Option<(Vec<String>, Arc<Setting>)>,
    /// A line needed an earlier one that is not remembered.
    #[serde(skip)]
    pub missed_a_line: bool,
}

impl Session {
    /// Reads one line, and says whether it was Claude Code's.
    pub fn record(&mut self, text: &str, timelines: &mut Timelines, out: &mut Collector) -> Result<bool, Fault> {
        let mut line = Line::default();
        line.read(text)?;
        if !line.kind.is_string() || !(line.session().is_some() || line.uuid.is_some() || is_message(&line)) {
            return Ok(false);
        }
        if line.kind.word() == "progress" {
            self.nested_line(&line, timelines, out)?;
        }
        if line.is_subagent() {
            self.subagent_line(&line, timelines, out);
        } else {
            self.main_line(&line, out);
            timelines.note(|| time_of(&line), self.turn());
        }
        Ok(true)
    }

    pub fn turn(&self) -> Option<&Arc<Turn>> {
        self.tree.head.turn.as_ref()
    }

    pub fn turn_mut(&mut self) -> &mut Option<Arc<Turn>> {
        &mut self.tree.head.turn
    }

    fn main_line(&mut self, line: &Line<'_>, out: &mut Collector) {
        if line.uuid.is_null() && !is_message(line) && line.subtype.word() != "init" {
            return;
        }
        let is_result = line.blocks("tool_result").next().is_some();
        let mut place = self.place_before(line, is_result);
        self.after_result = is_result;
        match line.kind.word() {
            "assistant" if !line.has_content => out.skip("an assistant's line has no `message.content`"),
            "assistant" => {
                line.blocks("text").for_each(|block| place.assistant(block.text));
                self.calls(line, None, place.turn.as_ref(), out);
            }
            "user" => {
                self.results(line, &mut place, out);
                if !line.is_generated && is_persons(line.origin) && line.prompt_source.word() != "system" {
                    hear(&mut place, line.blocks("text").map(|block| block.text));
                }
            }
            "attachment" => queued_words(line.attachment, &mut place),
            "system" if line.subtype.word() == "init" => {
                self.init = [line.cwd, line.version].map(|text| Some(redact(&text.string()?).into_owned())).into();
            }
            _ => {}
        }
        self.tree.add(line.uuid, place);
    }

    fn place_before(&mut self, line: &Line<'_>, is_result: bool) -> Place {
        let id = if line.session().is_some() { xxh3_64(line.session().raw().as_bytes()) } else { self.id };
        let same_session = std::mem::replace(&mut self.id, id) == id;
        let parent = line.parent.or(line.logical_parent);
        // The results of parallel calls each hang from their call, yet the model sees them all.
        if parent.is_some() && !(is_result && self.after_result) {
            let place = self.tree.place_of(parent);
            self.missed_a_line |= place.is_none();
            return place.unwrap_or(&self.tree.head).clone();
        }
        let is_prompt = line.kind.word() == "user" && !is_result && !line.is_generated;
        let starts_over = line.parent.written() == "null" && is_prompt;
        if same_session && !starts_over { self.tree.head.clone() } else { Place::default() }
    }

    fn subagent_line(&mut self, line: &Line<'_>, timelines: &mut Timelines, out: &mut Collector) {
        let chain = line.agent.is_null().then(|| self.sidechain(line));
        if line.kind.word() == "user" {
            return self.results(line, &mut Place::default(), out);
        }
        let inline = xxh3_64(line.session().raw().as_bytes()) == self.id;
        let turn = match line.blocks("tool_use").next() {
            Some(_) if inline => self.turn().cloned(),
            Some(_) => timelines.turn(out.file(), Parent::Claude(&line.session().text_or_json()), time_of(line)),
            None => None,
        };
        self.calls(line, line.agent.string().as_deref().or(chain.as_deref()), turn.as_ref(), out);
    }

    fn sidechain(&mut self, line: &Line<'_>) -> Arc<str> {
        let known =
            self.sidechains.get(&xxh3_64(line.parent.word().as_bytes())).filter(|_| line.parent.is_some()).cloned();
        self.missed_a_line |= known.is_none() && line.parent.is_some();
        let chain = known.unwrap_or_else(|| line.uuid.string().unwrap_or("sidechain".into()).into());
        self.sidechains.insert(xxh3_64(line.uuid.word().as_bytes()), Arc::clone(&chain));
        chain
    }

    /// Some versions report a subagent's lines inside the parent's `progress` lines.
    fn nested_line(&mut self, outer: &Line<'_>, timelines: &mut Timelines, out: &mut Collector) -> Result<(), Fault> {
        let [message, agent] = outer.data.fields(["message", "agentId"]);
        if message.is_some() {
            let mut line = Line::default();
            line.read(message.raw())?;
            let Line { session, cwd, branch, version, .. } = *outer;
            let (agent, timestamp) =
                (agent.or(outer.agent).or(Scanner::new("\"nested\"").value()?), line.timestamp.or(outer.timestamp));
            self.subagent_line(&Line { session, cwd, branch, version, agent, timestamp, ..line }, timelines, out);
        }
        Ok(())
    }

    fn calls(&mut self, line: &Line<'_>, thread: Option<&str>, turn: Option<&Arc<Turn>>, out: &mut Collector) {
        for (index, block) in line.blocks.iter().enumerate() {
            match (block.kind, block.name.is_string().then(|| block.name.text())) {
                ("tool_use", Some(tool)) => {
                    let (id, setting) = (block.id.text_or_json(), self.setting(line, thread, out));
                    let key = unique_key(&id).unwrap_or_else(|| self.weak_key(line, index, block));
                    let (arguments, time, setting) = (block.input.text_or_json(), time_of(line), &setting);
                    out.call(Proposal {
                        key,
                        id: &id,
                        tool: &tool,
                        arguments: &arguments,
                        time,
                        description: None,
                        turn,
                        setting,
                    });
                    self.unanswered.push(&id, (key, tool == "AskUserQuestion"));
                    self.calls += 1;
                }
                ("tool_use", None) => out.skip("a tool call has no name"),
                ("server_tool_use" | "mcp_tool_use", Some(tool)) => out.provider_run(&tool),
                _ => {}
            }
        }
        for (id, recorded) in outcome::safeguard_results(line) {
            if let Some(key) = self.unanswered.get(&id).map(|(key, _)| *key).or_else(|| unique_key(&id)) {
                out.recorded(key, recorded);
            }
        }
    }

    /// For the ids of other providers' models. A resumed session's copy keeps each line's `uuid`.
    fn weak_key(&self, line: &Line<'_>, index: usize, block: &Block<'_>) -> Key {
        let (id, uuid) = (block.id.text_or_json(), line.uuid.text_or_json());
        if uuid.is_empty() {
            return call_key(&id, &line.session().text_or_json(), self.calls).then(line.agent.written());
        }
        let key = call_key(&id, &uuid, index as u64);
        if unique_key(&uuid).is_some() { key } else { key.then(line.timestamp.written()).then(block.input.written()) }
    }

    fn setting(&mut self, line: &Line<'_>, thread: Option<&str>, out: &Collector) -> Arc<Setting> {
        let fields = [line.session(), line.cwd, line.branch, line.version, line.model];
        let fields = fields.map(Json::raw).into_iter().chain([thread.unwrap_or_default()]);
        if let Some((_, setting)) = self.setting.as_ref().filter(|(known, _)| fields.clone().eq(known)) {
            return Arc::clone(setting);
        }
        let version = line.version.string().or_else(|| self.init.1.clone());
        let is_stream = line.stream_session.is_some() && line.session.is_null();
        let setting = out.setting(Setting {
            session: line.session().string().unwrap_or_default(),
            thread: thread.map(str::to_owned),
            source: if is_stream { "claude-stream-json" } else { "claude-code" }.to_owned(),
            cwd: line.cwd.string().or_else(|| self.init.0.clone()),
            branch: line.branch.string().filter(|branch| !branch.is_empty()),
            model: line.model.string().filter(|model| model != "<synthetic>"),
            client: Some(version.map_or_else(|| "claude-code".to_owned(), |version| format!("claude-code {version}"))),
            ..Setting::default()
        });
        if thread.is_none() {
            self.main_setting = Some(Arc::clone(&setting));
        }
        Arc::clone(&self.setting.insert((fields.map(str::to_owned).collect(), setting)).1)
    }

    fn results(&mut self, line: &Line<'_>, place: &mut Place, out: &mut Collector) {
        for block in line.blocks("tool_result") {
            let id = block.id.text_or_json();
            let Some((key, asks)) = self.unanswered.take(&id).or_else(|| Some((unique_key(&id)?, false))) else {
                continue;
            };
            let is_error = block.is_error.is_true();
            let text = block.text.opening(if is_error { 64 << 10 } else { keep::OPENING_WINDOW });
            let (status, recorded) = outcome::outcome(line, &text, is_error);
            out.result(key, status, &text);
            if let Some(recorded) = recorded {
                out.recorded(key, recorded);
            }
            if let Some(words) = refusal_words(&text).filter(|_| status == Status::Refused).and_then(typed_words) {
                place.user(&words, None);
            } else if asks {
                answers(line.tool_use_result.get("answers"), place);
            }
        }
    }
}

fn is_message(line: &Line<'_>) -> bool {
    matches!(line.kind.word(), "user" | "assistant") && !line.blocks.is_empty()
}

fn time_of(line: &Line<'_>) -> Option<i64> {
    parse_date(&line.timestamp.text())
}

/// Older lines do not say where they come from.
fn is_persons(origin: Json<'_>) -> bool {
    origin.is_null() || origin.get("kind").or(origin).word() == "human"
}

fn hear<'a>(place: &mut Place, texts: impl Iterator<Item = Json<'a>>) {
    let words = texts.filter_map(|text| Some(typed_words(&text.text())?.into_owned())).join("\n");
    if !words.is_empty() {
        place.user(&words, None);
    }
}

/// Words typed while a tool ran.
fn queued_words(attachment: Json<'_>, place: &mut Place) {
    if attachment.get("type").word() != "queued_command" {
        return;
    }
    let [prompt, mode, origin, is_meta] = attachment.fields(["prompt", "commandMode", "origin", "isMeta"]);
    if (mode.is_null() || mode.word() == "prompt") && is_persons(origin) && !is_meta.is_true() {
        hear(place, prompt.items().map(|block| block.get("text")).chain([prompt]));
    }
}

/// The questions are the model's words, so they are only what the answers reply to.
fn answers(answers: Json<'_>, place: &mut Place) {
    let questions = answers.members().map(|(question, _)| question).join("\n");
    let words = answers.members().map(|(_, answer)| answer.text_or_json()).join("\n");
    if !words.trim().is_empty() {
        place.user(&words, Some(&questions));
    }
}
