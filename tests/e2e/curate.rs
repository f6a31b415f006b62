//! Merging, checking, sampling and splitting.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use crate::fare::{self, FAILING, PASSING, changed, lines, patch};
use crate::support::{Place, text};

fn dropped(place: &Place) -> Value {
    place.rows("out/rejected.jsonl").iter().map(|it| json!([it["id"], it["gate"], it["reason"]])).collect()
}

#[test]
fn tasks_that_go_from_fail_to_pass_are_kept_and_the_others_get_a_reason() {
    let place = Place::new();
    let row = fare::with_image(&place, fare::row(&place));
    let variant = |id: &str, changes| {
        let fix = patch(&place, &[("fare.py", &format!("# {id}\n{}", fare::fixed()))]);
        changed(&changed(&row, json!({ "instance_id": id, "patch": fix })), changes)
    };
    // Of 64 tests that toss a coin, some all but certainly differ in two runs.
    let coins = "echo 'import random' > tests/test_coins.py\n\
        for n in $(seq 64); do echo \"def test_$n(): assert random.random() < 0.5\"; done >> tests/test_coins.py\npython3 -m";
    let tossing = json!({ "FAIL_TO_PASS": [], "PASS_TO_PASS": [], "eval_script": text(&row["eval_script"]).replace("python3 -m", coins) });
    let rows = [
        changed(&row, json!({ "PASS_TO_PASS": [PASSING[0], PASSING[1], "tests/gone.py::test_a"] })),
        changed(&row, json!({ "instance_id": "copy" })),
        variant("unlisted", tossing),
        variant("easy", json!({ "FAIL_TO_PASS": [PASSING[0]] })),
        variant("stale", json!({ "patch": text(&row["patch"]).replace("age <", "years <") })),
    ];
    place.write("a.jsonl", lines(&rows)).write("b.jsonl", format!("{row}\n{{oops\n"));
    place
        .run("run curate --set tasks=a.jsonl,b.jsonl --set repeats=2 --out out --sandbox docker")
        .exits(1)
        .says("b.jsonl:2");
    let expected = json!([
        ["b.jsonl:2", "import", "cannot be read"],
        ["copy", "distinct", "repeats an earlier one"],
        ["city__fare-1", "distinct", "repeats an earlier one"],
        ["easy", "fails-unfixed", "the tests pass without the fix"],
        ["stale", "runnable", "its reference patch: the patch does not apply"],
    ]);
    assert_eq!(dropped(&place), expected);
    let (tasks, checks) = (place.rows("out/tasks.jsonl"), place.rows("out/checks.jsonl"));
    assert_eq!(json!([tasks[0]["fail_to_pass"], tasks[0]["pass_to_pass"]]), json!([[FAILING], PASSING]));
    assert_eq!(json!([checks[0]["as_published"], checks[0]["set_aside"]]), json!([true, ["tests/gone.py::test_a"]]));
    let (found, flaky) = (tasks[1]["fail_to_pass"].as_array().unwrap(), checks[1]["flaky"].as_array().unwrap());
    assert!(found.contains(&json!(FAILING)) && !flaky.is_empty() && flaky.iter().all(|it| !found.contains(it)));
    let all = json!({
        "project": "(all)", "tasks": 2, "percent": 100.0, "build_tool": "pytest", "code_lines": 2.5, "test_lines": 5.0, "statement_words": 9.0,
    });
    assert_eq!(place.json("out/run.json")["output"][1], all);
    place.run("show out easy").ok().says("the tests pass without the fix");
}

#[test]
fn the_same_edit_in_another_place_is_no_duplicate() {
    let place = Place::new();
    let task = |(id, hunk): (&str, &str)| json!({ "id": id, "statement": "", "patch": format!("--- a/f\n+++ b/f\n{hunk}-a < 6\n+a <= 6\n") });
    let hunks = [("first", "@@ -2 +2 @@\n"), ("with-context", "@@ -1,2 +1,2 @@\n x\n"), ("elsewhere", "@@ -9 +9 @@\n")];
    place
        .write("in.jsonl", lines(&hunks.map(task)))
        .run("run curate --set tasks=in.jsonl --set check=false --out out")
        .ok();
    assert_eq!(
        place.rows("out/tasks.jsonl").iter().map(|it| text(&it["id"])).collect::<Vec<_>>(),
        ["first", "elsewhere"]
    );
}

