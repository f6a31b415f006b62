//! The lock pins the rows that come from outside the run.

use std::path::Path;

use anyhow::Result;

use crate::hash;
use crate::record::way_from;
use crate::steps::Run;

/// By content, so that the same rows match a lock wherever they now are. Their `sources` help a repeat to find them.
pub fn pinned<T: serde::Serialize>(run: &Run, what: &str, sources: &[impl AsRef<Path>], rows: T) -> Result<T> {
    for source in sources.iter().map(AsRef::as_ref).filter(|source| source.exists()) {
        let (given, way) = (source.to_string_lossy().into_owned(), way_from(&run.folder.dir, source)?);
        run.lock.note_recipe(|recipe| recipe.inputs.insert(given, way));
    }
    let digest = hash::of(&rows);
    run.lock.files(&run.catalog().library, [(format!("inputs/{what} {}", &digest[..12]), digest)])?;
    Ok(rows)
}
