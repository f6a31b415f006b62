use std::collections::HashSet;
use std::sync::Arc;

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::inject::Bug;
use super::places::{Reach, Spot};
use super::rewriter::{Rewriter, operators_digest};
use crate::source::Json;
use crate::steps::handles::{Named, SuiteHandle};
use crate::steps::{Run, Step, in_background};
use crate::store::TreeId;

/// Rewrites the code around a bug, and keeps the bug. It uses the first operator that applies and gives readable code,
/// or else the rewrite with the fewest flaws. Nothing is built or tested.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Transform {
    /// The result of `baseline`.
    suite: SuiteHandle,
    /// The result of `inject`, or the `bug` of an earlier `transform`.
    bug: Bug,
    /// Entries of the result of `load`, in order of preference.
    operators: Vec<Named>,
    /// A test. Where an operator declines the bug's own function, it is offered the callers that this test reaches,
    /// in any file.
    witness: Option<String>,
    /// For a bug in code that does not run: any other function of its file that the witness reaches is offered.
    #[serde(default)]
    beside: bool,
    /// Trees not to give, such as those already refused.
    #[serde(default)]
    avoid: Vec<TreeId>,
    /// A rewrite that misses more of its rule's preferences is not made. By default any is.
    max_flaws: Option<usize>,
    /// The most `choices` to give. By default, one.
    max_choices: Option<usize>,
    /// Picks among an operator's rewrites.
    seed: Json,
}

#[derive(Serialize, JsonSchema)]
pub struct Transformed {
    bug: Bug,
    operator: String,
    rule: String,
    /// If the operator `narrows` the bug: `bug`, and then other rewrites of that place which read as well.
    choices: Vec<Bug>,
}

impl Step for Transform {
    const NAME: &str = "transform";
    const VERSION: Option<u32> = Some(3);
    /// None if every operator declines.
    type Output = Option<Transformed>;

    async fn depends_on(&self, run: &Run) -> Result<String> {
        operators_digest(run, &self.suite, &self.operators)
    }

    async fn run(self, run: Arc<Run>) -> Result<Option<Transformed>> {
        let suite = run.suite(&self.suite)?;
        in_background(move || {
            let (spot, spared) = (Spot::of(&self.bug), HashSet::new());
            let tree = run.tree(&self.bug.tree)?;
            let places = match &self.witness {
                None => vec![spot],
                Some(witness) => {
                    let reach = Reach::new(&run, &suite, witness)?;
                    match self.beside {
                        true => reach.beside(&tree, &self.bug, &self.seed)?,
                        false => reach.leading_to(&tree, &spot)?,
                    }
                }
            };
            let rewriter = Rewriter {
                run: &run,
                suite: &suite,
                seed: &self.seed,
                max_flaws: self.max_flaws,
                max_choices: self.max_choices.unwrap_or(1).max(1),
                avoid: &self.avoid,
                spared: &spared,
            };
            let operators: Vec<&str> = self.operators.iter().map(|operator| operator.name.as_str()).collect();
            let rewrites = rewriter.best(&operators, &places, &self.bug, None)?;
            let Some(first) = rewrites.first() else { return Ok(None) };
            let narrows = run.catalog().transform(&first.operator)?.file.narrows;
            Ok(Some(Transformed {
                bug: first.bug.clone(),
                operator: first.operator.clone(),
                rule: first.rule.clone(),
                choices: rewrites.iter().filter(|_| narrows).map(|rewrite| rewrite.bug.clone()).collect(),
            }))
        })
        .await
    }
}
