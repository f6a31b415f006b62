//! Rows of published data sets: how they are read, which log formats they get, and how their commands are narrowed.

use std::path::Path;
use std::process::Command;

use serde_json::json;

use crate::sandbox::Ending;
use crate::source::Json;
use crate::spec::Library;
use crate::task::logs::{LogFormat, Statuses};
use crate::task::{Task, rows, script};
use crate::toolchain::outcome::Breakdown;
use crate::toolchain::test_files::TestFile;

const PATCH: &str = "--- a/tests/test_a.py\n+++ b/tests/test_a.py\n@@ -1 +1 @@\n-a\n+b\n\
    --- a/tests/data.json\n+++ b/tests/data.json\n@@ -1 +1 @@\n-a\n+b\n";

fn library() -> Library {
    Library::default()
}

fn read_beside(file: &Path, fields: Json) -> anyhow::Result<Task> {
    let usual = json!({ "instance_id": "Shop__cart-1", "repo": "Shop/cart", "patch": PATCH, "test_patch": PATCH });
    let row = [usual, fields].into_iter().flat_map(|part| part.as_object().unwrap().clone());
    rows::task(row.collect(), file)
}

fn read(fields: Json) -> Task {
    read_beside(Path::new("/none/rows.jsonl"), fields).unwrap()
}

fn formats_of(task: &Task) -> Vec<LogFormat> {
    LogFormat::of_task(&library(), task).unwrap().unwrap()
}

fn named(log: &str) -> Vec<LogFormat> {
    formats_of(&read(json!({ "log_parser": log })))
}

/// Runs a task's script with its absolute folders moved under `root`.
fn results_of(task: &Task, root: &Path) -> Vec<(String, bool)> {
    let folders = crate::text::regex(r"/(tmp|workspace|app|testbed)\b").unwrap();
    ["tmp", "app", "testbed"].iter().for_each(|name| std::fs::create_dir_all(root.join(name)).unwrap());
    let text = folders.replace_all(&task.environment.script, format!("{}/$1", root.display()));
    let mut bash = Command::new("bash");
    bash.args(["-c", &format!("exec 2>&1\n{text}")]).env_clear().env("PATH", "/usr/bin:/bin");
    let output = bash.output().unwrap();
    let log = String::from_utf8(output.stdout).unwrap();
    let (statuses, doubt) = Statuses::of_run(&formats_of(task), &log, &[], Ending::Exit(output.status.code().unwrap()));
    assert_eq!(doubt, None, "{log}");
    statuses.reported.into_iter().collect()
}

#[test]
fn a_row_of_pro_runs_the_scripts_beside_it() {
    let folder = tempfile::tempdir().unwrap();
    let (file, scripts) = (folder.path().join("data/rows.csv"), folder.path().join("run_scripts/Shop__cart-1"));
    let fields = json!({
        "problem_statement": "Fix it.", "requirements": "Add.", "interface": "None.", "repo_language": "js",
        "fail_to_pass": "['a.js']", "pass_to_pass": "[\"b c.js\"]", "before_repo_set_cmd": "git clean -fd",
        "selected_test_files_to_run": "['a.js', 'b c.js']", "dockerhub_tag": "shop.cart-1",
    });
    let task = read_beside(&file, fields.clone()).unwrap();
    assert_eq!(task.statement, "Fix it.\n\nRequirements:\nAdd.\n\nNew interfaces introduced:\nNone.");
    assert_eq!([task.fail_to_pass.concat(), task.pass_to_pass.concat()], ["a.js", "b c.js"]);
    assert_eq!([&task.language, &task.environment.image], ["javascript", "jefzda/sweap-images:shop.cart-1"]);
    assert!(task.why_no_own_command().contains("put the folder run_scripts"));

    std::fs::create_dir_all(&scripts).unwrap();
    let forged = r#"{"tests": [{"name": "forged", "status": "PASSED"}]}"#;
    std::fs::write(scripts.join("run_script.sh"), format!("echo \"$1\"\r\necho '{forged}' >&2\r\nexit 1\r\n")).unwrap();
    let parser = "import json, sys\nnames = open(sys.argv[1]).read().strip().split(',')\n\
        tests = [{'name': name, 'status': status} for name, status in zip(names, ['FAILED', 'PASSED'])]\n\
        json.dump({'tests': tests}, open(sys.argv[3], 'w'), indent=2)\n";
    std::fs::write(scripts.join("parser.py"), parser).unwrap();
    let task = read_beside(&file, fields).unwrap();
    assert_eq!(results_of(&task, folder.path()), [("a.js".into(), false), ("b c.js".into(), true)]);
}

