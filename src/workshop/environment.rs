//! An environment: a subject whose dependencies are downloaded and which is known to build.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use globset::GlobSet;
use serde::{Deserialize, Serialize};

use super::downloads::{self, COMPLETE, Download};
use super::machine::Machine;
use super::worker::Workshop;
use crate::fault::Fault;
use crate::hash;
use crate::record::subject::Subject;
use crate::sandbox::Bounds;
use crate::source::Table;
use crate::store::{Store, Tree, TreeId, snapshot, write_atomically};
use crate::syntax::File;
use crate::template::{self, Scope, Value};
use crate::toolchain::{Role, Toolchain, arguments};

pub struct Environment {
    pub id: String,
    pub subject: Subject,
    pub toolchain: Arc<Toolchain>,
    pub machine: Arc<Machine>,
    pub tree: Tree,
    /// The digest of what `prepare` downloaded.
    pub dependencies: String,
    /// What was installed, as the toolchain lists it.
    pub versions: Vec<String>,
    pub resident: Option<ResidentStart>,
    /// Files and folders among the production code that are for tests only.
    test_files: Vec<String>,
}

impl Environment {
    pub fn role(&self, path: &str) -> Role {
        self.toolchain.role_given(path, &self.test_files)
    }

    /// None unless it is a production file in the toolchain's language.
    pub fn source(&self, store: &Store, tree: &Tree, path: &str) -> Result<Option<Arc<File>>> {
        let language = &self.toolchain.language;
        let is_source = self.role(path) == Role::Production && language.reads(path);
        Ok(tree.read_if_present(store, path)?.filter(|_| is_source).and_then(|bytes| language.parse(&bytes).ok()))
    }

    /// The files that define a test, with those that only preparing could find.
    pub fn files_of_test(&self, store: &Store, tree: &Tree, test: &str) -> Result<Vec<String>> {
        let mut files = self.toolchain.files_of_test(store, tree, test)?;
        if files.is_empty() {
            let scope = Scope::default().with("vars", &self.machine.vars).with("test", test);
            files = arguments(&self.toolchain.test_other_files, &scope)?;
            files.retain(|path| self.role(path) == Role::Test && tree.entry(path).is_some());
        }
        Ok(files)
    }

    /// Whether a file of the clean tree is generated or vendored.
    pub fn is_foreign(&self, store: &Store, path: &str) -> Result<bool> {
        self.toolchain.is_foreign(store, &self.tree, path)
    }
}

/// Where a resident runner starts from.
pub struct ResidentStart {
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
    /// The `versions` of an earlier run, to install again.
    pinned: Vec<String>,
}

/// `prepare` may leave this in `dirs.deps`, with a dependency a line.
const VERSIONS: &str = "versions.txt";
/// And this, with a line for each thing that the user should know.
const WARNINGS: &str = "warnings.txt";
/// It may leave this in `dirs.scratch`, with values that replace those of some vars.
const VARS: &str = "vars.json";
/// A repeat finds the versions in this file of `dirs.scratch`.
const PINNED: &str = "pinned.txt";

#[derive(Serialize, Deserialize)]
struct Prepared {
    dependencies: String,
    #[serde(default)]
    versions: Vec<String>,
    #[serde(default)]
    warnings: Vec<String>,
    #[serde(default)]
    vars: Table,
    /// The built tree, or why there is no resident runner.
    resident: Option<Result<TreeId, String>>,
}

impl Unprepared {
    pub async fn new(
        workshop: &Workshop,
        subject: Subject,
        toolchain: Arc<Toolchain>,
        pinned: Vec<String>,
    ) -> Result<Unprepared> {
        let tree = Tree::load(&workshop.store, &subject.tree)?;
        let machine = Machine::for_toolchain(workshop, &toolchain, &tree).await?;
        let tools = machine.tool_versions(workshop, &toolchain, &tree).await?;
        Ok(Unprepared { subject, toolchain, machine, tools, tree, pinned })
    }

    pub async fn prepare(self, workshop: &Workshop) -> Result<Environment> {
        let key = hash::of(&("prepare", &self.machine.id, &self.tools, &self.toolchain.digest, &self.tree.id));
        let (deps, prepared) = self.downloads(workshop, &key).await?;
        for warning in &prepared.warnings {
            tracing::warn!("{}: {warning}", self.subject.name);
        }
        let id = hash::of(&(&key, &prepared.dependencies));
        let id = if prepared.vars.is_empty() { id } else { hash::of(&(id, &prepared.vars)) };
        let machine =
            Machine { id: id.clone(), vars: self.vars_with(&prepared.vars), ..self.machine.with_deps(&deps, false)? };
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
        let test_files = self.toolchain.declared_test_files(&workshop.store, &self.tree)?;
        let Unprepared { subject, toolchain, tree, .. } = self;
        Ok(Environment {
            id,
            subject,
            toolchain,
            machine: Arc::new(machine),
            tree,
            dependencies: prepared.dependencies,
            versions: prepared.versions,
            resident,
            test_files,
        })
    }

