//! Python, with pytest.

use serde_json::{Value, json};

use crate::support::{EXAMPLE_TYPES, Place, bare, files_under, finish, text};

const SANDBOX: &str = "--sandbox bubblewrap";

#[test]
#[ignore = "takes a minute or more; run by tests/run --full"]
fn the_example_takes_every_type_and_each_shows_its_signal() {
    let place = Place::new();
    place.copy("examples/pantry", "pantry").write("pantry/Makefile", "test:\n\tpytest\n");
    let sets = "--set subject=pantry --set cases=14";
    place
        .run(&format!("run construct {sets} {EXAMPLE_TYPES} --out bench {SANDBOX}"))
        .ok()
        .says("has a resident runner");
    assert_eq!(place.json("bench/run.json")["bug_types"].as_object().unwrap().len(), 14);
    let cases = place.rows("bench/cases.jsonl");
    let kind = |name: &str| text(&cases.iter().find(|it| it["bug_type"] == name).unwrap()["failure"]["kind"]);
    assert_eq!(
        ["division-by-zero", "off-by-one-bound", "uninitialised-read", "missing-hashcode"].map(kind),
        ["ZeroDivisionError", "IndexError", "UnboundLocalError", "TypeError"]
    );
    place.run(&format!("verify bench --sample 2 {SANDBOX}")).ok().says("2 of 2");
    let sets = "--set agents=oracle --set settings=NoEC --set sample=1 --set repeats=1";
    place.run(&format!("run evaluate --set benchmark=bench {sets} --out scores {SANDBOX}")).ok();
    assert_eq!(place.rows("scores/results.jsonl")[0]["outcome"], "pass");
}

const SOURCE: &str = "def sides():\n    if True:\n        return 6\n";
const TESTS: &str = r#"
import subprocess, sys, pytest, six

class TestDie:
    @pytest.mark.parametrize("name", ["a b", "x::y <&> "])
    def test_sides(self, name):
        assert six.sides() == 6

def test_in_another_process():
    assert subprocess.check_output([sys.executable, "-c", "import six; print(six.sides())"], env={}) == b"6\n"
"#;
const ODD_TESTS: &str = r#"
import pytest, six

@pytest.mark.xfail
def test_declared(): assert False
@pytest.mark.xfail(strict=True)
def test_strict(): pass
def test_gives_up(): pytest.xfail()
def test_reads(): assert "return 6" in open(six.__file__).read()
"#;
const TRAPS: &str = r#"
output = { edits = "{{ edits | results }}", trials = "{{ trials | results }}", hidden = "{{ hidden.identities }}" }
[steps]
subject = { uses = "subject", with.source = "die" }
environment = { uses = "prepare", with.subject = "{{ subject }}" }
suite = { uses = "baseline", with = { environment = "{{ environment }}", unit = "test", max_seconds = 60 } }
odd = { uses = "edit", with = { tree = "{{ suite.tree }}", write = { "tests/test_odd.py" = "{{ params.odd }}", "tests/test_bad.py" = "import nothing" } } }

[flows.edited]
inputs = ["suite", "body", "runner"]
output = "{{ run.breakdown or run.identities }}"
steps.tree = { uses = "edit", with = { tree = "{{ suite.tree }}", write."src/six.py" = "def sides():\n    if True:\n        {{ body }}\n" } }
steps.run = { uses = "test", with = { suite = "{{ suite }}", tree = "{{ tree }}", runner = "{{ runner }}", tests = [
  "tests/test_die.py::TestDie::test_sides[x::y <&> ]", "tests/test_die.py::test_in_another_process",
] } }

[steps.edits]
uses = "edited"
each.edit = [
  ["return 7", "resident"], ["return+6", "resident"], ["return 7", "replay"], ["return (", "resident"],
  ["import os; os._exit(0)", "resident"], ["import pytest; pytest.exit('done', 0)", "replay"],
  ["import sys; sys.stdout.close()", "resident"], ["import sys; sys.stdout.close()", "replay"],
]
with = { suite = "{{ suite }}", body = "{{ edit[0] }}", runner = "{{ edit[1] }}" }

[steps.trials]
uses = "replay"
each.test = "{{ params.tests }}"
with = { environment = "{{ environment }}", tree = "{{ odd }}", trial = { tests = ["{{ test }}"], command = ["python3", "-m", "pytest", "{{ test }}"], seconds = 120 } }

