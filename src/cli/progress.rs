use std::sync::Mutex;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};

use crate::engine::Progress;
use crate::model::text::inert;

/// Work that ends sooner than this shows no bar, which would only flicker.
const PATIENCE: Duration = Duration::from_millis(400);

/// Progress on standard error, drawn only if that is a terminal.
pub struct Bar {
    started: Instant,
    shown: Mutex<Option<ProgressBar>>,
}

impl Default for Bar {
    fn default() -> Self {
        Self { started: Instant::now(), shown: Mutex::default() }
    }
}

impl Bar {
    pub fn clear(&self) {
        if let Some(bar) = self.shown.lock().ok().and_then(|mut shown| shown.take()) {
            bar.finish_and_clear();
        }
    }
}

impl Progress for Bar {
    fn advance(&self, task: &str, done: u64, total: u64) {
        // Another thread is drawing, and this step will show in the next.
        let Ok(mut shown) = self.shown.try_lock() else { return };
        if self.started.elapsed() > PATIENCE {
            let bar = shown.get_or_insert_with(|| {
                let style = ProgressStyle::with_template("{msg} {bar:30} {percent}%, {eta} left");
                ProgressBar::new(total).with_style(style.expect("the template is valid"))
            });
            bar.set_message(task.to_owned());
            bar.set_length(total);
            bar.set_position(done);
        }
    }

    fn notice(&self, message: &str) {
        self.clear();
        eprintln!("{}", inert(message));
    }
}
