//! Rooms as long-lived containers, through the Docker API (or Podman's).

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use async_trait::async_trait;
use bollard::Docker;
use bollard::auth::DockerCredentials;
use bollard::container::{AttachContainerResults, LogOutput};
use bollard::exec::{CreateExecOptions, StartExecResults};
use bollard::models::{ContainerCreateBody, HostConfig, HostConfigLogConfig, MountType};
use bollard::query_parameters::{
    AttachContainerOptions, BuildImageOptions, CreateImageOptions, ListContainersOptions, RemoveContainerOptions,
    RemoveImageOptions,
};
use futures::{Stream, StreamExt, TryStreamExt};
use tokio::io::{AsyncWrite, AsyncWriteExt};

use super::{Command, Ending, Event, Kind, Layout, Process, Room, Sandbox, StartUp, docker_client};

/// The first process. It ends when our connection to its input does, even after `kill -9`, and the engine then
/// removes the container. It also reaps orphans, and `kill -1` cannot end it.
const KEEPER: &str = "until cat >/dev/null; do :; done";
/// Runs a command, then ends whatever it left running.
const RUN_AND_SWEEP: &str = r#""$@"; status=$?; kill -9 -1 2>/dev/null; exit $status"#;
const COMMONEST_PLATFORM: &str = "linux/amd64";
const KILLED: i64 = 137;
const OWNER_LABEL: &str = "pipeline.owner";
const RUN_LABEL: &str = "pipeline.run";

/// A connection to an engine, and the labels that mark this run's containers.
#[derive(Clone)]
pub struct Engine {
    docker: Docker,
    user: String,
    has_selinux: bool,
    scratch: PathBuf,
    /// Stands for this machine and cache, whose scratch folders tell which runs are alive.
    owner: String,
}

impl Engine {
    pub async fn connect(scratch: &Path) -> Result<Engine> {
        let mut failures = Vec::new();
        for address in docker_client::addresses() {
            match Engine::connect_to(&address, scratch).await {
                Ok(engine) => return Ok(engine),
                Err(error) => failures.push(format!("at {address}, {error:#}")),
            }
        }
        bail!("{}", failures.join("; "))
    }

    async fn connect_to(address: &str, scratch: &Path) -> Result<Engine> {
        let answer = async {
            let docker = Docker::connect_with_host(address)?.negotiate_version().await?;
            anyhow::Ok((docker.info().await?, docker))
        };
        let (info, docker) = tokio::time::timeout(Duration::from_secs(10), answer).await.context("no answer")??;
        let has = |feature: &str| info.security_options.iter().flatten().any(|option| option.contains(feature));
        let (uid, gid) = (rustix::process::getuid().as_raw(), rustix::process::getgid().as_raw());
        // A rootless engine maps the container's root to the user.
        let user = if has("rootless") { "0:0".to_owned() } else { format!("{uid}:{gid}") };
        let owner = crate::hash::of(&(
            rustix::system::uname().nodename().to_bytes(),
            scratch.parent().map(Path::to_string_lossy),
        ));
        let engine = Engine { docker, user, has_selinux: has("selinux"), scratch: scratch.to_owned(), owner };
        engine.remove_leftovers().await?;
        Ok(engine)
    }

    fn run_id(&self) -> String {
        self.scratch.file_name().unwrap_or_default().to_string_lossy().into_owned()
    }

    /// Removes the containers of this run and of dead runs on the same cache, and no others.
    pub async fn remove_leftovers(&self) -> Result<()> {
        let filters = HashMap::from([("label".to_owned(), vec![format!("{OWNER_LABEL}={}", self.owner)])]);
        let options = ListContainersOptions { all: true, filters: Some(filters), ..Default::default() };
        let mut removals = Vec::new();
        for container in self.docker.list_containers(Some(options)).await? {
            let run = container.labels.unwrap_or_default().remove(RUN_LABEL).unwrap_or_default();
            if run == self.run_id() || !self.scratch.with_file_name(&run).exists() {
                removals.extend(container.id.map(|id| self.remove(id)));
            }
        }
        futures::future::join_all(removals).await;
        Ok(())
    }

    async fn remove(&self, id: String) {
        for _ in 0..200 {
            let options = RemoveContainerOptions { force: true, v: true, ..Default::default() };
            match self.docker.remove_container(&id, Some(options)).await {
                // The engine is removing it already; wait until it is gone.
                Err(bollard::errors::Error::DockerResponseServerError { status_code: 409, .. }) => {
                    tokio::time::sleep(Duration::from_millis(50)).await;
                }
                _ => return,
            }
        }
    }

    pub async fn has_image(&self, name: &str) -> bool {
        self.docker.inspect_image(name).await.is_ok()
    }

