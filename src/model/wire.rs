//! A request and its response as they travel, for any of the endpoints.

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::errors::is_over_a_minutes_tokens;
use super::transport::{self, Failure};
use super::{anthropic, count, openai, text};
use crate::record::reply::{Reply, ReplyStatus, Usage};
use crate::source::Json;
use crate::spec::provider::Protocol;

#[derive(Clone, Copy, PartialEq)]
pub enum Endpoint {
    ChatCompletions,
    /// Only agents use it.
    Responses,
    Messages,
}

pub struct Call {
    pub endpoint: Endpoint,
    pub body: Json,
    /// Those of an agent's that are passed on.
    pub headers: Vec<(String, String)>,
    /// The limit on output to try, if the server does not take the one in `body`.
    pub usual_limit: Option<u32>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Response {
    pub reply: Reply,
    /// As the server sent it. None if it refused the request; the reply's text then says why.
    pub body: Option<String>,
    /// Of the try that was answered.
    pub seconds: f64,
}

impl Call {
    pub fn is_streamed(&self) -> bool {
        self.body["stream"] == true
    }
}

impl Response {
    /// Why the server would not take an agent's request, unless the agent had outgrown its model's context. The
    /// account's rate limit is no fault of the agent's.
    pub fn rejection(&self) -> Option<&str> {
        let is_outgrown = self.reply.status == ReplyStatus::TooLong && !is_over_a_minutes_tokens(&self.reply.text);
        (self.body.is_none() && !is_outgrown).then_some(&self.reply.text)
    }
}

impl Endpoint {
    pub fn of(protocol: Protocol) -> &'static [Endpoint] {
        match protocol {
            Protocol::Openai => &[Endpoint::ChatCompletions, Endpoint::Responses],
            Protocol::Anthropic => &[Endpoint::Messages],
        }
    }

    pub fn usual(protocol: Protocol) -> Endpoint {
        Endpoint::of(protocol)[0]
    }

    pub fn path(self) -> &'static str {
        match self {
            Endpoint::ChatCompletions => "chat/completions",
            Endpoint::Responses => "responses",
            Endpoint::Messages => "messages",
        }
    }

    pub fn reply(self, body: &str, is_streamed: bool) -> Result<Reply, Failure> {
        let reply = if is_streamed {
            let stream = transport::events(body)?;
            match self {
                Endpoint::ChatCompletions => openai::reply(&stream.events, stream.closed),
                Endpoint::Responses => stream.events.iter().rev().find_map(|event| of_response(&event["response"])),
                Endpoint::Messages => anthropic::reply(&stream.events),
            }
        } else {
            let whole = transport::whole(body)?;
            match self {
                Endpoint::ChatCompletions => openai::reply(&[whole], true),
                Endpoint::Responses => of_response(&whole),
                Endpoint::Messages if !whole["content"].is_array() => None,
                Endpoint::Messages => anthropic::reply(&[
                    json!({ "type": "message_start", "message": whole }),
                    json!({ "type": "message_delta", "delta": { "stop_reason": whole["stop_reason"] } }),
                    json!({ "type": "message_stop" }),
                ]),
            }
        };
        reply.ok_or_else(|| Failure::Broken("the stream ended before the answer did".into()))
    }
}

/// None until the response is final.
fn of_response(response: &Json) -> Option<Reply> {
    let usage = response["usage"].as_object().map(|_| &response["usage"]).map(|usage| Usage {
        input: count(&usage["input_tokens"]),
        cached_input: count(&usage["input_tokens_details"]["cached_tokens"]),
        output: count(&usage["output_tokens"]),
    });
    let status = match text(&response["incomplete_details"]["reason"]) {
        "max_output_tokens" => ReplyStatus::Truncated,
        "content_filter" => ReplyStatus::Refused,
        _ => ReplyStatus::Ok,
    };
    let reply = Reply { status, usage, served_by: text(&response["model"]).to_owned(), ..Reply::default() };
    ["completed", "incomplete"].contains(&text(&response["status"])).then_some(reply)
}
