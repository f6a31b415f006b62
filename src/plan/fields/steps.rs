//! The shape of a step's result: of its call, and of the rows, the loop or the verdict around that.

use std::sync::Arc;

use super::findings::Stance;
use super::reader::{Names, read_path};
use super::{Call, Shape, Walk};
use crate::plan::{Action, ChildResult, Claim, Each, Gate, Loop, Step};
use crate::record::case::Case;
use crate::source::At;
use crate::template::{Expr, Form};

/// A loop whose state still changes its shape after this many rounds has an unknown one.
const MOST_ROUNDS: usize = 6;

impl<'a> Walk<'a> {
    pub(super) fn step(&mut self, step: &'a Step, names: &Names, mut stance: Stance) -> Shape {
        let unreached: Names;
        let mut names = names;
        if let Some(condition) = &step.condition {
            // This caller switches the step off, so it need not give what the step reads.
            if self.read(condition, names, stance).is_false() && !condition.references().is_empty() {
                unreached = names.keys().map(|name| (name.clone(), Shape::default())).collect();
                names = &unreached;
            }
            stance = stance.in_branch();
        }
        let result = match &step.each {
            Some(each) => self.each(step, each, names, stance),
            None if step.catches => row(&self.item(step, names, stance)),
            None => self.item(step, names, stance),
        };
        if !step.expects.is_empty() {
            self.claims(&step.expects, &with(names, "result", &result), stance);
        }
        if step.condition.is_some() { result.or_none() } else { result }
    }

    fn each(&mut self, step: &'a Step, each: &Each, outer: &Names, stance: Stance) -> Shape {
        let mut items = Names::new();
        for (name, list) in &each.lists {
            let shape = self.read(list, outer, stance);
            self.check_type(name, &shape, &Shape::list(Shape::unknown()), list.at(), stance);
            items.insert(name.clone(), shape.item());
        }
        let mut names = outer.clone();
        names.extend(items.clone());
        // The lists may be empty.
        let inside = stance.in_branch();
        let result = self.item(step, &names, inside);
        if let Some(until) = &each.until {
            let settings = std::iter::once(&until.count).chain(&until.required).chain(&until.patience);
            settings.for_each(|expr| drop(self.read(expr, outer, stance)));
            until.spread.iter().for_each(|spread| drop(self.read(spread, &names, inside)));
            let names = with(&names, "result", &result);
            until.when.iter().chain(&until.distinct).for_each(|expr| drop(self.read(expr, &names, inside)));
        }
        Shape::list(row(&result).with("key", Shape::text()).with("item", Shape::table(items)))
    }

    fn item(&mut self, step: &'a Step, names: &Names, stance: Stance) -> Shape {
        match &step.rounds {
            Some(rounds) => self.rounds(step, rounds, names, stance),
            None => self.call(step, names, stance),
        }
    }

    /// Repeats the step until its shapes have grown all that they will.
    fn rounds(&mut self, step: &'a Step, rounds: &Loop, outer: &Names, stance: Stance) -> Shape {
        self.read(&rounds.max, outer, stance);
        let mut state = self.read(&rounds.state, outer, stance);
        let mut result = Shape::default();
        let mut names = with(outer, "round", &Shape::number());
        let stance = stance.in_branch();
        for round in 1..=MOST_ROUNDS {
            names.insert("state".into(), state.clone());
            if rounds.until.is_some() {
                names.insert("earlier".into(), Shape::list(result.clone()));
            }
            rounds.condition.iter().for_each(|condition| drop(self.read(condition, &names, stance)));
            let new_result = result.or(&self.call(step, &names, stance));
            let after = with(&names, "result", &new_result);
            let new_state = state.or(&self.read(&rounds.next, &after, stance));
            rounds.until.iter().for_each(|until| drop(self.read(until, &with(&after, "state", &new_state), stance)));
            let is_settled = new_state == state && (rounds.until.is_none() || new_result == result);
            (state, result) = (new_state, new_result);
            if is_settled {
                break;
            }
            if round + 1 == MOST_ROUNDS {
                state = state.or(&Shape::unknown());
                result = result.or(&Shape::unknown());
            }
        }
        let fields = [("state", state), ("result", result.or_none()), ("rounds", Shape::number())];
        Shape::table(fields.into_iter().chain(rounds.until.as_ref().map(|_| ("results", Shape::list(result)))))
    }

