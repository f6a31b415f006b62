//! Tells a tree's tests from the rest, whether they have files of their own or stand inside production files.

use anyhow::Result;

use crate::store::tree::{Change, Mode};
use crate::store::{Store, Tree};
use crate::toolchain::Role;
use crate::workshop::environment::Environment;

impl Environment {
    /// Whether a file holds tests or their fixtures, and nothing else.
    pub fn is_for_tests(&self, path: &str) -> bool {
        self.role(path) == Role::Test || self.toolchain.fixtures.is_match(path)
    }

    /// A link could lead a build tool to copy production code for a test.
    pub fn changes_only_tests(&self, store: &Store, from: &Tree, to: &Tree, path: &str) -> Result<bool> {
        if to.entry(path).is_some_and(|it| it.mode == Mode::Symlink) {
            return Ok(false);
        }
        let files = self.source(store, from, path)?.zip(self.source(store, to, path)?);
        Ok(self.is_for_tests(path) || files.is_some_and(|(before, after)| before.has_code_of(&after)))
    }

    /// The tests of one tree with all the rest of another.
    pub fn grafted(&self, store: &Store, tests: &Tree, rest: &Tree) -> Result<Tree> {
        let mut changes: Vec<Change> = Vec::new();
        for (path, content) in tests.changes_since(store, rest)? {
            if self.role(&path) == Role::Test {
                changes.push((path, content));
            } else if let (Some(theirs), Some(ours)) =
                (self.source(store, tests, &path)?, self.source(store, rest, &path)?)
            {
                let text = ours.with_tests_of(&theirs);
                let bytes = ours.encode(text.clone()).unwrap_or(text.into_bytes());
                let mode = rest.entry(&path).map_or(Mode::File, |it| it.mode);
                changes.push((path, Some((bytes, mode))));
            }
        }
        rest.with(store, changes)
    }

    /// The same, and also the fixtures and the new files that `tests` got after it was the tree `since`.
    pub fn grafted_with_helpers(&self, store: &Store, tests: &Tree, rest: &Tree, since: &Tree) -> Result<Tree> {
        let mut helpers = tests.changes_since(store, since)?;
        helpers.retain(|(path, _)| since.entry(path).is_none() || self.toolchain.fixtures.is_match(path));
        self.grafted(store, tests, rest)?.with(store, helpers)
    }

    /// A tree without the tests in some files. With `keep_files`, none is deleted.
    pub(super) fn without_tests(&self, store: &Store, tree: &Tree, paths: &[String], keep_files: bool) -> Result<Tree> {
        let mut changes: Vec<Change> = Vec::new();
        for (path, entry) in paths.iter().filter_map(|path| Some((path, tree.entry(path)?))) {
            let left = match self.source(store, tree, path)? {
                Some(file) => Some(file.encode(file.without_tests())?),
                None if self.role(path) != Role::Test => continue,
                None => (keep_files || self.toolchain.file.files.stay_empty).then(Vec::new),
            };
            changes.push((path.clone(), left.map(|bytes| (bytes, entry.mode))));
        }
        tree.with(store, changes)
    }
}
