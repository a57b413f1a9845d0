//! Replies of APIs that logs hold and the gateway does not serve: Gemini, Bedrock's Converse, Ollama and Cohere.

use super::{Json, Reply};

impl Reply {
    /// Reads a whole response, or one chunk of a Gemini stream, in which calls come whole.
    pub fn of_other(body: Json) -> Option<Self> {
        // Gemini CLI's own endpoint wraps each response.
        let body = Some(body.get("response")).filter(|inner| inner.has("candidates")).unwrap_or(body);
        let [candidates, output, own] = body.fields(["candidates", "output", "message"]);
        let message = output.get("message").or(own);
        let mut reply = Self::default();
        if candidates.head().is_object() {
            for (choice, candidate) in candidates.items().enumerate() {
                reply.add_parts(candidate.at(&["content", "parts"]), choice);
            }
        } else if message.get("role").word() == "assistant" || body.has("stopReason") && message.is_object() {
            reply = Self::of_assistant(message.get("content"), message.get("tool_calls"));
        } else {
            return None;
        }
        Some(Self {
            id: body.first(&["responseId", "response_id", "id"]).name(),
            model: body.first(&["modelVersion", "model_version", "model"]).name(),
            time: body.first(&["createTime", "create_time", "created_at"]).time(),
            finish: candidates.head().first(&["finishReason", "finish_reason"]).or(body.get("stopReason")).name(),
            ..reply
        })
    }
}
