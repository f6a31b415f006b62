//! Follows fields through a plan, to name a misspelt one before anything runs.
//!
//! It runs the plan as the engine would, on shapes instead of values. So a flow needs no declared fields: it is checked
//! with what each of its callers gives it.

mod call;
mod filters;
mod findings;
mod parts;
mod reader;
mod schema;
mod shape;
mod steps;

use std::collections::HashMap;

pub use call::{Call, ShapeOfCall};
pub use findings::Findings;
pub use shape::Shape;

use findings::Stance;
use reader::Names;

use super::{Flow, Gate, Plan, Signature, Step};
use crate::spec::file::Spec;
use crate::spec::params::Type;
use crate::template::{self, Expr};

/// After this many calls of flows and gates, the others give unknown shapes.
const MOST_CALLS: usize = 20_000;

pub fn follow(plan: &Plan, spec: &Spec, primitives: &[Signature]) -> Findings {
    let declared = spec.params.iter().map(|(name, (param, _))| (name, of_type(param.kind())));
    // A file of flows may name the params of the specs that include it.
    let params = if spec.steps.is_empty() { Shape::unknown() } else { Shape::table(declared) };
    let mut walk = Walk::new(params, primitives);
    walk.flow(&plan.main, &Shape::default(), Stance { is_certain: true, ..Stance::default() });
    walk.findings.is_past_use = true;
    // A flow has more steps than any that it uses, so those are met with their real inputs first.
    let mut flows: Vec<&Flow> = plan.flows.values().map(AsRef::as_ref).collect();
    flows.sort_by_cached_key(|flow| std::cmp::Reverse(flow.all_steps().len()));
    for flow in flows {
        if !walk.outputs.keys().any(|(seen, ..)| std::ptr::eq(*seen, flow)) {
            walk.flow(flow, &Shape::unknown(), Stance::default());
        }
    }
    walk.findings
}

/// For a gate on its own, whose inputs and params are unknown.
pub fn follow_gate(gate: &Gate, primitives: &[Signature]) -> Findings {
    let mut walk = Walk::new(Shape::unknown(), primitives);
    walk.findings.is_past_use = true;
    walk.gate(gate, &Shape::unknown(), Stance::default());
    walk.findings
}

struct Walk<'a> {
    params: Shape,
    primitives: &'a [Signature],
    /// The shapes of each primitive's inputs and result.
    schemas: HashMap<&'static str, (Shape, Shape)>,
    /// What each flow gave, by its inputs and by whether it was certain to run.
    outputs: HashMap<(*const Flow, Vec<Shape>, bool), Shape>,
    /// The steps that are being followed, outermost first.
    callers: Vec<&'a Step>,
    findings: Findings,
}

impl<'a> Walk<'a> {
    fn new(params: Shape, primitives: &'a [Signature]) -> Self {
        let findings = Findings::default();
        Walk { params, primitives, schemas: HashMap::new(), outputs: HashMap::new(), callers: Vec::new(), findings }
    }

    fn read(&mut self, expr: &Expr, names: &Names, stance: Stance) -> Shape {
        reader::read(expr, names, stance, &mut self.findings)
    }

    fn flow(&mut self, flow: &'a Flow, given: &Shape, stance: Stance) -> Shape {
        self.through(flow, given, stance, |walk, names| match &flow.output {
            Some(output) => walk.read(output, names, stance),
            None => Shape::none(),
        })
    }

    /// Gives what the gate provides.
    fn gate(&mut self, gate: &'a Gate, given: &Shape, stance: Stance) -> Shape {
        self.through(&gate.flow, given, stance, |walk, names| {
            walk.read(&gate.pass, names, stance);
            let of_refusals = gate.refusals.iter().flat_map(|refusal| refusal.when.iter().chain([&refusal.reason]));
            for expr in of_refusals.chain(&gate.feedback).chain(&gate.log) {
                walk.read(expr, names, stance.in_branch());
            }
            walk.read(&gate.provides, names, stance.in_branch())
        })
    }

    /// Follows a flow's steps, unless that was done for the same inputs, and then calls `finish`.
    fn through(
        &mut self,
        flow: &'a Flow,
        given: &Shape,
        stance: Stance,
        finish: impl FnOnce(&mut Self, &Names) -> Shape,
    ) -> Shape {
        let mut names = self.inputs(flow, given, stance);
        let key = (std::ptr::from_ref(flow), names.values().cloned().collect(), stance.is_certain);
        if let Some(output) = self.outputs.get(&key) {
            return output.clone();
        }
        if self.outputs.len() > MOST_CALLS {
            return Shape::unknown();
        }
        for step in flow.in_order().into_iter().map(|node| &flow.steps[node]) {
            self.callers.push(step);
            let result = self.step(step, &names, stance);
            self.callers.pop();
            names.insert(step.name.clone(), result);
        }
        let output = finish(self, &names);
        self.outputs.insert(key, output.clone());
        output
    }

    fn inputs(&mut self, flow: &Flow, given: &Shape, stance: Stance) -> Names {
        let mut names = Names::from([("params".to_owned(), self.params_of(flow))]);
        for input in &flow.inputs {
            let default = input.default.as_ref().map(|default| self.read(default, &names, stance.in_branch()));
            let is_given = given.has(&input.name) || given.is_unknown();
            let shape = if is_given { given.field(&input.name) } else { default.unwrap_or_default() };
            if let Some(kind) = input.kind {
                let at =
                    self.callers.last().map_or(&input.at, |caller| steps::place_of_input(caller, &input.name)).clone();
                self.check_type(&input.name, &shape, &of_type(kind), &at, stance);
            }
            names.insert(input.name.clone(), shape);
        }
        names
    }

    /// Those of the spec, and those that a gate's includes bring.
    fn params_of(&self, flow: &Flow) -> Shape {
        let values = flow.constants.get("params").map(|params| template::entries(&params)).unwrap_or_default();
        let brought = values.iter().filter(|(name, _)| !self.params.has(name));
        brought.fold(self.params.clone(), |params, (name, _)| params.with(name, Shape::unknown()))
    }
}

fn of_type(kind: Type) -> Shape {
    match kind {
        Type::String | Type::Subject => Shape::text(),
        Type::Integer | Type::Number => Shape::number(),
        Type::Boolean => Shape::boolean(),
        Type::List => Shape::list(Shape::unknown()),
        Type::Table => Shape::map(Shape::unknown()),
    }
}
