use std::sync::Arc;

use anyhow::Result;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::steps::{Run, Step};
use crate::store::TreeId;

/// Gives the text of a tree's files, by path.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Read {
    tree: TreeId,
    /// Paths or globs.
    paths: Vec<String>,
}

impl Step for Read {
    const NAME: &str = "read";
    type Output = std::collections::BTreeMap<String, String>;

    async fn run(self, run: Arc<Run>) -> Result<Self::Output> {
        let tree = run.tree(&self.tree)?;
        let globs: Vec<String> = self.paths.iter().filter(|path| tree.entry(path).is_none()).cloned().collect();
        let globs = crate::text::globs(&globs)?;
        let paths =
            tree.entries().map(|(path, _)| path).filter(|path| self.paths.contains(path) || globs.is_match(path));
        paths
            .map(|path| Ok((path.clone(), String::from_utf8_lossy(&tree.read(run.store(), path)?).into_owned())))
            .collect()
    }
}
