//! Packs the cases of a benchmark. Each is sealed, and its verifier is tried before and after the fix.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use globset::GlobSet;
use serde::Deserialize;
use serde_json::json;

use super::lists::{HIDDEN_TESTS, Source, set_lists, set_statement};
use super::package::{FIRST_COMMIT, Goal, PREAMBLE, Package, Plan, file, variable};
use super::verifier;
use crate::formats::tar;
use crate::record::case::Case;
use crate::seal::Sealed;
use crate::services::Services;
use crate::source::Table;
use crate::store::{Store, Tree, patch, write_atomically};
use crate::task::Task;
use crate::task::runs::Which;
use crate::toolchain::Role;

const SECONDS: u64 = 1200;

pub struct Packer<'a> {
    pub services: &'a Services,
    pub source: &'a Source,
    /// For files that tasks share.
    pub shared: &'a Path,
    /// The most tests in a pass-to-pass list, or 0 for all.
    pub cap: usize,
}

pub(super) fn text_of(store: &Store, from: &Tree, to: &Tree) -> Result<String> {
    String::from_utf8(patch::between(store, from, to)?).context("its files are not UTF-8")
}

/// A tree with some files as another has them.
fn with_files_of(store: &Store, tree: &Tree, other: &Tree, wanted: impl Fn(&String) -> bool) -> Result<Tree> {
    tree.with(store, other.changes_since(store, tree)?.into_iter().filter(|(path, _)| wanted(path)))
}

fn with_appended(store: &Store, tree: &Tree, texts: &BTreeMap<String, String>) -> Result<Tree> {
    let longer =
        |(path, text): (&String, &String)| Ok((path.clone(), [tree.read(store, path)?, text.clone().into()].concat()));
    tree.with_files(store, texts.iter().map(longer).collect::<Result<Vec<_>>>()?)
}

