//! Scripted answers that make a real agent program run one shell command, in each of the three wire formats.

use serde_json::{Value, json};

use crate::http::Message;
use crate::scripted::Answer;

const SHELL_TOOLS: [&str; 6] = ["exec_command", "shell_command", "shell", "bash", "Bash", "terminal"];
const CALL_ID: &str = "call_scripted";
/// One agent ends only on this command.
const LAST_WORD: &str = "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT";

/// A tool's name and its arguments.
type Call = (String, Value);

/// Asks for `command` first, and then ends. Every answer uses 1,000 tokens in and 100 out.
pub fn running(command: &str, request: &Message) -> Answer {
    let whole = request.body.to_string();
    let command = if whole.contains(CALL_ID) { whole.contains(LAST_WORD).then_some(LAST_WORD) } else { Some(command) };
    let call = command.and_then(|it| shell_call(&request.body, it));
    let is_streamed = request.body["stream"] == true;
    let (whole, events) = match request.first_line.split(' ').nth(1).unwrap() {
        "/v1/chat/completions" => chat(call),
        "/v1/responses" => responses(call),
        "/v1/messages" => messages(call),
        other => panic!("the gateway let {other} through"),
    };
    let framed = |event: &Value| match event["type"].as_str() {
        Some(kind) => format!("event: {kind}\ndata: {event}\n\n"),
        None if event.is_null() => "data: [DONE]\n\n".to_owned(),
        None => format!("data: {event}\n\n"),
    };
    Answer::Raw(if is_streamed { events.iter().map(framed).collect() } else { whole.to_string() })
}

fn shell_call(body: &Value, command: &str) -> Option<Call> {
    let mut tools = body["tools"].as_array()?.iter().map(|it| it.get("function").unwrap_or(it));
    let tool = tools.find(|it| SHELL_TOOLS.iter().any(|name| it["name"] == *name))?;
    let schema = tool.get("parameters").unwrap_or(&tool["input_schema"]);
    let known = [("cmd", command), ("command", command), ("description", "A step."), ("security_risk", "LOW")];
    let arguments = known.into_iter().filter(|(name, _)| schema["properties"].get(name).is_some());
    Some((tool["name"].as_str()?.to_owned(), arguments.collect()))
}

fn chat(call: Option<Call>) -> (Value, Vec<Value>) {
    let finish = if call.is_some() { "tool_calls" } else { "stop" };
    let message = call.map_or(json!({ "role": "assistant", "content": "Done." }), |(name, arguments)| {
        let function = json!({ "name": name, "arguments": arguments.to_string() });
        json!({ "role": "assistant", "content": null, "tool_calls": [{ "index": 0, "id": CALL_ID, "type": "function", "function": function }] })
    });
    let answer = |object: &str, choice: Value| {
        let usage = json!({ "prompt_tokens": 1000, "completion_tokens": 100, "total_tokens": 1100 });
        json!({ "id": "a", "object": object, "created": 1, "model": "m-1", "choices": [choice], "usage": usage })
    };
    let chunk = answer("chat.completion.chunk", json!({ "index": 0, "delta": message, "finish_reason": finish }));
    (
        answer("chat.completion", json!({ "index": 0, "message": message, "finish_reason": finish })),
        vec![chunk, Value::Null],
    )
}

fn responses(call: Option<Call>) -> (Value, Vec<Value>) {
    let said = json!({ "type": "message", "id": "m", "role": "assistant", "content": [{ "type": "output_text", "text": "Done." }] });
    let item = call.map_or(said, |(name, arguments)| {
        json!({ "type": "function_call", "id": "f", "call_id": CALL_ID, "name": name, "arguments": arguments.to_string() })
    });
    let usage = json!({ "input_tokens": 1000, "output_tokens": 100, "total_tokens": 1100 });
    let whole = json!({ "id": "r", "status": "completed", "model": "m-1", "output": [item], "usage": usage });
    let events = vec![
        json!({ "type": "response.created", "response": { "id": "r", "status": "in_progress" } }),
        json!({ "type": "response.output_item.done", "output_index": 0, "item": item }),
        json!({ "type": "response.completed", "response": whole }),
    ];
    (whole, events)
}

fn messages(call: Option<Call>) -> (Value, Vec<Value>) {
    let (stop, block, empty, delta) = match call {
        Some((name, input)) => (
            "tool_use",
            json!({ "type": "tool_use", "id": CALL_ID, "name": name, "input": input }),
            json!({ "type": "tool_use", "id": CALL_ID, "name": name, "input": {} }),
            json!({ "type": "input_json_delta", "partial_json": input.to_string() }),
        ),
        None => (
            "end_turn",
            json!({ "type": "text", "text": "Done." }),
            json!({ "type": "text", "text": "" }),
            json!({ "type": "text_delta", "text": "Done." }),
        ),
    };
    let usage = json!({ "input_tokens": 1000, "output_tokens": 100 });
    let message = |content: Value, stop: Option<&str>| json!({ "id": "a", "type": "message", "role": "assistant", "model": "m-1", "content": content, "stop_reason": stop, "usage": usage });
    let events = vec![
        json!({ "type": "message_start", "message": message(json!([]), None) }),
        json!({ "type": "content_block_start", "index": 0, "content_block": empty }),
        json!({ "type": "content_block_delta", "index": 0, "delta": delta }),
        json!({ "type": "content_block_stop", "index": 0 }),
        json!({ "type": "message_delta", "delta": { "stop_reason": stop }, "usage": usage }),
        json!({ "type": "message_stop" }),
    ];
    (message(json!([block]), Some(stop)), events)
}
