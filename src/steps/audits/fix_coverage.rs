use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use regex::Regex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::added_lines::{Changed, Spot, sources_changed_between};
use crate::formats::coverage::{self, Coverage, Line};
use crate::steps::handles::BenchHandle;
use crate::steps::wrong_input::WrongInput;
use crate::steps::{Run, Step};
use crate::store::TreeId;
use crate::task::added::Tried;
use crate::task::bench::{Bench, Venue};
use crate::toolchain::test_files::TestFile;

/// Measures how much of a task's fix some tests run: its deleted lines before it, and its added lines after it.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct FixCoverage {
    /// The result of `bench`.
    bench: BenchHandle,
    /// The trees with the tests in them, without the fix and with it.
    before: TreeId,
    after: TreeId,
    /// From the result of `added_tests`.
    #[schemars(length(min = 1))]
    files: Vec<TestFile>,
    /// Tests that go from fail to pass. They count even if the edit left them as they were.
    #[serde(default)]
    cured: Vec<String>,
    /// A regex for the start of a line that is only a comment.
    comment: String,
}

#[derive(Default, Serialize, JsonSchema)]
pub struct Covered {
    /// Why nothing was measured, or none.
    unavailable: Option<String>,
    /// How many lines of source the fix deletes and adds, without blank ones and comments.
    lines: usize,
    /// Those that never ran, or have a branch that was never taken.
    missed: Vec<Spot>,
}

impl Step for FixCoverage {
    const NAME: &str = "fix_coverage";
    const VERSION: Option<u32> = Some(2);
    const RETRIED: bool = true;
    type Output = Covered;

    async fn depends_on(&self, run: &Run) -> Result<String> {
        Ok(run.bench(&self.bench)?.data_digest())
    }

    async fn run(self, run: Arc<Run>) -> Result<Covered> {
        let comment = crate::text::regex(&self.comment)
            .map_err(|error| WrongInput::new("comment", error.to_string(), "correct the regex"))?;
        let unavailable = |reason: String| Ok(Covered { unavailable: Some(reason), ..Covered::default() });
        let bench = run.bench(&self.bench)?;
        let Venue::Toolchain(environment, _) = &bench.place else {
            return unavailable("coverage needs --set toolchain=auto".into());
        };
        let (start, fixed) = (&bench.trees.start, &bench.trees.fixed);
        let added = sources_changed_between(&run, &bench, start, fixed)?;
        let deleted = sources_changed_between(&run, &bench, fixed, start)?;
        if environment.toolchain.coverage.is_none() {
            return unavailable(format!("the toolchain {} has no coverage tool", environment.toolchain.name));
        }
        let tests = self.tests_to_run(&run, &bench).await?;
        let time = Duration::from_secs(bench.limits.seconds);
        let (mut covered, mut tool_works) = (Covered::default(), false);
        for (tree, files) in [(&self.after, added), (&self.before, deleted)] {
            if files.is_empty() || tests.is_empty() {
                files.iter().for_each(|file| covered.count(file, None, &comment));
                continue;
            }
            let paths: Vec<String> = files.iter().map(|file| file.path.clone()).collect();
            let report =
                match environment.coverage(run.workshop(), &run.tree(tree)?, Some(&tests), &paths, time).await? {
                    Ok(report) => report,
                    // Tests that build only with the fix run nothing without it.
                    Err(_) if tool_works => Coverage::new(),
                    Err(reason) => return unavailable(reason),
                };
            tool_works = true;
            files.iter().for_each(|file| covered.count(file, coverage::of_file(&report, &file.path), &comment));
        }
        Ok(covered)
    }
}

impl FixCoverage {
    /// A file's other tests must earn nothing. Only a run tells which of its changed functions are tests.
    async fn tests_to_run(&self, run: &Run, bench: &Bench) -> Result<Vec<String>> {
        if self.files.iter().all(TestFile::counts_whole) {
            return Ok(self.files.iter().flat_map(|file| file.names.clone()).collect());
        }
        let (tried, _) = bench.try_tests(run.workshop(), &run.tree(&self.after)?, &self.files).await?;
        // A test's parameters may differ between the two trees.
        let toolchain = bench.known_toolchain()?;
        let functions = counting(&tried, &self.cured).map(|test| toolchain.report.function_of(test));
        Ok(Vec::from_iter(functions.collect::<Result<BTreeSet<_>>>()?))
    }
}

fn counting<'a>(tried: &'a Tried, cured: &'a [String]) -> impl Iterator<Item = &'a String> {
    tried.passed.iter().chain(&tried.failed).chain(cured)
}

impl Covered {
    /// A file that the report lacks was never loaded.
    fn count(&mut self, file: &Changed, report: Option<&BTreeMap<usize, Line>>, comment: &Regex) {
        let code = (1..).zip(file.text.lines().map(str::trim)).filter(|(number, _)| file.added.contains(number));
        for (number, _) in code.filter(|(_, code)| !code.is_empty() && !comment.is_match(code)) {
            self.lines += 1;
            if report.is_none_or(|lines| is_missed(lines, number)) {
                self.missed.push(file.spot(number));
            }
        }
    }
}

/// A line with no code of its own, such as the rest of a statement, is missed only inside a stretch that never ran.
fn is_missed(lines: &BTreeMap<usize, Line>, number: usize) -> bool {
    let never_ran = |neighbour: Option<(_, &Line)>| neighbour.is_some_and(|(_, line)| !line.ran);
    match lines.get(&number) {
        Some(line) => !line.ran || line.has_untaken_branch,
        None => never_ran(lines.range(..number).next_back()) && never_ran(lines.range(number..).next()),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::toolchain::Role;

    #[test]
    fn a_line_is_missed_if_it_or_one_of_its_branches_never_ran() {
        let text = "if a:\n  # Why.\n\n  b(1,\n    2)\n  c()\nd(1,\n  2)\nunchanged()\n";
        let file = Changed { path: "f.py".into(), role: Role::Production, text: text.into(), added: (1..=8).collect() };
        let report = coverage::read("SF:f.py\nDA:1,1\nDA:4,0\nDA:6,0\nDA:7,1\nDA:9,0\nBRDA:1,0,0,0\n").unwrap();
        let counted = |report| {
            let mut covered = Covered::default();
            covered.count(&file, report, &Regex::new("^#").unwrap());
            (covered.lines, covered.missed.iter().map(|spot| json!(spot)["line"].as_u64().unwrap()).collect::<Vec<_>>())
        };
        assert_eq!(counted(coverage::of_file(&report, "f.py")), (6, vec![1, 4, 5, 6]));
        assert_eq!(counted(None), (6, vec![1, 4, 5, 6, 7, 8]));
    }

    #[test]
    fn an_old_test_counts_only_if_it_goes_from_fail_to_pass() {
        let all_passed = ["new", "old", "cured"].map(String::from).into();
        let tried = Tried { passed: vec!["new".into()], failed: vec!["wrong".into()], all_passed, ..Tried::default() };
        assert_eq!(counting(&tried, &["cured".into()]).collect::<Vec<_>>(), ["new", "wrong", "cured"]);
    }
}
