//! `pipeline export`.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use serde_json::json;

use super::{Exit, say};
use crate::formats::sarif::{self, Alert, Spot};
use crate::record::case::Case;
use crate::record::summary::Summary;
use crate::record::{self, read_lines};
use crate::store::write_atomically;

#[derive(Args)]
pub struct Export {
    /// A run folder with cases
    dir: PathBuf,
    #[arg(long)]
    format: Format,
    /// [default: DIR/export/cases.sarif]
    #[arg(long, value_name = "PATH")]
    out: Option<PathBuf>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    /// A result for each case, at its place in its own buggy tree
    Sarif,
}

impl Export {
    pub fn run(self) -> Result<Exit> {
        Summary::of_benchmark(&self.dir)?;
        let alert = |case: Case| {
            let message =
                format!("The case {} has a bug of the type {} in {}.", case.id, case.bug_type, case.location.function);
            let properties = json!({ "case": case.id, "subject": case.subject, "patch": case.patch, "depth": case.transforms.len() });
            let at = Some(Spot { path: case.location.path, line: Some(case.location.line) });
            (
                Alert { rule: case.bug_type, message, level: "error".into(), suppressed: false, at, steps: Vec::new() },
                properties,
            )
        };
        let alerts: Vec<_> =
            read_lines(&self.dir.join(record::CASES))?.map(|it| it.map(alert)).collect::<Result<_>>()?;
        let (Format::Sarif, out) = (self.format, self.out.unwrap_or(self.dir.join("export/cases.sarif")));
        write_atomically(&std::path::absolute(&out)?, &record::pretty(&sarif::write("pipeline", &alerts))?)?;
        say(&out.to_string_lossy());
        Ok(Exit::Done)
    }
}
