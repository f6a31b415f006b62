//! What `check` does beyond planning: it is stricter about doubts, and it runs the examples.

use std::sync::Arc;

use anyhow::Result;

use super::planning;
use crate::catalog::Catalog;
use crate::engine::examples::{self, Callee};
use crate::plan::{self, Doubt, Plan};
use crate::source::{Mistake, Mistakes, Source, Table};
use crate::spec::gate::GateFile;
use crate::steps::signatures;

#[derive(Default)]
pub struct Checked {
    pub mistakes: Mistakes,
    pub warnings: Vec<Mistake>,
}

impl Checked {
    fn of(plan: &Plan) -> Checked {
        let mut checked = Checked::default();
        for (doubt, mistake) in plan.all_doubts() {
            match doubt {
                Doubt::Likely => checked.mistakes.push(mistake),
                Doubt::Possible | Doubt::Harmless => checked.warnings.push(mistake),
            }
        }
        checked
    }
}

/// A spec, or a file of flows.
pub fn spec(source: &Arc<Source>, catalog: &Catalog) -> Result<Checked> {
    let (spec, plan) = planning::compile(source, &[], 1, false, catalog)?;
    let mut checked = Checked::of(&plan);
    let primitives = signatures();
    // The examples of an included flow need not hold, since this file may replace what that flow uses.
    let own_flows = spec.flows.iter().filter(|(_, (_, at))| Arc::ptr_eq(at.source(), source));
    for (name, (flow, at)) in own_flows {
        for (index, example) in flow.examples.iter().enumerate() {
            let replanned = (!example.params.is_empty()).then(|| {
                let params = plan.params.clone().into_iter().chain(example.params.clone()).collect();
                plan::compile(&spec, params, 1, &catalog.library, &primitives, &mut checked.mistakes)
            });
            if replanned.is_some() && !checked.mistakes.is_empty() {
                continue;
            }
            let plan = replanned.as_ref().unwrap_or(&plan);
            let at = at.at("examples").at(index);
            checked.mistakes.take(examples::run(Callee::Flow(&plan.flows[name]), example, &at, plan, &primitives));
        }
    }
    Ok(checked)
}

pub fn gate(source: &Arc<Source>, catalog: &Catalog) -> Result<Checked> {
    let primitives = signatures();
    let compile = |params: Table| plan::compile_gate(source, params, &catalog.library, &primitives);
    let mut checked = Checked::of(&compile(Table::new())?.1);
    let file: GateFile = source.parse()?;
    for (index, example) in file.examples.iter().enumerate() {
        let (gate, plan) = compile(example.params.clone())?;
        let at = source.root().at("examples").at(index);
        checked.mistakes.take(examples::run(Callee::Gate(&gate), example, &at, &plan, &primitives));
    }
    Ok(checked)
}
