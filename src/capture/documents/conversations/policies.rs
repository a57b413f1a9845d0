//! The Armor policies that captured requests carry.

use std::sync::Arc;

use serde_json::{Value, json};

use crate::capture::Collector;
use crate::model::{Key, Recorded};
use crate::policy::Policy;
use crate::wire::{Api, Json, Request};

/// Requests repeat their policy, which is parsed and reported when it changes.
#[derive(Default)]
pub struct Policies(foldhash::HashMap<Key, Option<Arc<Policy>>>);

impl Policies {
    /// Clients that put the branch or the date in `environment` make a new policy each time.
    const MOST: usize = 256;

    pub fn of(&mut self, request: &Request, api: Api, out: &mut Collector) -> Option<Arc<Policy>> {
        if request.plugins.is_null() && request.safeguards.is_null() {
            return None;
        }
        if self.0.len() >= Self::MOST {
            self.0.clear();
        }
        let name = Key::of([request.plugins.raw(), request.safeguards.raw()]).then([api as u8]);
        let value = |json: Json| serde_json::from_str::<Value>(json.raw()).unwrap_or_default();
        let read = || {
            let mut body = json!({"plugins": value(request.plugins)});
            // The defaults depend on the API, which is told from these members.
            if !request.input.is_null() {
                body["input"] = json!([]);
            } else if api == Api::Messages
                || request.safeguards.is_array() && request.tools.items().all(|tool| tool.get("function").is_null())
            {
                body["safeguards"] = request.safeguards.items().map(value).collect();
            }
            let policy = Policy::from_request(&body)?;
            out.policy(policy.clone());
            Some(Arc::new(policy))
        };
        self.0.entry(name).or_insert_with(read).clone()
    }
}

/// Adds the text of the rule that a verdict names, unless several rules have that name.
pub fn with_rule_text(verdict: Recorded, policy: Option<&Policy>) -> Recorded {
    let text = |(policy, name): (&Policy, &str)| match policy.deny_rules_named(name)[..] {
        [only] => Some(policy.rules[only].instructions.clone()),
        _ => None,
    };
    let rule_text = policy.zip(verdict.rule.as_deref()).and_then(text);
    Recorded { rule_text, ..verdict }
}
