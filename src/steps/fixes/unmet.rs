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
}

impl Step for Unmet {
    const NAME: &str = "unmet";
    type Output = Shortfall;

    async fn run(self, run: Arc<Run>) -> Result<Shortfall> {
        let (contract, tally): (Contract, Tally) =
            (run.store().get_json(&self.required.id)?, run.store().get_json(&self.run.tally)?);
        let unmet = contract.required.into_iter().filter(|it| tally.passes.get(it) != Some(&tally.runs));
        let (failed, unseen) = unmet.partition(|it| tally.passes.contains_key(it));
        Ok(Shortfall { failed, unseen })
    }
}
