//! `pipeline report`.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;

use super::{Exit, say};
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
        let files = crate::report::write(&self.dir, &Summary::read(&self.dir)?, &out)?;
        files.iter().for_each(|file| say(&file.to_string_lossy()));
        Ok(Exit::Done)
    }
}
