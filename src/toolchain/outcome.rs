//! What came of building a tree and running tests on it.

use std::collections::{BTreeMap, BTreeSet};

use std::path::Path;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::sandbox::Ending;

/// A way for a run to end without test results. None of them exposes a bug.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Breakdown {
    BuildError,
    Timeout,
    Crash,
    OutOfMemory,
    OutputFlood,
    /// A test that was asked for did not run.
    Missing,
    /// A report shows a failure, and the exit code shows none.
    Contradiction,
}

impl Breakdown {
    /// None for an exit, whose meaning depends on the output.
    pub fn of(ending: Ending) -> Option<Breakdown> {
        match ending {
            Ending::Exit(_) => None,
            Ending::Timeout => Some(Breakdown::Timeout),
            Ending::Memory => Some(Breakdown::OutOfMemory),
            Ending::Processes => Some(Breakdown::Crash),
            Ending::Output => Some(Breakdown::OutputFlood),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Failure {
    pub test: String,
    /// Such as an exception's class.
    pub kind: String,
    pub message: String,
    /// The message in full, with its line breaks. Not every runner has those, so no result keeps it.
    #[serde(skip)]
    pub text: String,
    /// The first frame outside the standard library.
    pub origin: Option<Origin>,
    /// All such frames. They differ from runner to runner, so no result keeps them.
    #[serde(skip)]
    pub frames: Vec<Origin>,
    /// False for a failure that cannot expose a bug, such as a stack overflow or a broken set-up.
    pub counts: bool,
    /// Whether it came while code was loaded or tests were set up, and not from a test itself.
    #[serde(default)]
    pub in_set_up: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Origin {
    pub file: String,
    pub line: usize,
}

impl Origin {
    /// A frame may give a file's name, its path from a package, or its whole path.
    pub fn is_within(&self, path: &str, [first, last]: [usize; 2]) -> bool {
        let theirs = crate::formats::compile_commands::normalized(Path::new(&self.file));
        let (ours, theirs) = (Path::new(path), Path::new(theirs.trim_start_matches("../")));
        (ours.ends_with(theirs) || theirs.ends_with(ours)) && (first..=last).contains(&self.line)
    }
}

impl Failure {
    /// Two failures are the same when these agree.
    pub fn identity(&self) -> String {
        format!("{} {}", self.test, self.kind)
    }
}

/// The results of one test, or of one class of tests.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Results {
    pub passed: BTreeSet<String>,
    pub failures: Vec<Failure>,
    pub seconds: f64,
}

impl Results {
    pub fn add(&mut self, more: Results) {
        self.passed.extend(more.passed);
        self.failures.extend(more.failures);
        self.seconds += more.seconds;
    }

    /// Each result under its own id. The first gets all the seconds.
    pub fn one_by_one(self) -> impl Iterator<Item = (String, Results)> {
        let mut seconds = self.seconds;
        let passes =
            self.passed.into_iter().map(|id| (id.clone(), Results { passed: [id].into(), ..Results::default() }));
        let failures =
            self.failures.into_iter().map(|it| (it.test.clone(), Results { failures: vec![it], ..Results::default() }));
        passes.chain(failures).map(move |(id, one)| (id, Results { seconds: std::mem::take(&mut seconds), ..one }))
    }

    /// Where one id has several results, the worst wins.
    pub fn settle(&mut self) {
        self.failures.sort_by_cached_key(|it| (it.identity(), it.message.clone()));
        self.failures.dedup_by_key(|it| it.identity());
        self.passed.retain(|test| self.failures.iter().all(|failure| failure.test != *test));
    }

    pub fn is_empty(&self) -> bool {
        self.passed.is_empty() && self.failures.is_empty()
    }

    pub fn is_pass(&self) -> bool {
        !self.passed.is_empty() && self.failures.is_empty()
    }
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Outcome {
    pub breakdown: Option<Breakdown>,
    /// By the names that were asked for or, for a whole suite, by test id.
    pub results: BTreeMap<String, Results>,
    pub log: String,
    pub seconds: f64,
    /// The probes that ran, in order of first entry.
    pub trace: Vec<u32>,
    /// The same for each test method, where the runner tells them apart. The empty name stands for code outside them all.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub trace_by_method: Vec<(String, Vec<u32>)>,
}

impl Outcome {
    /// A later result for a name replaces an earlier one.
    pub fn add(&mut self, later: Outcome) {
        self.breakdown = self.breakdown.or(later.breakdown);
        self.results.extend(later.results);
        self.log += &later.log;
        self.seconds += later.seconds;
        self.trace.extend(later.trace);
        self.trace_by_method.extend(later.trace_by_method);
    }

    pub fn is_pass(&self) -> bool {
        self.breakdown.is_none() && self.results.values().all(Results::is_pass)
    }

    pub fn failures(&self) -> impl Iterator<Item = &Failure> {
        self.results.values().flat_map(|results| &results.failures)
    }

    pub fn identities(&self) -> Vec<String> {
        self.failures().map(Failure::identity).collect()
    }
}
