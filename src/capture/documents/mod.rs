//! Formats that are read as whole records: API exchanges, traces and trajectories.

use serde::{Deserialize, Serialize};

use super::Collector;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Reader {}

impl Reader {
    pub fn record(&mut self, _json: &str, _out: &mut Collector) -> bool {
        false
    }

    pub fn finish(&mut self, _out: &mut Collector) {}
}

pub(super) fn is_text_log(_head: &[u8]) -> bool {
    false
}

pub(super) fn read_text(_text: &str, _out: &mut Collector) -> bool {
    false
}
