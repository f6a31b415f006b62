//! Finds data files by name: in the spec's folder, in each `--library`, in the folders that specs name, and then among
//! the built-in files.

mod kept;
mod shipped;
mod unused;

use std::collections::{BTreeMap, BTreeSet};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result};
use include_dir::Dir;
use indexmap::IndexSet;

use shipped::{embedded_folder, embedded_path};

pub use kept::{BUILT_IN, Kept, built_in_names};
pub use shipped::{built_in, embedded_files, is_as_shipped, shipped_digests};
pub use unused::guess_kind;

use super::Kind;
use crate::fault::bad_input;
use crate::source::{At, Json, MAX_FILE_BYTES, Mistakes, Source};
use crate::text::suggest;

/// Files by their path inside a folder.
pub type Files = BTreeMap<String, Vec<u8>>;

#[derive(Default)]
pub struct Library {
    /// The spec's own folder, and then those that were typed.
    roots: Vec<PathBuf>,
    /// Those in the `library` of the specs read so far.
    named: Mutex<Vec<PathBuf>>,
    /// For a child run, its parent's.
    inherited: Vec<PathBuf>,
    /// Those of `--library`.
    typed: Vec<PathBuf>,
    /// The libraries of benchmarks that the run reads.
    borrowed: Mutex<Vec<PathBuf>>,
    /// For a repeat of another run.
    kept: Option<Kept>,
    /// Each file is read once, so a run sees one version of it; the lock file lists these.
    used: Mutex<BTreeMap<String, Arc<Source>>>,
    /// The names of the specs that others give by a path, under `link_key`.
    links: Mutex<BTreeMap<String, String>>,
}

impl Library {
    /// `beside` is the file whose own folder is searched first.
    pub fn new(beside: Option<&Path>, folders: &[PathBuf]) -> Result<Library> {
        if let Some(missing) = folders.iter().find(|folder| !folder.is_dir()) {
            return Err(bad_input(format!("the library {} is not a folder", missing.display()), "check --library"));
        }
        let own = beside.filter(|file| file.is_file()).and_then(Path::parent).map(|mut folder| {
            // A file in `specs/` or `specs/gates/` belongs to the library that holds those folders.
            while Kind::ALL.iter().any(|kind| folder.ends_with(kind.folder())) {
                folder = folder.parent().unwrap_or(Path::new(""));
            }
            folder.to_owned()
        });
        let roots = own.into_iter().chain(folders.iter().cloned()).collect();
        Ok(Library { roots, typed: folders.to_vec(), ..Library::default() })
    }

    /// The files of an earlier run stand in for the built-in ones.
    pub fn repeating(self, kept: Kept) -> Library {
        Library { kept: Some(kept), ..self }
    }

    /// For a spec that one of this library's specs runs as a step, in `folder`. Its own libraries come first.
    pub fn for_child(&self, spec: &Arc<Source>, folder: &str) -> Result<Library> {
        let own = Library::new(spec.path.as_deref().filter(|_| self.kept.is_none()), &[])?;
        let kept = self.kept.as_ref().and_then(|kept| kept.child(folder, spec)).cloned();
        let child = Library { inherited: self.roots(), typed: self.typed.clone(), kept, ..own };
        child.record(spec.clone());
        Ok(child)
    }

    pub fn kept(&self) -> Option<&Kept> {
        self.kept.as_ref()
    }

    pub fn roots(&self) -> Vec<PathBuf> {
        let named = self.named.lock().expect("not poisoned");
        let all: IndexSet<&PathBuf> = self.roots.iter().chain(named.iter()).chain(&self.inherited).collect();
        all.into_iter().cloned().collect()
    }

    /// Adds what a spec's `library` names: a folder or a list of them, from the spec's own folder.
    pub fn add_named(&self, written: &Json, at: &At) -> Result<(), Mistakes> {
        let Some(spec) = at.source().path.as_ref() else { return Ok(()) };
        // A run folder's copy of a spec has the files of those folders beside it.
        if self.kept.is_some() || kept::is_copy(spec) {
            return Ok(());
        }
        for name in crate::source::items(written) {
            let not_text = || at.mistake("`library` must be a folder or a list of folders", "write it like \"mine\"");
            let folder = spec.with_file_name("").join(name.as_str().ok_or_else(not_text)?);
            if !Path::new(".").join(&folder).is_dir() {
                let problem = format!("the library {} is not a folder", folder.display());
                return Err(at.mistake(problem, "give its path from this file's folder").into());
            }
            self.named.lock().expect("not poisoned").push(folder);
        }
        Ok(())
    }

