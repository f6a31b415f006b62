use std::sync::Arc;

use anyhow::Result;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::steps::handles::EnvironmentHandle;
use crate::steps::{Run, Step};
use crate::store::TreeId;

/// Runs the toolchain's formatter on the edited files of a tree, and gives the new tree. A file stays as it is if the
/// formatter would change its clean version too.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Reformat {
    /// The result of `prepare`.
    environment: EnvironmentHandle,
    tree: TreeId,
}

impl Step for Reformat {
    const NAME: &str = "reformat";
    const VERSION: Option<u32> = Some(1);
    const RETRIED: bool = true;
    type Output = TreeId;

    async fn run(self, run: Arc<Run>) -> Result<TreeId> {
        let tree = run.tree(&self.tree)?;
        Ok(run.environment(&self.environment)?.formatted(run.workshop(), &tree).await?.id)
    }
}
