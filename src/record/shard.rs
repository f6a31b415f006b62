//! The folders of a run's parts, and whether they belong together.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::lock_file::LockFile;
use super::summary::{Status, Summary};
use super::{LOCK, is_run_folder};
use crate::fault::bad_input;

/// What `run.json` says of a shard or a set-up.
#[derive(Clone, Serialize, Deserialize)]
pub struct Shard {
    /// From 1. Both are 0 for a set-up.
    pub index: usize,
    pub count: usize,
    /// Those of `pipeline run`, for `merge` to repeat.
    pub arguments: Vec<String>,
    /// Where they were typed.
    pub folder: String,
}

pub struct Part {
    pub dir: PathBuf,
    pub shard: Shard,
    spec: String,
    status: Status,
}

impl Part {
    pub fn read(dir: &Path) -> Result<Part> {
        let Summary { shard, spec, status, .. } = Summary::read(dir)?;
        let whole = || bad_input(format!("{} is not a shard", dir.display()), "give folders of `pipeline run --shard`");
        Ok(Part { dir: dir.canonicalize()?, shard: shard.ok_or_else(whole)?, spec, status })
    }

    /// A shard's folder, or one that holds some.
    pub fn all_in(dir: &Path) -> Result<Vec<Part>> {
        let mut inner: Vec<_> = dir.read_dir().into_iter().flatten().flatten().map(|it| it.path()).collect();
        inner.retain(|it| !is_run_folder(dir) && Summary::read(it).is_ok_and(|it| it.shard.is_some()));
        inner.sort();
        if inner.is_empty() { Ok(vec![Part::read(dir)?]) } else { inner.iter().map(|it| Part::read(it)).collect() }
    }

    pub fn is_setup(&self) -> bool {
        self.shard.index == 0
    }

    /// Whether it did all that it could, and saved its lock.
    pub fn has_ended(&self) -> bool {
        self.status.is_finished() || self.status == Status::Stopped
    }
}

/// The numbers of the shards that are absent or unfinished. Refuses parts of different runs.
pub fn missing(parts: &[Part]) -> Result<Vec<usize>> {
    let shards = || parts.iter().filter(|it| !it.is_setup());
    let first = shards().next().ok_or_else(|| bad_input("only a set-up is given", "add the shards' folders"))?;
    let (count, mut by_index) = (first.shard.count, BTreeMap::new());
    for part in shards() {
        let (names, index) = (format!("{} and {}", first.dir.display(), part.dir.display()), part.shard.index);
        if (&part.spec, part.shard.count) != (&first.spec, count) {
            let runs = format!("{} in {count} shards, and {} in {}", first.spec, part.spec, part.shard.count);
            return Err(bad_input(format!("{names} are of different runs: {runs}"), "leave one out"));
        }
        if let Some(other) = by_index.insert(index, part).filter(|it| it.dir != part.dir) {
            let problem = format!("{} and {} are both shard {index}", other.dir.display(), part.dir.display());
            return Err(bad_input(problem, "leave one out"));
        }
    }
    let all = 1..=count.min(crate::spec::slurm::MOST_SHARDS);
    Ok(all.filter(|index| !by_index.get(index).is_some_and(|it| it.has_ended())).collect())
}

/// All that the parts pin, and the parts that measured otherwise than the first. Refuses any other difference.
pub fn joined_lock(parts: &[Part]) -> Result<(Option<LockFile>, Vec<&Path>)> {
    let (mut joined, mut remeasured) = (None::<LockFile>, Vec::new());
    for Part { dir, .. } in parts.iter().filter(|it| it.has_ended()) {
        let lock = LockFile::read(&dir.join(LOCK))?;
        let Some(joined) = &mut joined else {
            joined = Some(lock);
            continue;
        };
        let conflicts = joined.conflicts(&lock).join("\n  ");
        if !conflicts.is_empty() {
            let problem = format!("the lock of {} differs from those before it:\n  {conflicts}", dir.display());
            return Err(bad_input(problem, "run that shard again like the others, from one --setup"));
        }
        remeasured.extend((!joined.measures_like(&lock)).then_some(dir.as_path()));
        joined.join(lock);
    }
    Ok((joined, remeasured))
}
