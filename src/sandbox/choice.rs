//! Picks the sandbox for an image: the one that the user named, or else the best that works.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use tokio::sync::{Mutex, OnceCell};

use super::docker::Engine;
use super::host_tools::find_on_path;
use super::local::Local;
use super::{Kind, Sandbox};
use crate::fault::unfit;

/// Ubuntu turns it on.
const APPARMOR_SETTING: &str = "/proc/sys/kernel/apparmor_restrict_unprivileged_userns";

pub struct Sandboxes {
    pub wanted: Option<Kind>,
    /// That of the shards that the run goes on from. It is used if the user wants no other.
    pub inherited: Option<Kind>,
    scratch: PathBuf,
    engine: OnceCell<Result<Engine, String>>,
    chosen: Mutex<HashMap<String, Arc<dyn Sandbox>>>,
}

impl Sandboxes {
    pub fn new(wanted: Option<Kind>, scratch: &Path) -> Sandboxes {
        Sandboxes {
            wanted,
            inherited: None,
            scratch: scratch.to_owned(),
            engine: OnceCell::new(),
            chosen: Mutex::default(),
        }
    }

    pub async fn for_image(&self, image: &str) -> Result<Arc<dyn Sandbox>> {
        let mut chosen = self.chosen.lock().await;
        if !chosen.contains_key(image) {
            let sandbox = match (self.wanted, self.inherited) {
                (Some(kind), _) => self.open(kind, image).await?,
                (None, Some(kind)) => {
                    tracing::info!("sandbox: {kind}, as the shards had");
                    self.open(kind, image).await?
                }
                (None, None) => self.best(image).await?,
            };
            chosen.insert(image.to_owned(), sandbox);
        }
        Ok(chosen[image].clone())
    }

    /// Whether images can be used. If not, the error ends with `otherwise`.
    pub async fn need_docker(&self, what: &str, otherwise: &str) -> Result<()> {
        match (self.wanted, self.engine().await) {
            (Some(kind @ (Kind::Bubblewrap | Kind::Host)), _) => Err(unfit(
                format!("{what}, which the {kind} sandbox cannot"),
                format!("pass --sandbox docker{otherwise}"),
            )),
            (_, Err(error)) => {
                let problem = error.to_string().lines().next().unwrap_or_default().to_owned();
                Err(unfit(format!("{what}, and {problem}"), format!("start Docker{otherwise}")))
            }
            _ => Ok(()),
        }
    }

    /// No other sandbox stands in for it.
    pub async fn docker(&self, image: &str) -> Result<Arc<dyn Sandbox>> {
        self.open(Kind::Docker, image).await
    }

    pub async fn build_image(&self, name: &str, context: Vec<u8>) -> Result<()> {
        tracing::info!("building the image {name}");
        self.engine().await?.build(name, context).await
    }

    /// For code that a model wrote.
    pub fn allow_untrusted(&self, kind: Kind) -> Result<()> {
        if kind == Kind::Host && self.wanted.is_none() {
            if self.inherited.is_some() {
                let problem = "the shards ran on the host, which only you may choose for what an agent writes";
                return Err(unfit(problem, "pass --sandbox host"));
            }
            let remedy =
                "start Docker or install bubblewrap; to run it on this machine all the same, pass --sandbox host";
            return Err(unfit("there is no sandbox for what an agent writes", remedy));
        }
        Ok(())
    }

    async fn best(&self, image: &str) -> Result<Arc<dyn Sandbox>> {
        let (mut passed_over, mut reasons) = (String::new(), String::new());
        for kind in [Kind::Docker, Kind::Bubblewrap] {
            match self.open(kind, image).await {
                Ok(sandbox) => {
                    tracing::info!("sandbox: {kind}{passed_over}");
                    return Ok(sandbox);
                }
                Err(error) => {
                    tracing::debug!("{error:#}");
                    let problem = error.to_string();
                    passed_over += &format!("; {}", problem.split(": ").next().unwrap_or_default());
                    reasons += &format!("\n  {}", problem.replace('\n', "\n  "));
                }
            }
        }
        tracing::info!("sandbox: host, which isolates nothing{reasons}");
        self.open(Kind::Host, image).await
    }

    async fn open(&self, kind: Kind, image: &str) -> Result<Arc<dyn Sandbox>> {
        Ok(match kind {
            Kind::Host => Arc::new(Local::host()?),
            Kind::Bubblewrap => Arc::new(Sandboxes::bubblewrap().await?),
            Kind::Docker => {
                let engine = self.engine().await?;
                if !engine.has_image(image).await {
                    tracing::info!("pulling {image}");
                    engine.pull(image).await.map_err(|error| {
                        let remedy = format!(
                            "run `docker pull {image}`, name another with --image, or pass --sandbox bubblewrap"
                        );
                        unfit(format!("cannot pull {image}: {error:#}"), remedy)
                    })?;
                }
                Arc::new(engine.with_image(image).await.with_context(|| format!("cannot use {image}"))?)
            }
        })
    }

    async fn engine(&self) -> Result<&Engine> {
        let connect = || async { Engine::connect(&self.scratch).await.map_err(|error| format!("{error:#}")) };
        self.engine.get_or_init(connect).await.as_ref().map_err(|error| {
            let remedy = "start Docker, point DOCKER_HOST at an engine, or pass --sandbox bubblewrap";
            unfit(format!("no Docker engine answers: {error}"), remedy)
        })
    }

    async fn bubblewrap() -> Result<Local> {
        Local::bubblewrap().await.map_err(|error| {
            let is_blocked = std::fs::read_to_string(APPARMOR_SETTING).is_ok_and(|value| value.trim() == "1");
            let remedy = match is_blocked && find_on_path("bwrap").is_some() {
                true => "give bwrap an AppArmor profile, or run `sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0`",
                false => "install the package `bubblewrap` and allow user namespaces",
            };
            unfit(format!("bubblewrap does not work: {error:#}"), format!("{remedy}, or pass --sandbox docker"))
        })
    }

    /// Whether a kind of sandbox works here. No image is pulled.
    pub async fn check(&self, kind: Kind) -> Result<()> {
        match kind {
            Kind::Docker => self.engine().await.map(drop),
            Kind::Bubblewrap => Sandboxes::bubblewrap().await.map(drop),
            Kind::Host => Ok(()),
        }
    }

    pub async fn has_image(&self, image: &str) -> bool {
        match self.engine().await {
            Ok(engine) => engine.has_image(image).await,
            Err(_) => false,
        }
    }

    pub async fn shut_down(&self) {
        self.chosen.lock().await.clear();
        if let Some(Ok(engine)) = self.engine.get()
            && let Err(error) = engine.remove_leftovers().await
        {
            tracing::warn!("could not remove this run's containers: {error:#}");
        }
    }
}
