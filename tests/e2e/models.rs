//! The model step, against the scripted server.

mod providers;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use serde_json::{Value, json};

use crate::scripted::{Answer, KEY, PRICES, PROTOCOLS, Server, prompt_of, says};
use crate::support::{Place, finish, signal, wait_until};

const RUN: &str = "run ask.toml --library lib --out out";

/// A spec that asks each prompt, with further inputs.
fn asking(prompts: &[&str], with: &str) -> Place {
    let place = Place::new();
    let spec = format!(
        "description = ''\noutput = \"{{{{ answers | map(attribute='result') | list }}}}\"\npools.wide = 8\n\
         [steps.answers]\nuses = 'model'\neach.text = {prompts:?}\nwith.model = 'local/m'\nwith.prompt = '{{{{ text }}}}'\n{with}"
    );
    place.write("ask.toml", spec);
    place
}

fn each_answer(place: &Place, field: &str) -> Value {
    place.json("out/run.json")["output"].as_array().unwrap().iter().map(|it| it[field].clone()).collect()
}

#[test]
fn a_call_is_recorded_without_its_key_and_replays_without_one() {
    for protocol in PROTOCOLS {
        let server = Server::start(|prompt, _| says(format!("you said {prompt}")));
        let place = asking(&["é", "é", "two"], "with.system = 'Be brief.'\nwith.options.temperature = 0");
        server.provide(&place, protocol, &format!("key_variable = 'LOCAL_KEY'\n{PRICES}"));
        place.run(&format!("{RUN} --offline")).exits(1).says("is on record");
        place.run(RUN).exits(3).says("LOCAL_KEY holds no key");
        finish(place.command(RUN).env("LOCAL_KEY", KEY)).ok().says("cost $0.0200");
        assert_eq!(each_answer(&place, "text"), json!(["you said é", "you said é", "you said two"]));
        let summary = place.json("out/run.json");
        assert_eq!(summary["tokens"], json!({ "input": 2000, "output": 200 }));
        assert_eq!(summary["models"]["local/m"]["served_by"], json!(["m-1"]));

        let request = &server.requests()[0];
        let (sent_key, system) = match protocol {
            "openai" => {
                (request.headers["authorization"].replace("Bearer ", ""), &request.body["messages"][0]["content"])
            }
            _ => (request.headers["x-api-key"].clone(), &request.body["system"]),
        };
        assert_eq!((sent_key.as_str(), system), (KEY, &json!("Be brief.")));
        assert_eq!(
            ["model", "max_tokens", "temperature"].map(|it| request.body[it].clone()),
            [json!("m"), json!(4096), json!(0)]
        );
        place.assert_nowhere(KEY);

        place
            .run("run ask.toml --library out/library --lock out/pipeline.lock --offline --out copy --cache empty")
            .ok();
        let copy = place.json("copy/run.json");
        assert_eq!([&copy["output"], &copy["cost"]], [&summary["output"], &summary["cost"]]);
        assert_eq!((server.requests().len(), &copy["models"]["local/m"]["new_calls"]), (2, &json!(0)));
    }
}

#[test]
fn endings_are_told_apart_and_an_unknown_price_is_not_zero() {
    for protocol in PROTOCOLS {
        let server = Server::start(|prompt, _| match prompt {
            "cut" => Answer::Truncated,
            "no" => Answer::Refusal,
            "blank" => says(" \n"),
            _ => Answer::Error(400, "", "prompt is too long: 9 tokens > 8 maximum".into()),
        });
        let place = asking(&["cut", "no", "blank", "long"], "");
        server.provide(&place, protocol, "");
        place.run(&format!("{RUN} --budget 1")).exits(2).says("local/m has no price");
        place.run(RUN).ok().says("cost unknown");
        assert_eq!(each_answer(&place, "status"), json!(["truncated", "refused", "empty", "too-long"]));
        assert_eq!((server.requests().len(), &place.json("out/run.json")["cost"]), (4, &Value::Null));
    }
}

