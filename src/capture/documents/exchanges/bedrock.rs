//! Amazon Bedrock's model invocation logs.

use super::{body, siblings};
use crate::capture::Collector;
use crate::capture::documents::conversations::{Conversations, Envelope};
use crate::wire::{Json, Request};

pub fn read(record: Json, conversations: &mut Conversations, out: &mut Collector) -> bool {
    if record.get("schemaType").word() != "ModelInvocationLog" {
        return false;
    }
    let [request, request_file] = record.get("input").fields(["inputBodyJson", "inputBodyS3Path"]);
    let [response, response_file] = record.get("output").fields(["outputBodyJson", "outputBodyS3Path"]);
    // A large body is in a file of its own, which is named after the request.
    let elsewhere = |file: Json| siblings::exchange_name(&file.name()?);
    let envelope = Envelope {
        source: super::BARE,
        account: record.at(&["identity", "arn"]).text().rsplit_once('/').map(|(_, name)| name.to_owned()),
        model: record.get("modelId").name(),
        time: record.get("timestamp").time(),
        asked_as: elsewhere(request_file),
        answered_as: elsewhere(response_file),
        ..Envelope::default()
    };
    let replies = match response {
        _ if record.get("errorCode").is_some() => Ok(Vec::new()),
        _ if response_file.is_some() => {
            Err("Bedrock put a response in a file of its own, which is read only if it is named too")
        }
        _ if response.is_null() => {
            Err("Bedrock did not log the bodies, so its calls are unknown; turn on text data delivery")
        }
        _ => body::replies(response, out),
    };
    let reply = replies.inspect_err(|reason| out.skip(reason)).ok().and_then(|mut replies| replies.pop());
    body::with_json(request, |request| {
        conversations.exchange(envelope, &Request::of(request), &reply.unwrap_or_default(), out)
    });
    true
}
