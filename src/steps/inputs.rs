//! The primitives that read rows from outside the run. The lock pins what they read.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::{Run, Step, in_background};
use crate::fault::{bad_input, suggest};
use crate::formats::history;
use crate::record::read_lines;
use crate::spec::{Json, Table, plain};

use crate::{hash, template};

/// A commit with a larger patch is left out.
const LARGEST_COMMIT: usize = 1 << 20;

/// By content, so that the same rows match a lock wherever they now are.
pub(super) fn pinned<T: serde::Serialize>(run: &Run, what: &str, rows: T) -> Result<T> {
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
    /// Values for the fields that a row leaves out.
    #[serde(default)]
    defaults: Table,
    /// Fields that no two rows may share all of.
    #[serde(default)]
    unique: Vec<String>,
    /// By field, the only values allowed.
    #[serde(default)]
    among: Table<Vec<Json>>,
}

impl Step for Rows {
    const NAME: &str = "rows";
    type Output = Vec<Table>;

    async fn run(self, run: Arc<Run>) -> Result<Vec<Table>> {
        let mut rows: Vec<Table> = read_lines(&self.file)?.collect::<Result<_>>()?;
        let mut seen = HashSet::new();
        for (index, row) in rows.iter_mut().enumerate() {
            let refuse = |problem: String, remedy: String| {
                Err(bad_input(format!("row {} of {} {problem}", index + 1, self.file.display()), remedy))
            };
            for (name, value) in &self.defaults {
                if row.get(name).is_none_or(Json::is_null) {
                    row.insert(name.clone(), value.clone());
                }
            }
            let value = |name: &String| row.get(name).unwrap_or(&Json::Null);
            if let Some(name) = self.needs.iter().find(|name| !value(name).is_string()) {
                return refuse(format!("has no text in `{name}`"), format!("give each row {}", self.needs.join(", ")));
            }
            if let Some((name, known)) = self.among.iter().find(|(name, known)| !known.contains(value(name))) {
                let given = plain(value(name));
                return refuse(format!("has the unknown {name} `{given}`"), suggest(&given, known.iter().map(plain)));
            }
            if !self.unique.is_empty()
                && !seen.insert(self.unique.iter().map(|it| plain(value(it))).collect::<Vec<_>>())
            {
                return refuse(
                    format!("repeats the {} of an earlier one", self.unique.join(" and ")),
                    "remove one".into(),
                );
            }
        }
        pinned(&run, "rows", rows)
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
