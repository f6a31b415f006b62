use std::collections::HashSet;
use std::sync::Arc;

use anyhow::Result;
use schemars::JsonSchema;
use serde::Deserialize;

use super::fields;
use crate::plan::fields::{Call, Shape};
use crate::report::rollouts::{self, Score};
use crate::report::{CONFIDENCE, field};
use crate::source::{Json, plain};
use crate::steps::wrong_input::WrongInput;
use crate::steps::{Run, Step, in_background};

/// Gives each group of results its pass@k and pass^k, with intervals clustered by `lineage`, and sums up its `reward`,
/// `tokens`, `cost` and `format_slips`. A group's rows with one `case` are that case's rollouts.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RolloutRates {
    rows: Vec<Json>,
    /// The fields to group by.
    #[serde(default)]
    by: Vec<String>,
    /// The field that holds `pass` or true, `fail` or false, and `error` or none. By default `outcome`.
    outcome: Option<String>,
    /// 0.95 by default.
    confidence: Option<f64>,
}

impl Step for RolloutRates {
    const NAME: &str = "rollout_rates";
    type Output = Vec<Score>;

    fn shape(call: &mut Call) -> Shape {
        call.names_fields_of("rows", &["by", "outcome"]);
        call.result()
    }

    async fn run(self, _: Arc<Run>) -> Result<Vec<Score>> {
        in_background(move || self.scores()).await
    }
}

impl RolloutRates {
    fn scores(&self) -> Result<Vec<Score>> {
        let outcome = self.outcome.as_deref().unwrap_or("outcome");
        check_results(&self.rows, &self.by, outcome)?;
        rollouts::scores(&self.rows, &self.by, outcome, confidence(self.confidence)?)
    }
}

pub fn confidence(given: Option<f64>) -> Result<f64, WrongInput> {
    let confidence = Some(given.unwrap_or(CONFIDENCE)).filter(|share| *share > 0.0 && *share < 1.0);
    confidence.ok_or_else(|| WrongInput::new("confidence", "`confidence` must be a share", "give one such as 0.95"))
}

/// A rollout that comes twice in a group shows that the group mixes agents or settings, whose rows are no rollouts of each other.
pub fn check_results(rows: &[Json], by: &[String], outcome: &str) -> Result<(), WrongInput> {
    fields::check(rows, "by", by)?;
    fields::check(rows, "outcome", &[outcome.to_owned()])?;
    fields::check(rows, "rows", &["case".to_owned()])?;
    let mut seen = HashSet::new();
    for row in rows.iter().filter(|row| !row["rollout"].is_null()) {
        let group: Vec<_> = by.iter().map(|name| field(row, name).ok()).collect();
        if !seen.insert((group, &row["case"], &row["rollout"])) {
            let message = format!("a group has rollout {} of `{}` twice", row["rollout"], plain(&row["case"]));
            return Err(WrongInput::new("by", message, "add the field that tells those rows apart"));
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::steps::tables::given;

    #[test]
    fn a_group_that_mixes_settings_or_names_no_field_is_a_mistake() {
        let rows = ["x", "y"]
            .map(|setting| json!({ "case": "c", "agent": "a", "setting": setting, "rollout": 1, "outcome": "pass" }));
        let scores = |by: &[&str]| given::<RolloutRates>(json!({ "rows": rows, "by": by })).scores();
        assert_eq!(scores(&["agent", "setting"]).unwrap()[1].name, "a · y");
        assert!(scores(&["agent"]).err().unwrap().to_string().starts_with("a group has rollout 1 of `c` twice"));
        assert!(scores(&["agnt"]).err().unwrap().to_string().contains("did you mean `agent`?"));
    }
}
