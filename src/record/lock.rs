//! `pipeline.lock`: everything that a result depends on, and the measurements that must not be made twice.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::baseline::Measurement;
use super::subject::Subject;
use super::{FORMAT, LOCK, RunFolder};
use crate::fault::bad_input;
use crate::source::{Json, Table};
use crate::spec::library::shipped_digests;
use crate::spec::{Kind, Library};
use crate::store::TreeId;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct LockFile {
    pub format: u64,
    /// The release that wrote it. Another may use it.
    pub pipeline: String,
    /// The digest of all the files that it ships.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub shipped: String,
    /// Without those that name a subject.
    pub params: Table,
    pub files: BTreeMap<String, String>,
    pub subjects: BTreeMap<String, Subject>,
    /// By subject tree, or `plain` for commands that have no subject.
    pub environments: BTreeMap<String, BTreeMap<String, String>>,
    pub baselines: BTreeMap<String, Pin>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Pin {
    /// Where it was measured.
    environment: String,
    pub measurement: Measurement,
}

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
    /// The first shipped file that differs from that release's.
    renewed: OnceLock<String>,
}

impl LockFile {
    pub fn read(path: &Path) -> Result<LockFile> {
        super::read_versioned(path)
    }

    /// What both locks pin, and pin differently. Measured times are left out.
    pub fn conflicts(&self, other: &LockFile) -> Vec<String> {
        let (ours, theirs) = (self.facts(), other.facts());
        let differing =
            ours.iter().filter_map(|(name, it)| Some((name, it, theirs.get(name).filter(|other| *other != it)?)));
        differing.map(|(name, ours, theirs)| format!("{name} is {theirs}, and not {ours}")).collect()
    }

    fn facts(&self) -> BTreeMap<String, String> {
        let params = self.params.iter().map(|(name, it)| (format!("the param {name}"), it.to_string()));
        let files = self.files.iter().map(|(name, it)| (format!("the file {name}"), it.clone()));
        let subjects = self.subjects.iter().map(|(name, it)| (format!("the tree of {name}"), it.tree.to_string()));
        let environments = self.environments.iter().flat_map(|(of, facts)| {
            facts.iter().map(move |(name, it)| (format!("the {name} of the environment {of}"), it.clone()))
        });
        let baselines = self.baselines.iter().map(|(key, pin)| {
            let tests: Vec<_> = pin.measurement.tests.iter().map(|it| &it.name).collect();
            (format!("the digest of the usable tests in the baseline {key}"), crate::hash::of(&tests))
        });
        params.chain(files).chain(subjects).chain(environments).chain(baselines).collect()
    }

    /// The sandbox of its environments, if all had the same.
    pub fn sandbox(&self) -> Option<crate::sandbox::Kind> {
        let names: BTreeSet<_> = self.environments.values().filter_map(|facts| facts.get("sandbox")).collect();
        let name = names.first().filter(|_| names.len() == 1)?;
        serde_json::from_value(name.as_str().into()).ok()
    }

    /// Whether the baselines that both have are the same in every measure.
    pub fn measures_like(&self, other: &LockFile) -> bool {
        let digest = |pin: &Pin| crate::hash::of(&pin.measurement);
        self.baselines.iter().all(|(key, pin)| other.baselines.get(key).is_none_or(|it| digest(it) == digest(pin)))
    }

    /// Adds what only the other has.
    pub fn join(&mut self, mut other: LockFile) {
        other.files.append(&mut self.files);
        other.subjects.append(&mut self.subjects);
        other.baselines.append(&mut self.baselines);
        for (name, facts) in std::mem::take(&mut self.environments) {
            other.environments.entry(name).or_default().extend(facts);
        }
        *self = other;
    }
}

impl Lock {
    /// `from` is a lock to obey; without it, the folder's own earlier lock only lends its measurements.
    pub fn new(dir: &Path, from: Option<&Path>, strictness: Strictness, params: Table) -> Result<Lock> {
        let path = dir.join(LOCK);
        let earlier = match (from.unwrap_or(&path), strictness) {
            (own, Strictness::Free) => LockFile::read(own).unwrap_or_default(),
            (missing, _) if !missing.is_file() => {
                return Err(bad_input(
                    format!("there is no lock file {}", missing.display()),
                    "run once without --locked, or name one with --lock",
                ));
            }
            (given, _) => LockFile::read(given)?,
        };
        let lender = from.and_then(Path::parent).map(|it| Path::new(".").join(it));
        Lock::obeying(lender, earlier, strictness, params)
    }

    /// For a run that goes on from a set-up or from shards.
    pub fn continuing(earlier: LockFile, params: Table) -> Result<Lock> {
        Lock::obeying(None, earlier, Strictness::Partial, params)
    }

