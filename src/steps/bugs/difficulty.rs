use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::inject::Bug;
use crate::formats::diff;
use crate::record::case::Location;
use crate::steps::handles::SuiteHandle;
use crate::steps::{Run, Step, in_background};
use crate::store::{Store, patch};
use crate::suite::runner::{Request, Runner};
use crate::suite::{Suite, Traced};
use crate::text::words;
use crate::toolchain::outcome::Outcome;

/// Measures how hard a bug is to find, and runs the witness to do so. If the baseline does not say which test methods
/// run the bug's line, it also runs the reaching tests with a failure inserted before that line.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct MeasureDifficulty {
    /// The result of `baseline`.
    suite: SuiteHandle,
    /// The bug in its final tree.
    bug: Bug,
    /// The same before any transformation.
    untransformed: Bug,
    witness: String,
    /// The test methods that fail with it.
    exposing: Vec<String>,
    #[serde(default)]
    runner: Runner,
}

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Difficulty {
    /// Of the test methods that run the bug's line, the share that pass. None if that line cannot be watched.
    passing_share: Option<f64>,
    /// The fewest calls from the witness to the bug's function, as far as names in the code show them.
    distance: usize,
    /// Whether the trace of one of the witness's failures passes through that function.
    trace_names_site: bool,
    /// The lines that the fix adds and deletes, without those of transformations.
    fix_lines: usize,
    fix_files: usize,
}

impl Difficulty {
    /// One that has every measure.
    pub(super) fn example() -> Difficulty {
        Difficulty { passing_share: Some(0.0), ..Difficulty::default() }
    }
}

impl Step for MeasureDifficulty {
    const NAME: &str = "difficulty";
    const VERSION: Option<u32> = Some(2);
    const RETRIED: bool = true;
    type Output = Difficulty;

    async fn depends_on(&self, run: &Run) -> Result<String> {
        run.language_digest(&self.suite.environment())
    }

    async fn run(self, run: Arc<Run>) -> Result<Difficulty> {
        let (suite, buggy) = (run.suite(&self.suite)?, run.tree(&self.bug.tree)?);
        let (environment, path) = (&suite.environment, &self.bug.location.path);
        let (workshop, alone) = (run.workshop(), run.tree(&self.untransformed.tree)?);
        let request = Request { runner: self.runner, ..Request::new(&buggy, std::slice::from_ref(&self.witness)) };
        let fails =
            |outcome: &Outcome| !outcome.is_pass() && outcome.failures().all(|it| self.exposing.contains(&it.test));
        let quick = match suite.parts_to_repeat(workshop, request, &alone).await? {
            Some(parts) => Some(suite.run_parts(workshop, &buggy, &parts, false).await?),
            None => None,
        };
        let witnessed = match quick.filter(|outcome| outcome.breakdown.is_none() && fails(outcome)) {
            Some(outcome) => outcome,
            None => suite.run(workshop, request).await?,
        };
        let mut frames = witnessed.failures().flat_map(|failure| failure.frames.iter().chain(&failure.origin));
        let trace_names_site = frames.any(|frame| frame.is_within(path, self.bug.lines));
        let reaching = &self.untransformed.reaching;
        let mut running = suite.methods_running(workshop, &alone, reaching).await?;
        if running.is_none() {
            let file = environment.toolchain.language.parse(&buggy.read(run.store(), path)?)?;
            if let Some(bytes) = file.with_tripwire(self.bug.mark.span.start)? {
                let tree = &buggy.with_files(run.store(), [(path.clone(), bytes)])?;
                let tripped = suite.run(workshop, Request { tree, tests: reaching, ..request }).await?;
                running = tripped.breakdown.is_none().then(|| tripped.failures().map(|it| it.test.clone()).collect());
            }
        }
        let passing_share = running.map(|running| passing_share(&running, &self.exposing));
        in_background(move || {
            let store = run.store();
            let fix = diff::parse(&String::from_utf8_lossy(&patch::between(store, &alone, &suite.environment.tree)?))?;
            Ok(Difficulty {
                passing_share,
                distance: distance(store, &suite, &self.witness, &self.untransformed.location)?,
                trace_names_site,
                fix_lines: fix.iter().map(diff::FileDiff::changed_lines).sum(),
                fix_files: fix.len(),
            })
        })
        .await
    }
}

fn passing_share(running: &[String], exposing: &[String]) -> f64 {
    let running: HashSet<&String> = running.iter().chain(exposing).collect();
    let share = 1.0 - exposing.len() as f64 / running.len().max(1) as f64;
    (share * 1000.0).round() / 1000.0
}

/// A function that the witness runs, with the words in it.
struct Caller<'a> {
    name: &'a str,
    /// The innermost type around it.
    owner: &'a str,
    words: HashSet<&'a str>,
    is_site: bool,
}

fn distance(store: &Store, suite: &Suite, witness: &str, site: &Location) -> Result<usize> {
    let (environment, tree) = (&suite.environment, &suite.environment.tree);
    let context: Vec<&Traced> = suite.context(witness)?.iter().map(|id| &suite.functions[*id]).collect();
    let mut texts = BTreeMap::new();
    for path in context.iter().map(|traced| &traced.path).collect::<HashSet<_>>() {
        texts.insert(path, String::from_utf8_lossy(&tree.read(store, path)?).into_owned());
    }
    let mut test_code = String::new();
    for path in environment.files_of_test(store, tree, witness)? {
        match environment.source(store, tree, &path)? {
            Some(file) => test_code.extend(file.inline_tests().into_iter().map(|(_, text)| text)),
            None => test_code += &String::from_utf8_lossy(&tree.read(store, &path)?),
        }
    }
    let callers = context.into_iter().map(|Traced { path, function }| Caller {
        name: &function.name,
        owner: function.owner.rsplit('.').next().unwrap_or_default(),
        words: texts[path].lines().take(function.last_line).skip(function.line).flat_map(words).collect(),
        is_site: *path == site.path && function.name == site.function && function.owner == site.owner,
    });
    Ok(calls_to_site(words(&test_code).collect(), callers.collect()))
}

/// A function that none names, such as a constructor or an operator, is taken to be called where its type is named.
fn calls_to_site<'a>(mut named: HashSet<&'a str>, mut waiting: Vec<Caller<'a>>) -> usize {
    let anywhere: HashSet<&str> = waiting.iter().flat_map(|caller| &caller.words).chain(&named).copied().collect();
    let mut calls = 1;
    loop {
        let is_called = |it: &Caller| named.contains(if anywhere.contains(it.name) { it.name } else { it.owner });
        let called: Vec<Caller> = waiting.extract_if(.., |it| is_called(it)).collect();
        if called.is_empty() || called.iter().any(|caller| caller.is_site) {
            return calls;
        }
        named.extend(called.into_iter().flat_map(|caller| caller.words.into_iter().chain([caller.owner])));
        named.remove("");
        calls += 1;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn distance_counts_calls_by_name_and_through_types() {
        let functions =
            [("parse", "", "Lexer split"), ("split", "", "strip"), ("strip", "", ""), ("__init__", "Lexer", "")];
        for (site, expected) in [("parse", 1), ("split", 2), ("strip", 3), ("__init__", 2)] {
            let callers = functions.map(|(name, owner, code)| Caller {
                name,
                owner,
                words: words(code).collect(),
                is_site: name == site,
            });
            assert_eq!(calls_to_site(["parse"].into(), callers.into()), expected, "{site}");
        }
    }
}
