//! minijinja, the only expression language: strict about names, and bounded in fuel.
//!
//! Only text from data files is compiled. Values are never evaluated again, so users' text stays text.

mod compact;
mod filters;
mod names;
mod rows;
mod scope;
pub mod term;
#[cfg(test)]
mod tests;
mod text;

use std::sync::{Arc, LazyLock};

use minijinja::syntax::SyntaxConfig;
use minijinja::value::{Serde, ValueKind};
use minijinja::{Environment, ErrorKind, UndefinedBehavior};

pub use compact::from_json;
pub use filters::{flatten, invalid, merge, quoted, regex};
pub use minijinja::Value;
pub use scope::Scope;
use text::{Template, explain};

pub use crate::source::{At, Json, Mistake, Mistakes, Source, Table, is_template};
use crate::text::suggest;

const FUEL: u64 = 20_000_000;

static ENVIRONMENT: LazyLock<Environment<'static>> = LazyLock::new(|| {
    let mut environment = Environment::new();
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    environment.set_fuel(Some(FUEL));
    environment.set_auto_escape_callback(|_| minijinja::AutoEscape::None);
    environment.set_syntax(syntax());
    filters::add_to(&mut environment);
    rows::add_to(&mut environment);
    environment
});

/// A line that holds only a tag leaves nothing behind.
pub fn syntax() -> SyntaxConfig {
    let syntax = SyntaxConfig::builder().keep_trailing_newline(true).trim_blocks(true).lstrip_blocks(true).build();
    syntax.expect("the default delimiters are valid")
}

/// A compiled TOML value whose strings are templates.
#[derive(Clone)]
pub struct Expr {
    form: Form,
    at: At,
}

#[derive(Clone)]
pub enum Form {
    Literal(Value),
    Template(Arc<Template>),
    List(Vec<Expr>),
    Table(Vec<(Value, Expr)>),
    /// Conditions, each with the value that it leads to.
    Decision(Vec<(Option<Expr>, Expr)>),
    /// What cannot be evaluated, and why.
    Failing(Box<Mistake>),
}

/// A name that a template uses, with its attributes: `params.cases`.
pub struct Reference {
    pub path: String,
    pub at: At,
}

impl Reference {
    pub fn root(&self) -> &str {
        self.path.split('.').next().unwrap_or_default()
    }

    pub fn unknown<S: AsRef<str>>(&self, known: impl IntoIterator<Item = S>) -> Mistake {
        self.at.mistake_near(self.root(), format!("unknown name `{}`", self.root()), suggest(self.root(), known))
    }
}

impl Expr {
    /// A broken template is noted and stands as none, so the pass can go on.
    pub fn compile(json: &Json, at: &At, mistakes: &mut Mistakes) -> Expr {
        let form = match json {
            Json::String(text) if is_template(text) => {
                mistakes.take(Template::compile(text, at)).map_or(Form::Literal(Value::from(())), Form::Template)
            }
            Json::Array(items) => {
                Form::List(items.iter().enumerate().map(|(i, it)| Expr::compile(it, &at.at(i), mistakes)).collect())
            }
            Json::Object(table) => Form::Table(
                table.iter().map(|(key, it)| (Value::from(key), Expr::compile(it, &at.at(key), mistakes))).collect(),
            ),
            other => Form::Literal(value(other)),
        };
        Expr { form, at: at.clone() }
    }

    /// Compiles anything that serializes, and notes each name that is not among `known`.
    pub fn closed<S: AsRef<str>>(written: &impl serde::Serialize, at: &At, known: &[S], found: &mut Mistakes) -> Expr {
        let expr = Expr::compile(&serde_json::json!(written), at, found);
        for reference in expr.references() {
            if !known.iter().any(|name| name.as_ref() == reference.root()) {
                found.push(reference.unknown(known));
            }
        }
        expr
    }

    /// A whole file as one template.
    pub fn file(source: &Arc<Source>) -> Result<Expr, Mistake> {
        let at = source.root();
        Ok(Expr { form: Form::Template(Template::compile(&source.text, &at)?), at })
    }

    pub fn table(table: &Table, at: &At, mistakes: &mut Mistakes) -> Expr {
        Expr::compile(&table.clone().into_iter().collect(), at, mistakes)
    }

    pub fn of_form(form: Form, at: At) -> Expr {
        Expr { form, at }
    }

    pub fn form(&self) -> &Form {
        &self.form
    }

    pub fn at(&self) -> &At {
        &self.at
    }

    pub fn references(&self) -> Vec<Reference> {
        match &self.form {
            Form::Literal(_) | Form::Failing(_) => Vec::new(),
            Form::List(items) => items.iter().flat_map(Expr::references).collect(),
            Form::Table(entries) => entries.iter().flat_map(|(_, it)| it.references()).collect(),
            Form::Decision(rows) => {
                rows.iter().flat_map(|(when, then)| when.iter().chain([then])).flat_map(Expr::references).collect()
            }
            Form::Template(template) => {
                template.names.iter().map(|path| Reference { path: path.clone(), at: self.at.clone() }).collect()
            }
        }
    }

