//! Rows of published data sets: how they are read, which log formats they get, and how their commands are narrowed.

use std::path::Path;
use std::process::Command;

use serde_json::json;

use crate::sandbox::Ending;
use crate::source::Json;
use crate::spec::Library;
use crate::task::added::Tried;
use crate::task::bench::Ran;
use crate::task::contract::{Contract, Tally};
use crate::task::logs::{LogFormat, Statuses};
use crate::task::strengthen::Addition;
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

/// A row of Pro, with scripts that pass its one test.
fn row_of_pro(folder: &Path, test_patch: &str) -> anyhow::Result<Task> {
    let scripts = folder.join("run_scripts/Shop__cart-1");
    if !scripts.exists() {
        std::fs::create_dir_all(&scripts)?;
        std::fs::write(scripts.join("run_script.sh"), ":")?;
        let results = r#"{"tests": [{"name": "a", "status": "PASSED"}]}"#;
        std::fs::write(scripts.join("parser.py"), format!("import sys\nopen(sys.argv[3], 'w').write('{results}')"))?;
    }
    let fields = json!({
        "fail_to_pass": "['a']", "before_repo_set_cmd": "git clean -fd\ngit checkout 1234567 -- a.js",
        "selected_test_files_to_run": "[]", "dockerhub_tag": "cart", "test_patch": test_patch,
    });
    read_beside(&folder.join("rows.csv"), fields)
}

#[test]
fn a_row_of_pro_never_runs_its_old_tests() {
    let folder = tempfile::tempdir().unwrap();
    let [whole, lacking] = [PATCH, ""].map(|test_patch| row_of_pro(folder.path(), test_patch).unwrap());
    assert_eq!(results_of(&whole, folder.path()), [("a".into(), true)]);
    assert_eq!(results_of(&lacking, folder.path()), []);
    let refusal = |task| crate::export::imported::pack(&library(), task).err().map(|error| error.to_string());
    assert_eq!(refusal(whole), None);
    assert!(refusal(lacking).unwrap().starts_with("it takes its tests from its image's history"));
}

#[test]
fn no_link_leads_out_of_the_scripts_of_pro() {
    for linked in ["run_scripts/Shop__cart-1/run_script.sh", "run_scripts/Shop__cart-1"] {
        let folder = tempfile::tempdir().unwrap();
        row_of_pro(folder.path(), PATCH).unwrap();
        let (link, outside) = (folder.path().join(linked), folder.path().join("outside"));
        std::fs::rename(&link, &outside).unwrap();
        std::os::unix::fs::symlink(outside, link).unwrap();
        let problem = format!("{:#}", row_of_pro(folder.path(), PATCH).err().unwrap());
        assert!(problem.ends_with("run_script.sh: it is not a file inside the folder"), "{problem}");
    }
}

