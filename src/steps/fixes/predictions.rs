//! Reads witnesses that were made elsewhere, with the reader of trials.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::stored::fall_short;
use crate::fault::bad_input;
use crate::plan::fields::{Call, Shape};
use crate::source::{Table, plain};
use crate::steps::tables::pinning::pinned;
use crate::steps::{Run, Step};
use crate::task::import::BadRow;
use crate::task::trials;
use crate::text::suggest;

/// Reads predictions in any form that `trials` takes. Each row has `case`, `agent`, `setting`, `patch`, which may be
/// none, and the source's other fields. A `rollout` that is a number from 1 is also its `rollout_number`.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Predictions {
    /// A file of predictions, or a folder of patches.
    source: PathBuf,
    /// The ids of the cases.
    cases: Vec<String>,
}

impl Step for Predictions {
    const NAME: &str = "predictions";
    const PATHS: Option<&str> = Some("source");
    type Output = Vec<Table>;

    fn shape(_: &mut Call) -> Shape {
        let row = Shape::table(["case", "agent", "setting"].map(|name| (name, Shape::text())));
        Shape::list(row.with("patch", Shape::text().or_none()).opened())
    }

    async fn run(self, run: Arc<Run>) -> Result<Vec<Table>> {
        let ids: HashMap<String, &String> =
            self.cases.iter().flat_map(|id| trials::spellings(id).map(move |name| (name, id))).collect();
        let (mut rows, mut seen, mut unusable) = (Vec::new(), HashSet::new(), Vec::new());
        let bad = trials::read_for(&self.source, "predictions", &mut |trial| {
            let place = format!("row {} of {}", rows.len() + unusable.len() + 1, self.source.display());
            let Some(case) = ids.get(&trial.task).or(ids.get(&trial.task.to_lowercase())) else {
                let problem = format!("{place} has the unknown case `{}`", trial.task);
                return Err(bad_input(problem, suggest(&trial.task, &self.cases)));
            };
            let mut row = trial.fields;
            let setting = row.get("setting").filter(|value| !value.is_null()).map(plain).unwrap_or_default();
            let setting = if setting.trim().is_empty() { "none" } else { setting.trim() };
            let rollout =
                row.get("rollout").and_then(|number| plain(number).parse::<usize>().ok()).filter(|it| *it > 0);
            if !seen.insert((*case, trial.agent.clone(), setting.to_owned(), rollout.unwrap_or(1))) {
                let problem = format!("{place} repeats the case and agent and setting of an earlier one");
                return Err(bad_input(problem, "remove one, or give each a `rollout` from 1"));
            }
            let is_patch = trial.files.is_none();
            let Some(patch) = trial.patch.map(String::from_utf8).transpose().ok().filter(|_| is_patch) else {
                unusable.push(BadRow { place, reason: "it is not a patch in UTF-8".into() });
                return Ok(());
            };
            let patch = patch.filter(|_| !trial.gave_up);
            let own = [
                ("case", json!(case)),
                ("agent", json!(trial.agent)),
                ("setting", json!(setting)),
                ("patch", json!(patch)),
            ];
            row.extend(own.map(|(name, value)| (name.to_owned(), value)));
            row.extend(rollout.map(|number| ("rollout_number".to_owned(), json!(number))));
            rows.push(row);
            Ok(())
        })?;
        unusable.extend(bad);
        if let Some(first) = unusable.first().filter(|_| rows.is_empty()) {
            return Err(bad_input(
                format!("{} cannot be read: {}", first.place, first.reason),
                "give each row a `case` and a `patch`",
            ));
        }
        fall_short(&run, &unusable);
        pinned(&run, "rows", &[self.source], rows)
    }
}
