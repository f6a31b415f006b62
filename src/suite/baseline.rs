//! Measures the clean suite: which tests can be trusted, how long they take, and what they reach.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use futures::{StreamExt, TryStreamExt};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Traced;
use super::chosen::Chosen;
use super::replay::Selection;
use super::resident::Build;
use super::trace::Tracing;
use crate::fault::unfit;
use crate::hash;
use crate::record::baseline::{MeasuredTest, Measurement, SetAside};
use crate::sandbox::Bounds;
use crate::store::{Tree, TreeId};
use crate::toolchain::outcome::{Breakdown, Outcome, Results};
use crate::workshop::downloads::failed_setup;
use crate::workshop::environment::Environment;
use crate::workshop::worker::Workshop;

/// Keeps a command line well under the system's limit.
const CLASSES_PER_COMMAND: usize = 800;
/// Shorter times are all the same to a time limit, and would only add noise to the lock.
const SHORTEST_MS: u64 = 64;

/// What counts as one witness.
#[derive(Clone, Copy, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Unit {
    #[default]
    Class,
    Test,
}

pub struct Baseline<'a> {
    workshop: &'a Workshop,
    environment: &'a Environment,
    tracing: Tracing,
    unit: Unit,
    max_seconds: f64,
    /// Globs of the tests to measure, by their names or files. With none, all are.
    only: Vec<String>,
}

/// The tests still trusted, with what the build tool said of them, and those set aside.
#[derive(Clone, Default)]
struct Sifting {
    kept: BTreeMap<String, Results>,
    set_aside: BTreeMap<String, &'static str>,
    /// The methods that pass in each class that fails on the clean tree.
    passing: BTreeMap<String, Vec<String>>,
}

impl Sifting {
    fn sift(&mut self, objection: impl Fn(&str, &Results) -> Option<&'static str>) {
        self.kept.retain(|name, results| {
            objection(name, results).map(|reason| self.set_aside.insert(name.clone(), reason)).is_none()
        });
    }
}

impl<'a> Baseline<'a> {
    pub async fn new(
        workshop: &'a Workshop,
        environment: &'a Arc<Environment>,
        unit: Unit,
        max_seconds: f64,
        only: Vec<String>,
    ) -> Result<Self> {
        let (store, toolchain) = (workshop.store.clone(), &environment.toolchain);
        let key = hash::of(&("instrument", &environment.tree.id, &toolchain.digest, &toolchain.language.digest));
        let tracing = match store.recall::<(TreeId, Vec<Traced>)>(&key)? {
            Some((tree, functions)) => Tracing { tree: Tree::load(&store, &tree)?, functions },
            None => {
                let own = environment.clone();
                let tracing = tokio::task::spawn_blocking(move || own.instrument(&store)).await??;
                workshop.store.remember(&key, &(&tracing.tree.id, &tracing.functions))?;
                tracing
            }
        };
        Ok(Baseline { workshop, environment, tracing, unit, max_seconds, only })
    }

    /// Names the measurement, whatever machine makes it.
    pub fn key(&self) -> String {
        let whole = hash::of(&("baseline", &self.tracing.tree.id, self.unit, self.max_seconds));
        if self.only.is_empty() { whole } else { hash::of(&(whole, &self.only)) }
    }

    pub fn into_functions(self) -> Vec<Traced> {
        self.tracing.functions
    }

    fn subject(&self) -> &str {
        &self.environment.subject.name
    }

