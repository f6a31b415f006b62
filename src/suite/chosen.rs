//! The tests that a user has picked for a baseline, by globs of their names or files.

use std::collections::BTreeMap;

use anyhow::Result;
use globset::GlobSet;

use crate::fault::bad_input;
use crate::store::Store;
use crate::text::{globs, with_folders};
use crate::toolchain::Role;
use crate::toolchain::test_files::Names;
use crate::workshop::environment::Environment;

pub struct Chosen<'a> {
    store: &'a Store,
    environment: &'a Environment,
    /// Each as it was written. With none, every test is chosen.
    patterns: Vec<(&'a String, GlobSet)>,
}

impl<'a> Chosen<'a> {
    pub fn new(store: &'a Store, environment: &'a Environment, written: &'a [String]) -> Result<Self> {
        let compile = |pattern: &'a String| match globs(&with_folders(std::slice::from_ref(pattern))) {
            Ok(set) => Ok((pattern, set)),
            Err(error) => Err(bad_input(format!("in `tests`: {error}"), "correct the glob")),
        };
        Ok(Chosen { store, environment, patterns: written.iter().map(compile).collect::<Result<_>>()? })
    }

    /// None if only a run of the whole suite can tell, as for a glob of names.
    pub fn names_to_run(&self) -> Result<Option<Vec<String>>> {
        let Environment { tree, toolchain, .. } = self.environment;
        let files: Vec<&String> =
            tree.entries().map(|(path, _)| path).filter(|path| self.environment.role(path) == Role::Test).collect();
        let all_name_files = self.patterns.iter().all(|(_, set)| files.iter().any(|path| set.is_match(path)));
        if self.patterns.is_empty() || !all_name_files || toolchain.lacks_for_test_files().is_some() {
            return Ok(None);
        }
        let chosen = files.into_iter().filter(|path| self.patterns.iter().any(|(_, set)| set.is_match(path)));
        let without = tree.with(self.store, chosen.map(|path| (path.clone(), None)))?;
        let found = toolchain.test_files(self.store, &without, tree, &Names::default())?;
        let names: Vec<String> = found.into_iter().flat_map(|file| file.names).collect();
        Ok(Some(names).filter(|names| !names.is_empty()))
    }

    pub fn keep_among<T>(&self, tests: &mut BTreeMap<String, T>) -> Result<()> {
        if self.patterns.is_empty() {
            return Ok(());
        }
        let tree = &self.environment.tree;
        let mut spellings = BTreeMap::new();
        for name in tests.keys() {
            spellings.insert(
                name.clone(),
                [self.environment.files_of_test(self.store, tree, name)?, vec![name.clone()]].concat(),
            );
        }
        let fits = |set: &GlobSet, name: &String| spellings[name].iter().any(|spelling| set.is_match(spelling));
        if let Some((pattern, _)) = self.patterns.iter().find(|(_, set)| !tests.keys().any(|name| fits(set, name))) {
            let example = tests.keys().next().map_or(String::new(), |name| format!(", such as `{name}`"));
            return Err(bad_input(
                format!("no test fits `{pattern}`"),
                format!("give a glob of test files or names{example}"),
            ));
        }
        tests.retain(|name, _| self.patterns.iter().any(|(_, set)| fits(set, name)));
        Ok(())
    }
}
