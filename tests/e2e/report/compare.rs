//! `pipeline compare`, and the same figures in a spec's output and its report.

use serde_json::{Value, json};

use crate::fare::lines;
use crate::support::Place;

/// `a` fails only in its second rollout of t0, and has only errors for t7. `b` passes only t0 and t1.
const SPEC: &str = r#"
    description = "Makes up results."
    include = ["flows/rollout-scores.toml"]
    output = { scores = "{{ scored.scores }}", comparisons = "{{ compared.comparisons }}" }
    params.tasks = { description = "Tasks.", default = ["tasks.jsonl"] }
    [steps]
    read = { uses = "tasks", with.sources = "{{ params.tasks }}" }
    rows.value = "{{ made | results }}"
    written = { uses = "write", forward = ["rows"], with.path = "results.jsonl" }
    scored = { uses = "rollout_scores", forward = ["rows"] }
    compared = { uses = "rollout_comparisons", forward = ["rows"] }
    [steps.made]
    each = { task = "{{ read.tasks }}", agent = ["a", "b"], rollout = [1, 2] }
    value.case = "{{ task.id }}"
    value.lineage = "{{ task.lineage }}"
    value.agent = "{{ agent }}"
    value.rollout = "{{ rollout }}"
    value.outcome = "{{ task.id < 't2' if agent == 'b' else none if task.id == 't7' else [task.id, rollout] != ['t0', 2] }}""#;

/// Two to a lineage.
fn tasks(count: usize, last_fix: &str) -> String {
    let task = |number: usize| {
        let patch =
            format!("--- a/f\n+++ b/f\n@@ -0,0 +1 @@\n+{number}{}\n", if number + 1 == count { last_fix } else { "" });
        json!({ "id": format!("t{number}"), "statement": "", "lineage": format!("l{}", number / 2), "patch": patch })
    };
    lines(&Vec::from_iter((0..count).map(task)))
}

#[test]
fn agents_and_runs_are_compared_on_the_cases_that_they_share() {
    let place = Place::new();
    place.write("s.toml", SPEC).write("tasks.jsonl", tasks(8, ""));
    place.run("run s.toml --out one").ok();
    let output = &place.json("one/run.json")["output"];
    let figures = ["cases", "rollouts", "errors", "rate", "rate_of_all", "pass_at_k", "pass_all_k"];
    assert_eq!(json!(figures.map(|name| &output["scores"][0][name])), json!([8, 2, 2, 0.9286, 0.8125, 1.0, 0.8571]));
    // The lineages' sums are -0.5, 2, 2 and 1, and 4 of their 16 choices of signs are as far from 0.
    let figures = ["cases", "difference", "p", "in_error"];
    assert_eq!(json!(figures.map(|name| &output["comparisons"][0][name])), json!([7, 0.6429, 0.25, 1]));
    place.run("report one").ok();
    let report = place.read("one/report/report.md");
    for row in [
        "| a | 8 | 2 | 2 | 92.9% | 81.2% |",
        "| a | 2 | fail | 8 | 87.5% |",
        "| a | b | 7 | 5 | 1 | 0.25 | 0.25 | +64.3 |",
    ] {
        assert!(report.contains(row), "{row} is not in:\n{report}");
    }
    place.run("compare one").ok().says("+64.3").says("1 where one has only errors").says("t0  1 of 2  against  2 of 2");

    place.write("fewer.jsonl", tasks(6, "")).write("edited.jsonl", tasks(6, " but otherwise"));
    for name in ["fewer", "edited"] {
        place.run(&format!("run s.toml --set tasks={name}.jsonl --out {name}")).ok();
    }
    let compared = |runs: &str| -> Value {
        serde_json::from_str(&place.run(&format!("compare {runs} --json")).ok().stdout).unwrap()
    };
    let both = compared("one fewer");
    let pair = &both["pairs"][1];
    assert_eq!(json!([pair["first"], pair["second"], pair["cases"], pair["p"]]), json!(["one: a", "fewer: a", 6, 1.0]));
    assert_eq!(pair["left_out"], json!({ "only_first": 2, "only_second": 0, "errors": 0 }));
    assert_eq!((both["pairs"].as_array().unwrap().len(), &both["warnings"]), (6, &json!([])));
    assert_eq!(compared("one --errors-fail --against a")["pairs"][0]["difference"], -0.5625);
    place.run("compare one edited").ok().says("different tasks under 1 of the names that were paired: t5");
    place.write("edited.jsonl", tasks(6, "")).run("compare one edited").ok().says("6 cases are paired by name alone");
    place.run("compare one --outcome outcom").exits(2).says("did you mean `outcome`?");
    place.run("compare one one").exits(2).says("given twice");
}
