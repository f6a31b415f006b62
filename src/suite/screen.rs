//! Runs only the test methods that run an edit. That is enough to turn a candidate down, and to repeat a failure.

use std::time::Duration;

use anyhow::Result;

use super::Suite;
use super::direct::DirectRun;
use super::lines::{Probes, Reach};
use super::resident::Build;
use super::runner::Request;
use crate::store::Tree;
use crate::syntax::ENDLESS_LOOP;
use crate::toolchain::outcome::{Breakdown, Outcome};
use crate::workshop::worker::Workshop;

/// A test or class, and what of it runs an edit.
pub type Part = (String, Reach);

/// What the methods that run an edit say of it.
pub enum Screening {
    /// The outcome of all the tests: none fails, or the tree does not build, or a loop is endless.
    Decided(Outcome),
    /// The first failure, or a breakdown that only a whole run can confirm; and the tests that run the edit.
    Suspect(Outcome, Vec<String>),
    /// Nothing tells which methods run it.
    Unknown,
}

impl Suite {
    async fn probes_before(&self, workshop: &Workshop, tree: &Tree, tests: &[String]) -> Result<Option<Probes>> {
        if !tests.iter().all(|test| self.lines.has_traced(test)) {
            return Ok(None);
        }
        let (lines, environment) = (self.lines.clone(), self.environment.clone());
        let (store, tree) = (workshop.store.clone(), tree.clone());
        tokio::task::spawn_blocking(move || lines.probes_before(&store, &environment, &tree)).await?
    }

    fn parts_at(&self, probes: &Probes, tests: &[String]) -> Vec<Part> {
        let mut reach = self.lines.reach(&probes.ids);
        tests.iter().filter_map(|test| Some((test.clone(), reach.remove(test.as_str())?))).collect()
    }

    /// The parts of some tests that may run a tree's edit. None if that cannot be told.
    async fn parts_running(&self, workshop: &Workshop, tree: &Tree, tests: &[String]) -> Result<Option<Vec<Part>>> {
        Ok(self.probes_before(workshop, tree, tests).await?.map(|probes| self.parts_at(&probes, tests)))
    }

    /// The methods of some tests that come to the block of a tree's edit. None unless the baseline tells just those.
    pub async fn methods_running(
        &self,
        workshop: &Workshop,
        tree: &Tree,
        tests: &[String],
    ) -> Result<Option<Vec<String>>> {
        let probes = self.probes_before(workshop, tree, tests).await?.filter(|probes| probes.are_nearest);
        let parts = probes.map(|probes| self.parts_at(&probes, tests));
        let known = parts.filter(|parts| parts.iter().all(|(_, reach)| !reach.is_whole));
        Ok(known.map(|parts| parts.into_iter().flat_map(|(_, reach)| reach.methods).collect()))
    }

    pub async fn screen(&self, workshop: &Workshop, request: Request<'_>) -> Result<Screening> {
        if !self.is_fast(request) || request.fresh || request.tests.is_empty() {
            return Ok(Screening::Unknown);
        }
        let Some(mut parts) = self.parts_running(workshop, request.tree, request.tests).await? else {
            return Ok(Screening::Unknown);
        };
        if parts.is_empty() {
            return Ok(Screening::Decided(Outcome {
                log: "No test runs the edited code.\n".into(),
                ..Outcome::default()
            }));
        }
        let running = tests_of(&parts);
        // A class that is quick, and in which many methods run the edit, is likely to fail soon.
        parts.sort_by_key(|(test, reach)| self.ms(test).unwrap_or(0) * 1000 / (reach.methods.len() as u64 + 1));
        let (edited, is_direct) =
            (request.tree.differences(&self.environment.tree), self.environment.toolchain.direct.is_some());
        // A switched tree counts the loops of every file.
        let counts_loops = self.lines.loops_are_short(&running, |path| is_direct || edited.contains(path));
        let (outcome, is_own_tree) = match is_direct {
            true => self.screen_direct(workshop, request.tree, &parts).await?,
            false => self.screen_resident(workshop, request.tree, &parts, counts_loops).await?,
        };
        let is_halted =
            outcome.log.contains(ENDLESS_LOOP) || outcome.failures().any(|it| it.text.contains(ENDLESS_LOOP));
        // A compiler may quote the code that halts a loop.
        let is_built = outcome.breakdown != Some(Breakdown::BuildError);
        Ok(if is_halted && is_built && counts_loops {
            Screening::Decided(Outcome { breakdown: Some(Breakdown::Timeout), log: outcome.log, ..Outcome::default() })
        } else if outcome.is_pass() || (is_own_tree && outcome.breakdown == Some(Breakdown::BuildError)) {
            Screening::Decided(outcome)
        } else {
            Screening::Suspect(outcome, running)
        })
    }

