//! Reads the commits of a git repository.

use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::Result;

use crate::fault::{bad_input, unfit};
use crate::text::last_lines;

pub struct Commit {
    pub id: String,
    pub message: String,
}

fn git(repository: &Path, arguments: &[&str]) -> Result<String> {
    Ok(String::from_utf8_lossy(&git_bytes(repository, arguments)?).into_owned())
}

fn git_bytes(repository: &Path, arguments: &[&str]) -> Result<Vec<u8>> {
    let mut git = Command::new("git");
    git.arg("-C").arg(repository).args(["-c", "core.quotePath=false", "-c", "log.showSignature=false"]).args(arguments);
    // In a plain folder, git would read whichever repository holds it.
    let above = repository.canonicalize().ok().and_then(|it| Some(it.parent()?.to_owned()));
    git.envs(above.map(|it| ("GIT_CEILING_DIRECTORIES", it))).env_remove("GIT_DIR").stdin(Stdio::null());
    git.env("GIT_TERMINAL_PROMPT", "0");
    let output = git.output().map_err(|error| unfit(format!("cannot run git: {error}"), "install git"))?;
    if !output.status.success() {
        let said = last_lines(&String::from_utf8_lossy(&output.stderr), 3);
        return Err(bad_input(
            format!("cannot read the history of {}{said}", repository.display()),
            "give the root of a git clone",
        ));
    }
    Ok(output.stdout)
}

/// Those with one parent, newest first.
pub fn commits(repository: &Path) -> Result<Vec<Commit>> {
    let log = git(repository, &["log", "--min-parents=1", "--max-parents=1", "-z", "--format=%H %B"])?;
    let entries = log.split('\0').filter_map(|entry| entry.split_once(' '));
    Ok(entries.map(|(id, message)| Commit { id: id.to_owned(), message: message.trim().to_owned() }).collect())
}

/// A commit with what it changed.
pub struct Logged {
    pub commit: Commit,
    /// The day on which it was written, as `YYYY-MM-DD`.
    pub date: String,
    pub patch: String,
}

/// The newest commits with one parent, up to `head`.
pub fn log(repository: &Path, head: &Commit, limit: usize) -> Result<Vec<Logged>> {
    let limit = format!("--max-count={limit}");
    let plainly = ["--no-ext-diff", "--no-textconv", "--no-color", "--src-prefix=a/", "--dst-prefix=b/", "--unified=3"];
    let which = [
        "log",
        "--min-parents=1",
        "--max-parents=1",
        &limit,
        "--format=%x00%H %as %B%x00",
        "--patch",
        "--find-renames",
    ];
    let log = git(repository, &[&which[..], &plainly, &[&head.id, "--"]].concat())?;
    let parts: Vec<&str> = log.split('\0').skip(1).collect();
    let entries = parts.chunks_exact(2).filter_map(|entry| {
        let [id, date, message] = entry[0].splitn(3, ' ').collect::<Vec<_>>().try_into().ok()?;
        let commit = Commit { id: id.to_owned(), message: message.trim().to_owned() };
        Some(Logged { commit, date: date.to_owned(), patch: entry[1].to_owned() })
    });
    Ok(entries.collect())
}

/// The commit that a clone has checked out. None if a tracked file differs from it.
pub fn clean_head(repository: &Path) -> Result<Option<String>> {
    let status = ["--no-optional-locks", "-c", "core.fsmonitor=false", "status", "--porcelain", "--untracked-files=no"];
    let head = git(repository, &["rev-parse", "--verify", "HEAD"])?;
    Ok(git(repository, &status)?.is_empty().then(|| head.trim().to_owned()))
}

/// Keeps a bare clone in `folder`, and fetches again if it lacks a commit.
pub fn mirror(url: &str, folder: &Path, wanted: &str) -> Result<()> {
    std::fs::create_dir_all(folder)?;
    let _fetching = crate::store::scratch::lock(&folder.with_extension("lock"))?;
    git(folder, &["init", "--quiet", "--bare"])?;
    // A commit of a pull request may be on no branch.
    for refs in ["+refs/heads/*:refs/heads/*".to_owned(), format!("{wanted}:refs/heads/wanted-{wanted}")] {
        if commit(folder, wanted).is_err() {
            let fetched = git(folder, &["fetch", "--quiet", "--", url, &refs]);
            fetched.map_err(|_| unfit(format!("cannot fetch {wanted} from {url}"), "clone it, and name the clone"))?;
        }
    }
    Ok(())
}

/// The commit that a revision names.
pub fn commit(repository: &Path, revision: &str) -> Result<Commit> {
    let named = format!("{revision}^{{commit}}");
    let id = git(repository, &["rev-parse", "--verify", "--end-of-options", &named])?.trim().to_owned();
    Ok(Commit { message: git(repository, &["log", "-1", "--format=%B", &id, "--"])?.trim().to_owned(), id })
}

impl Commit {
    /// Empty if it has no such file.
    pub fn file(&self, repository: &Path, path: &str) -> Vec<u8> {
        git_bytes(repository, &["cat-file", "blob", &format!("{}:{path}", self.id)]).unwrap_or_default()
    }

    /// Its changes since `base`, whole, as one patch for each file.
    pub fn patches_since(&self, repository: &Path, base: &Commit) -> Result<Vec<(String, Vec<u8>)>> {
        let names = git(repository, &["diff-tree", "-r", "-z", "--name-only", &base.id, &self.id])?;
        let patch = |path: &str| {
            let only = format!(":(literal){path}");
            let arguments = ["diff-tree", "-r", "--patch", "--binary", &base.id, &self.id, "--", &only];
            Ok((path.to_owned(), git_bytes(repository, &arguments)?))
        };
        names.split_terminator('\0').map(patch).collect()
    }

    /// The plumbing command runs none of the programs that a repository's settings may name.
    pub fn patch(&self, repository: &Path) -> Result<String> {
        git(repository, &["diff-tree", "--no-commit-id", "--patch", "--patience", "--find-renames", "-r", &self.id])
    }
}
