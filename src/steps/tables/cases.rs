use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use schemars::JsonSchema;
use serde::Deserialize;

use super::pinning::pinned;
use crate::fault::bad_input;
use crate::plan::fields::{Call, Shape};
use crate::record::summary::Summary;
use crate::record::{self, read_lines};
use crate::source::{Json, Table};
use crate::steps::{Run, Step};
use crate::store::patch;

pub fn file_of(folder: &Path, name: &str) -> Result<PathBuf> {
    let unreadable = |error| bad_input(format!("cannot read `{name}` in {}: {error}", folder.display()), "restore it");
    record::inside(folder, name).map_err(unreadable)
}

/// Reads the cases of a finished run, each with its `depth`, and the text of its patch as `diff`. The bug types and
/// toolchains that the run kept become available.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Cases {
    folder: PathBuf,
}

impl Step for Cases {
    const NAME: &str = "cases";
    const PATHS: Option<&str> = Some("folder");
    type Output = Vec<Table>;

    fn shape(_: &mut Call) -> Shape {
        Shape::list(
            Shape::of::<record::case::Case>().with("diff", Shape::text()).with("depth", Shape::number()).opened(),
        )
    }

    async fn run(self, run: Arc<Run>) -> Result<Vec<Table>> {
        Summary::of_benchmark(&self.folder)?;
        run.workshop().keep_private(&self.folder);
        run.catalog().library.borrow(self.folder.join(record::LIBRARY));
        pinned(&run, "cases", &[&self.folder], read(&self.folder)?)
    }
}

pub fn read(folder: &Path) -> Result<Vec<Table>> {
    let with_diff = |case: Result<Table>| {
        let mut case = case?;
        let diff = patch::read(&file_of(folder, case.get("patch").and_then(Json::as_str).unwrap_or_default())?)?;
        case.insert("diff".into(), String::from_utf8_lossy(&diff).into());
        let depth = case.get("transforms").and_then(Json::as_array).map_or(0, Vec::len);
        case.insert("depth".into(), depth.into());
        Ok(case)
    };
    read_lines(&folder.join(record::CASES))?.map(with_diff).collect()
}
