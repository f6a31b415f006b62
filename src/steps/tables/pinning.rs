//! The lock pins the rows that come from outside the run.

use std::path::Path;

use anyhow::Result;

use crate::hash;
use crate::record::way_from;
use crate::steps::Run;

/// By content, so that the same rows match a lock wherever they now are. Their `sources` help a repeat to find them.
pub fn pinned<T: serde::Serialize>(run: &Run, what: &str, sources: &[impl AsRef<Path>], rows: T) -> Result<T> {
    let (library, digest) = (&run.catalog().library, hash::of(&rows));
    run.lock.files(library, [(format!("inputs/{what} {}", &digest[..12]), digest.clone())])?;
    for source in sources.iter().map(AsRef::as_ref).filter(|source| source.exists()) {
        let path = source.to_string_lossy();
        let moved = library.kept().and_then(|kept| kept.moved.iter().find(|(_, now)| **now == path));
        run.lock.input(moved.map_or(&path, |(given, _)| given), way_from(&run.folder.dir, source)?, &digest)?;
    }
    Ok(rows)
}
