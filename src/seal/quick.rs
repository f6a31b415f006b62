//! Seals a case without running its whole suite. The build tool runs the clean suite once for a subject, construction
//! has run the tests that reach the bug, and the fast runner checks the rest of what could differ.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use regex::bytes::Regex;
use serde::{Deserialize, Serialize};

use super::learnt::Learnt;
use super::{Draft, MOST_ROUNDS};
use crate::store::{Store, Tree};
use crate::toolchain::outcome::Breakdown;
use crate::workshop::environment::Environment;
use crate::workshop::worker::Workshop;

/// The clean tree, once it has been made to pass without some downloads.
#[derive(Serialize, Deserialize)]
struct CleanSuite {
    /// The files that lost their tests.
    removed: Vec<String>,
    needs_downloads: bool,
    litter: Vec<String>,
    /// Those that pass, by name.
    classes: BTreeMap<String, Class>,
}

#[derive(Default, Serialize, Deserialize)]
struct Class {
    tests: Vec<String>,
    files: Vec<String>,
}

impl Environment {
    /// Gives the tree and its litter. None if only the build tool can show that the remaining tests pass.
    pub(super) async fn passing_quickly(
        &self,
        workshop: &Workshop,
        draft: &mut Draft<'_>,
        learnt: &Learnt,
    ) -> Result<Option<(Tree, Vec<String>)>> {
        let (store, buggy) = (&*workshop.store, draft.buggy);
        if !draft.loose.is_empty() || !self.has_fast_runner() {
            return Ok(None);
        }
        let Some(clean) = self.clean_suite(workshop, &learnt.set_aside, &draft.downloads).await? else {
            return Ok(None);
        };
        let limit = Duration::from_secs(self.machine.limits.setup_seconds);
        let mut tree = self.without_more(store, draft.witness, &draft.start, clean.removed.clone())?;
        for _ in 0..MOST_ROUNDS {
            if !self.derived_files(store, buggy, &tree)?.is_empty() {
                break;
            }
            let Some(tests) = self.tests_in_doubt(store, buggy, &tree, &clean, learnt)? else { break };
            let Some(outcome) = self.run_trusted(workshop, &tree, &tests, limit).await else { break };
            if outcome.is_pass() {
                if clean.needs_downloads {
                    draft.exposed.append(&mut draft.downloads);
                }
                return Ok(Some((tree, clean.litter)));
            } else if outcome.breakdown != Some(Breakdown::BuildError) || self.toolchain.direct.is_none() {
                break;
            }
            // A direct runner builds with the project's own compiler.
            let broken = self.build_errors(&outcome.log).into_iter().map(|(file, _)| file.to_owned());
            let fewer = self.without_more(store, draft.witness, &tree, broken.collect())?;
            let next = if fewer.id == tree.id { self.with_placeholders(store, buggy, &tree)? } else { Some(fewer) };
            let Some(next) = next else { break };
            tree = next;
        }
        tracing::debug!("the build tool seals {:?}", draft.witness);
        Ok(None)
    }

    /// None if it cannot be made to pass.
    async fn clean_suite(
        &self,
        workshop: &Workshop,
        set_aside: &[String],
        downloads: &[String],
    ) -> Result<Option<CleanSuite>> {
        let store = &*workshop.store;
        let key = crate::hash::of(&("clean suite", &self.id, &self.toolchain.language.digest, set_aside, downloads));
        let _turn = store.turn(&key).await?;
        if let Some(known) = store.recall(&key)? {
            return Ok(known);
        }
        let start =
            self.without_tests(store, &self.tree, &self.files_of(store, &self.tree, set_aside.iter())?, false)?;
        let mut draft = Draft {
            buggy: &self.tree,
            witness: &[],
            start,
            loose: Vec::new(),
            downloads: downloads.to_vec(),
            exposed: Vec::new(),
        };
        let mut suite = None;
        if let Ok(passing) = self.passing(workshop, &mut draft).await? {
            let mut classes: BTreeMap<String, Class> = BTreeMap::new();
            for test in passing.outcome.results.into_values().flat_map(|results| results.passed) {
                classes.entry(self.toolchain.class_of(&test)?).or_default().tests.push(test);
            }
            for (name, class) in &mut classes {
                class.files = self.files_of_test(store, &self.tree, name)?;
            }
            let (removed, litter) = (passing.tree.differences(&self.tree), passing.litter);
            suite = Some(CleanSuite { removed, needs_downloads: draft.downloads != downloads, litter, classes });
        }
        store.remember(&key, &suite)?;
        Ok(suite)
    }

    /// The remaining classes that the bug or the sealing may have broken. None if the fast runner cannot tell.
    fn tests_in_doubt(
        &self,
        store: &Store,
        buggy: &Tree,
        sealed: &Tree,
        clean: &CleanSuite,
        learnt: &Learnt,
    ) -> Result<Option<Vec<String>>> {
        let removed = sealed.differences(buggy);
        let remaining = clean.classes.iter().filter(|(_, class)| !class.files.iter().any(|it| removed.contains(it)));
        // Compiled tests can use one another without naming a file, and are quick to run.
        if self.toolchain.direct.is_some() {
            return Ok(Some(remaining.map(|(name, _)| name.clone()).collect()));
        }

        let stems = removed.iter().filter(|path| !clean.removed.contains(path)).map(|path| Path::new(path).file_stem());
        let (of_removed, changed) = (any_word(stems.flatten())?, buggy.differences(&self.tree));
        let of_changed = any_word(changed.iter().filter_map(|path| Path::new(path).file_name()))?;
        let mut readers = HashSet::new();
        for (path, _) in sealed.entries().filter(|(path, _)| self.is_for_tests(path)) {
            let bytes = sealed.read(store, path)?;
            // To a resident runner, a deleted file is an empty one.
            if of_removed.as_ref().is_some_and(|names| names.is_match(&bytes)) {
                return Ok(None);
            }
            readers.extend(of_changed.as_ref().is_some_and(|names| names.is_match(&bytes)).then_some(path));
        }
        let is_known = |name: &String, class: &Class| {
            let is_traced = learnt.traced.contains(name) || class.tests.iter().all(|it| learnt.traced.contains(it));
            is_traced && !class.files.is_empty() && !class.files.iter().any(|path| readers.contains(path))
        };
        Ok(Some(remaining.filter(|(name, class)| !is_known(name, class)).map(|(name, _)| name.clone()).collect()))
    }
}

/// Finds any of some names, as a whole word. None if there are none.
fn any_word<'a>(names: impl Iterator<Item = &'a std::ffi::OsStr>) -> Result<Option<Regex>> {
    let names: Vec<String> = names.map(|name| regex::escape(&name.to_string_lossy())).collect();
    let pattern = format!(r"(?-u:\b{{start-half}})({})(?-u:\b{{end-half}})", names.join("|"));
    Ok((!names.is_empty()).then(|| Regex::new(&pattern)).transpose()?)
}
