//! The small primitives that move text into and out of trees.

use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Run, Step, in_background};
use crate::record;
use crate::spec::{Json, Table};
use crate::store::{Tree, patch};
use crate::task::bench::patched;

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
        let globs: Vec<String> = self.paths.iter().filter(|path| tree.entry(path).is_none()).cloned().collect();
        let globs = crate::toolchain::globs(&globs)?;
        let paths =
            tree.entries().map(|(path, _)| path).filter(|path| self.paths.contains(path) || globs.is_match(path));
        paths
            .map(|path| Ok((path.clone(), String::from_utf8_lossy(&tree.read(run.store(), path)?).into_owned())))
            .collect()
    }
}

/// Gives the end of a log.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Log {
    id: String,
    lines: usize,
}

impl Step for Log {
    const NAME: &str = "log";
    type Output = String;

    async fn run(self, run: Arc<Run>) -> Result<String> {
        Ok(crate::toolchain::last_lines(&String::from_utf8_lossy(&run.store().get(&self.id)?), self.lines))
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

/// Applies a patch, given as text, to the first of some trees that it fits. One that has all its context is preferred.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Apply {
    #[schemars(length(min = 1))]
    trees: Vec<String>,
    patch: String,
}

#[derive(Default, Serialize, JsonSchema)]
pub struct Applied {
    /// None if it fits none.
    tree: Option<String>,
    /// Why it does not fit the first.
    problem: Option<String>,
    /// How it was applied.
    way: Option<String>,
    /// The parts of it that were not.
    left_out: Vec<String>,
}

impl Step for Apply {
    const NAME: &str = "apply";
    const VERSION: Option<u32> = Some(2);
    type Output = Applied;

    async fn run(self, run: Arc<Run>) -> Result<Applied> {
        in_background(move || {
            let (mut fitting, mut problem) = (Vec::new(), None);
            for id in &self.trees {
                match patched(run.workshop(), &run.tree(id)?, self.patch.as_bytes()) {
                    Ok(applied) => fitting.push(applied),
                    Err(error) => drop(problem.get_or_insert(error.downcast::<patch::DoesNotApply>()?.to_string())),
                }
            }
            Ok(match fitting.into_iter().min_by_key(|applied| applied.is_doubtful) {
                Some(best) => {
                    Applied { tree: Some(best.tree.id), problem: None, way: Some(best.way), left_out: best.left_out }
                }
                None => Applied { problem, ..Applied::default() },
            })
        })
        .await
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