    /// Adds someone else's library, but only for what describes their cases: never a provider, an agent or a gate.
    pub fn borrow(&self, folder: PathBuf) {
        self.borrowed.lock().expect("not poisoned").push(folder);
    }

    /// The libraries on disk that may hold files of a kind, in order of precedence.
    fn roots_for(&self, kind: Kind) -> Vec<PathBuf> {
        let describes_cases = [Kind::BugTypes, Kind::Toolchains, Kind::Languages, Kind::Subjects].contains(&kind);
        let borrowed = self.borrowed.lock().expect("not poisoned").clone();
        self.roots().into_iter().chain(borrowed.into_iter().filter(|_| describes_cases)).collect()
    }

    pub fn names(&self, kind: Kind) -> Vec<String> {
        let folders = self.roots_for(kind).into_iter().flat_map(|root| folders_in(&root, kind));
        let on_disk = folders.flat_map(|folder| Path::new(".").join(folder).read_dir()).flatten().flatten();
        let embedded = embedded_folder(&embedded_path(kind)).into_iter().flat_map(Dir::files);
        let paths = on_disk.map(|entry| entry.path()).chain(embedded.map(|file| file.path().to_owned()));
        let names: BTreeSet<String> = paths
            .filter_map(|path| Some(path.file_name()?.to_str()?.strip_suffix(kind.extension())?.to_owned()))
            .filter(|name| !name.starts_with('.') && name != "Cargo")
            .chain(self.kept.iter().flat_map(|kept| kept.names(kind)))
            .collect();
        names.into_iter().collect()
    }

    /// The files that take part without being named, as under `*`. A repeat has only those that the first run had.
    pub fn all(&self, kind: Kind) -> Vec<String> {
        self.kept.as_ref().map_or_else(|| self.names(kind), |kept| kept.names(kind))
    }

    /// Reads a file without recording that the run depends on it.
    pub fn peek(&self, kind: Kind, name: &str) -> Result<Option<Arc<Source>>, Mistakes> {
        let file = format!("{name}{}", kind.extension());
        let logical = format!("{}/{file}", kind.folder());
        if let Some(source) = self.used.lock().expect("not poisoned").get(&logical) {
            return Ok(Some(source.clone()));
        }
        // A run folder's copy of a built-in file gives way to today's, which may have been mended since.
        let (own, copies): (Vec<_>, Vec<_>) =
            self.on_disk(kind, &file).into_iter().partition(|path| !kept::is_built_in(path, &logical));
        if let Some(path) = own.first() {
            return read(logical, path).map(Some);
        }
        let embedded = built_in(kind, name);
        let kept = self.kept.as_ref().map(|kept| kept.instead_of(kind, &logical, embedded.as_deref()));
        match kept.transpose()?.flatten().or(embedded) {
            Some(source) => Ok(Some(source)),
            None => copies.first().map(|path| read(logical, path)).transpose(),
        }
    }

    fn on_disk(&self, kind: Kind, file: &str) -> Vec<PathBuf> {
        let folders = self.roots_for(kind).into_iter().flat_map(|root| folders_in(&root, kind));
        folders.map(|folder| folder.join(file)).filter(|path| path.is_file()).collect()
    }

    pub fn find(&self, kind: Kind, name: &str) -> Result<Option<Arc<Source>>, Mistakes> {
        Ok(self.peek(kind, name)?.map(|source| self.record(source)))
    }

    /// A file named on the command line or by a step.
    pub fn get(&self, kind: Kind, name: &str) -> Result<Arc<Source>> {
        self.find(kind, name)?.ok_or_else(|| bad_input(format!("unknown {kind} `{name}`"), self.suggest(kind, name)))
    }

    /// A file named in another file.
    pub fn get_at(&self, kind: Kind, name: &str, at: &At) -> Result<Arc<Source>, Mistakes> {
        let unknown = || at.mistake_near(name, format!("unknown {kind} `{name}`"), self.suggest(kind, name)).into();
        self.find(kind, name)?.ok_or_else(unknown)
    }

    pub fn suggest(&self, kind: Kind, name: &str) -> String {
        kind.hint_of_own_file(name).unwrap_or_else(|| suggest(name, self.names(kind)))
    }

