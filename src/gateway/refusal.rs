//! The gateway's own errors, in a form that the SDKs of all three APIs read.

use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};

use crate::wire::Api;

#[derive(Debug)]
pub struct Refusal {
    pub status: StatusCode,
    pub message: String,
}

impl Refusal {
    pub fn new(status: StatusCode, message: impl std::fmt::Display) -> Self {
        Self { status, message: format!("dryfire: {message}") }
    }

    pub fn bad_request(message: impl std::fmt::Display) -> Self {
        Self::new(StatusCode::BAD_REQUEST, message)
    }

    pub fn forbidden(message: impl std::fmt::Display) -> Self {
        Self::new(StatusCode::FORBIDDEN, message)
    }

    pub fn bad_gateway(message: impl std::fmt::Display) -> Self {
        Self::new(StatusCode::BAD_GATEWAY, message)
    }

    fn body(&self) -> Value {
        let kind = match self.status.as_u16() {
            400 => "invalid_request_error",
            403 => "permission_error",
            404 => "not_found_error",
            413 => "request_too_large",
            _ => "api_error",
        };
        json!({"type": "error", "error": {"type": kind, "code": self.status.as_u16(), "message": self.message}})
    }

    /// The event that ends a stream whose status has already been sent.
    pub fn event(&self, api: Api) -> Value {
        let mut event = self.body();
        match api {
            Api::Messages => {}
            Api::Chat => {
                let choice = json!({"index": 0, "delta": {}, "finish_reason": "error"});
                let chunk = json!({"id": "", "object": "chat.completion.chunk", "created": 0, "model": "", "choices": [choice]});
                super::edit::overlay(&mut event, &chunk);
                super::edit::remove(&mut event, "type");
            }
            Api::Responses => {
                event["param"] = Value::Null;
                super::edit::overlay(
                    &mut event,
                    &json!({"code": "server_error", "message": self.message, "sequence_number": 0}),
                );
            }
        }
        event
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        (self.status, [(header::CONTENT_TYPE, "application/json")], self.body().to_string()).into_response()
    }
}
