use std::sync::Arc;

use anyhow::Result;
use schemars::JsonSchema;
use serde::Deserialize;

use super::inject::Bug;
use super::witness::shows;
use crate::steps::handles::{Named, SuiteHandle};
use crate::steps::projects::test::Tested;
use crate::steps::{Run, Step};
use crate::toolchain::outcome::Failure;

/// Lists the id and kind of each test failure that matches the bug type's `signal`, which says how such a bug should
/// fail.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Signalled {
    /// The result of `baseline`.
    suite: SuiteHandle,
    /// The result of `inject`.
    bug: Bug,
    /// An entry of the result of `load`.
    bug_type: Named,
    /// Results of `test` on the bug's tree.
    runs: Vec<Tested>,
}

impl Step for Signalled {
    const NAME: &str = "signalled";
    type Output = Vec<String>;

    async fn run(self, run: Arc<Run>) -> Result<Vec<String>> {
        let (suite, bug_type) = (run.suite(&self.suite)?, run.catalog().bug_type(&self.bug_type.name)?);
        let signal = bug_type.languages.get(&suite.environment.toolchain.language.name);
        let failures = self.runs.iter().flat_map(|tested| tested.failed.values().flatten());
        Ok(failures.filter(|failure| shows(signal, failure, &self.bug)).map(Failure::identity).collect())
    }
}
