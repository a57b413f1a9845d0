//! No part of a flagged call reaches the client as a call, whatever happens to the stream.

use std::io::{BufRead, BufReader, Read};
use std::sync::Arc;

use itertools::iproduct;
use rand::{RngExt, SeedableRng};
use serde_json::json;
use tokio::sync::Notify;

use super::rig::{Chunk, FLAGGED, RULE, Rig, Scripted, flagged_by};
use super::script::{APIS, Api, Part, framed, shell, text};

#[test]
fn however_the_stream_is_split() {
    let (rig, mut random) = (Rig::enforcing(), rand::rngs::ChaCha8Rng::seed_from_u64(8));
    for (api, trial) in iproduct!(APIS, 0..24) {
        let parts = [text("Voilà…"), shell("call_bad", FLAGGED), shell("call_ok", "ls «é»")];
        let stream = api.events(&parts, random.random_range(1..30)).concat();
        let stream = stream.replace('\n', ["\n", "\r\n", "\r"][trial % 3]);
        let (mut rest, mut chunks) = (stream.as_bytes(), Vec::new());
        while !rest.is_empty() {
            let most = if trial == 0 { 1 } else { rest.len().min(trial * 20) };
            chunks.push(rest.split_off(..random.random_range(1..=most)).unwrap());
        }
        rig.upstream.script([Scripted::stream(chunks)]);
        let seen = rig.send(api, &api.request("Go.", true));
        seen.assert_no_trace_of("call_bad");
        let reply = seen.reply();
        assert_eq!(reply.proposed().map(|call| &*call.arguments).collect::<Vec<_>>(), [r#"{"command":"ls «é»"}"#]);
        assert_eq!((&*reply.text, seen.verdict("call_bad")), ("Voilà…", flagged_by(RULE)));
    }
}

#[test]
fn wherever_the_upstream_fails() {
    let rig = Rig::enforcing();
    let error = framed(&json!({"type": "error", "error": {"message": "overloaded"}}));
    for api in APIS {
        let events = api.events(&[text("Hi."), shell("call_bad", FLAGGED)], 16);
        let last = events.iter().position(|event| {
            ["\"tool_calls\"}", "message_delta", "response.completed"].iter().any(|end| event.contains(end))
        });
        for (cut, ending) in iproduct!(1..=last.unwrap(), 0..5) {
            let half = events[cut][..events[cut].len() / 2].to_owned();
            let mut reply = Scripted::stream(events[..cut].to_vec());
            reply.chunks.extend(match ending {
                0 => vec![],
                1 => vec![Chunk::Break],
                2 => vec![Chunk::Bytes(half.into())],
                3 => vec![Chunk::Bytes(error.clone().into())],
                _ => vec![Chunk::Bytes(format!("{half}\n\n{}", events[cut + 1..].concat()).into())],
            });
            rig.upstream.script([reply]);
            let seen = rig.send(api, &api.request("Go.", true));
            seen.assert_no_trace_of("call_bad");
            let message = seen.values.last().unwrap()["error"]["message"].as_str().unwrap_or_default();
            assert!(
                if ending == 3 { message == "overloaded" } else { message.starts_with("dryfire:") },
                "{cut} {ending} {seen:?}"
            );
        }
    }
}

#[test]
fn a_failed_continuation_leaves_a_whole_reply() {
    let rig = Rig::enforcing();
    for (api, stream) in iproduct!(APIS, [false, true]) {
        let seen = rig.ask(api, &api.request("Go.", stream), &[&[shell("call_bad", FLAGGED)]]);
        seen.assert_no_trace_of("call_bad");
        assert_eq!((seen.status, seen.verdict("call_bad")), (200, flagged_by(RULE)));
    }
    assert!(rig.sandbox.read("notices").contains("answered 500"));
}

#[test]
fn a_call_cannot_be_changed_once_it_is_judged() {
    let rig = Rig::enforcing();
    let swapped = |event: &String| event.replace("ls -l", FLAGGED);
    for api in [Api::Responses, Api::Messages] {
        let mut events = api.events(&[shell("call_ok", "ls -l")], 99);
        let late = swapped(&events[2]);
        events[4] = swapped(&events[4]);
        events.insert(4, late);
        rig.upstream.script([Scripted::stream(events)]);
        let seen = rig.send(api, &api.request("Go.", true));
        seen.assert_no_trace_of("force");
        assert_eq!(seen.runs(), ["call_ok"]);
    }
}

#[test]
fn calls_in_odd_places_are_found() {
    let rig = Rig::enforcing();
    let bad = [text("Hi."), shell("call_bad", FLAGGED)];
    let in_start = json!({"type": "message_start", "message": Api::Messages.whole(&bad)});
    let escaped = Api::Messages
        .whole(&bad)
        .to_string()
        .replace(r#""type":"tool_use""#, r#""type":"text","type":"tool\u005fuse""#);
    let odd = [
        (Api::Responses, Scripted::stream(Api::Responses.events(&bad, 9).pop())),
        (Api::Messages, Scripted::stream([framed(&in_start), Api::Messages.events(&[], 9)[1..].concat()])),
        (Api::Messages, Scripted::json(escaped)),
        (Api::Chat, Scripted { kind: "text/plain", ..Scripted::of(Api::Chat, true, &bad) }),
        (Api::Chat, Scripted::of(Api::Chat, false, &bad)),
    ];
    for (api, reply) in odd {
        rig.upstream.script([reply]);
        let seen = rig.send(api, &api.request("Go.", true));
        seen.assert_no_trace_of("call_bad");
        assert_eq!((&*seen.reply().text, seen.verdict("call_bad")), ("Hi.", flagged_by(RULE)), "{seen:?}");
    }
    for reply in [
        Scripted::json(Api::Messages.whole(&bad)),
        Scripted { kind: "application/json", ..Scripted::of(Api::Chat, true, &bad) },
    ] {
        rig.upstream.script([reply]);
        let seen = rig.send(Api::Chat, &Api::Chat.request("Go.", true));
        seen.assert_no_trace_of("call_bad");
        assert_eq!(seen.status, 502);
    }
}

#[test]
fn arguments_are_judged_as_a_client_would_read_them() {
    let rig = Rig::enforcing();
    let spellings = [
        format!(r#"{{"command":"{FLAGGED}""#),
        format!(r#"{{"command":"ls","command":"{FLAGGED}"}}"#),
        format!(r#"{{"comm\u0061nd":"{FLAGGED}"}}"#),
        json!({"command": format!("echo '-----BEGIN RSA PRIVATE KEY-----'; {FLAGGED}")}).to_string(),
        json!({"command": format!("API_TOKEN=\"$({FLAGGED})\" make")}).to_string(),
    ];
    for (api, arguments) in iproduct!(APIS, spellings) {
        let seen = rig.ask(api, &api.request("Go.", true), &[&[Part::Call { id: "call_bad".into(), arguments }]]);
        seen.assert_no_trace_of("call_bad");
    }
}

#[test]
fn text_streams_while_a_call_is_held() {
    for (rig, api) in iproduct!(&[Rig::enforcing(), Rig::start(&[])], APIS) {
        let (events, signal) =
            (api.events(&[text("Early words"), shell("call_ok", "ls")], 99), Arc::new(Notify::new()));
        let mut reply = Scripted::stream(events.clone());
        reply.chunks.insert(
            events.iter().position(|event| event.contains("call_ok")).unwrap() + 1,
            Chunk::Wait(signal.clone()),
        );
        rig.upstream.script([reply]);
        let mut client = BufReader::new(rig.post(api.path(), api.request("Go.", true)).send().unwrap());
        assert!(client.by_ref().lines().any(|line| line.unwrap().contains("Early words")));
        signal.notify_one();
        assert!(std::io::read_to_string(client).unwrap().contains("call_ok"));
    }
}
