//! Steps get a brief of each task, and the rest stays in the store.

use anyhow::Result;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::steps::Run;
use crate::task::Task;
use crate::task::import::BadRow;

/// A task, by an item of the result of `tasks`.
#[derive(Deserialize, JsonSchema)]
#[schemars(extend("additionalProperties" = true))]
pub(super) struct Stored {
    stored: String,
}

impl Stored {
    pub(super) fn load(&self, run: &Run) -> Result<Task> {
        run.store().get_json(&self.stored)
    }
}

pub fn fall_short(run: &Run, bad: &[BadRow]) {
    bad.iter().for_each(|it| tracing::warn!("{}: {}", it.place, it.reason));
    let listed = bad.iter().take(20).map(|it| format!("{} cannot be read: {}", it.place, it.reason));
    run.folder.findings().shortfalls.extend(listed);
}
