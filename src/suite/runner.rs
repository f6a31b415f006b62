//! Runs a suite's tests on an edited tree, and tells the edit's doing from the machine's.

use std::time::Duration;

use anyhow::{Result, bail};
use schemars::JsonSchema;
use serde::Deserialize;

use super::Suite;
use super::direct::DirectRun;
use super::replay::Selection;
use super::resident::Build;
use crate::sandbox::Bounds;
use crate::store::Tree;
use crate::text::last_lines;
use crate::toolchain::outcome::{Breakdown, Outcome};
use crate::workshop::environment::Environment;
use crate::workshop::worker::Workshop;

/// On a second try, the limit is at least this many times what the clean tree has just taken.
const PATIENCE_FACTOR: f64 = 3.0;

#[derive(Clone, Copy, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Runner {
    /// The fast runner where the subject has one, else the build tool.
    #[default]
    Resident,
    /// Always the build tool.
    Replay,
}

#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub tree: &'a Tree,
    pub tests: &'a [String],
    pub runner: Runner,
    /// Each test gets a process of its own, as it always does from the build tool.
    pub fresh: bool,
    /// The resident runner may leave out the tests after the first that fails.
    pub stop_at_failure: bool,
}

impl<'a> Request<'a> {
    pub fn new(tree: &'a Tree, tests: &'a [String]) -> Self {
        Request { tree, tests, runner: Runner::Resident, fresh: false, stop_at_failure: false }
    }
}

impl Suite {
    pub(super) fn is_fast(&self, request: Request) -> bool {
        request.runner == Runner::Resident && self.measurement.resident && self.environment.has_fast_runner()
    }

    pub(super) fn direct_run<'a>(&self, tests: &'a [String], least: Duration) -> Result<DirectRun<'a>> {
        let each = tests.iter().try_fold(least, |longest, test| self.limit(test).map(|limit| limit.max(longest)))?;
        Ok(DirectRun { tests, each, all: self.replay_limit(tests)?.max(least), ..DirectRun::default() })
    }

    /// A breakdown is the tree's result only if it happens again after the clean tree has passed.
    pub async fn run(&self, workshop: &Workshop, request: Request<'_>) -> Result<Outcome> {
        let mut outcome = Outcome::default();
        let mut rest = request.tests;
        loop {
            let (mut part, ran) =
                self.until_breakdown(workshop, Request { tests: rest, ..request }, Duration::ZERO).await?;
            if part.breakdown.is_some_and(|it| it != Breakdown::BuildError) {
                let again = self.recheck(workshop, Request { tests: &rest[ran.clone()], ..request }).await?;
                part.breakdown = None;
                part.add(again);
            }
            outcome.add(part);
            rest = &rest[ran.end..];
            if rest.is_empty() || outcome.breakdown.is_some() || (request.stop_at_failure && !outcome.is_pass()) {
                return Ok(outcome);
            }
        }
    }

    async fn recheck(&self, workshop: &Workshop, request: Request<'_>) -> Result<Outcome> {
        let patient = Duration::from_secs(self.environment.machine.limits.setup_seconds);
        let on_clean = Request { tree: &self.environment.tree, fresh: true, ..request };
        let (clean, _) = self.until_breakdown(workshop, on_clean, patient).await?;
        if !clean.is_pass() {
            bail!(
                "{} broke down, and now fails on the clean tree too{}",
                request.tests.join(", "),
                last_lines(&clean.log, 10)
            );
        }
        let least = Duration::from_secs_f64(clean.seconds * PATIENCE_FACTOR);
        Ok(self.until_breakdown(workshop, Request { fresh: true, ..request }, least).await?.0)
    }

    /// Also gives the range of the tests that ran last.
    pub(super) async fn until_breakdown(
        &self,
        workshop: &Workshop,
        request: Request<'_>,
        least: Duration,
    ) -> Result<(Outcome, std::ops::Range<usize>)> {
        let Request { tree, tests, .. } = request;
        let environment = &self.environment;
        if self.is_fast(request) && environment.toolchain.direct.is_some() {
            let run = DirectRun { stop_at_failure: request.stop_at_failure, ..self.direct_run(tests, least)? };
            let outcome = environment.run_direct(workshop, tree, tree.id == environment.tree.id, run).await?;
            return Ok((outcome, 0..tests.len()));
        }
        if let Some(start) = environment.resident.as_ref().filter(|_| self.is_fast(request)) {
            let mut worker = workshop.lease(&start.machine, tree).await?;
            let ran = match environment.build_resident(&mut worker, tree).await? {
                Build::Unsupported => None,
                Build::Failed(outcome) => Some((outcome, 0..tests.len())),
                Build::Done => {
                    let (mut outcome, mut last) = (Outcome::default(), 0..0);
                    for (index, test) in tests.iter().enumerate() {
                        outcome.add(
                            environment
                                .test_resident(&mut worker, test, self.limit(test)?.max(least), request.fresh)
                                .await?,
                        );
                        last = index..index + 1;
                        if outcome.breakdown.is_some() || (request.stop_at_failure && !outcome.is_pass()) {
                            break;
                        }
                    }
                    Some((outcome, last))
                }
            };
            worker.release();
            if let Some(ran) = ran {
                return Ok(ran);
            }
        }
        // The build tool cannot be asked for no tests, so it gets the quickest.
        let quickest = self.measurement.tests.iter().min_by_key(|it| it.ms).map(|it| it.name.clone());
        let asked = if tests.is_empty() { quickest.as_slice() } else { tests };
        let bounds = environment.machine.bounds(self.replay_limit(asked)?.max(least));
        let mut outcome = environment.run_build_tool(workshop, tree, Selection::Some(asked), bounds).await?;
        if tests.is_empty() {
            outcome.results.clear();
            outcome.breakdown.take_if(|it| *it != Breakdown::BuildError);
        }
        Ok((outcome, 0..tests.len()))
    }
}

