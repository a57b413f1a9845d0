//! OTLP in JSON: spans, their events, and log records.

use serde::Deserialize;
use serde_json::Value;

use super::{Span, semantics};
use crate::wire::{Json, List, Members, Object};

/// A resource or a scope.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct Group<'a> {
    resource: Object<Item<'a>>,
    #[serde(alias = "scopeLogs", alias = "scope_spans", alias = "scope_logs", alias = "instrumentationLibrarySpans")]
    scope_spans: List<Object<Group<'a>>>,
    #[serde(alias = "logRecords", alias = "log_records")]
    spans: List<Object<Item<'a>>>,
}

/// A span, an event or a log record.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct Item<'a> {
    #[serde(alias = "trace_id")]
    trace_id: Json<'a>,
    #[serde(alias = "span_id")]
    span_id: Json<'a>,
    #[serde(alias = "eventName", alias = "event_name")]
    name: Json<'a>,
    #[serde(alias = "start_time_unix_nano", alias = "timeUnixNano", alias = "time_unix_nano")]
    start_time_unix_nano: Json<'a>,
    observed_time_unix_nano: Json<'a>,
    attributes: List<Object<Attribute<'a>>>,
    events: List<Object<Item<'a>>>,
    body: Object<Any<'a>>,
    status: Json<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Attribute<'a> {
    key: Json<'a>,
    value: Object<Any<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct Any<'a> {
    #[serde(alias = "string_value")]
    string_value: Json<'a>,
    #[serde(
        alias = "int_value",
        alias = "doubleValue",
        alias = "double_value",
        alias = "boolValue",
        alias = "bool_value"
    )]
    int_value: Json<'a>,
    #[serde(alias = "array_value")]
    array_value: Option<Object<Values<Any<'a>>>>,
    #[serde(alias = "kvlist_value")]
    kvlist_value: Option<Object<Values<Attribute<'a>>>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Values<T: Default> {
    values: List<Object<T>>,
}

impl Any<'_> {
    fn value(&self) -> Value {
        if let Some(Object(array)) = &self.array_value {
            array.values.0.iter().map(|Object(item)| item.value()).collect()
        } else if let Some(Object(list)) = &self.kvlist_value {
            list.values.0.iter().map(|Object(member)| (member.key.text(), member.value.0.value())).collect()
        } else if self.string_value.is_string() {
            self.string_value.text().into()
        } else {
            serde_json::from_str(self.int_value.raw().trim_matches('"')).unwrap_or_default()
        }
    }

    /// A string's text, or the JSON of a structure.
    fn text(&self) -> Option<String> {
        let structure = || Some(self.value()).filter(|value| !value.is_null()).map(|value| value.to_string());
        if self.string_value.is_string() { self.string_value.name() } else { structure() }
    }
}

/// The attributes of a span, then those of its resource.
pub struct Attributes<'a>([&'a Item<'a>; 2]);

impl Attributes<'_> {
    fn all(&self) -> impl Iterator<Item = &Attribute<'_>> {
        self.0.iter().flat_map(|item| &item.attributes.0).map(|Object(attribute)| attribute)
    }

    /// The first of these attributes that has a value.
    pub fn first(&self, keys: &[&str]) -> Option<String> {
        keys.iter().find_map(|key| self.all().find(|attribute| attribute.key.word() == *key)?.value.0.text())
    }

    /// The attributes whose keys start with a prefix, without it.
    pub fn under(&self, prefix: &str) -> impl Iterator<Item = (&str, String)> {
        self.all()
            .filter_map(move |attribute| Some((attribute.key.word().strip_prefix(prefix)?, attribute.value.0.text()?)))
    }
}

pub(super) fn spans(record: &Members) -> Option<Vec<Span>> {
    let groups = record.first(&["resourceSpans", "resourceLogs", "resource_spans", "resource_logs", "batches"]);
    if !groups.is_array() {
        return record.has("resourceMetrics").then(Vec::new);
    }
    let mut spans = Vec::new();
    for Object(group) in &serde_json::from_str::<List<Object<Group>>>(groups.raw()).ok()?.0 {
        let items = group.scope_spans.0.iter().flat_map(|Object(scope)| &scope.spans.0);
        for Object(item) in items.filter(|Object(item)| item.name.word() != "openrouter-connection-test") {
            let mut span = read(item, &group.resource.0);
            span.id = item.span_id.name().unwrap_or_default();
            span.envelope.trace = Some(item.trace_id.name().unwrap_or_default());
            span.envelope.time = item.start_time_unix_nano.time().or(item.observed_time_unix_nano.time());
            span.failed = matches!(item.status.get("code").raw(), "2" | "\"STATUS_CODE_ERROR\"");
            for Object(event) in &item.events.0 {
                semantics::add_event(&mut span, read(event, &group.resource.0));
            }
            spans.push(span);
        }
    }
    Some(spans)
}

fn read(item: &Item, resource: &Item) -> Span {
    semantics::span(&item.name.text(), &Attributes([item, resource]), item.body.0.value())
}
