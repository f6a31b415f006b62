//! The blinded study, and the statistics behind it.

use serde_json::{Value, json};

use crate::scripted::{Server, prompt_of, says};
use crate::support::{Place, bare, finish};

fn lines(rows: impl IntoIterator<Item = Value>) -> String {
    rows.into_iter().map(|row| format!("{row}\r\n")).collect()
}

/// `counts[n]` items get `n` of their judgments right.
fn judgments(kind: &str, counts: &[usize]) -> Vec<Value> {
    let items = counts.iter().enumerate().flat_map(|(right, count)| std::iter::repeat_n(right, *count));
    let trials =
        items.enumerate().flat_map(|(item, right)| (0..counts.len() - 1).map(move |it| (item, it, it < right)));
    let row = |(item, trial, correct): (usize, usize, bool)| {
        let truth = if kind == "single" { item % 2 == 0 } else { trial == 0 };
        let said = truth == correct;
        json!({ "kind": kind, "item": item, "lineage": item, "truth": truth, "said": said, "correct": correct, "probability": u8::from(said) })
    };
    trials.map(row).collect()
}

#[test]
fn the_papers_counts_give_the_papers_figures() {
    let place = Place::new();
    let kinds = [("pair", &[228, 221, 251][..]), ("control", &[4, 8, 88]), ("single", &[277, 369, 458, 296])];
    place.write("judgments.jsonl", lines(kinds.into_iter().flat_map(|(kind, counts)| judgments(kind, counts))));
    let spec = r#"
        include = ["flows/discrimination.toml"]
        output = "{{ figures }}"
        steps.rows = { uses = "rows", with.file = "judgments.jsonl" }
        steps.figures = { uses = "discrimination", with.judgments = "{{ rows }}" }"#;
    let figures = place.output_of(spec, "");
    for (pointer, expected, tolerance) in [
        ("/pair/accuracy", 51.64, 0.005),
        ("/pair/interval/0", 49.07, 0.3),
        ("/pair/interval/1", 54.21, 0.3),
        ("/pair/agreement", 68.43, 0.005),
        ("/control/accuracy", 92.0, 0.005),
        ("/control/interval/0", 87.0, 0.6),
        ("/control/interval/1", 96.0, 0.6),
        ("/single/accuracy", 51.74, 0.005),
        ("/single/agreement", 60.62, 0.005),
        ("/single/unanimous", 100.0 - 59.07, 0.005),
    ] {
        let percent = figures.pointer(pointer).unwrap().as_f64().unwrap() * 100.0;
        assert!((percent - expected).abs() <= tolerance, "{pointer} is {percent}");
    }
    assert_eq!(
        figures["verdict"],
        json!({ "pairs_at_chance": true, "singles_at_chance": true, "controls_detected": true })
    );
}

#[test]
fn a_table_leaves_errors_out_and_resamples_whole_clusters() {
    let place = Place::new();
    // Two lineages of 20 variants, which all pass or all fail, and one row in error.
    let row = |index: usize| {
        let outcome = if index == 80 { "error" } else { ["pass", "fail"][index / 40] };
        let outcome = if index < 10 && index % 2 == 1 { "fail" } else { outcome };
        json!({ "case": index / 2, "lineage": index / 40, "in": { "setting": index % 2 }, "outcome": outcome })
    };
    place.write("rows.jsonl", lines((0..=80).map(row)));
    let spec = r#"
        output = ["{{ split }}", "{{ whole[0] }}"]
        steps.rows = { uses = "rows", with.file = "rows.jsonl" }
        steps.split = { uses = "table", with = { rows = "{{ rows }}", by = ["in.setting"], cluster = "lineage" } }
        steps.whole = { uses = "table", with = { rows = "{{ rows }}", repeats = "case", compare = { field = "in.setting", on = "case" } } }"#;
    let output = place.output_of(spec, "");
    let (first, whole) = (&output[0][0], &output[1]);
    assert_eq!(
        ["rate", "trials", "errors", "bootstrap"].map(|it| first[it].clone()),
        [json!(0.5), json!(40), json!(1), json!([0.0, 1.0])]
    );
    assert!(first["wilson"][0].as_f64().unwrap() > 0.35);
    assert_eq!(whole["repeats"]["pass_at"], json!({ "1": 0.4375, "2": 0.5 }));
    assert_eq!(whole["comparisons"][0]["only_first"], 5);
    assert!((whole["comparisons"][0]["p"].as_f64().unwrap() - 0.0625).abs() < 1e-9);
    place.replace("spec.toml", "repeats =", "confidence = 95, repeats =");
    place.run("run spec.toml --out out").exits(1).says("`confidence` must be a share");
    place.replace("spec.toml", "confidence = 95, ", "");
    place.replace("spec.toml", "cluster = \"lineage\"", "cluster = \"linage\"");
    place.run("run spec.toml --out out").exits(2).says("spec.toml:5").says("did you mean `lineage`?");
}

