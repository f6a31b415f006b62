//! What Ctrl-C keeps, and what it shows.

use rustix::process::Signal;

use crate::support::{Place, signal, wait_until};

/// Four test files. Each notes its runs in `runs`, and the last waits for as long as `hold` exists once it runs alone.
fn waiting_project(place: &Place) {
    place.write("sums/pytest.ini", "[pytest]\n").write("sums/sums.py", "def add(a, b):\n    return a + b\n");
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
    wait_until("the last test runs", || place.read("runs") == "abcd");
    signal(&run, Signal::INT);
    assert_eq!(run.wait().unwrap().code(), Some(130));

    std::fs::remove_file(place.path("hold")).unwrap();
    place.write("runs", "").run(line).ok();
    assert!(place.read("runs").starts_with('d'), "{}", place.read("runs"));
    assert_eq!(place.json("out/run.json")["output"], 4);
}
