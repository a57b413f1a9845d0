//! A quick proof that JSON is valid, for the kind that nearly all arguments are.

use fearless_simd::dispatch;
use serde::de::IgnoredAny;

use super::block::{self, Block, Escapes};
use super::{Fault, Scanner};

/// True only of valid JSON on one line that has no `\u` escape. False says nothing.
pub fn is_plain(json: &str) -> bool {
    let mut scanner = Scanner::new(json);
    has_plain_bytes(json.as_bytes()) && value(&mut scanner, 0).and_then(|()| scanner.end()).is_ok()
}

fn has_plain_bytes(bytes: &[u8]) -> bool {
    dispatch!(block::level(), simd => {
        let (mut escapes, mut faults) = (Escapes::default(), 0);
        for at in (0..bytes.len()).step_by(block::LENGTH) {
            let block = Block::at(simd, bytes, at);
            let usual = block.equal(b'"') | block.equal(b'\\') | block.equal(b'n') | block.equal(b't') | block.equal(b'r');
            faults |= escapes.escaped(block) & !usual | block.between(0, b' ' - 1);
        }
        faults == 0
    })
}

fn value(scanner: &mut Scanner<'_>, depth: usize) -> Result<(), Fault> {
    const DEEPEST: usize = 16;
    match scanner.peek()? {
        _ if depth > DEEPEST => Err(Fault::TooDeep),
        b'{' => scanner.object(|_, scanner| value(scanner, depth + 1)),
        b'[' => scanner.array(|scanner| value(scanner, depth + 1)),
        b'"' => scanner.value().map(drop),
        _ => serde_json::from_str(scanner.value()?.raw()).map(|IgnoredAny| ()).or(Err(Fault::Invalid)),
    }
}
