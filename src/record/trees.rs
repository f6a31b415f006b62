//! `trees/`: each subject of a benchmark as a tar file, named by its tree. With it the benchmark needs neither the
//! source nor the cache.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Result, ensure};

use super::{RunFolder, TREES};
use crate::hash;
use crate::store::{Store, Tree, TreeId, archive, write_streamed};

fn file_of(tree: &str) -> String {
    format!("{TREES}/{tree}.tar")
}

/// Whether a path ends like that of a kept tree.
pub fn is_one(path: &str) -> bool {
    let (folder, file) = path.rsplit_once('/').unwrap_or_default();
    Path::new(folder).ends_with(TREES) && file.strip_suffix(".tar").is_some_and(hash::is_one)
}

/// Says whether the folder now has the tree.
pub fn keep(folder: &RunFolder, store: &Store, tree: &TreeId) -> Result<bool> {
    if folder.dir.join(file_of(tree)).is_file() {
        return Ok(true);
    }
    if !(hash::is_one(tree) && store.is_whole(tree)?) {
        return Ok(false);
    }
    let files = Tree::load(store, tree)?;
    folder.change(&file_of(tree), |path| write_streamed(path, |file| archive::write(store, &files, file)))?;
    Ok(true)
}

pub fn remove_all_but(folder: &RunFolder, trees: &BTreeSet<TreeId>) -> Result<()> {
    for entry in folder.dir.join(TREES).read_dir().into_iter().flatten().flatten() {
        let name = format!("{TREES}/{}", entry.file_name().display());
        if is_one(&name) && trees.iter().all(|tree| file_of(tree) != name) {
            folder.remove(&name)?;
        }
    }
    Ok(())
}

/// Puts a tree into the store, and says whether the folder had it intact.
pub fn take(dir: &Path, store: &Store, tree: &TreeId) -> Result<bool> {
    let Ok(path) = super::inside(dir, &file_of(tree)) else { return Ok(false) };
    let read = || {
        let found = archive::read(store, std::fs::File::open(&path)?)?;
        ensure!(found.id == *tree, "it holds other files than the benchmark was built from");
        Ok(())
    };
    match read() {
        Ok(()) => Ok(true),
        Err(error) if crate::fault::ends_the_run(&error) => Err(error),
        Err(error) => {
            tracing::warn!("{} is damaged: {error:#}", path.display());
            Ok(false)
        }
    }
}
