//! While a run works in the folder of a finished one, what it replaces is set aside, and comes back unless it finishes.
//!
//! Each change has a numbered folder, so the next run can also undo those of a run that was killed.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::store::scratch::remove_all;
use crate::store::tree::check_path;

const CHANGES: &str = ".replaced";
const DISCARDED: &str = ".discarded";
/// In a change's folder: the path that changed, and then either what was there or a mark that nothing was.
const NAME: &str = "name";
const OLD: &str = "old";
const ADDED: &str = "added";

pub struct Undo {
    dir: PathBuf,
    changes: usize,
}

impl Undo {
    pub fn new(dir: &Path) -> Undo {
        Undo { dir: dir.to_owned(), changes: 0 }
    }

    pub fn set_aside(&mut self, name: &str) -> Result<()> {
        let change = self.dir.join(CHANGES).join(format!("{:010}", self.changes));
        self.changes += 1;
        fs::create_dir_all(&change)?;
        // A new file may bring new folders, which must go with it.
        let is_absent = |path: &&Path| self.dir.join(path).symlink_metadata().is_err();
        match Path::new(name).ancestors().take_while(is_absent).last() {
            Some(added) => {
                fs::write(change.join(NAME), added.as_os_str().as_encoded_bytes())?;
                fs::write(change.join(ADDED), "")?;
            }
            None => {
                fs::write(change.join(NAME), name)?;
                fs::rename(self.dir.join(name), change.join(OLD))?;
            }
        }
        Ok(())
    }
}

/// Undoes the changes, the latest first.
pub fn roll_back(dir: &Path) -> Result<()> {
    let mut changes: Vec<_> =
        dir.join(CHANGES).read_dir().into_iter().flatten().flatten().map(|it| it.path()).collect();
    changes.sort();
    for change in changes.iter().rev() {
        undo(dir, change).with_context(|| format!("putting back {}", change.display()))?;
    }
    Ok(remove_all(&dir.join(CHANGES))?)
}

fn undo(dir: &Path, change: &Path) -> Result<()> {
    let has_old = change.join(OLD).symlink_metadata().is_ok();
    if has_old || change.join(ADDED).exists() {
        let name = fs::read_to_string(change.join(NAME))?;
        check_path(&name)?;
        let path = dir.join(name);
        remove_all(&path)?;
        if has_old {
            fs::create_dir_all(path.parent().unwrap_or(dir))?;
            fs::rename(change.join(OLD), path)?;
        } else {
            fs::remove_file(change.join(ADDED))?;
        }
    }
    Ok(remove_all(change)?)
}

/// Makes the changes final. One rename does that for all, so a kill cannot leave only some to be undone.
pub fn commit(dir: &Path) -> Result<()> {
    remove_all(&dir.join(DISCARDED))?;
    if dir.join(CHANGES).exists() {
        fs::rename(dir.join(CHANGES), dir.join(DISCARDED))?;
    }
    Ok(remove_all(&dir.join(DISCARDED))?)
}

#[cfg(test)]
mod tests {
    use crate::record::RunFolder;

    /// A finished folder that a second run has changed in every way.
    fn changed(dir: &std::path::Path) -> RunFolder {
        let first = RunFolder::open(dir).unwrap();
        for name in ["cases.jsonl", "cases/a/bug.patch", "cases/b/bug.patch"] {
            first.write(name, b"old").unwrap();
        }
        drop(first);
        let second = RunFolder::open(dir).unwrap();
        second.guard();
        second.write("cases/a/bug.patch", b"new").unwrap();
        second.remove("cases/a").unwrap();
        second.remove("cases/b").unwrap();
        for name in ["cases.jsonl", "cases/a/other.patch", "cases/c/bug.patch", "attempts/paid.json"] {
            second.write(name, b"new").unwrap();
        }
        second.write("cases.jsonl", b"newer").unwrap();
        second
    }

    fn contents(dir: &std::path::Path) -> Vec<String> {
        let walk = ignore::WalkBuilder::new(dir).standard_filters(false).sort_by_file_path(Ord::cmp).build();
        let files = walk.map(|entry| entry.unwrap().into_path()).filter(|path| path.is_file());
        let line = |path: std::path::PathBuf| {
            format!("{} {}", path.strip_prefix(dir).unwrap().display(), std::fs::read_to_string(&path).unwrap())
        };
        files.filter(|path| !path.ends_with(crate::record::LOG)).map(line).collect()
    }

    const AS_BEFORE: [&str; 4] =
        ["attempts/paid.json new", "cases/a/bug.patch old", "cases/b/bug.patch old", "cases.jsonl old"];

    #[test]
    fn a_run_that_does_not_finish_leaves_only_its_attempts() {
        let dir = tempfile::tempdir().unwrap();
        let folder = changed(dir.path());
        folder.roll_back().unwrap();
        assert!(folder.write("cases.jsonl", b"late").is_err());
        assert_eq!(contents(dir.path()), AS_BEFORE);
        assert!(!dir.path().join("cases/c").exists());
    }

    #[test]
    fn the_next_run_undoes_what_a_killed_one_did() {
        let dir = tempfile::tempdir().unwrap();
        drop(changed(dir.path()));
        RunFolder::open(dir.path()).unwrap();
        assert_eq!(contents(dir.path()), AS_BEFORE);
    }

    #[test]
    fn a_run_that_finishes_keeps_its_changes() {
        let dir = tempfile::tempdir().unwrap();
        changed(dir.path()).commit().unwrap();
        RunFolder::open(dir.path()).unwrap();
        let new = ["attempts/paid.json new", "cases/a/other.patch new", "cases/c/bug.patch new", "cases.jsonl newer"];
        assert_eq!(contents(dir.path()), new);
    }
}
