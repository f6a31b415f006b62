//! The primitives that relate findings to bugs, to fixes and to test failures.

use std::sync::Arc;

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Handle, Named, Run, Step, in_background};
use crate::analysis::finding::{self, Finding, Region};
use crate::toolchain::outcome::{Failure, Origin};

/// Compares the findings of two scans at some places. A finding is at a place if any step of its path is. Suppressed
/// ones do not count.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Contrast {
    with: Vec<Finding>,
    without: Vec<Finding>,
    at: Vec<Region>,
}

#[derive(Serialize, JsonSchema)]
pub struct Contrasted {
    /// Those of `with` that are at the places.
    present: Vec<Finding>,
    /// Those of them that `without` lacks.
    new: Vec<Finding>,
    /// Those of `without` that are at the places.
    remaining: Vec<Finding>,
}

impl Step for Contrast {
    const NAME: &str = "contrast";
    type Output = Contrasted;

    async fn run(mut self, _: Arc<Run>) -> Result<Contrasted> {
        [&mut self.with, &mut self.without].into_iter().for_each(|all| all.retain(|it| !it.suppressed));
        let there = |all: Vec<&Finding>| all.into_iter().filter(|it| it.touches(&self.at)).cloned().collect();
        Ok(Contrasted {
            present: there(self.with.iter().collect()),
            new: there(finding::added(&self.without, &self.with)),
            remaining: there(self.without.iter().collect()),
        })
    }
}

/// Gives each finding `bug_types`: those of the given ones whose rule ids it has.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Classify {
    findings: Vec<Finding>,
    /// Entries of the result of `load`.
    bug_types: Vec<Named>,
    /// The one that made them. Without it, the ids that a type gives for any analyzer count.
    analyzer: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Classified {
    #[serde(flatten)]
    finding: Finding,
    bug_types: Vec<String>,
}

impl Step for Classify {
    const NAME: &str = "classify";
    type Output = Vec<Classified>;

    async fn run(self, run: Arc<Run>) -> Result<Vec<Classified>> {
        let analyzer = self.analyzer.as_ref().map(|it| run.catalog().analyzer(it)).transpose()?;
        let mut rules = Vec::new();
        for Named { name } in &self.bug_types {
            let bug_type = run.catalog().bug_type(name)?;
            let named =
                bug_type.file.analyzers.iter().filter(|(it, _)| self.analyzer.as_ref().is_none_or(|ours| ours == *it));
            let ids = named.map(|(_, ids)| ids).chain(analyzer.as_ref().and_then(|it| it.file.rules.get(name)));
            rules.push((name, ids.flatten().cloned().collect::<Vec<_>>()));
        }
        let classified = |finding: Finding| {
            let fitting = rules.iter().filter(|(_, ids)| ids.iter().any(|it| finding.is_of(it)));
            Classified { bug_types: fitting.map(|(name, _)| (*name).clone()).collect(), finding }
        };
        Ok(self.findings.into_iter().map(classified).collect())
    }
}

/// Gives the functions that differ between two trees, for `contrast`.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Patched {
    /// The result of `prepare`.
    environment: Handle,
    /// A tree.
    from: String,
    /// A tree.
    to: String,
}

impl Step for Patched {
    const NAME: &str = "patched";
    type Output = Vec<Region>;

    async fn run(self, run: Arc<Run>) -> Result<Vec<Region>> {
        let (environment, from, to) = (run.environment(&self.environment)?, run.tree(&self.from)?, run.tree(&self.to)?);
        in_background(move || {
            let mut found = std::collections::BTreeSet::new();
            for path in to.differences(&from) {
                let files =
                    [environment.source(run.store(), &from, &path)?, environment.source(run.store(), &to, &path)?];
                for (file, other) in [(&files[0], &files[1]), (&files[1], &files[0])] {
                    let changed =
                        file.iter().flat_map(|it| it.functions_not_in(other.as_ref().map_or("", |it| it.text())));
                    found.extend(changed.map(|(it, _)| (path.clone(), it.owner, it.name)));
                }
            }
            Ok(found.into_iter().map(|(path, owner, name)| Region { path, owner, function: Some(name) }).collect())
        })
        .await
    }
}

/// Picks the failures that have one of some bug types' signals, and that happen at a line. A type whose signal names no
/// kind of failure, or is not `located`, predicts none.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Signal {
    /// The result of `prepare`.
    environment: Handle,
    bug_types: Vec<String>,
    /// Those of a `replay` on `tree`.
    failures: Vec<Stacked>,
    tree: String,
    path: String,
    line: usize,
    /// How many lines from `line` it may be, within that function.
    within: usize,
}

/// A failure with the frames of its stack that are outside the standard library.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Stacked {
    #[serde(flatten)]
    pub failure: Failure,
    pub frames: Vec<Origin>,
}

#[derive(Serialize, JsonSchema)]
pub struct Signalled {
    /// Regexes for the kinds and messages that the types predict.
    predicted: Vec<String>,
    /// The failures that have such a signal.
    anywhere: Vec<Failure>,
    /// Those of them that happen there.
    there: Vec<Failure>,
    /// For each of those, the position of that frame in its stack, and its distance from `line`.
    frames: Vec<(usize, i64)>,
}

impl Step for Signal {
    const NAME: &str = "signal";
    type Output = Signalled;

    async fn run(self, run: Arc<Run>) -> Result<Signalled> {
        let environment = run.environment(&self.environment)?;
        let function = environment
            .source(run.store(), &run.tree(&self.tree)?, &self.path)?
            .and_then(|it| it.function_of_line(self.line));
        let lines = function.map_or([self.line; 2], |it| [it.line, it.last_line]);
        let mut signalled =
            Signalled { predicted: Vec::new(), anywhere: Vec::new(), there: Vec::new(), frames: Vec::new() };
        for name in &self.bug_types {
            let bug_type = run.catalog().bug_type(name)?;
            let Some(signal) = bug_type.languages.get(&environment.toolchain.language.name) else { continue };
            let Some(predicted) =
                signal.signal_kind.as_ref().or(signal.signal_message.as_ref()).filter(|_| signal.is_located)
            else {
                continue;
            };
            signalled.predicted.push(predicted.to_string());
            for Stacked { failure, frames } in self
                .failures
                .iter()
                .filter(|it| it.failure.counts && signal.is_signal(&it.failure.kind, &it.failure.message))
            {
                let is_there =
                    |it: &Origin| it.is_within(&self.path, lines) && it.line.abs_diff(self.line) <= self.within;
                let position = frames.iter().position(is_there).filter(|it| *it == 0 || !signal.signal_in_function);
                signalled.anywhere.push(failure.clone());
                signalled.there.extend(position.map(|_| failure.clone()));
                signalled.frames.extend(position.map(|it| (it, frames[it].line as i64 - self.line as i64)));
            }
        }
        Ok(signalled)
    }
}
