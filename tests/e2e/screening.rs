//! Screening gives the verdicts of the build tool, with less work.

use serde_json::{Value, json};

use crate::c_projects::SANDBOX;
use crate::support::{Place, checkout, text};

const CODE: &str = "
_known = []

def known():
    if not _known:
        _known.extend([1, 2])
    return _known

def countdown(n):
    if n > 99:
        return -1
    while n > 0:
        n -= 1
    return n
";

const TESTS: &str = "
from numbers_ import countdown, known

def test_some_are_known():
    assert known()

def test_two_are_known():
    assert known() == [1, 2]

def test_a_countdown_ends_at_zero():
    assert countdown(3) == 0
";

const SPEC: &str = r#"
output = "{{ screened | results }}"
steps.subject = { uses = "subject", with.source = "project" }
steps.environment = { uses = "prepare", forward = ["subject"] }
steps.suite = { uses = "baseline", forward = ["environment"], with.max_seconds = 5 }
steps.screened = { uses = "screen", each.code = EDITS, forward = ["suite", "code"] }

[flows.screen]
inputs = ["suite", "code"]
output = "{{ run | merge({'log': log}) }}"
steps.tree = { uses = "edit", with = { tree = "{{ suite.tree }}", write."numbers_.py" = "{{ code }}" } }
steps.run = { uses = "test", forward = ["suite", "tree"], with = { tests = ["test_numbers.py"], screen = true } }
steps.log = { uses = "log", with = { id = "{{ run.log }}", lines = 40 } }
"#;

#[test]
fn an_unrun_edit_is_skipped_a_hang_is_counted_and_a_cache_hides_no_bug() {
    let place = Place::new();
    place
        .write("project/numbers_.py", CODE)
        .write("project/test_numbers.py", TESTS)
        .write("project/pyproject.toml", "");
    let edits = [("-1", "-2"), ("n -= 1", "n -= 0"), ("[1, 2]", "[1]"), ("n > 99", "n > 98")];
    let edits = json!(edits.map(|(old, new)| CODE.replace(old, new))).to_string();
    let output = place.output_of(&SPEC.replace("EDITS", &edits), SANDBOX);
    let [unrun, endless, cached, harmless] = [0, 1, 2, 3].map(|index| &output[index]);
    assert_eq!((&unrun["is_run"], &unrun["passed"]), (&json!(false), &json!(true)));
    assert_eq!(endless["breakdown"], "timeout");
    assert!(text(&endless["log"]).contains("halted an endless loop"), "{endless}");
    assert_eq!(cached["identities"], json!(["test_numbers.py::test_two_are_known AssertionError"]));
    assert_eq!((&harmless["is_run"], &harmless["passed"]), (&json!(true), &json!(true)));
}

fn runners_agree(subject: &str, count: usize) {
    let (place, spec) = (Place::new(), checkout("benches/screening.toml"));
    let sets = format!("--set subject={subject} --set cases={count} --set checked={count}");
    place.run(&format!("run {} {sets} --out out {SANDBOX}", spec.display())).ok().says("has a resident runner");
    let output = &place.json("out/run.json")["output"];
    let verdicts = |runner: &str| -> Vec<Value> {
        let rows = output[runner].as_array().unwrap().iter();
        rows.map(|row| if row["breakdown"].is_null() { row["failures"].clone() } else { row["breakdown"].clone() })
            .collect()
    };
    assert_eq!(verdicts("fast"), verdicts("plain"), "{subject}");
    assert!(verdicts("fast").contains(&json!([])) && verdicts("fast").iter().any(|verdict| verdict[0].is_string()));
    assert!(!place.read("out/pipeline.log").contains("each is built alone"), "{subject}");
}

#[test]
fn rust_candidates_behind_a_switch_get_the_verdicts_of_cargo() {
    runners_agree("example-rust", 16);
}

#[test]
#[ignore = "takes minutes; run by tests/run --full"]
fn each_fast_runner_agrees_with_its_build_tool() {
    for language in ["python", "go", "javascript", "typescript", "c"] {
        runners_agree(&format!("example-{language}"), 24);
    }
}
