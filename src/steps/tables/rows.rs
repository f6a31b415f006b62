use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use schemars::JsonSchema;
use serde::Deserialize;

use super::fields;
use super::pinning::pinned;
use crate::fault::bad_input;
use crate::plan::fields::{Call, Shape};
use crate::record::read_lines;
use crate::source::{Json, Table, plain};
use crate::steps::{Run, Step};
use crate::text::suggest;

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
    const PATHS: Option<&str> = Some("file");
    type Output = Vec<Table>;

    fn shape(call: &mut Call) -> Shape {
        let needed = call.row("needs").texts().into_iter().map(|name| (name, Shape::text()));
        Shape::list(Shape::table(needed).opened())
    }

    async fn run(self, run: Arc<Run>) -> Result<Vec<Table>> {
        let rows = read_lines(&self.file)?.collect::<Result<_>>()?;
        pinned(&run, "rows", std::slice::from_ref(&self.file), self.checked(rows)?)
    }
}

impl Rows {
    fn checked(&self, mut rows: Vec<Table>) -> Result<Vec<Table>> {
        for row in &mut rows {
            for (name, value) in &self.defaults {
                if row.get(name).is_none_or(Json::is_null) {
                    row.insert(name.clone(), value.clone());
                }
            }
        }
        fields::check_tables(&rows, "unique", &self.unique)?;
        let mut seen = HashSet::new();
        for (index, row) in rows.iter().enumerate() {
            let refuse = |problem: String, remedy: String| {
                Err(bad_input(format!("row {} of {} {problem}", index + 1, self.file.display()), remedy))
            };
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
        Ok(rows)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::steps::tables::given;

    /// The rows, or what is wrong with them.
    fn checked(mut inputs: Json) -> String {
        inputs["file"] = "r.jsonl".into();
        let rows = serde_json::from_value(json!([{ "id": "a", "run": 1 }, { "id": "a", "run": null }])).unwrap();
        given::<Rows>(inputs).checked(rows).map_or_else(|error| error.to_string(), |rows| json!(rows).to_string())
    }

    #[test]
    fn defaults_are_filled_in_before_rows_are_checked() {
        for (inputs, expected) in [
            (
                json!({ "defaults": { "run": 2 }, "unique": ["id", "run"] }),
                r#"[{"id":"a","run":1},{"id":"a","run":2}]"#,
            ),
            (json!({ "defaults": { "run": 1 }, "unique": ["id", "run"] }), "row 2 of r.jsonl repeats the id and run"),
            (json!({ "unique": ["idd", "run"] }), "no row has a `idd`\n  help: did you mean `id`?"),
            (json!({ "needs": ["run"] }), "row 1 of r.jsonl has no text in `run`"),
            (json!({ "among": { "id": ["b"] } }), "row 1 of r.jsonl has the unknown id `a`"),
        ] {
            let said = checked(inputs);
            assert!(said.starts_with(expected), "{said}");
        }
    }
}
