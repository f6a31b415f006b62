use std::sync::Arc;

use anyhow::Result;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Handle, Run, Step, in_background};

/// Gives a tree with the tests of one tree and all the rest of another.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Graft {
    /// The result of `prepare`.
    environment: Handle,
    /// A tree.
    tests: String,
    /// A tree.
    onto: String,
}

impl Step for Graft {
    const NAME: &str = "graft";
    type Output = String;

    async fn run(self, run: Arc<Run>) -> Result<String> {
        let (environment, tests, rest) =
            (run.environment(&self.environment)?, run.tree(&self.tests)?, run.tree(&self.onto)?);
        in_background(move || Ok(environment.grafted(run.store(), &tests, &rest)?.id)).await
    }
}
