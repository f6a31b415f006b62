use std::sync::Arc;

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::analysis::finding::Finding;
use crate::analysis::scan::{Failed, Scan};
use crate::steps::handles::EnvironmentHandle;
use crate::steps::{Run, Step};
use crate::store::TreeId;

/// Scans a tree with an analyzer. A scan that fails is an error, unless a checker of your own is what makes it fail.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RunScan {
    /// The result of `prepare`.
    environment: EnvironmentHandle,
    analyzer: String,
    /// By default the clean tree.
    tree: Option<TreeId>,
    /// The only source files that matter. An analyzer may scan others too.
    only: Option<Vec<String>>,
    /// The `checker` of a `build_checker`, to run instead of the analyzer's own.
    checker: Option<TreeId>,
    /// With a checker, for a tree that may well not build: a scan that fails without it too is then `unusable`.
    #[serde(default)]
    doubtful: bool,
}

#[derive(Serialize, JsonSchema)]
pub struct Scanned {
    unusable: bool,
    /// None if the checker made the scan fail.
    findings: Option<Vec<Finding>>,
    /// Why it did.
    problem: Option<String>,
}

impl Step for RunScan {
    const NAME: &str = "scan";
    const VERSION: Option<u32> = Some(1);
    type Output = Scanned;

    async fn depends_on(&self, run: &Run) -> Result<String> {
        Ok(format!(
            "{} {}",
            run.station(&self.analyzer, &self.environment).await?.id(),
            run.language_digest(&self.environment)?
        ))
    }

    async fn run(self, run: Arc<Run>) -> Result<Scanned> {
        let (environment, station) =
            (run.environment(&self.environment)?, run.station(&self.analyzer, &self.environment).await?);
        let tree = self.tree.map_or_else(|| Ok(environment.tree.clone()), |id| run.tree(&id))?;
        let checker = self.checker.map(|id| run.tree(&id)).transpose()?;
        let only = self.only.as_deref().filter(|it| !it.is_empty() && station.analyzer.file.per_file);
        let scan =
            Scan { workshop: run.workshop(), environment: &environment, tree: &tree, only, checker: checker.as_ref() };
        match station.scan(scan).await {
            Err(error) if checker.is_some() && error.is::<Failed>() => {
                let unusable = match station.scan(Scan { checker: None, ..scan }).await {
                    Err(error) if self.doubtful && error.is::<Failed>() => true,
                    plain => plain.map(|_| false)?,
                };
                Ok(Scanned { unusable, findings: None, problem: Some(error.to_string()) })
            }
            scanned => Ok(Scanned { unusable: false, findings: Some(scanned?), problem: None }),
        }
    }
}
