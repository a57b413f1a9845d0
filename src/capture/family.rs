//! A session's main log and its subagents' logs, which need the user's words from it.

use std::path::{Path, PathBuf, is_separator};
use std::sync::Arc;

use foldhash::HashMap;
use walkdir::WalkDir;

use super::records::{Desk, Fold};
use crate::model::Turn;

/// The path of Claude Code's main transcript without its extension, and whether `path` is a subagent's.
pub fn family(path: &str) -> (&str, bool) {
    let (folder, name) = path.split_at(path.rfind(is_separator).map_or(0, |index| index + 1));
    let parent = name
        .starts_with("agent-")
        .then(|| folder.as_bytes().array_windows().rposition(|word| word == b"subagents"))
        .flatten();
    match parent.and_then(|index| folder[..index].strip_suffix(|c| c == '-' || is_separator(c))) {
        Some(parent) => (parent, true),
        None => (
            &path[..folder.len()
                + name.as_bytes().array_windows().position(|ending| ending == b".json").unwrap_or(name.len())],
            false,
        ),
    }
}

/// Whether this is the note of a subagent's type and task that Claude Code keeps beside its log.
pub fn is_subagent_note(path: &str) -> bool {
    path.ends_with(".meta.json") && family(path).1
}

/// The user's turn from each moment on.
#[derive(Default)]
struct Timeline(Vec<(Option<i64>, Option<Arc<Turn>>)>);

/// How a subagent's log points to its parent's.
#[derive(Clone, Copy)]
pub enum Parent<'a> {
    /// By where the file is, or else by this session id.
    Claude(&'a str),
    /// The name of the parent's file, in a folder nearby, ends with this.
    NamedBy(&'a str),
}

#[derive(Default)]
pub struct Timelines {
    /// Of the file that is being read.
    own: Timeline,
    /// By the file's family.
    read: HashMap<String, Arc<Timeline>>,
    /// The latest subagent's file, with its parent's timeline.
    latest: Option<(String, Arc<Timeline>)>,
    /// Set while a parent is fetched, so that files which point at each other cannot loop.
    is_fetching: bool,
}

impl Timelines {
    /// Notes the user's turn at a line of the main thread.
    pub fn note(&mut self, time: impl FnOnce() -> Option<i64>, turn: Option<&Arc<Turn>>) {
        let (since, known) = self.own.0.last().map_or((None, None), |(since, known)| (*since, known.as_ref()));
        if known.map(|turn| turn.id) != turn.map(|turn| turn.id) {
            self.own.0.push((time().max(since), turn.cloned()));
        }
    }

    /// Ends a file. Only one that was read from its start has a timeline worth keeping.
    pub fn close(&mut self, path: &str, is_whole: bool) {
        let own = std::mem::take(&mut self.own);
        if let (parent, false) = family(path)
            && is_whole
        {
            self.read.insert(parent.to_owned(), Arc::new(own));
        }
    }

    /// Gives all calls of the subagent whose log is `path` this turn.
    pub fn assume(&mut self, path: &str, turn: Option<Arc<Turn>>) {
        self.latest = Some((path.to_owned(), Arc::new(Timeline(vec![(None, turn)]))));
    }

    pub fn has_parent_of(&self, path: &str) -> bool {
        self.read.contains_key(family(path).0)
    }

    /// What the user had last typed in the parent's session when the subagent whose log is `path` acted.
    pub fn turn(&mut self, path: &str, parent: Parent<'_>, time: Option<i64>) -> Option<Arc<Turn>> {
        if self.latest.as_ref().is_none_or(|(known, _)| known != path) {
            self.latest = Some((path.to_owned(), self.find(path, parent).unwrap_or_default()));
        }
        let Timeline(turns) = &*self.latest.as_ref()?.1;
        turns[..turns.partition_point(|(since, _)| time.is_none() || *since <= time)].last()?.1.clone()
    }

    fn find(&mut self, path: &str, parent: Parent<'_>) -> Option<Arc<Timeline>> {
        let file = match (parent, family(path)) {
            (Parent::Claude(_), (parent, true)) => PathBuf::from(format!("{parent}.jsonl")),
            (Parent::Claude(id) | Parent::NamedBy(id), _) if id.is_empty() || id.contains(is_separator) => return None,
            // Versions before 2.1 kept `agent-<id>.jsonl` beside `<session>.jsonl`.
            (Parent::Claude(session), _) => Path::new(path).with_file_name(format!("{session}.jsonl")),
            (Parent::NamedBy(id), _) => match self.read.keys().filter(|known| known.ends_with(id)).min() {
                Some(known) => PathBuf::from(format!("{known}.jsonl")),
                None => nearby(Path::new(path), id)?,
            },
        };
        let name = file.to_string_lossy();
        if !self.has_parent_of(&name) && !self.is_fetching && file.is_file() {
            // This run had no need to read the parent, so it is read now for its words alone.
            let mut discard = |_| true;
            let mut desk = Desk::new(None, &mut discard);
            desk.timelines.is_fetching = true;
            desk.out.open(&name);
            desk.read_text(&mut std::fs::File::open(&file).ok()?, Fold::default());
            self.read.extend(desk.timelines.read);
        }
        self.read.get(family(&name).0).cloned()
    }
}

/// Gemini CLI keeps a parent one folder up. Codex keeps it in `YYYY/MM/DD`, perhaps under an earlier day.
fn nearby(path: &Path, id: &str) -> Option<PathBuf> {
    let is_date = |folder: &&Path| folder.file_name().is_some_and(|name| name.to_string_lossy().parse::<u16>().is_ok());
    let dates = path.ancestors().skip(1).take(3).take_while(is_date).count();
    let is_parent = |file: &PathBuf| file != path && family(&file.to_string_lossy()).0.ends_with(id) && file.is_file();
    path.ancestors().skip(1).take(dates.max(1) + 1).enumerate().find_map(|(up, folder)| {
        let files = WalkDir::new(folder).max_depth(1 + up.min(dates)).into_iter().flatten();
        files.map(walkdir::DirEntry::into_path).filter(is_parent).min()
    })
}