    /// Also says whether it was the tree itself that ran.
    async fn screen_direct(&self, workshop: &Workshop, tree: &Tree, parts: &[Part]) -> Result<(Outcome, bool)> {
        let tests = tests_of(parts);
        let run = DirectRun { stop_at_failure: true, ..self.direct_run(&tests, Duration::ZERO)? };
        Ok(match self.switched(workshop, tree).await? {
            Some((switched, id)) => (
                self.environment.run_direct(workshop, &switched, true, DirectRun { switch: Some(id), ..run }).await?,
                false,
            ),
            None => (self.environment.run_direct(workshop, tree, false, run).await?, true),
        })
    }

    async fn screen_resident(
        &self,
        workshop: &Workshop,
        tree: &Tree,
        parts: &[Part],
        counts_loops: bool,
    ) -> Result<(Outcome, bool)> {
        let mut halting = Vec::new();
        for path in tree.differences(&self.environment.tree).into_iter().filter(|_| counts_loops) {
            let Some(file) = self.environment.source(&workshop.store, tree, &path)? else { continue };
            halting.extend(file.with_halting_loops()?.map(|bytes| (path, bytes)));
        }
        let (is_own_tree, tree) = (halting.is_empty(), tree.with_files(&workshop.store, halting)?);
        // What only one method runs may fill a cache that the others read, so its whole class gets a turn.
        let lone =
            parts.iter().filter(|(test, reach)| !reach.is_whole && reach.methods.len() == 1 && self.has_methods(test));
        let whole = Vec::from_iter(lone.map(|(test, _)| (test.clone(), Reach::WHOLE)));
        let mut outcome = Outcome::default();
        for wave in [&parts[..1], &parts[1..], &whole].into_iter().filter(|wave| !wave.is_empty()) {
            outcome = self.run_parts(workshop, &tree, wave, true).await?;
            if !outcome.is_pass() {
                break;
            }
        }
        Ok((outcome, is_own_tree))
    }

    pub(super) fn runs_lists(&self) -> bool {
        self.environment.toolchain.resident.as_ref().is_some_and(|resident| resident.runs_lists)
    }

    /// Nothing is tried again, so a breakdown says little. The results are under the names of the parts' tests.
    pub async fn run_parts(
        &self,
        workshop: &Workshop,
        tree: &Tree,
        parts: &[Part],
        stop_at_failure: bool,
    ) -> Result<Outcome> {
        let (environment, tests) = (&self.environment, tests_of(parts));
        let Some(start) = environment.resident.as_ref().filter(|_| self.runs_lists()) else {
            let request = Request { stop_at_failure, ..Request::new(tree, &tests) };
            return Ok(self.until_breakdown(workshop, request, Duration::ZERO).await?.0);
        };
        let mut worker = workshop.lease(&start.machine, tree).await?;
        let mut outcome = match environment.build_resident(&mut worker, tree).await? {
            Build::Unsupported => Outcome { breakdown: Some(Breakdown::Missing), ..Outcome::default() },
            Build::Failed(outcome) => outcome,
            Build::Done => {
                let names = Vec::from_iter(parts.iter().flat_map(names_to_run).cloned());
                environment.test_list_resident(&mut worker, &names, self.limit_of_all(&tests)?, stop_at_failure).await?
            }
        };
        worker.release();
        let together = outcome.results.remove("").unwrap_or_default();
        for (id, results) in together.one_by_one() {
            let test = self.index(&id).map_or(id, |index| self.measurement.tests[index].name.clone());
            outcome.results.entry(test).or_default().add(results);
        }
        Ok(outcome)
    }

    /// The parts of some tests that run a bug, if the runner can take them as one list. They are found on the tree with
    /// the bug alone, because the baseline knows nothing of the types and fields that transformations add.
    pub async fn parts_to_repeat(
        &self,
        workshop: &Workshop,
        request: Request<'_>,
        untransformed: &Tree,
    ) -> Result<Option<Vec<Part>>> {
        if !self.runs_lists() || !self.is_fast(request) || request.fresh {
            return Ok(None);
        }
        Ok(self.parts_running(workshop, untransformed, request.tests).await?.filter(|parts| !parts.is_empty()))
    }
}

fn tests_of(parts: &[Part]) -> Vec<String> {
    parts.iter().map(|(test, _)| test.clone()).collect()
}

fn names_to_run((test, reach): &Part) -> &[String] {
    let is_nameable = !reach.is_whole && !reach.methods.iter().any(|method| method.contains(char::is_control));
    if is_nameable { &reach.methods } else { std::slice::from_ref(test) }
}
