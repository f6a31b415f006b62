//! A spec as written, and the merging of its includes.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;

use super::params::Param;
use super::slurm::Slurm;
use super::{Kind, Library};
use crate::source::{At, Json, MAX_DEPTH, Mistakes, Source, Table};

/// An experiment, or a file of flows to include.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SpecFile {
    /// What the spec does, in a sentence.
    pub description: String,
    /// Files whose params, pools, flows and steps become this spec's. A name defined here replaces an included one.
    #[serde(default)]
    pub include: Vec<String>,
    /// A folder of your own data files, or a list of them, from this file's folder. `--library` comes before it.
    pub library: Option<Json>,
    /// Typed values that `--set` overrides.
    #[serde(default)]
    pub params: Table<Param>,
    /// New defaults for included params.
    #[serde(default)]
    pub set: Table,
    /// Named limits on how many steps run at once. A size may be a template of `params` and `jobs`.
    #[serde(default)]
    pub pools: Table,
    #[serde(default)]
    pub flows: Table<Flow>,
    #[serde(default)]
    pub steps: Table<Step>,
    /// The run's result, kept in `run.json`. A template.
    pub output: Option<Json>,
    /// For `--executor slurm`.
    #[serde(default)]
    pub slurm: Slurm,
}

/// A named group of steps that a step can use.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Flow {
    /// What the flow does, in a sentence.
    #[serde(default, rename = "description")]
    _description: String,
    /// The names that a step must give in `with`.
    #[serde(default)]
    pub inputs: Vec<String>,
    #[serde(default)]
    pub steps: Table<Step>,
    /// The flow's result. A template.
    pub output: Json,
}

/// One node of the DAG. It has exactly one of `uses`, `spec`, `gates` and `value`.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Step {
    /// Shown while the step runs.
    pub description: Option<String>,
    /// A primitive or a flow.
    pub uses: Option<String>,
    /// Another spec, by its name or its path from this file. It runs in a folder of its own, with `with` as its params.
    pub spec: Option<String>,
    /// Gates to run in order, up to the first refusal: a list, or a template of `params` that gives one.
    pub gates: Option<Json>,
    /// A template whose value is the step's result.
    pub value: Option<Json>,
    /// The inputs. Templates.
    #[serde(default)]
    pub with: Table,
    /// A template; when it is false the step is skipped and its result is none.
    #[serde(rename = "if")]
    pub condition: Option<Json>,
    /// Steps to wait for although no template names them.
    #[serde(default)]
    pub after: Vec<String>,
    /// A pool of which each call holds one place.
    pub pool: Option<String>,
    /// Runs the step for each item of a list. Several lists make a matrix.
    #[serde(default)]
    pub each: Table,
    /// Stops an `each` at a quota.
    pub until: Option<Until>,
    /// Makes this `each` or `spec` the one that shards divide. If no step has it, those of the spec's own that run something are.
    #[serde(default)]
    pub shard: bool,
    /// Repeats the step in rounds.
    #[serde(rename = "loop")]
    pub rounds: Option<Loop>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Until {
    /// How many results are wanted, or with `spread`, a table of how many from each group.
    pub count: Json,
    /// Whether `result` counts. By default every result does.
    pub when: Option<Json>,
    /// An item's group. The quota is shared evenly by the groups that still have items.
    pub spread: Option<Json>,
    /// A value of `result`. Of the results that share it, only the first in the list counts.
    pub distinct: Option<Json>,
    /// Whether the run falls short when the quota is not met. True by default.
    pub required: Option<bool>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Loop {
    /// The most rounds.
    pub max: Json,
    /// Checked before each round, with `state` and `round`.
    #[serde(rename = "while")]
    pub condition: Option<Json>,
    /// The first `state`.
    #[serde(default)]
    pub state: Table,
    /// The keys of `state` to change after each round, from `result`.
    #[serde(default)]
    pub next: Table,
}

/// A spec with its includes merged in. Each part keeps the place where it was written.
#[derive(Default)]
pub struct Spec {
    pub name: String,
    pub description: String,
    pub params: Table<(Param, At)>,
    pub set: Table<(Json, At)>,
    pub pools: Table<(Json, At)>,
    pub flows: Table<(Flow, At)>,
    pub steps: Table<(Step, At)>,
    pub output: Option<(Json, At)>,
    pub slurm: Slurm,
}

impl Spec {
    /// None when a file is too broken for further checks to mean anything.
    pub fn load(source: &Arc<Source>, library: &Library, mistakes: &mut Mistakes) -> Option<Spec> {
        let mut spec = Spec { name: source.stem().to_owned(), ..Spec::default() };
        spec.merge(source, library, &mut Vec::new(), mistakes)?;
        Some(spec)
    }

    /// Only what another kind of file includes.
    pub fn included(names: &[String], root: &At, library: &Library, mistakes: &mut Mistakes) -> Option<Spec> {
        let mut spec = Spec::default();
        spec.include(names, root, library, &mut Vec::new(), mistakes).map(|()| spec)
    }

    fn include(
        &mut self,
        names: &[String],
        root: &At,
        library: &Library,
        chain: &mut Vec<String>,
        mistakes: &mut Mistakes,
    ) -> Option<()> {
        for (index, name) in names.iter().enumerate() {
            let included = mistakes.take(find_include(name, &root.at("include").at(index), library, chain))?;
            self.merge(&included, library, chain, mistakes)?;
        }
        Some(())
    }

    fn merge(
        &mut self,
        source: &Arc<Source>,
        library: &Library,
        chain: &mut Vec<String>,
        mistakes: &mut Mistakes,
    ) -> Option<()> {
        let file: SpecFile = source.parse_leniently(mistakes)?;
        let root = source.root();
        if let Some(folders) = &file.library {
            mistakes.take(library.add_named(folders, &root.at("library")))?;
        }
        chain.push(source.shown());
        self.include(&file.include, &root, library, chain, mistakes)?;
        chain.pop();
        self.description = file.description;
        self.slurm = file.slurm.over(&self.slurm);
        self.params.extend(placed(file.params, &root.at("params")));
        self.set.extend(placed(file.set, &root.at("set")));
        self.pools.extend(placed(file.pools, &root.at("pools")));
        self.flows.extend(placed(file.flows, &root.at("flows")));
        self.steps.extend(placed(file.steps, &root.at("steps")));
        self.output = file.output.map(|output| (output, root.at("output"))).or(self.output.take());
        Some(())
    }
}

fn find_include(name: &str, at: &At, library: &Library, chain: &[String]) -> Result<Arc<Source>, Mistakes> {
    let Some(found) = library.spec(name, Some(at.source()))? else {
        let flows = library.names(Kind::Flows).into_iter().map(|it| format!("flows/{it}.toml"));
        let known = flows.chain(library.names(Kind::Specs).into_iter().map(|it| format!("{it}.toml")));
        return Err(at.mistake(format!("cannot find `{name}` to include"), crate::text::suggest(name, known)).into());
    };
    if chain.contains(&found.shown()) {
        let cycle = format!("includes form a cycle: {} -> {}", chain.join(" -> "), found.shown());
        return Err(at.mistake(cycle, "move what they share into a file of its own").into());
    }
    if chain.len() >= MAX_DEPTH {
        return Err(at.mistake(format!("includes nest deeper than the limit of {MAX_DEPTH}"), "flatten them").into());
    }
    Ok(found)
}

pub fn placed<T>(table: Table<T>, at: &At) -> Table<(T, At)> {
    table.into_iter().map(|(name, value)| (name.clone(), (value, at.at(name)))).collect()
}
