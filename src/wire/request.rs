//! A request to any of the three APIs.

use std::borrow::Cow;

use serde::Deserialize;

use super::{Entry, Json, List, Output, entries};
use crate::model::Restrictions;

/// A request body. Its messages stay undecoded, since every request repeats the earlier ones.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct Request<'a> {
    pub model: Json<'a>,
    pub stream: Json<'a>,
    pub plugins: Json<'a>,
    pub safeguards: Json<'a>,
    /// The reply that this request continues, where the provider keeps the history.
    pub previous_response_id: Json<'a>,
    pub messages: List<Json<'a>>,
    pub input: Json<'a>,
    pub tools: Json<'a>,
    functions: Json<'a>,
    system: Json<'a>,
    instructions: Json<'a>,
    user: Json<'a>,
    safety_identifier: Json<'a>,
    pub metadata: Json<'a>,
    session_id: Json<'a>,
    /// A conversation whose history the provider keeps.
    pub conversation: Json<'a>,
    provider: Json<'a>,
}

impl<'a> Request<'a> {
    pub fn parse(body: &'a str) -> serde_json::Result<Self> {
        serde_json::from_str(body)
    }

    /// The conversation's messages or items, oldest first. [`entries`] reads each.
    pub fn history(&self) -> Cow<'_, [Json<'a>]> {
        if self.messages.0.is_empty() { self.input.one_or_many().into() } else { (&self.messages.0).into() }
    }

    /// Everything in the conversation, oldest first.
    pub fn entries(&self) -> impl Iterator<Item = Entry<'a>> + use<'a> {
        self.history().into_owned().into_iter().flat_map(entries)
    }

    /// The system prompt, where it is not one of the messages.
    pub fn instructions(&self) -> Output<'a> {
        Output(self.system.or(self.instructions))
    }

    pub fn tool_description(&self, name: &str) -> Option<Cow<'a, str>> {
        self.tool_descriptions().into_iter().find(|(tool, _)| tool == name).map(|(_, text)| text.text())
    }

    /// The name and description of each tool on offer.
    pub fn tool_descriptions(&self) -> Vec<(Cow<'a, str>, Json<'a>)> {
        let listed = self.tools.or(self.functions).items().into_iter().flat_map(|tool| {
            let [function, custom, members] = tool.fields(["function", "custom", "tools"]);
            members.or(function).or(custom).or(tool).one_or_many()
        });
        let described = listed.map(|tool| tool.fields(["name", "description"]));
        described.filter(|[_, text]| !text.word().is_empty()).map(|[name, text]| (name.text(), text)).collect()
    }

    /// The end user, as the client names them.
    pub fn user(&self) -> Option<String> {
        self.user.or(self.safety_identifier).name().or_else(|| self.metadata_identity().0)
    }

    /// The session's id, where the body has one. The `x-session-id` header is the caller's to read.
    pub fn session(&self) -> Option<String> {
        let stated = self.session_id.or(self.metadata.get("session_id")).or(self.conversation.get("id"));
        stated.or(self.conversation).name().or_else(|| self.metadata_identity().1)
    }

    /// Claude Code packs both the user and the session into `metadata.user_id`: as JSON, or in older
    /// versions as `user_…_account_…_session_…`.
    fn metadata_identity(&self) -> (Option<String>, Option<String>) {
        self.metadata.get("user_id").unquoted(|id| {
            let [account, device, session] = id.fields(["account_uuid", "device_id", "session_id"]);
            match id.text().split_once("_session_") {
                Some((user, session)) => (Some(user.to_owned()), Some(session.to_owned())),
                None => (account.or(device).or(id).name(), session.name()),
            }
        })
    }

    /// The working directory that Claude Code states for its safeguard.
    pub fn cwd(&self) -> Option<String> {
        self.safeguards.items().into_iter().find_map(|guard| guard.at(&["classifier_context", "live_cwd"]).name())
    }

    /// Limits in the body. A data region is chosen by the address instead: see [`region_of`].
    pub fn restrictions(&self) -> Restrictions {
        let [zdr, collection] = self.provider.fields(["zdr", "data_collection"]);
        Restrictions { zero_retention: zdr.is_true() || collection.word() == "deny", region: None }
    }
}

/// The data region that an address such as `https://eu.openrouter.ai/api/v1` asks for.
pub fn region_of(address: &str) -> Option<String> {
    let url = url::Url::parse(address).ok()?;
    let (region, provider) = url.host_str()?.split_once('.')?;
    (region.len() == 2 && matches!(provider, "openrouter.ai" | "api.openai.com")).then(|| region.to_owned())
}
