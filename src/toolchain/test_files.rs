//! Finds the tests that an edit adds, or that are named for it, and picks their results out of a run.

use std::path::Path;

use anyhow::{Context, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::outline::Indexed;
use super::{Role, Toolchain};
use crate::store::{Store, Tree};
use crate::syntax::outline::Definition;
use crate::template::{self, Scope};

/// Which tests of an edit are meant. With none of these, those that it adds or changes.
#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Names {
    pub file: Option<String>,
    pub class: Option<String>,
    pub function: Option<String>,
}

/// Whole files are run, since a function's name alone may not select its cases in every runner.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct TestFile {
    pub path: String,
    pub package: String,
    #[serde(rename = "type")]
    pub main_type: String,
    /// The tests that count. With none, all do.
    functions: Vec<Wanted>,
    /// Whether all count if none of `functions` is a test, as when an edit changes only a helper.
    or_all: bool,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
struct Wanted {
    name: String,
    /// The other types in its file that have a function of that name.
    rivals: Vec<String>,
}

/// The words of a test's id, without its parameters.
fn words(text: &str) -> Vec<&str> {
    let text = text.split(['[', '(']).next().unwrap_or_default();
    text.split(|it: char| !it.is_alphanumeric() && it != '_').filter(|it| !it.is_empty()).collect()
}

impl TestFile {
    fn new(path: &str, file: &Indexed) -> TestFile {
        let stem = Path::new(path).file_stem().unwrap_or_default().to_string_lossy().into_owned();
        let types: Vec<_> = file.outline.definitions.iter().filter(|it| it.is_type && it.owner.is_empty()).collect();
        let main_type =
            types.first().filter(|_| types.iter().all(|it| it.name != stem)).map_or(stem, |it| it.name.clone());
        TestFile {
            path: path.to_owned(),
            package: file.package.clone(),
            main_type,
            functions: Vec::new(),
            or_all: false,
        }
    }

    /// Whether an id is that of one of its tests, in any runner's spelling.
    pub fn holds(&self, test: &str) -> bool {
        match test.split_once("::") {
            Some((file, _)) => Path::new(&self.path).ends_with(file),
            None => words(test).split_last().is_some_and(|(last, before)| {
                let class = [words(&self.package), vec![&self.main_type]].concat();
                let is_in_class = before.windows(class.len()).any(|it| it == class) || before[..] == [&self.main_type];
                is_in_class && *last != self.main_type
            }),
        }
    }

    /// Those of a run's tests that count.
    pub fn counted<'a>(&self, reported: impl Iterator<Item = &'a String>) -> Vec<&'a String> {
        let own: Vec<&String> = reported.filter(|it| self.holds(it)).collect();
        let is_wanted = |test: &&String| {
            let words = words(test.split_once("::").map_or(test.as_str(), |(_, it)| it));
            let is_rival = |it: &String| words.contains(&it.as_str());
            self.functions.iter().any(|it| words.last() == Some(&it.name.as_str()) && !it.rivals.iter().any(is_rival))
        };
        let wanted: Vec<&String> = own.iter().copied().filter(is_wanted).collect();
        if self.functions.is_empty() || (self.or_all && wanted.is_empty()) { own } else { wanted }
    }
}

fn wanted(file: &Indexed, is_meant: impl Fn(&Definition) -> bool) -> Vec<Wanted> {
    let (meant, others): (Vec<_>, Vec<_>) =
        file.outline.definitions.iter().filter(|it| !it.is_type).partition(|it| is_meant(it));
    let one = |it: &&Definition| {
        let rivals = others.iter().filter(|other| other.name == it.name).filter_map(|other| words(&other.owner).pop());
        let rivals = rivals.filter(|rival| !words(&it.owner).contains(rival));
        Wanted { name: it.name.clone(), rivals: rivals.map(str::to_owned).collect() }
    };
    meant.iter().map(one).collect()
}

fn text(store: &Store, tree: &Tree, path: &str) -> Result<String> {
    Ok(String::from_utf8_lossy(&tree.read_if_present(store, path)?.unwrap_or_default()).into_owned())
}

impl Toolchain {
    /// Why it cannot run the tests of a given file, or none.
    pub fn lacks_for_test_files(&self) -> Option<String> {
        match () {
            () if !self.language.has_outline() => Some(format!("the language {} has no `outline`", self.language.name)),
            () => self.test_of_file.is_none().then(|| format!("the toolchain {} has no `test.of_file`", self.name)),
        }
    }