    pub fn eval(&self, scope: &Scope) -> Result<Value, Mistake> {
        let evaluated = match &self.form {
            Form::Literal(value) => Ok(value.clone()),
            Form::Template(template) => template.eval(scope),
            Form::Failing(mistake) => return Err((**mistake).clone()),
            Form::Decision(rows) => {
                for (when, then) in rows {
                    if when.as_ref().map_or(Ok(true), |when| when.is_true(scope))? {
                        return then.eval(scope);
                    }
                }
                Ok(Value::from(()))
            }
            Form::List(items) => return items.iter().map(|item| item.eval(scope)).collect(),
            Form::Table(entries) => {
                let pairs = entries.iter().map(|(key, it)| Ok((key.clone(), it.eval(scope)?)));
                return Ok(Value::from_pairs(pairs.collect::<Result<Vec<_>, Mistake>>()?));
            }
        };
        match evaluated {
            Ok(value) if value.is_undefined() => Err(self.undefined(scope)),
            Err(error) if error.kind() == ErrorKind::UndefinedError => Err(self.undefined(scope)),
            Err(error) => Err(self.at.mistake(format!("the template failed: {}", explain(&error)), "check its values")),
            Ok(value) => Ok(value),
        }
    }

    /// None if it needs a name that the scope lacks, or fails.
    pub fn if_known(&self, scope: &Scope) -> Option<Value> {
        let is_known = |it: &Reference| scope.get(it.root()).is_some_and(|value| !value.is_undefined());
        self.references().iter().all(is_known).then(|| self.eval(scope).ok())?
    }

    /// The same for each entry of a table.
    pub fn entries_if_known(&self, scope: &Scope) -> Vec<(String, Option<Value>)> {
        let Form::Table(entries) = &self.form else { return Vec::new() };
        entries.iter().map(|(key, it)| (key.to_string(), it.if_known(scope))).collect()
    }

    pub fn is_true(&self, scope: &Scope) -> Result<bool, Mistake> {
        let value = self.eval(scope)?;
        if self.is_text() { Err(self.not_a_condition()) } else { Ok(value.is_true()) }
    }

    /// Notes a condition that is text, before anything runs.
    pub fn into_condition(self, mistakes: &mut Mistakes) -> Expr {
        if self.is_text() {
            mistakes.push(self.not_a_condition());
        }
        self
    }

    /// `"a == b"` without braces is text, and text is always true.
    fn is_text(&self) -> bool {
        match &self.form {
            Form::Literal(value) => value.kind() == ValueKind::String,
            Form::Template(template) => template.is_text(),
            _ => false,
        }
    }

    fn not_a_condition(&self) -> Mistake {
        self.at.mistake("a condition must be one expression", "write it as \"{{ ... }}\"")
    }

    pub fn text(&self, scope: &Scope) -> Result<String, Mistake> {
        Ok(self.eval(scope)?.to_string())
    }

    pub fn count(&self, scope: &Scope) -> Result<usize, Mistake> {
        let value = self.eval(scope)?;
        value.as_usize().ok_or_else(|| self.wrong_type(&value, "a whole number, 0 or more"))
    }

    pub fn list(&self, scope: &Scope) -> Result<Vec<Value>, Mistake> {
        let value = self.eval(scope)?;
        let items = value.try_iter().ok().filter(|_| matches!(value.kind(), ValueKind::Seq | ValueKind::Iterable));
        items.map(Iterator::collect).ok_or_else(|| self.wrong_type(&value, "a list"))
    }

    pub fn wrong_type(&self, value: &Value, wanted: &str) -> Mistake {
        let message = format!("`{}` must be {wanted}, but is of type {}", self.at.dotted(), value.kind());
        self.at.mistake(message, format!("give {wanted}"))
    }

    /// Finds the attribute that was missing, to suggest one that is there.
    fn undefined(&self, scope: &Scope) -> Mistake {
        for reference in self.references() {
            let mut holder = scope.value();
            for part in reference.path.split('.') {
                match holder.get_attr(part) {
                    Ok(inner) if !inner.is_undefined() => holder = inner,
                    _ => {
                        let known = holder.try_iter().into_iter().flatten().map(|key| key.to_string());
                        let message = format!("`{}` is undefined", reference.path);
                        return self.at.mistake_near(part, message, suggest(part, known));
                    }
                }
            }
        }
        self.at.mistake("the template uses an undefined value", "check its attributes and indexes")
    }
}

pub fn value(from: &impl serde::Serialize) -> Value {
    Value::from(Serde(from))
}

pub fn table<const N: usize>(pairs: [(&str, Value); N]) -> Value {
    Value::from_pairs(pairs)
}

/// The entries of a map; nothing for any other value.
pub fn entries(map: &Value) -> Vec<(String, Value)> {
    let pairs = map.as_object().filter(|_| map.kind() == ValueKind::Map).and_then(|it| it.try_iter_pairs());
    pairs.into_iter().flatten().map(|(key, value)| (key.to_string(), value)).collect()
}

/// Whether nothing in a value is undefined.
pub fn is_whole(value: &Value) -> bool {
    match value.kind() {
        ValueKind::Undefined => false,
        ValueKind::Seq | ValueKind::Iterable => value.try_iter().is_ok_and(|mut items| items.all(|it| is_whole(&it))),
        ValueKind::Map => entries(value).iter().all(|(_, it)| is_whole(it)),
        _ => true,
    }
}

/// Unlike serializing, this refuses an undefined value inside a list or map instead of making it null.
pub fn to_json(value: &Value) -> anyhow::Result<Json> {
    Ok(match value.kind() {
        ValueKind::Undefined => anyhow::bail!("a value is undefined"),
        ValueKind::Seq | ValueKind::Iterable => value.try_iter()?.map(|it| to_json(&it)).collect::<Result<_, _>>()?,
        ValueKind::Map => {
            let field = |(key, it): (String, Value)| match to_json(&it) {
                Ok(json) => Ok((key, json)),
                Err(error) => Err(error.context(format!("in `{key}`"))),
            };
            entries(value).into_iter().map(field).collect::<Result<_, _>>()?
        }
        _ => serde_json::to_value(value)?,
    })
}
