use std::sync::Arc;

use anyhow::Result;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::source::Table;
use crate::steps::{Run, Step};
use crate::store::{Tree, TreeId};

/// Gives a tree with some files written or deleted.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct EditTree {
    /// By default an empty one.
    tree: Option<TreeId>,
    /// The text of each file, by path.
    #[serde(default)]
    write: Table<String>,
    #[serde(default)]
    delete: Vec<String>,
}

impl Step for EditTree {
    const NAME: &str = "edit";
    type Output = TreeId;

    async fn run(self, run: Arc<Run>) -> Result<TreeId> {
        let tree = self.tree.map_or_else(|| Tree::empty(run.store()), |id| run.tree(&id))?;
        let tree = tree.with(run.store(), self.delete.into_iter().map(|path| (path, None)))?;
        Ok(tree.with_files(run.store(), self.write.into_iter().map(|(path, text)| (path, text.into_bytes())))?.id)
    }
}
