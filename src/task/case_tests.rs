//! The two lists of a benchmark's case: the test methods that expose its bug, and every other usable one.

use std::collections::{BTreeSet, HashMap, HashSet};

use anyhow::Result;
use serde::Serialize;

use super::contract::{Contract, Tally};
use super::{Format, Task};
use crate::record;
use crate::record::baseline::Measurement;
use crate::record::lock_file::LockFile;
use crate::record::summary::Summary;
use crate::seal::learnt::baseline_of;
use crate::source::{Json, items, plain};
use crate::toolchain::Toolchain;

/// The field of a row that says how many tests a cap took from its pass-to-pass list.
pub const LEFT_OUT: &str = "pass_to_pass_left_out";

/// What a benchmark records of a case's tests. It names classes or methods, so only a run gives the methods.
#[derive(Serialize)]
pub struct CaseTests {
    /// Those that expose the bug, and any that were added to the task.
    own: BTreeSet<String>,
    /// Those that run most of the witness's code come first. None if the lock does not tell.
    usable: Option<Vec<String>>,
    set_aside: BTreeSet<String>,
    /// The methods of those that are usable all the same.
    passing: BTreeSet<String>,
    /// The most tests in the pass-to-pass list, or 0 for all.
    cap: usize,
    /// Whether the fast runner agreed with the build tool in the baseline.
    #[serde(skip)]
    pub(super) is_fast: bool,
}

fn texts(list: Option<&Json>) -> impl Iterator<Item = String> {
    list.into_iter().flat_map(items).map(plain)
}

fn nearest_first(baseline: Measurement, witness: &[String]) -> Vec<String> {
    let of_witness = baseline.tests.iter().filter(|test| witness.contains(&test.name));
    let reached: HashSet<String> = of_witness.flat_map(|test| test.reaches.split(' ')).map(str::to_owned).collect();
    let mut tests = baseline.tests;
    tests.sort_by_cached_key(|test| {
        std::cmp::Reverse(test.reaches.split(' ').filter(|id| reached.contains(*id)).count())
    });
    tests.into_iter().map(|test| test.name).collect()
}

impl CaseTests {
    /// None unless the task is a case, or was made from one.
    pub fn of(task: &Task, cap: usize) -> Result<Option<CaseTests>> {
        let is_case =
            [Format::Case, Format::Pipeline].contains(&task.origin.format) && task.extra.contains_key("withheld");
        let Some(folder) = task.environment.folder.as_ref().filter(|_| is_case) else { return Ok(None) };
        let subject = Summary::read(folder)?.subjects.remove(&task.repository).unwrap_or_default();
        let withheld: Vec<String> = texts(task.extra.get("withheld")).collect();
        let witness: Vec<String> = texts(task.extra.get("witness").and_then(|witness| witness.get("tests"))).collect();
        let baseline = baseline_of(LockFile::read(&folder.join(record::LOCK))?, &withheld, subject.tests);
        Ok(Some(CaseTests {
            own: task.environment.tests.iter().cloned().chain(texts(task.extra.get("exposing"))).collect(),
            usable: baseline.map(|baseline| nearest_first(baseline, &witness)),
            passing: subject.set_aside.iter().flat_map(|aside| aside.passing.clone()).collect(),
            set_aside: subject.set_aside.into_iter().map(|aside| aside.test).collect(),
            cap,
            is_fast: subject.resident,
        }))
    }

    /// What runs with the reference: the same for all cases of a subject. None stands for the whole suite.
    pub fn all_classes(&self, toolchain: &Toolchain) -> Result<Option<Vec<String>>> {
        self.usable
            .as_ref()
            .map_or(Ok(None), |usable| classes(toolchain, usable.iter().chain(&self.own).chain(&self.passing)))
    }

    /// What runs without the fix.
    pub fn own_classes(&self, toolchain: &Toolchain) -> Result<Option<Vec<String>>> {
        classes(toolchain, self.own.iter())
    }

    /// What runs with a trial.
    pub fn classes_for(&self, toolchain: &Toolchain, contract: &Contract) -> Result<Option<Vec<String>>> {
        if contract.left_out == 0 { self.all_classes(toolchain) } else { classes(toolchain, contract.required.iter()) }
    }

    /// `before` needs to have only the tests of `own_classes`.
    pub fn contract(&self, toolchain: &Toolchain, task: &Task, before: &Tally, after: &Tally) -> Result<Contract> {
        let own_classes: HashSet<String> =
            self.own.iter().map(|name| toolchain.class_of(name)).collect::<Result<_>>()?;
        let ranks: HashMap<&String, usize> = self.usable.iter().flatten().zip(1..).collect();
        let mut usable_before = Tally { runs: before.runs, ..Tally::default() };
        let mut usable_after = Tally { runs: after.runs, ..Tally::default() };
        let mut rank_of = HashMap::new();
        for (test, passes) in &after.passes {
            let class = toolchain.class_of(test)?;
            let is_in = |names: &BTreeSet<String>| names.contains(test) || names.contains(&class);
            let rank = ranks.get(test).or(ranks.get(&class)).copied();
            let is_usable = !is_in(&self.set_aside) && (rank.is_some() || self.usable.is_none());
            if !is_usable && !is_in(&self.own) && !self.passing.contains(test) {
                continue;
            }
            let has_run = own_classes.contains(&class);
            let passes_before = if has_run { before.passes.get(test).copied().unwrap_or(0) } else { before.runs };
            usable_before.passes.insert(test.clone(), passes_before);
            usable_after.passes.insert(test.clone(), *passes);
            rank_of.insert(test, if has_run { 0 } else { rank.unwrap_or(usize::MAX) });
        }
        let mut contract = Contract::new([&task.fail_to_pass, &task.pass_to_pass], &usable_before, &usable_after);
        if task.fail_to_pass.is_empty() {
            let failing = usable_after.passes.iter().filter(|(_, passes)| **passes == 0);
            contract.set_aside.extend(failing.map(|(test, _)| test.clone()));
        }
        contract.left_out = task.extra.get(LEFT_OUT).and_then(Json::as_u64).unwrap_or(0) as usize;
        if self.cap > 0 && contract.pass_to_pass.len() > self.cap {
            contract.pass_to_pass.sort_by_key(|test| rank_of.get(test).copied());
            for test in contract.pass_to_pass.split_off(self.cap) {
                contract.required.remove(&test);
                contract.left_out += 1;
            }
            contract.pass_to_pass.sort();
        }
        Ok(contract)
    }
}

/// None, for the whole suite, if no command line could hold them.
fn classes<'a>(toolchain: &Toolchain, tests: impl Iterator<Item = &'a String>) -> Result<Option<Vec<String>>> {
    let classes: BTreeSet<String> = tests.map(|test| toolchain.class_of(test)).collect::<Result<_>>()?;
    Ok(super::bench::on_one_command_line(Vec::from_iter(classes)))
}
