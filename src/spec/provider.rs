//! A provider as written: where models are served, and what they cost.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::source::Table;

/// A server of chat models. A spec names a model as `PROVIDER/MODEL`.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ProviderFile {
    /// The provider, in a sentence.
    #[serde(rename = "description")]
    _description: String,
    pub protocol: Protocol,
    /// What comes before `/chat/completions` or `/messages`.
    pub url: String,
    /// The environment variable that holds the key. Without it, none is sent.
    pub key_variable: Option<String>,
    /// How many calls are under way at once.
    #[serde(default = "four")]
    #[schemars(range(min = 1))]
    pub concurrency: u16,
    /// How often a call is made again after a fault that may pass.
    #[serde(default = "six")]
    pub retries: u8,
    /// How long the server may stay silent.
    #[serde(default = "ten_minutes")]
    #[schemars(range(min = 1))]
    pub silence_seconds: u32,
    /// The request's key for the limit on output.
    #[serde(default = "max_tokens")]
    pub limit_key: String,
    /// With the `openai` protocol: whether the server takes a JSON Schema as `response_format`. Answers are checked
    /// either way.
    #[serde(default)]
    pub takes_schema: bool,
    /// By model name; `*` stands for any other.
    #[serde(default)]
    pub prices: Table<Price>,
    /// Further keys for every request.
    #[serde(default)]
    pub options: Table,
}

fn four() -> u16 {
    4
}

fn six() -> u8 {
    6
}

fn ten_minutes() -> u32 {
    600
}

fn max_tokens() -> String {
    "max_tokens".into()
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Protocol {
    /// Chat Completions.
    Openai,
    /// Messages.
    Anthropic,
}

/// In US dollars for a million tokens.
#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Price {
    #[schemars(range(min = 0))]
    pub input: f64,
    #[schemars(range(min = 0))]
    pub output: f64,
    /// For input read from the provider's cache. By default the same as `input`.
    #[schemars(range(min = 0))]
    pub cached_input: Option<f64>,
}
