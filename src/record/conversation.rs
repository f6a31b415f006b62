//! `attempts/KEY.conversation.json`: all that an agent and its model said to each other, whatever the wire format.
//!
//! Each request repeats the ones before it, and the file does not. `read` fills in the turns that a thread repeats, and
//! `Thread::token_ids` the tokens that a prompt does.

use std::path::Path;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::reply::{ReplyStatus, Usage};
use super::{damaged, inside, read_versioned};
use crate::source::Json;

#[derive(Serialize, Deserialize)]
pub struct Conversation {
    pub format: u64,
    /// Without its model.
    pub agent: String,
    pub version: String,
    /// `PROVIDER/MODEL`.
    pub model: String,
    /// Each definition that any request had, once.
    pub tools: Vec<Tool>,
    /// In the order in which they began.
    pub threads: Vec<Thread>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Tool {
    pub name: String,
    pub description: String,
    /// A JSON Schema. Null for a tool that takes free text, or that the provider defines.
    pub parameters: Json,
}

/// Requests of which each continues the one before. A title, a sub-agent or a compacted history begins another.
#[derive(Default, Serialize, Deserialize)]
pub struct Thread {
    /// The tools that its requests offered, by their places in the conversation's list.
    pub tools: Vec<usize>,
    /// The turns that it opens with, if an earlier thread opens with them too. The file leaves those out of `turns`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub repeats: Option<Repeats>,
    pub turns: Vec<Turn>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Repeats {
    /// Its place in the conversation's list.
    pub thread: usize,
    /// How many turns, apart from dropped replies.
    pub turns: usize,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(tag = "role", rename_all = "lowercase")]
pub enum Turn {
    System { text: String },
    User { text: String },
    Assistant(Assistant),
    Tool { call_id: String, text: String },
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Assistant {
    pub text: String,
    /// As far as the server shows it.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub reasoning: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tool_calls: Vec<ToolCall>,
    /// None for a turn that the agent sent as history, and that the model did not write at this place.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub generated: Option<Box<Generated>>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct ToolCall {
    pub id: String,
    pub name: String,
    /// A string if they are not JSON.
    pub arguments: Json,
}

/// What is known of the model call that gave a turn.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Generated {
    /// Its number among the attempt's answers, from 1.
    pub call: usize,
    pub status: ReplyStatus,
    pub usage: Option<Usage>,
    /// How the reply broke the format.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub slip: Option<String>,
    /// The agent left the reply out of its later requests.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub dropped: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub prompt_token_ids: Option<PromptIds>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub completion_token_ids: Vec<u32>,
    /// Of each token of the completion.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub logprobs: Vec<f64>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct PromptIds {
    /// How many it opens with of the thread's latest prompt and completion that have ids.
    pub shared: usize,
    pub rest: Vec<u32>,
}

/// The name of the file that goes with a transcript.
pub fn file_beside(transcript: &str) -> String {
    format!("{}.conversation.json", transcript.strip_suffix(".log").unwrap_or(transcript))
}

impl Conversation {
    /// `transcript` is as a result lists it. None for an agent without a model, and for an attempt of an earlier release.
    pub fn read(run_dir: &Path, transcript: &str) -> Result<Option<Conversation>> {
        let name = file_beside(transcript);
        if !run_dir.join(&name).exists() {
            return Ok(None);
        }
        let fault = |problem: String| damaged(run_dir.join(&name).display().to_string(), problem);
        let path = inside(run_dir, &name).map_err(|error| fault(error.to_string()))?;
        let mut conversation: Conversation = read_versioned(&path)?;
        conversation.fill_in_repeats().map_err(fault)?;
        Ok(Some(conversation))
    }

    fn fill_in_repeats(&mut self) -> Result<(), String> {
        for place in 0..self.threads.len() {
            let Some(repeats) = self.threads[place].repeats else { continue };
            let source = self.threads[..place].get(repeats.thread);
            let source = source.ok_or_else(|| format!("thread {place} repeats one that is not before it"))?;
            let kept = source.turns.iter().filter(|turn| !turn.generated().is_some_and(|call| call.dropped));
            let opening: Vec<Turn> = kept.take(repeats.turns).map(Turn::as_history).collect();
            self.threads[place].turns.splice(..0, opening);
        }
        Ok(())
    }

    pub fn tools_of<'a>(&'a self, thread: &'a Thread) -> impl Iterator<Item = &'a Tool> {
        thread.tools.iter().filter_map(|place| self.tools.get(*place))
    }

    pub fn format_slips(&self) -> usize {
        self.threads.iter().flat_map(Thread::calls).filter(|call| call.slip.is_some()).count()
    }
}

impl Thread {
    pub fn calls(&self) -> impl Iterator<Item = &Generated> {
        self.turns.iter().filter_map(Turn::generated)
    }

    /// For each of `calls`, the ids of its whole prompt, if the server gave them.
    pub fn token_ids(&self) -> impl Iterator<Item = Option<Vec<u32>>> {
        let mut latest: Vec<u32> = Vec::new();
        self.calls().map(move |call| {
            let ids = call.prompt_token_ids.as_ref()?;
            latest.truncate(ids.shared);
            latest.extend(&ids.rest);
            let prompt = latest.clone();
            latest.extend(&call.completion_token_ids);
            Some(prompt)
        })
    }
}

impl Turn {
    pub fn generated(&self) -> Option<&Generated> {
        match self {
            Turn::Assistant(assistant) => assistant.generated.as_deref(),
            _ => None,
        }
    }

    fn as_history(&self) -> Turn {
        match self {
            Turn::Assistant(assistant) => Turn::Assistant(Assistant { generated: None, ..assistant.clone() }),
            other => other.clone(),
        }
    }
}
