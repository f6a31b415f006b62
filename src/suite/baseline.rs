//! Measures the clean suite: which tests can be trusted, how long they take, and what they reach.

mod traced;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::Traced;
use super::chosen::Chosen;
use super::lines::Traces;
use super::replay::Selection;
use super::trace::Tracing;
use crate::fault::unfit;
use crate::hash;
use crate::record::baseline::{MeasuredTest, Measurement, SetAside};
use crate::sandbox::Bounds;
use crate::source::plain;
use crate::store::Tree;
use crate::toolchain::outcome::{Breakdown, Outcome, Results};
use crate::workshop::downloads::{failed_setup, kept_log};
use crate::workshop::environment::Environment;
use crate::workshop::worker::Workshop;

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
    environment: &'a Arc<Environment>,
    /// With probes in the functions only.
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
        let tracing = traced::tree(workshop, environment, None).await?;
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

    pub async fn measure(&self) -> Result<(Measurement, Traces)> {
        let mut sifting = self.whole_suite().await?;
        let (tracing, reached_by_build_tool, overhead) = self.finest_tracing(&mut sifting).await?;
        let mut by_test = None;
        if self.environment.has_fast_runner() {
            let mut trial = sifting.clone();
            let found = self.under_fast_runner(&tracing.tree, &mut trial).await?;
            if trial.kept.len() * 2 >= sifting.kept.len() && found.values().any(|outcome| !outcome.trace.is_empty()) {
                (sifting, by_test) = (trial, Some(found));
            } else {
                let cause = traced::disagreement(&sifting, &trial, &found);
                tracing::warn!(
                    "{}: the fast runner disagrees with the build tool, which so runs the tests: {cause}",
                    self.subject()
                );
            }
        }
        let resident = by_test.is_some();
        let mut by_test = match by_test {
            Some(by_test) => by_test,
            None => self.under_build_tool(&tracing.tree, &mut sifting, overhead).await?,
        };
        by_test.retain(|name, _| sifting.kept.contains_key(name));
        self.prove_reach(&reached_by_build_tool, &by_test)?;
        let functions =
            |name: &String| by_test[name].trace.iter().filter(|id| (**id as usize) < tracing.functions.len());
        let tests = sifting.kept.into_iter().map(|(name, results)| MeasuredTest {
            reaches: functions(&name).map(u32::to_string).collect::<Vec<_>>().join(" "),
            ms: rounded(results.seconds),
            methods: results.passed.len(),
            name,
        });
        let tests = tests.collect();
        let set_aside = sifting.set_aside.into_iter().map(|(test, reason)| SetAside {
            passing: sifting.passing.remove(&test).unwrap_or_default(),
            test,
            reason: reason.into(),
        });
        let measurement =
            Measurement { tests, set_aside: set_aside.collect(), overhead_ms: rounded(overhead), resident };
        Ok((measurement, Self::traces(tracing, by_test)))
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
        let state = if tree.id == self.environment.tree.id { "" } else { " with tracing" };
        let problem = match outcome.breakdown {
            Some(Breakdown::BuildError) => Some(format!("{} does not build offline{state}", self.subject())),
            Some(Breakdown::Timeout) => {
                Some(format!("the tests of {} take over {:?}{state}", self.subject(), bounds.time))
            }
            _ if outcome.results.values().all(|it| !it.is_pass()) => {
                Some(format!("{} has no test that passes{state}", self.subject()))
            }
            Some(Breakdown::Missing) | None => None,
            Some(breakdown) => {
                let problem =
                    format!("{}: the suite's run broke off{state} ({})", self.subject(), plain(&json!(breakdown)));
                let kept = kept_log(self.workshop, &problem, &outcome.log);
                let lacks_memory = breakdown == Breakdown::OutOfMemory;
                let remedy = if lacks_memory { "; a subject file can raise `overrides.limits.memory_mb`" } else { "" };
                tracing::warn!("{problem}, so tests that did not run are left out{remedy}{kept}");
                None
            }
        };
        if let Some(problem) = problem {
            return Err(failed_setup(self.workshop, &self.environment.toolchain, &problem, &outcome.log));
        }
        outcome.log.clear();
        outcome.trace_by_method.clear();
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
        for (test, one) in outcome.results.into_values().flat_map(Results::one_by_one) {
            units.entry(self.unit_of(&test)?).or_default().add(one);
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

    /// If another copy of the code came first on the path, every test would pass whatever the edit.
    fn prove_reach(&self, by_build_tool: &BTreeSet<u32>, traces: &BTreeMap<String, Outcome>) -> Result<()> {
        let root =
            |id: &u32| Some(self.environment.toolchain.source_root(&self.tracing.functions.get(*id as usize)?.path));
        let (seen, used): (BTreeSet<_>, BTreeSet<_>) = (
            by_build_tool.iter().filter_map(root).collect(),
            traces.values().flat_map(|it| &it.trace).filter_map(root).collect(),
        );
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
