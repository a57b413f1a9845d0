//! Reads one input, from where the last run stopped if the file has only grown since.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};

use serde::{Deserialize, Serialize};

use super::inputs::{Input, Place};
use super::records::{Desk, Fold, Found};
use super::unpack::{Metered, Unpacker};
use super::{Cursor, Cursors};
use crate::model::Key;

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
        Err(error) => desk.out.skip_file(&format!("cannot be opened: {error}")),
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
    let mut bookmark = None;
    let found = match &input.place {
        Place::Stdin => unpack(&mut io::stdin().lock(), desk),
        Place::Object(object) => unpack(&mut object.open()?, desk),
        Place::File(path) => {
            let mut file = File::open(path)?;
            let saved = cursors.stamp(&input.path).and_then(|_| serde_json::from_str(cursors.state(&input.path)?).ok());
            // A file that changed without growing was rewritten.
            let grown = saved.filter(|saved: &Bookmark| saved.fold.offset < input.size && saved.fits(&mut file));
            let found = match grown {
                Some(saved) => {
                    desk.out.ledger().files_read += 1;
                    let found = saved.resume(&mut file, desk)?;
                    advance(input.size);
                    Some(found)
                }
                None if input.stamp.is_some() => file.rewind().map(|()| unpack(&mut file, desk))?,
                None => unpack(&mut file, desk),
            };
            match found {
                Some(Found::Lines(fold)) if input.stamp.is_some() => {
                    bookmark = Some(Bookmark::new(fold, &mut file)?);
                    None
                }
                other => other,
            }
        }
    };
    let state = bookmark.map_or(Ok(String::new()), |bookmark| serde_json::to_string(&bookmark))?;
    let stamp =
        input.stamp.map(|stamp| if let Some(Found::NoLog) = found { stamp.of_no_log() } else { stamp.of_log() });
    Ok(stamp.map(|stamp| Cursor { path: input.path.clone(), stamp, state }))
}

impl Bookmark {
    pub fn new(fold: Box<Fold>, file: &mut File) -> io::Result<Self> {
        Ok(Self { fingerprint: fingerprint(file, fold.offset)?, fold })
    }

    pub fn fits(&self, file: &mut File) -> bool {
        fingerprint(file, self.fold.offset).is_ok_and(|fingerprint| fingerprint == self.fingerprint)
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

/// A hash of the first and the last bytes before `offset`.
fn fingerprint(file: &mut File, offset: u64) -> io::Result<u64> {
    const SAMPLE: usize = 2048;
    let length = offset.min(SAMPLE as u64);
    let mut samples = [[0; SAMPLE]; 2];
    for (sample, start) in samples.iter_mut().zip([0, offset - length]) {
        file.seek(SeekFrom::Start(start))?;
        file.read_exact(&mut sample[..length as usize])?;
    }
    Ok(Key::of(samples).short())
}
