use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use indexmap::IndexSet;
use schemars::JsonSchema;
use serde::Deserialize;

use super::pinning::pinned;
use super::select::Selected;
use crate::formats::ids;
use crate::plan::fields::{Call, Shape};
use crate::source::{Json, plain};
use crate::steps::{Run, Step};

/// So many of the ids that match nothing are named in `run.json`. The log has them all.
const MOST_NAMED: usize = 20;

/// Drops the rows whose `id` is listed, in upper or lower case. An id that no row has is named, and the run falls short.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Exclude {
    rows: Vec<Json>,
    #[serde(default)]
    ids: Vec<String>,
    /// A file of more ids: one a line, a JSON list, or a table with a column of ids.
    file: Option<PathBuf>,
}

impl Step for Exclude {
    const NAME: &str = "exclude";
    const PATHS: Option<&str> = Some("file");
    type Output = Selected;

    fn shape(call: &mut Call) -> Shape {
        Selected::shape(call)
    }

    async fn run(mut self, run: Arc<Run>) -> Result<Selected> {
        if let Some(file) = &self.file {
            let listed = pinned(&run, "ids", &[file], ids::read(file)?)?;
            if listed.is_empty() {
                tracing::warn!("{} lists no id to drop", file.display());
            }
            self.ids.extend(listed);
        }
        let (selected, unmatched) = self.exclude();
        let problem = |id: &String| format!("`{id}` is listed to be dropped, but nothing has that id");
        unmatched.iter().skip(MOST_NAMED).for_each(|id| tracing::warn!("{}", problem(id)));
        let more = unmatched.len().saturating_sub(MOST_NAMED);
        let rest = (more > 0).then(|| format!("{more} more listed ids match nothing; pipeline.log names them"));
        run.folder.findings().shortfalls.extend(unmatched.iter().take(MOST_NAMED).map(problem).chain(rest));
        Ok(selected)
    }
}

impl Exclude {
    /// With the ids that match nothing.
    fn exclude(self) -> (Selected, IndexSet<String>) {
        let key = |id: &str| id.trim().to_lowercase();
        let listed: HashSet<String> = self.ids.iter().map(|id| key(id)).collect();
        let mut matched = HashSet::from([String::new()]);
        let mut selected = Selected::default();
        for row in self.rows {
            let id = key(&plain(&row["id"]));
            if listed.contains(&id) {
                matched.insert(id);
                selected.drop(&row, "drop", "is listed to be dropped", None);
            } else {
                selected.kept.push(row);
            }
        }
        (selected, self.ids.into_iter().filter(|id| !matched.contains(&key(id))).collect())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::steps::tables::given;

    #[test]
    fn whole_ids_match_and_the_others_are_named_once() {
        let rows = ["t1", "t10", "T2", "t1"].map(|id| json!({ "id": id }));
        let ids = ["t1", " t2", "t", "t", ""];
        let (selected, unmatched) = given::<Exclude>(json!({ "rows": rows, "ids": ids })).exclude();
        assert_eq!(selected.kept, [json!({ "id": "t10" })]);
        assert_eq!(Vec::from_iter(unmatched), ["t"]);
    }
}
