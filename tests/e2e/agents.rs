//! The agent step when things go wrong: whose fault it is, and what is paid for.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use serde_json::{Value, json};

use crate::scripted::{Answer, KEY, PRICES, PROTOCOLS, Server, says};
use crate::support::{Place, finish, in_docker, signal, text, wait_until};

const RUN: &str = "run work.toml --library lib --out out --sandbox bubblewrap";

/// Gives one task on the Rust example to each of `agents`.
const SPEC: &str = r#"
description = ""
output = "{{ tasks }}"
params.agents = { description = "", type = "list", names = "agents" }
params.seconds = { description = "", default = 600 }
params.calls = { description = "", default = 9 }
[steps]
subject = { uses = "subject", with.source = "example-rust" }
environment = { uses = "prepare", with.subject = "{{ subject }}" }
tasks = { uses = "task", each.name = "{{ params.agents }}", with = { name = "{{ name }}", environment = "{{ environment }}" } }
[flows.task]
inputs = ["name", "environment"]
output = "{{ work | merge({'patch': patch}) }}"
steps.patch = { uses = "diff", with = { from = "{{ environment.tree }}", to = "{{ work.tree }}" } }
[flows.task.steps.work]
uses = "agent"
with = { agent = "{{ name }}", environment = "{{ environment }}", tree = "{{ environment.tree }}", prompt = "Work.", seconds = "{{ params.seconds }}", calls = "{{ params.calls }}" }
"#;

/// Three turns, each with the time in it, as a real agent's requests have.
const TALKER: &str = r#"
description = ""
protocols = ["openai"]
command = ["perl", "-MIO::Socket::INET", "-e", '''{% raw %}
my $turns = '{"role":"user","content":"Work."}';
for my $turn (1 .. 3) {
  my $body = qq({"stream":true,"messages":[$turns]});
  my $socket = IO::Socket::INET->new(substr $ARGV[0], 7) or die;
  print $socket "POST /v1/chat/completions HTTP/1.1\r\nConnection: close\r\nAuthorization: Bearer $ARGV[1]\r\nContent-Length: ", length $body, "\r\n\r\n$body";
  my ($said) = join('', <$socket>) =~ /"content":"(\w+)"/ or exit 1;
  open my $file, '>>', 'said.txt';
  print $file "$said\n";
  $turns .= qq(,{"role":"assistant","content":"$said"},{"role":"user","content":"took ${\ rand} s"});
}{% endraw %}''', "{{ url }}", "{{ key }}"]
"#;

fn working() -> Place {
    let place = Place::new();
    place.write("work.toml", SPEC).write("lib/agents/talker.toml", TALKER);
    place
}

fn results(place: &Place) -> Vec<Value> {
    place.json("out/run.json")["output"].as_array().unwrap().iter().map(|it| it["result"].clone()).collect()
}

fn conversation(place: &Place, out: &str) -> Value {
    let transcript = text(&place.json(&format!("{out}/run.json"))["output"][0]["result"]["transcript"]);
    place.json(&format!("{out}/{}", transcript.replace(".log", ".conversation.json")))
}

fn turn_of(request: &crate::http::Message) -> usize {
    request.body["messages"].as_array().unwrap().iter().filter(|it| it["role"] == "assistant").count()
}

