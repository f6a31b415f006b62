//! `pipeline report`.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;

use super::{Exit, say};
use crate::fault::bad_input;
use crate::record::is_run_folder;
use crate::record::summary::Summary;

#[derive(Args)]
pub struct Report {
    /// A run folder
    dir: PathBuf,
    /// Where to write [default: DIR/report]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

impl Report {
    pub fn run(self) -> Result<Exit> {
        let out = self.out.unwrap_or_else(|| self.dir.join("report"));
        let existing = std::path::absolute(&out)?.ancestors().find_map(|folder| folder.canonicalize().ok());
        let run = existing.iter().flat_map(|folder| folder.ancestors()).find(|folder| is_run_folder(folder));
        if let Some(other) = run.filter(|run| self.dir.canonicalize().is_ok_and(|own| own != *run)) {
            let problem = format!("{} belongs to the run in {}", out.display(), other.display());
            return Err(bad_input(problem, "pass another folder with --out"));
        }
        let files = crate::report::write(&self.dir, &Summary::read(&self.dir)?, &out)?;
        files.iter().for_each(|file| say(&file.to_string_lossy()));
        Ok(Exit::Done)
    }
}
