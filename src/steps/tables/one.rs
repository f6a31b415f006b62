use std::sync::Arc;

use anyhow::Result;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::fault::bad_input;
use crate::plan::fields::{Call, Shape};
use crate::source::Json;
use crate::steps::{Run, Step};
use crate::text::suggest;

/// Gives the first row that has an id. An id that none has is bad input.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct One {
    rows: Vec<Json>,
    id: String,
}

impl Step for One {
    const NAME: &str = "one";
    type Output = Json;

    fn shape(call: &mut Call) -> Shape {
        call.input("rows").item()
    }

    async fn run(self, _: Arc<Run>) -> Result<Json> {
        let ids = self.rows.iter().filter_map(|row| row["id"].as_str());
        let unknown = || bad_input(format!("nothing has the id `{}`", self.id), suggest(&self.id, ids));
        self.rows.iter().find(|row| row["id"] == self.id).cloned().ok_or_else(unknown)
    }
}
