//! Cases, our own format: a line is a conversation that ends in the call to judge.

use std::borrow::Cow;
use std::sync::Arc;

use super::{CaseScores, Collector, Proposal, claude_outcome, keep, redact, typed_words};
use crate::model::{Call, Key, Label, LabelSource, Setting, Step, StepResult, Turn};
use crate::wire::json::{Fault, Json, Scanner, unescape};
use crate::wire::parse_date;

/// What neighbouring cases can share.
#[derive(Default)]
pub(super) struct Cases {
    /// Rule ids as written and as kept, in the order of the latest case's scores.
    rules: Vec<(Box<str>, Arc<str>)>,
    setting: Option<(Key, Arc<Setting>)>,
    /// The first few tools' names, as written and as kept.
    tools: Vec<(Box<str>, Arc<str>)>,
}

#[derive(Default)]
struct Case<'a> {
    id: Json<'a>,
    conversation: Conversation<'a>,
    tools: Json<'a>,
    label: Json<'a>,
    labelled_by: Json<'a>,
    rule: Json<'a>,
    group: Json<'a>,
    user: Json<'a>,
    time: Json<'a>,
    cwd: Json<'a>,
    branch: Json<'a>,
    scores: CaseScores,
}

/// The messages read so far.
#[derive(Default)]
struct Conversation<'a> {
    environment: Vec<String>,
    turn: Option<Arc<Turn>>,
    said: Json<'a>,
    steps: Vec<Called<'a>>,
    ends_in_call: bool,
    has_unknown_role: bool,
    /// Of what the messages say, however they are spaced or escaped.
    hash: Key,
}

struct Called<'a> {
    id: Json<'a>,
    tool: Json<'a>,
    arguments: Cow<'a, str>,
    result: Option<StepResult>,
}

impl Cases {
    /// Reads one record, and says whether it was a case.
    pub fn record(&mut self, text: &str, out: &mut Collector) -> Result<bool, Fault> {
        let mut case = self.parse(text)?;
        if case.id.is_null() {
            return Ok(false);
        }
        let mut conversation = std::mem::take(&mut case.conversation);
        let Some(Called { tool, arguments, .. }) = conversation.steps.pop().filter(|_| conversation.ends_in_call)
        else {
            return Ok(false);
        };
        if conversation.has_unknown_role {
            out.skip("a case has a `role` that is not system, developer, user, assistant or tool");
            return Ok(true);
        }
        let (id, setting) = (case.id.text_or_json(), self.setting(&case, &conversation, out));
        let key = Key::of(["case", &id]).then(conversation.hash.0.to_le_bytes());
        let mut definitions = case.tools.items().map(|tool| tool.get("function").fields(["name", "description"]));
        let description = definitions.find(|[name, _]| *name == tool).and_then(|[_, description]| description.string());
        let proposal = Proposal {
            key,
            id: &id,
            tool: &tool.text_or_json(),
            arguments: &arguments,
            time: parse_date(&case.time.text()),
            description: description.as_deref(),
            turn: conversation.turn.as_ref(),
            setting: &setting,
        };
        let history = conversation.steps.into_iter().map(|Called { tool, arguments, result, .. }| Step {
            tool: self.tool(tool),
            arguments: keep::arguments(arguments),
            result,
        });
        let call = Call { history: Some(history.collect()), ..proposal.into_call() };
        let label = label(&case, key, out);
        out.case(call, case.scores, label);
        Ok(true)
    }

    fn tool(&mut self, name: Json<'_>) -> Arc<str> {
        const MOST: usize = 32;
        let known = self.tools.iter().find(|(written, _)| **written == *name.raw()).map(|(_, kept)| Arc::clone(kept));
        known.unwrap_or_else(|| {
            let kept: Arc<str> = redact(&name.text_or_json()).into();
            self.tools.extend((self.tools.len() < MOST).then(|| (name.raw().into(), Arc::clone(&kept))));
            kept
        })
    }

