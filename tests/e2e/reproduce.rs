//! Reproduction tests from issues. The model is a script, so this shows control flow and no result.

use serde_json::{Value, json};

use crate::fail_to_pass::{FIXED_LINE, STOCK, java_task, java_test};
use crate::fare::{self, changed, fixed, lines, patch};
use crate::scripted::{Answer, PRICES, Server, prompt_of, says};
use crate::support::{Place, bare, finish, in_docker, text};

const SANDBOX: &str = "--sandbox bubblewrap";
const LINE: &str = "run reproduce --library lib --set model=local/m --set repeats=1 --out out";
const GOOD: &str = "from fare import fare\n\ndef test_six():\n    assert fare(6) == 0\n";

/// Which question a prompt asks.
fn kind(prompt: &str) -> &'static str {
    let marks = [
        ("<candidate ", "select"),
        ("<test path=", "refine"),
        ("<files>", "files"),
        ("<functions>", "functions"),
        ("picked by name alone", "bodies"),
        ("<packages>", "package"),
        ("<imports>", "imports"),
        ("<folders>", "folder"),
        ("The test is a new file", "write"),
        ("<change>", "label"),
    ];
    marks.into_iter().find(|(mark, _)| prompt.contains(mark)).map_or("rewrite", |it| it.1)
}

fn prompts(server: &Server, wanted: &str) -> Vec<String> {
    server
        .requests()
        .iter()
        .map(|it| prompt_of(it).to_owned())
        .filter(|it| wanted.is_empty() || kind(it) == wanted)
        .collect()
}

fn chosen(names: &[&str]) -> Answer {
    says(json!({ "chosen": names }))
}

fn refined(accepted: bool, code: &str, change: &str, look_up: &[&str]) -> Answer {
    says(json!({ "reason": "", "fails_for_the_issue": accepted, "code": code, "change": change, "look_up": look_up }))
}

fn serve(place: &Place, script: impl Fn(&str) -> Answer + Send + Sync + 'static) -> Server {
    let server = Server::start(move |prompt, _| script(prompt));
    server.provide(place, "openai", PRICES);
    server
}

fn for_java(prompt: &str) -> Answer {
    let class = prompt.split("/Issue").nth(1).and_then(|it| it.split('.').next()).map(|it| format!("Issue{it}"));
    let test = |body| java_test(class.as_deref().unwrap(), body);
    match kind(prompt) {
        "files" => chosen(&["Stock.java", "src/main/java/example/warehouse/Product.java", "Nowhere.java"]),
        "functions" => chosen(&["Stock#take(Product, int)", &format!("{STOCK}::Stock.deliveries")]),
        "bodies" => chosen(&["Stock.take"]),
        "package" => chosen(&["org.invented"]),
        "imports" => chosen(&["org.junit.jupiter.api.Test", "import org.mockito.Mock;"]),
        "folder" => chosen(&["src/test/java/example/warehouse/"]),
        "write" => says(json!({ "code": test("stock.remove(nut);") })),
        _ if prompt.contains("cannot find symbol") => refined(
            false,
            &test("stock.receive(nut, 0);"),
            "Avoided remove.",
            &["example.warehouse.Stock#amountOf", "Basket"],
        ),
        _ if prompt.contains("a delivery cannot be empty") => {
            refined(false, &test("assertTrue(stock.take(nut, 2));"), "Took all.", &[])
        }
        _ => refined(true, "", "", &[]),
    }
}

