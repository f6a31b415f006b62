use std::sync::Arc;

use anyhow::Result;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::steps::handles::BenchHandle;
use crate::steps::{Run, Step};
use crate::store::TreeId;
use crate::task::bench::Venue;

/// Gives a tree with a task's own tests in it, and the project's other tests as they were.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct World {
    /// The result of `bench`.
    bench: BenchHandle,
    /// Without it, the reference.
    tree: Option<TreeId>,
}

impl Step for World {
    const NAME: &str = "world";
    const VERSION: Option<u32> = Some(1);
    type Output = TreeId;

    async fn depends_on(&self, run: &Run) -> Result<String> {
        Ok(run.bench(&self.bench)?.data_digest())
    }

    async fn run(self, run: Arc<Run>) -> Result<TreeId> {
        let bench = run.bench(&self.bench)?;
        let tree = match (&self.tree, &bench.place) {
            (Some(id), _) => Some(bench.with_old_tests(run.store(), &run.tree(id)?)?),
            (None, Venue::Image(image)) => image.solved(run.workshop(), &bench.task).await?,
            (None, Venue::Toolchain(..)) => None,
        };
        Ok(bench.with_tests(run.workshop(), tree.as_ref().unwrap_or(&bench.trees.fixed))?.id)
    }
}
