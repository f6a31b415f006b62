//! Runs an example of a flow or a gate. No primitive runs: the example gives their results.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};

use anyhow::Result;

use super::{Engine, Observer, Primitives};
use crate::plan::fields::Shape;
use crate::plan::{Flow, Gate, Plan, Signature, Step};
use crate::source::{At, Json, Mistake, Mistakes, Table};
use crate::spec::interface::Example;
use crate::template::{self, Expr, Scope, Value};
use crate::text::{regex, suggest};

pub enum Callee<'a> {
    Flow(&'a Flow),
    Gate(&'a Arc<Gate>),
}

/// Stands in for the primitives.
struct Given {
    results: Table<Value>,
    /// The primitive that each result was given for, by its key.
    used: Mutex<HashSet<(String, String)>>,
    /// What is before a step's path, as the engine gives it.
    prefix: String,
    at: At,
}

#[async_trait::async_trait(?Send)]
impl Primitives for Given {
    async fn call(&self, name: &str, _: Value, path: &str, _: &At) -> Result<Value> {
        let path = path.strip_prefix(&self.prefix).unwrap_or(path);
        let of_any_round = regex(r"#\d+|\[[^\]]*\]")?.replace_all(path, "");
        let found = self.results.get_key_value(path).or_else(|| self.results.get_key_value(&*of_any_round));
        let Some((key, result)) = found else {
            let message = format!("the example gives no result for the step `{path}`, which uses `{name}`");
            return Err(Mistakes::from(self.at.mistake(message, format!("add `given.\"{of_any_round}\"`"))).into());
        };
        self.used.lock().expect("not poisoned").insert((key.clone(), name.to_owned()));
        Ok(result.clone())
    }
}

impl Observer for Given {
    fn started(&self, _: &Step) {}
    fn advanced(&self, _: &Step, _: usize, _: usize, _: usize) {}
    fn finished(&self, _: &Step) {}
}

/// `at` is the example's place, and `plan` has its params.
pub fn run(callee: Callee, example: &Example, at: &At, plan: &Plan, primitives: &[Signature]) -> Result<(), Mistakes> {
    if example.output.is_some() == example.error.is_some() {
        return Err(at.mistake("an example needs exactly one of `output` and `error`", "say what it gives").into());
    }
    let (flow, prefix) = match callee {
        Callee::Flow(flow) => (flow, String::new()),
        Callee::Gate(gate) => (&gate.flow, format!("/{}/", gate.name)),
    };
    let inputs = inputs_for(flow, example, &at.at("with"))?;
    let results = template::entries(&constant(&example.given, &at.at("given"))?).into_iter().collect();
    let given = Arc::new(Given { results, used: Mutex::default(), prefix, at: at.clone() });
    let engine = Engine::new(plan, 1, None, given.clone(), given.clone());
    let call = async {
        let output = match callee {
            Callee::Flow(flow) => engine.flow(flow, inputs, "").await?,
            Callee::Gate(gate) => engine.gates(std::slice::from_ref(gate), inputs, "").await?,
        };
        template::to_json(&output)
    };
    // Nothing here waits for tokio, which must not make it yield either.
    let outcome = futures::executor::block_on(tokio::task::unconstrained(call));
    judge(outcome, example, at)?;
    given.check_use(primitives)
}

fn constant(written: &impl serde::Serialize, at: &At) -> Result<Value, Mistakes> {
    let mut mistakes = Mistakes::default();
    let expr = Expr::closed::<&str>(written, at, &[], &mut mistakes);
    mistakes.into_result()?;
    Ok(expr.eval(&Scope::default())?)
}

fn inputs_for(flow: &Flow, example: &Example, at: &At) -> Result<Value, Mistakes> {
    let names = || flow.inputs.iter().map(|input| &input.name);
    if let Some(name) = example.with.keys().find(|name| names().all(|known| known != *name)) {
        return Err(at.at(name).mistake(format!("unknown input `{name}`"), suggest(name, names())).into());
    }
    let required = flow.inputs.iter().filter(|input| input.default.is_none());
    let nones = Value::from_pairs(required.map(|input| (input.name.as_str(), Value::from(()))));
    Ok(template::merge(nones, constant(&example.with, at)?))
}

fn judge(outcome: Result<Json>, example: &Example, at: &At) -> Result<(), Mistakes> {
    let help = "correct the example, or what it runs";
    let problem = match (outcome, &example.error) {
        (Ok(output), None) => {
            let at = at.at("output");
            let expected = serde_json::json!(constant(&example.output, &at)?);
            return difference(&expected, &output, &at).map_or(Ok(()), |mistake| Err(mistake.into()));
        }
        (Ok(output), Some(_)) => format!("the example ends in no error, but gives {output}"),
        (Err(error), expected) => {
            let error = format!("{error:#}");
            // The rest of a mistake quotes the file, in which anything might be found.
            let message = error.split("\n  --> ").next().unwrap_or_default();
            if expected.as_ref().is_some_and(|expected| message.contains(expected)) {
                return Ok(());
            }
            format!("the example ends in an error: {}", error.replace('\n', "\n  "))
        }
    };
    Err(at.mistake(problem, help).into())
}

fn difference(expected: &Json, actual: &Json, at: &At) -> Option<Mistake> {
    match (expected, actual) {
        (Json::Object(expected), Json::Object(actual)) => {
            expected.iter().find_map(|(key, value)| match actual.get(key) {
                Some(actual) => difference(value, actual, &at.at(key)),
                None => Some(at.at(key).mistake(format!("the example gives no `{key}`"), suggest(key, actual.keys()))),
            })
        }
        (Json::Array(expected), Json::Array(actual)) if expected.len() == actual.len() => {
            let mut pairs = expected.iter().zip(actual).enumerate();
            pairs.find_map(|(index, (expected, actual))| difference(expected, actual, &at.at(index)))
        }
        (Json::Number(expected), Json::Number(actual)) if expected.as_f64() == actual.as_f64() => None,
        _ if expected == actual => None,
        _ => Some(at.mistake(
            format!("the example gives {actual}, and not {expected}"),
            "correct the example, or what it runs",
        )),
    }
}

impl Given {
    /// A result that is never asked for, or that its primitive could not give, would make the example mislead.
    fn check_use(&self, primitives: &[Signature]) -> Result<(), Mistakes> {
        let used = self.used.lock().expect("not poisoned");
        let mut mistakes = Mistakes::default();
        for (key, result) in &self.results {
            let at = self.at.at("given").at(key);
            let Some((_, name)) = used.iter().find(|(used_key, _)| used_key == key) else {
                mistakes.push(at.mistake(format!("the example calls no primitive at `{key}`"), "remove it"));
                continue;
            };
            let primitive = primitives.iter().find(|primitive| primitive.name == name);
            let shape =
                primitive.map_or_else(Shape::unknown, |primitive| Shape::of_schema(primitive.output.as_value()));
            if let Some((field, known)) = shape.stray_field(result) {
                let message = format!("the result of `{name}` has no `{field}`");
                mistakes.push(at.mistake_near(&field, message, suggest(&field, known)));
            }
        }
        mistakes.into_result()
    }
}
