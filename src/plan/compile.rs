//! Compiles flows and gates, and joins their steps by the names that their templates use.

use std::collections::HashMap;
use std::sync::Arc;

use petgraph::graph::{DiGraph, NodeIndex};

use super::{Action, Flow, Gate, Plan, Signature, Step};
use crate::source::{At, Json, MAX_DEPTH, Mistakes, Source, Table};
use crate::spec::file::{self, Spec};
use crate::spec::gate::GateFile;
use crate::spec::{Kind, Library};
use crate::template::{self, Expr, Reference, Scope};
use crate::text::suggest;

/// The fields of a verdict, which a gate cannot provide.
const VERDICT_FIELDS: [&str; 5] = ["ok", "gate", "reason", "feedback", "gates"];

pub(super) struct Compiler<'a> {
    pub spec: &'a Spec,
    pub library: &'a Library,
    pub primitives: &'a [Signature],
    pub params: &'a Table,
    pub mistakes: &'a mut Mistakes,
    flows: HashMap<String, Arc<Flow>>,
    gates: HashMap<String, Option<Arc<Gate>>>,
    /// The flows and gates being compiled, outermost first.
    open: Vec<String>,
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
    let mut compiler = Compiler::new(spec, &params, library, primitives, mistakes);
    let output = spec.output.as_ref().map(|(json, at)| Expr::compile(json, at, compiler.mistakes));
    let mut main =
        compiler.steps(Vec::new(), spec.steps.iter().map(|(name, (it, at))| (name, it, at.clone())), output, &[]);
    if !main.has(&|it| it.is_sharded) {
        for step in main.steps.node_weights_mut() {
            let has_items = step.each.is_some() && !matches!(step.action, Action::Value(_));
            step.is_sharded = has_items || step.runs_a_spec();
        }
    }
    for (name, (_, at)) in &spec.flows {
        compiler.flow(name, at);
    }
    let pools =
        spec.pools.iter().map(|(name, (size, at))| (name.clone(), compiler.pool_size(size, at, jobs))).collect();
    Plan { pools, main: Arc::new(main), params }
}

/// Checks a gate on its own, as any spec would see it.
pub fn check_gate(source: &Arc<Source>, library: &Library, primitives: &[Signature]) -> Mistakes {
    let mut mistakes = Mistakes::default();
    Compiler::new(&Spec::default(), &Table::new(), library, primitives, &mut mistakes).compile_gate(source);
    mistakes
}

impl<'a> Compiler<'a> {
    fn new(
        spec: &'a Spec,
        params: &'a Table,
        library: &'a Library,
        primitives: &'a [Signature],
        mistakes: &'a mut Mistakes,
    ) -> Self {
        let (flows, gates, open) = Default::default();
        Compiler { spec, library, primitives, params, mistakes, flows, gates, open }
    }

    /// What is known before the run: the params.
    pub fn constants(&self) -> Scope {
        Scope::default().with("params", template::value(self.params))
    }

    /// A file of flows, or a gate checked alone, cannot know the params of the specs that will use it.
    pub fn knows_params(&self) -> bool {
        !self.spec.steps.is_empty()
    }

    fn pool_size(&mut self, size: &Json, at: &At, jobs: usize) -> usize {
        let size =
            Expr::closed(size, at, &["params", "jobs"], self.mistakes).count(&self.constants().with("jobs", jobs));
        let size = self.mistakes.take(size).unwrap_or(1);
        if size == 0 {
            self.mistakes.push(at.mistake("a pool of size 0 would never run a step", "use 1 or more"));
        }
        size
    }

    fn enter(&mut self, name: String, at: &At) -> Option<()> {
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
        let flow = Arc::new(self.steps(written.inputs.clone(), steps, Some(output), &[]));
        self.open.pop();
        self.flows.insert(name.to_owned(), flow.clone());
        Some(flow)
    }

    pub fn gate(&mut self, name: &str, used_at: &At) -> Option<Arc<Gate>> {
        if let Some(gate) = self.gates.get(name) {
            return gate.clone();
        }
        let source = self.mistakes.take(self.library.get_at(Kind::Gates, name, used_at))?;
        self.enter(format!("gate {name}"), used_at)?;
        let gate = self.compile_gate(&source).map(Arc::new);
        self.open.pop();
        self.gates.insert(name.to_owned(), gate.clone());
        gate
    }

