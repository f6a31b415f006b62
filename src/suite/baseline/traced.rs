//! The baseline's runs on the traced tree, by the build tool and by the fast runner.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use futures::{StreamExt, TryStreamExt};
use indexmap::IndexSet;

use super::{Baseline, Sifting, twice_if_it_dies};
use crate::fault::Fault;
use crate::hash;
use crate::record::baseline::Measurement;
use crate::store::{Tree, TreeId};
use crate::suite::direct::DirectRun;
use crate::suite::lines::Traces;
use crate::suite::replay::Selection;
use crate::suite::resident::Build;
use crate::suite::trace::Tracing;
use crate::text::last_lines;
use crate::toolchain::outcome::{Breakdown, Outcome, Results};
use crate::workshop::environment::Environment;
use crate::workshop::worker::Workshop;

/// Keeps a command line well under the system's limit.
const CLASSES_PER_COMMAND: usize = 800;
/// If the probes in blocks cost more than one test in this many, only functions are traced.
const TESTS_FOR_EACH_LOST: usize = 20;
const COUNT_EVERY: Duration = Duration::from_secs(10);
const FIRST: &str = "first";
const CHANGED: &str = "flaky, or changed by tracing";

type ByTest = BTreeMap<String, Outcome>;

/// Given the number of functions, their blocks are traced too.
pub(super) async fn tree(
    workshop: &Workshop,
    environment: &Arc<Environment>,
    functions: Option<usize>,
) -> Result<Tracing> {
    let (store, toolchain) = (workshop.store.clone(), &environment.toolchain);
    let key = hash::of(&("probes", &environment.tree.id, &toolchain.digest, &toolchain.language.digest, functions));
    if let Some((tree, functions, entries)) = store.recall::<(TreeId, _, _)>(&key)? {
        return Ok(Tracing { tree: Tree::load(&store, &tree)?, functions, entries });
    }
    let own = environment.clone();
    let tracing = tokio::task::spawn_blocking(move || own.instrument(&store, functions)).await??;
    workshop.store.remember(&key, &(&tracing.tree.id, &tracing.functions, &tracing.entries))?;
    Ok(tracing)
}

/// Says why the fast runner kept too few of the tests.
pub(super) fn disagreement(before: &Sifting, after: &Sifting, traced: &ByTest) -> String {
    let Some((test, reason)) = after.set_aside.iter().find(|(test, _)| before.kept.contains_key(*test)) else {
        return "no test reaches the project's code under it".into();
    };
    let outcome = traced.get(test);
    let failure = outcome.and_then(|it| it.failures().next()).map(|it| format!(" ({}: {})", it.kind, it.message));
    let details = failure.unwrap_or_else(|| outcome.map(|it| last_lines(&it.log, 8)).unwrap_or_default());
    format!("only {} of {} agree. {test}: {reason}{details}", after.kept.len(), before.kept.len())
}

