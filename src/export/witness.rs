//! What a task for a witness has beside a task for a fix: its statement, and the trees that its verifier runs.

use std::path::Path;

use anyhow::{Context, Result};
use serde_json::json;

use super::cases::{Packer, text_of};
use super::package::{Plan, file};
use crate::formats::tar::Packed;
use crate::record;
use crate::record::case::Case;
use crate::seal::exam::Exam;
use crate::seal::twins::Pair;
use crate::store::{Tree, TreeId, patch};
use crate::task::Task;
use crate::task::bench::patched;
use crate::template::{self, Scope};

const RUNS: u64 = 6;

impl Packer<'_> {
    pub(super) fn witness_statement(&self, case: &Case) -> Result<String> {
        let catalog = &self.services.catalog;
        let described = |bug: &Case| anyhow::Ok(catalog.bug_type(&bug.bug_type)?.file.described_in(&case.language));
        let told = |part: &Case| anyhow::Ok(json!({ "bug_type": described(part)?, "location": part.location }));
        let values = json!({
            "bug_type": described(case)?, "parts": case.parts.iter().map(told).collect::<Result<Vec<_>>>()?,
            "location": case.location, "witness": case.witness,
            "replay": case.replay, "context": null, "refused": [], "earlier_patch": null,
        });
        Ok(catalog.prompt("write-witness")?.text(&Scope::default().with_all(template::value(&values)))?)
    }

    /// The tree with the bug alone. An agent's transformations may change how it shows, so they stay.
    pub(super) fn untransformed(&self, task: &Task, buggy: &Tree) -> Result<Tree> {
        let case = json!(task.extra);
        let by_rules = case["transformer"].as_str().is_none_or(|transformer| transformer == "rules");
        let recorded = task.environment.folder.as_ref().zip(case["untransformed_patch"].as_str());
        let Some((folder, name)) = recorded.filter(|_| by_rules) else { return Ok(buggy.clone()) };
        self.with_patch(folder, name)
    }

    fn with_patch(&self, folder: &Path, name: &str) -> Result<Tree> {
        let bug = patch::read(&record::inside(folder, name)?)?;
        Ok(patched(&self.services.workshop, &self.source.environment.tree, &bug)?.tree)
    }

    /// Completes the plan, and gives the patches that turn the workspace into the other trees.
    pub(super) async fn witness_plan(
        &self,
        plan: &mut Plan,
        task: &Task,
        case: &Case,
        trees: [&Tree; 3],
    ) -> Result<Vec<Packed>> {
        let ([workspace, buggy, untransformed], store) = (trees, &*self.services.workshop.store);
        plan.command.clone_from(&case.replay);
        plan.runs = RUNS;
        let mut others = vec![("untransformed.patch".to_owned(), untransformed.clone())];
        for (number, part) in (1..).zip(&case.parts) {
            let folder = task.environment.folder.as_ref().context("a case has a benchmark")?;
            others.push((format!("part-{number}.patch"), self.with_patch(folder, &part.patch)?));
        }
        if let Some(pair) = self.faithful_twins(case, untransformed, plan.seconds).await? {
            others.push(("twin-bug.patch".to_owned(), Tree::load(store, &pair.buggy)?));
            others.push(("twin-fix.patch".to_owned(), Tree::load(store, &pair.clean)?));
            plan.revealing_files = pair.revealing;
            (plan.has_twins, plan.twins_are_joined) = (true, pair.joined);
        }
        let as_patch = |(name, tree): (String, Tree)| {
            let changed = workspace.with(store, tree.changes_since(store, buggy)?)?;
            Ok(file(&name, text_of(store, workspace, &changed)?))
        };
        others.into_iter().map(as_patch).collect()
    }

    /// The first pair that the case's own witness tells apart.
    async fn faithful_twins(&self, case: &Case, buggy: &Tree, seconds: u64) -> Result<Option<Pair>> {
        let (workshop, environment) = (&self.services.workshop, &self.source.environment);
        let trial =
            Exam { tests: case.witness.tests.clone(), command: case.replay.clone(), seconds: seconds.try_into()? };
        for pair in environment.twins(&workshop.store, buggy)? {
            let run = async |id: &TreeId| {
                environment.try_out(workshop, &trial, &Tree::load(&workshop.store, id)?, &pair.revealing).await
            };
            let with_bug = run(&pair.buggy).await?;
            if with_bug.breakdown.is_none() && !with_bug.is_pass() && run(&pair.clean).await?.is_pass() {
                return Ok(Some(pair));
            }
        }
        Ok(None)
    }
}
