//! Changing a few members of a JSON object while the rest keep their exact text.

use itertools::Itertools;
use serde_json::Value;

use crate::wire::Json;

/// The object with each named member set to some JSON text, or removed.
pub fn with_members(object: Json, changes: &[(&str, Option<&str>)]) -> String {
    let members = object.members().collect_vec();
    let kept = members.iter().filter(|(name, _)| changes.iter().all(|(changed, _)| name != changed));
    let added = changes.iter().filter_map(|&(name, value)| Some((name, value?)));
    let all = kept.map(|(name, value)| (&**name, value.raw())).chain(added);
    format!("{{{}}}", all.format_with(",", |(name, value), show| show(&format_args!("{}:{value}", Value::from(name)))))
}

/// The object with one member set, at the end of a path of objects.
pub fn with_member(object: Json, path: &[&str], value: &str) -> String {
    match path {
        [] => value.to_owned(),
        [name, rest @ ..] => with_members(object, &[(name, Some(&with_member(object.get(name), rest, value)))]),
    }
}

pub fn array<T: std::fmt::Display>(items: impl IntoIterator<Item = T>) -> String {
    format!("[{}]", items.into_iter().format(","))
}

/// An object as a client would read it: the last of repeated keys counts, and escapes are decoded.
/// Judging this form leaves nothing that the gate and the client could read differently.
pub fn as_client_reads(text: &str) -> Option<Value> {
    let mended = || serde_json::from_str(&crate::wire::json::mend_surrogates(text.as_bytes()));
    serde_json::from_str(text).or_else(|_| mended()).ok().filter(Value::is_object)
}

/// Sets a member if `object` is one. Indexing anything else would panic.
pub fn set(object: &mut Value, name: &str, value: impl Into<Value>) {
    if let Some(object) = object.as_object_mut() {
        object.insert(name.to_owned(), value.into());
    }
}

pub fn remove(object: &mut Value, name: &str) -> Option<Value> {
    object.as_object_mut()?.shift_remove(name)
}

/// The items of a member that is an array.
pub fn items_mut<'a>(object: &'a mut Value, name: &str) -> &'a mut [Value] {
    object.get_mut(name).and_then(Value::as_array_mut).map_or(&mut [], Vec::as_mut_slice)
}

/// Adds `more` to `total`: numbers are summed, and text and lists are joined.
pub fn accumulate(total: &mut Value, more: &Value) {
    match (total, more) {
        (_, Value::Null) => {}
        (Value::String(text), Value::String(more)) => text.push_str(more),
        (Value::Array(items), Value::Array(more)) => items.extend(more.iter().cloned()),
        (total @ Value::Number(_), Value::Number(more)) => {
            *total = match total.as_u64().zip(more.as_u64()) {
                Some((total, more)) => total.saturating_add(more).into(),
                None => total.as_f64().zip(more.as_f64()).map(|(total, more)| total + more).into(),
            };
        }
        (Value::Object(members), Value::Object(more)) => {
            for (name, more) in more {
                let member = members.entry(name).or_insert(Value::Null);
                // A word beside the counts, such as `service_tier`, is not text in pieces.
                if !(member.is_string() && member == more) {
                    accumulate(member, more);
                }
            }
        }
        (total, more) => *total = more.clone(),
    }
}

/// Appends a piece of streamed text, or of a list, to a member.
pub fn append(object: &mut Value, name: &str, piece: &Value) {
    if let Some(object) = object.as_object_mut() {
        accumulate(object.entry(name).or_insert(Value::Null), piece);
    }
}

/// Sets each member of `object` that `other` has a value for.
pub fn overlay(object: &mut Value, other: &Value) {
    for (name, value) in other.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null()) {
        set(object, name, value.clone());
    }
}
