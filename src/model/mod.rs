//! Chat models: wire formats, retries, the gateway for agents, and the account of what was asked and paid.

mod anthropic;
pub mod budget;
mod echoes;
pub mod errors;
pub mod gateway;
pub mod ledger;
pub mod meter;
mod openai;
pub mod pieces;
pub mod provider;
mod recorder;
mod screen;
pub mod structured;
#[cfg(test)]
mod tests;
pub mod transport;
mod turns;
pub mod wire;

use std::sync::{Mutex, MutexGuard};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::source::{Json, Table};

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

pub const USUAL_MAX_TOKENS: u32 = 4096;

/// In tokens.
#[derive(Clone, Copy)]
pub struct OutputLimit {
    pub tokens: u32,
    /// What it would be, if `tokens` is the provider's default. Some of its models may not take that.
    pub usual: Option<u32>,
}

#[derive(Clone)]
pub struct Request {
    pub system: Option<String>,
    pub messages: Vec<Message>,
    pub limit: OutputLimit,
    pub schema: Option<Json>,
    /// Further keys of the request, such as `temperature`.
    pub options: Table,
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
