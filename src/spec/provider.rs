//! A provider as written: where models are served, and what they cost.

use std::num::NonZeroU32;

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
    /// For a provider with an address for each customer: the environment variable that holds it. Its scheme, host and
    /// port replace those of `url`.
    pub host_variable: Option<String>,
    /// The environment variable that holds the key. Without it, none is sent.
    pub key_variable: Option<String>,
    /// The header that holds the bare key, if that is not as the protocol has it.
    pub key_header: Option<String>,
    /// With the `openai` protocol: whether the server has the Responses API too.
    pub responses: Option<Responses>,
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
    /// The limit on output, with any reasoning, where a step or a chat agent sets none. A request that the server rejects
    /// with it is made again with the usual limit.
    #[schemars(range(min = 1))]
    pub max_tokens: Option<u32>,
    /// By model name, how many tokens its context holds; `*` stands for any other. A chat agent trims its history to fit.
    #[serde(default)]
    pub context: Table<NonZeroU32>,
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
    /// Keys to take out of agents' requests, since the server refuses them.
    #[serde(default)]
    pub drops: Vec<String>,
    /// Keys of its tool calls in Chat Completions that it needs again in later requests. They are put back where an agent
    /// has left them out.
    #[serde(default)]
    pub wants_back: Vec<String>,
    /// Headers of agents' requests to pass on. `anthropic-beta` always is.
    #[serde(default)]
    pub passes_headers: Vec<String>,
    #[serde(default)]
    pub errors: ErrorTexts,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Responses {
    /// An agent that needs it is refused.
    Absent,
    Served,
    /// Agents that have the choice use it, since the models take tools only there.
    Preferred,
}

/// Regular expressions for errors of this server that mean something else than their HTTP status says.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ErrorTexts {
    /// The prompt does not fit.
    pub too_long: Option<String>,
    /// A filter declined the prompt.
    pub refused: Option<String>,
    /// Every call would fail, so the run ends.
    pub lasting: Option<String>,
    /// The call is worth another try.
    pub passing: Option<String>,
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
