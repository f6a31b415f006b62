//! `pipeline run`.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use anyhow::Result;
use clap::Args;

use super::planning::Planning;
use super::progress::{Progress, seconds};
use super::{Exit, Machinery, columns, interruptible, note, quoted, say, summary};
use crate::engine::{Engine, Shortfalls};
use crate::fault::{Fault, bad_input};
use crate::model::ledger::{Allowance, Ledger};
use crate::plan::calls::Counter;
use crate::plan::{Plan, graph};
use crate::record::answers::Answers;
use crate::record::lock::{Lock, Strictness};
use crate::record::summary::{Counts, ItemError, Status, Summary, Timings, Tokens};
use crate::record::{self, RunFolder};
use crate::spec::file::Spec;
use crate::spec::params::Type;
use crate::spec::{Json, Kind, Table, library};
use crate::steps::{self, Dispatcher, Services};
use crate::template::{self, Scope};
use crate::toolchain::subject::without_password;

#[derive(Args)]
pub struct Run {
    #[command(flatten)]
    planning: Planning,
    /// The run folder [default: runs/SPEC, with a suffix if any param is set]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    #[command(flatten)]
    machinery: Machinery,
    /// Check the spec and print its plan, but run and write nothing
    #[arg(long)]
    dry_run: bool,
    /// Start no model call once the answers in the run folder have cost this many US dollars
    #[arg(long, value_name = "DOLLARS", value_parser = amount)]
    budget: Option<f64>,
    /// Call no model, and read no key: use only the answers on record
    #[arg(long, conflicts_with = "budget")]
    offline: bool,
    /// Refuse to run if anything differs from the run folder's pipeline.lock
    #[arg(long)]
    locked: bool,
    /// The same, with the lock file of another run
    #[arg(long, value_name = "FILE")]
    lock: Option<PathBuf>,
    /// Like --locked, but accept another sandbox, image, tools or downloads
    #[arg(long)]
    any_environment: bool,
    /// Print run.json on stdout instead of the summary
    #[arg(long)]
    json: bool,
}

fn amount(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|it: &f64| it.is_finite() && *it >= 0.0).ok_or("give a number, 0 or more, without `$`")
}

