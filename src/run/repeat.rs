//! Plans a run again from its lock, with the data files that its folder kept.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::planning::{Planned, Request};
use crate::catalog::Catalog;
use crate::fault::bad_input;
use crate::record::LIBRARY;
use crate::record::lock_file::LockFile;
use crate::record::summary::Summary;
use crate::spec::Library;
use crate::spec::library::Kept;

pub struct Repeat<'a> {
    pub lock: &'a LockFile,
    /// The folder of the run that wrote the lock. It may hold nothing else.
    pub folder: PathBuf,
    /// The user's own, which come before the run's.
    pub libraries: &'a [PathBuf],
    pub is_online: bool,
}

impl Repeat<'_> {
    /// The params are the lock's, but for those that `request` sets.
    pub fn plan_whole(&self, request: Request) -> Result<Planned> {
        let (mut spec, mut given) = (self.lock.recipe.spec.clone(), self.lock.params.clone());
        given.extend(self.lock.recipe.params.clone());
        // The first release wrote these only in run.json.
        if spec.is_empty() {
            let unnamed = |_| bad_input("the lock does not name its spec", "name the spec and its subject as well");
            let summary = Summary::read(&self.folder).map_err(unnamed)?;
            (spec, given) = (format!("specs/{}.toml", summary.spec), summary.params);
        }
        self.plan(&spec, Request { given, moved: self.moved(), ..request })
    }

    /// `out` is the outermost folder of the new run. What is in there has not moved, whatever its path.
    pub(super) fn plan_child(&self, request: Request, out: &Path) -> Result<Planned> {
        let mut moved = self.moved();
        moved.retain(|given, _| !Path::new(given).starts_with(out));
        self.plan(&self.lock.recipe.spec, Request { moved, ..request })
    }

    fn plan(&self, spec: &str, request: Request) -> Result<Planned> {
        let kept = Kept {
            folder: self.folder.join(LIBRARY),
            pinned: self.lock.files.keys().cloned().collect(),
            texts: self.lock.recipe.texts.clone(),
            links: self.lock.recipe.links.clone(),
            is_online: self.is_online,
        };
        let library = Library::new(None, self.libraries)?.repeating(kept);
        let missing = || {
            let problem = format!("{spec} is neither in {} nor built in", self.folder.join(LIBRARY).display());
            bad_input(problem, "get the whole run folder, or name the spec's file as well")
        };
        request.plan(library.spec(spec, None)?.ok_or_else(missing)?, Catalog::new(library))
    }

    /// An input is looked for where it was, as seen from the run folder, and otherwise as it was typed.
    fn moved(&self) -> BTreeMap<String, String> {
        let found = |(given, way): (&String, &String)| {
            let path = self.folder.join(way).canonicalize().ok()?;
            let is_as_typed = Path::new(given).canonicalize().is_ok_and(|typed| typed == path);
            (!is_as_typed).then(|| (given.clone(), path.to_string_lossy().into_owned()))
        };
        self.lock.recipe.inputs.iter().filter_map(found).collect()
    }
}
