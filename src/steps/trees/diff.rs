use std::sync::Arc;

use anyhow::Result;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::steps::{Run, Step};
use crate::store::TreeId;
use crate::store::patch;

/// Gives the patch from one tree to another, as text.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Diff {
    from: TreeId,
    to: TreeId,
}

impl Step for Diff {
    const NAME: &str = "diff";
    type Output = String;

    async fn run(self, run: Arc<Run>) -> Result<String> {
        Ok(String::from_utf8_lossy(&patch::between(run.store(), &run.tree(&self.from)?, &run.tree(&self.to)?)?)
            .into_owned())
    }
}
