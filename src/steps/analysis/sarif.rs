use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::analysis::finding::{self, Finding};
use crate::fault::bad_input;
use crate::formats::sarif;
use crate::steps::handles::EnvironmentHandle;
use crate::steps::tables::pinning::pinned;
use crate::steps::{Run, Step, in_background};

/// Reads the findings of a SARIF file that was made from the clean tree, on any machine.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ReadSarif {
    /// The result of `prepare`.
    environment: EnvironmentHandle,
    file: PathBuf,
}

impl Step for ReadSarif {
    const NAME: &str = "sarif";
    const PATHS: Option<&str> = Some("file");
    type Output = Vec<Finding>;

    async fn run(self, run: Arc<Run>) -> Result<Vec<Finding>> {
        let environment = run.environment(&self.environment)?;
        in_background(move || {
            let unusable = |error| {
                bad_input(format!("cannot use {}: {error:#}", self.file.display()), "give the SARIF of a finished scan")
            };
            let alerts = sarif::read_file(&self.file).map_err(unusable)?.alerts;
            let findings = finding::place(run.store(), &environment, &environment.tree, "", alerts)?;
            pinned(&run, "sarif", &[self.file], findings)
        })
        .await
    }
}
