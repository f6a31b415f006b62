//! A data set: a file of rows for each split, and a card that describes them.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::json;

use super::commits::Commits;
use crate::formats::tables::{self, Column, Columns, TableFormat};
use crate::record::{self, read_lines};
use crate::source::{Table, plain};
use crate::store::write_atomically;
use crate::task::{Format, Task, rows};

const CARD: &str = include_str!("card.md.j2");
const ONLY_SPLIT: &str = "test";

/// Rows wait on disk until all the columns are known.
pub struct DataSet {
    folder: PathBuf,
    splits: BTreeMap<String, (tempfile::NamedTempFile, usize)>,
    columns: Columns,
    /// By field and value.
    counts: BTreeMap<&'static str, BTreeMap<String, usize>>,
}

/// A case's row names no folder of this machine, and so stands alone.
pub fn row_of(task: &Task, commits: &mut Commits) -> Table {
    let mut task = task.clone();
    if let Some(commit) = commits.of(&task) {
        task.extra.entry("commit".into()).or_insert(commit.into());
    }
    if task.origin.format == Format::Case {
        task.environment.folder = None;
        task.extra.retain(|name, _| {
            !["id", "subject", "language", "split", "patch", "untransformed_patch"].contains(&name.as_str())
        });
    }
    json!(task).as_object().cloned().into_iter().flatten().chain(rows::labels(&task)).collect()
}

impl DataSet {
    pub fn new(folder: &Path) -> DataSet {
        DataSet { folder: folder.to_owned(), splits: BTreeMap::new(), columns: Columns::new(), counts: BTreeMap::new() }
    }

    pub fn add(&mut self, task: &Task, row: Table) -> Result<()> {
        let name = crate::task::slug(task.split.as_deref().unwrap_or(ONLY_SPLIT));
        if !self.splits.contains_key(&name) {
            self.splits.insert(name.clone(), (tempfile::NamedTempFile::new_in(&self.folder)?, 0));
        }
        tables::note_columns(&mut self.columns, &row);
        let (file, count) = self.splits.get_mut(&name).expect("it was just made");
        file.write_all(&record::lines([row])?)?;
        *count += 1;
        let bug_type = task.extra.get("bug_type").map(plain).unwrap_or_default();
        let facts = [
            ("Source", plain(&json!(task.origin.format))),
            ("Project", task.repository.clone()),
            ("Bug type", bug_type),
        ];
        for (field, value) in facts.into_iter().filter(|(_, it)| !it.is_empty()) {
            *self.counts.entry(field).or_default().entry(value).or_default() += 1;
        }
        Ok(())
    }

    pub fn finish(mut self, container: TableFormat) -> Result<()> {
        // Tables with and without injected bugs then have one schema.
        if let Some(depth @ Column::Empty) = self.columns.get_mut("depth") {
            *depth = Column::Integer;
        }
        let mut splits = Vec::new();
        for (name, (rows, count)) in &self.splits {
            let file = format!("{name}.{}", container.extension());
            tables::write(&self.folder.join(&file), container, &self.columns, read_lines(rows.path())?)?;
            splits.push(json!({ "name": name, "file": file, "count": count }));
        }
        let values = json!({
            "splits": splits, "counts": self.counts, "is_csv": container == TableFormat::Csv,
            "for_harness": self.columns.contains_key("instance_id"), "version": env!("CARGO_PKG_VERSION"),
        });
        let mut templates = minijinja::Environment::new();
        templates.set_syntax(crate::template::syntax());
        templates.add_filter("text", |it: &str| it.replace(|it: char| it.is_control() || "|`".contains(it), " "));
        write_atomically(
            &self.folder.join("README.md"),
            templates.render_str(CARD, crate::template::value(&values))?.as_bytes(),
        )
    }
}
