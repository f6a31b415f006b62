use std::sync::Arc;

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::steps::{Run, Step, in_background};
use crate::store::TreeId;
use crate::store::patch;
use crate::task::bench::patched;

/// Applies a patch, given as text, to the first of several trees that the patch fits. A tree that has none of the
/// changes yet is preferred, and then one that matches all the patch's context lines.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Apply {
    #[schemars(length(min = 1))]
    trees: Vec<TreeId>,
    patch: String,
}

#[derive(Default, Serialize, JsonSchema)]
pub struct Applied {
    /// None if it fits none.
    tree: Option<TreeId>,
    /// Why it does not fit the first.
    problem: Option<String>,
    /// How it was applied.
    way: Option<String>,
    /// The parts of it that were not.
    left_out: Vec<String>,
}

impl Step for Apply {
    const NAME: &str = "apply";
    const VERSION: Option<u32> = Some(3);
    type Output = Applied;

    async fn run(self, run: Arc<Run>) -> Result<Applied> {
        in_background(move || {
            let (mut fitting, mut problem) = (Vec::new(), None);
            for id in &self.trees {
                let tree = run.tree(id)?;
                match patched(run.workshop(), &tree, self.patch.as_bytes()).and_then(|it| it.if_new_to(&tree)) {
                    Ok(applied) => fitting.push(applied),
                    Err(error) => drop(problem.get_or_insert(error.downcast::<patch::DoesNotApply>()?.to_string())),
                }
            }
            Ok(match fitting.into_iter().min_by_key(|applied| (applied.was_partly_there, applied.is_doubtful)) {
                Some(best) => {
                    Applied { tree: Some(best.tree.id), problem: None, way: Some(best.way), left_out: best.left_out }
                }
                None => Applied { problem, ..Applied::default() },
            })
        })
        .await
    }
}
