use super::Json;
use crate::capture::limits::MAX_DEPTH;

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Fault {
    #[error("the JSON is cut off")]
    Unfinished,
    #[error("not valid JSON")]
    Invalid,
    #[error("JSON nested more than {MAX_DEPTH} deep")]
    TooDeep,
}

/// Walks JSON once. It checks brackets, quotes and stray bytes in what it passes over, and no more.
pub struct Scanner<'a> {
    bytes: &'a [u8],
    at: usize,
}

impl<'a> Scanner<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { bytes, at: 0 }
    }

    pub fn position(&self) -> usize {
        self.at
    }

    /// The next byte that is not white space.
    #[inline]
    pub fn peek(&mut self) -> Result<u8, Fault> {
        loop {
            match *self.bytes.get(self.at).ok_or(Fault::Unfinished)? {
                b' ' | b'\t' | b'\r' | b'\n' => self.at += 1,
                byte => return Ok(byte),
            }
        }
    }

    /// Fails if anything but white space is left.
    pub fn end(&mut self) -> Result<(), Fault> {
        if self.peek().is_ok() { Err(Fault::Invalid) } else { Ok(()) }
    }

    /// Passes over the next value.
    #[inline]
    pub fn value(&mut self) -> Result<Json<'a>, Fault> {
        let first = self.peek()?;
        let start = self.at;
        self.at = match first {
            b'"' => string_end(self.bytes, start + 1)?,
            b'{' | b'[' => container_end(self.bytes, start)?,
            _ => scalar_end(self.bytes, start)?,
        };
        Ok(Json(&self.bytes[start..self.at]))
    }

    /// Gives `field` each key, and expects it to consume the value. Anything but an object is passed over.
    #[inline]
    pub fn object(&mut self, mut field: impl FnMut(&'a [u8], &mut Self) -> Result<(), Fault>) -> Result<(), Fault> {
        self.members(b'{', b'}', |scanner| {
            let key = scanner.key()?;
            field(key, scanner)
        })
    }

    /// Expects `item` to consume each element. Anything but an array is passed over.
    #[inline]
    pub fn array(&mut self, item: impl FnMut(&mut Self) -> Result<(), Fault>) -> Result<(), Fault> {
        self.members(b'[', b']', item)
    }

    /// The values of these keys in the next object.
    #[inline]
    pub fn pick<const N: usize>(&mut self, keys: [&str; N]) -> Result<[Json<'a>; N], Fault> {
        let mut values = [Json::default(); N];
        self.object(|key, scanner| {
            let value = scanner.value()?;
            if let Some(index) = keys.iter().position(|wanted| wanted.as_bytes() == key) {
                values[index] = value;
            }
            Ok(())
        })?;
        Ok(values)
    }

    /// Consumes the next byte if it is this one.
    #[inline]
    pub(super) fn eat(&mut self, byte: u8) -> bool {
        let found = self.peek() == Ok(byte);
        self.at += usize::from(found);
        found
    }

    #[inline]
    pub(super) fn key(&mut self) -> Result<&'a [u8], Fault> {
        self.expect(b'"')?;
        let start = self.at;
        self.at = string_end(self.bytes, start)?;
        let key = &self.bytes[start..self.at - 1];
        self.expect(b':')?;
        Ok(key)
    }

    #[inline]
    fn expect(&mut self, byte: u8) -> Result<(), Fault> {
        if self.peek()? != byte {
            return Err(Fault::Invalid);
        }
        self.at += 1;
        Ok(())
    }

    #[inline]
    fn members(
        &mut self,
        open: u8,
        close: u8,
        mut member: impl FnMut(&mut Self) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        if !self.eat(open) {
            return self.value().map(drop);
        }
        if self.eat(close) {
            return Ok(());
        }
        loop {
            member(self)?;
            if !self.eat(b',') {
                return self.expect(close);
            }
        }
    }
}

