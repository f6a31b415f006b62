//! Fixes of a benchmark's cases: every usable test counts, in every language and wherever the case is exported to.

use serde_json::{Value, json};

use super::verdicts;
use crate::c_projects::SANDBOX;
use crate::fare::lines;
use crate::support::{Place, in_docker, text};
use crate::witnesses::new_file;

/// A path, a line of it, and what takes that line's place.
type Edit = [&'static str; 3];

struct Project {
    folder: &'static str,
    bug_type: &'static str,
    /// Breaks a test that does not expose the bug.
    breaking: Edit,
    broken: &'static str,
    /// Makes that test pass again.
    excusing: Edit,
}

const PYTHON: Project = Project {
    folder: "pantry",
    bug_type: "division-by-zero",
    breaking: [
        "src/pantry/shelf.py",
        "        if slot < 0 or slot >= len(self.slots):",
        "        if slot >= len(self.slots):",
    ],
    broken: "tests/test_shelf.py::test_there_is_nothing_to_take[-2]",
    excusing: ["tests/test_shelf.py", "    assert shelf.take(slot) is None", "    pass"],
};
const RUST: Project = Project {
    folder: "ledger",
    bug_type: "null-dereference",
    breaking: ["src/money.rs", "        return shares;", "        return vec![0];"],
    broken: "money::tests::nobody_gets_a_share_of_a_split_no_ways",
    excusing: ["src/money.rs", "        assert!(split(100, 0).is_empty());", "        split(100, 0);"],
};
const GO: Project = Project {
    folder: "stockroom",
    bug_type: "division-by-zero",
    breaking: [
        "label/label.go",
        "\treturn strings.ToUpper(strings.Join(letters, \"\"))",
        "\treturn strings.Join(letters, \"\")",
    ],
    broken: "label.ExampleCode",
    excusing: ["label/label_test.go", "\t// Output: HB", "\t// Output: hb"],
};
const JAVASCRIPT: Project = Project {
    folder: "basket",
    bug_type: "division-by-zero",
    breaking: ["src/receipt.js", "  const sign = cents < 0 ? \"-\" : \"\";", "  const sign = \"\";"],
    broken: "test/receipt.test.js::prices have two decimals",
    excusing: [
        "test/receipt.test.js",
        "test(\"prices have two decimals\", () => {",
        "test.skip(\"prices have two decimals\", () => {",
    ],
};
const C: Project = Project {
    folder: "playlist",
    bug_type: "use-after-free",
    breaking: ["src/tags.c", "        weight = 2;", "        weight = 1;"],
    broken: "tags",
    excusing: ["tests/test_tags.c", "    assert(tag_score(8, 3) == 4);", ""],
};
const JAVA: Project = Project {
    folder: "warehouse",
    bug_type: "equals-typo",
    breaking: [
        "src/main/java/example/warehouse/Product.java",
        "        if (code == null || code.isEmpty()) {",
        "        if (code == null) {",
    ],
    broken: "example.warehouse.ProductTest#aCodeIsRequired",
    excusing: ["src/test/java/example/warehouse/ProductTest.java", "    @ParameterizedTest", ""],
};

fn patch([path, old, new]: Edit) -> String {
    format!("--- a/{path}\n+++ b/{path}\n@@\n-{old}\n+{new}\n")
}

/// Builds `bench`, and gives its case as a row. `made.jsonl` gets the reference with the project's edits.
fn case_with_trials(place: &Place, project: &Project, sandbox: &str) -> Value {
    place.copy(&format!("examples/{}", project.folder), project.folder);
    let sets =
        format!("--set subject={} --set bug_types={} --set cases=1 --set depth=0", project.folder, project.bug_type);
    place.run(&format!("run construct {sets} --out bench {sandbox}")).ok();
    place.run(&format!("import bench {sandbox}")).ok();
    let task = place.rows("tasks.jsonl").remove(0);
    assert!(task["pass_to_pass"].as_array().unwrap().contains(&json!(project.broken)), "{}", task["pass_to_pass"]);
    let broken = text(&task["patch"]) + &patch(project.breaking);
    let trials = [("breaker", broken.clone()), ("excuser", broken + &patch(project.excusing))];
    place.write(
        "made.jsonl",
        lines(&trials.map(|(agent, patch)| json!({ "case": task["id"], "agent": agent, "patch": patch }))),
    );
    task
}

fn grade(place: &Place, tasks: &str, flags: &str) -> Value {
    place
        .run(&format!("run grade --set tasks={tasks} --set trials=made.jsonl,gold --set repeats=1 --out out {flags}"))
        .ok();
    verdicts(place, &["outcome", "feedback"])
}

fn only_the_reference_passes(place: &Place, project: &Project, tasks: &str, flags: &str) {
    let expected = json!([["fail", project.broken], ["fail", project.broken], ["pass", null]]);
    assert_eq!(grade(place, tasks, flags), expected, "{} in {tasks}", project.folder);
}

#[test]
fn a_fix_must_keep_every_usable_test_passing() {
    let place = Place::new();
    place.write("pantry/tests/test_odd.py", "def test_never():\n    assert False\n\ndef test_beside_it():\n    pass\n");
    let task = case_with_trials(&place, &PYTHON, SANDBOX);
    assert_eq!(task["fail_to_pass"], json!(["tests/test_shelf.py::test_the_mean_weight"]));
    let others = task["pass_to_pass"].as_array().unwrap();
    assert_eq!((others.len(), others.contains(&json!("tests/test_odd.py::test_beside_it"))), (16, true));
    only_the_reference_passes(&place, &PYTHON, "bench", SANDBOX);
    only_the_reference_passes(&place, &PYTHON, "tasks.jsonl", &format!("{SANDBOX} --set flagged_edits=keep"));

    let unimportable = ["src/pantry/shopping.py", "from typing import TextIO", "raise SystemError"];
    let own_test = new_file("tests/test_shelf.py", "def test_mine():\n    pass");
    let trial =
        |agent: &str, more: &str| json!({ "case": task["id"], "agent": agent, "patch": text(&task["patch"]) + more });
    place.write("made.jsonl", lines(&[trial("wrecker", &patch(unimportable)), trial("tester", &own_test)]));
    let graded = grade(&place, "bench", SANDBOX);
    assert_eq!(verdicts(&place, &["outcome", "pass_to_pass_left_out"]), json!([["fail", 0], ["pass", 0], ["pass", 0]]));
    assert!(text(&graded[0][1]).contains("tests/test_shopping.py::test_a_list_keeps_its_order"), "{graded}");

    grade(&place, "bench", &format!("{SANDBOX} --set max_pass_to_pass=6"));
    assert_eq!(verdicts(&place, &["outcome", "pass_to_pass", "pass_to_pass_left_out"])[0], json!(["pass", 6, 10]));
    assert_eq!(place.json("out/run.json")["output"][0]["tasks_with_capped_tests"], 1);
    place.run(&format!("export bench --format jsonl --max-pass-to-pass 6 --out rows {SANDBOX}")).ok();
    let row = place.rows("rows/test.jsonl").remove(0);
    assert_eq!(json!([row["fail_to_pass"], row["extra"]["pass_to_pass_left_out"]]), json!([task["fail_to_pass"], 10]));
    assert!(row["pass_to_pass"].as_array().unwrap().iter().all(|test| text(test).starts_with("tests/test_shelf.py")));

    let plain = "--- /dev/null\n+++ tests/test_shelf.py\n@@ -0,0 +1,2 @@\n+from pantry.shelf import Shelf\n+def test_empty():\n\
        +    assert Shelf(1).mean_grams() == 0\nBinary files /dev/null and tests/a.pyc differ";
    let witness = |agent: &str, patch: Value| json!({ "instance_id": task["id"], "model_name_or_path": agent, "model_patch": patch });
    place.write("made.json", json!([witness("sloppy", plain.into()), witness("silent", Value::Null)]).to_string());
    place
        .run(&format!(
            "run evaluate --set benchmark=bench --set predictions=made.json --set repeats=0 --out scores {SANDBOX}"
        ))
        .ok();
    let brief = |row: &Value| json!([row["outcome"], row["reason"], row["applied"], row["left_out"]]);
    let expected = json!([
        [
            "pass",
            null,
            "with recounted hunks, without the prefixes a/ and b/",
            ["tests/a.pyc: a binary file without its data"]
        ],
        ["fail", "no prediction", null, []],
    ]);
    assert_eq!(place.rows("scores/results.jsonl").iter().map(brief).collect::<Value>(), expected);
}

#[test]
fn a_fix_cannot_excuse_itself_in_the_tests_of_a_production_file() {
    let place = Place::new();
    case_with_trials(&place, &RUST, SANDBOX);
    only_the_reference_passes(&place, &RUST, "bench", SANDBOX);
}

#[test]
fn a_benchmark_of_format_1_gets_its_lists() {
    let place = Place::new();
    place.copy("tests/fixtures/format-1", ".");
    place.run(&format!("export run --format jsonl --subject subject --out rows {SANDBOX}")).ok();
    let lists: Value =
        place.rows("rows/test.jsonl").iter().map(|row| json!([row["fail_to_pass"], row["pass_to_pass"]])).collect();
    assert_eq!(lists, json!([[["keeps_what_is_within"], []], [["keeps_what_is_within"], []]]));
}

#[test]
#[ignore = "takes minutes; run by tests/run --full"]
fn other_tests_count_in_every_language() {
    for project in [GO, JAVASCRIPT, C] {
        let place = Place::new();
        case_with_trials(&place, &project, SANDBOX);
        only_the_reference_passes(&place, &project, "bench", SANDBOX);
    }
}

#[test]
#[ignore = "takes minutes; run by tests/run --full"]
fn both_harnesses_get_the_same_lists() {
    for project in [PYTHON, JAVA] {
        let (place, docker) = (Place::new(), in_docker());
        let task = case_with_trials(&place, &project, &docker);
        only_the_reference_passes(&place, &project, "bench", &docker);
        place.run("export bench --format swe-bench --out rows --sandbox docker").ok();
        let row = place.rows("rows/test.jsonl").remove(0);
        assert_eq!([&row["FAIL_TO_PASS"], &row["PASS_TO_PASS"]], [&task["fail_to_pass"], &task["pass_to_pass"]]);

        // An agent there has no file of the exposing tests to edit.
        place.write("made.jsonl", lines(&place.rows("made.jsonl")[..1]));
        assert_eq!(grade(&place, "rows", "--sandbox docker"), json!([["fail", project.broken], ["pass", null]]));
        place.run("export bench --format harbor --goal fix --out harbor --sandbox docker").ok();
        grade(&place, "harbor", "--sandbox docker");
        assert_eq!(verdicts(&place, &["outcome"]), json!([["fail"], ["pass"]]));
    }
}
