//! The primitives that read tasks and trials. Steps get a brief of each, and the rest stays in the cache.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::inputs::pinned;
use super::{Run, Step, in_background};
use crate::fault::bad_input;
use crate::spec::{Json, Table};
use crate::store::Tree;
use crate::task::import::{BadRow, Importer};
use crate::task::{self, Format, Task, changed_lines, trials};
use crate::toolchain::test_files::Names;

/// Of a source's own fields, a brief has those that are this short.
const LONGEST_FIELD: usize = 100;

/// A task, by an item of the result of `tasks`.
#[derive(Deserialize, JsonSchema)]
#[schemars(extend("additionalProperties" = true))]
pub(super) struct Stored {
    stored: String,
}

impl Stored {
    pub(super) fn load(&self, run: &Run) -> Result<Task> {
        run.store().get_json(&self.stored)
    }
}

pub(super) fn fall_short(run: &Run, bad: &[BadRow]) {
    bad.iter().for_each(|it| tracing::warn!("{}: {}", it.place, it.reason));
    let listed = bad.iter().take(20).map(|it| format!("{} cannot be read: {}", it.place, it.reason));
    run.folder.findings().shortfalls.extend(listed);
}

/// Imports tasks in any known format. A bad row is reported, the others go on, and the run falls short.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Tasks {
    /// Files, folders and `REPOSITORY@COMMIT`.
    sources: Vec<String>,
    /// The source's own fields to put into each brief, if they are short.
    #[serde(default)]
    fields: Vec<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Brief {
    id: String,
    /// A name for its files.
    slug: String,
    stored: String,
    /// Its id, but for a case: two benchmarks may have different cases of one id.
    identity: String,
    /// The same for tasks that ask for the same change to the same code.
    fingerprint: String,
    format: String,
    /// The last part of its source's name.
    benchmark: String,
    repository: String,
    language: String,
    lineage: String,
    split: Option<String>,
    statement_words: usize,
    /// Added and deleted by the reference.
    code_lines: usize,
    test_lines: usize,
    #[serde(flatten)]
    fields: Table,
}

#[derive(Serialize, JsonSchema)]
pub struct Imported {
    tasks: Vec<Brief>,
    bad: Vec<BadRow>,
}

impl Tasks {
    fn brief(&self, run: &Run, source: &str, task: Task) -> Result<Brief> {
        let (fingerprint, is_case) = (task.fingerprint(), task.origin.format == Format::Case);
        let mut own = serde_json::json!(task.extra);
        if let Some(depth) = own["transforms"].as_array().filter(|_| is_case).map(Vec::len) {
            own["depth"] = depth.into();
        }
        let mut brief = Brief {
            slug: task.slug(),
            stored: run.store().put_json(&task)?,
            identity: if is_case { fingerprint.clone() } else { task.id.to_lowercase() },
            fingerprint,
            format: crate::spec::plain(&serde_json::json!(task.origin.format)),
            benchmark: std::path::absolute(source)?.file_stem().unwrap_or_default().to_string_lossy().into_owned(),
            statement_words: task.statement.split_whitespace().count(),
            code_lines: changed_lines(&task.patch),
            test_lines: changed_lines(&task.test_patch),
            id: task.id,
            repository: task.repository,
            language: task.language,
            lineage: task.lineage,
            split: task.split,
            fields: Table::new(),
        };
        let usual = serde_json::json!(brief);
        for name in self.fields.iter().map(|it| it.split('.').next().unwrap_or_default()) {
            if usual.get(name).is_none() {
                let value = Some(own[name].clone()).filter(|it| it.to_string().len() <= LONGEST_FIELD);
                brief.fields.insert(name.to_owned(), value.unwrap_or_default());
            }
        }
        Ok(brief)
    }
}

impl Step for Tasks {
    const NAME: &str = "tasks";
    type Output = Imported;

    async fn run(self, run: Arc<Run>) -> Result<Imported> {
        if self.sources.is_empty() {
            return Err(bad_input("no source of tasks is named", "add --set tasks=FILE"));
        }
        in_background(move || {
            let (mut tasks, mut digests, mut bad) = (Vec::new(), Vec::new(), Vec::new());
            for source in &self.sources {
                bad.extend(Importer::read(&run.catalog().library, std::slice::from_ref(source), &mut |task| {
                    digests.push(task.digest());
                    tasks.push(self.brief(&run, source, task)?);
                    Ok(())
                })?);
            }
            fall_short(&run, &bad);
            pinned(&run, "tasks", digests)?;
            Ok(Imported { tasks, bad })
        })
        .await
    }
}

