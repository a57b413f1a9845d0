//! Adding the hook to Claude Code's settings, and taking it out again.

use std::fs;
use std::path::{Path, PathBuf, absolute};

use anyhow::{Context, Result};
use itertools::Itertools;
use serde::Serialize;
use serde_json::{Value, json};

use super::{EVENT, Hook};
use crate::bail_usage;
use crate::engine::reporting::shell_word;
use crate::gateway::edit::remove;
use crate::gateway::gate::{Overview, operators_policy};
use crate::model::UsageError;
use crate::model::replace_file;
use crate::model::text::read_user_file;
use crate::policy::Policy;
use crate::store::Store;

const COPY: &str = "policy.json";
/// What tells our command from the user's other hooks, wherever the binary is.
const SIGNATURE: &str = " hook --installed ";

#[derive(Serialize)]
pub struct Installed {
    pub settings: PathBuf,
    pub command: String,
    #[serde(flatten)]
    pub overview: Overview,
}

/// The user's own settings, which apply to every project.
pub fn default_settings() -> Result<PathBuf> {
    let folder = std::env::var_os("CLAUDE_CONFIG_DIR")
        .map(PathBuf::from)
        .or_else(|| Some(std::env::home_dir()?.join(".claude")));
    Ok(folder.context("there is no home folder; name the file with --settings")?.join("settings.json"))
}

fn folder_beside(settings: &Path) -> PathBuf {
    settings.with_extension("dryfire")
}

pub(super) fn copy_in(folder: &Path) -> Result<Policy> {
    let read = || anyhow::Ok(serde_json::from_slice(&fs::read(folder.join(COPY))?)?);
    read().with_context(|| format!("cannot read {}; run `dryfire hook install` again", folder.join(COPY).display()))
}

/// Pins the policy and the store that the options choose here and now. An earlier entry of ours is replaced.
pub fn install(mut hook: Hook, settings: &Path) -> Result<Installed> {
    let settings = absolute(settings)?;
    let mut content = without_our_hook(&settings)?.0;
    let store = Store::create(&hook.options.store)?;
    let (policy, source) = operators_policy(&hook.options, &store)?;
    hook.options.policies = source.files().iter().map(absolute).try_collect()?;
    if let (None, Some(name)) =
        (&hook.options.classifier, policy.classifier.as_ref().filter(|name| *name != "embedded"))
    {
        bail_usage!("the policy is for the classifier {name}; name the hook's with `--classifier`");
    }
    let folder = folder_beside(&settings);
    let mut words = vec![std::env::current_exe()?, "hook".into(), "--installed".into(), folder.clone()];
    words.extend(["--store".into(), store.root().to_owned()]);
    words.extend(hook.options.policies.iter().flat_map(|file| ["--policy".into(), file.clone()]));
    words.extend(hook.options.classifier.iter().flat_map(|name| ["--classifier".into(), name.into()]));
    words.extend(hook.mode.iter().flat_map(|mode| ["--mode".into(), mode.to_string().into()]));
    let command = words.iter().map(|word| quoted(word)).collect::<Result<Vec<_>>>()?.join(" ");
    // Setting the classifier up now finds a bad policy, and does any download, before a call has to wait.
    let gate = hook.gate(Policy { mode: hook.mode.unwrap_or(policy.mode), ..policy.clone() }, &store)?;

    fs::create_dir_all(&folder).with_context(|| format!("cannot make {}", folder.display()))?;
    fs::write(folder.join(".gitignore"), "*\n")?;
    save(&folder.join(COPY), &json!(policy))?;
    let mut entries = content["hooks"][EVENT].as_array().cloned().unwrap_or_default();
    entries.push(json!({"matcher": "*", "hooks": [{"type": "command", "command": command}]}));
    content["hooks"][EVENT] = json!(entries);
    save(&settings, &content)?;
    Ok(Installed { settings, command, overview: Overview { policy: source.to_string(), ..gate.overview() } })
}

/// Says whether the hook was there.
pub fn uninstall(settings: &Path) -> Result<bool> {
    let (content, was_there) = without_our_hook(settings)?;
    if was_there {
        save(settings, &content)?;
        let _ = fs::remove_dir_all(folder_beside(settings));
    }
    Ok(was_there)
}

/// The settings without our hook, and whether they had it.
fn without_our_hook(path: &Path) -> Result<(Value, bool)> {
    let text = if path.exists() { read_user_file(path)? } else { String::new() };
    let mut content: Value = serde_json::from_str(if text.trim().is_empty() { "{}" } else { &text })
        .map_err(|error| UsageError(format!("{}: {error}; repair it first, as nothing was changed", path.display())))?;
    let (hooks, entries) = (&content["hooks"], &content["hooks"][EVENT]);
    if !content.is_object() || !(hooks.is_null() || hooks.is_object()) || !(entries.is_null() || entries.is_array()) {
        bail_usage!("{}: expected an object, in which `hooks.{EVENT}` is a list; nothing was changed", path.display());
    }
    let mut was_there = false;
    if let Some(entries) = content.pointer_mut(&format!("/hooks/{EVENT}")).and_then(Value::as_array_mut) {
        entries.retain_mut(|entry| {
            let Some(hooks) = entry.get_mut("hooks").and_then(Value::as_array_mut) else { return true };
            let is_ours =
                |hook: &mut Value| hook["command"].as_str().is_some_and(|command| command.contains(SIGNATURE));
            let had_ours = hooks.extract_if(.., is_ours).count() > 0;
            was_there |= had_ours;
            !had_ours || !hooks.is_empty()
        });
    }
    if was_there && content["hooks"][EVENT] == json!([]) {
        remove(&mut content["hooks"], EVENT);
    }
    if was_there && content["hooks"] == json!({}) {
        remove(&mut content, "hooks");
    }
    Ok((content, was_there))
}

fn save(path: &Path, content: &Value) -> Result<()> {
    replace_file(path, format!("{content:#}\n"))
}

/// One word for the shell that Claude Code runs the command in.
fn quoted(word: &Path) -> Result<String> {
    let word = word.to_str().with_context(|| format!("{} is not UTF-8, so settings cannot hold it", word.display()))?;
    Ok(shell_word(word))
}
