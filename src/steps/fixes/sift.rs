use std::sync::Arc;

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::task_tests::TaskTested;
use crate::steps::handles::BenchHandle;
use crate::steps::{Run, Step};
use crate::task::contract::Tally;

/// Sorts a task's tests by their results before and after its reference fix.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Sift {
    /// The result of `bench`.
    bench: BenchHandle,
    /// A result of `task_tests`. Without it, every test counts as failing.
    before: Option<TaskTested>,
    after: TaskTested,
}

#[derive(Serialize, JsonSchema)]
pub struct Sifted {
    /// Of the whole lists.
    id: String,
    /// How many tests the reference reported.
    reported: usize,
    fail_to_pass: usize,
    pass_to_pass: usize,
    /// How many more there would be without a cap.
    pass_to_pass_left_out: usize,
    /// Whether each test of the task's own fail-to-pass list went from fail to pass. None if it has no list.
    as_published: Option<bool>,
    /// Set aside, since they pass in only some runs of a tree.
    flaky: Vec<String>,
    /// Listed as fail-to-pass, and failing with the reference.
    unfixed: Vec<String>,
    /// Listed as fail-to-pass, and not reported with the reference.
    unseen: Vec<String>,
    /// Listed as fail-to-pass, and passing without the fix.
    passing_unfixed: Vec<String>,
    /// Listed as pass-to-pass, and failing or not reported with the reference.
    set_aside: Vec<String>,
}

impl Step for Sift {
    const NAME: &str = "sift";
    type Output = Sifted;

    async fn run(self, run: Arc<Run>) -> Result<Sifted> {
        let (bench, store) = (run.bench(&self.bench)?, run.store());
        let before: Tally = self.before.map(|it| store.get_json(&it.tally)).transpose()?.unwrap_or_default();
        let (task, after): (_, Tally) = (&bench.task, store.get_json(&self.after.tally)?);
        let contract = bench.contract(&before, &after)?;
        let is_listed = !task.fail_to_pass.is_empty() && !bench.gives_reward();
        Ok(Sifted {
            id: store.put_json(&contract)?,
            reported: after.passes.len(),
            fail_to_pass: contract.fail_to_pass.len(),
            pass_to_pass: contract.pass_to_pass.len(),
            pass_to_pass_left_out: contract.left_out,
            as_published: is_listed.then(|| contract.fail_to_pass == task.fail_to_pass),
            flaky: contract.flaky,
            unfixed: contract.unfixed,
            unseen: contract.unseen,
            passing_unfixed: contract.passing_unfixed,
            set_aside: contract.set_aside,
        })
    }
}
