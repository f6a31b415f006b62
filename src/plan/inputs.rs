//! The inputs that a flow or a gate takes, and those that a step gives.

use super::compile::Compiler;
use super::{Input, Signature};
use crate::source::{At, Json, Mistake, Mistakes, Table, validate};
use crate::spec::file;
use crate::spec::interface::Inputs;
use crate::template::{self, Expr, Form, Value};
use crate::text::regex;

/// A step's `forward` and `with` together: each input as written, and its place.
pub(super) struct Given(Table<(Json, At)>);

impl Given {
    pub fn of(step: &file::Step, at: &At, mistakes: &mut Mistakes) -> Given {
        let mut given = Table::new();
        let is_path = |text| regex(r"^[^\W\d]\w*(\.\w+)*$").expect("a valid regex").is_match(text);
        for (index, path) in step.forward.iter().enumerate() {
            let at = at.at("forward").at(index);
            let name = path.rsplit('.').next().unwrap_or_default();
            if !is_path(path) {
                let help = "write a name such as `suite` or `params.seed`, or use `with`";
                mistakes.push(at.mistake(format!("`{path}` is not a name to forward"), help));
            } else if given.contains_key(name) || step.with.contains_key(name) {
                mistakes.push(at.mistake(format!("the input `{name}` is given twice"), "remove one"));
            } else {
                given.insert(name.to_owned(), (format!("{{{{ {path} }}}}").into(), at));
            }
        }
        given.extend(file::placed(step.with.clone(), &at.at("with")));
        Given(given)
    }

    pub fn names(&self) -> Vec<String> {
        self.0.keys().cloned().collect()
    }

    pub fn compile(&self, at: At, mistakes: &mut Mistakes) -> Expr {
        let entries = self.0.iter().map(|(name, (json, at))| (Value::from(name), Expr::compile(json, at, mistakes)));
        Expr::of_form(Form::Table(entries.collect()), at)
    }

    /// `known` gives the value of an input, where that is known before the run.
    fn check(&self, schema: &schemars::Schema, at: &At, known: impl Fn(&Json) -> Option<Json>) -> Mistakes {
        let mut values = self.0.iter().map(|(name, (json, _))| (name, known(json).unwrap_or(json.clone()))).collect();
        let place = |name: &str| self.0.get(name).map(|(_, at)| at.clone());
        validate::check_placed(&mut values, schema, &at.at("with"), &place)
    }
}

impl Compiler<'_> {
    pub fn inputs(&mut self, written: &Inputs, at: &At) -> Vec<Input> {
        let mut inputs = Vec::new();
        for (name, input) in &written.0 {
            let at = at.at(name);
            let default = input.default.as_ref();
            let default = default.map(|json| Expr::closed(json, &at.at("default"), &["params"], self.mistakes));
            default.iter().flat_map(Expr::references).for_each(|reference| self.check_param(&reference));
            let input = Input { name: name.clone(), kind: input.kind, default, at };
            if let Some(value) = input.default.as_ref().and_then(|default| default.if_known(&self.constants())) {
                self.mistakes.take(input.accept(&value));
            }
            inputs.push(input);
        }
        inputs
    }

    /// Inputs that depend on params alone are already known, so their types are checked too.
    pub fn check_primitive_inputs(&mut self, primitive: &Signature, given: &Given, at: &At) {
        let known_now = |json: &Json| {
            // Compiling is slow, and most inputs name no param.
            json.to_string().contains("params").then_some(())?;
            let expr = Expr::compile(json, at, &mut Mistakes::default());
            let references = expr.references();
            let is_constant = !references.is_empty() && references.iter().all(|name| name.root() == "params");
            is_constant.then(|| template::to_json(&expr.eval(&self.constants()).ok()?).ok())?
        };
        let found = given.check(&primitive.inputs, at, known_now);
        self.mistakes.extend(found);
    }

    pub fn check_flow_inputs(&mut self, inputs: &[Input], given: &Given, at: &At) {
        let properties: Json = inputs.iter().map(|input| (&input.name, Json::Bool(true))).collect();
        let required = inputs.iter().filter(|input| input.default.is_none()).map(|input| &input.name);
        let schema = schemars::json_schema!({ "properties": properties, "required": Vec::from_iter(required) });
        self.mistakes.extend(given.check(&schema, at, |_| None));
    }
}

impl Input {
    /// Refuses a value of another type.
    pub fn accept(&self, value: &Value) -> Result<(), Mistake> {
        let Some(kind) = self.kind.filter(|kind| !value.is_none() && !kind.fits_value(value)) else { return Ok(()) };
        let wanted = kind.described().0;
        let message = format!("the input `{}` must be {wanted}, but is of type {}", self.name, value.kind());
        Err(self.at.mistake(message, format!("give {wanted}")))
    }
}
