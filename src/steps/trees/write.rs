use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::record;
use crate::source::Json;
use crate::steps::{Run, Step};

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
