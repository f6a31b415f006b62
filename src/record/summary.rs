//! `run.json`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::baseline::SetAside;
use crate::fault::bad_input;
use crate::source::{Json, Table};

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    /// Also the status of a run that was killed.
    Running,
    Done,
    /// Finished, with a quota not met or items in error.
    Short,
    Failed,
    Interrupted,
    /// By its budget.
    Stopped,
}

#[derive(Serialize, Deserialize)]
pub struct Summary {
    pub format: u64,
    pub status: Status,
    pub spec: String,
    /// Tells the spec from others of its name. The first release did not write it.
    #[serde(default)]
    pub spec_origin: Option<SpecOrigin>,
    pub params: Table,
    pub counts: Counts,
    pub funnel: Table<usize>,
    pub rejections: Vec<Rejections>,
    pub bug_types: BTreeMap<String, Variety>,
    pub transforms: BTreeMap<String, usize>,
    pub subjects: BTreeMap<String, SubjectSummary>,
    pub shortfalls: Vec<String>,
    pub errors: Vec<ItemError>,
    pub tokens: Tokens,
    /// In US dollars; none if a price is unknown.
    pub cost: Option<f64>,
    /// By `PROVIDER/MODEL`.
    #[serde(default)]
    pub models: Table<ModelUse>,
    /// Seconds, for the whole run and for each of the spec's own steps.
    pub timings: Timings,
    pub output: Json,
    /// The runs of its `spec` steps, by their folders inside this one.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub children: BTreeMap<String, ChildRun>,
    /// Only for a run that has not finished.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub under_way: Vec<Advance>,
    /// Only in the folder of a shard or a set-up.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shard: Option<super::shard::Shard>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct SpecOrigin {
    /// From the run folder; none for a shipped spec.
    pub path: Option<String>,
    /// Of its text and that of what it includes.
    pub digest: String,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct ChildRun {
    pub spec: String,
    pub status: Status,
    /// Those that its step gave.
    pub params: Table,
    pub cases: usize,
    pub results: usize,
}

/// How far a step with an `each` has come.
#[derive(Clone, Serialize, Deserialize)]
pub struct Advance {
    pub step: String,
    pub done: usize,
    pub wanted: usize,
    pub tried: usize,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Counts {
    pub cases: usize,
    pub rejected: usize,
    pub errors: usize,
    /// Steps that could have come from the cache and ran instead.
    pub steps_run: usize,
    pub steps_cached: usize,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Tokens {
    pub input: u64,
    pub output: u64,
}

impl Tokens {
    pub fn add(&mut self, input: u64, output: u64) {
        (self.input, self.output) = (self.input.saturating_add(input), self.output.saturating_add(output));
    }
}

/// The answers of one model that a run used, whenever they were paid for.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct ModelUse {
    pub calls: usize,
    /// Those that this run made, and did not recall.
    pub new_calls: usize,
    pub tokens: Tokens,
    pub cost: Option<f64>,
    /// The names that the server gave for the model.
    pub served_by: BTreeSet<String>,
}

/// A cost as people read it.
pub fn dollars(cost: Option<f64>) -> String {
    cost.map_or("unknown".to_owned(), |it| format!("${it:.0$}", if it > 0.0 && it < 1.0 { 4 } else { 2 }))
}

#[derive(Default, Serialize, Deserialize)]
pub struct Timings {
    pub total: f64,
    pub steps: Table<f64>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Rejections {
    pub gate: String,
    pub reason: String,
    pub count: usize,
}

/// How many different things the cases of one bug type are.
#[derive(Clone, Serialize, Deserialize)]
pub struct Variety {
    pub cases: usize,
    /// Different injections.
    pub lineages: usize,
    /// Different places in the clean code.
    pub sites: usize,
}

#[derive(Serialize, Deserialize)]
pub struct ItemError {
    pub item: String,
    pub error: String,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct SubjectSummary {
    /// The folder, `URL@rev` or name that it came from.
    pub source: String,
    /// The git commit that it is, if it came from one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub commit: Option<String>,
    pub sandbox: Option<crate::sandbox::Kind>,
    pub image: Option<String>,
    /// Whether it has a fast runner.
    pub resident: bool,
    pub tests: usize,
    pub set_aside: Vec<SetAside>,
    /// The usable tests in which no function of the project was seen to run. None of them can be a witness.
    #[serde(default)]
    pub reach_nothing: Vec<String>,
}

/// What steps add to the summary as they run.
#[derive(Clone, Default)]
pub struct Findings {
    pub cases: usize,
    pub rejected: usize,
    pub funnel: Table<usize>,
    pub rejections: Vec<Rejections>,
    pub bug_types: BTreeMap<String, Variety>,
    pub transforms: BTreeMap<String, usize>,
    pub subjects: BTreeMap<String, SubjectSummary>,
    /// Quotas that a step found it cannot fill.
    pub shortfalls: Vec<String>,
    /// Whether a step has begun to write the folder's cases.
    pub has_case_writer: bool,
}

impl Status {
    pub fn in_words(self) -> &'static str {
        match self {
            Status::Running => "Still running, or killed",
            Status::Done => "Done",
            Status::Short => "Fell short",
            Status::Failed => "Failed",
            Status::Interrupted => "Interrupted",
            Status::Stopped => "Stopped by its budget",
        }
    }

    pub fn is_finished(self) -> bool {
        matches!(self, Status::Done | Status::Short)
    }
}

impl Summary {
    pub fn of_benchmark(dir: &Path) -> Result<Summary> {
        let summary = Summary::read(dir)?;
        if !summary.status.is_finished() || summary.counts.cases == 0 {
            return Err(bad_input(format!("{} is not a finished run with cases", dir.display()), summary.hint(dir)));
        }
        Ok(summary)
    }

    /// What to do about a run that has no cases of its own.
    pub fn hint(&self, dir: &Path) -> String {
        match self.children.iter().find(|(_, child)| child.cases > 0) {
            Some((folder, _)) => format!("give the folder of a child run, such as {}", dir.join(folder).display()),
            None => "see `pipeline show` for why".to_owned(),
        }
    }

    /// Those of its child runs that are still there, inside its own.
    pub fn child_folders(&self, dir: &Path) -> impl Iterator<Item = PathBuf> {
        let is_below = |folder: &&String| {
            let summary = super::inside(dir, &format!("{folder}/{}", super::SUMMARY));
            summary.is_ok_and(|path| dir.canonicalize().is_ok_and(|own| path.parent() != Some(&own)))
        };
        Vec::from_iter(self.children.keys().filter(is_below).map(|folder| dir.join(folder))).into_iter()
    }

    pub fn read(dir: &Path) -> Result<Summary> {
        super::read_versioned(&dir.join(super::SUMMARY))
    }

    /// That of a later run, which has not replaced the finished one.
    pub fn later(dir: &Path) -> Option<Summary> {
        super::read_versioned(&dir.join(super::LATER_SUMMARY)).ok()
    }
}
