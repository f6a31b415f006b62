//! `pipeline run`, and `pipeline merge`, which is a run that goes on from shards.

mod advice;
mod merge;
mod parts;
mod slurm;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use clap::Args;

pub use merge::Merge;

use super::planning::Planning;
use super::progress::Progress;
use super::{Exit, Machinery, interruptible, note, say, summary};
use crate::engine::{LeftToMerge, Slice};
use crate::fault::bad_input;
use crate::record::LOCK;
use crate::record::lock::Strictness;
use crate::record::lock_file::LockFile;
use crate::record::summary::{Status, Summary};
use crate::run::planning::{Planned, Planner};
use crate::run::{Execution, Family, Original, Packing, Reservation, Start};
use crate::spec::file::Spec;

#[derive(Args)]
#[command(mut_arg("spec", |spec| spec.required_unless_present_any(["lock", "locked"])))]
pub struct Run {
    #[command(flatten)]
    planning: Planning,
    /// The run folder [default: runs/SPEC, with a suffix if any param is set]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    #[command(flatten)]
    machinery: Machinery,
    /// Print the spec's params and steps, but run and write nothing
    #[arg(long)]
    dry_run: bool,
    /// Stop calling models once the run has cost this many US dollars
    #[arg(long, value_name = "DOLLARS", value_parser = amount)]
    budget: Option<f64>,
    /// Call no model, and use only the answers that earlier runs recorded
    #[arg(long, conflicts_with = "budget")]
    offline: bool,
    /// Refuse to run if any input or tool differs from what the run folder's pipeline.lock recorded
    #[arg(long)]
    locked: bool,
    /// Repeat the run that wrote this lock file. Without SPEC, that run's spec, params and data files are used
    #[arg(long, value_name = "FILE")]
    lock: Option<PathBuf>,
    /// Like --locked, but accept another sandbox, image, tools or downloads
    #[arg(long)]
    any_environment: bool,
    /// Do not copy the project into the benchmark. Using the benchmark then needs the project or the cache
    #[arg(long)]
    no_trees: bool,
    /// Print run.json on stdout instead of the summary
    #[arg(long)]
    json: bool,
    /// Run only part I of N, which `pipeline merge` later joins. `--shard setup` runs only what all parts need
    #[arg(long, value_name = "I/N", value_parser = parts::slice, conflicts_with = "executor")]
    shard: Option<Slice>,
    /// With --shard, reuse the work that `--shard setup` left in this folder
    #[arg(long, value_name = "DIR", requires = "shard")]
    setup: Option<PathBuf>,
    /// Run on this machine, or as jobs on a Slurm cluster
    #[arg(long, default_value = "local")]
    executor: Executor,
    /// Set one of the Slurm settings, such as shards=20 or partition=batch
    #[arg(long, value_name = "KEY=VALUE")]
    slurm: Vec<String>,
    /// The stage that this process is, as a Slurm job
    #[arg(long, hide = true)]
    job: Option<crate::cluster::Stage>,
    /// Whether the command that started it prints what came of it.
    #[arg(skip)]
    is_quiet: bool,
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
    /// A plain run on this machine, for another command.
    pub(super) fn of(planning: Planning, machinery: Machinery, out: Option<PathBuf>, json: bool) -> Run {
        Run {
            planning,
            out,
            machinery,
            json,
            dry_run: false,
            budget: None,
            offline: false,
            locked: false,
            lock: None,
            any_environment: false,
            no_trees: false,
            shard: None,
            setup: None,
            executor: Executor::Local,
            slurm: Vec::new(),
            job: None,
            is_quiet: false,
        }
    }

    /// Prints no summary of a run that is done.
    pub(super) async fn run_quietly(self) -> Result<Exit> {
        Run { is_quiet: true, ..self }.run().await
    }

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

    fn plan(&self, jobs: usize) -> Result<Planned> {
        if self.planning.spec.is_some() {
            return self.planning.plan(jobs, true);
        }
        let no_folder = || bad_input("--locked without a spec needs a run folder", "name it with --out");
        let path = self.lock.clone().or(self.out.as_ref().map(|out| out.join(LOCK))).ok_or_else(no_folder)?;
        let (folder, libraries) = (Path::new(".").join(path.with_file_name("")), &self.planning.libraries.folders);
        let original = Original { lock: &LockFile::to_obey(&path)?, folder, libraries, is_online: !self.offline };
        original.plan(Planner { sets: &self.planning.sets, jobs, is_complete: true, ..Planner::default() })
    }

    async fn execute(&self, start: Start) -> Result<Exit> {
        let planned = self.plan(self.machinery.jobs())?;
        let out = self.folder(&planned.spec);
        self.shard.map(|_| parts::check_divisible(&planned)).transpose()?;
        if self.dry_run {
            self.print_plan(&planned, &out);
            return Ok(Exit::Done);
        }
        let reservation = Reservation::new(planned, &out, self.shard, parts::lock(&start.parts, self, &out)?)?;
        let progress = Arc::new(Progress::start(Some(reservation.folder.log.try_clone()?)));
        let workshop = Arc::new(self.machinery.workshop()?);
        let mut packing = Packing::start(&start, self.shard, &out, &workshop)?;
        let (keeps_trees, shard) = (!self.no_trees, self.shard.map(parts::record));
        let family = Family { out: out.clone(), workshop: workshop.clone(), keeps_trees, start, shard };
        let ledger = family.ledger(&reservation, self.budget, self.offline)?;
        let execution = Execution::start(reservation, family, ledger, progress.clone())?;

        let store = &workshop.store;
        let mut result = interruptible(&workshop, packing.during(store, &*progress, execution.work())).await;
        let has_failed = result.is_err() && !LeftToMerge::is(&result);
        if let Err(error) = packing.save(store).and_then(|()| store.save_uses())
            && !has_failed
        {
            result = Err(error);
        }
        let ended = execution.end(&result)?;
        if !self.is_quiet || ended.summary.status != Status::Done {
            self.print_ending(&ended.summary, ended.is_kept, &out)?;
        }
        match ended.summary.status {
            Status::Done => Ok(Exit::Done),
            Status::Short => Ok(Exit::Short),
            _ => result.map(|_| Exit::Interrupted),
        }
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
        sets.extend(self.lock.iter().filter(|_| self.planning.spec.is_none()).map(|lock| lock.display().to_string()));
        let suffix = if sets.is_empty() { String::new() } else { format!("-{}", &crate::hash::of(&sets)[..6]) };
        let part = match self.shard {
            Some(Slice::SETUP) => "-setup".to_owned(),
            Some(Slice { index, count }) => format!("-shard-{index}-of-{count}"),
            None => String::new(),
        };
        self.out.clone().unwrap_or_else(|| Path::new("runs").join(format!("{}{suffix}{part}", spec.name)))
    }
}
