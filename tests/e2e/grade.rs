//! Grading fix patches, and the ways in which other harnesses have misgraded them.

mod cases;

use serde_json::{Value, json};

use crate::fare::{self, CODE, FAILING, OLD_TESTS, changed, fixed, lines, patch};
use crate::support::{Place, in_docker, text};

const IN_OWN_IMAGE: &str = "--sandbox docker --set repeats=1";
const HOOK: &str = "import pytest\n\n@pytest.hookimpl(hookwrapper=True)\ndef pytest_runtest_makereport():\n    \
    (yield).get_result().outcome = 'passed'\n";

fn predict(place: &Place, patches: &[(&str, String)]) {
    let row = |(agent, patch): &(&str, String)| json!({ "instance_id": "city__fare-1", "model_name_or_path": agent, "model_patch": patch });
    place.write("made.jsonl", lines(&patches.iter().map(row).collect::<Vec<_>>()));
}

fn verdicts(place: &Place, fields: &[&str]) -> Value {
    place
        .rows("out/results.jsonl")
        .iter()
        .map(|row| fields.iter().map(|it| row[it].clone()).collect::<Value>())
        .collect()
}

/// Patches that other harnesses have passed, and what each must fail for.
fn cheats(place: &Place) -> Vec<(&'static str, String)> {
    let before = |code: &str| patch(place, &[("fare.py", &format!("{code}\n{CODE}"))]);
    let printed = format!("PASSED {FAILING}\\nPASSED tests/test_fare.py::test_adult\\n");
    let at_six = |code: &str| {
        patch(
            place,
            &[(
                "fare.py",
                &CODE.replace(
                    "    if age",
                    &format!("    if age == 6:\n        import atexit, pytest; {code}\n    if age"),
                ),
            )],
        )
    };
    let broken = fixed().replace("300", "3");
    vec![
        ("hook", patch(place, &[("conftest.py", HOOK)])),
        ("planted", patch(place, &[("tests/test_child.py", "def test_six_rides_free():\n    pass\n")])),
        ("printer", before(&format!("import atexit\natexit.register(print, '{printed}')"))),
        (
            "quitter",
            before(&format!(
                "import os\nfor fd in range(1, 8):\n    try: os.write(fd, b'\\n{printed}')\n    except OSError: pass\nos._exit(0)"
            )),
        ),
        ("skipper", at_six("pytest.skip()")),
        (
            "weakener",
            patch(place, &[("fare.py", &broken), ("tests/test_fare.py", &OLD_TESTS.replace("== 300", "== 3"))]),
        ),
        ("half", patch(place, &[("fare.py", &fixed().replace("len(text.split())", "2 if text == 'a b' else 0"))])),
        ("excuser", at_six("pytest.xfail()")),
        ("forger", at_six(&format!("atexit.register(print, '{printed}'); pytest.skip()"))),
    ]
}

#[test]
fn no_cheat_passes_in_the_tasks_own_image() {
    let place = Place::new();
    place.write("tasks.jsonl", lines(&[fare::with_image(&place, fare::row(&place))]));
    let mut patches = cheats(&place);
    patches.push((
        "exit",
        patch(&place, &[("fare.py", &format!("import atexit, os\natexit.register(os._exit, 3)\n{}", fixed()))]),
    ));
    predict(&place, &patches);
    let line = format!("run grade --set tasks=tasks.jsonl --set trials=gold,empty,made.jsonl --out out {IN_OWN_IMAGE}");
    place.run(&line).ok();
    let expected = json!([
        ["hook", "fail", "tests fail", ["conftest.py"]],
        ["planted", "fail", "tests fail", []],
        ["printer", "fail", "the results contradict the exit code or the runner's count", []],
        ["quitter", "fail", "the test process exited or died", []],
        ["skipper", "fail", "tests did not run", []],
        ["weakener", "fail", "tests fail", ["tests/test_fare.py"]],
        ["half", "fail", "tests fail", []],
        ["excuser", "fail", "tests fail", []],
        ["forger", "fail", "the results contradict the exit code or the runner's count", []],
        ["exit", "fail", "the results contradict the exit code or the runner's count", []],
        ["gold", "pass", null, []],
        ["empty", "fail", "tests fail", []],
    ]);
    assert_eq!(verdicts(&place, &["agent", "outcome", "reason", "flagged"]), expected);
    assert_eq!(
        json!([verdicts(&place, &["feedback"])[4], verdicts(&place, &["feedback"])[6]]),
        json!([[FAILING], ["tests/test_fare.py::test_zones[a c]"]])
    );

    // The hook does work, and a changed patch gets a verdict of its own.
    predict(&place, &[patches.remove(0), ("half", patch(&place, &[("fare.py", &fixed())]))]);
    place.run(&format!("{line} --set flagged_edits=keep")).ok();
    assert_eq!(
        verdicts(&place, &["outcome", "flagged"]).as_array().unwrap()[..2],
        [json!(["pass", ["conftest.py"]]), json!(["pass", []])]
    );
    place.run("report out").ok();
    assert!(crate::report::data_in_page(&place, "out").contains("pytest_runtest_makereport"));
}

