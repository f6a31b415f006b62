//! Talks to a resident runner: a process in the sandbox that rebuilds only what an edit needs and runs one test
//! or class at a time. `docs/toolchains.md` gives the protocol.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use globset::GlobSet;
use serde::Deserialize;

use super::environment::Environment;
use super::failures::Reported;
use super::outcome::{Breakdown, Outcome, Results};
use super::worker::Worker;
use super::{last_lines, trace};
use crate::sandbox::{Captured, Event, Process};
use crate::store::Tree;

/// The runner enforces a test's limit itself; this much later we give up on the runner.
const PATIENCE: Duration = Duration::from_secs(90);
const LONGEST_ANSWER: usize = 64 << 20;

pub struct Session {
    process: Box<dyn Process>,
    /// The tree that it has built, and the same with the build's output.
    built: Option<(String, Tree)>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Answer {
    breakdown: Option<Breakdown>,
    /// The edit is of a kind that only the build tool can build.
    unsupported: bool,
    passed: BTreeSet<String>,
    failures: Vec<Reported>,
    seconds: f64,
    log: String,
}

impl Session {
    pub async fn end(mut self) -> Result<()> {
        self.process.kill().await
    }

    /// The answer, or how the runner itself broke down.
    async fn ask(&mut self, request: &str, time: Duration) -> Result<Result<Answer, Answer>> {
        let (mut line, mut errors) = (Vec::new(), Captured::default());
        let exchange = async {
            // If the runner is gone, reading says how it ended.
            let _ = self.process.write(format!("{request}\n").as_bytes()).await;
            while !line.ends_with(b"\n") {
                match self.process.next().await? {
                    Event::Stdout(_) if line.len() > LONGEST_ANSWER => return Ok(Some(Breakdown::OutputFlood)),
                    Event::Stdout(bytes) => line.extend(bytes),
                    Event::Stderr(bytes) => errors.push(&bytes),
                    Event::Ended(ending) => return Ok(Breakdown::of(ending).or(Some(Breakdown::Crash))),
                }
            }
            anyhow::Ok(None)
        };
        let breakdown = tokio::time::timeout(time, exchange).await.unwrap_or(Ok(Some(Breakdown::Timeout)))?;
        if breakdown.is_some() {
            return Ok(Err(Answer {
                breakdown,
                log: String::from_utf8_lossy(&errors.into_bytes()).into(),
                ..Answer::default()
            }));
        }
        let unreadable = || format!("the resident runner answered{}", last_lines(&String::from_utf8_lossy(&line), 3));
        Ok(Ok(serde_json::from_slice(&line).with_context(unreadable)?))
    }
}

pub enum Build {
    Done,
    Failed(Outcome),
    Unsupported,
}

impl Environment {
    pub(super) async fn build_resident(&self, worker: &mut Worker, tree: &Tree) -> Result<Build> {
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
    pub(super) async fn test_resident(
        &self,
        worker: &mut Worker,
        test: &str,
        limit: Duration,
        fresh: bool,
    ) -> Result<Outcome> {
        let started = Instant::now();
        let (mode, output) = (if fresh { "fresh" } else { "warm" }, self.machine.limits.output_mb << 20);
        let request = format!("test\t{mode}\t{}\t{output}\t{test}", limit.as_millis());
        let answer = match worker.session.as_mut().context("nothing was built")?.ask(&request, limit + PATIENCE).await?
        {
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
            results: [(test.to_owned(), results)].into(),
            log: answer.log,
            seconds: started.elapsed().as_secs_f64(),
            trace: trace::collect(worker)?,
        })
    }
}
