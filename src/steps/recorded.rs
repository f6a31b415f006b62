//! Reads a benchmark's run folder, which may be someone else's.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::inputs::pinned;
use super::{Handle, Run, Services, Step, in_background};
use crate::cluster::{Stage, Task};
use crate::fault::bad_input;
use crate::record::case::Case;
use crate::record::lock::LockFile;
use crate::record::summary::Summary;
use crate::record::{self, read_lines, trees};
use crate::spec::{Json, Table};
use crate::store::{Tree, pack, patch};
use crate::toolchain::subject::Subject;
use crate::toolchain::suite::Place;

fn file_of(folder: &Path, name: &str) -> Result<PathBuf> {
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
    type Output = Vec<Table>;

    async fn run(self, run: Arc<Run>) -> Result<Vec<Table>> {
        Summary::of_benchmark(&self.folder)?;
        run.workshop().keep_private(&self.folder);
        run.catalog().library.borrow(self.folder.join(record::LIBRARY));
        let with_diff = |case: Result<Table>| {
            let mut case = case?;
            let diff =
                patch::read(&file_of(&self.folder, case.get("patch").and_then(Json::as_str).unwrap_or_default())?)?;
            case.insert("diff".into(), String::from_utf8_lossy(&diff).into());
            let depth = case.get("transforms").and_then(Json::as_array).map_or(0, Vec::len);
            case.insert("depth".into(), depth.into());
            Ok(case)
        };
        let cases = read_lines(&self.folder.join(record::CASES))?.map(with_diff).collect::<Result<_>>()?;
        pinned(&run, "cases", cases)
    }
}

impl Services {
    /// Puts a subject's tree into the cache if that takes no download, and says whether it is there.
    pub(super) fn take_local_tree(&self, folder: &Path, subject: &Subject) -> Result<bool> {
        let store = &self.workshop.store;
        let is_here = || anyhow::Ok(crate::hash::is_one(&subject.tree) && store.is_whole(&subject.tree)?);
        if is_here()? || trees::take(folder, store, &subject.tree)? {
            return Ok(true);
        }
        // A run on Slurm also has it in the packs of its set-up.
        let packs = Task::new(folder, Stage::Setup, 0).folder.join(record::PACKS);
        if pack::take_blobs(store, &packs).is_ok() && is_here()? {
            return Ok(true);
        }
        let source = Summary::read(folder)?.subjects.remove(&subject.name).map(|it| PathBuf::from(it.source));
        let files = source.filter(|path| path.is_absolute()).and_then(|path| self.finder().folder(&path).ok());
        files.map_or(Ok(false), |files| Ok(Tree::from_manifest(store, files)?.id == subject.tree))
    }

    /// Puts the subject's tree into the cache: from the run folder, from one of `moved`, or from where the run had it.
    pub async fn recorded_subject(&self, folder: &Path, name: &str, moved: &[String]) -> Result<Subject> {
        let unknown = || {
            bad_input(format!("the lock of {} has no subject `{name}`", folder.display()), "restore its pipeline.lock")
        };
        let subject = LockFile::read(&folder.join(record::LOCK))?.subjects.remove(name).ok_or_else(unknown)?;
        self.workshop.keep_private(folder);
        if self.take_local_tree(folder, &subject)? {
            return Ok(subject);
        }
        let (recorded, mut tried) = (Summary::read(folder)?.subjects.remove(name).map(|it| it.source), String::new());
        for source in moved.iter().chain(&recorded) {
            match self.finder().find(source).await {
                Ok((found, _)) if found.tree == subject.tree => return Ok(subject),
                Ok(_) => tried += &format!("\n  {source} has other files than the benchmark was built from"),
                Err(error) => tried += &format!("\n  {}", error.to_string().lines().next().unwrap_or_default()),
            }
        }
        let remedy = "give its unchanged folder: --subject DIR for `verify`, or --set subjects=DIR for a spec";
        Err(bad_input(format!("cannot find the source of {name}{tried}"), remedy))
    }
}

/// Finds one of the subjects of a finished run again. Unless `--image` names another, it has the run's image.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RecordedSubject {
    folder: PathBuf,
    name: String,
    /// Places to look, if its source has moved.
    #[serde(default)]
    moved: Vec<String>,
}

impl Step for RecordedSubject {
    const NAME: &str = "recorded_subject";
    type Output = Subject;

    async fn run(self, run: Arc<Run>) -> Result<Subject> {
        let mut subject = run.services.recorded_subject(&self.folder, &self.name, &self.moved).await?;
        let recorded = Summary::read(&self.folder)?.subjects.remove(&self.name).unwrap_or_default();
        run.lock.subject(&subject)?;
        self.moved.iter().chain([&recorded.source]).for_each(|it| run.workshop().keep_private(Path::new(it)));
        run.folder.findings().subjects.entry(self.name).or_default().source = recorded.source;
        if let Some(image) = recorded.image.filter(|_| run.workshop().image.is_none()) {
            subject.overrides.insert("image".into(), image.into());
        }
        Ok(subject)
    }
}

/// Gives the trees of one case of a finished run, and its context.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Unpack {
    folder: PathBuf,
    /// An item of the result of `cases`.
    case: Table,
    /// The result of `prepare`.
    environment: Handle,
}

#[derive(Serialize, JsonSchema)]
pub struct Unpacked {
    tree: String,
    /// The tree before any transformation.
    untransformed: String,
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
