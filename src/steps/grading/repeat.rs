use std::sync::Arc;

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::seal::exam::Exam;
use crate::steps::handles::EnvironmentHandle;
use crate::steps::projects::test::keep_log;
use crate::steps::{Run, Step};
use crate::store::{LogId, TreeId};
use crate::toolchain::outcome::Failure;

/// Runs a case's tests several times on each of some trees, and says whether they always fail as expected.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Repeat {
    /// The result of `prepare`.
    environment: EnvironmentHandle,
    trial: Exam,
    expected: Vec<Expected>,
    times: usize,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Expected {
    tree: TreeId,
    /// Those of a `replay`. With none, the tests must pass.
    identities: Vec<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Repeated {
    steady: bool,
    /// The id of the output of the run that differed.
    log: Option<LogId>,
    /// Why that run broke down, or else the id and kind of each of its failures.
    instead: Option<String>,
}

impl Step for Repeat {
    const NAME: &str = "repeat";
    const VERSION: Option<u32> = Some(3);
    const RETRIED: bool = true;
    type Output = Repeated;

    async fn run(self, run: Arc<Run>) -> Result<Repeated> {
        let environment = run.environment(&self.environment)?;
        run.workshop().sandboxes.allow_untrusted(environment.machine.sandbox.kind())?;
        let expected = self.expected.into_iter().map(|it| Ok((run.tree(&it.tree)?, it.identities)));
        let expected: Vec<_> = expected.collect::<Result<_>>()?;
        let differing = environment.deviation(run.workshop(), &self.trial, &expected, self.times).await?;
        let Some(outcome) = differing else { return Ok(Repeated { steady: true, log: None, instead: None }) };
        let failures: Vec<String> = outcome.failures().map(Failure::identity).collect();
        let instead = match outcome.breakdown {
            Some(breakdown) => crate::source::plain(&serde_json::to_value(breakdown)?),
            None if failures.is_empty() => "no failure".into(),
            None => failures.join(", "),
        };
        Ok(Repeated { steady: false, log: Some(keep_log(&run, &outcome.log)?), instead: Some(instead) })
    }
}
