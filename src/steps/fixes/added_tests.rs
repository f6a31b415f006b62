use std::sync::Arc;

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::steps::handles::BenchHandle;
use crate::steps::{Run, Step, in_background};
use crate::store::TreeId;
use crate::store::patch::DoesNotApply;
use crate::task::bench::Bench;
use crate::toolchain::test_files::{Names, TestFile};

/// Finds the tests that a patch or a tree adds to a task, and undoes its edits to production code. Without either, it finds
/// those of the task's own test patch.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AddedTests {
    /// The result of `bench`.
    bench: BenchHandle,
    /// The id of a patch.
    patch: Option<String>,
    /// An edit of the bench's tree.
    tree: Option<TreeId>,
    names: Option<Names>,
}

#[derive(Default, Serialize, JsonSchema)]
pub struct Added {
    /// Why the patch does not apply, or none.
    problem: Option<String>,
    /// How the patch was applied.
    way: Option<String>,
    /// The parts of it that were not.
    left_out: Vec<String>,
    /// Empty if no test is found.
    files: Vec<TestFile>,
    /// Those of them that the task's code already has.
    existing: Vec<TestFile>,
    /// The trees with the tests in them, without the fix and with it.
    before: Option<TreeId>,
    after: Option<TreeId>,
    /// The edits that were undone: those to production code and its data, those that collide with the fix, and links.
    flagged: Vec<String>,
}

impl AddedTests {
    fn find(self, run: &Run, bench: &Bench) -> Result<Added> {
        let (store, trees, toolchain) = (run.store(), &bench.trees, bench.known_toolchain()?);
        let is_own = self.tree.is_none() && self.patch.is_none();
        let mut added = Added::default();
        let edited = match (self.tree, self.patch) {
            (Some(tree), _) => run.tree(&tree)?,
            (_, Some(patch)) => match bench.with_trial(run.workshop(), &store.get(&patch)?) {
                Ok(applied) => {
                    added = Added { way: Some(applied.way), left_out: applied.left_out, ..added };
                    applied.tree
                }
                Err(error) => {
                    return Ok(Added {
                        problem: Some(error.downcast::<DoesNotApply>()?.to_string()),
                        ..Added::default()
                    });
                }
            },
            _ => trees.start.with(store, trees.whole.changes_since(store, &trees.fixed)?)?,
        };
        let [before, after] =
            if is_own { [edited.clone(), trees.whole.clone()] } else { bench.as_tests(run.workshop(), &edited)? };
        let flagged = edited.differences(&before);
        let files = toolchain.test_files(store, &trees.start, &before, &self.names.unwrap_or_default())?;
        let existing = files.iter().filter(|it| trees.start.entry(&it.path).is_some()).cloned().collect();
        Ok(Added { files, existing, before: Some(before.id), after: Some(after.id), flagged, ..added })
    }
}

impl Step for AddedTests {
    const NAME: &str = "added_tests";
    type Output = Added;

    async fn run(self, run: Arc<Run>) -> Result<Added> {
        let bench = run.bench(&self.bench)?;
        in_background(move || self.find(&run, &bench)).await
    }
}
