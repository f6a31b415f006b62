use std::sync::Arc;

use anyhow::Result;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::difficulty::Difficulty;
use crate::source::Table;
use crate::steps::tables::select::first_unfit;
use crate::steps::{Run, Step};

/// Checks a bug's measures of difficulty against the wanted values. It names the first measure that does not fit, or
/// gives none if all fit.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Unwanted {
    /// The result of `difficulty`.
    difficulty: Difficulty,
    /// By measure: a value, a list of values, or a table with `min` or `max`.
    only: Table,
}

impl Step for Unwanted {
    const NAME: &str = "unwanted";
    type Output = Option<String>;

    async fn run(self, _: Arc<Run>) -> Result<Option<String>> {
        let known = Difficulty::example();
        Ok(first_unfit(&json!(self.difficulty), json!(known), self.only)?)
    }
}
