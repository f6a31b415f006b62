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
use crate::export::commits::Commits;
use crate::export::harbor::Network;
use crate::export::images::{self, Build, Builder};
use crate::export::lists::{self, Source};
use crate::export::package::{Goal, Package};
use crate::export::tables::{DataSet, row_of};
use crate::export::{harbor, imported, swe_bench, trajectories};
use crate::fault::bad_input;
use crate::formats::sarif::{self, Alert, Spot};
use crate::formats::tables::TableFormat;
use crate::record::case::{Case, Location};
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
    /// A run folder with cases or tasks, or anything that `import` reads; for trajectories, a run of agents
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
    /// For harbor: what a task's containers can reach [default: model]
    #[arg(long)]
    network: Option<Network>,
    /// For harbor: which tasks get a built image [default: local]
    #[arg(long)]
    build: Option<Build>,
    /// For harbor and swe-bench: what the names of images start with, such as registry.example.org/team
    #[arg(long, value_name = "PREFIX", value_parser = images::prefix)]
    registry: Option<String>,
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
    /// The place of each case's bug, in the format of static analyzers
    Sarif,
    /// A Harbor task folder for each case, with a built image and a separate verifier
    Harbor,
    /// Rows and images for version 5 of the SWE-bench harness
    SweBench,
    Jsonl,
    Csv,
    Parquet,
    /// The conversation of each attempt of a run, in Harbor's trajectory format (ATIF)
    Trajectories,
}

/// An export under way.
struct Output {
    folder: PathBuf,
    rows: DataSet,
    commits: Commits,
    /// The folders of the Harbor tasks that we made, which have no image yet.
    unbuilt: Vec<PathBuf>,
    count: usize,
    refused: Vec<BadRow>,
}

impl Export {
    pub async fn run(mut self) -> Result<Exit> {
        let parent = if record::is_run_folder(&self.dir) { self.dir.join("export") } else { "export".into() };
        if self.format == Target::Sarif {
            return self.sarif(parent.join("cases.sarif"));
        }
        self.check_flags()?;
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
        let mut output = Output {
            rows: DataSet::new(&folder),
            folder,
            commits: Commits::new(&self.cases.subjects),
            unbuilt: Vec::new(),
            count: 0,
            refused: Vec::new(),
        };
        let library = Library::new(None, &self.libraries.folders)?;
        let (waiting, bad) = match self.format {
            Target::Trajectories => (Vec::new(), self.trajectories(&mut output)?),
            _ => self.read(&library, &mut output)?,
        };
        if matches!(self.format, Target::Jsonl | Target::Csv | Target::Parquet) {
            let Some(tasks) = self.cases.with_lists(waiting, library, &self.machinery).await? else {
                return Ok(Exit::Interrupted);
            };
            for task in tasks {
                let written = output.rows.add(&task, row_of(&task, &mut output.commits));
                output.note(task.id, written);
            }
        } else if !waiting.is_empty() || (!output.unbuilt.is_empty() && self.build != Some(Build::None)) {
            let progress = Progress::start(None);
            self.machinery.sandbox.get_or_insert(crate::sandbox::Kind::Docker);
            let services = Services::new(Catalog::new(library), self.machinery.workshop()?);
            let shared = work.path().join("shared");
            let packing = async {
                if !waiting.is_empty() {
                    self.pack(&services, waiting, &shared, &mut output).await?;
                }
                self.builder(&services)
                    .give_images(&output.folder, &output.unbuilt, self.build.unwrap_or_default())
                    .await
            };
            let Some(warnings) = interruptible(&services.workshop, packing).await? else {
                return Ok(Exit::Interrupted);
            };
            drop(progress);
            warnings.iter().for_each(|warning| note(&format!("warning: {warning}")));
        }
        let exit = import::report(&bad.into_iter().chain(output.refused).collect::<Vec<_>>());
        if output.count == 0 {
            note("Nothing was exported.");
            return Ok(Exit::Short);
        }
        match self.format {
            Target::Harbor | Target::Trajectories => drop(output.rows),
            Target::Csv => output.rows.finish(TableFormat::Csv)?,
            Target::Parquet => output.rows.finish(TableFormat::Parquet)?,
            _ => output.rows.finish(TableFormat::Jsonl)?,
        }
        scratch::remove_all(&out)?;
        std::fs::rename(&output.folder, &out)?;
        let things = if self.format == Target::Trajectories { "trajectories" } else { "tasks" };
        note(&format!("Exported {} {things}.", output.count));
        say(&shown.to_string_lossy());
        Ok(exit)
    }

    fn check_flags(&self) -> Result<()> {
        let is_harbor = self.format == Target::Harbor;
        let flags = [
            ("--goal", self.goal.is_some() && !is_harbor, "only Harbor tasks have a goal"),
            ("--network", self.network.is_some() && !is_harbor, "only Harbor tasks state a network"),
            ("--build", self.build.is_some() && !is_harbor, "only Harbor tasks can do without a built image"),
            (
                "--registry",
                self.registry.is_some()
                    && (self.build == Some(Build::None) || !is_harbor && self.format != Target::SweBench),
                "this export builds no image",
            ),
        ];
        match flags.into_iter().find(|(_, is_misplaced, _)| *is_misplaced) {
            Some((flag, _, problem)) => Err(bad_input(problem, format!("leave out {flag}"))),
            None => Ok(()),
        }
    }

    fn builder<'a>(&'a self, services: &'a Services) -> Builder<'a> {
        Builder { sandboxes: &services.workshop.sandboxes, registry: self.registry.as_deref() }
    }

    fn write_for_harbor(&self, package: &Package, output: &mut Output) -> Result<()> {
        output.unbuilt.push(harbor::write(package, &output.folder, self.network.unwrap_or_default())?);
        Ok(())
    }

    fn trajectories(&self, output: &mut Output) -> Result<Vec<BadRow>> {
        let written = trajectories::write(&self.dir, &output.folder)?;
        if written.silent > 0 {
            let causes = "they asked no model, or an earlier release made them";
            note(&format!("warning: {} of the attempts have no conversation: {causes}", written.silent));
        }
        output.count = written.count;
        Ok(written.refused)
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
                    output.rows.add(&task, row_of(&task, &mut output.commits))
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
                _ => imported::pack(library, task).and_then(|package| self.write_for_harbor(&package, output)),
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
            return self.write_for_harbor(&package, output);
        }
        let task = package.task.clone();
        output.rows.add(&task, swe_bench::row(package, &output.folder.join("images"), &self.builder(services)).await?)
    }

    fn sarif(self, usual: PathBuf) -> Result<Exit> {
        Summary::of_benchmark(&self.dir)?;
        let alert = |case: &Case, bug: &Case| {
            let Location { path, line, function, .. } = bug.location.clone();
            let place = if function.is_empty() { &path } else { &function };
            let message = format!("The case {} has a bug of the type {} in {place}.", case.id, bug.bug_type);
            let properties = json!({ "case": case.id, "subject": case.subject, "patch": case.patch, "depth": case.transforms.len() });
            let (rule, at) = (bug.bug_type.clone(), Some(Spot { path, line: Some(line) }));
            (Alert { rule, message, level: "error".into(), suppressed: false, at, steps: Vec::new() }, properties)
        };
        let mut alerts = Vec::new();
        for case in read_lines::<Case>(&self.dir.join(record::CASES))? {
            let case = case?;
            let bugs = if case.parts.is_empty() { std::slice::from_ref(&case) } else { &case.parts };
            alerts.extend(bugs.iter().map(|bug| alert(&case, bug)));
        }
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
