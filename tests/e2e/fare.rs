//! One small fix task in Python, in the forms that data sets give it.

use serde_json::{Value, json};

use crate::support::{Place, bare, docker, finish, image};

pub const CODE: &str = "def fare(age):\n    if age < 6:\n        return 0\n    return 300\n\n\ndef zones(text):\n    return len(text.split())\n";
pub const OLD_TESTS: &str = "import pytest\n\nfrom fare import fare, zones\n\n\ndef test_adult():\n    assert fare(30) == 300\n\n\n\
    @pytest.mark.parametrize('text', ['a b', 'a c'])\ndef test_zones(text):\n    assert zones(text) == 2\n";
const NEW_TESTS: &str = "from fare import fare\n\n\ndef test_six_rides_free():\n    assert fare(6) == 0\n";
pub const FAILING: &str = "tests/test_child.py::test_six_rides_free";
/// The second is cut at its space, as SWE-bench has it.
pub const PASSING: [&str; 2] = ["tests/test_fare.py::test_adult", "tests/test_fare.py::test_zones[a"];

pub fn git(place: &Place, arguments: &str) -> String {
    let mut git = bare("git");
    git.current_dir(place.path("fare")).env("HOME", place.path(""));
    finish(git.args(["-c", "user.name=t", "-c", "user.email=t@invalid"]).args(arguments.split(' '))).ok().stdout
}

/// The patch that gives some files of the repository new content.
pub fn patch(place: &Place, files: &[(&str, &str)]) -> String {
    files.iter().for_each(|(path, text)| _ = place.write(&format!("fare/{path}"), text));
    git(place, "add --all --force");
    let patch = git(place, "diff --cached --binary");
    git(place, "reset --hard --quiet");
    patch
}

pub fn fixed() -> String {
    CODE.replace("< 6", "<= 6")
}

/// Makes the repository `fare`, and gives its task as a row of SWE-bench.
pub fn row(place: &Place) -> Value {
    place.write("fare/fare.py", CODE).write("fare/tests/test_fare.py", OLD_TESTS).write("fare/NOTES", "a\r\nb\r\n");
    place.write("fare/pyproject.toml", "[project]\nname = \"fare\"\nversion = \"1\"\n");
    for it in ["init --quiet", "add --all", "commit --quiet --message=Start"] {
        git(place, it);
    }
    let (base, tests) = (git(place, "rev-parse HEAD"), patch(place, &[("tests/test_child.py", NEW_TESTS)]));
    let script = format!(
        "#!/bin/bash\nset -uxo pipefail\ncd /testbed\ngit apply -v - <<'END'\n{tests}\nEND\n: '>>>>> Start Test Output'\n\
         python3 -m pytest -rA\n: '>>>>> End Test Output'\ngit checkout HEAD tests/test_fare.py\n"
    );
    json!({
        "instance_id": "city__fare-1", "repo": "city/fare", "base_commit": base.trim(), "version": "2.20",
        "problem_statement": "A child of six, \"né\" in May;\nis charged.", "patch": patch(place, &[("fare.py", &fixed())]),
        "test_patch": tests, "FAIL_TO_PASS": [FAILING], "PASS_TO_PASS": PASSING, "image": "none", "eval_script": script,
        "log_parser": "parse_log_pytest", "eval_type": "pass_and_fail",
    })
}

/// Builds an image that has the repository at `/testbed`, with the fix in a later commit and in a file.
pub fn with_image(place: &Place, mut row: Value) -> Value {
    place.write("fix.patch", row["patch"].as_str().unwrap());
    let later = "git apply /home/fix.patch && git -c user.name=t -c user.email=t@invalid commit -qam Fix && git checkout -q HEAD^";
    let run = "echo 'cd /testbed; python3 -m pytest -rA' > /home/run.sh && ln -s /testbed /home/fare";
    let recipe = format!(
        "FROM {}\nCOPY fare /testbed\nCOPY fix.patch /home/\nWORKDIR /testbed\nRUN {later} && {run}\n",
        image()
    );
    place.write("Dockerfile", recipe).write(".dockerignore", "cache\n");
    let name = format!("pipeline-test-fare:{}", &row["base_commit"].as_str().unwrap()[..12]);
    docker(&["build", "--quiet", "--network=none", "--tag", &name, place.path("").to_str().unwrap()]);
    row["image"] = name.into();
    row
}

pub fn lines(rows: &[Value]) -> String {
    rows.iter().map(|it| format!("{it}\n")).collect()
}

/// A row with some fields replaced, or with null removed.
pub fn changed(row: &Value, changes: Value) -> Value {
    let mut row = row.as_object().unwrap().clone();
    row.extend(changes.as_object().unwrap().clone());
    row.retain(|_, it| !it.is_null());
    row.into()
}

/// The same task as a row of SWE-smith, SWE-PolyBench, TDD-Bench-Java and Multi-SWE-bench. The first two differ in
/// that SWE-smith's patch adds a bug.
pub fn in_other_formats(place: &Place, row: &Value) -> [Value; 4] {
    let bug = patch(place, &[("fare.py", &CODE.replace("300", "30"))]);
    let smith = json!({
        "instance_id": "city__fare.1.flip__a", "repo": "swesmith/city__fare.1", "patch": bug, "image_name": row["image"],
        "FAIL_TO_PASS": [PASSING[0]], "PASS_TO_PASS": [PASSING[1]], "problem_statement": "Too cheap.",
    });
    let poly = changed(
        row,
        json!({
            "instance_id": "city__fare-2", "language": "Python", "test_command": "cd /testbed && python3 -m pytest -rA",
            "F2P": format!("['{FAILING}']"), "P2P": "[]", "Dockerfile": "FROM x",
            "FAIL_TO_PASS": null, "PASS_TO_PASS": null, "image": null, "eval_script": null, "log_parser": null,
        }),
    );
    let tdd =
        changed(&poly, json!({ "instance_id": "city__fare-3", "image_name": row["image"], "F2P": null, "P2P": null }));
    let stages = json!({ "run": "NONE", "test": "FAIL", "fix": "PASS" });
    let multi = json!({
        "org": "city", "repo": "fare", "number": 4, "title": "Use <= 6", "base": { "sha": row["base_commit"] },
        "resolved_issues": [{ "number": 1, "title": "Six", "body": "is charged" }], "fix_patch": row["patch"],
        "test_patch": row["test_patch"], "f2p_tests": {}, "n2p_tests": { FAILING: stages }, "p2p_tests": { PASSING[0]: stages },
    });
    [smith, poly, tdd, multi]
}
