//! The run folder: what a run writes, in formats that every later release must open.

pub mod answers;
pub mod attempt;
pub mod baseline;
pub mod case;
pub mod children;
pub mod conversation;
pub mod funnel;
pub mod journal;
pub mod lists;
pub mod lock;
pub mod lock_file;
mod moves;
mod paths;
pub mod reply;
pub mod shard;
pub mod subject;
pub mod summary;
pub mod trees;
mod undo;

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard};

use anyhow::{Context, Result};
use serde::de::DeserializeOwned;

pub use paths::way_from;

use crate::fault::{bad_input, unfit};
use crate::source::Json;
use crate::store::scratch::remove_all;
use crate::store::tree::check_path;
use crate::store::write_atomically;

/// Of `run.json`, `pipeline.lock` and the files that they describe.
pub const FORMAT: u64 = 1;
pub const LOG: &str = "pipeline.log";
pub const SUMMARY: &str = "run.json";
/// The summary of a later run that has not replaced the finished one in its folder.
pub const LATER_SUMMARY: &str = "run.unfinished.json";
pub const LOCK: &str = "pipeline.lock";
pub const STEPS: &str = "steps.jsonl";
pub const CASES: &str = "cases.jsonl";
pub const TASKS: &str = "tasks.jsonl";
pub const RESULTS: &str = "results.jsonl";
pub const ANSWERS: &str = "answers.jsonl";
pub const PLAN: &str = "plan.json";
pub const REJECTED: &str = "rejected.jsonl";
pub const ATTEMPTS: &str = "attempts";
/// The subjects of a benchmark, as they were.
pub const TREES: &str = "trees";
/// A shard's results, as another cache takes them.
pub const PACKS: &str = "packs";
/// Copies of the data files that the run used, so that it can be verified and repeated elsewhere.
pub const LIBRARY: &str = "library";
const LOG_HEADER: &[u8] = b"This folder is written by `pipeline run`.\n";

/// An entry of `plan.json`.
#[derive(serde::Serialize, serde::Deserialize)]
pub struct PlannedStep {
    pub name: String,
    pub label: String,
    /// The positions of earlier entries.
    pub needs: Vec<usize>,
    /// The steps of its flow.
    pub inner: Vec<PlannedStep>,
    pub gates: Vec<String>,
}

/// A run folder that this process is writing.
pub struct RunFolder {
    pub dir: PathBuf,
    /// Locked, so that no other run uses the folder.
    pub log: File,
    findings: Mutex<summary::Findings>,
    writing: Mutex<Writing>,
    /// Of `cases.jsonl` and `results.jsonl`, those that this run has written. An earlier run may have left the other.
    lists: Mutex<Vec<&'static str>>,
    /// The steps whose child runs are in the folders of their names.
    pub parent_steps: Vec<String>,
}

impl Drop for RunFolder {
    /// Closing is not enough: a process that another thread is starting has the file open until it runs its program.
    fn drop(&mut self) {
        let _ = self.log.unlock();
    }
}

enum Writing {
    Freely,
    /// Over a finished run.
    Guarded(undo::Undo),
    /// The finished run is back, and a step that is still at work must not touch it.
    RolledBack,
}

impl RunFolder {
    pub fn open(dir: &Path) -> Result<RunFolder> {
        let unwritable =
            |error| bad_input(format!("cannot write to {}: {error}", dir.display()), "pass another folder with --out");
        std::fs::create_dir_all(dir).map_err(unwritable)?;
        let is_own = |entry: std::fs::DirEntry| {
            entry.file_name() == LOCK || entry.metadata().is_ok_and(|it| it.is_file() && it.len() == 0)
        };
        if !(dir.read_dir().map_err(unwritable)?.flatten().all(is_own) || is_run_folder(dir)) {
            return Err(bad_input(
                format!("{} holds files and is not a run folder", dir.display()),
                "pass an empty folder with --out",
            ));
        }
        let mut log = File::options().create(true).append(true).open(dir.join(LOG)).map_err(unwritable)?;
        if let Err(std::fs::TryLockError::WouldBlock) = log.try_lock() {
            return Err(unfit(
                format!("another run is writing to {}", dir.display()),
                "wait for it, or pass another folder with --out",
            ));
        }
        if log.metadata()?.len() == 0 {
            log.write_all(LOG_HEADER).map_err(unwritable)?;
        }
        undo::roll_back(dir)?;
        let (findings, writing) = (Mutex::default(), Mutex::new(Writing::Freely));
        Ok(RunFolder { dir: dir.to_owned(), log, findings, writing, lists: Mutex::default(), parent_steps: Vec::new() })
    }

