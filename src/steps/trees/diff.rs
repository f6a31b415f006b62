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
    /// Gives a file that is not UTF-8 text in git's binary form, so that the patch applies.
    #[serde(default)]
    exact: bool,
}

impl Step for Diff {
    const NAME: &str = "diff";
    type Output = String;

    async fn run(self, run: Arc<Run>) -> Result<String> {
        let (from, to) = (run.tree(&self.from)?, run.tree(&self.to)?);
        if self.exact {
            return patch::as_text(run.store(), &from, &to, run.workshop().scratch.new_folder()?.path());
        }
        Ok(String::from_utf8_lossy(&patch::between(run.store(), &from, &to)?).into_owned())
    }
}
