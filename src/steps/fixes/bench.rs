//! Makes a task ready to run, in its own image or with one of our toolchains.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::stored::Stored;
use crate::fault::Fault;
use crate::formats::history;
use crate::record::subject::Subject;
use crate::record::summary::Summary;
use crate::sandbox;
use crate::source::Table;
use crate::spec::Kind;
use crate::steps::wrong_input::WrongInput;
use crate::steps::{Run, Step, in_background};
use crate::store::{Area, Tree, TreeId};
use crate::task::bench::{self, Bench, OwnImage, TestLimits, Trees, Venue};
use crate::task::case_tests::CaseTests;
use crate::task::logs::LogFormat;
use crate::task::{Format, Task, harbor};
use crate::toolchain::{self, Toolchain, vars};
use crate::workshop::environment::Environment;

/// Gets a task's code, applies its patches, and prepares the place where its tests run.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct OpenBench {
    task: Stored,
    /// `own` for the task's image and command, where it has them; `auto`; or a toolchain's name.
    toolchain: String,
    /// Keys of the toolchain file to replace.
    #[serde(default)]
    overrides: Table,
    /// Local clones, searched for the base commit; and the folders of a benchmark's subjects.
    #[serde(default)]
    repositories: Vec<String>,
    /// What comes before `OWNER/NAME` in the URL of any other repository.
    #[serde(default)]
    host: String,
    limits: TestLimits,
    /// For a case of a benchmark: the most tests in its pass-to-pass list, or 0 for all.
    #[serde(default)]
    max_pass_to_pass: usize,
}

#[derive(Default, Serialize, JsonSchema)]
pub struct Opened {
    id: Option<String>,
    /// Why the task cannot be run, or none.
    refusal: Option<String>,
    /// The tree that a trial's patch is for.
    tree: Option<TreeId>,
    /// The same with the reference fix.
    fixed: Option<TreeId>,
    /// Why no test can be added to it, or none.
    takes_no_tests: Option<String>,
    /// The one that runs its tests, or that knows its project.
    toolchain: Option<String>,
    language: Option<String>,
    in_own_image: bool,
}

type Made = Result<(Bench, BTreeMap<String, String>), String>;

impl Step for OpenBench {
    const NAME: &str = "bench";
    type Output = Opened;

    async fn run(self, run: Arc<Run>) -> Result<Opened> {
        let task = self.task.load(&run)?;
        let sources = self.repositories.iter().map(Path::new).chain([Path::new(&task.repository)]);
        sources.chain(task.environment.folder.as_deref()).for_each(|folder| run.workshop().keep_private(folder));
        if !["own", "auto"].contains(&self.toolchain.as_str()) {
            run.catalog().library.get(Kind::Toolchains, &self.toolchain)?;
        }
        let made = if runs_in_own_image(&task, &self.toolchain) {
            let formats = match own_formats(&run, &task)? {
                Ok(formats) => formats,
                Err(refusal) => return Ok(Opened { refusal: Some(refusal), ..Opened::default() }),
            };
            let sandboxes = &run.workshop().sandboxes;
            sandboxes.need_images("these tasks run in their own images", ", or add --set toolchain=auto").await?;
            self.in_own_image(&run, task, formats).await
        } else {
            self.with_toolchain(&run, task).await
        };
        // What is unfit for one task says nothing of the others.
        let made = made.map_err(|error| match error.downcast_ref() {
            Some(Fault::Input { .. } | Fault::Unfit { .. }) => anyhow!("{error:#}"),
            _ => error,
        })?;
        let (bench, facts) = match made {
            Ok(made) => made,
            Err(refusal) => return Ok(Opened { refusal: Some(refusal), ..Opened::default() }),
        };
        let id = crate::hash::of(&(bench.task.digest(), &facts, self.limits, &bench.trees.whole.id));
        let id = bench.case.as_ref().map_or(id.clone(), |case| crate::hash::of(&(&id, case)));
        let id = match &bench.place {
            Venue::Image(image) if !image.start_up_needs().is_empty() => {
                crate::hash::of(&(&id, image.start_up_needs()))
            }
            _ => id,
        };
        run.pin_files()?;
        run.lock.environment(&format!("task {}", bench.task.id), facts)?;
        let (tree, toolchain) =
            (Some(bench.trees.start.id.clone()), bench.toolchain.as_ref().map(|it| it.name.clone()));
        let (fixed, takes_no_tests) = (Some(bench.trees.fixed.id.clone()), bench.lacks_for_added_tests()?);
        let language = bench.toolchain.as_ref().map(|it| it.language.name.clone());
        let in_own_image = matches!(bench.place, Venue::Image(_));
        run.benches.put(&id, bench);
        Ok(Opened { id: Some(id), refusal: None, tree, fixed, takes_no_tests, toolchain, language, in_own_image })
    }
}