#[test]
fn an_answer_with_broken_json_goes_back_with_the_parse_error() {
    let server = Server::start(|prompt, _| match prompt {
        _ if prompt.contains("trailing comma at line 1 column 9") => says(json!({ "n": 7 })),
        _ => says("Here: {\"n\": 7,}"),
    });
    let place = asking(&["count"], "with.schema = { type = 'object', required = ['n'] }");
    server.provide(&place, "openai", "");
    place.run(RUN).ok();
    assert_eq!([each_answer(&place, "value"), each_answer(&place, "calls")], [json!([{ "n": 7 }]), json!([2])]);
}

#[test]
fn an_answer_that_does_not_fit_goes_back_with_feedback() {
    let server = Server::start(|prompt, _| match prompt {
        _ if prompt.starts_with("mend") => says(json!({ "n": "seven" })),
        _ if prompt.contains("at `#/n`") => says("```json\n{\"n\": 7}\n```"),
        _ => says("I would rather not {"),
    });
    let schema = "with.schema = { type = 'object', required = ['n'], properties.n.type = 'integer' }";
    let place = asking(&["mend", "hopeless"], schema);
    server.provide(&place, "openai", "takes_schema = true");
    place.run(&format!("{RUN} --dry-run")).ok().says("at most 6.");
    place.run(RUN).ok();
    assert_eq!(each_answer(&place, "value"), json!([{ "n": 7 }, null]));
    assert_eq!(
        [each_answer(&place, "status"), each_answer(&place, "calls")],
        [json!(["ok", "invalid"]), json!([2, 3])]
    );
    assert_eq!(server.requests()[0].body["response_format"]["json_schema"]["schema"]["required"], json!(["n"]));

    place.write("lib/prompts/repair.j2", "\u{feff}Again!\r\n{{ problems | length }}\r\n").run(RUN).ok();
    assert!(server.requests().iter().any(|it| prompt_of(it) == "Again!\n1"));
    place.write("lib/prompts/repair.j2", "Again!\n{{ problem }}").run(RUN).exits(2).says("repair.j2:2:");
    place.write("lib/prompts/repair.j2", "\n\n{{ problems").run("check lib").exits(2).says("repair.j2:3:");
}

#[test]
fn faults_are_retried_and_never_become_answers() {
    for protocol in PROTOCOLS {
        let server = Server::start(|prompt, before| match (prompt, before) {
            ("busy", 0) => Answer::Error(429, "Retry-After: 0\r\n", "slow down".into()),
            ("broken", 0) | ("down", 0 | 1) => Answer::Error(500, "", "oh no".into()),
            ("cut", 0) => Answer::Cut,
            ("garbled", 0) => Answer::Garbled,
            ("tomorrow", 0) => Answer::Error(429, "Retry-After: 86400\r\n", "come back".into()),
            _ => says("fine"),
        });
        let place = asking(&["busy", "broken", "cut", "garbled", "down", "tomorrow"], "");
        server.provide(&place, protocol, "retries = 1");
        place.run(RUN).exits(1).says("HTTP 500: oh no").says("HTTP 429: come back");
        assert_eq!(each_answer(&place, "text"), json!(["fine", "fine", "fine", "fine", null, null]));
        assert_eq!(server.requests().len(), 11);
        place.run(RUN).ok();
        assert_eq!(server.requests().len(), 13);
    }
}

#[test]
fn a_wrong_key_or_a_redirect_ends_the_run_and_shows_no_key() {
    let elsewhere = "Location: /v1/chat/completions\r\n";
    for (status, headers) in [(401, ""), (307, elsewhere)] {
        let server = Server::start(move |_, _| Answer::Error(status, headers, format!("{KEY} is no good")));
        let place = asking(&["one"], "");
        server.provide(&place, "openai", "key_variable = 'LOCAL_KEY'");
        finish(place.command(RUN).env("LOCAL_KEY", KEY)).exits(3).says(&format!("HTTP {status}: <key> is no good"));
        assert!(!place.read("out/pipeline.log").contains(KEY) && !place.read("out/run.json").contains(KEY));
    }
}

