//! OpenAI's Chat Completions, streamed. vLLM, Ollama and llama.cpp speak it too.

use serde_json::json;

use super::{Request, count, text};
use crate::record::reply::{Reply, ReplyStatus, Usage};
use crate::source::Json;

pub fn headers(key: Option<&str>) -> Vec<(&'static str, String)> {
    key.map(|key| ("authorization", format!("Bearer {key}"))).into_iter().collect()
}

pub fn body(request: &Request, takes_schema: bool) -> Json {
    let system = request.system.iter().map(|it| json!({ "role": "system", "content": it }));
    let messages: Vec<Json> = system.chain(request.messages.iter().map(|it| json!(it))).collect();
    let mut body = json!({ "messages": messages, "stream_options": { "include_usage": true } });
    if let Some(schema) = request.schema.as_ref().filter(|it| takes_schema && it["type"] == "object") {
        body["response_format"] =
            json!({ "type": "json_schema", "json_schema": { "name": "answer", "schema": schema } });
    }
    body
}

/// None if the stream ends before the answer does.
pub fn reply(events: &[Json], closed: bool) -> Option<Reply> {
    let (mut reply, mut refusal, mut finish) = (Reply::default(), String::new(), None);
    for event in events {
        let choice = &event["choices"][0];
        reply.text += text(&choice["delta"]["content"]);
        refusal += text(&choice["delta"]["refusal"]);
        finish = choice["finish_reason"].as_str().or(finish);
        if reply.served_by.is_empty() {
            reply.served_by = text(&event["model"]).to_owned();
        }
        if let usage @ Json::Object(_) = &event["usage"] {
            let input = count(&usage["prompt_tokens"]);
            reply.usage = Some(Usage {
                input,
                cached_input: count(&usage["prompt_tokens_details"]["cached_tokens"]),
                // Some servers count reasoning, which is billed as output, only in the total.
                output: count(&usage["completion_tokens"]).max(count(&usage["total_tokens"]).saturating_sub(input)),
            });
        }
    }
    // The usage comes after the last choice, so a stream with neither it nor a closing line was cut.
    reply.status = match finish.filter(|_| closed || reply.usage.is_some())? {
        "length" => ReplyStatus::Truncated,
        reason if reason.starts_with("content_filter") => ReplyStatus::Refused,
        _ if !refusal.is_empty() => ReplyStatus::Refused,
        "stop" | "stop_sequence" | "end_turn" | "eos" | "eos_token" | "tool_calls" => ReplyStatus::Ok,
        // Servers have their own words for having given up.
        _ => return None,
    };
    reply.text += &refusal;
    Some(reply)
}
