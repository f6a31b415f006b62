//! An environment: a subject whose dependencies are downloaded and which is known to build.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use globset::GlobSet;
use serde::{Deserialize, Serialize};

use super::machine::Machine;
use super::subject::Subject;
use super::worker::{Lease, Workshop};
use super::{Role, Toolchain, last_lines};
use crate::fault::unfit;
use crate::hash;
use crate::sandbox::Bounds;
use crate::store::tree::Mode;
use crate::store::{Store, Tree, checkout, scratch, snapshot, write_atomically};
use crate::template::Expr;

const PROXY_VARIABLES: [&str; 4] = ["http_proxy", "https_proxy", "all_proxy", "no_proxy"];

pub struct Environment {
    pub id: String,
    pub subject: Subject,
    pub toolchain: Arc<Toolchain>,
    pub machine: Arc<Machine>,
    pub tree: Tree,
    /// The digest of what `prepare` downloaded.
    pub dependencies: String,
    pub(super) resident: Option<ResidentStart>,
    /// Files and folders among the production code that are for tests only.
    test_files: Vec<String>,
}

impl Environment {
    pub fn role(&self, path: &str) -> Role {
        match self.toolchain.role(path) {
            Role::Production if self.test_files.iter().any(|it| Path::new(path).starts_with(it)) => Role::Test,
            role => role,
        }
    }
}

/// Where a resident runner starts from.
pub(super) struct ResidentStart {
    pub machine: Arc<Machine>,
    /// The tree as `prepare` left it.
    pub built: Tree,
}

/// A subject on a machine that has the toolchain's programs. Nothing has been built yet.
pub struct Unprepared {
    pub subject: Subject,
    pub toolchain: Arc<Toolchain>,
    pub machine: Machine,
    pub tools: BTreeMap<String, String>,
    tree: Tree,
}

#[derive(Serialize, Deserialize)]
struct Prepared {
    dependencies: String,
    /// The built tree, or why there is no resident runner.
    resident: Option<Result<String, String>>,
}

impl Unprepared {
    pub async fn new(workshop: &Workshop, subject: Subject, toolchain: Arc<Toolchain>) -> Result<Unprepared> {
        let tree = Tree::load(&workshop.store, &subject.tree)?;
        let machine = Machine::for_toolchain(workshop, &toolchain, &tree).await?;
        let tools = machine.tool_versions(workshop, &toolchain, &tree).await?;
        Ok(Unprepared { subject, toolchain, machine, tools, tree })
    }

    pub async fn prepare(self, workshop: &Workshop) -> Result<Environment> {
        // Trees with the same build files share their downloads, so an edit to the code downloads nothing.
        let build_files: Vec<_> =
            self.tree.entries().filter(|(path, _)| self.toolchain.role(path) == Role::Build).collect();
        let deps = deps_folder(workshop, &(&self.toolchain.name, &self.tools, build_files));
        let key = hash::of(&("prepare", &self.machine.id, &self.tools, &self.toolchain.digest, &self.tree.id));
        let known = workshop.store.recall::<Prepared>(&key)?.filter(|_| deps.join(COMPLETE).exists());
        let prepared = match known {
            Some(prepared) => prepared,
            None => self.download_and_build(workshop, &deps).await?,
        };
        workshop.store.remember(&key, &prepared)?;
        let id = hash::of(&(&key, &prepared.dependencies));
        let machine = Machine { id: id.clone(), ..self.machine.with_deps(&deps, false)? };
        let resident = match prepared.resident {
            Some(Ok(built)) => Some(ResidentStart {
                machine: Arc::new(Machine { id: format!("{id} resident"), ..machine.clone() }),
                built: Tree::load(&workshop.store, &built)?,
            }),
            Some(Err(reason)) => {
                tracing::warn!("{}: no resident runner, so tests run with the build tool: {reason}", self.subject.name);
                None
            }
            None => None,
        };
        let test_files = self.test_files(&workshop.store)?;
        let Unprepared { subject, toolchain, tree, .. } = self;
        Ok(Environment {
            id,
            subject,
            toolchain,
            machine: Arc::new(machine),
            tree,
            dependencies: prepared.dependencies,
            resident,
            test_files,
        })
    }

    fn test_files(&self, store: &Store) -> Result<Vec<String>> {
        let (language, mut found) = (&self.toolchain.language, Vec::new());
        let key = hash::of(&("test files", &self.tree.id, &self.toolchain.digest, &language.digest));
        if let Some(known) = store.recall(&key)? {
            return Ok(known);
        }
        let is_source = |path: &&String| language.reads(path) && self.toolchain.role(path) == Role::Production;
        for path in
            self.tree.entries().map(|(path, _)| path).filter(is_source).take_while(|_| language.names_test_files())
        {
            // Tracing warns of a file that cannot be parsed.
            if let Ok(file) = language.parse(&self.tree.read(store, path)?) {
                found.extend(language.test_files_in(path, file)?);
            }
        }
        store.remember(&key, &found)?;
        Ok(found)
    }

