//! Reads which version of its compiler or interpreter a project asks for.

use std::fmt;

use anyhow::Result;
use globset::GlobSet;
use regex::Regex;

use super::glob_set;
use crate::source::{At, Mistakes, Table};
use crate::spec::runtime::Runtime;
use crate::store::{Store, Tree};

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version(Vec<u32>);

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&Vec::from_iter(self.0.iter().map(u32::to_string)).join("."))
    }
}

impl Version {
    /// For the keys `image` and `conda`.
    pub fn put_into(&self, text: &str) -> String {
        text.replace("VERSION", &self.to_string())
    }
}

/// A version, and the file that names it.
pub type Named = (Version, String);

#[derive(Default)]
pub struct Wishes {
    exactly: Option<Named>,
    least: Option<Named>,
    /// In order.
    tested: Vec<Named>,
    known: Vec<Version>,
}

impl Wishes {
    pub fn is_empty(&self) -> bool {
        self.exactly.is_none() && self.least.is_none() && self.tested.is_empty()
    }

    /// The version to use in place of the one at hand. None if that one will do.
    pub fn instead_of(&self, at_hand: &Version) -> Option<Named> {
        let allowed = |(version, _): &&Named| self.least.as_ref().is_none_or(|(least, _)| version >= least);
        let mut tested = self.tested.iter().filter(allowed);
        let (wanted, file) = match (self.exactly.as_ref().filter(allowed), &self.least) {
            (Some(exactly), _) => exactly,
            (None, Some(least)) if *at_hand < least.0 => tested.next().unwrap_or(least),
            (None, _) => tested.next_back().filter(|(newest, _)| at_hand > newest)?,
        };
        let rounded = self.known.iter().filter(|known| *known >= wanted).min().unwrap_or(wanted);
        (wanted != at_hand && rounded != at_hand).then(|| (rounded.clone(), file.clone()))
    }
}

type Places = Vec<(GlobSet, Regex)>;

pub struct VersionReader {
    number: Regex,
    exactly: Places,
    least: Places,
    tested: Places,
    newest: Vec<String>,
    chosen: Option<Version>,
    known: Vec<Version>,
}

impl VersionReader {
    pub fn compile(written: &Runtime, at: &At) -> Result<VersionReader, Mistakes> {
        let places = |table: &Table<String>, key: &str| -> Result<Places, Mistakes> {
            let place = |(glob, pattern): (&String, &String)| {
                let at = at.at(key).at(glob);
                Ok((glob_set(std::slice::from_ref(glob), &at)?, at.regex(pattern)?))
            };
            table.iter().map(place).collect()
        };
        let mut reader = VersionReader {
            number: at.at("number").regex(&written.number)?,
            exactly: places(&written.exactly, "exactly")?,
            least: places(&written.least, "least")?,
            tested: places(&written.tested, "tested")?,
            newest: written.newest.clone(),
            chosen: None,
            known: Vec::new(),
        };
        let version = |text: &String, key: &str| {
            let mistake =
                || at.at(key).mistake(format!("`{text}` is not a version"), "write one like \"21\" or \"3.12\"");
            reader.first_in(text).ok_or_else(mistake)
        };
        let chosen = written.version.as_ref().map(|text| version(text, "version")).transpose()?;
        let known = written.known.iter().map(|text| version(text, "known")).collect::<Result<_, _>>()?;
        (reader.chosen, reader.known) = (chosen, known);
        Ok(reader)
    }

    fn all_in<'a>(&'a self, text: &'a str) -> impl Iterator<Item = Version> + 'a {
        let numbers = self.number.captures_iter(text).filter_map(|found| found.get(1));
        numbers
            .filter_map(|it| it.as_str().split('.').map(|part| part.parse().ok()).collect::<Option<_>>().map(Version))
    }

    pub fn first_in(&self, text: &str) -> Option<Version> {
        self.all_in(text).next()
    }

