//! An agent as written.

use schemars::JsonSchema;
use serde::Deserialize;

use super::provider::Protocol;
use crate::source::Table;

/// Something that edits a workspace when it is given a task. It has exactly one of `command` and `chat`.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AgentFile {
    /// The agent, in a sentence.
    #[serde(rename = "description")]
    _description: String,
    /// The program and its arguments, run in the workspace. These, `env` and `files` are templates of `prompt`,
    /// `prompt_file`, `model`, `protocol`, `responses` (whether the provider prefers that API), `url`, `key` and `dirs`.
    #[schemars(length(min = 1))]
    pub command: Option<Vec<String>>,
    /// Scripts and folders that it needs, by their paths from this file's folder. They have the same paths under
    /// `dirs.agent`. An attempt is not recalled once one of them has changed.
    #[serde(default)]
    pub brings: Vec<String>,
    /// Gives the command the prompt as its input, which is otherwise closed. An argument can hold only 128 KiB.
    #[serde(default)]
    pub prompt_on_stdin: bool,
    /// Lets a chat model read, edit and run by itself, with no program.
    pub chat: Option<Chat>,
    /// The protocols that it can speak to a model. With none, it gets no model.
    #[serde(default)]
    pub protocols: Vec<Protocol>,
    /// Whether it speaks the `openai` protocol only as the Responses API.
    #[serde(default)]
    pub needs_responses: bool,
    /// The `PROVIDER/MODEL` to use if none is named.
    pub model: Option<String>,
    /// A command whose first line of output is its version. Attempts by another version are not recalled. With
    /// `brings`, it is a template of `dirs`.
    #[schemars(length(min = 1))]
    pub version: Option<Vec<String>>,
    #[serde(default)]
    pub env: Table<String>,
    /// Files to write into its home folder, `dirs.scratch`. A value that is not text is written as JSON.
    #[serde(default)]
    pub files: Table,
    /// Globs for files of its own that it leaves in the workspace. They are no part of its edit.
    #[serde(default)]
    pub leaves: Vec<String>,
    /// Keys to set in each of its requests, such as `temperature`.
    #[serde(default)]
    pub options: Table,
    /// If it neither prints nor calls its model for this long, it has hung. That is an error, and not its failure.
    #[serde(default = "twenty_minutes")]
    #[schemars(range(min = 1))]
    pub silence_seconds: u32,
    /// For controls: the files of the task's known answer are at `dirs.reference`.
    #[serde(default)]
    pub sees_reference: bool,
    /// The digests that a shipped file had in earlier releases, whose attempts are still recalled. A copy of the file
    /// may have been edited, so there they count for nothing.
    #[serde(default)]
    pub earlier_digests: Vec<String>,
}

fn twenty_minutes() -> u32 {
    1200
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Chat {
    /// The name of the prompt that explains the actions.
    pub system: String,
    /// The name of a prompt that follows it, and sees `seconds`, `calls` and `command_seconds`. Like those limits, it
    /// does not make a new attempt when it changes.
    pub limits: Option<String>,
    /// The limit on each answer. By default the provider's `max_tokens`, or else 4096.
    #[schemars(range(min = 1))]
    pub max_tokens: Option<u32>,
    /// The limit on each command that it runs.
    #[schemars(range(min = 1))]
    pub command_seconds: u32,
}
