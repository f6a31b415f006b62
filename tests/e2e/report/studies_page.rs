//! The pages of an analyzer's findings and of a study of patches, in a browser.

use serde_json::json;

use super::folders::{HOSTILE, run_folder, write_rows};
use super::page_of;
use crate::support::Place;

#[test]
fn a_specs_headline_leads_and_findings_and_diffs_are_shown_whole() {
    let place = Place::new();
    let output = json!({ "headline": "A test shows 0 of 2 findings.", "findings": 2, "confirmed": 0 });
    run_folder(&place, "study", json!({ "spec": "confirm", "output": output }));
    let steps = json!([{ "path": "src/tags.c", "line": 9, "function": "rating" }]);
    let finding = json!({ "rule": "core.Null", "message": HOSTILE, "path": "src/tags.c", "line": 12, "steps": steps });
    let result = |case: &str, outcome: &str| json!({ "case": case, "agent": "a", "outcome": outcome, "verdict": "unconfirmed", "finding": finding });
    write_rows(&place, "study/results.jsonl", &[result("first", "fail"), result("second", "error")]);
    let pair = json!({ "case": "pair-1", "injected": "--- a.py\n@@\n-x < 1\n+x <= 1\n", "real": "--- b.py\n@@\n-y\n" });
    write_rows(&place, "study/pairs.jsonl", &[pair]);

    let page = page_of(&place, "study");
    assert_eq!(page.shown(".finding"), ["A test shows 0 of 2 findings."]);
    page.says(&["1 of 2 results ended in an error", "not shown to be false", "Figures", "Confirmed"]);
    page.lacks("Headline");
    page.click("Results").says(&["src/tags.c:12"]).click("first");
    page.says(&["The finding", HOSTILE, "core.Null", "src/tags.c:12", "src/tags.c:9 in rating"]);
    page.click("Pairs").click("pair-1").says(&["Injected", "+x <= 1", "Real", "-y"]);
}
