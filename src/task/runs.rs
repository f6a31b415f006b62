//! Runs a task's own tests on a tree, and sorts them by their results.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::bench::{Bench, REWARD, Ran, Venue};
use super::contract::{Contract, Tally};
use super::kept_runs;
use super::logs::Statuses;
use crate::sandbox::Captured;
use crate::source::Json;
use crate::store::Tree;
use crate::toolchain::outcome::Breakdown;
use crate::workshop::worker::Workshop;

const LOG_BYTES: usize = 128 << 10;

/// Which tests a toolchain runs. A task in its own image always runs its own command.
#[derive(Clone, Copy)]
pub enum Which<'a> {
    /// The task's own.
    Own,
    WholeSuite,
    /// Of a case, only those beside its exposing tests.
    Exposing,
    /// Of a case, only those that it takes to grade by these lists.
    For(&'a Contract),
}

/// Some runs of one tree, with the breakdown and the log of the last.
pub struct Runs {
    pub tally: Tally,
    pub breakdown: Option<Breakdown>,
    pub log: String,
}

#[derive(Serialize, Deserialize)]
struct OneRun {
    passed: BTreeMap<String, bool>,
    #[serde(default)]
    namesakes: BTreeMap<String, usize>,
    #[serde(default)]
    reward: Option<f64>,
    breakdown: Option<Breakdown>,
    log: String,
}

impl Bench {
    /// None stands for all.
    pub fn names_of(&self, which: Which) -> Result<Option<Vec<String>>> {
        let Venue::Toolchain(environment, own) = &self.place else { return Ok(None) };
        match (which, &self.case) {
            (Which::WholeSuite, _) => Ok(None),
            (Which::Exposing, Some(case)) => case.own_classes(&environment.toolchain),
            (Which::For(contract), Some(case)) => case.classes_for(&environment.toolchain, contract),
            _ => Ok(own.clone()),
        }
    }

    /// A tree with the task's tests, unless its script adds them.
    pub(super) fn as_tested(&self, workshop: &Workshop, tree: &Tree) -> Result<Tree> {
        let adds_tests = matches!(self.place, Venue::Image(_)) && self.task.environment.script_adds_tests;
        if adds_tests { Ok(tree.clone()) } else { self.with_tests(workshop, tree) }
    }

    /// Without a tree, the reference is tested. Each run has a workspace of its own.
    async fn run_once(&self, workshop: &Workshop, tree: Option<&Tree>, tests: Option<&[String]>) -> Result<Ran> {
        let solved = tree.is_none() && self.gives_reward();
        let tree = tree.unwrap_or(if solved { &self.trees.start } else { &self.trees.fixed });
        let tree = self.as_tested(workshop, tree)?;
        let environment = match &self.place {
            Venue::Image(image) => return image.run(workshop, &self.task, &tree, solved).await,
            Venue::Toolchain(environment, _) => environment,
        };
        let outcome = environment.run_alone(workshop, &tree, tests, Duration::from_secs(self.limits.seconds)).await?;
        if self.is_case_unfixed(workshop, &tree)? && outcome.breakdown.is_none() {
            kept_runs::remember(&workshop.store, environment, &tree, tests, &outcome)?;
        }
        let statuses = Statuses::of(&outcome);
        Ok(Ran { statuses, breakdown: outcome.breakdown.filter(|it| *it != Breakdown::Missing), log: outcome.log })
    }

    /// `tested` has the task's tests.
    fn is_case_unfixed(&self, workshop: &Workshop, tested: &Tree) -> Result<bool> {
        Ok(self.case.is_some() && tested.id == self.as_tested(workshop, &self.trees.start)?.id)
    }

