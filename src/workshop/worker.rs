//! Workers: a folder and a room that are reset between commands. At most `--jobs` are busy at once.

use std::ops::{Deref, DerefMut};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use anyhow::Result;
use globset::GlobSet;
use indexmap::IndexMap;
use tokio::sync::{Semaphore, SemaphorePermit};

use super::machine::Machine;
use super::session::Session;
use super::spare::{Programs, Spare};
use crate::fault::unfit;
use crate::sandbox::{self, Bounds, Command, Layout, Mount, Output, Process, Room, Sandboxes};
use crate::store::checkout::Checkout;
use crate::store::scratch::{self, Folder, Scratch};
use crate::store::{Store, Tree, TreeId};
use crate::template::{Expr, Scope, Value};
use crate::text::{last_lines, without_colours};
use crate::toolchain::{arguments, variables};

/// For each job, how many idle workers stay warm.
const IDLE_PER_JOB: usize = 4;

/// What running anything needs.
pub struct Workshop {
    pub store: Arc<Store>,
    pub sandboxes: Sandboxes,
    /// Replaces every toolchain's own.
    pub image: Option<String>,
    pub jobs: usize,
    busy: Semaphore,
    idle: Mutex<Vec<Worker>>,
    /// By machine, with the one that was used last at the end.
    pub(super) spares: Mutex<IndexMap<String, Arc<Spare>>>,
    pub scratch: Scratch,
    private: Mutex<Vec<PathBuf>>,
}

impl Workshop {
    pub fn new(
        store: Arc<Store>,
        sandbox: Option<sandbox::Kind>,
        image: Option<String>,
        jobs: usize,
    ) -> Result<Workshop> {
        let scratch = Scratch::create(store.dir())?;
        let sandboxes = Sandboxes::new(sandbox, store.clone(), scratch.dir());
        let (busy, private) = (Semaphore::new(jobs), Mutex::new(vec![store.dir().to_owned()]));
        let (idle, spares) = Default::default();
        Ok(Workshop { store, sandboxes, image, jobs, busy, idle, spares, scratch, private })
    }

    /// Notes a folder that no agent may see.
    pub fn keep_private(&self, folder: &Path) {
        let mut private = self.private.lock().expect("not poisoned");
        let new = folder.canonicalize().ok().filter(|folder| folder.is_dir() && !private.contains(folder));
        private.extend(new);
    }

    pub fn private_folders(&self) -> Vec<PathBuf> {
        self.private.lock().expect("not poisoned").clone()
    }

    /// Prefers a worker that last held `tree`, as it has that tree built.
    pub async fn lease(&self, machine: &Arc<Machine>, tree: &Tree) -> Result<Lease<'_>> {
        let permit = self.busy.acquire().await?;
        let reused = {
            let mut idle = self.idle.lock().expect("not poisoned");
            let fitting = idle.iter().enumerate().filter(|(_, it)| it.machine.id == machine.id);
            let best = fitting.min_by_key(|(_, it)| it.last_tree != tree.id).map(|(index, _)| index);
            best.map(|index| idle.remove(index))
        };
        let mut worker = match reused {
            Some(worker) => worker,
            None => {
                let mut worker = Worker::open(self, machine.clone()).await?;
                self.fill_from_spare(&mut worker).await?;
                worker
            }
        };
        worker.last_tree.clone_from(&tree.id);
        Ok(Lease { workshop: self, worker, _permit: permit })
    }

    /// One of the jobs, for work that needs no worker.
    pub async fn job(&self) -> Result<SemaphorePermit<'_>> {
        Ok(self.busy.acquire().await?)
    }

    /// A worker of its own, for work that leaves it unfit for reuse.
    pub async fn lease_new(&self, machine: Machine) -> Result<Lease<'_>> {
        let permit = self.busy.acquire().await?;
        Ok(Lease { workshop: self, worker: Worker::open(self, Arc::new(machine)).await?, _permit: permit })
    }

    pub async fn shut_down(&self) {
        let idle = std::mem::take(&mut *self.idle.lock().expect("not poisoned"));
        for mut worker in idle {
            let _ = worker.end_session().await;
        }
        self.sandboxes.shut_down().await;
    }
}

/// Dropping a lease without `release` discards its worker, which may be in the middle of a command.
pub struct Lease<'a> {
    workshop: &'a Workshop,
    worker: Worker,
    _permit: SemaphorePermit<'a>,
}

