//! Finds data files by name: in the spec's folder, then in each `--library`, then in the embedded set.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock, Mutex};

use anyhow::{Context, Result};
use include_dir::{Dir, include_dir};

use super::Kind;
use crate::fault::bad_input;
use crate::source::{At, MAX_FILE_BYTES, Mistakes, Source};
use crate::text::suggest;

static EMBEDDED: [(&str, Dir); 5] = [
    ("analyzers", include_dir!("$CARGO_MANIFEST_DIR/analyzers")),
    ("specs", include_dir!("$CARGO_MANIFEST_DIR/specs")),
    ("bug-types", include_dir!("$CARGO_MANIFEST_DIR/bug-types")),
    ("transforms", include_dir!("$CARGO_MANIFEST_DIR/transforms")),
    ("examples", include_dir!("$CARGO_MANIFEST_DIR/examples")),
];

/// Files by their path inside a folder.
pub type Files = BTreeMap<String, Vec<u8>>;

#[derive(Default)]
pub struct Library {
    roots: Vec<PathBuf>,
    /// The libraries of benchmarks that the run reads.
    borrowed: Mutex<Vec<PathBuf>>,
    /// Each file is read once, so a run sees one version of it; the lock file lists these.
    used: Mutex<BTreeMap<String, Arc<Source>>>,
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
        Ok(Library { roots: own.into_iter().chain(folders.iter().cloned()).collect(), ..Library::default() })
    }

    pub fn roots(&self) -> &[PathBuf] {
        &self.roots
    }

    /// Adds someone else's library, but only for what describes their cases: never a provider, an agent or a gate.
    pub fn borrow(&self, folder: PathBuf) {
        self.borrowed.lock().expect("not poisoned").push(folder);
    }

    /// The folders on disk that may hold files of a kind, in order of precedence.
    fn folders(&self, kind: Kind) -> impl Iterator<Item = PathBuf> {
        let describes_cases = [Kind::BugTypes, Kind::Toolchains, Kind::Languages, Kind::Subjects].contains(&kind);
        let borrowed = self.borrowed.lock().expect("not poisoned").clone().into_iter().filter(move |_| describes_cases);
        self.roots.iter().cloned().chain(borrowed).flat_map(move |root| match kind {
            Kind::Specs => [root.join("specs"), root.clone()],
            _ => [root.join(kind.folder()), root.join("specs").join(kind.folder())],
        })
    }

    pub fn names(&self, kind: Kind) -> Vec<String> {
        let on_disk = self.folders(kind).flat_map(|folder| Path::new(".").join(folder).read_dir()).flatten().flatten();
        let embedded = embedded_folder(&embedded_path(kind)).into_iter().flat_map(Dir::files);
        let paths = on_disk.map(|entry| entry.path()).chain(embedded.map(|file| file.path().to_owned()));
        let names: BTreeSet<String> = paths
            .filter_map(|path| Some(path.file_name()?.to_str()?.strip_suffix(kind.extension())?.to_owned()))
            .filter(|name| !name.starts_with('.') && name != "Cargo")
            .collect();
        names.into_iter().collect()
    }

    /// Reads a file without recording that the run depends on it.
    pub fn peek(&self, kind: Kind, name: &str) -> Result<Option<Arc<Source>>, Mistakes> {
        let file = format!("{name}{}", kind.extension());
        let logical = format!("{}/{file}", kind.folder());
        if let Some(source) = self.used.lock().expect("not poisoned").get(&logical) {
            return Ok(Some(source.clone()));
        }
        if let Some(path) = self.folders(kind).map(|folder| folder.join(&file)).find(|path| path.is_file()) {
            return read(logical, &path).map(Some);
        }
        let embedded = embedded_folder(&embedded_path(kind)).and_then(|dir| dir.get_file(dir.path().join(&file)));
        embedded.map(|it| Source::new(logical, None, it.contents())).transpose()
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
        suggest(name, self.names(kind))
    }

    /// A spec by its path, else by its name in the library. `beside` is the file that includes it.
    pub fn spec(&self, given: &str, beside: Option<&Source>) -> Result<Option<Arc<Source>>, Mistakes> {
        let bare = given.trim_start_matches("./").trim_start_matches("specs/").trim_end_matches(".toml");
        let (kind, name) = bare.strip_prefix("flows/").map_or((Kind::Specs, bare), |name| (Kind::Flows, name));
        let path = match beside {
            Some(source) => source.path.as_ref().map(|path| path.with_file_name("").join(given)),
            None => Some(PathBuf::from(given)),
        };
        match path.filter(|path| path.is_file()) {
            Some(path) => {
                let file = path.file_name().unwrap_or_default().to_string_lossy();
                Ok(Some(self.record(read(format!("{}/{file}", kind.folder()), &path)?)))
            }
            None => self.find(kind, name),
        }
    }

    fn record(&self, source: Arc<Source>) -> Arc<Source> {
        let mut used = self.used.lock().expect("not poisoned");
        let mut name = source.name.clone();
        // Two included files may share a file name; both must be pinned.
        while used.get(&name).is_some_and(|other| other.text != source.text) {
            name.push('+');
        }
        used.insert(name, source.clone());
        source
    }

    pub fn used(&self) -> BTreeMap<String, Arc<Source>> {
        self.used.lock().expect("not poisoned").clone()
    }

    /// TOML files at the top of a library that look like data files, which are only found in their kind's folder.
    pub fn misplaced(&self) -> Vec<(PathBuf, Kind)> {
        let sources = self.names(Kind::Specs).into_iter().filter_map(|name| self.peek(Kind::Specs, &name).ok()?);
        sources
            .filter_map(|it| Some((it.path.clone()?, guess_kind(&it).filter(|kind| *kind != Kind::Specs)?)))
            .collect()
    }
}

