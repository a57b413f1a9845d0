//! Getting a job's answers: retrying, splitting what is too large, and keeping each as it arrives.

use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use anyhow::Result;

use super::cache::{Entry, Pin, Repeat};
use super::client::{Client, Failure, Response, Trouble};
use super::questions::Slot;
use super::throttle::Throttle;
use super::{Decisions, Job, Size, Stop, Tally};
use crate::model::Journal;

/// Enough that a server which fails one request in five loses one call in ten million.
const ATTEMPTS: u32 = 10;
const ATTEMPTS_UNREACHED: u32 = 3;
/// A 429 says nothing against the request, so it uses up only this much of an attempt.
const RATE_LIMITS_PER_ATTEMPT: u32 = 4;
const FIRST_BACKOFF: Duration = Duration::from_millis(100);
const LONGEST_BACKOFF: Duration = Duration::from_secs(3);
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(300);
/// So many calls in a row without an answer mean that the fault is not in the calls.
const HOPELESS: usize = 32;

#[derive(Clone, Debug)]
pub struct Settings {
    /// The most requests at once.
    pub concurrency: usize,
    pub timeout: Duration,
    /// In dollars.
    pub budget: Option<f64>,
    /// Dollars for a million input tokens, in place of the list price.
    pub price: Option<f64>,
    pub allow_data_collection: bool,
    /// A gate's time for one call, retries included. With one, no failure ends the session.
    pub deadline: Option<Duration>,
}

impl Default for Settings {
    fn default() -> Self {
        let timeout = Duration::from_secs(30);
        Self { concurrency: 64, timeout, budget: None, price: None, allow_data_collection: false, deadline: None }
    }
}

impl Settings {
    /// What requests of this size should cost, if the price is known.
    pub fn dollars(&self, decisions: &Decisions, size: Size) -> Option<f64> {
        let price = self.price.or_else(|| decisions.server.price(decisions.pin.snapshot.as_deref()))?;
        Some(size.tokens() as f64 * price / 1e6)
    }
}

/// A connection to a server that the user has approved, shared by many threads.
pub struct Session {
    settings: Settings,
    client: Client,
    throttle: Throttle,
    answers: Journal<Entry>,
    repeats: Journal<Repeat>,
    pin: Mutex<Pin>,
    failures_in_a_row: AtomicUsize,
}

/// One job's turn with a session.
struct Errand<'a> {
    decisions: &'a Decisions,
    ticket: usize,
    deadline: Option<Instant>,
}

impl Session {
    pub fn connect(decisions: &Decisions, settings: Settings) -> Result<Self> {
        Ok(Self {
            client: Client::new(&decisions.server)?,
            throttle: Throttle::new(settings.concurrency, settings.budget),
            answers: decisions.cache.journal("answers"),
            repeats: decisions.cache.journal("repeats"),
            pin: Mutex::new(decisions.pin.clone()),
            failures_in_a_row: AtomicUsize::new(0),
            settings,
        })
    }

    pub fn tally(&self) -> Tally {
        self.throttle.tally(|tally| tally.clone())
    }

    /// The snapshot that answered last.
    pub(super) fn snapshot(&self) -> String {
        let pin = self.pin.lock().expect("no holder panics");
        pin.offered.as_ref().or(pin.snapshot.as_ref()).unwrap_or(&pin.model).clone()
    }

    /// Asks what the job lacks, or what it repeats. Jobs with lower tickets are served first.
    pub fn work(&self, decisions: &Decisions, job: &mut Job, ticket: usize) {
        let errand = Errand { decisions, ticket, deadline: self.settings.deadline.map(|time| Instant::now() + time) };
        let worked = match std::mem::take(&mut job.again) {
            rounds if rounds.is_empty() => self.complete(&errand, job),
            rounds => rounds.into_iter().try_for_each(|slots| self.repeat(&errand, job, slots)),
        };
        if let Err(error) = worked {
            self.give_up(format!("{error:#}"));
        }
    }

