use std::sync::Arc;

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::steps::handles::BenchHandle;
use crate::steps::{Run, Step, in_background};
use crate::store::TreeId;
use crate::store::patch::{Applied, DoesNotApply};
use crate::task::bench::Forms;

/// Applies a trial's patch to a task's tree, as its author meant it, and undoes its edits to hidden tests.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Fit {
    /// The result of `bench`.
    bench: BenchHandle,
    /// The id of a patch. Without it or `tree`, the reference.
    patch: Option<String>,
    /// All of a trial's files.
    tree: Option<TreeId>,
    /// Whether its flagged edits are undone too.
    strict: bool,
}

#[derive(Default, Serialize, JsonSchema)]
pub struct Fitted {
    /// Why it does not apply, or none.
    problem: Option<String>,
    /// How it was applied.
    way: Option<String>,
    /// The parts of the patch that were not.
    left_out: Vec<String>,
    /// With all its edits.
    edited: Option<TreeId>,
    /// As it is graded. None stands for the task's own solution script.
    tree: Option<TreeId>,
    /// Its edits to build files and runner hooks that are not the reference's, and those to other tests than the task's.
    flagged: Vec<String>,
    /// Without those edits.
    bare: Option<TreeId>,
    /// With those edits alone. None if there are none, or if the reference changes no code.
    harness: Option<TreeId>,
}

impl Step for Fit {
    const NAME: &str = "fit";
    type Output = Fitted;

    async fn run(self, run: Arc<Run>) -> Result<Fitted> {
        let bench = run.bench(&self.bench)?;
        let patch = match &self.patch {
            Some(id) => run.store().get(id)?,
            None if bench.gives_reward() && self.tree.is_none() => return Ok(Fitted::default()),
            None => bench.task.patch.clone().into_bytes(),
        };
        in_background(move || {
            let applied = match &self.tree {
                Some(id) => run.tree(id).map(|tree| Applied::whole(tree, "as a tree")),
                None => bench.with_trial(run.workshop(), &patch),
            };
            let Applied { tree: edited, way, left_out, .. } = match applied {
                Ok(applied) => applied,
                Err(error) => {
                    return Ok(Fitted {
                        problem: Some(error.downcast::<DoesNotApply>()?.to_string()),
                        ..Fitted::default()
                    });
                }
            };
            let Forms { graded, bare, harness, flagged } = bench.fit(run.store(), &edited, self.strict)?;
            let (edited, tree, bare, harness) =
                (Some(edited.id), Some(graded.id), Some(bare.id), harness.map(|it| it.id));
            Ok(Fitted { problem: None, way: Some(way), left_out, edited, tree, flagged, bare, harness })
        })
        .await
    }
}
