use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::record::case::Location;
use crate::record::subject::Subject;
use crate::steps::tables::cases::file_of;
use crate::steps::{Run, Step, in_background};
use crate::store::patch;

/// Checks whether rewritten code gives a bug away. It ranks the functions of a case's buggy tree by their number of new
/// lines. The result is 1 if the bug's function is first, 0 if it is not, and an even share of 1 if it ties for first.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct MostRewritten {
    /// The benchmark.
    folder: PathBuf,
    /// The result of `recorded_subject`.
    subject: Subject,
    /// The case's `patch`.
    patch: String,
    location: Location,
}

impl Step for MostRewritten {
    const NAME: &str = "most_rewritten";
    const PATHS: Option<&str> = Some("folder");
    type Output = f64;

    async fn run(self, run: Arc<Run>) -> Result<f64> {
        in_background(move || {
            let (store, clean) = (run.store(), run.tree(&self.subject.tree)?);
            let language = run.services.toolchain_of(&self.subject)?.language;
            let scratch = run.workshop().scratch.new_folder()?;
            let buggy = patch::apply(store, &clean, &file_of(&self.folder, &self.patch)?, scratch.path())?;
            let (mut new_lines, mut site) = (HashMap::<(String, usize), usize>::new(), None);
            for path in buggy.differences(&clean).into_iter().filter(|path| language.reads(path)) {
                let file = language.parse(&buggy.read_if_present(store, &path)?.unwrap_or_default())?;
                let function_of = |line| file.function_of_line(line).map(|function| (path.clone(), function.start));
                for function in patch::added_lines(store, &clean, &buggy, &path)?.into_iter().filter_map(function_of) {
                    *new_lines.entry(function).or_default() += 1;
                }
                site = site.or(function_of(self.location.line).filter(|_| path == self.location.path));
            }
            let most = new_lines.values().max();
            let is_first = most.is_some() && site.and_then(|site| new_lines.get(&site)) == most;
            Ok(if is_first {
                1.0 / new_lines.values().filter(|count| Some(*count) == most).count() as f64
            } else {
                0.0
            })
        })
        .await
    }
}