impl Lease<'_> {
    pub fn release(self) {
        let mut idle = self.workshop.idle.lock().expect("not poisoned");
        idle.push(self.worker);
        if idle.len() > self.workshop.jobs * IDLE_PER_JOB {
            idle.remove(0);
        }
    }
}

impl Deref for Lease<'_> {
    type Target = Worker;
    fn deref(&self) -> &Worker {
        &self.worker
    }
}

impl DerefMut for Lease<'_> {
    fn deref_mut(&mut self) -> &mut Worker {
        &mut self.worker
    }
}

pub struct Worker {
    pub session: Option<Session>,
    /// A reset forgets them.
    pub programs: Option<Programs>,
    room: Box<dyn Room>,
    pub machine: Arc<Machine>,
    pub checkout: Checkout,
    pub store: Arc<Store>,
    /// `dirs` and `vars`.
    scope: Scope,
    dirs: Value,
    /// The worker's folder as commands see it.
    inside: String,
    last_tree: TreeId,
    folder: Folder,
}

impl Worker {
    pub async fn open(workshop: &Workshop, machine: Arc<Machine>) -> Result<Worker> {
        let folder = workshop.scratch.new_folder()?;
        let work = Mount { name: "work", host: folder.path().join("work"), writable: true };
        let temporary = folder.path().join("tmp");
        let checkout = Checkout::new(work.host.join("tree"))?;
        for path in [&temporary, &work.host.join("scratch")] {
            std::fs::create_dir(path)?;
        }
        let inside = machine.sandbox.path_of(&work);
        let own = [("tree", format!("{inside}/tree")), ("scratch", format!("{inside}/scratch"))];
        let dirs = Value::from_pairs(machine.shared.iter().map(|it| (it.name, machine.sandbox.path_of(it))).chain(own));
        let layout = Layout {
            mounts: machine.shared.iter().cloned().chain([work]).collect(),
            temporary,
            tools: machine.tools.clone(),
            network: machine.network,
            memory_bytes: machine.limits.memory_mb.saturating_mul(1 << 20),
            processes: machine.limits.processes,
            as_image: false,
        };
        let room = machine.sandbox.open(layout).await?;
        let scope = Scope::default().with("dirs", &dirs).with("vars", &machine.vars);
        let store = workshop.store.clone();
        Ok(Worker {
            session: None,
            programs: None,
            room,
            machine,
            checkout,
            store,
            scope,
            dirs,
            inside,
            last_tree: TreeId::default(),
            folder,
        })
    }

    /// Makes the folder hold `tree`, and empties the scratch and temporary folders.
    pub fn reset(&mut self, tree: &Tree, keep: &GlobSet) -> Result<()> {
        self.programs = None;
        let scratch = self.scratch_file("");
        if !scratch.components().as_path().symlink_metadata().is_ok_and(|it| it.is_dir()) {
            scratch::remove_all(scratch.components().as_path())?;
            std::fs::create_dir(&scratch)?;
        }
        scratch::empty(&scratch)?;
        let temporary = self.folder.path().join("tmp");
        // A running sandbox loses a tool that is mounted below its /tmp if the folder for that is removed.
        let mounted =
            self.machine.tools.folders.iter().filter_map(|it| Some(temporary.join(it.strip_prefix("/tmp").ok()?)));
        scratch::empty_around(&temporary, &Vec::from_iter(mounted))?;
        self.link_downloads()?;
        self.checkout.sync(&self.store, tree, keep)
    }

    /// The folders are made anew, so that nothing a command left in them reaches the next.
    fn link_downloads(&self) -> Result<()> {
        let Some(deps) = self.machine.shared.iter().find(|it| it.name == "deps") else { return Ok(()) };
        let inside = PathBuf::from(self.machine.sandbox.path_of(deps));
        for path in self.machine.beside_tree.iter().map(Path::new).filter(|it| deps.host.join(it).is_dir()) {
            let folder = self.checkout.dir().with_file_name(path.file_name().unwrap_or_default());
            scratch::remove_all(&folder)?;
            std::fs::create_dir(&folder)?;
            for entry in std::fs::read_dir(deps.host.join(path))? {
                let name = entry?.file_name();
                std::os::unix::fs::symlink(inside.join(path).join(&name), folder.join(name))?;
            }
        }
        Ok(())
    }

