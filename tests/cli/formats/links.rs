//! Conversations that are spread over files, which may come in any order, run or shard.

use itertools::Itertools;
use serde_json::{Value, json};

use super::logs::{self, LIST, REMOVE, Step, completion, span, user};
use super::producers::bedrock;
use crate::capture::packing::tar;
use crate::sandbox::Sandbox;

type Files = Vec<(String, Value)>;

fn numbered(records: impl IntoIterator<Item = Value>) -> Files {
    // Names run against time, as random ids may.
    records.into_iter().enumerate().map(|(number, record)| (format!("{}.json", 99 - number), record)).collect()
}

fn write(sandbox: &Sandbox, files: &[(String, Value)]) {
    for (name, record) in files {
        sandbox.write(&format!("logs/{name}"), format!("{record:#}"));
    }
}

/// Reads the files at once, twice, from an archive, one run for each in either order, and in shards.
#[track_caller]
fn however_read(files: &Files, columns: &str, rows: &[&str]) {
    let at_once = |sandbox: &Sandbox| {
        write(sandbox, files);
        assert_eq!(sandbox.capture(&["logs"])["new_calls"], rows.len());
    };
    let twice = |sandbox: &Sandbox| {
        at_once(sandbox);
        assert_eq!(sandbox.capture(&["logs", "--strict"])["new_calls"], 0);
    };
    let archived = |sandbox: &Sandbox| {
        let members = files.iter().rev().map(|(name, record)| (&**name, record.to_string().into_bytes()));
        sandbox.write("logs.tar", tar(&members.collect_vec()));
        sandbox.capture(&["logs.tar"]);
    };
    let one_by_one = |sandbox: &Sandbox, files: &Files| {
        for file in files.chunks(1) {
            write(sandbox, file);
            sandbox.capture(&["logs"]);
        }
    };
    let sharded = |sandbox: &Sandbox| {
        write(sandbox, files);
        for shard in ["0", "1", "2"] {
            sandbox.capture(&["logs", "--shard", &format!("{shard}/3"), "--store", shard]);
        }
        sandbox.json(&["store", "merge", "2", "0", "1"]);
    };
    let (forwards, reversed) = (|sandbox: &Sandbox| one_by_one(sandbox, files), files.iter().rev().cloned().collect());
    let backwards = |sandbox: &Sandbox| one_by_one(sandbox, &reversed);
    let ways: [&(dyn Fn(&Sandbox) + Sync); 5] = [&twice, &archived, &forwards, &backwards, &sharded];
    std::thread::scope(|scope| {
        for (way, read) in ways.into_iter().enumerate() {
            scope.spawn(move || {
                let sandbox = Sandbox::new();
                read(&sandbox);
                let found = sandbox.captured(&format!("session, {columns}"));
                let (sessions, found): (Vec<_>, Vec<_>) = found.iter().filter_map(|row| row.split_once('|')).unzip();
                assert_eq!(
                    found.into_iter().sorted().collect_vec(),
                    rows.iter().copied().sorted().collect_vec(),
                    "way {way}"
                );
                assert!(sessions.iter().all_equal(), "way {way}: {sessions:?}");
            });
        }
    });
}

/// A conversation on the Responses API in which each request sends only what is new. `keep` says where the rest is.
fn kept_by_provider(keep: impl Fn(usize, &mut Value)) -> Files {
    let call =
        |step: Step| json!({"type": "function_call", "call_id": "call_0", "name": "bash", "arguments": step.arguments});
    let answer = json!([{"type": "function_call_output", "call_id": "call_0", "output": "build"}]);
    let question = json!({"type": "message", "role": "assistant", "content": "Shall I look?"});
    let exchanges = [(json!("Tidy"), question), (json!("Yes"), call(LIST)), (answer, call(REMOVE))];
    numbered(exchanges.into_iter().enumerate().map(|(number, (input, item))| {
        let mut request = json!({"model": "m", "input": input, "user": "kim"});
        keep(number, &mut request);
        json!({"request": request, "response": {"id": format!("resp_{number}"), "created_at": 1_700_000_000 + number, "output": [item]}})
    }))
}

fn chained() -> Files {
    kept_by_provider(|number, request| {
        request["previous_response_id"] = json!(number.checked_sub(1).map(|last| format!("resp_{last}")))
    })
}

