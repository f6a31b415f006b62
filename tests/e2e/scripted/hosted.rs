//! The scripted server as a hosted provider. It refuses what that provider's docs, or its users' reports, say it does.

use serde_json::Value;

use super::{Answer, KEY, Server};
use crate::http::Message;
use crate::support::{Place, checkout};

/// Gemini gives it with a tool call and Claude with its thinking, and each wants it back.
pub const SIGNATURE: &str = "c2NyaXB0ZWQ=";
pub const KEY_VARIABLES: [&str; 5] =
    ["OPENAI_API_KEY", "ANTHROPIC_API_KEY", "AZURE_OPENAI_API_KEY", "GEMINI_API_KEY", "OPENROUTER_API_KEY"];

/// Whether a request breaks it, and the provider's words.
type Rule = (bool, &'static str);

pub struct Hosted {
    pub server: Server,
    provider: &'static str,
}

impl Hosted {
    /// `script` answers what is not refused. The shipped provider file goes into `lib`, with only its host replaced.
    pub fn start(
        place: &Place,
        provider: &'static str,
        script: impl Fn(&Message) -> Answer + Send + Sync + 'static,
    ) -> Hosted {
        let server = Server::serve(move |request, _| match refusal(provider, request) {
            Some((status, message)) => Answer::Error(status, "", message.into()),
            None => script(request),
        });
        let shipped = std::fs::read_to_string(checkout(&format!("specs/providers/{provider}.toml"))).unwrap();
        let host = shipped.split("url = \"https://").nth(1).unwrap().split('/').next().unwrap();
        let own = shipped.replace(&format!("https://{host}"), &format!("http://127.0.0.1:{}", server.port));
        let file = if shipped.contains("host_variable") { shipped } else { own };
        place.write(&format!("lib/providers/{provider}.toml"), file);
        Hosted { server, provider }
    }

    /// The variables that a user would export.
    pub fn variables(&self) -> Vec<(&'static str, String)> {
        let endpoint = ("AZURE_OPENAI_ENDPOINT", format!("http://127.0.0.1:{}/", self.server.port));
        KEY_VARIABLES.into_iter().map(|name| (name, KEY.to_owned())).chain([endpoint]).collect()
    }

    pub fn refused(&self) -> Vec<&'static str> {
        let requests = self.server.requests();
        requests.iter().filter_map(|request| refusal(self.provider, request)).map(|(_, message)| message).collect()
    }
}

