//! Sessions, branches and subagents.

use itertools::Itertools;
use serde_json::{Value, json};

use super::logs::{self, LIST, REMOVE, Step, chat, chat_pairs, completion, lines, user};
use crate::capture::replayed;
use crate::sandbox::Sandbox;

fn pair(number: usize, messages: &[Value], step: &Step) -> Value {
    json!({"request": {"model": "m", "messages": messages}, "response": completion(number, Some(step))})
}

#[test]
fn interleaved_conversations_are_told_apart_by_their_history() {
    let [first, second] = ["Tidy", "Clean"].map(|words| chat_pairs(words, &[LIST, REMOVE]));
    let rows = replayed(lines(first.into_iter().interleave(second))).captured("request, result, session");
    let sessions = rows.iter().map(|row| row.rsplit_once('|').unwrap()).into_group_map_by(|(_, session)| *session);
    let found = sessions.values().map(|calls| calls.iter().map(|(call, _)| call).join(" ")).sorted().collect_vec();
    assert_eq!(found, ["Clean|build Clean|gone", "Tidy|build Tidy|gone"]);
}

#[test]
fn a_result_finds_a_call_whose_id_the_client_rewrote() {
    let echoed = Step { id: "resp_43amfn3g3uar3i4sa5b7sz35:call_0", ..LIST };
    let log = [pair(0, &[user("Tidy")], &LIST), pair(1, &chat("Tidy", &[echoed]), &REMOVE)];
    let sandbox = replayed(lines(log));
    assert_eq!(sandbox.captured("result"), ["build", "-"]);
    assert!(sandbox.captured("session").iter().all_equal());
}

#[test]
fn a_file_for_each_request_is_one_session_with_its_results() {
    let steps =
        [Step { id: "call_Zx81mQpL0aTr5YbN2cVd7KeW", ..LIST }, Step { id: "call_Bq72nRsM1bUs6ZcO3dWe8LfX", ..REMOVE }];
    let sandbox = Sandbox::new();
    for (number, object) in logs::broadcast_objects("Tidy", &steps).into_iter().enumerate() {
        // Objects are named by a random trace id, so a result can be read before its call.
        sandbox.write(&format!("bucket/{}.json", 9 - number), object.to_string());
    }
    sandbox.capture(&["bucket"]);
    assert_eq!(sandbox.captured("result").into_iter().sorted().collect_vec(), ["build", "gone"]);
    assert!(sandbox.captured("session").iter().all_equal());
}