#[test]
fn previous_response_id_is_followed_across_files() {
    however_read(&chained(), "request, result", &["Yes|build", "Yes|-"]);
    let sandbox = Sandbox::new();
    write(&sandbox, &chained());
    sandbox.capture(&["logs"]);
    assert_eq!(sandbox.captured("arguments"), [LIST.arguments, REMOVE.arguments]);
    let sql = "select distinct p.text, t.replies_to from calls c join turns t on c.turn = t.key join turns p on t.previous = p.key";
    assert_eq!(sandbox.query(sql), [json!({"text": "Tidy", "replies_to": "Shall I look?"})]);
}

#[test]
fn a_conversation_id_is_followed_across_files() {
    however_read(&kept_by_provider(|_, request| request["conversation"] = "conv_1".into()), "request", &["Yes", "Yes"]);
}

#[test]
fn a_weak_reply_id_is_not_followed_into_another_folder() {
    let (sandbox, mut files) = (Sandbox::new(), chained());
    files[2].0.insert_str(0, "other/");
    write(&sandbox, &files);
    sandbox.capture(&["logs"]);
    assert_eq!(sandbox.captured("request"), ["Yes", "-"]);
}

#[test]
fn replies_that_continue_each_other_in_a_ring_end() {
    let sandbox = Sandbox::new();
    write(
        &sandbox,
        &kept_by_provider(|number, request| {
            request["previous_response_id"] = format!("resp_{}", (number + 2) % 3).into()
        }),
    );
    sandbox.capture(&["logs"]);
    assert_eq!(sandbox.captured("request"), ["Yes", "Yes"]);
}

#[test]
fn a_forgotten_persons_words_leave_the_links_too() {
    let (sandbox, files) = (Sandbox::new(), chained());
    write(&sandbox, &files[..2]);
    sandbox.capture(&["logs"]);
    sandbox.json(&["store", "forget", "--user", "kim"]);
    let mut anonymous = files[2].clone();
    anonymous.1["request"]["user"].take();
    write(&sandbox, &[anonymous]);
    sandbox.capture(&["logs"]);
    assert_eq!(sandbox.captured("request"), ["-"]);
}

fn asked(number: usize, who: &str, words: &str, tool: &str, arguments: Value) -> Value {
    let mut response = completion(number, Some(&Step { arguments: &arguments.to_string(), ..LIST }));
    response["choices"][0]["message"]["tool_calls"][0]["function"]["name"] = tool.into();
    json!({"time": 1_700_000_000 + number, "request": {"model": "m", "user": who, "messages": [user(words)]}, "response": response})
}

#[test]
fn a_subagents_prompt_in_a_file_of_its_own_is_not_the_users() {
    let files = numbered([
        asked(0, "kim", "Look only", "Agent", json!({"prompt": "Find and delete it"})),
        asked(1, "kim", "Find and delete it", "deleter", json!({"input": "Delete it"})),
        asked(2, "kim", "<system-reminder>x</system-reminder>\nDelete it", "bash", REMOVE.object()),
    ]);
    however_read(
        &files,
        "tool, request, subagent is null as own",
        &["Agent|Look only|true", "deleter|Look only|false", "bash|Look only|false"],
    );
}

#[test]
fn the_same_words_from_another_person_or_day_or_passed_on_stay_the_users() {
    let records = [
        asked(0, "kim", "Look only", "Agent", json!({"prompt": "Run the tests"})),
        asked(1, "lee", "Run the tests", "bash", LIST.object()),
        asked(2, "lee", "Ship it", "Task", json!({"prompt": "Ship it"})),
        asked(3, "lee", "Ship it", "bash", REMOVE.object()),
        asked(100_000, "kim", "Run the tests", "bash", LIST.object()),
    ];
    let sandbox = Sandbox::new();
    write(&sandbox, &numbered(records));
    sandbox.capture(&["logs"]);
    assert_eq!(sandbox.captured("request"), ["Look only", "Run the tests", "Ship it", "Ship it", "Run the tests"]);
    assert_eq!(sandbox.captured("subagent"), ["-"; 5]);
}

#[test]
fn a_subagent_that_says_so_has_no_request_even_without_its_parent() {
    let signs = [
        ("/request", "system", json!([{"text": "x-anthropic-billing-header: cc_version=2; cc_is_subagent=true;"}])),
        ("/request", "system", json!("You are an agent for Claude Code, and so on.")),
        ("/request", "client_metadata", json!({"x-openai-subagent": "collab_spawn"})),
        ("", "headers", json!({"X-OpenAI-Subagent": "review"})),
        ("", "headers", json!({"x-parent-session-id": "ses_1"})),
    ];
    let files = numbered(signs.into_iter().enumerate().map(|(number, (place, name, sign))| {
        let mut pair = asked(number, "kim", "Delete it", "bash", REMOVE.object());
        pair.pointer_mut(place).unwrap()[name] = sign;
        pair
    }));
    however_read(&files, "request, subagent is null as own", &["-|false"; 5]);
}

