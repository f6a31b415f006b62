use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::added_lines::{Spot, changed_sources};
use crate::formats::coverage;
use crate::steps::handles::BenchHandle;
use crate::steps::{Run, Step};
use crate::store::TreeId;
use crate::task::bench::Venue;

/// Finds the added lines and branches that a task's tests never run, with its toolchain's coverage tool.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Uncovered {
    /// The result of `bench`.
    bench: BenchHandle,
    /// An edit of the bench's tree.
    tree: TreeId,
}

#[derive(Default, Serialize, JsonSchema)]
pub struct Gaps {
    /// Why nothing, or not every file, was measured.
    unavailable: Option<String>,
    /// How many added lines have code.
    measured: usize,
    lines: Vec<Spot>,
    /// Lines that ran, with a branch that was never taken.
    branches: Vec<Spot>,
}

impl Step for Uncovered {
    const NAME: &str = "uncovered";
    const VERSION: Option<u32> = Some(1);
    const RETRIED: bool = true;
    type Output = Gaps;

    async fn depends_on(&self, run: &Run) -> Result<String> {
        Ok(run.bench(&self.bench)?.data_digest())
    }

    async fn run(self, run: Arc<Run>) -> Result<Gaps> {
        let (bench, tree, mut gaps) = (run.bench(&self.bench)?, run.tree(&self.tree)?, Gaps::default());
        let Venue::Toolchain(environment, tests) = &bench.place else {
            return Ok(Gaps { unavailable: Some("coverage needs --set toolchain=auto".into()), ..gaps });
        };
        let files = changed_sources(&run, &bench, &tree)?;
        if files.is_empty() {
            return Ok(gaps);
        }
        let (paths, time): (Vec<_>, _) =
            (files.iter().map(|it| it.path.clone()).collect(), Duration::from_secs(bench.limits.seconds));
        let tested = bench.with_tests(run.workshop(), &tree)?;
        let report = match environment.coverage(run.workshop(), &tested, tests.as_deref(), &paths, time).await? {
            Ok(report) => report,
            Err(reason) => return Ok(Gaps { unavailable: Some(reason), ..gaps }),
        };
        for file in &files {
            let Some(lines) = coverage::of_file(&report, &file.path) else {
                gaps.unavailable = Some(format!("the coverage report lacks {}", file.path));
                continue;
            };
            for (spot, line) in
                file.added.iter().filter_map(|it| Some((lines.get(it)?, *it))).map(|(it, at)| (file.spot(at), it))
            {
                if spot.code.contains(char::is_alphanumeric) {
                    gaps.measured += 1;
                    match (line.ran, line.has_untaken_branch) {
                        (false, _) => gaps.lines.push(spot),
                        (true, true) => gaps.branches.push(spot),
                        (true, false) => {}
                    }
                }
            }
        }
        Ok(gaps)
    }
}
