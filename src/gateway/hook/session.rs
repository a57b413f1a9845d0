//! What the hook keeps of a transcript between calls, so that each call costs only the new lines.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use foldhash::HashSet;
use memchr::memmem;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::state::{self, StateFile};
use super::turns::{Archive, Recalled};
use crate::capture::live::Lines;
use crate::capture::{Collector, Proposal, Transcript, call_key, is_unique_id};
use crate::gateway::conversation::denial;
use crate::gateway::decision::Decision;
use crate::gateway::recorder::private;
use crate::gateway::steps::Steps;
use crate::model::{Call, Key, Setting, Step, Turn};
use crate::policy::Policy;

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
    recalled: Recalled,
    /// Names the classifiers that chose those turns. Others may need other turns.
    listeners: Key,
    steps: Steps,
    /// The ids of the latest calls that have no result.
    waiting: Vec<(String, Key)>,
    lines: Lines,
}

impl Saved {
    /// What spares a new subagent the reading of the main transcript.
    fn inherited(Self { folds: [main, _], prompt, recalled, .. }: Self) -> Self {
        Self { folds: [main, None], prompt, recalled, ..Self::default() }
    }
}

/// The main thread or one subagent.
pub struct Session {
    file: io::Result<StateFile>,
    archive: Archive,
    capture: PathBuf,
    saved: Saved,
    /// The turns that came in the state, and so are in the archive.
    archived: Vec<Key>,
    /// The conversation, with gaps where the classifiers recall nothing.
    turn: Option<Arc<Turn>>,
    setting: Setting,
}

impl Session {
    /// Catches up with the transcript. A state that cannot be read costs only time, and a transcript
    /// that cannot be read leaves the call without consent.
    pub fn follow(event: &Event, listeners: Key, states: &Path, captures: &Path) -> Self {
        let mut session = Self::open(event, states, captures);
        let earlier = session.recall(listeners);
        let (main, saved) = (event.transcript_path.clone().unwrap_or_default(), &mut session.saved);
        if let Some(prompt) = event.prompt_id.as_ref().filter(|&prompt| saved.prompt.as_ref() != Some(prompt)) {
            await_prompt(&main, prompt);
            saved.prompt = Some(prompt.clone());
        }
        let Ok(mut transcript) = Transcript::resume(&main, saved.folds[0].take().as_deref(), earlier) else {
            return session;
        };
        saved.folds[0] = Some(std::mem::take(&mut transcript.state));
        (session.turn, session.setting) =
            (transcript.turn.clone(), transcript.setting.as_deref().cloned().unwrap_or_default());
        if let Some(agent) = &event.agent_id {
            let own = main.with_extension("").join("subagents").join(format!("agent-{agent}.jsonl"));
            transcript =
                Transcript::resume_subagent(&own, saved.folds[1].as_deref(), transcript.turn).unwrap_or_default();
            saved.folds[1] = Some(std::mem::take(&mut transcript.state));
        }
        session.take_in(transcript, event.agent_id.as_deref());
        session
    }

    fn open(event: &Event, states: &Path, captures: &Path) -> Self {
        let main = event.transcript_path.as_deref().map(Path::to_string_lossy).unwrap_or_default();
        let [main, own] = [None, event.agent_id.as_deref()]
            .map(|agent| Key::of([&*main, event.session_id.as_deref().unwrap_or_default(), agent.unwrap_or_default()]));
        let path = |name: Key| states.join(format!("{name}.state"));
        let (mut file, archive) = (StateFile::open(&path(own)), Archive::new(path(main).with_extension("turns")));
        let capture = captures.join(format!("hook-{:016x}.jsonl", own.short()));
        // The state says what the capture already has, so it goes when the capture does.
        let saved = file.as_mut().ok().and_then(StateFile::load).filter(|_| capture.exists());
        if saved.is_none() {
            state::remove_stale(states);
        }
        let saved = saved.or_else(|| (own != main).then(|| state::peek(&path(main)).map(Saved::inherited))?);
        let saved = saved.filter(|saved| saved.recalled.ids().next().is_none() || archive.exists()).unwrap_or_default();
        let archived = saved.recalled.ids().collect();
        Self { file, archive, capture, saved, archived, turn: None, setting: Setting::default() }
    }

    /// The conversation as far as it was read, with at least the turns that these classifiers need.
    fn recall(&mut self, listeners: Key) -> Option<Arc<Turn>> {
        let is_enough = std::mem::replace(&mut self.saved.listeners, listeners) == listeners;
        let recalled = std::mem::take(&mut self.saved.recalled).into_turn()?;
        let enough = if is_enough { Some(recalled) } else { self.archive.whole(recalled.id) };
        if enough.is_none() {
            (self.saved.folds[0], self.archived) = Default::default();
        }
        enough
    }

    /// The conversation without its gaps, which costs the reading of every turn.
    pub fn whole_conversation(&mut self, event: &Event) -> Option<Arc<Turn>> {
        let archived = self.add_to_archive().ok().and_then(|()| self.archive.whole(self.turn.as_ref()?.id));
        archived.or_else(|| Transcript::resume(event.transcript_path.as_ref()?, None, None).ok()?.turn)
    }

    fn add_to_archive(&mut self) -> Result<()> {
        let Some(latest) = &self.turn else { return Ok(()) };
        self.archive.add(latest, &self.archived)?;
        self.archived.push(latest.id);
        Ok(())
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
                lines.call(call, None);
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

    pub fn record(&mut self, mut call: Call, decision: &Decision, policy: &Policy) {
        let Saved { steps, lines, .. } = &mut self.saved;
        if !steps.has(call.key) {
            steps.push(&call);
        }
        call.step.result = decision.stops.then(denial).filter(|denial| steps.answer(call.key, denial));
        call.recorded = Some(decision.verdict.clone());
        lines.policy(policy);
        lines.call(&call, decision.signature.clone());
    }

    /// Writes the state last: a kill before it repeats some lines and loses none. Of the turns, it has those that are
    /// `wanted`, or all.
    pub fn save(mut self, wanted: impl FnOnce(&Turn) -> Option<HashSet<Key>>) -> Result<()> {
        let archiving = self.add_to_archive();
        let (latest, Saved { recalled, lines, .. }) = (self.turn.as_deref(), &mut self.saved);
        *recalled = Recalled::new(latest, latest.and_then(wanted).as_ref());
        latest.into_iter().for_each(|turn| lines.turn(turn));
        lines.keep_turns(recalled.ids());
        private().append(true).open(&self.capture)?.write_all(&lines.take())?;
        archiving?;
        Ok(self.file?.save(&self.saved)?)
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