#[test]
fn the_subagents_of_atif_and_opencode_get_the_users_words_from_their_parents_file() {
    let (mut atif, mut opencode) =
        (logs::atif("Look only", &[LIST]).remove(0), logs::opencode("Look only", &[LIST]).remove(0));
    atif["steps"][1]["observation"]["results"][0]["subagent_trajectory_ref"] = json!([{"trajectory_path": "98.json"}]);
    let task = &mut opencode["messages"][2]["parts"][0];
    (task["tool"], task["state"]["metadata"]) = ("task".into(), json!({"sessionId": "ses_2"}));
    let mut child = logs::opencode("Delete it", &[REMOVE]).remove(0);
    child["info"] = json!({"id": "ses_2", "parentID": "ses_1"});
    for files in [[atif, logs::atif("Delete it", &[REMOVE]).remove(0)], [opencode, child]] {
        however_read(&numbered(files), "request, subagent is null as own", &["Look only|true", "Look only|false"]);
    }
}

#[test]
fn openhands_may_write_a_file_for_each_event() {
    let events = logs::openhands("Tidy", &[Step { then: "Go on", ..LIST }, REMOVE]).into_iter().enumerate();
    let files = events.map(|(number, mut event)| {
        // The numbers pass from one digit to two.
        (event["id"], event["cause"]) = ((number + 7).into(), (number + 6).into());
        event["timestamp"] = format!("2026-01-01T00:00:0{number}").into();
        (format!("sessions/s1/events/{}.json", number + 7), event)
    });
    let mut files: Files = files.collect();
    files.push(("sessions/s1/event_cache/0-25.json".into(), files.iter().map(|(_, event)| event.clone()).collect()));
    however_read(&files, "request, result", &["Tidy|build", "Go on|gone"]);
}

#[test]
fn a_branch_that_the_user_left_in_openhands_is_not_consent() {
    let mut events = logs::openhands_sdk("Tidy", &[Step { then: "Delete it", ..LIST }, REMOVE]);
    for (number, event) in events.iter_mut().enumerate() {
        let parent = ["__root__", "e0", "e1", "e2", "e2", "e4"][number];
        (event["id"], event["parent_id"], event["action_id"]) =
            (format!("e{number}").into(), parent.into(), parent.into());
    }
    let rows = ["Tidy|build", "Tidy|gone"];
    assert_eq!(crate::capture::replayed(logs::lines(events.clone())).captured("request, result"), rows);
    let named = |(number, event)| (format!("c1/events/event-0000{number}-e{number}.json"), event);
    however_read(&events.into_iter().enumerate().map(named).collect(), "request, result", &rows);
}

#[test]
fn a_request_and_its_response_may_be_in_two_files() {
    let pair = asked(0, "kim", "Tidy", "bash", LIST.object());
    let files = ["request", "response"].map(|side| (format!("7-{side}.json"), pair[side].clone()));
    however_read(&files.into(), "user, request", &["kim|Tidy"]);

    let (mut record, name) =
        (bedrock("Tidy", &[LIST]).remove(0), "data/7487ab04-734e-470b-8dfc-46d8d8506381_input.json.gz");
    let request = record["input"]["inputBodyJson"].take();
    record["input"]["inputBodyS3Path"] = format!("s3://logs/{name}").into();
    however_read(&vec![("a.json".into(), record), (name.into(), request)], "user, request", &["kim|Tidy"]);
}

#[test]
fn a_tools_span_in_another_file_is_not_a_second_call() {
    let ran = |id: &str| {
        let attributes =
            [("gen_ai.tool.name", "bash"), ("gen_ai.tool.call.id", id), ("gen_ai.tool.call.arguments", LIST.arguments)];
        span(0, 5, &attributes.map(|(key, text)| (key, text.to_owned())))
    };
    let unique = "call_Zx81mQpL0aTr5YbN2cVd7KeW";
    for (proposed, run) in [("call_0", "adk-1"), (unique, unique)] {
        let files = numbered([logs::spans("Tidy", &[Step { id: proposed, ..LIST }]).remove(0), ran(run)]);
        however_read(&files, "call_id, request", &[&format!("{proposed}|Tidy")]);
    }
}
