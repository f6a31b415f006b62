//! A subject's usable tests, with the functions that each one reaches.

pub mod baseline;
pub mod buckets;
mod chosen;
pub mod coverage;
pub mod direct;
pub mod lines;
pub mod repeat;
pub mod replay;
pub mod resident;
pub mod runner;
pub mod screen;
mod style;
pub mod switchboard;
pub mod trace;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use self::buckets::Bucket;
use self::lines::{Lines, Traces};
use self::switchboard::Switchboard;
use crate::record::baseline::{MeasuredTest, Measurement};
use crate::syntax::Function;
use crate::workshop::environment::Environment;

const BASE_LIMIT: Duration = Duration::from_secs(2);
const LIMIT_FACTOR: u32 = 5;

#[derive(Clone, Serialize, Deserialize)]
pub struct Traced {
    pub path: String,
    pub function: Function,
}

/// A function as people and prompts name it.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Place {
    pub name: String,
    #[serde(rename = "type")]
    pub owner: String,
    pub path: String,
    pub line: usize,
}

impl Traced {
    pub fn place(&self) -> Place {
        let Function { name, owner, line, .. } = self.function.clone();
        Place { name, owner, path: self.path.clone(), line }
    }
}

pub struct Suite {
    pub environment: Arc<Environment>,
    pub functions: Vec<Traced>,
    pub measurement: Measurement,
    lines: Arc<Lines>,
    switchboard: Switchboard,
    contexts: Vec<Vec<usize>>,
    /// For each function that runs, the tests that reach it, quickest first.
    reaching: HashMap<usize, Vec<usize>>,
}

impl Suite {
    pub fn new(
        environment: Arc<Environment>,
        functions: Vec<Traced>,
        measurement: Measurement,
        traces: Traces,
    ) -> Suite {
        let ids = |test: &MeasuredTest| {
            test.reaches.split(' ').filter_map(|id| id.parse().ok()).filter(|id| *id < functions.len()).collect()
        };
        let contexts: Vec<Vec<usize>> = measurement.tests.iter().map(ids).collect();
        let mut quickest: Vec<usize> = (0..contexts.len()).collect();
        quickest.sort_by_key(|test| measurement.tests[*test].ms);
        let mut reaching: HashMap<usize, Vec<usize>> = HashMap::new();
        for test in quickest {
            contexts[test].iter().for_each(|function| reaching.entry(*function).or_default().push(test));
        }
        let (lines, switchboard) = (Arc::new(Lines::new(traces)), Switchboard::default());
        Suite { environment, functions, measurement, lines, switchboard, contexts, reaching }
    }

    /// One test of a measured class counts as that class.
    fn index(&self, test: &str) -> Result<usize> {
        let find = |name: &str| self.measurement.tests.binary_search_by(|it| it.name.as_str().cmp(name)).ok();
        let found = find(test).or_else(|| find(&self.environment.toolchain.report.class_of(test).ok()?));
        found.with_context(|| format!("`{test}` is not a usable test of {}", self.environment.subject.name))
    }

    pub fn is_reached(&self, function: usize) -> bool {
        self.reaching.contains_key(&function)
    }

    pub fn reaching(&self, function: usize) -> Vec<String> {
        self.reaching_in(function, None)
    }

    pub fn reaching_in(&self, function: usize, bucket: Option<Bucket>) -> Vec<String> {
        let tests = self.reaching.get(&function).into_iter().flatten();
        let fitting = tests.filter(|test| bucket.is_none_or(|it| it.holds(self.contexts[**test].len())));
        fitting.map(|test| self.measurement.tests[*test].name.clone()).collect()
    }

    /// The functions of a file, with their ids.
    pub fn functions_in(&self, path: &str) -> impl Iterator<Item = (usize, &Function)> {
        self.functions.iter().enumerate().filter(move |(_, it)| it.path == path).map(|(id, it)| (id, &it.function))
    }

    /// What the tests that reach a function take together, by their rounded times.
    pub fn seconds_reaching(&self, function: usize) -> f64 {
        let tests = self.reaching.get(&function).into_iter().flatten();
        tests.map(|test| self.measurement.tests[*test].ms as f64 / 1000.0).sum()
    }

    /// The lengths of the contexts of the tests that reach a function.
    pub fn lengths_reaching(&self, function: usize) -> HashSet<usize> {
        self.reaching.get(&function).into_iter().flatten().map(|test| self.contexts[*test].len()).collect()
    }

    /// The ids of the functions that a test reaches, in order of first entry.
    pub fn context(&self, test: &str) -> Result<&[usize]> {
        Ok(&self.contexts[self.index(test)?])
    }

    fn ms(&self, test: &str) -> Result<u64> {
        Ok(self.measurement.tests[self.index(test)?].ms)
    }

    /// Whether it is a class of several.
    fn has_methods(&self, test: &str) -> bool {
        self.index(test).is_ok_and(|index| self.measurement.tests[index].methods > 1)
    }

    pub fn limit(&self, test: &str) -> Result<Duration> {
        Ok(BASE_LIMIT + Duration::from_millis(self.ms(test)?) * LIMIT_FACTOR)
    }

    /// For tests that run one after another.
    fn limit_of_all(&self, tests: &[String]) -> Result<Duration> {
        let own = tests.iter().map(|test| self.ms(test)).sum::<Result<u64>>()?;
        Ok(BASE_LIMIT + Duration::from_millis(own) * LIMIT_FACTOR)
    }

    /// For one run of the build tool.
    pub fn replay_limit(&self, tests: &[String]) -> Result<Duration> {
        Ok(self.limit_of_all(tests)? + BASE_LIMIT + Duration::from_millis(self.measurement.overhead_ms) * 2)
    }
}
