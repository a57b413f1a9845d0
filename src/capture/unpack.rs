//! Opens compression and archives, which are told by their first bytes and streamed.

use std::cell::Cell;
use std::io::{self, Read, Seek};

use super::FileFault;
use super::family::{family, is_subagent_note};
use super::inputs::Shard;
use super::limits::{FREE_EXPANSION, MAX_LAYERS, MAX_RATIO, MAX_RECORD};
use super::records::{Desk, Fold, Found};

/// What has to wait stays in memory up to this size, and then goes to a file that has no name.
const SPOOL: usize = 16 << 20;

#[derive(Clone, Copy, PartialEq)]
pub enum Packing {
    Gzip,
    Zstd,
    Zip,
    Tar,
    Utf16,
    Plain,
}

impl Packing {
    pub const PEEK: u64 = 512;

    pub fn of(head: &[u8]) -> Self {
        match head {
            [0x1f, 0x8b, ..] => Self::Gzip,
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => Self::Zstd,
            [b'P', b'K', 3, 4, ..] => Self::Zip,
            [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => Self::Utf16,
            _ if head.get(257..262) == Some(b"ustar")
                && matches!(head.get(262), Some(0 | b' '))
                && head.contains(&0) =>
            {
                Self::Tar
            }
            _ => Self::Plain,
        }
    }
}

/// The unpacking of one input.
pub struct Unpacker {
    /// Bytes that may still come out of decompression, in all layers together.
    allowance: Cell<u64>,
    /// For an input that every shard opens: the share of its members to read, or whether to read it if it has none.
    shard: Option<(Shard, bool)>,
}

impl Unpacker {
    pub fn new(shard: Option<(Shard, bool)>) -> Self {
        Self { allowance: Cell::new(FREE_EXPANSION), shard }
    }

    /// `None` if the input is another shard's.
    pub fn read(&self, reader: &mut dyn Read, desk: &mut Desk<'_>) -> Option<Found> {
        let mut earning = Metered(reader, |length| {
            self.allowance.update(|bytes| bytes.saturating_add(length * MAX_RATIO));
            Ok(())
        });
        self.layer(&mut earning, 0, self.shard, desk)
    }

    fn layer(
        &self,
        reader: &mut dyn Read,
        depth: usize,
        shard: Option<(Shard, bool)>,
        desk: &mut Desk<'_>,
    ) -> Option<Found> {
        let logs = desk.logs;
        let found = self.try_layer(reader, depth, shard, desk).inspect_err(|error| desk.break_off(error));
        match found.unwrap_or(Some(Found::Nothing)) {
            Some(Found::Log) if desk.logs == logs => Some(Found::Nothing),
            found => found,
        }
    }

    fn try_layer(
        &self,
        reader: &mut dyn Read,
        depth: usize,
        shard: Option<(Shard, bool)>,
        desk: &mut Desk<'_>,
    ) -> io::Result<Option<Found>> {
        let mut head = Vec::with_capacity(Packing::PEEK as usize);
        reader.take(Packing::PEEK).read_to_end(&mut head)?;
        let packing = Packing::of(&head);
        let reader = &mut head.as_slice().chain(reader);
        let members = shard.map(|(shard, _)| shard);
        let found = match packing {
            Packing::Plain | Packing::Utf16 if shard.is_some_and(|(_, is_ours)| !is_ours) => return Ok(None),
            Packing::Plain => {
                let found = desk.read_text(reader, Fold::default());
                return Ok(Some(account(found, desk)));
            }
            _ if depth == MAX_LAYERS => {
                return Err(io::Error::other(format!("it is packed more than {MAX_LAYERS} layers deep")));
            }
            Packing::Gzip => self.expand(flate2::read::MultiGzDecoder::new(reader), depth, shard, desk),
            Packing::Zstd => self.expand(zstd::Decoder::new(reader)?, depth, shard, desk),
            Packing::Utf16 => self.layer(&mut utf16(reader)?.as_bytes(), depth + 1, None, desk),
            Packing::Tar => self.tar(reader, depth, members, desk).map(|()| Some(Found::Log))?,
            Packing::Zip => self.zip(reader, depth, members, desk).map(|()| Some(Found::Log))?,
        };
        // An offset in unpacked text is no offset in the file.
        Ok(found.map(|found| if let Found::Lines(_) = found { Found::Log } else { found }))
    }

