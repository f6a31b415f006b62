//! `pipeline import`.

use std::io::{Seek, Write};
use std::path::PathBuf;

use anyhow::Result;
use clap::Args;

use super::progress::Progress;
use super::{Exit, Libraries, Machinery, interruptible, note, say};
use crate::catalog::Catalog;
use crate::export::lists;
use crate::fault::bad_input;
use crate::record;
use crate::services::Services;
use crate::spec::Library;
use crate::store::write_streamed;
use crate::task::Task;
use crate::task::import::{BadRow, Importer};

#[derive(Args)]
pub struct Import {
    /// Data sets, run folders, task folders and REPOSITORY@COMMIT. The format is detected
    #[arg(required = true, value_name = "SOURCE")]
    sources: Vec<String>,
    /// The file to write, with one task on each line
    #[arg(long, value_name = "FILE", default_value = record::TASKS)]
    out: PathBuf,
    #[command(flatten)]
    cases: Cases,
    #[command(flatten)]
    libraries: Libraries,
    #[command(flatten)]
    machinery: Machinery,
}

/// How the cases of a benchmark get their lists of tests.
#[derive(Args)]
pub struct Cases {
    /// The project's folder, if the benchmark has no copy of it and it has moved
    #[arg(long = "subject", value_name = "DIR")]
    pub subjects: Vec<String>,
    /// The most tests, beside those that expose the bug, that a fix must keep passing. 0 keeps all
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub max_pass_to_pass: usize,
}

impl Cases {
    /// The tasks after one that waits for its lists wait too, to keep their order.
    pub fn must_wait(&self, task: &Task, waiting: &[Task]) -> bool {
        !waiting.is_empty() || lists::needs_lists(task, self.max_pass_to_pass)
    }

    /// None means interrupted.
    pub(super) async fn with_lists(
        &self,
        mut tasks: Vec<Task>,
        library: Library,
        machinery: &Machinery,
    ) -> Result<Option<Vec<Task>>> {
        if tasks.is_empty() {
            return Ok(Some(tasks));
        }
        let progress = Progress::start(None);
        let services = Services::new(Catalog::new(library), machinery.workshop()?);
        let filling = async { Ok(lists::fill(&services, &mut tasks, &self.subjects, self.max_pass_to_pass).await) };
        let Some(warnings) = interruptible(&services.workshop, filling).await? else { return Ok(None) };
        drop(progress);
        warnings.iter().for_each(|warning| note(&format!("warning: {warning}")));
        Ok(Some(tasks))
    }
}

pub fn report(bad: &[BadRow]) -> Exit {
    bad.iter().for_each(|it| note(&format!("error: {}: {}", it.place, it.reason)));
    if bad.is_empty() { Exit::Done } else { Exit::Short }
}

impl Import {
    pub async fn run(self) -> Result<Exit> {
        if self
            .sources
            .iter()
            .any(|it| std::fs::canonicalize(it).is_ok_and(|it| self.out.canonicalize().is_ok_and(|out| out == it)))
        {
            return Err(bad_input(
                format!("{} is one of the sources", self.out.display()),
                "pass another file with --out",
            ));
        }
        record::check_replaceable(&self.out)?;
        let (library, mut count) = (Library::new(None, &self.libraries.folders)?, 0);
        let out = std::path::absolute(&self.out)?;
        let folder = out.ancestors().find(|folder| folder.is_dir()).unwrap_or(&out);
        let (mut ready, mut waiting) = (tempfile::tempfile_in(folder)?, Vec::new());
        let bad = Importer::read(&library, &self.sources, &mut |task| {
            count += 1;
            if self.cases.must_wait(&task, &waiting) {
                waiting.push(task);
                return Ok(());
            }
            Ok(ready.write_all(&record::lines([task])?)?)
        })?;
        if count == 0 {
            report(&bad);
            return Err(bad_input("no task can be read", "docs/tasks.md lists the formats"));
        }
        let Some(rest) = self.cases.with_lists(waiting, library, &self.machinery).await? else {
            return Ok(Exit::Interrupted);
        };
        ready.rewind()?;
        write_streamed(&out, |file| {
            std::io::copy(&mut ready, file)?;
            Ok(file.write_all(&record::lines(rest)?)?)
        })?;
        let exit = report(&bad);
        say(&format!("{count} tasks are in {}; {} could not be read.", self.out.display(), bad.len()));
        Ok(exit)
    }
}