    pub fn wishes(&self, store: &Store, tree: &Tree) -> Result<Wishes> {
        if let Some(chosen) = &self.chosen {
            return Ok(Wishes { exactly: Some((chosen.clone(), "`runtime.version`".into())), ..Wishes::default() });
        }
        let named = |places: &Places, most_each: usize| {
            let mut found = Vec::new();
            for (files, pattern) in places {
                for (path, _) in tree.entries().filter(|(path, _)| files.is_match(path)) {
                    let text = String::from_utf8_lossy(&tree.read(store, path)?).replace(['\r', '\u{feff}'], "");
                    for group in pattern.captures_iter(&text).filter_map(|found| found.name("versions")) {
                        let has_newest = self.newest.iter().any(|word| group.as_str().contains(word));
                        let newest = self.known.iter().max().filter(|_| has_newest).cloned();
                        let versions = self.all_in(group.as_str()).chain(newest).take(most_each);
                        found.extend(versions.map(|it| (it, path.clone())));
                    }
                }
            }
            anyhow::Ok(found)
        };
        let mut tested = named(&self.tested, usize::MAX)?;
        tested.sort();
        Ok(Wishes {
            exactly: named(&self.exactly, 1)?.into_iter().next(),
            least: named(&self.least, 1)?.into_iter().max(),
            tested,
            known: self.known.clone(),
        })
    }
}

#[cfg(test)]
mod tests {
    use crate::source::Table;
    use crate::spec::{Kind, Library};
    use crate::store::{Store, Tree};
    use crate::syntax::Languages;
    use crate::toolchain::Toolchain;

    const CI: &str = ".github/workflows/ci.yml";

    /// The version that a project with these files gets where `at_hand` is installed.
    fn chosen(toolchain: &str, at_hand: &str, files: &[(&str, &str)]) -> String {
        let (folder, library) = (tempfile::tempdir().unwrap(), Library::default());
        let store = Store::open(folder.path()).unwrap();
        let source = library.get(Kind::Toolchains, toolchain).unwrap();
        let reader =
            Toolchain::compile(&source, &Table::new(), &library, &Languages::default()).unwrap().versions.unwrap();
        let files = files.iter().map(|(path, text)| ((*path).to_owned(), text.as_bytes().to_vec()));
        let tree = Tree::empty(&store).unwrap().with_files(&store, files).unwrap();
        let at_hand = reader.first_in(at_hand).unwrap();
        reader.wishes(&store, &tree).unwrap().instead_of(&at_hand).map_or(at_hand, |it| it.0).to_string()
    }

    #[test]
    fn the_version_at_hand_stays_unless_it_is_too_old_or_newer_than_all_that_are_tested() {
        let java = |files| chosen("maven", "javac 17.0.15", files);
        assert_eq!(java(&[]), "17");
        assert_eq!(java(&[("pom.xml", "<maven.compiler.source>1.8</maven.compiler.source>")]), "17");
        assert_eq!(java(&[("pom.xml", "<maven.compiler.release>21</maven.compiler.release>")]), "21");
        assert_eq!(java(&[(CI, "    java: [ 8, 11, 21 ]\r\n    java-version: ${{ matrix.java }}")]), "17");
        assert_eq!(
            java(&[(CI, "    java-version:\n      - 8\n      - '10' # since 2018\n    os: [ubuntu-24.04]")]),
            "11"
        );
        assert_eq!(java(&[(CI, "java-version: 11"), ("pom.xml", "<release>17</release>")]), "17");
        assert_eq!(chosen("gradle", "javac 1.8.0_472", &[("build.gradle", "JavaLanguageVersion.of(21)")]), "21");
    }

    #[test]
    fn each_language_has_its_own_places_for_a_version() {
        let python = |files| chosen("pytest", "Python 3.11.7 (main, Jan 1 2024) [GCC 12.2.0]", files);
        assert_eq!(python(&[("pyproject.toml", "requires-python = \">=3.9,<4\"")]), "3.11");
        assert_eq!(python(&[("pyproject.toml", "requires-python = \"<4, >=3.12\""), (CI, "python: ['3.13']")]), "3.13");
        assert_eq!(python(&[(".python-version", "\u{feff}3.10.4\r\n")]), "3.10");
        let node = |files| chosen("jest", "v20.20.2", files);
        assert_eq!(node(&[("package.json", r#""engines": { "node": "^22.12.0 || >=24" }"#)]), "22");
        assert_eq!(node(&[(".nvmrc", "lts/*"), (CI, "node-version: [18.x, lts/*]")]), "20");
        assert_eq!(node(&[(CI, "node-version: [10.x, 12.x]")]), "18");
        assert_eq!(chosen("go", "go version go1.22.8 linux/amd64", &[("go.mod", "module m\n\ngo 1.24.0\n")]), "1.24");
        assert_eq!(chosen("cargo", "cargo 1.85.0", &[("Cargo.toml", "rust-version = \"1.63\"")]), "1.85");
    }
}
