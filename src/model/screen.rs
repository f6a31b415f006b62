//! Takes out of an agent's request whatever would make the provider reach the network for it.

use super::text;
use crate::source::Json;

/// The kinds of tool that the agent runs itself. Any other may run at the provider, as web search does.
const LOCAL_TOOLS: [&str; 6] = ["", "function", "custom", "namespace", "local_shell", "apply_patch"];
/// The same for those of Messages, whose kinds end in a date.
const DATED_LOCAL_TOOLS: [&str; 2] = ["bash_", "text_editor_"];
/// Keys that start hosted work, or that would let another model answer.
const HOSTED: [&str; 8] =
    ["mcp_servers", "container", "web_search_options", "plugins", "background", "prompt", "models", "fallbacks"];
const ATTACHMENTS: [&str; 8] =
    ["image", "document", "image_url", "input_image", "input_file", "file", "video_url", "audio_url"];

/// Gives the reason if the request cannot be let through.
pub fn screen(body: &mut Json) -> Result<(), &'static str> {
    let Some(keys) = body.as_object_mut() else { return Err("the request is not a JSON object") };
    keys.retain(|key, _| !HOSTED.contains(&key.as_str()));
    // Responses also takes tools in items of its input.
    if let Some(Json::Array(items)) = keys.get_mut("input") {
        items.iter_mut().filter_map(|item| item.get_mut("tools")).for_each(keep_local);
        items.retain(|item| item["type"] != "additional_tools" || !is_empty_list(&item["tools"]));
    }
    // Messages takes them in blocks of a system turn.
    for message in keys.get_mut("messages").and_then(Json::as_array_mut).into_iter().flatten() {
        if let Some(Json::Array(blocks)) = message.get_mut("content") {
            blocks.retain(|block| is_local(&block["tool"]["definition"]));
        }
    }
    keys.get_mut("tools").into_iter().for_each(keep_local);
    if keys.get("tools").is_some_and(is_empty_list) {
        keys.retain(|key, _| !["tools", "tool_choice"].contains(&key.as_str()));
    }
    let mut turns = ["messages", "input", "system"].into_iter().filter_map(|key| keys.get(key));
    if turns.any(|it| links_out(it, false)) {
        Err("attachments must be sent as data, not as addresses")
    } else {
        Ok(())
    }
}

fn is_empty_list(json: &Json) -> bool {
    json.as_array().is_some_and(Vec::is_empty)
}

/// Also in namespaces.
fn keep_local(tools: &mut Json) {
    if let Json::Array(tools) = tools {
        tools.iter_mut().filter_map(|tool| tool.get_mut("tools")).for_each(keep_local);
        tools.retain(|tool| is_local(tool) && !is_empty_list(&tool["tools"]));
    }
}

fn is_local(tool: &Json) -> bool {
    let kind = text(&tool["type"]);
    LOCAL_TOOLS.contains(&kind)
        || DATED_LOCAL_TOOLS.iter().any(|it| kind.starts_with(it))
        || tool["execution"] == "client"
}

fn links_out(json: &Json, in_attachment: bool) -> bool {
    match json {
        Json::Array(items) => items.iter().any(|it| links_out(it, in_attachment)),
        Json::Object(keys) => {
            let in_attachment = in_attachment || ATTACHMENTS.contains(&text(&json["type"]));
            let is_address = |key: &str, value: &Json| {
                key.ends_with("url") && value.as_str().is_some_and(|it| !it.starts_with("data:"))
            };
            keys.iter().any(|(key, it)| (in_attachment && is_address(key, it)) || links_out(it, in_attachment))
        }
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn hosted_tools_go_from_the_input_and_from_namespaces() {
        let (own, hosted) = (json!({ "type": "function", "name": "run" }), json!({ "type": "mcp" }));
        let listing = |kind: &str, tools: &[&Json]| json!({ "type": kind, "tools": tools });
        let mut body = json!({ "input": [
            listing("additional_tools", &[&hosted, &listing("namespace", &[&own, &hosted])]),
            listing("additional_tools", &[&listing("namespace", &[&hosted])]),
            listing("tool_search_output", &[&hosted]),
        ] });
        let kept = [listing("additional_tools", &[&listing("namespace", &[&own])]), listing("tool_search_output", &[])];
        assert_eq!((screen(&mut body), body), (Ok(()), json!({ "input": kept })));

        let added = |tool: &Json| json!({ "type": "tool_addition", "tool": { "definition": tool } });
        let mut body = json!({ "messages": [{ "content": [added(&hosted), added(&own)] }] });
        assert_eq!((screen(&mut body), body), (Ok(()), json!({ "messages": [{ "content": [added(&own)] }] })));
    }

    #[test]
    fn hosted_tools_go_and_addresses_are_refused() {
        let tools = json!([{ "type": "web_search" }, { "name": "Bash" }, { "type": "web_fetch_20250910" }]);
        let mut body = json!({ "tools": tools, "mcp_servers": [] });
        assert_eq!((screen(&mut body), body), (Ok(()), json!({ "tools": [{ "name": "Bash" }] })));

        let with = |part: Json| screen(&mut json!({ "messages": [{ "content": [part] }] })).is_ok();
        assert!(!with(json!({ "type": "document", "source": { "type": "url", "url": "https://example.org" } })));
        assert!(with(json!({ "type": "image_url", "image_url": { "url": "data:image/png;base64,AA" } })));
        assert!(with(json!({ "type": "tool_use", "input": { "url": "https://example.org" } })));
    }
}
