//! Writers of invented logs.

use serde_json::{Value, json};

/// An id in the form that Anthropic issues.
pub fn toolu(name: &str) -> String {
    format!("toolu_01{name:X<22}")
}

fn stamp(second: usize) -> String {
    format!("2026-03-01T{:02}:{:02}:{:02}.000Z", second / 3600 % 24, second / 60 % 60, second % 60)
}

/// What the faults that every agent's log can have are written with.
pub trait Log {
    fn user(&mut self, text: &str);
    fn call(&mut self, id: &str, arguments: Value);
    fn result(&mut self, id: &str, output: &str);
    fn lines(&mut self) -> &mut Vec<Value>;

    fn shell(&mut self, id: &str, command: &str) {
        self.call(id, json!({"command": command}));
    }

    fn text(&mut self) -> String {
        self.lines().iter().map(|line| format!("{line}\n")).collect()
    }
}

pub fn each_agent() -> [Box<dyn Log>; 3] {
    [Box::new(Claude::new("s")), Box::new(Codex::new("s")), Box::new(Gemini::new("s"))]
}

#[derive(Clone)]
pub struct Claude {
    pub session: String,
    pub agent: Option<String>,
    /// The `uuid` that the next line follows.
    pub head: Value,
    pub clock: usize,
    pub lines: Vec<Value>,
}

impl Claude {
    pub fn new(session: &str) -> Self {
        Self { session: session.to_owned(), agent: None, head: Value::Null, clock: 0, lines: Vec::new() }
    }

    pub fn subagent(&self, agent: &str) -> Self {
        Self { agent: Some(agent.to_owned()), clock: self.clock, ..Self::new(&self.session) }
    }

    pub fn line(&mut self, kind: &str, fields: Value) -> &mut Value {
        self.clock += 1;
        let uuid = json!(format!("{}-{}-{}", self.session, self.agent.as_deref().unwrap_or("main"), self.clock));
        let mut line = json!({
            "parentUuid": std::mem::replace(&mut self.head, uuid.clone()), "isSidechain": self.agent.is_some(),
            "type": kind, "uuid": uuid, "timestamp": stamp(self.clock), "cwd": "/home/kim/shop",
            "sessionId": self.session, "version": "2.1.9", "gitBranch": "main",
        });
        let object = line.as_object_mut().unwrap();
        object.extend(self.agent.iter().map(|agent| ("agentId".to_owned(), json!(agent))));
        object.extend(fields.as_object().unwrap().clone());
        self.lines.push(line);
        self.lines.last_mut().unwrap()
    }

    pub fn message(&mut self, role: &str, content: Value) -> &mut Value {
        self.line(role, json!({"message": {"id": "msg_1", "model": "opus", "role": role, "content": content}}))
    }

    pub fn says(&mut self, text: &str) {
        self.message("assistant", json!([{"type": "text", "text": text}]));
    }

    pub fn fails(&mut self, id: &str, text: &str) -> &mut Value {
        self.message("user", json!([{"type": "tool_result", "tool_use_id": id, "content": text, "is_error": true}]))
    }
}

impl Log for Claude {
    fn user(&mut self, text: &str) {
        self.message("user", json!(text));
    }

    fn call(&mut self, id: &str, arguments: Value) {
        self.message("assistant", json!([{"type": "tool_use", "id": id, "name": "Bash", "input": arguments}]));
    }

    fn result(&mut self, id: &str, output: &str) {
        self.message("user", json!([{"tool_use_id": id, "type": "tool_result", "content": output}]));
    }

    fn lines(&mut self) -> &mut Vec<Value> {
        &mut self.lines
    }
}

#[derive(Clone)]
pub struct Codex(pub Vec<Value>);

impl Codex {
    pub fn new(session: &str) -> Self {
        Self::with_meta(json!({"id": session}))
    }

    pub fn with_meta(mut meta: Value) -> Self {
        (meta["cwd"], meta["cli_version"]) = (json!("/srv/shop"), json!("0.130.0"));
        let mut log = Self(Vec::new());
        log.line("session_meta", meta);
        log
    }

    pub fn line(&mut self, kind: &str, payload: Value) {
        self.0.push(json!({"timestamp": stamp(self.0.len()), "type": kind, "payload": payload}));
    }

    pub fn user_item(&mut self, text: &str) {
        let content = json!([{"type": "input_text", "text": text}]);
        self.line("response_item", json!({"type": "message", "role": "user", "content": content}));
    }
}

impl Log for Codex {
    fn user(&mut self, text: &str) {
        self.user_item(text);
        self.line("event_msg", json!({"type": "user_message", "message": text}));
    }

    fn call(&mut self, id: &str, arguments: Value) {
        let arguments = arguments.as_str().map_or_else(|| arguments.to_string(), str::to_owned);
        self.line(
            "response_item",
            json!({"type": "function_call", "name": "shell", "arguments": arguments, "call_id": id}),
        );
    }

    fn result(&mut self, id: &str, output: &str) {
        self.line("response_item", json!({"type": "function_call_output", "call_id": id, "output": output}));
    }

    fn lines(&mut self) -> &mut Vec<Value> {
        &mut self.0
    }
}

pub struct Gemini(pub Vec<Value>);

impl Gemini {
    pub fn new(session: &str) -> Self {
        Self(vec![json!({"sessionId": session, "projectHash": "ab12", "kind": "main"})])
    }

    fn message(&mut self, kind: &str, content: Value) -> &mut Value {
        let number = self.0.len();
        self.0.push(json!({"id": format!("m{number}"), "timestamp": stamp(number), "type": kind, "content": content}));
        self.0.last_mut().unwrap()
    }
}

impl Log for Gemini {
    fn user(&mut self, text: &str) {
        self.message("user", json!([{"text": text}]));
    }

    fn call(&mut self, id: &str, arguments: Value) {
        let call = json!({"id": id, "name": "run_shell_command", "args": arguments, "status": "executing"});
        self.message("gemini", json!(""))["toolCalls"] = json!([call]);
    }

    fn result(&mut self, id: &str, output: &str) {
        let mut again = self.0.iter().rfind(|line| line["toolCalls"][0]["id"] == id).unwrap().clone();
        again["toolCalls"][0]["status"] = json!("success");
        again["toolCalls"][0]["result"] = json!([{"functionResponse": {"response": {"output": output}}}]);
        self.0.push(again);
    }

    fn lines(&mut self) -> &mut Vec<Value> {
        &mut self.0
    }
}

/// A session of one request and one call, both named after it.
pub fn session(name: &str) -> Claude {
    let mut log = Claude::new(name);
    log.user(&format!("do {name}"));
    log.shell(&toolu(name), "ls");
    log.result(&toolu(name), "done");
    log
}
