//! OTLP in JSON: spans, their events, and log records.

use std::borrow::Cow;

use super::{Span, semantics};
use crate::wire::Json;
use crate::wire::json::shape;

shape! {
    /// A span, an event or a log record.
    struct Item {
        trace_id: "traceId" | "trace_id",
        span_id: "spanId" | "span_id",
        name: "name" | "eventName" | "event_name",
        time: "startTimeUnixNano" | "start_time_unix_nano" | "timeUnixNano" | "time_unix_nano",
        observed_time: "observedTimeUnixNano" | "observed_time_unix_nano",
        attributes: "attributes",
        events: "events",
        body: "body",
        status: "status",
    }
}

shape! {
    /// An attribute's value, or a log record's body.
    struct Any {
        string: "stringValue" | "string_value",
        scalar: "intValue" | "int_value" | "doubleValue" | "double_value" | "boolValue" | "bool_value",
        array: "arrayValue" | "array_value",
        members: "kvlistValue" | "kvlist_value",
    }
}

/// A string's text, or the JSON of any other value.
fn text(any: Json<'_>) -> Option<Cow<'_, str>> {
    let string = any.first(&["stringValue", "string_value"]);
    let mut json = String::new();
    if string.is_null() {
        write_plain(any, &mut json);
    }
    Some(if string.is_null() { json.into() } else { string.text() }).filter(|text| !matches!(&**text, "" | "null"))
}

/// Writes a value as ordinary JSON.
fn write_plain(any: Json, json: &mut String) {
    let Any { string, scalar, array, members } = Any::of(any);
    if array.is_null() && members.is_null() {
        let scalar = scalar.raw().trim_matches('"');
        return json.push_str(if string.is_string() {
            string.raw()
        } else {
            Json::parse(scalar).unwrap_or_default().raw()
        });
    }
    json.push(if array.is_some() { '[' } else { '{' });
    for (index, item) in array.or(members).get("values").items().enumerate() {
        json.extend((index > 0).then_some(','));
        if array.is_some() {
            write_plain(item, json);
        } else {
            let [key, value] = item.fields(["key", "value"]);
            json.extend(["\"", key.word(), "\":"]);
            write_plain(value, json);
        }
    }
    json.push(if array.is_some() { ']' } else { '}' });
}

/// The attributes of a span, then those of its resource.
pub struct Attributes<'a> {
    all: Vec<(&'a str, Json<'a>)>,
    /// A bit for each [`Self::sign`] among the keys. Most keys that are asked for are not there.
    signs: u128,
}

impl<'a> Attributes<'a> {
    fn of(own: Json<'a>, resource: Json<'a>) -> Self {
        let pairs = own.items().chain(resource.items()).map(|attribute| attribute.fields(["key", "value"]));
        let all: Vec<_> = pairs.map(|[key, value]| (key.word(), value)).collect();
        Self { signs: all.iter().fold(0, |signs, (key, _)| signs | Self::sign(key)), all }
    }

    fn sign(key: &str) -> u128 {
        1 << ((key.len() * 13 + usize::from(key.bytes().last().unwrap_or(0))) % 128)
    }

    /// The first of these attributes that has a value.
    pub fn first(&self, keys: &[&str]) -> Option<String> {
        let mut possible = keys.iter().filter(|key| self.signs & Self::sign(key) != 0);
        possible.find_map(|key| text(self.all.iter().find(|(own, _)| own == key)?.1)).map(Cow::into_owned)
    }

    /// The attributes whose keys start with a prefix, without it.
    pub fn under(&self, prefix: &str) -> impl Iterator<Item = (&str, String)> {
        self.all.iter().filter_map(move |(key, value)| Some((key.strip_prefix(prefix)?, text(*value)?.into_owned())))
    }
}

pub(super) fn spans(record: Json) -> Option<Vec<Span>> {
    let groups = record.first(&["resourceSpans", "resourceLogs", "resource_spans", "resource_logs", "batches"]);
    if !groups.is_array() {
        return record.has("resourceMetrics").then(Vec::new);
    }
    let mut spans = Vec::new();
    for group in groups.items() {
        let resource = group.at(&["resource", "attributes"]);
        let scopes =
            group.first(&["scopeSpans", "scopeLogs", "scope_spans", "scope_logs", "instrumentationLibrarySpans"]);
        let items = scopes.items().flat_map(|scope| scope.first(&["spans", "logRecords", "log_records"]).items());
        for item in items.map(Item::of).filter(|item| item.name.word() != "openrouter-connection-test") {
            let mut span = read(&item, resource);
            span.id = item.span_id.name().unwrap_or_default();
            span.envelope.trace = Some(item.trace_id.name().unwrap_or_default());
            span.envelope.time = item.time.time().or_else(|| item.observed_time.time());
            span.failed = matches!(item.status.get("code").raw(), "2" | "\"STATUS_CODE_ERROR\"");
            for event in item.events.items() {
                semantics::add_event(&mut span, read(&Item::of(event), resource));
            }
            spans.push(span);
        }
    }
    Some(spans)
}

fn read(item: &Item, resource: Json) -> Span {
    semantics::span(&item.name.text(), &Attributes::of(item.attributes, resource), text(item.body).as_deref())
}
