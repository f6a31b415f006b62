//! `attempts/`: each finished attempt of an agent. With it a run can be graded again without the agent or a key.

use std::path::Path;

use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};

use super::conversation::file_beside;
use super::reply::Reply;
use super::{ATTEMPTS, RunFolder, pretty};
use crate::source::Table;
use crate::store::Store;
use crate::store::tree::{Change, Mode};

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Ending {
    Exited(i32),
    OutOfTime,
    /// With the limit that it had.
    OutOfCalls(usize),
    /// Its edit was over the limit on a patch, and is not kept.
    TooLarge,
}

#[derive(Serialize, Deserialize)]
pub struct Attempt {
    pub agent: String,
    pub version: String,
    pub prompt: String,
    pub ending: Ending,
    /// The agent's own time.
    pub seconds: f64,
    pub calls: Vec<Answered>,
    #[serde(default)]
    pub format_slips: usize,
    /// By path; none for a file that was deleted.
    pub edit: Table<Option<Content>>,
}

#[derive(Serialize, Deserialize)]
pub struct Content {
    mode: Mode,
    base64: String,
}

pub fn encoded(changes: Vec<Change>) -> Table<Option<Content>> {
    let content = |(bytes, mode): (Vec<u8>, Mode)| Content { mode, base64: BASE64_STANDARD.encode(bytes) };
    changes.into_iter().map(|(path, it)| (path, it.map(content))).collect()
}

pub fn transcript_of(key: &str) -> String {
    format!("{ATTEMPTS}/{key}.log")
}

fn record_of(key: &str) -> String {
    format!("{ATTEMPTS}/{key}.json")
}

/// An attempt with the files that go with it.
pub struct Recorded {
    pub attempt: Attempt,
    pub transcript: Vec<u8>,
    pub conversation: Option<Vec<u8>>,
}

/// As the cache has it, with the ids of the transcript and the conversation.
#[derive(Deserialize)]
struct Cached(Attempt, String, #[serde(default)] Option<String>);

impl Recorded {
    pub fn read(dir: &Path, key: &str) -> Option<Recorded> {
        let read = |name: String| std::fs::read(super::inside(dir, &name).ok()?).ok();
        Some(Recorded {
            attempt: serde_json::from_slice(&read(record_of(key))?).ok()?,
            transcript: read(transcript_of(key)).unwrap_or_default(),
            conversation: read(file_beside(&transcript_of(key))),
        })
    }

    /// The record comes last, since the attempt counts as saved once that is there.
    pub fn write(&self, folder: &RunFolder, key: &str) -> Result<()> {
        folder.write(&transcript_of(key), &self.transcript)?;
        let name = file_beside(&transcript_of(key));
        match &self.conversation {
            Some(conversation) => folder.write(&name, conversation)?,
            None if folder.dir.join(&name).exists() => folder.remove(&name)?,
            None => {}
        }
        folder.write(&record_of(key), &pretty(&self.attempt)?)
    }

    pub fn recall(store: &Store, key: &str) -> Result<Option<Recorded>> {
        let Some(Cached(attempt, transcript, conversation)) = store.recall(key)? else { return Ok(None) };
        let files = store.get(&transcript).ok().zip(conversation.map(|id| store.get(&id)).transpose().ok());
        Ok(files.map(|(transcript, conversation)| Recorded { attempt, transcript, conversation }))
    }

    pub fn remember(&self, store: &Store, key: &str) -> Result<()> {
        let conversation = self.conversation.as_ref().map(|bytes| store.put(bytes)).transpose()?;
        store.remember(key, &(&self.attempt, store.put(&self.transcript)?, conversation))
    }
}

impl Attempt {
    /// Whether it failed before it did anything, as a program does that cannot start. That says nothing of its skill.
    pub fn is_false_start(&self) -> bool {
        matches!(self.ending, Ending::Exited(code) if code != 0) && self.edit.is_empty() && self.calls.is_empty()
    }

    /// Whether it would have ended in the same way within these limits.
    pub fn stands_within(&self, limits: AttemptLimits) -> bool {
        match self.ending {
            Ending::OutOfTime => limits.seconds <= self.seconds,
            Ending::OutOfCalls(limit) => limits.calls <= limit,
            _ => self.seconds <= limits.seconds && self.calls.len() <= limits.calls,
        }
    }

    pub fn changes(&self) -> Result<Vec<Change>> {
        let decoded = |it: &Content| BASE64_STANDARD.decode(&it.base64).map(|bytes| (bytes, it.mode));
        self.edit.iter().map(|(path, it)| Ok((path.clone(), it.as_ref().map(decoded).transpose()?))).collect()
    }
}

#[derive(Clone, Copy)]
pub struct AttemptLimits {
    pub seconds: f64,
    pub calls: usize,
}

/// An answer that an attempt was given, without its text.
#[derive(Clone, Serialize, Deserialize)]
pub struct Answered {
    pub key: String,
    pub reply: Reply,
}
