//! Reads the commits of a git repository.

use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::Result;

use crate::fault::{bad_input, unfit};
use crate::toolchain::last_lines;

pub struct Commit {
    pub id: String,
    pub message: String,
}

fn git(repository: &Path, arguments: &[&str]) -> Result<String> {
    let mut git = Command::new("git");
    git.arg("-C").arg(repository).args(["-c", "core.quotePath=false", "-c", "log.showSignature=false"]).args(arguments);
    // In a plain folder, git would read whichever repository holds it.
    let above = repository.canonicalize().ok().and_then(|it| Some(it.parent()?.to_owned()));
    git.envs(above.map(|it| ("GIT_CEILING_DIRECTORIES", it))).env_remove("GIT_DIR").stdin(Stdio::null());
    let output = git.output().map_err(|error| unfit(format!("cannot run git: {error}"), "install git"))?;
    if !output.status.success() {
        let said = last_lines(&String::from_utf8_lossy(&output.stderr), 3);
        return Err(bad_input(
            format!("cannot read the history of {}{said}", repository.display()),
            "give the root of a git clone",
        ));
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

/// Those with one parent, newest first.
pub fn commits(repository: &Path) -> Result<Vec<Commit>> {
    let log = git(repository, &["log", "--min-parents=1", "--max-parents=1", "-z", "--format=%H %B"])?;
    let entries = log.split('\0').filter_map(|entry| entry.split_once(' '));
    Ok(entries.map(|(id, message)| Commit { id: id.to_owned(), message: message.trim().to_owned() }).collect())
}

impl Commit {
    /// The plumbing command runs none of the programs that a repository's settings may name.
    pub fn patch(&self, repository: &Path) -> Result<String> {
        git(repository, &["diff-tree", "--no-commit-id", "--patch", "--patience", "--find-renames", "-r", &self.id])
    }
}