impl Baseline<'_> {
    /// For a measurement that a lock brought. A test that does not pass now is left out, and so is always run whole.
    pub async fn trace_again(&self, measurement: &Measurement) -> Result<Traces> {
        let tracing = tree(self.workshop, self.environment, Some(self.tracing.functions.len())).await?;
        if !measurement.resident || !self.environment.has_fast_runner() {
            return Ok(Traces::default());
        }
        let kept = measurement.tests.iter().map(|test| (test.name.clone(), Results::default())).collect();
        let mut by_test = self.each_fast("traced", &tracing.tree, &Sifting { kept, ..Sifting::default() }).await?;
        by_test.retain(|_, outcome| outcome.is_pass());
        Ok(Self::traces(tracing, by_test))
    }

    pub(super) fn traces(tracing: Tracing, by_test: ByTest) -> Traces {
        let trace = |outcome: Outcome| match outcome.trace_by_method.is_empty() {
            true => vec![(String::new(), outcome.trace)],
            false => outcome.trace_by_method,
        };
        Traces {
            by_test: by_test.into_iter().map(|(name, outcome)| (name, trace(outcome))).collect(),
            entries: tracing.entries,
        }
    }

    /// Tries the tree with probes in its blocks, and then the plainer one. Also gives what `traced_by_name` does.
    pub(super) async fn finest_tracing(&self, sifting: &mut Sifting) -> Result<(Tracing, BTreeSet<u32>, f64)> {
        tracing::info!("{}: checking that an edit reaches the tests", self.subject());
        let fine = tree(self.workshop, self.environment, Some(self.tracing.functions.len())).await?;
        let mut trial = sifting.clone();
        let tried = self.traced_by_name(&fine.tree, &mut trial).await;
        let changed = trial.set_aside.values().filter(|reason| **reason == CHANGED).count();
        match tried {
            Ok((reached, overhead)) if changed * TESTS_FOR_EACH_LOST <= sifting.kept.len() => {
                *sifting = trial;
                return Ok((fine, reached, overhead));
            }
            Err(error) if !matches!(error.downcast_ref(), Some(Fault::Unfit { .. })) => return Err(error),
            Err(error) => {
                tracing::info!("{}: only functions are traced, since blocks cannot be: {error:#}", self.subject())
            }
            Ok(_) => tracing::info!(
                "{}: only functions are traced, since probes in blocks change {changed} tests",
                self.subject()
            ),
        }
        let (reached, overhead) = self.traced_by_name(&self.tracing.tree, sifting).await?;
        Ok((tree(self.workshop, self.environment, None).await?, reached, overhead))
    }

    /// Runs the tests again as a case would name them, on the traced tree. Gives the functions that ran, and the
    /// seconds that the build tool takes apart from the tests.
    async fn traced_by_name(&self, tree: &Tree, sifting: &mut Sifting) -> Result<(BTreeSet<u32>, f64)> {
        let classes: BTreeSet<String> =
            sifting.kept.keys().map(|it| self.environment.toolchain.report.class_of(it)).collect::<Result<_>>()?;
        let (mut again, mut reached, mut overhead) = (BTreeMap::new(), BTreeSet::new(), 0.0_f64);
        for classes in Vec::from_iter(classes).chunks(CLASSES_PER_COMMAND) {
            let outcome = self.build_tool(tree, Some(classes)).await?;
            overhead = overhead.max(outcome.seconds - outcome.results.values().map(|it| it.seconds).sum::<f64>());
            reached.extend(outcome.trace.iter().copied());
            self.by_unit(outcome, &mut again)?;
        }
        sifting.sift(|name, _| match again.get(name) {
            None => Some("cannot be run by name"),
            Some(results) => (!results.is_pass()).then_some(CHANGED),
        });
        sifting.kept.iter_mut().for_each(|(name, results)| results.passed.clone_from(&again[name].passed));
        Ok((reached, overhead))
    }

    /// Gives the last outcome of each test, which is the traced one for those that stay.
    pub(super) async fn under_fast_runner(&self, traced: &Tree, sifting: &mut Sifting) -> Result<ByTest> {
        tracing::info!("{}: tracing {} tests", self.subject(), sifting.kept.len());
        // A direct runner has nothing to warm up, and building the clean tree once more would cost most of a baseline.
        let first_tree = if self.environment.toolchain.direct.is_some() { traced } else { &self.environment.tree };
        let mut first = self.each_fast(FIRST, first_tree, sifting).await?;
        sifting.sift(|name, _| (first[name].breakdown == Some(Breakdown::Timeout)).then_some("too slow"));
        let has_passed_all =
            |name: &str, all: &Results| first[name].results.get(name).is_some_and(|it| it.passed == all.passed);
        sifting.sift(|name, results| (!first[name].is_pass() && has_passed_all(name, results)).then_some("flaky"));
        // A witness must not rest on a test that the build tool leaves out, as by a tag.
        sifting.sift(|name, results| {
            let agrees = first[name].is_pass() && first[name].results[name].passed.is_subset(&results.passed);
            (!agrees).then_some("differs under the resident runner")
        });
        sifting.sift(|name, _| (first[name].results[name].seconds > self.max_seconds).then_some("too slow"));
        for (name, results) in &mut sifting.kept {
            results.seconds = results.seconds.max(first[name].results[name].seconds);
        }
        let second = self.each_fast("traced", traced, sifting).await?;
        sifting.sift(|name, _| (!second[name].is_pass()).then_some(CHANGED));
        first.extend(second);
        Ok(first)
    }

    async fn each_fast(&self, round: &str, tree: &Tree, sifting: &Sifting) -> Result<ByTest> {
        let (environment, limit) = (self.environment, self.patient_limit(0.0));
        if environment.toolchain.direct.is_some() {
            return self.each_direct(round, tree, sifting).await;
        }
        let machine = &environment.resident.as_ref().context("there is no resident runner")?.machine;
        self.for_each(round, tree, sifting, async |name| {
            let mut worker = self.workshop.lease(machine, tree).await?;
            let mut run = async || match environment.build_resident(&mut worker, tree).await? {
                Build::Done => environment.test_resident(&mut worker, &name, limit, false).await,
                Build::Failed(outcome) => Ok(outcome),
                Build::Unsupported => Ok(Outcome { breakdown: Some(Breakdown::BuildError), ..Outcome::default() }),
            };
            let mut outcome = run().await?;
            // Only the same worker can show that a test leaves something behind which makes it fail.
            if round == FIRST && outcome.is_pass() {
                let once = std::mem::replace(&mut outcome, run().await?).results.into_values();
                outcome.results.entry(name).or_default().passed.extend(once.flat_map(|results| results.passed));
            }
            worker.release();
            Ok(outcome)
        })
        .await
    }

    /// One command runs many tests. Those that it gives no result for, as after a crash, get a command each.
    async fn each_direct(&self, round: &str, tree: &Tree, sifting: &Sifting) -> Result<ByTest> {
        let (each, all) = (self.patient_limit(0.0), Duration::from_secs(self.environment.machine.limits.setup_seconds));
        let run = async |tests: &[String]| {
            let run = DirectRun { tests, each, all, traced: true, ..DirectRun::default() };
            self.environment.run_direct(self.workshop, tree, false, run).await
        };
        let (mut by_test, mut rest) = (ByTest::new(), sifting.clone());
        for tests in Vec::from_iter(sifting.kept.keys().cloned()).chunks(CLASSES_PER_COMMAND) {
            let together = run(tests).await?;
            if together.breakdown == Some(Breakdown::BuildError) {
                let failed =
                    || Outcome { breakdown: together.breakdown, log: together.log.clone(), ..Outcome::default() };
                return Ok(sifting.kept.keys().map(|name| (name.clone(), failed())).collect());
            }
            for (name, results) in together.results.into_iter().filter(|(_, results)| results.is_pass()) {
                rest.kept.remove(&name);
                by_test.insert(name.clone(), Outcome { results: [(name, results)].into(), ..Outcome::default() });
            }
            for (method, probes) in together.trace_by_method {
                let Some(outcome) = by_test.get_mut(&self.unit_of(&method)?) else { continue };
                outcome.trace =
                    Vec::from_iter(IndexSet::<u32>::from_iter(outcome.trace.iter().chain(&probes).copied()));
                outcome.trace_by_method.push((method, probes));
            }
        }
        by_test.extend(self.for_each(round, tree, &rest, async |name| run(&[name]).await).await?);
        Ok(by_test)
    }

    pub(super) async fn under_build_tool(&self, tree: &Tree, sifting: &mut Sifting, overhead: f64) -> Result<ByTest> {
        tracing::info!("{}: tracing {} tests, one run of the build tool each", self.subject(), sifting.kept.len());
        let bounds = self.environment.machine.bounds(self.patient_limit(overhead));
        let alone = async |name: String| {
            self.environment.run_build_tool(self.workshop, tree, Selection::Some(&[name]), bounds).await
        };
        let traced = self.for_each("lone", tree, sifting, alone).await?;
        sifting.sift(|name, _| match traced[name].breakdown {
            Some(Breakdown::Timeout) => Some("too slow"),
            _ => (!traced[name].is_pass()).then_some("flaky, or fails when run alone"),
        });
        // Where the report has no times, a test's own time shows as what its run took over the quickest run.
        let quickest = traced.values().map(|it| it.seconds).fold(f64::INFINITY, f64::min);
        for (name, results) in
            sifting.kept.iter_mut().filter(|_| self.environment.toolchain.report.xml_files.is_empty())
        {
            results.seconds = traced[name].seconds - quickest;
        }
        sifting.sift(|_, results| (results.seconds > self.max_seconds).then_some("too slow"));
        Ok(traced)
    }

    fn patient_limit(&self, overhead: f64) -> Duration {
        Duration::from_secs_f64(((self.max_seconds + overhead) * 2.0 + 10.0).min(1e6))
    }

    /// Runs each test that is still trusted. A pass in this `round` is remembered, so that an interrupted baseline
    /// goes on where it was. A failure is not, since the interruption may have caused it.
    async fn for_each<F>(
        &self,
        round: &str,
        tree: &Tree,
        sifting: &Sifting,
        run: impl Fn(String) -> F,
    ) -> Result<ByTest>
    where
        F: Future<Output = Result<Outcome>>,
    {
        let runs = sifting.kept.keys().map(|name| async {
            let key = hash::of(&("baseline test", self.key(), &self.environment.id, round, &tree.id, &*name));
            if let Some(outcome) = self.workshop.store.recall(&key)? {
                return Ok((name.clone(), outcome));
            }
            let mut outcome = twice_if_it_dies(|| run(name.clone())).await?;
            if !outcome.is_pass() {
                tracing::debug!("{} did not pass: {:?} {}", *name, outcome.breakdown, outcome.log);
            }
            if outcome.is_pass() {
                outcome.log.clear();
                self.workshop.store.remember(&key, &outcome)?;
            }
            anyhow::Ok((name.clone(), outcome))
        });
        let mut outcomes = futures::stream::iter(runs.collect::<Vec<_>>()).buffer_unordered(self.workshop.jobs);
        let (mut by_test, mut last_count) = (ByTest::new(), Instant::now());
        while let Some((name, outcome)) = outcomes.try_next().await? {
            by_test.insert(name, outcome);
            if last_count.elapsed() >= COUNT_EVERY {
                last_count = Instant::now();
                tracing::info!(
                    "{}: {} of {} tests have had their {round} run",
                    self.subject(),
                    by_test.len(),
                    sifting.kept.len()
                );
            }
        }
        Ok(by_test)
    }
}
