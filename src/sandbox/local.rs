//! The two sandboxes that use this machine's own tools: bubblewrap, and the host, which isolates nothing.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use async_trait::async_trait;

use super::host_tools::{SYSTEM_FOLDERS, find_on_path};
use super::process::LocalProcess;
use super::reaper::Reaper;
use super::{Command, Kind, Layout, MOUNT_ROOT, Mount, Process, Room, Sandbox};

const ISOLATION: [&str; 9] =
    ["--unshare-all", "--die-with-parent", "--new-session", "--cap-drop", "ALL", "--dev", "/dev", "--proc", "/proc"];
/// Through a shell, a missing program exits with 127 in every sandbox.
const THROUGH_SHELL: [&str; 4] = ["/bin/sh", "-c", "exec \"$@\"", "sh"];

#[derive(Clone)]
pub struct Local {
    bubblewrap: Option<std::path::PathBuf>,
    reaper: Arc<Reaper>,
}

impl Local {
    pub fn host() -> Result<Local> {
        Ok(Local { bubblewrap: None, reaper: Arc::new(Reaper::start()?) })
    }

    pub async fn bubblewrap() -> Result<Local> {
        let program = find_on_path("bwrap").context("`bwrap` is not on the PATH")?;
        let mut trial = tokio::process::Command::new(&program);
        trial.args(ISOLATION).args(["--ro-bind", "/", "/", "/bin/sh", "-c", ":"]).env_clear();
        let mut output = trial.output().await?;
        // One trial that is killed from outside must not send a whole run to the host.
        if !output.status.success() {
            output = trial.output().await?;
        }
        if !output.status.success() {
            bail!("{}", String::from_utf8_lossy(&output.stderr).trim());
        }
        Ok(Local { bubblewrap: Some(program), ..Local::host()? })
    }
}

#[async_trait]
impl Sandbox for Local {
    fn kind(&self) -> Kind {
        if self.bubblewrap.is_some() { Kind::Bubblewrap } else { Kind::Host }
    }

    fn image_id(&self) -> Option<&str> {
        None
    }

    fn path_of(&self, mount: &Mount) -> String {
        match self.bubblewrap {
            Some(_) => format!("{MOUNT_ROOT}/{}", mount.name),
            None => mount.host.to_string_lossy().into_owned(),
        }
    }

    async fn open(&self, layout: Layout) -> Result<Box<dyn Room>> {
        Ok(Box::new(LocalRoom { sandbox: self.clone(), layout: Arc::new(layout) }))
    }
}

struct LocalRoom {
    sandbox: Local,
    layout: Arc<Layout>,
}

impl LocalRoom {
    fn in_bubblewrap(&self, program: &Path, command: &Command) -> tokio::process::Command {
        let mut process = tokio::process::Command::new(program);
        process.args(ISOLATION).arg("--bind").arg(&self.layout.temporary).arg("/tmp");
        let mut visible: Vec<std::path::PathBuf> =
            SYSTEM_FOLDERS.iter().map(Into::into).chain(self.layout.tools.folders.clone()).collect();
        if self.layout.network {
            process.arg("--share-net");
            visible.extend(Path::new("/etc/resolv.conf").canonicalize().ok().filter(|it| !it.starts_with("/etc")));
        }
        for folder in &visible {
            process.arg("--ro-bind-try").args([folder, folder]);
        }
        for folder in self.layout.tools.masked.iter().filter(|it| visible.iter().any(|outer| it.starts_with(outer))) {
            process.arg("--tmpfs").arg(folder);
        }
        for mount in &self.layout.mounts {
            process
                .arg(if mount.writable { "--bind" } else { "--ro-bind" })
                .arg(&mount.host)
                .arg(self.sandbox.path_of(mount));
        }
        process.args(["--chdir", &command.folder, "--"]).args(THROUGH_SHELL).args(&command.arguments).env_clear();
        process
    }

    fn on_host(&self, prefix: &[&str], command: &Command) -> tokio::process::Command {
        let mut arguments = prefix.iter().copied().chain(command.arguments.iter().map(String::as_str));
        let program = arguments.next().unwrap_or_default();
        // With a full path the standard library can use posix_spawn, which does not copy this process.
        let located = self.layout.tools.locate(program).filter(|_| !command.env.contains_key("PATH"));
        let mut process = tokio::process::Command::new(located.unwrap_or(program.into()));
        process.args(arguments).current_dir(&command.folder).env_clear().env("TMPDIR", &self.layout.temporary);
        process
    }

    fn spawn(&self, mut process: tokio::process::Command, command: &Command) -> std::io::Result<LocalProcess> {
        process.envs(self.layout.tools.env()).envs(&command.env);
        LocalProcess::spawn(&mut process, command.interactive, self.layout.clone(), self.sandbox.reaper.clone())
    }
}

#[async_trait]
impl Room for LocalRoom {
    async fn start(&self, command: &Command) -> Result<Box<dyn Process>> {
        let process = match &self.sandbox.bubblewrap {
            Some(program) => self.spawn(self.in_bubblewrap(program, command), command),
            None => self
                .spawn(self.on_host(&[], command), command)
                .or_else(|_| self.spawn(self.on_host(&THROUGH_SHELL, command), command)),
        };
        Ok(Box::new(process.with_context(|| format!("starting {:?}", command.arguments))?))
    }
}
