//! OTLP in protobuf, rewritten as the JSON that [`super::otlp`] reads. Only the fields that it asks for are kept.

use serde_json::{Map, Value};

use crate::wire::json::{MAX_DEPTH, utf8};

/// The messages of `opentelemetry/proto`. Exports of spans and of logs have the same outline.
#[derive(Clone, Copy, PartialEq)]
enum Message {
    Export,
    Group,
    Resource,
    Scope,
    Span,
    LogRecord,
    Event,
    Status,
    KeyValue,
    Any,
    Array,
    KeyValues,
}

enum Field {
    One(Message),
    Many(Message),
    Text,
    Id,
    Unsigned,
    Signed,
    Double,
    Flag,
}

impl Message {
    fn field(self, number: u64) -> Option<(&'static str, Field)> {
        use Field::{Double, Flag, Id, Many, One, Signed, Text, Unsigned};
        Some(match (self, number) {
            (Self::Export, 1) => ("resourceSpans", Many(Self::Group)),
            (Self::Group, 1) => ("resource", One(Self::Resource)),
            (Self::Group, 2) => ("scopeSpans", Many(Self::Scope)),
            (Self::Scope, 2) => ("spans", Many(Self::Span)),
            (Self::Resource, 1) | (Self::Span, 9) | (Self::LogRecord, 6) | (Self::Event, 3) => {
                ("attributes", Many(Self::KeyValue))
            }
            (Self::Span, 1) | (Self::LogRecord, 9) => ("traceId", Id),
            (Self::Span, 2) | (Self::LogRecord, 10) => ("spanId", Id),
            (Self::Span, 5) | (Self::LogRecord, 12) | (Self::Event, 2) => ("name", Text),
            (Self::Span, 7) | (Self::LogRecord | Self::Event, 1) => ("timeUnixNano", Unsigned),
            (Self::Span, 11) => ("events", Many(Self::Event)),
            (Self::Span, 15) => ("status", One(Self::Status)),
            (Self::LogRecord, 5) => ("body", One(Self::Any)),
            (Self::LogRecord, 11) => ("observedTimeUnixNano", Unsigned),
            (Self::Status, 3) => ("code", Unsigned),
            (Self::KeyValue, 1) => ("key", Text),
            (Self::KeyValue, 2) => ("value", One(Self::Any)),
            (Self::Any, 1) => ("stringValue", Text),
            (Self::Any, 2) => ("boolValue", Flag),
            (Self::Any, 3) => ("intValue", Signed),
            (Self::Any, 4) => ("doubleValue", Double),
            (Self::Any, 5) => ("arrayValue", One(Self::Array)),
            (Self::Any, 6) => ("kvlistValue", One(Self::KeyValues)),
            (Self::Array, 1) => ("values", Many(Self::Any)),
            (Self::KeyValues, 1) => ("values", Many(Self::KeyValue)),
            _ => return None,
        })
    }

    fn read(self, mut bytes: &[u8], depth: usize) -> Option<Value> {
        // A span opens with its trace's id, where a log record has a time.
        let message = if self == Self::Span && !bytes.starts_with(&[FIRST_FIELD, 16]) { Self::LogRecord } else { self };
        let (mut members, depth) = (Map::new(), (depth < MAX_DEPTH / 2).then_some(depth + 1)?);
        while !bytes.is_empty() {
            let (number, scalar, content) = next_field(&mut bytes)?;
            let Some((name, field)) = message.field(number) else { continue };
            let value = match field {
                Field::Many(item) => {
                    let items = members.entry(name).or_insert(Value::Array(Vec::new())).as_array_mut()?;
                    items.push(item.read(content, depth)?);
                    continue;
                }
                Field::One(inner) => inner.read(content, depth)?,
                Field::Text => utf8(content).into(),
                Field::Id => const_hex::encode(content).into(),
                Field::Unsigned => scalar.into(),
                Field::Signed => scalar.cast_signed().into(),
                Field::Double => f64::from_bits(scalar).into(),
                Field::Flag => (scalar != 0).into(),
            };
            members.insert(name.to_owned(), value);
        }
        Some(members.into())
    }
}

/// The tag of field 1 when it holds a message.
const FIRST_FIELD: u8 = 0x0a;

/// A field's number, and its value as a number or as bytes.
fn next_field<'a>(bytes: &mut &'a [u8]) -> Option<(u64, u64, &'a [u8])> {
    let tag = varint(bytes)?;
    let length = match tag & 7 {
        0 => return Some((tag >> 3, varint(bytes)?, &[])),
        1 => 8,
        2 => usize::try_from(varint(bytes)?).ok()?,
        5 => 4,
        _ => return None,
    };
    let content = bytes.split_off(..length)?;
    Some((tag >> 3, content.try_into().map_or(0, u64::from_le_bytes), content))
}

fn varint(bytes: &mut &[u8]) -> Option<u64> {
    let length = bytes.iter().take(10).position(|byte| byte & 0x80 == 0)? + 1;
    Some(bytes.split_off(..length)?.iter().rev().fold(0, |number, byte| number << 7 | u64::from(byte & 0x7f)))
}

/// Whether the bytes start as an export does: with a resource, and the name of its first attribute.
fn opens_export(mut bytes: &[u8]) -> bool {
    let mut enter = || (*bytes.split_off_first()? == FIRST_FIELD).then(|| varint(&mut bytes))?;
    let lengths = [enter(), enter(), enter(), enter()];
    let is_key = |length: u64| bytes.get(..length as usize).is_some_and(|key| key.iter().all(u8::is_ascii_graphic));
    lengths.is_sorted_by(|outer, inner| outer > inner) && lengths[3].is_some_and(is_key)
}

/// The Collector's file exporter puts each export after its length, in four bytes.
pub fn is_protobuf(head: &[u8]) -> bool {
    opens_export(head) || head.get(4..).is_some_and(opens_export)
}

/// Each resource's part of a file, as a JSON export. `None` is one that is damaged.
pub fn exports(mut bytes: &[u8]) -> impl Iterator<Item = Option<String>> {
    let (is_framed, mut frame) = (!opens_export(bytes), &[][..]);
    std::iter::from_fn(move || {
        if frame.is_empty() {
            let length =
                if is_framed { bytes.split_off(..4)?.try_into().map(u32::from_be_bytes).ok()? } else { u32::MAX };
            frame = bytes.split_off(..bytes.len().min(length as usize)).filter(|frame| !frame.is_empty())?;
        }
        let start = frame;
        let group = next_field(&mut frame).map(|_| &start[..start.len() - frame.len()]);
        frame = if group.is_some() { frame } else { &[] };
        Some(group.and_then(|group| Message::Export.read(group, 0)).map(|export| export.to_string()))
    })
}
