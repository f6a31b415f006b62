//! The copies of data files in a run folder's `library/`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::source::{Json, Mistakes, Source};
use crate::spec::Kind;

/// Lists the copies that are of built-in files, a name a line.
pub const BUILT_IN: &str = "built-in.txt";

pub fn built_in_names(library: &Path) -> BTreeSet<String> {
    std::fs::read_to_string(library.join(BUILT_IN)).unwrap_or_default().lines().map(str::to_owned).collect()
}

/// `name` is the end of `path`, as in `gates/builds.toml`.
pub(super) fn is_built_in(path: &Path, name: &str) -> bool {
    let library = path.ancestors().nth(Path::new(name).components().count());
    library.is_some_and(|library| built_in_names(library).contains(name))
}

/// Whether a spec or a file of flows is in a run folder's library.
pub(super) fn is_copy(spec: &Path) -> bool {
    spec.ancestors().nth(2).is_some_and(|library| library.join(BUILT_IN).is_file())
}

/// The data files of a run that is being repeated.
#[derive(Clone)]
pub struct Kept {
    /// It may be missing.
    pub folder: PathBuf,
    /// The digests that the run's lock pins, by name.
    pub pinned: BTreeMap<String, String>,
    /// The name of the run's spec.
    pub spec: String,
    /// Those that the lock holds itself.
    pub texts: BTreeMap<String, String>,
    pub links: BTreeMap<String, String>,
    /// Whether the run may call models, and so send keys.
    pub is_online: bool,
    /// Where the run's inputs are now, by the paths that its steps give.
    pub moved: BTreeMap<String, String>,
    /// Those of its child runs, by folder.
    pub children: BTreeMap<String, Kept>,
}

impl Kept {
    /// Before a sweep has started, any of its children stands for the others.
    pub(super) fn child(&self, folder: &str, spec: &Source) -> Option<&Kept> {
        let digest = spec.digest();
        let of_spec = self.children.iter().filter(|(_, child)| child.pinned.get(&child.spec) == Some(&digest));
        let nearest = of_spec.min_by_key(|(other, _)| (*other != folder, !Path::new(other).starts_with(folder)));
        nearest.map(|(_, child)| child)
    }

    /// Replaces a path, or each in a list, by where its input is now.
    pub fn follow_moves(&self, paths: &mut Json) {
        match paths {
            Json::String(path) => *path = self.moved.get(path).unwrap_or(path).clone(),
            Json::Array(items) => items.iter_mut().for_each(|item| self.follow_moves(item)),
            _ => {}
        }
    }

    pub(super) fn names(&self, kind: Kind) -> Vec<String> {
        let of_kind = |name: &String| {
            let bare = name.strip_prefix(kind.folder())?.strip_prefix('/')?.strip_suffix(kind.extension())?;
            (!bare.contains('/')).then(|| bare.to_owned())
        };
        self.pinned.keys().filter_map(of_kind).collect()
    }

    /// By its name in the lock.
    pub fn file(&self, pinned: &str) -> Result<Option<Arc<Source>>, Mistakes> {
        if !self.pinned.contains_key(pinned) || crate::store::tree::check_path(pinned).is_err() {
            return Ok(None);
        }
        let (name, path) = (pinned.trim_end_matches('+').to_owned(), self.folder.join(pinned));
        if path.is_file() {
            return super::read(name, &path).map(Some);
        }
        self.texts.get(pinned).map(|text| Source::new(name, Some(path), text.as_bytes())).transpose()
    }

    /// None where today's `embedded` file is to be used.
    pub(super) fn instead_of(
        &self,
        kind: Kind,
        name: &str,
        embedded: Option<&Source>,
    ) -> Result<Option<Arc<Source>>, Mistakes> {
        let Some(source) = self.file(name)? else { return Ok(None) };
        let was_built_in = super::is_built_in(&source);
        let sends_a_key = kind == Kind::Providers && self.is_online && source.json()?.get("key_variable").is_some();
        if sends_a_key && embedded.is_none_or(|ours| ours.text != source.text) {
            if was_built_in && embedded.is_some() {
                return Ok(None);
            }
            let help = format!("if you trust it, add --library {}; or pass --offline", self.folder.display());
            let problem = "this provider comes from the run that is being repeated, and would be sent your key";
            return Err(source.root().at("key_variable").mistake(problem, help).into());
        }
        // These find their scripts by their path.
        if !was_built_in || [Kind::Toolchains, Kind::Analyzers].contains(&kind) {
            return Ok(Some(source));
        }
        Source::new(source.name.clone(), None, source.text.as_bytes()).map(Some)
    }
}
