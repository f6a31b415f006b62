//! The pages of scores and of an experiment, in a browser.

use serde_json::{Value, json};

use super::folders::{HOSTILE, evidence, run_folder, write_rows};
use super::page_of;
use crate::support::Place;

/// `strong` fails only case 7, with a copy of the answer at hand in case 0. `weak` passes case 0 once, and errs on case 7.
fn result(place: &Place, run: &str, agent: &str, case: usize, rollout: usize) -> Value {
    let outcome = match (agent, case, rollout) {
        ("strong", 0..7, _) | ("weak", 0, 1) => "pass",
        ("weak", 7, _) => "error",
        _ => "fail",
    };
    let mut row = json!({
        "case": format!("case-{case}"), "agent": agent, "rollout": rollout, "outcome": outcome,
        "rung": if case < 4 { "single" } else { "feature" }, "difficulty": { "fix_lines": case + 1 },
        "location": { "path": format!("src/{}.py", case / 4) }, "reference_exposed": agent == "strong" && case == 0,
    });
    if outcome == "error" {
        row["reason"] = json!("the provider is down");
        return row;
    }
    let (patch, gate) =
        (format!("results/{case}/{agent}-{rollout}/trial.patch"), ("required-tests-pass", outcome == "pass"));
    row["patch"] = json!(evidence(place, run, &patch, &format!("by {agent}"), gate, "FAILED test_add"));
    row["transcripts"] = json!([format!("attempts/{agent}.log")]);
    if outcome == "fail" {
        (row["gate"], row["reason"]) = (json!(gate.0), json!("tests fail"));
    }
    row
}

fn scores(place: &Place, run: &str) {
    let crossed = json!([{ "agent": "strong", "10": 50.0, "2": 100.0, "reference_exposed": 1 }]);
    run_folder(place, run, json!({ "spec": "solve", "output": { "by_depth": crossed } }));
    let mut rows = Vec::new();
    for case in 0..8 {
        let tries = [("weak", 1), ("weak", 2), ("strong", 1), ("strong", 2)];
        rows.extend(tries.map(|(agent, rollout)| result(place, run, agent, case, rollout)));
    }
    write_rows(place, &format!("{run}/results.jsonl"), &rows);
    let call = json!({ "id": "1", "name": "bash", "arguments": { "command": "cat a.py\nls" } });
    let generated = json!({ "call": 1, "status": "ok", "usage": null, "slip": "two calls at once" });
    let turns = json!([
        { "role": "system", "text": "Be brief." },
        { "role": "user", "text": "Fix the sum." },
        { "role": "assistant", "text": HOSTILE, "tool_calls": [call], "generated": generated },
        { "role": "tool", "call_id": "1", "text": "def add(): pass" },
    ]);
    let threads = json!([{ "tools": [], "turns": turns }]);
    let conversation =
        json!({ "format": 1, "agent": "a", "version": "1", "model": "m", "tools": [], "threads": threads });
    place.write(&format!("{run}/attempts/weak.conversation.json"), conversation.to_string());
    let record = json!({ "prompt": "Mend the sum.", "ending": "out-of-time", "seconds": 9.0 });
    place.write(&format!("{run}/attempts/strong.json"), record.to_string());
    place.write(&format!("{run}/attempts/strong.log"), "thinking").write(&format!("{run}/attempts/weak.log"), "");
}