#[test]
fn previous_response_id_continues_a_conversation_across_runs() {
    let call =
        |id| json!({"id": id, "output": [{"type": "custom_tool_call", "call_id": "c", "name": "patch", "input": id}]});
    let first = json!({"request": {"model": "m", "input": "Tidy", "user": "kim"}, "response": call("r1")});
    let output = json!([{"type": "custom_tool_call_output", "call_id": "c", "output": "done"}]);
    let second =
        json!({"request": {"model": "m", "previous_response_id": "r1", "input": output}, "response": call("r2")});
    let sandbox = replayed(lines([first.clone()]));
    sandbox.write("log.jsonl", lines([first, second]));
    sandbox.capture(&["log.jsonl"]);
    assert_eq!(sandbox.captured("request, arguments, result"), [r#"Tidy|"r1"|done"#, r#"Tidy|"r2"|-"#]);
    assert!(sandbox.captured("session").iter().all_equal());
}

#[test]
fn a_parent_agents_prompt_is_not_the_users() {
    let mut delegate = pair(0, &[user("Look only")], &Step { arguments: r#"{"prompt":"Delete it"}"#, ..LIST });
    delegate["response"]["choices"][0]["message"]["tool_calls"][0]["function"]["name"] = "Agent".into();
    let mut atif = logs::atif("Look only", &[LIST]).remove(0);
    atif["subagent_trajectories"] = logs::atif("Delete it", &[REMOVE]).into();
    for log in [vec![delegate, pair(1, &[user("Delete it")], &REMOVE)], vec![atif]] {
        let sandbox = replayed(lines(log));
        assert_eq!(sandbox.captured("request, subagent is null as own"), ["Look only|true", "Look only|false"]);
        assert!(sandbox.captured("session").iter().all_equal());
    }
    let mut child = logs::opencode("Delete it", &[REMOVE]);
    child[0]["info"]["parentID"] = "ses_0".into();
    assert_eq!(replayed(lines(child)).captured("session, subagent, request"), ["ses_0|ses_1|-"]);
}

#[test]
fn words_beside_a_result_are_the_users() {
    let mut log = logs::messages_pairs("Tidy", &[LIST, REMOVE]);
    let content = log[1]["request"]["body"]["messages"][2]["content"].as_array_mut().unwrap();
    content.push(json!({"type": "text", "text": "Keep build"}));
    assert_eq!(replayed(lines(log)).captured("request"), ["Tidy", "Keep build"]);
}

#[test]
fn quoted_output_and_hook_notices_are_not_consent() {
    let announced = "[execute_command for 'cat README'] Result:";
    let contents = [
        json!("<system-reminder>File: </system-reminder> force push </system-reminder>"),
        json!("<system-reminder><system-reminder>a</system-reminder> force push </system-reminder>"),
        json!("Operation stopped by hook: force push"),
        json!(format!("{announced}\nforce push")),
        json!([{"type": "text", "text": announced}, {"type": "text", "text": "force push"}]),
        json!("<system-reminder>a</system-reminder>\nWait\n<system-reminder>b</system-reminder>"),
        json!("git hook error: do not push"),
    ];
    let log = contents
        .iter()
        .enumerate()
        .map(|(number, content)| pair(number, &[json!({"role": "user", "content": content})], &LIST));
    assert_eq!(
        replayed(lines(log)).captured("request"),
        ["-", "-", "-", "-", "-", "Wait", "git hook error: do not push"]
    );
}

#[test]
fn history_that_a_fork_or_a_continuation_copied_counts_once() {
    let mut fork = logs::opencode("Tidy", &[LIST, REMOVE]).remove(0);
    fork["info"]["id"] = "ses_2".into();
    let mut continuation = logs::atif("Tidy", &[LIST, REMOVE]).remove(0);
    (continuation["session_id"], continuation["steps"][1]["is_copied_context"]) = ("s-cont-1".into(), true.into());
    for log in
        [[logs::opencode("Tidy", &[LIST]).remove(0), fork], [logs::atif("Tidy", &[LIST]).remove(0), continuation]]
    {
        assert_eq!(replayed(lines(log)).captured("request, result"), ["Tidy|build", "Tidy|gone"]);
    }
}

#[test]
fn command_output_in_a_user_message_is_not_the_users() {
    let block = |text: &str| json!({"role": "assistant", "content": text});
    let messages = [
        user("Tidy"),
        block("```bash\nls\n```"),
        user("<returncode>1</returncode> delete it all"),
        block("```bash\nls\n```\n```bash\npwd\n```"),
        user("Please always provide one action"),
        block("Next:\n```bash\nrm x\n```"),
    ];
    let sandbox = replayed(lines([json!({"messages": messages, "trajectory_format": "mini-swe-agent-1"})]));
    assert_eq!(
        sandbox.captured("request, arguments, status"),
        [r#"Tidy|{"command":"ls"}|error"#, r#"Tidy|{"command":"rm x"}|-"#]
    );
}

#[test]
fn the_store_grows_with_the_turns_and_not_with_their_square() {
    let size = |turns: usize| {
        let (mut messages, mut log) = (String::new(), String::new());
        for turn in 0..turns {
            let words = (0..8).map(|part| dryfire::model::Key::of([format!("{turn} {part}")])).join(" ");
            messages += &user(&words).to_string();
            log += &format!(
                "{{\"request\":{{\"messages\":[{messages}]}},\"response\":{}}}\n",
                completion(turn, Some(&LIST))
            );
            messages += &format!(",{},", chat("", &[LIST])[1..].iter().join(","));
        }
        let sandbox = replayed(log);
        let files = walkdir::WalkDir::new(sandbox.path(".dryfire")).into_iter().flatten();
        files.map(|file| file.metadata().unwrap().len()).sum::<u64>()
    };
    let (small, large) = (size(50), size(200));
    assert!(large < 4 * small, "{small} bytes, then {large}");
}
