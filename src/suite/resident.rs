//! Talks to a resident runner: a process in the sandbox that rebuilds only what an edit needs and runs one test
//! or class at a time. `docs/speed.md` gives the protocol.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use globset::GlobSet;

use super::trace;
use crate::store::Tree;
use crate::text::last_lines;
use crate::toolchain::outcome::{Breakdown, Outcome, Results};
use crate::workshop::environment::Environment;
use crate::workshop::session::{Answer, Session};
use crate::workshop::worker::Worker;

/// The runner enforces a test's limit itself; this much later we give up on the runner.
const PATIENCE: Duration = Duration::from_secs(90);

pub enum Build {
    Done,
    Failed(Outcome),
    Unsupported,
}

impl Environment {
    pub async fn build_resident(&self, worker: &mut Worker, tree: &Tree) -> Result<Build> {
        let (start, commands) =
            self.resident.as_ref().zip(self.toolchain.resident.as_ref()).context("there is no resident runner")?;
        if let Some((_, whole)) =
            worker.session.as_ref().and_then(|it| it.built.clone()).filter(|(id, _)| *id == tree.id)
        {
            worker.reset(&whole, &commands.keep)?;
            return Ok(Build::Done);
        }
        let changes = tree.changes_since(&worker.store, &self.tree)?;
        let paths: Vec<String> = changes.iter().map(|(path, _)| path.clone()).collect();
        if paths.iter().any(|path| path.contains(['\t', '\n', '\r'])) {
            return Ok(Build::Unsupported);
        }
        let whole = start.built.with(&worker.store, changes)?;
        let mut session = match worker.session.take() {
            Some(session) => {
                worker.reset(&whole, &commands.keep)?;
                session
            }
            None => {
                worker.reset(&whole, &GlobSet::empty())?;
                let mut command = worker.command_of(&commands.start)?;
                command.interactive = true;
                trace::ask_for(worker, &mut command);
                Session { process: worker.start(&command).await?, built: None }
            }
        };
        let request = std::iter::once("build").chain(paths.iter().map(String::as_str)).collect::<Vec<_>>().join("\t");
        let answer = match session.ask(&request, Duration::from_secs(self.machine.limits.setup_seconds)).await? {
            Ok(answer) => answer,
            Err(answer) => bail!("the resident runner died while building{}", last_lines(&answer.log, 10)),
        };
        session.built = (answer.breakdown.is_none() && !answer.unsupported).then(|| (tree.id.clone(), whole));
        worker.session = Some(session);
        Ok(match answer {
            Answer { unsupported: true, .. } => Build::Unsupported,
            Answer { breakdown: None, .. } => Build::Done,
            Answer { breakdown, log, .. } => Build::Failed(Outcome { breakdown, log, ..Outcome::default() }),
        })
    }

    /// Runs one test or class on the tree that was just built. With `fresh`, in a process of its own.
    pub async fn test_resident(
        &self,
        worker: &mut Worker,
        test: &str,
        limit: Duration,
        fresh: bool,
    ) -> Result<Outcome> {
        let (mode, output) = (if fresh { "fresh" } else { "warm" }, self.machine.limits.output_mb << 20);
        let request = format!("test\t{mode}\t{}\t{output}\t{test}", limit.as_millis());
        self.ask_resident(worker, &request, test, limit).await
    }

    /// Runs tests and classes in one process, if the runner `runs_lists`. Their results are under the empty name.
    pub async fn test_list_resident(
        &self,
        worker: &mut Worker,
        tests: &[String],
        limit: Duration,
        stop_at_failure: bool,
    ) -> Result<Outcome> {
        let (until, output) = (if stop_at_failure { "first" } else { "all" }, self.machine.limits.output_mb << 20);
        let request = format!("some\t{until}\t{}\t{output}\t{}", limit.as_millis(), tests.join("\t"));
        self.ask_resident(worker, &request, "", limit).await
    }

    async fn ask_resident(&self, worker: &mut Worker, request: &str, name: &str, limit: Duration) -> Result<Outcome> {
        let started = Instant::now();
        let answer = match worker.session.as_mut().context("nothing was built")?.ask(request, limit + PATIENCE).await? {
            Ok(answer) => answer,
            Err(answer) => {
                worker.end_session().await?;
                answer
            }
        };
        let failures =
            answer.failures.into_iter().map(|it| self.toolchain.failures.read(it, &worker.own_folders())).collect();
        let mut results = Results { passed: answer.passed, failures, seconds: answer.seconds };
        results.settle();
        Ok(Outcome {
            breakdown: answer.breakdown.or(results.is_empty().then_some(Breakdown::Missing)),
            results: [(name.to_owned(), results)].into(),
            log: answer.log,
            seconds: started.elapsed().as_secs_f64(),
            ..trace::collect(worker)?
        })
    }
}
