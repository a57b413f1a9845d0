//! A record whose format is not known yet.

use std::fmt;
use std::ops::Deref;

use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer};

use crate::wire::{Json, List, Members, Object};

/// Members that hold nearly all of a document's bytes, and are split in the same pass as the document.
const BULKY: &[&str] = &["observations", "steps", "samples"];

#[derive(Default)]
pub struct Record<'a> {
    members: Members<'a>,
    lists: Vec<(&'a str, Vec<Members<'a>>)>,
}

impl<'a> Record<'a> {
    /// The objects in one of the bulky members, if the record has it.
    pub fn rows(&self, name: &str) -> Option<&[Members<'a>]> {
        self.lists.iter().find(|(own, _)| *own == name).map(|(_, rows)| &**rows)
    }

    /// The record as text, without its bulky members.
    pub fn json(&self) -> String {
        let members =
            self.members.0.iter().map(|(name, value)| format!("{}:{}", serde_json::Value::from(&**name), value.raw()));
        format!("{{{}}}", itertools::join(members, ","))
    }
}

impl<'a> Deref for Record<'a> {
    type Target = Members<'a>;

    fn deref(&self) -> &Members<'a> {
        &self.members
    }
}

impl<'a> Deserialize<'a> for Record<'a> {
    fn deserialize<D: Deserializer<'a>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self::default())
    }
}

impl<'a> Visitor<'a> for Record<'a> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'a>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(name) = map.next_key::<Json>()? {
            if BULKY.contains(&name.word()) {
                let List(rows) = map.next_value::<List<Object<Members>>>()?;
                self.lists.push((name.word(), rows.into_iter().map(|Object(row)| row).collect()));
            } else {
                self.members.0.push((name.text(), map.next_value()?));
            }
        }
        Ok(self)
    }
}
