//! Watches the cache's disk. A build that finds it full fails like any other, so no result made since then counts.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::Result;

use crate::fault::Fault;

const LEAST_FREE_BYTES: u64 = 32 << 20;
const LEAST_FREE_FILES: u64 = 100;
const LOOK_EVERY: Duration = Duration::from_millis(50);

pub struct Space {
    folder: PathBuf,
    ran_out: AtomicBool,
}

impl Space {
    pub fn watch(folder: &Path) -> Arc<Space> {
        let space = Arc::new(Space { folder: folder.to_owned(), ran_out: AtomicBool::new(false) });
        let watched = Arc::downgrade(&space);
        std::thread::spawn(move || {
            while watched.upgrade().is_some_and(|it| it.check().is_ok()) {
                std::thread::sleep(LOOK_EVERY);
            }
        });
        space
    }

    /// Fails if the disk is full, or has been.
    pub fn check(&self) -> Result<()> {
        // Some file systems report no totals.
        let is_full = rustix::fs::statvfs(&self.folder).is_ok_and(|it| {
            (it.f_blocks > 0 && it.f_bavail.saturating_mul(it.f_frsize) < LEAST_FREE_BYTES)
                || (it.f_files > 0 && it.f_favail < LEAST_FREE_FILES)
        });
        match self.ran_out.fetch_or(is_full, Ordering::Relaxed) || is_full {
            true => Err(Fault::FullDisk(self.folder.clone()).into()),
            false => Ok(()),
        }
    }
}
