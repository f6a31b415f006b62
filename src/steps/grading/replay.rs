use std::sync::Arc;

use anyhow::{Result, ensure};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::seal::exam::{Exam, Watch};
use crate::steps::analysis::signal::Stacked;
use crate::steps::handles::EnvironmentHandle;
use crate::steps::projects::test::keep_log;
use crate::steps::{Run, Step};
use crate::store::{LogId, TreeId};
use crate::text::{last_lines, without_colours};
use crate::toolchain::outcome::{Breakdown, Failure};

const MOST_ERRORS: usize = 20;

/// Runs a case's own command on a tree, in a new workspace.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Replay {
    /// The result of `prepare`.
    environment: EnvironmentHandle,
    tree: TreeId,
    trial: Exam,
    /// Source files that the tests must not be able to read, as text or as built.
    #[serde(default)]
    hide: Vec<String>,
    /// For `reached`.
    watch: Option<Watch>,
}

#[derive(Serialize, JsonSchema)]
pub struct Replayed {
    /// Whether it built and every test passed.
    passed: bool,
    /// Why the run has no results to trust, or none.
    breakdown: Option<Breakdown>,
    failures: Vec<Stacked>,
    /// The id and kind of every failure.
    identities: Vec<String>,
    /// The compiler's first errors, or else the last lines of a build that failed.
    build_errors: Vec<String>,
    /// Whether one of the watched functions ran.
    reached: bool,
    /// With `hide`: whether the tests have code that gets around it.
    evades: bool,
    /// That code, and its file.
    evasion: Option<String>,
    /// With `hide`: whether the tests start a program that may need those files.
    may_need_hidden: bool,
    seconds: f64,
    /// The id of the output.
    log: LogId,
}

impl Step for Replay {
    const NAME: &str = "replay";
    const VERSION: Option<u32> = Some(3);
    const RETRIED: bool = true;
    type Output = Replayed;

    async fn depends_on(&self, run: &Run) -> Result<String> {
        run.language_digest(&self.environment)
    }

    async fn run(self, run: Arc<Run>) -> Result<Replayed> {
        let (environment, tree) = (run.environment(&self.environment)?, run.tree(&self.tree)?);
        run.workshop().sandboxes.allow_untrusted(environment.machine.sandbox.kind())?;
        let evasion = if self.hide.is_empty() { None } else { environment.evasion(run.store(), &tree)? };
        let may_need_hidden = !self.hide.is_empty() && environment.may_need_hidden(run.store(), &tree)?;
        let (tree, probes) = match &self.watch {
            Some(watch) => environment.watched(run.store(), &tree, watch)?,
            None => (tree, Vec::new()),
        };
        let outcome = environment.try_out(run.workshop(), &self.trial, &tree, &self.hide).await?;
        if let Some(watch) = self.watch.as_ref().filter(|_| outcome.breakdown == Some(Breakdown::BuildError)) {
            let (base, _) = environment.watched(run.store(), &run.tree(&watch.of)?, watch)?;
            let control = environment.try_out(run.workshop(), &self.trial, &base, &[]).await?;
            let builds = control.breakdown != Some(Breakdown::BuildError);
            ensure!(builds, "the project does not build once it is traced{}", last_lines(&control.log, 10));
        }

        let mut errors: Vec<&str> = environment.build_errors(&outcome.log).iter().map(|(_, error)| *error).collect();
        errors.truncate(MOST_ERRORS);
        if errors.is_empty() && outcome.breakdown == Some(Breakdown::BuildError) {
            errors = outcome.log.lines().rev().take(MOST_ERRORS).collect();
            errors.reverse();
        }
        Ok(Replayed {
            passed: outcome.is_pass(),
            breakdown: outcome.breakdown,
            failures: outcome.failures().map(|it| Stacked { failure: it.clone(), frames: it.frames.clone() }).collect(),
            identities: outcome.failures().map(Failure::identity).collect(),
            build_errors: errors.iter().map(|error| without_colours(error).chars().take(500).collect()).collect(),
            reached: outcome.trace.iter().any(|id| probes.contains(id)),
            evades: evasion.is_some(),
            evasion,
            may_need_hidden,
            seconds: outcome.seconds.round(),
            log: keep_log(&run, &outcome.log)?,
        })
    }
}
