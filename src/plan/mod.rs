//! A written spec becomes checked DAGs: one for the spec, and one for each flow and gate that it uses.

pub mod calls;
mod compile;
pub mod fields;
mod gate;
pub mod graph;
mod inputs;
mod pools;
mod step;
mod templates;

use std::sync::{Arc, OnceLock};

use petgraph::graph::DiGraph;

pub use compile::compile;
pub use gate::compile_gate;

use crate::source::{At, Json, Mistake, Table};
use crate::spec::params::Type;
use crate::template::{Expr, Scope};

/// The most model calls of one step, from its written inputs and those of their values that are known.
pub type MostCalls = fn(&Table<Option<Json>>) -> Option<usize>;

/// What the planner knows of a primitive.
pub struct Signature {
    pub name: &'static str,
    pub inputs: schemars::Schema,
    pub output: schemars::Schema,
    pub most_calls: MostCalls,
    pub shape: fields::ShapeOfCall,
}

pub struct Plan {
    /// Files of `--library` that are not used, each with the one that is.
    pub hidden: Vec<(std::path::PathBuf, std::path::PathBuf)>,
    pub params: Table,
    pub pools: Table<usize>,
    pub main: Arc<Flow>,
    /// Those that the spec names, whether it uses them or not.
    pub flows: Table<Arc<Flow>>,
    pub doubts: Vec<(Doubt, Mistake)>,
}

/// What may be a mistake, in a spec that may work all the same.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Doubt {
    /// `check` refuses it, and `run` warns.
    Likely,
    /// Both warn.
    Possible,
    /// The spec is ready for it, so only `check` warns.
    Harmless,
}

pub struct Input {
    pub name: String,
    pub kind: Option<Type>,
    pub default: Option<Expr>,
    pub at: At,
}

pub struct Flow {
    pub inputs: Vec<Input>,
    /// Holds `params`, which for a gate has those of its includes too.
    pub constants: Scope,
    /// An edge runs from a step to one that needs it.
    pub steps: DiGraph<Step, ()>,
    pub output: Option<Expr>,
}

pub struct Step {
    pub name: String,
    pub description: Option<String>,
    pub action: Action,
    pub with: Expr,
    pub condition: Option<Expr>,
    pub pool: Option<String>,
    pub each: Option<Each>,
    pub is_sharded: bool,
    pub rounds: Option<Loop>,
    pub catches: bool,
    pub asserts: Vec<Claim>,
    pub expects: Vec<Claim>,
    pub at: At,
}

pub struct Claim {
    pub that: Expr,
    pub otherwise: Expr,
}

pub enum Action {
    Primitive(&'static str),
    Flow(String, Arc<Flow>),
    Gates(Vec<Arc<Gate>>),
    Value(Expr),
    Spec(Box<ChildSpec>),
}

/// A spec that is a step. It is planned when the step runs, since its params may depend on other steps.
pub struct ChildSpec {
    /// Its name or path, as written.
    pub given: String,
    /// Its plan as far as it is known ahead, with only the params that are certain.
    pub preview: OnceLock<Plan>,
}

/// The result of a `spec` step.
#[derive(serde::Serialize, schemars::JsonSchema)]
pub struct ChildResult {
    /// The child's run folder.
    pub folder: String,
    /// Whether it missed a quota or had items in error.
    pub fell_short: bool,
    /// Its spec's `output`.
    pub output: Json,
    /// The lines of its `cases.jsonl`.
    pub cases: Vec<Json>,
    /// The lines of its `results.jsonl`.
    pub results: Vec<Json>,
    /// Of its model calls, in US dollars; none if a price is unknown.
    pub cost: Option<f64>,
}

pub struct Each {
    pub lists: Vec<(String, Expr)>,
    pub until: Option<Until>,
}

pub struct Until {
    pub count: Expr,
    pub when: Option<Expr>,
    pub spread: Option<Expr>,
    pub distinct: Option<Expr>,
    pub patience: Option<Expr>,
    pub required: Option<Expr>,
}

pub struct Loop {
    pub max: Expr,
    pub condition: Option<Expr>,
    pub until: Option<Expr>,
    pub state: Expr,
    pub next: Expr,
}

pub struct Gate {
    pub name: String,
    pub stage: Option<String>,
    pub flow: Flow,
    pub pass: Expr,
    /// The last has no condition.
    pub refusals: Vec<Refusal>,
    /// For a gate that states no code: those of the built-in gate that it replaces or follows, by their reasons.
    pub inherited_codes: Table<String>,
    pub feedback: Option<Expr>,
    pub log: Option<Expr>,
    pub provides: Expr,
    pub provided: Vec<String>,
}

pub struct Refusal {
    pub when: Option<Expr>,
    pub code: String,
    pub reason: Expr,
}

impl Plan {
    /// Its own, and those about its child specs.
    pub fn all_doubts(&self) -> Vec<(Doubt, Mistake)> {
        let mut doubts = self.doubts.clone();
        for step in self.main.all_steps() {
            let Action::Spec(child) = &step.action else { continue };
            for doubt in child.preview.get().map(Plan::all_doubts).unwrap_or_default() {
                if !doubts.contains(&doubt) {
                    doubts.push(doubt);
                }
            }
        }
        doubts
    }
}

impl Step {
    pub fn runs_a_spec(&self) -> bool {
        matches!(self.action, Action::Spec(_))
    }

    /// Whether it calls a primitive or a spec, at any depth.
    fn does_work(&self) -> bool {
        let calls = |step: &Step| matches!(step.action, Action::Primitive(_) | Action::Spec(_));
        calls(self) || self.inner_flows().iter().any(|flow| flow.has(&calls))
    }

    /// The flows that this step runs directly.
    pub fn inner_flows(&self) -> Vec<&Flow> {
        match &self.action {
            Action::Flow(_, flow) => vec![flow],
            Action::Gates(gates) => gates.iter().map(|gate| &gate.flow).collect(),
            Action::Primitive(_) | Action::Value(_) | Action::Spec(_) => Vec::new(),
        }
    }
}

impl Flow {
    pub fn in_order(&self) -> Vec<petgraph::graph::NodeIndex> {
        petgraph::algo::toposort(&self.steps, None).expect("a planned flow has no cycle")
    }

    /// The steps at every depth, each once. Those of child runs are not among them.
    pub fn all_steps(&self) -> Vec<&Step> {
        let (mut pending, mut seen, mut steps) = (vec![self], std::collections::HashSet::new(), Vec::new());
        while let Some(flow) = pending.pop() {
            steps.extend(flow.steps.node_weights());
            let inner = flow.steps.node_weights().flat_map(Step::inner_flows);
            pending.extend(inner.filter(|it| seen.insert(std::ptr::from_ref(*it))));
        }
        steps
    }

    /// Whether any step, at any depth, is such a one.
    pub fn has(&self, is_such: &dyn Fn(&Step) -> bool) -> bool {
        self.all_steps().into_iter().any(is_such)
    }
}
