//! Compiles flows, and joins their steps by the names that their templates use.

use std::collections::HashMap;
use std::sync::Arc;

use petgraph::graph::{DiGraph, NodeIndex};

use super::{Action, Doubt, Flow, Gate, Input, Plan, Signature, Step, fields, pools};
use crate::source::{At, Json, MAX_DEPTH, Mistake, Mistakes, Table};
use crate::spec::Library;
use crate::spec::file::{self, Spec};
use crate::template::{self, Expr, Reference, Scope};
use crate::text::suggest;

pub(super) struct Compiler<'a> {
    pub spec: &'a Spec,
    pub params: &'a Table,
    pub setting: Setting<'a>,
    /// Whether `spec` is only what a gate includes.
    pub is_in_gate: bool,
    pub mistakes: &'a mut Mistakes,
    pub pools: Table<usize>,
    pub doubts: Vec<(Doubt, Mistake)>,
    flows: HashMap<String, Arc<Flow>>,
    pub gates: HashMap<String, Option<Arc<Gate>>>,
    /// The flows and gates being compiled, outermost first.
    pub open: Vec<String>,
}

/// What is the same for a spec and for all that its gates include.
#[derive(Clone, Copy)]
pub(super) struct Setting<'a> {
    pub library: &'a Library,
    pub primitives: &'a [Signature],
    pub jobs: usize,
    /// A file of flows, or a gate on its own, cannot know the params and pools of the specs that will use it.
    pub is_alone: bool,
}

/// The plan may run only if no mistake was noted.
pub fn compile(
    spec: &Spec,
    params: Table,
    jobs: usize,
    library: &Library,
    primitives: &[Signature],
    mistakes: &mut Mistakes,
) -> Plan {
    let setting = Setting { library, primitives, jobs, is_alone: spec.steps.is_empty() };
    let mut compiler = Compiler::new(spec, &params, setting, mistakes);
    compiler.add_pools();
    let output = spec.output.as_ref().map(|(json, at)| Expr::compile(json, at, compiler.mistakes));
    let mut main =
        compiler.steps(Vec::new(), spec.steps.iter().map(|(name, (it, at))| (name, it, at.clone())), output, &[]);
    // Only the first of two dependent steps is divided, so one that merely computes values is the last choice.
    let choices: [fn(&Step) -> bool; 2] = [Step::does_work, |step| !matches!(step.action, Action::Value(_))];
    for is_worth_dividing in choices {
        if !main.has(&|it| it.is_sharded) {
            for step in main.steps.node_weights_mut() {
                step.is_sharded = step.runs_a_spec() || (step.each.is_some() && is_worth_dividing(step));
            }
        }
    }
    let flows =
        spec.flows.iter().filter_map(|(name, (_, at))| Some((name.clone(), compiler.flow(name, at)?))).collect();
    let Compiler { pools, doubts, .. } = compiler;
    let mut plan = Plan { hidden: Vec::new(), pools, main: Arc::new(main), params, flows, doubts };
    // These need a whole plan.
    if mistakes.is_empty() {
        pools::check_order(&mut plan, mistakes);
        fields::follow(&plan, spec, primitives).report(&mut plan.doubts, mistakes);
    }
    plan
}

impl<'a> Compiler<'a> {
    pub fn new(spec: &'a Spec, params: &'a Table, setting: Setting<'a>, mistakes: &'a mut Mistakes) -> Self {
        Compiler {
            spec,
            params,
            setting,
            is_in_gate: false,
            mistakes,
            pools: Table::new(),
            doubts: spec.clashes.iter().map(|clash| (Doubt::Possible, clash.clone())).collect(),
            flows: HashMap::new(),
            gates: HashMap::new(),
            open: Vec::new(),
        }
    }

    /// What is known before the run: the params.
    pub fn constants(&self) -> Scope {
        Scope::default().with("params", template::value(self.params))
    }

    /// Those of `spec`, unless there is one of that name already.
    pub fn add_pools(&mut self) {
        for (name, (size, at)) in &self.spec.pools {
            if !self.pools.contains_key(name) {
                let size = self.pool_size(size, at);
                self.pools.insert(name.clone(), size);
            }
        }
    }

    fn pool_size(&mut self, size: &Json, at: &At) -> usize {
        let scope = self.constants().with("jobs", self.setting.jobs);
        let size = Expr::closed(size, at, &["params", "jobs"], self.mistakes).count(&scope);
        if size.is_err() && self.setting.is_alone && self.is_in_gate {
            return 1;
        }
        let size = self.mistakes.take(size).unwrap_or(1);
        if size == 0 {
            self.mistakes.push(at.mistake("a pool of size 0 would never run a step", "use 1 or more"));
        }
        size
    }

