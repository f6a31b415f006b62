//! An environment: a subject whose dependencies are downloaded and which is known to build.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use globset::GlobSet;
use serde::{Deserialize, Serialize};

use super::downloads::{self, COMPLETE, online};
use super::machine::Machine;
use super::worker::Workshop;
use crate::hash;
use crate::record::subject::Subject;
use crate::sandbox::Bounds;
use crate::store::{Store, Tree, TreeId, snapshot, write_atomically};
use crate::toolchain::{Role, Toolchain};

pub struct Environment {
    pub id: String,
    pub subject: Subject,
    pub toolchain: Arc<Toolchain>,
    pub machine: Arc<Machine>,
    pub tree: Tree,
    /// The digest of what `prepare` downloaded.
    pub dependencies: String,
    pub resident: Option<ResidentStart>,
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
}

#[derive(Serialize, Deserialize)]
struct Prepared {
    dependencies: String,
    /// The built tree, or why there is no resident runner.
    resident: Option<Result<TreeId, String>>,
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
        let deps = downloads::folder(workshop, &self.machine, &(&self.toolchain.name, &self.tools, build_files));
        let key = hash::of(&("prepare", &self.machine.id, &self.tools, &self.toolchain.digest, &self.tree.id));
        let known = workshop.store.recall::<Prepared>(&key)?.filter(|_| downloads::are_complete(&deps));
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
        let dependencies = downloads::digest(deps, &self.toolchain.downloads)?;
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
        anyhow::ensure!(!check.was_killed(), "the resident runner's check {}", check.ending);
        let reason = || check.log().lines().last().map_or(format!("its check {}", check.ending), str::to_owned);
        Ok(Prepared { dependencies, resident: Some(if check.succeeded() { Ok(built.id) } else { Err(reason()) }) })
    }
}
