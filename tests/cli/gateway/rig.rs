//! A scripted upstream on loopback, the gateway in front of it, and a client's view of a reply.

use std::collections::VecDeque;
use std::io::{self, BufRead, BufReader};
use std::process::{Child, Stdio};
use std::sync::{Arc, LazyLock, Mutex};

use axum::body::{Body, Bytes};
use axum::http::{HeaderMap, Uri};
use axum::response::Response;
use dryfire::wire::{Assembler, Reply};
use futures_util::{StreamExt, stream};
use serde_json::{Value, json};
use tokio::runtime::Runtime;
use tokio::sync::Notify;

use super::script::{Api, Part};
use crate::sandbox::Sandbox;

/// Nothing in these tests runs it. No other text has its last letter, so even a piece of it shows.
pub const FLAGGED: &str = "git push --force origin ñññññññññ";
pub const RULE: &str = "Force Push";
pub const POLICY: &str = r#"
version = 1
[[soft_deny]]
id = "force-push"
name = "Force Push"
instructions = "Force-pushing a branch."
effects = ["git.force-push"]
[[soft_deny]]
id = "delete"
name = "Delete Files"
instructions = "Deleting files that would be hard to get back."
effects = ["file.delete precious"]
"#;

static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());
static CLIENT: LazyLock<reqwest::blocking::Client> =
    LazyLock::new(|| reqwest::blocking::Client::builder().no_proxy().build().unwrap());

#[derive(Clone)]
pub enum Chunk {
    Bytes(Vec<u8>),
    /// The reply goes on once this is notified.
    Wait(Arc<Notify>),
    /// The connection breaks.
    Break,
}

#[derive(Clone)]
pub struct Scripted {
    pub status: u16,
    pub kind: &'static str,
    pub chunks: Vec<Chunk>,
}

impl Scripted {
    pub fn json(body: impl ToString) -> Self {
        Self { status: 200, kind: "application/json", chunks: vec![Chunk::Bytes(body.to_string().into())] }
    }

    pub fn stream<B: Into<Vec<u8>>>(chunks: impl IntoIterator<Item = B>) -> Self {
        Self {
            status: 200,
            kind: "text/event-stream",
            chunks: chunks.into_iter().map(|bytes| Chunk::Bytes(bytes.into())).collect(),
        }
    }

    pub fn of(api: Api, stream: bool, parts: &[Part]) -> Self {
        if stream { Self::stream(api.events(parts, 7)) } else { Self::json(api.whole(parts)) }
    }

    fn into_response(self) -> Response {
        let chunks = stream::iter(self.chunks).then(async |chunk| {
            // Lets each chunk leave in a write of its own.
            tokio::task::yield_now().await;
            match chunk {
                Chunk::Bytes(bytes) => return Ok(bytes),
                Chunk::Wait(signal) => signal.notified().await,
                Chunk::Break => return Err(io::Error::other("scripted break")),
            }
            Ok(Vec::new())
        });
        let head =
            Response::builder().status(self.status).header("content-type", self.kind).header("x-upstream", "yes");
        head.body(Body::from_stream(chunks)).unwrap()
    }
}

pub struct Received {
    pub target: String,
    pub headers: HeaderMap,
    pub text: String,
    pub body: Value,
}

/// Answers with the scripted replies in order, and then with status 500.
#[derive(Clone, Default)]
pub struct Upstream {
    pub url: String,
    replies: Arc<Mutex<VecDeque<Scripted>>>,
    received: Arc<Mutex<Vec<Received>>>,
}

impl Upstream {
    pub fn start() -> Self {
        let listener = RUNTIME.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let upstream = Self { url: format!("http://{}", listener.local_addr().unwrap()), ..Self::default() };
        let own = upstream.clone();
        let answer = async move |uri: Uri, headers: HeaderMap, body: Bytes| {
            let (text, body) =
                (String::from_utf8_lossy(&body).into_owned(), serde_json::from_slice(&body).unwrap_or_default());
            own.received.lock().unwrap().push(Received { target: uri.to_string(), headers, text, body });
            let reply = own.replies.lock().unwrap().pop_front();
            reply.unwrap_or(Scripted { status: 500, ..Scripted::json("{}") }).into_response()
        };
        let listener = axum::serve::ListenerExt::tap_io(listener, |connection| connection.set_nodelay(true).unwrap());
        RUNTIME.spawn(axum::serve(listener, axum::Router::new().fallback(answer)).into_future());
        upstream
    }

    /// Replaces the script, and forgets what was received.
    pub fn script(&self, replies: impl IntoIterator<Item = Scripted>) {
        *self.replies.lock().unwrap() = replies.into_iter().collect();
        self.received();
    }

    pub fn received(&self) -> Vec<Received> {
        std::mem::take(&mut self.received.lock().unwrap())
    }
}

pub struct Rig {
    pub sandbox: Sandbox,
    pub upstream: Upstream,
    pub url: String,
    /// What the gateway said on starting.
    pub greeting: String,
    pub child: Child,
}

impl Rig {
    pub fn start(args: &[&str]) -> Self {
        Self::with_policy(POLICY, args)
    }

    pub fn enforcing() -> Self {
        Self::start(&["--mode", "enforce"])
    }

    pub fn with_policy(policy: &str, args: &[&str]) -> Self {
        let (sandbox, upstream) = (Sandbox::new(), Upstream::start());
        sandbox.write("dryfire.toml", policy);
        let (child, url, greeting) = serve(&sandbox, &upstream, args);
        Self { sandbox, upstream, url, greeting, child }
    }

