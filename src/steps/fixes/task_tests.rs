use std::sync::Arc;

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::source::Json;
use crate::steps::handles::{BenchHandle, ListsHandle};
use crate::steps::{Run, Step};
use crate::store::{LogId, TreeId};
use crate::task::bench::Venue;
use crate::task::contract::Contract;
use crate::task::runs::{Runs, Which};
use crate::toolchain::outcome::Breakdown;

/// Runs a task's tests on a tree, each time in a new workspace.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TaskTests {
    /// The result of `bench`.
    bench: BenchHandle,
    /// Without it, the reference.
    tree: Option<TreeId>,
    #[schemars(range(min = 1))]
    times: usize,
    /// With a toolchain, runs the project's other tests too.
    #[serde(default)]
    whole_suite: bool,
    /// For a case of a benchmark, runs only the files or classes of its exposing tests.
    #[serde(default)]
    only_exposing: bool,
    /// A result of `sift`. For a case of a benchmark, runs only what its lists need.
    lists: Option<ListsHandle>,
    /// Any value. A new one runs the tests again instead of recalling their result.
    #[serde(default)]
    round: Json,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct TaskTested {
    /// The id of each test's passes.
    pub tally: String,
    /// Why the last run has no results to trust, or none.
    pub breakdown: Option<Breakdown>,
    /// The id of its output.
    log: LogId,
}

impl Step for TaskTests {
    const NAME: &str = "task_tests";
    const VERSION: Option<u32> = Some(2);
    const RETRIED: bool = true;
    type Output = TaskTested;

    async fn depends_on(&self, run: &Run) -> Result<String> {
        let bench = run.bench(&self.bench)?;
        Ok(match bench.place {
            // The task's own command needs none of our files, and its runs are costly.
            Venue::Image(_) => String::new(),
            Venue::Toolchain(..) => bench.data_digest(),
        })
    }

    async fn run(self, run: Arc<Run>) -> Result<TaskTested> {
        let (bench, tree) = (run.bench(&self.bench)?, self.tree.map(|id| run.tree(&id)).transpose()?);
        let lists: Option<Contract> = self.lists.map(|lists| run.store().get_json(&lists.id)).transpose()?;
        let which = match &lists {
            _ if self.whole_suite => Which::WholeSuite,
            _ if self.only_exposing => Which::Exposing,
            Some(lists) => Which::For(lists),
            None => Which::Own,
        };
        let Runs { tally, breakdown, log } =
            bench.runs(run.workshop(), tree.as_ref(), which, self.times, &self.round).await?;
        Ok(TaskTested { tally: run.store().put_json(&tally)?, breakdown, log: run.store().put_log(log.as_bytes())? })
    }
}
