//! Joins pieces into batches, and batches into commits.
//!
//! Calls that stand alone are handed over a few at a time, and so are written while the memory is still warm.
//! Others are held until a commit is due, since what they need of each other is cheap only within one batch.

use std::sync::mpsc::{Receiver, SyncSender};

use super::Batch;
use super::collector::Piece;
use super::links::put_in_order;

/// The size of a batch that stands alone.
const STEP: usize = 512 << 10;

/// What has come since the last commit.
#[derive(Default)]
struct Stretch {
    calls: usize,
    bytes: usize,
    read: u64,
}

impl Stretch {
    /// A small rest is not worth a commit of its own.
    fn is_full(&self, unread: u64) -> bool {
        self.calls >= Batch::MAX_CALLS || (self.bytes >= Batch::MAX_BYTES && unread > self.read / 8)
    }

    fn is_overfull(&self) -> bool {
        self.bytes >= Batch::MAX_BYTES / 4 * 5
    }
}

/// `unread` is the size of the inputs.
pub fn assemble(
    jobs: Receiver<Receiver<Piece>>,
    mut unread: u64,
    wants_steps: impl Fn() -> bool,
    sink: &SyncSender<Piece>,
) -> Option<()> {
    let (mut held, mut stretch, mut committed) = (Piece::default(), Stretch::default(), 0);
    let mut stands_alone = true;
    for piece in jobs.into_iter().flatten() {
        // Fresh memory is slow to get, so a short run holds less at once.
        let holds_enough = held.bytes >= (committed / 8).max(Batch::MAX_BYTES / 2) && unread > stretch.read / 3;
        let is_due = holds_enough || stretch.is_full(unread) || stretch.is_overfull();
        // Joining would waste the work that was done on either.
        let is_prepared = held.batch.prepared.is_some() || piece.batch.prepared.is_some();
        let is_step =
            stands_alone && wants_steps() && !held.batch.calls.is_empty() && (is_prepared || held.bytes >= STEP);
        // A result should not be parted from its call, which would have to be written again.
        if (is_due || is_step) && (piece.batch.sequels.is_empty() || stretch.is_overfull()) {
            let length = if piece.batch.prepared.is_some() { 0 } else { held.batch.calls.len() };
            hand_over(std::mem::take(&mut held), !is_due, sink)?;
            stands_alone = true;
            held.batch.calls.reserve(length + length / 4);
            if is_due {
                committed += std::mem::take(&mut stretch).bytes;
            }
        }
        stretch.calls += piece.batch.calls.len();
        stretch.bytes += piece.bytes;
        stretch.read += piece.ledger.bytes_read;
        unread = unread.saturating_sub(piece.ledger.bytes_read);
        let is_prepared = piece.batch.prepared.is_some();
        held.append(piece);
        stands_alone = stands_alone && (is_prepared || held.batch.stands_alone());
    }
    hand_over(held, false, sink)
}

fn hand_over(mut piece: Piece, is_continued: bool, sink: &SyncSender<Piece>) -> Option<()> {
    if piece.batch.prepared.is_none() {
        put_in_order(&mut piece.batch.calls);
    }
    piece.batch.is_continued = is_continued;
    sink.send(piece).ok()
}
