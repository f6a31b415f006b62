use std::sync::Arc;

use anyhow::Result;
use schemars::JsonSchema;
use serde::Deserialize;

use super::stored::Stored;
use crate::plan::fields::{Call, Shape};
use crate::source::Json;
use crate::steps::{Run, Step};

/// Gives all of a task, as a line of `tasks.jsonl` has it. That includes its fix.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ReadTask {
    task: Stored,
}

impl Step for ReadTask {
    const NAME: &str = "task";
    type Output = Json;

    fn shape(_: &mut Call) -> Shape {
        Shape::of::<crate::task::Task>()
    }

    async fn run(self, run: Arc<Run>) -> Result<Json> {
        Ok(serde_json::to_value(self.task.load(&run)?)?)
    }
}
