//! The small primitives that move text into and out of trees.

use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Run, Step};
use crate::record;
use crate::spec::{Json, Table};
use crate::store::{Tree, patch};

/// Gives a tree with some files written or deleted.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Edit {
    /// By default an empty one.
    tree: Option<String>,
    /// The text of each file, by path.
    #[serde(default)]
    write: Table<String>,
    #[serde(default)]
    delete: Vec<String>,
}

impl Step for Edit {
    const NAME: &str = "edit";
    type Output = String;

    async fn run(self, run: Arc<Run>) -> Result<String> {
        let tree = self.tree.map_or_else(|| Tree::empty(run.store()), |id| run.tree(&id))?;
        let tree = tree.with(run.store(), self.delete.into_iter().map(|path| (path, None)))?;
        Ok(tree.with_files(run.store(), self.write.into_iter().map(|(path, text)| (path, text.into_bytes())))?.id)
    }
}

/// Gives the text of a tree's files, by path.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Read {
    tree: String,
    /// Paths or globs.
    paths: Vec<String>,
}

impl Step for Read {
    const NAME: &str = "read";
    type Output = std::collections::BTreeMap<String, String>;

    async fn run(self, run: Arc<Run>) -> Result<Self::Output> {
        let tree = run.tree(&self.tree)?;
        let globs = self.paths.iter().filter(|path| tree.entry(path).is_none());
        let globs: Result<Vec<_>, _> =
            globs.map(|it| globset::GlobBuilder::new(it).literal_separator(true).build()).collect();
        let globs = globset::GlobSet::new(globs?)?;
        let paths =
            tree.entries().map(|(path, _)| path).filter(|path| self.paths.contains(path) || globs.is_match(path));
        paths
            .map(|path| Ok((path.clone(), String::from_utf8_lossy(&tree.read(run.store(), path)?).into_owned())))
            .collect()
    }
}

/// Gives the patch from one tree to another, as text.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Diff {
    from: String,
    to: String,
}

impl Step for Diff {
    const NAME: &str = "diff";
    type Output = String;

    async fn run(self, run: Arc<Run>) -> Result<String> {
        Ok(String::from_utf8_lossy(&patch::between(run.store(), &run.tree(&self.from)?, &run.tree(&self.to)?)?)
            .into_owned())
    }
}

/// Writes a file in the run folder, from one of `text`, `json` and `rows`, and gives its path.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Write {
    /// Relative to the run folder.
    path: String,
    text: Option<String>,
    json: Option<Json>,
    /// One line of JSON each.
    rows: Option<Vec<Json>>,
}

impl Step for Write {
    const NAME: &str = "write";
    type Output = String;

    async fn run(self, run: Arc<Run>) -> Result<String> {
        let own = [record::LOG, record::SUMMARY, record::LOCK, record::STEPS, record::ANSWERS, record::PLAN];
        ensure!(!own.contains(&self.path.as_str()), "`{}` is the run's own file; choose another path", self.path);
        let bytes = match (self.text, self.json, self.rows) {
            (Some(text), None, None) => text.into_bytes(),
            (None, Some(json), None) => record::pretty(&json)?,
            (None, None, Some(rows)) => record::lines(rows)?,
            _ => bail!("`write` needs exactly one of `text`, `json` and `rows`"),
        };
        run.folder.write(&self.path, &bytes)?;
        Ok(self.path)
    }
}
