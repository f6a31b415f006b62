//! Sorts the files of an edit that should only add tests: what the tests need, what was left lying about, and what
//! should not have been touched.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::path::Path;

use anyhow::Result;
use schemars::JsonSchema;
use serde::Serialize;

use crate::store::tree::Mode;
use crate::store::{Store, Tree, TreeId};
use crate::toolchain::Role;
use crate::workshop::environment::Environment;

#[derive(Default, Serialize, JsonSchema)]
pub struct Tidied {
    /// The edited tree, with the `dropped` files as they were before.
    pub tree: TreeId,
    /// The changed tests and fixtures, and the new files elsewhere that they name.
    pub tests: Vec<String>,
    /// Those new files.
    pub helpers: Vec<String>,
    /// Scratch files, build output, new build files, and changes to files that are no code.
    pub dropped: Vec<String>,
    /// Production files whose code changed.
    pub production: Vec<String>,
    /// The build files and hooks of the test runner that were there, and changed.
    pub build: Vec<String>,
    /// Links among the tests, which could lead a build tool to copy production code.
    pub links: Vec<String>,
}

impl Environment {
    /// `unneeded` are new files to drop, though a test names them.
    pub fn tidy(&self, store: &Store, workspace: &Tree, edited: &Tree, unneeded: &[String]) -> Result<Tidied> {
        let outputs = self.toolchain.output_folders(workspace)?;
        let mut tidied = Tidied::default();
        let mut strays = Vec::new();
        for path in edited.differences(workspace) {
            let is_new = workspace.entry(&path).is_none();
            let is_link = edited.entry(&path).is_some_and(|entry| entry.mode == Mode::Symlink);
            let is_output = Path::new(&path).ancestors().any(|folder| outputs.is_match(folder));
            let list = match self.role(&path) {
                _ if is_new && (is_output || self.toolchain.generated.is_match(&path)) => &mut tidied.dropped,
                _ if is_link && self.is_for_tests(&path) => &mut tidied.links,
                _ if self.changes_only_tests(store, workspace, edited, &path)? => &mut tidied.tests,
                Role::Build if is_new => &mut tidied.dropped,
                Role::Build => &mut tidied.build,
                _ if is_new && !is_link && !unneeded.contains(&path) => &mut strays,
                Role::Production if !is_new => &mut tidied.production,
                _ => &mut tidied.dropped,
            };
            list.push(path);
        }

        // A helper may need another.
        let mut next = 0;
        while next < tidied.tests.len() && !strays.is_empty() {
            let named = self.take_named(store, [workspace, edited], &tidied.tests[next], &mut strays)?;
            tidied.helpers.extend(named.clone());
            tidied.tests.extend(named);
            next += 1;
        }
        tidied.dropped.extend(strays);
        tidied.dropped.sort();
        let undone = workspace.changes_since(store, edited)?.into_iter();
        tidied.tree = edited.with(store, undone.filter(|(path, _)| tidied.dropped.binary_search(path).is_ok()))?.id;
        Ok(tidied)
    }

    /// Takes those of some new files that the source file `user` names.
    fn take_named(
        &self,
        store: &Store,
        trees: [&Tree; 2],
        user: &str,
        strays: &mut Vec<String>,
    ) -> Result<Vec<String>> {
        let ([workspace, edited], language) = (trees, &self.toolchain.language);
        let bytes = edited.read_if_present(store, user)?.filter(|_| language.reads(user));
        let Some(file) = bytes.and_then(|bytes| language.parse(&bytes).ok()) else { return Ok(Vec::new()) };
        let code = file.without_comments();
        let words: HashSet<&str> =
            code.split(|letter: char| !letter.is_alphanumeric() && !"_-".contains(letter)).collect();
        let is_new = |folder: &&Path| !workspace.entries().any(|(known, _)| Path::new(known).starts_with(folder));
        let is_named = |stray: &mut String| {
            let path = Path::new(stray);
            let is_word = |name: &OsStr| words.contains(&*name.to_string_lossy());
            let by_folder = path.parent().filter(is_new).and_then(Path::file_name).is_some_and(is_word);
            if language.reads(stray) {
                return by_folder || path.file_stem().is_some_and(is_word);
            }
            // A directive that names data may be a comment.
            by_folder || path.file_name().is_some_and(|name| file.text().contains(&*name.to_string_lossy()))
        };
        Ok(strays.extract_if(.., is_named).collect())
    }
}