const TEN: [&str; 10] = ["0", "1", "2", "3", "4", "5", "6", "7", "8", "9"];

#[test]
fn a_budget_stops_the_run_and_loses_no_call_under_way() {
    let (under_way, most) = (AtomicUsize::new(0), Arc::new(AtomicUsize::new(0)));
    let seen = most.clone();
    let server = Server::start(move |prompt, _| {
        seen.fetch_max(under_way.fetch_add(1, SeqCst) + 1, SeqCst);
        std::thread::sleep(std::time::Duration::from_millis(if prompt == "0" { 500 } else { 20 }));
        under_way.fetch_sub(1, SeqCst);
        says("fine")
    });
    let place = asking(&TEN, "");
    server.provide(&place, "openai", &format!("concurrency = 2\n{PRICES}"));
    place.run(&format!("{RUN} --budget 0.025")).exits(1).says("larger --budget");
    let paid = server.requests().len();
    assert!((3..=4).contains(&paid) && place.rows("out/answers.jsonl").len() == paid, "{paid}");
    assert_eq!(place.json("out/run.json")["status"], "stopped");
    place.run(&format!("{RUN} --budget 0.025")).exits(1);
    assert_eq!(server.requests().len(), paid);
    place.run(&format!("{RUN} --budget 1")).ok().says("cost $0.1000");
    assert!(server.requests().len() == 10 && most.load(SeqCst) <= 2);
}

#[test]
fn a_budget_counts_answers_from_before_there_was_a_price() {
    let server = Server::start(|_, _| says("fine"));
    let place = asking(&["one", "two"], "");
    server.provide(&place, "openai", "");
    place.run(RUN).ok();
    server.provide(&place, "openai", PRICES);
    place.replace("ask.toml", "\"one\", \"two\"", "\"three\"");
    place.run(&format!("{RUN} --budget 0.015")).exits(1).says("have cost $0.0200");
}

#[test]
fn after_a_kill_no_finished_call_is_made_again() {
    let hangs = Arc::new(AtomicBool::new(true));
    let still_hangs = hangs.clone();
    let server = Server::start(move |prompt, _| {
        wait_until("the run is killed", || prompt != "5" || !still_hangs.load(SeqCst));
        says("fine")
    });
    let place = asking(&TEN, "");
    server.provide(&place, "anthropic", "concurrency = 1");
    let mut run = place.start(RUN);
    wait_until("a call hangs", || server.requests().iter().any(|it| prompt_of(it) == "5"));
    signal(&run, rustix::process::Signal::KILL);
    run.wait().unwrap();
    hangs.store(false, SeqCst);
    // As if the kill had come in the middle of a line.
    let answers = place.read("out/answers.jsonl");
    place.write("out/answers.jsonl", &answers[..answers.len() - 9]).run(RUN).ok();
    let asked: Vec<String> = server.requests().iter().map(|it| prompt_of(it).to_owned()).collect();
    assert_eq!((asked.len(), BTreeSet::from_iter(&asked).len()), (11, 10));
    place.run(&format!("{RUN} --cache empty")).ok();
    assert_eq!(server.requests().len(), 11);
}

#[test]
fn a_dry_run_bounds_the_calls_or_says_what_they_depend_on() {
    let place = Place::new();
    let realism = "run realism --set benchmark=none --set judge=ollama/any --dry-run";
    // 700 pairs of eight judgments and 100 controls of two, each with two repairs.
    place.run(realism).ok().says("at most 17400.");
    place.run(&realism.replace("ollama", "olama")).exits(2).says("did you mean `ollama`?");
    let spec = "description = ''\nsteps.found = { uses = 'rows', with.file = 'x' }\n\
        steps.ask = { uses = 'model', each.row = '{{ found }}', loop.max = 4, with = { model = 'a/b', prompt = '' } }";
    place.write("open.toml", spec).run("run open.toml --dry-run").ok().says("at most 4 for each item of `ask`.");
}
