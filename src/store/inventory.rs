//! The list of a kept folder's files, by which a folder that is unfinished or damaged is told from a good one.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::SystemTime;

use anyhow::Result;

use super::{scratch, write_atomically};

const LIST: &str = ".inventory";

/// Each file's size and hash. Empty while a good folder is being added to.
type Inventory = BTreeMap<String, (u64, String)>;

fn digest(path: &Path) -> std::io::Result<String> {
    Ok(blake3::Hasher::new().update_reader(std::fs::File::open(path)?)?.finalize().to_hex()[..16].to_owned())
}

/// Declares the folder good as it is now.
pub fn take(folder: &Path) -> Result<()> {
    let mut inventory = Inventory::new();
    for entry in ignore::WalkBuilder::new(folder).standard_filters(false).build().flatten() {
        if let Some(name) = entry.path().strip_prefix(folder)?.to_str().filter(|it| *it != LIST)
            && entry.file_type().is_some_and(|it| it.is_file())
            && let Ok(digest) = digest(entry.path())
        {
            inventory.insert(name.to_owned(), (entry.metadata()?.len(), digest));
        }
    }
    write_atomically(&folder.join(LIST), &serde_json::to_vec(&inventory)?)
}

/// Only the files that were written after the list are read.
pub fn is_good(folder: &Path) -> bool {
    let written = |it: &std::fs::Metadata| it.modified().unwrap_or(SystemTime::UNIX_EPOCH);
    let check = || {
        let inventory: Inventory = serde_json::from_slice(&std::fs::read(folder.join(LIST)).ok()?).ok()?;
        let taken = written(&folder.join(LIST).metadata().ok()?);
        Some(inventory.iter().all(|(name, (size, hash))| {
            let path = folder.join(name);
            let is_same = || digest(&path).is_ok_and(|it| it == *hash);
            path.metadata().is_ok_and(|it| it.len() == *size && (written(&it) < taken || is_same()))
        }))
    };
    check().unwrap_or(false)
}

/// Declares the folder good whatever it holds.
pub fn waive(folder: &Path) -> Result<()> {
    write_atomically(&folder.join(LIST), b"{}")
}

/// Makes a folder ready to be added to. One that is not good is emptied.
pub fn reopen(folder: &Path) -> Result<()> {
    std::fs::create_dir_all(folder)?;
    if is_good(folder) {
        return waive(folder);
    }
    if folder.join(LIST).exists() {
        tracing::warn!("the cache's folder {} is damaged, and is made again", folder.display());
    }
    Ok(scratch::empty(folder)?)
}