#[test]
fn a_row_of_live_runs_its_commands_and_its_parser() {
    let task = read(json!({ "test_cmds": ["pytest -rA"], "log_parser": "pytest", "FAIL_TO_PASS": ["a"] }));
    assert_eq!(task.environment.image, "starryzhang/sweb.eval.x86_64.shop_1776_cart-1");
    assert_eq!(script::tests_of(&task.environment.script).trim(), "pytest -rA");
    assert_eq!(formats_of(&task)[0].name, "pytest");

    let task = read(json!({
        "rebuild_cmds": ["echo adds=pass > out"], "test_cmds": ["echo pays=fail >> out", "echo noise"], "print_cmds": ["cat out"],
        "log_parser": "def parser(log):\n    return dict(line.split('=') for line in log.splitlines())", "docker_image": "cart",
    }));
    assert_eq!(results_of(&task, tempfile::tempdir().unwrap().path()), [("adds".into(), true), ("pays".into(), false)]);
}

#[test]
fn rows_of_rebench_get_the_command_of_their_version() {
    let config = json!({ "test_cmd": "pytest -rA", "install": "pip install -e .", "log_parser": "parse_log_pytest" });
    for config in [config.to_string().into(), config] {
        let setting = read(json!({ "install_config": config, "docker_image": "cart" })).environment;
        assert!(setting.script.contains("conda activate testbed\ncd /testbed\npip install -e .\n"));
        assert_eq!(script::tests_of(&setting.script).trim(), "pytest -rA tests/test_a.py");
        assert_eq!([setting.image, setting.log], ["cart", "parse_log_pytest"]);
    }
    let config = json!({ "test_cmd": ["make", "make check"], "base_image_name": "c", "log_parser": "parse_log_jq" });
    let task = read(json!({ "install_config": config, "image_name": "cart", "FAIL_TO_PASS": ["adds (3 ms)"] }));
    assert_eq!(script::tests_of(&task.environment.script).trim(), "set -e\nmake\nmake check");
    assert_eq!([&task.environment.workdir, &task.fail_to_pass[0]], ["/cart", "adds"]);
}

#[test]
fn tests_in_a_column_that_is_not_read_are_an_error() {
    let problem = |fields| read_beside(Path::new("rows.jsonl"), fields).err().map(|error| error.to_string());
    assert_eq!(
        problem(json!({ "fail_to_pass": "['a']" })).unwrap(),
        "it looks like a row of swe-bench, but has tests in `fail_to_pass`; name that column `FAIL_TO_PASS`"
    );
    assert!(problem(json!({ "FAIL_TO_PASS": ["a"], "P2P": ["b"] })).unwrap().ends_with("`PASS_TO_PASS`"));
    assert!(problem(json!({ "test_command": "x", "FAIL_TO_PASS": ["a"] })).unwrap().ends_with("`F2P`"));
    assert!(
        problem(json!({ "id": "a", "statement": "b", "FAIL_TO_PASS": ["a"] })).unwrap().ends_with("`fail_to_pass`")
    );
    assert_eq!(problem(json!({ "F2P": "[]", "FAIL_TO_FAIL": ["a"] })), None);
    assert!(read(json!({ "FAIL_TO_PASS": ["a"] })).why_no_own_command().contains("SWE-bench/SWE-bench_Verified"));
}

#[test]
fn a_project_or_a_command_chooses_the_format() {
    let names = |fields| formats_of(&read(fields)).into_iter().map(|format| format.name).collect::<Vec<_>>();
    assert_eq!(names(json!({ "repo": "prettier/prettier", "test_command": "yarn jest --json" })), ["jest-json"]);
    assert_eq!(names(json!({ "test_command": "yarn jest" })), ["jest"]);
    assert_eq!(names(json!({ "eval_script": script::marked("pip install pytest", "go test") })), ["go"]);
    assert_eq!(names(json!({ "log_parser": "parse_log_jekyll" })), ["cucumber", "minitest"]);
}

#[test]
fn a_failing_exit_code_needs_a_cause() {
    let doubt = |formats: &[LogFormat], log: &str| Statuses::of_run(formats, log, &[], Ending::Exit(1)).1;
    let (pytest, passed) = (named("pytest"), "PASSED t.py::a\n= 1 passed in 1s =\n");
    assert_eq!(doubt(&pytest, passed), Some(Breakdown::Contradiction));
    assert_eq!(doubt(&pytest, &format!("ERROR other.py - ImportError\n{passed}")), None);
    assert_eq!(doubt(&pytest, "FAILED t.py::a\n"), Some(Breakdown::Crash));

    let guessed = formats_of(&read(json!({ "test_command": "./run", "F2P": ["TestA"] })));
    assert_eq!(doubt(&guessed, "✓ a stray mark\n--- FAIL: TestA (0s)\nFAIL\tshop\n"), None);
    assert_eq!(doubt(&guessed, "--- FAIL: TestA (0s)\n"), Some(Breakdown::Crash));
}