impl Run {
    pub async fn run(self) -> Result<Exit> {
        let started = Instant::now();
        let (spec, plan, catalog) = self.planning.plan(self.machinery.jobs(), true)?;
        let out = self.out.clone().unwrap_or_else(|| self.default_folder(&spec));
        if self.dry_run {
            self.print_plan(&spec, &plan, &out);
            return Ok(Exit::Done);
        }
        let earlier = Summary::read(&out).ok().filter(|it| it.status.is_finished());
        if let Some(other) = earlier.as_ref().filter(|it| it.spec != spec.name && it.counts.cases > 0) {
            return Err(bad_input(
                format!("{} holds the cases of the spec `{}`", out.display(), other.spec),
                "pass another folder with --out",
            ));
        }
        let lock = Lock::new(&out, self.lock.as_deref(), self.strictness(), pinned_params(&spec, &plan))?;
        lock.check_files_ahead(&catalog.library)?;
        let folder = RunFolder::open(&out)?;
        let progress = Arc::new(Progress::start(Some(folder.log.try_clone()?)));
        let services = Services { catalog, workshop: self.machinery.workshop()? };
        let allowance =
            if self.offline { Allowance::Offline } else { self.budget.map_or(Allowance::Any, Allowance::Budget) };
        let answers = Answers::open(&out, lock.lender());
        let ledger = Ledger::new(services.workshop.store.clone(), answers, allowance);
        let run = Arc::new(steps::Run::new(services, folder, lock, ledger)?);
        if earlier.is_none() {
            let summary = summarize(&spec, &plan, &run, Status::Running, Shortfalls::default())?;
            run.folder.write(record::SUMMARY, &record::pretty(&summary)?)?;
        }

        let engine =
            Engine::new(&plan, self.machinery.jobs(), Arc::new(Dispatcher::new(run.clone())), progress.clone());
        let work = async {
            let output = engine.run(&plan).await;
            run.ledger.settle().await;
            template::to_json(&output?)
        };
        let result = interruptible(&run.services.workshop, work).await;
        let (steps, mut shortfalls) = (progress.finish(), engine.shortfalls());
        shortfalls.quotas.append(&mut run.folder.findings().shortfalls);
        let (status, exit) = match &result {
            Ok(None) => (Status::Interrupted, Exit::Interrupted),
            Ok(_) if shortfalls.errors.is_empty() && shortfalls.quotas.is_empty() => (Status::Done, Exit::Done),
            Ok(_) => (Status::Short, Exit::Short),
            Err(error) if matches!(error.downcast_ref(), Some(Fault::BudgetSpent { .. })) => {
                (Status::Stopped, Exit::Short)
            }
            Err(error) => (Status::Failed, Exit::of(error)),
        };
        let mut summary = summarize(&spec, &plan, &run, status, shortfalls)?;
        summary.timings = Timings { total: seconds(started.elapsed()), steps };
        match &result {
            Ok(output) => summary.output = output.clone().unwrap_or_default(),
            Err(error) => {
                tracing::debug!("the run failed: {error:#}");
                summary.errors.push(ItemError { item: String::new(), error: format!("{error:#}") });
            }
        }
        let finished = status.is_finished();
        if finished {
            run.pin_files()?;
            keep_own_files(&run)?;
            run.folder.write(record::PLAN, &record::pretty(&graph::describe(&plan.main))?)?;
            run.lock.save()?;
            run.journal.finish()?;
        }
        // A run that stops early must not spoil the record of a finished one in its folder.
        if finished || earlier.is_none() {
            run.folder.write(record::SUMMARY, &record::pretty(&summary)?)?;
        }
        if self.json {
            say(&serde_json::to_string_pretty(&summary)?);
        } else if finished {
            say(&format!("\n{}\n{}", summary::render(&summary), self.next_steps(&summary, &out)));
        }
        if status == Status::Interrupted {
            note("Interrupted. Finished work is kept; the same command resumes.");
        }
        result.map(|_| exit)
    }

    fn strictness(&self) -> Strictness {
        match (self.any_environment, self.locked || self.lock.is_some()) {
            (true, _) => Strictness::AnyEnvironment,
            (false, true) => Strictness::Locked,
            (false, false) => Strictness::Free,
        }
    }

    /// The same command always gets the same folder, and other params never overwrite it.
    fn default_folder(&self, spec: &Spec) -> PathBuf {
        let mut sets = self.planning.sets.clone();
        sets.sort();
        let suffix = if sets.is_empty() { String::new() } else { format!("-{}", &crate::hash::of(&sets)[..6]) };
        Path::new("runs").join(format!("{}{suffix}", spec.name))
    }

    fn print_plan(&self, spec: &Spec, plan: &Plan, out: &Path) {
        let (params, outline) = (shown_params(plan), graph::outline(&plan.main, 1));
        let constants = Scope::default().with("params", template::value(&plan.params));
        let calls =
            Counter { primitives: &steps::signatures(), constants: constants.clone() }.flow(&plan.main, constants);
        if self.json {
            let steps: Vec<&str> = outline.lines().map(|line| &line[2..]).collect();
            return say(&format!(
                "{:#}",
                serde_json::json!({ "spec": spec.name, "params": params, "steps": steps, "most_model_calls": calls.number(), "out": out.to_string_lossy() })
            ));
        }
        let params: Vec<_> = params.iter().map(|(name, value)| vec![name.clone(), value.to_string()]).collect();
        let params = columns(&params, "  ");
        say(&format!(
            "{}\n\nParams\n{params}\nSteps\n{outline}\nModel calls, without retries after a fault: at most {calls}.\nNothing was run. A run would write to {}.",
            spec.description,
            out.display()
        ));
    }