#[test]
fn scores_are_ranked_broken_down_and_traced_to_each_conversation() {
    let place = Place::new();
    scores(&place, "solved");
    let page = page_of(&place, "solved");
    page.says(&["solved: solve", "strong has the highest pass rate, 87.5%, and weak is next with 7.1%."]);
    page.says(&["+92.9 points", "2 of 32 results ended in an error", "For 2 results, a copy of the correct code"]);
    page.says(&[
        "Leaderboard",
        "1. strong",
        "87.5% 52.9% to 97.8% ⚠ 2 reference exposed",
        "2. weak",
        "and 2 in error",
        "100%",
    ]);
    page.says(&["strong against weak", "Better on 7 and worse on 0 of 7 cases", "weak · pass@2", "14.3%"]);
    page.says(&["Pass rate by rung", "single", "100.0% 8 of 8", "⚠ 2", "12.5% 1 of 8", "feature", "75.0% 6 of 8"]);
    page.says(&["By depth", "agent\t10\t2", "strong ⚠ 1 reference exposed", "reference exposed: A copy"]);
    page.click("fix lines").reload().says(&["Pass rate by fix lines", "1 to 2", "7 to 8", "50.0% 2 of 4"]);
    page.click("50.0%").says(&["4 of 32", "case-6 · strong · rollout 1"]);
    page.click("Files").says(&["File\tCases\tstrong\tweak", "src/1.py\t4\t6 of 8", "0 of 6"]);

    page.click("Results").click("Only cases with both").says(&["28 of 32"]).choose("outcome", "fail");
    page.click("case-1 · weak · rollout 2").says(&["✗ fail", "tests fail", "+by weak", "FAILED test_add", "refused"]);
    page.says(&[
        "Fix the sum.",
        "Model, call 1",
        "two calls at once",
        HOSTILE,
        "Calls bash",
        "cat a.py\nls",
        "def add()",
    ]);
    page.lacks("Be brief.").click("System prompt").says(&["Be brief."]);
    page.choose("beside", "strong · rollout 1").reload();
    page.says(&["+by weak", "✓ pass", "+by strong", "ran out of time", "Mend the sum.", "thinking"]);
    let tops = "new Set([...document.querySelectorAll('article')].map(side => side.offsetTop)).size";
    assert_eq!(page.resize(1280).evaluate(tops), 1);
    page.click("Results")
        .choose("outcome", "error")
        .click("case-7")
        .says(&["Why there is no verdict", "provider is down"]);

    let file = place.path("solved/report/report.html");
    for view in ["", "view=results", "view=/files", "view=results&entry=case-0&beside=strong · rollout 1"] {
        page.resize(375).visit(&file, view);
        assert_eq!(page.count("img"), 0);
    }
    let markdown = place.read("solved/report/report.md");
    assert!(
        markdown.contains("**Warning:** For 2 results")
            && markdown.contains("| strong · feature | 6 | 8 | 0 | 75.0% |")
    );
}

#[test]
fn an_experiment_is_one_page_with_its_child_runs() {
    let place = Place::new();
    let child = json!({ "spec": "any", "status": "done", "params": {}, "cases": 0, "results": 0 });
    let children = json!({ "bugs": child, "damaged": child, "gone": child, "one": child, "scores/a": child });
    run_folder(
        &place,
        "out",
        json!({ "spec": "sweep", "children": children, "output": [{ "depth": 1, "passed": 7 }] }),
    );
    scores(&place, "out/scores/a");
    run_folder(&place, "out/bugs", json!({}));
    let patch = evidence(&place, "out/bugs", "cases/a/bug.patch", "the bug", ("exposed", true), "");
    write_rows(&place, "out/bugs/cases.jsonl", &[json!({ "id": "case-3", "patch": patch })]);
    run_folder(&place, "out/damaged", json!({}));
    place.write("out/damaged/cases.jsonl", "{");
    run_folder(&place, "out/one", json!({ "spec": "reproduce" }));
    write_rows(&place, "out/one/results.jsonl", &[json!({ "case": "a", "agent": "only", "outcome": "pass" })]);
    write_rows(&place, "out/one/tests.jsonl", &[json!({ "case": "a", "issue": HOSTILE })]);

    let page = page_of(&place, "out");
    page.says(&["out: sweep", "5 child runs", "depth\tpassed", "bugs: construct", "damaged", "cannot be read"]);
    page.says(&["gone", "It is not in the run folder.", "scores/a: solve", "1. strong", "87.5%"]);
    // Even one case has an interval.
    page.click("one: reproduce").says(&["100.0% 20.7% to 100.0%", "The issue", HOSTILE]).click("← out: sweep");
    page.click("Results (32)").click("case-3").reload().says(&["scores/a: solve", "+by weak"]);
    page.click("The case in bugs").says(&["bugs: construct", "+the bug"]);
    let link = page.evaluate("document.querySelector('.about a').href");
    assert_eq!(link, format!("file://{}", place.path("out/bugs/cases/a/bug.patch").display()));

    std::fs::remove_dir_all(place.path("out/one")).unwrap();
    place.run("report out").ok();
    page.visit(&place.path("out/report/report.html"), "");
    assert!(page.shown(".finding")[0].starts_with("strong has the highest pass rate"));
    page.says(&["Some results of scores/a are reference_exposed", "depth\tpassed"]);
}