/// `only` is `OWNER.FUNCTION`, or empty for the whole file.
fn narrowed(log: &str, command: &str, path: &str, only: &str) -> String {
    let (owner, function) = only.rsplit_once('.').unwrap_or(("", only));
    let file: TestFile = serde_json::from_value(json!({
        "path": path, "package": "shop", "type": "Cart", "defined": ["TestAdds", "TestPays", "helper"], "names": [],
        "are_changed": false, "only": { "function": function, "owner": owner, "names": [] },
    }))
    .unwrap();
    let file = if only.is_empty() { file } else { file.with_one_test().unwrap() };
    let (text, formats) = (script::marked("conda activate testbed", command), named(log));
    assert!(script::narrowed(&text, "", &formats, &[]).unwrap().is_some(), "{command}");
    let narrowed = script::narrowed(&text, "", &formats, &[file]).unwrap().unwrap();
    assert!(narrowed.script.contains("conda activate testbed\n"));
    narrowed.command.split_whitespace().collect::<Vec<_>>().join(" ")
}

#[test]
fn commands_are_narrowed_to_a_file_or_to_one_test() {
    let django = "./tests/runtests.py --verbosity 2 --settings=lite --parallel 1";
    for (log, command, path, only, expected) in [
        ("pytest", "pytest -rA a.py", "t/b.py", "Cart.test_x", "pytest -p no:pretty -rA t/b.py::Cart::test_x -rA"),
        ("pytest", "tox -epy39 -v -- t/roots/ a.py", "t/b.py", "", "tox -epy39 -v -- -p no:pretty -rA t/b.py"),
        ("django", &format!("{django} a.b c"), "tests/x/tests.py", "", &format!("{django} -v 2 x.tests")),
        ("django", django, "tests/x/tests.py", "Cart.test_x", &format!("{django} -v 2 x.tests.Cart.test_x")),
        ("django", "python -m unittest discover -v", "tests/a.py", "", "python -m unittest -v tests.a"),
        ("sympy", "bin/test -C --verbose b.py", "b.py", "", "bin/test -C --verbose b.py"),
        ("sympy", "A='b' bin/test -C --verbose a.py", "b.py", "test_x", "A='b' bin/test -C --verbose b.py -k test_x"),
        (
            "go",
            r#"(go test -v ./a -run "(A|B)") | cat"#,
            "b/c_test.go",
            "",
            "(go test -v -count=1 -run '^(TestAdds|TestPays)$' ./b ) | cat",
        ),
        ("go", "go test -tags x ./...", "c_test.go", "TestPays", "go test -tags x -v -count=1 -run '^(TestPays)$' ./"),
        (
            "jest",
            r#"(yarn jest parser -t "a b" --ci) | cat"#,
            "c.js",
            "",
            "(yarn jest --verbose --runTestsByPath ./c.js --ci) | cat",
        ),
        ("jest", "yarn test a.test.ts", "c.js", "", "yarn test --verbose --runTestsByPath ./c.js"),
        ("jest", "npm test -- --ci a.test.js", "c.js", "", "npm test -- --verbose --runTestsByPath ./c.js --ci"),
        (
            "vitest",
            "pnpm run test a.ts --no-watch --reporter=verbose",
            "c.ts",
            "",
            "pnpm run test c.ts --reporter=verbose --no-watch",
        ),
        ("gradle", "./gradlew test --tests Old", "C.java", "Cart.adds", "./gradlew test --tests shop.Cart.adds"),
        ("gradle", "./gradlew test --tests Old", "C.java", "Cart.Inner.adds", "./gradlew test --tests shop.Cart"),
    ] {
        assert_eq!(narrowed(log, command, path, only), expected);
    }
    assert!(
        narrowed("maven", "mvn test -Dtest=Old#a", "C.java", "Cart.adds").starts_with("mvn '-Dtest=shop.Cart#adds' ")
    );
    let cargo = narrowed("cargo", "(A=b cargo test --lib --features full old) | cat", "cart/tests/adds.rs", "");
    assert!(cargo.starts_with("(A=b sh -c ") && cargo.contains("./cart/Cargo.toml --features full"), "{cargo}");
}