#[test]
fn lists_grow_only_with_the_command_that_runs_them() {
    let strengthened = |task: Task| {
        let (files, fail_to_pass) = (vec![new_file("w.py", &["test_w"])], vec!["test_w".into()]);
        task.with_addition(
            &library(),
            Addition { patch: String::new(), files, fail_to_pass, pass_to_pass: Vec::new() },
            true,
        )
    };
    let pro = row_of_pro(tempfile::tempdir().unwrap().path(), PATCH).unwrap();
    assert_eq!(strengthened(pro).err().unwrap().to_string(), "its own command cannot be told to run more tests");
    let sympy = strengthened(read(json!({ "test_command": "bin/test a.py", "F2P": ["test_a"] }))).unwrap();
    assert!(sympy.environment.script.ends_with("bin/test -C --verbose w.py\n"));
    assert_eq!(sympy.fail_to_pass, ["test_a", "test_w"]);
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

#[test]
fn a_test_cannot_hide_behind_another_of_its_id() {
    for (format, id, pass, unbuilt, end) in [
        ("jest", "adds", "✓ adds\n", "● Test suite failed to run\n", "Tests: 1\n"),
        ("sympy", "test_a", "test_a ok\nok\n", "b.py Failed to import\n", "tests finished: \n"),
        ("go", "TestA", "--- PASS: TestA (0s)\n", "FAIL\tm/b [build failed]\n", "ok  \tm/a\n"),
        ("cargo", "adds", "test adds ... ok\n", "error: could not compile `b`\n", "test result: ok\n"),
    ] {
        let formats = named(format);
        let tally = |other: &str| {
            let ending = Ending::Exit((other == unbuilt).into());
            let (statuses, doubt) = Statuses::of_run(&formats, &[pass, other, end].concat(), &[], ending);
            assert_eq!(doubt, None);
            let mut tally = Tally::default();
            tally.add_run(&statuses.reported, &statuses.namesakes);
            tally
        };
        let contract = Contract::new([&[id.to_owned()], &[]], &tally(unbuilt), &tally(pass));
        assert_eq!(contract.fail_to_pass, [id]);
        assert_eq!(contract.namesakes[id], 2);
        assert_eq!(contract.unmet(&tally(pass)), (vec![], vec![]));
        assert_eq!([unbuilt, ""].map(|other| contract.unmet(&tally(other)).1), [[id], [id]]);
    }
    let twice = "t.py::a PASSED\nPASSED t.py::a\n= 1 passed in 1s =\n";
    assert!(Statuses::of_run(&named("pytest"), twice, &[], Ending::Exit(0)).0.namesakes.is_empty());
}

fn new_file(path: &str, defined: &[&str]) -> TestFile {
    let file =
        json!({ "path": path, "package": "", "type": "T", "defined": defined, "names": [], "are_changed": false });
    serde_json::from_value(file).unwrap()
}

fn tried(format: &str, command: &str, files: &[TestFile], log: &str, ending: Ending) -> Tried {
    let formats = named(format);
    let narrowed = script::narrowed(command, "", &formats, files).unwrap().unwrap();
    let (statuses, breakdown) = Statuses::of_run(&formats, log, &[], ending);
    Tried::of_narrowed(&narrowed, &formats, files, (&Ran { statuses, breakdown, log: log.into() }, ending), None)
}

#[test]
fn a_file_that_does_not_load_is_not_hidden_by_one_that_passes() {
    let files = [new_file("a.py", &["test_a"]), new_file("b.py", &["test_b"])];
    let breakdown = |format, command, log| tried(format, command, &files, log, Ending::Exit(1)).breakdown;
    for (format, command, log) in [
        ("sympy", "bin/test x.py", "test_a ok\nb.py Failed to import\ntests finished: \n"),
        ("go", "go test", "--- PASS: TestA (0s)\nFAIL\tm/b [build failed]\n"),
        ("jest", "jest", "✓ a\n● Test suite failed to run\nTests: 1\n"),
        ("vitest", "vitest", "✓ a\n⎯ Failed Suites 1\nTests 1\n"),
        ("cargo", "cargo test", "test a ... ok\ntest result: ok\nerror: could not compile `b`\n"),
        ("pytest", "pytest", "PASSED a.py::test_a\nERROR b.py\n= 1 passed in 1s =\n"),
        (
            "django",
            "./runtests.py",
            "test_a (a.T) ... ok\nb (unittest.loader._FailedTest) ... ERROR\nRan 2 tests in 1s\n",
        ),
    ] {
        assert_eq!(breakdown(format, command, log), Some(Breakdown::BuildError), "{format}");
    }
    let elsewhere = "PASSED a.py::test_a\nPASSED b.py::test_b\nERROR c.py\n= 2 passed in 1s =\n";
    assert_eq!(breakdown("pytest", "pytest", elsewhere), None);
}

#[test]
fn a_file_of_rust_counts_only_its_own_tests() {
    let ids = ["cart::tests::adds", "cart::tests::adds::case_1", "cart::tests::old", "till::cart::tests::adds", "top"];
    let log = ids.map(|id| format!("test {id} ... ok\n")).concat() + "test result: ok\n";
    let run = |path, defined| tried("cargo", "cargo test", &[new_file(path, &[defined])], &log, Ending::Exit(0));
    let module = run("shop/src/cart/tests.rs", "adds");
    assert!(module.command.contains("cart::tests::"), "{}", module.command);
    assert_eq!(module.all_passed, ids[..2]);
    assert!(run("src/cart/tests.rs", "never_compiled").all_passed.is_empty());
    assert_eq!(run("tests/program.rs", "old").all_passed, ["cart::tests::old", "top"]);
}