    fn compile_gate(&mut self, source: &Arc<Source>) -> Option<Gate> {
        let (file, at): (GateFile, _) = (source.parse_leniently(self.mistakes)?, source.root());
        if file.include.is_empty() {
            return self.written_gate(file, source);
        }
        let spec = Spec::included(&file.include, &at, self.library, self.mistakes)?;
        let mut own = Compiler::new(&spec, self.params, self.library, self.primitives, self.mistakes);
        own.open.clone_from(&self.open);
        own.written_gate(file, source)
    }

    fn written_gate(&mut self, file: GateFile, source: &Arc<Source>) -> Option<Gate> {
        let at = source.root();
        if let Some(leader) = file.follows.as_ref().filter(|it| !self.library.names(Kind::Gates).contains(it)) {
            let help = self.library.suggest(Kind::Gates, leader);
            self.mistakes.push(at.at("follows").mistake(format!("unknown gate `{leader}`"), help));
        }
        for name in file.provides.keys().filter(|name| VERDICT_FIELDS.contains(&name.as_str())) {
            self.mistakes
                .push(at.at("provides").at(name).mistake(format!("a verdict has its own `{name}`"), "rename it"));
        }
        let pass = Expr::compile(&file.pass, &at.at("pass"), self.mistakes).into_condition(self.mistakes);
        let mut text = |text: String, key| Expr::compile(&text.into(), &at.at(key), self.mistakes);
        let reason = text(file.reason, "reason");
        let feedback = file.feedback.map(|it| text(it, "feedback"));
        let log = file.log.map(|it| text(it, "log"));
        let provides = Expr::table(&file.provides, &at.at("provides"), self.mistakes);
        let closing: Vec<&Expr> = [&pass, &reason, &provides].into_iter().chain(&feedback).chain(&log).collect();
        let steps = file.steps.iter().map(|(name, step)| (name, step, at.at("steps").at(name)));
        let flow = self.steps(file.inputs, steps, None, &closing);
        let provided = file.provides.into_keys().collect();
        Some(Gate {
            name: source.stem().to_owned(),
            stage: file.stage,
            flow,
            pass,
            reason,
            feedback,
            log,
            provides,
            provided,
        })
    }

    /// `closing` are further templates that see every step, as `output` does.
    fn steps<'s>(
        &mut self,
        inputs: Vec<String>,
        written: impl Iterator<Item = (&'s String, &'s file::Step, At)>,
        output: Option<Expr>,
        closing: &[&Expr],
    ) -> Flow {
        let mut steps = DiGraph::new();
        let mut needs = Vec::new();
        for (name, step, at) in written {
            if inputs.contains(name) || name == "params" {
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
                    (None, _) if inputs.iter().any(|input| input == reference.root()) => {}
                    (None, _) => {
                        let known = names.keys().chain(&inputs).map(String::as_str).chain(["params"]);
                        self.mistakes.push(reference.unknown(known));
                    }
                }
            }
        }
        self.check_cycles(&steps);
        Flow { inputs, steps, output }
    }

    /// A primitive's result has known fields.
    fn check_field(&mut self, step: &Step, reference: &Reference) {
        let (Action::Primitive(used), None, None) = (&step.action, &step.each, &step.rounds) else { return };
        let fields =
            self.primitives.iter().find(|it| it.name == *used).and_then(|it| it.output.get("properties")?.as_object());
        if let Some((fields, field)) =
            fields.zip(reference.path.split('.').nth(1)).filter(|(all, it)| !all.contains_key(*it))
        {
            let message = format!("the result of `{used}` has no `{field}`");
            self.mistakes.push(reference.at.mistake_near(field, message, suggest(field, fields.keys())));
        }
    }

    fn check_param(&mut self, reference: &Reference) {
        let name = reference.path.split('.').nth(1);
        if let Some(name) = name.filter(|name| self.knows_params() && !self.spec.params.contains_key(*name)) {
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
