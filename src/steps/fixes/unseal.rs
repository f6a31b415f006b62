use std::sync::Arc;

use anyhow::Result;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::steps::handles::BenchHandle;
use crate::steps::{Run, Step, in_background};
use crate::store::TreeId;

/// Turns an edit of a sealed task's workspace into a patch for the task, and gives the id of that patch.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Unseal {
    /// The result of `bench`.
    bench: BenchHandle,
    /// The `tree` of a `seal_task`.
    from: TreeId,
    /// That tree as it was left.
    to: TreeId,
}

impl Step for Unseal {
    const NAME: &str = "unseal";
    type Output = String;

    async fn run(self, run: Arc<Run>) -> Result<String> {
        let bench = run.bench(&self.bench)?;
        in_background(move || {
            run.store().put(bench.unsealed(run.workshop(), &run.tree(&self.from)?, &run.tree(&self.to)?)?.as_bytes())
        })
        .await
    }
}