    async fn download_and_build(&self, workshop: &Workshop, deps: &Path) -> Result<Prepared> {
        let what = format!("{} does not build", self.subject.name);
        let (worker, _downloading) =
            online(workshop, &self.toolchain, &self.machine, deps, &self.tree, &self.toolchain.prepare, &what).await?;
        write_atomically(&deps.join(COMPLETE), b"")?;
        let dependencies = digest_of_downloads(deps, &self.toolchain.downloads)?;
        let Some(resident) = &self.toolchain.resident else { return Ok(Prepared { dependencies, resident: None }) };
        let built =
            Tree::from_manifest(&workshop.store, snapshot::everything(&workshop.store, worker.checkout.dir())?)?;
        drop(worker);
        let mut worker = workshop.lease_new(self.machine.with_deps(deps, false)?).await?;
        worker.reset(&built, &GlobSet::empty())?;
        let check = worker
            .run(&worker.command_of(&resident.check)?, Bounds::seconds(self.machine.limits.setup_seconds))
            .await?;
        tracing::debug!("the resident runner's check {}: {}", check.ending, check.log());
        let reason = || check.log().lines().last().map_or(format!("its check {}", check.ending), str::to_owned);
        Ok(Prepared { dependencies, resident: Some(if check.succeeded() { Ok(built.id) } else { Err(reason()) }) })
    }
}

/// Marks a folder of downloads that a `prepare` has finished with.
pub const COMPLETE: &str = ".complete";

pub fn deps_folder(workshop: &Workshop, key: &impl Serialize) -> PathBuf {
    workshop.store.dir().join("deps").join(hash::of(key))
}

/// Runs a command with the network and the user's mirrors, proxies and certificates. Gives its worker, and the
/// lock on `deps`.
pub async fn online<'a>(
    workshop: &'a Workshop,
    toolchain: &Toolchain,
    machine: &Machine,
    deps: &Path,
    tree: &Tree,
    command: &Expr,
    problem: &str,
) -> Result<(Lease<'a>, std::fs::File)> {
    let machine = machine.with_deps(deps, true)?;
    let lock_file = deps.with_extension("lock");
    let lock = tokio::task::spawn_blocking(move || scratch::lock(&lock_file)).await??;
    let mut worker = workshop.lease_new(machine).await?;
    worker.reset(tree, &GlobSet::empty())?;
    for (name, paths) in &toolchain.file.prepare.host_files {
        crate::store::tree::check_path(name)?;
        if let Some(bytes) = paths.iter().find_map(|path| std::fs::read(expand(path)?).ok()) {
            checkout::write(&worker.scratch_file(name), &bytes, Mode::File)?;
        }
    }
    let mut command = worker.command_of(command)?;
    let proxies = PROXY_VARIABLES.iter().flat_map(|name| [name.to_string(), name.to_uppercase()]);
    for name in proxies.chain(toolchain.file.prepare.host_env.iter().cloned()) {
        command.env.extend(std::env::var(&name).ok().map(|value| (name, value)));
    }
    let output = worker.run(&command, Bounds::seconds(worker.machine.limits.setup_seconds)).await?;
    if !output.succeeded() {
        let problem = format!("{problem}: the {} toolchain's command {}", toolchain.name, output.ending);
        return Err(failed_setup(workshop, &problem, &output.log()));
    }
    Ok((worker, lock))
}

/// Shows the end of the log, and keeps all of it.
pub(super) fn failed_setup(workshop: &Workshop, problem: &str, log: &str) -> anyhow::Error {
    let file = workshop.store.dir().join("logs").join(format!("{}.log", hash::of(problem)));
    let kept = write_atomically(&file, log.as_bytes()).map(|()| format!("; the whole log is in {}", file.display()));
    let remedy =
        format!("make the project build and pass its tests with its own build tool{}", kept.unwrap_or_default());
    unfit(format!("{problem}{}", last_lines(log, 25)), remedy)
}

/// A path that may start with `~` or with a variable.
fn expand(path: &str) -> Option<PathBuf> {
    let (first, rest) = path.split_once('/').unwrap_or((path, ""));
    let start = match first {
        "~" => std::env::home_dir()?,
        _ if first.starts_with('$') => std::env::var_os(&first[1..])?.into(),
        _ => return Some(path.into()),
    };
    Some(if rest.is_empty() { start } else { start.join(rest) })
}

/// By file name and content, since folders may be named after a mirror.
fn digest_of_downloads(deps: &Path, wanted: &GlobSet) -> Result<String> {
    let mut files = Vec::new();
    for entry in ignore::WalkBuilder::new(deps).standard_filters(false).build() {
        let entry = entry?;
        if wanted.is_match(entry.path().strip_prefix(deps)?) && entry.path().is_file() {
            files.push((
                entry.file_name().to_string_lossy().into_owned(),
                hash::of_bytes(&std::fs::read(entry.path())?),
            ));
        }
    }
    files.sort();
    Ok(hash::of(&files))
}
