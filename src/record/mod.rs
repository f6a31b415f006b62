//! The run folder: what a run writes, in formats that every later release must open.

pub mod answers;
pub mod attempt;
pub mod case;
pub mod journal;
pub mod lock;
pub mod shard;
pub mod summary;

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard};

use anyhow::{Context, Result};
use serde::de::DeserializeOwned;

use crate::fault::{bad_input, unfit};
use crate::spec::Json;
use crate::store::tree::check_path;
use crate::store::write_atomically;

/// Of `run.json`, `pipeline.lock` and the files that they describe.
pub const FORMAT: u64 = 1;
pub const LOG: &str = "pipeline.log";
pub const SUMMARY: &str = "run.json";
pub const LOCK: &str = "pipeline.lock";
pub const STEPS: &str = "steps.jsonl";
pub const CASES: &str = "cases.jsonl";
pub const TASKS: &str = "tasks.jsonl";
pub const RESULTS: &str = "results.jsonl";
pub const ANSWERS: &str = "answers.jsonl";
pub const PLAN: &str = "plan.json";
pub const REJECTED: &str = "rejected.jsonl";
pub const ATTEMPTS: &str = "attempts";
/// A shard's results, as another cache takes them.
pub const PACKS: &str = "packs";
/// Copies of the user's own data files, so that the folder verifies elsewhere.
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
        Ok(RunFolder { dir: dir.to_owned(), log, findings: Mutex::default() })
    }

    /// Leaves a file alone if it already has these bytes.
    pub fn write(&self, name: &str, bytes: &[u8]) -> Result<()> {
        check_path(name)?;
        let path = self.dir.join(name);
        if std::fs::read(&path).is_ok_and(|old| old == bytes) { Ok(()) } else { write_atomically(&path, bytes) }
    }

    pub fn findings(&self) -> MutexGuard<'_, summary::Findings> {
        self.findings.lock().expect("not poisoned")
    }
}

pub fn is_run_folder(dir: &Path) -> bool {
    let mut start = [0; LOG_HEADER.len()];
    let has_our_log =
        File::open(dir.join(LOG)).and_then(|mut log| log.read_exact(&mut start)).is_ok() && start == LOG_HEADER;
    has_our_log || (dir.join(LOCK).is_file() && summary::Summary::read(dir).is_ok())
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
