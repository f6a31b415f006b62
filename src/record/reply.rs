//! A model's reply, as `answers.jsonl` and the attempts keep it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What a model made of a request. A server's fault is an error instead.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Reply {
    pub status: ReplyStatus,
    pub text: String,
    /// None if the server did not say.
    pub usage: Option<Usage>,
    /// The model as the server named it.
    pub served_by: String,
}

impl Reply {
    pub fn without_text(&self) -> Reply {
        Reply { text: String::new(), served_by: self.served_by.clone(), ..*self }
    }
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum ReplyStatus {
    #[default]
    Ok,
    /// The answer reached the limit on output.
    Truncated,
    /// The model or a filter declined.
    Refused,
    Empty,
    /// The prompt does not fit the model's context.
    TooLong,
    /// The answer does not fit its schema, even after the repairs.
    Invalid,
}

/// In tokens.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Usage {
    pub input: u64,
    /// The part of `input` that the provider had cached.
    pub cached_input: u64,
    pub output: u64,
}
