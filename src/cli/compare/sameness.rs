//! Whether the cases that have one name in two runs are one task.

use std::collections::BTreeMap;

use anyhow::Result;

use crate::report::paired::pairs;
use crate::source::{Json, plain};
use crate::steps::ResultRun;

/// The fields of a result that describe its task, and not the attempt at it.
const OF_THE_TASK: [&str; 5] = ["fingerprint", "subject", "lineage", "bug_type", "depth"];
const MOST_NAMED: usize = 5;

struct Seen<'a> {
    run: &'a ResultRun,
    /// By case, its values of `OF_THE_TASK`.
    cases: BTreeMap<String, [Json; OF_THE_TASK.len()]>,
}

pub fn warnings(runs: &[ResultRun]) -> Result<Vec<String>> {
    let mut warnings = Vec::new();
    for (first, second) in runs.iter().zip(runs.iter().skip(1)) {
        if let Some((one, other)) = first.spec.as_ref().zip(second.spec.as_ref()).filter(|(one, other)| one != other) {
            let (first, second) = (first.path.display(), second.path.display());
            warnings.push(format!(
                "{first} ran `{one}` and {second} ran `{other}`, so a pass may not mean the same in both"
            ));
        }
    }
    if pairs(runs).any(|(first, second)| !read_the_same(first, second)) {
        let seen: Vec<Seen> = runs.iter().map(Seen::of).collect::<Result<_>>()?;
        let doubtful = pairs(&seen).filter(|(first, second)| !read_the_same(first.run, second.run));
        warnings.extend(doubtful.filter_map(|(first, second)| first.warning(second)));
    }
    Ok(warnings)
}

fn read_the_same(first: &ResultRun, second: &ResultRun) -> bool {
    !first.task_sets().is_empty() && first.task_sets() == second.task_sets()
}

impl Seen<'_> {
    fn of(run: &ResultRun) -> Result<Seen<'_>> {
        let mut cases = BTreeMap::new();
        run.each_row(|row| {
            cases.entry(plain(&row["case"])).or_insert_with(|| OF_THE_TASK.map(|name| row[name].clone()));
            Ok(())
        })?;
        for (case, fingerprint) in run.fingerprints() {
            cases.entry(case).and_modify(|[recorded, ..]| *recorded = fingerprint.into());
        }
        Ok(Seen { run, cases })
    }

    /// None if nothing tells. Specs write the other fields in their own ways, so those count only within one spec.
    fn is_same_task(&self, other: &Seen, case: &str) -> Option<bool> {
        let both = self.cases[case].iter().zip(&other.cases[case]);
        let mut equal = both.map(|(ours, theirs)| (!ours.is_null() && !theirs.is_null()).then(|| ours == theirs));
        let by_fingerprint = equal.next().flatten();
        let differs = self.run.spec == other.run.spec && equal.any(|is_equal| is_equal == Some(false));
        by_fingerprint.or(differs.then_some(false))
    }

    fn warning(&self, other: &Seen) -> Option<String> {
        let shared = || self.cases.keys().map(String::as_str).filter(|case| other.cases.contains_key(*case));
        let different: Vec<&str> = shared().filter(|case| self.is_same_task(other, case) == Some(false)).collect();
        let runs = format!("{} and {}", self.run.path.display(), other.run.path.display());
        if !different.is_empty() {
            let named = different[..different.len().min(MOST_NAMED)].join(", ");
            let more = if different.len() > MOST_NAMED { ", ..." } else { "" };
            let count = different.len();
            return Some(format!(
                "{runs} have different tasks under {count} of the names that were paired: {named}{more}"
            ));
        }
        let untold = shared().filter(|case| self.is_same_task(other, case).is_none()).count();
        let read_tasks = [self, other].iter().all(|seen| !seen.run.task_sets().is_empty());
        (untold > 0 && read_tasks).then(|| {
            format!("{runs} read different tasks, from sources that have changed or moved since; {untold} cases are paired by name alone")
        })
    }
}
