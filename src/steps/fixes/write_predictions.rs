use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Result;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use crate::record;
use crate::steps::{Run, Step, in_background};
use crate::task::{slug, trials};

/// Writes patches as SWE-bench's predictions: all in `predictions.jsonl`, and each agent's rollout in a file of
/// `predictions/`, since that harness takes one patch for a task. Gives the paths.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct WritePredictions {
    rows: Vec<Prediction>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Prediction {
    /// A task's id.
    case: String,
    agent: String,
    rollout: usize,
    /// The id of a patch.
    patch: String,
    /// Whether it passed, or none for an error.
    resolved: Option<bool>,
}

impl Step for WritePredictions {
    const NAME: &str = "write_predictions";
    type Output = Vec<String>;

    async fn run(self, run: Arc<Run>) -> Result<Vec<String>> {
        in_background(move || {
            let mut files = BTreeMap::from([(trials::PREDICTIONS.to_owned(), Vec::from_iter(&self.rows))]);
            for row in &self.rows {
                files.entry(format!("predictions/{}-{}.jsonl", slug(&row.agent), row.rollout)).or_default().push(row);
            }
            for (path, rows) in &files {
                let mut text = Vec::new();
                for Prediction { case, agent, rollout, patch, resolved } in rows {
                    let patch = String::from_utf8(run.store().get(patch)?)?;
                    text.extend(record::lines([json!({
                        "instance_id": case, "model_name_or_path": agent, "model_patch": patch,
                        "rollout": rollout, "resolved": resolved,
                    })])?);
                }
                run.folder.write(path, &text)?;
            }
            for entry in run.folder.dir.join("predictions").read_dir().into_iter().flatten().flatten() {
                let path = format!("predictions/{}", entry.file_name().display());
                if path.ends_with(".jsonl") && !files.contains_key(&path) {
                    run.folder.remove(&path)?;
                }
            }
            Ok(files.into_keys().collect())
        })
        .await
    }
}