pub(super) fn runs_in_own_image(task: &Task, toolchain: &str) -> bool {
    let is_ours = [Format::Folder, Format::Commit, Format::Case, Format::Issue].contains(&task.origin.format)
        || (task.origin.format == Format::Pipeline && task.environment.image.is_empty());
    toolchain == "own" && !is_ours
}

/// The inner error says why the task cannot run in its own image.
pub(super) fn own_formats(run: &Run, task: &Task) -> Result<Result<Vec<LogFormat>, String>> {
    let setting = &task.environment;
    Ok(match &setting.unsupported {
        Some(reason) => Err(reason.clone()),
        None if task.origin.format == Format::Harbor => {
            let need = setting.folder.as_ref().map(|it| harbor::need_of_buildkit(it, run.workshop().image.is_some()));
            need.transpose()?.flatten().map_or(Ok(Vec::new()), Err)
        }
        None if setting.script.is_empty() || (setting.image.is_empty() && run.workshop().image.is_none()) => {
            Err(format!("{}; or add --set toolchain=auto", task.why_no_own_command()))
        }
        None => LogFormat::of_task(&run.catalog().library, task)?,
    })
}

async fn trees(run: &Arc<Run>, task: &Task, base: Tree) -> Result<Result<Trees, String>> {
    let (run, task) = (run.clone(), task.clone());
    in_background(move || Trees::of(run.workshop(), &task, base)).await
}

/// With the facts of its machine and tools. The cases of one subject share it, since asking tools for their versions
/// can take as long as a test.
async fn prepared(run: &Run, subject: Subject) -> Result<(Arc<Environment>, BTreeMap<String, String>)> {
    let key = crate::hash::of(&("environment of tasks", &subject));
    let turn = run.turn(&key);
    let _turn = turn.lock().await;
    let key_of_facts = |environment: &Environment| crate::hash::of(&("facts", &environment.id));
    if let Some(environment) = run.environments.get(&key)
        && let Some(facts) = run.store().recall(&key_of_facts(&environment))?
    {
        return Ok((environment, facts));
    }
    let unprepared = run.services.unprepared(subject).await?;
    run.workshop().sandboxes.allow_untrusted(unprepared.machine.sandbox.kind())?;
    let facts = unprepared.machine.facts().into_iter().chain(unprepared.tools.clone()).collect();
    let environment = run.environments.put(&key, unprepared.prepare(run.workshop()).await?);
    run.store().remember(&key_of_facts(&environment), &facts)?;
    Ok((environment, facts))
}

impl OpenBench {
    async fn in_own_image(&self, run: &Arc<Run>, task: Task, formats: Vec<LogFormat>) -> Result<Made> {
        let (image, catalog) = (OwnImage::open(run.workshop(), &task, formats, self.limits).await?, run.catalog());
        if let Some(need) = image.start_up_needs().first().filter(|_| image.sandbox() != sandbox::Kind::Docker) {
            return Ok(Err(format!("it needs {need}, which only Docker can give it")));
        }
        let trees = match trees(run, &task, image.tree.clone()).await? {
            Ok(trees) => trees,
            Err(_) if image.gives_reward() => Trees::unpatched(image.tree.clone()),
            Err(refusal) => return Ok(Err(refusal)),
        };
        let files = image.tree.entries().map(|(path, entry)| (path.clone(), entry.clone())).collect();
        let source = run.services.finder().detect(&files)?.map(|it| catalog.library.get(Kind::Toolchains, &it));
        let toolchain = source.map(|it| Toolchain::compile(&it?, &Table::new(), &catalog.library, &catalog.languages));
        let (facts, toolchain) = (image.facts(), toolchain.transpose()?.map(Arc::new));
        let plain = toolchain.as_ref().and_then(|it| it.file.test.plain.as_deref()).unwrap_or_default();
        let plain_formats = LogFormat::all(&catalog.library)?.into_iter().filter(|it| it.knows(plain)).collect();
        Ok(Ok((
            Bench {
                task,
                trees,
                place: Venue::Image(image.into()),
                toolchain,
                plain_formats,
                limits: self.limits,
                case: None,
            },
            facts,
        )))
    }