    /// From now on, each change can be undone until `commit`.
    pub fn guard(&self) {
        *self.writing.lock().expect("not poisoned") = Writing::Guarded(undo::Undo::new(&self.dir));
    }

    pub fn commit(&self) -> Result<()> {
        *self.writing.lock().expect("not poisoned") = Writing::Freely;
        undo::commit(&self.dir)
    }

    pub fn roll_back(&self) -> Result<()> {
        *self.writing.lock().expect("not poisoned") = Writing::RolledBack;
        undo::roll_back(&self.dir)
    }

    /// Every change to the folder's records goes through here. `change` is given the path of `name`.
    pub fn change<T>(&self, name: &str, change: impl FnOnce(&Path) -> Result<T>) -> Result<T> {
        check_path(name)?;
        if let Some(step) = self.parent_steps.iter().find(|step| Path::new(name).starts_with(step)) {
            let problem = format!("cannot write {name}, since the step `{step}` has its child runs in that folder");
            return Err(bad_input(problem, "rename the step"));
        }
        self.note_list(name);
        let path = self.dir.join(name);
        let mut writing = self.writing.lock().expect("not poisoned");
        // An attempt has been paid for, however the run ends.
        let is_new_attempt = Path::new(name).starts_with(ATTEMPTS) && !path.exists();
        match &mut *writing {
            Writing::Guarded(undo) if !is_new_attempt => {
                undo.set_aside(name).with_context(|| format!("setting {} aside", path.display()))?;
            }
            Writing::RolledBack => anyhow::bail!("the run has ended"),
            _ => {}
        }
        change(&path)
    }

    /// Removes a file or a folder, if it is there.
    pub fn remove(&self, name: &str) -> Result<()> {
        self.change(name, |path| Ok(remove_all(path)?))
    }

    /// Leaves a file alone if it already has these bytes.
    pub fn write(&self, name: &str, bytes: &[u8]) -> Result<()> {
        check_path(name)?;
        if std::fs::read(self.dir.join(name)).is_ok_and(|old| old == bytes) {
            self.note_list(name);
            return Ok(());
        }
        self.change(name, |path| write_atomically(path, bytes))
    }

    fn note_list(&self, name: &str) {
        self.lists.lock().expect("not poisoned").extend([CASES, RESULTS].into_iter().find(|list| *list == name));
    }

    /// The lines of `cases.jsonl` or `results.jsonl`, if this run has written that.
    pub fn own_rows(&self, name: &str) -> Result<Vec<Json>> {
        let is_own = self.lists.lock().expect("not poisoned").contains(&name) && self.dir.join(name).is_file();
        if is_own { read_lines(&self.dir.join(name))?.collect() } else { Ok(Vec::new()) }
    }

    pub fn findings(&self) -> MutexGuard<'_, summary::Findings> {
        self.findings.lock().expect("not poisoned")
    }
}

/// Keeps or undoes what a child run has changed in its folder, once its parent has ended.
pub fn settle(dir: &Path, is_kept: bool) -> Result<()> {
    if is_kept { undo::commit(dir) } else { undo::roll_back(dir) }
}

pub fn is_run_folder(dir: &Path) -> bool {
    let mut start = [0; LOG_HEADER.len()];
    let has_our_log =
        File::open(dir.join(LOG)).and_then(|mut log| log.read_exact(&mut start)).is_ok() && start == LOG_HEADER;
    has_our_log || (dir.join(LOCK).is_file() && summary::Summary::read(dir).is_ok())
}

/// For a command that is about to replace `out`, a file or a whole folder: refuses if a run would lose by it.
pub fn check_replaceable(out: &Path) -> Result<()> {
    let Ok(path) = out.canonicalize() else { return Ok(()) };
    let refuse = |problem: String| Err(bad_input(problem, "pass another path with --out"));
    if let Some(run) = path.ancestors().skip(1).find(|folder| is_run_folder(folder)) {
        let inner = path.strip_prefix(run)?;
        let files = [LOG, SUMMARY, LOCK, STEPS, CASES, TASKS, RESULTS, ANSWERS, PLAN, REJECTED, "checks.jsonl"];
        let folders = [ATTEMPTS, TREES, PACKS, LIBRARY, "cases", "rejected", "tasks", "results", "checks", "shards"];
        if files.iter().chain(&folders).any(|own| inner.starts_with(own)) {
            return refuse(format!("{} is a record of the run in {}", out.display(), run.display()));
        }
    }
    let mut inside = ignore::WalkBuilder::new(&path).standard_filters(false).build().flatten();
    match inside.find(|entry| entry.file_name() == LOG && is_run_folder(&entry.path().with_file_name(""))) {
        Some(log) => refuse(format!("{} holds the run in {}", out.display(), log.path().with_file_name("").display())),
        None => Ok(()),
    }
}

