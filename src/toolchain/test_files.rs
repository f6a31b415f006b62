//! Finds the tests that an edit adds, or that are named for it, and picks their results out of a run.

use std::path::Path;

use anyhow::Result;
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

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct TestFile {
    pub path: String,
    pub package: String,
    #[serde(rename = "type")]
    pub main_type: String,
    /// The functions outside any type.
    defined: Vec<String>,
    /// What the toolchain runs it by.
    pub names: Vec<String>,
    /// The tests that count, unless all do.
    functions: Option<Vec<Wanted>>,
    /// Whether those are the ones that an edit changed. It may bear on the others too, through a helper or data.
    are_changed: bool,
    /// The one test to run in place of the whole file, where no other can count.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    only: Option<Only>,
    #[serde(skip)]
    runs_only: bool,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
struct Only {
    function: String,
    /// The types around it, joined by dots.
    owner: String,
    /// What the toolchain runs it by.
    names: Vec<String>,
}

/// A file as a log format's `narrowed` sees it.
#[derive(Serialize)]
pub struct ToRun<'a> {
    path: &'a str,
    pub class: String,
    defined: Vec<&'a str>,
    /// Both are empty if the whole file runs.
    function: &'a str,
    owner: &'a str,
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
    crate::text::words(text).collect()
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
            defined: file
                .outline
                .definitions
                .iter()
                .filter(|it| !it.is_type && it.owner.is_empty())
                .map(|it| it.name.clone())
                .collect(),
            names: Vec::new(),
            functions: None,
            are_changed: false,
            only: None,
            runs_only: false,
        }
    }

    /// The same, set to run only its one test. None if it must run whole.
    pub fn with_one_test(&self) -> Option<TestFile> {
        let only = self.only.as_ref()?;
        Some(TestFile { names: only.names.clone(), runs_only: true, ..self.clone() })
    }

    /// Whether it was there before the edit whose changed tests count.
    pub fn is_old(&self) -> bool {
        self.are_changed
    }

    /// Whether every test of it counts.
    pub fn counts_whole(&self) -> bool {
        self.functions.is_none()
    }

    pub fn to_run(&self) -> ToRun<'_> {
        let only = self.only.as_ref().filter(|_| self.runs_only);
        let is_run = |name: &&String| only.is_none_or(|only| only.function == **name);
        ToRun {
            path: &self.path,
            class: format!("{}.{}", self.package, self.main_type).trim_start_matches('.').to_owned(),
            defined: self.defined.iter().filter(is_run).map(String::as_str).collect(),
            function: only.map_or("", |only| &only.function),
            owner: only.map_or("", |only| &only.owner),
        }
    }

    /// Whether an id is that of one of its tests, in any runner's spelling.
    pub fn holds(&self, test: &str) -> bool {
        if let Some((owner, _)) = as_unittest(test) {
            let module: Vec<&str> = self.path.trim_end_matches(".py").split('/').collect();
            return (1..=owner.len()).any(|length| module.ends_with(&owner[..length]));
        }
        match test.split_once("::") {
            Some((file, _)) => Path::new(&self.path).ends_with(file),
            None => {
                // A display name may follow the class, and start with a bracket.
                let (own, class) = (words(test), [words(&self.package), vec![&self.main_type]].concat());
                let before = &own[..own.len().saturating_sub(usize::from(!test.contains(".[")))];
                let is_in_class = before.windows(class.len()).any(|it| it == class) || before == [&self.main_type];
                is_in_class || (self.names.iter().any(|it| it == test) && own.last() != Some(&self.main_type.as_str()))
            }
        }
    }

    /// True for a test that counts, and false for one that an edit left as it was. None for any other.
    pub fn counts(&self, test: &str) -> Option<bool> {
        let words = match as_unittest(test) {
            Some((owner, name)) => [owner, vec![name]].concat(),
            None => words(test.split_once("::").map_or(test, |(_, it)| it)),
        };
        let is_rival = |it: &String| words.contains(&it.as_str());
        let is_it = |it: &Wanted| words.last() == Some(&it.name.as_str()) && !it.rivals.iter().any(is_rival);
        self.counts_if(is_it).filter(|_| self.holds(test))
    }

    /// The same for a test that is known to be one of its own. Its function may stand anywhere in its id.
    pub fn counts_own(&self, test: &str) -> Option<bool> {
        let words = words(test);
        self.counts_if(|wanted| words.contains(&wanted.name.as_str()))
    }

    fn counts_if(&self, is_it: impl Fn(&Wanted) -> bool) -> Option<bool> {
        let is_wanted = self.functions.as_ref().is_none_or(|functions| functions.iter().any(is_it));
        (is_wanted || self.are_changed).then_some(is_wanted)
    }
}

/// The module and class, and the function, of an id in unittest's spelling: `NAME (MODULE.CLASS)`.
fn as_unittest(test: &str) -> Option<(Vec<&str>, &str)> {
    let (name, owner) = test.strip_suffix(')')?.split_once(" (")?;
    let is_plain = |text: &str| text.chars().all(|it| it.is_alphanumeric() || "_.".contains(it));
    (is_plain(name) && is_plain(owner) && !name.contains('.')).then(|| (owner.split('.').collect(), name))
}

