//! The lock of a run under way: it notes all that the result depends on, and compares that with the lock that it obeys.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, OnceLock};

use anyhow::Result;

use super::baseline::Measurement;
use super::lock_file::{LockFile, Pin, Recipe};
use super::moves::{self, Moves};
use super::subject::Subject;
use super::{FORMAT, LIBRARY, LOCK, RunFolder};
use crate::fault::bad_input;
use crate::source::Table;
use crate::spec::library::shipped_digests;
use crate::spec::{Kind, Library};
use crate::store::TreeId;

#[derive(Clone, Copy, PartialEq)]
pub enum Strictness {
    Free,
    Locked,
    /// Locked, but the sandbox, image, tools and downloads may differ.
    AnyEnvironment,
    /// For the lock of a run's earlier parts, which may lack what the later ones use.
    Partial,
}

pub struct Lock {
    lender: Option<PathBuf>,
    earlier: LockFile,
    strictness: Strictness,
    current: Mutex<LockFile>,
    /// Whether it obeys a lock that a release with other files wrote.
    is_of_other_release: bool,
    /// The files that were the user's own. No built-in file may take their place.
    own_files: BTreeSet<String>,
    /// The first shipped file that differs from that release's.
    renewed: OnceLock<String>,
}

impl Lock {
    /// `from` is a lock to obey; without it, the folder's own earlier lock only lends its measurements.
    pub fn new(dir: &Path, from: Option<&Path>, strictness: Strictness) -> Result<Lock> {
        let path = dir.join(LOCK);
        let earlier = match (from.unwrap_or(&path), strictness) {
            (own, Strictness::Free) => LockFile::read(own).unwrap_or_default(),
            (given, _) => LockFile::to_obey(given)?,
        };
        let lender = from.and_then(Path::parent).map(|it| Path::new(".").join(it));
        // The first release kept copies of just the user's own files.
        let copies = lender.as_deref().unwrap_or(dir).join(LIBRARY);
        let is_own = |name: &&String| earlier.recipe.spec.is_empty() && copies.join(name).is_file();
        let own_files: Vec<String> = earlier.files.keys().filter(is_own).cloned().collect();
        let mut lock = Lock::obeying(lender, earlier, strictness);
        lock.own_files.extend(own_files);
        Ok(lock)
    }

    /// For a run that goes on from a set-up or from shards.
    pub fn continuing(earlier: LockFile) -> Lock {
        Lock::obeying(None, earlier, Strictness::Partial)
    }

    /// For the child run in `dir`, which is `folder` inside this run's.
    pub fn for_child(&self, folder: &str, dir: &Path) -> Result<Lock> {
        if self.strictness == Strictness::Free {
            return Lock::new(dir, None, Strictness::Free);
        }
        // A set-up may not have come so far, nor a run in which an earlier child failed.
        let unreached =
            || LockFile { baselines: self.earlier.baselines.clone(), unfinished: true, ..LockFile::default() };
        let earlier = self.earlier.child(folder).unwrap_or_else(unreached);
        let strictness = if earlier.unfinished { Strictness::Partial } else { self.strictness };
        Ok(Lock::obeying(self.lender.as_ref().map(|lender| lender.join(folder)), earlier, strictness))
    }

    fn obeying(lender: Option<PathBuf>, earlier: LockFile, strictness: Strictness) -> Lock {
        let (pipeline, shipped) = (env!("CARGO_PKG_VERSION").into(), crate::hash::of(shipped_digests()));
        let is_of_other_release = strictness != Strictness::Free && earlier.format > 0 && earlier.shipped != shipped;
        let current = Mutex::new(LockFile { format: FORMAT, pipeline, shipped, ..LockFile::default() });
        let own_files = earlier.recipe.own.clone();
        Lock { lender, earlier, strictness, current, is_of_other_release, own_files, renewed: OnceLock::new() }
    }

