use std::sync::Arc;

use anyhow::Result;
use schemars::JsonSchema;
use serde::Deserialize;

use super::fields;
use super::rollout_rates::{check_results, confidence};
use crate::plan::fields::{Call, Shape};
use crate::report::paired::{self, Paired};
use crate::source::Json;
use crate::steps::{Run, Step, in_background};

/// Compares groups of results, two at a time, on each `case` that both have a verdict for. The interval and the test
/// are clustered by `lineage`.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PairedGroups {
    rows: Vec<Json>,
    /// The fields whose values make a group.
    by: Vec<String>,
    /// Fields on which two groups must agree to be compared.
    #[serde(default)]
    within: Vec<String>,
    /// The field that holds `pass` or true, `fail` or false, and `error` or none. By default `outcome`.
    outcome: Option<String>,
    /// Counts errors as failures, instead of leaving them out.
    #[serde(default)]
    errors_fail: bool,
    /// 0.95 by default.
    confidence: Option<f64>,
}

impl Step for PairedGroups {
    const NAME: &str = "paired";
    type Output = Vec<Paired>;

    fn shape(call: &mut Call) -> Shape {
        call.names_fields_of("rows", &["by", "within", "outcome"]);
        call.result()
    }

    async fn run(self, _: Arc<Run>) -> Result<Vec<Paired>> {
        in_background(move || {
            let outcome = self.outcome.as_deref().unwrap_or("outcome");
            fields::check(&self.rows, "within", &self.within)?;
            check_results(&self.rows, &[&self.by[..], &self.within].concat(), outcome)?;
            let confidence = confidence(self.confidence)?;
            let question =
                paired::Groups { by: &self.by, within: &self.within, outcome, errors_fail: self.errors_fail };
            question.compare(&Vec::from_iter(&self.rows), confidence)
        })
        .await
    }
}