#[test]
fn a_study_mines_reverses_matches_and_blinds() {
    let place = Place::new();
    place.run("run quickstart --set cases=4 --set depth=0 --out bench").ok();
    let git = |line: &str, message: &[&str]| {
        let identity = "-c user.name=test -c user.email=test@localhost".split(' ');
        finish(bare("git").args(identity).args(line.split(' ')).args(message).current_dir(place.path("clone"))).ok()
    };
    let titles = ["Start", "Fix a bound", "Fix a typo", "Add a feature", "Fix a sign", "Fix everything"];
    for (number, title) in titles.into_iter().enumerate() {
        let size = if title == "Fix everything" { 40 } else { 1 };
        place.write("clone/src/lib.rs", format!("fn f() {{\n{}}}\n", format!("    real_{number}();\n").repeat(size)));
        place.write("clone/tests/it.rs", format!("// test {number}\n"));
        git("init --quiet", &[]);
        git("add .", &[]);
        git("commit --quiet -m", &[title]);
    }
    let patch = "--- a/src/a.rs\n+++ b/src/a.rs\n@@ -1 +1 @@\n-real_wrong();\n+real_right();\n";
    place.write(
        "fixes.jsonl",
        lines(["example-rust", "other"].map(|it| json!({ "id": "listed", "subject": it, "patch": patch }))),
    );

    // This script knows a real patch by its names, and gives no usable answer on one of them.
    let server = Server::start(|prompt, _| match prompt.split_once("</left>") {
        Some((left, _)) => says(json!({ "rationale": "", "probability": u8::from(left.contains("real_")) })),
        None if prompt.contains("real_wrong") || prompt.contains("cannot be used") => says("Who knows?"),
        None => says(json!({ "rationale": "", "probability": u8::from(!prompt.contains("real_")) })),
    });
    server.provide(&place, "openai", "");
    let sets = "--set benchmark=bench --set judge=local/m --set history=example-rust=clone --set fixes=fixes.jsonl";
    let run = |more: &str| place.run(&format!("run realism --library lib {sets} --set controls=2 --out study {more}"));
    run("--set pairs=4").exits(1).says("3 of the 4 wanted");
    run("--set pairs=3").ok();
    let figures = &place.json("study/run.json")["output"];
    let counts = |kind: &str| ["correct", "judgments", "unusable"].map(|it| figures[kind][it].as_u64().unwrap());
    assert_eq!([counts("pair"), counts("single"), counts("control")], [[6, 6, 0], [15, 15, 3], [4, 4, 0]]);
    assert_eq!([&figures["single"]["auc"], &figures["verdict"]["pairs_at_chance"]], [&json!(1.0), &json!(false)]);

    assert_eq!(figures["headline"], "The judge is right in 100.0% of its judgments of pairs, where chance is 50%.");

    let prompts: String = server.requests().iter().map(prompt_of).collect();
    for shown in ["-    real_1();\n+    real_0();", "-    real_4();", "-real_right();\n+real_wrong();", "// Step 1"] {
        assert!(prompts.contains(shown), "no prompt shows {shown}");
    }
    for hidden in
        ["-    real_2", "-    real_3", "real_5", "// test", "Fix a", "diff --git", "@@ -", "example-rust", "src/"]
    {
        assert!(!prompts.contains(hidden), "a prompt shows {hidden}");
    }
    place.run("report study").ok();
    assert!(place.read("study/report/report.md").contains("| local/m |"));
}