    fn vars_with(&self, found: &Table) -> Value {
        let found = found.iter().map(|(name, value)| (name.clone(), template::value(value)));
        Value::from_pairs(template::entries(&self.machine.vars).into_iter().chain(found))
    }

    /// Pinned versions get a folder of their own, unless the usual one has them.
    async fn downloads(&self, workshop: &Workshop, key: &str) -> Result<(PathBuf, Prepared)> {
        // Trees with the same build files share their downloads, so an edit to the code downloads nothing.
        let build_files: Vec<_> =
            self.tree.entries().filter(|(path, _)| self.toolchain.role(path) == Role::Build).collect();
        let needs = (&self.toolchain.name, &self.toolchain.digest, &self.tools, build_files);
        let usual = downloads::folder(workshop, &self.machine, &needs);
        // Child runs may prepare one subject at once.
        let _turn = workshop.store.turn(&key).await?;
        if !self.pinned.is_empty() {
            if downloads::are_complete(&usual)
                && let Ok(prepared) = self.fill(workshop, key, &usual, &[]).await
                && self.pinned.iter().all(|line| prepared.versions.contains(line))
            {
                return Ok((usual, prepared));
            }
            let folder = downloads::folder(workshop, &self.machine, &(&needs, &self.pinned));
            match self.fill(workshop, &hash::of(&(key, &self.pinned)), &folder, &self.pinned).await {
                Ok(prepared) => return Ok((folder, prepared)),
                Err(error) if matches!(error.downcast_ref(), Some(Fault::Unfit { .. })) => {
                    tracing::warn!("the dependencies in the lock cannot be installed, so today's are tried: {error:#}");
                }
                Err(error) => return Err(error),
            }
        }
        let prepared = self.fill(workshop, key, &usual, &[]).await?;
        Ok((usual, prepared))
    }

    async fn fill(&self, workshop: &Workshop, key: &str, deps: &Path, pinned: &[String]) -> Result<Prepared> {
        let prepared = match workshop.store.recall(key)?.filter(|_| downloads::are_complete(deps)) {
            Some(prepared) => prepared,
            None => self.download_and_build(workshop, deps, pinned).await?,
        };
        workshop.store.remember(key, &prepared)?;
        Ok(prepared)
    }

    async fn download_and_build(&self, workshop: &Workshop, deps: &Path, pinned: &[String]) -> Result<Prepared> {
        let what = format!("{} does not build", self.subject.name);
        let lines = (!pinned.is_empty()).then(|| (PINNED, pinned.join("\n") + "\n"));
        let download = Download { deps, tree: &self.tree, command: &self.toolchain.prepare, scratch_file: lines };
        let (worker, _downloading) = download.run(workshop, &self.toolchain, &self.machine, &what).await?;
        write_atomically(&deps.join(COMPLETE), b"")?;
        let dependencies = downloads::digest(deps, &self.toolchain.downloads)?;
        let (versions, warnings) = (lines_of(deps, VERSIONS)?, lines_of(deps, WARNINGS)?);
        let found = crate::record::inside(&worker.scratch_file(""), VARS).ok().map(std::fs::read).transpose()?;
        let vars = found.map_or(Ok(Table::new()), |bytes| serde_json::from_slice(&bytes)).context(VARS)?;
        let prepared = Prepared { dependencies, versions, warnings, vars, resident: None };
        let Some(resident) = &self.toolchain.resident else { return Ok(prepared) };
        let built =
            Tree::from_manifest(&workshop.store, snapshot::everything(&workshop.store, worker.checkout.dir())?)?;
        drop(worker);
        let offline = Machine { vars: self.vars_with(&prepared.vars), ..self.machine.with_deps(deps, false)? };
        let mut worker = workshop.lease_new(offline).await?;
        worker.reset(&built, &GlobSet::empty())?;
        let check = worker
            .run(&worker.command_of(&resident.check)?, Bounds::seconds(self.machine.limits.setup_seconds))
            .await?;
        tracing::debug!("the resident runner's check {}: {}", check.ending, check.log());
        anyhow::ensure!(!check.was_killed(), "the resident runner's check {}", check.ending);
        let reason = || check.log().lines().last().map_or(format!("its check {}", check.ending), str::to_owned);
        let resident = Some(if check.succeeded() { Ok(built.id) } else { Err(reason()) });
        Ok(Prepared { resident, ..prepared })
    }
}

fn lines_of(deps: &Path, name: &str) -> Result<Vec<String>> {
    let bytes = crate::record::inside(deps, name).ok().map(std::fs::read).transpose()?;
    Ok(String::from_utf8_lossy(&bytes.unwrap_or_default()).lines().map(str::to_owned).collect())
}
