//! Slow work on other threads, so that the thread which reads keys only ever draws.

use std::cell::Cell;
use std::ops::Deref;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};

use anyhow::Result;
use ratatui::crossterm::event::Event as Input;

use crate::engine::Progress;

/// A reason to draw again.
pub enum Event {
    Input(Input),
    /// A job has its answer ready.
    Finished,
    Progress(String),
    Notice(String),
    Failure(String),
    Signal(i32),
    /// A job panicked, or the terminal went away.
    Broken(String),
}

pub struct Jobs {
    events: Sender<Event>,
    awaited: Cell<bool>,
}

impl Jobs {
    pub fn new(events: Sender<Event>) -> Self {
        Self { events, awaited: Cell::new(false) }
    }

    /// A failure is shown to the user, and leaves the task without a value.
    pub fn start<V: Send + 'static>(&self, job: impl FnOnce() -> Result<V> + Send + 'static) -> Task<V> {
        self.awaited.set(true);
        self.start_quietly(job)
    }

    /// The same, for work that the user is not waiting for.
    pub fn start_quietly<V: Send + 'static>(&self, job: impl FnOnce() -> Result<V> + Send + 'static) -> Task<V> {
        let (reporter, (answer, answered)) = (Reporter(self.events.clone()), mpsc::channel());
        std::thread::spawn(move || {
            let value = job().map_err(|error| reporter.send(Event::Failure(format!("{error:#}"))));
            // Nobody listens if the screen has moved on.
            answer.send(value.ok()).ok();
            reporter.send(Event::Finished);
        });
        Task(Some(answered))
    }

    /// Asks for another frame straight after this one.
    pub fn wake(&self) {
        self.awaited.set(true);
        self.events.send(Event::Finished).ok();
    }

    /// Whether anything has looked for an unfinished answer since this was last asked.
    pub fn take_awaited(&self) -> bool {
        self.awaited.take()
    }

    pub fn progress(&self) -> Arc<dyn Progress> {
        Arc::new(Reporter(self.events.clone()))
    }
}

struct Reporter(Sender<Event>);

impl Reporter {
    fn send(&self, event: Event) {
        // Nobody listens once the review is over.
        self.0.send(event).ok();
    }
}

impl Progress for Reporter {
    fn advance(&self, task: &str, done: u64, total: u64) {
        self.send(Event::Progress(format!("{task} {}%", done * 100 / total.max(1))));
    }

    fn notice(&self, message: &str) {
        self.send(Event::Notice(message.to_owned()));
    }
}

/// A job that runs once. The default is no job.
pub struct Task<V>(Option<Receiver<Option<V>>>);

impl<V> Default for Task<V> {
    fn default() -> Self {
        Self(None)
    }
}

impl<V> Task<V> {
    pub fn is_running(&self) -> bool {
        self.0.is_some()
    }

    /// The value, the first time that this is asked after the job succeeded.
    pub fn take(&mut self, jobs: &Jobs) -> Option<V> {
        let value = self.take_quietly();
        jobs.awaited.set(jobs.awaited.get() || self.is_running());
        value
    }

    pub fn take_quietly(&mut self) -> Option<V> {
        let value = self.0.as_ref()?.try_recv().ok()?;
        self.0 = None;
        value
    }
}

/// A value that follows its input. While a job runs, inputs come and go and only the newest is
/// worked on next, which is right for a key that is held down.
pub struct Derived<I, V> {
    asked: Option<I>,
    task: Task<V>,
    latest: Option<Shared<V>>,
    is_latest_answer: bool,
    is_fresh: bool,
}

impl<I, V> Default for Derived<I, V> {
    fn default() -> Self {
        Self { asked: None, task: Task::default(), latest: None, is_latest_answer: false, is_fresh: false }
    }
}

impl<I: Clone + PartialEq + Send + 'static, V: Send + 'static> Derived<I, V> {
    /// Call on every frame that shows the value. Gives the latest, which may be for an earlier input.
    pub fn follow(
        &mut self,
        jobs: &Jobs,
        input: I,
        job: impl FnOnce(I) -> Result<V> + Send + 'static,
    ) -> Option<Shared<V>> {
        if let Some(value) = self.task.take(jobs) {
            (self.latest, self.is_latest_answer) = (Some(Shared::new(value)), true);
        }
        let is_asked = self.asked.as_ref() == Some(&input);
        if !is_asked && !self.task.is_running() {
            (self.asked, self.is_latest_answer) = (Some(input.clone()), false);
            self.task = jobs.start(move || job(input));
        }
        self.is_fresh = is_asked && self.is_latest_answer;
        self.latest()
    }

    pub fn latest(&self) -> Option<Shared<V>> {
        self.latest.clone()
    }

    /// The value, if it is for the input that was last followed.
    pub fn fresh(&self) -> Option<Shared<V>> {
        self.latest().filter(|_| self.is_fresh)
    }
}

/// A large value that threads share, and that is equal only to itself.
pub struct Shared<T> {
    value: Arc<T>,
}

impl<T> Shared<T> {
    pub fn new(value: T) -> Self {
        Self { value: Arc::new(value) }
    }
}

impl<T> Clone for Shared<T> {
    fn clone(&self) -> Self {
        Self { value: self.value.clone() }
    }
}

impl<T> PartialEq for Shared<T> {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.value, &other.value)
    }
}

impl<T> Deref for Shared<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}
