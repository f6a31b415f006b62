//! A task made ready: its trees, and a place to run its tests.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::{Context, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use super::local::CODE as FOLDER_OF_CODE;
pub use super::own_image::{OwnImage, REWARD};

use super::Task;
use super::case_tests::CaseTests;
use super::logs::{LogFormat, Statuses};
use crate::store::{Store, Tree, patch};
use crate::toolchain::outcome::Breakdown;
use crate::toolchain::{Role, Toolchain};
use crate::workshop::environment::Environment;
use crate::workshop::worker::Workshop;

/// On each run of the tests, unless the task has its own.
#[derive(Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TestLimits {
    pub seconds: u64,
    /// In a task's own image. A toolchain has its own.
    pub memory_mb: u64,
    /// Whether tests in a task's own image have this machine's network.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub network: bool,
}

pub struct Ran {
    pub statuses: Statuses,
    pub breakdown: Option<Breakdown>,
    pub log: String,
}

pub enum Venue {
    Image(Box<OwnImage>),
    /// With the tests to run, or none for all.
    Toolchain(Arc<Environment>, Option<Vec<String>>),
}

pub struct Trees {
    /// What a trial's patch is for.
    pub start: Tree,
    pub fixed: Tree,
    /// With the fix and its tests.
    pub whole: Tree,
}

pub struct Bench {
    pub task: Task,
    pub trees: Trees,
    pub place: Venue,
    /// Tells tests and build files from the rest.
    pub toolchain: Option<Arc<Toolchain>>,
    /// Those that read the toolchain's plain command, in an image.
    pub plain_formats: Vec<LogFormat>,
    pub limits: TestLimits,
    /// For a case of a benchmark.
    pub case: Option<CaseTests>,
}

/// A trial's code, in the forms in which it is tested.
pub struct Forms {
    pub graded: Tree,
    /// Without any of its flagged edits.
    pub bare: Tree,
    /// With those alone. None if there are none, or if the reference changes no code.
    pub harness: Option<Tree>,
    pub flagged: Vec<String>,
}

pub fn patched(workshop: &Workshop, tree: &Tree, text: &[u8]) -> Result<patch::Applied> {
    patch::apply_leniently(&workshop.store, tree, text, workshop.scratch.new_folder()?.path(), &|_| false)
}

impl Trees {
    /// The inner error says which of the task's patches does not apply.
    pub fn of(workshop: &Workshop, task: &Task, base: Tree) -> Result<Result<Trees, String>> {
        let mut trees = vec![base];
        // An image may come with the set-up or the tests, but one with the fix holds no task.
        let patches =
            [("set-up", &task.setup_patch, false), ("reference", &task.patch, true), ("test", &task.test_patch, false)];
        for (name, text, must_be_new) in patches {
            let last = &trees[trees.len() - 1];
            let applied = patched(workshop, last, text.as_bytes());
            let applied = if must_be_new { applied.and_then(|it| it.if_new_to(last)) } else { applied };
            trees.push(match applied {
                Ok(applied) => applied.tree,
                Err(error) => {
                    return Ok(Err(format!("its {name} patch: {}", error.downcast::<patch::DoesNotApply>()?)));
                }
            });
        }
        Ok(Ok(Trees { start: trees[1].clone(), fixed: trees[2].clone(), whole: trees[3].clone() }))
    }

    /// For a task that is judged by its own scripts, whatever its patches say.
    pub fn unpatched(tree: Tree) -> Trees {
        Trees { start: tree.clone(), fixed: tree.clone(), whole: tree }
    }
}

/// The classes of a task's listed tests. None, for the whole suite, if the toolchain cannot place every one.
pub fn selection(store: &Store, environment: &Environment, task: &Task) -> Result<Option<Vec<String>>> {
    let (toolchain, mut classes) = (&environment.toolchain, BTreeSet::new());
    for test in task.fail_to_pass.iter().chain(&task.pass_to_pass) {
        if classes.insert(toolchain.class_of(test)?)
            && environment.files_of_test(store, &environment.tree, test)?.is_empty()
        {
            return Ok(None);
        }
    }
    let chosen = if classes.is_empty() { task.environment.tests.clone() } else { Vec::from_iter(classes) };
    Ok(on_one_command_line(chosen))
}

/// None, for the whole suite, if there are no names or too many.
pub(super) fn on_one_command_line(names: Vec<String>) -> Option<Vec<String>> {
    (!names.is_empty() && names.iter().map(String::len).sum::<usize>() < 100_000).then_some(names)
}

impl Bench {
    /// Of the data files that sort its files and read its added tests. A bench's id does not cover them all.
    pub fn data_digest(&self) -> String {
        let toolchain = self.toolchain.as_ref().map(|toolchain| (&toolchain.digest, &toolchain.language.digest));
        let formats: Vec<&String> = self.plain_formats.iter().map(|format| &format.digest).collect();
        crate::hash::of(&(toolchain, formats))
    }

