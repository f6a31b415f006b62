//! The fast runner beside the build tool, on 200 candidates:
//! `cargo bench --bench agreement -- --set subject=SUBJECT [other flags of pipeline run]`.

#[path = "support/candidates.rs"]
mod candidates;
mod support;

use serde_json::Value;

/// An edit that no test runs is refused unbuilt, so the build tool may refuse it for not compiling.
fn agree(fast: &Value, plain: &Value) -> bool {
    let is_unbuilt = fast["is_run"] == false && plain["breakdown"] == "build-error";
    // Which tests had failed before a breakdown depends on their order, and decides nothing.
    let is_broken = !fast["breakdown"].is_null();
    is_unbuilt || (fast["breakdown"] == plain["breakdown"] && (is_broken || fast["failures"] == plain["failures"]))
}

fn main() {
    let flags = [vec!["--set".into(), "checked=200".into()], support::flags()].concat();
    let summary = candidates::screen(&support::folder("agreement"), &flags);
    let verdicts = |runner: &str| summary["output"][runner].as_array().expect("a list of verdicts");
    let pairs = Vec::from_iter(verdicts("fast").iter().zip(verdicts("plain")));
    let differing = Vec::from_iter(pairs.iter().filter(|(fast, plain)| !agree(fast, plain)));
    let skipped = pairs.iter().filter(|(fast, _)| fast["is_run"] == false).count();
    let each = |step: &str| summary["timings"]["steps"][step].as_f64().expect("a time") / pairs.len() as f64;
    println!("seconds a candidate, with every failure found: {:.2} fast, {:.2} plain", each("fast"), each("plain"));
    println!(
        "{} of {} verdicts agree; no test runs {skipped} of the edits",
        pairs.len() - differing.len(),
        pairs.len()
    );
    assert!(differing.is_empty(), "the runners disagree: {differing:#?}");
}