/// The position after the quote that closes the string whose text starts at `at`.
#[inline]
pub fn string_end(bytes: &[u8], mut at: usize) -> Result<usize, Fault> {
    loop {
        let quote = next_quote(bytes, at).ok_or(Fault::Unfinished)?;
        if bytes[quote - 1] != b'\\' || !is_escaped(bytes, quote) {
            return Ok(quote + 1);
        }
        at = quote + 1;
    }
}

/// Whether an odd number of backslashes comes before this position.
pub fn is_escaped(bytes: &[u8], at: usize) -> bool {
    bytes[..at].iter().rev().take_while(|&&byte| byte == b'\\').count() % 2 == 1
}

#[inline]
fn next_quote(bytes: &[u8], at: usize) -> Option<usize> {
    const ONES: u128 = u128::MAX / 0xff;
    let rest = bytes.get(at..)?;
    // Most strings are keys and short values, for which calling `memchr` costs more than the search.
    if let Some(&word) = rest.first_chunk::<16>() {
        let word = u128::from_le_bytes(word) ^ (ONES * b'"' as u128);
        let quotes = word.wrapping_sub(ONES) & !word & (ONES << 7);
        if quotes != 0 {
            return Some(at + quotes.trailing_zeros() as usize / 8);
        }
    }
    memchr::memchr(b'"', rest).map(|index| at + index)
}

#[inline]
fn scalar_end(bytes: &[u8], start: usize) -> Result<usize, Fault> {
    let rest = &bytes[start..];
    let word = |word: &[u8]| match rest.starts_with(word) {
        true => Ok(start + word.len()),
        false if word.starts_with(rest) => Err(Fault::Unfinished),
        false => Err(Fault::Invalid),
    };
    match rest {
        [b't', ..] => word(b"true"),
        [b'f', ..] => word(b"false"),
        [b'n', ..] => word(b"null"),
        // Python writes these three for floats that JSON lacks.
        [b'N', ..] => word(b"NaN"),
        [b'I', ..] => word(b"Infinity"),
        [b'-', b'I', ..] => word(b"-Infinity"),
        [b'-' | b'0'..=b'9', ..] => {
            let numeric = |byte: &&u8| matches!(byte, b'0'..=b'9' | b'-' | b'+' | b'.' | b'e' | b'E');
            Ok(start + rest.iter().take_while(numeric).count())
        }
        _ => Err(Fault::Invalid),
    }
}

/// Indentation is most of a pretty-printed document, so it is passed over eight bytes at a time.
fn after_indent(bytes: &[u8], mut at: usize) -> usize {
    while let Some(&word) = bytes[at..].first_chunk() {
        let spaces = (u64::from_le_bytes(word) ^ u64::from_le_bytes([b' '; 8])).trailing_zeros() as usize / 8;
        at += spaces;
        if spaces < 8 {
            break;
        }
    }
    at
}

fn container_end(bytes: &[u8], mut at: usize) -> Result<usize, Fault> {
    // A bit for each open bracket, set for an object.
    let (mut open, mut depth) = (0u128, 0);
    loop {
        match *bytes.get(at).ok_or(Fault::Unfinished)? {
            b'"' => {
                at = string_end(bytes, at + 1)?;
                at += usize::from(matches!(bytes.get(at), Some(b':' | b',')));
            }
            b',' | b':' | b' ' | b'\t' | b'\r' => at += 1,
            b'\n' => at = after_indent(bytes, at + 1),
            byte @ (b'{' | b'[') => {
                if depth == MAX_DEPTH {
                    return Err(Fault::TooDeep);
                }
                (open, depth, at) = (open << 1 | u128::from(byte == b'{'), depth + 1, at + 1);
            }
            byte @ (b'}' | b']') => {
                if (open & 1 == 1) != (byte == b'}') {
                    return Err(Fault::Invalid);
                }
                (open, depth, at) = (open >> 1, depth - 1, at + 1);
                if depth == 0 {
                    return Ok(at);
                }
            }
            _ => at = scalar_end(bytes, at)?,
        }
    }
}