    pub async fn pull(&self, name: &str) -> Result<()> {
        // Without a tag, the engine would pull every tag.
        let tagged = name.rsplit('/').next().is_some_and(|last| last.contains([':', '@']));
        let image = if tagged { name.to_owned() } else { format!("{name}:latest") };
        let login = login_for(image.clone()).await?;
        let pull = |platform: &str| {
            let options =
                CreateImageOptions { from_image: Some(image.clone()), platform: platform.into(), ..Default::default() };
            self.docker.create_image(Some(options), None, login.clone()).try_for_each(|_| async { Ok(()) })
        };
        match pull("").await {
            Err(error) if format!("{error:?}").contains("no matching manifest") => {
                tracing::warn!(
                    "{name} is not built for this processor, so it runs in emulation if the engine has that"
                );
                Ok(pull(COMMONEST_PLATFORM).await?)
            }
            pulled => Ok(pulled?),
        }
    }

    /// `context` is a tar archive with a Dockerfile.
    pub async fn build(&self, name: &str, context: Vec<u8>) -> Result<()> {
        let (t, networkmode) = (Some(name.to_owned()), Some("host".to_owned()));
        let options = BuildImageOptions { t, networkmode, rm: true, forcerm: true, ..Default::default() };
        let mut progress = self.docker.build_image(options, None, Some(bollard::body_full(context.into())));
        let mut log = String::new();
        while let Some(event) = progress.next().await {
            match event {
                Ok(event) => log.extend(event.stream),
                Err(error) => bail!("cannot build {name}: {error:?}{}", crate::text::last_lines(&log, 10)),
            }
        }
        Ok(())
    }

    pub async fn with_image(&self, name: &str) -> Result<Containers> {
        let image = self.docker.inspect_image(name).await?;
        let config = image.config.unwrap_or_default();
        let start_up = StartUp {
            entrypoint: config.entrypoint.unwrap_or_default(),
            user: config.user.unwrap_or_default(),
            working_dir: config.working_dir.unwrap_or_default(),
        };
        Ok(Containers { engine: self.clone(), image: image.id.context("the image has no id")?, start_up })
    }

    /// Its last containers may still be going.
    pub async fn remove_image(&self, name: &str) -> Result<()> {
        let remove = || self.docker.remove_image(name, None::<RemoveImageOptions>, None);
        for _ in 0..100 {
            match remove().await {
                Err(bollard::errors::Error::DockerResponseServerError { status_code: 409, .. }) => {
                    tokio::time::sleep(Duration::from_millis(100)).await;
                }
                removed => return Ok(removed.map(drop)?),
            }
        }
        bail!("a container still uses it")
    }
}

async fn login_for(image: String) -> Result<Option<DockerCredentials>> {
    Ok(tokio::task::spawn_blocking(move || docker_client::login_for(&image)).await?)
}

pub struct Containers {
    engine: Engine,
    image: String,
    start_up: StartUp,
}

#[async_trait]
impl Sandbox for Containers {
    fn kind(&self) -> Kind {
        Kind::Docker
    }

    fn image_id(&self) -> Option<&str> {
        Some(&self.image)
    }

    fn start_up(&self) -> StartUp {
        self.start_up.clone()
    }

    async fn open(&self, layout: Layout) -> Result<Box<dyn Room>> {
        let bind = |host: &Path, target: String, writable: bool| bollard::models::Mount {
            typ: Some(MountType::BIND),
            source: Some(host.to_string_lossy().into_owned()),
            target: Some(target),
            read_only: Some(!writable),
            ..Default::default()
        };
        let mounts = layout.mounts.iter().map(|mount| bind(&mount.host, self.path_of(mount), mount.writable));
        let temporary = (!layout.as_image).then(|| bind(&layout.temporary, "/tmp".into(), true));
        let memory = i64::try_from(layout.memory_bytes).ok();
        // Mounts cannot be relabelled, so SELinux would refuse every one.
        let unlabelled = self.engine.has_selinux.then(|| "label=disable".to_owned());
        let host_config = HostConfig {
            mounts: Some(mounts.chain(temporary).collect()),
            network_mode: Some(if layout.network { "host" } else { "none" }.into()),
            memory,
            memory_swap: memory,
            pids_limit: i64::try_from(layout.processes).ok(),
            cap_drop: (!layout.as_image).then(|| vec!["ALL".into()]),
            security_opt: Some(std::iter::once("no-new-privileges".into()).chain(unlabelled).collect()),
            readonly_rootfs: Some(!layout.as_image),
            log_config: Some(HostConfigLogConfig { typ: Some("none".into()), config: None }),
            auto_remove: Some(true),
            ..Default::default()
        };
        let Engine { docker, user, owner, .. } = &self.engine;
        let body = ContainerCreateBody {
            image: Some(self.image.clone()),
            entrypoint: Some(["/bin/sh", "-c", KEEPER].map(String::from).into()),
            cmd: Some(Vec::new()),
            user: Some(if layout.as_image { "0:0".into() } else { user.clone() }),
            // Without a network, Java cannot resolve any other name for the machine.
            hostname: (!layout.network).then(|| "localhost".into()),
            labels: Some([(OWNER_LABEL.into(), owner.clone()), (RUN_LABEL.into(), self.engine.run_id())].into()),
            attach_stdin: Some(true),
            open_stdin: Some(true),
            stdin_once: Some(true),
            host_config: Some(host_config),
            ..Default::default()
        };
        let id = docker.create_container(None, body).await.context("creating a container")?.id;
        let options = AttachContainerOptions { stdin: true, stdout: true, stream: true, ..Default::default() };
        let lifeline = docker.attach_container(&id, Some(options)).await.context("attaching to a container")?;
        docker.start_container(&id, None).await.context("starting a container")?;
        Ok(Box::new(Arc::new(Container { docker: docker.clone(), id, _lifeline: Mutex::new(lifeline) })))
    }
}