#[test]
#[ignore = "takes a minute; run by tests/run --full"]
fn a_java_test_is_refined_until_it_fails_for_the_issues_reason() {
    let place = Place::new();
    java_task(&place);
    // With one package and one folder of tests, there would be nothing to ask.
    place.write("last/repo/src/test/java/example/other/OtherTest.java", "package example.other;\nclass OtherTest {}\n");
    let server = serve(&place, for_java);
    place.run(&format!("{LINE} --set tasks=last --set method=e-otter {}", in_docker())).ok();
    let all = prompts(&server, "");
    let order = ["files", "functions", "bodies", "package", "imports", "folder", "write", "refine", "refine", "refine"];
    assert_eq!(all.iter().map(|it| kind(it)).collect::<Vec<_>>(), order);
    assert!(!all.iter().any(|it| [FIXED_LINE, "isEmpty", "LastTest"].iter().any(|secret| it.contains(secret))));
    assert!(
        all[2].contains("deliveryCount") && !all[6].contains("deliveryCount") && all[6].contains("amount >= available")
    );
    assert!(
        all[6].contains("in the package example.warehouse")
            && all[6].contains("import org.junit.jupiter.api.Test;")
            && !all[6].contains("mockito")
    );
    assert!(
        all[8].contains("amounts.get(product)")
            && all[8].contains(&format!("Called by: {STOCK}::Stock.receive"))
            && all[8].contains("nothing named: Basket")
    );
    assert!(all[9].contains("1. Avoided remove.\n2. Took all."));

    let test = place.rows("out/tests.jsonl").remove(0);
    assert!(text(&test["failure"]).contains("#takesAll: org.opentest4j.AssertionFailedError"), "{test}");
    assert!(text(&test["command"]).contains("-Dtest=example.warehouse.Issue") && test["cost"] == 0.1, "{test}");
    assert!(test["notes"].to_string().contains("dropped Nowhere.java"), "{test}");
    let grades: Value = place.rows("out/results.jsonl").iter().map(|it| json!([it["stage"], it["strict"]])).collect();
    assert_eq!(grades, json!([["otter", "fail"], ["e-otter", "pass"]]));
}

/// Only the version with `(plainly)` in it gets a good test. The critic is never content with another.
fn for_python(prompt: &str) -> Answer {
    let is_plain = prompt.contains("(plainly)");
    match kind(prompt) {
        "rewrite" => {
            says(format!("Six is charged. {}", if prompt.contains("new to the project") { "(plainly)" } else { "" }))
        }
        "files" => chosen(&["fare.py"]),
        "functions" => chosen(&["fare.py::fare", "fare.py::zones"]),
        "bodies" => chosen(&["fare.py::fare"]),
        "folder" => chosen(&["tests"]),
        "write" => says(json!({ "code": if is_plain { GOOD.to_owned() } else { GOOD.replace("== 0", "== 300") } })),
        "refine" => refined(true, "", "", &[]),
        "select" => says(json!({ "comparison": "", "number": 3 })),
        "label" => says(json!({ "reason": "", "kind": "bug", "alignment": "aligned" })),
        _ => chosen(&[]),
    }
}

