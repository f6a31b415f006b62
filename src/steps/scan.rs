//! The primitives that run analyzers, or read what they wrote elsewhere.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::inputs::pinned;
use super::test::keep_log;
use super::{Handle, Run, Step, in_background};
use crate::analysis::finding::{self, Finding};
use crate::analysis::scan::{Failed, Scan};
use crate::fault::bad_input;
use crate::formats::sarif;

/// Scans a tree with an analyzer. A scan that fails is an error, unless a checker of your own is what makes it fail.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RunScan {
    /// The result of `prepare`.
    environment: Handle,
    analyzer: String,
    /// By default the clean tree.
    tree: Option<String>,
    /// The only source files that matter. An analyzer may scan others too.
    only: Option<Vec<String>>,
    /// The `checker` of a `build_checker`, to run instead of the analyzer's own.
    checker: Option<String>,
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

/// Builds a checker for an analyzer from its sources alone, in a new sandbox.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct BuildChecker {
    /// The result of `prepare`.
    environment: Handle,
    analyzer: String,
    tree: String,
    /// The folder of the tree that holds it, with a slash at its end. By default the root.
    #[serde(default)]
    folder: String,
}

#[derive(Serialize, JsonSchema)]
pub struct Built {
    /// A tree of the files that were taken.
    sources: String,
    /// For `scan`. None if it does not build.
    checker: Option<String>,
    /// The id of the output.
    log: String,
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
        Ok(Built { sources, checker: checker.map(|it| it.id), log: keep_log(&run, &log)? })
    }
}

/// Reads the findings of a SARIF file that was made from the clean tree, on any machine.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ReadSarif {
    /// The result of `prepare`.
    environment: Handle,
    file: PathBuf,
}

impl Step for ReadSarif {
    const NAME: &str = "sarif";
    type Output = Vec<Finding>;

    async fn run(self, run: Arc<Run>) -> Result<Vec<Finding>> {
        let environment = run.environment(&self.environment)?;
        in_background(move || {
            let unusable = |error| {
                bad_input(format!("cannot use {}: {error:#}", self.file.display()), "give the SARIF of a finished scan")
            };
            let alerts = sarif::read_file(&self.file).map_err(unusable)?.alerts;
            pinned(&run, "sarif", finding::place(run.store(), &environment, &environment.tree, "", alerts)?)
        })
        .await
    }
}
