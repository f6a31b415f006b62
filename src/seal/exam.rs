//! Runs tests that nobody has vouched for, each time in a worker that has run nothing else.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use indexmap::IndexSet;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::fault::bad_input;
use crate::sandbox::Command;
use crate::store::{Store, Tree, TreeId};
use crate::suite::replay::Selection;
use crate::text::last_lines;
use crate::toolchain::outcome::{Breakdown, Outcome};
use crate::toolchain::variables;
use crate::workshop::environment::Environment;
use crate::workshop::worker::{Worker, Workshop};

const PROOF_OF_HIDING: &str = "hidden";
/// A slower test is left to the build tool.
const LONGEST_FAST_RUN: Duration = Duration::from_secs(120);

/// A case's own command.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Exam {
    /// The tests that it runs.
    #[schemars(length(min = 1))]
    pub tests: Vec<String>,
    #[schemars(length(min = 1))]
    pub command: Vec<String>,
    /// The limit on each run.
    pub seconds: u32,
}

/// Functions of one file. If none fits, all of them.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Watch {
    /// The tree without the tests on trial. `line` is one of its lines.
    pub of: TreeId,
    path: String,
    /// The function of this name that holds `line`.
    function: Option<String>,
    line: Option<usize>,
    /// A tree. The functions that are different in it.
    unlike: Option<TreeId>,
}

/// How some runs of one tree should go.
pub struct Expectation {
    pub tree: Tree,
    /// Of the failures. None stands for any failure.
    pub identities: Option<Vec<String>>,
    pub times: usize,
}

impl Environment {
    /// A breakdown is the tree's result only if it happens again, while the clean tree passes.
    pub async fn try_out(&self, workshop: &Workshop, trial: &Exam, tree: &Tree, hidden: &[String]) -> Result<Outcome> {
        let run = async |tree: &Tree| {
            let mut worker = workshop.lease_new((*self.machine).clone()).await?;
            self.run_trial(&mut worker, trial, tree, hidden).await
        };
        let is_doubtful = |it: &Outcome| match it.breakdown {
            Some(Breakdown::BuildError) => self.build_errors(&it.log).is_empty(),
            Some(Breakdown::Missing) | None => false,
            Some(_) => true,
        };
        let mut outcome = run(tree).await?;
        if is_doubtful(&outcome) {
            outcome = run(tree).await?;
        }
        if is_doubtful(&outcome) {
            let clean = run(&self.tree).await?;
            ensure!(
                clean.is_pass(),
                "the case's command broke down, and fails on the clean tree too{}",
                last_lines(&clean.log, 10)
            );
        }
        Ok(outcome)
    }

    async fn run_trial(&self, worker: &mut Worker, trial: &Exam, tree: &Tree, hidden: &[String]) -> Result<Outcome> {
        let bounds = self.machine.bounds(Duration::from_secs(trial.seconds.into()));
        let mut outcome =
            self.replay(worker, tree, Selection::Recorded(&trial.tests, &trial.command), bounds, hidden).await?;
        ensure!(
            hidden.is_empty() || outcome.breakdown.is_some() || worker.scratch_file(PROOF_OF_HIDING).exists(),
            "the source could not be hidden from the tests, which may not have had a process of their own"
        );
        outcome.log = worker.with_relative_paths(&outcome.log);
        Ok(outcome)
    }

    pub fn hide(&self, worker: &Worker, command: &mut Command, paths: &[String]) -> Result<()> {
        if paths.is_empty() {
            return Ok(());
        }
        let missing =
            || bad_input(format!("the {} toolchain cannot hide source files", self.toolchain.name), "give it `hiding`");
        command.env.extend(variables(&self.toolchain.hiding.as_ref().ok_or_else(missing)?.eval(worker.scope())?));
        let paths: Vec<String> = paths.iter().map(|path| format!("{}/{path}", worker.tree_inside())).collect();
        command.env.insert("PIPELINE_HIDE".into(), paths.join("\n"));
        command.env.insert("PIPELINE_HIDDEN".into(), worker.scratch_file_inside(PROOF_OF_HIDING));
        Ok(())
    }