    pub fn name_of(&self, file: &TestFile) -> Result<String> {
        let name = self.test_of_file.as_ref().context("the toolchain has no `test.of_file`")?;
        Ok(name.text(&Scope::default().with_all(template::value(file)))?)
    }

    pub fn is_unnamed(&self, test: &str) -> bool {
        self.failures.is_unnamed(test)
    }

    /// What a log shows of a build that failed, or none if it shows no such thing.
    pub fn failed_build(&self, log: &str) -> Option<String> {
        let errors = self.build_error.iter().flat_map(|it| it.find_iter(log)).map(|it| it.as_str());
        let errors: indexmap::IndexSet<&str> = errors.take(10).collect();
        self.build_failed.as_ref()?.is_match(log).then(|| Vec::from_iter(errors).join("\n"))
    }

    /// Empty if the edit adds no test, or the names fit none.
    pub fn test_files(&self, store: &Store, start: &Tree, edited: &Tree, names: &Names) -> Result<Vec<TestFile>> {
        let is_test = |path: &&String| self.role(path) == Role::Test && self.language.reads(path);
        let mut changed: Vec<String> = edited.differences(start).iter().filter(is_test).cloned().collect();
        if names.file.is_none()
            && names.class.is_none()
            && changed.iter().any(|it| self.language.is_usual_test_file(it))
        {
            changed.retain(|it| self.language.is_usual_test_file(it));
        }
        let mut files = self.fitting(store, [start, edited], changed.iter(), names)?;
        if files.is_empty() && (names.file.is_some() || names.class.is_some()) {
            files =
                self.fitting(store, [start, edited], edited.entries().map(|(path, _)| path).filter(is_test), names)?;
        }
        Ok(files)
    }

    fn fitting<'a>(
        &self,
        store: &Store,
        [start, edited]: [&Tree; 2],
        paths: impl Iterator<Item = &'a String>,
        names: &Names,
    ) -> Result<Vec<TestFile>> {
        let class = names.class.as_deref().map(words).unwrap_or_default();
        let function = names.function.as_deref().and_then(|it| words(it).pop());
        let mut files = Vec::new();
        for path in paths
            .filter(|path| names.file.as_ref().is_none_or(|it| Path::new(path).ends_with(it.trim_start_matches("./"))))
        {
            let now = text(store, edited, path)?;
            if class.last().is_some_and(|it| !now.contains(it)) {
                continue;
            }
            let Some(file) = self.outline_of(store, edited, path)? else { continue };
            let mut found = TestFile::new(path, &file);
            let is_class = |it: &&Definition| {
                let (module, own) = (path.rsplit_once('.').map_or("", |it| it.0), it.full_name());
                it.is_type
                    && [module, &file.package]
                        .iter()
                        .any(|start| [words(start), words(&own)].concat().ends_with(&class))
            };
            let owner = match file.outline.definitions.iter().find(is_class).filter(|_| !class.is_empty()) {
                None if !class.is_empty() => continue,
                owner => owner.map(Definition::full_name),
            };
            let is_inside =
                |it: &Definition| owner.as_ref().is_none_or(|owner| words(&it.owner).starts_with(&words(owner)));
            if let Some(name) = function {
                found.functions = wanted(&file, |it| is_inside(it) && it.name == name);
                if found.functions.is_empty() && owner.is_none() {
                    continue;
                } else if found.functions.is_empty() {
                    // It may be inherited.
                    found.functions.push(Wanted { name: name.to_owned(), rivals: Vec::new() });
                }
            } else if owner.is_some() {
                let is_whole_file = file.outline.definitions.iter().all(|it| it.is_type || is_inside(it));
                found.functions = wanted(&file, |it| !is_whole_file && is_inside(it));
            } else if let Some(before) = self.outline_of(store, start, path)? {
                let (then, old) = (text(store, start, path)?, &before.outline.definitions);
                let is_old = |it: &Definition| {
                    old.iter().any(|old| old.full_name() == it.full_name() && old.code(&then) == it.code(&now))
                };
                (found.functions, found.or_all) = (wanted(&file, |it| !is_old(it)), true);
            }
            files.push(found);
        }
        Ok(files)
    }
}
