use std::sync::Arc;

use anyhow::Result;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::seal::twins::Pair;
use crate::steps::handles::EnvironmentHandle;
use crate::steps::{Run, Step, in_background};
use crate::store::TreeId;

/// Rewrites a buggy tree and the clean one so that each behaves as before and reads otherwise. Gives pairs of trees,
/// from the one that gives least away to the two as they are.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Twins {
    /// The result of `prepare`.
    environment: EnvironmentHandle,
    /// The buggy tree.
    tree: TreeId,
}

impl Step for Twins {
    const NAME: &str = "twins";
    const VERSION: Option<u32> = Some(2);
    type Output = Vec<Pair>;

    async fn depends_on(&self, run: &Run) -> Result<String> {
        run.language_digest(&self.environment)
    }

    async fn run(self, run: Arc<Run>) -> Result<Vec<Pair>> {
        let (environment, buggy) = (run.environment(&self.environment)?, run.tree(&self.tree)?);
        in_background(move || environment.twins(run.store(), &buggy)).await
    }
}
