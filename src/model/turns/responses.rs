//! The turns of Responses, where one turn of the model is several items in a row.

use super::{Asked, Said, add_paragraph, given, list, text_of, tools_in};
use crate::model::text;
use crate::record::conversation::{ToolCall, Turn};
use crate::source::Json;

pub fn asked(body: &Json) -> Asked {
    let follows = body["previous_response_id"].as_str().map(str::to_owned);
    let mut asked = Asked { tools: tools_in(&body["tools"]), turns: Vec::new(), follows };
    let instructions = body["instructions"].as_str().filter(|text| !text.is_empty() && asked.follows.is_none());
    asked.turns.extend(instructions.map(|text| given("system", text.to_owned())));
    asked.turns.extend(body["input"].as_str().map(|text| given("user", text.to_owned())));
    for items in list(&body["input"]).chunk_by(|one, next| is_the_models(one) && is_the_models(next)) {
        let (item, kind) = (&items[0], text(&items[0]["type"]));
        asked.tools.extend(tools_in(&item["tools"]));
        asked.turns.push(match kind {
            _ if is_the_models(item) => Turn::Assistant(joined(items).turn),
            "additional_tools" => continue,
            "" | "message" => given(text(&item["role"]), text_of(&item["content"])),
            _ if kind.ends_with("_output") => {
                Turn::Tool { call_id: text(&item["call_id"]).to_owned(), text: text_of(&item["output"]) }
            }
            _ if item["content"].is_null() => given("user", format!("[{kind}]")),
            _ => given("user", text_of(&item["content"])),
        });
    }
    asked
}

pub fn said(events: &[Json]) -> Said {
    let last =
        events.iter().rev().map(|event| event.get("response").unwrap_or(event)).find(|it| it["status"].is_string());
    let response = last.unwrap_or(&Json::Null);
    // Some servers leave the items out of the last event.
    let done = events.iter().filter(|event| event["type"] == "response.output_item.done").map(|event| &event["item"]);
    let said = match list(&response["output"]) {
        [] => joined(done),
        items => joined(items),
    };
    Said { id: text(&response["id"]).to_owned(), ..said }
}

fn is_the_models(item: &Json) -> bool {
    let kind = text(&item["type"]);
    item["role"] == "assistant" || kind == "reasoning" || kind.ends_with("_call")
}

fn joined<'a>(items: impl IntoIterator<Item = &'a Json>) -> Said {
    let mut said = Said::default();
    for item in items {
        let kind = text(&item["type"]);
        if kind == "reasoning" {
            let shown = if list(&item["content"]).is_empty() { &item["summary"] } else { &item["content"] };
            add_paragraph(&mut said.turn.reasoning, &text_of(shown));
        } else if let Some(built_in) = kind.strip_suffix("_call") {
            let name = item["name"].as_str().unwrap_or(built_in).to_owned();
            let arguments = match ["input", "action", "operation"].iter().find_map(|key| item.get(key)) {
                Some(as_given) => as_given.clone(),
                None => said.parsed(&name, &item["arguments"]),
            };
            let id = item["call_id"].as_str().unwrap_or(text(&item["id"])).to_owned();
            said.turn.tool_calls.push(ToolCall { id, name, arguments });
        } else {
            add_paragraph(&mut said.turn.text, &text_of(&item["content"]));
            list(&item["content"]).iter().for_each(|part| said.add_logprobs(&part["logprobs"]));
        }
    }
    said
}