    pub async fn measure(&self) -> Result<Measurement> {
        let mut sifting = self.whole_suite().await?;
        let (reached_by_build_tool, overhead) = self.traced_by_name(&mut sifting).await?;
        let mut traces = None;
        if self.environment.resident.is_some() {
            let mut trial = sifting.clone();
            let found = self.under_resident(&mut trial).await?;
            if trial.kept.len() * 2 >= sifting.kept.len() && found.values().any(|it| !it.is_empty()) {
                (sifting, traces) = (trial, Some(found));
            } else {
                tracing::warn!(
                    "{}: the resident runner disagrees with the build tool, so the build tool runs the tests",
                    self.subject()
                );
            }
        }
        let resident = traces.is_some();
        let traces = match traces {
            Some(traces) => traces,
            None => self.under_build_tool(&mut sifting, overhead).await?,
        };
        self.prove_reach(&reached_by_build_tool, &traces)?;
        let tests = sifting.kept.into_iter().map(|(name, results)| MeasuredTest {
            reaches: traces[&name].iter().map(u32::to_string).collect::<Vec<_>>().join(" "),
            ms: rounded(results.seconds),
            methods: results.passed.len(),
            name,
        });
        let set_aside = sifting.set_aside.into_iter().map(|(test, reason)| SetAside {
            passing: sifting.passing.remove(&test).unwrap_or_default(),
            test,
            reason: reason.into(),
        });
        Ok(Measurement {
            tests: tests.collect(),
            set_aside: set_aside.collect(),
            overhead_ms: rounded(overhead),
            resident,
        })
    }

    /// A long run of the build tool, remembered so that an interrupted baseline does not repeat it.
    async fn build_tool(&self, tree: &Tree, classes: Option<&[String]>) -> Result<Outcome> {
        let key = hash::of(&("baseline run", &self.environment.id, &tree.id, classes));
        if let Some(outcome) = self.workshop.store.recall(&key)? {
            return Ok(outcome);
        }
        let bounds = Bounds::seconds(self.environment.machine.limits.setup_seconds);
        let selection = classes.map_or(Selection::All, Selection::Some);
        let mut outcome =
            twice_if_it_dies(|| self.environment.run_build_tool(self.workshop, tree, selection, bounds)).await?;
        let state = if tree.id == self.tracing.tree.id { " with tracing" } else { "" };
        let problem = match outcome.breakdown {
            Some(Breakdown::BuildError) => Some(format!("{} does not build offline{state}", self.subject())),
            Some(Breakdown::Timeout) => {
                Some(format!("the tests of {} take over {:?}{state}", self.subject(), bounds.time))
            }
            _ if outcome.results.values().all(|it| !it.is_pass()) => {
                Some(format!("{} has no test that passes{state}", self.subject()))
            }
            Some(Breakdown::Missing) | None => None,
            Some(_) => {
                tracing::warn!(
                    "{}: the suite's run broke off{state}; tests that did not run are left out",
                    self.subject()
                );
                None
            }
        };
        if let Some(problem) = problem {
            return Err(failed_setup(self.workshop, &self.environment.toolchain, &problem, &outcome.log));
        }
        outcome.log.clear();
        self.workshop.store.remember(&key, &outcome)?;
        Ok(outcome)
    }

    fn unit_of(&self, test: &str) -> Result<String> {
        match self.unit {
            Unit::Class => self.environment.toolchain.report.class_of(test),
            Unit::Test => Ok(test.to_owned()),
        }
    }

    fn by_unit(&self, outcome: Outcome, units: &mut BTreeMap<String, Results>) -> Result<()> {
        for results in outcome.results.into_values() {
            let mut seconds = results.seconds;
            let passes = results
                .passed
                .into_iter()
                .map(|test| (test.clone(), Results { passed: [test].into(), ..Results::default() }));
            let failures = results
                .failures
                .into_iter()
                .map(|it| (it.test.clone(), Results { failures: vec![it], ..Results::default() }));
            for (test, one) in passes.chain(failures) {
                units
                    .entry(self.unit_of(&test)?)
                    .or_default()
                    .add(Results { seconds: std::mem::take(&mut seconds), ..one });
            }
        }
        Ok(())
    }

