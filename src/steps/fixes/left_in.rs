use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::agent::outside::left_in;
use crate::fault::bad_input;
use crate::seal::Withheld;
use crate::steps::handles::{EnvironmentHandle, ProjectHandle};
use crate::steps::tables::pinning::pinned;
use crate::steps::{Run, Step, in_background};
use crate::store::TreeId;

/// Gives the tree that someone has left in a folder that held another, without what building and testing make.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct LeftIn {
    /// The result of `prepare` or of `bench`.
    project: ProjectHandle,
    folder: PathBuf,
    /// What the folder held at first.
    tree: TreeId,
    /// The `withheld` of a `seal` or a `seal_task`.
    #[serde(default)]
    withheld: Withheld,
}

impl Step for LeftIn {
    const NAME: &str = "left_in";
    const PATHS: Option<&str> = Some("folder");
    type Output = TreeId;

    async fn run(self, run: Arc<Run>) -> Result<TreeId> {
        if !self.folder.is_dir() {
            return Err(bad_input(format!("{} is no folder", self.folder.display()), "name the project's folder"));
        }
        let toolchain = match run.benches.get(&self.project.id) {
            Some(bench) => bench.toolchain.clone(),
            None => Some(run.environment(&EnvironmentHandle { id: self.project.id.clone() })?.toolchain.clone()),
        };
        in_background(move || {
            let left =
                left_in(run.store(), &self.folder, toolchain.as_deref(), &run.tree(&self.tree)?, &self.withheld)?;
            pinned(&run, "folder", &[&self.folder], left.id)
        })
        .await
    }
}
