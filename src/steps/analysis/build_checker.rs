use std::sync::Arc;

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::steps::handles::EnvironmentHandle;
use crate::steps::projects::test::keep_log;
use crate::steps::{Run, Step};
use crate::store::{LogId, TreeId};

/// Compiles a checker, which is a plugin or a set of queries for an analyzer. It uses only the checker's source files,
/// in a new sandbox.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct BuildChecker {
    /// The result of `prepare`.
    environment: EnvironmentHandle,
    analyzer: String,
    tree: TreeId,
    /// The folder of the tree that holds it, with a slash at its end. By default the root.
    #[serde(default)]
    folder: String,
}

#[derive(Serialize, JsonSchema)]
pub struct Built {
    /// A tree of the files that were taken.
    sources: TreeId,
    /// For `scan`. None if it does not build.
    checker: Option<TreeId>,
    /// The id of the output.
    log: LogId,
}

impl Step for BuildChecker {
    const NAME: &str = "build_checker";
    const VERSION: Option<u32> = Some(1);
    type Output = Built;

    async fn depends_on(&self, run: &Run) -> Result<String> {
        Ok(run.station(&self.analyzer, &self.environment).await?.id().to_owned())
    }

    async fn run(self, run: Arc<Run>) -> Result<Built> {
        run.workshop().sandboxes.allow_untrusted(run.environment(&self.environment)?.machine.sandbox.kind())?;
        let (station, tree) = (run.station(&self.analyzer, &self.environment).await?, run.tree(&self.tree)?);
        let (checker, log) = station.build_checker(run.workshop(), &tree, &self.folder).await?;
        let sources = station.checker_sources(run.workshop(), &tree, &self.folder)?.id;
        Ok(Built { sources, checker: checker.map(|tree| tree.id), log: keep_log(&run, &log)? })
    }
}
