//! Compiles one step: its action, its inputs, and how it is repeated.

use super::compile::Compiler;
use super::inputs::Given;
use super::templates::{Templates, names_in_round};
use super::{Action, ChildSpec, Step};
use crate::source::{At, Json};
use crate::spec::file;
use crate::template::Reference;
use crate::text::suggest;

impl Compiler<'_> {
    /// The step, and the names that it needs.
    pub fn step(&mut self, name: &str, step: &file::Step, at: At) -> (Step, Vec<Reference>) {
        let items: Vec<&str> = step.each.keys().map(String::as_str).collect();
        let own = [&items[..], step.rounds.as_ref().map_or(&[], names_in_round)].concat();
        let given = Given::of(step, &at, self.mistakes);
        let with = given.compile(at.at("with"), self.mistakes);

        let mut templates = Templates { mistakes: self.mistakes, needs: Vec::new() };
        let each = templates.each(step, &at, &items);
        let rounds = step.rounds.as_ref().map(|rounds| templates.rounds(rounds, at.at("loop"), &items));
        let condition = templates.condition(&step.condition, at.at("if"), &[]);
        let with = templates.note_needs(with, &own);
        let value = match &step.decide {
            Some(rows) => templates.decision(rows, at.at("decide"), &own),
            None => templates.compile(step.value.as_ref().unwrap_or(&Json::Null), at.at("value"), &own),
        };
        let asserts = templates.claims(&step.assert, at.at("assert"), &own);
        let expects = templates.claims(&step.expect, at.at("expect"), &["result"]);
        let mut needs = templates.needs;
        needs.extend(step.after.iter().map(|name| Reference { path: name.clone(), at: at.at("after") }));

        let step = Step {
            name: name.to_owned(),
            description: step.description.clone(),
            action: self.action(name, step, &given, &at).unwrap_or(Action::Value(value)),
            with,
            condition,
            pool: step.pool.clone(),
            each,
            is_sharded: step.shard,
            rounds,
            catches: step.catch,
            asserts,
            expects,
            at,
        };
        self.check_catch(&step);
        self.check_shard(&step);
        self.check_pool(&step);
        (step, needs)
    }

    /// None for a step that only computes, and after a mistake.
    fn action(&mut self, name: &str, step: &file::Step, given: &Given, at: &At) -> Option<Action> {
        let kinds = [
            step.uses.is_some(),
            step.spec.is_some(),
            step.gates.is_some(),
            step.value.is_some(),
            step.decide.is_some(),
        ];
        let written = kinds.into_iter().filter(|is_written| *is_written).count();
        if written > 1 || (written == 0 && step.assert.is_empty() && step.expect.is_empty()) {
            let message =
                format!("the step `{name}` needs exactly one of `uses`, `spec`, `gates`, `value` and `decide`");
            self.mistakes.push(at.mistake(message, "for example, uses = \"command\""));
            return None;
        }
        if let Some(used) = &step.uses {
            return self.uses(used, given, at);
        }
        if let Some(spec) = &step.spec {
            return Some(Action::Spec(Box::new(ChildSpec { given: spec.clone(), preview: Default::default() })));
        }
        if let Some(gates) = &step.gates {
            return self.gate_list(gates, given.names(), at.at("gates"));
        }
        self.check_flow_inputs(&[], given, at);
        None
    }

    fn uses(&mut self, used: &str, given: &Given, at: &At) -> Option<Action> {
        let primitives = self.setting.primitives;
        // A flow wins, so that a new primitive breaks no spec.
        if self.spec.flows.contains_key(used) {
            let flow = self.flow(used, &at.at("uses"))?;
            self.check_flow_inputs(&flow.inputs, given, at);
            return Some(Action::Flow(used.to_owned(), flow));
        }
        let Some(primitive) = primitives.iter().find(|primitive| primitive.name == used) else {
            let flows = self.spec.flows.keys().map(String::as_str);
            let help = suggest(used, primitives.iter().map(|primitive| primitive.name).chain(flows));
            self.mistakes.push(at.at("uses").mistake(format!("unknown primitive or flow `{used}`"), help));
            return None;
        };
        self.check_primitive_inputs(primitive, given, at);
        Some(Action::Primitive(primitive.name))
    }

    fn check_catch(&mut self, step: &Step) {
        if step.catches && step.each.is_some() {
            let message = "an `each` already gives a row for each error";
            self.mistakes.push(step.at.at("catch").mistake(message, "remove `catch`"));
        }
    }

    fn check_shard(&mut self, step: &Step) {
        let at = step.at.at("shard");
        if step.is_sharded && step.each.is_none() && !step.runs_a_spec() {
            self.mistakes.push(at.mistake("`shard` needs an `each` or a `spec`", "move it to the step that has one"));
        }
        if step.is_sharded && step.inner_flows().iter().any(|flow| flow.has(&|it| it.is_sharded)) {
            self.mistakes.push(at.mistake("a step inside this one has `shard` too", "keep only one of them"));
        }
    }

    fn check_pool(&mut self, step: &Step) {
        let Some(pool) = &step.pool else { return };
        let at = step.at.at("pool");
        if self.setting.is_alone {
            self.pools.entry(pool.clone()).or_insert(1);
        } else if !self.pools.contains_key(pool) {
            self.mistakes.push(at.mistake(format!("unknown pool `{pool}`"), suggest(pool, self.pools.keys())));
        }
        if step.inner_flows().iter().any(|flow| flow.has(&|it| it.pool == step.pool)) {
            let message = format!("a step inside this one also waits for the pool `{pool}`, which could never end");
            self.mistakes.push(at.mistake(message, "give one of them a pool of its own"));
        }
    }
}
