//! Makes a task's code fit for an agent to work on, and turns what the agent leaves into a patch for the task.

use std::path::Path;

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::Format;
use super::bench::{self, Bench, Venue};
use crate::record::case::Case;
use crate::record::summary::Summary;
use crate::seal::learnt::Learnt;
use crate::seal::{Prose, Sealed, Withheld};
use crate::store::patch::{self, DoesNotApply};
use crate::store::tree::Change;
use crate::store::{Store, Tree, TreeId};
use crate::toolchain::Role;
use crate::workshop::environment::Environment;
use crate::workshop::worker::Workshop;

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct SealedTask {
    /// What the agent gets.
    pub tree: TreeId,
    /// The same with the reference fix.
    pub reference: TreeId,
    pub withheld: Withheld,
    /// The copies of the fix that could not be removed.
    pub exposed: Vec<String>,
}

impl Environment {
    /// The workspace of a case. `set_aside` are the tests that its baseline could not use.
    pub async fn seal_case(
        &self,
        workshop: &Workshop,
        buggy: &Tree,
        case: &Case,
        set_aside: &[String],
    ) -> Result<Sealed> {
        self.seal_case_of(workshop, buggy, case, set_aside, None).await
    }

    /// The same, and quicker with the folder of the case's benchmark.
    async fn seal_case_of(
        &self,
        workshop: &Workshop,
        buggy: &Tree,
        case: &Case,
        set_aside: &[String],
        benchmark: Option<&Path>,
    ) -> Result<Sealed> {
        let tests = [&case.withheld, set_aside].concat();
        let language = &self.toolchain.language.digest;
        let prose = Prose { telling: case.telling.clone(), keeps_examples: case.removed.is_some() };
        let key = crate::hash::of(&("sealed", &self.id, language, &buggy.id, &case.witness, &tests, &prose));
        if let Some(known) = workshop.store.recall(&key)? {
            return Ok(known);
        }
        // A case lists its exposing tests once all that reach its bug have been run.
        let benchmark = benchmark.filter(|_| case.exposing.is_some());
        let learnt = benchmark.map(|folder| Learnt::read(folder, &case.subject, &tests)).transpose()?.flatten();
        let sealed = self.seal(workshop, buggy, &case.witness.files, &tests, &prose, learnt.as_ref()).await?;
        workshop.store.remember(&key, &sealed)?;
        Ok(sealed)
    }

    /// An empty test file would point to the bug.
    pub fn without_emptied(&self, store: &Store, sealed: &Tree, case: &Case) -> Result<Tree> {
        let may_go = |path: &&String| !self.toolchain.file.files.stay_empty && self.role(path) == Role::Test;
        sealed.with(store, case.witness.files.iter().filter(may_go).map(|path| (path.clone(), None)))
    }
}

impl Bench {
    pub async fn sealed(&self, workshop: &Workshop) -> Result<SealedTask> {
        let store = &*workshop.store;
        let fixed = match &self.place {
            Venue::Image(image) => image.solved(workshop, &self.task).await?,
            Venue::Toolchain(..) => None,
        };
        let (start, mut fixed) = (&self.trees.start, fixed.unwrap_or(self.trees.fixed.clone()));
        let Sealed { tree, withheld, exposed } = match &self.place {
            Venue::Toolchain(environment, _) if self.case.is_some() => self.sealed_case(workshop, environment).await?,
            Venue::Toolchain(environment, _) => {
                environment.without_installed_copies(workshop, &self.without_listed_tests(store)?).await?
            }
            Venue::Image(image) => {
                self.without_copies_in(workshop, image, &self.without_listed_tests(store)?, &fixed).await?
            }
        };
        let (tree, of_fix) = (Tree::load(store, &tree)?, fixed.differences(start));
        if let Venue::Toolchain(environment, _) = &self.place
            && self.case.is_some()
        {
            fixed = environment.grafted(store, &tree, &fixed)?;
        }
        let fix = fixed.changes_since(store, &tree)?.into_iter().filter(|(path, _)| of_fix.contains(path));
        Ok(SealedTask { reference: tree.with(store, fix)?.id, tree: tree.id, withheld, exposed })
    }

    async fn sealed_case(&self, workshop: &Workshop, environment: &Environment) -> Result<Sealed> {
        let (store, case) = (&*workshop.store, Case::deserialize(json!(self.task.extra))?);
        let folder = self.task.environment.folder.as_deref();
        let summary = folder.map(Summary::read).transpose()?;
        let subject = summary.and_then(|mut summary| summary.subjects.remove(&self.task.repository));
        let set_aside: Vec<String> = subject.unwrap_or_default().set_aside.into_iter().map(|it| it.test).collect();
        // A task that was made from a case may have other code or more tests.
        let as_built = folder.filter(|_| self.task.origin.format == Format::Case);
        let sealed = environment.seal_case_of(workshop, &self.trees.start, &case, &set_aside, as_built).await?;
        Ok(Sealed { tree: environment.without_emptied(store, &Tree::load(store, &sealed.tree)?, &case)?.id, ..sealed })
    }

    /// Where a patch adds the bug to a project, the tests that expose it are there already.
    fn without_listed_tests(&self, store: &Store) -> Result<Tree> {
        let (start, mut files) = (&self.trees.start, Vec::new());
        if let Some(toolchain) = self.toolchain.as_ref().filter(|_| self.task.origin.format == Format::SweSmith) {
            for test in &self.task.fail_to_pass {
                files.extend(toolchain.files_of_test(store, start, test)?);
            }
        }
        files.retain(|path| self.role(path) == Role::Test);
        start.with(store, files.into_iter().map(|path| (path, None)))
    }

    /// The patch for the task that makes the edit from `sealed` to `edited`. A file at the path of a test that sealing
    /// removed is a new one in it, so the patch shows nothing of that test.
    pub fn unsealed(&self, workshop: &Workshop, sealed: &Tree, edited: &Tree) -> Result<String> {
        let (store, start) = (&*workshop.store, &self.trees.start);
        let is_removed_test = |path: &String| sealed.entry(path).is_none() && self.role(path) == Role::Test;
        let removed = sealed.differences(start).into_iter().filter(is_removed_test);
        let base = start.with(store, removed.filter(|_| self.case.is_some()).map(|path| (path, None)))?;
        let mut changes = Vec::new();
        for change in edited.changes_since(store, sealed)? {
            let is_as_sealed = sealed.entry(&change.0).is_none_or(|entry| base.entry(&change.0) == Some(entry));
            changes.push(if is_as_sealed { change } else { carried_over(workshop, sealed, &base, change)? });
        }
        patch::as_text(store, &base, &base.with(store, changes)?, workshop.scratch.new_folder()?.path())
    }
}

/// A change to a file that sealing had changed too, such as by emptying a doctest. Where the two meet, the agent's wins.
fn carried_over(workshop: &Workshop, sealed: &Tree, base: &Tree, change: Change) -> Result<Change> {
    let store = &*workshop.store;
    let edit = patch::between(store, sealed, &sealed.with(store, [change.clone()])?)?;
    match bench::patched(workshop, base, &edit) {
        Ok(applied) => Ok(applied.tree.changes_since(store, base)?.pop().unwrap_or(change)),
        Err(error) => error.downcast::<DoesNotApply>().map(|_| change),
    }
}