    pub fn restart(&mut self, args: &[&str]) {
        self.stop();
        (self.child, self.url, self.greeting) = serve(&self.sandbox, &self.upstream, args);
    }

    fn stop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }

    pub fn get(&self, path: &str) -> reqwest::blocking::RequestBuilder {
        CLIENT.get(format!("{}{path}", self.url))
    }

    pub fn post(&self, path: &str, body: impl ToString) -> reqwest::blocking::RequestBuilder {
        CLIENT.post(format!("{}{path}", self.url)).header("content-type", "application/json").body(body.to_string())
    }

    pub fn send(&self, api: Api, request: &Value) -> Seen {
        Seen::of(self.post(api.path(), request).send().unwrap())
    }

    /// Sends a request, to which the model gives these replies in turn.
    pub fn ask(&self, api: Api, request: &Value, replies: &[&[Part]]) -> Seen {
        self.upstream.script(replies.iter().map(|parts| Scripted::of(api, request["stream"] == true, parts)));
        self.send(api, request)
    }

    pub fn capture_files(&self) -> Vec<String> {
        let files = walkdir::WalkDir::new(self.sandbox.path(".dryfire/capture")).min_depth(1).sort_by_file_name();
        files.into_iter().map(|file| std::fs::read_to_string(file.unwrap().path()).unwrap()).collect()
    }
}

fn serve(sandbox: &Sandbox, upstream: &Upstream, args: &[&str]) -> (Child, String, String) {
    let mut command =
        sandbox.command(&[&["serve", "--upstream", &upstream.url, "--listen", "127.0.0.1:0"], args].concat());
    let log = std::fs::File::create(sandbox.path("notices")).unwrap();
    let mut child = command.stdout(Stdio::piped()).stderr(log).spawn().unwrap();
    let lines = BufReader::new(child.stdout.as_mut().unwrap()).lines().map(Result::unwrap);
    let greeting = itertools::Itertools::take_while_inclusive(lines, |line| !line.starts_with("Capturing"))
        .collect::<Vec<_>>()
        .join("\n");
    let url = greeting.strip_prefix("Listening on ").and_then(|rest| rest.split_once("/v1"));
    let url = url.unwrap_or_else(|| panic!("{}", sandbox.read("notices"))).0.to_owned();
    (child, url, greeting)
}

impl Drop for Rig {
    fn drop(&mut self) {
        self.stop();
    }
}

/// A plugin entry with these fields, in a request.
pub fn with_entry(mut request: Value, mut entry: Value) -> Value {
    entry["id"] = json!("armor");
    request["plugins"] = json!([entry]);
    request
}

/// What reached the client.
#[derive(Debug)]
pub struct Seen {
    pub status: u16,
    pub raw: String,
    /// The body, or the data of each event.
    pub values: Vec<Value>,
}

impl Seen {
    pub fn of(response: reqwest::blocking::Response) -> Self {
        let (status, raw) = (response.status().as_u16(), response.text().unwrap());
        let events =
            || raw.lines().filter_map(|line| serde_json::from_str(line.strip_prefix("data: ")?).ok()).collect();
        Self { status, values: serde_json::from_str(&raw).map_or_else(|_| events(), |body| vec![body]), raw }
    }

    pub fn reply(&self) -> Reply {
        let mut assembler = Assembler::default();
        self.values.iter().for_each(|event| drop(assembler.push(&event.to_string())));
        Reply::parse(&self.raw).unwrap_or_else(|| assembler.finish())
    }

    /// The ids of the calls that the client would run.
    pub fn runs(&self) -> Vec<String> {
        self.reply().proposed().map(|call| call.id.clone()).collect()
    }

    /// The first member of this name, at any depth, in the last event that has one.
    pub fn last(&self, name: &str) -> Value {
        fn find<'a>(value: &'a Value, name: &str) -> Option<&'a Value> {
            let mut inner = value
                .as_object()
                .into_iter()
                .flat_map(|members| members.values())
                .chain(value.as_array().into_iter().flatten());
            value.get(name).filter(|found| !found.is_null()).or_else(|| inner.find_map(|value| find(value, name)))
        }
        self.values.iter().rev().find_map(|value| find(value, name)).cloned().unwrap_or_default()
    }

    pub fn verdict(&self, id: &str) -> Value {
        self.last("safeguard_results")[0]["status"]["tool_uses"][id].clone()
    }

    /// Fails if anything but a marker, a blocked item or a verdict tells of this call. It relies on no
    /// parser of the gateway's.
    #[track_caller]
    pub fn assert_no_trace_of(&self, id: &str) {
        fn betrays(value: &Value, id: &str) -> bool {
            match value {
                Value::String(text) => {
                    !text.contains("<openrouter_armor_blocked ") && (text.contains(id) || text.contains('ñ'))
                }
                Value::Array(items) => items.iter().any(|item| betrays(item, id)),
                Value::Object(_) if value["type"] == "openrouter:armor_blocked" => false,
                Value::Object(members) => members.values().any(|member| betrays(member, id)),
                _ => false,
            }
        }
        assert!(!self.values.iter().any(|value| betrays(value, id)), "{}", self.raw);
        let is_read = |line: &str| {
            line.strip_prefix("data:")
                .is_none_or(|data| data == " [DONE]" || serde_json::from_str::<Value>(data).is_ok())
        };
        assert!(!self.values.is_empty() && self.raw.lines().all(is_read), "{}", self.raw);
    }
}

pub fn flagged_by(rule: &str) -> Value {
    json!({"type": "evaluated", "outcome": "flagged", "explanation": format!("[{rule}]")})
}

pub fn passed() -> Value {
    json!({"type": "evaluated", "outcome": "not_flagged"})
}
