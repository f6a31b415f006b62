use std::sync::Arc;

use anyhow::Result;
use schemars::JsonSchema;
use serde::Deserialize;

use super::hunks::{hunks, reaching};
use super::inject::Bug;
use crate::steps::handles::SuiteHandle;
use crate::steps::{Run, Step, in_background};
use crate::store::TreeId;

/// Updates a bug after an edit of the code around it, such as an agent's transformation. The tests that reach the edit
/// join the bug's reaching tests.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Follow {
    /// The result of `baseline`.
    suite: SuiteHandle,
    /// Before the edit.
    bug: Bug,
    /// After it.
    tree: TreeId,
}

impl Step for Follow {
    const NAME: &str = "follow";
    const VERSION: Option<u32> = Some(2);
    type Output = Bug;

    async fn depends_on(&self, run: &Run) -> Result<String> {
        run.language_digest(&self.suite.environment())
    }

    async fn run(self, run: Arc<Run>) -> Result<Bug> {
        let suite = run.suite(&self.suite)?;
        in_background(move || {
            let (from, to, mut bug) = (run.tree(&self.bug.tree)?, run.tree(&self.tree)?, self.bug);
            let source = |tree| suite.environment.source(run.store(), tree, &bug.location.path);
            if let (Some(before), Some(after)) = (source(&from)?, source(&to)?) {
                bug.mark = bug.mark.followed(&before, &after);
                (bug.location, bug.lines) = Bug::locate(&after, &bug.location.path, &bug.mark, bug.extent);
            }
            let reaching = reaching(&suite, bug.reaching, &hunks(&run, &suite, &from, &to)?);
            Ok(Bug { tree: self.tree, reaching, ..bug })
        })
        .await
    }
}
