//! `pipeline run`, and `pipeline merge`, which is a run that goes on from shards.

mod advice;
mod merge;
mod outcome;
mod parts;
mod slurm;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use anyhow::Result;
use clap::Args;

pub use merge::Merge;
use outcome::summarize;
use parts::{Packing, Start};

use super::planning::Planning;
use super::progress::{Progress, seconds};
use super::{Exit, Machinery, interruptible, note, say, summary};
use crate::engine::{Engine, LeftToMerge, Shortfalls, Slice};
use crate::fault::{Fault, bad_input};
use crate::plan::Plan;
use crate::record::lock::Strictness;
use crate::record::summary::{ItemError, Status, Summary, Timings};
use crate::record::{self, RunFolder};
use crate::spec::Json;
use crate::spec::file::Spec;
use crate::steps::{self, Dispatcher, Services};
use crate::template;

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
    /// Run only part I of N, for `pipeline merge`; or with `setup`, only what all the parts need
    #[arg(long, value_name = "I/N", value_parser = parts::slice, conflicts_with = "executor")]
    shard: Option<Slice>,
    /// Start the shard from the folder of a `--shard setup`
    #[arg(long, value_name = "DIR", requires = "shard")]
    setup: Option<PathBuf>,
    /// Where to run
    #[arg(long, default_value = "local")]
    executor: Executor,
    /// Give a key of the spec's `[slurm]` a value
    #[arg(long, value_name = "KEY=VALUE")]
    slurm: Vec<String>,
    /// The stage that this process is, as a Slurm job
    #[arg(long, hide = true)]
    job: Option<crate::cluster::Stage>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Executor {
    Local,
    Slurm,
}

fn amount(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|it: &f64| it.is_finite() && *it >= 0.0).ok_or("give a number, 0 or more, without `$`")
}

impl Run {
    pub async fn run(self) -> Result<Exit> {
        match (self.job, self.executor) {
            (Some(stage), _) => self.run_as_job(stage).await,
            (None, Executor::Slurm) => self.submit().await,
            (None, Executor::Local) if !self.slurm.is_empty() => {
                Err(bad_input("--slurm has no use on this machine", "add --executor slurm"))
            }
            (None, Executor::Local) => self.execute(Start::from_setup(self.setup.as_deref())?).await,
        }
    }

    async fn execute(&self, start: Start) -> Result<Exit> {
        let started = Instant::now();
        let (spec, plan, catalog) = self.planning.plan(self.machinery.jobs(), true)?;
        let out = self.folder(&spec);
        self.shard.map(|_| parts::check_divisible(&spec, &plan)).transpose()?;
        if self.dry_run {
            self.print_plan(&spec, &plan, &out);
            return Ok(Exit::Done);
        }
        let earlier = self.finished_run_in(&out, &spec)?;
        let lock = start.lock(self, &out, outcome::pinned_params(&spec, &plan))?;
        lock.check_files_ahead(&catalog.library)?;
        let folder = RunFolder::open(&out)?;
        let progress = Arc::new(Progress::start(Some(folder.log.try_clone()?)));
        let services = Services { catalog, workshop: self.machinery.workshop()? };
        let mut packing = Packing::start(&start, self.shard, &out, &services.workshop)?;
        let ledger = start.ledger(self, &out, lock.lender(), &services.workshop)?;
        let run = Arc::new(steps::Run::new(services, folder, lock, ledger)?);
        let summarize = |status, shortfalls| {
            anyhow::Ok(Summary {
                shard: self.shard.map(parts::record),
                ..summarize(&spec, &plan, &run, status, shortfalls)?
            })
        };
        if earlier.is_none() {
            run.folder.write(record::SUMMARY, &record::pretty(&summarize(Status::Running, Shortfalls::default())?)?)?;
        }

        let primitives = Arc::new(Dispatcher::new(run.clone()));
        let engine = Engine::new(&plan, self.machinery.jobs(), self.shard, primitives, progress.clone());
        let work = packing.during(run.store(), &progress, output_of(&engine, &plan, &run));
        let result = interruptible(&run.services.workshop, work).await;
        let saved = packing.save(run.store()).and_then(|()| run.store().save_uses());
        let result = result.and_then(|output| saved.map(|()| output));

        let (steps, mut shortfalls) = (progress.finish(), engine.shortfalls());
        shortfalls.quotas.append(&mut run.folder.findings().shortfalls);
        let (status, exit) = ending(&result, &shortfalls);
        let mut summary = summarize(status, shortfalls)?;
        summary.timings = Timings { total: seconds(started.elapsed()), steps };
        match &result {
            Ok(output) => summary.output = output.clone().unwrap_or_default(),
            Err(error) => {
                tracing::debug!("the run failed: {error:#}");
                summary.errors.push(ItemError { item: String::new(), error: format!("{error:#}") });
            }
        }
        // What a shard's part of the budget did not pay for, the merge may.
        let is_kept = status.is_finished() || (status == Status::Stopped && self.shard.is_some());
        if is_kept {
            outcome::save_lock_and_plan(&run, &plan)?;
        }
        // A run that stops early must not spoil the record of a finished one in its folder.
        if is_kept || earlier.is_none() {
            run.folder.write(record::SUMMARY, &record::pretty(&summary)?)?;
        }
        if self.json {
            say(&serde_json::to_string_pretty(&summary)?);
        } else if status.is_finished() {
            say(&format!("\n{}\n{}", summary::render(&summary), self.next_steps(&summary, &out)));
        }
        if status == Status::Interrupted {
            note("Interrupted. Finished work is kept; the same command resumes.");
        }
        result.map(|_| exit)
    }