#[test]
fn the_calls_are_the_papers_and_none_is_made_twice() {
    let place = Place::new();
    // With one package and one folder of tests, there would be nothing to ask.
    place.write("fare/city/stops.py", "def stops():\n    return []\n");
    place.write("fare/tests/city/test_stops.py", "def test_it():\n    pass\n");
    place.write("tasks.jsonl", lines(&[fare::with_image(&place, fare::row(&place))]));
    let server = serve(&place, for_python);
    let run = |sets: &str| place.run(&format!("{LINE} --set tasks=tasks.jsonl --sandbox docker {sets}")).ok();
    run("--set method=otter");
    assert_eq!(prompts(&server, "").len(), 7);
    // A test that passes is never accepted, whatever the critic says.
    run("--set method=e-otter");
    assert_eq!(prompts(&server, "").len(), 7 + 10);
    run("").says("Any of the versions");
    let calls = 6 * 7 + (5 * 10 + 1) + 5 + 1;
    assert_eq!(
        [prompts(&server, "").len(), prompts(&server, "rewrite").len(), prompts(&server, "select").len()],
        [calls, 5, 1]
    );
    assert!(!prompts(&server, "").iter().any(|it| it.contains("<= 6") || it.contains("rides_free")));
    let output = place.json("out/run.json")["output"].clone();
    assert_eq!(
        output["stages"].as_array().unwrap().iter().map(|it| it["percent"].clone()).collect::<Value>(),
        json!([0.0, 0.0, 100.0])
    );
    assert_eq!(
        output["cost"],
        json!([{ "instances": 1, "calls_each": 99.0, "dollars_each": 0.99, "unusable_answers": 0 }])
    );
    assert_eq!(place.rows("out/tests.jsonl")[0]["version"], "simple");
    place.run("run fail-to-pass --set tasks=tasks.jsonl --set predictions=out/predictions.json --set repeats=1 --sandbox docker --out again").ok();
    assert_eq!(place.rows("again/results.jsonl")[0]["strict"], "pass");
    assert_eq!(place.rows("again/issues.jsonl")[0]["issue"], place.rows("out/tests.jsonl")[0]["issue"]);

    place.write("lib/prompts/issue-terse.j2", "Say this in a line, for someone new to the project: {{ issue }}");
    run("--set versions=default,standard,simple,dropCode,initTest,initPatch,terse --set categories=true");
    assert_eq!(prompts(&server, "").len(), calls + (1 + 7 + 1) + 1 + 1);
    assert_eq!(place.json("out/run.json")["output"]["model_labelled_categories"][0]["fail_to_pass"], 1);
    place
        .run(&format!("{LINE} --set tasks=tasks.jsonl --sandbox docker --set versions=default,simpel"))
        .exits(2)
        .says("issue-simple");
}

#[test]
fn a_test_cannot_read_the_fix_out_of_the_images_history_and_hints_are_marked() {
    let place = Place::new();
    let row = fare::row(&place);
    let fix = patch(
        &place,
        &[("fare.py", &format!("{}\n\ndef is_free(age: int) -> bool:\n    return not fare(age)\n", fixed()))],
    );
    place.write("tasks.jsonl", lines(&[fare::with_image(&place, changed(&row, json!({ "patch": fix })))]));
    let spy = "import os\ndef test_it():\n    print(os.popen('git log --all --patch').read())\n    assert False\n";
    let server = serve(
        &place,
        move |prompt| if kind(prompt) == "write" { says(json!({ "code": spy })) } else { for_python(prompt) },
    );
    let line = format!("{LINE} --set tasks=tasks.jsonl --set method=e-otter --sandbox docker");
    place.run(&format!("{line} --set hints_from_fix=true")).ok().says("had hints: from the fix");
    assert_eq!(prompts(&server, "folder"), [""; 0], "a lone folder needs no call");
    let seen = prompts(&server, "refine").remove(0);
    assert!(seen.contains("Author: agent") && seen.contains("`def is_free(age: int) -> bool:`, in fare.py"), "{seen}");
    assert!(!seen.contains("<= 6") && !seen.contains("not fare(age)"));
    assert!(
        place
            .rows("out/results.jsonl")
            .iter()
            .chain(&place.rows("out/tests.jsonl"))
            .all(|it| it["hints"] == "from the fix")
    );
    assert!(text(&place.json("out/predictions.json")[0]["model_name_or_path"]).ends_with("with hints from the fix"));
}

