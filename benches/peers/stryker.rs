//! Stryker with its default mutators, on a project that uses Vitest and has its code in `src`.

use std::path::Path;
use std::process::Command;

use crate::{Screened, output, support};

const PACKAGES: [&str; 2] = ["@stryker-mutator/core@9", "@stryker-mutator/vitest-runner@9"];

pub fn run(project: &Path, _: &Path) -> Screened {
    let install = ["install", "--ignore-scripts", "--legacy-peer-deps", "--no-audit", "--save-dev"];
    support::measure(Command::new("npm").args(install).args(PACKAGES).current_dir(project));
    let mut stryker = Command::new(project.join("node_modules/.bin/stryker"));
    stryker.args(["run", "--testRunner", "vitest", "--concurrency", "2", "--reporters", "json"]).current_dir(project);
    let output = output::of(stryker, "Initial test run succeeded");
    let report = std::fs::read_to_string(project.join("reports/mutation/mutation.json"))
        .unwrap_or_else(|_| panic!("{}", output.text));
    // A test's name may hold half of a surrogate pair, which a strict reader of JSON refuses.
    let tried = regex::Regex::new(r#""status":\s*"(Killed|Survived|Timeout|RuntimeError)""#).expect("a valid pattern");
    let count = tried.find_iter(&report).count();
    Screened { count, seconds: output.seconds }
}
