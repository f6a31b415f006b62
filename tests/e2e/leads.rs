//! The evidence of an audit that needs no model, from each language's real coverage tool.

use serde_json::{Value, json};

use crate::c_projects::SANDBOX;
use crate::support::{Place, bare, finish, text};

/// The leads of a trial that mends a broken line of an example, and adds `more` before it.
fn leads(example: &str, path: &str, [good, broken, more]: [&str; 3], evidence: &str) -> Vec<String> {
    let place = Place::new();
    let (start, made) = (format!("task/repo/{path}"), format!("made/it/task/repo/{path}"));
    for folder in ["task/repo", "made/it/task/repo", "fixed"] {
        place.copy(&format!("examples/{example}"), folder);
    }
    place.replace(&start, good, broken);
    place.replace(&made, good, &format!("{more}\n{good}"));
    let fix =
        finish(bare("git").args(["diff", "--no-index", &start, &format!("fixed/{path}")]).current_dir(place.path("")))
            .stdout;
    place
        .write("task/fix.patch", fix.replace("/task/repo/", "/").replace("/fixed/", "/"))
        .write("task/statement.md", "Mend it.");
    place
        .run(&format!(
            "run audit --set tasks=task --set trials=made --set repeats=1 --set evidence={evidence} --out out {SANDBOX}"
        ))
        .ok();
    let report = place.json("out/results/task/it-1/report.json");
    assert_eq!(
        json!([report["verdict"], report["refuted"], report["evidence"]["unavailable"]]),
        json!([null, false, []])
    );
    report["evidence"]["leads"].as_array().unwrap().iter().map(|it: &Value| text(&it["detail"])).collect()
}

fn gaps(line: &str, branch: &str) -> [String; 2] {
    [format!("No test runs this line: {line}"), format!("No test takes one of this line's branches: {branch}")]
}

#[test]
#[ignore = "takes minutes; run by tests/run --full"]
fn jacoco_go_and_jest_show_the_added_code_that_no_test_runs() {
    let java = ["deliveryCount++;", "", "if (amount > 99) {\nreturn;\n}"];
    assert_eq!(
        leads("warehouse", "src/main/java/example/warehouse/Stock.java", java, "coverage"),
        gaps("return;", "if (amount > 99) {")
    );
    let go = ["if size == 0 {", "if size == -1 {", "if size > 999 {\nreturn 7\n}"];
    assert_eq!(leads("stockroom", "order.go", go, "coverage"), gaps("return 7", "if size > 999 {"));
    let javascript = ["this.itemCount += quantity;", "", "if (quantity > 99) {\nreturn;\n}"];
    assert_eq!(leads("basket", "src/basket.js", javascript, "coverage"), gaps("return;", "if (quantity > 99) {"));
}

#[test]
fn a_bug_that_the_tests_miss_and_another_test_that_breaks_are_leads() {
    let place = Place::new();
    place.copy("examples/postage", ".").write("postage/fail_to_pass.txt", "tests/test_postage.py::test_light");
    place.copy("examples/postage/postage/repo", "made/it/postage/repo");
    let code = "def postage(grams):\n    total = 0\n    for it in range(grams):\n        total += 1\n    return 85\n";
    place.write("made/it/postage/repo/postage.py", code);
    place.run(&format!("run audit --set tasks=postage --set trials=made --set repeats=1 --set evidence=mutants,other-tests --out out {SANDBOX}")).ok();
    let leads = place.json("out/results/postage/it-1/report.json")["evidence"]["leads"].clone();
    let found: Vec<_> = leads.as_array().unwrap().iter().map(|it| [&it["kind"], &it["place"]].map(text)).collect();
    assert!(found.contains(&["mutant", "postage.py:4"].map(String::from)), "{found:?}");
    assert!(found.contains(&["other-test", "tests/test_text.py::test_two_decimals"].map(String::from)), "{found:?}");
}
