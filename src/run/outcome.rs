//! What a run leaves in its folder beside its steps' own files.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use super::keeping;
use super::planning::Planned;
use crate::engine::Shortfalls;
use crate::plan::{Plan, graph};
use crate::record::case::Case;
use crate::record::lock::Lock;
use crate::record::lock_file::LockFile;
use crate::record::summary::{Counts, ItemError, Status, Summary, Timings, Tokens};
use crate::record::{self, trees};
use crate::source::{Json, Table};
use crate::spec::params::Type;
use crate::steps;
use crate::workshop::subject::without_password;

/// Writes the run's records, and gives its lock. They can still be rolled back.
pub fn save(
    run: &steps::Run,
    plan: &Plan,
    summary: &Summary,
    children: BTreeMap<String, LockFile>,
    with_trees: bool,
) -> Result<LockFile> {
    run.pin_files()?;
    keeping::note_own_files(run);
    keeping::keep_data_files(run)?;
    keep_trees(run, with_trees && summary.counts.cases > 0)?;
    run.folder.write(record::PLAN, &record::pretty(&graph::describe(&plan.main))?)?;
    let lock = run.lock.save(&run.folder, children)?;
    run.folder.change(record::STEPS, |_| run.journal.finish())?;
    run.folder.remove(record::LATER_SUMMARY)?;
    run.folder.write(record::SUMMARY, &record::pretty(summary)?)?;
    Ok(lock)
}

/// Keeps the tree of each subject that has a case, if they are wanted, and no other.
fn keep_trees(run: &steps::Run, are_wanted: bool) -> Result<()> {
    let mut subjects = BTreeSet::new();
    if are_wanted {
        let cases = record::read_lines::<Case>(&run.folder.dir.join(record::CASES))?;
        subjects.extend(cases.flatten().map(|case| case.subject));
    }
    let mut kept = BTreeSet::new();
    for subject in subjects {
        match run.lock.tree_of(&subject) {
            Some(tree) if trees::keep(&run.folder, run.store(), &tree)? => drop(kept.insert(tree)),
            _ => tracing::warn!("the files of {subject} are not at hand, so the benchmark will need its source"),
        }
    }
    trees::remove_all_but(&run.folder, &kept)
}

/// A subject is pinned by its content, so a param that names one is only noted.
pub fn note_params(planned: &Planned, lock: &Lock) {
    let is_subject = |(name, _): &(String, Json)| planned.spec.params[name].0.kind() == Type::Subject;
    let params = &planned.plan.params;
    let (subjects, pinned): (Table, Table) = shown_params(params).into_iter().partition(is_subject);
    lock.note_params(pinned);
    let has_password = |name: &&String| without_passwords(&params[*name]) != params[*name];
    // A repeat finds a subject by its content.
    let withheld = params.keys().filter(has_password).filter(|name| !subjects.contains_key(*name)).cloned().collect();
    lock.note_recipe(|recipe| {
        (recipe.spec, recipe.params, recipe.withheld) = (planned.source.name.clone(), subjects, withheld)
    });
}

pub fn shown_params(params: &Table) -> Table {
    params.iter().map(|(name, value)| (name.clone(), without_passwords(value))).collect()
}

fn without_passwords(value: &Json) -> Json {
    match value {
        Json::String(text) => without_password(text).into(),
        Json::Array(items) => items.iter().map(without_passwords).collect(),
        Json::Object(table) => table.iter().map(|(key, inner)| (key.clone(), without_passwords(inner))).collect(),
        other => other.clone(),
    }
}

pub fn summarize(name: &str, plan: &Plan, run: &steps::Run, status: Status, shortfalls: Shortfalls) -> Result<Summary> {
    let (findings, [steps_run, steps_cached]) = (run.folder.findings().clone(), run.journal.flush()?);
    let (models, mut tokens) = (run.ledger.uses(), Tokens::default());
    models.values().for_each(|it| tokens.add(it.tokens.input, it.tokens.output));
    Ok(Summary {
        format: record::FORMAT,
        status,
        spec: name.to_owned(),
        spec_origin: None,
        params: shown_params(&plan.params),
        counts: Counts {
            cases: findings.cases,
            rejected: findings.rejected,
            errors: shortfalls.errors.len(),
            steps_run,
            steps_cached,
        },
        funnel: findings.funnel,
        rejections: findings.rejections,
        bug_types: findings.bug_types,
        transforms: findings.transforms,
        subjects: findings.subjects,
        shortfalls: shortfalls.quotas,
        errors: shortfalls.errors.into_iter().map(|(item, error)| ItemError { item, error }).collect(),
        tokens,
        cost: models.values().try_fold(0.0, |sum, it| Some(sum + it.cost?)),
        models,
        timings: Timings::default(),
        output: Json::Null,
        children: BTreeMap::new(),
        under_way: Vec::new(),
        shard: None,
    })
}
