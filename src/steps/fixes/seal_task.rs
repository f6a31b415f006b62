use std::sync::Arc;

use anyhow::Result;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::steps::handles::BenchHandle;
use crate::steps::{Run, Step};
use crate::task::sealing::SealedTask;

/// Makes a task's code fit for an agent: it removes the tests that expose a case's bug, and the copies of the fix
/// that the tests do not need.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SealTask {
    /// The result of `bench`.
    bench: BenchHandle,
}

impl Step for SealTask {
    const NAME: &str = "seal_task";
    const VERSION: Option<u32> = Some(1);
    type Output = SealedTask;

    async fn depends_on(&self, run: &Run) -> Result<String> {
        Ok(run.bench(&self.bench)?.data_digest())
    }

    async fn run(self, run: Arc<Run>) -> Result<SealedTask> {
        run.bench(&self.bench)?.sealed(run.workshop()).await
    }
}
