//! The primitives that run a task's tests, and say what came of them.

use std::sync::Arc;

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Handle, Run, Step, in_background};
use crate::spec::Json;
use crate::store::patch::{Applied, DoesNotApply};
use crate::task::bench::{Forms, Place};
use crate::task::contract::{Contract, Tally};
use crate::task::runs::{Runs, Which};
use crate::toolchain::outcome::Breakdown;

/// Applies a trial's patch to a task's tree, as its author meant it, and undoes its edits to hidden tests.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Fit {
    /// The result of `bench`.
    bench: Handle,
    /// The id of a patch. Without it or `tree`, the reference.
    patch: Option<String>,
    /// All of a trial's files.
    tree: Option<String>,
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
    edited: Option<String>,
    /// As it is graded. None stands for the task's own solution script.
    tree: Option<String>,
    /// Its edits to build files and runner hooks that are not the reference's, and those to other tests than the task's.
    flagged: Vec<String>,
    /// Without those edits.
    bare: Option<String>,
    /// With those edits alone. None if there are none, or if the reference changes no code.
    harness: Option<String>,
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

/// Gives a tree with a task's own tests in it, and the project's other tests as they were.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct World {
    /// The result of `bench`.
    bench: Handle,
    /// Without it, the reference.
    tree: Option<String>,
}

impl Step for World {
    const NAME: &str = "world";
    const VERSION: Option<u32> = Some(1);
    type Output = String;

    async fn run(self, run: Arc<Run>) -> Result<String> {
        let bench = run.bench(&self.bench)?;
        let tree = match (&self.tree, &bench.place) {
            (Some(id), _) => Some(bench.with_old_tests(run.store(), &run.tree(id)?)?),
            (None, Place::Image(image)) => image.solved(run.workshop(), &bench.task).await?,
            (None, Place::Toolchain(..)) => None,
        };
        Ok(bench.with_tests(run.workshop(), tree.as_ref().unwrap_or(&bench.trees.fixed))?.id)
    }
}

/// Runs a task's tests on a tree, each time in a new workspace.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TaskTests {
    /// The result of `bench`.
    bench: Handle,
    /// Without it, the reference.
    tree: Option<String>,
    #[schemars(range(min = 1))]
    times: usize,
    /// With a toolchain, runs the project's other tests too.
    #[serde(default)]
    whole_suite: bool,
    /// For a case of a benchmark, runs only the files or classes of its exposing tests.
    #[serde(default)]
    only_exposing: bool,
    /// A result of `sift`. For a case of a benchmark, runs only what its lists need.
    lists: Option<Handle>,
    /// Any value. A new one runs the tests again instead of recalling their result.
    #[serde(default)]
    round: Json,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Tested {
    /// The id of each test's passes.
    tally: String,
    /// Why the last run has no results to trust, or none.
    breakdown: Option<Breakdown>,
    /// The id of its output.
    log: String,
}

impl Step for TaskTests {
    const NAME: &str = "task_tests";
    const VERSION: Option<u32> = Some(1);
    const RETRIED: bool = true;
    type Output = Tested;

    async fn run(self, run: Arc<Run>) -> Result<Tested> {
        let (bench, tree) = (run.bench(&self.bench)?, self.tree.map(|id| run.tree(&id)).transpose()?);
        let lists: Option<Contract> = self.lists.map(|lists| run.store().get_json(&lists.id)).transpose()?;
        let which = match &lists {
            _ if self.whole_suite => Which::WholeSuite,
            _ if self.only_exposing => Which::Exposing,
            Some(lists) => Which::For(lists),
            None => Which::Own,
        };
        let Runs { tally, breakdown, log } =
            bench.runs(run.workshop(), tree.as_ref(), which, self.times, &self.round).await?;
        Ok(Tested { tally: run.store().put_json(&tally)?, breakdown, log: run.store().put(log.as_bytes())? })
    }
}

/// Sorts a task's tests by their results before and after its reference fix.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Sift {
    /// The result of `bench`.
    bench: Handle,
    /// A result of `task_tests`. Without it, every test counts as failing.
    before: Option<Tested>,
    after: Tested,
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

/// Says which of the required tests a run did not pass. A test that was skipped or not reported never passes.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Unmet {
    /// The result of `sift`.
    required: Handle,
    /// A result of `task_tests`.
    run: Tested,
}

#[derive(Serialize, JsonSchema)]
pub struct Shortfall {
    failed: Vec<String>,
    unseen: Vec<String>,
}

impl Step for Unmet {
    const NAME: &str = "unmet";
    type Output = Shortfall;

    async fn run(self, run: Arc<Run>) -> Result<Shortfall> {
        let (contract, tally): (Contract, Tally) =
            (run.store().get_json(&self.required.id)?, run.store().get_json(&self.run.tally)?);
        let unmet = contract.required.into_iter().filter(|it| tally.passes.get(it) != Some(&tally.runs));
        let (failed, unseen) = unmet.partition(|it| tally.passes.contains_key(it));
        Ok(Shortfall { failed, unseen })
    }
}

/// Lists the tests that passed in every run of one result of `task_tests`, and in no run of another.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Passes {
    run: Tested,
    except: Option<Tested>,
}

impl Step for Passes {
    const NAME: &str = "passes";
    type Output = Vec<String>;

    async fn run(self, run: Arc<Run>) -> Result<Vec<String>> {
        let tally: Tally = run.store().get_json(&self.run.tally)?;
        let other: Tally = self.except.map(|it| run.store().get_json(&it.tally)).transpose()?.unwrap_or_default();
        let is_listed = |(test, passes): &(String, usize)| {
            *passes == tally.runs && other.passes.get(test).is_none_or(|it| *it == 0)
        };
        Ok(tally.passes.clone().into_iter().filter(is_listed).map(|(test, _)| test).collect())
    }
}