    fn call(&mut self, step: &'a Step, names: &Names, stance: Stance) -> Shape {
        self.claims(&step.asserts, names, stance);
        let given = self.read(&step.with, names, stance);
        match &step.action {
            Action::Value(value) => self.read(value, names, stance),
            Action::Primitive(name) => self.primitive(step, name, given, stance),
            Action::Flow(_, flow) => self.flow(flow, &given, stance),
            Action::Spec(_) => Shape::of::<ChildResult>().with("cases", Shape::list(Shape::of::<Case>().opened())),
            Action::Gates(gates) => self.verdict(gates, given, stance),
        }
    }

    fn claims(&mut self, claims: &[Claim], names: &Names, stance: Stance) {
        for claim in claims {
            self.read(&claim.that, names, stance);
            self.read(&claim.otherwise, names, stance.in_branch());
        }
    }

    fn primitive(&mut self, step: &Step, name: &str, inputs: Shape, stance: Stance) -> Shape {
        let Some(primitive) = self.primitives.iter().find(|primitive| primitive.name == name) else {
            return Shape::unknown();
        };
        let translate =
            || (Shape::of_schema(primitive.inputs.as_value()), Shape::of_schema(primitive.output.as_value()));
        let (wanted, result) = self.schemas.entry(primitive.name).or_insert_with(translate).clone();
        for input in inputs.field_names() {
            self.check_type(&input, &inputs.field(&input), &wanted.field(&input), place_of_input(step, &input), stance);
        }
        let mut call = Call { inputs, result, named: Vec::new() };
        let result = (primitive.shape)(&mut call);
        for named in call.named {
            for path in &named.names {
                read_path(&named.row, path, place_of_input(step, named.input), 0, stance, &mut self.findings);
            }
        }
        result
    }

    fn verdict(&mut self, gates: &'a [Arc<Gate>], mut given: Shape, mut stance: Stance) -> Shape {
        let text = Shape::text().or_none();
        let passed =
            [("name", Shape::text()), ("ok", Shape::boolean()), ("stage", text.clone()), ("log", Shape::unknown())];
        let stated = gates.iter().flat_map(|gate| &gate.refusals).map(|refusal| &refusal.code);
        let codes =
            stated.chain(gates.iter().flat_map(|gate| gate.inherited_codes.values())).map(|code| Shape::exactly(code));
        let code = Shape::any_of(codes).or_none();
        let mut verdict = Shape::table([
            ("ok", Shape::boolean()),
            ("gate", text.clone()),
            ("reason", text),
            ("feedback", Shape::unknown()),
            ("code", code.clone()),
            ("refusal_code", code),
            ("gates", Shape::list(Shape::table(passed))),
        ]);
        for gate in gates {
            let provided = self.gate(gate, &given, stance);
            for name in &gate.provided {
                given = given.with(name, provided.field(name));
                verdict = verdict.with(name, verdict.field(name).or(&provided.field(name)));
            }
            // The gate may refuse.
            stance = stance.in_branch();
        }
        verdict
    }

    pub(super) fn check_type(&mut self, name: &str, given: &Shape, wanted: &Shape, at: &At, stance: Stance) {
        let given_kinds = given.forms.kinds();
        let wanted_kinds = wanted.forms.kinds();
        let may_fit = given_kinds.iter().any(|kind| wanted_kinds.contains(kind));
        if may_fit || [given, wanted].iter().any(|shape| shape.is_unknown() || shape.is_void()) {
            return;
        }
        let message = format!("`{name}` must be {}, but is {}", wanted_kinds.join(" or "), given_kinds.join(" or "));
        let help = match self.callers.iter().rev().nth(1) {
            Some(caller) => {
                format!("check what the step `{}` gives, at {}", caller.name, caller.with.at().mistake("", "").place)
            }
            None => "check the template".to_owned(),
        };
        self.findings.note_wrong_type(at.mistake(message, help), stance.is_certain && !given.forms.none);
    }
}

fn with(names: &Names, name: &str, shape: &Shape) -> Names {
    let mut names = names.clone();
    names.insert(name.to_owned(), shape.clone());
    names
}

fn row(result: &Shape) -> Shape {
    Shape::table([("status", Shape::text()), ("result", result.or_none()), ("error", Shape::text().or_none())])
}

pub(super) fn place_of_input<'a>(step: &'a Step, name: &str) -> &'a At {
    let Form::Table(entries) = step.with.form() else { return &step.at };
    let input = entries.iter().find(|(key, _)| key.as_str() == Some(name)).map(|(_, input)| input);
    input.map_or(&step.at, Expr::at)
}
