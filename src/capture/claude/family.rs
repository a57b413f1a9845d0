//! A session's main transcript and its subagents' files, which need the user's words from it.

use std::sync::Arc;

use foldhash::HashMap;

use crate::capture::records;
use crate::model::Turn;

/// The user's turn from each moment on, in the order of the transcript.
#[derive(Default)]
pub struct Timeline(pub(super) Vec<(Option<i64>, Option<Arc<Turn>>)>);

impl Timeline {
    pub(super) fn at(&self, time: Option<i64>) -> Option<Arc<Turn>> {
        let passed = self.0.partition_point(|(start, _)| time.is_none() || *start <= time);
        self.0[..passed].last()?.1.clone()
    }
}

/// The path of the main transcript without its extension, and whether `path` is a subagent's file.
pub fn family(path: &str) -> (&str, bool) {
    let (folder, name) = path.split_at(path.rfind(std::path::is_separator).map_or(0, |index| index + 1));
    let parent = folder.rfind("subagents").filter(|_| name.starts_with("agent-")).map(|index| &folder[..index]);
    match parent.and_then(|parent| parent.strip_suffix(|c| c == '-' || std::path::is_separator(c))) {
        Some(parent) => (parent, true),
        None => (&path[..folder.len() + name.find(".jsonl").unwrap_or(name.len())], false),
    }
}

/// The timelines of main transcripts, by family.
#[derive(Default)]
pub struct Parents(HashMap<String, Arc<Timeline>>);

impl Parents {
    pub fn remember(&mut self, path: &str, timeline: Timeline) {
        self.0.insert(family(path).0.to_owned(), Arc::new(timeline));
    }

    pub fn knows(&self, path: &str) -> bool {
        self.0.contains_key(family(path).0)
    }

    /// A parent that this run had no need to read is read now, for its words alone.
    pub(super) fn of(&mut self, path: &str, session: &str) -> Arc<Timeline> {
        let parent = match family(path) {
            (parent, true) => parent.to_owned(),
            // Versions before 2.1 kept `agent-<id>.jsonl` beside `<session>.jsonl`.
            _ if session.contains(std::path::is_separator) => return Arc::default(),
            _ => std::path::Path::new(path).with_file_name(session).to_string_lossy().into_owned(),
        };
        let read = |parent: &String| Arc::new(records::timeline_of(&format!("{parent}.jsonl")).unwrap_or_default());
        Arc::clone(self.0.entry(parent).or_insert_with_key(read))
    }
}