#[test]
fn no_lineage_is_split() {
    let place = Place::new();
    let task = |n: usize| {
        let patch = format!("--- a/f\n+++ b/f\n@@ -0,0 +1 @@\n+{n}\n");
        json!({ "id": format!("t{n}"), "statement": "", "repository": format!("r{}", n % 4), "lineage": format!("l{}", n / 3), "patch": patch, "size": n })
    };
    place.write("in.jsonl", lines(&(0..90).map(task).collect::<Vec<_>>()));
    let run = |sets: &str| place.run(&format!("run curate --set tasks=in.jsonl --set check=false {sets} --out out"));
    run("--set splits={dev=1,test=2}").ok();
    let mut lineages: BTreeMap<String, BTreeSet<String>> = BTreeMap::new();
    for task in place.rows("out/tasks.jsonl") {
        lineages.entry(text(&task["split"])).or_default().insert(text(&task["lineage"]));
    }
    assert!(
        lineages["dev"].len() == 10 && lineages["test"].len() == 20 && lineages["dev"].is_disjoint(&lineages["test"])
    );
    place.run("export out --format parquet").ok();
    assert!(place.read("out/export/parquet/README.md").contains("| `dev` | `dev.parquet` | 30 |"));

    run("--set only={repository=['r0','r1'],size={max=39}} --set sample=10").ok();
    let kept = place.rows("out/tasks.jsonl");
    assert_eq!((kept.len(), kept.iter().filter(|it| it["repository"] == "r0").count()), (10, 5));
    assert_eq!(place.rows("out/rejected.jsonl").len(), 80);
    run("--set only={repositry='r0'}").exits(2).says("did you mean `repository`?");
}

#[test]
#[ignore = "takes a minute or more; run by tests/run --full"]
fn merged_benchmarks_verify_and_grade_as_fix_tasks() {
    let (place, sandbox) = (Place::new(), "--sandbox bubblewrap");
    for (out, depth, cases) in [("a", 0, 2), ("b", 0, 3), ("c", 1, 1)] {
        place.run(&format!("run construct --set subject=example-python --set cases={cases} --set depth={depth} --out {out} {sandbox}")).ok();
    }
    place.run("run curate --set tasks=a,b,c --set splits={x=1,y=1} --out out").ok();
    assert_eq!((place.rows("out/cases.jsonl").len(), place.rows("out/rejected.jsonl").len()), (4, 2));
    for it in ["a", "b", "c"] {
        std::fs::remove_dir_all(place.path(it)).unwrap();
    }
    place.run(&format!("verify out {sandbox}")).ok().says("4 of 4");
    place.run("run curate --set tasks=out --set only={depth=1} --out deep").ok();
    place.run(&format!("run evaluate --set benchmark=deep --set agents=oracle --set settings=NoEC --set repeats=0 --out scores {sandbox}")).ok();
    assert_eq!(place.rows("scores/results.jsonl")[0]["outcome"], "pass");
    place.run(&format!("run grade --set tasks=deep --set repeats=1 --out graded {sandbox}")).ok();
    assert_eq!(
        place.rows("graded/results.jsonl").iter().map(|it| text(&it["outcome"])).collect::<Vec<_>>(),
        ["pass", "fail"]
    );
}

#[test]
fn tasks_are_dropped_by_id_and_by_how_often_an_agent_solved_them() {
    let place = Place::new();
    let task = |id: &str, line: &str| json!({ "id": id, "statement": "", "patch": format!("--- a/f\n+++ b/f\n@@ -0,0 +1 @@\n+{line}\n") });
    let ids = ["hard", "easy", "broken", "listed", "filed", "edited"];
    place.write("old.jsonl", lines(&ids.map(|id| task(id, id))));
    let spec = r#"
        params.tasks = { description = "Tasks.", default = ["old.jsonl"] }
        steps.read = { uses = "tasks", with.sources = "{{ params.tasks }}" }
        steps.written = { uses = "write", with = { path = "results.jsonl", rows = "{{ rows | results }}" } }
        [steps.rows]
        each = { task = "{{ read.tasks }}", agent = ["x", "y"] }
        value.case = "{{ task.id }}"
        value.agent = "{{ agent }}"
        value.outcome = "{{ 'error' if task.id == 'broken' else 'pass' if agent == 'y' or task.id == 'easy' else 'fail' }}""#;
    place.output_of(spec, "");
    std::fs::rename(place.path("out"), place.path("solved")).unwrap();
    let now = ids.iter().chain(&["new"]).map(|id| task(id, if *id == "edited" { "another fix" } else { id }));
    place.write("in.jsonl", lines(&Vec::from_iter(now))).write("ids.txt", "\u{feff}# flaky\r\nfiled\r\n\r\n");
    let run = |sets: &str| place.run(&format!("run curate --set tasks=in.jsonl --set check=false {sets} --out out"));

    run("--set measured=solved --set agent=x --set max_solve_rate=0 --set drop=listed --set drop_file=ids.txt").ok();
    assert_eq!(Vec::from_iter(place.rows("out/tasks.jsonl").iter().map(|task| text(&task["id"]))), ["hard"]);
    let expected = json!([
        ["listed", "drop", "is listed to be dropped"],
        ["filed", "drop", "is listed to be dropped"],
        ["easy", "solve-rate", "is solved too often"],
        ["broken", "unmeasured", "the agent has only errors for it"],
        ["edited", "unmeasured", "another task of its id was measured"],
        ["new", "unmeasured", "the agent has no result for it"],
    ]);
    assert_eq!(dropped(&place), expected);
    place.run("show out easy").ok().says("1 of 1 rollouts passed");
    run("--set measured=solved --set agent=z").exits(2).says("no agent `z`, only: x, y");
    run("--set max_solve_rate=0").exits(2).says("add --set measured=RUN");
    run("--set drop=hard,hrad").exits(1).says("`hrad` is listed to be dropped, but nothing has that id");
}