impl Packer<'_> {
    pub async fn pack(&self, mut task: Task, goals: &[Goal]) -> Result<Vec<Package>> {
        let (workshop, environment, case) =
            (&self.services.workshop, &self.source.environment, Case::deserialize(json!(task.extra))?);
        let (store, clean) = (&*workshop.store, &environment.tree);
        let is_apart = case.witness.files.iter().all(|it| environment.toolchain.role(it) == Role::Test);
        ensure!(is_apart, "its witness stands among the production code, where no other harness can tell them apart");
        let (bench, mut lists) = self.source.lists(self.services, &task, self.cap).await?;
        let buggy = bench.trees.start.clone();
        let hidden_tests = match goals.contains(&Goal::Fix) {
            true => Some(set_statement(self.services, &mut task, &bench, &lists).await?),
            false => None,
        };
        let mut labels = Table::from_iter(hidden_tests.map(|count| (HIDDEN_TESTS.to_owned(), count.into())));
        let sealed = self.sealed(&buggy, &case).await?;
        let (workspace, fix_files) = (Tree::load(store, &sealed.tree)?, buggy.differences(clean));
        let cured = environment.grafted(store, &workspace, clean)?;
        let fixed = |tree: &Tree| with_files_of(store, tree, &cured, |path| fix_files.contains(path));
        let tested = with_files_of(store, &workspace, &buggy, |path| environment.role(path) == Role::Test)?;

        let (mut plan, shared) = self.surroundings(&sealed).await?;
        let running = |which: Which| {
            let named = bench.names_of(which)?.map(|names| environment.test_command(&names, false)).transpose()?;
            anyhow::Ok(Plan { command: named.unwrap_or(plan.commands.whole_suite.clone()), ..plan.clone() })
        };
        let (exposing, all) = (running(Which::Exposing)?, running(Which::For(&lists))?);
        let hidden_tests = self.hidden_inline_tests(&workspace, &buggy)?;
        let whole = |tree: &Tree| with_appended(store, tree, &hidden_tests);
        let before = verifier::passing(workshop, environment, &exposing, &whole(&tested)?, 1).await?;
        let after = verifier::passing(workshop, environment, &all, &whole(&fixed(&tested)?)?, 2).await?;
        plan = Plan { hidden_tests, test_lines: self.test_lines(&workspace)?, fix_files: fix_files.clone(), ..all };
        for test in verifier::expect(&mut plan, &mut lists, &before, after)? {
            tracing::warn!("{}: the verifier does not see {test} pass, so it is left out of the lists", task.id);
        }
        (task.patch, task.setup_patch) = (text_of(store, &workspace, &fixed(&workspace)?)?, String::new());
        let untransformed = self.untransformed(&task, &buggy)?;
        labels.extend(["bug_type", "category"].map(|name| (name.to_owned(), task.extra[name].clone())));
        let fix_date = task.extra.get("history").map(|history| ("fix_date".to_owned(), history["date"].clone()));
        labels.extend(task.extra.get("rung").map(|rung| ("rung".to_owned(), rung.clone())).into_iter().chain(fix_date));
        if let Some(mut measures) = task.extra.get("difficulty").and_then(|measures| measures.as_object()).cloned() {
            // Harbor's metadata is TOML, which has no null.
            measures.retain(|_, measure| !measure.is_null());
            labels.insert("difficulty".into(), measures.into());
        }
        let more = [("depth", json!(case.transforms.len())), ("reference_exposed", json!(!sealed.exposed.is_empty()))];
        task.extra = labels.into_iter().chain(more.map(|(name, it)| (name.to_owned(), it))).collect();
        set_lists(&mut task, &lists);

        let mut packages = Vec::new();
        for goal in goals.iter().copied() {
            let (mut task, mut plan, mut start) = (task.clone(), plan.clone(), workspace.clone());
            let verifier = if goal == Goal::Fix {
                start = environment.without_emptied(store, &start, &case)?;
                (task.test_patch, plan.hidden_files) = (text_of(store, &start, &tested)?, tested.differences(&start));
                vec![file("test.patch", task.test_patch.clone())]
            } else {
                let answer = text_of(store, &start, &tested)?;
                (task.id, task.statement) = (format!("{}-witness", task.id), self.witness_statement(&case)?);
                let mut patches =
                    self.witness_plan(&mut plan, &task, &case, [&workspace, &buggy, &untransformed]).await?;
                patches.push(file("fix.patch", std::mem::replace(&mut task.patch, answer)));
                patches
            };
            let (image, shared) = (self.image(&plan, &start, &sealed)?, Some(shared.clone()));
            packages.push(Package { task, goal, image, shared, plan, verifier });
        }
        Ok(packages)
    }

    async fn sealed(&self, buggy: &Tree, case: &Case) -> Result<Sealed> {
        let Source { environment, set_aside } = self.source;
        let sealed = environment.seal_case(&self.services.workshop, buggy, case, set_aside).await?;
        if let Some(copy) = sealed.exposed.first() {
            tracing::warn!("{}: its image has a copy of the clean code, in {copy}", case.id);
        }
        Ok(sealed)
    }

    /// The start of a plan, and an archive of the downloads and tools.
    async fn surroundings(&self, sealed: &Sealed) -> Result<(Plan, PathBuf)> {
        let environment = &self.source.environment;
        let mut worker = self.services.workshop.lease_new((*environment.machine).clone()).await?;
        worker.reset(&Tree::empty(&self.services.workshop.store)?, &GlobSet::empty())?;
        let archive = self.shared.join(crate::hash::of(&(&environment.id, &sealed.withheld.downloads)));
        if !archive.exists() {
            let files = environment.surroundings(&worker, &sealed.withheld.downloads)?;
            write_atomically(&archive, &tar::pack(files.into_iter().map(Ok))?)?;
        }
        let (commands, reading) = (environment.commands(&worker)?, environment.toolchain.reading()?);
        Ok((Plan { commands, reading, seconds: SECONDS, ..Plan::default() }, archive))
    }

    /// By production file, the tests that sealing took out of it.
    fn hidden_inline_tests(&self, workspace: &Tree, buggy: &Tree) -> Result<BTreeMap<String, String>> {
        let mut hidden = BTreeMap::new();
        for path in workspace.differences(buggy) {
            if let Some(file) = self.source.environment.source(&self.services.workshop.store, buggy, &path)? {
                let tests: String = file.inline_tests().into_iter().map(|(_, text)| format!("\n{text}\n")).collect();
                hidden.extend((!tests.is_empty()).then_some((path, tests)));
            }
        }
        Ok(hidden)
    }

    fn test_lines(&self, workspace: &Tree) -> Result<BTreeMap<String, Vec<[usize; 2]>>> {
        let (environment, mut all) = (&self.source.environment, BTreeMap::new());
        for (path, _) in workspace.entries().filter(|_| environment.toolchain.language.has_inline_tests()) {
            if let Some(file) = environment.source(&self.services.workshop.store, workspace, path)? {
                let lines: Vec<[usize; 2]> = file.inline_tests().into_iter().map(|(lines, _)| lines).collect();
                all.extend((!lines.is_empty()).then(|| (path.clone(), lines)));
            }
        }
        Ok(all)
    }

    fn image(&self, plan: &Plan, tree: &Tree, sealed: &Sealed) -> Result<Vec<tar::Packed>> {
        let (environment, store, folder) =
            (&self.source.environment, &self.services.workshop.store, &plan.commands.folder);
        // A tree lists its changed files last.
        let entries: BTreeMap<_, _> = tree.entries().collect();
        let code = entries.into_iter().map(|(path, entry)| Ok((path.clone(), tree.read(store, path)?, entry.mode)));
        let files = &environment.toolchain.file.files;
        let litter = sealed.withheld.litter.iter().map(|it| format!("/{}", globset::escape(it)));
        let outputs = files.outputs.iter().chain(&files.keep).chain(&files.generated).flat_map(|it| expanded(it));
        let excluded: BTreeSet<String> = outputs.chain(litter).map(|it| it + "\n").collect();
        let all_variables = plan.commands.env.iter().chain(&plan.commands.workspace_env);
        let mut variables: String = all_variables.map(|(name, value)| variable(name, value)).collect();
        if !plan.commands.workspace_path.is_empty() {
            variables += &format!("ENV PATH=\"{}:$PATH\"\n", plan.commands.workspace_path.join(":"));
        }
        let dockerfile = format!(
            "FROM {}\n{PREAMBLE}ADD downloads.tar /\n{variables}WORKDIR {folder}\nADD code.tar ./\n\
             COPY excluded /pipeline/\nRUN ln -s {folder} /testbed && git init --quiet --template= && git add --all --force && \\\n    \
             mkdir -p .git/info && mv /pipeline/excluded .git/info/exclude && \\\n    {FIRST_COMMIT}",
            environment.machine.image
        );
        Ok(vec![
            file("Dockerfile", dockerfile),
            file("code.tar", tar::pack(code)?),
            file("excluded", String::from_iter(excluded)),
        ])
    }
}

/// Git's patterns have no braces.
fn expanded(glob: &str) -> Vec<String> {
    let Some((before, (choices, after))) =
        glob.split_once('{').and_then(|(before, rest)| Some((before, rest.split_once('}')?)))
    else {
        return vec![glob.to_owned()];
    };
    choices.split(',').flat_map(|it| expanded(&format!("{before}{it}{after}"))).collect()
}