[steps.hidden]
uses = "replay"
with = { environment = "{{ environment }}", tree = "{{ odd }}", hide = ["src/six.py"], trial = { tests = ["tests/test_die.py", "tests/test_odd.py::test_reads"], command = ["python3", "-m", "pytest", "tests/test_die.py", "tests/test_odd.py::test_reads", "tests/test_gone.py::test_it"], seconds = 120 } }
"#;

#[test]
fn only_the_trees_own_code_is_tested_and_only_a_test_that_ran_passes() {
    let place = Place::new();
    // The tests' dependency installs the real `six`, and the tree has a `.pyc` that Python never checks.
    place.write("die/setup.cfg", "").write("die/requirements-test.txt", "python-dateutil==2.9.0.post0\n");
    place.write("die/src/six.py", SOURCE).write("die/tests/test_die.py", TESTS);
    let compile = ["-m", "compileall", "--invalidation-mode", "unchecked-hash"];
    finish(bare("python3").args(compile).arg(place.path("die/src"))).ok();

    let expected = [
        ("odd.py::test_declared", json!("pass")),
        ("odd.py::test_strict", json!(["UnexpectedPass", false])),
        ("odd.py::test_gives_up", json!("missing")),
        ("odd.py::test_unknown", json!("missing")),
        ("bad.py", json!("build-error")),
    ];
    let tests = json!(expected.each_ref().map(|(test, _)| format!("tests/test_{test}")));
    let params = format!(
        "[params]\nodd = {{ description = '', default = {} }}\ntests = {{ description = '', default = {tests} }}\n",
        json!(ODD_TESTS)
    );
    let output = place.output_of(&format!("{TRAPS}\n{params}"), &format!("--jobs 1 {SANDBOX}"));

    let failing = json!([
        "tests/test_die.py::TestDie::test_sides[x::y <&> ] AssertionError",
        "tests/test_die.py::test_in_another_process AssertionError",
    ]);
    let (edits, closing) = output["edits"].as_array().unwrap().split_at(6);
    assert_eq!(json!(edits), json!([failing, [], failing, "build-error", "crash", "crash"]));
    let closed = "tests/test_die.py::TestDie::test_sides[x::y <&> ] ValueError";
    assert_eq!([&closing[0][0], &closing[1][0]], [closed, closed]);
    let brief = |run: &Value| match (&run["breakdown"], &run["failures"][0]) {
        (Value::Null, Value::Null) => json!("pass"),
        (Value::Null, failure) => json!([failure["kind"], failure["counts"]]),
        (breakdown, _) => breakdown.clone(),
    };
    assert_eq!(output["trials"].as_array().unwrap().iter().map(brief).collect::<Vec<_>>(), expected.map(|it| it.1));
    assert_eq!(output["hidden"], json!(["tests/test_odd.py::test_reads AssertionError"]));

    let installed = files_under(&place.path("cache/pipeline/deps"));
    let has = |name: &str| installed.keys().any(|path| path.contains(name));
    assert!(has("/dateutil/") && has("/six-") && !has("/six."));
}

const MANY_TESTS: &str = r#"
import pytest, die

@pytest.mark.parametrize("throw", range(13))
def test_sides(throw):
    assert die.sides() == 6
"#;
const MANY_FAILURES: &str = r#"
output = { failures = "{{ run.identities | length }}", log = "{{ log }}" }
[steps]
subject = { uses = "subject", with.source = "die" }
environment = { uses = "prepare", with.subject = "{{ subject }}" }
suite = { uses = "baseline", with = { environment = "{{ environment }}", unit = "class", max_seconds = 60 } }
tree = { uses = "edit", with = { tree = "{{ suite.tree }}", write."die.py" = "def sides():\n    return 7\n" } }
run = { uses = "test", with = { suite = "{{ suite }}", tree = "{{ tree }}", runner = "replay", tests = ["tests/test_die.py"] } }
log = { uses = "log", with = { id = "{{ run.log }}", lines = 2000 } }
"#;

#[test]
fn only_the_first_ten_failures_get_pytests_slow_tracebacks() {
    let place = Place::new();
    place.write("die/setup.cfg", "").write("die/die.py", SOURCE).write("die/tests/test_die.py", MANY_TESTS);
    let output = place.output_of(MANY_FAILURES, SANDBOX);
    let count = |mark: &str| output["log"].as_str().unwrap().matches(mark).count();
    assert_eq!(output["failures"], 13);
    assert_eq!([count("| throw = "), count("| Traceback (most recent call last):")], [10, 3]);
}

