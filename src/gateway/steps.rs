//! The latest steps of one session, which are what a replay of the capture will put in each scene.

use std::collections::VecDeque;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::model::{Call, Key, Scene, Step, StepResult};

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Steps(VecDeque<(Key, Arc<Step>)>);

impl Steps {
    /// A call can be judged when its parallel siblings are already here, hence the spare room.
    const KEPT: usize = Scene::MEMORY + 32;

    pub fn push(&mut self, call: &Call) {
        if self.0.len() == Self::KEPT {
            self.0.pop_front();
        }
        self.0.push_back((call.key, Arc::new(call.step.clone())));
    }

    pub fn has(&self, key: Key) -> bool {
        self.0.iter().any(|(own, _)| *own == key)
    }

    /// Gives a step its result, and says whether that is news: as in the store, the first one stands.
    pub fn answer(&mut self, key: Key, result: &StepResult) -> bool {
        let Some((_, step)) = self.0.iter_mut().rfind(|(own, _)| *own == key) else { return true };
        let is_news = step.result.is_none();
        if is_news {
            Arc::make_mut(step).result = Some(result.clone());
        }
        is_news
    }

    /// The steps before this call, which need not be among them; oldest first.
    pub fn before(&self, key: Key) -> Vec<Arc<Step>> {
        self.0.iter().take_while(|(own, _)| *own != key).map(|(_, step)| step.clone()).collect()
    }

    pub fn bytes(&self) -> usize {
        self.0.iter().map(|(_, step)| 512 + step.arguments.len()).sum()
    }
}
