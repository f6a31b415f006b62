//! The line to a resident runner. `docs/speed.md` gives the protocol.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::{Context, Result};
use serde::Deserialize;

use crate::sandbox::{Captured, Event, Process};
use crate::store::{Tree, TreeId};
use crate::text::last_lines;
use crate::toolchain::failures::Reported;
use crate::toolchain::outcome::Breakdown;

const LONGEST_ANSWER: usize = 64 << 20;

pub struct Session {
    pub process: Box<dyn Process>,
    /// The tree that it has built, and the same with the build's output.
    pub built: Option<(TreeId, Tree)>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Answer {
    pub breakdown: Option<Breakdown>,
    /// The edit is of a kind that only the build tool can build.
    pub unsupported: bool,
    pub passed: BTreeSet<String>,
    pub failures: Vec<Reported>,
    pub seconds: f64,
    pub log: String,
}

impl Session {
    pub async fn end(mut self) -> Result<()> {
        self.process.kill().await
    }

    /// The answer, or how the runner itself broke down.
    pub async fn ask(&mut self, request: &str, time: Duration) -> Result<Result<Answer, Answer>> {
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
