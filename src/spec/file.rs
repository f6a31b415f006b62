//! A spec as written.

use schemars::JsonSchema;
use serde::Deserialize;

use super::interface::{Example, Inputs};
use super::params::Param;
use super::slurm::Slurm;
use crate::source::{At, Json, Mistake, Table};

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
    /// What a step gives it in `with` and `forward`.
    #[serde(default)]
    pub inputs: Inputs,
    #[serde(default)]
    pub steps: Table<Step>,
    /// The flow's result. A template.
    pub output: Json,
    /// Calls that `check` makes.
    #[serde(default)]
    pub examples: Vec<Example>,
}

/// One node of the DAG. It has one of `uses`, `spec`, `gates`, `value` and `decide`, unless it only asserts or expects.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Step {
    /// Shown while the step runs.
    pub description: Option<String>,
    /// A primitive or a flow.
    pub uses: Option<String>,
    /// Another spec, by its name or its path from this file. It runs in a folder of its own, with `with` as its params.
    pub spec: Option<String>,
    /// Gates to run in order, up to the first refusal: a list, or a template of `params` that gives one. An item that
    /// gives a list stands for its items.
    pub gates: Option<Json>,
    /// A template whose value is the step's result.
    pub value: Option<Json>,
    /// A decision table. The first row that applies gives the step's result; with no such row it is none.
    pub decide: Option<Vec<Choice>>,
    /// The inputs. Templates.
    #[serde(default)]
    pub with: Table,
    /// Inputs that are passed on under their own names: `suite`, or `params.seed` as `seed`.
    #[serde(default)]
    pub forward: Vec<String>,
    /// Gives one row with `status`, `result` and `error`, so that an error does not fail the flow around the step.
    #[serde(default)]
    pub catch: bool,
    /// What must hold before each call. Otherwise the call is in error.
    #[serde(default)]
    pub assert: Vec<Claim>,
    /// What should hold of the step's whole `result`. Otherwise the run goes on, and falls short.
    #[serde(default)]
    pub expect: Vec<Claim>,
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

/// A row of a decision table.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Choice {
    /// A condition. Without one the row always applies.
    pub when: Option<Json>,
    /// A template.
    pub then: Json,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Claim {
    /// A condition.
    pub that: Json,
    /// What to say if it is false. A template.
    pub otherwise: String,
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
    /// A group whose first so many items all fail to count is left until the others have run out. 0, the default, is never.
    pub patience: Option<Json>,
    /// Whether the run falls short when the quota is not met. True by default.
    pub required: Option<Json>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Loop {
    /// The most rounds.
    pub max: Json,
    /// Checked before each round, with `state` and `round`.
    #[serde(rename = "while")]
    pub condition: Option<Json>,
    /// Checked after each round, with its `result`. With it the step sees the `earlier` results, and gives all as `results`.
    pub until: Option<Json>,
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
    /// The names that two includes define, of which the later won.
    pub clashes: Vec<Mistake>,
}

pub fn placed<T>(table: Table<T>, at: &At) -> Table<(T, At)> {
    table.into_iter().map(|(name, value)| (name.clone(), (value, at.at(name)))).collect()
}
