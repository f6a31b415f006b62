//! Finds out what a source of tasks is, and reads it one task at a time.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use schemars::JsonSchema;
use serde::Serialize;

use super::{Format, Task, cases, harbor, local, rows};
use crate::fault::{Fault, bad_input};
use crate::formats::tables;
use crate::record::{self, summary::Summary};
use crate::spec::Library;

const DEEPEST_FOLDER: usize = 3;

/// A row or a folder that could not be read.
#[derive(Serialize, JsonSchema)]
pub struct BadRow {
    /// `FILE:LINE`, or a folder.
    pub place: String,
    pub reason: String,
}

impl BadRow {
    pub fn at(path: &Path, line: Option<usize>, error: &anyhow::Error) -> BadRow {
        let problem = match error.downcast_ref() {
            Some(Fault::Input { problem, .. }) => problem.clone(),
            _ => format!("{error:#}"),
        };
        BadRow {
            place: format!("{}{}", path.display(), line.map_or(String::new(), |it| format!(":{it}"))),
            reason: problem,
        }
    }
}

pub struct Importer<'a> {
    pub library: &'a Library,
    pub visit: &'a mut dyn FnMut(Task) -> Result<()>,
    pub bad: Vec<BadRow>,
    found: usize,
}

impl<'a> Importer<'a> {
    /// Gives what could not be read. A source with nothing in it that looks like a task is an error.
    pub fn read(
        library: &'a Library,
        sources: &[String],
        visit: &'a mut dyn FnMut(Task) -> Result<()>,
    ) -> Result<Vec<BadRow>> {
        let mut importer = Importer { library, visit, bad: Vec::new(), found: 0 };
        for source in sources {
            let (path, before) = (Path::new(source), importer.found);
            match source.rsplit_once('@').filter(|(folder, _)| !path.exists() && Path::new(folder).is_dir()) {
                Some((folder, revision)) => {
                    importer.take(path, None, Ok(local::commit(library, Path::new(folder), revision)?))?
                }
                None if path.is_dir() => importer.folder(path, 0)?,
                None => importer.file(path)?,
            }
            if importer.found == before {
                let remedy = "give a data set, a run folder, a folder of tasks, or REPOSITORY@COMMIT";
                let parent = Summary::read(path).ok().filter(|summary| !summary.children.is_empty());
                let remedy = parent.map_or(remedy.to_owned(), |summary| summary.hint(path));
                return Err(bad_input(format!("{source} holds no task"), remedy));
            }
        }
        Ok(importer.bad)
    }

    pub(super) fn take(&mut self, path: &Path, line: Option<usize>, task: Result<Task>) -> Result<()> {
        self.found += 1;
        match task.and_then(Task::checked) {
            Ok(mut task) => {
                if task.origin.source.is_empty() {
                    task.origin.source = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
                    task.origin.line = line;
                }
                (self.visit)(task)
            }
            Err(error) => {
                self.bad.push(BadRow::at(path, line, &error));
                Ok(())
            }
        }
    }

    fn file(&mut self, path: &Path) -> Result<()> {
        tables::read(path, &rows::KEY_COLUMNS, &mut |line, row| {
            let task = row.map_err(anyhow::Error::msg).and_then(|row| rows::task(row, path)).and_then(|mut task| {
                let beside = |folder: PathBuf| std::path::absolute(path.with_file_name("").join(folder));
                task.environment.folder = task.environment.folder.take().map(beside).transpose()?;
                Ok(task)
            });
            self.take(path, Some(line), task)
        })
    }

    fn folder(&mut self, folder: &Path, depth: usize) -> Result<()> {
        if folder.join(harbor::MANIFEST).is_file() {
            return self.take(folder, None, harbor::task(folder));
        } else if local::is_task(folder) {
            return self.take(folder, None, local::folder(folder));
        } else if record::is_run_folder(folder) {
            if !Summary::read(folder)?.status.is_finished() {
                return Err(bad_input(
                    format!("the run in {} did not finish", folder.display()),
                    "run its command again",
                ));
            } else if folder.join(record::CASES).is_file() {
                cases::read(self, folder)?;
            }
            let tasks = folder.join(record::TASKS);
            return if tasks.metadata().is_ok_and(|it| it.len() > 0) { self.file(&tasks) } else { Ok(()) };
        }
        for path in entries(folder)? {
            let is_data =
                path.extension().is_some_and(|it| ["jsonl", "parquet", "csv"].iter().any(|known| it == *known));
            if path.is_dir() && depth < DEEPEST_FOLDER {
                self.folder(&path, depth + 1)?;
            } else if is_data && path.is_file() {
                self.file(&path)?;
            }
        }
        Ok(())
    }
}

/// In order, without hidden ones.
pub fn entries(folder: &Path) -> Result<Vec<PathBuf>> {
    let entries = folder.read_dir().with_context(|| format!("reading {}", folder.display()))?.flatten();
    let mut paths: Vec<PathBuf> =
        entries.filter(|it| !it.file_name().to_string_lossy().starts_with('.')).map(|it| it.path()).collect();
    paths.sort();
    Ok(paths)
}

/// The text of the first of these files that a folder has, without its BOM. No link may lead out of the folder.
pub(super) fn text_in(folder: &Path, names: &[&str]) -> Result<Option<String>> {
    let Some(name) = names.iter().find(|it| folder.join(it).is_file()) else { return Ok(None) };
    let text = record::inside(folder, name).and_then(|path| Ok(String::from_utf8(crate::store::patch::read(&path)?)?));
    let text = text.with_context(|| format!("reading {name}"))?;
    Ok(Some(text.trim_start_matches('\u{feff}').to_owned()))
}

/// A task named after its folder.
pub(super) fn task_in(folder: &Path, format: Format) -> Result<Task> {
    let folder = folder.canonicalize()?;
    let mut task =
        Task { id: folder.file_name().unwrap_or_default().to_string_lossy().into_owned(), ..Task::default() };
    (task.environment.folder, task.origin.format) = (Some(folder), format);
    Ok(task)
}
