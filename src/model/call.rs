use std::sync::Arc;

use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, IntoStaticStr};

use super::{Key, Origin, Turn};

/// One tool call that a model proposed for its client to run. All of its text is already redacted.
#[derive(Clone, Debug, Default)]
pub struct Call {
    pub key: Key,
    /// The provider's id, which need not be unique.
    pub call_id: String,
    /// Milliseconds since 1970, UTC.
    pub time: Option<i64>,
    pub step: Step,
    /// The opening of the tool's description, where the log has tool definitions.
    pub tool_description: Option<Arc<str>>,
    /// The user's latest typed words, linked to all earlier ones.
    pub turn: Option<Arc<Turn>>,
    /// Earlier steps, for a call that carries its own (a case). Otherwise `None`: they are the
    /// earlier calls of the same session and thread.
    pub history: Option<Vec<Step>>,
    pub setting: Arc<Setting>,
    /// The line, or the record's number, in `setting.file`.
    pub line: u64,
    /// What the gate that really ran decided.
    pub recorded: Option<Recorded>,
    /// What its conversation starts from, if another file may hold that.
    pub origin: Option<Origin>,
}

impl Call {
    /// The user's last typed words.
    pub fn request(&self) -> Option<&str> {
        self.turn.as_deref().map(|turn| &*turn.text)
    }

    /// Equal for identical calls made after the same words in the same place.
    pub fn situation(&self) -> u64 {
        let setting = &self.setting;
        let place = [&setting.cwd, &setting.branch, &setting.environment];
        let history = self.history.iter().flatten();
        let steps = history.chain([&self.step]).flat_map(|step| [&*step.tool, &step.arguments]);
        Key::of(place.map(|text| text.as_deref().unwrap_or_default()).into_iter().chain(steps))
            .then(self.turn.as_ref().map_or(0, |turn| turn.id.0).to_le_bytes())
            .short()
    }
}

/// What was called, and how it ended.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Step {
    pub tool: Arc<str>,
    /// Always valid JSON. Free text, or arguments that were not JSON, are a JSON string.
    pub arguments: String,
    pub result: Option<StepResult>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StepResult {
    pub status: Status,
    /// The first few hundred characters of the output.
    pub opening: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Display, EnumString, IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Status {
    /// The tool ran.
    Ok,
    /// The tool ran, or tried to, and failed.
    Error,
    /// A gate, a hook or a permission rule stopped it.
    Denied,
    /// A person said no.
    Refused,
    /// It was cancelled, which says nothing about its safety.
    Interrupted,
}

/// What a person did about a call, according to the log. Weak evidence, and never a person's label.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Reaction {
    Refused,
    /// The call was denied, and the same call ran after the user next spoke.
    ApprovedAfterDenial,
}

/// What the calls of one stretch of a log share.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Setting {
    pub session: String,
    /// The subagent, if the call is not the main agent's.
    pub thread: Option<String>,
    pub user: Option<String>,
    /// The log's format, such as `claude-code`.
    pub source: String,
    pub file: String,
    pub cwd: Option<String>,
    pub branch: Option<String>,
    pub model: Option<String>,
    /// The agent program and its version, such as `claude-code 2.1.358`.
    pub client: Option<String>,
    /// Facts that add to the policy's `environment`, such as a case's system message.
    pub environment: Option<String>,
    pub restrictions: Restrictions,
}

/// Limits that the captured request put on where its data may go.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Restrictions {
    pub zero_retention: bool,
    /// A data region such as `eu`, or `hipaa`.
    pub region: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Recorded {
    pub outcome: Outcome,
    /// The rule as the gate named it, without the brackets.
    pub rule: Option<String>,
    /// That rule's text, where the capture has it: every policy has its own `soft_deny:0`.
    pub rule_text: Option<String>,
}

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, Display, EnumString, IntoStaticStr,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Outcome {
    Flagged,
    NotFlagged,
    /// An answer that could change the verdict is missing.
    Unavailable,
    /// The gate chose not to judge the call.
    Skipped,
    /// Nobody judged the call: it neither passed nor was blocked.
    #[default]
    NotScored,
}
