use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use schemars::JsonSchema;
use serde::Deserialize;

use super::tasks::{TaskBrief, Tasks};
use crate::steps::tables::pinning::pinned;
use crate::steps::{Run, Step};
use crate::task;

/// Makes a task that has no fix from a project and an issue. It gives what `tasks` gives for each.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Issue {
    /// A folder, a `URL@rev` or the name of a subject file.
    subject: String,
    /// The issue's text.
    file: PathBuf,
}

impl Step for Issue {
    const NAME: &str = "issue";
    const PATHS: Option<&str> = Some("file");
    type Output = TaskBrief;

    async fn run(self, run: Arc<Run>) -> Result<TaskBrief> {
        let task = task::local::issue(self.subject, &self.file)?;
        pinned(&run, "issue", &[&self.file], &task.statement)?;
        Tasks { sources: Vec::new(), fields: Vec::new() }.brief(&run, &self.file.to_string_lossy(), task)
    }
}
