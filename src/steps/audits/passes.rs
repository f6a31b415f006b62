use std::sync::Arc;

use anyhow::Result;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::steps::fixes::task_tests::TaskTested;
use crate::steps::{Run, Step};
use crate::task::contract::Tally;

/// Lists the tests that passed in every run of one result of `task_tests`, and in no run of another.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Passes {
    run: TaskTested,
    except: Option<TaskTested>,
}

impl Step for Passes {
    const NAME: &str = "passes";
    type Output = Vec<String>;

    async fn run(self, run: Arc<Run>) -> Result<Vec<String>> {
        let tally: Tally = run.store().get_json(&self.run.tally)?;
        let other: Tally = self.except.map(|it| run.store().get_json(&it.tally)).transpose()?.unwrap_or_default();
        let is_listed = |(test, passes): &(String, usize)| {
            *passes == tally.runs && other.passes.get(test).is_none_or(|it| *it == 0)
        };
        Ok(tally.passes.clone().into_iter().filter(is_listed).map(|(test, _)| test).collect())
    }
}
