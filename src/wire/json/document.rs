//! JSON with an index of all its values, made in one pass.

use std::borrow::Cow;

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, u8x32};

use super::skip::{after_indent, scalar_end, string_end};
use super::{Fault, Json, MAX_DEPTH, utf8};

/// A member or an item. What it holds follows it in the index. Positions count from its container's start.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Node {
    pub key_start: u32,
    pub key_length: u32,
    pub key_has_escapes: bool,
    /// With the length, this tells nearly all keys apart without a look at the text.
    pub key_last_byte: u8,
    pub start: u32,
    pub end: u32,
    pub descendants: u32,
}

#[derive(Debug, Default)]
pub struct Document<'a> {
    text: Cow<'a, str>,
    nodes: Vec<Node>,
    has_python_floats: bool,
}

impl<'a> Document<'a> {
    pub fn parse(text: impl Into<Cow<'a, str>>) -> Result<Self, Fault> {
        let text = text.into();
        let (indexer, length) = Indexer::read(text.as_bytes())?;
        if !text.as_bytes()[length..].trim_ascii().is_empty() {
            return Err(Fault::Invalid);
        }
        let Indexer { nodes, has_python_floats, .. } = indexer;
        Ok(Self { text, nodes, has_python_floats })
    }

    /// The value that `bytes` start with, and its length.
    pub fn first(bytes: &'a [u8]) -> Result<(Self, usize), Fault> {
        let (Indexer { nodes, has_python_floats, .. }, length) = Indexer::read(bytes)?;
        match utf8(&bytes[..length]) {
            text @ Cow::Borrowed(_) => Ok((Self { text, nodes, has_python_floats }, length)),
            mended => Ok((Self::parse(mended)?, length)),
        }
    }

    pub fn root(&self) -> Json<'_> {
        Json { text: self.text.trim_ascii(), nodes: &self.nodes }
    }

    /// Whether it has `NaN` or `Infinity`, which are not JSON.
    pub fn has_python_floats(&self) -> bool {
        self.has_python_floats
    }
}

/// Whether the bytes are one JSON value, at less cost than an index.
pub fn check(bytes: &[u8]) -> Result<(), Fault> {
    let text = utf8(bytes);
    let mut scanner = super::Scanner::new(&text);
    scanner.value().and_then(|_| scanner.end())
}

struct Indexer<'a> {
    bytes: &'a [u8],
    nodes: Vec<Node>,
    is_overfull: bool,
    has_python_floats: bool,
}

impl<'a> Indexer<'a> {
    /// Past this many values a document does without an index, which bounds the memory that one can take.
    const MOST: usize = 4 << 20;

    fn read(bytes: &'a [u8]) -> Result<(Self, usize), Fault> {
        let nodes = Vec::with_capacity((bytes.len() / 16).min(2048));
        let mut indexer = Self { bytes, nodes, is_overfull: false, has_python_floats: false };
        let (first, start) = indexer.token(0)?;
        let end = indexer.value(first, start, 0)?;
        if indexer.is_overfull || u32::try_from(end).is_err() {
            indexer.nodes = Vec::new();
        }
        Ok((indexer, end))
    }

    /// The first byte from `at` on that is not white space, and its position.
    #[inline(always)]
    fn token(&self, mut at: usize) -> Result<(u8, usize), Fault> {
        loop {
            match *self.bytes.get(at).ok_or(Fault::Unfinished)? {
                byte if byte > b' ' => return Ok((byte, at)),
                b' ' | b'\t' | b'\r' => at += 1,
                b'\n' => at = after_indent(self.bytes, at + 1),
                _ => return Err(Fault::Invalid),
            }
        }
    }

    /// The end of the value that starts with `first`, at `start`.
    #[inline(always)]
    fn value(&mut self, first: u8, start: usize, depth: usize) -> Result<usize, Fault> {
        match first {
            b'"' => string_end(self.bytes, start + 1),
            b'{' => self.container::<b'}'>(start, depth + 1),
            b'[' => self.container::<b']'>(start, depth + 1),
            _ => {
                let end = scalar_end(self.bytes, start)?;
                self.has_python_floats |= matches!(self.bytes[end - 1], b'N' | b'y');
                Ok(end)
            }
        }
    }

    /// The end of the key whose text starts at `start`, and whether it has escapes.
    #[inline(always)]
    fn key_end(&self, start: usize) -> Result<(usize, bool), Fault> {
        if let Some(opening) = self.bytes[start..].first_chunk::<32>() {
            let found = dispatch!(Level::baseline(), simd => {
                let opening = u8x32::from_slice(simd, opening);
                (opening.simd_eq(b'"') | opening.simd_eq(b'\\')).to_bitmask()
            });
            if opening.get(found.trailing_zeros() as usize) == Some(&b'"') {
                return Ok((start + found.trailing_zeros() as usize + 1, false));
            }
        }
        string_end(self.bytes, start).map(|end| (end, self.bytes[start..end].contains(&b'\\')))
    }

    fn container<const CLOSE: u8>(&mut self, open: usize, depth: usize) -> Result<usize, Fault> {
        if depth > MAX_DEPTH {
            return Err(Fault::TooDeep);
        }
        let (mut byte, mut at) = self.token(open + 1)?;
        if byte == CLOSE {
            return Ok(at + 1);
        }
        loop {
            let mut node = Node::default();
            if CLOSE == b'}' {
                let after = self.key(byte, at, open, &mut node)?;
                (byte, at) = self.token(after)?;
            }
            let end = self.member(byte, at, open, depth, node)?;
            (byte, at) = match self.token(end)? {
                (b',', comma) => self.token(comma + 1)?,
                (byte, at) if byte == CLOSE => return Ok(at + 1),
                _ => return Err(Fault::Invalid),
            };
        }
    }

    /// Notes a key in `node`, and returns the position after its colon.
    #[inline(always)]
    fn key(&self, first: u8, start: usize, open: usize, node: &mut Node) -> Result<usize, Fault> {
        let (end, has_escapes) = if first == b'"' { self.key_end(start + 1)? } else { return Err(Fault::Invalid) };
        (node.key_start, node.key_length) = ((start + 1 - open) as u32, (end - start - 2) as u32);
        (node.key_has_escapes, node.key_last_byte) = (has_escapes, self.bytes[end - 2]);
        match self.token(end)? {
            (b':', colon) => Ok(colon + 1),
            _ => Err(Fault::Invalid),
        }
    }

    /// Adds `node` for the value at `start`, and returns that value's end.
    #[inline(always)]
    fn member(&mut self, first: u8, start: usize, open: usize, depth: usize, node: Node) -> Result<usize, Fault> {
        if self.nodes.len() == Self::MOST {
            self.is_overfull = true;
            self.nodes.clear();
        }
        if first == b'"' {
            let end = string_end(self.bytes, start + 1)?;
            self.nodes.push(Node { start: (start - open) as u32, end: (end - open) as u32, ..node });
            return Ok(end);
        }
        let index = self.nodes.len();
        self.nodes.push(Node { start: (start - open) as u32, ..node });
        let end = self.value(first, start, depth)?;
        if let Some([node, descendants @ ..]) = self.nodes.get_mut(index..) {
            (node.end, node.descendants) = ((end - open) as u32, descendants.len() as u32);
        }
        Ok(end)
    }
}
