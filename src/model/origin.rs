use serde::{Deserialize, Serialize};

use super::Key;

/// The name of something that another file may hold: an earlier reply, the call that started a subagent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Origin(pub u64);

impl Origin {
    pub fn of<P: AsRef<[u8]>>(parts: impl IntoIterator<Item = P>) -> Self {
        Self(Key::of(parts).short() & !1)
    }

    /// The name of one part of what this names.
    #[must_use]
    pub fn then(self, part: &str) -> Self {
        Self::of([&self.0.to_le_bytes(), part.as_bytes()])
    }

    /// Names the calls that models proposed of one tool in one trace.
    pub fn of_proposals(trace: &str, tool: &str) -> Self {
        Self(Self::of([trace, tool]).0 | 1)
    }

    /// Whether a call with this origin is a tool's span, which only stands in for the call that a model proposed.
    pub fn is_stand_in(self) -> bool {
        self.0 & 1 == 1
    }

    /// The thread of a subagent that began here.
    pub fn thread(self) -> String {
        format!("{:016x}", self.0)
    }
}
