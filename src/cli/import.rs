//! `pipeline import`.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;

use super::{Exit, Libraries, note, say};
use crate::fault::bad_input;
use crate::record;
use crate::spec::Library;
use crate::store::write_streamed;
use crate::task::import::{BadRow, Importer};

#[derive(Args)]
pub struct Import {
    /// Data sets, run folders, task folders and REPOSITORY@COMMIT. The format is detected
    #[arg(required = true, value_name = "SOURCE")]
    sources: Vec<String>,
    /// A task a line
    #[arg(long, value_name = "FILE", default_value = record::TASKS)]
    out: PathBuf,
    #[command(flatten)]
    libraries: Libraries,
}

pub fn report(bad: &[BadRow]) -> Exit {
    bad.iter().for_each(|it| note(&format!("error: {}: {}", it.place, it.reason)));
    if bad.is_empty() { Exit::Done } else { Exit::Short }
}

impl Import {
    pub fn run(self) -> Result<Exit> {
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
        let (library, mut count) = (Library::new(None, &self.libraries.folders)?, 0);
        let bad = write_streamed(&std::path::absolute(&self.out)?, |file| {
            let bad = Importer::read(&library, &self.sources, &mut |task| {
                count += 1;
                Ok(file.write_all(&record::lines([task])?)?)
            })?;
            if count == 0 {
                report(&bad);
                return Err(bad_input("no task can be read", "docs/tasks.md lists the formats"));
            }
            Ok(bad)
        })?;
        let exit = report(&bad);
        say(&format!("{count} tasks are in {}; {} could not be read.", self.out.display(), bad.len()));
        Ok(exit)
    }
}
