//! Writes curated tasks, and curated cases as a benchmark of their own.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use crate::fault::bad_input;
use crate::record::lock_file::LockFile;
use crate::record::summary::{Rejections, Summary};
use crate::record::{self, CASES, LIBRARY, REJECTED, TASKS};
use crate::source::{Json, Table, plain};
use crate::steps::designs::benchmark::claim_cases;
use crate::steps::handles::ListsHandle;
use crate::steps::{Run, Step, in_background};
use crate::store::{checkout, scratch, snapshot, write_streamed};
use crate::task::contract::Contract;
use crate::task::{Format, Task};

/// Writes `tasks.jsonl`, `cases.jsonl` and `rejected.jsonl`, and counts the funnel. A run may call it or `benchmark`, once.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Collection {
    kept: Vec<Kept>,
    /// Each with its `id`, `gate` and `reason`.
    dropped: Vec<Table>,
    /// How many were left after each stage.
    funnel: Table<usize>,
}

/// An item of the result of `tasks`.
#[derive(Deserialize, JsonSchema)]
#[schemars(extend("additionalProperties" = true))]
struct Kept {
    stored: String,
    split: Option<String>,
    /// A result of `sift`, whose lists replace the task's own.
    lists: Option<ListsHandle>,
}

impl Step for Collection {
    const NAME: &str = "collection";
    type Output = usize;

    async fn run(self, run: Arc<Run>) -> Result<usize> {
        claim_cases(&run)?;
        in_background(move || {
            let (mut cases, mut merger) =
                (Vec::new(), Merger { run: &run, folders: HashSet::new(), names: HashSet::new() });
            let unfinished = run.folder.dir.join("tasks.unfinished.jsonl");
            write_streamed(&unfinished, |file| {
                for kept in &self.kept {
                    let mut task = Task { split: kept.split.clone(), ..run.store().get_json(&kept.stored)? };
                    if task.origin.format == Format::Case {
                        cases.push(merger.case(task)?);
                        continue;
                    } else if let Some(lists) = kept.lists.as_ref().filter(|_| task.origin.format != Format::Harbor) {
                        let Contract { fail_to_pass, pass_to_pass, .. } = run.store().get_json(&lists.id)?;
                        (task.fail_to_pass, task.pass_to_pass) = (fail_to_pass, pass_to_pass);
                    }
                    if let Some(folder) = &task.environment.folder {
                        let own = format!("tasks/{}", task.slug());
                        merger.copy(folder, &own)?;
                        task.environment.folder = Some(own.into());
                    }
                    file.write_all(&record::lines([task])?)?;
                }
                Ok(())
            })?;
            run.folder.change(TASKS, |path| Ok(std::fs::rename(&unfinished, path)?))?;
            merger.remove_others()?;
            cases.sort_by_key(|it| plain(&it["id"]));
            match cases.is_empty() {
                true => run.folder.remove(CASES)?,
                false => run.folder.write(CASES, &record::lines(&cases)?)?,
            }
            run.folder.write(REJECTED, &record::lines(&self.dropped)?)?;
            let mut counts = BTreeMap::new();
            for row in &self.dropped {
                *counts
                    .entry(["gate", "reason"].map(|name| row.get(name).map(plain).unwrap_or_default()))
                    .or_default() += 1;
            }
            let mut findings = run.folder.findings();
            findings.rejections =
                counts.into_iter().map(|([gate, reason], count)| Rejections { gate, reason, count }).collect();
            (findings.cases, findings.rejected, findings.funnel) = (cases.len(), self.dropped.len(), self.funnel);
            Ok(self.kept.len())
        })
        .await
    }
}

struct Merger<'a> {
    run: &'a Run,
    /// The benchmarks that have been taken in.
    folders: HashSet<PathBuf>,
    /// The folders that have been written.
    names: HashSet<String>,
}

