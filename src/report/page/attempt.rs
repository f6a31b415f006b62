//! An agent's attempt: its conversation turn by turn, or else its prompt, and what it printed.

use std::path::Path;

use serde::Deserialize;

use super::block::{Block, Content, shortened};
use super::files::RunFiles;
use crate::record::attempt::Ending;
use crate::record::conversation::{Assistant, Conversation, Thread, ToolCall, Turn, file_beside};
use crate::record::reply::ReplyStatus;
use crate::source::{Json, plain};
use crate::text::without_colours;

/// However long a conversation is, each turn keeps this much.
const LEAST_TURN_BYTES: usize = 300;
const MOST_PRINTED_BYTES: usize = 20_000;

/// The part of an attempt's record that is shown.
#[derive(Deserialize)]
struct Record {
    prompt: String,
    ending: Ending,
    seconds: f64,
}

pub fn block(files: &RunFiles, title: &str, transcript: &str, most_bytes: usize) -> Block {
    let record: Option<Record> = files.json(&Path::new(transcript).with_extension("json").to_string_lossy());
    let mut blocks = match Conversation::read(&files.dir, transcript) {
        Ok(Some(conversation)) => threads(&conversation.threads, &file_beside(transcript), most_bytes),
        Ok(None) => Vec::new(),
        Err(_) => vec![Block::new("", Content::Prose(format!("{} cannot be read.", file_beside(transcript))))],
    };
    let has_conversation = !blocks.is_empty();
    if let Some(record) = record.as_ref().filter(|_| !has_conversation) {
        blocks.push(Block::new("The prompt", Content::Prose(shortened(&record.prompt, most_bytes))));
    }
    blocks.extend(match files.text(transcript) {
        None => Some(Block::new("", Content::Prose(format!("{transcript} is not in the run folder.")))),
        Some(log) if log.trim().is_empty() => None,
        Some(log) => {
            let text = shortened(&without_colours(&log), MOST_PRINTED_BYTES.min(most_bytes / 4));
            Some(Block::new("What the agent printed", Content::Code(text)).kept_in(transcript).folded(has_conversation))
        }
    });
    Block::new(title, Content::Group(blocks)).noted(record.as_ref().map(ending))
}

fn ending(record: &Record) -> String {
    let how = match record.ending {
        Ending::Exited(0) => "ended by itself".to_owned(),
        Ending::Exited(code) => format!("exited with {code}"),
        Ending::OutOfTime => "ran out of time".to_owned(),
        Ending::OutOfCalls(limit) => format!("used up its {limit} calls"),
        Ending::TooLarge => "made an edit that is too large to keep".to_owned(),
    };
    format!("The agent {how} after {:.1} s.", record.seconds)
}

fn threads(threads: &[Thread], file: &str, most_bytes: usize) -> Vec<Block> {
    let most = longest_kept(threads.iter().flat_map(|thread| &thread.turns).map(size).collect(), most_bytes);
    let block = |(thread, number): (&Thread, usize)| {
        let title =
            if threads.len() > 1 { format!("Conversation {number} of {}", threads.len()) } else { String::new() };
        let turns = thread.turns.iter().map(|turn| turn_block(turn, most)).collect();
        Block::new(title, Content::Turns(turns)).kept_in(file)
    };
    threads.iter().zip(1..).map(block).collect()
}

fn size(turn: &Turn) -> usize {
    match turn {
        Turn::System { text } | Turn::User { text } | Turn::Tool { text, .. } => text.len(),
        Turn::Assistant(reply) => {
            reply.text.len()
                + reply.reasoning.len()
                + reply.tool_calls.iter().map(|call| arguments(call).len()).sum::<usize>()
        }
    }
}

/// The length to cut the longest texts to, so that all fit into `room`. Short ones stay whole.
fn longest_kept(mut sizes: Vec<usize>, mut room: usize) -> usize {
    sizes.sort_unstable();
    for (done, size) in sizes.iter().enumerate() {
        let share = room / (sizes.len() - done);
        if *size > share {
            return share.max(LEAST_TURN_BYTES);
        }
        room -= size;
    }
    usize::MAX
}

fn turn_block(turn: &Turn, most: usize) -> (&'static str, Block) {
    match turn {
        Turn::System { text } => {
            ("system", Block::new("System prompt", Content::Prose(shortened(text, most))).folded(true))
        }
        Turn::User { text } => ("user", Block::new("User", Content::Prose(shortened(text, most)))),
        Turn::Tool { text, .. } => {
            ("tool", Block::new("The tool's result", Content::Code(shortened(&without_colours(text), most))))
        }
        Turn::Assistant(reply) => ("assistant", reply_block(reply, most)),
    }
}

fn reply_block(reply: &Assistant, most: usize) -> Block {
    let prose =
        |title, text: &str| (!text.trim().is_empty()).then(|| Block::new(title, Content::Prose(shortened(text, most))));
    let call =
        |call: &ToolCall| Block::new(format!("Calls {}", call.name), Content::Code(shortened(&arguments(call), most)));
    let said =
        prose("Reasoning", &reply.reasoning).map(|block| block.folded(true)).into_iter().chain(prose("", &reply.text));
    let content = Content::Group(said.chain(reply.tool_calls.iter().map(call)).collect());
    let Some(generated) = &reply.generated else { return Block::new("Model, as earlier history", content) };
    let mut notes = Vec::from_iter(generated.slip.iter().map(|slip| format!("Format slip: {slip}")));
    if !matches!(generated.status, ReplyStatus::Ok) {
        notes.push(format!("Status: {}", plain(&serde_json::json!(generated.status))));
    }
    notes.extend(generated.dropped.then(|| "The agent dropped this reply".to_owned()));
    Block::new(format!("Model, call {}", generated.call), content).noted((!notes.is_empty()).then(|| notes.join(". ")))
}

/// Commands and code keep their line breaks, which JSON would escape.
fn arguments(call: &ToolCall) -> String {
    match &call.arguments {
        Json::Object(table) if table.len() == 1 => table.values().map(plain).collect(),
        Json::Object(table) => {
            Vec::from_iter(table.iter().map(|(name, value)| format!("{name}: {}", plain(value)))).join("\n")
        }
        other => plain(other),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_longest_turns_are_cut() {
        assert_eq!(longest_kept(vec![100, 9000, 900], 10_000), usize::MAX);
        assert_eq!(longest_kept(vec![100, 50_000, 900, 70_000], 10_000), 4500);
        assert_eq!(longest_kept(vec![5000; 100], 10_000), LEAST_TURN_BYTES);
    }
}
