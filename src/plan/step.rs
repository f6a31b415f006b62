//! Compiles one step: its action, its inputs, and its `each`, `until` and `loop`.

use std::sync::Arc;

use super::compile::Compiler;
use super::{Action, ChildSpec, Each, Gate, Loop, Signature, Step, Until};
use crate::source::{At, Json, Mistakes, Table, validate};
use crate::spec::{Kind, file};
use crate::template::{self, Expr, Reference};
use crate::text::suggest;

/// Compiles a step's templates and collects the names that they need from the flow around it.
struct Templates<'a> {
    mistakes: &'a mut Mistakes,
    needs: Vec<Reference>,
}

impl Templates<'_> {
    /// `own` are the names that the step itself gives to this template.
    fn compile(&mut self, json: &Json, at: At, own: &[&str]) -> Expr {
        let expr = Expr::compile(json, &at, self.mistakes);
        self.needs.extend(expr.references().into_iter().filter(|it| !own.contains(&it.root())));
        expr
    }

    fn table(&mut self, table: &Table, at: At, own: &[&str]) -> Expr {
        self.compile(&table.clone().into_iter().collect(), at, own)
    }

    fn condition(&mut self, json: &Option<Json>, at: At, own: &[&str]) -> Option<Expr> {
        json.as_ref().map(|json| self.compile(json, at, own).into_condition(self.mistakes))
    }

    /// A literal is checked now; a template, when it runs.
    fn typed<T: serde::de::DeserializeOwned + schemars::JsonSchema>(
        &mut self,
        json: &Json,
        at: At,
        own: &[&str],
    ) -> Expr {
        self.mistakes.extend(validate::check(&mut json.clone(), &schemars::schema_for!(T), &at, true));
        self.compile(json, at, own)
    }

    fn each(&mut self, step: &file::Step, at: &At, items: &[&str]) -> Option<Each> {
        if step.each.is_empty() {
            if step.until.is_some() {
                self.mistakes
                    .push(at.at("until").mistake("`until` needs an `each`", "add `each`, or use `loop.while`"));
            }
            return None;
        }
        let list =
            |(name, list): (&String, _)| (name.clone(), self.typed::<Vec<Json>>(list, at.at("each").at(name), &[]));
        let lists = step.each.iter().map(list).collect();
        let at = at.at("until");
        let until = step.until.as_ref().map(|until| Until {
            count: match until.count.is_object() {
                true => self.typed::<Table<usize>>(&until.count, at.at("count"), &[]),
                false => self.typed::<usize>(&until.count, at.at("count"), &[]),
            },
            distinct: until
                .distinct
                .as_ref()
                .map(|it| self.compile(it, at.at("distinct"), &[items, &["result"]].concat())),
            when: self.condition(&until.when, at.at("when"), &[items, &["result"]].concat()),
            spread: until.spread.as_ref().map(|spread| self.compile(spread, at.at("spread"), items)),
            required: until.required.unwrap_or(true),
        });
        Some(Each { lists, until })
    }

    fn rounds(&mut self, rounds: &file::Loop, at: At, items: &[&str]) -> Loop {
        for key in rounds.next.keys().filter(|key| !rounds.state.contains_key(*key)) {
            let message = format!("`{key}` is not in the loop's state");
            self.mistakes.push(at.at("next").at(key).mistake(message, suggest(key, rounds.state.keys())));
        }
        let in_round = [items, &["state", "round"]].concat();
        Loop {
            max: self.typed::<usize>(&rounds.max, at.at("max"), items),
            condition: self.condition(&rounds.condition, at.at("while"), &in_round),
            state: self.table(&rounds.state, at.at("state"), items),
            next: self.table(&rounds.next, at.at("next"), &[&in_round[..], &["result"]].concat()),
        }
    }
}

