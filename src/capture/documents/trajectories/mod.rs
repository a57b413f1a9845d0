//! Agents' own records of a run, in which each call appears once and in order.

mod atif;
mod inspect;
mod mini_swe_agent;
mod opencode;
mod openhands;
mod run;
mod swe_agent;

use serde::{Deserialize, Serialize};

pub use self::inspect::is_inspect_member;
use self::run::Run;
use crate::capture::Collector;
use crate::wire::Json;

#[derive(Default, Serialize, Deserialize)]
pub struct Trajectories {
    /// The run whose events are coming one record at a time.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    open: Option<Run>,
}

impl Trajectories {
    pub fn record(&mut self, record: Json, out: &mut Collector) -> bool {
        mini_swe_agent::read(record, out)
            || opencode::read(record, out)
            || atif::read(record, out)
            || swe_agent::read(record, out)
            || inspect::read(record, out)
            || openhands::read(record, &mut self.open, out)
            || opencode::read_event(record, &mut self.open, out)
    }
}