/// Whether a file keeps all its old lines in order, but for those of one function.
fn only_adds(then: &str, now: &str, rewritten: Option<&Definition>) -> bool {
    let is_rewritten = |line: usize| rewritten.is_some_and(|it| (it.lines[0]..=it.lines[1]).contains(&line));
    let kept = then.lines().zip(1..).filter(|(line, number)| !line.trim().is_empty() && !is_rewritten(*number));
    let mut lines = now.lines();
    kept.into_iter().all(|(old, _)| lines.any(|line| line == old))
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
    /// Why it cannot find the tests of a given file, or none.
    pub fn lacks_for_finding_tests(&self) -> Option<String> {
        (!self.language.has_outline()).then(|| format!("the language {} has no `outline`", self.language.name))
    }

    /// Why it cannot run the tests of a given file, or none.
    pub fn lacks_for_test_files(&self) -> Option<String> {
        let lack = || self.test_of_file.is_none().then(|| format!("the toolchain {} has no `test.of_file`", self.name));
        self.lacks_for_finding_tests().or_else(lack)
    }

    /// Without `test.of_file`, only a task's own command can run the file.
    fn names_of(&self, file: &TestFile, only: Option<&Only>) -> Result<Vec<String>> {
        let Some(names) = &self.test_of_file else { return Ok(vec![file.path.clone()]) };
        let file = TestFile { only: only.cloned(), runs_only: true, ..file.clone() };
        let scope = Scope::default().with_all(template::value(&file));
        super::arguments(names, &scope.with_all(template::value(&file.to_run())))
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
        let changed: Vec<String> = edited.differences(start).iter().filter(is_test).cloned().collect();
        let mut files = self.fitting(store, [start, edited], changed.iter(), names)?;
        if names.file.is_none() && names.class.is_none() && files.iter().any(|(_, has_tests)| *has_tests) {
            files.retain(|(_, has_tests)| *has_tests);
        }
        if files.is_empty() && (names.file.is_some() || names.class.is_some()) {
            files =
                self.fitting(store, [start, edited], edited.entries().map(|(path, _)| path).filter(is_test), names)?;
        }
        let mut files: Vec<TestFile> = files.into_iter().map(|(file, _)| file).collect();
        // An edit to a helper or to data may bear on any test.
        if edited.differences(start).iter().any(|path| files.iter().all(|file| file.path != *path)) {
            files.iter_mut().filter(|file| file.are_changed).for_each(|file| file.only = None);
        }
        Ok(files)
    }

    /// Each with whether it looks like a file with tests, and not like their data.
    fn fitting<'a>(
        &self,
        store: &Store,
        [start, edited]: [&Tree; 2],
        paths: impl Iterator<Item = &'a String>,
        names: &Names,
    ) -> Result<Vec<(TestFile, bool)>> {
        let class = names.class.as_deref().map(words).unwrap_or_default();
        let function = names.function.as_deref().and_then(|it| words(it).pop());
        let mut files = Vec::new();
        for path in paths.filter(|path| {
            names.file.as_ref().is_none_or(|it| {
                Path::new(path).ends_with(it.trim_start_matches("./")) || Path::new(it).ends_with(path)
            })
        }) {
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
            let functions = || file.outline.definitions.iter().filter(|it| !it.is_type);
            let mut only = None;
            if let Some(name) = function {
                if let [one] = functions().filter(|it| is_inside(it) && it.name == name).collect::<Vec<_>>()[..] {
                    only = Some(one);
                }
                let named = found.functions.insert(wanted(&file, |it| is_inside(it) && it.name == name));
                if named.is_empty() && owner.is_none() {
                    continue;
                } else if named.is_empty() {
                    // It may be inherited.
                    named.push(Wanted { name: name.to_owned(), rivals: Vec::new() });
                }
            } else if owner.is_some() {
                let is_whole_file = file.outline.definitions.iter().all(|it| it.is_type || is_inside(it));
                found.functions = (!is_whole_file).then(|| wanted(&file, is_inside));
            } else if let Some(before) = self.outline_of(store, start, path)? {
                let (then, old) = (text(store, start, path)?, &before.outline.definitions);
                let is_old = |it: &Definition| {
                    old.iter().any(|old| old.full_name() == it.full_name() && old.code(&then) == it.code(&now))
                };
                (found.functions, found.are_changed) = (Some(wanted(&file, |it| !is_old(it))), true);
                if let [one] = functions().filter(|it| !is_old(it)).collect::<Vec<_>>()[..] {
                    let rewritten = old.iter().find(|old| old.full_name() == one.full_name());
                    only = only_adds(&then, &now, rewritten).then_some(one);
                }
            }
            found.names = self.names_of(&found, None)?;
            if let Some(one) = only {
                let only = Only { function: one.name.clone(), owner: one.owner.clone(), names: Vec::new() };
                let names = self.names_of(&found, Some(&only))?;
                found.only = (!names.is_empty()).then_some(Only { names, ..only });
            }
            let has_tests = self.language.is_usual_test_file(path)
                || file.outline.definitions.iter().any(|it| it.name.starts_with("test"));
            files.extend((!found.names.is_empty()).then_some((found, has_tests)));
        }
        Ok(files)
    }
}
