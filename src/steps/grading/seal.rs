use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Result;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::seal::{Prose, Sealed};
use crate::steps::handles::EnvironmentHandle;
use crate::steps::{Run, Step};
use crate::store::TreeId;

/// Makes a buggy tree fit for an agent: it removes tests until the rest build and pass, their compiled forms,
/// doctests that expose the bug, and copies of the clean code.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Seal {
    /// The result of `prepare`.
    environment: EnvironmentHandle,
    tree: TreeId,
    /// Files that stay, without their tests.
    empty: Vec<String>,
    /// Tests whose files go.
    #[serde(default)]
    remove: Vec<String>,
    /// By path, lines of prose that go.
    #[serde(default)]
    telling: BTreeMap<String, Vec<String>>,
}

impl Step for Seal {
    const NAME: &str = "seal";
    const VERSION: Option<u32> = Some(2);
    type Output = Sealed;

    async fn depends_on(&self, run: &Run) -> Result<String> {
        run.language_digest(&self.environment)
    }

    async fn run(self, run: Arc<Run>) -> Result<Sealed> {
        let environment = run.environment(&self.environment)?;
        run.workshop().sandboxes.allow_untrusted(environment.machine.sandbox.kind())?;
        let prose = Prose { telling: self.telling, keeps_examples: false };
        environment.seal(run.workshop(), &run.tree(&self.tree)?, &self.empty, &self.remove, &prose).await
    }
}