    fn current(&self) -> MutexGuard<'_, LockFile> {
        self.current.lock().expect("not poisoned")
    }

    /// The lock that the run obeys, if any.
    pub fn obeyed(&self) -> Option<&LockFile> {
        (self.strictness != Strictness::Free).then_some(&self.earlier)
    }

    pub fn note_params(&self, params: Table) {
        self.current().params = params;
    }

    /// A file or a folder may have moved, since its content is compared when it is read.
    pub fn check_params(&self) -> Result<()> {
        let moves = self.moves();
        let params = self.current().params.clone();
        // Another release could not pin a param that it did not have.
        let is_pinned = |name: &String| !self.is_of_other_release || self.earlier.params.contains_key(name);
        let shown = |params: &Table| {
            let compared = params.iter().filter(|(name, _)| is_pinned(name) && !moves.contains_key(*name));
            compared.map(|(name, it)| (name.clone(), it.to_string())).collect()
        };
        self.compare("the param", &shown(&self.earlier.params), &shown(&params), true)
    }

    fn moves(&self) -> Moves {
        moves::between(&self.earlier, &self.current().params)
    }

    /// Notes that a step has read `digest` from a file or a folder, which is at `path` from the run folder.
    pub fn input(&self, given: &str, path: String, digest: &str) -> Result<()> {
        self.note_recipe(|recipe| {
            let input = recipe.inputs.entry(given.to_owned()).or_default();
            input.path = path;
            input.digests.insert(digest.to_owned());
        });
        // The parts of a run read different parts of one input.
        if self.is_strict() { moves::check_content(&self.earlier, &self.moves(), given, digest) } else { Ok(()) }
    }

    /// For the outermost run, once it has ended: a param may differ from the lock only to say where an input is.
    pub fn check_moves_were_read(&self, children: BTreeMap<String, LockFile>) -> Result<()> {
        let read = LockFile { recipe: self.current().recipe.clone(), children, ..LockFile::default() };
        if self.is_strict() { moves::check_read(&read, &self.moves()) } else { Ok(()) }
    }

    fn is_strict(&self) -> bool {
        matches!(self.strictness, Strictness::Locked | Strictness::AnyEnvironment)
    }

    pub fn note_recipe<T>(&self, change: impl FnOnce(&mut Recipe) -> T) -> T {
        change(&mut self.current().recipe)
    }

    pub fn note_dependencies(&self, tree: &TreeId, versions: &[String]) {
        if !versions.is_empty() {
            self.current().dependencies.insert(tree.to_string(), versions.to_vec());
        }
    }

    /// The folder of the other run whose lock this one obeys.
    pub fn lender(&self) -> Option<&Path> {
        self.lender.as_deref()
    }

    /// With `whole`, a name that only the lock has is a difference too.
    fn compare(
        &self,
        what: &str,
        locked: &BTreeMap<String, String>,
        now: &BTreeMap<String, String>,
        whole: bool,
    ) -> Result<()> {
        let names: BTreeSet<&String> = now.keys().chain(locked.keys().filter(|_| whole)).collect();
        let shown = |value: Option<&String>| value.map_or("absent".to_owned(), String::clone);
        let is_pinned = |name: &&String| self.strictness != Strictness::Partial || locked.contains_key(*name);
        let differing = names.into_iter().filter(is_pinned).filter(|name| locked.get(*name) != now.get(*name));
        let lines: String = differing
            .map(|name| format!("\n  {what} {name} is {}, and was {}", shown(now.get(name)), shown(locked.get(name))))
            .collect();
        if self.strictness == Strictness::Free || lines.is_empty() {
            return Ok(());
        }
        if self.strictness == Strictness::Partial {
            let problem = format!("the run differs from the set-up or the shards that it goes on from:{lines}");
            return Err(bad_input(problem, "give every part the same files, params and sandbox"));
        }
        let other = if what == "the environment's" { "pass --any-environment" } else { "run without the lock" };
        Err(bad_input(format!("the run differs from its lock:{lines}"), format!("restore what differs, or {other}")))
    }

    /// Reads every data file that the lock names, so that a changed one is refused before anything runs.
    pub fn check_files_ahead(&self, library: &Library) -> Result<()> {
        let pinned = self.obeyed().into_iter().flat_map(|lock| lock.files.keys());
        for (kind, name) in pinned.filter_map(|name| Kind::of_pinned(name)).filter(|(kind, _)| *kind != Kind::Specs) {
            library.find(kind, name)?;
        }
        self.files(library, [])
    }

    /// Notes the data files read so far, and `more`.
    pub fn files(&self, library: &Library, more: impl IntoIterator<Item = (String, String)>) -> Result<()> {
        let used = library.used();
        let digests = used.iter().map(|(name, source)| (name.clone(), source.digest()));
        let files: BTreeMap<String, String> = digests.chain(more).collect();
        let replaces_own =
            |name: &String| self.own_files.contains(name) && used.get(name).is_some_and(|it| it.path.is_none());
        let is_renewable = |(name, digest): &(String, String)| {
            self.is_of_other_release && shipped_digests().contains(digest) && !replaces_own(name)
        };
        let (ours, pinned): (BTreeMap<_, _>, _) = files.clone().into_iter().partition(is_renewable);
        if let Some((name, _)) = ours.iter().find(|(name, digest)| self.earlier.files.get(*name) != Some(digest)) {
            self.renewed.get_or_init(|| name.clone());
        }
        self.compare("the file", &self.earlier.files, &pinned, false)?;
        self.current().files.extend(files);
        Ok(())
    }

    /// What the lock that the run obeys calls these files. A repeat uses that name, so that its cases are the same.
    pub fn name_of(&self, subject: &Subject) -> Option<String> {
        let same_files = self.earlier.subjects.values().filter(|locked| locked.tree == subject.tree);
        let locked = same_files.min_by_key(|locked| locked.name != subject.name)?;
        (self.strictness != Strictness::Free).then(|| locked.name.clone())
    }

    pub fn tree_of(&self, subject: &str) -> Option<TreeId> {
        self.current().subjects.get(subject).map(|subject| subject.tree.clone())
    }

    pub fn subject(&self, subject: &Subject) -> Result<()> {
        // A folder may have been renamed; its content is what counts.
        let locked = self
            .earlier
            .subjects
            .values()
            .find(|it| it.tree == subject.tree)
            .or(self.earlier.subjects.get(&subject.name));
        let tree = |it: &Subject| (subject.name.clone(), it.tree.to_string());
        self.compare("the tree of", &locked.map(tree).into_iter().collect(), &[tree(subject)].into(), true)?;
        let known = self.current().subjects.insert(subject.name.clone(), subject.clone());
        match known.filter(|it| it.tree != subject.tree) {
            Some(_) => {
                Err(bad_input(format!("two subjects are named {}", subject.name), "rename one of their folders"))
            }
            None => Ok(()),
        }
    }

    pub fn environment(&self, name: &str, facts: BTreeMap<String, String>) -> Result<()> {
        if self.strictness != Strictness::AnyEnvironment {
            self.compare(
                "the environment's",
                &self.earlier.environments.get(name).cloned().unwrap_or_default(),
                &facts,
                false,
            )?;
        }
        self.current().environments.entry(name.to_owned()).or_default().extend(facts);
        Ok(())
    }

    pub fn pinned(&self, key: &str, environment: &str) -> Option<Measurement> {
        let pin = self
            .earlier
            .baselines
            .get(key)
            .filter(|pin| self.strictness != Strictness::Free || pin.environment == environment);
        pin.map(|pin| pin.measurement.clone())
    }

    pub fn pin(&self, key: String, environment: String, measurement: Measurement) {
        self.current().baselines.insert(key, Pin { environment, measurement });
    }

    /// For cases that come from another run.
    pub fn adopt_measurements(&self, other: LockFile) {
        let mut current = self.current();
        current.baselines.extend(other.baselines);
        current.dependencies.extend(other.dependencies);
    }

    pub fn earlier_files(&self) -> impl Iterator<Item = &String> {
        self.earlier.files.keys()
    }

    /// What a child run had pinned when it failed.
    pub fn unfinished(&self) -> LockFile {
        LockFile { unfinished: true, ..self.current().clone() }
    }

    /// Only a run that has finished saves its lock, so that the lock always describes the cases beside it.
    pub fn save(&self, folder: &RunFolder, children: BTreeMap<String, LockFile>) -> Result<LockFile> {
        let mut saved = self.current().clone();
        if let Some(name) = self.renewed.get() {
            tracing::warn!(
                "the lock is of another release. Shipped files such as {name} differ, and so may the results"
            );
        } else if self.is_strict() {
            // The lock that was obeyed is handed on, with this run's names and places.
            let own = std::mem::replace(&mut saved, self.earlier.clone());
            saved.subjects.extend(own.subjects);
            saved.baselines.retain(|key, _| own.baselines.contains_key(key));
            (saved.params, saved.recipe, saved.children) = (own.params, own.recipe, own.children);
        }
        children.into_iter().for_each(|(name, child)| saved.add_child(name, child));
        folder.write(LOCK, &super::pretty(&saved)?)?;
        Ok(saved)
    }
}
