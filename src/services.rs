//! What a command needs to find and build subjects.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use anyhow::Result;

use crate::catalog::Catalog;
use crate::cluster::{Leg, Stage};
use crate::fault::{bad_input, unfit};
use crate::record::lock_file::LockFile;
use crate::record::subject::Subject;
use crate::record::summary::Summary;
use crate::record::{self, trees};
use crate::spec::Kind;
use crate::store::{Store, Tree, pack};
use crate::toolchain::{Role, Toolchain};
use crate::workshop::environment::Unprepared;
use crate::workshop::subject::Finder;
use crate::workshop::worker::Workshop;

/// Enough to find and build subjects, with or without a run folder.
pub struct Services {
    pub catalog: Catalog,
    /// A run shares it with its child runs.
    pub workshop: Arc<Workshop>,
    /// By subject tree, the dependencies that an earlier run had.
    pinned_versions: Mutex<BTreeMap<String, Vec<String>>>,
}

impl Services {
    pub fn new(catalog: Catalog, workshop: impl Into<Arc<Workshop>>) -> Services {
        Services { catalog, workshop: workshop.into(), pinned_versions: Mutex::default() }
    }

    /// From now on, the subjects of that lock get the dependencies that they had.
    pub fn install_as_in(&self, lock: &LockFile) {
        let mut pinned = self.pinned_versions.lock().expect("not poisoned");
        for (tree, versions) in &lock.dependencies {
            pinned.entry(tree.clone()).or_insert_with(|| versions.clone());
        }
    }

    pub fn finder(&self) -> Finder<'_> {
        Finder { workshop: &self.workshop, library: &self.catalog.library, languages: &self.catalog.languages }
    }

    pub async fn unprepared(&self, subject: Subject) -> Result<Unprepared> {
        let toolchain = Arc::new(self.toolchain_of(&subject)?);
        let pinned = self.pinned_versions.lock().expect("not poisoned").get(&*subject.tree).cloned();
        Unprepared::new(&self.workshop, subject, toolchain, pinned.unwrap_or_default()).await
    }

    /// With the subject's overrides, and in the language that most of its production files have.
    pub fn toolchain_of(&self, subject: &Subject) -> Result<Toolchain> {
        self.toolchain_in(&self.workshop.store, subject)
    }

    /// The same for a subject whose files are in another cache.
    pub fn toolchain_in(&self, store: &Store, subject: &Subject) -> Result<Toolchain> {
        let Catalog { library, languages, .. } = &self.catalog;
        let Some(name) = &subject.toolchain else {
            let known = library.names(Kind::Toolchains).join(", ");
            return Err(unfit(
                format!(
                    "no toolchain knows the project {}{}",
                    subject.name,
                    self.finder().near_miss(&Tree::load(store, &subject.tree)?)?
                ),
                format!(
                    "give the folder that holds its build file; the toolchains are {known}\n  \
                     help: for any other build, `pipeline new subject DIR` writes a file that takes its commands"
                ),
            ));
        };
        let (source, tree) = (library.get(Kind::Toolchains, name)?, Tree::load(store, &subject.tree)?);
        let mut toolchain =
            Toolchain::compile(&source, &subject.overrides, library, languages)?.with_named_code(store, &tree)?;
        let files = |it: &Toolchain| {
            let own =
                tree.entries().map(|(path, _)| path).filter(|path| it.is_within(path) && !it.foreign.is_match(path));
            own.filter(|path| it.role(path) == Role::Production && it.language.reads(path)).count()
        };
        for language in
            toolchain.file.other_languages.clone().into_iter().filter(|_| !subject.overrides.contains_key("language"))
        {
            let overrides =
                subject.overrides.clone().into_iter().chain([("language".to_owned(), language.into())]).collect();
            let other = Toolchain::compile(&source, &overrides, library, languages)?.with_named_code(store, &tree)?;
            if files(&other) > files(&toolchain) {
                toolchain = other;
            }
        }
        Ok(toolchain)
    }

    /// Puts a subject's tree into the cache if that takes no download, and says whether it is there.
    pub fn take_local_tree(&self, folder: &Path, subject: &Subject) -> Result<bool> {
        let store = &self.workshop.store;
        let is_here = || anyhow::Ok(crate::hash::is_one(&subject.tree) && store.is_whole(&subject.tree)?);
        if is_here()? || trees::take(folder, store, &subject.tree)? {
            return Ok(true);
        }
        // A run on Slurm also has it in the packs of its set-up.
        let packs = Leg::new(folder, Stage::Setup, 0).folder.join(record::PACKS);
        if pack::take_blobs(store, &packs).is_ok() && is_here()? {
            return Ok(true);
        }
        let recorded = Summary::read(folder).ok().and_then(|mut summary| summary.subjects.remove(&subject.name));
        let source = recorded.map(|it| PathBuf::from(it.source));
        let files = source.filter(|path| path.is_absolute()).and_then(|path| self.finder().folder(&path).ok());
        files.map_or(Ok(false), |files| Ok(Tree::from_manifest(store, files)?.id == subject.tree))
    }

    /// Puts the subject's tree into the cache: from the run folder, from one of `moved`, or from where the run had it.
    pub async fn recorded_subject(&self, folder: &Path, name: &str, moved: &[String]) -> Result<Subject> {
        let unknown = || {
            bad_input(format!("the lock of {} has no subject `{name}`", folder.display()), "restore its pipeline.lock")
        };
        let mut lock = LockFile::read(&folder.join(record::LOCK))?;
        let subject = lock.subjects.remove(name).ok_or_else(unknown)?;
        self.install_as_in(&lock);
        self.workshop.keep_private(folder);
        if self.take_local_tree(folder, &subject)? {
            return Ok(subject);
        }
        let (recorded, mut tried) = (Summary::read(folder)?.subjects.remove(name).map(|it| it.source), String::new());
        for source in moved.iter().chain(&recorded) {
            match self.finder().find(source).await {
                Ok((found, _)) if found.tree == subject.tree => return Ok(subject),
                Ok(_) => tried += &format!("\n  {source} has other files than the benchmark was built from"),
                Err(error) => tried += &format!("\n  {}", error.to_string().lines().next().unwrap_or_default()),
            }
        }
        let remedy = "give its unchanged folder: --subject DIR for `verify`, or --set subjects=DIR for a spec";
        Err(bad_input(format!("cannot find the source of {name}{tried}"), remedy))
    }
}
