//! Runs a command to its end within limits, and keeps the head and tail of what it printed.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use anyhow::Result;

use super::{Command, Ending, Event, Room};

/// Of each stream; together they keep 16 MiB.
const KEPT_AT_EACH_END: usize = 4 << 20;

#[derive(Clone, Copy)]
pub struct Bounds {
    pub time: Duration,
    pub output_bytes: u64,
}

impl Bounds {
    pub fn seconds(seconds: u64) -> Bounds {
        Bounds { time: Duration::from_secs(seconds), output_bytes: u64::MAX }
    }
}

pub struct Output {
    pub ending: Ending,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
    pub elapsed: Duration,
}

impl Output {
    pub fn succeeded(&self) -> bool {
        self.ending == Ending::Exit(0)
    }

    /// Whether a signal ended it that may have come from outside.
    pub fn was_killed(&self) -> bool {
        self.ending.is_kill()
    }

    pub fn log(&self) -> String {
        [String::from_utf8_lossy(&self.stdout), String::from_utf8_lossy(&self.stderr)].concat()
    }
}

pub struct Captured {
    at_each_end: usize,
    head: Vec<u8>,
    tail: VecDeque<u8>,
    total: u64,
}

impl Default for Captured {
    fn default() -> Self {
        Captured::keeping(KEPT_AT_EACH_END)
    }
}

impl Captured {
    pub fn keeping(at_each_end: usize) -> Captured {
        Captured { at_each_end, head: Vec::new(), tail: VecDeque::new(), total: 0 }
    }

    pub fn push(&mut self, bytes: &[u8]) {
        self.total += bytes.len() as u64;
        let (head, tail) = bytes.split_at(bytes.len().min(self.at_each_end - self.head.len()));
        let tail = &tail[tail.len().saturating_sub(self.at_each_end)..];
        self.head.extend(head);
        self.tail.drain(..(self.tail.len() + tail.len()).saturating_sub(self.at_each_end));
        self.tail.extend(tail);
    }

    /// Whether it is one line with this ending.
    pub fn is_only(&self, ending: &str) -> bool {
        let text = self.head.trim_ascii_end();
        text.ends_with(ending.as_bytes()) && !text.contains(&b'\n')
    }

    pub fn into_bytes(mut self) -> Vec<u8> {
        let dropped = self.total - (self.head.len() + self.tail.len()) as u64;
        if dropped > 0 {
            self.head.extend(format!("\n[{dropped} bytes left out]\n").bytes());
        }
        self.head.extend(self.tail);
        self.head
    }
}

pub async fn run(room: &dyn Room, command: &Command, bounds: Bounds) -> Result<Output> {
    tracing::debug!("running {:?}", command.arguments);
    let started = Instant::now();
    let mut process = room.start(command).await?;
    let (mut stdout, mut stderr) = (Captured::default(), Captured::default());
    let read = async {
        while stdout.total + stderr.total <= bounds.output_bytes {
            match process.next().await? {
                Event::Stdout(bytes) => stdout.push(&bytes),
                Event::Stderr(bytes) => stderr.push(&bytes),
                Event::Ended(ending) => return anyhow::Ok(ending),
            }
        }
        Ok(Ending::Output)
    };
    let ending = tokio::time::timeout(bounds.time, read).await.unwrap_or(Ok(Ending::Timeout))?;
    if matches!(ending, Ending::Timeout | Ending::Output) {
        process.kill().await?;
    }
    Ok(Output { ending, stdout: stdout.into_bytes(), stderr: stderr.into_bytes(), elapsed: started.elapsed() })
}
