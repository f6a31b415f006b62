use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::sandbox::Captured;
use crate::source::Json;
use crate::steps::handles::SuiteHandle;
use crate::steps::{Run, Step};
use crate::store::{LogId, TreeId};
use crate::suite::runner::{Request, Runner};
use crate::suite::screen::Screening;
use crate::toolchain::outcome::{Breakdown, Failure};

/// Builds a tree and runs some of a suite's tests on it, within the time limits that the baseline gave them.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Test {
    /// The result of `baseline`.
    suite: SuiteHandle,
    tree: TreeId,
    /// With none, the tree is only built.
    tests: Vec<String>,
    #[serde(default)]
    runner: Runner,
    /// Runs each test in a process of its own.
    #[serde(default)]
    fresh: bool,
    /// Allows the runner to leave out the tests after the first that fails.
    #[serde(default)]
    stop_at_failure: bool,
    /// How often to run them. It stops at a run that differs from the first, and gives that one. By default, once.
    times: Option<usize>,
    /// First tries only the methods that run the tree's edit. If none fails, or a loop is endless, that is the result.
    #[serde(default)]
    screen: bool,
    /// The `identities` of an earlier run. A quicker way is taken if it gives just those, such as running only the
    /// methods that run the edit. Traces may then lack their lines.
    like: Option<Vec<String>>,
    /// With `like`: the tree before any transformation, whose edit then picks the methods.
    untransformed: Option<TreeId>,
    /// Any value. A new one runs the same tests again instead of recalling their result.
    #[serde(default, rename = "round")]
    _round: Json,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Tested {
    built: bool,
    /// False where `screen` found that no test runs the edit. The tree is then taken to build.
    #[serde(default = "is_run_by_default")]
    is_run: bool,
    /// Whether it built and every test passed.
    passed: bool,
    /// Why the run has no results to trust, or none.
    pub breakdown: Option<Breakdown>,
    /// The failures of each test that failed.
    pub failed: BTreeMap<String, Vec<Failure>>,
    /// The id and kind of every failure. Two runs fail in the same way when these are equal.
    identities: Vec<String>,
    /// Whether every run failed in the same way, or none did.
    #[serde(default)]
    steady: bool,
    /// The id of the output.
    log: LogId,
}

fn is_run_by_default() -> bool {
    true
}

/// Stores the head and tail of a log, and gives its id.
pub fn keep_log(run: &Run, log: &str) -> Result<LogId> {
    let mut kept = Captured::keeping(128 << 10);
    kept.push(log.as_bytes());
    run.store().put_log(&kept.into_bytes())
}

impl Step for Test {
    const NAME: &str = "test";
    const VERSION: Option<u32> = Some(2);
    const RETRIED: bool = true;
    const HINTS: &[&str] = &["screen", "like", "untransformed"];
    type Output = Tested;

    async fn run(self, run: Arc<Run>) -> Result<Tested> {
        let Test { runner, fresh, stop_at_failure, .. } = self;
        let request = Request { tree: &run.tree(&self.tree)?, tests: &self.tests, runner, fresh, stop_at_failure };
        let suite = run.suite(&self.suite)?;
        let workshop = run.workshop();
        let screening = if self.screen { suite.screen(workshop, request).await? } else { Screening::Unknown };
        let quick = match &self.like {
            Some(known) => {
                let untransformed = run.tree(self.untransformed.as_ref().unwrap_or(&self.tree))?;
                suite.shortcut(workshop, request, &untransformed, known).await?
            }
            None => None,
        };
        let (shortcut, first) = match (screening, quick) {
            (Screening::Decided(outcome), _) => (None, outcome),
            (Screening::Suspect(outcome, _), _) if stop_at_failure && outcome.breakdown.is_none() => (None, outcome),
            (_, Some((shortcut, outcome))) => (Some(shortcut), outcome),
            (Screening::Suspect(_, tests), _) => {
                (None, suite.run(workshop, Request { tests: &tests, ..request }).await?)
            }
            (Screening::Unknown, _) => (None, suite.run(workshop, request).await?),
        };
        let repeats = if first.breakdown.is_some() { 0 } else { self.times.unwrap_or(1).saturating_sub(1) };
        let differing = suite.differing_repeat(workshop, request, shortcut.as_ref(), &first, repeats).await?;
        let (steady, outcome) = (differing.is_none(), differing.unwrap_or(first));

        Ok(Tested {
            built: outcome.breakdown != Some(Breakdown::BuildError),
            is_run: self.tests.is_empty() || outcome.breakdown.is_some() || !outcome.results.is_empty(),
            passed: outcome.is_pass(),
            breakdown: outcome.breakdown,
            identities: outcome.identities(),
            steady,
            log: keep_log(&run, &outcome.log)?,
            failed: outcome
                .results
                .into_iter()
                .map(|(name, it)| (name, it.failures))
                .filter(|(_, it)| !it.is_empty())
                .collect(),
        })
    }
}