    fn expand(
        &self,
        decoder: impl Read,
        depth: usize,
        shard: Option<(Shard, bool)>,
        desk: &mut Desk<'_>,
    ) -> Option<Found> {
        let mut spending = Metered(decoder, |length| {
            let left = self.allowance.get().checked_sub(length);
            self.allowance.set(left.unwrap_or(0));
            let refusal =
                || format!("it expands to more than {MAX_RATIO} times its size; unpack it yourself if you trust it");
            left.map(drop).ok_or_else(|| io::Error::other(refusal()))
        });
        self.layer(&mut spending, depth + 1, shard, desk)
    }

    fn tar(&self, reader: &mut dyn Read, depth: usize, shard: Option<Shard>, desk: &mut Desk<'_>) -> io::Result<()> {
        let archive = desk.out.file().to_owned();
        // Subagents' files that come before their parent's wait here.
        let (mut spool, mut waiting) = (tempfile::spooled_tempfile(SPOOL), Vec::new());
        let mut tar = tar::Archive::new(reader);
        let read = tar.entries()?.raw(false).try_for_each(|entry| {
            let mut entry = entry?;
            let name = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
            let path = format!("{archive}!{name}");
            if desk.stopped || !entry.header().entry_type().is_file() || !is_wanted(&name, shard) {
                return Ok(());
            }
            if family(&path).1 && !desk.timelines.has_parent_of(&path) {
                waiting.push((path, io::copy(&mut entry, &mut spool)?));
            } else {
                desk.out.open(&path);
                self.layer(&mut entry, depth + 1, None, desk);
                desk.flush_if_full();
            }
            Ok(())
        });
        spool.rewind()?;
        for (path, size) in waiting {
            let mut member = (&mut spool).take(size);
            desk.out.open(&path);
            self.layer(&mut member, depth + 1, None, desk);
            io::copy(&mut member, &mut io::sink())?;
            desk.flush_if_full();
        }
        desk.out.open(&archive);
        read
    }

    /// A zip's index is at its end, so it cannot be read as it arrives.
    fn zip(&self, reader: &mut dyn Read, depth: usize, shard: Option<Shard>, desk: &mut Desk<'_>) -> io::Result<()> {
        let archive = desk.out.file().to_owned();
        let mut spool = tempfile::spooled_tempfile(SPOOL);
        io::copy(reader, &mut spool)?;
        let mut zip = zip::ZipArchive::new(io::BufReader::new(spool))?;
        let mut members = Vec::new();
        for index in 0..zip.len() {
            let member = zip.by_index_raw(index)?;
            let name = String::from_utf8_lossy(member.name_raw()).into_owned();
            if member.is_file() && is_wanted(&name, shard) {
                members.push((format!("{archive}!{name}"), index));
            }
        }
        members.sort_by_key(|(path, _)| family(path).1);
        for (path, index) in members {
            desk.out.open(&path);
            match zip.by_index(index) {
                _ if desk.stopped => break,
                Ok(member) => drop(self.expand(member, depth, None, desk)),
                Err(error) => desk.out.skip(&format!("a member of a zip cannot be opened: {error}")),
            }
            desk.flush_if_full();
        }
        desk.out.open(&archive);
        Ok(())
    }
}

fn account(found: Found, desk: &mut Desk<'_>) -> Found {
    match found {
        Found::NoLog => desk.out.skip_file(FileFault::NoLog),
        Found::Nothing => {}
        Found::Lines(_) | Found::Log => {
            desk.logs += 1;
            desk.out.ledger().files_read += 1;
        }
    }
    found
}

fn is_wanted(name: &str, shard: Option<Shard>) -> bool {
    !is_subagent_note(name) && shard.is_none_or(|shard| shard.has(name))
}

/// What PowerShell's `>` writes.
fn utf16(reader: &mut dyn Read) -> io::Result<String> {
    let mut bytes = Vec::new();
    if reader.take(MAX_RECORD as u64 / 4).read_to_end(&mut bytes)? == MAX_RECORD / 4 {
        return Err(io::Error::other("it is a very large UTF-16 file; convert it to UTF-8"));
    }
    Ok(encoding_rs::UTF_16LE.decode(&bytes).0.into_owned())
}

/// Reports each read's length, and fails if the report does.
pub struct Metered<R, F>(pub R, pub F);

impl<R: Read, F: FnMut(u64) -> io::Result<()>> Read for Metered<R, F> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.0.read(buffer)?;
        (self.1)(length as u64).map(|()| length)
    }
}