    /// Refuses to replace another run's cases.
    fn finished_run_in(&self, out: &Path, spec: &Spec) -> Result<Option<Summary>> {
        match Summary::read(out).ok().filter(|it| it.status.is_finished()) {
            Some(other) if other.shard.is_some() != self.shard.is_some() => Err(bad_input(
                format!("{} holds {}", out.display(), if self.shard.is_some() { "a whole run" } else { "a shard" }),
                "pass another folder with --out",
            )),
            Some(other) if other.counts.cases > 0 && other.spec != spec.name => Err(bad_input(
                format!("{} holds the cases of the spec `{}`", out.display(), other.spec),
                "pass another folder with --out",
            )),
            // An unfinished shard must never pass for the finished one that it replaces.
            earlier => Ok(earlier.filter(|_| self.shard.is_none())),
        }
    }

    fn strictness(&self) -> Strictness {
        match (self.any_environment, self.locked || self.lock.is_some()) {
            (true, _) => Strictness::AnyEnvironment,
            (false, true) => Strictness::Locked,
            (false, false) => Strictness::Free,
        }
    }

    /// The same command always gets the same folder, and other params never overwrite it.
    fn folder(&self, spec: &Spec) -> PathBuf {
        let mut sets = self.planning.sets.clone();
        sets.sort();
        let suffix = if sets.is_empty() { String::new() } else { format!("-{}", &crate::hash::of(&sets)[..6]) };
        let part = match self.shard {
            Some(Slice::SETUP) => "-setup".to_owned(),
            Some(Slice { index, count }) => format!("-shard-{index}-of-{count}"),
            None => String::new(),
        };
        self.out.clone().unwrap_or_else(|| Path::new("runs").join(format!("{}{suffix}{part}", spec.name)))
    }
}

async fn output_of(engine: &Engine, plan: &Plan, run: &steps::Run) -> Result<Json> {
    let output = engine.run(plan).await;
    run.ledger.settle().await;
    run.store().space.check()?;
    if LeftToMerge::is(&output) { Ok(Json::Null) } else { template::to_json(&output?) }
}

fn ending(result: &Result<Option<Json>>, shortfalls: &Shortfalls) -> (Status, Exit) {
    match result {
        Ok(None) => (Status::Interrupted, Exit::Interrupted),
        Ok(_) if shortfalls.errors.is_empty() && shortfalls.quotas.is_empty() => (Status::Done, Exit::Done),
        Ok(_) => (Status::Short, Exit::Short),
        Err(error) if matches!(error.downcast_ref(), Some(Fault::BudgetSpent { .. })) => (Status::Stopped, Exit::Short),
        Err(error) => (Status::Failed, Exit::of(error)),
    }
}
