//! Keeping up with logs that are still being written.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use itertools::Itertools;

use super::Options;
use super::remote::{Asking, Plan};
use super::replay::{Replayed, replay, replay_asking, take_in};
use crate::capture::{NoLogs, Reading};
use crate::classify::decisions::{Settings, Stop, Tally, is_remote};
use crate::model::Key;
use crate::store::Store;

const SHORTEST_REST: Duration = Duration::from_secs(1);
/// Following a large store takes at most a fifth of the time.
const REST_PER_PASS: u32 = 4;

/// Replays again and again, and shows each pass with whether it is the first. It ends only with an error.
///
/// One approval and one budget cover all passes.
pub fn follow(
    options: &Options,
    reading: &Reading,
    asking: &Asking,
    mut show: impl FnMut(&Replayed, bool) -> Result<()>,
) -> Result<()> {
    let is_approved = AtomicBool::new(false);
    let approve = |plan: &Plan| if is_approved.swap(true, Ordering::Relaxed) { Ok(()) } else { (asking.approve)(plan) };
    let asking = Asking { approve: &approve, ..asking.clone() };
    let (mut replayed, mut spent) = (first_pass(options, reading, &asking)?, Spent::default());
    show(&replayed, true)?;
    let (reading, mut rest) = (Reading { afresh: false, ..reading.clone() }, SHORTEST_REST);
    loop {
        replayed.asked.iter().try_for_each(|asked| spent.add(&asked.tally))?;
        std::thread::sleep(rest);
        let started = Instant::now();
        replayed = replay(options, &reading)?;
        rest = SHORTEST_REST.max(started.elapsed() * REST_PER_PASS);
        let Replayed { new_calls, summary, .. } = &replayed;
        // Only news is a reason to ask, or a call that keeps failing would be sent every second.
        if *new_calls > 0 && summary.not_scored + summary.unavailable > 0 && is_remote(&summary.setup.classifier.name) {
            let asked = spent.ask_again(options, &reading, &asking)?;
            replayed = Replayed { new_calls: new_calls + asked.new_calls, ..asked };
        }
        show(&replayed, false)?;
    }
}

#[derive(Default)]
struct Spent {
    dollars: f64,
    requests: usize,
}

impl Spent {
    fn add(&mut self, tally: &Tally) -> Result<()> {
        if let Some(Stop::Failed(reason)) = &tally.stopped {
            bail!("{reason}");
        }
        (self.dollars, self.requests) = (self.dollars + tally.dollars, self.requests + tally.requests);
        Ok(())
    }

    /// Asks within what is left of the budget. A sample of calls that are still arriving would stand for nothing.
    fn ask_again(&self, options: &Options, reading: &Reading, asking: &Asking) -> Result<Replayed> {
        let budget = asking.settings.budget.map(|budget| (budget - self.dollars).max(0.0));
        let approve = |plan: &Plan| {
            // Where the price is not known, only earlier requests tell what the next will cost.
            let next = self.dollars / self.requests.max(1) as f64;
            if plan.sampled.is_some() || budget.is_some_and(|budget| budget < next) {
                bail!("what is left of --budget does not cover the new calls; they are stored, and not scored");
            }
            (asking.approve)(plan)
        };
        let settings = Settings { budget, ..asking.settings.clone() };
        let asking = Asking { settings, repeat: 0, new_snapshot: false, approve: &approve, ..asking.clone() };
        replay_asking(options, reading, Some(&asking))
    }
}

/// A gateway that has just started has captured nothing.
fn first_pass(options: &Options, reading: &Reading, asking: &Asking) -> Result<Replayed> {
    let mut has_waited = false;
    loop {
        match replay_asking(options, reading, Some(asking)) {
            Err(error) if error.is::<NoLogs>() => {
                if !std::mem::replace(&mut has_waited, true) {
                    options.progress.notice("There are no logs yet. Waiting for some.");
                }
                std::thread::sleep(SHORTEST_REST);
            }
            outcome => return outcome,
        }
    }
}

/// Reads what the gateway and the hook add to a store's own capture.
#[derive(Default)]
pub struct CaptureWatch {
    /// The names and sizes of the files when they were last read.
    seen: Mutex<Option<Key>>,
}

impl CaptureWatch {
    /// Says whether the calls have changed, so that the workspace must be opened again. Nothing is sent anywhere, and
    /// the store keeps its current policy.
    pub fn take_in(&self, options: &Options) -> Result<bool> {
        let folder = Store::capture_in(&options.store);
        let files = std::fs::read_dir(&folder).into_iter().flatten().flatten();
        let files = files.filter_map(|file| Some(format!("{:?} {}", file.file_name(), file.metadata().ok()?.len())));
        let now = Some(files.sorted().collect_vec()).filter(|files| !files.is_empty()).map(Key::of);
        let mut seen = self.seen.lock().expect("no holder panics");
        if now.is_none() || now == *seen {
            return Ok(false);
        }
        let inputs = vec![folder.to_string_lossy().into_owned()];
        let has_changed =
            match take_in(options, &Reading { inputs, ignore: options.store.clone(), ..Reading::default() }) {
                Err(error) if error.is::<NoLogs>() => false,
                taken => taken?.0.store().manifest().published.is_none(),
            };
        *seen = now;
        Ok(has_changed)
    }
}
