//! What a bug report of a case would say, taken from one of the tests that expose its bug.

mod narrowing;
mod scene;
pub(super) mod secrets;
mod set_up;

use std::time::Duration;

use anyhow::{Context, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use narrowing::Trials;
use scene::{Names, Scene};

use super::bench::{Bench, Venue};
use super::cases;
use super::contract::Contract;
use super::runs::Which;
use crate::record::case::Case;
use crate::spec::Library;
use crate::text::last_lines;
use crate::toolchain::outcome::Failure;
use crate::workshop::environment::Environment;
use crate::workshop::worker::Workshop;

/// Of the exposing tests, this many are looked at.
const MOST_TESTS: usize = 60;
/// Of the way in which accounts are made. They are cached under it.
const VERSION: u32 = 2;

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Detail {
    /// How a test fails.
    Symptom,
    /// Also that test's code, up to its failure.
    Example,
    /// Also the lines of production code on the failure's trace.
    Trace,
}

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Account {
    /// The bug type's, in the case's language.
    symptom: Option<String>,
    /// Of the failure, such as an exception's class.
    kind: String,
    message: String,
    /// The test up to its failure, or none.
    example: Option<String>,
    /// The fixtures, helpers and fields that it uses.
    set_up: Vec<String>,
    failing_line: Option<String>,
    /// Innermost first.
    trace: Vec<Frame>,
    /// The id of the test that all this is from. It is for our records, and not for the agent.
    pub shown_test: String,
    /// How many other tests expose the bug with inputs that the account does not show.
    pub hidden_tests: usize,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
struct Frame {
    path: String,
    line: usize,
    function: Option<String>,
    code: String,
}

impl Bench {
    pub async fn account(
        &self,
        workshop: &Workshop,
        library: &Library,
        lists: &Contract,
        detail: Detail,
    ) -> Result<Account> {
        let (Venue::Toolchain(environment, _), Some(_)) = (&self.place, &self.case) else {
            anyhow::bail!("{} is no case of a benchmark", self.task.id);
        };
        let (store, case) = (&*workshop.store, Case::deserialize(json!(self.task.extra))?);
        let key = crate::hash::of(&(
            "account of a case",
            VERSION,
            &environment.id,
            &self.trees.start.id,
            self.data_digest(),
            lists,
        ));
        let _turn = store.turn(&key).await?;
        let whole: Account = match store.recall(&key)? {
            Some(known) => known,
            None => self.observe(workshop, environment, &case, lists).await?,
        };
        store.remember(&key, &whole)?;
        let account = Account { symptom: cases::symptom_of(library, &case)?, ..whole };
        Ok(match detail {
            Detail::Trace => account,
            Detail::Example => Account { trace: Vec::new(), ..account },
            Detail::Symptom => Account {
                message: cases::without_place(&account.message, &case)?,
                example: None,
                set_up: Vec::new(),
                failing_line: None,
                trace: Vec::new(),
                ..account
            },
        })
    }

    async fn observe(
        &self,
        workshop: &Workshop,
        environment: &Environment,
        case: &Case,
        lists: &Contract,
    ) -> Result<Account> {
        let (store, time) = (&*workshop.store, Duration::from_secs(self.limits.seconds));
        let (tree, tests) = (self.with_tests(workshop, &self.trees.start)?, self.names_of(Which::Exposing)?);
        let outcome = environment.run_alone(workshop, &tree, tests.as_deref(), time).await?;
        let mut failures: Vec<&Failure> =
            outcome.failures().filter(|failure| lists.fail_to_pass.contains(&failure.test)).collect();
        failures.sort_by_key(|failure| (failure.test != case.failure.test, !failure.counts, &failure.test));
        failures.truncate(MOST_TESTS);
        let passed = outcome.results.values().flat_map(|results| &results.passed);
        let all_tests: Vec<&String> = passed.chain(&lists.fail_to_pass).collect();

        let names = Names::of(store, environment, [&tree, &self.trees.fixed], case)?;
        let scene = Scene { store, environment, tree: &tree, names: &names };
        let sightings = failures.into_iter().map(|failure| scene.sighting(failure)).collect::<Result<Vec<_>>>()?;
        let best = sightings.into_iter().min_by_key(|sighting| scene.drawbacks(sighting));
        let best = best.with_context(|| format!("no test exposes its bug any more{}", last_lines(&outcome.log, 10)))?;

        let report = &environment.toolchain.report;
        let function = report.function_of(&best.failure.test)?;
        let functions: Vec<String> =
            lists.fail_to_pass.iter().map(|test| report.function_of(test)).collect::<Result<_>>()?;
        let others = functions.iter().filter(|other| **other != function).count();
        let trials = Trials { workshop, scene: &scene, fixed: &self.trees.whole, function: &function, time };
        let (account, hidden_tests) = match trials.narrow(&best, functions.len() == 1).await? {
            Some(narrowed) => {
                let scene = Scene { tree: &narrowed.tree, ..scene };
                let hidden = functions.len() - 1 + usize::from(narrowed.other_rows_fail);
                (scene.account(&scene.sighting(&narrowed.failure)?, &all_tests)?, hidden)
            }
            None => (scene.account(&best, &all_tests)?, others),
        };
        Ok(Account { shown_test: best.failure.test.clone(), hidden_tests, ..account })
    }
}
