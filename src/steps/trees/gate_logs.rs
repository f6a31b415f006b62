use std::sync::Arc;

use anyhow::Result;
use schemars::JsonSchema;
use serde::Deserialize;

use super::evidence::write_gates;
use crate::record::case::GateRecord;
use crate::steps::{Run, Step};

/// Writes a verdict's record of gates, and their logs, into a folder of the run. It gives that folder's path.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GateLogs {
    /// Relative to the run folder.
    folder: String,
    /// The `gates` of a verdict.
    gates: Vec<GateRecord>,
}

impl Step for GateLogs {
    const NAME: &str = "gate_logs";
    type Output = String;

    async fn run(self, run: Arc<Run>) -> Result<String> {
        write_gates(&run, &self.folder, self.gates).map(|()| self.folder)
    }
}