    /// Whether the fast runner gives the results that the build tool gave. It runs only a case's own buggy tree.
    async fn repeats_quickly(
        &self,
        workshop: &Workshop,
        tree: Option<&Tree>,
        tests: Option<&[String]>,
        earlier: &OneRun,
    ) -> Result<bool> {
        let is_fast = self.case.as_ref().is_some_and(|case| case.is_fast);
        let tree = tree.filter(|tree| is_fast && tree.id == self.trees.start.id);
        let (Venue::Toolchain(environment, _), Some(tree), Some(tests)) = (&self.place, tree, tests) else {
            return Ok(false);
        };
        let (tree, limit) = (self.as_tested(workshop, tree)?, Duration::from_secs(self.limits.seconds));
        let outcome = environment.run_trusted(workshop, &tree, tests, limit).await;
        Ok(outcome.is_some_and(|it| it.breakdown.is_none() && Statuses::of(&it).reported == earlier.passed))
    }

    /// A run that is stopped or dies is the tree's result only if that happens again while the reference runs through.
    async fn run(&self, workshop: &Workshop, tree: Option<&Tree>, tests: Option<&[String]>) -> Result<OneRun> {
        let is_doubtful = |ran: &Ran| ran.breakdown.is_some_and(|breakdown| breakdown != Breakdown::BuildError);
        let mut ran = self.run_once(workshop, tree, tests).await?;
        if is_doubtful(&ran) {
            ran = self.run_once(workshop, tree, tests).await?;
        }
        if is_doubtful(&ran) && tree.is_some() {
            let reference = self.run_once(workshop, None, tests).await?;
            let said = crate::text::last_lines(&reference.log, 10);
            anyhow::ensure!(
                reference.breakdown.is_none(),
                "the tests broke down, and now do with the reference too{said}"
            );
        }
        let mut log = Captured::keeping(LOG_BYTES);
        log.push(ran.log.as_bytes());
        let log = String::from_utf8_lossy(&log.into_bytes()).into_owned();
        let Statuses { reported, namesakes, reward, .. } = ran.statuses;
        Ok(OneRun { passed: reported, namesakes, reward, breakdown: ran.breakdown, log })
    }

    /// All cases of a subject have one reference, the clean tree, so they share its runs.
    async fn shared_run(
        &self,
        workshop: &Workshop,
        tree: Option<&Tree>,
        tests: Option<&[String]>,
        round: (&Json, usize),
    ) -> Result<OneRun> {
        let is_clean = self.case.is_some() && tree.is_none_or(|tree| tree.id == self.trees.fixed.id);
        let (Venue::Toolchain(environment, _), true) = (&self.place, is_clean) else {
            return self.run(workshop, tree, tests).await;
        };
        let key = crate::hash::of(&("clean run", &environment.id, &self.trees.whole.id, tests, self.limits, round));
        let _turn = workshop.store.turn(&key).await?;
        if let Some(known) = workshop.store.recall(&key)? {
            return Ok(known);
        }
        let ran = self.run(workshop, tree, tests).await?;
        workshop.store.remember(&key, &ran)?;
        Ok(ran)
    }

    /// Stops at the first breakdown. A new `round` runs the tests again.
    pub async fn runs(
        &self,
        workshop: &Workshop,
        tree: Option<&Tree>,
        which: Which<'_>,
        times: usize,
        round: &Json,
    ) -> Result<Runs> {
        let (tests, mut tally) = (self.names_of(which)?, Tally::default());
        let mut earlier = None;
        loop {
            let ran = match earlier {
                Some(earlier) if self.repeats_quickly(workshop, tree, tests.as_deref(), &earlier).await? => earlier,
                _ => self.shared_run(workshop, tree, tests.as_deref(), (round, tally.runs)).await?,
            };
            tally.add_run(&ran.passed, &ran.namesakes);
            tally.reward = ran.reward.filter(|reward| *reward < 1.0);
            if tally.runs >= times || ran.breakdown.is_some() {
                return Ok(Runs { tally, breakdown: ran.breakdown, log: ran.log });
            }
            earlier = Some(ran);
        }
    }

    pub fn contract(&self, before: &Tally, after: &Tally) -> Result<Contract> {
        let task = &self.task;
        match &self.case {
            Some(case) => case.contract(self.known_toolchain()?, task, before, after),
            None if self.gives_reward() => Ok(Contract::new([&[REWARD.to_owned()], &[]], before, after)),
            None => Ok(Contract::new([&task.fail_to_pass, &task.pass_to_pass], before, after)),
        }
    }
}
