//! Rooms in Apptainer, for clusters without Docker. Each command is a container of its own.

use std::collections::BTreeSet;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use async_trait::async_trait;

use super::host_tools::find_on_path;
use super::process::LocalProcess;
use super::reaper::Reaper;
use super::{Command, Kind, Layout, Process, Room, Sandbox, StartUp};
use crate::store::{Area, Store, scratch};
use crate::template::quoted;
use crate::text::last_lines;

/// By default Apptainer shares the user's folders, and those that the cluster's admins name.
const ISOLATION: [&str; 7] =
    ["exec", "--userns", "--containall", "--no-eval", "--no-umask", "--no-mount", "home,cwd,bind-paths,hostfs,tmp"];
const OFFLINE: [&str; 5] = ["--net", "--network", "none", "--hostname", "localhost"];
/// With no further ids, every file that the container writes is the user's to remove.
const AS_ROOT: [&str; 3] = ["--fakeroot", "--ignore-subuid", "--ignore-fakeroot-command"];
/// Variables come as one text, since Apptainer refuses some names, and others on a node can read arguments.
const WITH_VARIABLES: &str =
    r#"unset PS1 PROMPT_COMMAND; eval "unset PIPELINE_VARIABLES; $PIPELINE_VARIABLES"; exec "$@""#;
