//! A sliding view of a stream, in a buffer that is reused from file to file.

use std::io::{Error, ErrorKind, Read};

use super::limits::MAX_RECORD;

/// Small enough to still be in the processor's cache when it is parsed.
const CHUNK: usize = 512 << 10;

pub struct Window<'a> {
    reader: &'a mut dyn Read,
    buffer: Vec<u8>,
    start: usize,
    end: usize,
    has_slid: bool,
    pub at_end: bool,
    /// What ended the stream early. The bytes before it are still good.
    pub error: Option<Error>,
}

impl<'a> Window<'a> {
    pub fn new(reader: &'a mut dyn Read, mut buffer: Vec<u8>) -> Self {
        buffer.resize(CHUNK, 0);
        let mut window = Self { reader, buffer, start: 0, end: 0, has_slid: false, at_end: false, error: None };
        window.advance();
        window
    }

    pub fn bytes(&self) -> &[u8] {
        &self.buffer[self.start..self.end]
    }

    /// All of the stream, consumed or not, if it was short enough to be read at once.
    pub fn whole(&self) -> Option<&[u8]> {
        (self.at_end && !self.has_slid).then(|| &self.buffer[..self.end])
    }

    pub fn consume(&mut self, length: usize) {
        self.start += length;
    }

    /// Reads on, in a larger buffer if this one is full. False at the end, or at the limit for a record.
    pub fn advance(&mut self) -> bool {
        let held = self.end - self.start;
        if self.at_end || held >= MAX_RECORD {
            return false;
        }
        self.has_slid |= self.start > 0;
        self.buffer.copy_within(self.start..self.end, 0);
        (self.start, self.end) = (0, held);
        if held > self.buffer.len() / 2 {
            self.buffer.resize(MAX_RECORD.min(self.buffer.len() * 2), 0);
        }
        while self.end < self.buffer.len() && !self.at_end {
            match self.reader.read(&mut self.buffer[self.end..]) {
                Ok(0) => self.at_end = true,
                Ok(length) => self.end += length,
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => (self.at_end, self.error) = (true, Some(error)),
            }
        }
        true
    }

    /// The rest of the stream, if it is within the limit for a record.
    pub fn rest(&mut self) -> Option<&[u8]> {
        while self.advance() {}
        self.at_end.then(|| self.bytes())
    }

    pub fn into_buffer(self) -> Vec<u8> {
        if self.buffer.len() == CHUNK { self.buffer } else { Vec::new() }
    }
}
