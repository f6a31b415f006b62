//! The primitives that read rows from outside the run. The lock pins what they read.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::{Run, Step, in_background};
use crate::fault::bad_input;
use crate::formats::history;
use crate::record::summary::Summary;
use crate::record::{self, read_lines};
use crate::spec::{Json, Table};
use crate::store::tree::check_path;
use crate::{hash, template};

/// A commit with a larger patch is left out.
const LARGEST_COMMIT: usize = 1 << 20;

/// By content, so that the same rows match a lock wherever they now are.
fn pinned<T: serde::Serialize>(run: &Run, what: &str, rows: T) -> Result<T> {
    let digest = hash::of(&rows);
    run.lock.files(&run.catalog().library, [(format!("inputs/{what} {}", &digest[..12]), digest)])?;
    Ok(rows)
}

/// Reads a file with a JSON object on each line.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Rows {
    file: PathBuf,
    /// The fields that each row must have, as text.
    #[serde(default)]
    needs: Vec<String>,
}

impl Step for Rows {
    const NAME: &str = "rows";
    type Output = Vec<Table>;

    async fn run(self, run: Arc<Run>) -> Result<Vec<Table>> {
        let rows: Vec<Table> = read_lines(&self.file)?.collect::<Result<_>>()?;
        for (index, row) in rows.iter().enumerate() {
            if let Some(name) = self.needs.iter().find(|name| !row.get(*name).is_some_and(Json::is_string)) {
                let problem = format!("row {} of {} has no text in `{name}`", index + 1, self.file.display());
                return Err(bad_input(problem, format!("give each row {}", self.needs.join(", "))));
            }
        }
        pinned(&run, "rows", rows)
    }
}

/// Reads the cases of a finished run, each with its `depth`, and the text of its patch as `diff`.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Cases {
    folder: PathBuf,
}

impl Step for Cases {
    const NAME: &str = "cases";
    type Output = Vec<Table>;

    async fn run(self, run: Arc<Run>) -> Result<Vec<Table>> {
        let (summary, folder) = (Summary::read(&self.folder)?, self.folder.display());
        if !summary.status.is_finished() || summary.counts.cases == 0 {
            return Err(bad_input(format!("{folder} is not a finished run with cases"), "see `pipeline show` for why"));
        }
        let with_diff = |case: Result<Table>| {
            let mut case = case?;
            let diff = self.read(case.get("patch").and_then(Json::as_str).unwrap_or_default());
            let id = case.get("id").cloned().unwrap_or_default();
            let unreadable =
                |error| bad_input(format!("cannot read the patch of {id} in {folder}: {error}"), "restore it");
            case.insert("diff".into(), diff.map_err(unreadable)?.into());
            let depth = case.get("transforms").and_then(Json::as_array).map_or(0, Vec::len);
            case.insert("depth".into(), depth.into());
            Ok(case)
        };
        let cases = read_lines(&self.folder.join(record::CASES))?.map(with_diff).collect::<Result<_>>()?;
        pinned(&run, "cases", cases)
    }
}

impl Cases {
    /// What is read may go to a model, so it must not be a file from elsewhere.
    fn read(&self, name: &str) -> Result<String> {
        check_path(name)?;
        let path = self.folder.join(name).canonicalize()?;
        anyhow::ensure!(path.starts_with(self.folder.canonicalize()?), "it lies outside the folder");
        Ok(String::from_utf8_lossy(&std::fs::read(path)?).into_owned())
    }
}

/// Lists a git repository's commits by their first line, newest first, each with its `id`, `message` and `patch`.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct History {
    /// A folder.
    repository: PathBuf,
    /// A regex that the first line must match.
    matching: String,
    /// One that it must not.
    unless: Option<String>,
    /// The most commits to give.
    limit: usize,
}

impl Step for History {
    const NAME: &str = "history";
    type Output = Vec<Json>;

    async fn run(self, run: Arc<Run>) -> Result<Vec<Json>> {
        let regex = |pattern: &String| {
            template::regex(pattern)
                .map_err(|error| bad_input(format!("broken regex: {error}"), "escape signs with `\\`"))
        };
        let (matching, unless) = (regex(&self.matching)?, self.unless.as_ref().map(regex).transpose()?);
        let is_wanted =
            move |title: &str| matching.is_match(title) && !unless.as_ref().is_some_and(|it| it.is_match(title));
        pinned(&run, "history", in_background(move || wanted(&self.repository, is_wanted, self.limit)).await?)
    }
}

fn wanted(repository: &Path, is_wanted: impl Fn(&str) -> bool, limit: usize) -> Result<Vec<Json>> {
    let commits = history::commits(repository)?.into_iter();
    let mut rows = Vec::new();
    for commit in commits.filter(|it| is_wanted(it.message.lines().next().unwrap_or_default())).take(limit) {
        let patch = Some(commit.patch(repository)?).filter(|it| it.len() <= LARGEST_COMMIT);
        rows.extend(patch.map(|patch| json!({ "id": commit.id, "message": commit.message, "patch": patch })));
    }
    Ok(rows)
}