    /// Quotes a piece of code that gets around hiding, and that the clean tree lacks.
    pub fn evasion(&self, store: &Store, tree: &Tree) -> Result<Option<String>> {
        let (language, Some(pattern)) = (&self.toolchain.language, &self.toolchain.evades_hiding) else {
            return Ok(None);
        };
        for path in tree.differences(&self.tree).iter().filter(|path| language.reads(path)) {
            let parse = |tree: &Tree| language.parse(&tree.read_if_present(store, path)?.unwrap_or_default());
            let (before, after) = (parse(&self.tree)?, parse(tree)?);
            let (known, found) = (before.matches_in_code(pattern), after.matches_in_code(pattern));
            let count = |matches: &[&str], code: &str| matches.iter().filter(|other| **other == code).count();
            if let Some(code) = found.iter().find(|code| count(&found, code) > count(&known, code)) {
                return Ok(Some(format!("`{}` in {path}", code.trim())));
            }
        }
        Ok(None)
    }

    /// Whether a test or a changed file starts a program that may need the hidden files.
    pub fn may_need_hidden(&self, store: &Store, tree: &Tree) -> Result<bool> {
        let (language, Some(pattern)) = (&self.toolchain.language, &self.toolchain.needs_hidden) else {
            return Ok(false);
        };
        let needs = |tree: &Tree, path: &str| {
            let bytes = tree.read_if_present(store, path)?.filter(|_| language.reads(path)).unwrap_or_default();
            let is_mentioned = pattern.is_match(&String::from_utf8_lossy(&bytes));
            anyhow::Ok(is_mentioned && !language.parse(&bytes)?.matches_in_code(pattern).is_empty())
        };
        let key = crate::hash::of(&("tests that may need hidden files", &self.id, &language.digest));
        let of_project: Vec<String> = match store.recall(&key)? {
            Some(known) => known,
            None => {
                let mut found = Vec::new();
                for (path, _) in self.tree.entries().filter(|(path, _)| self.is_for_tests(path)) {
                    found.extend(needs(&self.tree, path)?.then(|| path.clone()));
                }
                store.remember(&key, &found)?;
                found
            }
        };
        for path in tree.differences(&self.tree).iter().chain(&of_project) {
            if needs(tree, path)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The tree with probes, and the ids of those in the watched functions.
    pub fn watched(&self, store: &Store, tree: &Tree, watch: &Watch) -> Result<(Tree, Vec<u32>)> {
        let (base, tracing) = (Tree::load(store, &watch.of)?, self.instrument_file(store, tree, &watch.path)?);
        let file =
            self.source(store, &base, &watch.path)?.with_context(|| format!("{} cannot be traced", watch.path))?;
        let other =
            watch.unlike.as_ref().map(|id| Tree::load(store, id)?.read_if_present(store, &watch.path)).transpose()?;
        let different = other.map(|it| file.functions_not_in(&String::from_utf8_lossy(&it.unwrap_or_default())));
        // Tests have no probes, so a function has the same id wherever they have moved it.
        let in_base = self.instrument_file(store, &base, &watch.path)?.functions;
        let all = || (0..).zip(in_base.iter().map(|it| &it.function));
        let fitting = all().filter(|(_, it)| {
            watch.function.as_ref().is_none_or(|name| *name == it.name)
                && watch.line.is_none_or(|line| (it.line..=it.last_line).contains(&line))
                && different.as_ref().is_none_or(|list| list.iter().any(|(function, _)| function == *it))
        });
        let mut ids: Vec<u32> = fitting.map(|(id, _)| id).collect();
        if ids.is_empty() {
            ids = all().map(|(id, _)| id).collect();
        }
        ensure!(!ids.is_empty(), "{} has no function that can be traced", watch.path);
        Ok((tracing.tree, ids))
    }

    /// The compiler's errors in a log, each with its file.
    pub fn build_errors<'a>(&self, log: &'a str) -> IndexSet<(&'a str, &'a str)> {
        let found = self.toolchain.build_error.iter().flat_map(|it| it.captures_iter(log));
        found.filter_map(|it| Some((it.name("file")?.as_str(), it.get(0)?.as_str()))).collect()
    }

    /// Gives the first run whose failures are not those listed with its tree. The fast runner may show that there
    /// is none, but only the build tool can show one.
    pub async fn deviation(
        &self,
        workshop: &Workshop,
        trial: &Exam,
        expected: &[(Tree, Vec<String>)],
        times: usize,
    ) -> Result<Option<Outcome>> {
        let expectation = |(tree, identities): &(Tree, Vec<String>)| Expectation {
            tree: tree.clone(),
            identities: Some(identities.clone()),
            times,
        };
        let expectations: Vec<Expectation> = expected.iter().map(expectation).collect();
        if times == 0 || self.rehearse(workshop, trial, &expectations).await.is_some() {
            return Ok(None);
        }
        let mut worker = workshop.lease_new((*self.machine).clone()).await?;
        for (tree, identities) in (0..times).flat_map(|_| expected) {
            let mut outcome = self.run_trial(&mut worker, trial, tree, &[]).await?;
            if outcome.breakdown.is_some() {
                // With one job, a second worker would wait for this one.
                drop(worker);
                outcome = self.try_out(workshop, trial, tree, &[]).await?;
                worker = workshop.lease_new((*self.machine).clone()).await?;
            }
            if !self.is_as_expected(&outcome, identities)? {
                return Ok(Some(outcome));
            }
        }
        Ok(None)
    }

    /// Gives the last log of each tree, if every run of the fast runner goes as expected. They share one new worker.
    pub async fn rehearse(&self, workshop: &Workshop, trial: &Exam, expected: &[Expectation]) -> Option<Vec<String>> {
        let machine = self.fast_machine()?;
        let limit = LONGEST_FAST_RUN.min(Duration::from_secs(trial.seconds.into()));
        let runs = async {
            let mut worker = workshop.lease_new((**machine).clone()).await?;
            let mut logs = Vec::new();
            for Expectation { tree, identities, times } in expected {
                let mut log = String::new();
                for _ in 0..*times {
                    // Some things are drawn once for a process, such as the order of Java's `Set.of`.
                    let outcome = self.run_fast(&mut worker, tree, &trial.tests, limit, true).await?;
                    let outcome = outcome.context("it cannot build the tree")?;
                    let holds = match identities {
                        Some(identities) => self.is_as_expected(&outcome, identities)?,
                        None => outcome.breakdown.is_none() && outcome.failures().next().is_some(),
                    };
                    ensure!(holds, "it gives another result{}", last_lines(&outcome.log, 5));
                    log = outcome.log;
                }
                logs.push(worker.with_relative_paths(&log));
            }
            Ok(logs)
        };
        let note =
            |error: &anyhow::Error| tracing::debug!("{:?} are not left to the fast runner: {error:#}", trial.tests);
        runs.await.inspect_err(note).ok()
    }

    /// A test may draw its parameters anew in each run, so those do not count.
    fn is_as_expected(&self, outcome: &Outcome, identities: &[String]) -> Result<bool> {
        let plain = |identity: &str| {
            let (test, kind) = identity.rsplit_once(' ').unwrap_or((identity, ""));
            anyhow::Ok((self.toolchain.report.function_of(test)?, kind.to_owned()))
        };
        let found: BTreeSet<_> = outcome.failures().map(|failure| plain(&failure.identity())).collect::<Result<_>>()?;
        let expected: BTreeSet<_> = identities.iter().map(|identity| plain(identity)).collect::<Result<_>>()?;
        Ok(outcome.breakdown.is_none() && found == expected)
    }
}
