//! The turns of Chat Completions. A whole answer reads as a stream of one chunk.

use super::{Asked, Said, given, list, text_of, tools_in};
use crate::model::text;
use crate::record::conversation::{ToolCall, Turn};
use crate::source::{Json, plain};

/// A tool call whose pieces are still coming.
#[derive(Default)]
struct OpenCall {
    index: Option<u64>,
    id: String,
    name: String,
    arguments: String,
    takes_free_text: bool,
}

pub fn asked(body: &Json) -> Asked {
    let turn = |message: &Json| match text(&message["role"]) {
        "assistant" => Turn::Assistant(joined([message]).turn),
        "tool" | "function" => {
            Turn::Tool { call_id: text(&message["tool_call_id"]).to_owned(), text: text_of(&message["content"]) }
        }
        role => given(role, text_of(&message["content"])),
    };
    Asked { tools: tools_in(&body["tools"]), turns: list(&body["messages"]).iter().map(turn).collect(), follows: None }
}

pub fn said(events: &[Json]) -> Said {
    let choices = events.iter().flat_map(|event| list(&event["choices"]));
    let first_choice: Vec<&Json> = choices.filter(|choice| choice["index"].as_u64().unwrap_or(0) == 0).collect();
    let mut said = joined(first_choice.iter().map(|choice| choice.get("message").unwrap_or(&choice["delta"])));
    let prompt = events.iter().map(|event| list(&event["prompt_token_ids"])).find(|ids| !ids.is_empty());
    said.prompt_token_ids = prompt.unwrap_or_default().iter().filter_map(token_id).collect();
    for choice in first_choice {
        let tokens = &choice["logprobs"]["content"];
        said.add_logprobs(tokens);
        // vLLM lists the ids, and llama.cpp gives each beside its log-probability.
        match list(&choice["token_ids"]) {
            [] => said.completion_token_ids.extend(list(tokens).iter().filter_map(|token| token_id(&token["id"]))),
            ids => said.completion_token_ids.extend(ids.iter().filter_map(token_id)),
        }
    }
    said
}

fn token_id(json: &Json) -> Option<u32> {
    json.as_u64()?.try_into().ok()
}

fn joined<'a>(pieces: impl IntoIterator<Item = &'a Json>) -> Said {
    let (mut said, mut calls) = (Said::default(), Vec::new());
    for piece in pieces {
        said.turn.text += &text_of(&piece["content"]);
        said.turn.text += text(&piece["refusal"]);
        said.turn.reasoning += piece["reasoning_content"].as_str().unwrap_or(text(&piece["reasoning"]));
        list(&piece["tool_calls"]).iter().for_each(|piece| add_piece(&mut calls, piece));
    }
    for OpenCall { id, name, arguments, takes_free_text, .. } in calls {
        let arguments = if takes_free_text { arguments.into() } else { said.parsed(&name, &arguments.into()) };
        said.turn.tool_calls.push(ToolCall { id, name, arguments });
    }
    said
}

fn add_piece(calls: &mut Vec<OpenCall>, piece: &Json) {
    let (index, id) = (piece["index"].as_u64(), text(&piece["id"]));
    let body = piece.get("custom").filter(|custom| custom.is_object()).unwrap_or(&piece["function"]);
    let name = text(&body["name"]);
    // Some servers number no call, or give every call the same number.
    let is_continued = |call: &OpenCall| match index {
        Some(_) => call.index == index && (id.is_empty() || id == call.id),
        None => id.is_empty() && name.is_empty(),
    };
    let place = calls.iter().rposition(is_continued).unwrap_or_else(|| {
        let takes_free_text = piece["custom"].is_object();
        calls.push(OpenCall { index, id: id.to_owned(), takes_free_text, ..OpenCall::default() });
        calls.len() - 1
    });
    let call = &mut calls[place];
    if call.name != name {
        call.name += name;
    }
    call.arguments.extend(body.get("arguments").or(body.get("input")).filter(|more| !more.is_null()).map(plain));
}
