use std::sync::Arc;

use anyhow::{Context, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::steps::handles::SuiteHandle;
use crate::steps::{Run, Step};

/// Picks an existing test whose file an agent can overwrite with a new test of some function, so that the build needs
/// no change. It prefers a test that reaches the function, and then the one that reaches the most functions of the same
/// source file.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct FindSlot {
    /// The result of `baseline`.
    suite: SuiteHandle,
    path: String,
    /// A line of the function.
    line: usize,
}

#[derive(Serialize, JsonSchema)]
pub struct Slot {
    tests: Vec<String>,
    files: Vec<String>,
    /// The project's own command for it.
    replay: Vec<String>,
    /// The tests that the baseline did not trust.
    set_aside: Vec<String>,
}

impl Step for FindSlot {
    const NAME: &str = "slot";
    type Output = Slot;

    async fn run(self, run: Arc<Run>) -> Result<Slot> {
        let suite = run.suite(&self.suite)?;
        let (environment, mut ranked) = (&suite.environment, Vec::new());
        for test in &suite.measurement.tests {
            let in_file =
                suite.context(&test.name)?.iter().map(|id| &suite.functions[*id]).filter(|it| it.path == self.path);
            let reaches = in_file.clone().any(|it| (it.function.line..=it.function.last_line).contains(&self.line));
            ranked.push((!reaches, std::cmp::Reverse(in_file.count()), &test.name));
        }
        ranked.sort();
        let with_files = ranked
            .into_iter()
            .map(|(.., test)| (test, environment.files_of_test(run.store(), &environment.tree, test)));
        let (test, files) = { with_files }
            .find(|(_, files)| !files.as_ref().is_ok_and(Vec::is_empty))
            .context("no test's file can be found")?;
        let (tests, set_aside) =
            (vec![test.clone()], suite.measurement.set_aside.iter().map(|it| it.test.clone()).collect());
        Ok(Slot { replay: environment.test_command(&tests, true)?, files: files?, tests, set_aside })
    }
}
