//! `pipeline run --executor slurm`: the process that submits, and each job that it starts.

use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use tokio::signal::unix::{SignalKind, signal};

use super::Run;
use super::parts;
use crate::cli::progress::Progress;
use crate::cli::{Exit, note, say};
use crate::cluster::{Leg, Stage, Submission};
use crate::engine::Slice;
use crate::fault::{bad_input, unfit};
use crate::record::shard::Part;
use crate::record::{LOCK, PACKS};
use crate::run::{Start, check_folder};
use crate::spec::slurm::Slurm;
use crate::store::scratch::Scratch;

const USUAL_SHARDS: usize = 4;

impl Run {
    pub(super) async fn submit(self) -> Result<Exit> {
        let planned = self.plan(1)?;
        parts::check_divisible(&planned)?;
        let (out, wishes) = (self.folder(&planned.spec), Slurm::from_flags(&self.slurm)?.over(&planned.spec.slurm));
        if self.dry_run {
            self.print_plan(&planned, &out);
            return Ok(Exit::Done);
        }
        check_folder(&planned, &out)?;
        let (shards, mut arguments) = (wishes.shards.unwrap_or(USUAL_SHARDS), parts::arguments());
        let folder = self.out.is_none().then(|| format!("--out={}", out.display()));
        arguments.splice(1..1, folder.into_iter().chain([format!("--slurm=shards={shards}")]));
        Progress::start(None);
        let mut interrupt = signal(SignalKind::interrupt())?;
        let mut submission = Submission::open(&out, arguments, wishes, shards)?;
        let ended = tokio::select! {
            biased;
            _ = interrupt.recv() => None,
            ended = submission.see_through() => Some(ended),
        };
        tokio::select! {
            closed = submission.close(!matches!(ended, Some(Ok(_)))) => closed?,
            _ = interrupt.recv() => {}
        }
        let Some(ended) = ended.transpose()? else {
            note("Interrupted, and the jobs are cancelled. Finished work is kept; the same command resumes.");
            return Ok(Exit::Interrupted);
        };
        say(&ended.printed);
        Ok([Exit::Done, Exit::BadInput, Exit::Unfit]
            .into_iter()
            .find(|it| *it as u8 == ended.code)
            .unwrap_or(Exit::Short))
    }

    pub(super) async fn run_as_job(self, stage: Stage) -> Result<Exit> {
        let out = self.out.clone().context("a job is given its folder")?;
        let number = |name| std::env::var(name).ok()?.parse::<u16>().ok();
        let task =
            Leg::new(&out, stage, number("SLURM_ARRAY_TASK_ID").filter(|_| stage == Stage::Shards).unwrap_or(0).into());
        let result = self.run_task(&task, &out, number("SLURM_CPUS_PER_TASK").filter(|it| *it > 0)).await;
        let exit = result.as_ref().map_or_else(Exit::of, |it| *it);
        // Without an ending, it is submitted again. Another node may be fit for a shard.
        if exit != Exit::Interrupted && (exit, stage) != (Exit::Unfit, Stage::Shards) {
            if let Err(error) = result {
                note(&format!("error: {error:#}"));
            }
            return task.end(exit as u8).map(|()| exit);
        }
        result
    }

    async fn run_task(mut self, task: &Leg, out: &Path, cores: Option<u16>) -> Result<Exit> {
        let count = Slurm::from_flags(&self.slurm)?.shards.context("a job is told how many shards there are")?;
        let scratch = Scratch::create(&self.node_folder()?)?;
        (self.machinery.cache.folder, self.machinery.jobs) =
            (Some(scratch.dir().join("cache")), self.machinery.jobs.or(cores));
        if self.locked || self.any_environment {
            self.lock.get_or_insert(out.join(LOCK));
        }
        let setup = Leg::new(out, Stage::Setup, 0).folder;
        let mut start = Start::from_setup((task.stage != Stage::Setup).then_some(&*setup))?;
        if task.stage == Stage::Closing {
            let shards = (1..=count).filter_map(|index| Part::read(&Leg::new(out, Stage::Shards, index).folder).ok());
            start.parts.extend(shards);
            start.packs = Some(task.folder.join(PACKS));
        } else {
            let slice = if task.stage == Stage::Setup { Slice::SETUP } else { Slice { index: task.index, count } };
            (self.shard, self.out, start.whole) = (Some(slice), Some(task.folder.clone()), Some(out.to_owned()));
        }
        self.execute(start).await
    }

    /// Holds the caches of this node's jobs. No other node opens it, so no SQLite file is shared.
    fn node_folder(&self) -> Result<PathBuf> {
        let (user, node) = (rustix::process::getuid().as_raw(), rustix::system::uname());
        let name = format!("pipeline-{user}-{}", node.nodename().to_string_lossy());
        let folder = self.machinery.cache.folder.clone().unwrap_or_else(std::env::temp_dir).join(name);
        std::fs::DirBuilder::new().recursive(true).mode(0o700).create(&folder).map_err(|error| {
            unfit(format!("cannot create {}: {error}", folder.display()), "name a folder on the nodes with --cache")
        })?;
        match folder.symlink_metadata()? {
            it if it.is_dir() && it.uid() == user => Ok(folder),
            _ => Err(bad_input(format!("{} is not your own folder", folder.display()), "name another with --cache")),
        }
    }
}
