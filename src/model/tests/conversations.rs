use serde_json::json;

use super::stream;
use crate::model::recorder::Recorder;
use crate::model::turns;
use crate::model::wire::{Call, Endpoint};
use crate::record::conversation::{Conversation, Turn};
use crate::record::reply::Reply;
use crate::source::{Json, items};

/// Each answer is a whole one, or a list of events. Gives the file's text, and what is read from it.
fn saved(endpoint: Endpoint, exchanges: &[(Json, Json)]) -> (String, Conversation) {
    let mut recorder = Recorder::default();
    for (request, answer) in exchanges {
        let call = Call { endpoint, body: request.clone(), headers: Vec::new(), usual_limit: None };
        let body = if answer.is_array() { stream(items(answer)) } else { answer.to_string() };
        recorder.add(turns::asked(&call), turns::said(endpoint, answer.is_array(), &body), &Reply::default());
    }
    let text = serde_json::to_string(&recorder.finish("ours", "1", "lab/m".into())).unwrap();
    let dir = tempfile::tempdir().unwrap();
    std::fs::write(dir.path().join("key.conversation.json"), &text).unwrap();
    (text, Conversation::read(dir.path(), "key.log").unwrap().unwrap())
}

/// A line for each thread.
fn outline(conversation: &Conversation) -> Vec<String> {
    let shown = |turn: &Turn| match turn {
        Turn::System { text } => format!("system {text}"),
        Turn::User { text } => format!("user {text}"),
        Turn::Tool { call_id, text } => format!("{call_id} gave {text}"),
        Turn::Assistant(reply) => {
            let number = turn.generated().map(|call| format!("#{}{}", call.call, if call.dropped { "-" } else { "" }));
            let calls = reply.tool_calls.iter().map(|call| format!(" {} {}{}", call.id, call.name, call.arguments));
            format!("{}({}){}{}", number.unwrap_or_default(), reply.reasoning, reply.text, String::from_iter(calls))
        }
    };
    conversation.threads.iter().map(|thread| Vec::from_iter(thread.turns.iter().map(shown)).join(" | ")).collect()
}

fn says(role: &str, text: &str) -> Json {
    json!({ "role": role, "content": text })
}

fn whole(message: &Json) -> Json {
    json!({ "choices": [{ "message": message }] })
}

fn check_one_tool_call(endpoint: Endpoint, requests: [Json; 2], first_answers: [Json; 2], last_answer: Json) {
    for first in first_answers {
        let (_, read) = saved(endpoint, &[(requests[0].clone(), first), (requests[1].clone(), last_answer.clone())]);
        let expected = r#"system Rules. | user Task. | #1(Hmm.)Look. c1 run{"a":1} | c1 gave Seen. | #2()Done."#;
        assert_eq!(outline(&read), [expected]);
        let tools: Vec<_> = read.tools_of(&read.threads[0]).collect();
        assert_eq!(
            json!(tools),
            json!([{ "name": "run", "description": "Runs.", "parameters": { "type": "object" } }])
        );
        assert_eq!(read.format_slips(), 0);
    }
}

fn function() -> Json {
    json!({ "name": "run", "description": "Runs.", "parameters": { "type": "object" } })
}

#[test]
fn chat_completions_are_read_whole_and_streamed() {
    let call = json!({ "id": "c1", "function": { "name": "run", "arguments": "{\"a\": 1}" } });
    let reply = json!({ "role": "assistant", "content": "Look.", "reasoning_content": "Hmm.", "tool_calls": [call] });
    let echo = json!({ "role": "assistant", "content": null, "tool_calls": [call] });
    let result = json!({ "role": "tool", "tool_call_id": "c1", "content": [{ "type": "text", "text": "Seen." }] });
    let turns = [says("developer", "Rules."), says("user", "Task."), echo, result];
    let request = |count: usize| json!({ "messages": turns[..count], "tools": [{ "function": function() }] });
    let deltas = [
        json!({ "reasoning": "Hmm.", "content": "Lo" }),
        json!({ "content": "ok.", "tool_calls": [{ "index": 0, "id": "c1", "function": { "name": "run", "arguments": "{\"a\"" } }] }),
        json!({ "tool_calls": [{ "index": 0, "function": { "arguments": ": 1}" } }] }),
    ];
    let streamed = json!(deltas.map(|delta| json!({ "choices": [{ "index": 0, "delta": delta }] })));
    let done = whole(&says("assistant", "Done."));
    check_one_tool_call(Endpoint::ChatCompletions, [request(2), request(4)], [whole(&reply), streamed], done);
}

