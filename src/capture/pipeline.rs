//! Reads inputs in parallel and delivers them in order, in bounded memory.
//!
//! Each job has a short channel of its own. Workers take the jobs in order and an assembler drains their
//! channels in the same order, so the next batch fills while the sink works on the last.

use std::any::Any;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};

use anyhow::Result;

use super::assembly::assemble;
use super::collector::Piece;
use super::family::{Timelines, family};
use super::files::read_input;
use super::inputs::{Input, Listing, Place};
use super::records::Desk;
use super::{Batch, Cursors, FileFault, Ledger, Reading};
use crate::model::Call;

/// Small files are grouped into jobs of about this many bytes.
const JOB: u64 = 2 << 20;
/// What opening a file or an object costs, in bytes of reading.
const OPEN_FILE: u64 = 16 << 10;
const OPEN_OBJECT: u64 = JOB / 8;
/// For each worker. Enough to keep it busy while the sink waits for the disk.
const JOBS_AHEAD: usize = 4;
/// How far a job may run ahead of its turn.
const PIECES_AHEAD: usize = 16;
/// Reading an object is mostly waiting.
const OBJECT_WORKERS: usize = 16;
/// More than this only adds to the memory in flight: the sink sets the pace.
const MOST_WORKERS: usize = 8;

/// How the sink would like the calls that stand alone.
pub trait Forework: Sync {
    /// Whether a few at a time. Otherwise they are held until a commit is due.
    fn wants_steps(&self) -> bool;

    /// Work on the calls of whole files, which their reader does if that leaves no core idle.
    fn prepare(&self, calls: &[Call]) -> Option<Box<dyn Any + Send + Sync>>;
}

/// Reads what is new in the inputs. `progress` gets the bytes done and their total.
pub fn read(
    Listing { reading, inputs, mut ledger }: Listing<'_>,
    cursors: &dyn Cursors,
    progress: &(dyn Fn(u64, u64) + Sync),
    forework: Option<&dyn Forework>,
    sink: &mut (dyn FnMut(Batch) -> Result<()> + Send),
) -> Result<Ledger> {
    let inputs = changed(inputs, cursors, &mut ledger);
    let (done, total) = (AtomicU64::new(0), inputs.iter().map(|input| input.size).sum());
    let advance = |bytes| progress((done.fetch_add(bytes, Ordering::Relaxed) + bytes).min(total), total);
    let jobs = jobs(&inputs);
    let workers = match inputs.iter().any(|input| matches!(input.place, Place::Object(_))) {
        true => OBJECT_WORKERS,
        false => rayon::current_num_threads().min(MOST_WORKERS),
    };
    let shared = forework.filter(|_| jobs.len() >= workers);
    let workers = workers.min(jobs.len());
    let queue = Mutex::new(jobs.into_iter());
    std::thread::scope(|scope| {
        let (announce, announced) = sync_channel(JOBS_AHEAD * workers);
        for announce in std::iter::repeat_n(announce, workers) {
            let (queue, advance) = (&queue, &advance);
            scope.spawn(move || {
                let mut buffer = Vec::new();
                while let Some((job, pieces)) = next_job(queue, &announce) {
                    buffer = work(job, reading, cursors, advance, shared, &pieces, buffer);
                }
            });
        }
        let (hand_over, assembled) = sync_channel(0);
        scope.spawn(move || assemble(announced, total, || forework.is_some_and(Forework::wants_steps), &hand_over));
        for Piece { batch, ledger: account, .. } in assembled {
            ledger.add(account);
            sink(batch)?;
        }
        Ok(ledger)
    })
}

fn changed(inputs: Vec<Input>, cursors: &dyn Cursors, ledger: &mut Ledger) -> Vec<Input> {
    let is_saved = |input: &Input| input.stamp.zip(cursors.stamp(&input.path));
    // A subagent's words come from its parent, and only a parent on disk can be fetched when the need arises.
    let needy = inputs.iter().filter(|input| matches!(input.place, Place::Object(_)) && family(&input.path).1);
    let needy = needy.filter(|input| is_saved(input).is_none_or(|(stamp, saved)| stamp.of_log() != saved));
    let needed: foldhash::HashSet<String> = needy.map(|input| family(&input.path).0.to_owned()).collect();
    let mut is_changed = |input: &Input| {
        match is_saved(input) {
            _ if !needed.is_empty() && matches!(family(&input.path), (parent, false) if needed.contains(parent)) => {
                return true;
            }
            Some((stamp, saved)) if saved == stamp.of_log() => ledger.files_unchanged += 1,
            Some((stamp, saved)) if saved == stamp.of_no_log() => ledger.skip_file(FileFault::NoLog, &input.path),
            _ => return true,
        }
        false
    };
    inputs.into_iter().filter(&mut is_changed).collect()
}

fn same_family(one: &Input, other: &Input) -> bool {
    family(&one.path).0 == family(&other.path).0
}

fn jobs(inputs: &[Input]) -> Vec<&[Input]> {
    let cost = |input: &Input| input.size + if let Place::Object(_) = input.place { OPEN_OBJECT } else { OPEN_FILE };
    let (mut jobs, mut start, mut end, mut bytes) = (Vec::new(), 0, 0, 0);
    for relatives in inputs.chunk_by(same_family) {
        end += relatives.len();
        bytes += relatives.iter().map(cost).sum::<u64>();
        if bytes >= JOB || end == inputs.len() {
            jobs.push(&inputs[start..end]);
            (start, bytes) = (end, 0);
        }
    }
    jobs
}

/// The queue stays locked until the job is announced, which is what keeps the order.
fn next_job<'a>(
    queue: &Mutex<impl Iterator<Item = &'a [Input]>>,
    announce: &SyncSender<Receiver<Piece>>,
) -> Option<(&'a [Input], SyncSender<Piece>)> {
    let mut queue = queue.lock().ok()?;
    let (job, (sender, receiver)) = (queue.next()?, sync_channel(PIECES_AHEAD));
    announce.send(receiver).ok().map(|()| (job, sender))
}

/// Reads through `buffer`, and returns it for the next job.
fn work(
    job: &[Input],
    reading: &Reading,
    cursors: &dyn Cursors,
    advance: &dyn Fn(u64),
    forework: Option<&dyn Forework>,
    pieces: &SyncSender<Piece>,
    buffer: Vec<u8>,
) -> Vec<u8> {
    let mut deliver = |mut piece: Piece| {
        let is_ready = !piece.is_cut && !piece.batch.calls.is_empty() && piece.batch.stands_alone();
        piece.batch.prepared = forework.filter(|_| is_ready).and_then(|forework| forework.prepare(&piece.batch.calls));
        pieces.send(piece).is_ok()
    };
    let mut desk = Desk::new(reading.user.as_deref(), &mut deliver);
    desk.buffer = buffer;
    for relatives in job.chunk_by(same_family) {
        desk.timelines = Timelines::default();
        for input in relatives {
            if !desk.stopped {
                read_input(input, cursors, advance, &mut desk);
            }
        }
    }
    desk.flush();
    desk.buffer
}
