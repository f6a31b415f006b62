use std::sync::Arc;

use anyhow::Result;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::steps::handles::EnvironmentHandle;
use crate::steps::{Run, Step};
use crate::store::TreeId;

/// Gives the messages of the warnings that the toolchain's compiler or linter prints for a tree. With no such tool,
/// there are none.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Lint {
    /// The result of `prepare`.
    environment: EnvironmentHandle,
    tree: TreeId,
    /// The files to check. The tool may check others too.
    paths: Vec<String>,
}

impl Step for Lint {
    const NAME: &str = "lint";
    const VERSION: Option<u32> = Some(1);
    const RETRIED: bool = true;
    type Output = Vec<String>;

    async fn run(self, run: Arc<Run>) -> Result<Vec<String>> {
        let tree = run.tree(&self.tree)?;
        run.environment(&self.environment)?.warnings(run.workshop(), &tree, &self.paths).await
    }
}
