use std::sync::Arc;

use anyhow::Result;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::seal::tidy::Tidied;
use crate::steps::handles::EnvironmentHandle;
use crate::steps::{Run, Step, in_background};
use crate::store::TreeId;

/// Drops the scratch files from an edit that should only add tests, and lists what else it changed.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Tidy {
    /// The result of `prepare`.
    environment: EnvironmentHandle,
    /// The tree before the edit.
    from: TreeId,
    /// The tree after it.
    to: TreeId,
    /// New files to drop, though a test names them.
    #[serde(default)]
    unneeded: Vec<String>,
}

impl Step for Tidy {
    const NAME: &str = "tidy";
    const VERSION: Option<u32> = Some(1);
    type Output = Tidied;

    async fn depends_on(&self, run: &Run) -> Result<String> {
        run.language_digest(&self.environment)
    }

    async fn run(self, run: Arc<Run>) -> Result<Tidied> {
        let (environment, from, to) = (run.environment(&self.environment)?, run.tree(&self.from)?, run.tree(&self.to)?);
        in_background(move || environment.tidy(run.store(), &from, &to, &self.unneeded)).await
    }
}
