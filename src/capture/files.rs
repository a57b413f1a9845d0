//! Reads one input, from where the last run stopped if the file has only grown since.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};

use serde::{Deserialize, Serialize};

use super::inputs::{Input, Place};
use super::records::{Desk, Fold, Found, fingerprint};
use super::unpack::{Metered, Unpacker};
use super::{Cursor, Cursors, FileFault};

/// A cursor's state.
#[derive(Serialize, Deserialize)]
pub struct Bookmark {
    fingerprint: u64,
    pub fold: Box<Fold>,
}

pub fn read_input(input: &Input, cursors: &dyn Cursors, advance: &dyn Fn(u64), desk: &mut Desk<'_>) {
    desk.out.open(&input.path);
    desk.broke_off = false;
    match open_and_read(input, cursors, advance, desk) {
        Err(error) => desk.out.skip_file(FileFault::Unreadable(error.to_string())),
        Ok(cursor) => cursor.filter(|_| !desk.broke_off).into_iter().for_each(|cursor| desk.out.cursor(cursor)),
    }
    desk.flush_if_full();
}

fn open_and_read(
    input: &Input,
    cursors: &dyn Cursors,
    advance: &dyn Fn(u64),
    desk: &mut Desk<'_>,
) -> io::Result<Option<Cursor>> {
    let unpack = |reader: &mut dyn Read, desk: &mut Desk<'_>| {
        let mut counted = Metered(reader, |length| {
            advance(length);
            Ok(())
        });
        Unpacker::new(input.shard).read(&mut counted, desk)
    };
    let mut state = String::new();
    let found = match &input.place {
        Place::Stdin => unpack(&mut io::stdin().lock(), desk),
        Place::Object(object) => unpack(&mut object.open()?, desk),
        Place::File(path) if input.stamp.is_none() => unpack(&mut File::open(path)?, desk),
        Place::File(path) => {
            let mut file = File::open(path)?;
            let saved = cursors.stamp(&input.path).and_then(|_| Bookmark::load(cursors.state(&input.path)?, &mut file));
            let found = match saved {
                Some(saved) if saved.fold.offset < input.size => {
                    desk.out.ledger().files_read += 1;
                    advance(input.size);
                    Some(saved.resume(&mut file, desk)?)
                }
                // A file that changed without growing was rewritten.
                _ => unpack(&mut file, desk),
            };
            match found {
                Some(Found::Lines(fold)) => {
                    state = Bookmark::save(fold, &mut file)?;
                    Some(Found::Log)
                }
                other => other,
            }
        }
    };
    let stamp = input.stamp.and_then(|stamp| match found {
        Some(Found::Log | Found::Lines(_)) => Some(stamp.of_log()),
        Some(Found::NoLog) => Some(stamp.of_no_log()),
        Some(Found::Nothing) | None => None,
    });
    Ok(stamp.map(|stamp| Cursor { path: input.path.clone(), stamp, state }))
}

impl Bookmark {
    pub fn save(mut fold: Box<Fold>, file: &mut File) -> io::Result<String> {
        // A file that was cut while it was read gets a fingerprint that nothing fits.
        let fingerprint = fold.fingerprint.take().unwrap_or_else(|| fingerprint(file, fold.offset).unwrap_or_default());
        Ok(serde_json::to_string(&Self { fingerprint, fold })?)
    }

    /// `None` if the file no longer starts with what was read. The file is left at its start.
    pub fn load(state: &str, file: &mut File) -> Option<Self> {
        let saved: Self = serde_json::from_str(state).ok()?;
        let fits = fingerprint(file, saved.fold.offset).is_ok_and(|fingerprint| fingerprint == saved.fingerprint);
        file.rewind().ok().filter(|()| fits).map(|()| saved)
    }

    pub fn resume(mut self, file: &mut File, desk: &mut Desk<'_>) -> io::Result<Found> {
        file.seek(SeekFrom::Start(self.fold.offset))?;
        if desk.resume(file, &mut self.fold) {
            return Ok(Found::Lines(self.fold));
        }
        file.rewind()?;
        Ok(desk.read_text(file, Fold::quiet_until(self.fold.offset)))
    }
}