/// The kind that a file's own keys point to.
pub fn guess_kind(source: &Arc<Source>) -> Option<Kind> {
    let json = source.json().ok()?;
    let telling = [
        ("category", Kind::BugTypes),
        ("family", Kind::Transforms),
        ("pass", Kind::Gates),
        ("detect", Kind::Toolchains),
        ("grammar", Kind::Languages),
        ("protocol", Kind::Providers),
        ("stages", Kind::Analyzers),
        ("patterns", Kind::LogFormats),
        ("signs", Kind::Detectors),
        ("command", Kind::Agents),
        ("chat", Kind::Agents),
        ("fetch", Kind::Subjects),
        ("git", Kind::Subjects),
        ("folder", Kind::Subjects),
        ("steps", Kind::Specs),
    ];
    telling.into_iter().find(|(key, _)| json.get(key).is_some()).map(|(_, kind)| kind)
}

pub fn read(name: String, path: &Path) -> Result<Arc<Source>, Mistakes> {
    let mut bytes = Vec::new();
    let read = std::fs::File::open(path).and_then(|file| file.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes));
    let source = Source::new(name, Some(path.to_owned()), &bytes)?;
    read.map_err(|error| source.root().mistake(format!("cannot read the file: {error}"), "check its permissions"))?;
    Ok(source)
}

fn embedded_path(kind: Kind) -> String {
    match kind {
        Kind::Specs | Kind::BugTypes | Kind::Transforms | Kind::Analyzers => kind.folder().to_owned(),
        _ => format!("specs/{}", kind.folder()),
    }
}

fn embedded_folder(path: &str) -> Option<&'static Dir<'static>> {
    let (top, rest) = path.split_once('/').unwrap_or((path, ""));
    let (_, dir) = EMBEDDED.iter().find(|(name, _)| *name == top)?;
    if rest.is_empty() { Some(dir) } else { dir.get_dir(rest) }
}

/// Those of every file that this release ships.
pub fn shipped_digests() -> &'static BTreeSet<String> {
    static DIGESTS: LazyLock<BTreeSet<String>> = LazyLock::new(|| {
        let files = EMBEDDED.iter().filter_map(|(name, _)| embedded_files(name)).flatten();
        files.map(|(_, bytes)| crate::hash::of_bytes(&bytes)).collect()
    });
    &DIGESTS
}

/// Every file of an embedded folder, such as `examples/ledger`.
pub fn embedded_files(path: &str) -> Option<Files> {
    let top = embedded_folder(path)?;
    let (mut files, mut pending) = (Files::new(), vec![top]);
    while let Some(dir) = pending.pop() {
        pending.extend(dir.dirs());
        for file in dir.files() {
            files.insert(file.path().strip_prefix(top.path()).ok()?.to_str()?.to_owned(), file.contents().to_vec());
        }
    }
    Some(files)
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
fn folder_files(kind: Kind, source: &Source, name: &str) -> Result<Files> {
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