#[test]
fn a_providers_faults_cost_the_agent_nothing_and_no_call_is_paid_twice() {
    let (place, is_held, is_down) = (working(), Arc::new(AtomicBool::new(true)), Arc::new(AtomicBool::new(true)));
    let (held, down) = (is_held.clone(), is_down.clone());
    let server = Server::serve(move |request, earlier| match (turn_of(request), earlier.len()) {
        (_, 0) => Answer::Error(429, "Retry-After: 12\r\n", "slow down".into()),
        (_, 1) => Answer::Error(500, "Retry-After: 0\r\n", format!("no use for {KEY}")),
        (_, 2) => Answer::Cut,
        (_, 3) => Answer::Garbled,
        (2, _) if held.load(SeqCst) => {
            wait_until("the run is killed", || !held.load(SeqCst));
            Answer::Cut
        }
        (2, _) if down.load(SeqCst) => Answer::Error(503, "Retry-After: 0\r\n", "down".into()),
        (turn, _) => says(format!("answer{turn}")),
    });
    server.provide(&place, "openai", &format!("key_variable = 'LOCAL_KEY'\n{PRICES}"));
    // The pause alone is longer than the agent's time.
    let line = format!("{RUN} --set agents=talker:local/m --set seconds=10");
    let mut first = place.command(&line).env("LOCAL_KEY", KEY).stderr(std::process::Stdio::null()).spawn().unwrap();
    wait_until("two calls are answered", || server.requests().iter().any(|it| turn_of(it) == 2));
    signal(&first, rustix::process::Signal::KILL);
    first.wait().unwrap();
    is_held.store(false, SeqCst);

    finish(place.command(&line).env("LOCAL_KEY", KEY)).exits(1).says("gave no answer");
    assert_eq!(place.json("out/run.json")["output"][0]["status"], "error");
    is_down.store(false, SeqCst);
    finish(place.command(&format!("{line} --budget 0.015")).env("LOCAL_KEY", KEY)).exits(1).says("larger --budget");
    finish(place.command(&line).env("LOCAL_KEY", KEY)).ok().says("1 made now; 3000 tokens in, 300 out; cost $0.0300");
    let work = results(&place).remove(0);
    assert!(work["finished"] == true && text(&work["patch"]).ends_with("+answer0\n+answer1\n+answer2\n"), "{work}");
    assert_eq!([0, 1].map(|turn| server.requests().iter().filter(|it| turn_of(it) == turn).count()), [5, 1]);
    place.assert_nowhere(KEY);

    // Elsewhere, with no key and no cache.
    let again = line.replace("--out out", "--out again --lock out/pipeline.lock --offline --cache other");
    place.run(&again).ok().says("0 made now; 3000 tokens in");
    assert_eq!(place.json("again/run.json")["output"][0]["result"], work);

    // The conversation is whole after the kill, and comes with a replay and with what the cache keeps.
    let saved = conversation(&place, "out");
    let said: Vec<_> = saved["threads"][0]["turns"].as_array().unwrap().iter().map(|turn| &turn["text"]).collect();
    assert!(said.len() == 6 && [said[0], said[1], said[5]] == ["Work.", "answer0", "answer2"], "{saved}");
    place.run("gc").ok();
    place.run(&line.replace("--out out", "--out recalled")).ok();
    assert_eq!([conversation(&place, "again"), conversation(&place, "recalled")], [saved.clone(), saved]);
}

