//! `pipeline run`, and `pipeline merge`, which is a run that goes on from shards.

mod advice;
mod earlier;
mod merge;
mod outcome;
mod parts;
mod slurm;
mod tally;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use clap::Args;

use parts::{Packing, Start};
use tally::Tally;

pub use merge::Merge;

use super::planning::Planning;
use super::progress::{Progress, seconds};
use super::{Exit, Machinery, interruptible, note, say, summary};
use crate::engine::{Engine, LeftToMerge, Shortfalls, Slice};
use crate::fault::{Fault, bad_input};
use crate::plan::Plan;
use crate::record::lock::Strictness;
use crate::record::summary::{ItemError, Status, Summary, Timings};
use crate::record::{self, RunFolder};
use crate::services::Services;
use crate::source::Json;
use crate::spec::file::Spec;
use crate::steps::{self, Dispatcher};
use crate::store::write_atomically;
use crate::template;

/// How often `run.json` is brought up to date while a run is under way.
const SUMMARY_EVERY: Duration = Duration::from_secs(5);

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
    /// Do not keep the subjects' files in a benchmark's folder, which then needs their source or the cache
    #[arg(long)]
    no_trees: bool,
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
        let origin = self.origin(&catalog.library, &out)?;
        let earlier = self.finished_run_in(&out, &spec, &origin)?;
        let lock = start.lock(self, &out, outcome::pinned_params(&spec, &plan))?;
        lock.check_files_ahead(&catalog.library)?;
        let folder = RunFolder::open(&out)?;
        if earlier.is_some() {
            folder.guard();
        }
        let progress = Arc::new(Progress::start(Some(folder.log.try_clone()?)));
        let services = Services { catalog, workshop: self.machinery.workshop()? };
        let mut packing = Packing::start(&start, self.shard, &out, &services.workshop)?;
        let ledger = start.ledger(self, &out, lock.lender(), &services.workshop)?;
        let run = Arc::new(steps::Run::new(services, folder, lock, ledger)?);
        let tally = Arc::new(Tally::new(Dispatcher::new(run.clone())));
        let engine = Engine::new(&plan, self.machinery.jobs(), self.shard, tally.clone(), progress.clone());

        let summarize = |status: Status, shortfalls| {
            let mut summary = outcome::summarize(&spec, &plan, &run, status, shortfalls)?;
            summary.spec_origin = Some(origin.clone());
            summary.shard = self.shard.map(parts::record);
            if !status.is_finished() {
                tally.fill_in(&mut summary);
                summary.under_way = progress.under_way();
            }
            anyhow::Ok(summary)
        };
        // A run that does not finish must not spoil the record of a finished one in its folder.
        let unfinished = out.join(if earlier.is_some() { record::LATER_SUMMARY } else { record::SUMMARY });
        let post = |summary: &Summary| write_atomically(&unfinished, &record::pretty(summary)?);
        let post_progress = || post(&summarize(Status::Running, engine.shortfalls())?);
        post_progress()?;

        let work = packing.during(run.store(), &progress, output_of(&engine, &plan, &run));
        let result = interruptible(&run.services.workshop, now_and_then(post_progress, work)).await;
        let saved = packing.save(run.store()).and_then(|()| run.store().save_uses());
        let result = result.and_then(|output| saved.map(|()| output));

        let (steps, mut shortfalls) = (progress.finish(), engine.shortfalls());
        shortfalls.quotas.append(&mut run.folder.findings().shortfalls);
        let cases = run.folder.findings().cases;
        let has_ended = matches!(result, Ok(Some(_)));
        let objection = earlier.filter(|_| has_ended).and_then(|earlier| earlier.objection(cases, &out));
        shortfalls.quotas.extend(objection.clone());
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
        let is_enough = status.is_finished() || (status == Status::Stopped && self.shard.is_some());
        let is_kept = is_enough && objection.is_none();
        if is_kept {
            outcome::save(&run, &plan, &summary, !self.no_trees)?;
        } else {
            run.folder.roll_back()?;
            post(&summary)?;
        }
        self.print_ending(&summary, is_kept, &out)?;
        result.map(|_| exit)
    }

    fn print_ending(&self, summary: &Summary, is_kept: bool, out: &Path) -> Result<()> {
        if self.json {
            say(&serde_json::to_string_pretty(summary)?);
        } else if summary.status.is_finished() && is_kept {
            say(&format!("\n{}\n{}", summary::render(summary), self.next_steps(summary, out)));
        } else if summary.status.is_finished() || summary.status == Status::Interrupted {
            say(&format!("\n{}", summary::render(summary)));
        }
        if summary.status == Status::Interrupted {
            note("Interrupted. Finished work is kept; the same command resumes.");
        }
        Ok(())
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

/// Does `chore` from time to time until the work ends. The work goes on even if the chore fails.
async fn now_and_then<T>(chore: impl Fn() -> Result<()>, work: impl Future<Output = T>) -> T {
    let mut work = std::pin::pin!(work);
    loop {
        match tokio::time::timeout(SUMMARY_EVERY, &mut work).await {
            Ok(result) => return result,
            Err(_) => drop(chore()),
        }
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
