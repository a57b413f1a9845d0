//! A request to any of the three APIs.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::Regex;

use super::json::shape;
use super::{Entry, Json, Output, entries};
use crate::model::Restrictions;

shape! {
    /// A request body. Its messages stay undecoded, since every request repeats the earlier ones.
    pub struct Request {
        pub model: "model",
        pub stream: "stream",
        pub store: "store",
        pub plugins: "plugins",
        pub safeguards: "safeguards",
        /// The reply that this request continues, where the provider keeps the history.
        pub previous_response_id: "previous_response_id",
        pub messages: "messages" | "contents",
        pub input: "input",
        pub tools: "tools",
        functions: "functions",
        system: "system",
        instructions: "instructions",
        user: "user",
        safety_identifier: "safety_identifier",
        pub metadata: "metadata",
        session_id: "session_id",
        /// A conversation whose history the provider keeps.
        pub conversation: "conversation",
        provider: "provider",
        client_metadata: "client_metadata",
    }
}

impl<'a> Request<'a> {
    /// The conversation's messages or items, oldest first. [`entries`] reads each.
    pub fn history(&self) -> Vec<Json<'a>> {
        // LangChain logs a batch of one conversation.
        let messages: Vec<_> = self.messages.items().flat_map(Json::one_or_many).collect();
        if messages.is_empty() { self.input.one_or_many().collect() } else { messages }
    }

    /// Everything in the conversation, oldest first.
    pub fn entries(&self) -> impl Iterator<Item = Entry<'a>> + use<'a> {
        self.history().into_iter().flat_map(entries)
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
        let listed = self.tools.or(self.functions).items().flat_map(|tool| {
            let [function, custom, members] = tool.fields(["function", "custom", "tools"]);
            members.or(function).or(custom).or(tool.get("functionDeclarations")).or(tool).one_or_many()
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
        let stated = self.session_id.or(self.metadata.get("session_id"));
        stated.name().or_else(|| self.conversation()).or_else(|| self.metadata_identity().1)
    }

    /// The id of the conversation that the provider keeps.
    pub fn conversation(&self) -> Option<String> {
        self.conversation.get("id").or(self.conversation).name()
    }

    /// Whether the client says that a subagent sent this, so that no message in it is the user's.
    pub fn is_delegated(&self) -> bool {
        /// How Claude Code opens a subagent's system prompt: with a flag in newer versions.
        static SIGNS: LazyLock<Regex> = LazyLock::new(|| {
            let roles = "an agent|a file search specialist|a software architect and planning specialist";
            Regex::new(&format!("cc_is_subagent=true|You are (?:{roles}) for Claude Code")).expect("a valid pattern")
        });
        let [role, content] = self.messages.head().fields(["role", "content"]);
        let system = self.system.or(if role.word() == "system" { content } else { Json::NULL }).written();
        let opening = &system[..system.floor_char_boundary(1024)];
        self.client_metadata.has("x-openai-subagent") || !opening.is_empty() && SIGNS.is_match(opening)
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
        self.safeguards.items().find_map(|guard| guard.at(&["classifier_context", "live_cwd"]).name())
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