    async fn subject(&self, run: &Run, task: &Task) -> Result<Subject> {
        let source = match (task.origin.format, &task.environment.folder) {
            (Format::Issue, _) => {
                let subject = run.services.finder().find(&task.repository).await?.0;
                return run.lock.subject(&subject).map(|()| subject);
            }
            (Format::Case | Format::Pipeline, Some(folder)) => {
                let mut subject = run.services.recorded_subject(folder, &task.repository, &self.repositories).await?;
                let image = Summary::read(folder)?.subjects.remove(&task.repository).and_then(|it| it.image);
                subject.overrides.extend(image.map(|it| ("image".to_owned(), it.into())));
                return Ok(subject);
            }
            (Format::Folder, Some(folder)) => folder.join(bench::FOLDER_OF_CODE).to_string_lossy().into_owned(),
            _ => format!("{}@{}", self.clone_of(run, task).await?, task.base),
        };
        Ok(Subject { name: task.id.clone(), ..run.services.finder().find(&source).await?.0 })
    }

    /// A local one that has the base commit. Any other repository is cloned into the cache, once for all its tasks.
    async fn clone_of(&self, run: &Run, task: &Task) -> Result<String> {
        anyhow::ensure!(!task.base.is_empty(), "it names no base commit");
        let mut local = self.repositories.iter().chain([&task.repository]).map(Path::new);
        if let Some(found) = local.find(|it| it.is_dir() && history::commit(it, &task.base).is_ok()) {
            return Ok(found.canonicalize()?.to_string_lossy().into_owned());
        }
        let is_short = crate::text::regex(r"^[\w.-]+/[\w.-]+$")?.is_match(&task.repository);
        let url = match () {
            () if task.repository.starts_with("https://") => Some(task.repository.clone()),
            () => (is_short && !self.host.is_empty()).then(|| format!("{}{}", self.host, task.repository)),
        };
        let url =
            url.with_context(|| format!("no clone in `repositories` has {} of {}", task.base, task.repository))?;
        let (folder, base) = (run.store().folder(Area::Repositories, &url), task.base.clone());
        in_background(move || history::mirror(&url, &folder, &base).map(|()| folder.to_string_lossy().into_owned()))
            .await
    }

    async fn with_toolchain(&self, run: &Arc<Run>, task: Task) -> Result<Made> {
        if task.patch.is_empty() && task.origin.format != Format::Issue {
            return Ok(Err("it has no reference patch, so it can run only in its own image".into()));
        }
        let mut subject = self.subject(run, &task).await?;
        let trees = match trees(run, &task, run.tree(&subject.tree)?).await? {
            Ok(trees) => trees,
            Err(refusal) => return Ok(Err(refusal)),
        };
        let named = Some(self.toolchain.clone()).filter(|it| !["own", "auto"].contains(&it.as_str()));
        let Some(name) = named.or(subject.toolchain.take()) else {
            return Ok(Err("no toolchain knows its project".into()));
        };
        let library = &run.catalog().library;
        let source = library.get(Kind::Toolchains, &name)?;
        let mut unread = vars::unread(&source, &serde_json::json!(self.overrides), library)?;
        // Unless one is named, the var may be meant for another task's toolchain.
        if name != self.toolchain {
            vars::keep_those_that_none_reads(&mut unread, library)?;
        }
        if let Some(var) = unread.pop() {
            return Err(WrongInput::new("overrides", var.message, var.help).into());
        }
        let mut overrides =
            toolchain::overridden(serde_json::json!(subject.overrides), serde_json::json!(self.overrides));
        // Only a case has a baseline, which has checked the resident runner.
        let case = CaseTests::of(&task, self.max_pass_to_pass)?;
        let is_as_measured = case.is_some() && trees.whole.id == subject.tree;
        if !is_as_measured && !toolchain::written(&source, library)?["resident"].is_null() {
            overrides["resident"]["enabled"] = false.into();
        }
        // The fix and its tests may need downloads that the base does not.
        (subject.tree, subject.toolchain) = (trees.whole.id.clone(), Some(name));
        subject.overrides = serde_json::from_value(overrides)?;
        let (environment, mut facts) = prepared(run, subject).await?;
        run.lock.note_dependencies(&environment.tree.id, &environment.versions);
        let toolchain = environment.toolchain.clone();
        facts.extend([
            ("dependencies".into(), environment.dependencies.clone()),
            ("toolchain".into(), toolchain.digest.clone()),
        ]);
        let tests = match &case {
            Some(case) => case.all_classes(&toolchain)?,
            None => bench::selection(run.store(), &environment, &task)?,
        };
        let place = Venue::Toolchain(environment, tests);
        Ok(Ok((
            Bench {
                task,
                trees,
                place,
                toolchain: Some(toolchain),
                plain_formats: Vec::new(),
                limits: self.limits,
                case,
            },
            facts,
        )))
    }
}
