//! A written spec becomes checked DAGs: one for the spec, and one for each flow and gate that it uses.

pub mod calls;
mod compile;
pub mod graph;
mod step;

use std::sync::{Arc, OnceLock};

use petgraph::graph::DiGraph;

pub use compile::{check_gate, compile};

use crate::source::{At, Json, Table};
use crate::template::Expr;

/// The most model calls of one step, from its written inputs and those of their values that are known.
pub type MostCalls = fn(&Table<Option<Json>>) -> Option<usize>;

/// What the planner knows of a primitive.
pub struct Signature {
    pub name: &'static str,
    pub inputs: schemars::Schema,
    pub output: schemars::Schema,
    pub most_calls: MostCalls,
}

pub struct Plan {
    pub params: Table,
    pub pools: Table<usize>,
    pub main: Arc<Flow>,
}

pub struct Flow {
    pub inputs: Vec<String>,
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
    pub at: At,
}

pub enum Action {
    Primitive(&'static str),
    Flow(String, Arc<Flow>),
    Gates(Vec<Arc<Gate>>),
    Value(Expr),
    Spec(ChildSpec),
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
    pub required: bool,
}

pub struct Loop {
    pub max: Expr,
    pub condition: Option<Expr>,
    pub state: Expr,
    pub next: Expr,
}

pub struct Gate {
    pub name: String,
    pub stage: Option<String>,
    pub flow: Flow,
    pub pass: Expr,
    pub reason: Expr,
    pub feedback: Option<Expr>,
    pub log: Option<Expr>,
    pub provides: Expr,
    pub provided: Vec<String>,
}

impl Step {
    pub fn runs_a_spec(&self) -> bool {
        matches!(self.action, Action::Spec(_))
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
