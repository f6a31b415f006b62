use std::sync::Arc;

use anyhow::Result;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::steps::handles::EnvironmentHandle;
use crate::steps::{Run, Step, in_background};
use crate::store::TreeId;

/// Gives a tree with the tests of one tree and all the rest of another.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Graft {
    /// The result of `prepare`.
    environment: EnvironmentHandle,
    /// A tree.
    tests: TreeId,
    /// A tree.
    onto: TreeId,
    /// The tree that `tests` was edited from. The fixtures that the edit changed and the files that it added come along.
    since: Option<TreeId>,
}

impl Step for Graft {
    const NAME: &str = "graft";
    type Output = TreeId;

    async fn run(self, run: Arc<Run>) -> Result<TreeId> {
        let (environment, tests, rest) =
            (run.environment(&self.environment)?, run.tree(&self.tests)?, run.tree(&self.onto)?);
        let since = self.since.map_or(Ok(tests.clone()), |id| run.tree(&id))?;
        in_background(move || Ok(environment.grafted_with_helpers(run.store(), &tests, &rest, &since)?.id)).await
    }
}
