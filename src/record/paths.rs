//! Paths as a run folder stores them.

use std::path::{Path, PathBuf};

use anyhow::Result;

/// A relative path stays true when a project moves with its specs and its runs.
pub fn way_from(folder: &Path, file: &Path) -> Result<String> {
    let (folder, file) = (resolved(&std::path::absolute(folder)?), resolved(&std::path::absolute(file)?));
    let shared = folder.components().zip(file.components()).take_while(|(ours, theirs)| ours == theirs).count();
    let mut way: PathBuf = folder.components().skip(shared).map(|_| "..").collect();
    way.extend(file.components().skip(shared));
    Ok(way.to_string_lossy().into_owned())
}

/// Like `canonicalize`, for a folder that may not exist yet.
fn resolved(path: &Path) -> PathBuf {
    match (path.canonicalize(), path.parent(), path.file_name()) {
        (Ok(real), ..) => real,
        (_, Some(parent), Some(name)) => resolved(parent).join(name),
        _ => path.to_owned(),
    }
}
