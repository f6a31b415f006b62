//! Parts of a model's tool calls that its server wants back, such as a signature, and that agents leave out.

use std::collections::HashMap;

use super::wire::Call;
use super::{text, transport};
use crate::source::{Json, Table};

/// By the id of their tool call.
#[derive(Default)]
pub struct Echoes(HashMap<String, Table>);

impl Echoes {
    /// Takes `keys` from the tool calls in an answer of Chat Completions.
    pub fn note(&mut self, keys: &[String], is_streamed: bool, answer: &str) {
        // Only the first piece of a streamed call has its id.
        let mut id = String::new();
        for event in transport::events_or_whole(answer, is_streamed) {
            let choice = &event["choices"][0];
            for call in choice.get("message").unwrap_or(&choice["delta"])["tool_calls"].as_array().into_iter().flatten()
            {
                id = call["id"].as_str().filter(|own| !own.is_empty()).map_or(id, str::to_owned);
                let parts = keys.iter().filter_map(|key| Some((key.clone(), call.get(key)?.clone())));
                self.0.entry(id.clone()).or_default().extend(parts);
            }
        }
    }

    pub fn restore(&self, request: &mut Call) {
        let messages = request.body.get_mut("messages").and_then(Json::as_array_mut).into_iter().flatten();
        for call in messages.filter_map(|message| message.get_mut("tool_calls")?.as_array_mut()).flatten() {
            let Some((parts, call)) = self.0.get(text(&call["id"])).zip(call.as_object_mut()) else { continue };
            for (key, part) in parts {
                call.entry(key).or_insert_with(|| part.clone());
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::model::wire::Endpoint;

    #[test]
    fn what_an_agent_left_out_goes_back_to_its_own_call() {
        let pieces = [json!({ "id": "a", "index": 0 }), json!({ "seal": 1 }), json!({ "id": "b" })];
        let events =
            pieces.map(|piece| format!("data: {}\n", json!({ "choices": [{ "delta": { "tool_calls": [piece] } }] })));
        let mut echoes = Echoes::default();
        echoes.note(&["seal".into()], true, &events.concat());
        let body = json!({ "messages": ["junk", { "tool_calls": [{ "id": "a" }, { "id": "b" }, 7] }] });
        let mut call = Call { endpoint: Endpoint::ChatCompletions, body, headers: Vec::new(), usual_limit: None };
        echoes.restore(&mut call);
        assert_eq!(call.body["messages"][1]["tool_calls"], json!([{ "id": "a", "seal": 1 }, { "id": "b" }, 7]));
    }
}
