//! The lock pins the rows that come from outside the run.

use anyhow::Result;

use crate::hash;
use crate::steps::Run;

/// By content, so that the same rows match a lock wherever they now are.
pub fn pinned<T: serde::Serialize>(run: &Run, what: &str, rows: T) -> Result<T> {
    let digest = hash::of(&rows);
    run.lock.files(&run.catalog().library, [(format!("inputs/{what} {}", &digest[..12]), digest)])?;
    Ok(rows)
}
