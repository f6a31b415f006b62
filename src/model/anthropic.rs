//! Anthropic's Messages, streamed.

use serde_json::json;

use super::{Request, count, text};
use crate::record::reply::{Reply, ReplyStatus, Usage};
use crate::source::{Json, Table};

/// The header that turns optional features on.
pub const FEATURES: &str = "anthropic-beta";

pub fn headers(key: Option<&str>) -> Vec<(&'static str, String)> {
    let key = key.map(|key| ("x-api-key", key.to_owned()));
    key.into_iter().chain([("anthropic-version", "2023-06-01".to_owned())]).collect()
}

pub fn body(request: &Request) -> Json {
    let mut body = json!({ "messages": request.messages });
    if let Some(system) = &request.system {
        body["system"] = json!(system);
    }
    body
}

/// None if the stream ends before the answer does.
pub fn reply(events: &[Json]) -> Option<Reply> {
    let (mut reply, mut stop, mut counts) = (Reply::default(), "", Table::new());
    for event in events {
        let usage = match text(&event["type"]) {
            "message_start" => {
                reply.served_by = text(&event["message"]["model"]).to_owned();
                &event["message"]["usage"]
            }
            "message_delta" => {
                stop = event["delta"]["stop_reason"].as_str().unwrap_or(stop);
                &event["usage"]
            }
            _ => {
                // Other blocks, such as thinking, have no `text`.
                reply.text += text(&event["content_block"]["text"]);
                reply.text += text(&event["delta"]["text"]);
                continue;
            }
        };
        // Each count is a running total.
        let given = usage.as_object().into_iter().flatten().filter(|(_, it)| it.is_u64());
        counts.extend(given.map(|(name, it)| (name.clone(), count(it))));
    }
    let tokens = |name: &str| counts.get(name).copied().unwrap_or(0);
    let inputs = ["input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens"].map(tokens);
    reply.usage = (!counts.is_empty()).then(|| Usage {
        input: inputs.into_iter().fold(0, u64::saturating_add),
        cached_input: inputs[1],
        output: tokens("output_tokens"),
    });
    reply.status = match stop {
        "max_tokens" | "model_context_window_exceeded" => ReplyStatus::Truncated,
        "refusal" => ReplyStatus::Refused,
        _ => ReplyStatus::Ok,
    };
    events.iter().any(|event| event["type"] == "message_stop").then_some(reply)
}
