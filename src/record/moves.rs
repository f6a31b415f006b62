//! Under a lock, a param may give another path for an input, as long as that holds the same.

use std::collections::BTreeMap;

use anyhow::Result;

use super::lock_file::LockFile;
use crate::fault::bad_input;
use crate::source::{Table, items};

/// By param: each path in the lock, and the one that is given for it now.
pub type Moves = BTreeMap<String, Vec<(String, String)>>;

/// The params that differ from the lock in nothing but the paths of inputs.
pub fn between(lock: &LockFile, params: &Table) -> Moves {
    let of_param = |(name, value)| {
        let (earlier, now) = (items(lock.params.get(name)?), items(value));
        let changed = earlier.iter().zip(now).filter(|(was, is)| was != is);
        let paths = changed.map(|(was, is)| Some((was.as_str().filter(|it| lock.has_input(it))?, is.as_str()?)));
        let moves: Vec<_> = paths.map(|paths| paths.map(|(was, is)| (was.into(), is.into()))).collect::<Option<_>>()?;
        (earlier.len() == now.len() && !moves.is_empty()).then(|| (String::clone(name), moves))
    };
    params.iter().filter_map(of_param).collect()
}

/// `given` must hold what the path that it stands for held.
pub fn check_content(lock: &LockFile, moves: &Moves, given: &str, digest: &str) -> Result<()> {
    let mut earlier: Vec<&str> =
        moves.values().flatten().filter(|(_, is)| is == given).map(|(was, _)| &**was).collect();
    if earlier.is_empty() {
        earlier.push(given);
    }
    let differs = |was: &&str| lock.recipe.inputs.get(*was).is_some_and(|input| !input.digests.contains(digest));
    earlier
        .into_iter()
        .find(differs)
        .map_or(Ok(()), |was| Err(refusal(format!("{given} does not hold what {was} held"))))
}

/// `read` is the lock of the run that has just ended.
pub fn check_read(read: &LockFile, moves: &Moves) -> Result<()> {
    for (name, paths) in moves {
        if let Some((was, is)) = paths.iter().find(|(_, is)| !read.has_input(is)) {
            return Err(refusal(format!("the param {name} has \"{is}\", and had \"{was}\"")));
        }
    }
    Ok(())
}

fn refusal(difference: String) -> anyhow::Error {
    bad_input(
        format!("the run differs from its lock:\n  {difference}"),
        "restore what differs, or run without the lock",
    )
}
