//! A child process in its own group, watched for memory and process count. There may be no cgroup to do it.

use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use async_trait::async_trait;
use rustix::process::{Pid, Signal, kill_process_group};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::{Child, ChildStderr, ChildStdin, ChildStdout};
use tokio::time::{Instant, sleep_until};

use super::reaper::Reaper;
use super::usage::{WATCH_EVERY, usage};
use super::{Ending, Event, Layout, Process};

/// How long to wait for output from a process that has left its group.
const DRAIN_FOR: Duration = Duration::from_secs(2);

pub struct LocalProcess {
    child: Child,
    group: u32,
    stdin: Option<ChildStdin>,
    stdout: Option<ChildStdout>,
    stderr: Option<ChildStderr>,
    layout: Arc<Layout>,
    reaper: Arc<Reaper>,
    ending: Option<Ending>,
    /// The next look at the limits or, once it has ended, the end of draining.
    alarm: Instant,
}

impl LocalProcess {
    pub fn spawn(
        command: &mut tokio::process::Command,
        interactive: bool,
        layout: Arc<Layout>,
        reaper: Arc<Reaper>,
    ) -> std::io::Result<LocalProcess> {
        let input = if interactive { Stdio::piped() } else { Stdio::null() };
        let mut child = command.process_group(0).stdin(input).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
        let group = child.id().expect("a child that was not waited for has an id");
        reaper.set_live(group, true);
        let (stdin, stdout, stderr) = (child.stdin.take(), child.stdout.take(), child.stderr.take());
        Ok(LocalProcess {
            child,
            group,
            stdin,
            stdout,
            stderr,
            layout,
            reaper,
            ending: None,
            alarm: Instant::now() + WATCH_EVERY,
        })
    }

    fn end(&mut self, ending: Ending) {
        if self.ending.is_none() {
            if let Some(group) = Pid::from_raw(self.group as i32) {
                let _ = kill_process_group(group, Signal::KILL);
            }
            self.reaper.set_live(self.group, false);
            (self.ending, self.alarm) = (Some(ending), Instant::now() + DRAIN_FOR);
        }
    }

    fn enforce_limits(&mut self) {
        self.alarm = Instant::now() + WATCH_EVERY;
        let (bytes, tasks) = usage(self.group);
        // Too many processes often take too much memory as well, and are then the cause.
        if tasks > self.layout.processes {
            self.end(Ending::Processes);
        } else if bytes > self.layout.memory_bytes {
            self.end(Ending::Memory);
        }
    }
}

/// The next bytes of a pipe, or none at its end.
async fn read(pipe: &mut Option<impl AsyncRead + Unpin>) -> Option<Vec<u8>> {
    let mut bytes = Vec::with_capacity(32 << 10);
    let count = pipe.as_mut()?.read_buf(&mut bytes).await.unwrap_or(0);
    if count == 0 {
        *pipe = None;
    }
    (count > 0).then_some(bytes)
}

#[async_trait]
impl Process for LocalProcess {
    async fn next(&mut self) -> Result<Event> {
        loop {
            if let (Some(ending), None, None) = (self.ending, &self.stdout, &self.stderr) {
                self.child.wait().await?;
                return Ok(Event::Ended(ending));
            }
            tokio::select! {
                bytes = read(&mut self.stdout), if self.stdout.is_some() => if let Some(bytes) = bytes {
                    return Ok(Event::Stdout(bytes));
                },
                bytes = read(&mut self.stderr), if self.stderr.is_some() => if let Some(bytes) = bytes {
                    return Ok(Event::Stderr(bytes));
                },
                status = self.child.wait(), if self.ending.is_none() => {
                    let status = status?;
                    self.end(Ending::Exit(status.code().unwrap_or(128 + status.signal().unwrap_or(0))));
                }
                () = sleep_until(self.alarm) => match self.ending {
                    Some(_) => (self.stdout, self.stderr) = (None, None),
                    None => self.enforce_limits(),
                },
            }
        }
    }

    async fn write(&mut self, bytes: &[u8]) -> Result<()> {
        Ok(self.stdin.as_mut().context("the command takes no input")?.write_all(bytes).await?)
    }

    async fn kill(&mut self) -> Result<()> {
        self.end(Ending::Timeout);
        // The pipes close when the last process that held them is gone.
        while !matches!(self.next().await?, Event::Ended(_)) {}
        Ok(())
    }
}

impl Drop for LocalProcess {
    fn drop(&mut self) {
        self.end(Ending::Timeout);
    }
}
