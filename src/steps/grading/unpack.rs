use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::fault::bad_input;
use crate::record::case::Case;
use crate::record::read_lines;
use crate::record::summary::Summary;
use crate::source::{Json, Table};
use crate::steps::handles::EnvironmentHandle;
use crate::steps::tables::cases::file_of;
use crate::steps::{Run, Step, in_background};
use crate::store::TreeId;
use crate::store::patch;
use crate::suite::Place;

/// Gives the trees of one case of a finished run, and its context.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Unpack {
    folder: PathBuf,
    /// An item of the result of `cases`.
    case: Table,
    /// The result of `prepare`.
    environment: EnvironmentHandle,
}

#[derive(Serialize, JsonSchema)]
pub struct Unpacked {
    tree: TreeId,
    /// The tree before any transformation.
    untransformed: TreeId,
    /// The functions that the witness reaches on the clean tree.
    context: Vec<Place>,
    /// The subject's tests that the baseline did not trust.
    set_aside: Vec<String>,
}

impl Unpack {
    /// The case, with the files of its patch, its untransformed patch and its context.
    fn files(&self) -> Result<(Case, [PathBuf; 3])> {
        let case: Case = serde_json::from_value(serde_json::json!(self.case)).map_err(|error| {
            bad_input(format!("a case in {} cannot be read: {error}", self.folder.display()), "restore its cases.jsonl")
        })?;
        let untransformed = self.case.get("untransformed_patch").and_then(Json::as_str).unwrap_or(&case.patch);
        let context = Path::new(&case.patch).with_file_name("context.jsonl");
        let [patch, untransformed, context] =
            [&*case.patch, untransformed, &context.to_string_lossy()].map(|it| file_of(&self.folder, it));
        Ok((case, [patch?, untransformed?, context?]))
    }

    fn set_aside(&self, case: &Case) -> Result<Vec<String>> {
        let subject = Summary::read(&self.folder)?.subjects.remove(&case.subject).unwrap_or_default();
        Ok(subject.set_aside.into_iter().map(|it| it.test).collect())
    }
}

impl Step for Unpack {
    const NAME: &str = "unpack";
    const PATHS: Option<&str> = Some("folder");
    const VERSION: Option<u32> = Some(1);
    type Output = Unpacked;

    async fn depends_on(&self, _: &Run) -> Result<String> {
        let (case, files) = self.files()?;
        let digests: Result<Vec<_>> = files.iter().map(|it| Ok(crate::hash::of_bytes(&patch::read(it)?))).collect();
        Ok(crate::hash::of(&(digests?, self.set_aside(&case)?)))
    }

    async fn run(self, run: Arc<Run>) -> Result<Unpacked> {
        let environment = run.environment(&self.environment)?;
        in_background(move || {
            let (case, [patch, untransformed, context]) = self.files()?;
            let apply = |file: &Path| {
                anyhow::Ok(
                    patch::apply(run.store(), &environment.tree, file, run.workshop().scratch.new_folder()?.path())?.id,
                )
            };
            Ok(Unpacked {
                tree: apply(&patch)?,
                untransformed: apply(&untransformed)?,
                context: read_lines(&context)?.collect::<Result<_>>()?,
                set_aside: self.set_aside(&case)?,
            })
        })
        .await
    }
}
