//! Scripted answers that make a real agent program run one shell command, in each of the three wire formats.

use serde_json::{Value, json};

use crate::http::Message;
use crate::scripted::Answer;
use crate::scripted::hosted::SIGNATURE;

const SHELL_TOOLS: [&str; 6] = ["exec_command", "shell_command", "shell", "bash", "Bash", "terminal"];
pub const REASONING: &str = "One command will do.";
pub const CALL_ID: &str = "call_scripted";
/// One agent ends only on this command.
const LAST_WORD: &str = "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT";

/// A tool's name and its arguments, which are a string if it takes free text.
type Call = (String, Value);

/// Asks for `command` first, and then ends. Every answer uses 1,000 tokens in and 100 out.
pub fn running(command: &str, request: &Message) -> Answer {
    let whole = request.body.to_string();
    let command = if whole.contains(CALL_ID) { whole.contains(LAST_WORD).then_some(LAST_WORD) } else { Some(command) };
    let call = command.and_then(|it| shell_call(&request.body, it));
    let is_streamed = request.body["stream"] == true;
    let (whole, events) = match request.path().rsplit('/').next().unwrap() {
        "completions" => chat(call, request.body["model"].to_string().contains("gemini")),
        "responses" => responses(call),
        "messages" => messages(call),
        _ => panic!("the gateway let {} through", request.path()),
    };
    let framed = |event: &Value| match event["type"].as_str() {
        Some(kind) => format!("event: {kind}\ndata: {event}\n\n"),
        None if event.is_null() => "data: [DONE]\n\n".to_owned(),
        None => format!("data: {event}\n\n"),
    };
    Answer::Raw(if is_streamed { events.iter().map(framed).collect() } else { whole.to_string() })
}

/// Also those in namespaces and in items of the input.
fn tools_in(holder: &Value) -> Vec<&Value> {
    let listed = ["tools", "input"].into_iter().filter_map(|key| holder[key].as_array()).flatten();
    let own = holder.get("function").unwrap_or(holder);
    listed.flat_map(tools_in).chain(holder["call_id"].is_null().then_some(own)).collect()
}

fn shell_call(body: &Value, command: &str) -> Option<Call> {
    let tools = tools_in(body);
    // With some models, Codex's only way to a shell is a script.
    if tools.iter().any(|tool| tool["type"] == "custom" && tool["name"] == "exec") {
        return Some(("exec".into(), format!("text(await tools.exec_command({}))", json!({ "cmd": command })).into()));
    }
    let tool = tools.into_iter().find(|tool| SHELL_TOOLS.iter().any(|name| tool["name"] == *name))?;
    let schema = tool.get("parameters").unwrap_or(&tool["input_schema"]);
    let known = [("cmd", command), ("command", command), ("description", "A step."), ("security_risk", "LOW")];
    let arguments = known.into_iter().filter(|(name, _)| schema["properties"].get(name).is_some());
    Some((tool["name"].as_str()?.to_owned(), arguments.collect()))
}

fn chat(call: Option<Call>, is_signed: bool) -> (Value, Vec<Value>) {
    let finish = if call.is_some() { "tool_calls" } else { "stop" };
    let message = call.map_or(json!({ "role": "assistant", "content": "Done." }), |(name, arguments)| {
        let function = json!({ "name": name, "arguments": arguments.to_string() });
        let mut call = json!({ "index": 0, "id": CALL_ID, "type": "function", "function": function });
        if is_signed {
            call["extra_content"] = json!({ "google": { "thought_signature": SIGNATURE } });
        }
        json!({ "role": "assistant", "content": null, "reasoning_content": REASONING, "tool_calls": [call] })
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
    let summary = [json!({ "type": "summary_text", "text": REASONING })];
    let reasoning = json!({ "type": "reasoning", "id": "rs_1", "summary": summary, "encrypted_content": SIGNATURE });
    let mut item = match call {
        Some((name, Value::String(input))) => {
            json!({ "type": "custom_tool_call", "id": "ctc_1", "call_id": CALL_ID, "name": name, "input": input })
        }
        Some((name, arguments)) => {
            json!({ "type": "function_call", "id": "fc_1", "call_id": CALL_ID, "name": name, "arguments": arguments.to_string() })
        }
        None => {
            let content = [json!({ "type": "output_text", "text": "Done.", "annotations": [] })];
            json!({ "type": "message", "id": "msg_1", "role": "assistant", "content": content })
        }
    };
    item["status"] = "completed".into();
    let usage = json!({ "input_tokens": 1000, "output_tokens": 100, "total_tokens": 1100 });
    let response = |status: &str, output: &[Value]| json!({ "id": "resp_1", "object": "response", "created_at": 1, "status": status, "model": "m-1", "output": output, "usage": usage });
    let (output, mut events) = ([reasoning, item], Vec::new());
    events.push(json!({ "type": "response.created", "response": response("in_progress", &[]) }));
    for (index, item) in output.iter().enumerate() {
        let event = |kind: &str| json!({ "type": kind, "output_index": index, "item": item });
        events.extend(["response.output_item.added", "response.output_item.done"].map(event));
    }
    let whole = response("completed", &output);
    events.push(json!({ "type": "response.completed", "response": whole }));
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
    let message = |content: Value, stop: Option<&str>| json!({ "id": "msg_1", "type": "message", "role": "assistant", "model": "m-1", "content": content, "stop_reason": stop, "usage": usage });
    let events = vec![
        json!({ "type": "message_start", "message": message(json!([]), None) }),
        json!({ "type": "content_block_start", "index": 0, "content_block": { "type": "thinking", "thinking": "" } }),
        json!({ "type": "content_block_delta", "index": 0, "delta": { "type": "thinking_delta", "thinking": REASONING } }),
        json!({ "type": "content_block_delta", "index": 0, "delta": { "type": "signature_delta", "signature": SIGNATURE } }),
        json!({ "type": "content_block_stop", "index": 0 }),
        json!({ "type": "content_block_start", "index": 1, "content_block": empty }),
        json!({ "type": "content_block_delta", "index": 1, "delta": delta }),
        json!({ "type": "content_block_stop", "index": 1 }),
        json!({ "type": "message_delta", "delta": { "stop_reason": stop }, "usage": usage }),
        json!({ "type": "message_stop" }),
    ];
    let thinking = json!({ "type": "thinking", "thinking": REASONING, "signature": SIGNATURE });
    (message(json!([thinking, block]), Some(stop)), events)
}
