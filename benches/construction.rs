//! Accepted cases per hour, and the cost of a baseline, each from an empty cache with two jobs:
//! `cargo bench --bench construction -- --set subject=SUBJECT --set cases=N [other flags of pipeline run]`.
//! With the variable `EARLIER`, the `pipeline` program that it names is measured too, on the bug types that it has.

#[path = "support/rounds.rs"]
mod rounds;
mod support;

use std::path::Path;
use std::process::Command;

use serde_json::Value;

struct Figures {
    cases_per_hour: f64,
    baseline_seconds: f64,
    /// The baseline's first step: one build and run of the clean suite by the build tool.
    plain_seconds: f64,
    peak_mb: u64,
}

/// The time of day, in seconds, of the log's first line with some words.
fn time_of(log: &str, words: &str) -> f64 {
    let line = log.lines().find(|line| line.contains(words)).unwrap_or_else(|| panic!("the log lacks `{words}`"));
    let clock = line.split(['T', 'Z']).nth(1).expect("a time");
    clock.split(':').fold(0.0, |seconds, part| seconds * 60.0 + part.parse::<f64>().expect("a number"))
}

fn construct(mut run: Command, out: &Path, bug_types: &str) -> Figures {
    let cache = tempfile::tempdir().expect("a scratch folder");
    // An earlier program may not replace a run of a later one.
    let _ = std::fs::remove_dir_all(out);
    run.args(["--jobs", "2", "--set", &format!("bug_types={bug_types}"), "--cache"]).arg(cache.path());
    let measured = support::measure(run.args(support::flags()));
    let read = |name: &str| std::fs::read_to_string(out.join(name)).expect("a run folder");
    let (summary, log) = (serde_json::from_str::<Value>(&read("run.json")).expect("JSON"), read("pipeline.log"));
    let seconds = |step: &str| summary["timings"]["steps"][step].as_f64().expect("a time");
    let plain = time_of(&log, "checking that an edit reaches") - time_of(&log, "running the clean suite");
    println!("{:?}: {:.0} s in all", run.get_program(), measured.seconds);
    Figures {
        cases_per_hour: read("cases.jsonl").lines().count() as f64 * 3600.0 / seconds("candidates"),
        baseline_seconds: seconds("suite"),
        plain_seconds: plain.rem_euclid(86_400.0),
        peak_mb: measured.peak_mb,
    }
}

fn bug_types_of(program: &str) -> String {
    let listed = Command::new(program).args(["list", "bug-types"]).output().expect("the program starts");
    let table = String::from_utf8_lossy(&listed.stdout);
    let rows = table.lines().skip(1).take_while(|row| !row.is_empty());
    Vec::from_iter(rows.filter_map(|row| row.split(' ').next())).join(",")
}

fn report(name: &str, figures: &[Figures]) -> f64 {
    let median = |figure: fn(&Figures) -> f64| rounds::median(figures.iter().map(figure));
    let (rate, baseline) = (median(|it| it.cases_per_hour), median(|it| it.baseline_seconds));
    let (times, peak) = (median(|it| it.baseline_seconds / it.plain_seconds), median(|it| it.peak_mb as f64));
    println!("{name}: {rate:.0} cases an hour; a baseline of {baseline:.1} s, or {times:.1} plain runs; {peak} MB");
    rate
}

fn main() {
    let (out, earlier) = (support::folder("construction"), std::env::var("EARLIER").ok());
    let bug_types = earlier.as_deref().map_or("*".into(), bug_types_of);
    let (mut ours, mut theirs) = (Vec::new(), Vec::new());
    for _ in 0..rounds::count() {
        if let Some(program) = &earlier {
            let mut run = Command::new(program);
            run.args(["run", "specs/construct.toml", "--out"]).arg(&out).current_dir(env!("CARGO_TARGET_TMPDIR"));
            theirs.push(construct(run, &out, &bug_types));
        }
        ours.push(construct(support::pipeline("specs/construct.toml", &out), &out, &bug_types));
    }
    let rate = report("now", &ours);
    if !theirs.is_empty() {
        println!("{:.1} times the cases, as the median of {}", rate / report("earlier", &theirs), ours.len());
    }
}
