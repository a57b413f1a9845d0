//! Who may send now: within the server's rate, within the budget, and earliest job first.

use std::collections::BTreeSet;
use std::sync::{Condvar, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use serde::Serialize;

use super::client::{Failure, Trouble};

/// The first request goes alone for this long, so that a bad key turns away one call and not many.
const HEAD_START: Duration = Duration::from_millis(100);
/// How much more slowly concurrency grows at a level where the server has twice said no.
const CAUTION: f64 = 32.0;

/// Why a run ended early.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Stop {
    Budget,
    /// With the cause and the remedy.
    Failed(String),
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Tally {
    pub requests: usize,
    pub failed_requests: usize,
    pub answers: usize,
    pub input_tokens: u64,
    /// Includes the estimated cost of responses that were lost, which may have been billed.
    pub dollars: f64,
    /// Calls that still lack an answer, and the last reason why.
    pub unanswered_calls: usize,
    pub last_failure: Option<String>,
    /// Calls of which the arguments, the environment or the user's words were cut to fit.
    pub cut_calls: usize,
    pub stopped: Option<Stop>,
}

pub struct Throttle {
    state: Mutex<State>,
    changed: Condvar,
    most: f64,
    budget: Option<f64>,
}

#[derive(Default)]
struct State {
    tally: Tally,
    waiting: BTreeSet<usize>,
    in_flight: usize,
    limit: f64,
    paused_until: Option<Instant>,
    /// The concurrency that the last run of 429s left, and whether the run before it left the same.
    wall: (usize, bool),
    was_limited: bool,
    reserved: f64,
    /// The most that a request has cost, in all and by the byte.
    dearest: Option<(f64, f64)>,
    last_success: Option<Instant>,
}

/// The right to send one request.
pub struct Permit {
    bytes: usize,
    reserved: f64,
    /// What the request should cost, going by those before it.
    pub usual: f64,
}

impl Throttle {
    pub fn new(concurrency: usize, budget: Option<f64>) -> Self {
        let most = concurrency as f64;
        Self { state: Mutex::new(State { limit: most, ..State::default() }), changed: Condvar::new(), most, budget }
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("no holder panics")
    }

    pub fn tally<T>(&self, change: impl FnOnce(&mut Tally) -> T) -> T {
        change(&mut self.lock().tally)
    }

    pub fn stop(&self, stop: Stop) {
        self.lock().tally.stopped.get_or_insert(stop);
        self.changed.notify_all();
    }

    pub fn has_succeeded_since(&self, time: Option<Instant>) -> bool {
        self.lock().last_success.is_some_and(|success| time.is_none_or(|time| success >= time))
    }

    /// Waits for that long, or until the run stops.
    pub fn rest(&self, time: Duration) {
        drop(self.changed.wait_timeout_while(self.lock(), time, |state| state.tally.stopped.is_none()));
    }

    /// Waits for a turn to send `bytes` that cost at most `list_price`. `None` once the run has
    /// stopped, or at the deadline. Going by `ticket` keeps a sample random if the money runs out.
    pub fn enter(&self, ticket: usize, bytes: usize, list_price: f64, deadline: Option<Instant>) -> Option<Permit> {
        let mut state = self.lock();
        state.waiting.insert(ticket);
        let permit = loop {
            let now = Instant::now();
            if state.tally.stopped.is_some() || deadline.is_some_and(|deadline| now >= deadline) {
                break None;
            }
            let pause = state.paused_until.filter(|&until| until > now);
            if pause.is_none() && state.waiting.first() == Some(&ticket) && state.in_flight < state.limit as usize {
                // With room for a server that charges more than it has so far.
                let seen = state.dearest.map(|(whole, by_byte)| whole.max(by_byte * bytes as f64 * 1.25));
                let reserved = seen.unwrap_or_default().max(list_price);
                let usual = state.dearest.map_or(0.0, |(_, by_byte)| by_byte * bytes as f64);
                let fits = |budget| state.tally.dollars + state.reserved + reserved <= budget;
                // Under a budget, requests go singly until one has shown what they cost.
                if self.budget.is_none_or(|budget| fits(budget) && (seen.is_some() || state.in_flight == 0)) {
                    break Some(state.admit(Permit { bytes, reserved, usual }));
                } else if state.in_flight == 0 {
                    state.tally.stopped = Some(Stop::Budget);
                    continue;
                }
            }
            let wait = pause.into_iter().chain(deadline).min().map_or(Duration::from_secs(60), |until| until - now);
            state = self.changed.wait_timeout(state, wait).expect("no holder panics").0;
        };
        state.waiting.remove(&ticket);
        self.changed.notify_all();
        permit
    }

    /// Reports how a request went, and what it cost.
    pub fn leave(&self, permit: Permit, failure: Option<&Failure>, dollars: f64) {
        let mut state = self.lock();
        state.tally.dollars += dollars;
        state.reserved -= permit.reserved;
        match failure {
            None => state.succeeded(permit.bytes, dollars, self.most),
            Some(failure) => state.failed(failure),
        }
        state.in_flight -= 1;
        self.changed.notify_all();
    }
}

impl State {
    fn admit(&mut self, permit: Permit) -> Permit {
        if self.tally.requests == 0 {
            self.paused_until = Some(Instant::now() + HEAD_START);
        }
        self.tally.requests += 1;
        self.in_flight += 1;
        self.reserved += permit.reserved;
        permit
    }

    fn succeeded(&mut self, bytes: usize, dollars: f64, most: f64) {
        if self.tally.requests == 1 {
            self.paused_until = None;
        }
        let (whole, by_byte) = self.dearest.unwrap_or_default();
        self.dearest = Some((whole.max(dollars), by_byte.max(dollars / bytes as f64)));
        self.last_success = Some(Instant::now());
        if std::mem::take(&mut self.was_limited) {
            self.wall = (self.limit as usize, self.limit as usize == self.wall.0);
        }
        let caution = if self.wall == (self.limit as usize, true) { CAUTION } else { 1.0 };
        self.limit = (self.limit + 1.0 / (self.limit * caution)).min(most);
    }

    fn failed(&mut self, failure: &Failure) {
        self.tally.failed_requests += 1;
        match failure.trouble {
            // Each request that is turned away gives up its place, which finds a cap in one round.
            Trouble::RateLimited => (self.limit, self.was_limited) = ((self.limit.floor() - 1.0).max(1.0), true),
            // A local server that queues what it cannot run shows its cap by timing out.
            Trouble::Lost => self.limit = (self.limit - 1.0).max(1.0),
            _ => {}
        }
        if let Some(until) = failure.retry_after.and_then(|wait| Instant::now().checked_add(wait)) {
            self.paused_until = self.paused_until.max(Some(until));
        }
    }
}
