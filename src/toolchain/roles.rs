//! What each file of a project is for, by its path and by what the code declares.

use std::path::Path;

use anyhow::Result;

use super::{Role, Toolchain};
use crate::hash;
use crate::store::{Store, Tree};

impl Toolchain {
    pub fn role(&self, path: &str) -> Role {
        self.roles.iter().find(|(_, globs)| globs.is_match(path)).map_or(Role::Other, |(role, _)| *role)
    }

    /// The same, given the result of `declared_test_files`.
    pub fn role_given(&self, path: &str, test_files: &[String]) -> Role {
        match self.role(path) {
            Role::Production if test_files.iter().any(|tests| Path::new(path).starts_with(tests)) => Role::Test,
            role => role,
        }
    }

    /// The files and folders among the production code that are for tests only.
    pub fn declared_test_files(&self, store: &Store, tree: &Tree) -> Result<Vec<String>> {
        let (language, mut found) = (&self.language, Vec::new());
        let key = hash::of(&("test files", &tree.id, &self.digest, &language.digest));
        if let Some(known) = store.recall(&key)? {
            return Ok(known);
        }
        let is_source = |path: &&String| language.reads(path) && self.role(path) == Role::Production;
        for path in tree.entries().map(|(path, _)| path).filter(is_source).take_while(|_| language.names_test_files()) {
            // Tracing warns of a file that cannot be parsed.
            if let Ok(file) = language.parse(&tree.read(store, path)?) {
                found.extend(language.test_files_in(path, file)?);
            }
        }
        store.remember(&key, &found)?;
        Ok(found)
    }
}
