//! Reads requests and answers of each wire format as the turns of a conversation.

mod chat_completions;
mod messages;
mod responses;

use super::wire::{Call, Endpoint};
use super::{text, transport};
use crate::record::conversation::{Assistant, Tool, Turn};
use crate::source::Json;

#[derive(Default)]
pub struct Asked {
    pub tools: Vec<Tool>,
    pub turns: Vec<Turn>,
    /// The id of the answer that `turns` follow, if the server keeps the history.
    pub follows: Option<String>,
}

#[derive(Default)]
pub struct Said {
    pub id: String,
    pub turn: Assistant,
    /// The tools that were called with arguments that should be JSON and are not.
    pub garbled: Vec<String>,
    pub prompt_token_ids: Vec<u32>,
    pub completion_token_ids: Vec<u32>,
    pub logprobs: Vec<f64>,
}

pub fn asked(call: &Call) -> Asked {
    match call.endpoint {
        Endpoint::ChatCompletions => chat_completions::asked(&call.body),
        Endpoint::Responses => responses::asked(&call.body),
        Endpoint::Messages => messages::asked(&call.body),
    }
}

/// `body` is a whole answer, as the server sent it.
pub fn said(endpoint: Endpoint, is_streamed: bool, body: &str) -> Said {
    let events = transport::events_or_whole(body, is_streamed);
    match endpoint {
        Endpoint::ChatCompletions => chat_completions::said(&events),
        Endpoint::Responses => responses::said(&events),
        Endpoint::Messages => messages::said(&events),
    }
}

impl Said {
    /// For the arguments of a call to `tool`, which are JSON in a string.
    fn parsed(&mut self, tool: &str, written: &Json) -> Json {
        match written {
            Json::String(written) if !written.trim().is_empty() => serde_json::from_str(written).unwrap_or_else(|_| {
                self.garbled.push(tool.to_owned());
                written.as_str().into()
            }),
            // That is how some servers write a call without arguments.
            Json::String(_) | Json::Null => Json::Object(Default::default()),
            value => value.clone(),
        }
    }

    fn add_logprobs(&mut self, tokens: &Json) {
        self.logprobs.extend(list(tokens).iter().filter_map(|token| token["logprob"].as_f64()));
    }
}

fn list(json: &Json) -> &[Json] {
    json.as_array().map_or(&[], Vec::as_slice)
}

/// The text of a string or of a list of parts. A part such as an image is given by its kind.
fn text_of(content: &Json) -> String {
    let of_part = |part: &Json| match part.as_str().or(part["text"].as_str()).or(part["refusal"].as_str()) {
        Some(text) => text.to_owned(),
        None => format!("[{}]", text(&part["type"])),
    };
    match content {
        Json::Null => String::new(),
        Json::Array(parts) => parts.iter().map(of_part).collect::<Vec<_>>().join("\n\n"),
        other => crate::source::plain(other),
    }
}

fn add_paragraph(text: &mut String, more: &str) {
    if !text.is_empty() && !more.is_empty() {
        text.push_str("\n\n");
    }
    text.push_str(more);
}

/// A turn that is not the model's.
fn given(role: &str, text: String) -> Turn {
    if ["system", "developer"].contains(&role) { Turn::System { text } } else { Turn::User { text } }
}

/// The tools of a list in any of the formats, with those in its namespaces.
fn tools_in(definitions: &Json) -> Vec<Tool> {
    let mut tools = Vec::new();
    for outer in list(definitions) {
        if outer["tools"].is_array() {
            tools.extend(tools_in(&outer["tools"]));
            continue;
        }
        let definition = outer.get("function").or(outer.get("custom")).filter(|inner| inner.is_object());
        let definition = definition.unwrap_or(outer);
        tools.push(Tool {
            name: definition["name"].as_str().unwrap_or(text(&outer["type"])).to_owned(),
            description: text(&definition["description"]).to_owned(),
            parameters: definition.get("parameters").unwrap_or(&definition["input_schema"]).clone(),
        });
    }
    tools
}
