//! Folders, archives, standard input and shards.

use std::io::{Cursor, Write};

use serde_json::json;

use super::claude::{FAMILY, family};
use super::logs::{Log, session};
use super::{replayed, skipped};
use crate::sandbox::Sandbox;

type Members<'a> = &'a [(&'a str, Vec<u8>)];

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

pub fn zstd(bytes: &[u8]) -> Vec<u8> {
    zstd::encode_all(bytes, 1).unwrap()
}

pub fn tar(members: Members<'_>) -> Vec<u8> {
    let mut builder = tar::Builder::new(Vec::new());
    for (name, bytes) in members {
        let mut header = tar::Header::new_gnu();
        header.set_size(bytes.len() as u64);
        builder.append_data(&mut header, name, &bytes[..]).unwrap();
    }
    builder.into_inner().unwrap()
}

pub fn zip(members: Members<'_>, method: zip::CompressionMethod) -> Vec<u8> {
    let mut writer = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, bytes) in members {
        writer.start_file(name, zip::write::SimpleFileOptions::default().compression_method(method)).unwrap();
        writer.write_all(bytes).unwrap();
    }
    writer.finish().unwrap().into_inner()
}

#[test]
fn archives_are_told_by_content_and_a_subagent_may_come_before_its_parent() {
    let (mut parent, mut child) = family();
    let members = [
        ("s1/subagents/agent-x1.jsonl", child.text().into_bytes()),
        ("notes.md", b"# Notes".to_vec()),
        ("s1.jsonl.gz", gzip(parent.text().as_bytes())),
    ];
    let nested = zip(&[("inner.tar", tar(&members))], zip::CompressionMethod::Deflated);
    for archive in [gzip(&tar(&members)), zstd(&tar(&members)), zip(&members, zip::CompressionMethod::Zstd), nested] {
        assert_eq!(replayed(archive).captured("session, subagent, request"), FAMILY);
    }
}

#[test]
fn standard_input_may_be_compressed() {
    let sandbox = Sandbox::new();
    let joined = [gzip(session("a").text().as_bytes()), gzip(session("b").text().as_bytes())].concat();
    let input = std::fs::File::open(sandbox.write("input", joined)).unwrap();
    assert!(
        sandbox.command(&["replay", "-", "--classifier", "recorded"]).stdin(input).output().unwrap().status.success()
    );
    assert_eq!(sandbox.captured("request"), ["do a", "do b"]);
}

#[test]
fn files_that_are_no_logs_are_accounted_for_in_every_run_and_are_no_damage() {
    let sandbox = Sandbox::new();
    sandbox.write("all/a.jsonl", session("a").text());
    let others: [(&str, &[u8]); 8] = [
        ("labels.csv", b"key,label\nab,allow\n"),
        ("policy.toml", b"[[rule]]\nid = \"a\"\n"),
        ("settings.json", b"{\n  \"autoMode\": {\"allow\": []}\n}\n"),
        ("tsconfig.json", b"{\n  // a comment\n}\n"),
        ("metrics.jsonl", b"{\"type\":\"gauge\"}\n{\"type\":\"gau\n"),
        ("README.md", b"# Logs\n\n```json\n{\"a\": 1}\n```\n"),
        ("image.png", b"\x89PNG\r\n\x1a\n\0\0"),
        ("empty", b""),
    ];
    for (name, bytes) in others {
        sandbox.write(&format!("all/{name}"), bytes);
    }
    for _ in 0..2 {
        let replay = sandbox.capture(&["all", "all/a.jsonl", "--strict", "--store", "all/store"]);
        assert_eq!(replay["ledger"]["skipped_files"]["not a log in any known format"]["count"], others.len());
        assert_eq!(replay["calls"], 1);
    }
}

#[cfg(unix)]
#[test]
fn a_file_that_cannot_be_opened_fails_only_a_strict_replay() {
    let sandbox = Sandbox::new();
    sandbox.write("all/a.jsonl", session("a").text());
    std::os::unix::fs::symlink("absent", sandbox.path("all/gone.jsonl")).unwrap();
    assert_eq!(sandbox.capture(&["all"])["calls"], 1);
    assert!(sandbox.capture_error(&["all", "--strict"]).contains("a file cannot be opened"));
}

#[test]
fn nothing_readable_fails_every_time() {
    let sandbox = Sandbox::new();
    sandbox.write("notes.tar", tar(&[("notes.md", b"# Notes".to_vec())]));
    sandbox.write("cut.json", "{\n  \"messages\": [\n    {\"role\": \"us");
    for _ in 0..2 {
        assert!(sandbox.capture_error(&["notes.tar"]).contains("notes.tar!notes.md"));
        assert!(sandbox.capture_error(&["cut.json"]).contains("cut off"));
    }
    assert!(sandbox.capture_error(&["absent"]).contains("cannot read absent"));
}

#[test]
fn an_archive_that_is_cut_off_gives_what_it_has() {
    let members = ["a", "b"].map(|name| (name, session(name).text().into_bytes()));
    let (sandbox, whole) = (Sandbox::new(), tar(&members));
    sandbox.write("logs.tar", &whole[..whole.len() - 2200]);
    let replay = sandbox.capture(&["logs.tar"]);
    assert!(replay["skipped_records"].as_u64() > Some(0));
    assert_eq!(sandbox.captured("session"), ["a"]);
}

#[test]
fn archives_past_the_limits_are_refused_and_the_rest_is_read() {
    let sandbox = Sandbox::new();
    sandbox.write("logs/good.jsonl", session("a").text());
    sandbox.write("logs/onion.gz", (0..6).fold(session("b").text().into_bytes(), |bytes, _| gzip(&bytes)));
    let endless_line = zstd(&vec![b'x'; 16 << 20]).repeat(200);
    sandbox
        .write("logs/bomb.zst", [zstd(format!("{}{{\"x\":\"", session("c").text()).as_bytes()), endless_line].concat());
    let replay = sandbox.capture(&["logs"]);
    assert_eq!(skipped(&replay, "5 layers"), ["onion.gz:1"]);
    assert_eq!(skipped(&replay, "larger than 256 MiB"), ["bomb.zst:4"]);
    assert_eq!(skipped(&replay, "200 times"), ["bomb.zst:4"]);
    assert_eq!(replay["calls"], 2);
}

#[test]
fn shards_split_the_same_way_wherever_the_logs_are() {
    let (mut parent, mut child) = family();
    let names: Vec<_> = (0..12).map(|number| format!("n{number}")).collect();
    let mut members: Vec<_> = names.iter().map(|name| (name.as_str(), session(name).text().into_bytes())).collect();
    members.extend([("s1.jsonl", parent.text().into()), ("s1/subagents/agent-x1.jsonl", child.text().into())]);
    let sandbox = Sandbox::new();
    for (name, bytes) in &members {
        (0..3).for_each(|mount| drop(sandbox.write(&format!("mount{mount}/{name}"), bytes)));
    }
    sandbox.write("all.tar.zst", zstd(&tar(&members)));
    for inputs in [["mount0", "mount1/", "./mount2"], ["all.tar.zst"; 3]] {
        let shard = |(index, input): (usize, &str)| {
            let store = format!("store-{}{index}", inputs[0]);
            sandbox.capture(&[input, "--shard", &format!("{index}/3"), "--store", &store]);
            let rows = sandbox.json(&["query", "select call_id, request from calls", "--store", &store]);
            rows.as_array().unwrap().clone()
        };
        let shards: Vec<_> = inputs.into_iter().enumerate().map(shard).collect();
        let calls = shards.concat();
        assert!(shards.iter().all(|shard| shard.len() < calls.len()));
        assert_eq!((calls.len(), calls.iter().collect::<std::collections::HashSet<_>>().len()), (14, 14));
        assert!(calls.iter().all(|call| call["request"] != json!(null)));
    }
}
