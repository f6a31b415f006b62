//! An agent's attempt as text: its conversation turn by turn, or else its prompt and what it printed.

use std::collections::HashMap;
use std::path::Path;

use serde::Deserialize;

use super::Length;
use super::row::file;
use crate::record::attempt::Ending;
use crate::record::conversation::{Assistant, Conversation, Thread, ToolCall, Turn};
use crate::record::reply::ReplyStatus;
use crate::source::{Json, plain};

const INDENT: &str = "    ";

/// The part of an attempt's record that is shown.
#[derive(Deserialize)]
struct Record {
    agent: String,
    prompt: String,
    ending: Ending,
    seconds: f64,
}

pub fn render(dir: &Path, transcript: &str, length: Length) -> String {
    let record = file(dir, &Path::new(transcript).with_extension("json").to_string_lossy());
    let record: Option<Record> = record.and_then(|text| serde_json::from_str(&text).ok());
    let mut text = format!("\nThe attempt in {transcript}\n");
    text.extend(record.as_ref().map(ending));
    let conversation = Conversation::read(dir, transcript).unwrap_or_else(|error| {
        text += &Length::Full.block(&format!("{error:#}"), "  ");
        None
    });
    let conversation = conversation.filter(|conversation| !conversation.threads.is_empty());
    match &conversation {
        Some(conversation) => text += &threads(conversation, length),
        None => text.extend(record.map(|record| part("prompt", &record.prompt, Length::Full))),
    }
    match file(dir, transcript) {
        None => text + &format!("  {transcript} is not in the run folder.\n"),
        Some(log) if log.trim().is_empty() || (conversation.is_some() && length == Length::Short) => text,
        Some(log) => text + &part("what the agent printed", &log, length),
    }
}

fn ending(record: &Record) -> String {
    let how = match record.ending {
        Ending::Exited(code) => format!("exited with {code}"),
        Ending::OutOfTime => "ran out of time".to_owned(),
        Ending::OutOfCalls(limit) => format!("used up its {limit} calls"),
        Ending::TooLarge => "made an edit that is too large to keep".to_owned(),
    };
    format!("  {} {how} after {:.1} s.\n", record.agent, record.seconds)
}

/// A heading may hold a model's words too, so it is kept to one line.
fn part(heading: &str, text: &str, length: Length) -> String {
    format!("\n  [{}]\n{}", Length::Short.line(&heading.replace('\n', " ")), length.block(text, INDENT))
}

fn threads(conversation: &Conversation, length: Length) -> String {
    let count = conversation.threads.len();
    let mut text = String::new();
    for (thread, number) in conversation.threads.iter().zip(1..) {
        if count > 1 {
            text += &format!("\n  Thread {number} of {count}\n");
        }
        if let Some(repeats) = thread.repeats {
            text += &format!("  It opens with the first {} turns of thread {}.\n", repeats.turns, repeats.thread + 1);
        }
        text += &turns(thread, length);
    }
    text
}

/// The task and what the model says are never shortened. A later turn of the user's may be a command's output.
fn turns(thread: &Thread, length: Length) -> String {
    let repeated = thread.repeats.map_or(0, |repeats| repeats.turns);
    let first_reply = thread.turns.iter().position(|turn| matches!(turn, Turn::Assistant(_))).unwrap_or(usize::MAX);
    let mut tools: HashMap<&str, String> = HashMap::new();
    let mut shown = String::new();
    for (index, turn) in thread.turns.iter().enumerate() {
        let text = match turn {
            Turn::System { text } => part("system", text, length),
            Turn::User { text } => part("user", text, if index < first_reply { Length::Full } else { length }),
            Turn::Assistant(assistant) => {
                tools.extend(labelled_calls(assistant).map(|(label, call)| (call.id.as_str(), label)));
                reply(assistant, length)
            }
            Turn::Tool { call_id, text } => {
                part(&format!("result of {}", tools.get(call_id.as_str()).unwrap_or(call_id)), text, length)
            }
        };
        if index >= repeated {
            shown += &text;
        }
    }
    shown
}