/// A file of a run folder, which may be someone else's. No name or link may lead out of it.
pub fn inside(dir: &Path, name: &str) -> Result<PathBuf> {
    check_path(name)?;
    let path = dir.join(name).canonicalize()?;
    anyhow::ensure!(path.starts_with(dir.canonicalize()?) && path.is_file(), "it is not a file inside the folder");
    Ok(path)
}

pub fn pretty(value: &impl serde::Serialize) -> Result<Vec<u8>> {
    Ok([serde_json::to_vec_pretty(value)?, b"\n".to_vec()].concat())
}

pub fn lines<T: serde::Serialize>(rows: impl IntoIterator<Item = T>) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    for row in rows {
        serde_json::to_writer(&mut bytes, &row)?;
        bytes.push(b'\n');
    }
    Ok(bytes)
}

fn damaged(place: String, error: impl std::fmt::Display) -> anyhow::Error {
    bad_input(format!("cannot read {place}: {error}"), "check the path, or restore the file")
}

/// Refuses a folder whose run a later release wrote.
pub fn check_format(dir: &Path) -> Result<()> {
    let path = dir.join(SUMMARY);
    let is_json = std::fs::read(&path).is_ok_and(|bytes| serde_json::from_slice::<Json>(&bytes).is_ok());
    if is_json { read_versioned::<Json>(&path).map(drop) } else { Ok(()) }
}

/// Reads a JSON file that has a `format`.
fn read_versioned<T: DeserializeOwned>(path: &Path) -> Result<T> {
    let place = || path.display().to_string();
    let text = std::fs::read_to_string(path).map_err(|error| damaged(place(), error))?;
    let json: Json =
        serde_json::from_str(text.trim_start_matches('\u{feff}')).map_err(|error| damaged(place(), error))?;
    if json["format"].as_u64().is_some_and(|format| format > FORMAT) {
        return Err(bad_input(
            format!("{} has format {}, from a later release", place(), json["format"]),
            "upgrade pipeline",
        ));
    }
    serde_json::from_value(json).map_err(|error| damaged(place(), error))
}

/// Streams a file of JSON lines. Blank lines are passed over.
pub fn read_lines<T: DeserializeOwned>(path: &Path) -> Result<impl Iterator<Item = Result<T>> + use<T>> {
    let path = path.to_owned();
    let file = File::open(&path).map_err(|error| damaged(path.display().to_string(), error))?;
    let rows = BufReader::new(file)
        .lines()
        .enumerate()
        .filter(|(_, line)| line.as_ref().map_or(true, |it| !it.trim().is_empty()));
    Ok(rows.map(move |(index, line)| {
        let row =
            line.context("it is not UTF-8").and_then(|it| Ok(serde_json::from_str(it.trim_start_matches('\u{feff}'))?));
        row.map_err(|error| damaged(format!("{}:{}", path.display(), index + 1), error))
    }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_runs_records_cannot_be_replaced_and_its_exports_can() {
        let dir = tempfile::tempdir().unwrap();
        let folder = RunFolder::open(&dir.path().join("runs/a")).unwrap();
        for name in [CASES, "cases/one/bug.patch", "export/jsonl/tasks.jsonl", "mine.jsonl"] {
            folder.write(name, b"text").unwrap();
        }
        std::os::unix::fs::symlink(&folder.dir, dir.path().join("link")).unwrap();
        let check = |path: &str| check_replaceable(&dir.path().join(path)).map_err(|error| error.to_string());
        for record in ["runs/a/cases.jsonl", "runs/a/cases/one/bug.patch", "link/cases.jsonl"] {
            assert!(check(record).unwrap_err().contains("is a record of the run"), "{record}");
        }
        for holder in ["runs", "runs/a"] {
            assert!(check(holder).unwrap_err().contains("holds the run"), "{holder}");
        }
        for other in ["runs/a/export/jsonl", "runs/a/mine.jsonl", "runs/a/new.jsonl"] {
            assert_eq!(check(other), Ok(()));
        }
    }
}