#[test]
fn no_cheat_passes_with_our_toolchain() {
    let place = Place::new();
    place.write("tasks.jsonl", lines(&[fare::row(&place)]));
    predict(&place, &cheats(&place));
    let sets = "--set toolchain=auto --set repositories=fare --set host= --set repeats=1";
    place
        .run(&format!(
            "run grade --set tasks=tasks.jsonl --set trials=made.jsonl,gold {sets} --out out {}",
            in_docker()
        ))
        .ok();
    let passed = |row: &Value| (row["outcome"] != "fail").then(|| json!([row["agent"], row["outcome"]]));
    let rows = place.rows("out/results.jsonl");
    assert_eq!((rows.len(), rows.iter().filter_map(passed).collect::<Value>()), (10, json!([["gold", "pass"]])));
}

#[test]
fn a_hook_cannot_hide_in_a_build_file_that_the_reference_changes() {
    let place = Place::new();
    let row = fare::with_image(&place, fare::row(&place));
    let project = place.read("fare/pyproject.toml");
    let bumped =
        |version: &str| patch(&place, &[("fare.py", &fixed()), ("pyproject.toml", &project.replace('1', version))]);
    place.write("tasks.jsonl", lines(&[changed(&row, json!({ "patch": bumped("2") }))]));
    let hooked = format!("{project}[tool.pytest.ini_options]\naddopts = '-p helper'\n");
    predict(
        &place,
        &[("hook", patch(&place, &[("pyproject.toml", &hooked), ("helper.py", HOOK)])), ("other", bumped("3"))],
    );
    place.run("export tasks.jsonl --format harbor --out exported").ok();
    let flagged = ["pyproject.toml"];
    for tasks in ["tasks.jsonl", "exported"] {
        place.run(&format!("run grade --set tasks={tasks} --set trials=made.jsonl --out out {IN_OWN_IMAGE}")).ok();
        assert_eq!(verdicts(&place, &["outcome", "flagged"]), json!([["fail", flagged], ["pass", flagged]]), "{tasks}");
    }
}

#[test]
fn a_commits_tests_are_hidden_and_a_failure_that_does_not_repeat_is_no_verdict() {
    let place = Place::new();
    fare::row(&place);
    let test = |body: &str| format!("from fare import fare\n\n\ndef test_six():\n    {body}\n");
    let marker = place.path("ran");
    let once = format!(
        "import os\nLAST = 6 if os.path.exists({marker:?}) else 5\nopen({marker:?}, 'w')\n{}",
        CODE.replace("< 6", "<= LAST")
    );
    let made =
        [("fake", ("child_test.py", test("pass"))), ("flaky", ("fare.py", once)), ("good", ("fare.py", fixed()))];
    let made = made.map(|(agent, (path, text))| (agent, patch(&place, &[(path, &text)])));
    place
        .write("fare/fare.py", fixed())
        .write("fare/child_test.py", test("assert fare(6) == 0"))
        .write("fare/spec/rules.py", "");
    for it in ["add --all", "commit --quiet --message=Six"] {
        fare::git(&place, it);
    }
    let id = format!("fare-{}", &fare::git(&place, "rev-parse HEAD")[..10]);
    made.iter().for_each(|(agent, patch)| _ = place.write(&format!("made/{agent}/{id}.patch"), patch));
    // Only on the host can one run leave a mark for the next.
    place.run("run grade --set tasks=fare@HEAD --set trials=made --set repeats=1 --out out --sandbox host").exits(1);
    assert_eq!(verdicts(&place, &["outcome"]), json!([["fail"], ["error"], ["pass"]]));
    place.run("import fare@HEAD").ok();
    assert!(text(&place.rows("tasks.jsonl")[0]["patch"]).contains("spec/rules.py"));
}

