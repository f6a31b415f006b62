use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use schemars::JsonSchema;
use serde::Deserialize;

use super::clone;
use crate::fault::bad_input;
use crate::formats::history;
use crate::steps::handles::EnvironmentHandle;
use crate::steps::tables::pinning::pinned;
use crate::steps::{Run, Step, in_background};
use crate::store::patch;
use crate::toolchain::Role;

/// Lists, for each file, the lines of production code that are new or changed since a git revision.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ChangedLines {
    /// The result of `prepare`.
    environment: EnvironmentHandle,
    /// A git clone. By default the subject's own.
    repository: Option<PathBuf>,
    revision: String,
}

impl Step for ChangedLines {
    const NAME: &str = "changed_lines";
    const PATHS: Option<&str> = Some("repository");
    type Output = BTreeMap<String, BTreeSet<usize>>;

    async fn run(self, run: Arc<Run>) -> Result<Self::Output> {
        let environment = run.environment(&self.environment)?;
        in_background(move || {
            let (store, now) = (run.store(), &environment.tree);
            let (folder, _) = clone::of(&run, &environment.subject.name, self.repository.as_deref())?;
            let base = history::commit(&folder, &self.revision).map_err(|_| {
                bad_input(
                    format!("{} has no revision `{}`", folder.display(), self.revision),
                    "give a tag, a branch or a commit",
                )
            })?;
            let mut lines = BTreeMap::new();
            for (path, _) in now.entries().filter(|(path, _)| environment.role(path) == Role::Production) {
                let then = now.with_files(store, [(path.clone(), base.file(&folder, path))])?;
                lines.insert(path.clone(), patch::added_lines(store, &then, now, path)?);
            }
            lines.retain(|_, changed| !changed.is_empty());
            pinned(&run, "changed lines", self.repository.as_slice(), lines)
        })
        .await
    }
}
