//! The page of a benchmark, in a browser.

use std::os::unix::fs::symlink;

use serde_json::json;

use super::folders::{HOSTILE, evidence, run_folder, write_rows};
use super::{data_in_page, page_of};
use crate::browser::{ENTER, TAB};
use crate::support::{Place, text};

const SECRET: &str = "not for the page";

#[test]
fn a_benchmarks_page_shows_each_case_and_keeps_text_as_text() {
    let place = Place::new();
    place.run("run quickstart --set cases=4 --set depth=1 --set decoys=0 --out out").ok();
    let mut cases = place.rows("out/cases.jsonl");
    let ids = Vec::from_iter(cases.iter().map(|case| text(&case["id"])));
    let test = text(&cases[0]["failure"]["test"]).rsplit("::").next().unwrap().to_owned();
    (cases[0]["witness"]["tests"], cases[0]["bug_type"]) = (json!([HOSTILE]), json!("</style><img src=x>|*"));
    cases[1]["witness"]["tests"] = json!(["=1+1"]);
    let patch = format!("out/{}", text(&cases[0]["patch"]));
    place.write(&patch, format!("{}+{HOSTILE}\n", place.read(&patch)));
    write_rows(&place, "out/cases.jsonl", &cases);

    let page = page_of(&place, "out");
    page.says(&[
        "out: quickstart on example-rust",
        "4 cases of",
        "Cost",
        "$0.00",
        "Funnel",
        "accepted",
        "Cases by bug type",
    ]);
    page.click("How it was run");
    assert!(page.shown("svg text").contains(&"candidates".to_owned()));
    page.click("Files").says(&["Cases by file", &text(&cases[0]["location"]["path"])]);
    page.click("Cases").says(&["4 of 4"]).choose("bug_type", "</style>").says(&["1 of 4"]).click(&ids[0]).reload();
    page.says(&[
        "The bug",
        HOSTILE,
        "The test that fails",
        "#[test]",
        &format!("fn {test}("),
        "How it fails",
        "panicked at",
    ]);
    page.says(&["cargo test", "Gates", "✓", "builds", "The buggy tree builds."]).lacks("witness.tests");
    assert!(page.shown(".added").contains(&format!("+{HOSTILE}")));
    page.click("All fields").says(&["witness.tests", HOSTILE]);
    assert_eq!(page.count("img, link, [src], body script:not([id])"), 1);
    assert_eq!(page.evaluate("performance.getEntriesByType('resource').length"), 0);
    let link = text(&page.evaluate("document.querySelector('.about a').href"));
    assert_eq!(link, format!("file://{}", place.path(&patch).display()));

    // The way back keeps the filter, and puts the keyboard on the case that was open.
    page.reload().click("Overview").click("</style>").click(&ids[0]).press(&[TAB, ENTER]).says(&["1 of 4"]);
    assert_eq!(page.evaluate("document.activeElement.textContent"), ids[0]);
    page.click("Clear the filters").search(&ids[3]).reload().says(&["1 of 4", &ids[3]]);

    assert!(place.read("out/report/cases.csv").contains(",'=1+1,"));
    assert!(place.read("out/report/report.md").contains(r"| &#60;/style&#62;&#60;img src=x&#62;\|\* | 1 |"));
}

