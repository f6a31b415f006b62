use std::collections::HashSet;
use std::sync::Arc;

use anyhow::{Context, Result};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::fault::bad_input;
use crate::formats::diff::{self, FileDiff};
use crate::source::{Json, Table};
use crate::steps::{Run, Step};
use crate::text::{globs, regex};

/// Puts each row's patch into one plain form, with no folders or line numbers, and adds its `changed_lines`.
/// A row is left out if nothing of its patch remains, or if an earlier row has the same.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Blind {
    rows: Vec<Table>,
    /// The field that holds the patch.
    field: String,
    /// Globs of the files to keep.
    paths: Vec<String>,
    /// Globs of files to leave out all the same.
    #[serde(default)]
    except: Vec<String>,
    /// A regex for the comment in a line. A file is left out if only comments and white space change.
    comment: String,
    /// A regex for a line of a test inside production code. Its hunk is left out.
    test_line: String,
    #[serde(default)]
    reverse: bool,
}

impl Step for Blind {
    const NAME: &str = "blind";
    type Output = Vec<Table>;

    async fn run(self, _: Arc<Run>) -> Result<Vec<Table>> {
        let broken = |error: &dyn std::fmt::Display| bad_input(error.to_string(), "correct the glob or the regex");
        let [kept, left_out] = [&self.paths, &self.except].map(|it| globs(it).map_err(|error| broken(&error)));
        let [comment, test_line] = [&self.comment, &self.test_line].map(|it| regex(it).map_err(|error| broken(&error)));
        let (kept, left_out, comment, test_line) = (kept?, left_out?, comment?, test_line?);
        let (mut rows, mut seen) = (Vec::new(), HashSet::new());
        for (index, mut row) in self.rows.into_iter().enumerate() {
            let name = row.get("id").map_or(format!("row {}", index + 1), Json::to_string);
            let patch =
                row.get(&self.field).and_then(Json::as_str).with_context(|| format!("it has no `{}`", self.field));
            let files = patch.and_then(diff::parse);
            let mut files = files.map_err(|error| bad_input(format!("{name}: {error}"), "give a unified diff"))?;
            files.iter_mut().for_each(|file| file.drop_hunks(&test_line));
            files.retain(|it| kept.is_match(&it.path) && !left_out.is_match(&it.path) && it.changes_code(&comment));
            files.iter_mut().filter(|_| self.reverse).for_each(FileDiff::reverse);
            let text: String = files.iter().map(FileDiff::plain).collect();
            if !files.is_empty() && seen.insert(text.clone()) {
                let changed: usize = files.iter().map(FileDiff::changed_lines).sum();
                row.extend([(self.field.clone(), text.into()), ("changed_lines".into(), changed.into())]);
                rows.push(row);
            }
        }
        Ok(rows)
    }
}
