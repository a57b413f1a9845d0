//! Reading policies. TOML and JSON become one kind of tree, so each check is written once.

mod forms;
mod lists;
mod node;
mod request;
mod source;
mod unique_keys;

use std::path::{Path, PathBuf};

use anyhow::Result;

pub(super) use node::same_word;
pub use request::{Endpoint, OutputMode, Requested};
pub(super) use source::Source;

use super::Policy;
use crate::model::UsageError;

pub(super) const STARTER: &str = include_str!("../starter.toml");

/// Reads policy files of any form, told by their content, and stacks them.
pub fn load(paths: &[PathBuf]) -> Result<Policy> {
    let policies = paths.iter().map(|path| Source::open(path)?.policy());
    Ok(Policy::stack(policies.collect::<Result<Vec<_>, UsageError>>()?))
}

/// Reads a policy that is in no file; `name` stands for it in errors.
pub fn parse(name: &str, text: String) -> Result<Policy, UsageError> {
    Source::new(name, text).policy()
}

/// Reads a JSON file as a person saved it.
pub fn read_json(path: &Path) -> Result<serde_json::Value, UsageError> {
    Ok(Source::open(path)?.json()?.1)
}

/// The policy that is used when there is no other.
pub fn starter() -> Policy {
    let source = Source::new("the starter policy", STARTER.to_owned());
    source.policy().expect("the starter policy is valid")
}

/// Whether the file is a `dryfire.toml`, under whatever name: the only form that is ever written.
pub fn is_own_format(path: &Path) -> bool {
    Source::open(path).is_ok_and(|source| !source.is_json())
}
