//! What a run takes over from a set-up or from shards, and what a shard hands on.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;

use super::Run;
use crate::cli::note;
use crate::cli::progress::Progress;
use crate::engine::Slice;
use crate::fault::bad_input;
use crate::model::ledger::{Allowance, Ledger};
use crate::plan::Plan;
use crate::record::PACKS;
use crate::record::answers::Answers;
use crate::record::lock::{Lock, Strictness};
use crate::record::shard::{self, Part, Shard};
use crate::source::Table;
use crate::spec::file::Spec;
use crate::spec::slurm::MOST_SHARDS;
use crate::store::pack::Packed;
use crate::store::{Store, write_atomically};
use crate::workshop::subject::without_password;
use crate::workshop::worker::Workshop;

const TALLY_EVERY: Duration = Duration::from_secs(5);
/// A machine that is lost takes no more than this many tallies' work with it.
const TALLIES_PER_PACK: usize = 12;

pub fn slice(text: &str) -> Result<Slice, String> {
    let numbers = text.split_once('/').and_then(|(index, count)| Some((index.parse().ok()?, count.parse().ok()?)));
    match numbers {
        _ if text == "setup" => Ok(Slice::SETUP),
        Some((index, count)) if (1..=count).contains(&index) && count <= MOST_SHARDS => Ok(Slice { index, count }),
        _ => Err(format!("write `setup`, or I/N with I from 1 to N and N up to {MOST_SHARDS}")),
    }
}

pub fn check_divisible(spec: &Spec, plan: &Plan) -> Result<()> {
    let problem = || bad_input(format!("{} has no `each` to divide", spec.name), "give one `shard = true`");
    plan.main.has(&|it| it.is_sharded).then_some(()).ok_or_else(problem)
}

pub fn arguments() -> Vec<String> {
    std::env::args_os().skip(1).map(|it| it.to_string_lossy().into_owned()).collect()
}

pub fn record(Slice { index, count }: Slice) -> Shard {
    let folder = std::env::current_dir().unwrap_or_default().to_string_lossy().into_owned();
    Shard { index, count, arguments: arguments().iter().map(|it| without_password(it)).collect(), folder }
}

#[derive(Default)]
pub struct Start {
    pub parts: Vec<Part>,
    /// For a shard: the whole run's folder, whose answers are paid for already.
    pub whole: Option<PathBuf>,
    /// For a run that is no shard, and whose cache does not last.
    pub packs: Option<PathBuf>,
}

impl Start {
    pub fn from_setup(dir: Option<&Path>) -> Result<Start> {
        let setup = dir.map(Part::read).transpose()?;
        if let Some(other) = setup.as_ref().filter(|it| !(it.is_setup() && it.has_ended())) {
            let problem = format!("{} is not a finished set-up", other.dir.display());
            return Err(bad_input(problem, "make one with --shard setup"));
        }
        Ok(Start { parts: Vec::from_iter(setup), ..Start::default() })
    }

    pub fn lock(&self, run: &Run, out: &Path, params: Table) -> Result<Lock> {
        let (joined, remeasured) = shard::joined_lock(&self.parts)?;
        for dir in remeasured.into_iter().map(Path::display) {
            note(&format!(
                "warning: {dir} measured a baseline of its own, so its tests run again; one --setup avoids that"
            ));
        }
        match (joined, run.strictness()) {
            (Some(joined), Strictness::Free) => Lock::continuing(joined, params),
            (Some(_), _) if run.shard.is_some() && run.lock.is_none() => {
                Err(bad_input("a shard obeys the lock of its set-up", "leave out --locked and --any-environment"))
            }
            (_, strictness) => Lock::new(out, run.lock.as_deref(), strictness, params),
        }
    }

    /// Each shard may spend an even part of what is left of the budget. The merge may spend what they leave.
    pub fn ledger(&self, run: &Run, out: &Path, lender: Option<&Path>, workshop: &Workshop) -> Result<Arc<Ledger>> {
        let (mut answers, mut budget) = (Answers::open(out, lender), run.budget);
        let folders = self.parts.iter().map(|it| &it.dir).chain(&self.whole).inspect(|it| workshop.keep_private(it));
        match run.shard {
            Some(Slice { count, .. }) => {
                let spent: f64 = folders.map(|it| answers.borrow(it)).sum();
                budget = budget.map(|all| (all - spent).max(0.0) / count.max(1) as f64);
            }
            None => answers.adopt(folders)?,
        }
        let allowance = if run.offline { Allowance::Offline } else { budget.map_or(Allowance::Any, Allowance::Budget) };
        Ok(Ledger::new(workshop.store.clone(), answers, allowance))
    }
}

pub struct Packing {
    packed: Packed,
    folder: Option<PathBuf>,
    with_downloads: bool,
}

impl Packing {
    /// Fills the cache from the packs of the earlier parts, and from the run's own.
    pub fn start(start: &Start, shard: Option<Slice>, out: &Path, workshop: &Workshop) -> Result<Packing> {
        let (mut packed, folder) = (Packed::default(), shard.map(|_| out.join(PACKS)).or(start.packs.clone()));
        // The later wins, and the first part's baseline is the one in the lock.
        for folder in folder.iter().cloned().chain(start.parts.iter().rev().map(|it| it.dir.join(PACKS))) {
            packed.read(&workshop.store, &workshop.scratch, &folder)?;
        }
        Ok(Packing { packed, folder, with_downloads: shard == Some(Slice::SETUP) })
    }

    pub fn save(&mut self, store: &Store) -> Result<()> {
        self.folder.as_ref().map_or(Ok(()), |it| self.packed.write(store, it, self.with_downloads))
    }

    /// Saves from time to time until the work ends.
    pub async fn during<T>(
        &mut self,
        store: &Store,
        progress: &Progress,
        work: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        let Some(tally) = self.folder.as_ref().map(|it| it.join(crate::cluster::TALLY)) else { return work.await };
        let (mut work, mut tallies) = (std::pin::pin!(work), 0);
        loop {
            let ended = tokio::time::timeout(TALLY_EVERY, &mut work).await;
            let _ = write_atomically(&tally, serde_json::json!(progress.tally()).to_string().as_bytes());
            if let Ok(result) = ended {
                return result;
            }
            tallies += 1;
            // The set-up's downloads are packed once, when they are whole.
            if tallies % TALLIES_PER_PACK == 0 && !self.with_downloads {
                self.save(store)?;
            }
        }
    }
}
