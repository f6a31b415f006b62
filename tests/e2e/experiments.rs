//! The experiments in `examples/`, with the control agents.

use serde_json::json;

use crate::support::{Place, checkout, text};

/// Runs an example, and again from its lock alone with an empty cache. Gives the place of the first run.
fn run_and_repeat(example: &str, flags: &str, lists: &[&str]) -> Place {
    let (theirs, mine) = (Place::new(), Place::new());
    let text = std::fs::read_to_string(checkout(&format!("examples/{example}.toml"))).unwrap();
    assert!(text.lines().count() <= 30);
    theirs.write("experiment.toml", text).run(&format!("run experiment.toml --out out {flags}")).ok();
    mine.write("pipeline.lock", theirs.read("out/pipeline.lock")).run("run --lock pipeline.lock --out again").ok();
    for list in lists {
        let [again, first] = [(&mine, "again"), (&theirs, "out")].map(|(place, out)| {
            let mut rows = place.rows(&format!("{out}/{list}"));
            rows.iter_mut().for_each(|row| drop(row.as_object_mut().unwrap().remove("seconds")));
            rows
        });
        assert_eq!(again, first, "{list}");
    }
    assert_eq!(mine.json("again/run.json")["output"], theirs.json("out/run.json")["output"]);
    theirs
}

#[test]
fn bugs_that_an_analyzer_misses_are_scored_compared_and_repeated() {
    let place = run_and_repeat("missed-by-analyzer", "--set cases=2", &["bugs/cases.jsonl", "scores/results.jsonl"]);
    let mut test = place.json("out/run.json")["output"]["paired_test"][0].clone();
    for name in ["p", "clustered_p"] {
        assert!((test.as_object_mut().unwrap().remove(name).unwrap().as_f64().unwrap() - 0.5).abs() < 1e-9);
    }
    assert_eq!(test, json!({ "first": "nop", "second": "oracle", "pairs": 2, "only_first": 0, "only_second": 2 }));
    let case = text(&place.rows("out/bugs/cases.jsonl")[0]["id"]);
    place.run(&format!("show out {case}")).ok().says("In out/bugs").says("passed  analyzer-misses");
    place.run("verify out").exits(2).says("such as out/bugs");
    place.run("report out").ok();
    assert!(place.read("out/report/report.md").contains("| scores | evaluate | done | 0 | 4 |"));
    place.run("report out/scores").ok();
    assert!(place.read("out/scores/report/report.md").contains("| NoEC | nop | oracle | 2 | 0 | 2 | 0.5 |"));
}

#[test]
#[ignore = "takes a minute or more; run by tests/run --full"]
fn a_sweep_over_depths_is_scored_and_repeated() {
    let lists = ["bugs/0/cases.jsonl", "bugs/1/cases.jsonl", "graded/0/results.jsonl", "graded/1/results.jsonl"];
    let place = run_and_repeat("depth-sweep", "--set depths=0,2", &lists);
    let row = |agent, depth, passed| json!({ "agent": agent, "depth": depth, "passed": passed, "of": 2 });
    let scores = [row("nop", 0, 0), row("nop", 2, 0), row("oracle", 0, 2), row("oracle", 2, 2)];
    assert_eq!(place.json("out/run.json")["output"], json!(scores));
    place.run("show out").ok().says("depth=2");
}