struct Container {
    docker: Docker,
    id: String,
    _lifeline: Mutex<AttachContainerResults>,
}

#[async_trait]
impl Room for Arc<Container> {
    async fn start(&self, command: &Command) -> Result<Box<dyn Process>> {
        self.start_as("", command).await
    }

    async fn start_as(&self, user: &str, command: &Command) -> Result<Box<dyn Process>> {
        let shell = ["/bin/sh", "-c", RUN_AND_SWEEP, "sh"].map(String::from);
        let options = CreateExecOptions {
            cmd: Some(shell.into_iter().chain(command.arguments.clone()).collect()),
            env: Some(command.env.iter().map(|(name, value)| format!("{name}={value}")).collect()),
            working_dir: Some(command.folder.clone()).filter(|it| !it.is_empty()),
            user: Some(user.to_owned()).filter(|it| !it.is_empty()),
            attach_stdin: Some(command.interactive),
            attach_stdout: Some(true),
            attach_stderr: Some(true),
            ..Default::default()
        };
        let id = self.docker.create_exec(&self.id, options).await.context("starting a command in a container")?.id;
        let StartExecResults::Attached { output, input } = self.docker.start_exec(&id, None).await? else {
            bail!("the engine did not attach to the command");
        };
        Ok(Box::new(Exec { container: self.clone(), id, output, input }))
    }
}

struct Exec {
    container: Arc<Container>,
    id: String,
    output: Pin<Box<dyn Stream<Item = Result<LogOutput, bollard::errors::Error>> + Send>>,
    input: Pin<Box<dyn AsyncWrite + Send>>,
}

impl Exec {
    /// Runs a command that does nothing, and so ends all that is left in the container.
    async fn sweep(container: &Arc<Container>) -> Result<()> {
        let sweep =
            Command { arguments: vec![":".into()], env: Default::default(), folder: "/".into(), interactive: false };
        let swept = async {
            let mut process = container.start(&sweep).await?;
            loop {
                match process.next().await? {
                    Event::Ended(Ending::Exit(0)) => return Ok(()),
                    Event::Ended(ending) => bail!("stopping a command {ending}"),
                    _ => {}
                }
            }
        };
        tokio::time::timeout(Duration::from_secs(30), swept)
            .await
            .context("a command in a container could not be stopped")?
    }

    async fn ending(&mut self) -> Result<Ending> {
        let docker = &self.container.docker;
        let code = loop {
            let state = docker.inspect_exec(&self.id).await.context("the container has gone")?;
            match state.exit_code.filter(|_| state.running != Some(true)) {
                Some(code) => break code,
                None => tokio::time::sleep(Duration::from_millis(5)).await,
            }
        };
        if code != KILLED {
            return Ok(Ending::Exit(code as i32));
        }
        // In a container that lives on, the sender of the signal was the kernel's out-of-memory killer.
        let alive = Exec::sweep(&self.container).await.is_ok();
        if alive { Ok(Ending::Memory) } else { bail!("the container was stopped from outside") }
    }
}

#[async_trait]
impl Process for Exec {
    async fn next(&mut self) -> Result<Event> {
        Ok(match self.output.next().await.transpose().context("reading from a container")? {
            Some(LogOutput::StdErr { message }) => Event::Stderr(message.into()),
            Some(other) => Event::Stdout(other.into_bytes().into()),
            None => Event::Ended(self.ending().await?),
        })
    }

    async fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.input.write_all(bytes).await?;
        Ok(self.input.flush().await?)
    }

    async fn kill(&mut self) -> Result<()> {
        // Output that nobody reads would block the engine.
        self.output = Box::pin(futures::stream::empty());
        self.input = Box::pin(tokio::io::sink());
        Exec::sweep(&self.container).await
    }
}
