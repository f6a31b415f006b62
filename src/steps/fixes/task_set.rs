use std::sync::Arc;

use anyhow::Result;
use schemars::JsonSchema;
use serde::Deserialize;

use super::stored::Stored;
use crate::fault::bad_input;
use crate::steps::{Run, Step, in_background};
use crate::store::{scratch, tree};
use crate::task::strengthen;

/// Writes tasks into a folder of the run, each in the format that it came in, and gives that folder.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TaskSet {
    /// Results of `strengthen`, or items of the result of `tasks`.
    tasks: Vec<Stored>,
    /// Relative to the run folder. What it held is removed.
    folder: String,
}

impl Step for TaskSet {
    const NAME: &str = "task_set";
    type Output = String;

    async fn run(self, run: Arc<Run>) -> Result<String> {
        in_background(move || {
            tree::check_path(&self.folder)?;
            let folder = run.folder.dir.canonicalize()?.join(&self.folder);
            let tasks: Vec<_> = self.tasks.iter().map(|it| it.load(&run)).collect::<Result<_>>()?;
            if tasks.iter().filter_map(|it| it.environment.folder.as_ref()).any(|it| it.starts_with(&folder)) {
                return Err(bad_input("the run folder holds one of the sources", "pass another folder with --out"));
            }
            run.folder.change(&self.folder, |_| {
                scratch::remove_all(&folder)?;
                std::fs::create_dir_all(&folder)?;
                strengthen::write_as_given(&tasks, &folder)
            })?;
            Ok(self.folder)
        })
        .await
    }
}