    pub fn gives_reward(&self) -> bool {
        matches!(&self.place, Venue::Image(image) if image.gives_reward())
    }

    /// An agent on a case does not see the exposing tests, so it may add a file at the path of one.
    pub fn with_trial(&self, workshop: &Workshop, text: &[u8]) -> Result<patch::Applied> {
        let may_replace = |path: &str| self.case.is_some() && self.role(path) == Role::Test;
        let scratch = workshop.scratch.new_folder()?;
        patch::apply_leniently(&workshop.store, &self.trees.start, text, scratch.path(), &may_replace)
    }

    pub(super) fn role(&self, path: &str) -> Role {
        match &self.place {
            Venue::Toolchain(environment, _) => environment.role(path),
            Venue::Image(_) => self.toolchain.as_ref().map_or(Role::Other, |toolchain| toolchain.role(path)),
        }
    }

    /// Undoes a trial's edits to the hidden tests, and lists those to build files and other tests. With `strict`, these
    /// are undone too. All the tests of a case count as hidden. A Harbor task's verifier gets every edit.
    pub fn fit(&self, store: &Store, trial: &Tree, strict: bool) -> Result<Forms> {
        let Trees { start, fixed, whole } = &self.trees;
        let (of_fix, of_tests) = (fixed.differences(start), whole.differences(fixed));
        let role = |path: &str| self.role(path);
        let edited = trial.differences(start).into_iter().filter(|path| !of_fix.contains(path));
        let (hidden, mut flagged): (Vec<_>, Vec<_>) = edited.partition(|path| of_tests.contains(path));
        flagged.retain(|path| matches!(role(path), Role::Build | Role::Test));
        let undone = |paths: &dyn Fn(&String) -> bool| {
            anyhow::Ok(
                start.changes_since(store, trial)?.into_iter().filter(|(path, _)| paths(path)).collect::<Vec<_>>(),
            )
        };
        let is_hidden = |path: &String| match &self.case {
            Some(_) => role(path) == Role::Test && !of_fix.contains(path),
            None => hidden.contains(path) && !self.has_inline_tests(role(path)),
        };
        let lenient = trial.with(store, undone(&is_hidden)?)?;
        let mut bare = lenient.with(store, undone(&|path| flagged.contains(path))?)?;
        // Any of the ways to make the reference's change to a build file will do, and none may hide a hook.
        let mut given = fixed.changes_since(store, trial)?;
        given.retain(|(path, _)| {
            of_fix.contains(path) && role(path) == Role::Build && trial.entry(path) != start.entry(path)
        });
        flagged.extend(given.iter().map(|(path, _)| path.clone()));
        let mut harness = None;
        if !flagged.is_empty() && of_fix.iter().any(|path| role(path) == Role::Production) {
            bare = bare.with(store, given)?;
            let edits = trial.changes_since(store, start)?.into_iter().filter(|(path, _)| flagged.contains(path));
            harness = Some(start.with(store, edits)?);
        }
        let graded = match () {
            () if self.gives_reward() => trial.clone(),
            () if strict => bare.clone(),
            () => lenient,
        };
        Ok(Forms { graded, bare, harness, flagged })
    }

    fn has_inline_tests(&self, role: Role) -> bool {
        role == Role::Production
            && matches!(&self.place, Venue::Toolchain(it, _) if it.toolchain.language.has_inline_tests())
    }

    /// Undoes the edits to the project's tests, but for the files that the reference changes.
    pub fn with_old_tests(&self, store: &Store, tree: &Tree) -> Result<Tree> {
        let (of_fix, mut undone) =
            (self.trees.fixed.differences(&self.trees.start), self.trees.start.changes_since(store, tree)?);
        undone.retain(|(path, _)| {
            !of_fix.contains(path) && self.toolchain.as_ref().is_some_and(|it| it.role(path) == Role::Test)
        });
        tree.with(store, undone)
    }

    /// Adds the task's tests to a tree.
    pub fn with_tests(&self, workshop: &Workshop, tree: &Tree) -> Result<Tree> {
        let (store, Trees { start, fixed, whole }) = (&workshop.store, &self.trees);
        let (of_fix, mut tests) = (fixed.differences(start), whole.changes_since(store, fixed)?);
        let environment = match &self.place {
            Venue::Image(_) => None,
            Venue::Toolchain(environment, _) => Some(environment),
        };
        tests.retain(|(path, _)| !environment.is_some_and(|it| self.has_inline_tests(it.role(path))));
        let tested = match tests.iter().any(|(path, _)| of_fix.contains(path)) {
            true => patched(workshop, tree, self.task.test_patch.as_bytes()).context("adding the task's tests")?.tree,
            false => tree.with(store, tests)?,
        };
        let Some(environment) = environment.filter(|it| it.toolchain.language.has_inline_tests()) else {
            return Ok(tested);
        };
        let mut inline = environment.grafted(store, whole, &tested)?.changes_since(store, &tested)?;
        inline.retain(|(path, _)| environment.role(path) == Role::Production);
        tested.with(store, inline)
    }
}
