//! What Ctrl-C keeps, and what it shows.

use std::process::Stdio;

use rustix::process::Signal;
use serde_json::json;

use crate::support::{Place, signal, wait_until};

/// Four test files. Each notes its runs in `runs`, and the last waits for as long as `hold` exists once it runs alone.
fn waiting_project(place: &Place) {
    place
        .write("sums/pyproject.toml", "[tool.pytest.ini_options]\n")
        .write("sums/sums.py", "def add(a, b):\n    return a + b\n");
    let (runs, hold) = (place.path("runs"), place.path("hold"));
    for name in ["a", "b", "c", "d"] {
        let test = format!(
            r#"import os, time
import sums

def test_add(request):
    if len(request.session.items) == 1:
        with open({runs:?}, "a") as runs:
            runs.write("{name}")
        while "{name}" == "d" and os.path.exists({hold:?}):
            time.sleep(0.02)
    assert sums.add(1, 2) == 3
"#
        );
        place.write(&format!("sums/test_{name}.py"), test);
    }
}

#[test]
fn an_interrupted_baseline_keeps_the_tests_that_it_has_run() {
    let place = Place::new();
    waiting_project(&place);
    let spec = r#"description = ""
        output = "{{ suite.tests }}"
        steps.subject = { uses = "subject", with.source = "sums" }
        steps.environment = { uses = "prepare", with.subject = "{{ subject }}" }
        steps.suite = { uses = "baseline", with = { environment = "{{ environment }}", max_seconds = 600 } }"#;
    place.write("s.toml", spec).write("hold", "").write("runs", "");
    let line = "run s.toml --sandbox host --jobs 1 --out out";
    let mut run = place.start(line);
    wait_until("the last test runs", || place.read("runs").contains("cd"));
    signal(&run, Signal::INT);
    assert_eq!(run.wait().unwrap().code(), Some(130));

    std::fs::remove_file(place.path("hold")).unwrap();
    place.write("runs", "").run(line).ok();
    assert!(place.read("runs").starts_with('d'), "{}", place.read("runs"));
    assert_eq!(place.json("out/run.json")["output"], 4);
}

#[test]
fn an_interrupted_run_shows_its_funnel_so_far() {
    let place = Place::new();
    // The first candidate to reach this gate passes, and the second waits in it.
    let script =
        format!("cd {}; if test -e passed; then touch waiting; sleep 600; fi; touch passed", place.path("").display());
    let gate = format!(
        r#"description = ""
        inputs = ["bug"]
        pass = "{{{{ wait.exit_code == 0 }}}}"
        reason = ""
        steps.wait = {{ uses = "command", with.run = ["sh", "-c", "{script}", "{{{{ bug.tree }}}}"] }}"#
    );
    place.write("lib/gates/waits.toml", gate);
    let sets = "--set subject=example-python --set cases=3 --set bug_types=guard-inversion --set extra_gates=waits";
    let mut command = place.command(&format!("run construct {sets} --library lib --sandbox host --jobs 1 --out out"));
    let mut run = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    wait_until("the second case waits", || place.path("waiting").exists() || run.try_wait().unwrap().is_some());
    signal(&run, Signal::INT);
    let ended = run.wait_with_output().unwrap();
    assert_eq!(ended.status.code(), Some(130));

    let summary = place.json("out/run.json");
    let funnel = &summary["funnel"];
    assert_eq!(json!([summary["status"], funnel["accepted"]]), json!(["interrupted", 1]));
    assert!(funnel["sites"].as_u64() > funnel["tried"].as_u64() && funnel["tried"].as_u64() >= Some(1), "{funnel}");
    for shown in [String::from_utf8(ended.stdout).unwrap(), place.run("show out").ok().stdout] {
        assert!(["Funnel so far", "1  accepted", "1 of 3"].iter().all(|part| shown.contains(part)), "{shown}");
    }
}