#[test]
fn a_developer_gets_a_patch_its_command_and_its_failure_from_a_model_with_a_small_context() {
    let place = Place::new();
    fare::row(&place);
    (0..400).for_each(|it| _ = place.write(&format!("fare/parts/unrelated_module_{it}.py"), ""));
    place.write("issue.txt", "\u{feff}The fare of a child of six\r\nis {{ wrong }} (plainly).\r\n");
    let too_long = || Answer::Error(400, "", "This model's maximum context length is 999 tokens".into());
    let server = serve(&place, move |prompt| if prompt.len() > 5000 { too_long() } else { for_python(prompt) });
    let line = format!("{LINE} --set subject=fare --set issue=issue.txt --set method=e-otter {SANDBOX}");
    place.run(&line).ok().says("items did not fit").says("assert 300 == 0");
    let listed = prompts(&server, "files").pop().unwrap();
    assert!(
        listed.contains("\nfare.py\n") && listed.contains("more did not fit") && listed.contains("six\nis {{ wrong }}")
    );

    let issue = "The fare of a child of six\nis {{ wrong }} (plainly).";
    let shown =
        ["the test fails", "The issue", issue, "The written test", "+def test_six", "assert 300 == 0", "pytest"];
    crate::report::page_of(&place, "out").says(&shown);

    let output = place.json("out/run.json")["output"].clone();
    fare::git(&place, &format!("apply {}", place.path("out").join(text(&output["patch"])).display()));
    let run = || {
        let mut docker = bare("docker");
        docker.env("DOCKER_HOST", crate::support::docker_host()).args([
            "run",
            "--rm",
            "--network=none",
            "-w",
            "/fare",
            "-v",
        ]);
        finish(docker.args([
            &format!("{}:/fare:ro", place.path("fare").display()),
            &crate::support::image(),
            "sh",
            "-c",
            &text(&output["command"]),
        ]))
    };
    run().exits(1);
    place.write("fare/fare.py", fixed());
    run().ok();
}

#[test]
fn unusable_answers_are_reported_and_wrong_inputs_are_refused() {
    let place = Place::new();
    fare::row(&place);
    let server = serve(&place, |prompt| if kind(prompt) == "files" { Answer::Truncated } else { says("No idea.") });
    let run = |sets: &str| place.run(&format!("{LINE} --set method=e-otter {SANDBOX} {sets}"));
    run("--set subject=fare").exits(2).says("--set issue=FILE");
    run("--set subject=fare --set issue=issue.txt").exits(2).says("issue.txt cannot be read");
    assert!(server.requests().is_empty());
    place.write("issue.txt", "Six is charged.");
    let ran = run("--set subject=fare --set issue=issue.txt").exits(1).says("the model gave no usable test");
    ran.says("choose-files: the answer is unusable (truncated)")
        .says("write-reproduction: the answer is unusable (invalid)");
}

#[test]
fn a_case_becomes_a_task_whose_issue_and_tests_give_nothing_away() {
    let place = Place::new();
    place.run(&format!("run construct --set subject=example-python --set cases=1 --set bug_types=division-by-zero --out bench {SANDBOX}")).ok();
    let case = place.rows("bench/cases.jsonl").remove(0);
    // The test calls the faulty function itself, so only its file is a secret.
    let issue = format!("`{}` crashes when there is nothing.", text(&case["location"]["function"]));
    let (leak, mended) = (format!("{issue} See {}.", text(&case["location"]["path"])), issue.clone());
    let server = serve(&place, move |prompt| says(if prompt.contains("gave too much away") { &mended } else { &leak }));
    place
        .run(&format!("run write-issues --library lib --set model=local/m --set benchmark=bench --out fresh {SANDBOX}"))
        .ok();
    let task = place.rows("fresh/tasks.jsonl").remove(0);
    assert_eq!((server.requests().len(), &task["statement"]), (2, &json!(issue)));
    let asked = prompts(&server, "").remove(0);
    for expected in ["`example-python`", "raises `ZeroDivisionError`", "<line>\nassert ", "<fixture>\nimport pytest"] {
        assert!(asked.contains(expected), "expected `{expected}` in:\n{asked}");
    }
    let witness = text(&case["witness"]["files"][0]);
    assert!(text(&task["setup_patch"]).contains(&format!("--- a/{witness}\n+++ /dev/null")));
    place.run(&format!("run fail-to-pass --set tasks=fresh --set repeats=1 --out graded {SANDBOX}")).ok();
    assert_eq!(place.rows("graded/results.jsonl")[0]["strict"], "pass");
    place.run(&format!("{LINE} --set tasks=bench --set method=otter {SANDBOX}")).exits(1);
    assert!(text(&place.rows("out/results.jsonl")[0]["reason"]).contains("write-issues"));
}
