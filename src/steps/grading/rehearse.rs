use std::sync::Arc;

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::seal::exam::{Exam, Expectation};
use crate::steps::handles::EnvironmentHandle;
use crate::steps::projects::test::keep_log;
use crate::steps::{Run, Step};
use crate::store::{LogId, TreeId};

/// Runs a case's tests on some trees with the fast runner, all in one new workspace. It can show that they go as
/// expected, and never that they do not.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Rehearse {
    /// The result of `prepare`.
    environment: EnvironmentHandle,
    trial: Exam,
    #[schemars(length(min = 1))]
    runs: Vec<Rehearsal>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Rehearsal {
    tree: TreeId,
    /// Those of a `replay`. With an empty list the tests must pass, and with none they must fail in any way.
    identities: Option<Vec<String>>,
    #[schemars(range(min = 1))]
    times: usize,
}

#[derive(Serialize, JsonSchema)]
pub struct Rehearsed {
    /// False also where there is no fast runner.
    holds: bool,
    /// If it holds, the id of the last output on each tree.
    logs: Vec<LogId>,
}

impl Step for Rehearse {
    const NAME: &str = "rehearse";
    const VERSION: Option<u32> = Some(2);
    type Output = Rehearsed;

    async fn run(self, run: Arc<Run>) -> Result<Rehearsed> {
        let environment = run.environment(&self.environment)?;
        run.workshop().sandboxes.allow_untrusted(environment.machine.sandbox.kind())?;
        let mut expected = Vec::new();
        for Rehearsal { tree, identities, times } in self.runs {
            expected.push(Expectation { tree: run.tree(&tree)?, identities, times });
        }
        let logs = environment.rehearse(run.workshop(), &self.trial, &expected).await;
        let kept = logs.iter().flatten().map(|log| keep_log(&run, log));
        Ok(Rehearsed { holds: logs.is_some(), logs: kept.collect::<Result<_>>()? })
    }
}
