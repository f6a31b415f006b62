//! Where commands run: Docker, Apptainer, bubblewrap or the host, behind one trait.
//!
//! A room is a long-lived place with a few folders in it. It runs one command at a time, from an empty
//! environment, and nothing that a command started outlives it.

mod apptainer;
mod capture;
mod choice;
mod docker;
mod docker_client;
pub mod host_tools;
mod local;
mod process;
mod reaper;
mod usage;

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;

use anyhow::Result;
use async_trait::async_trait;
use serde::{Deserialize, Serialize};

pub use capture::{Bounds, Captured, Output, run};
pub use choice::Sandboxes;

/// Where every sandbox but the host puts a room's folders.
pub const MOUNT_ROOT: &str = "/pipeline";

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Docker,
    Apptainer,
    Bubblewrap,
    Host,
}

impl Kind {
    /// Whether its tools are those of an image, and not this machine's.
    pub fn has_images(self) -> bool {
        matches!(self, Kind::Docker | Kind::Apptainer)
    }
}

/// How an image asks to be run. A room follows none of it unless it is told to.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct StartUp {
    pub entrypoint: Vec<String>,
    /// Empty for root.
    pub user: String,
    pub working_dir: String,
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

#[async_trait]
pub trait Sandbox: Send + Sync {
    fn kind(&self) -> Kind;
    /// The id of the image that rooms start from; none if it has no images.
    fn image_id(&self) -> Option<&str>;
    fn start_up(&self) -> StartUp {
        StartUp::default()
    }
    /// A mount's path as commands see it.
    fn path_of(&self, mount: &Mount) -> String {
        format!("{MOUNT_ROOT}/{}", mount.name)
    }
    async fn open(&self, layout: Layout) -> Result<Box<dyn Room>>;
}

#[derive(Clone)]
pub struct Mount {
    pub name: &'static str,
    pub host: PathBuf,
    pub writable: bool,
}

pub struct Layout {
    pub mounts: Vec<Mount>,
    /// The host folder that is the room's `/tmp`.
    pub temporary: PathBuf,
    pub tools: host_tools::HostTools,
    pub network: bool,
    pub memory_bytes: u64,
    pub processes: u64,
    /// With an image: runs as root, and can write anywhere in its copy of the image. It keeps its own `/tmp`.
    pub as_image: bool,
}

#[derive(Debug, Clone)]
pub struct Command {
    pub arguments: Vec<String>,
    pub env: BTreeMap<String, String>,
    /// With an image, an empty one stands for the image's own.
    pub folder: String,
    /// Otherwise its input is closed.
    pub interactive: bool,
}

#[async_trait]
pub trait Room: Send + Sync {
    async fn start(&self, command: &Command) -> Result<Box<dyn Process>>;
    /// Only a container has other users than its own.
    async fn start_as(&self, user: &str, _: &Command) -> Result<Box<dyn Process>> {
        anyhow::bail!("only Docker can run a command as the user {user}")
    }
}

#[async_trait]
pub trait Process: Send {
    /// Must not be called again after `Event::Ended`.
    async fn next(&mut self) -> Result<Event>;
    async fn write(&mut self, bytes: &[u8]) -> Result<()>;
    /// Ends the command and all that it started.
    async fn kill(&mut self) -> Result<()>;
}

pub enum Event {
    Stdout(Vec<u8>),
    Stderr(Vec<u8>),
    Ended(Ending),
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Ending {
    /// A signal counts as 128 plus its number.
    Exit(i32),
    Timeout,
    Memory,
    Processes,
    Output,
}

impl Ending {
    /// By SIGKILL or SIGTERM. Docker cannot tell the first from a lack of memory.
    pub fn is_kill(self) -> bool {
        matches!(self, Ending::Exit(137 | 143) | Ending::Memory)
    }
}

impl fmt::Display for Ending {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Ending::Exit(code) => write!(f, "exited with code {code}"),
            Ending::Timeout => f.write_str("ran out of time"),
            Ending::Memory => f.write_str("ran out of memory"),
            Ending::Processes => f.write_str("started too many processes"),
            Ending::Output => f.write_str("printed too much"),
        }
    }
}
