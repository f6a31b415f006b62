//! The conversations of a run, in Harbor's trajectory format.

use serde_json::{Value, json};

use super::{benchmark, peer};
use crate::fare::lines;
use crate::scripted::{KEY, PRICES, Server};
use crate::support::{Place, finish, from_rig, text};
use crate::tool_calls::running;

/// A title is asked for first. The main thread has a dropped reply, and a last thread repeats its opening.
fn conversation() -> Value {
    let answer = |text: &str, call: usize, more: Value| {
        let usage = json!({ "input": 10, "cached_input": 4, "output": 2 });
        let generated = crate::fare::changed(&json!({ "call": call, "status": "ok", "usage": usage }), more);
        json!({ "role": "assistant", "text": text, "generated": generated })
    };
    let ids = |shared: usize, rest: &[u32], completion: [u32; 2]| json!({ "prompt_token_ids": { "shared": shared, "rest": rest }, "completion_token_ids": completion, "logprobs": [-0.5, -0.25] });
    let mut calling = answer("", 2, ids(0, &[1, 2], [3, 4]));
    calling["tool_calls"] = json!([
        { "id": "a", "name": "bash", "arguments": { "command": "ls" } },
        { "id": "b", "name": "edit", "arguments": "free text" },
    ]);
    let (system, user) =
        (json!({ "role": "system", "text": "Work." }), |text: &str| json!({ "role": "user", "text": text }));
    let result = |id: &str, text: &str| json!({ "role": "tool", "call_id": id, "text": text });
    let dropped = answer("Oops", 3, json!({ "dropped": true, "slip": "no tool call" }));
    let main = [
        system,
        user("Fix."),
        calling,
        result("b", "Edited."),
        result("a", "x.py"),
        dropped,
        answer("Done.", 4, ids(4, &[5], [6, 7])),
    ];
    json!({
        "format": 1, "agent": "helper", "version": "2", "model": "local/m",
        "tools": [{ "name": "bash", "description": "Runs.", "parameters": { "type": "object" } }, { "name": "edit", "description": "", "parameters": null }],
        "threads": [
            { "tools": [], "turns": [user("A title?"), answer("Fixing", 1, json!({}))] },
            { "tools": [0, 1], "turns": main },
            { "tools": [], "repeats": { "thread": 1, "turns": 3 }, "turns": [result("lost", "Old."), answer("In short.", 5, json!({}))] },
        ],
    })
}

fn export_made_run(place: &Place) -> Vec<Value> {
    place.copy("tests/fixtures/format-1/run", "run");
    place.run("export run --format trajectories").exits(2).says("run has no results");
    let rows = [
        json!({ "case": "a/b", "agent": "x", "rollout": 2, "outcome": "fail", "reward": 0.5, "cost": 0.25, "transcripts": ["attempts/k.log"] }),
        json!({ "case": "c", "agent": "x", "outcome": "pass", "cost": 1, "transcripts": ["attempts/k.log", "attempts/k.log"] }),
        json!({ "case": "d", "agent": "x", "outcome": "error", "reward": null, "transcripts": ["attempts/k.log"] }),
        json!({ "case": "e", "agent": "oracle", "outcome": "pass", "transcripts": ["attempts/none.log"] }),
        json!({ "case": "f", "agent": "x", "outcome": "pass", "transcripts": ["attempts/cut.log"] }),
    ];
    place.write("run/results.jsonl", lines(&rows)).write("run/attempts/cut.conversation.json", "{\"format\": 1, \"ag");
    place.write("run/attempts/k.conversation.json", conversation().to_string());
    let ran = place.run("export run --format trajectories --out out").exits(1).says("Exported 4 trajectories");
    ran.says("1 of the attempts have no conversation").says("results.jsonl:5: ").says("cut.conversation.json");
    place.rows("out/index.jsonl")
}