    async fn whole_suite(&self) -> Result<Sifting> {
        tracing::info!("{}: running the clean suite", self.subject());
        let mut sifting = Sifting::default();
        let chosen = Chosen::new(&self.workshop.store, self.environment, &self.only)?;
        let outcome = self.build_tool(&self.environment.tree, chosen.names_to_run()?.as_deref()).await?;
        self.by_unit(outcome, &mut sifting.kept)?;
        chosen.keep_among(&mut sifting.kept)?;
        for (name, results) in sifting.kept.iter().filter(|(_, it)| !it.is_pass() && it.seconds <= self.max_seconds) {
            sifting.passing.insert(name.clone(), results.passed.iter().cloned().collect());
        }
        sifting.sift(|_, results| (!results.is_pass()).then_some("fails on the clean tree"));
        sifting.sift(|_, results| (results.seconds > self.max_seconds).then_some("too slow"));
        if sifting.kept.is_empty() {
            return Err(unfit(
                format!("every test of {} fails or is too slow", self.subject()),
                "raise the limit on a test's time",
            ));
        }
        Ok(sifting)
    }

    /// Runs the tests again as a case would name them, on the traced tree. Gives the functions that ran, and the
    /// seconds that the build tool takes apart from the tests.
    async fn traced_by_name(&self, sifting: &mut Sifting) -> Result<(BTreeSet<u32>, f64)> {
        tracing::info!("{}: checking that an edit reaches the tests", self.subject());
        let classes: BTreeSet<String> =
            sifting.kept.keys().map(|it| self.environment.toolchain.report.class_of(it)).collect::<Result<_>>()?;
        let (mut again, mut reached, mut overhead) = (BTreeMap::new(), BTreeSet::new(), 0.0_f64);
        for classes in Vec::from_iter(classes).chunks(CLASSES_PER_COMMAND) {
            let outcome = self.build_tool(&self.tracing.tree, Some(classes)).await?;
            overhead = overhead.max(outcome.seconds - outcome.results.values().map(|it| it.seconds).sum::<f64>());
            reached.extend(outcome.trace.iter().copied());
            self.by_unit(outcome, &mut again)?;
        }
        sifting.sift(|name, _| match again.get(name) {
            None => Some("cannot be run by name"),
            Some(results) => (!results.is_pass()).then_some("flaky, or changed by tracing"),
        });
        sifting.kept.iter_mut().for_each(|(name, results)| results.passed.clone_from(&again[name].passed));
        Ok((reached, overhead))
    }

    async fn under_resident(&self, sifting: &mut Sifting) -> Result<BTreeMap<String, Vec<u32>>> {
        tracing::info!("{}: tracing {} tests", self.subject(), sifting.kept.len());
        let clean = &self.environment.tree;
        let first = self.each_resident("first", clean, sifting).await?;
        sifting.sift(|name, _| (first[name].breakdown == Some(Breakdown::Timeout)).then_some("too slow"));
        // A witness must not rest on a test that the build tool leaves out, as by a tag.
        sifting.sift(|name, results| {
            let agrees = first[name].is_pass() && first[name].results[name].passed.is_subset(&results.passed);
            (!agrees).then_some("differs under the resident runner")
        });
        // The first run also warms the runner up, so it gets twice the time.
        sifting.sift(|name, _| (first[name].results[name].seconds > self.max_seconds * 2.0).then_some("too slow"));
        let second = self.each_resident("second", clean, sifting).await?;
        sifting.sift(|name, _| (!second[name].is_pass()).then_some("flaky"));
        sifting.sift(|name, _| (second[name].results[name].seconds > self.max_seconds).then_some("too slow"));
        let traced = self.each_resident("traced", &self.tracing.tree, sifting).await?;
        sifting.sift(|name, _| (!traced[name].is_pass()).then_some("flaky, or changed by tracing"));
        for (name, results) in &mut sifting.kept {
            results.seconds = results.seconds.max(second[name].results[name].seconds);
        }
        Ok(traced.into_iter().map(|(name, outcome)| (name, outcome.trace)).collect())
    }