    fn obeying(lender: Option<PathBuf>, earlier: LockFile, strictness: Strictness, params: Table) -> Result<Lock> {
        let (pipeline, shipped) = (env!("CARGO_PKG_VERSION").into(), crate::hash::of(shipped_digests()));
        let is_of_other_release = strictness != Strictness::Free && earlier.shipped != shipped;
        let current = LockFile { format: FORMAT, pipeline, shipped, params: params.clone(), ..LockFile::default() };
        let lock = Lock {
            lender,
            earlier,
            strictness,
            current: Mutex::new(current),
            is_of_other_release,
            renewed: OnceLock::new(),
        };
        // Another release could not pin a param that it did not have.
        let is_pinned = |(name, _): &(&String, &Json)| !is_of_other_release || lock.earlier.params.contains_key(*name);
        let shown =
            |params: &Table| params.iter().filter(is_pinned).map(|(name, it)| (name.clone(), it.to_string())).collect();
        lock.compare("the param", &shown(&lock.earlier.params), &shown(&params), true)?;
        Ok(lock)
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
        let other = if what == "the environment's" { "pass --any-environment" } else { "run without --locked" };
        Err(bad_input(format!("the run differs from its lock:{lines}"), format!("restore what differs, or {other}")))
    }

    /// Reads every data file that the lock names, so that a changed one is refused before anything runs.
    pub fn check_files_ahead(&self, library: &Library) -> Result<()> {
        for (folder, file) in self
            .earlier
            .files
            .keys()
            .filter(|_| self.strictness != Strictness::Free)
            .filter_map(|it| it.split_once('/'))
        {
            if let Some((kind, name)) = Kind::named(folder)
                .filter(|kind| *kind != Kind::Specs)
                .and_then(|kind| Some((kind, file.strip_suffix(kind.extension())?)))
            {
                library.find(kind, name)?;
            }
        }
        self.files(library, [])
    }

    /// Notes the data files read so far, and `more`.
    pub fn files(&self, library: &Library, more: impl IntoIterator<Item = (String, String)>) -> Result<()> {
        let used = library.used().into_iter().map(|(name, source)| (name, source.digest()));
        let files: BTreeMap<String, String> = used.chain(more).collect();
        let (ours, pinned): (BTreeMap<_, _>, _) = files
            .clone()
            .into_iter()
            .partition(|(_, digest)| self.is_of_other_release && shipped_digests().contains(digest));
        if let Some((name, _)) = ours.iter().find(|(name, digest)| self.earlier.files.get(*name) != Some(digest)) {
            self.renewed.get_or_init(|| name.clone());
        }
        self.compare("the file", &self.earlier.files, &pinned, false)?;
        self.current.lock().expect("not poisoned").files.extend(files);
        Ok(())
    }

    /// What the lock that the run obeys calls these files. A repeat uses that name, so that its cases are the same.
    pub fn name_of(&self, subject: &Subject) -> Option<String> {
        let same_files = self.earlier.subjects.values().filter(|locked| locked.tree == subject.tree);
        let locked = same_files.min_by_key(|locked| locked.name != subject.name)?;
        (self.strictness != Strictness::Free).then(|| locked.name.clone())
    }

    pub fn tree_of(&self, subject: &str) -> Option<TreeId> {
        self.current.lock().expect("not poisoned").subjects.get(subject).map(|subject| subject.tree.clone())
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
        let known = self.current.lock().expect("not poisoned").subjects.insert(subject.name.clone(), subject.clone());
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
        self.current.lock().expect("not poisoned").environments.entry(name.to_owned()).or_default().extend(facts);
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
        self.current.lock().expect("not poisoned").baselines.insert(key, Pin { environment, measurement });
    }

    /// For cases that come from another run.
    pub fn adopt_baselines(&self, other: LockFile) {
        self.current.lock().expect("not poisoned").baselines.extend(other.baselines);
    }

    pub fn earlier_files(&self) -> impl Iterator<Item = &String> {
        self.earlier.files.keys()
    }

    /// Only a run that has finished saves its lock, so that the lock always describes the cases beside it.
    pub fn save(&self, folder: &RunFolder) -> Result<()> {
        let mut saved = self.current.lock().expect("not poisoned").clone();
        if let Some(name) = self.renewed.get() {
            tracing::warn!(
                "the lock is of another release. Shipped files such as {name} differ, and so may the results"
            );
        } else if matches!(self.strictness, Strictness::Locked | Strictness::AnyEnvironment) {
            // The lock that was obeyed is handed on, with any name that this run gave a subject.
            let subjects = std::mem::replace(&mut saved, self.earlier.clone()).subjects;
            saved.subjects.extend(subjects);
        }
        folder.write(LOCK, &super::pretty(&saved)?)
    }
}
