use std::collections::HashSet;
use std::sync::Arc;

use anyhow::{Context, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::steps::{Run, Step, in_background};
use crate::store::TreeId;
use crate::store::patch;

/// Measures how a bug's patch grew with each transformation, given the tree after each one. Every patch is taken
/// against the same clean tree.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Measure {
    /// The clean tree.
    from: TreeId,
    /// The tree after each step; the last is the final one.
    steps: Vec<TreeId>,
}

#[derive(Debug, PartialEq, Serialize, JsonSchema)]
pub struct Measures {
    /// The lines of the final patch that are not blank, with its headers and context.
    lines: usize,
    hunks: usize,
    files: usize,
    /// The lines of all the steps' patches, over those of the final one.
    accumulation: f64,
    /// The share of the lines that the first patch adds which the final one adds too.
    retention: f64,
    /// How alike the added lines of the two are as sequences, from 0 to 1.
    similarity: f64,
}

impl Step for Measure {
    const NAME: &str = "measure";
    const VERSION: Option<u32> = Some(1);
    type Output = Measures;

    async fn run(self, run: Arc<Run>) -> Result<Measures> {
        in_background(move || {
            let from = run.tree(&self.from)?;
            let patch = |id: &TreeId| {
                Ok(String::from_utf8_lossy(&patch::between(run.store(), &from, &run.tree(id)?)?).into_owned())
            };
            measures(&self.steps.iter().map(patch).collect::<Result<Vec<_>>>()?).context("`steps` is empty")
        })
        .await
    }
}

fn measures(patches: &[String]) -> Option<Measures> {
    let size = |patch: &String| patch.lines().filter(|line| !line.trim().is_empty()).count();
    let added = |patch: &'_ String| -> Vec<String> {
        let lines = patch.lines().filter(|line| !line.starts_with("+++ ")).filter_map(|line| line.strip_prefix('+'));
        lines.map(str::trim).filter(|line| !line.is_empty()).map(str::to_owned).collect()
    };
    let share = |part: usize, whole: usize| {
        if whole == 0 { 1.0 } else { (part as f64 / whole as f64 * 1000.0).round() / 1000.0 }
    };
    let (last, first_added, last_added) = (patches.last()?, added(patches.first()?), added(patches.last()?));
    let starting = |prefix| last.lines().filter(|line| line.starts_with(prefix)).count();
    let kept: HashSet<&String> = last_added.iter().collect();
    let ops = similar::capture_diff_slices(similar::Algorithm::Myers, &first_added, &last_added);
    let in_order: usize =
        ops.iter().filter(|op| op.tag() == similar::DiffTag::Equal).map(|op| op.old_range().len()).sum();
    Some(Measures {
        lines: size(last),
        hunks: starting("@@ "),
        files: starting("diff --git "),
        accumulation: share(patches.iter().map(size).sum(), size(last)),
        retention: share(first_added.iter().filter(|line| kept.contains(line)).count(), first_added.len()),
        similarity: share(2 * in_order, first_added.len() + last_added.len()),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_later_step_rewrites_half_of_the_first() {
        let head = "diff --git a/f b/f\n--- a/f\n+++ b/f\n@@ -1,1 +1,2 @@\n";
        let patches = [format!("{head}+a\n+b\n"), format!("{head}+  a\n+c\n+\n@@ -9,1 +9,2 @@\n+d\n \n")];
        let expected = Measures { lines: 9, hunks: 2, files: 1, accumulation: 1.667, retention: 0.5, similarity: 0.4 };
        assert_eq!(measures(&patches), Some(expected));
    }
}