    fn complete(&self, errand: &Errand, job: &mut Job) -> Result<()> {
        let questions = &errand.decisions.questions;
        let keep = |job: &mut Job, snapshot: &str, scores: &[(Slot, f64)]| {
            scores.iter().for_each(|&(slot, score)| job.scores[slot] = score);
            let scores = scores.iter().map(|&(slot, score)| (questions.get(slot).key, score)).collect();
            self.answers.append([&Entry {
                state: job.key,
                snapshot: snapshot.to_owned(),
                cut: job.state.cut.clone(),
                scores,
            }])
        };
        let first = questions.missing(&job.scores);
        if !self.ask(errand, job, first.clone(), keep)? {
            return Ok(());
        }
        // What was refused a moment ago waits for the next run.
        let consent = questions.missing(&job.scores).into_iter().filter(|slot| !first.contains(slot)).collect();
        self.ask(errand, job, consent, keep)?;
        let is_unanswered = !questions.missing(&job.scores).is_empty();
        self.throttle.tally(|tally| {
            tally.unanswered_calls += usize::from(is_unanswered);
            tally.cut_calls += usize::from(job.is_cut());
        });
        Ok(())
    }

    fn repeat(&self, errand: &Errand, job: &mut Job, slots: Vec<Slot>) -> Result<()> {
        let keep = |job: &mut Job, snapshot: &str, scores: &[(Slot, f64)]| {
            scores.iter().try_for_each(|&(slot, again)| {
                let (question, first) = (errand.decisions.questions.get(slot).key, job.scores[slot]);
                self.repeats.append([&Repeat { state: job.key, snapshot: snapshot.to_owned(), question, first, again }])
            })
        };
        self.ask(errand, job, slots, keep).map(drop)
    }

    /// Puts these questions in as few requests as will do, and says whether it got to the last.
    fn ask(
        &self,
        errand: &Errand,
        job: &mut Job,
        mut slots: Vec<Slot>,
        keep: impl Fn(&mut Job, &str, &[(Slot, f64)]) -> Result<()>,
    ) -> Result<bool> {
        let (decisions, mut most) = (errand.decisions, usize::MAX);
        while !slots.is_empty() {
            let batch = &slots[..job.fitting(decisions, &slots).min(most)];
            match self.send(errand, job, batch) {
                None => return Ok(false),
                Some(Ok(response)) => {
                    let score = |&slot: &Slot| Some((slot, response.score(&decisions.questions.get(slot).name)?));
                    let scores: Vec<_> = batch.iter().filter_map(score).collect();
                    // The pin comes first, so that a kill cannot leave answers which nothing refers to.
                    self.check_snapshot(decisions, &response.snapshot)?;
                    keep(job, &response.snapshot, &scores)?;
                    self.failures_in_a_row.store(0, Ordering::Relaxed);
                    self.throttle.tally(|tally| {
                        tally.answers += scores.len();
                        if scores.len() < batch.len() {
                            tally.last_failure = Some("the model refused a question, or gave no probability".into());
                        }
                    });
                }
                Some(Err(failure)) => {
                    if failure.trouble == Trouble::TooLarge {
                        // Splitting loses nothing, so the state is cut only when it is the bulk of the request.
                        let is_bulk = job.state.json.len() > 4 * Job::question_bytes(decisions, batch);
                        let is_count = failure.message.contains("question");
                        if (batch.len() == 1 || (is_bulk && !is_count)) && job.shrink(decisions) {
                            most = usize::MAX;
                            continue;
                        } else if batch.len() > 1 {
                            most = batch.len().div_ceil(2);
                            continue;
                        }
                    }
                    let pin = self.pin.lock().expect("no holder panics").clone();
                    keep(job, &pin.snapshot.unwrap_or(pin.model), &[])?;
                    self.note(decisions, job, failure);
                    return Ok(true);
                }
            }
            slots.drain(..batch.len());
        }
        Ok(true)
    }

    fn note(&self, decisions: &Decisions, job: &Job, failure: Failure) {
        // A model may well have no endpoint for restricted calls, and yet take all the others.
        let is_expected = job.needs_zero_retention() && failure.trouble == Trouble::Rejected;
        if !is_expected && self.failures_in_a_row.fetch_add(1, Ordering::Relaxed) + 1 >= HOPELESS {
            self.give_up(format!("{} failed {HOPELESS} calls in a row: {}", decisions.server.url, failure.message));
        }
        self.throttle.tally(|tally| tally.last_failure = Some(failure.message));
    }

