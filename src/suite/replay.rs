//! Builds and tests a tree with the project's own build tool.

use std::collections::{BTreeMap, HashSet};

use anyhow::Result;
use globset::GlobSet;

use super::trace;
use crate::sandbox::{Bounds, Command, Ending, Output};
use crate::store::Tree;
use crate::template::{Scope, Value};
use crate::toolchain::outcome::{Breakdown, Outcome, Results};
use crate::toolchain::report::Row;
use crate::workshop::environment::Environment;
use crate::workshop::worker::Worker;

/// What to run.
#[derive(Clone, Copy)]
pub enum Selection<'a> {
    All,
    /// Tests or classes, by name.
    Some(&'a [String]),
    /// These, by a case's own command.
    Recorded(&'a [String], &'a [String]),
}

impl Environment {
    /// The project's own command for some tests. With `replay`, the one that a case records.
    pub fn test_command(&self, tests: &[String], replay: bool) -> Result<Vec<String>> {
        let scope = Scope::default()
            .with("vars", &self.machine.vars)
            .with("tests", Value::from_iter(tests))
            .with("replay", replay);
        crate::toolchain::arguments(&self.toolchain.test_some, &scope)
    }

    /// The tests cannot read the source files in `hidden`.
    pub async fn replay(
        &self,
        worker: &mut Worker,
        tree: &Tree,
        selection: Selection<'_>,
        bounds: Bounds,
        hidden: &[String],
    ) -> Result<Outcome> {
        worker.reset(tree, &self.toolchain.keep)?;
        let outcome = self.build_and_test(worker, selection, bounds, hidden).await?;
        if outcome.breakdown != Some(Breakdown::BuildError) || !self.build_errors(&outcome.log).is_empty() {
            return Ok(outcome);
        }
        // No compiler names an error, so one may have been killed, now or in the build whose output was kept.
        worker.reset(tree, &GlobSet::empty())?;
        self.build_and_test(worker, selection, bounds, hidden).await
    }

    async fn build_and_test(
        &self,
        worker: &mut Worker,
        selection: Selection<'_>,
        bounds: Bounds,
        hidden: &[String],
    ) -> Result<Outcome> {
        let toolchain = &self.toolchain;
        if let Some(build) = &toolchain.build
            && let Some(failed) = self.failed_build(worker, &worker.command_of(build)?).await?
        {
            return Ok(failed);
        }
        let (mut command, asked) = match selection {
            Selection::All => (worker.command_of(&toolchain.test_all)?, None),
            Selection::Some(tests) => (worker.command(self.test_command(tests, false)?)?, Some(tests)),
            Selection::Recorded(tests, arguments) => (worker.command(arguments.to_vec())?, Some(tests)),
        };
        self.hide(worker, &mut command, hidden)?;
        let (mut outcome, ending) = self.run_and_read(worker, command, asked, bounds).await?;
        // A case's command must say by its exit code that a test failed.
        let claims_success = matches!((selection, ending), (Selection::Recorded(..), Ending::Exit(0)));
        if claims_success && outcome.failures().next().is_some() {
            outcome.breakdown = Some(Breakdown::Contradiction);
        }
        Ok(outcome)
    }

    /// Building runs none of the tests, so their time limit does not apply.
    pub(super) async fn failed_build(&self, worker: &Worker, command: &Command) -> Result<Option<Outcome>> {
        let output = worker.run(command, Bounds::seconds(self.machine.limits.setup_seconds)).await?;
        let breakdown = Breakdown::of(output.ending).or(Some(Breakdown::BuildError));
        Ok((!output.succeeded()).then(|| Outcome { breakdown, log: output.log(), ..Outcome::default() }))
    }

    pub(super) async fn run_and_read(
        &self,
        worker: &mut Worker,
        mut command: Command,
        asked: Option<&[String]>,
        bounds: Bounds,
    ) -> Result<(Outcome, Ending)> {
        trace::ask_for(worker, &mut command);
        let output = worker.run(&command, bounds).await?;
        let mut outcome =
            Outcome { log: output.log(), seconds: output.elapsed.as_secs_f64(), ..trace::collect(worker)? };
        let (rows, complete) = self.rows(worker, &mut outcome.log)?;
        // A test that nobody asked for may run too, and its failure explains the exit code.
        let failed = rows.iter().any(|row| row.failure.is_some());
        outcome.results = self.group(rows, asked, &worker.own_folders())?;
        outcome.breakdown = self.breakdown(&output, &outcome, complete, failed);
        Ok((outcome, output.ending))
    }

    /// Also says whether every report could be read. One that is cut short was left by a process that died.
    fn rows(&self, worker: &mut Worker, log: &mut String) -> Result<(Vec<Row>, bool)> {
        let reader = &self.toolchain.report;
        let (mut rows, mut complete) = (reader.read_output(log)?, true);
        if !reader.xml_files.is_empty() {
            for path in worker.checkout.find(&reader.xml_files, &self.toolchain.keep)? {
                match reader.read_xml(&path) {
                    Ok(more) => rows.extend(more),
                    Err(error) => {
                        *log += &format!("\n{error:#}\n");
                        complete = false;
                    }
                }
            }
        }
        Ok((rows, complete))
    }

    fn group(&self, rows: Vec<Row>, asked: Option<&[String]>, folders: &[String]) -> Result<BTreeMap<String, Results>> {
        let mut groups: BTreeMap<String, Results> =
            asked.into_iter().flatten().map(|it| (it.clone(), Results::default())).collect();
        let asked: Option<HashSet<&String>> = asked.map(|names| names.iter().collect());
        for Row { test, seconds, failure } in rows {
            let name = match &asked {
                Some(asked) if !asked.contains(&test) => {
                    let report = &self.toolchain.report;
                    [report.function_of(&test)?, report.class_of(&test)?].into_iter().find(|it| asked.contains(it))
                }
                _ => Some(test.clone()),
            };
            let Some(results) = name.map(|name| groups.entry(name).or_default()) else { continue };
            results.seconds += seconds;
            match failure {
                Some(failure) => results.failures.push(self.toolchain.failures.read(failure, folders)),
                None => drop(results.passed.insert(test)),
            }
        }
        groups.values_mut().for_each(Results::settle);
        Ok(groups)
    }

    fn breakdown(&self, output: &Output, outcome: &Outcome, complete: bool, failed: bool) -> Option<Breakdown> {
        let toolchain = &self.toolchain;
        let says = |pattern: &Option<regex::Regex>| pattern.as_ref().is_some_and(|it| it.is_match(&outcome.log));
        let missing = outcome.results.is_empty() || outcome.results.values().any(Results::is_empty);
        if let Some(breakdown) = Breakdown::of(output.ending) {
            Some(breakdown)
        } else if !output.succeeded() && says(&toolchain.build_failed) {
            Some(Breakdown::BuildError)
        } else if (failed || missing || !output.succeeded()) && says(&toolchain.out_of_memory) {
            Some(Breakdown::OutOfMemory)
        } else if !complete || says(&toolchain.crashed) || !(output.succeeded() || failed) {
            Some(Breakdown::Crash)
        } else {
            missing.then_some(Breakdown::Missing)
        }
    }
}
