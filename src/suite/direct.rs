//! The fast runner of compiled languages: it builds the test programs once for a tree, and starts them itself.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use globset::GlobSet;

use crate::sandbox::Ending;
use crate::store::Tree;
use crate::template::Value;
use crate::toolchain::outcome::{Breakdown, Outcome};
use crate::toolchain::{DirectCommands, arguments};
use crate::workshop::environment::Environment;
use crate::workshop::spare::Programs;
use crate::workshop::worker::{Worker, Workshop};

/// That of the program `timeout`.
const TIMED_OUT: Ending = Ending::Exit(124);

#[derive(Clone, Copy, Default)]
pub struct DirectRun<'a> {
    /// With none, the tree is only built.
    pub tests: &'a [String],
    /// The limit on one test, and that on them all.
    pub each: Duration,
    pub all: Duration,
    pub stop_at_failure: bool,
    pub traced: bool,
    /// Nobody reads the failures' traces.
    pub is_brief: bool,
    /// The case of a switched tree to run.
    pub switch: Option<usize>,
}

impl Environment {
    /// A tree that `is_kept` has workers of its own, so coming back to it builds nothing.
    pub async fn run_direct(
        &self,
        workshop: &Workshop,
        tree: &Tree,
        is_kept: bool,
        run: DirectRun<'_>,
    ) -> Result<Outcome> {
        let machine = if is_kept { Arc::new(self.machine.only_for(tree)) } else { self.machine.clone() };
        let mut worker = workshop.lease(&machine, tree).await?;
        let outcome = match self.build_direct(&mut worker, tree, run.tests).await? {
            Some(failed) => failed,
            None => {
                workshop.keep_spare(&worker).await?;
                self.test_direct(&mut worker, run).await?
            }
        };
        worker.release();
        Ok(outcome)
    }

    fn direct(&self) -> Result<&DirectCommands> {
        self.toolchain.direct.as_ref().context("there is no direct runner")
    }

    /// Makes the worker hold a tree and the programs of some tests. Gives the outcome if the build fails.
    pub async fn build_direct(&self, worker: &mut Worker, tree: &Tree, tests: &[String]) -> Result<Option<Outcome>> {
        let known = worker.programs.take().filter(|programs| programs.tree == tree.id);
        worker.reset(tree, &self.toolchain.keep)?;
        let builds_all = !self.direct()?.builds_by_test;
        let has_tests = |programs: &Programs| builds_all || tests.iter().all(|test| programs.tests.contains(test));
        let is_built = known.as_ref().is_some_and(has_tests);
        let mut built = known.map(|programs| programs.tests).unwrap_or_default();
        if !is_built {
            let scope = worker.scope().with("tests", Value::from_iter(tests));
            let command = worker.command(arguments(&self.direct()?.build, &scope)?)?;
            let mut failed = self.failed_build(worker, &command).await?;
            if failed.as_ref().is_some_and(|failed| self.build_errors(&failed.log).is_empty()) {
                // No compiler names an error, so one may have been killed, now or in the build whose output was kept.
                worker.reset(tree, &GlobSet::empty())?;
                built.clear();
                failed = self.failed_build(worker, &command).await?;
            }
            if failed.is_some() {
                return Ok(failed);
            }
            built.extend(tests.iter().cloned());
        }
        worker.programs = Some(Programs { tree: tree.id.clone(), tests: built });
        Ok(None)
    }

    /// Runs tests of the tree that was just built.
    pub async fn test_direct(&self, worker: &mut Worker, run: DirectRun<'_>) -> Result<Outcome> {
        if run.tests.is_empty() {
            return Ok(Outcome::default());
        }
        let scope = worker.scope().with("tests", Value::from_iter(run.tests)).with("first", run.stop_at_failure);
        let scope = scope.with("seconds", run.each.as_secs_f64().ceil() as u64).with("traced", run.traced);
        let mut command = worker.command(arguments(&self.direct()?.test, &scope)?)?;
        command.env.extend(run.switch.map(|id| ("PIPELINE_SWITCH".to_owned(), id.to_string())));
        command.env.extend(run.is_brief.then(|| ("PIPELINE_BRIEF".to_owned(), "1".to_owned())));
        let bounds = self.machine.bounds(run.all.max(run.each) + Duration::from_secs(2));
        let (mut outcome, ending) = self.run_and_read(worker, command, Some(run.tests), bounds).await?;
        if ending == TIMED_OUT {
            outcome.breakdown = Some(Breakdown::Timeout);
        } else if run.stop_at_failure && outcome.failures().next().is_some() {
            outcome.results.retain(|_, results| !results.is_empty());
            outcome.breakdown.take_if(|breakdown| *breakdown == Breakdown::Missing);
        }
        Ok(outcome)
    }
}
