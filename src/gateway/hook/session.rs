//! What the hook keeps of a transcript between calls, so that each call costs only the new lines.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use memchr::memmem;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::capture::live::Lines;
use crate::capture::{Collector, Proposal, Transcript, call_key, is_unique_id};
use crate::gateway::conversation::denial;
use crate::gateway::recorder::open_private;
use crate::gateway::steps::Steps;
use crate::model::{Call, Key, Setting, Step, Turn};
use crate::policy::Policy;

/// Claude Code deletes a transcript after this long.
const STALE: Duration = Duration::from_secs(30 * 24 * 3600);
const MOST_WAITING: usize = 64;

#[derive(Deserialize)]
pub struct Event {
    tool_name: String,
    #[serde(default)]
    tool_input: Value,
    tool_use_id: Option<String>,
    session_id: Option<String>,
    prompt_id: Option<String>,
    transcript_path: Option<PathBuf>,
    agent_id: Option<String>,
    pub cwd: Option<String>,
}

#[derive(Default, Serialize, Deserialize)]
struct Saved {
    /// The fold's state for the main transcript, and for a subagent's.
    folds: [Option<String>; 2],
    /// The latest prompt that has been waited for.
    prompt: Option<String>,
    steps: Steps,
    /// The ids of the latest calls that have no result.
    waiting: Vec<(String, Key)>,
    lines: Lines,
}

/// The main thread or one subagent.
pub struct Session {
    path: PathBuf,
    capture: PathBuf,
    /// Held throughout, since the hooks of parallel calls run at once.
    lock: Option<File>,
    saved: Saved,
    turn: Option<Arc<Turn>>,
    setting: Setting,
}

impl Session {
    /// Catches up with the transcript. A state that cannot be read costs only time, and a transcript
    /// that cannot be read leaves the call without consent.
    pub fn follow(event: &Event, states: &Path, captures: &Path) -> Self {
        let main = event.transcript_path.clone().unwrap_or_default();
        let text = |text: &Option<String>| text.clone().unwrap_or_default();
        let name = Key::of([main.to_string_lossy().into_owned(), text(&event.session_id), text(&event.agent_id)]);
        let path = states.join(format!("{name}.json"));
        let lock = fs::create_dir_all(states).and_then(|()| open_private(&path.with_extension("lock")));
        let lock = lock.ok().filter(|lock| lock.lock().is_ok());
        let capture = captures.join(format!("hook-{:016x}.jsonl", name.short()));
        // The state says what the capture already has, so it goes when the capture does.
        let saved =
            fs::read(&path).ok().filter(|_| capture.exists()).and_then(|json| serde_json::from_slice(&json).ok());
        if saved.is_none() {
            remove_stale(states);
        }
        let mut session =
            Self { path, capture, lock, saved: saved.unwrap_or_default(), turn: None, setting: Setting::default() };
        if let Some(prompt) = event.prompt_id.as_ref().filter(|&prompt| session.saved.prompt.as_ref() != Some(prompt)) {
            await_prompt(&main, prompt);
            session.saved.prompt = Some(prompt.clone());
        }
        let Ok(mut transcript) = Transcript::resume(&main, session.saved.folds[0].as_deref()) else { return session };
        session.saved.folds[0] = Some(std::mem::take(&mut transcript.state));
        (session.turn, session.setting) =
            (transcript.turn.clone(), transcript.setting.as_deref().cloned().unwrap_or_default());
        if let Some(agent) = &event.agent_id {
            let own = main.with_extension("").join("subagents").join(format!("agent-{agent}.jsonl"));
            transcript = Transcript::resume_subagent(&own, session.saved.folds[1].as_deref(), transcript.turn)
                .unwrap_or_default();
            session.saved.folds[1] = Some(std::mem::take(&mut transcript.state));
        }
        session.take_in(transcript, event.agent_id.as_deref());
        session
    }