    /// Sends one request until it works or cannot. `None` if the run stopped or the time ran out.
    fn send(&self, errand: &Errand, job: &Job, slots: &[Slot]) -> Option<Result<Response, Failure>> {
        let (decisions, started) = (errand.decisions, Instant::now());
        let (body, size) = (job.body(decisions, &self.settings, slots), job.size_of(decisions, slots));
        let estimate = self.settings.dollars(decisions, size).unwrap_or_default();
        // No tokenizer makes more than one token of a byte.
        let at_most = estimate * size.bytes as f64 / size.tokens() as f64;
        let mut used = 0;
        loop {
            let permit = self.throttle.enter(errand.ticket, size.bytes, at_most, errand.deadline)?;
            let timeout =
                errand.deadline.map_or(self.settings.timeout, |end| end.saturating_duration_since(Instant::now()));
            let failure = match self.client.post(body.clone(), job.needs_zero_retention(), timeout) {
                Ok(response) => {
                    self.throttle.leave(permit, None, self.charge(decisions, &response, size));
                    return Some(Ok(response));
                }
                Err(failure) => failure,
            };
            used += if failure.trouble == Trouble::RateLimited { 1 } else { RATE_LIMITS_PER_ATTEMPT };
            let attempts = used / RATE_LIMITS_PER_ATTEMPT;
            let hopeless = self.hopeless(decisions, &failure, attempts, started);
            if let Some(reason) = &hopeless {
                self.give_up(reason.clone());
            }
            let dollars = if failure.trouble == Trouble::Lost { estimate.max(permit.usual) } else { 0.0 };
            self.throttle.leave(permit, Some(&failure), dollars);
            if hopeless.is_some() {
                return None;
            } else if matches!(failure.trouble, Trouble::TooLarge | Trouble::Rejected) || attempts >= ATTEMPTS {
                return Some(Err(failure));
            }
            let backoff = (FIRST_BACKOFF * 2u32.pow(attempts.saturating_sub(1))).min(LONGEST_BACKOFF);
            self.throttle.rest(backoff.mul_f64(rand::random_range(0.75..1.25)).min(timeout));
        }
    }

    /// Why no other request would fare better, if none would.
    fn hopeless(&self, decisions: &Decisions, failure: &Failure, attempts: u32, since: Instant) -> Option<String> {
        let (url, message) = (&decisions.server.url, &failure.message);
        let is_down = |since| !self.throttle.has_succeeded_since(since);
        match (failure.trouble, failure.retry_after) {
            (Trouble::Fatal, _) => Some(format!("{url} refused: {message}")),
            (_, Some(wait)) if wait > LONGEST_RETRY_AFTER => {
                Some(format!("{url} asks for a wait of {}; run this again then", indicatif::HumanDuration(wait)))
            }
            (Trouble::Unreachable, _)
                if (attempts >= ATTEMPTS_UNREACHED && is_down(None))
                    || (attempts >= ATTEMPTS && is_down(Some(since))) =>
            {
                Some(format!("cannot reach {url}: {message}; check the address, and that the server is running"))
            }
            _ => None,
        }
    }

    /// What a response cost.
    fn charge(&self, decisions: &Decisions, response: &Response, size: Size) -> f64 {
        let tokens = response.input_tokens.unwrap_or(size.tokens() as u64);
        self.throttle.tally(|tally| tally.input_tokens = tally.input_tokens.saturating_add(tokens));
        let price = self.settings.price.or_else(|| decisions.server.price(Some(&response.snapshot)));
        // With the user's own provider key, `cost` is only OpenRouter's fee.
        let cost = response.cost.into_iter().chain(
            price.map(|price| tokens as f64 * price / 1e6).filter(|_| response.is_byok || response.cost.is_none()),
        );
        cost.reduce(|fee, provider| fee + provider).unwrap_or_else(|| {
            if self.settings.budget.is_some() {
                self.give_up(
                    "the server reports no cost, so --budget cannot be kept; add --price, or use --sample".into(),
                );
            }
            0.0
        })
    }

    fn check_snapshot(&self, decisions: &Decisions, snapshot: &str) -> Result<()> {
        let mut pin = self.pin.lock().expect("no holder panics");
        let before = pin.clone();
        let pinned = pin.snapshot.get_or_insert_with(|| snapshot.to_owned()).clone();
        if pinned != snapshot {
            pin.offered = Some(snapshot.to_owned());
            self.give_up(format!(
                "{snapshot} answered, but this store's scores come from {pinned}, and the two are never mixed.\n  \
                To stay with the old one: --model {pinned}\n  \
                To score every call with the new one: --new-snapshot, then `dryfire drift '{0}#{pinned}' '{0}#{snapshot}'`",
                decisions.server.place()
            ));
        }
        if *pin == before { Ok(()) } else { decisions.cache.set_pin(&pin) }
    }

    fn give_up(&self, reason: String) {
        match self.settings.deadline {
            Some(_) => self.throttle.tally(|tally| tally.last_failure = Some(reason)),
            None => self.throttle.stop(Stop::Failed(reason)),
        }
    }
}
