//! For the benchmarks that screen candidates.

use std::path::Path;

use serde_json::Value;

use crate::support;

/// Runs `screening.toml` on two jobs, with its set-up from the cache and its candidates not, and gives its `run.json`.
pub fn screen(out: &Path, flags: &[String]) -> Value {
    let round = format!("round={}", std::time::UNIX_EPOCH.elapsed().expect("the clock is set").as_millis());
    let mut run = support::pipeline("benches/screening.toml", out);
    let measured = support::measure(run.args(["--set", &round, "--jobs", "2"]).args(flags));
    println!("pipeline's own peak memory: {} MB, in a run of {:.0} s", measured.peak_mb, measured.seconds);
    serde_json::from_slice(&std::fs::read(out.join("run.json")).expect("a run folder")).expect("JSON")
}
