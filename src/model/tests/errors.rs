use serde_json::json;

use super::stream;
use crate::model::errors::{Meaning, Reported};
use crate::model::provider::Provider;
use crate::model::transport::Failure;
use crate::model::wire::{Endpoint, Response};
use crate::record::reply::{Reply, ReplyStatus};
use crate::source::{Json, Source};
use crate::spec::{Kind, Library};

fn meaning(provider: &str, failure: Failure) -> Meaning {
    let file = Library::new(None, &[]).unwrap().get(Kind::Providers, provider).unwrap();
    Provider::compile(&file).unwrap().setback(failure, None).meaning
}

fn error(code: impl Into<Json>, message: &str) -> Json {
    json!({ "error": { "code": code.into(), "message": message } })
}

#[test]
fn each_providers_errors_have_their_meaning() {
    use Meaning::*;
    let per_minute = "for gpt-5 in organization org-x on tokens per min (TPM): Limit 30000";
    let counted = "The input token count (9) exceeds the maximum number of tokens allowed (8).";
    let with = |metadata: Json| json!({ "error": { "message": "No.", "metadata": metadata } });
    for (provider, status, body, expected) in [
        ("openai", 429, error("rate_limit_exceeded", &format!("Request too large {per_minute}")), TooLong),
        ("openai", 429, error("rate_limit_exceeded", &format!("Rate limit reached {per_minute}")), Passing),
        ("openai", 429, error("insufficient_quota", "You exceeded your current quota."), Lasting),
        ("openai", 400, error("cyber_policy", "Flagged."), Refused),
        ("openai", 400, error("unsupported_parameter", "Use 'max_completion_tokens' instead."), Rejected),
        ("anthropic", 400, error((), "You have reached your specified API usage limits."), Lasting),
        ("anthropic", 400, error((), "Your credit balance is too low."), Lasting),
        ("anthropic", 400, json!({ "message": "Input is too long for requested model." }), TooLong),
        ("anthropic", 529, error((), "Overloaded"), Passing),
        ("azure", 400, error("content_filter", "The response was filtered."), Refused),
        ("azure", 404, error("DeploymentNotFound", "It does not exist."), Lasting),
        ("gemini", 400, json!([error(400, counted)]), TooLong),
        ("gemini", 400, json!([error(400, "API key not valid. Please pass a valid API key.")]), Lasting),
        ("gemini", 429, json!([error(429, "You exceeded your current quota.")]), Passing),
        ("openrouter", 402, error(402, "Insufficient credits"), Lasting),
        ("openrouter", 402, with(json!({ "reason": "in_flight_budget_exhausted" })), Passing),
        ("openrouter", 403, with(json!({ "reasons": ["violence"], "flagged_input": "kill" })), Refused),
        ("openrouter", 403, error(403, "Key limit exceeded."), Lasting),
        ("openrouter", 400, error(400, "a/b is not a valid model ID"), Lasting),
        ("llama-cpp", 500, json!({ "error": { "type": "server_error", "message": "Context size exceeded" } }), Passing),
    ] {
        let reported = Reported::new(status, &body.to_string(), None);
        assert!(!reported.message.contains('{'), "{}", reported.message);
        assert_eq!(meaning(provider, Failure::Reported(reported)), expected, "{provider}: {body}");
    }
}

#[test]
fn errors_are_found_in_answers_with_the_status_200() {
    use Endpoint::*;
    use Meaning::*;
    let failed = |code: &str| {
        let response = json!({ "instructions": "Mind your context window.", "error": error(code, "No.")["error"] });
        stream(&[json!({ "type": "response.failed", "response": response })])
    };
    let in_choice = json!({ "choices": [{ "finish_reason": "error", "error": { "code": 402, "message": "Pay." } }] });
    for (endpoint, is_streamed, body, expected) in [
        (Responses, true, failed("insufficient_quota"), Lasting),
        (Responses, true, failed("invalid_prompt"), Refused),
        (Responses, true, failed("bio_policy"), Refused),
        (Responses, true, failed("context_length_exceeded"), TooLong),
        (Responses, true, failed("rate_limit_exceeded"), Passing),
        (Responses, true, stream(&[json!({ "type": "error", "code": "credit_balance_exhausted" })]), Lasting),
        (ChatCompletions, true, stream(&[error(502, "Provider disconnected")]), Passing),
        (ChatCompletions, true, error(402, "Pay.").to_string(), Lasting),
        (ChatCompletions, false, error(400, "Bad tool schema").to_string(), Rejected),
        (ChatCompletions, false, in_choice.to_string(), Lasting),
        (ChatCompletions, false, "[]".into(), Passing),
    ] {
        let failure = endpoint.reply(&body, is_streamed).err().expect(&body);
        assert_eq!(meaning("openrouter", failure), expected, "{body}");
    }
}

#[test]
fn only_outgrowing_the_context_counts_against_an_agent() {
    let is_rejection = |status, text: &str| {
        let reply = Reply { status, text: text.into(), ..Reply::default() };
        Response { reply, body: None, seconds: 0.0 }.rejection().is_some()
    };
    assert!(!is_rejection(ReplyStatus::TooLong, "HTTP 400: prompt is too long"));
    assert!(is_rejection(ReplyStatus::TooLong, "HTTP 429: Request too large for gpt-5 on tokens per min (TPM)"));
    assert!(is_rejection(ReplyStatus::Refused, "HTTP 400: The response was filtered."));
}

#[test]
fn endings_and_uncounted_reasoning_are_read() {
    let usage = json!({ "prompt_tokens": 20, "completion_tokens": 5, "total_tokens": 125 });
    let filtered = json!({ "choices": [{ "finish_reason": "content_filter: PROHIBITED_CONTENT" }], "usage": usage });
    let reply = Endpoint::ChatCompletions.reply(&stream(&[filtered]), true).ok().unwrap();
    assert!(reply.status == ReplyStatus::Refused && reply.usage.unwrap().output == 105);
    for (endpoint, cut) in [
        (
            Endpoint::Responses,
            json!({ "status": "incomplete", "incomplete_details": { "reason": "max_output_tokens" } }),
        ),
        (Endpoint::Messages, json!({ "content": [], "stop_reason": "max_tokens" })),
    ] {
        assert!(endpoint.reply(&cut.to_string(), false).ok().unwrap().status == ReplyStatus::Truncated, "{cut}");
    }
}

#[test]
fn a_mistake_in_a_provider_file_has_its_line() {
    for bad in ["errors.lasting = '('", "key_header = 'api key'", "host_variable = 'https://a'", "context.m = 0"] {
        let text = format!("description = ''\nprotocol = 'openai'\nurl = 'http://localhost'\n{bad}\n");
        let file = Source::new("providers/own.toml".into(), None, text.as_bytes()).unwrap();
        let mistake = Provider::compile(&file).err().expect(bad).to_string();
        assert!(mistake.contains("own.toml:4:"), "{mistake}");
    }
}