const COUNTING: &str = r#"import os
COIN, FACES = os.urandom(1)[0] % 2, []

def paint():
    FACES.append("one")

def count(most):
    total = 0
    while total < most:
        total += 1
    if most < 0:
        return "never"
    return total
"#;
const COUNTING_TESTS: &str = r#"
import time, pytest, die, many

# Like the collecting of a large file, this is no part of any test's time.
time.sleep(1.5)

@pytest.fixture(scope="module")
def painted(): die.paint()
def test_paints(painted): pass
def test_paints_again(): die.paint()
def test_first_face(painted): assert die.FACES[0] == "one"

def test_runs_no_code(): assert "total + 0" not in open(die.__file__).read()

@pytest.mark.parametrize("most", [0, 2, 3])
def test_count(most): assert die.count(most) == most

def test_many(): assert [getattr(many, f"f{n}")() for n in range(2000)] == list(range(2000))
"#;
const SCREENING: &str = r#"
output = { methods = "{{ suite.methods }}", verdicts = "{{ verdicts | results }}", steady = "{{ repeated.steady }}" }
[steps]
subject = { uses = "subject", with.source = "die" }
environment = { uses = "prepare", with.subject = "{{ subject }}" }
suite = { uses = "baseline", with = { environment = "{{ environment }}", unit = "class", max_seconds = 1 } }
tossing = { uses = "edit", with = { tree = "{{ suite.tree }}", write."die.py" = "{{ params.source | replace('return total', 'return total + COIN') }}" } }
repeated = { uses = "test", with = { suite = "{{ suite }}", tree = "{{ tossing }}", tests = ["tests/test_coin.py"], times = 40 } }

[steps.verdicts]
uses = "screened"
with = { suite = "{{ suite }}", edit = "{{ edit }}" }
each.edit = [
  ["\"one\"", "\"two\""],
  ["+= 1", "+= 2"],
  ["+= 1", "+= 0"],
  ["return total", "return total + 0"],
  ["never", "ever"],
]

[flows.screened]
inputs = ["suite", "edit"]
output = "{{ run.breakdown or (run.identities if run.is_run else 'not run') }}"
steps.tree = { uses = "edit", with = { tree = "{{ suite.tree }}", write."die.py" = "{{ params.source | replace(edit[0], edit[1]) }}" } }
steps.run = { uses = "test", with = { suite = "{{ suite }}", tree = "{{ tree }}", tests = ["tests/test_die.py"], screen = true, stop_at_failure = true } }
"#;

#[test]
fn a_project_that_is_slow_to_collect_is_screened_by_the_tests_that_run_the_edit() {
    let place = Place::new();
    let many: String = (0..2000).map(|n| format!("def f{n}():\n    return {n}\n")).collect();
    place.write("die/setup.cfg", "").write("die/die.py", COUNTING).write("die/many.py", many);
    place.write("die/tests/test_die.py", COUNTING_TESTS);
    place.write("die/tests/test_coin.py", "import die\ndef test_it(): assert die.count(1) == 1\n");
    let params = format!("[params]\nsource = {{ description = '', default = {} }}\n", json!(COUNTING));
    let output = place.output_of(&format!("{SCREENING}\n{params}"), &format!("--jobs 1 {SANDBOX}"));

    assert_eq!(output["methods"], 9);
    let fails = |test: &str| json!([format!("tests/test_die.py::{test} AssertionError")]);
    let in_a_shared_fixture = fails("test_first_face");
    assert_eq!(output["verdicts"], json!([in_a_shared_fixture, fails("test_count[3]"), "timeout", [], "not run"]));
    // Each repeat imports the project anew, and so tosses the coin again.
    assert_eq!(output["steady"], false);
}

#[test]
#[ignore = "takes minutes; run by tests/run --full"]
fn a_real_python_project() {
    let place = Place::new();
    place.run(&format!("run construct --set subject=sqlparse --set cases=5 --set depth=1 --out out {SANDBOX}")).ok();
    place.run(&format!("verify out {SANDBOX}")).ok().says("5 of 5");
}