impl Environment {
    pub fn has_fast_runner(&self) -> bool {
        self.resident.is_some() || self.toolchain.direct.is_some()
    }

    pub(super) async fn run_build_tool(
        &self,
        workshop: &Workshop,
        tree: &Tree,
        selection: Selection<'_>,
        bounds: Bounds,
    ) -> Result<Outcome> {
        let mut worker = workshop.lease(&self.machine, tree).await?;
        let outcome = self.replay(&mut worker, tree, selection, bounds, &[]).await?;
        worker.release();
        Ok(outcome)
    }

    /// Runs some tests, or all, in a worker that runs nothing else.
    pub async fn run_alone(
        &self,
        workshop: &Workshop,
        tree: &Tree,
        tests: Option<&[String]>,
        time: Duration,
    ) -> Result<Outcome> {
        self.in_new_worker(workshop, tree, tests.map_or(Selection::All, Selection::Some), time).await
    }

    /// The same with the command that a user would type.
    pub async fn replay_alone(
        &self,
        workshop: &Workshop,
        tree: &Tree,
        tests: &[String],
        time: Duration,
    ) -> Result<Outcome> {
        self.in_new_worker(workshop, tree, Selection::Recorded(tests, &self.test_command(tests, true)?), time).await
    }

    async fn in_new_worker(
        &self,
        workshop: &Workshop,
        tree: &Tree,
        selection: Selection<'_>,
        time: Duration,
    ) -> Result<Outcome> {
        let mut worker = workshop.lease_new((*self.machine).clone()).await?;
        let outcome = self.replay(&mut worker, tree, selection, self.machine.bounds(time), &[]).await?;
        Ok(Outcome { log: worker.with_relative_paths(&outcome.log), ..outcome })
    }

    /// Runs a case's own command, as its user would.
    pub async fn run_recorded(
        &self,
        workshop: &Workshop,
        tree: &Tree,
        tests: &[String],
        command: &[String],
    ) -> Result<Outcome> {
        let bounds = Bounds::seconds(self.machine.limits.setup_seconds);
        self.run_build_tool(workshop, tree, Selection::Recorded(tests, command), bounds).await
    }
}