impl Compiler<'_> {
    /// The step, and the names that it needs.
    pub fn step(&mut self, name: &str, step: &file::Step, at: At) -> (Step, Vec<Reference>) {
        let items: Vec<&str> = step.each.keys().map(String::as_str).collect();
        let own = [&items[..], if step.rounds.is_some() { &["state", "round"] } else { &[] }].concat();
        let mut templates = Templates { mistakes: self.mistakes, needs: Vec::new() };
        let each = templates.each(step, &at, &items);
        let rounds = step.rounds.as_ref().map(|rounds| templates.rounds(rounds, at.at("loop"), &items));
        let condition = templates.condition(&step.condition, at.at("if"), &[]);
        let with = templates.table(&step.with, at.at("with"), &own);
        let value = templates.compile(step.value.as_ref().unwrap_or(&Json::Null), at.at("value"), &own);
        let mut needs = templates.needs;
        needs.extend(step.after.iter().map(|name| Reference { path: name.clone(), at: at.at("after") }));
        let action = match (&step.uses, &step.spec, &step.gates, &step.value) {
            (Some(used), None, None, None) => self.uses(used, step, &at),
            (None, Some(given), None, None) => {
                Some(Action::Spec(ChildSpec { given: given.clone(), preview: Default::default() }))
            }
            (None, None, Some(gates), None) => Some(Action::Gates(self.gate_list(gates, step, &at))),
            (None, None, None, Some(_)) => {
                self.check_inputs(&[], step, &at);
                None
            }
            _ => {
                let message = format!("the step `{name}` needs exactly one of `uses`, `spec`, `gates` and `value`");
                self.mistakes.push(at.mistake(message, "for example, uses = \"command\""));
                None
            }
        };
        let (name, description, pool) = (name.to_owned(), step.description.clone(), step.pool.clone());
        let action = action.unwrap_or(Action::Value(value));
        let step = Step { name, description, action, with, condition, pool, each, is_sharded: step.shard, rounds, at };
        self.check_shard(&step);
        self.check_pool(&step);
        (step, needs)
    }

    fn uses(&mut self, used: &str, step: &file::Step, at: &At) -> Option<Action> {
        // A flow wins, so that a new primitive breaks no spec.
        if let Some(primitive) =
            self.primitives.iter().find(|it| it.name == used && !self.spec.flows.contains_key(used))
        {
            self.check_primitive(primitive, step, at);
            return Some(Action::Primitive(primitive.name));
        }
        if !self.spec.flows.contains_key(used) {
            let known = self.primitives.iter().map(|it| it.name).chain(self.spec.flows.keys().map(String::as_str));
            self.mistakes
                .push(at.at("uses").mistake(format!("unknown primitive or flow `{used}`"), suggest(used, known)));
        }
        let flow = self.flow(used, &at.at("uses"))?;
        self.check_inputs(&flow.inputs, step, at);
        Some(Action::Flow(used.to_owned(), flow))
    }

    /// Inputs that depend on params alone are already known, so their types are checked too.
    fn check_primitive(&mut self, primitive: &Signature, step: &file::Step, at: &At) {
        let known_now = |json: &Json| {
            let expr = Expr::compile(json, at, &mut Mistakes::default());
            let references = expr.references();
            let constant = !references.is_empty() && references.iter().all(|it| it.root() == "params");
            constant.then(|| template::to_json(&expr.eval(&self.constants()).ok()?).ok())?
        };
        let with = step.with.iter().map(|(key, json)| (key.clone(), known_now(json).unwrap_or_else(|| json.clone())));
        let found = validate::check(&mut with.collect(), &primitive.inputs, &at.at("with"), true);
        self.mistakes.extend(found);
    }

    fn check_inputs(&mut self, inputs: &[String], step: &file::Step, at: &At) {
        let properties: Json = inputs.iter().map(|input| (input.clone(), Json::Bool(true))).collect();
        let schema = schemars::json_schema!({ "properties": properties, "required": inputs });
        self.mistakes.extend(validate::check(
            &mut step.with.clone().into_iter().collect(),
            &schema,
            &at.at("with"),
            true,
        ));
    }

    fn gate_list(&mut self, written: &Json, step: &file::Step, at: &At) -> Vec<Arc<Gate>> {
        let at = at.at("gates");
        let mut found = Mistakes::default();
        let list = Expr::closed(written, &at, &["params"], &mut found);
        let usable = found.is_empty() && (self.knows_params() || list.references().is_empty());
        self.mistakes.extend(found);
        let listed = usable.then(|| self.mistakes.take(list.list(&self.constants()))).flatten();
        let names = self.with_followers(listed.unwrap_or_default().iter().map(ToString::to_string).collect());
        let mut available: Vec<String> = step.with.keys().cloned().collect();
        let mut gates = Vec::new();
        for name in &names {
            let Some(gate) = self.gate(name, &at) else { continue };
            let complete = gates.len() == names.iter().take_while(|earlier| *earlier != name).count();
            for input in gate.flow.inputs.iter().filter(|input| complete && !available.contains(input)) {
                let message =
                    format!("the gate `{name}` needs `{input}`, which neither `with` nor an earlier gate gives");
                self.mistakes
                    .push(gate.pass.at().source().root().at("inputs").mistake(message, suggest(input, &available)));
            }
            available.extend(gate.provided.iter().cloned());
            gates.push(gate);
        }
        gates
    }

    /// Adds each gate of the library that `follows` one in the list.
    fn with_followers(&mut self, mut names: Vec<String>) -> Vec<String> {
        let mut followers = Vec::new();
        for name in self.library.all(Kind::Gates) {
            let json = self.library.peek(Kind::Gates, &name).and_then(|it| it.map(|source| source.json()).transpose());
            let json = self.mistakes.take(json).flatten().unwrap_or_default();
            if let Some(leader) = json.get("follows").and_then(Json::as_str) {
                followers.push((name, leader.to_owned()));
            }
        }
        let mut index = 0;
        while let Some(leader) = names.get(index).cloned() {
            index += 1;
            for (name, _) in followers.iter().rev().filter(|(_, follows)| *follows == leader) {
                if !names.contains(name) {
                    names.insert(index, name.clone());
                }
            }
        }
        names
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
        if self.knows_params() && !self.spec.pools.contains_key(pool) {
            self.mistakes.push(at.mistake(format!("unknown pool `{pool}`"), suggest(pool, self.spec.pools.keys())));
        }
        if step.inner_flows().iter().any(|flow| flow.has(&|it| it.pool == step.pool)) {
            let message = format!("a step inside this one also waits for the pool `{pool}`, which could never end");
            self.mistakes.push(at.mistake(message, "give one of them a pool of its own"));
        }
    }
}
