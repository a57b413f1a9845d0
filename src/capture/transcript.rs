//! Follows one Claude Code transcript as it grows, for a hook that must answer at once.

use std::fs::File;
use std::io;
use std::path::Path;
use std::sync::Arc;

use super::Batch;
use super::collector::Piece;
use super::files::Bookmark;
use super::records::{Desk, Fold, Found};
use crate::model::{Setting, Turn};

#[derive(Default)]
pub struct Transcript {
    /// The calls, and the sequels of earlier calls, since the saved state.
    pub news: Batch,
    /// The saved state did not fit, so `news` is the whole transcript.
    pub is_from_start: bool,
    /// The user's latest typed words.
    pub turn: Option<Arc<Turn>>,
    /// That of the main thread's latest call.
    pub setting: Option<Arc<Setting>>,
    /// For the next time. It is redacted, and leaves the turns to the caller, since they grow without bound.
    pub state: String,
}

impl Transcript {
    /// Costs only the bytes that were added since `state` was saved. `turn` was the latest one then.
    pub fn resume(path: &Path, state: Option<&str>, turn: Option<Arc<Turn>>) -> io::Result<Self> {
        Self::read(path, state, turn, |_| {})
    }

    /// For a subagent's transcript. Its new calls get `turn`, which saves reading the parent's.
    pub fn resume_subagent(path: &Path, state: Option<&str>, turn: Option<Arc<Turn>>) -> io::Result<Self> {
        Self::read(path, state, None, |desk| desk.timelines.assume(desk.out.file(), turn))
    }

    fn read(
        path: &Path,
        state: Option<&str>,
        turn: Option<Arc<Turn>>,
        prepare: impl FnOnce(&mut Desk<'_>),
    ) -> io::Result<Self> {
        let mut file = File::open(path)?;
        let mut saved = state.and_then(|state| Bookmark::load(state, &mut file));
        if let Some(session) = saved.as_mut().and_then(|saved| saved.fold.readers.claude.as_mut()) {
            *session.turn_mut() = turn;
        }
        let mut transcript = Self { is_from_start: saved.is_none(), ..Self::default() };
        let mut gather = |piece: Piece| {
            transcript.news.append(piece.batch);
            true
        };
        let mut desk = Desk::new(None, &mut gather);
        desk.out.open(&path.to_string_lossy());
        prepare(&mut desk);
        let found = match saved {
            Some(saved) => saved.resume(&mut file, &mut desk)?,
            None => desk.read_text(&mut file, Fold::default()),
        };
        desk.flush();
        if let Found::Lines(mut fold) = found {
            if let Some(session) = &mut fold.readers.claude {
                (transcript.turn, transcript.setting) = (session.turn_mut().take(), session.main_setting.clone());
            }
            transcript.state = Bookmark::save(fold, &mut file)?;
        }
        Ok(transcript)
    }
}
