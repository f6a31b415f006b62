//! What a run leaves in its folder beside its steps' own files.

use std::collections::BTreeSet;

use anyhow::Result;

use crate::engine::Shortfalls;
use crate::plan::{Plan, graph};
use crate::record::case::Case;
use crate::record::summary::{Counts, ItemError, Status, Summary, Timings, Tokens};
use crate::record::{self, trees};
use crate::source::{Json, Table};
use crate::spec::file::Spec;
use crate::spec::params::Type;
use crate::spec::{Kind, library};
use crate::steps;
use crate::workshop::subject::without_password;

/// Makes the run the folder's own. If that fails, an earlier run stays as it was.
pub fn save(run: &steps::Run, plan: &Plan, summary: &Summary, with_trees: bool) -> Result<()> {
    let write = || {
        run.pin_files()?;
        keep_own_files(run)?;
        keep_trees(run, with_trees && summary.counts.cases > 0)?;
        run.folder.write(record::PLAN, &record::pretty(&graph::describe(&plan.main))?)?;
        run.lock.save(&run.folder)?;
        run.folder.change(record::STEPS, |_| run.journal.finish())?;
        run.folder.remove(record::LATER_SUMMARY)?;
        run.folder.write(record::SUMMARY, &record::pretty(summary)?)
    };
    match write() {
        Ok(()) => run.folder.commit(),
        Err(error) => run.folder.roll_back().and(Err(error)),
    }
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

pub fn pinned_params(spec: &Spec, plan: &Plan) -> Table {
    shown_params(plan).into_iter().filter(|(name, _)| spec.params[name].0.kind() != Type::Subject).collect()
}

pub fn shown_params(plan: &Plan) -> Table {
    let hide = |value: &Json| serde_json::from_str(&without_password(&value.to_string())).unwrap_or_default();
    plan.params.iter().map(|(name, value)| (name.clone(), hide(value))).collect()
}

pub fn summarize(
    spec: &Spec,
    plan: &Plan,
    run: &steps::Run,
    status: Status,
    shortfalls: Shortfalls,
) -> Result<Summary> {
    let (findings, [steps_run, steps_cached]) = (run.folder.findings().clone(), run.journal.flush()?);
    let (models, mut tokens) = (run.ledger.uses(), Tokens::default());
    models.values().for_each(|it| tokens.add(it.tokens.input, it.tokens.output));
    Ok(Summary {
        format: record::FORMAT,
        status,
        spec: spec.name.clone(),
        spec_origin: None,
        params: shown_params(plan),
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
        under_way: Vec::new(),
        shard: None,
    })
}

/// Copies the data files that came from disk into the run folder, as a library.
fn keep_own_files(run: &steps::Run) -> Result<()> {
    let mut files = Vec::new();
    for (name, source) in run.services.catalog.library.used().into_iter().filter(|(_, it)| it.path.is_some()) {
        let with_folder = [Kind::Toolchains, Kind::Analyzers].into_iter().find(|kind| name.starts_with(kind.folder()));
        if let Some((stem, kind)) = name.strip_suffix(".toml").zip(with_folder) {
            files.extend(
                library::companion_files(kind, &source)?.into_iter().map(|(path, it)| (format!("{stem}/{path}"), it)),
            );
        }
        if name.starts_with(Kind::Agents.folder()) {
            let agent = run.services.catalog.agent_file(source.stem())?;
            let folder = agent.brought_name();
            // A file that the agent has lost must not stay in its copy.
            if run.folder.dir.join(record::LIBRARY).join(&folder).exists() {
                run.folder.remove(&format!("{}/{folder}", record::LIBRARY))?;
            }
            files.extend(agent.brought.iter().map(|(path, bytes)| (format!("{folder}/{path}"), bytes.clone())));
        }
        files.push((name, source.text.clone().into_bytes()));
    }
    // `verify` would take an outdated copy of these for the run's own. Nothing else there is ours to remove.
    let is_outdated = |name: &&String| {
        [Kind::Toolchains, Kind::Languages].iter().any(|kind| name.starts_with(kind.folder()))
            && files.iter().all(|(it, _)| it != *name)
    };
    for name in run.lock.earlier_files().filter(is_outdated).filter(|name| crate::store::tree::check_path(name).is_ok())
    {
        run.folder.remove(&format!("{}/{name}", record::LIBRARY))?;
    }
    files.iter().try_for_each(|(name, bytes)| run.folder.write(&format!("{}/{name}", record::LIBRARY), bytes))
}
