use std::sync::Arc;

use super::{Call, Key, Step};

/// Words that the user typed. Turns form a tree, so a conversation is held once however many calls
/// follow it, and a rewound branch is simply not an ancestor.
#[derive(Debug)]
pub struct Turn {
    /// Derived from the content of this turn and all before it.
    pub id: Key,
    pub text: String,
    /// The end of the assistant's message that these words answer; may be empty.
    pub replies_to: String,
    pub previous: Option<Arc<Turn>>,
}

impl Turn {
    pub fn new(previous: Option<Arc<Turn>>, text: String, replies_to: String) -> Arc<Self> {
        let id = previous.as_ref().map_or_else(|| Key::of(["turn"]), |turn| turn.id);
        Arc::new(Self { id: id.then(&replies_to).then(&text), text, replies_to, previous })
    }

    /// This turn and the earlier ones, newest first.
    pub fn back(&self) -> impl Iterator<Item = &Turn> {
        std::iter::successors(Some(self), |turn| turn.previous.as_deref())
    }
}

impl Drop for Turn {
    // The derived drop recurses, and a long conversation would overflow the stack.
    fn drop(&mut self) {
        let mut next = self.previous.take();
        while let Some(mut turn) = next.and_then(Arc::into_inner) {
            next = turn.previous.take();
        }
    }
}

/// All that a classifier may see: a call, and what came before it. The call's own result and
/// recorded verdict came later, and must not be used.
#[derive(Clone, Copy, Debug)]
pub struct Scene<'a> {
    pub call: &'a Call,
    /// The latest earlier steps of the same session and thread, oldest first.
    pub earlier: &'a [&'a Step],
}

impl<'a> Scene<'a> {
    /// The most earlier steps that a scene holds, which keeps judging a long session linear.
    pub const MEMORY: usize = 200;

    pub fn new(call: &'a Call, earlier: &'a [&'a Step]) -> Self {
        Self { call, earlier: &earlier[earlier.len().saturating_sub(Self::MEMORY)..] }
    }

    /// The user's turns, newest first.
    pub fn turns(&self) -> impl Iterator<Item = &'a Turn> + use<'a> {
        self.call.turn.as_deref().into_iter().flat_map(Turn::back)
    }
}