/// The calls of one reply are numbered if there are several, so that each result can name its own.
fn labelled_calls(assistant: &Assistant) -> impl Iterator<Item = (String, &ToolCall)> {
    let is_alone = assistant.tool_calls.len() == 1;
    assistant.tool_calls.iter().zip(1..).map(move |(call, number)| match is_alone {
        true => (call.name.clone(), call),
        false => (format!("{} #{number}", call.name), call),
    })
}

fn reply(assistant: &Assistant, length: Length) -> String {
    let mut notes = vec!["assistant".to_owned()];
    match &assistant.generated {
        None => notes.push("sent by the agent as history".to_owned()),
        Some(call) => {
            notes.push(format!("call {}", call.call));
            notes.extend(call.usage.map(|usage| format!("{} tokens in, {} out", usage.input, usage.output)));
            notes.extend((call.status != ReplyStatus::Ok).then(|| plain(&serde_json::json!(call.status))));
            notes.extend(call.slip.as_ref().map(|slip| format!("format slip: {slip}")));
            notes.extend(call.dropped.then(|| "left out of later requests".to_owned()));
        }
    }
    let mut text = part(&notes.join("; "), &assistant.text, Length::Full);
    if !assistant.reasoning.is_empty() {
        text += &part("its reasoning", &assistant.reasoning, length)[1..];
    }
    for (label, call) in labelled_calls(assistant) {
        text += &part(&format!("calls {label}"), &arguments(&call.arguments), length)[1..];
    }
    text
}

/// As `name: value`, with a text's own line breaks instead of JSON's escapes.
fn arguments(arguments: &Json) -> String {
    let Some(named) = arguments.as_object() else { return plain(arguments) };
    let argument = |(name, value): (&String, &Json)| match plain(value) {
        text if text.contains('\n') => format!("{name}:\n{}", Length::Full.block(&text, "  ")),
        text => format!("{name}: {text}\n"),
    };
    named.iter().map(argument).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_conversation_reads_turn_by_turn_and_no_turn_comes_twice() {
        let calls = json!([
            { "id": "x", "name": "bash", "arguments": { "command": "cat <<E\n[user]\nE", "seconds": 5 } },
            { "id": "y", "name": "bash", "arguments": "{oops" },
        ]);
        let generated = json!({ "call": 1, "status": "truncated", "usage": null, "slip": "not JSON" });
        let first = json!([
            { "role": "user", "text": "Fix it." },
            { "role": "assistant", "text": "Looking.", "tool_calls": calls, "generated": generated },
            { "role": "tool", "call_id": "y", "text": "refused" },
        ]);
        let second = json!({ "tools": [], "repeats": { "thread": 0, "turns": 2 }, "turns": [{ "role": "tool", "call_id": "x", "text": "ok" }] });
        let threads = json!([{ "tools": [], "turns": first }, second]);
        let saved =
            json!({ "format": 1, "agent": "a", "version": "", "model": "p/m", "tools": [], "threads": threads });
        let dir = tempfile::tempdir().unwrap();
        std::fs::write(dir.path().join("k.conversation.json"), saved.to_string()).unwrap();
        std::fs::write(dir.path().join("k.log"), "noise").unwrap();
        let expected = "
The attempt in k.log

  Thread 1 of 2

  [user]
    Fix it.

  [assistant; call 1; truncated; format slip: not JSON]
    Looking.
  [calls bash #1]
    command:
      cat <<E
      [user]
      E
    seconds: 5
  [calls bash #2]
    {oops

  [result of bash #2]
    refused

  Thread 2 of 2
  It opens with the first 2 turns of thread 1.

  [result of bash #1]
    ok
";
        assert_eq!(render(dir.path(), "k.log", Length::Short), expected);
        assert!(render(dir.path(), "k.log", Length::Full).ends_with("[what the agent printed]\n    noise\n"));
    }
}
