//! Gives a benchmark's cases their two lists of tests and their statements, by the runs that `solve` makes.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, ensure};
use futures::{StreamExt, stream};

use crate::record::summary::Summary;
use crate::services::Services;
use crate::task::bench::{Bench, TestLimits, Trees, Venue};
use crate::task::case_tests::{CaseTests, LEFT_OUT};
use crate::task::contract::Contract;
use crate::task::runs::Which;
use crate::task::statement::Detail;
use crate::task::{Format, Task};
use crate::template::{self, Scope};
use crate::text::last_lines;
use crate::workshop::environment::Environment;

/// As `grade` has them by default.
const LIMITS: TestLimits = TestLimits { seconds: 1800, memory_mb: 8192, network: false };
const REPEATS: usize = 2;
pub const HIDDEN_TESTS: &str = "hidden_tests";

/// A benchmark's subject, prepared.
pub struct Source {
    pub environment: Arc<Environment>,
    pub set_aside: Vec<String>,
}

/// The benchmark of a case, and its subject.
pub fn origin(task: &Task) -> (PathBuf, String) {
    (task.environment.folder.clone().unwrap_or_default(), task.repository.clone())
}

/// Whether it is a case whose lists take a run of its tests.
pub fn needs_lists(task: &Task, cap: usize) -> bool {
    let is_known = !task.fail_to_pass.is_empty() && (cap == 0 || task.pass_to_pass.len() <= cap);
    task.origin.format == Format::Case && task.environment.folder.is_some() && !is_known
}

pub fn set_lists(task: &mut Task, contract: &Contract) {
    task.fail_to_pass.clone_from(&contract.fail_to_pass);
    task.pass_to_pass.clone_from(&contract.pass_to_pass);
    if contract.left_out > 0 {
        task.extra.insert(LEFT_OUT.into(), contract.left_out.into());
    }
}

/// Gives a case the statement that `solve` would, and says how many of its exposing tests that leaves hidden.
pub async fn set_statement(services: &Services, task: &mut Task, bench: &Bench, lists: &Contract) -> Result<usize> {
    let account = bench.account(&services.workshop, &services.catalog.library, lists, Detail::Usual).await?;
    let scope = Scope::default().with_all(template::value(&account));
    task.statement = services.catalog.prompt("fix-statement")?.text(&scope)?;
    Ok(account.hidden_tests)
}

impl Source {
    pub async fn open(services: &Services, folder: &Path, name: &str, moved: &[String]) -> Result<Source> {
        let mut subject = services.recorded_subject(folder, name, moved).await?;
        let summary = Summary::read(folder)?.subjects.remove(name).unwrap_or_default();
        subject.overrides.extend(summary.image.map(|image| ("image".to_owned(), image.into())));
        let unprepared = services.unprepared(subject).await?;
        services.workshop.sandboxes.allow_untrusted(unprepared.machine.sandbox.kind())?;
        let environment = Arc::new(unprepared.prepare(&services.workshop).await?);
        Ok(Source { environment, set_aside: summary.set_aside.into_iter().map(|aside| aside.test).collect() })
    }

    pub async fn lists(&self, services: &Services, task: &Task, cap: usize) -> Result<(Bench, Contract)> {
        let (workshop, environment) = (&services.workshop, &self.environment);
        let case = CaseTests::of(task, cap)?.context("it is no case of a benchmark")?;
        let bench = Bench {
            task: task.clone(),
            trees: Trees::of(workshop, task, environment.tree.clone())?.map_err(|refusal| anyhow!(refusal))?,
            place: Venue::Toolchain(environment.clone(), case.all_classes(&environment.toolchain)?),
            toolchain: Some(environment.toolchain.clone()),
            plain_formats: Vec::new(),
            limits: LIMITS,
            case: Some(case),
        };
        let round = 0.into();
        let after = bench.runs(workshop, None, Which::Own, REPEATS, &round).await?;
        ensure!(after.breakdown.is_none(), "its tests break down with the reference{}", last_lines(&after.log, 10));
        let before = bench.runs(workshop, Some(&bench.trees.start), Which::Exposing, REPEATS, &round).await?;
        let contract = bench.contract(&before.tally, &after.tally)?;
        ensure!(!contract.fail_to_pass.is_empty(), "no test goes from fail to pass");
        Ok((bench, contract))
    }
}

/// A case whose tests cannot run here stays as it is. Gives a warning for each.
pub async fn fill(services: &Services, tasks: &mut [Task], moved: &[String], cap: usize) -> Vec<String> {
    let (mut sources, mut warnings) = (HashMap::new(), Vec::new());
    for key in tasks.iter().filter(|task| needs_lists(task, cap)).map(origin) {
        if let Entry::Vacant(slot) = sources.entry(key) {
            let (folder, subject) = slot.key();
            let source = Source::open(services, folder, subject, moved).await;
            let problem = source.as_ref().err();
            warnings.extend(problem.map(|error| format!("the cases of {subject} get no lists of tests: {error:#}")));
            slot.insert(source.ok());
        }
    }
    let fill_one = async |task: &mut Task| {
        let source = sources.get(&origin(task))?.as_ref().filter(|_| needs_lists(task, cap))?;
        tracing::info!("listing the tests of {}", task.id);
        let (bench, contract) = match source.lists(services, task, cap).await {
            Ok(listed) => listed,
            Err(error) => return Some(format!("{} gets no lists of tests: {error:#}", task.id)),
        };
        set_lists(task, &contract);
        match set_statement(services, task, &bench, &contract).await {
            Ok(count) => {
                task.extra.insert(HIDDEN_TESTS.into(), count.into());
                None
            }
            Err(error) => Some(format!("the statement of {} gives only its symptom: {error:#}", task.id)),
        }
    };
    let problems: Vec<_> = stream::iter(tasks).map(&fill_one).buffered(services.workshop.jobs).collect().await;
    warnings.into_iter().chain(problems.into_iter().flatten()).collect()
}