#[test]
fn a_hang_is_an_error_and_only_the_agents_own_limits_are_its_failure() {
    let (place, server) = (
        working(),
        Server::serve(|request, _| match request.body["model"].as_str() {
            Some("picky") => Answer::Error(400, "", "no such option".into()),
            _ => says("fine"),
        }),
    );
    server.provide(&place, "openai", "");
    let agent = |name: &str, script: &str, more: &str| {
        place.write(
            &format!("lib/agents/{name}.toml"),
            format!("description = ''\ncommand = ['sh', '-c', '{script}']\n{more}"),
        );
    };
    agent("hung", "sleep 600", "silence_seconds = 1");
    agent("slow", "echo half > done.txt; while sleep 0.1; do echo busy; done", "");
    agent("mute", "true", "protocols = ['openai']");
    agent(
        "tidy",
        "cat; git log --all --oneline > log.txt; cargo build -q; touch .state; exit 7",
        "leaves = ['.state']",
    );
    place
        .run(&format!("{RUN} --set agents=hung,mute:local/m,talker:local/picky,talker:local/m,tidy --set calls=2"))
        .exits(1);
    let errors = place.json("out/run.json")["errors"].to_string();
    for expected in
        ["hung hung", "mute ended without an answer", "rejected the last request of talker: HTTP 400: no such"]
    {
        assert!(errors.contains(expected), "{errors}");
    }
    let all = results(&place);
    assert_eq!([&all[3]["ending"], &all[4]["ending"]], ["ran out of model calls", "exited with code 7"]);
    let patch = text(&all[4]["patch"]);
    assert!(patch.matches("diff --git").count() == 1 && patch.contains("@@ -0,0 +1,1 @@"), "{patch}");

    place.run(&format!("{RUN} --set agents=slow --set seconds=1")).ok();
    assert_eq!(
        (&results(&place)[0]["ending"], &results(&place)[0]["finished"]),
        (&json!("ran out of time"), &json!(false))
    );

    // A script is seen without its neighbours.
    place.write("own/secret", "").write("own/script", "#!/bin/sh\nls \"${0%/*}\" > seen.txt\n");
    std::fs::set_permissions(place.path("own/script"), std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
    place.write("lib/agents/own.toml", format!("description = ''\ncommand = [{:?}]", place.path("own/script")));
    place.run(&format!("{RUN} --set agents=own")).ok();
    assert!(text(&results(&place)[0]["patch"]).ends_with("@@ -0,0 +1,1 @@\n+script\n"));

    place.write("lib/agents/absent.toml", "description = ''\ncommand = ['no-such-program']");
    place.run(&format!("{RUN} --set agents=absent")).exits(3).says("cannot be started in the bubblewrap sandbox");
    place.run(&format!("{RUN} --set agents=codex")).exits(2).says("needs a model");
    place.run(&format!("{RUN} --set agents=claude-code:local/m")).exits(2).says("cannot talk to the provider local");
}

#[test]
fn an_agent_runs_on_the_host_only_if_that_was_typed() {
    let place = working();
    // A `bwrap` that does not work leaves only the host.
    place.write("bin/bwrap", "#!/bin/sh\nexit 1\n");
    std::fs::set_permissions(place.path("bin/bwrap"), std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
    let path = format!("{}:{}", place.path("bin").display(), std::env::var("PATH").unwrap());
    let run = |more: &str| {
        finish(place.command(&format!("run work.toml --set agents=nop --out out {more}")).env("PATH", &path))
    };
    run("").exits(3).says("pass --sandbox host");
    run("--sandbox host").ok();
}

/// The same with a Python project, which needs no build and runs in the test image.
fn working_in_python() -> Place {
    let place = working();
    place.write("work.toml", SPEC.replace("example-rust", "tiny"));
    place.write("tiny/pyproject.toml", "[tool.pytest.ini_options]\n").write("tiny/tiny.py", "");
    place
}

fn last_added_line(place: &Place, out: &str) -> String {
    let patch = text(&place.json(&format!("{out}/run.json"))["output"][0]["result"]["patch"]);
    patch.lines().last().unwrap().to_owned()
}

#[test]
fn an_agent_that_fails_before_it_does_anything_is_an_error() {
    let place = working_in_python();
    for (name, script) in [("broken", "echo no module named ours >&2; exit 2"), ("tried", "touch a; exit 2")] {
        place
            .write(&format!("lib/agents/{name}.toml"), format!("description = ''\ncommand = ['sh', '-c', '{script}']"));
    }
    place.run(&format!("{RUN} --set agents=broken,tried,nop")).exits(1);
    let rows = place.json("out/run.json")["output"].clone();
    assert_eq!(json!([rows[0]["status"], rows[1]["status"], rows[2]["status"]]), json!(["error", "ok", "ok"]));
    assert_eq!(
        rows[0]["error"],
        "broken exited with code 2 without an edit or a model call\n   | no module named ours"
    );
}

#[test]
fn an_agent_brings_its_files_and_gets_no_old_result_once_they_change() {
    let place = working_in_python();
    let agent = r#"description = ""
        brings = ["run.sh", "words"]
        version = ["{{ dirs.agent }}/run.sh"]
        command = ["{{ dirs.agent }}/run.sh"]"#;
    place.write("lib/agents/ours.toml", agent);
    place.write("lib/agents/run.sh", "#!/bin/sh\ncat \"${0%/*}/words/word\" > said.txt\n");
    let line = "run work.toml --set agents=ours";
    for (word, sandbox) in [("one", "--sandbox host"), ("two", &in_docker()), ("three", "--sandbox bubblewrap")] {
        place.write("lib/agents/words/word", format!("{word}\n"));
        place.run(&format!("{line} --library lib --out out {sandbox}")).ok();
        assert_eq!(last_added_line(&place, "out"), format!("+{word}"));
    }
    place.write("lib/agents/words/word", "four\n");
    place.run(&format!("{line} --library lib --out out --locked")).exits(2).says("the file agents/ours.brought");

    std::fs::remove_dir_all(place.path("lib")).unwrap();
    place.run(&format!("{line} --library out/library --lock out/pipeline.lock --out again")).ok();
    assert_eq!(last_added_line(&place, "again"), "+three");
}

#[test]
fn a_script_that_is_only_named_by_its_path_gets_no_old_result_once_it_changes() {
    let place = working_in_python();
    let (script, runs) = (place.path("ours.sh"), place.path("runs.txt"));
    let command = format!("sh {} && echo >> {}", script.display(), runs.display());
    place.write("lib/agents/ours.toml", format!("description = ''\ncommand = ['sh', '-c', '{command}']"));
    for word in ["one", "two", "two"] {
        place.write("ours.sh", format!("echo {word} > said.txt"));
        place.run("run work.toml --set agents=ours --library lib --sandbox host --out out").ok();
        assert_eq!(last_added_line(&place, "out"), format!("+{word}"));
    }
    assert_eq!(place.read("runs.txt").lines().count(), 2);
}

#[test]
fn a_chat_model_has_all_its_actions_carried_out_and_is_told_of_broken_json() {
    let run = |command: &str| json!({ "action": "run", "command": command });
    let replies = [
        format!("{} and then {}", run("echo one > a"), run("cat a")),
        format!("{} {{\"action\": \"run\", \"command\": \"ls\",}} {}", run("echo two >> a"), run("rm a")),
        format!("{} {}", run("echo three >> a"), json!({ "action": "done" })),
    ];
    let (place, server) = (working_in_python(), Server::serve(move |request, _| says(&replies[turn_of(request)])));
    server.provide(&place, "openai", "");
    place.run(&format!("{RUN} --set agents=chat:local/m")).ok();
    assert!(text(&results(&place)[0]["patch"]).ends_with("+one\n+two\n+three\n"));
    assert_eq!(results(&place)[0]["format_slips"], 1);
    let shown: Vec<String> =
        server.requests().iter().map(|request| crate::scripted::prompt_of(request).to_owned()).collect();
    assert!(shown[1].contains("Action 2:\none\n"), "{shown:?}");
    assert!(
        shown[2].contains("Action 2:\nThat action cannot be read: the JSON is broken: trailing comma"),
        "{shown:?}"
    );
}

#[test]
fn a_chat_model_is_told_its_limits_and_its_history_is_trimmed_to_its_context() {
    let place = working_in_python();
    for (known, is_ever_too_long) in [("", true), ("context.m = 1999", false)] {
        let server = Server::serve(|request, _| {
            let last = crate::scripted::prompt_of(request).lines().next().unwrap().parse().unwrap_or(0);
            match turn_of(request) {
                3.. => Answer::Error(400, "", "prompt is too long".into()),
                _ if last == 5 => says(json!({ "action": "done" })),
                _ => says(json!({ "action": "run", "command": format!("echo {} | tee -a count", last + 1) })),
            }
        });
        server.provide(&place, "openai", known);
        place.run(&format!("{RUN} --set agents=chat:local/m")).ok();
        let (work, requests) = (results(&place).remove(0), server.requests());
        assert!(text(&work["patch"]).ends_with("+1\n+2\n+3\n+4\n+5\n") && work["calls"] == 6, "{work}");
        assert_eq!(requests.iter().any(|request| turn_of(request) >= 3), is_ever_too_long);
        let [system, task] = [0, 1].map(|turn| text(&requests.last().unwrap().body["messages"][turn]["content"]));
        assert!(system.contains("up to 9 replies, and work for up to 600 seconds"), "{system}");
        assert!(task.starts_with("Work.") && task.contains("are left out"), "{task}");
    }
}

#[test]
fn a_chat_model_reads_edits_and_runs() {
    let actions = [
        json!({ "action": "read", "path": "src/lib.rs", "line": 3 }),
        json!("no action"),
        json!({ "action": "edit", "path": "src/lib.rs", "old": "book", "new": "x" }),
        json!({ "action": "edit", "path": "src/lib.rs", "old": "whole cents", "new": "$(cents)" }),
        json!({ "action": "edit", "path": "new folder/a", "new": "text\n" }),
        json!({ "action": "run", "command": "cat 'new folder/a'; exit 3" }),
        json!({ "action": "done" }),
    ];
    let place = working();
    for protocol in PROTOCOLS {
        let actions = actions.clone();
        let server = Server::serve(move |request, _| says(format!("Next: {}", actions[turn_of(request)])));
        server.provide(&place, protocol, "");
        place.run(&format!("{RUN} --set agents=chat:local/m")).ok().says("cost unknown");
        let shown: Vec<String> = server.requests().iter().map(|it| crate::scripted::prompt_of(it).to_owned()).collect();
        let expected =
            ["Work.", "3\tmod book;", "That was not", "Nothing was changed", "", "", "text\n\n[exited with code 3]"];
        assert!(shown.len() == 7 && shown.iter().zip(expected).all(|(it, start)| it.starts_with(start)), "{shown:?}");
        let work = results(&place).remove(0);
        assert!(
            text(&work["patch"]).contains("+//! Double-entry bookkeeping in $(cents).") && work["calls"] == 7,
            "{work}"
        );
        assert_eq!(place.rows(&format!("out/{}", text(&work["transcript"]))).len(), 14);
    }
}