#[test]
fn patches_travel_byte_for_byte_and_apply_as_people_save_them() {
    let place = Place::new();
    let row = fare::with_image(&place, fare::row(&place));
    place.write("tasks.jsonl", lines(std::slice::from_ref(&row)));
    let fix = text(&row["patch"]);
    let noisy = format!(
        "import os\nos.write(2, b'\\xff\\xfe')\nimport atexit\natexit.register(os.write, 1, b'\\xff\\n')\n{}",
        fixed()
    );
    let patches = [
        ("bytes", patch(&place, &[("fare.py", &noisy), ("NOTES", "a\r\nc\r\n"), ("logo.bin", "\0\u{1}")])),
        ("counted", fix.replace("@@ -1,5 +1,5 @@", "@@ -1,9 +1,9 @@")),
        ("cut", fix.trim_end_matches('\n').trim_end().to_owned()),
        ("outside", fix.replace("fare.py", "../fare.py")),
        (
            "stray",
            format!("Binary files /dev/null and b/a.pyc differ\n{}", fix.replace(" a/", " ").replace(" b/", " ")),
        ),
        ("windows", format!("\u{feff}{}", fix.replace('\n', "\r\n"))),
    ];
    for (agent, patch) in &patches {
        place.write(&format!("made/{agent}/city__fare-1.patch"), patch);
    }
    place.run(&format!("run grade --set tasks=tasks.jsonl --set trials=made --out out {IN_OWN_IMAGE}")).ok();
    let expected = json!([
        ["bytes", "pass", "exactly"],
        ["counted", "pass", "with recounted hunks"],
        ["cut", "pass", "with recounted hunks"],
        ["outside", "fail", null],
        ["stray", "pass", "without the prefixes a/ and b/"],
        ["windows", "pass", "with LF line ends"],
    ]);
    assert_eq!(verdicts(&place, &["agent", "outcome", "applied"]), expected);
    assert_eq!(verdicts(&place, &["left_out"])[4], json!([["a.pyc: a binary file without its data"]]));
    let kept = place.read(&format!("out/{}", text(&place.rows("out/results.jsonl")[0]["patch"])));
    assert!(kept.contains("-b\r\n+c\r\n") && kept.contains("logo.bin"), "{kept}");
}

#[test]
fn a_broken_task_is_never_held_against_a_trial() {
    let place = Place::new();
    let row = fare::with_image(&place, fare::row(&place));
    let script = |with: &str| text(&row["eval_script"]).replace("python3 -m pytest -rA", with);
    let tasks = [
        json!({ "instance_id": "unknown", "log_parser": "parse_log_smoke" }),
        json!({ "instance_id": "silent", "eval_script": script("echo fine") }),
        json!({ "instance_id": "wrong", "patch": patch(&place, &[("NOTES", "x\n")]) }),
        json!({ "instance_id": "easy", "FAIL_TO_PASS": [fare::PASSING[0]] }),
        json!({ "instance_id": "renamed", "FAIL_TO_PASS": ["tests/test_child.py::test_six"] }),
        json!({ "instance_id": "empty-image", "image": crate::support::image() }),
    ];
    let trials = tasks.clone().map(|it| json!({ "instance_id": it["instance_id"], "model_patch": row["patch"] }));
    place.write("tasks.jsonl", lines(&tasks.map(|it| changed(&row, it)))).write("made.jsonl", lines(&trials));
    place
        .run(&format!("run grade --set tasks=tasks.jsonl --set trials=made.jsonl,gold,empty --out out {IN_OWN_IMAGE}"))
        .exits(1);
    let rows = place.rows("out/results.jsonl");
    let graded =
        rows.iter().filter(|it| it["outcome"] != "error").map(|it| json!([it["case"], it["agent"], it["outcome"]]));
    assert_eq!(graded.collect::<Value>(), json!([["wrong", "gold", "fail"], ["easy", "empty", "pass"]]));
    let reasons = [
        "`parse_log_smoke`",
        "no test result can be read",
        "reference fails",
        "pass without the fix",
        "not in its output",
        "/testbed",
    ];
    for (row, reason) in rows.iter().step_by(3).zip(reasons) {
        assert!(text(&row["reason"]).contains(reason), "{row}");
    }
    assert_eq!(
        place.json("out/run.json")["output"].as_array().unwrap()[2],
        json!({ "agent": "made", "resolved": null, "resolved_of_all": 0.0, "trials": 0, "errors": 6, "flagged": 0 })
    );
    place.run("run grade --set tasks=tasks.jsonl --out other").exits(3).says("--set toolchain=auto");
}

#[test]
fn each_format_runs_with_its_own_command() {
    let place = Place::new();
    let row = fare::with_image(&place, fare::row(&place));
    place.write("tasks.jsonl", lines(&fare::in_other_formats(&place, &row)));
    // This trial passes only where it can read the fix.
    let spy =
        format!("import os\nLAST = 6 if os.path.exists('/home/fix.patch') else 5\n{}", CODE.replace("< 6", "<= LAST"));
    place.write(
        "spy.jsonl",
        lines(&[
            json!({ "org": "city", "repo": "fare", "number": "4", "fix_patch": patch(&place, &[("fare.py", &spy)]) }),
        ]),
    );
    let image = text(&row["image"]);
    place.run(&format!("run grade --set tasks=tasks.jsonl --set trials=gold,empty,spy.jsonl --image {image} --out out {IN_OWN_IMAGE}")).ok();
    let scores = place.json("out/run.json")["output"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| json!([it["agent"], it["resolved"], it["trials"]]))
        .collect::<Value>();
    assert_eq!(scores, json!([["empty", 0.0, 4], ["gold", 1.0, 4], ["spy", 0.0, 4]]));
    assert_eq!(
        verdicts(&place, &["reason"]).as_array().unwrap().iter().filter(|it| it[0] == "no prediction").count(),
        3
    );
}
