//! The shipped provider files, against a server that refuses what those providers do.

use serde_json::json;

use super::{RUN, asking, each_answer};
use crate::scripted::hosted::Hosted;
use crate::scripted::{Answer, KEY, Server, prompt_of, says};
use crate::support::{Place, finish};

#[test]
fn doctor_makes_one_call_to_each_and_names_the_cause_when_it_fails() {
    let place = Place::new();
    for (provider, model, agent_row) in [
        ("openai", "gpt-5.6-sol", "ok  codex"),
        ("azure", "gpt-5.5", "no  claude-code"),
        ("anthropic", "claude-opus-5-5", "ok  claude-code"),
        ("gemini", "gemini-3.5-flash", "it needs the Responses API, which gemini lacks"),
        ("openrouter", "anthropic/claude-sonnet-5", "ok  opencode"),
    ] {
        let hosted = Hosted::start(&place, provider, |_| says("ok"));
        let line = format!("doctor --library lib --model {provider}/{model}");
        place.run(&line).exits(3).says("_API_KEY holds no key");
        let ran = finish(place.command(&line).envs(hosted.variables())).ok();
        ran.says("ok  answer").says("1000 tokens in, 100 out").says("no  price").says(agent_row);
        assert_eq!((hosted.server.requests().len(), hosted.refused()), (1, vec![]), "{provider}");

        let wrong = hosted.variables().into_iter().map(|(name, value)| (name, value.replace(KEY, "wrong")));
        finish(place.command(&line).envs(wrong)).exits(3).says("API key; check your key");
    }
    place.run("doctor --model olama/any").exits(2).says("did you mean `ollama`?");
    let down = Server::start(|_, _| Answer::Error(503, "", "down".into()));
    down.provide(&place, "openai", "");
    place.run("doctor --library lib --model local/m").exits(3).says("HTTP 503: down; check that the server is up");
    assert_eq!(down.requests().len(), 1);
}

#[test]
fn a_providers_limit_replaces_the_usual_one_and_earlier_answers_stand_unless_they_were_cut_off() {
    let server = Server::serve(|request, _| match (prompt_of(request), request.body["max_tokens"].as_u64().unwrap()) {
        ("deep", 4096) => Answer::Truncated,
        ("small", 4097..) => Answer::Error(400, "", "max_tokens is too large".into()),
        (_, limit) => says(limit),
    });
    let place = asking(&["plain", "deep"], "");
    server.provide(&place, "openai", "");
    place.run(RUN).ok();
    server.provide(&place, "openai", "max_tokens = 32000");
    place.run(&format!("{RUN} --offline --cache empty")).ok();
    assert_eq!(each_answer(&place, "status"), json!(["ok", "truncated"]));

    place.replace("ask.toml", "\"deep\"", "\"deep\", \"small\"");
    for _ in 0..2 {
        place.run(RUN).ok();
        assert_eq!((each_answer(&place, "text"), server.requests().len()), (json!(["4096", "32000", "4096"]), 5));
    }
    place.write("ask.toml", place.read("ask.toml") + "with.max_tokens = 7").run(RUN).ok();
    assert_eq!(each_answer(&place, "text"), json!(["7", "7", "7"]));
}

#[test]
fn a_filters_error_is_a_refusal_that_is_not_asked_again() {
    let server = Server::start(|_, _| Answer::Raw(json!({ "error": { "code": "content_filter" } }).to_string()));
    let place = asking(&["one"], "");
    server.provide(&place, "openai", "");
    place.run(RUN).ok();
    place.run(&RUN.replace("--out out", "--out again")).ok();
    assert_eq!((each_answer(&place, "status"), server.requests().len()), (json!(["refused"]), 1));
}
