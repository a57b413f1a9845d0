//! Joining the `tool_calls` fragments of a Chat Completions stream.
//!
//! The contract is that `index` names the call. Real servers also leave it out, give every call the
//! same one, repeat the id and name on each fragment, or send the whole call again at the end.

use super::{Json, ToolCall};

#[derive(Debug, Default)]
pub(super) struct Fragments {
    /// The `index` under which each call began, if it had one.
    indexes: Vec<Option<usize>>,
}

impl Fragments {
    /// Adds a fragment to its call, or starts a call with it, and says which call that is.
    pub fn add(&mut self, calls: &mut Vec<ToolCall>, index: Option<usize>, fragment: ToolCall) -> usize {
        let Some(at) = self.owner(calls, index, &fragment) else {
            self.indexes.resize(calls.len(), None);
            self.indexes.push(index);
            let position =
                calls.iter().rev().find(|call| call.choice == fragment.choice).map_or(0, |call| call.position + 1);
            let fragment = self.named(calls, index, fragment);
            calls.push(ToolCall { position, ..fragment });
            return calls.len() - 1;
        };
        let call = &mut calls[at];
        if is_repeat(call, &fragment) {
            return at;
        }
        if call.id.is_empty() {
            call.id = fragment.id;
        }
        if call.name != fragment.name {
            call.name.push_str(&fragment.name);
        }
        // Some servers open with `{}` as a placeholder.
        if call.arguments == "{}" && fragment.arguments.starts_with('{') {
            call.arguments.clear();
        }
        call.arguments.push_str(&fragment.arguments);
        at
    }

    /// A second call of the same tool under the same index shows itself only when its arguments open.
    fn named(&self, calls: &[ToolCall], index: Option<usize>, fragment: ToolCall) -> ToolCall {
        match calls.iter().zip(&self.indexes).rfind(|(call, own)| **own == index && call.choice == fragment.choice) {
            Some((earlier, _)) if fragment.name.is_empty() && fragment.id.is_empty() => {
                ToolCall { id: earlier.id.clone(), name: earlier.name.clone(), ..fragment }
            }
            _ => fragment,
        }
    }

    fn owner(&self, calls: &[ToolCall], index: Option<usize>, fragment: &ToolCall) -> Option<usize> {
        let in_choice = (0..calls.len()).rev().filter(|&at| calls[at].choice == fragment.choice);
        let mut at_index = in_choice.clone().filter(|&at| index.is_none() || self.indexes.get(at) == Some(&index));
        let same_id = at_index.clone().find(|&at| !fragment.id.is_empty() && calls[at].id == fragment.id);
        match same_id.or_else(|| at_index.next()) {
            Some(at) => (!starts_another(&calls[at], fragment)).then_some(at),
            // A few servers count fragments, not calls: a nameless piece continues an unfinished call.
            None if fragment.name.is_empty() && fragment.id.is_empty() => {
                in_choice.take(1).find(|&at| !calls[at].arguments.is_empty() && !is_whole(&calls[at].arguments))
            }
            None => None,
        }
    }
}

fn starts_another(call: &ToolCall, fragment: &ToolCall) -> bool {
    let named = !fragment.name.is_empty() && !call.name.is_empty();
    if named && !fragment.id.is_empty() && !call.id.is_empty() && fragment.id != call.id {
        return true;
    }
    if named && fragment.name != call.name {
        // Otherwise this is the rest of a name that came in pieces.
        return call.id.is_empty() || !fragment.id.is_empty() || !call.arguments.is_empty();
    }
    let opens = fragment.arguments.trim_start().starts_with('{');
    opens && (named || call.arguments != "{}") && is_whole(&call.arguments) && !is_repeat(call, fragment)
}

fn is_repeat(call: &ToolCall, fragment: &ToolCall) -> bool {
    !fragment.id.is_empty()
        && fragment.id == call.id
        && fragment.arguments == call.arguments
        && is_whole(&call.arguments)
}

fn is_whole(arguments: &str) -> bool {
    arguments.trim_end().ends_with('}') && Json::parse(arguments).is_ok()
}
