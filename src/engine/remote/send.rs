//! Feeding a plan's calls to a session.

use std::sync::{Mutex, mpsc};

use anyhow::Result;
use foldhash::HashMap;

use super::{Asking, Plan};
use crate::classify::decisions::{Decisions, Job, Session};
use crate::engine::Workspace;

/// How many calls of a random order are gathered in one reading of the store, and held in memory.
const WAVE: usize = 8_192;

impl Workspace {
    /// Hands over the plan's jobs in its order, for as long as `take` returns true.
    pub(super) fn each_job(
        &self,
        decisions: &Decisions,
        plan: &Plan,
        mut take: impl FnMut(Job) -> Result<bool>,
    ) -> Result<()> {
        let wave = if plan.rows.is_sorted() { usize::MAX } else { WAVE };
        let mut goes_on = true;
        for rows in plan.rows.chunks(wave) {
            let places: HashMap<_, _> = rows.iter().copied().zip(0..).collect();
            let (mut early, mut next) = (HashMap::default(), 0_usize);
            self.each_scene(|start, scenes| {
                for (scene, row) in scenes.iter().zip(start..) {
                    let Some(&place) = places.get(&row).filter(|_| goes_on) else { continue };
                    let mut job = decisions.job(scene)?;
                    plan.again.get(&row).inspect(|rules| job.repeat(decisions, rules));
                    early.insert(place, job);
                    while goes_on && let Some(job) = early.remove(&next) {
                        (goes_on, next) = (take(job)?, next + 1);
                    }
                }
                Ok(())
            })?;
            if !goes_on {
                break;
            }
        }
        Ok(())
    }

    pub(super) fn send(&self, decisions: &Decisions, session: &Session, asking: &Asking, plan: &Plan) -> Result<()> {
        let workers = asking.settings.concurrency.min(plan.rows.len());
        // Deep enough to keep the workers busy while the next part of the store is read.
        let (queue, jobs) = mpsc::sync_channel(16 * workers);
        let jobs = Mutex::new(jobs.into_iter().enumerate());
        let next = || jobs.lock().expect("no holder panics").next();
        std::thread::scope(|threads| {
            for _ in 0..workers {
                threads.spawn(|| {
                    while let Some((ticket, mut job)) = next() {
                        let task = format!("Asking {}, ${:.4} spent", plan.model, session.tally().dollars);
                        self.options.progress.advance(&task, ticket as u64, plan.rows.len() as u64);
                        session.work(decisions, &mut job, ticket);
                    }
                });
            }
            self.each_job(decisions, plan, move |job| Ok(session.tally().stopped.is_none() && queue.send(job).is_ok()))
        })
    }
}
