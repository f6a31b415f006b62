//! Finds the git commit that a benchmark was built from.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use super::lists::origin;
use crate::record::{self, summary::Summary};
use crate::spec::Kind;
use crate::store::Store;
use crate::task::rows::is_full_commit;
use crate::task::{Format, Task};
use crate::workshop::subject::checked_out;

pub struct Commits {
    /// Where subjects' folders are now, if they have moved.
    moved: Vec<String>,
    /// By benchmark and subject.
    known: HashMap<(PathBuf, String), Option<String>>,
}

impl Commits {
    pub fn new(moved: &[String]) -> Commits {
        Commits { moved: moved.to_vec(), known: HashMap::new() }
    }

    /// None for a task that is no case, and where the commit is in doubt.
    pub fn of(&mut self, task: &Task) -> Option<String> {
        if task.origin.format != Format::Case || task.environment.folder.is_none() {
            return None;
        }
        let key = origin(task);
        if !self.known.contains_key(&key) {
            self.known.insert(key.clone(), self.find(&key.0, &key.1, &task.base));
        }
        self.known[&key].clone()
    }

    fn find(&self, benchmark: &Path, subject: &str, tree: &str) -> Option<String> {
        let record::summary::SubjectSummary { source, commit, .. } =
            Summary::read(benchmark).ok()?.subjects.remove(subject)?;
        if commit.is_some() {
            return commit;
        }
        // A benchmark of an earlier release has no record of it.
        let in_url = source.rsplit_once('@').map(|(_, revision)| revision.to_owned());
        // A tag or a branch may have moved since.
        let pinned = in_url.or_else(|| in_subject_file(benchmark, &source)).filter(|rev| is_full_commit(rev));
        let mut folders = self.moved.iter().chain([&source]).map(Path::new);
        let scratch = tempfile::tempdir().ok()?;
        let store = Store::open(scratch.path()).ok()?;
        pinned.or_else(|| folders.find_map(|folder| checked_out(&store, folder, tree).ok()?))
    }
}

/// By the benchmark's own copy of the file, since the user's may name a newer commit by now.
fn in_subject_file(benchmark: &Path, name: &str) -> Option<String> {
    let copy =
        record::inside(benchmark, &format!("{}/{}/{name}.toml", record::LIBRARY, Kind::Subjects.folder())).ok()?;
    let file: toml::Table = std::fs::read_to_string(copy).ok()?.parse().ok()?;
    file.get("git")?.get("rev")?.as_str().map(str::to_owned)
}
