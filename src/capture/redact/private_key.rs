//! The body of a PEM or PGP private key, however its lines are quoted, escaped or numbered.

use memchr::memmem;

use super::Secret;

/// Part of both the line before a key and the line after it.
pub const HEADER: &str = "PRIVATE KEY";
/// More than the longest key.
const REACH: usize = 16 << 10;

/// Finds the key whose header reaches `start`, and returns how far it looked.
pub fn find(text: &[u8], start: usize, secrets: &mut Vec<Secret>) -> usize {
    let opens = memmem::find(&text[start.saturating_sub(32)..start], b"BEGIN").is_some();
    let reach = text.len().min(start + REACH);
    if !opens {
        return start;
    }
    let footer = memmem::find(&text[start..reach], b"-----END").map(|index| start + index);
    let end = footer.unwrap_or(reach);
    // With no footer to mark the end, only full lines can be told from whatever follows.
    let shortest = if footer.is_some() { 16 } else { 40 };
    let in_base64 = |byte: &&u8| byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'/' | b'=');
    let first = secrets.len();
    let mut at = start;
    while at < end {
        let length = text[at..end].iter().take_while(in_base64).count();
        let span = at..at + length;
        let is_line = length >= shortest && text[span.clone()].iter().any(u8::is_ascii_uppercase);
        let last = secrets[first..].last_mut().filter(|last| is_line_break(&text[last.span.end..span.start]));
        let is_tail = span.end == text.len() || footer.is_some() && is_line_break(&text[span.end..end]);
        match last {
            Some(last) if is_line || length > 0 && is_tail => last.span.end = span.end,
            None if is_line => secrets.push(Secret { span, kind: "PRIVATE_KEY" }),
            _ => {}
        }
        let escape = matches!(text[at..], [b'\\', b'n' | b'r' | b't', ..]);
        at += length.max(1 + usize::from(escape));
    }
    end
}

fn is_line_break(gap: &[u8]) -> bool {
    gap.len() <= 32 && gap.iter().all(|byte| b" \t\r\n\\nr".contains(byte))
}
