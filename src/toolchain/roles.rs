//! What each file of a project is for, by its path and by what the code declares.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::Result;

use super::{Role, Toolchain};
use crate::hash;
use crate::store::{Store, Tree};
use crate::text::{globs, regex};

impl Toolchain {
    pub fn role(&self, path: &str) -> Role {
        self.roles.iter().find(|(_, globs)| globs.is_match(path)).map_or(Role::Other, |(role, _)| *role)
    }

    /// Adds the production code that a project's build files name.
    pub fn with_named_code(mut self, store: &Store, tree: &Tree) -> Result<Toolchain> {
        let mut named = BTreeSet::new();
        for (files, pattern) in &self.file.files.named {
            let (files, pattern) = (globs(std::slice::from_ref(files))?, regex(pattern)?);
            for (path, _) in tree.entries().filter(|(path, _)| files.is_match(path) && self.role(path) == Role::Build) {
                let text = String::from_utf8_lossy(&tree.read(store, path)?).into_owned();
                let groups = pattern.captures_iter(&text).filter_map(|found| found.name("paths"));
                let quoted = groups.flat_map(|group| group.as_str().split('"').skip(1).step_by(2));
                named.extend(quoted.filter_map(|written| fixed_start(path, written)));
            }
        }
        for path in named {
            let is_code = |file: &String| Path::new(file).starts_with(&path) && !self.foreign.is_match(file);
            if tree.entries().any(|(file, _)| is_code(file) && self.role(file) == Role::Other) {
                let path = globset::escape(&path);
                self.file.files.production.extend([format!("{path}/**"), path]);
            }
        }
        for (_, set) in self.roles.iter_mut().filter(|(role, _)| *role == Role::Production) {
            *set = globs(&self.file.files.production)?;
        }
        Ok(self)
    }

    /// The same as `role`, given the result of `declared_test_files`.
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

/// The part before any wildcard of a path that a build file has written, from the project's root.
fn fixed_start(build_file: &str, written: &str) -> Option<String> {
    let parts = written.split('/').filter(|part| !["", "."].contains(part));
    let fixed = Vec::from_iter(parts.take_while(|part| !part.contains(['*', '{'])));
    let is_inside = !fixed.is_empty() && !written.starts_with('!') && !fixed.contains(&"..");
    is_inside.then(|| Path::new(build_file).with_file_name(fixed.join("/")).to_string_lossy().into_owned())
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_named_path_ends_before_its_wildcard_and_stays_in_its_package() {
        let found =
            ["./esm/**/*.js", "cli.js", "*.js", "!esm", "../other"].map(|it| super::fixed_start("a/package.json", it));
        assert_eq!(found, [Some("a/esm".into()), Some("a/cli.js".into()), None, None, None]);
    }
}