fn refusal(provider: &str, request: &Message) -> Option<(u16, &'static str)> {
    let bearer = ("authorization", format!("Bearer {KEY}"));
    let (base, endpoints, (header, key), rules): (_, &[&str], _, _) = match provider {
        "openai" => ("/v1/", &["chat/completions", "responses"], bearer, openai(request)),
        "azure" => ("/openai/v1/", &["chat/completions", "responses"], ("api-key", KEY.into()), azure(request)),
        "anthropic" => ("/v1/", &["messages"], ("x-api-key", KEY.into()), anthropic(request)),
        "gemini" => ("/v1beta/openai/", &["chat/completions"], bearer, gemini(&request.body)),
        "openrouter" => ("/api/v1/", &["chat/completions", "responses"], bearer, openrouter(&request.body)),
        other => panic!("{other} has no rules"),
    };
    if !request.path().strip_prefix(base).is_some_and(|endpoint| endpoints.contains(&endpoint)) {
        return Some((404, "Not found"));
    }
    if request.headers.get(header) != Some(&key) {
        return Some(if provider == "gemini" {
            (400, "Please pass a valid API key")
        } else {
            (401, "Incorrect API key")
        });
    }
    rules.into_iter().find(|(is_broken, _)| *is_broken).map(|(_, message)| (400, message))
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn has_any(body: &Value, keys: &[&str]) -> bool {
    keys.iter().any(|key| !body[key].is_null())
}

fn sets_sampling(body: &Value) -> bool {
    ["temperature", "top_p"].iter().any(|key| body[key].as_f64().is_some_and(|value| value != 1.0))
}

fn openai(request: &Message) -> Vec<Rule> {
    let (body, is_chat) = (&request.body, request.path().ends_with("chat/completions"));
    let model = body["model"].as_str().unwrap_or_default();
    let is_gpt_5 = model.starts_with("gpt-5");
    let effort = if is_chat { &body["reasoning_effort"] } else { &body["reasoning"]["effort"] };
    // GPT-5.6 reasons unless it is told not to.
    let reasons = is_gpt_5 && effort != "none" && (!effort.is_null() || model.starts_with("gpt-5.6"));
    let limit = ["max_completion_tokens", "max_output_tokens"].iter().find_map(|key| body[key].as_u64());
    let input = list(&body["input"]);
    let is_answered = |call: &Value| input.iter().filter(|item| item["call_id"] == call["call_id"]).count() == 2;
    let is_only_named = |item: &Value| {
        item["type"] == "item_reference" || (item["type"] == "reasoning" && item["encrypted_content"].is_null())
    };
    vec![
        (
            is_gpt_5 && has_any(body, &["max_tokens"]),
            "Unsupported parameter: 'max_tokens' is not supported with this model.",
        ),
        (
            is_chat && reasons && has_any(body, &["tools"]),
            "Function tools with reasoning_effort are not supported in /v1/chat/completions.",
        ),
        (reasons && sets_sampling(body), "Unsupported parameter: 'temperature' is not supported with this model."),
        (
            is_gpt_5 && effort == "minimal",
            "Unsupported value: 'reasoning_effort' does not support 'minimal' with this model.",
        ),
        (limit > Some(if is_gpt_5 { 128_000 } else { 16_384 }), "max_tokens is too large."),
        (
            !is_chat && has_any(body, &["messages", "max_tokens", "max_completion_tokens", "reasoning_effort"]),
            "Unknown parameter.",
        ),
        (
            body["store"] == false && input.iter().any(is_only_named),
            "Items are not persisted when `store` is set to false.",
        ),
        (
            !input.iter().filter(|item| has_any(item, &["call_id"])).all(is_answered),
            "No tool output found for function call.",
        ),
    ]
}

fn azure(request: &Message) -> Vec<Rule> {
    let is_lite = request.headers.contains_key("x-openai-internal-codex-responses-lite");
    [openai(request), vec![(is_lite, "X-OpenAI-Internal-Codex-Responses-Lite only supports function tools.")]].concat()
}

/// Those of Claude Opus 5.5.
fn anthropic(request: &Message) -> Vec<Rule> {
    let (body, messages) = (&request.body, list(&request.body["messages"]));
    let blocks: Vec<&Value> = messages.iter().flat_map(|message| list(&message["content"])).collect();
    let is_one_of = |value: &Value, names: [&str; 2]| names.iter().any(|name| value == name);
    let is_blank = |text: &Value| text.as_str().is_some_and(|text| text.trim().is_empty());
    let lacks_result = |block: &&Value| {
        block["type"] == "tool_use" && !blocks.iter().any(|result| result["tool_use_id"] == block["id"])
    };
    let betas = request.headers.get("anthropic-beta").cloned().unwrap_or_default();
    vec![
        (!request.headers.contains_key("anthropic-version"), "anthropic-version: header is required"),
        (body["max_tokens"].as_u64().is_none_or(|limit| limit > 128_000), "max_tokens: is required, up to 128000"),
        (sets_sampling(body) || has_any(body, &["top_k"]), "`temperature` is deprecated for this model."),
        (
            is_one_of(&body["thinking"]["type"], ["enabled", "disabled"]),
            "Use \"thinking.type.adaptive\" for this model.",
        ),
        (is_one_of(&body["tool_choice"]["type"], ["any", "tool"]), "tool_choice may not force tool use."),
        (messages.last().is_none_or(|last| last["role"] == "assistant"), "This model does not support prefill."),
        (messages.iter().any(|message| is_blank(&message["content"])), "text content blocks must be non-empty"),
        (blocks.iter().any(|block| is_blank(&block["text"])), "text content blocks must be non-empty"),
        (
            blocks.iter().any(|block| block["type"] == "thinking" && block["signature"] != SIGNATURE),
            "Invalid `signature`",
        ),
        (blocks.iter().any(lacks_result), "`tool_use` ids were found without `tool_result` blocks"),
        (
            has_any(body, &["context_management"]) && !betas.contains("context-management"),
            "Extra inputs are not permitted",
        ),
        (
            has_any(body, &["stream_options", "response_format", "max_completion_tokens"]),
            "Extra inputs are not permitted",
        ),
    ]
}

fn gemini(body: &Value) -> Vec<Rule> {
    let known = "model messages stream stream_options max_tokens max_completion_tokens temperature top_p n stop tools \
        tool_choice parallel_tool_calls response_format reasoning_effort extra_body";
    let is_known = |key: &String| known.split(' ').any(|name| name == key);
    let mut calls = list(&body["messages"]).iter().filter_map(|message| list(&message["tool_calls"]).first());
    let is_signed = |call: &Value| call["extra_content"]["google"]["thought_signature"] == SIGNATURE;
    vec![
        (
            !body.as_object().unwrap().keys().all(is_known),
            "Invalid JSON payload received. Unknown name: Cannot find field.",
        ),
        (!calls.all(is_signed), "Function call is missing a thought_signature in functionCall parts."),
    ]
}

fn openrouter(body: &Value) -> Vec<Rule> {
    vec![(!body["model"].as_str().is_some_and(|model| model.contains('/')), "That is not a valid model ID")]
}
