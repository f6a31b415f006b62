use std::sync::Arc;

use anyhow::Result;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::source::{Table, as_fatal};
use crate::steps::{Run, Step};
use crate::template::{self, Scope};

/// Renders a prompt, which is a minijinja file in `prompts/`. A file of the same name in your library replaces the
/// shipped one.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Prompt {
    /// Without `.j2`.
    name: String,
    /// The names that it sees.
    #[serde(default)]
    values: Table,
}

impl Step for Prompt {
    const NAME: &str = "prompt";
    type Output = String;

    async fn run(self, run: Arc<Run>) -> Result<String> {
        render(&run, &self.name, &self.values)
    }
}

/// A broken prompt would break for every item, so it ends the run.
pub(super) fn render(run: &Run, name: &str, values: &impl serde::Serialize) -> Result<String> {
    let prompt = run.catalog().prompt(name)?;
    run.pin_files()?;
    let text = prompt.text(&Scope::default().with_all(template::value(values)));
    Ok(text.map_err(|mistake| as_fatal(mistake.into()))?.trim().to_owned())
}
