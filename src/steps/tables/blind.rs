use std::collections::HashSet;
use std::sync::Arc;

use anyhow::{Context, Result};
use schemars::JsonSchema;
use serde::Deserialize;

use super::fields;
use crate::fault::bad_input;
use crate::formats::diff::{self, FileDiff};
use crate::plan::fields::{Call, Shape};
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

    fn shape(call: &mut Call) -> Shape {
        call.names_fields_of("rows", &["field"]);
        Shape::list(call.row("rows").merged(&Shape::table([("changed_lines", Shape::number())])))
    }

    async fn run(self, _: Arc<Run>) -> Result<Vec<Table>> {
        self.blind()
    }
}

impl Blind {
    fn blind(self) -> Result<Vec<Table>> {
        fields::check_tables(&self.rows, "field", std::slice::from_ref(&self.field))?;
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

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::steps::tables::given;

    fn blind(field: &str, reverse: bool) -> Result<Vec<Table>> {
        let row = |id: &str, path: &str, line: usize, new: &str| json!({ "id": id, "patch": format!("--- a/{path}\n+++ b/{path}\n@@ -{line} +{line} @@\n-a < b\n+{new}\n") });
        let rows = [
            row("first", "src/x.rs", 3, "a <= b"),
            row("moved", "src/deep/x.rs", 70, "a <= b"),
            row("comment", "src/x.rs", 3, "a < b // why"),
            row("elsewhere", "docs/x.rs", 3, "a > b"),
            row("excepted", "src/gen.rs", 3, "a > b"),
            row("test", "src/x.rs", 3, "assert!(a)"),
        ];
        let inputs = json!({
            "rows": rows, "field": field, "paths": ["src/**"], "except": ["**/gen.rs"], "comment": "//.*",
            "test_line": "assert!", "reverse": reverse,
        });
        given::<Blind>(inputs).blind()
    }

    #[test]
    fn only_new_changes_to_production_code_remain_and_lose_their_place() {
        let rows = blind("patch", false).unwrap();
        assert_eq!(Vec::from_iter(rows.iter().map(|row| &row["id"])), ["first"]);
        assert_eq!(rows[0]["changed_lines"], 2);
        let patch = rows[0]["patch"].as_str().unwrap();
        assert!(patch.contains("-a < b\n+a <= b") && !patch.contains("src/") && !patch.contains('3'), "{patch}");
        assert!(blind("patch", true).unwrap()[0]["patch"].as_str().unwrap().contains("-a <= b\n+a < b"));
        assert!(blind("pach", false).unwrap_err().to_string().contains("did you mean `patch`?"));
    }
}
