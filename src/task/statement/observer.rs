//! Runs a bug's exposing tests, and picks the one to show.

use std::time::Duration;

use anyhow::{Context, Result};

use super::Account;
use super::narrowing::Trials;
use super::scene::{Names, Scene};
use crate::record::case::Case;
use crate::store::Tree;
use crate::task::kept_runs;
use crate::text::last_lines;
use crate::toolchain::outcome::Failure;
use crate::workshop::environment::Environment;
use crate::workshop::worker::Workshop;

/// Of the exposing tests, this many are looked at.
const MOST_TESTS: usize = 60;

pub struct Observer<'a> {
    pub workshop: &'a Workshop,
    pub environment: &'a Environment,
    pub names: &'a Names,
    /// The clean tree, with the tests.
    pub fixed: &'a Tree,
    pub time: Duration,
    /// Whether the fast runner may be used.
    pub is_fast: bool,
}

/// The test that a statement shows.
pub struct Shown {
    /// The buggy tree, in which the test may have been cut down to one row.
    tree: Tree,
    failure: Failure,
    /// Its id before that.
    test: String,
    hidden_tests: usize,
    all_tests: Vec<String>,
}

impl Observer<'_> {
    fn scene<'a>(&'a self, tree: &'a Tree) -> Scene<'a> {
        Scene { store: &self.workshop.store, environment: self.environment, tree, names: self.names }
    }

    /// Runs `tests`, or all. `exposing` are the methods that the bug fails.
    pub async fn watch(
        &self,
        tree: &Tree,
        tests: Option<&[String]>,
        case: &Case,
        exposing: &[String],
    ) -> Result<Shown> {
        let Observer { workshop, environment, fixed, time, is_fast, .. } = *self;
        let outcome = match kept_runs::recall(&workshop.store, environment, tree, tests)? {
            Some(outcome) => outcome,
            None => environment.run_alone(workshop, tree, tests, time).await?,
        };
        let mut failures: Vec<&Failure> =
            outcome.failures().filter(|failure| exposing.contains(&failure.test)).collect();
        failures.sort_by_key(|failure| (failure.test != case.failure.test, !failure.counts, &failure.test));
        failures.truncate(MOST_TESTS);
        let passed = outcome.results.values().flat_map(|results| &results.passed);
        let all_tests: Vec<String> = passed.chain(exposing).cloned().collect();

        let scene = self.scene(tree);
        let sightings = failures.into_iter().map(|failure| scene.sighting(failure)).collect::<Result<Vec<_>>>()?;
        let best = sightings.into_iter().min_by_key(|sighting| scene.drawbacks(sighting));
        let best = best.with_context(|| format!("no test exposes its bug any more{}", last_lines(&outcome.log, 10)))?;

        let report = &environment.toolchain.report;
        let function = report.function_of(&best.failure.test)?;
        let functions: Vec<String> = exposing.iter().map(|test| report.function_of(test)).collect::<Result<_>>()?;
        let trials = Trials { workshop, scene: &scene, fixed, function: &function, time, is_fast };
        let (tree, failure, hidden_tests) = match trials.narrow(&best, functions.len() == 1).await? {
            Some(narrowed) => {
                (narrowed.tree, narrowed.failure, functions.len() - 1 + usize::from(narrowed.other_rows_fail))
            }
            None => (tree.clone(), best.failure.clone(), functions.iter().filter(|other| **other != function).count()),
        };
        Ok(Shown { tree, failure, test: best.failure.test.clone(), hidden_tests, all_tests })
    }

    /// What a test of one bug, watched on the tree `alone`, shows where the other bugs are too. None if they cancel it.
    pub async fn among_others(&self, shown: Shown, alone: &Tree, together: &Tree) -> Result<Option<Shown>> {
        let environment = self.environment;
        let tree = environment.grafted_with_helpers(&self.workshop.store, &shown.tree, together, alone)?;
        let function = environment.toolchain.report.function_of(&shown.failure.test)?;
        let outcome = environment.run_alone(self.workshop, &tree, Some(&[function]), self.time).await?;
        let failure = outcome.failures().min_by_key(|failure| failure.test != shown.failure.test).cloned();
        Ok(failure.map(|failure| Shown { tree, failure, ..shown }))
    }

    pub fn account(&self, shown: &Shown) -> Result<Account> {
        let scene = self.scene(&shown.tree);
        let account = scene.account(&scene.sighting(&shown.failure)?, &Vec::from_iter(&shown.all_tests))?;
        Ok(Account { shown_test: shown.test.clone(), hidden_tests: shown.hidden_tests, ..account })
    }
}