    async fn each_resident(&self, round: &str, tree: &Tree, sifting: &Sifting) -> Result<BTreeMap<String, Outcome>> {
        let (environment, limit) = (self.environment, self.patient_limit(0.0));
        let machine = &environment.resident.as_ref().context("there is no resident runner")?.machine;
        self.for_each(round, sifting, async |name| {
            let mut worker = self.workshop.lease(machine, tree).await?;
            let outcome = match environment.build_resident(&mut worker, tree).await? {
                Build::Done => environment.test_resident(&mut worker, &name, limit, false).await?,
                Build::Failed(outcome) => outcome,
                Build::Unsupported => Outcome { breakdown: Some(Breakdown::BuildError), ..Outcome::default() },
            };
            worker.release();
            Ok(outcome)
        })
        .await
    }

    async fn under_build_tool(&self, sifting: &mut Sifting, overhead: f64) -> Result<BTreeMap<String, Vec<u32>>> {
        tracing::info!("{}: tracing {} tests, one run of the build tool each", self.subject(), sifting.kept.len());
        let bounds = self.environment.machine.bounds(self.patient_limit(overhead));
        let alone = async |name: String| {
            self.environment.run_build_tool(self.workshop, &self.tracing.tree, Selection::Some(&[name]), bounds).await
        };
        let traced = self.for_each("alone", sifting, alone).await?;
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
        Ok(traced.into_iter().map(|(name, outcome)| (name, outcome.trace)).collect())
    }

    fn patient_limit(&self, overhead: f64) -> Duration {
        Duration::from_secs_f64(((self.max_seconds + overhead) * 2.0 + 10.0).min(1e6))
    }

    /// Runs each test that is still trusted. A pass in this `round` is remembered, so that an interrupted baseline
    /// goes on where it was. A failure is not, since the interruption may have caused it.
    async fn for_each<F>(
        &self,
        round: &str,
        sifting: &Sifting,
        run: impl Fn(String) -> F,
    ) -> Result<BTreeMap<String, Outcome>>
    where
        F: Future<Output = Result<Outcome>>,
    {
        let runs = sifting.kept.keys().map(|name| async {
            let key = hash::of(&("baseline test", self.key(), &self.environment.id, round, &*name));
            if let Some(outcome) = self.workshop.store.recall(&key)? {
                return Ok((name.clone(), outcome));
            }
            let mut outcome = twice_if_it_dies(|| run(name.clone())).await?;
            if !outcome.is_pass() {
                tracing::debug!("{} did not pass: {:?} {}", *name, outcome.breakdown, outcome.log);
            }
            outcome.log.clear();
            if outcome.is_pass() {
                self.workshop.store.remember(&key, &outcome)?;
            }
            anyhow::Ok((name.clone(), outcome))
        });
        futures::stream::iter(runs.collect::<Vec<_>>()).buffer_unordered(self.workshop.jobs).try_collect().await
    }

    /// If another copy of the code came first on the path, every test would pass whatever the edit.
    fn prove_reach(&self, by_build_tool: &BTreeSet<u32>, traces: &BTreeMap<String, Vec<u32>>) -> Result<()> {
        let root =
            |id: &u32| Some(self.environment.toolchain.source_root(&self.tracing.functions.get(*id as usize)?.path));
        let (seen, used): (BTreeSet<_>, BTreeSet<_>) =
            (by_build_tool.iter().filter_map(root).collect(), traces.values().flatten().filter_map(root).collect());
        let unseen = if used.is_empty() { Some(&"its production code") } else { used.difference(&seen).next() };
        unseen.map_or(Ok(()), |root| {
            let remedy = "check that the tests call the project's own code, and that no other copy of it comes first on their path";
            Err(unfit(format!("in {}, an edit to {root} does not reach the tests", self.subject()), remedy))
        })
    }
}

/// A process that was killed from outside says nothing of its tests.
async fn twice_if_it_dies<F: Future<Output = Result<Outcome>>>(run: impl Fn() -> F) -> Result<Outcome> {
    let first = run().await?;
    match first.breakdown {
        Some(Breakdown::Crash | Breakdown::OutOfMemory) => run().await,
        _ => Ok(first),
    }
}

fn rounded(seconds: f64) -> u64 {
    ((seconds * 1000.0) as u64).clamp(SHORTEST_MS, 1 << 40).next_power_of_two()
}