#[test]
fn responses_are_read_whole_and_streamed_and_when_the_server_keeps_the_history() {
    let message = |text: &str| json!({ "type": "message", "role": "assistant", "content": [{ "text": text }] });
    let output = [
        json!({ "type": "reasoning", "summary": [{ "text": "Hmm." }] }),
        message("Look."),
        json!({ "type": "function_call", "call_id": "c1", "name": "run", "arguments": "{\"a\": 1}" }),
    ];
    let tools = json!({ "type": "additional_tools", "tools": [{ "type": "namespace", "tools": [function()] }] });
    let result = json!({ "type": "function_call_output", "call_id": "c1", "output": "Seen." });
    let input = [&[tools, says("user", "Task.")][..], &output, std::slice::from_ref(&result)].concat();
    let request = |count: usize| json!({ "instructions": "Rules.", "input": input[..count] });
    let mut events = Vec::from(output.clone().map(|item| json!({ "type": "response.output_item.done", "item": item })));
    events.push(json!({ "type": "response.completed", "response": { "id": "r1", "status": "completed" } }));
    let answers = [json!({ "id": "r1", "status": "completed", "output": output }), json!(events)];
    let done = json!({ "status": "completed", "output": [message("Done.")] });
    for second in [request(6), json!({ "previous_response_id": "r1", "input": [result], "tools": [function()] })] {
        check_one_tool_call(Endpoint::Responses, [request(2), second], answers.clone(), done.clone());
    }
}

#[test]
fn messages_are_read_whole_and_streamed() {
    let blocks = json!([
        { "type": "thinking", "thinking": "Hmm." },
        { "type": "text", "text": "Look." },
        { "type": "tool_use", "id": "c1", "name": "run", "input": { "a": 1 } },
    ]);
    let result =
        json!({ "role": "user", "content": [{ "type": "tool_result", "tool_use_id": "c1", "content": "Seen." }] });
    let marked = json!({ "role": "user", "content": [{ "type": "text", "text": "Task.", "cache_control": {} }] });
    let tools = json!([{ "name": "run", "description": "Runs.", "input_schema": { "type": "object" } }]);
    let request = |messages: Json| json!({ "system": [{ "text": "Rules." }], "tools": tools, "messages": messages });
    let second = json!([says("user", "Task."), { "role": "assistant", "content": blocks }, result]);
    let events = json!([
        { "content_block": { "type": "thinking", "thinking": "" } }, { "delta": { "thinking": "Hmm." } },
        { "content_block": { "type": "text", "text": "Lo" } }, { "delta": { "text": "ok." } },
        { "content_block": { "type": "tool_use", "id": "c1", "name": "run", "input": {} } },
        { "delta": { "partial_json": "{\"a\"" } }, { "delta": { "partial_json": ": 1}" } },
    ]);
    let (requests, done) = ([request(json!([marked])), request(second)], json!({ "content": [{ "text": "Done." }] }));
    check_one_tool_call(Endpoint::Messages, requests, [json!({ "content": blocks }), events], done);
}

