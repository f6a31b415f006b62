//! The data files and examples that are part of the program.

use std::collections::BTreeSet;
use std::sync::{Arc, LazyLock};

use include_dir::{Dir, include_dir};

use super::Files;
use crate::source::Source;
use crate::spec::Kind;

static EMBEDDED: [(&str, Dir); 5] = [
    ("analyzers", include_dir!("$CARGO_MANIFEST_DIR/analyzers")),
    ("specs", include_dir!("$CARGO_MANIFEST_DIR/specs")),
    ("bug-types", include_dir!("$CARGO_MANIFEST_DIR/bug-types")),
    ("transforms", include_dir!("$CARGO_MANIFEST_DIR/transforms")),
    ("examples", include_dir!("$CARGO_MANIFEST_DIR/examples")),
];

pub(super) fn embedded_path(kind: Kind) -> String {
    match kind {
        Kind::Specs | Kind::BugTypes | Kind::Transforms | Kind::Analyzers => kind.folder().to_owned(),
        _ => format!("specs/{}", kind.folder()),
    }
}

pub(super) fn embedded_folder(path: &str) -> Option<&'static Dir<'static>> {
    let (top, rest) = path.split_once('/').unwrap_or((path, ""));
    let (_, dir) = EMBEDDED.iter().find(|(name, _)| *name == top)?;
    if rest.is_empty() { Some(dir) } else { dir.get_dir(rest) }
}

/// This release's own file of that name, whatever a library has.
pub fn built_in(kind: Kind, name: &str) -> Option<Arc<Source>> {
    let (folder, file) = (embedded_folder(&embedded_path(kind))?, format!("{name}{}", kind.extension()));
    let contents = folder.get_file(folder.path().join(&file))?.contents();
    Source::new(format!("{}/{file}", kind.folder()), None, contents).ok()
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

/// Whether this release ships the same text under the same name, as it does for the files of a checkout.
pub fn is_as_shipped(source: &Source) -> bool {
    let shipped = Kind::of_pinned(&source.name).and_then(|(kind, name)| built_in(kind, name));
    shipped.is_some_and(|shipped| shipped.text == source.text)
}
