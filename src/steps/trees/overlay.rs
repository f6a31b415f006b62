use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::steps::{Run, Step, in_background};
use crate::store::TreeId;

/// Copies the files of a folder into a tree, and gives the new tree. The folder is read in the same way as a subject,
/// so build output is left out.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Overlay {
    tree: TreeId,
    folder: PathBuf,
}

impl Step for Overlay {
    const NAME: &str = "overlay";
    const PATHS: Option<&str> = Some("folder");
    type Output = TreeId;

    async fn run(self, run: Arc<Run>) -> Result<TreeId> {
        in_background(move || {
            let (store, tree) = (run.store(), run.tree(&self.tree)?);
            let mut changes = Vec::new();
            for (path, entry) in run.services.finder().folder(&self.folder.canonicalize()?)? {
                if tree.entry(&path) != Some(&entry) {
                    changes.push((path, Some((store.get(&entry.hash)?, entry.mode))));
                }
            }
            Ok(tree.with(store, changes)?.id)
        })
        .await
    }
}
