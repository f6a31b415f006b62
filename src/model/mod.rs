//! Chat models: wire formats, retries, the gateway for agents, and the account of what was asked and paid.

mod anthropic;
pub mod gateway;
pub mod ledger;
pub mod meter;
mod openai;
pub mod pieces;
pub mod provider;
mod screen;
pub mod structured;
pub mod transport;
pub mod wire;

use std::sync::{Mutex, MutexGuard};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::spec::{Json, Table};

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Message {
    pub role: Role,
    pub content: String,
}

#[derive(Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    User,
    Assistant,
}

#[derive(Clone)]
pub struct Request {
    pub system: Option<String>,
    pub messages: Vec<Message>,
    pub max_tokens: u32,
    pub schema: Option<Json>,
    /// Further keys of the request, such as `temperature`.
    pub options: Table,
}

/// What a model made of a request. A server's fault is an error instead.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Reply {
    pub status: Status,
    pub text: String,
    /// None if the server did not say.
    pub usage: Option<Usage>,
    /// The model as the server named it.
    pub served_by: String,
}

impl Reply {
    fn without_text(&self) -> Reply {
        Reply { text: String::new(), served_by: self.served_by.clone(), ..*self }
    }
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Status {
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

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().expect("not poisoned")
}

fn count(json: &Json) -> u64 {
    json.as_u64().unwrap_or(0)
}

fn text(json: &Json) -> &str {
    json.as_str().unwrap_or_default()
}
