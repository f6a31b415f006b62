use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::stored::fall_short;
use crate::fault::bad_input;
use crate::steps::tables::pinning::pinned;
use crate::steps::{Run, Step};
use crate::store::{Tree, TreeId};
use crate::task::{self, trials};
use crate::toolchain::test_files::Names;

const CONTROLS: [&str; 2] = ["gold", "empty"];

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
pub struct TrialBrief {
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
    tree: Option<TreeId>,
    /// Whether the source's own harness passed it.
    recorded: Option<bool>,
    /// For a patch of tests, those that its source names.
    names: Names,
}

impl Step for Trials {
    const NAME: &str = "trials";
    const PATHS: Option<&str> = Some("sources");
    type Output = BTreeMap<String, Vec<TrialBrief>>;

    async fn run(self, run: Arc<Run>) -> Result<Self::Output> {
        let mut by_task: Self::Output = self.tasks.iter().map(|it| (it.clone(), Vec::new())).collect();
        let names: HashMap<String, &String> =
            self.tasks.iter().flat_map(|id| trials::spellings(id).map(move |name| (name, id))).collect();
        let mut agents = indexmap::IndexMap::new();
        for source in &self.sources {
            if let Some(control) = CONTROLS.into_iter().find(|it| it == source) {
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
                list.push(TrialBrief { id, agent, model, kind, patch, tree, recorded, names });
                matched += 1;
                Ok(())
            })?;
            fall_short(&run, &bad);
            match others.first() {
                Some(other) if matched == 0 => {
                    let problem = format!("no trial in {source} is on one of the tasks; the first is on `{other}`");
                    return Err(bad_input(problem, crate::text::suggest(other, &self.tasks)));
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
                    list.push(TrialBrief { id, agent, model, kind, patch, ..TrialBrief::default() });
                }
            }
        }
        let files: Vec<_> = self.sources.iter().filter(|source| !CONTROLS.contains(&source.as_str())).collect();
        pinned(&run, "trials", &files, by_task)
    }
}
