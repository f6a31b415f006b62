//! Turns a buggy tree into a workspace that does not give the bug away, and whose remaining tests pass.

pub mod copies;
pub mod doctests;
pub mod exam;
mod fast;
pub mod learnt;
mod quick;
pub mod test_code;
pub mod tidy;
pub mod twins;

use std::collections::BTreeMap;

use anyhow::{Result, bail};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use self::learnt::Learnt;
use crate::sandbox::Bounds;
use crate::store::scratch::Folder;
use crate::store::{Store, Tree, TreeId};
use crate::suite::replay::Selection;
use crate::text::last_lines;
use crate::toolchain::Role;
use crate::toolchain::outcome::{Breakdown, Outcome};
use crate::workshop::environment::Environment;
use crate::workshop::worker::{Lease, Worker, Workshop};

/// Each runs the suite. Removing a test can break those that build on it.
const MOST_ROUNDS: usize = 12;

/// What an agent's workspace needs beside its tree.
#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Withheld {
    /// Downloads that are left out. In a task's own image, files of that image.
    pub downloads: Vec<String>,
    /// Files that the tests write, and that are no part of an edit.
    pub litter: Vec<String>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Sealed {
    pub tree: TreeId,
    pub withheld: Withheld,
    /// The copies that could not be removed.
    pub exposed: Vec<String>,
}

/// What becomes of a project's docs.
#[derive(Serialize)]
pub struct Prose {
    /// By path, lines to take out.
    pub telling: BTreeMap<String, Vec<String>>,
    /// Where the docs are the task, their examples stay even if they fail.
    pub keeps_examples: bool,
}

impl Prose {
    fn taken_from(&self, store: &Store, tree: &Tree) -> Result<Tree> {
        let mut files = Vec::new();
        for (path, telling) in &self.telling {
            let Some(bytes) = tree.read_if_present(store, path)? else { continue };
            let is_telling = |line: &&[u8]| telling.iter().any(|text| text == String::from_utf8_lossy(line).trim());
            let kept = bytes.split_inclusive(|byte| *byte == b'\n').filter(|line| !is_telling(line));
            files.push((path.clone(), kept.flatten().copied().collect()));
        }
        tree.with_files(store, files)
    }
}

/// A workspace whose tests have yet to pass.
struct Draft<'a> {
    buggy: &'a Tree,
    /// The files that are emptied, and never removed.
    witness: &'a [String],
    /// With the `loose` files.
    start: Tree,
    /// The copies in the tree and among the downloads, which go unless the tests need them.
    loose: Vec<String>,
    downloads: Vec<String>,
    exposed: Vec<String>,
}

struct Passing<'a> {
    tree: Tree,
    outcome: Outcome,
    litter: Vec<String>,
    /// It has built the tree.
    worker: Lease<'a>,
    _downloads: Folder,
}

impl Environment {
    /// The files in `witness` are emptied, and those that define `tests` are removed. With `learnt`, no other test that
    /// reaches the bug may fail.
    pub async fn seal(
        &self,
        workshop: &Workshop,
        buggy: &Tree,
        witness: &[String],
        tests: &[String],
        prose: &Prose,
        learnt: Option<&Learnt>,
    ) -> Result<Sealed> {
        let mut draft = self.draft(workshop, buggy, witness, tests, prose).await?;
        // A test may read the prose that goes.
        let quick = match learnt.filter(|_| prose.telling.is_empty()) {
            Some(learnt) => self.passing_quickly(workshop, &mut draft, learnt).await?,
            None => None,
        };
        let has_examples = !prose.keeps_examples && self.toolchain.doctests.is_some();
        let ((tree, doctests), litter) = match quick {
            Some((tree, litter)) if has_examples => {
                let mut worker = workshop.lease(&self.machine, &tree).await?;
                let without = self.without_exposing_doctests(workshop, &mut worker, &tree).await?;
                worker.release();
                (without, litter)
            }
            Some((tree, litter)) => ((tree, Default::default()), litter),
            None => match self.passing(workshop, &mut draft).await? {
                Ok(mut passing) if has_examples => {
                    let without = self.without_exposing_doctests(workshop, &mut passing.worker, &passing.tree).await?;
                    (without, passing.litter)
                }
                Ok(passing) => ((passing.tree, Default::default()), passing.litter),
                Err(log) => {
                    bail!("the tests that remain beside the bug cannot be made to pass{}", last_lines(&log, 15))
                }
            },
        };
        draft.exposed.extend(doctests);
        Ok(Sealed { tree: tree.id, withheld: Withheld { downloads: draft.downloads, litter }, exposed: draft.exposed })
    }