    pub fn enter(&mut self, name: String, at: &At) -> Option<()> {
        if self.open.contains(&name) {
            let cycle = format!("flows form a cycle: {} -> {name}", self.open.join(" -> "));
            self.mistakes.push(at.mistake(cycle, "a flow cannot use itself; use `loop` to repeat it"));
            return None;
        }
        if self.open.len() >= MAX_DEPTH {
            self.mistakes.push(at.mistake(format!("flows nest deeper than the limit of {MAX_DEPTH}"), "flatten them"));
            return None;
        }
        self.open.push(name);
        Some(())
    }

    pub fn flow(&mut self, name: &str, used_at: &At) -> Option<Arc<Flow>> {
        if let Some(flow) = self.flows.get(name) {
            return Some(flow.clone());
        }
        let (written, at) = self.spec.flows.get(name)?;
        self.enter(name.to_owned(), used_at)?;
        let output = Expr::compile(&written.output, &at.at("output"), self.mistakes);
        let steps = written.steps.iter().map(|(name, step)| (name, step, at.at("steps").at(name)));
        let inputs = self.inputs(&written.inputs, &at.at("inputs"));
        let flow = Arc::new(self.steps(inputs, steps, Some(output), &[]));
        self.open.pop();
        self.flows.insert(name.to_owned(), flow.clone());
        Some(flow)
    }

    /// `closing` are further templates that see every step, as `output` does.
    pub fn steps<'s>(
        &mut self,
        inputs: Vec<Input>,
        written: impl Iterator<Item = (&'s String, &'s file::Step, At)>,
        output: Option<Expr>,
        closing: &[&Expr],
    ) -> Flow {
        let mut steps = DiGraph::new();
        let mut needs = Vec::new();
        let input_names: Vec<&str> = inputs.iter().map(|input| input.name.as_str()).collect();
        for (name, step, at) in written {
            if input_names.contains(&name.as_str()) || name == "params" {
                self.mistakes.push(at.mistake(format!("the name `{name}` is taken"), "rename the step"));
            }
            let (step, references) = self.step(name, step, at);
            needs.push((Some(steps.add_node(step)), references));
        }
        needs.push((None, output.iter().chain(closing.iter().copied()).flat_map(Expr::references).collect()));
        let names: Table<NodeIndex> = steps.node_indices().map(|node| (steps[node].name.clone(), node)).collect();
        for (node, references) in needs {
            for reference in references {
                if let Some(needed) = names.get(reference.root()) {
                    self.check_field(&steps[*needed], &reference);
                }
                match (names.get(reference.root()), node) {
                    (Some(needed), Some(node)) => drop(steps.update_edge(*needed, node, ())),
                    (Some(_), None) => {}
                    (None, _) if reference.root() == "params" => self.check_param(&reference),
                    (None, _) if input_names.contains(&reference.root()) => {}
                    (None, _) => {
                        let known =
                            names.keys().map(String::as_str).chain(input_names.iter().copied()).chain(["params"]);
                        self.mistakes.push(reference.unknown(known));
                    }
                }
            }
        }
        self.check_cycles(&steps);
        Flow { inputs, constants: self.constants(), steps, output }
    }

    /// A primitive's result has known fields.
    fn check_field(&mut self, step: &Step, reference: &Reference) {
        let (Action::Primitive(used), None, None, false) = (&step.action, &step.each, &step.rounds, step.catches)
        else {
            return;
        };
        let fields = self
            .setting
            .primitives
            .iter()
            .find(|it| it.name == *used)
            .and_then(|it| it.output.get("properties")?.as_object());
        if let Some((fields, field)) =
            fields.zip(reference.path.split('.').nth(1)).filter(|(all, it)| !all.contains_key(*it))
        {
            let message = format!("the result of `{used}` has no `{field}`");
            self.mistakes.push(reference.at.mistake_near(field, message, suggest(field, fields.keys())));
        }
    }

    /// What a gate includes may name a param that only some specs have, so `fields` judges that.
    pub fn check_param(&mut self, reference: &Reference) {
        if self.setting.is_alone || self.is_in_gate {
            return;
        }
        let name = reference.path.split('.').nth(1);
        if let Some(name) = name.filter(|name| !self.spec.params.contains_key(*name)) {
            let help = suggest(name, self.spec.params.keys());
            self.mistakes.push(reference.at.mistake_near(name, format!("the spec has no param `{name}`"), help));
        }
    }

    fn check_cycles(&mut self, steps: &DiGraph<Step, ()>) {
        for mut group in petgraph::algo::kosaraju_scc(steps) {
            group.sort();
            if group.len() > 1 || steps.contains_edge(group[0], group[0]) {
                let names: Vec<&str> = group.iter().map(|node| steps[*node].name.as_str()).collect();
                let message = format!("these steps need each other, in a cycle: {}", names.join(", "));
                let help = "remove one of the references, or use `loop` to feed a result back";
                self.mistakes.push(steps[group[0]].at.mistake(message, help));
            }
        }
    }
}
