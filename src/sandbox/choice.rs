//! Picks the sandbox for an image: the one that the user named, or else the best that works.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result};
use tokio::sync::{Mutex, OnceCell};

use super::apptainer::Apptainer;
use super::docker::Engine;
use super::host_tools::find_on_path;
use super::local::Local;
use super::{Kind, Sandbox};
use crate::fault::unfit;
use crate::store::Store;

/// Ubuntu turns it on.
const APPARMOR_SETTING: &str = "/proc/sys/kernel/apparmor_restrict_unprivileged_userns";

pub struct Sandboxes {
    pub wanted: Option<Kind>,
    /// That of the shards that the run goes on from. It is used if the user wants no other.
    pub inherited: Option<Kind>,
    store: Arc<Store>,
    scratch: PathBuf,
    /// The images that this run pulled.
    pulled: Mutex<HashSet<String>>,
    /// Who is at work in each image.
    holders: Mutex<HashMap<String, HashSet<String>>>,
    engine: OnceCell<Result<Engine, String>>,
    apptainer: OnceLock<Result<Apptainer, String>>,
    chosen: Mutex<HashMap<String, Arc<dyn Sandbox>>>,
}

impl Sandboxes {
    pub fn new(wanted: Option<Kind>, store: Arc<Store>, scratch: &Path) -> Sandboxes {
        Sandboxes {
            wanted,
            inherited: None,
            store,
            scratch: scratch.to_owned(),
            pulled: Mutex::default(),
            holders: Mutex::default(),
            engine: OnceCell::new(),
            apptainer: OnceLock::new(),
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

    /// The one for work that needs an image. Apptainer stands in where no engine answers.
    pub async fn kind_for_images(&self) -> Kind {
        match self.wanted.or(self.inherited) {
            Some(Kind::Apptainer) => Kind::Apptainer,
            None if self.engine().await.is_err() && self.apptainer().is_ok() => Kind::Apptainer,
            _ => Kind::Docker,
        }
    }

    /// Whether images can be run. If not, the error ends with `otherwise`.
    pub async fn need_images(&self, what: &str, otherwise: &str) -> Result<()> {
        match self.kind_for_images().await {
            Kind::Apptainer => self.check(Kind::Apptainer).await,
            _ => self.need_docker(what, &format!(" or use Apptainer{otherwise}")).await,
        }
    }

    /// The same for work that also builds them.
    pub async fn need_docker(&self, what: &str, otherwise: &str) -> Result<()> {
        match (self.wanted, self.engine().await) {
            (Some(kind @ (Kind::Apptainer | Kind::Bubblewrap | Kind::Host)), _) => Err(unfit(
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

    /// No sandbox without images stands in for it.
    pub async fn with_image(&self, image: &str) -> Result<Arc<dyn Sandbox>> {
        self.open(self.kind_for_images().await, image).await
    }

    /// Keeps an image until its holder is released.
    pub async fn hold(&self, image: &str, holder: &str) {
        self.holders.lock().await.entry(image.to_owned()).or_default().insert(holder.to_owned());
    }

    /// Removes the images that this run pulled and that now have no holder, and gives their names.
    pub async fn release(&self, holder: &str) -> Result<Vec<String>> {
        let (mut holders, mut removed) = (self.holders.lock().await, Vec::new());
        for (image, at_work) in holders.iter_mut() {
            if at_work.remove(holder) && at_work.is_empty() && self.pulled.lock().await.remove(image) {
                let outcome = match self.kind_for_images().await {
                    Kind::Apptainer => self.apptainer()?.remove_image(image),
                    _ => self.engine().await?.remove_image(image).await,
                };
                match outcome {
                    Ok(()) => removed.push(image.clone()),
                    Err(error) => tracing::warn!("could not remove the image {image}: {error:#}"),
                }
            }
        }
        Ok(removed)
    }

    pub async fn build_image(&self, name: &str, context: Vec<u8>) -> Result<()> {
        if self.kind_for_images().await == Kind::Apptainer {
            return Err(unfit("Apptainer cannot build a Dockerfile", "build it elsewhere, and name it with --image"));
        }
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
        for kind in [Kind::Docker, Kind::Bubblewrap, Kind::Apptainer] {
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
                    self.pull(image, engine.pull(image), &format!("run `docker pull {image}`")).await?;
                }
                Arc::new(engine.with_image(image).await.with_context(|| format!("cannot use {image}"))?)
            }
            Kind::Apptainer => {
                let apptainer = self.apptainer()?;
                if !apptainer.has_image(image) {
                    self.pull(image, apptainer.pull(image), "run once where there is a network").await?;
                }
                Arc::new(apptainer.with_image(image).await.with_context(|| format!("cannot use {image}"))?)
            }
        })
    }

    async fn pull(&self, image: &str, pulling: impl Future<Output = Result<()>>, remedy: &str) -> Result<()> {
        tracing::info!("pulling {image}");
        let remedy = format!("{remedy}, name another with --image, or pass --sandbox bubblewrap");
        pulling.await.map_err(|error| unfit(format!("cannot pull {image}: {error:#}"), remedy))?;
        self.pulled.lock().await.insert(image.to_owned());
        Ok(())
    }

    fn apptainer(&self) -> Result<&Apptainer> {
        let find = || Apptainer::find(self.store.clone(), &self.scratch).map_err(|error| format!("{error:#}"));
        self.apptainer.get_or_init(find).as_ref().map_err(|error| {
            unfit(format!("Apptainer does not work: {error}"), "install it, or load the cluster's module for it")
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
            Kind::Apptainer => self.apptainer().map(drop),
            Kind::Bubblewrap => Sandboxes::bubblewrap().await.map(drop),
            Kind::Host => Ok(()),
        }
    }

    pub async fn has_image(&self, image: &str) -> bool {
        if self.kind_for_images().await == Kind::Apptainer {
            return self.apptainer().is_ok_and(|apptainer| apptainer.has_image(image));
        }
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