    async fn draft<'a>(
        &self,
        workshop: &Workshop,
        buggy: &'a Tree,
        witness: &'a [String],
        tests: &[String],
        prose: &Prose,
    ) -> Result<Draft<'a>> {
        let store = &workshop.store;
        let emptied = self.without_tests(store, &prose.taken_from(store, buggy)?, witness, true)?;
        let start = self.without_more(store, witness, &emptied, self.files_of(store, buggy, tests.iter())?)?;
        let copies = self.copies(workshop, &start, buggy, witness).await?;
        let (loose, fixed): (Vec<String>, Vec<String>) =
            copies.in_tree.into_iter().partition(|path| matches!(self.role(path), Role::Test | Role::Other));
        let exposed = fixed.into_iter().chain(copies.elsewhere).collect();
        Ok(Draft { buggy, witness, start, loose, downloads: Vec::from_iter(copies.in_downloads), exposed })
    }

    /// Removes the tests in some files, apart from those of the witness.
    fn without_more(&self, store: &Store, witness: &[String], tree: &Tree, mut paths: Vec<String>) -> Result<Tree> {
        paths.retain(|path| !witness.contains(path));
        self.without_tests(store, tree, &paths, false)
    }

    /// Runs the whole suite with the build tool until it passes. The inner error is the last log.
    async fn passing<'a>(&self, workshop: &'a Workshop, draft: &mut Draft<'_>) -> Result<Result<Passing<'a>, String>> {
        let Draft { buggy, witness, start, loose, downloads, exposed } = draft;
        let store = &workshop.store;
        let mut tree = start.with(store, loose.iter().map(|path| (path.clone(), None)))?;
        let mut log = String::new();
        for _ in 0..MOST_ROUNDS {
            let mut derived = self.derived_files(store, buggy, &tree)?;
            derived.retain(|path| !exposed.contains(path));
            tree = tree.with(store, derived.iter().map(|path| (path.clone(), None)))?;
            loose.extend(derived);
            let folder = workshop.scratch.new_folder()?;
            let mut worker = workshop.lease_new(self.machine.without(downloads, &folder.path().join("deps"))?).await?;
            let (outcome, litter) = self.whole_suite(&mut worker, &tree).await?;
            let failed = outcome.results.iter().filter(|(_, it)| !it.failures.is_empty()).map(|(test, _)| test);
            // With every test gone, none can run.
            if outcome.failures().next().is_none() && outcome.breakdown.is_none_or(|it| it == Breakdown::Missing) {
                return Ok(Ok(Passing { tree, outcome, litter, worker, _downloads: folder }));
            }
            let broken = self.build_errors(&outcome.log).into_iter().map(|(file, _)| file.to_owned());
            let unfit = broken.chain(self.files_of(store, &tree, failed)?).collect();
            let fewer = self.without_more(store, witness, &tree, unfit)?;
            log = outcome.log;
            if fewer.id != tree.id {
                tree = fewer;
            } else if let Some(filled) = self.with_placeholders(store, buggy, &tree)? {
                tree = filled;
            } else if !downloads.is_empty() {
                exposed.append(downloads);
                tree = start.with(store, loose.iter().map(|path| (path.clone(), None)))?;
            } else if !loose.is_empty() {
                exposed.append(loose);
                tree = start.clone();
            } else {
                break;
            }
        }
        Ok(Err(log))
    }

    /// For code whose fix is this environment's tree, and whose own tests stay as they are.
    pub async fn without_installed_copies(&self, workshop: &Workshop, tree: &Tree) -> Result<Sealed> {
        let copies = self.copies(workshop, tree, tree, &[]).await?;
        let (mut downloads, mut exposed) = (Vec::from_iter(copies.in_downloads), Vec::from_iter(copies.elsewhere));
        let passing_without = async |downloads: &[String]| {
            let folder = workshop.scratch.new_folder()?;
            let mut worker = workshop.lease_new(self.machine.without(downloads, &folder.path().join("deps"))?).await?;
            let results = self.whole_suite(&mut worker, tree).await?.0.results;
            anyhow::Ok(results.values().map(|results| results.passed.len()).sum::<usize>())
        };
        if !downloads.is_empty() && passing_without(&downloads).await? < passing_without(&[]).await? {
            exposed.append(&mut downloads);
        }
        Ok(Sealed { tree: tree.id.clone(), withheld: Withheld { downloads, litter: Vec::new() }, exposed })
    }

    /// None if there is no emptied file to fill.
    fn with_placeholders(&self, store: &Store, buggy: &Tree, tree: &Tree) -> Result<Option<Tree>> {
        let Some(text) = &self.toolchain.file.files.placeholder else { return Ok(None) };
        let is_empty = |path: &String| tree.entry(path).is_some_and(|it| it.hash == crate::hash::of_bytes(b""));
        let emptied = tree.differences(buggy).into_iter().filter(is_empty);
        let filled = tree.with_files(store, emptied.map(|path| (path, text.clone().into_bytes())))?;
        Ok((filled.id != tree.id).then_some(filled))
    }

    fn files_of<'a>(&self, store: &Store, tree: &Tree, tests: impl Iterator<Item = &'a String>) -> Result<Vec<String>> {
        let files: Result<Vec<_>> = tests.map(|test| self.files_of_test(store, tree, test)).collect();
        Ok(files?.concat())
    }

    /// Also gives the files that it wrote.
    async fn whole_suite(&self, worker: &mut Worker, tree: &Tree) -> Result<(Outcome, Vec<String>)> {
        let bounds = Bounds::seconds(self.machine.limits.setup_seconds);
        let mut outcome = self.replay(worker, tree, Selection::All, bounds, &[]).await?;
        outcome.log = worker.with_relative_paths(&outcome.log);
        let written = worker.checkout.changes(&self.toolchain.output_folders(tree)?)?;
        Ok((outcome, written.into_iter().map(|(path, _)| path).collect()))
    }
}
