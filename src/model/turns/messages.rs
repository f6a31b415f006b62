//! The turns of Messages, where tools' results are blocks of the user's message.

use super::{Asked, Said, add_paragraph, given, list, text_of, tools_in};
use crate::model::text;
use crate::record::conversation::{ToolCall, Turn};
use crate::source::{Json, items};

pub fn asked(body: &Json) -> Asked {
    let system = Some(text_of(&body["system"])).filter(|text| !text.is_empty());
    let mut turns = Vec::from_iter(system.map(|text| given("system", text)));
    let is_result = |block: &Json| block["type"] == "tool_result";
    for message in list(&body["messages"]) {
        let (role, blocks) = (text(&message["role"]), items(&message["content"]));
        if role == "assistant" {
            turns.push(Turn::Assistant(joined(blocks).turn));
            continue;
        }
        turns.extend(blocks.chunk_by(|one, next| !is_result(one) && !is_result(next)).map(|blocks| match blocks {
            [result] if is_result(result) => {
                Turn::Tool { call_id: text(&result["tool_use_id"]).to_owned(), text: text_of(&result["content"]) }
            }
            _ => given(role, text_of(&blocks.into())),
        }));
    }
    let blocks = list(&body["messages"]).iter().flat_map(|message| list(&message["content"]));
    let added: Json = blocks.filter_map(|block| block["tool"].get("definition")).cloned().collect();
    Asked { tools: [tools_in(&body["tools"]), tools_in(&added)].concat(), turns, follows: None }
}

pub fn said(events: &[Json]) -> Said {
    let mut blocks: Vec<Json> = Vec::new();
    for event in events {
        blocks.extend(list(&event["content"]).iter().chain(event.get("content_block")).cloned());
        let Some(Json::Object(block)) = blocks.last_mut() else { continue };
        for key in ["text", "thinking", "partial_json"] {
            if let Some(more) = event["delta"][key].as_str()
                && let Json::String(so_far) = block.entry(key).or_insert_with(|| "".into())
            {
                so_far.push_str(more);
            }
        }
    }
    joined(&blocks)
}

fn joined(blocks: &[Json]) -> Said {
    let mut said = Said::default();
    for block in blocks {
        add_paragraph(&mut said.turn.text, block.as_str().unwrap_or(text(&block["text"])));
        add_paragraph(&mut said.turn.reasoning, text(&block["thinking"]));
        if block["type"] == "tool_use" {
            let (id, name) = (text(&block["id"]).to_owned(), text(&block["name"]).to_owned());
            let streamed = block.get("partial_json").filter(|json| *json != "");
            let arguments = said.parsed(&name, streamed.unwrap_or(&block["input"]));
            said.turn.tool_calls.push(ToolCall { id, name, arguments });
        }
    }
    said
}
