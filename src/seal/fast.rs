//! Runs tests with whichever fast runner a toolchain has. Its word never refuses a witness or a fix.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;

use crate::store::Tree;
use crate::suite::direct::DirectRun;
use crate::suite::resident::Build;
use crate::toolchain::outcome::Outcome;
use crate::workshop::environment::Environment;
use crate::workshop::machine::Machine;
use crate::workshop::worker::{Worker, Workshop};

/// Of all the names that a direct runner gets, since they go on one command line.
const MOST_NAME_BYTES: usize = 100_000;

impl Environment {
    pub(super) fn fast_machine(&self) -> Option<&Arc<Machine>> {
        match self.toolchain.direct {
            Some(_) => Some(&self.machine),
            None => self.resident.as_ref().map(|start| &start.machine),
        }
    }

    /// For a tree of the project or of its benchmark, and never for an agent's: the worker is shared. None if the
    /// fast runner cannot tell.
    pub async fn run_trusted(
        &self,
        workshop: &Workshop,
        tree: &Tree,
        tests: &[String],
        limit: Duration,
    ) -> Option<Outcome> {
        let machine = self.fast_machine()?;
        let run = async {
            let mut worker = workshop.lease(machine, tree).await?;
            let outcome = self.run_fast(&mut worker, tree, tests, limit, false).await?;
            worker.release();
            anyhow::Ok(outcome)
        };
        run.await.inspect_err(|error| tracing::debug!("the build tool takes over: {error:#}")).ok()?
    }

    /// With no tests, the tree is only built. None if the runner cannot build it. A direct runner is always `fresh`.
    pub(super) async fn run_fast(
        &self,
        worker: &mut Worker,
        tree: &Tree,
        tests: &[String],
        limit: Duration,
        fresh: bool,
    ) -> Result<Option<Outcome>> {
        if self.toolchain.direct.is_some() {
            if tests.iter().map(String::len).sum::<usize>() > MOST_NAME_BYTES {
                return Ok(None);
            }
            if let Some(failed) = self.build_direct(worker, tree, tests).await? {
                return Ok(Some(Outcome { log: worker.with_relative_paths(&failed.log), ..failed }));
            }
            let run = DirectRun { tests, each: limit, all: limit, ..DirectRun::default() };
            return Ok(Some(self.test_direct(worker, run).await?));
        }

        // A resident runner can build an empty file, and not a deleted one.
        let deleted = tree.differences(&self.tree).into_iter().filter(|path| tree.entry(path).is_none());
        let tree = tree.with_files(&worker.store, deleted.map(|path| (path, Vec::new())))?;
        let mut outcome = match self.build_resident(worker, &tree).await? {
            Build::Done => Outcome::default(),
            Build::Failed(failed) => return Ok(Some(failed)),
            Build::Unsupported => return Ok(None),
        };
        for test in tests {
            outcome.add(self.test_resident(worker, test, limit, fresh).await?);
            if outcome.breakdown.is_some() {
                break;
            }
        }
        Ok(Some(outcome))
    }
}
