//! Plans a run again from its lock, with the data files that its folder kept.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::planning::{Planned, Planner};
use crate::catalog::Catalog;
use crate::fault::bad_input;
use crate::record::LIBRARY;
use crate::record::lock_file::{Input, LockFile};
use crate::record::summary::Summary;
use crate::spec::library::{Kept, built_in};
use crate::spec::{Kind, Library};

/// The run that is being repeated.
pub struct Original<'a> {
    pub lock: &'a LockFile,
    /// The folder of its lock, which may hold nothing else.
    pub folder: PathBuf,
    /// The user's own, which come before the run's.
    pub libraries: &'a [PathBuf],
    pub is_online: bool,
}

impl Original<'_> {
    /// The params are the lock's, but for those that `planner` sets.
    pub fn plan(&self, planner: Planner) -> Result<Planned> {
        let recipe = &self.lock.recipe;
        let (mut spec, mut given) = (recipe.spec.clone(), self.lock.params.clone());
        given.extend(recipe.params.clone());
        // The first release wrote these only in run.json.
        if spec.is_empty() {
            let unnamed = |_| bad_input("the lock does not name its spec", "name the spec and its subject as well");
            let summary = Summary::read(&self.folder).map_err(unnamed)?;
            (spec, given) = (format!("specs/{}.toml", summary.spec), summary.params);
        }
        if let Some(name) = recipe.withheld.iter().find(|name| !planner.is_set(name)) {
            let problem = format!("the param `{name}` had a user or a password in a URL, which no lock keeps");
            return Err(bad_input(problem, format!("add --set {name}=VALUE")));
        }
        let kept = self.kept(self.lock, &self.folder);
        self.check_files(&kept)?;
        let library = Library::new(None, self.libraries)?.repeating(kept);
        let source = library.spec(&spec, None)?.ok_or_else(|| missing(&spec, &self.folder.join(LIBRARY)))?;
        Planner { given, ..planner }.plan(source, Catalog::new(library))
    }

    fn kept(&self, lock: &LockFile, folder: &Path) -> Kept {
        let of_child = |(name, lock): (&String, _)| (name.clone(), self.kept(lock, &folder.join(name)));
        Kept {
            folder: folder.join(LIBRARY),
            pinned: lock.files.clone(),
            spec: lock.recipe.spec.clone(),
            texts: lock.recipe.texts.clone(),
            links: lock.recipe.links.clone(),
            is_online: self.is_online,
            moved: self.moved(lock, folder),
            children: lock.children.iter().map(of_child).collect(),
        }
    }

    /// An input is looked for where it was, as seen from the run folder, and otherwise as it was typed.
    fn moved(&self, lock: &LockFile, folder: &Path) -> BTreeMap<String, String> {
        let found = |(given, input): (&String, &Input)| {
            let path = folder.join(&input.path).canonicalize().ok()?;
            let is_as_typed = Path::new(given).canonicalize().is_ok_and(|typed| typed == path);
            // What the run made itself, the repeat makes again.
            let is_own_work = self
                .folder
                .canonicalize()
                .is_ok_and(|root| self.lock.children.keys().any(|child| path.starts_with(root.join(child))));
            (!is_as_typed && !is_own_work).then(|| (given.clone(), path.to_string_lossy().into_owned()))
        };
        lock.recipe.inputs.iter().filter_map(found).collect()
    }

    /// A data file that is missing or changed is refused now, and not when its child run starts.
    fn check_files(&self, kept: &Kept) -> Result<()> {
        let library = Library::new(None, self.libraries)?.repeating(kept.clone());
        for (name, digest) in &kept.pinned {
            let Some((kind, bare)) = Kind::of_pinned(name) else { continue };
            let found = match kind {
                Kind::Specs | Kind::Flows => kept.file(name)?.or(library.peek(kind, bare)?),
                _ => library.peek(kind, bare)?,
            };
            let found = found.ok_or_else(|| missing(name, &kept.folder))?.digest();
            // Where today's built-in file stands in, the lock decides.
            if found != *digest && built_in(kind, bare).is_none_or(|ours| ours.digest() != found) {
                let problem = format!("the run differs from its lock:\n  the file {name} is {found}, and was {digest}");
                return Err(bad_input(problem, format!("restore it in {}", kept.folder.display())));
            }
        }
        kept.children.values().try_for_each(|child| self.check_files(child))
    }
}

fn missing(name: &str, library: &Path) -> anyhow::Error {
    let problem = format!("the lock pins {name}, which is neither in {} nor built in", library.display());
    bad_input(problem, "get the whole run folder, or name a folder that has the file with --library")
}
