use std::sync::Arc;

use anyhow::Result;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::steps::{Run, Step};
use crate::store::LogId;

/// Gives the end of a log.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Log {
    id: LogId,
    lines: usize,
}

impl Step for Log {
    const NAME: &str = "log";
    type Output = String;

    async fn run(self, run: Arc<Run>) -> Result<String> {
        Ok(crate::text::last_lines(&String::from_utf8_lossy(&run.store().log(&self.id)?), self.lines))
    }
}