    fn take_in(&mut self, transcript: Transcript, agent: Option<&str>) {
        let Saved { steps, waiting, lines, .. } = &mut self.saved;
        if transcript.is_from_start && !transcript.news.calls.is_empty() {
            (*steps, *waiting) = Default::default();
        }
        let calls = transcript.news.calls.iter().filter(|call| call.setting.thread.as_deref() == agent);
        let mut results = Vec::new();
        for call in calls {
            if steps.has(call.key) {
                results.push((call.key, call.step.result.clone()));
            } else {
                steps.push(call);
                lines.call(call);
                waiting.extend(call.step.result.is_none().then(|| (call.call_id.clone(), call.key)));
            }
        }
        results.extend(transcript.news.sequels.into_iter().map(|sequel| (sequel.key, sequel.result)));
        for (key, result) in results.into_iter().filter_map(|(key, result)| Some((key, result?))) {
            waiting.retain(|(_, own)| *own != key);
            if steps.answer(key, &result) {
                lines.result(key, result);
            }
        }
        waiting.drain(..waiting.len().saturating_sub(MOST_WAITING));
    }

    /// The event's call, and whether its key is the one that the transcript gives or will give it.
    pub fn call(&self, event: &Event) -> (Call, bool) {
        let (id, session) =
            (event.tool_use_id.as_deref().unwrap_or_default(), event.session_id.clone().unwrap_or_default());
        let known = self.saved.waiting.iter().rfind(|(own, _)| own == id).map(|(_, key)| *key);
        let key = known.unwrap_or_else(|| call_key(id, &session, u64::MAX));
        let (thread, cwd, source) = (event.agent_id.clone(), event.cwd.clone(), "claude-code".to_owned());
        let setting = &Collector::default().setting(Setting { session, thread, cwd, source, ..self.setting.clone() });
        let (arguments, time) = (&event.tool_input.to_string(), Some(chrono::Utc::now().timestamp_millis()));
        let proposal = Proposal {
            key,
            id,
            tool: &event.tool_name,
            arguments,
            time,
            description: None,
            turn: self.turn.as_ref(),
            setting,
        };
        (proposal.into_call(), known.is_some() || is_unique_id(id))
    }

    pub fn steps_before(&self, call: &Call) -> Vec<Arc<Step>> {
        self.saved.steps.before(call.key)
    }

    pub fn record(&mut self, mut call: Call, is_denied: bool, policy: &Policy) {
        let Saved { steps, lines, .. } = &mut self.saved;
        if !steps.has(call.key) {
            steps.push(&call);
        }
        call.step.result = is_denied.then(denial).filter(|denial| steps.answer(call.key, denial));
        lines.policy(policy);
        lines.call(&call);
    }

    /// Writes the capture, then the state: a kill between the two repeats some lines and loses none.
    pub fn save(mut self) -> Result<()> {
        open_private(&self.capture)?.write_all(&self.saved.lines.take())?;
        let mut state = tempfile::NamedTempFile::new_in(self.path.parent().unwrap_or(&self.path))?;
        state.write_all(&serde_json::to_vec(&self.saved)?)?;
        state.persist(&self.path)?;
        drop(self.lock);
        Ok(())
    }
}

/// Claude Code writes its transcript a moment late, so after a quick reply the words that ask for a
/// call, or forbid it, may not be there yet.
fn await_prompt(transcript: &Path, prompt: &str) {
    const TAIL: u64 = 1 << 20;
    const PATIENCE: Duration = Duration::from_secs(1);
    let is_behind = || -> io::Result<bool> {
        let (mut file, mut tail) = (File::open(transcript)?, Vec::new());
        file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(TAIL)))?;
        file.read_to_end(&mut tail)?;
        let has = |text: &str| memmem::find(&tail, text.as_bytes()).is_some();
        // A transcript whose messages name no prompts never will.
        Ok(!has(prompt) && (has("\"promptId\"") || !has("\"role\"")))
    };
    let started = Instant::now();
    while is_behind().unwrap_or(true) && started.elapsed() < PATIENCE {
        std::thread::sleep(Duration::from_millis(5));
    }
}

fn remove_stale(states: &Path) {
    for entry in fs::read_dir(states).into_iter().flatten().flatten() {
        let age = entry.metadata().and_then(|metadata| metadata.modified()).ok().and_then(|time| time.elapsed().ok());
        if age.is_some_and(|age| age > STALE) {
            let _ = fs::remove_file(entry.path());
        }
    }
}
