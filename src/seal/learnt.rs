//! What building a benchmark showed of a subject's tests.

use std::collections::HashSet;
use std::path::Path;

use anyhow::Result;

use crate::record;
use crate::record::baseline::Measurement;
use crate::record::lock_file::LockFile;
use crate::record::summary::Summary;

pub struct Learnt {
    /// The tests that the baseline could not use.
    pub(super) set_aside: Vec<String>,
    /// The usable tests that run some of the project's code. Those that reach a case's bug were all run with it.
    pub(super) traced: HashSet<String>,
}

impl Learnt {
    /// `removed` are the tests that one case withholds or that were set aside. None unless the benchmark has their
    /// baseline, and the fast runner agreed with the build tool in it.
    pub fn read(benchmark: &Path, subject: &str, removed: &[String]) -> Result<Option<Learnt>> {
        let Some(subject) = Summary::read(benchmark)?.subjects.remove(subject) else { return Ok(None) };
        let set_aside: Vec<String> = subject.set_aside.into_iter().map(|aside| aside.test).collect();
        let withheld: Vec<String> = removed.iter().filter(|test| !set_aside.contains(test)).cloned().collect();
        let baseline = baseline_of(LockFile::read(&benchmark.join(record::LOCK))?, &withheld, subject.tests);
        let Some(baseline) = baseline.filter(|baseline| baseline.resident) else { return Ok(None) };
        let traced = baseline.tests.into_iter().filter(|test| !test.reaches.is_empty());
        Ok(Some(Learnt { set_aside, traced: traced.map(|test| test.name).collect() }))
    }
}

/// A lock does not say which subject a baseline is of, so it is known by its tests.
pub fn baseline_of(lock: LockFile, withheld: &[String], count: usize) -> Option<Measurement> {
    let names =
        |baseline: &Measurement| -> Vec<String> { baseline.tests.iter().map(|test| test.name.clone()).collect() };
    let mut fitting: Vec<Measurement> = lock.baselines.into_values().map(|pin| pin.measurement).collect();
    fitting.retain(|baseline| withheld.iter().all(|name| baseline.tests.iter().any(|test| test.name == *name)));
    if fitting.iter().any(|baseline| baseline.tests.len() == count) {
        fitting.retain(|baseline| baseline.tests.len() == count);
    }
    let last = fitting.pop()?;
    fitting.iter().all(|other| names(other) == names(&last)).then_some(last)
}