#[test]
fn side_calls_and_compacted_histories_begin_threads_and_no_turn_is_stored_twice() {
    let exchange = |turns: &[&str], reply: &str| {
        let role = |text: &str| if text.starts_with("said") { "assistant" } else { "user" };
        let messages: Vec<Json> = turns.iter().map(|text| says(role(text), text)).collect();
        (json!({ "messages": messages }), whole(&says("assistant", reply)))
    };
    let (text, read) = saved(
        Endpoint::ChatCompletions,
        &[
            exchange(&["task"], "said junk"),
            exchange(&["name it"], "said a title"),
            exchange(&["task", "again"], "said one\n"),
            exchange(&["task", "again", "said one", "more"], "said two"),
            exchange(&["task", "again", "said one", "summary"], "said three"),
            exchange(&["task", "again", "said one", "summary", "said three", "last"], "said four"),
        ],
    );
    let expected = [
        "user task | #1-()said junk | user again | #3()said one\n | user more | #4()said two",
        "user name it | #2()said a title",
        "user task | user again | ()said one\n | user summary | #5()said three | user last | #6()said four",
    ];
    assert_eq!(outline(&read), expected);
    assert_eq!(["task", "again", "said one"].map(|turn| text.matches(turn).count()), [1; 3]);
}

#[test]
fn a_long_conversation_keeps_each_token_id_once_and_gives_each_prompt_back() {
    let (mut messages, mut exchanges) = (Vec::new(), Vec::new());
    let prompt = |turn: u32| Vec::from_iter(0..turn * 10);
    for turn in 1..=100 {
        messages.push(says("user", "Go on."));
        let logprobs = json!({ "content": [{ "logprob": -0.5, "id": turn * 10 }] });
        let mut choice = json!({ "delta": { "content": "Yes." }, "logprobs": logprobs });
        if turn % 2 == 0 {
            choice["token_ids"] = json!([turn * 10]);
        }
        let events = json!([{ "prompt_token_ids": prompt(turn), "choices": [] }, { "choices": [choice] }]);
        exchanges.push((json!({ "messages": messages }), events));
        messages.push(says("assistant", "Yes."));
    }
    let (text, read) = saved(Endpoint::ChatCompletions, &exchanges);
    let thread = &read.threads[0];
    assert!(read.threads.len() == 1 && text.matches(",15,").count() == 1 && text.matches("Go on.").count() == 100);
    assert!(thread.token_ids().eq((1..=100).map(|turn| Some(prompt(turn)))));
    assert!(
        thread.calls().zip(1..).all(|(call, turn)| call.completion_token_ids == [turn * 10] && call.logprobs == [-0.5])
    );
}

#[test]
fn broken_arguments_and_unknown_tools_are_slips() {
    let request = json!({ "messages": [], "tools": [{ "function": function() }, { "custom": { "name": "patch" } }] });
    let function = |name: &str, arguments: &str| json!({ "function": { "name": name, "arguments": arguments } });
    for (calls, expected) in [
        (json!([function("run", "{\"a\": }")]), Some("its arguments for `run` are not JSON")),
        (json!([function("run", "{}"), function("walk", "{}")]), Some("it called `walk`, which was not offered")),
        (json!([function("run", ""), { "custom": { "name": "patch", "input": "*** Begin" } }]), None),
    ] {
        let (_, read) = saved(Endpoint::ChatCompletions, &[(request.clone(), whole(&json!({ "tool_calls": calls })))]);
        assert_eq!(read.threads[0].calls().next().unwrap().slip.as_deref(), expected);
    }
}

#[test]
fn a_missing_file_is_no_conversation_and_a_damaged_one_is_named() {
    let dir = tempfile::tempdir().unwrap();
    assert!(Conversation::read(dir.path(), "key.log").unwrap().is_none());
    let looping = saved(Endpoint::Messages, &[])
        .0
        .replace(r#""threads":[]"#, r#""threads":[{"tools":[],"turns":[],"repeats":{"thread":0,"turns":1}}]"#);
    for text in ["{", &looping] {
        std::fs::write(dir.path().join("key.conversation.json"), text).unwrap();
        let error = Conversation::read(dir.path(), "key.log").err().unwrap().to_string();
        assert!(error.contains("cannot read") && error.contains("key.conversation.json"), "{error}");
    }
}