    /// A file in the scratch folder, as we see it.
    pub fn scratch_file(&self, name: &str) -> PathBuf {
        self.folder.path().join("work/scratch").join(name)
    }

    /// The same file, as commands see it.
    pub fn scratch_file_inside(&self, name: &str) -> String {
        format!("{}/scratch/{name}", self.inside)
    }

    /// The tree's folder, as commands see it.
    pub fn tree_inside(&self) -> String {
        format!("{}/tree", self.inside)
    }

    /// A log with its paths made relative to the tree, so that it reads the same from any worker.
    pub fn with_relative_paths(&self, log: &str) -> String {
        log.replace(&format!("{}/", self.tree_inside()), "")
    }

    /// One of the machine's folders, as commands see it.
    pub fn shared_folder(&self, name: &str) -> String {
        let mount = self.machine.shared.iter().find(|it| it.name == name);
        mount.map(|it| self.machine.sandbox.path_of(it)).unwrap_or_default()
    }

    /// A folder beside the worker's own, which commands cannot see.
    pub fn private_folder(&self) -> &Path {
        self.folder.path()
    }

    pub fn dirs(&self) -> Value {
        self.dirs.clone()
    }

    pub fn scope(&self) -> &Scope {
        &self.scope
    }

    /// The paths that differ from worker to worker.
    pub fn own_folders(&self) -> [String; 2] {
        [self.inside.clone(), self.folder.path().to_string_lossy().into_owned()]
    }

    pub fn command(&self, arguments: Vec<String>) -> Result<Command> {
        anyhow::ensure!(!arguments.is_empty(), "a command is empty");
        let declared = self.machine.env.as_ref().map(|env| env.eval(&self.scope)).transpose()?.unwrap_or_default();
        let usual = [("HOME", self.scratch_file_inside("")), ("LANG", "C.UTF-8".into())]
            .map(|(name, it)| (name.to_owned(), it));
        let env = usual.into_iter().chain(variables(&declared));
        let mut command = Command { arguments, env: env.collect(), folder: self.tree_inside(), interactive: false };
        if let Some(workspace) = &self.machine.workspace {
            command.env.extend(variables(&workspace.env.eval(&self.scope)?));
        }
        // Only the sandbox knows its own PATH.
        if let Some(line) = self.path_setting()? {
            command.arguments.splice(..0, ["sh".into(), "-c".into(), format!(r#"{line}; exec "$@""#), "sh".into()]);
        }
        Ok(command)
    }

    /// For an agent: a line of shell that puts the toolchain's folders first on the PATH.
    pub fn path_setting(&self) -> Result<Option<String>> {
        let Some(workspace) = &self.machine.workspace else { return Ok(None) };
        let folders = arguments(&workspace.path, &self.scope)?.join(":");
        let quoted = shlex::try_quote(&folders)?;
        Ok((!folders.is_empty()).then(|| format!("export PATH={quoted}:$PATH")))
    }

    pub fn command_of(&self, written: &Expr) -> Result<Command> {
        self.command(arguments(written, &self.scope)?)
    }

    pub async fn run(&self, command: &Command, bounds: Bounds) -> Result<Output> {
        sandbox::run(&*self.room, command, bounds).await
    }

    /// The first line that a command prints. `what` is said not to run here if the command fails.
    pub async fn version(&self, command: &Command, what: &str, remedy: &str) -> Result<String> {
        version_in(&self.run(command, Bounds::seconds(300)).await?, what, &self.machine.place(), remedy)
    }

    pub async fn start(&self, command: &Command) -> Result<Box<dyn Process>> {
        self.room.start(command).await
    }

    pub async fn end_session(&mut self) -> Result<()> {
        match self.session.take() {
            Some(session) => session.end().await,
            None => Ok(()),
        }
    }
}

/// The first line of a command's output. `what` is said not to run in `place` if the command failed.
pub fn version_in(output: &Output, what: &str, place: &str, remedy: &str) -> Result<String> {
    let log = without_colours(&output.log());
    if !output.succeeded() {
        return Err(unfit(format!("{what} does not run in {place}{}", last_lines(&log, 3)), remedy));
    }
    Ok(log.trim_start().lines().next().unwrap_or_default().trim().to_owned())
}