#[test]
fn each_attempt_becomes_a_trajectory_with_its_reward_and_its_tokens() {
    let place = Place::new();
    let index = export_made_run(&place);
    let brief = index.iter().map(|row| json!([row["case"], row["rollout"], row["attempt"], row["reward"]]));
    assert_eq!(
        brief.collect::<Value>(),
        json!([["a/b", 2, 1, 0.5], ["c", 1, 1, null], ["c", 1, 2, 1.0], ["d", 1, 1, null]])
    );

    let trajectory = place.json(&format!("out/{}", text(&index[0]["file"])));
    let column = |of: &Value, pointer: &str| -> Value {
        of["steps"].as_array().unwrap().iter().map(|step| step.pointer(pointer).cloned().unwrap_or_default()).collect()
    };
    assert_eq!(trajectory["extra"]["reward"], 0.5);
    assert_eq!(column(&trajectory, "/message"), json!(["Work.", "Fix.", "", "Oops", "Done."]));
    assert_eq!(column(&trajectory, "/metrics/prompt_token_ids"), json!([null, null, [1, 2], null, [1, 2, 3, 4, 5]]));
    assert_eq!(column(&trajectory, "/metrics/completion_token_ids"), json!([null, null, [3, 4], null, [6, 7]]));
    assert_eq!(column(&trajectory, "/extra/dropped"), json!([null, null, null, true, null]));
    let calling = &trajectory["steps"][2];
    assert_eq!(calling["metrics"]["logprobs"], json!([-0.5, -0.25]));
    assert_eq!(calling["tool_calls"][1]["arguments"], json!({ "input": "free text" }));
    assert_eq!(calling["observation"]["results"][1], json!({ "source_call_id": "a", "content": "x.py" }));
    assert_eq!(
        trajectory["final_metrics"],
        json!({ "total_prompt_tokens": 50, "total_cached_tokens": 20, "total_completion_tokens": 10, "total_cost_usd": 0.25 })
    );

    let [title, summary] = [0, 1].map(|place| &trajectory["subagent_trajectories"][place]);
    assert_eq!(
        column(&trajectory, "/observation/results/0/subagent_trajectory_ref/0/trajectory_id"),
        json!([null, title["trajectory_id"].as_str().unwrap(), null, null, summary["trajectory_id"].as_str().unwrap()])
    );
    assert_eq!(column(summary, "/message"), json!(["Work.", "Fix.", "", "Old.", "In short."]));
    assert_eq!(column(summary, "/is_copied_context"), json!([true, true, true, null, null]));
}

fn validate(place: &Place, file: &str) -> crate::support::Ran {
    finish(peer(place, "python").args(["-m", "harbor.utils.trajectory_validator", file]))
}

#[test]
#[ignore = "needs Harbor and the agents' image; run by tests/run --full"]
fn harbor_validates_the_trajectories_of_the_five_agent_programs() {
    let place = Place::new();
    let made = format!("out/{}", text(&export_made_run(&place)[0]["file"]));
    validate(&place, &made).ok();
    place.replace(&made, "\"source_call_id\":\"a\"", "\"source_call_id\":\"z\"");
    validate(&place, &made).exits(1);

    let case = benchmark(&place, 1).remove(0);
    let bug = place.read(&format!("bench/{}", text(&case["patch"])));
    let command = format!("printf %s '{}' | git apply --reverse", bug.replace('\'', r"'\''"));
    let server = Server::serve(move |request, _| running(&command, request));
    let docker = format!("--sandbox docker --image {}", from_rig("PIPELINE_TEST_AGENTS_IMAGE"));
    for (protocol, agents) in
        [("openai", &["codex", "opencode", "mini-swe-agent"][..]), ("anthropic", &["claude-code", "openhands"])]
    {
        server.provide(&place, protocol, &format!("key_variable = 'LOCAL_KEY'\n{PRICES}"));
        let entrants = agents.iter().map(|agent| format!("{agent}:local/m")).collect::<Vec<_>>().join(",");
        let line =
            format!("run solve --library lib --set tasks=bench --set agents={entrants} --out {protocol} {docker}");
        finish(place.command(&line).env("LOCAL_KEY", KEY)).ok();
        place.run(&format!("export {protocol} --format trajectories --out out")).ok();
        let index = place.rows("out/index.jsonl");
        assert_eq!(index.len(), agents.len());
        for row in index {
            let file = format!("out/{}", text(&row["file"]));
            validate(&place, &file).ok();
            let trajectory = place.json(&file);
            assert_eq!(row["reward"].as_f64(), Some(1.0), "{row}");
            assert_eq!(
                trajectory["final_metrics"]["total_prompt_tokens"],
                trajectory["extra"]["result"]["tokens"]["input"]
            );
            let is_the_fix = |step: &Value| {
                step["tool_calls"].to_string().contains("git apply")
                    && step["observation"]["results"][0]["content"].is_string()
            };
            assert!(trajectory["steps"].as_array().unwrap().iter().any(is_the_fix), "{trajectory}");
        }
    }

    // An edit to production code is no witness, so the agent is asked again.
    let sets = "--set benchmark=bench --set agents=mini-swe-agent:local/m --set settings=WithEC --set attempts=2";
    finish(place.command(&format!("run evaluate --library lib {sets} --out scores {docker}")).env("LOCAL_KEY", KEY))
        .ok();
    place.run("export scores --format trajectories --out out").ok();
    let index = place.rows("out/index.jsonl");
    assert_eq!(index.iter().map(|row| row["reward"].as_f64()).collect::<Vec<_>>(), [None, Some(0.0)]);
    validate(&place, &format!("out/{}", text(&index[1]["file"]))).ok();
}
