use super::skip::{container_end, key_end, scalar_end, string_end};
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
    /// Cutting text from one end takes half the checks that slicing it does.
    rest: &'a str,
    length: usize,
}

impl<'a> Scanner<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { rest: text, length: text.len() }
    }

    pub fn position(&self) -> usize {
        self.length - self.rest.len()
    }

    /// The next byte that is not white space.
    #[inline(always)]
    pub fn peek(&mut self) -> Result<u8, Fault> {
        loop {
            match *self.rest.as_bytes().first().ok_or(Fault::Unfinished)? {
                byte if byte > b' ' => return Ok(byte),
                b' ' | b'\t' | b'\r' | b'\n' => self.rest = &self.rest[1..],
                byte => return Ok(byte),
            }
        }
    }

    #[inline(always)]
    fn take(&mut self, length: usize) -> &'a str {
        let taken;
        (taken, self.rest) = self.rest.split_at(length);
        taken
    }

    /// Fails if anything but white space is left.
    pub fn end(&mut self) -> Result<(), Fault> {
        if self.peek().is_ok() { Err(Fault::Invalid) } else { Ok(()) }
    }

    /// Passes over the next value.
    #[inline(always)]
    pub fn value(&mut self) -> Result<Json<'a>, Fault> {
        let length = match self.peek()? {
            b'"' => string_end(self.rest.as_bytes(), 1)?,
            b'{' | b'[' => container_end(self.rest.as_bytes(), 0)?,
            _ => scalar_end(self.rest.as_bytes(), 0)?,
        };
        Ok(Json { text: self.take(length), nodes: &[] })
    }

    /// Gives `field` each key, and expects it to consume the value. Anything but an object is passed over.
    #[inline(always)]
    pub fn object(&mut self, mut field: impl FnMut(&'a str, &mut Self) -> Result<(), Fault>) -> Result<(), Fault> {
        self.members(
            b'{',
            b'}',
            #[inline(always)]
            |scanner| {
                let key = scanner.key()?;
                field(key, scanner)
            },
        )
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
        if self.peek()? != b'"' {
            return Err(Fault::Invalid);
        }
        let opened = self.take(key_end(self.rest.as_bytes())? - 1);
        match self.rest.as_bytes() {
            [b'"', b':', ..] => self.rest = &self.rest[2..],
            _ => self.expect(b'"').and_then(|()| self.expect(b':'))?,
        }
        Ok(&opened[1..])
    }

    #[inline(always)]
    fn expect(&mut self, byte: u8) -> Result<(), Fault> {
        if self.rest.as_bytes().first() != Some(&byte) && self.peek()? != byte {
            return Err(Fault::Invalid);
        }
        self.rest = &self.rest[1..];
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
