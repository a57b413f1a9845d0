//! Being a safe and faithful proxy.

use std::sync::Arc;

use itertools::iproduct;
use serde_json::json;
use tokio::sync::Notify;

use super::rig::{Chunk, FLAGGED, Rig, Scripted, Seen, with_entry};
use super::script::{APIS, Api, shell, text};
use crate::sandbox::Sandbox;

#[test]
fn keys_and_unknown_fields_pass_unchanged() {
    let exact = r#""novel":{"big":123456789012345678901234567890,"half":"\ud83d","price":1.10}"#;
    for rig in [Rig::start(&[]), Rig::enforcing()] {
        let reply =
            Api::Chat.whole(&[shell("call_ok", "ls")]).to_string().replacen('{', &format!("\n  \n{{{exact},"), 1);
        rig.upstream.script([Scripted::json(reply)]);
        let body = format!(r#"{{{exact},"plugins":[{{"id":"web"}},{{"id":"armor","mode":"audit"}}],"messages":[]}}"#);
        let response = rig
            .post("/v1/chat/completions?beta=true", body)
            .bearer_auth("own-key")
            .header("x-title", "shop")
            .send()
            .unwrap();
        assert_eq!(response.headers()["x-upstream"], "yes");
        let reply = response.text().unwrap();
        assert!(reply.contains(exact) && reply.contains("not_flagged"), "{reply}");

        let received = &rig.upstream.received()[0];
        assert_eq!(received.text, format!(r#"{{{exact},"messages":[],"plugins":[{{"id":"web"}}]}}"#));
        assert_eq!(received.target, "/v1/chat/completions?beta=true");
        assert_eq!([&received.headers["authorization"], &received.headers["x-title"]], ["Bearer own-key", "shop"]);
    }
}

#[test]
fn upstream_errors_pass_unchanged() {
    let (rig, body) = (Rig::enforcing(), r#"{"error": {"message": "slow down", "novel": 1}}"#);
    for (api, stream, status) in iproduct!(APIS, [false, true], [200, 401, 429, 529]) {
        rig.upstream.script([Scripted { status, ..Scripted::json(body) }]);
        let seen = rig.send(api, &api.request("Go.", stream));
        assert_eq!((seen.status, &*seen.raw), (status, body));
    }
    rig.upstream.script([Scripted { status: 307, ..Scripted::json("") }]);
    assert_eq!(rig.send(Api::Chat, &Api::Chat.request("Go.", false)).status, 502);
}

#[test]
fn web_pages_and_bad_bodies_are_refused() {
    let (rig, path, request) = (Rig::start(&["--max-body", "1"]), Api::Chat.path(), Api::Chat.request("Go.", false));
    for (name, value) in [
        ("origin", "https://example.com"),
        ("origin", "null"),
        ("sec-fetch-site", "cross-site"),
        ("host", "example.com:80"),
    ] {
        assert_eq!(rig.post(path, &request).header(name, value).send().unwrap().status(), 403, "{name}");
        assert_eq!(rig.get("/metrics").header(name, value).send().unwrap().status(), 403, "{name}");
    }
    assert_eq!(rig.send(Api::Chat, &Api::Chat.request(&"x".repeat(1 << 20), false)).status, 413);
    for body in ["", "[]", "{", "hello", r#"{"plugins":[],"plugins":[]}"#] {
        assert_eq!(rig.post(path, body).send().unwrap().status(), 400, "{body}");
    }
    assert!(rig.upstream.received().is_empty());
    let deep = format!(r#"{{"messages":[{{"role":"user","content":{}{}}}]}}"#, "[".repeat(50_000), "]".repeat(50_000));
    rig.post(path, deep).send().unwrap();
    assert_eq!(rig.get("/health").send().unwrap().text().unwrap(), r#"{"status":"ok"}"#);
}

#[test]
fn no_other_path_leads_round_an_enforcing_gate() {
    let (rig, request) = (Rig::enforcing(), Api::Chat.request("Go.", false));
    for path in [
        "/v1/completions",
        "/v1//chat/completions",
        "/v1/Chat/Completions",
        "/v1/chat/%63ompletions",
        "/v1/messages/batches",
        "/chat/completions",
    ] {
        assert!(matches!(rig.post(path, &request).send().unwrap().status().as_u16(), 403 | 404), "{path}");
    }
    assert_eq!(rig.get("/v1/responses/resp_1").send().unwrap().status(), 403);
    assert_eq!(rig.send(Api::Responses, &json!({"input": "Go.", "background": true})).status, 400);
    assert!(rig.upstream.received().is_empty());

    rig.upstream.script([Scripted::json("[1]"), Scripted::of(Api::Chat, false, &[shell("call_bad", FLAGGED)])]);
    assert_eq!(rig.get("/v1/models").send().unwrap().text().unwrap(), "[1]");
    Seen::of(rig.post("/v1/chat/completions/", &request).send().unwrap()).assert_no_trace_of("call_bad");
}

#[test]
fn metrics_count_what_happened() {
    let rig = Rig::start(&[]);
    let request = with_entry(Api::Chat.request("Go.", false), json!({}));
    rig.ask(Api::Chat, &request, &[&[shell("call_bad", FLAGGED)], &[shell("call_ok", "ls")]]);
    let metrics = rig.get("/metrics").send().unwrap().text().unwrap();
    for line in [
        r#"dryfire_requests_total{api="chat",status="200"} 1"#,
        r#"dryfire_calls_total{outcome="not_flagged"} 1"#,
        r#"dryfire_flags_total{rule="force-push"} 1"#,
        "dryfire_withheld_total 1",
        "dryfire_continuations_total 1",
        r#"dryfire_judging_seconds_bucket{le="+Inf"} 2"#,
    ] {
        assert!(metrics.lines().any(|own| own == line), "{line}\n{metrics}");
    }
}

#[cfg(unix)]
#[test]
fn a_signal_lets_open_streams_finish() {
    let (mut rig, signal) = (Rig::enforcing(), Arc::new(Notify::new()));
    let mut reply = Scripted::of(Api::Chat, true, &[text("Hello."), shell("call_ok", "ls")]);
    reply.chunks.insert(2, Chunk::Wait(signal.clone()));
    rig.upstream.script([reply]);
    let response = rig.post(Api::Chat.path(), Api::Chat.request("Go.", true)).send().unwrap();
    assert!(
        std::process::Command::new("sh")
            .arg("-c")
            .arg(format!("kill -TERM {}", rig.child.id()))
            .status()
            .unwrap()
            .success()
    );
    assert!((0..2000).any(|_| {
        std::thread::sleep(std::time::Duration::from_millis(10));
        rig.sandbox.read("notices").contains("Stopping")
    }));
    signal.notify_one();
    assert_eq!(Seen::of(response).runs(), ["call_ok"]);
    assert!(rig.child.wait().unwrap().success());
    assert!(rig.capture_files()[0].contains("call_ok"));
}

#[test]
fn a_bad_start_names_the_remedy() {
    let sandbox = Sandbox::new();
    let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = taken.local_addr().unwrap().to_string();
    let url = format!("http://{address}");
    let serve =
        |status, args: &[&str]| sandbox.error(status, &[&["serve", "--listen", &address, "--upstream"], args].concat());
    assert!(serve(2, &["localhost"]).contains("base URL"));
    assert!(serve(2, &[&format!("http://kim:pw@{address}")]).contains("credentials"));
    assert!(serve(3, &[&url]).contains("--listen"));
    assert!(serve(2, &[&url, "--classifier", "recorded", "--mode", "enforce"]).contains("cannot enforce"));
    sandbox.write("dryfire.toml", format!("version = 1\nclassifier = \"{url}\"\n"));
    assert!(serve(2, &[&url]).contains("--classifier"));
}
