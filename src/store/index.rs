//! Finding a stored call by its key, and the calls that came before one.

use anyhow::Result;
use arrow_array::Int64Array;
use foldhash::HashMap;

use super::Store;
use crate::model::{Call, Key, Row, Scene};

/// Identifies the line of work (a session, or a subagent in it) whose earlier calls are this call's
/// history. `None` for a call that carries its own.
pub fn thread_of(call: &Call) -> Option<u64> {
    let setting = &call.setting;
    call.history.is_none().then(|| Key::of([&setting.session, setting.thread.as_deref().unwrap_or_default()]).short())
}

#[derive(Debug, Default)]
pub struct Index {
    // Two words rather than a `u128`, whose alignment would make every entry a third larger.
    rows: HashMap<(u64, u64), Row>,
    threads: HashMap<u64, Vec<Row>>,
}

fn halves(key: Key) -> (u64, u64) {
    ((key.0 >> 64) as u64, key.0 as u64)
}

impl Index {
    pub fn row(&self, key: Key) -> Option<Row> {
        self.rows.get(&halves(key)).copied()
    }

    pub fn add(&mut self, row: Row, key: Key, thread: Option<u64>) {
        self.rows.insert(halves(key), row);
        self.move_call(row, None, thread);
    }

    pub fn move_call(&mut self, row: Row, from: Option<u64>, to: Option<u64>) {
        if from == to {
            return;
        }
        if let Some(rows) = from.and_then(|thread| self.threads.get_mut(&thread)) {
            rows.retain(|&other| other != row);
        }
        if let Some(thread) = to {
            let rows = self.threads.entry(thread).or_default();
            rows.insert(rows.partition_point(|&other| other < row), row);
        }
    }

    /// A thread's rows, rising.
    pub fn thread(&self, thread: u64) -> &[Row] {
        self.threads.get(&thread).map_or(&[], Vec::as_slice)
    }

    /// As many of a thread's last rows before `row` as a scene holds.
    pub fn before(&self, thread: u64, row: Row) -> &[Row] {
        let rows = self.thread(thread);
        let end = rows.partition_point(|&other| other < row);
        &rows[end.saturating_sub(Scene::MEMORY)..end]
    }
}

impl Store {
    /// Indexes every call's thread, and its key too if `with_keys`, which takes far more memory.
    pub fn index(&self, with_keys: bool) -> Result<Index> {
        let (mut index, mut start) = (Index::default(), 0);
        index.rows.reserve(if with_keys { self.manifest.calls() } else { 0 });
        let columns: &[&str] = if with_keys { &["thread", "key"] } else { &["thread"] };
        for part in &self.manifest.parts {
            for group in self.calls_table(part)?.read(columns, None)? {
                for (row, thread) in (start..).zip(group.array::<Int64Array>("thread")?) {
                    index.move_call(row, None, thread.map(i64::cast_unsigned));
                }
                if with_keys {
                    index.rows.extend(group.keys("key")?.into_iter().map(halves).zip(start..));
                }
                start += group.len() as Row;
            }
        }
        Ok(index)
    }
}