impl Merger<'_> {
    fn copy(&mut self, from: &Path, name: &str) -> Result<()> {
        let store = self.run.store();
        // A child run is inside the folder too, but not where this writes.
        let own = self.run.folder.dir.canonicalize()?;
        if from == own || ["cases", "tasks"].iter().any(|written| from.starts_with(own.join(written))) {
            return Err(bad_input("the run folder is one of the sources", "pass another folder with --out"));
        }
        let files = snapshot::project(store, from, |_| false)?;
        self.run.folder.change(name, |to| {
            scratch::remove_all(to)?;
            files.iter().try_for_each(|(path, it)| checkout::write(&to.join(path), &store.get(&it.hash)?, it.mode))
        })?;
        self.names.insert(name.to_owned());
        Ok(())
    }

    /// Those that an earlier run in this folder kept.
    fn remove_others(&self) -> Result<()> {
        for parent in ["tasks", "cases"] {
            for entry in self.run.folder.dir.join(parent).read_dir().into_iter().flatten().flatten() {
                let name = format!("{parent}/{}", entry.file_name().display());
                if !self.names.contains(&name) {
                    self.run.folder.remove(&name)?;
                }
            }
        }
        Ok(())
    }

    /// Its subjects, baselines and own data files, so that the new benchmark verifies and evaluates like the old.
    fn take_in(&mut self, folder: &Path) -> Result<()> {
        let (run, lock) = (self.run, LockFile::read(&folder.join(record::LOCK))?);
        for subject in lock.subjects.values() {
            run.lock.subject(subject)?;
            run.services.take_local_tree(folder, subject)?;
        }
        run.lock.adopt_measurements(lock);
        for (name, summary) in Summary::read(folder)?.subjects {
            let mut findings = run.folder.findings();
            let known = findings.subjects.entry(name).or_insert(summary.clone());
            let more: Vec<_> = summary
                .set_aside
                .into_iter()
                .filter(|it| known.set_aside.iter().all(|own| own.test != it.test))
                .collect();
            known.set_aside.extend(more);
        }
        let library = Some(folder.join(LIBRARY)).filter(|it| it.is_dir());
        let built_in = crate::spec::library::built_in_names(&folder.join(LIBRARY));
        for (path, entry) in library.map(|it| snapshot::everything(run.store(), &it)).transpose()?.unwrap_or_default() {
            let (name, bytes) = (format!("{LIBRARY}/{path}"), run.store().get(&entry.hash)?);
            let describes_cases =
                ["bug-types/", "toolchains/", "languages/", "subjects/"].iter().any(|it| path.starts_with(it));
            if !describes_cases || built_in.contains(&path) {
                continue;
            } else if !self.names.insert(name.clone()) && std::fs::read(run.folder.dir.join(&name))? != bytes {
                tracing::warn!("the benchmarks have different versions of {path}; the first is kept");
                continue;
            }
            run.folder.write(&name, &bytes)?;
        }
        Ok(())
    }

    /// Mends the paths in a case and in its record of gates, once its folder has been copied.
    fn repoint(&self, case: &mut Json, old: &str, new: &str) -> Result<()> {
        for value in case.as_object_mut().into_iter().flat_map(|it| it.values_mut()) {
            if let Some(name) = value.as_str().and_then(|it| it.strip_prefix(old)) {
                *value = format!("{new}{name}").into();
            }
        }
        let record = Path::new(&plain(&case["patch"])).with_file_name("gates.json");
        if let Ok(gates) = std::fs::read_to_string(self.run.folder.dir.join(&record)) {
            self.run.folder.write(&record.to_string_lossy(), gates.replace(old, new).as_bytes())?;
        }
        Ok(())
    }

    /// Gives its line of `cases.jsonl`. A different case of an id that is taken gets a suffix.
    fn case(&mut self, task: Task) -> Result<Json> {
        let folder = task.environment.folder.clone().context("a case has a benchmark")?;
        if self.folders.insert(folder.clone()) {
            self.take_in(&folder)?;
        }
        let (mut case, mut id) = (json!(task.extra), task.slug());
        if self.names.contains(&format!("cases/{id}")) {
            id += &format!("-{}", &task.fingerprint()[..6]);
        }
        let patch = plain(&case["patch"]);
        let (old, new) = (format!("{}/", patch.rsplit_once('/').map_or("", |it| it.0)), format!("cases/{id}/"));
        self.copy(&record::inside(&folder, &patch)?.with_file_name(""), new.trim_end_matches('/'))?;
        self.repoint(&mut case, &old, &new)?;
        for part in case.get_mut("parts").and_then(Json::as_array_mut).into_iter().flatten() {
            self.repoint(part, &old, &new)?;
        }
        case["id"] = id.into();
        if let Some(split) = task.split {
            case["split"] = split.into();
        }
        Ok(case)
    }
}
