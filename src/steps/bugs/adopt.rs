use std::sync::Arc;

use anyhow::Result;
use schemars::JsonSchema;
use serde::Deserialize;

use super::hunks::hunks;
use super::inject::Bug;
use super::load::rules_digest;
use super::locate::bug_in;
use super::sites::Site;
use crate::steps::handles::{Named, SuiteHandle};
use crate::steps::{Run, Step, in_background};
use crate::store::TreeId;

/// Turns an edit that was made elsewhere into a bug, with the given test as its witness. The bug's location is the
/// first change in a function that the test reaches. The result is none if the test is not usable, or if no file with a
/// function changed.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Adopt {
    /// The result of `baseline`.
    suite: SuiteHandle,
    /// An edit of the clean tree.
    tree: TreeId,
    /// An entry of the result of `load`.
    bug_type: Named,
    witness: String,
}

impl Step for Adopt {
    const NAME: &str = "adopt";
    const VERSION: Option<u32> = Some(1);
    type Output = Option<Bug>;

    async fn depends_on(&self, run: &Run) -> Result<String> {
        rules_digest(run, &self.suite.environment(), [&self.bug_type])
    }

    async fn run(self, run: Arc<Run>) -> Result<Option<Bug>> {
        let (suite, extent) = (run.suite(&self.suite)?, run.catalog().bug_type(&self.bug_type.name)?.file.extent);
        in_background(move || {
            let usable: Vec<String> = suite.measurement.tests.iter().map(|test| test.name.clone()).collect();
            if !usable.contains(&self.witness) {
                return Ok(None);
            }
            let context = suite.context(&self.witness)?;
            let hunks = hunks(&run, &suite, &suite.environment.tree, &run.tree(&self.tree)?)?;
            let changed = hunks.iter().flat_map(|hunk| hunk.functions.iter().map(|id| (*id, hunk.in_function)));
            let likeliest = changed.min_by_key(|(id, in_function)| (!context.contains(id), !in_function));
            let Some((function, _)) = likeliest else { return Ok(None) };
            let mut bug = bug_in(&run, &suite, &self.tree, &Site { function, ..Site::default() }, extent, None)?;
            // No probe shows which tests read a constant in a file of its own.
            if hunks.iter().any(|hunk| hunk.functions.is_empty()) {
                bug.reaching = usable;
            }
            bug.reaching.retain(|test| *test != self.witness);
            bug.reaching.insert(0, self.witness.clone());
            Ok(Some(Bug { eligible: vec![self.witness], ..bug }))
        })
        .await
    }
}
