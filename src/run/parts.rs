//! What a run takes over from a set-up or from shards, and what a shard hands on.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::Result;

use super::{Family, Reservation, Watcher};
use crate::engine::Slice;
use crate::fault::bad_input;
use crate::model::budget::Budget;
use crate::model::ledger::{Allowance, Ledger};
use crate::record::PACKS;
use crate::record::answers::{Answers, exchanges, exchanges_under};
use crate::record::shard::Part;
use crate::store::pack::Packed;
use crate::store::{Store, write_atomically};
use crate::workshop::worker::Workshop;

const TALLY_EVERY: Duration = Duration::from_secs(5);
/// A machine that is lost takes no more than this many tallies' work with it.
const TALLIES_PER_PACK: usize = 12;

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

    /// The folders whose answers are paid for already.
    fn folders(&self) -> impl Iterator<Item = &PathBuf> {
        self.parts.iter().map(|it| &it.dir).chain(&self.whole)
    }
}

impl Family {
    /// For the outermost run. `budget` is in US dollars.
    pub fn ledger(&self, reservation: &Reservation, budget: Option<f64>, is_offline: bool) -> Result<Arc<Ledger>> {
        let budget = budget.map(|limit| Allowance::Budget(Mutex::new(self.budget(reservation, limit))));
        let allowance = if is_offline { Allowance::Offline } else { budget.unwrap_or(Allowance::Any) };
        // An edit to a sweep may give a child the questions that another had.
        let lenders = reservation.child_folders().into_iter().chain(reservation.lock.lender().map(Path::to_owned));
        let mut answers = Answers::open(&self.out, lenders);
        for folder in self.start.folders() {
            self.workshop.keep_private(folder);
            match self.shard {
                Some(_) => answers.borrow(folder),
                None => answers.adopt(folder)?,
            }
        }
        Ok(Ledger::new(self.workshop.store.clone(), answers, allowance))
    }

    /// Each shard may spend an even part of what is left of the budget. The merge may spend what they leave.
    fn budget(&self, reservation: &Reservation, limit: f64) -> Budget {
        let (mut budget, of_parts) = (Budget::new(limit), self.start.folders().flat_map(|dir| exchanges_under(dir)));
        match &self.shard {
            Some(shard) => {
                of_parts.for_each(|exchange| budget.count(&exchange));
                budget = budget.share(shard.count);
            }
            None => budget.count_shards(of_parts),
        }
        for dir in reservation.child_folders().iter().chain([&self.out]) {
            exchanges(dir).for_each(|exchange| budget.count(&exchange));
        }
        budget
    }

    pub(super) fn answers_of_child(&self, reservation: &Reservation) -> Result<Answers> {
        let dir = &reservation.folder.dir;
        let mut answers = Answers::open(dir, reservation.lock.lender());
        for folder in self.start.folders().filter(|_| self.shard.is_some()) {
            answers.borrow(folder);
            answers.borrow(&folder.join(dir.strip_prefix(&self.out)?));
        }
        Ok(answers)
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
        progress: &dyn Watcher,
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