#[test]
fn rejections_failures_and_long_lists_can_be_read() {
    let place = Place::new();
    let rejections = json!([{ "gate": "mine", "reason": "it is too plain", "count": 1 }]);
    let errors = json!([{ "item": "candidates[x]", "error": HOSTILE }]);
    run_folder(&place, "out", json!({ "status": "failed", "rejections": rejections, "errors": errors }));
    let noise = "collecting\n".repeat(300);
    let log = format!("{noise}test_add FAILED\nassert 1 == 2\n{noise}15 passed\n");
    let patch = evidence(&place, "out", "cases/a/bug.patch", "new", ("exposed", true), &log);
    let failure = json!({ "test": "test_a.py::test_add", "kind": "AssertionError", "message": "assert 1 == 2" });
    let case = |number| json!({ "id": format!("case-{number}"), "patch": patch, "failure": failure });
    write_rows(&place, "out/cases.jsonl", &Vec::from_iter((1..=205).map(case)));
    let patch = evidence(&place, "out", "rejected/b/bug.patch", "plain", ("mine", false), "its own log");
    let rejected =
        json!({ "id": "b&c=#d", "patch": patch, "gate": "mine", "reason": "it is too plain", "feedback": "one\ntwo" });
    write_rows(&place, "out/rejected.jsonl", &[rejected]);
    place.write("out/library/gates/mine.toml", "description = 'The bug is subtle.'");

    let page = page_of(&place, "out");
    page.says(&[
        "This run did not finish: failed.",
        "What fell short",
        HOSTILE,
        "Count\tGate\tReason",
        "it is too plain",
    ]);
    page.click("mine").click("b&c=#d").reload().says(&[
        "Why the gate “mine” refused it",
        "it is too plain",
        "one\ntwo",
    ]);
    page.says(&["+plain", "its own log", "✓", "builds", "✗", "mine refused", "The bug is subtle."]);
    assert_eq!(page.shown(".removed"), ["--- old"]);
    page.click("Cases").click("Next page").click("Next page").says(&["205 of 205", "case-201", "Page 3 of 3"]);
    page.click("case-205").says(&["shows the failure", "test_add FAILED\nassert 1 == 2"]).lacks("15 passed");
    page.click("Previous").says(&["204 of 205", "case-204"]).click("← Cases").says(&["Page 3 of 3"]);
    page.visit(&place.path("out/report/report.html"), "view=cases&entry=gone").says(&["no such entry: gone"]);
}

#[test]
fn no_row_or_link_brings_a_file_from_outside_into_the_page() {
    let place = Place::new();
    let child = json!({ "spec": "construct", "status": "done", "params": {}, "cases": 1, "results": 0 });
    run_folder(&place, "out", json!({ "children": { "../other": child, "linked": child, ".": child } }));
    run_folder(&place, "other", json!({ "spec": SECRET }));
    write_rows(&place, "other/cases.jsonl", &[json!({ "id": SECRET })]);
    place.write("secret", SECRET).write("secret.json", json!({ "summary": SECRET, "prompt": SECRET }).to_string());
    place.write("secret.toml", format!("description = '{SECRET}'")).write("out/attempts/keep", "");
    place.write("other/gates.json", "[]").write(&format!("other/{SECRET}.patch"), "");
    let gates = json!([{ "name": "../../../secret", "ok": false, "stage": null, "log": "../secret" }]);
    place.write("out/cases/a/gates.json", gates.to_string()).write("out/library/gates/keep", "");
    for (target, link) in [
        ("other", "linked"),
        ("other/cases.jsonl", "mine.jsonl"),
        ("secret", "cases/a/bug.patch"),
        ("secret", "attempts/a.log"),
        ("secret.json", "attempts/a.conversation.json"),
    ] {
        symlink(place.path(target), place.path(&format!("out/{link}"))).unwrap();
    }
    let cases = [
        json!({ "id": "a", "patch": "cases/a/bug.patch", "transcripts": ["attempts/a.log", "attempts/../../secret.log"] }),
        json!({ "id": "b", "patch": "../secret", "report": "../secret.md" }),
        json!({ "id": "c", "patch": place.path("secret"), "report": place.path("secret.md") }),
    ];
    write_rows(&place, "out/cases.jsonl", &cases);
    place.run("report out").ok();
    let data = data_in_page(&place, "out");
    assert!(data.contains("cases/a/bug.patch is not in the run folder") && !data.contains(SECRET), "{data}");

    symlink(place.path("other/cases.jsonl"), place.path("out/results.jsonl")).unwrap();
    place.run("report out").exits(2).says("results.jsonl is a link that leads out of the run folder");
}