    /// A spec by its path, else by its name in the library. `beside` is the file that includes it.
    pub fn spec(&self, given: &str, beside: Option<&Source>) -> Result<Option<Arc<Source>>, Mistakes> {
        let bare = given.trim_start_matches("./").trim_start_matches("specs/").trim_end_matches(".toml");
        let (kind, name) = bare.strip_prefix("flows/").map_or((Kind::Specs, bare), |name| (Kind::Flows, name));
        let key = beside.map(|source| link_key(source, given));
        if let Some(kept) = &self.kept {
            let linked = key.as_ref().map_or(Some(given), |key| kept.links.get(key).map(String::as_str));
            let source = linked.map(|name| kept.file(name)).transpose()?.flatten();
            return source.map_or_else(|| self.find(kind, name), |source| Ok(Some(self.record(source))));
        }
        let path = match beside {
            Some(source) => source.path.as_deref().map(|path| path_from(path, given, kind)),
            None => Some(PathBuf::from(given)),
        };
        let Some(path) = path.filter(|path| path.is_file()) else { return self.find(kind, name) };
        let file = path.file_name().unwrap_or_default().to_string_lossy();
        let source = self.record(read(format!("{}/{file}", kind.folder()), &path)?);
        let recorded = self.recorded_name(&source);
        if recorded != format!("{}/{name}.toml", kind.folder()) {
            self.links.lock().expect("not poisoned").extend(key.map(|key| (key, recorded)));
        }
        Ok(Some(source))
    }

    /// The name under which a lock pins a file.
    fn recorded_name(&self, source: &Source) -> String {
        let used = self.used.lock().expect("not poisoned");
        let mut name = source.name.clone();
        // Two included files may share a file name; both must be pinned.
        while used.get(&name).is_some_and(|other| other.text != source.text) {
            name.push('+');
        }
        name
    }

    fn record(&self, source: Arc<Source>) -> Arc<Source> {
        let name = self.recorded_name(&source);
        self.used.lock().expect("not poisoned").insert(name, source.clone());
        source
    }

    pub fn links(&self) -> BTreeMap<String, String> {
        self.kept.as_ref().map_or_else(|| self.links.lock().expect("not poisoned").clone(), |kept| kept.links.clone())
    }

    pub fn used(&self) -> BTreeMap<String, Arc<Source>> {
        self.used.lock().expect("not poisoned").clone()
    }
}

fn folders_in(root: &Path, kind: Kind) -> [PathBuf; 2] {
    match kind {
        Kind::Specs => [root.join("specs"), root.to_owned()],
        _ => [root.join(kind.folder()), root.join("specs").join(kind.folder())],
    }
}

/// Where the spec `given` would be, as the file at `beside` writes it.
fn path_from(beside: &Path, given: &str, kind: Kind) -> PathBuf {
    let path = beside.with_file_name("").join(given);
    if path.is_file() || !kept::is_copy(beside) {
        return path;
    }
    // A run folder has its copies side by side, wherever they came from.
    beside.with_file_name("").with_file_name(kind.folder()).join(path.file_name().unwrap_or_default())
}

/// Stands for a path as one file writes it.
fn link_key(beside: &Source, given: &str) -> String {
    format!("{} {given}", &beside.digest()[..12])
}

/// Whether a file came with the program: with this release, or with the one that a repeated run had.
pub fn is_built_in(source: &Source) -> bool {
    source.path.as_ref().is_none_or(|path| kept::is_built_in(path, &source.name))
}

pub fn read(name: String, path: &Path) -> Result<Arc<Source>, Mistakes> {
    let mut bytes = Vec::new();
    let read = std::fs::File::open(path).and_then(|file| file.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes));
    let source = Source::new(name, Some(path.to_owned()), &bytes)?;
    read.map_err(|error| source.root().mistake(format!("cannot read the file: {error}"), "check its permissions"))?;
    Ok(source)
}

/// The files of the folder named like a data file, laid over those of the folder named like the file that it `extends`.
pub fn companion_files(kind: Kind, source: &Arc<Source>) -> Result<Files> {
    let json = source.json()?;
    let mut files = Files::new();
    for name in json["extends"].as_str().into_iter().chain([source.stem()]) {
        files.extend(folder_files(kind, source, name)?);
    }
    Ok(files)
}

/// The files of a folder beside a data file, else of that in the embedded set.
pub fn folder_files(kind: Kind, source: &Source, name: &str) -> Result<Files> {
    crate::store::tree::check_path(name)?;
    let Some(folder) = source.path.as_ref().map(|path| path.with_file_name(name)).filter(|it| it.is_dir()) else {
        return Ok(embedded_files(&format!("{}/{name}", embedded_path(kind))).unwrap_or_default());
    };
    let mut files = Files::new();
    for entry in ignore::WalkBuilder::new(&folder).standard_filters(false).build() {
        let path = entry?.into_path();
        if path.is_file() {
            let bytes = std::fs::read(&path).with_context(|| format!("reading {}", path.display()))?;
            files.insert(path.strip_prefix(&folder)?.to_string_lossy().into_owned(), bytes);
        }
    }
    Ok(files)
}
