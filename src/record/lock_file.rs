//! The format of `pipeline.lock`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::baseline::Measurement;
use super::subject::Subject;
use crate::fault::bad_input;
use crate::source::Table;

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
    /// By subject tree: what its toolchain installed, a dependency a line.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub dependencies: BTreeMap<String, Vec<String>>,
    pub baselines: BTreeMap<String, Pin>,
    /// The first release did not write it.
    #[serde(default)]
    pub recipe: Recipe,
    /// For a child run that failed: it pins only what the run had come to.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub unfinished: bool,
    /// The locks of its child runs, by folder. The baselines that they agree on are among this lock's own.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub children: BTreeMap<String, LockFile>,
}

/// How to start the run again.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Recipe {
    /// Its name in `files`.
    pub spec: String,
    /// The params that name a subject.
    pub params: Table,
    /// The name of each subject, by the folder, URL or name that was given for it.
    pub sources: BTreeMap<String, String>,
    /// For those that were folders, the path from the run folder.
    pub folders: BTreeMap<String, String>,
    /// The params from which a URL's user and password were taken out.
    pub withheld: BTreeSet<String>,
    /// The other files and folders that the run read, as they were given.
    pub inputs: BTreeMap<String, Input>,
    /// The names in `files` of the user's own.
    pub own: BTreeSet<String>,
    /// The names in `files` of the specs that others give by a path.
    pub links: BTreeMap<String, String>,
    /// Those of the user's own files that need nothing beside them, and hold no address of a server.
    pub texts: BTreeMap<String, String>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Input {
    /// From the run folder.
    pub path: String,
    /// Of what steps read there.
    pub digests: BTreeSet<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Pin {
    /// Where it was measured.
    pub(super) environment: String,
    pub measurement: Measurement,
}

impl LockFile {
    pub fn read(path: &Path) -> Result<LockFile> {
        super::read_versioned(path)
    }

    pub fn to_obey(path: &Path) -> Result<LockFile> {
        if !path.is_file() {
            let problem = format!("there is no lock file {}", path.display());
            let inside = path.is_dir().then(|| format!("name the file, as in {}", path.join(super::LOCK).display()));
            return Err(bad_input(
                problem,
                inside.unwrap_or("run once without a lock, or name one with --lock".into()),
            ));
        }
        LockFile::read(path)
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
        let mut facts: BTreeMap<_, _> =
            params.chain(files).chain(subjects).chain(environments).chain(baselines).collect();
        // A child's params follow from the rest, and may name its parent's folder.
        for (folder, child) in &self.children {
            let of_child = LockFile { params: Table::new(), ..child.clone() }.facts();
            facts.extend(of_child.into_iter().map(|(name, it)| (format!("in {folder}, {name}"), it)));
        }
        facts
    }

    /// Whether the run or one of its children read this file or folder.
    pub fn has_input(&self, given: &str) -> bool {
        self.recipe.inputs.contains_key(given) || self.children.values().any(|child| child.has_input(given))
    }

    pub fn child(&self, folder: &str) -> Option<LockFile> {
        let mut child = self.children.get(folder)?.clone();
        for (key, pin) in &self.baselines {
            child.baselines.entry(key.clone()).or_insert_with(|| pin.clone());
        }
        Some(child)
    }

    /// A sweep has one baseline many times, and a baseline is large.
    pub fn add_child(&mut self, folder: String, mut child: LockFile) {
        child.baselines.retain(|key, pin| {
            let shared = self.baselines.entry(key.clone()).or_insert_with(|| pin.clone());
            crate::hash::of(shared) != crate::hash::of(pin)
        });
        self.children.insert(folder, child);
    }

    fn sandbox_names(&self) -> BTreeSet<&String> {
        let own = self.environments.values().filter_map(|facts| facts.get("sandbox"));
        own.chain(self.children.values().flat_map(LockFile::sandbox_names)).collect()
    }

    /// The sandbox of its environments, if all had the same.
    pub fn sandbox(&self) -> Option<crate::sandbox::Kind> {
        let names = self.sandbox_names();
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
        other.dependencies.append(&mut self.dependencies);
        for (folder, mut child) in std::mem::take(&mut self.children) {
            other.children.remove(&folder).into_iter().for_each(|theirs| child.join(theirs));
            other.children.insert(folder, child);
        }
        for (name, facts) in std::mem::take(&mut self.environments) {
            other.environments.entry(name).or_default().extend(facts);
        }
        *self = other;
    }
}
