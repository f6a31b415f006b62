//! `steps.jsonl`: each step that could have come from the cache, whether it did, and if not, why.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::store::Store;

#[derive(Serialize, Deserialize)]
pub struct StepLine {
    pub step: String,
    pub uses: String,
    pub cached: bool,
    pub why: Option<String>,
    pub seconds: f64,
}

/// A short hash of each part of a step's cache key.
pub type Parts = BTreeMap<String, String>;

/// Its name until the run has finished.
const UNDER_WAY: &str = "steps.unfinished.jsonl";

pub struct Journal {
    /// Also tells this folder's history from that of other runs on the same cache.
    folder: PathBuf,
    state: Mutex<(BufWriter<File>, [usize; 2])>,
}

impl Journal {
    pub fn create(dir: &Path) -> Result<Journal> {
        let file = BufWriter::new(File::create(dir.join(UNDER_WAY))?);
        Ok(Journal { folder: dir.canonicalize()?, state: Mutex::new((file, [0, 0])) })
    }

    /// Compares a step's key with the one that it had when it last ran for this folder.
    pub fn explain(&self, store: &Store, step: &str, parts: &Parts) -> Result<String> {
        let key = crate::hash::of(&("history", self.folder.to_string_lossy(), step));
        let before: Option<Parts> = store.recall(&key)?;
        store.remember(&key, parts)?;
        let Some(before) = before else { return Ok("it had not run before".into()) };
        let changed: Vec<&str> =
            parts.iter().filter(|(name, it)| before.get(*name) != Some(it)).map(|(name, _)| name.as_str()).collect();
        Ok(if changed.is_empty() {
            "its last result was not kept".into()
        } else {
            format!("changed: {}", changed.join(", "))
        })
    }

    pub fn note(&self, entry: &StepLine) -> Result<()> {
        let (file, counts) = &mut *self.state.lock().expect("not poisoned");
        counts[usize::from(entry.cached)] += 1;
        file.write_all(&super::lines([entry])?)?;
        // After a kill, the file still shows which work was done.
        Ok(if entry.cached { Ok(()) } else { file.flush() }?)
    }

    pub fn finish(&self) -> Result<()> {
        self.flush()?;
        Ok(std::fs::rename(self.folder.join(UNDER_WAY), self.folder.join(super::STEPS))?)
    }

    /// How many steps ran, and how many came from the cache.
    pub fn flush(&self) -> Result<[usize; 2]> {
        let (file, counts) = &mut *self.state.lock().expect("not poisoned");
        file.flush()?;
        Ok(*counts)
    }
}