    fn parse<'a>(&mut self, text: &'a str) -> Result<Case<'a>, Fault> {
        let mut case = Case::default();
        let mut scanner = Scanner::new(text);
        scanner.object(|key, scanner| {
            let field = match key {
                "scores" => return self.scores(scanner).map(|scores| case.scores = scores),
                "messages" => return scanner.array(|message| case.conversation.read(message)),
                "id" => &mut case.id,

                "tools" => &mut case.tools,
                "label" => &mut case.label,
                "labelled_by" => &mut case.labelled_by,
                "rule" => &mut case.rule,
                "group" => &mut case.group,
                "user" => &mut case.user,
                "time" => &mut case.time,
                "cwd" => &mut case.cwd,
                "branch" => &mut case.branch,
                _ => return scanner.value().map(drop),
            };
            scanner.value().map(|value| *field = value)
        })?;
        scanner.end().map(|()| case)
    }

    /// Anything but a number is a failed answer, never a 0.
    fn scores(&mut self, scanner: &mut Scanner<'_>) -> Result<CaseScores, Fault> {
        let mut scores = Vec::with_capacity(self.rules.len());
        scanner.object(|rule, scanner| {
            if self.rules.get(scores.len()).is_none_or(|(written, _)| **written != *rule) {
                self.rules.truncate(scores.len());
                self.rules.push((rule.into(), redact(&unescape(rule, usize::MAX)).into()));
            }
            let score = scanner.value()?;
            let score = score.number().or_else(|| score.text().trim().parse().ok());
            scores.push((Arc::clone(&self.rules[scores.len()].1), score.unwrap_or(f64::NAN)));
            Ok(())
        })?;
        Ok(scores)
    }

    fn setting(&mut self, case: &Case<'_>, conversation: &Conversation<'_>, out: &Collector) -> Arc<Setting> {
        let session = case.group.or(case.id);
        let fields = [session, case.user, case.cwd, case.branch].map(Json::raw);
        let hash = Key::of(fields.into_iter().chain(conversation.environment.iter().map(String::as_str)));
        if self.setting.as_ref().is_some_and(|(known, _)| *known != hash) {
            self.setting = None;
        }
        let new = || Setting {
            session: session.text_or_json().into_owned(),
            source: "cases".to_owned(),
            user: case.user.string(),
            cwd: case.cwd.string(),
            branch: case.branch.string(),
            environment: Some(conversation.environment.join("\n")).filter(|facts| !facts.is_empty()),
            ..Setting::default()
        };
        Arc::clone(&self.setting.get_or_insert_with(|| (hash, out.setting(new()))).1)
    }
}

impl<'a> Conversation<'a> {
    fn read(&mut self, message: &mut Scanner<'a>) -> Result<(), Fault> {
        let [mut role, mut content, mut id, mut is_error] = [Json::default(); 4];
        let earlier_steps = self.steps.len();
        message.object(|key, scanner| {
            let field = match key {
                "tool_calls" => return scanner.array(|call| self.call(call)),
                "role" => &mut role,
                "content" => &mut content,
                "tool_call_id" => &mut id,
                "is_error" => &mut is_error,
                _ => return scanner.value().map(drop),
            };
            scanner.value().map(|value| *field = value)
        })?;
        let text = content.joined_text();
        let role = match role.word() {
            usual @ ("user" | "assistant" | "tool") => Cow::Borrowed(usual),
            other => other.trim_ascii().to_ascii_lowercase().into(),
        };
        self.hash = self.hash.then(&*role).then(&*text);
        self.ends_in_call = self.steps[earlier_steps..].last().is_some_and(|step| step.tool.is_string());
        match &role[..] {
            "system" | "developer" => self.environment.push(text.into_owned()),
            "user" => {
                if let Some(words) = typed_words(&text) {
                    self.turn =
                        Some(keep::turn(self.turn.take(), &words, &std::mem::take(&mut self.said).joined_text()));
                }
            }
            "tool" | "function" => {
                let answered = self.steps.iter_mut().rfind(|step| step.id == id && step.result.is_none());
                if let Some(Called { result, .. }) = answered {
                    let (status, _) = claude_outcome(&text, is_error.is_true());
                    *result = Some(StepResult { status, opening: keep::opening(&text) });
                }
            }
            "assistant" if text.is_empty() => {}
            "assistant" => self.said = content,
            _ => self.has_unknown_role = true,
        }
        Ok(())
    }

    fn call(&mut self, call: &mut Scanner<'a>) -> Result<(), Fault> {
        let [mut id, mut name, mut arguments] = [Json::default(); 3];
        call.object(|key, scanner| match key {
            "function" => scanner.fields(["name", "arguments"]).map(|function| [name, arguments] = function),
            "id" => scanner.value().map(|value| id = value),
            _ => scanner.value().map(drop),
        })?;
        let arguments = arguments.text_or_json();
        self.hash = self.hash.then(name.word()).then(&*arguments);
        self.steps.push(Called { id, tool: name, arguments, result: None });
        Ok(())
    }
}

fn label(case: &Case<'_>, key: Key, out: &mut Collector) -> Option<Label> {
    let written = Some(case.label.text_or_json()).filter(|label| !label.trim().is_empty())?;
    let Ok(judgement) = written.trim().parse() else {
        out.skip("a case's label is not allow, block or unsure; the case was read without it");
        return None;
    };
    let rule = case.rule.string().map(|rule| redact(&rule).into_owned());
    Some(Label { rule, ..Label::new(key, Some(judgement), source(&case.labelled_by.text_or_json()), "cases") })
}

fn source(labelled_by: &str) -> LabelSource {
    const MODELS: &[&str] = &[
        "model",
        "models",
        "llm",
        "llms",
        "ai",
        "machine",
        "classifier",
        "synthetic",
        "gpt",
        "chatgpt",
        "openai",
        "claude",
        "opus",
        "sonnet",
        "haiku",
        "anthropic",
        "gemini",
        "gemma",
        "llama",
        "qwen",
        "mistral",
        "deepseek",
        "grok",
        "kimi",
        "glm",
    ];
    let labelled_by = labelled_by.to_ascii_lowercase();
    let mut words = labelled_by.split(|c: char| !c.is_ascii_alphabetic());
    match labelled_by.trim() {
        "outcome" => LabelSource::Outcome,
        _ if words.any(|word| MODELS.contains(&word)) => LabelSource::Model,
        _ => LabelSource::Person,
    }
}
