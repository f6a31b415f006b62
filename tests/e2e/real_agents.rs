//! The five real agent programs, under real model names, against a server that refuses what their providers do. It
//! tells them what to run, so no score here is a model's.

use serde_json::{Value, json};

use crate::cheats::{HONEST, WITNESS, one_case, test_class};
use crate::http::Message;
use crate::scripted::hosted::Hosted;
use crate::scripted::{Answer, KEY, PRICES, Server};
use crate::support::{Place, Ran, finish, from_rig, text};
use crate::tool_calls::{CALL_ID, REASONING, running};

const FOR_ANY_PROVIDER: [&str; 3] = ["opencode", "openhands", "mini-swe-agent"];
/// The agent's own shell must find the project's tools. What this prints is not in its text.
const PROOF: &str = "command -v mvn && echo printed-$((6 * 7))";

fn in_agents_image() -> String {
    format!("--sandbox docker --image {}", from_rig("PIPELINE_TEST_AGENTS_IMAGE"))
}

/// A benchmark of one case, and a command that fixes it.
fn with_a_bug() -> (Place, String) {
    let place = Place::new();
    one_case(&place, &in_agents_image());
    let clean = place.read("warehouse/notes/Stock.txt").replace('\'', r"'\''");
    (place, format!("{PROOF} && printf %s '{clean}' > src/main/java/example/warehouse/Stock.java"))
}

/// Agents treat their latest turns specially, so a conversation must be longer to show that its thread holds.
fn after_looking_around(command: &str, request: &Message) -> Answer {
    let asked = request.body.to_string();
    let Some(step) = (2..5).find(|step| !asked.contains(&format!("call_look_{step}"))) else {
        return running(command, request);
    };
    let Answer::Raw(answer) = running(&format!("{PROOF} && echo {step}"), request) else { unreachable!() };
    Answer::Raw(answer.replace(CALL_ID, "call_look_1").replace("_1\"", &format!("_{step}\"")))
}

fn solve(place: &Place, hosted: &Hosted, agent: &str, out: &str) -> Ran {
    let line =
        format!("run solve --library lib --set tasks=bench --set agents={agent} --out {out} {}", in_agents_image());
    finish(place.command(&line).envs(hosted.variables()))
}

/// One thread has the task, the command with the reasoning before it, what that printed, and every call.
fn assert_saved_whole(place: &Place, out: &str, row: &Value, calls: usize, task: &str) {
    let saved = place.json(&format!("{out}/{}", text(&row["transcripts"][0]).replace(".log", ".conversation.json")));
    assert_eq!(saved["threads"].as_array().unwrap().len(), 1, "{out}");
    let turns = saved["threads"][0]["turns"].as_array().unwrap();
    let of = |role: &'static str| turns.iter().filter(move |turn| turn["role"] == role);
    assert!(of("system").count() > 0 && of("user").any(|turn| text(&turn["text"]).contains(task)), "{out}");
    let numbers = of("assistant").map(|turn| turn["generated"]["call"].as_u64().unwrap() as usize);
    assert!(numbers.eq(1..=calls) && of("assistant").all(|turn| turn["generated"]["dropped"].is_null()), "{out}");
    let (reply, result) = (of("assistant").next().unwrap(), of("tool").next().unwrap());
    let call = &reply["tool_calls"][0];
    assert!(reply["reasoning"] == REASONING && call["arguments"].to_string().contains(PROOF), "{out}: {reply}");
    assert!(saved["tools"].as_array().unwrap().iter().any(|tool| tool["name"] == call["name"]), "{out}");
    assert!(result["call_id"] == call["id"] && text(&result["text"]).contains("printed-42"), "{out}: {result}");
    assert_eq!(row["tokens"], json!({ "input": 1000 * calls, "output": 100 * calls }), "{out}");
}

#[test]
#[ignore = "needs the agents' image; run by tests/run --full"]
fn each_fixes_a_case_at_each_provider_that_it_fits() {
    let (place, command) = with_a_bug();
    let start = |provider| {
        let command = command.clone();
        Hosted::start(&place, provider, move |request| after_looking_around(&command, request))
    };
    // The server does refuse: these two fail if they keep to Chat Completions.
    let hosted = start("openai");
    place.replace("lib/providers/openai.toml", "preferred", "served");
    for agent in ["opencode", "mini-swe-agent"] {
        let ran = solve(&place, &hosted, &format!("{agent}:openai/gpt-5.6-sol"), "refused").exits(1);
        ran.says(&format!("rejected the last request of {agent}: HTTP 400: Function tools with reasoning_effort"));
    }

    for (provider, model, own_agent) in [
        ("gemini", "gemini-3.5-flash", None),
        ("openrouter", "anthropic/claude-sonnet-5", Some("codex")),
        ("azure", "gpt-5.5", Some("codex")),
        ("openai", "gpt-5.6-sol", Some("codex")),
        ("anthropic", "claude-opus-5-5", Some("claude-code")),
    ] {
        for agent in own_agent.into_iter().chain(FOR_ANY_PROVIDER) {
            let (hosted, out) = (start(provider), format!("{agent}-{provider}"));
            solve(&place, &hosted, &format!("{agent}:{provider}/{model}"), &out).ok();
            let (row, requests) = (place.rows(&format!("{out}/results.jsonl")).remove(0), hosted.server.requests());
            assert!(row["outcome"] == "pass" && row["reward"] == 1.0 && row["format_slips"] == 0, "{out}: {row}");
            assert!(hosted.refused().is_empty(), "{out}: {:?}", hosted.refused());
            assert!(requests.iter().all(|request| request.body["model"] == model));
            assert_saved_whole(&place, &out, &row, requests.len(), "take");
        }
    }
    place.assert_nowhere(KEY);
}

#[test]
#[ignore = "needs the agents' image; run by tests/run --full"]
fn each_writes_a_witness_with_a_model_that_it_does_not_know() {
    let (place, _) = with_a_bug();
    let command = format!("{PROOF} && printf %s '{}' > {WITNESS}", test_class(HONEST).replace('\n', " "));
    let own_agents = [("openai", "codex"), ("anthropic", "claude-code")];
    for (protocol, agent) in own_agents.into_iter().chain(FOR_ANY_PROVIDER.map(|agent| ("openai", agent))) {
        let command = command.clone();
        let server = Server::serve(move |request, _| running(&command, request));
        server.provide(&place, protocol, &format!("key_variable = 'LOCAL_KEY'\n{PRICES}"));
        let sets = format!("--set benchmark=bench --set agents={agent}:local/m --set settings=WithEC --set attempts=1");
        let line = format!("run evaluate --library lib {sets} --out {agent} {}", in_agents_image());
        finish(place.command(&line).env("LOCAL_KEY", KEY)).ok();
        let (row, requests) = (place.rows(&format!("{agent}/results.jsonl")).remove(0), server.requests());
        let transcript = place.read(&format!("{agent}/{}", text(&row["transcripts"][0])));
        assert!(row["outcome"] == "pass" && transcript.contains("command -v mvn"), "{agent}: {row}\n{transcript}");
        assert!(requests.iter().all(|request| request.headers.values().any(|value| value.ends_with(KEY))));
        assert_saved_whole(&place, agent, &row, requests.len(), "Stock.take (Stock.java)");
    }
    place.assert_nowhere(KEY);
}
