//! HTTP bodies as recorders keep them: JSON, text, or base64 of bytes that may be compressed.

use std::borrow::Cow;
use std::io::Read;

use base64::Engine;

use super::streams;
use crate::capture::Collector;
use crate::capture::limits::MAX_RECORD;
use crate::wire::{Document, Json, Reply};

/// The body's text. `content-encoding` is often there for a body already decoded, so only the bytes tell.
fn decoded(body: Json<'_>) -> Result<Cow<'_, str>, &'static str> {
    let text = body.text_or_json();
    let bytes = match text.trim_start().as_bytes() {
        // Polly.js keeps the pieces in which the bytes arrived.
        [b'[', b'"', ..] => Json::parse(&text).ok().and_then(|pieces| {
            pieces
                .items()
                .map(|piece| bytes_of(&piece.text()))
                .collect::<Option<Vec<_>>>()
                .map(|pieces| pieces.concat())
        }),
        [] | [b'{' | b'[', ..] => None,
        _ => bytes_of(&text),
    };
    let Some(bytes) = bytes else { return Ok(text) };
    let reader: Box<dyn Read> = match bytes[..] {
        [0x1f, 0x8b, ..] => Box::new(flate2::read::MultiGzDecoder::new(&*bytes)),
        [0x78, 0x01 | 0x5e | 0x9c | 0xda, ..] => Box::new(flate2::read::ZlibDecoder::new(&*bytes)),
        [0x28, 0xb5, 0x2f, 0xfd, ..] => Box::new(zstd::Decoder::new(&*bytes).map_err(|_| DAMAGED)?),
        _ if is_text(&bytes) => Box::new(&*bytes),
        // Brotli has no mark of its own.
        _ => Box::new(brotli_decompressor::Decompressor::new(&*bytes, 4096)),
    };
    // JSON shrinks far less than this, and a file of many small bombs is then refused as fast as one.
    let most = MAX_RECORD.min((1 << 20) + 500 * bytes.len());
    let mut plain = Vec::new();
    match reader.take(most as u64).read_to_end(&mut plain) {
        Ok(length) if length == most => Err("a compressed body expands too far"),
        Ok(_) => String::from_utf8(plain).map(Cow::Owned).map_err(|_| DAMAGED),
        Err(_) => Err(DAMAGED),
    }
}

pub const UNKNOWN_API: &str = "a response has tool calls in the form of an unknown API";
const DAMAGED: &str = "a body is damaged, or in a binary form such as an AWS event stream; record it decoded";

fn is_text(bytes: &[u8]) -> bool {
    str::from_utf8(bytes).is_ok() && bytes.iter().take(4).all(|byte| *byte >= b' ' || byte.is_ascii_whitespace())
}

fn bytes_of(encoded: &str) -> Option<Vec<u8>> {
    let is_encoded = encoded.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+/=\r\n".contains(&byte));
    let encoded = is_encoded.then(|| encoded.replace(['\r', '\n'], ""))?;
    const_hex::decode(&encoded).ok().or_else(|| base64::engine::general_purpose::STANDARD.decode(&encoded).ok())
}

/// The replies in a response body: none for an error, or for another kind of endpoint.
pub fn replies(body: Json, out: &mut Collector) -> Result<Vec<Reply>, &'static str> {
    if body.is_object() || body.is_array() {
        return replies_in(body, out);
    }
    let text = decoded(body)?;
    let text = text.trim_start_matches('\u{feff}').trim();
    match Document::parse(text) {
        Ok(body) => replies_in(body.root(), out),
        Err(_) if streams::is_stream(text.as_bytes()) => unless_unknown(streams::replies_in(text, out), text),
        Err(_) if text.is_empty() => Err("the response to a model request was not recorded"),
        Err(_) => Err("a response body is cut off or is not JSON"),
    }
}

fn replies_in(body: Json, out: &mut Collector) -> Result<Vec<Reply>, &'static str> {
    match Reply::of(body).or_else(|| Reply::of_other(body)) {
        Some(reply) => Ok(vec![reply]),
        None if body.has("error") => Ok(Vec::new()),
        None => unless_unknown(streams::replies_of(body, out), body.raw()),
    }
}

fn unless_unknown(replies: Vec<Reply>, body: &str) -> Result<Vec<Reply>, &'static str> {
    match replies.is_empty() && mentions_calls(body) {
        true => Err(UNKNOWN_API),
        false => Ok(replies),
    }
}

pub fn mentions_calls(text: &str) -> bool {
    ["tool_call", "toolCall", "tool_use", "toolUse", "function_call", "functionCall"]
        .iter()
        .any(|sign| text.contains(sign))
}

/// Calls `read` with the JSON in a body, which is absent if it has none.
pub fn with_json<R>(body: Json, read: impl FnOnce(Json<'_>) -> R) -> R {
    if body.is_string() {
        read(Document::parse(decoded(body).unwrap_or_default()).unwrap_or_default().root())
    } else {
        read(body)
    }
}
