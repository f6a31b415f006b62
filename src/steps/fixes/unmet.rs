use std::sync::Arc;

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::task_tests::TaskTested;
use crate::steps::handles::ListsHandle;
use crate::steps::{Run, Step};
use crate::task::contract::{Contract, Tally};

/// Says which of the required tests a run did not pass. A test that was skipped or not reported never passes.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Unmet {
    /// The result of `sift`.
    required: ListsHandle,
    /// A result of `task_tests`.
    run: TaskTested,
}

#[derive(Serialize, JsonSchema)]
pub struct Shortfall {
    failed: Vec<String>,
    unseen: Vec<String>,
    /// The share of the fail-to-pass tests that passed, times that of the pass-to-pass tests. 0 if the run broke down.
    reward: f64,
}

impl Step for Unmet {
    const NAME: &str = "unmet";
    type Output = Shortfall;

    async fn run(self, run: Arc<Run>) -> Result<Shortfall> {
        let (contract, tally): (Contract, Tally) =
            (run.store().get_json(&self.required.id)?, run.store().get_json(&self.run.tally)?);
        let (failed, unseen) = contract.unmet(&tally);
        let unmet = failed.iter().chain(&unseen).cloned().collect();
        let reward = if self.run.breakdown.is_some() { 0.0 } else { tally.reward.unwrap_or(contract.reward(&unmet)) };
        Ok(Shortfall { failed, unseen, reward })
    }
}
