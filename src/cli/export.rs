//! `pipeline export`.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};
use clap::Args;
use futures::{StreamExt, stream};
use serde_json::json;

use super::progress::Progress;
use super::{Exit, Libraries, Machinery, import, interruptible, note, say};
use crate::catalog::Catalog;
use crate::export::cases::Packer;
use crate::export::lists::{self, Source};
use crate::export::package::{Goal, Package};
use crate::export::tables::{DataSet, row_of};
use crate::export::{harbor, imported, swe_bench};
use crate::fault::bad_input;
use crate::formats::sarif::{self, Alert, Spot};
use crate::formats::tables::TableFormat;
use crate::record::case::Case;
use crate::record::summary::Summary;
use crate::record::{self, read_lines};
use crate::services::Services;
use crate::spec::Library;
use crate::store::{scratch, write_atomically};
use crate::task::import::{BadRow, Importer};
use crate::task::{self, Task, rows};

/// Marks a folder that a later export may replace.
const MARK: &str = ".pipeline-export";

#[derive(Args)]
pub struct Export {
    /// A run folder with cases or tasks, or anything that `import` reads
    #[arg(value_name = "SOURCE")]
    dir: PathBuf,
    #[arg(long)]
    format: Target,
    /// A folder; for sarif, a file [default: export/FORMAT, or export/cases.sarif, in a run folder or else here]
    #[arg(long, value_name = "PATH")]
    out: Option<PathBuf>,
    /// For harbor: which task each case becomes [default: both]
    #[arg(long)]
    goal: Option<Goal>,
    #[command(flatten)]
    cases: import::Cases,
    #[command(flatten)]
    libraries: Libraries,
    #[command(flatten)]
    machinery: Machinery,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum, serde::Serialize)]
#[serde(rename_all = "kebab-case")]
enum Target {
    /// A result for each case, at its place in its own buggy tree
    Sarif,
    /// A task folder each, with a separate verifier and no network
    Harbor,
    /// Rows and images for version 5 of its harness
    SweBench,
    Jsonl,
    Csv,
    Parquet,
}

/// An export under way.
struct Output {
    folder: PathBuf,
    rows: DataSet,
    count: usize,
    refused: Vec<BadRow>,
}

impl Export {
    pub async fn run(mut self) -> Result<Exit> {
        let parent = if record::is_run_folder(&self.dir) { self.dir.join("export") } else { "export".into() };
        if self.format == Target::Sarif {
            return self.sarif(parent.join("cases.sarif"));
        } else if self.goal.is_some() && self.format != Target::Harbor {
            return Err(bad_input("only Harbor tasks have a goal", "leave out --goal"));
        }
        let shown = self.out.clone().unwrap_or(parent.join(crate::source::plain(&json!(self.format))));
        let out = std::path::absolute(&shown)?;
        let holds_source =
            self.dir.canonicalize().is_ok_and(|it| out.canonicalize().is_ok_and(|out| it.starts_with(out)));
        if holds_source
            || !(out.join(MARK).exists() || out.read_dir().map_or(!out.exists(), |mut it| it.next().is_none()))
        {
            let problem = format!(
                "{} holds {}",
                shown.display(),
                if holds_source { "the source" } else { "files, and is not an export" }
            );
            return Err(bad_input(problem, "pass an empty folder with --out"));
        }
        record::check_replaceable(&shown)?;
        // The earlier export stays until the new one is whole.
        let beside = out.parent().unwrap_or(&out);
        std::fs::create_dir_all(beside)?;
        let work = tempfile::Builder::new().prefix(".export").tempdir_in(beside)?;
        let folder = work.path().join("new");
        write_atomically(&folder.join(MARK), b"")?;
        let mut output = Output { rows: DataSet::new(&folder), folder, count: 0, refused: Vec::new() };
        let library = Library::new(None, &self.libraries.folders)?;
        let (waiting, bad) = self.read(&library, &mut output)?;
        if matches!(self.format, Target::Jsonl | Target::Csv | Target::Parquet) {
            let Some(tasks) = self.cases.with_lists(waiting, library, &self.machinery).await? else {
                return Ok(Exit::Interrupted);
            };
            for task in tasks {
                let written = output.rows.add(&task, row_of(&task));
                output.note(task.id, written);
            }
        } else if !waiting.is_empty() {
            let _progress = Progress::start(None);
            self.machinery.sandbox.get_or_insert(crate::sandbox::Kind::Docker);
            let services = Services::new(Catalog::new(library), self.machinery.workshop()?);
            let shared = work.path().join("shared");
            let packing = self.pack(&services, waiting, &shared, &mut output);
            if interruptible(&services.workshop, packing).await?.is_none() {
                return Ok(Exit::Interrupted);
            }
        }
        let exit = import::report(&bad.into_iter().chain(output.refused).collect::<Vec<_>>());
        if output.count == 0 {
            note("Nothing was exported.");
            return Ok(Exit::Short);
        }
        match self.format {
            Target::Harbor => drop(output.rows),
            Target::Csv => output.rows.finish(TableFormat::Csv)?,
            Target::Parquet => output.rows.finish(TableFormat::Parquet)?,
            _ => output.rows.finish(TableFormat::Jsonl)?,
        }
        scratch::remove_all(&out)?;
        std::fs::rename(&output.folder, &out)?;
        note(&format!("Exported {} tasks.", output.count));
        say(&shown.to_string_lossy());
        Ok(exit)
    }

