use super::skip::{container_end, scalar_end, string_end};
use super::{Json, MAX_DEPTH};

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
///
/// Its methods are always inlined, since each step waits for the position that the last one found.
pub struct Scanner<'a> {
    text: &'a str,
    at: usize,
}

impl<'a> Scanner<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { text, at: 0 }
    }

    pub fn position(&self) -> usize {
        self.at
    }

    /// The next byte that is not white space.
    #[inline(always)]
    pub fn peek(&mut self) -> Result<u8, Fault> {
        loop {
            match *self.text.as_bytes().get(self.at).ok_or(Fault::Unfinished)? {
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
    #[inline(always)]
    pub fn value(&mut self) -> Result<Json<'a>, Fault> {
        let first = self.peek()?;
        let start = self.at;
        self.at = match first {
            b'"' => string_end(self.text.as_bytes(), start + 1)?,
            b'{' | b'[' => container_end(self.text.as_bytes(), start)?,
            _ => scalar_end(self.text.as_bytes(), start)?,
        };
        Ok(Json { text: &self.text[start..self.at], nodes: &[] })
    }

    /// Gives `field` each key, and expects it to consume the value. Anything but an object is passed over.
    #[inline(always)]
    pub fn object(&mut self, mut field: impl FnMut(&'a str, &mut Self) -> Result<(), Fault>) -> Result<(), Fault> {
        self.members(b'{', b'}', |scanner| {
            let key = scanner.key()?;
            field(key, scanner)
        })
    }

    /// Expects `item` to consume each element. Anything but an array is passed over.
    #[inline(always)]
    pub fn array(&mut self, item: impl FnMut(&mut Self) -> Result<(), Fault>) -> Result<(), Fault> {
        self.members(b'[', b']', item)
    }

    /// The values of these keys in the next object.
    #[inline(always)]
    pub fn fields<const N: usize>(&mut self, keys: [&str; N]) -> Result<[Json<'a>; N], Fault> {
        let mut values = [Json::default(); N];
        self.object(|key, scanner| {
            let value = scanner.value()?;
            if let Some(index) = keys.iter().position(|wanted| *wanted == key) {
                values[index] = value;
            }
            Ok(())
        })?;
        Ok(values)
    }

    /// Consumes the next byte if it is this one.
    #[inline(always)]
    pub(super) fn eat(&mut self, byte: u8) -> bool {
        self.expect(byte).is_ok()
    }

    #[inline(always)]
    pub(super) fn key(&mut self) -> Result<&'a str, Fault> {
        self.expect(b'"')?;
        let start = self.at;
        self.at = string_end(self.text.as_bytes(), start)?;
        let key = &self.text[start..self.at - 1];
        self.expect(b':')?;
        Ok(key)
    }

    #[inline(always)]
    fn expect(&mut self, byte: u8) -> Result<(), Fault> {
        if self.text.as_bytes().get(self.at) != Some(&byte) && self.peek()? != byte {
            return Err(Fault::Invalid);
        }
        self.at += 1;
        Ok(())
    }

    #[inline(always)]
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
