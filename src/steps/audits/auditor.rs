use std::sync::Arc;

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::steps::{Run, Step};

/// Tells a model from an agent by its name, and refuses one that is neither.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Auditor {
    /// `PROVIDER/MODEL`, `NAME`, or `NAME:PROVIDER/MODEL`.
    name: String,
}

#[derive(Serialize, JsonSchema)]
pub struct Told {
    is_agent: bool,
    /// As `PROVIDER/MODEL`. None for an agent that has no model.
    model: Option<String>,
}

impl Step for Auditor {
    const NAME: &str = "auditor";
    type Output = Told;

    async fn run(self, run: Arc<Run>) -> Result<Told> {
        // A model's own name may have a colon, as in `ollama/qwen3:8b`.
        if self.name.split(':').next().is_some_and(|start| start.contains('/')) {
            run.catalog().model(&self.name)?;
            return Ok(Told { is_agent: false, model: Some(self.name) });
        }
        let (_, model) = run.catalog().agent(&self.name)?;
        Ok(Told { is_agent: true, model: model.map(|(provider, model)| format!("{}/{model}", provider.name)) })
    }
}