    /// Writes the tasks that need no sandbox, and gives the others.
    fn read(&self, library: &Library, output: &mut Output) -> Result<(Vec<Task>, Vec<BadRow>)> {
        let (mut waiting, mut names) = (Vec::new(), HashSet::new());
        let bad = Importer::read(library, &[self.dir.to_string_lossy().into_owned()], &mut |task| {
            let (id, setting) = (task.id.clone(), &task.environment);
            let written = match (self.format, task.origin.format) {
                _ if !names.insert(task.slug()) => Err(anyhow!("an earlier task has the same id")),
                (Target::Jsonl | Target::Csv | Target::Parquet, _) => {
                    if self.cases.must_wait(&task, &waiting) {
                        waiting.push(task);
                        return Ok(());
                    }
                    output.rows.add(&task, row_of(&task))
                }
                (_, task::Format::Case) if setting.folder.is_none() => Err(anyhow!("export it from its run folder")),
                (Target::SweBench, task::Format::SweBench) => {
                    if setting.script.is_empty() {
                        note(&format!("warning: {id} has no `eval_script`, which version 5 of the harness needs"));
                    }
                    output.rows.add(&task, rows::as_swe_bench(&task))
                }
                (Target::SweBench, _) | (_, task::Format::Case) => {
                    waiting.push(task);
                    return Ok(());
                }
                (_, task::Format::Harbor) => {
                    let own = setting.folder.as_deref().unwrap_or(Path::new(""));
                    scratch::copy_all(own, &output.folder.join(task.slug())).map_err(Into::into)
                }
                _ => imported::pack(library, task).and_then(|it| harbor::write(&it, &output.folder)),
            };
            output.note(id, written);
            Ok(())
        })?;
        Ok((waiting, bad))
    }

    async fn pack(&self, services: &Services, tasks: Vec<Task>, shared: &Path, output: &mut Output) -> Result<()> {
        services.workshop.sandboxes.need_docker("this export makes images", "").await?;
        let mut sources = HashMap::new();
        for task in tasks.iter().filter(|it| it.origin.format == task::Format::Case) {
            let key = lists::origin(task);
            if !sources.contains_key(&key) {
                sources.insert(key.clone(), Source::open(services, &key.0, &key.1, &self.cases.subjects).await?);
            }
        }
        let goals = match self.format {
            Target::Harbor => self.goal.map_or(vec![Goal::Fix, Goal::Witness], |it| vec![it]),
            _ => vec![Goal::Fix],
        };
        let pack = async |task: Task| {
            let (id, key, cap) = (task.id.clone(), lists::origin(&task), self.cases.max_pass_to_pass);
            tracing::info!("packing {id}");
            match sources.get(&key) {
                Some(source) => (id, Packer { services, source, shared, cap }.pack(task, &goals).await),
                None => (id, imported::pack(&services.catalog.library, task).map(|it| vec![it])),
            }
        };
        let mut packed = std::pin::pin!(stream::iter(tasks).map(&pack).buffered(services.workshop.jobs));
        while let Some((id, packages)) = packed.next().await {
            match packages {
                Ok(packages) => {
                    for package in packages {
                        let written = self.write(services, package, output).await;
                        output.note(id.clone(), written);
                    }
                }
                Err(error) => output.note(id, Err(error)),
            }
        }
        Ok(())
    }

    async fn write(&self, services: &Services, package: Package, output: &mut Output) -> Result<()> {
        if self.format == Target::Harbor {
            return harbor::write(&package, &output.folder);
        }
        let task = package.task.clone();
        output
            .rows
            .add(&task, swe_bench::row(package, &output.folder.join("images"), &services.workshop.sandboxes).await?)
    }

    fn sarif(self, usual: PathBuf) -> Result<Exit> {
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
        let out = self.out.unwrap_or(usual);
        record::check_replaceable(&out)?;
        write_atomically(&std::path::absolute(&out)?, &record::pretty(&sarif::write("pipeline", &alerts))?)?;
        say(&out.to_string_lossy());
        Ok(Exit::Done)
    }
}

impl Output {
    fn note(&mut self, id: String, written: Result<()>) {
        match written {
            Ok(()) => self.count += 1,
            Err(error) => self.refused.push(BadRow { place: id, reason: format!("left out: {error:#}") }),
        }
    }
}
