use std::sync::Arc;

use anyhow::Result;
use schemars::JsonSchema;
use serde::Deserialize;

use super::stored::Stored;
use crate::steps::{Run, Step};

/// Removes the images that this run pulled for a task, unless another task is at work in them, and gives their names.
/// The task's `bench` cannot be used after it.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ReleaseImages {
    task: Stored,
}

impl Step for ReleaseImages {
    const NAME: &str = "release_images";
    type Output = Vec<String>;

    async fn run(self, run: Arc<Run>) -> Result<Vec<String>> {
        run.workshop().sandboxes.release(&self.task.load(&run)?.id).await
    }
}
