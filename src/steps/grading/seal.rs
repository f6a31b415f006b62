use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::seal::learnt::Learnt;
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
    /// The run folder of a case for which every test that reaches the bug was run. Those are then not run again.
    benchmark: Option<PathBuf>,
}

impl Step for Seal {
    const NAME: &str = "seal";
    const VERSION: Option<u32> = Some(2);
    const PATHS: Option<&str> = Some("benchmark");
    const HINTS: &[&str] = &["benchmark"];
    type Output = Sealed;

    async fn depends_on(&self, run: &Run) -> Result<String> {
        run.language_digest(&self.environment)
    }

    async fn run(self, run: Arc<Run>) -> Result<Sealed> {
        let environment = run.environment(&self.environment)?;
        run.workshop().sandboxes.allow_untrusted(environment.machine.sandbox.kind())?;
        let prose = Prose { telling: self.telling, keeps_examples: false };
        let learnt = self.benchmark.map(|folder| Learnt::read(&folder, &environment.subject.name, &self.remove));
        let (buggy, learnt) = (run.tree(&self.tree)?, learnt.transpose()?.flatten());
        environment.seal(run.workshop(), &buggy, &self.empty, &self.remove, &prose, learnt.as_ref()).await
    }
}
