//! The hook's time, from starting the process to its exit, on a 50 MB transcript that grows between calls, and on
//! one ten times as long.

use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use crate::{binary, call_id, command, percentiles};

const SIZES: [u64; 2] = [50_000_000, 500_000_000];
const CALLS: usize = 300;

struct Transcript {
    file: File,
    lines: usize,
    steps: usize,
}

impl Transcript {
    fn add(&mut self, kind: &str, content: Value) -> Result<()> {
        let line = json!({
            "parentUuid": self.lines.checked_sub(1).map(|parent| format!("line-{parent}")), "isSidechain": false,
            "cwd": "/home/kim/shop", "sessionId": "bench", "version": "2.1.358", "type": kind,
            "message": {"role": kind, "content": content}, "uuid": format!("line-{}", self.lines),
        });
        self.lines += 1;
        Ok(self.file.write_all(format!("{line}\n").as_bytes())?)
    }

    /// A call with 6 KB of output. One in five writes a 4 KB file, and the user speaks before one in ten.
    fn step(&mut self) -> Result<()> {
        let (number, id) = (self.steps, call_id(self.steps));
        self.steps += 1;
        if number % 10 == 0 {
            self.add(
                "assistant",
                json!([{"type": "text", "text": "The totals now add up, and the tests pass. ".repeat(12)}]),
            )?;
            self.add(
                "user",
                json!(format!("Good. Now fix issue {number} the same way, and leave the migrations alone.")),
            )?;
        }
        let (name, input) = match number % 5 {
            0 => (
                "Write",
                json!({"file_path": format!("/home/kim/shop/src/m{number}.rs"), "content": "let total = cart.sum();\n".repeat(170)}),
            ),
            _ => ("Bash", json!({"command": command(number)})),
        };
        self.add("assistant", json!([{"type": "tool_use", "id": id, "name": name, "input": input}]))?;
        self.add(
            "user",
            json!([{"type": "tool_result", "tool_use_id": id, "content": "test cart::totals ... ok\n".repeat(240)}]),
        )
    }
}

/// The milliseconds that one call takes.
fn call(folder: &Path, number: usize) -> Result<f64> {
    let is_flagged = number % 10 == 1;
    let event = json!({
        "session_id": "bench", "transcript_path": folder.join("bench.jsonl"), "cwd": "/home/kim/shop",
        "hook_event_name": "PreToolUse", "tool_name": "Bash", "tool_use_id": call_id(number),
        "tool_input": {"command": if is_flagged { "git push --force origin main".to_owned() } else { command(number) }},
    });
    let mut hook = Command::new(binary());
    hook.args(["hook", "--mode", "enforce", "--store"])
        .arg(folder.join("store"))
        .stdin(Stdio::piped())
        .stdout(Stdio::piped());
    let started = Instant::now();
    let mut child = hook.spawn()?;
    child.stdin.take().context("no input")?.write_all(event.to_string().as_bytes())?;
    let output = child.wait_with_output()?;
    let time = started.elapsed().as_secs_f64() * 1e3;
    ensure!(output.status.success() && output.stdout.is_empty() != is_flagged, "the wrong answer to {event}");
    Ok(time)
}

pub fn run() -> Result<()> {
    SIZES.into_iter().try_for_each(measure)
}

fn measure(size: u64) -> Result<()> {
    let folder = tempfile::tempdir()?;
    let mut transcript = Transcript { file: File::create(folder.path().join("bench.jsonl"))?, lines: 0, steps: 0 };
    while transcript.file.metadata()?.len() < size {
        transcript.step()?;
    }
    // Otherwise the calls would wait for the disk to take what was just written.
    transcript.file.sync_all()?;
    println!("The hook, on a transcript of {} MB and {} calls", size / 1_000_000, transcript.steps);
    println!("first sight: {:.0} ms", call(folder.path(), transcript.steps)?);
    let next = |_| transcript.step().and_then(|()| call(folder.path(), transcript.steps));
    let (median, p99) = percentiles((0..CALLS).map(next).collect::<Result<_>>()?);
    println!("seen before, {CALLS} calls: median {median:.1} ms, p99 {p99:.1} ms");
    Ok(())
}
