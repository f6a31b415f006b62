//! A finished run's results, read from outside it, and which task each of its cases was.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::cases;
use crate::fault::bad_input;
use crate::hash;
use crate::record::lock_file::LockFile;
use crate::record::summary::Summary;
use crate::record::{self, read_lines};
use crate::source::{Json, items};
use crate::spec::Library;
use crate::task::import::Importer;

pub struct ResultRun {
    /// As it was given, or below that for a child run.
    pub path: PathBuf,
    /// None for a file of results that was given by itself.
    pub spec: Option<String>,
    file: PathBuf,
    lock: LockFile,
}

impl ResultRun {
    /// Each path is a run folder or a file of results. A run that has no results of its own stands for its child runs.
    pub fn open_all(paths: &[PathBuf]) -> Result<Vec<ResultRun>> {
        let mut runs = Vec::new();
        for path in paths {
            let found = ResultRun::under(path)?;
            if found.is_empty() {
                let problem = format!("{} has no {}", path.display(), record::RESULTS);
                return Err(bad_input(problem, "give the folder of a finished run that graded something"));
            }
            runs.extend(found);
        }
        let mut seen = BTreeSet::new();
        for run in &runs {
            if !seen.insert(run.file.canonicalize()?) {
                return Err(bad_input(format!("the results in {} are given twice", run.path.display()), "remove one"));
            }
        }
        Ok(runs)
    }

    fn under(path: &Path) -> Result<Vec<ResultRun>> {
        let path = path.components().as_path().to_owned();
        if path.is_file() {
            return Ok(vec![ResultRun { file: path.clone(), path, spec: None, lock: LockFile::default() }]);
        }
        let summary = Summary::read(&path)?;
        let file = path.join(record::RESULTS);
        if file.is_file() {
            let lock = LockFile::read(&path.join(record::LOCK)).unwrap_or_default();
            return Ok(vec![ResultRun { path, spec: Some(summary.spec), file, lock }]);
        }
        let children = summary.child_folders(&path).map(|child| ResultRun::under(&child));
        Ok(children.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
    }

    /// Streams the rows. What `visit` refuses is bad input in the file.
    pub fn each_row(&self, mut visit: impl FnMut(&Json) -> Result<()>) -> Result<()> {
        for (index, row) in read_lines(&self.file)?.enumerate() {
            let place = || format!("row {} of {}", index + 1, self.file.display());
            let refused = |error| bad_input(format!("{}: {error}", place()), "correct the row, or the field's name");
            visit(&row?).map_err(refused)?;
        }
        Ok(())
    }

    /// The digests of the tasks and cases that the run read. Runs that have the same ones had the same tasks.
    pub fn task_sets(&self) -> BTreeSet<&String> {
        let is_set = |name: &str| ["inputs/tasks ", "inputs/cases "].iter().any(|start| name.starts_with(start));
        self.lock.files.iter().filter(|(name, _)| is_set(name)).map(|(_, digest)| digest).collect()
    }

    /// By case. Only those of sources that are still where they were, and still hold what the run read.
    pub fn fingerprints(&self) -> HashMap<String, String> {
        self.lock.params.values().filter_map(|param| self.fingerprints_in(items(param))).flatten().collect()
    }

    fn fingerprints_in(&self, given: &[Json]) -> Option<Vec<(String, String)>> {
        let sets = self.task_sets();
        let source = |name: &Json| {
            let input = self.lock.recipe.inputs.get(name.as_str()?)?;
            let holds_tasks = input.digests.iter().any(|digest| sets.contains(digest));
            holds_tasks.then(|| self.path.join(&input.path).to_string_lossy().into_owned())
        };
        let sources: Vec<String> = given.iter().map(source).collect::<Option<_>>()?;
        let (mut fingerprints, mut digests) = (Vec::new(), Vec::new());
        Importer::read(&Library::default(), &sources, &mut |task| {
            digests.push(task.digest());
            fingerprints.push((task.id.clone(), task.fingerprint()));
            Ok(())
        })
        .ok()?;
        let has_its_cases =
            |folder: &String| cases::read(Path::new(folder)).is_ok_and(|rows| sets.contains(&hash::of(&rows)));
        // Of tasks that share an id, a run takes the first, and a map the last.
        fingerprints.reverse();
        (sets.contains(&hash::of(&digests)) || sources.iter().all(has_its_cases)).then_some(fingerprints)
    }
}
