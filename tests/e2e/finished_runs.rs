//! A finished run stays whole, and a benchmark needs nothing outside its folder.

use std::collections::BTreeMap;
use std::process::Stdio;

use rustix::process::Signal;

use crate::support::{Place, files_under, signal, text, wait_until};

/// Writes its word into the run folder, and then runs its script.
const NOTE: &str = r#"description = ""
params.word = { description = "", default = "first" }
params.script = { description = "", default = "true" }
steps.note = { uses = "write", with = { path = "notes/{{ params.word | length }}.txt", text = "{{ params.word }}" } }
steps.script = { uses = "command", after = ["note"], with.run = ["sh", "-c", "{{ params.script }}"] }
output = "{{ script.stdout.no_such_field if script.exit_code else params.word }}"
"#;

/// All that a run has written, but for what tells of later runs.
fn records(place: &Place, out: &str) -> BTreeMap<String, Vec<u8>> {
    let mut files = files_under(&place.path(out));
    files.retain(|name, _| name != "pipeline.log" && !name.contains("unfinished"));
    files
}

#[test]
fn no_spec_replaces_the_finished_run_of_another() {
    let place = Place::new();
    place.write("a/note.toml", NOTE).write("b/note.toml", NOTE.replace("first", "other"));
    place.write("a/wider.toml", "description = ''\ninclude = ['note.toml']");
    place.run("run a/note.toml").ok();
    let before = records(&place, "runs/note");
    place.run("run b/note.toml").exits(2).says("another spec named `note`").says("a/note.toml");
    place.run("run a/wider.toml --out runs/note").exits(2).says("a finished run of the spec `note`");
    place.run("run b/note.toml --out other").ok();
    place.run("report other --out runs/note/report").exits(2).says("belongs to the run in");
    assert_eq!(records(&place, "runs/note"), before);

    // It is the same spec after an edit, and after a move.
    place.replace("a/note.toml", "first", "edited");
    place.run("run ./a/note.toml").ok();
    std::fs::rename(place.path("a"), place.path("moved")).unwrap();
    place.run("run moved/note.toml").ok();
    assert_eq!(place.json("runs/note/run.json")["output"], "edited");

    place.write("runs/note/run.json", r#"{"format": 99}"#).run("run moved/note.toml").exits(2).says("later release");
}

#[test]
fn a_run_that_fails_or_is_stopped_leaves_the_finished_one_as_it_was() {
    let place = Place::new();
    let line = "run note.toml --sandbox host --out out";
    place.write("note.toml", NOTE).run(line).ok();
    let before = records(&place, "out");
    for word in ["again", "longer"] {
        place.run(&format!("{line} --set word={word} --set script=false")).exits(2).says("no_such_field");
        assert_eq!(records(&place, "out"), before);
    }
    for how in [Signal::INT, Signal::KILL] {
        let mut command = place.command(&format!("{line} --set word=again"));
        let mut run =
            command.args(["--set", "script=sleep 600"]).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        wait_until("the note is replaced", || {
            std::fs::read(place.path("out/notes/5.txt")).is_ok_and(|note| note == b"again")
        });
        signal(&run, how);
        run.wait().unwrap();
        if how == Signal::KILL {
            // Only the next run in the folder can put things back.
            place.run(&format!("{line} --set word=longer --set script=false")).exits(2);
        }
        assert_eq!(records(&place, "out"), before);
    }
    place.run("show out").ok().says("Done after").says("A later run has not replaced this one");
    place.run(&format!("{line} --set word=again")).ok();
    assert_eq!(place.read("out/notes/5.txt"), "again");
    assert!(!place.run("show out").ok().stdout.contains("A later run"));
}

#[test]
fn a_run_that_keeps_no_task_does_not_empty_a_curated_set() {
    let place = Place::new();
    let task =
        r#"{"id": "one", "repository": "r", "statement": "", "patch": "--- a/f\n+++ b/f\n@@ -1 +1 @@\n-a\n+b\n"}"#;
    let line = "run curate --set tasks=in.jsonl --set check=false --out out";
    place.write("in.jsonl", task).run(line).ok();
    let before = records(&place, "out");
    place.run(&format!("{line} --set only={{repository='other'}}")).exits(1).says("this run has no tasks");
    assert_eq!(records(&place, "out"), before);
}

#[test]
fn a_benchmark_outlives_its_source_its_cache_and_a_run_without_cases() {
    let place = Place::new();
    for name in ["project", "clone"] {
        place.write(&format!("{name}/pyproject.toml"), "[tool.pytest.ini_options]\n");
        place.write(&format!("{name}/sign.py"), "def sign(n):\n    if n < 0:\n        return -1\n    return 1\n");
        let test = "from sign import sign\n\n\ndef test_sign():\n    assert [sign(-2), sign(2)] == [-1, 1]\n";
        place.write(&format!("{name}/test_sign.py"), test);
    }
    let construct =
        |more: &str| place.run(&format!("run construct --set cases=1 --set bug_types=guard-inversion {more}"));
    construct("--set subject=project --out tools/bench").ok();
    let before = records(&place, "tools/bench");
    assert_eq!(before.keys().filter(|name| name.starts_with("trees/")).count(), 1);

    construct("--set subject=clone --lock tools/bench/pipeline.lock --no-trees --out repeat").ok();
    assert_eq!(place.read("repeat/cases.jsonl"), place.read("tools/bench/cases.jsonl"));
    assert!(!place.path("repeat/trees").exists());
    place.run("verify repeat").ok().says("1 of 1");

    place.write("project/sign.py", "def sign(n):\n    return n // abs(n)\n");
    construct("--set subject=project --out tools/bench").exits(1).says("this run has no cases");
    assert_eq!(records(&place, "tools/bench"), before);

    std::fs::remove_dir_all(place.path("cache")).unwrap();
    place.run("run curate --set tasks=tools/bench --out curated --cache curating").ok();
    place.run("verify curated --cache verifying").ok().says("1 of 1");

    // An agent sees its own installation, which here holds the benchmark.
    let tools = place.path("tools");
    place.write("tools/lib/visible", "").write("tools/bin/peek", format!("#!/bin/sh\nfind {}\n", tools.display()));
    std::fs::set_permissions(tools.join("bin/peek"), std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
    place.write("lib/agents/peek.toml", format!("description = ''\ncommand = [{:?}]", tools.join("bin/peek")));
    let sets = "--set benchmark=tools/bench --set agents=oracle,peek --set settings=NoEC --set repeats=0";
    place.run(&format!("run evaluate {sets} --library lib --sandbox bubblewrap --out scores")).ok();
    let outcomes: Vec<_> = place.rows("scores/results.jsonl").iter().map(|row| text(&row["outcome"])).collect();
    assert_eq!(outcomes, ["pass", "fail"]);
    let mut logs = files_under(&place.path("scores/attempts"));
    logs.retain(|name, _| name.ends_with(".log"));
    let printed = String::from_utf8(logs.into_values().flatten().collect()).unwrap();
    assert!(printed.contains("lib/visible") && !printed.contains("trees"), "{printed}");

    let tree = before.keys().find(|name| name.starts_with("trees/")).unwrap();
    place.write(&format!("curated/{tree}"), &before[tree][..600]);
    place.run("verify curated --cache damaged").exits(2).says("is damaged").says("--subject DIR");
}
