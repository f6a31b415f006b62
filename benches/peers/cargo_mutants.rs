//! cargo-mutants, on every tenth mutant. It runs every test for each, and knows nothing of coverage.

use std::path::Path;
use std::process::Command;

use crate::{Screened, output, support};

pub fn run(project: &Path, installed: &Path) -> Screened {
    let install = ["install", "--quiet", "--locked", "--debug", "cargo-mutants@27.0.0", "--root"];
    support::measure(Command::new("cargo").args(install).arg(installed));
    let mut mutants = Command::new(installed.join("bin/cargo-mutants"));
    mutants.args(["mutants", "--jobs", "2", "--shard", "0/10", "--sharding", "round-robin"]).current_dir(project);
    // Like us, it then leaves out doctests and debug information, and gives up on a hang soon.
    mutants.args(["--minimum-test-timeout", "2", "--cargo-arg", "--tests"]).env("CARGO_PROFILE_TEST_DEBUG", "false");
    let output = output::of(mutants, "Unmutated baseline");
    Screened { count: output.number(r"(\d+) mutants tested", 1) as usize, seconds: output.seconds }
}
