//! For the benchmarks that time candidates.

use std::path::Path;

use serde_json::Value;

use crate::support::{self, Measured};

/// Runs a spec on two jobs, with its set-up from the cache and its candidates not, and gives its `run.json`.
pub fn run_anew(spec: &str, out: &Path) -> (Measured, Value) {
    let round = format!("round={}", std::time::UNIX_EPOCH.elapsed().expect("the clock is set").as_millis());
    let mut run = support::pipeline(spec, out);
    run.args(["--set", &round, "--jobs", "2"]).args(support::flags());
    let measured = support::measure(&mut run);
    let summary = std::fs::read(out.join("run.json")).expect("a run folder");
    (measured, serde_json::from_slice(&summary).expect("JSON"))
}
