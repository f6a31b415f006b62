//! The source is laid out as `docs/architecture.md` says.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use regex::Regex;

use crate::steps::primitives;

fn checkout(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// The text of each file of the product, by its path in `src`.
fn sources() -> BTreeMap<PathBuf, String> {
    let paths = ignore::Walk::new(checkout("src")).map(|entry| entry.unwrap().into_path());
    paths
        .filter(|path| path.extension().is_some_and(|extension| extension == "rs"))
        .map(|path| (path.strip_prefix(checkout("src")).unwrap().to_owned(), std::fs::read_to_string(path).unwrap()))
        .filter(|(path, _)| !["tests", "fuzz.rs", "lib.rs", "main.rs"].iter().any(|other| path.starts_with(other)))
        .collect()
}

/// The top-level modules in the table of the docs, with their rows.
fn layers() -> BTreeMap<String, usize> {
    let page = std::fs::read_to_string(checkout("docs/architecture.md")).unwrap();
    let row = Regex::new(r"(?m)^\|[\w ]*\| `(\w+)` \|").unwrap();
    row.captures_iter(&page).enumerate().map(|(index, found)| (found[1].to_owned(), index)).collect()
}

#[test]
fn a_module_imports_only_those_below_it() {
    let layers = layers();
    let import = Regex::new(r"\bcrate::(\w+|\{[^}]*\})").unwrap();
    let mut modules = std::collections::BTreeSet::new();
    for (path, text) in sources() {
        let module = path.with_extension("").iter().next().unwrap().to_string_lossy().into_owned();
        let own = layers.get(&module).unwrap_or_else(|| panic!("the docs give `{module}` no layer"));
        for found in import.captures_iter(&text) {
            let names = found[1].split([',', '{', '}']).map(str::trim).filter(|name| !name.is_empty());
            for used in names.filter(|name| *name != module && *name != "seeded") {
                assert!(layers[used] > *own, "{} imports `{used}`, which is not below it", path.display());
            }
        }
        modules.insert(module);
    }
    assert_eq!(Vec::from_iter(&modules), Vec::from_iter(layers.keys()));
}

#[test]
fn a_primitives_name_leads_to_its_file() {
    let sources = sources();
    for primitive in primitives() {
        let declaration = format!("const NAME: &str = \"{}\";", primitive.name);
        let (path, _) = sources.iter().find(|(_, text)| text.contains(&declaration)).unwrap();
        // `match` cannot name a module.
        let expected = if primitive.name == "match" { "matching" } else { primitive.name };
        assert_eq!(path.file_stem().unwrap(), expected);
    }
}