    fn next_steps(&self, summary: &Summary, out: &Path) -> String {
        let dir = quoted(&out.to_string_lossy());
        let first = record::read_lines::<Json>(&out.join(record::CASES)).ok().and_then(|mut rows| rows.next()?.ok());
        let Some(id) = first.as_ref().and_then(|case| case["id"].as_str()).filter(|_| summary.counts.cases > 0) else {
            return format!("The run is in {dir}.");
        };
        let cache = self.machinery.cache.as_ref().map(|it| format!(" --cache {}", quoted(&it.to_string_lossy())));
        let program = quoted(&std::env::args().next().unwrap_or_default());
        let next = [
            (format!("{program} show {dir} {id}"), "read a case"),
            (
                format!("{program} verify {dir} --sample 5{}", cache.unwrap_or_default()),
                "replay cases with the project's own build tool",
            ),
            (
                format!("{program} run specs/construct.toml --set subject=DIR"),
                "build a benchmark from your own project",
            ),
        ];
        let next: String = next.iter().map(|(command, purpose)| format!("  # {purpose}\n  {command}\n")).collect();
        format!("The cases are in {}. Next:\n{next}", out.join(record::CASES).display())
    }
}

fn pinned_params(spec: &Spec, plan: &Plan) -> Table {
    shown_params(plan).into_iter().filter(|(name, _)| spec.params[name].0.kind() != Type::Subject).collect()
}

fn shown_params(plan: &Plan) -> Table {
    let hide = |value: &Json| serde_json::from_str(&without_password(&value.to_string())).unwrap_or_default();
    plan.params.iter().map(|(name, value)| (name.clone(), hide(value))).collect()
}

fn summarize(spec: &Spec, plan: &Plan, run: &steps::Run, status: Status, shortfalls: Shortfalls) -> Result<Summary> {
    let (findings, [steps_run, steps_cached]) = (run.folder.findings().clone(), run.journal.flush()?);
    let (models, mut tokens) = (run.ledger.uses(), Tokens::default());
    models.values().for_each(|it| tokens.add(it.tokens.input, it.tokens.output));
    Ok(Summary {
        format: record::FORMAT,
        status,
        spec: spec.name.clone(),
        params: shown_params(plan),
        counts: Counts {
            cases: findings.cases,
            rejected: findings.rejected,
            errors: shortfalls.errors.len(),
            steps_run,
            steps_cached,
        },
        funnel: findings.funnel,
        rejections: findings.rejections,
        bug_types: findings.bug_types,
        transforms: findings.transforms,
        subjects: findings.subjects,
        shortfalls: shortfalls.quotas,
        errors: shortfalls.errors.into_iter().map(|(item, error)| ItemError { item, error }).collect(),
        tokens,
        cost: models.values().try_fold(0.0, |sum, it| Some(sum + it.cost?)),
        models,
        timings: Timings::default(),
        output: Json::Null,
    })
}

/// Copies the data files that came from disk into the run folder, as a library.
fn keep_own_files(run: &steps::Run) -> Result<()> {
    let mut files = Vec::new();
    for (name, source) in run.services.catalog.library.used().into_iter().filter(|(_, it)| it.path.is_some()) {
        let with_folder = [Kind::Toolchains, Kind::Analyzers].into_iter().find(|kind| name.starts_with(kind.folder()));
        if let Some((stem, kind)) = name.strip_suffix(".toml").zip(with_folder) {
            files.extend(
                library::companion_files(kind, &source)?.into_iter().map(|(path, it)| (format!("{stem}/{path}"), it)),
            );
        }
        files.push((name, source.text.clone().into_bytes()));
    }
    // `verify` would take an outdated copy of these for the run's own. Nothing else there is ours to remove.
    let is_outdated = |name: &&String| {
        [Kind::Toolchains, Kind::Languages].iter().any(|kind| name.starts_with(kind.folder()))
            && files.iter().all(|(it, _)| it != *name)
    };
    for name in run.lock.earlier_files().filter(is_outdated).filter(|name| crate::store::tree::check_path(name).is_ok())
    {
        let _ = std::fs::remove_file(run.folder.dir.join(record::LIBRARY).join(name));
    }
    files.iter().try_for_each(|(name, bytes)| run.folder.write(&format!("{}/{name}", record::LIBRARY), bytes))
}