/// Makes a task that has no fix from a project and an issue. It gives what `tasks` gives for each.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Issue {
    /// A folder, a `URL@rev` or the name of a subject file.
    subject: String,
    /// The issue's text.
    file: PathBuf,
}

impl Step for Issue {
    const NAME: &str = "issue";
    type Output = Brief;

    async fn run(self, run: Arc<Run>) -> Result<Brief> {
        let task = task::local::issue(self.subject, &self.file)?;
        pinned(&run, "issue", &task.statement)?;
        Tasks { sources: Vec::new(), fields: Vec::new() }.brief(&run, &self.file.to_string_lossy(), task)
    }
}

/// Gives all of a task, as a line of `tasks.jsonl` has it. That includes its fix.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ReadTask {
    task: Stored,
}

impl Step for ReadTask {
    const NAME: &str = "task";
    type Output = Json;

    async fn run(self, run: Arc<Run>) -> Result<Json> {
        Ok(serde_json::to_value(self.task.load(&run)?)?)
    }
}

/// Imports trials on some tasks. An agent that has none for a task gets one without a patch.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Trials {
    /// Predictions, Harbor job folders and folders of patches; or `gold` and `empty`, for those patches.
    sources: Vec<String>,
    /// The ids of the tasks. Trials on others are left out.
    tasks: Vec<String>,
}

#[derive(Clone, Default, Serialize, JsonSchema)]
pub struct Trial {
    /// Unique among the trials of its task.
    id: String,
    agent: String,
    /// The agent, unless the source tells the two apart.
    model: String,
    /// `gold`, `empty`, `patch`, `unkept` if the source lacks the patch, or `missing` if there was no trial.
    kind: &'static str,
    /// The id of its patch.
    patch: Option<String>,
    /// Its final files, in place of a patch.
    tree: Option<String>,
    /// Whether the source's own harness passed it.
    recorded: Option<bool>,
    /// For a patch of tests, those that its source names.
    names: Names,
}

impl Step for Trials {
    const NAME: &str = "trials";
    type Output = BTreeMap<String, Vec<Trial>>;

    async fn run(self, run: Arc<Run>) -> Result<Self::Output> {
        let mut by_task: Self::Output = self.tasks.iter().map(|it| (it.clone(), Vec::new())).collect();
        let names: HashMap<String, &String> =
            self.tasks.iter().flat_map(|id| trials::spellings(id).map(move |name| (name, id))).collect();
        let mut agents = indexmap::IndexMap::new();
        for source in &self.sources {
            if let Some(control) = ["gold", "empty"].into_iter().find(|it| it == source) {
                agents.insert(source.clone(), control);
                continue;
            }
            let (mut matched, mut others) = (0, Vec::new());
            let bad = trials::read(Path::new(source), &mut |trial| {
                let known = names.get(&trial.task).or(names.get(&trial.task.to_lowercase()));
                let Some(list) = known.and_then(|id| by_task.get_mut(*id)) else {
                    others.push(trial.task);
                    return Ok(());
                };
                let trials::Trial { agent, patch, recorded, names, model, files, .. } = trial;
                let id = format!("{}-{}", task::slug(&agent), list.iter().filter(|it| it.agent == agent).count() + 1);
                let patch = patch.map(|it| run.store().put(&it)).transpose()?;
                let tree =
                    files.map(|it| Tree::from_manifest(run.store(), run.services.finder().folder(&it)?)).transpose()?;
                let kind = if patch.is_some() || tree.is_some() { "patch" } else { "unkept" };
                let (model, tree) = (model.unwrap_or(agent.clone()), tree.map(|it| it.id));
                agents.entry(agent.clone()).or_insert("missing");
                list.push(Trial { id, agent, model, kind, patch, tree, recorded, names });
                matched += 1;
                Ok(())
            })?;
            fall_short(&run, &bad);
            match others.first() {
                Some(other) if matched == 0 => {
                    let problem = format!("no trial in {source} is on one of the tasks; the first is on `{other}`");
                    return Err(bad_input(problem, crate::fault::suggest(other, &self.tasks)));
                }
                Some(other) => tracing::warn!("{source}: {} trials are on other tasks, such as {other}", others.len()),
                None => {}
            }
        }
        for list in by_task.values_mut() {
            for (agent, kind) in &agents {
                if list.iter().all(|it| it.agent != *agent) {
                    let patch = (*kind == "empty").then(|| run.store().put(b"")).transpose()?;
                    let (id, agent, model) = (task::slug(agent), agent.clone(), agent.clone());
                    list.push(Trial { id, agent, model, kind, patch, ..Trial::default() });
                }
            }
        }
        pinned(&run, "trials", by_task)
    }
}