const TRANSPORTS: [&str; 3] = ["docker-archive:", "docker-daemon:", "oci-archive:"];
/// The start of an image's file has a random id and the time of its build.
const HEADER_BYTES: u64 = 128;
/// What tells one image from another, and is the same for each conversion of one: its files and its variables.
const CONTENTS: &str = r#"find / -xdev -path /.singularity.d -prune -o -type f -exec stat -c '%n %s %Y' {} + 2>/dev/null |
    grep -Ev '^/etc/(passwd|group|hosts|hostname|resolv.conf) ' && cat /.singularity.d/env/*"#;

#[derive(Clone)]
pub struct Apptainer {
    program: PathBuf,
    store: Arc<Store>,
    scratch: PathBuf,
    reaper: Arc<Reaper>,
}

impl Apptainer {
    pub fn find(store: Arc<Store>, scratch: &Path) -> Result<Apptainer> {
        let program = find_on_path("apptainer").context("`apptainer` is not on the PATH")?;
        Ok(Apptainer { program, store, scratch: scratch.to_owned(), reaper: Arc::new(Reaper::start()?) })
    }

    fn file_of(&self, image: &str) -> PathBuf {
        match image.ends_with(".sif") && !image.contains("://") {
            true => std::path::absolute(image).unwrap_or(image.into()),
            false => self.store.folder(Area::Images, &image).join("image.sif"),
        }
    }

    pub fn has_image(&self, image: &str) -> bool {
        self.file_of(image).is_file()
    }

    /// Has the user's variables, which hold their logins and proxies.
    async fn output_of(&self, arguments: &[&str]) -> Result<String> {
        let mut command = tokio::process::Command::new(&self.program);
        let output = command.arg("--silent").args(arguments).kill_on_drop(true).output().await?;
        ensure!(output.status.success(), "apptainer failed{}", last_lines(&String::from_utf8_lossy(&output.stderr), 5));
        Ok(String::from_utf8_lossy(&output.stdout).into_owned())
    }

    pub async fn pull(&self, image: &str) -> Result<()> {
        // Shards that share the cache convert an image once.
        let (file, _turn) = (self.file_of(image), self.store.turn(&("image", image)).await?);
        ensure!(file.starts_with(self.store.dir()), "there is no such file");
        if file.is_file() {
            return Ok(());
        }
        let has_transport = image.contains("://") || TRANSPORTS.iter().any(|it| image.starts_with(it));
        let source = if has_transport { image.to_owned() } else { format!("docker://{image}") };
        let building = tempfile::tempdir_in(&self.scratch)?;
        let built = building.path().join("image.sif");
        self.output_of(&["build", "--disable-cache", &built.to_string_lossy(), &source]).await?;
        std::fs::create_dir_all(file.with_file_name(""))?;
        Ok(std::fs::rename(built, file)?)
    }

    /// Only for one that was pulled.
    pub fn remove_image(&self, image: &str) -> Result<()> {
        Ok(scratch::remove_all(&self.store.folder(Area::Images, &image))?)
    }

    pub async fn with_image(&self, image: &str) -> Result<Image> {
        let (file, mut header) = (self.file_of(image), Vec::new());
        std::fs::File::open(&file)?.take(HEADER_BYTES).read_to_end(&mut header)?;
        let start_up = self.start_up_of(&file.to_string_lossy()).await?;
        let key = crate::hash::of(&("image's id", header));
        let id = match self.store.recall(&key)? {
            Some(id) => id,
            None => {
                let contents =
                    self.run_in(&file, CONTENTS).await.context("listing its files with `find` and `stat`")?;
                format!("sif:{}", crate::hash::of(&(BTreeSet::from_iter(contents.lines()), &start_up)))
            }
        };
        self.store.remember(&key, &id)?;
        // Later, a container that cannot start would look like a command that failed.
        self.run_in(&file, ":").await?;
        Ok(Image { apptainer: self.clone(), id, file, start_up })
    }

    async fn run_in(&self, file: &Path, script: &str) -> Result<String> {
        let (file, command) = (file.to_string_lossy(), ["/bin/sh", "-c", script]);
        self.output_of(&[&ISOLATION[..], &OFFLINE, &["--cwd", "/", &file], &command].concat()).await
    }

    /// An image that came from Docker has Docker's settings among its JSON parts.
    async fn start_up_of(&self, file: &str) -> Result<StartUp> {
        let parts = self.output_of(&["sif", "list", file]).await?;
        for id in parts.lines().filter(|line| line.contains("JSON")).filter_map(|line| line.split(' ').next()) {
            let start_up: StartUp =
                serde_json::from_str(&self.output_of(&["sif", "dump", id, file]).await?).unwrap_or_default();
            if start_up != StartUp::default() {
                return Ok(start_up);
            }
        }
        Ok(StartUp::default())
    }
}

#[derive(Clone)]
pub struct Image {
    apptainer: Apptainer,
    id: String,
    file: PathBuf,
    start_up: StartUp,
}

#[async_trait]
impl Sandbox for Image {
    fn kind(&self) -> Kind {
        Kind::Apptainer
    }

    fn image_id(&self) -> Option<&str> {
        Some(&self.id)
    }

    fn start_up(&self) -> StartUp {
        self.start_up.clone()
    }

    async fn open(&self, layout: Layout) -> Result<Box<dyn Room>> {
        let folder = tempfile::tempdir_in(&self.apptainer.scratch)?.keep();
        std::fs::create_dir(folder.join("overlay"))?;
        std::fs::write(folder.join("hosts"), "127.0.0.1 localhost\n::1 localhost\n")?;
        Ok(Box::new(ImageRoom { image: self.clone(), layout: Arc::new(layout), folder }))
    }
}

struct ImageRoom {
    image: Image,
    layout: Arc<Layout>,
    /// Its `overlay` keeps what commands write into the image.
    folder: PathBuf,
}

/// The value of `--mount` is a row of CSV.
fn bind(host: &Path, target: &str, writable: bool) -> [String; 2] {
    let source = host.to_string_lossy().replace('"', "\"\"");
    [
        "--mount".into(),
        format!("type=bind,\"source={source}\",destination={target}{}", if writable { "" } else { ",ro" }),
    ]
}

#[async_trait]
impl Room for ImageRoom {
    async fn start(&self, command: &Command) -> Result<Box<dyn Process>> {
        let (Image { apptainer, file, start_up, .. }, layout) = (&self.image, &self.layout);
        let mut process = tokio::process::Command::new(&apptainer.program);
        process.arg("--silent").args(ISOLATION);
        match layout.network {
            true => process.args(bind(Path::new("/etc/hosts"), "/etc/hosts", false)),
            false => process.args(OFFLINE).args(bind(&self.folder.join("hosts"), "/etc/hosts", false)),
        };
        if layout.as_image {
            process.current_dir(&self.folder).args(["--overlay", "overlay"]);
            process.args(AS_ROOT.iter().filter(|_| !rustix::process::getuid().is_root()));
        } else {
            process.arg("--no-privs").args(bind(&layout.temporary, "/tmp", true));
        }
        process.args(layout.mounts.iter().flat_map(|it| bind(&it.host, &self.image.path_of(it), it.writable)));
        let folder = [&command.folder, &start_up.working_dir].into_iter().find(|it| !it.is_empty());
        process.args(["--cwd", folder.map_or("/", String::as_str)]).arg(file);
        process.args(["/bin/sh", "-c", WITH_VARIABLES, "sh"]).args(&command.arguments);
        let export = |(name, value)| format!("export {};", quoted(&format!("{name}={value}")));
        process.env_clear().env("APPTAINERENV_PIPELINE_VARIABLES", String::from_iter(command.env.iter().map(export)));
        process.envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
        let started = LocalProcess::spawn(&mut process, command.interactive, layout.clone(), apptainer.reaper.clone());
        Ok(Box::new(started.context("starting apptainer")?))
    }
}

impl Drop for ImageRoom {
    fn drop(&mut self) {
        let _ = scratch::remove_all(&self.folder);
    }
}
