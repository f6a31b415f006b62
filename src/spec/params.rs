//! A spec's params, and their values after `[set]` and `--set`.

use anyhow::Result;
use minijinja::value::{Value, ValueKind};
use schemars::JsonSchema;
use serde::Deserialize;

use super::file::Spec;
use super::{Kind, Library};
use crate::fault::bad_input;
use crate::source::{Json, Mistakes, Table, plain};
use crate::text::suggest;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Param {
    /// What the param means.
    pub description: String,
    /// By default, the type of `default`, or else a string.
    #[serde(rename = "type")]
    pub declared: Option<Type>,
    /// The type of a list's items. By default that of the items of `default` or `choices`.
    pub items: Option<Type>,
    /// Without one, the param must be set.
    pub default: Option<Json>,
    /// The only values allowed.
    #[serde(default)]
    pub choices: Vec<Json>,
    /// The least value of a number.
    pub min: Option<f64>,
    /// The kind of data file that the value names. In a list, `*` stands for all of them. With `providers`, it
    /// is a model: `PROVIDER/MODEL`. With `agents`, it is `NAME` or `NAME:PROVIDER/MODEL`. A default that is empty or `none`
    /// names none.
    pub names: Option<Kind>,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Type {
    String,
    Integer,
    Number,
    Boolean,
    List,
    Table,
    /// A folder, `URL@rev` or subject name. A lock pins its content and not its spelling.
    Subject,
}

impl Type {
    pub fn fits(self, value: &Json) -> bool {
        match self {
            Type::String | Type::Subject => value.is_string(),
            Type::Integer => value.is_i64(),
            Type::Number => value.is_number(),
            Type::Boolean => value.is_boolean(),
            Type::List => value.is_array(),
            Type::Table => value.is_object(),
        }
    }

    pub fn fits_value(self, value: &Value) -> bool {
        match self {
            Type::String | Type::Subject => value.kind() == ValueKind::String,
            Type::Integer => value.is_integer(),
            Type::Number => value.kind() == ValueKind::Number,
            Type::Boolean => value.kind() == ValueKind::Bool,
            Type::List => matches!(value.kind(), ValueKind::Seq | ValueKind::Iterable),
            Type::Table => value.kind() == ValueKind::Map,
        }
    }

    /// The type in words, and an example of it.
    pub fn described(self) -> (&'static str, &'static str) {
        match self {
            Type::String | Type::Subject => ("a string", "\"text\""),
            Type::Integer => ("a whole number", "10"),
            Type::Number => ("a number", "1.5"),
            Type::Boolean => ("true or false", "true"),
            Type::List => ("a list", "[\"a\", \"b\"]"),
            Type::Table => ("a table", "{ key = 1 }"),
        }
    }
}

/// A problem and its remedy.
pub type Refusal = (String, String);

impl Param {
    pub fn kind(&self) -> Type {
        self.declared.unwrap_or(match &self.default {
            Some(Json::Bool(_)) => Type::Boolean,
            Some(Json::Number(number)) if number.is_f64() => Type::Number,
            Some(Json::Number(_)) => Type::Integer,
            Some(Json::Array(_)) => Type::List,
            Some(Json::Object(_)) => Type::Table,
            _ => Type::String,
        })
    }

    /// None if nothing says whether `2024` in a list is a name or a number.
    fn item_kind(&self) -> Option<Type> {
        let defaults = self.default.iter().flat_map(crate::source::items);
        let samples: Vec<&Json> = defaults.chain(&self.choices).collect();
        let are_texts = !samples.is_empty() && samples.iter().all(|sample| sample.is_string());
        self.items.or((are_texts || self.names.is_some()).then_some(Type::String))
    }

    /// The value that `--set` means. Text that does not fit the type stays text, for `accept` to refuse.
    fn parse(&self, text: &str) -> Json {
        let as_toml = |text: &str| serde_json::to_value(text.trim().parse::<toml::Value>().ok()?).ok();
        match self.kind() {
            Type::String | Type::Subject => text.into(),
            Type::List if !text.trim_start().starts_with('[') => {
                let items = text.split(',').map(str::trim).filter(|item| !item.is_empty());
                let parse_item = |item: &str| match self.item_kind() {
                    Some(Type::String | Type::Subject) => item.into(),
                    Some(_) => as_toml(item).unwrap_or(item.into()),
                    None => item.parse::<i64>().map_or(Json::from(item), Json::from),
                };
                items.map(parse_item).collect()
            }
            _ => as_toml(text).filter(|it| !it.is_null()).unwrap_or(text.into()),
        }
    }

    fn accept(&self, name: &str, value: Json, library: &Library) -> Result<Json, Refusal> {
        if !self.kind().fits(&value) {
            let (wanted, example) = self.kind().described();
            return Err((format!("`{name}` must be {wanted}, but is {value}"), format!("write it like `{example}`")));
        }
        if let Some(kind) = self.items
            && let Some(item) = value.as_array().and_then(|items| items.iter().find(|item| !kind.fits(item)))
        {
            let (wanted, example) = kind.described();
            let problem = format!("each item of `{name}` must be {wanted}, but one is {item}");
            return Err((problem, format!("write it like `{example}`")));
        }
        if let Some(min) = self.min.filter(|min| value.as_f64().is_some_and(|number| number < *min)) {
            return Err((format!("`{name}` is too small: {value}"), format!("use {min} or more")));
        }
        let is_unset = value == "" && self.default.as_ref() == Some(&value);
        if let Some(given) = value.as_str().filter(|it| self.kind() == Type::Subject && !it.contains('@') && !is_unset)
        {
            let known = library.names(Kind::Subjects);
            // A repeat may find the subject in the other run's folder.
            let is_here = std::path::Path::new(given).is_dir() || library.kept().is_some();
            if !is_here && !known.iter().any(|it| it == given) {
                return Err((
                    format!("the subject `{given}` is not a folder, a `URL@rev` or a known name"),
                    suggest(given, known),
                ));
            }
        }
        let mut accepted = Vec::new();
        for item in crate::source::items(&value) {
            let text = plain(item);
            if !self.choices.is_empty() && !self.choices.contains(item) {
                return Err((format!("`{name}` cannot be `{text}`"), suggest(&text, self.choices.iter().map(plain))));
            }
            match self.names.map(|kind| (kind, library.names(kind))) {
                Some((kind, _)) if text == "*" && value.is_array() => {
                    accepted.extend(library.all(kind).into_iter().map(Json::from));
                }
                Some(_) if text.is_empty() && self.default.as_ref() == Some(item) => accepted.push(item.clone()),
                // The planner checks these, which have several parts.
                Some((Kind::Providers | Kind::Agents, _)) => accepted.push(item.clone()),
                Some((kind, all)) if !all.contains(&text) => {
                    let help = kind.hint_of_own_file(&text).unwrap_or_else(|| suggest(&text, all));
                    return Err((format!("unknown {kind} `{text}` in `{name}`"), help));
                }
                _ => accepted.push(item.clone()),
            }
        }
        Ok(if value.is_array() { Json::Array(accepted) } else { value })
    }
}

/// The values that the files give, as defaults or in `[set]`.
pub fn defaults(spec: &Spec, library: &Library, mistakes: &mut Mistakes) -> Table {
    let mut values = Table::new();
    let defaults =
        spec.params.iter().filter_map(|(name, (it, at))| Some((name, it.default.clone()?, at.at("default"))));
    for (name, value, at) in defaults.chain(spec.set.iter().map(|(name, (it, at))| (name, it.clone(), at.clone()))) {
        match param(spec, name).and_then(|param| param.accept(name, value, library)) {
            Ok(value) => drop(values.insert(name.clone(), value)),
            Err((problem, remedy)) => mistakes.push(at.mistake(problem, remedy)),
        }
    }
    values
}

/// The value of every param that has one. Mistakes in files are noted; a bad `--set` is the error.
pub fn resolve(spec: &Spec, sets: &[String], library: &Library, mistakes: &mut Mistakes) -> Result<Table> {
    let mut values = defaults(spec, library, mistakes);
    for set in sets {
        let (name, text) = set
            .split_once('=')
            .ok_or_else(|| bad_input(format!("`--set {set}` has no value"), "write --set KEY=VALUE"))?;
        let name = name.trim();
        let value = param(spec, name).and_then(|param| param.accept(name, param.parse(text), library));
        let place = spec.params.get(name).map(|(_, at)| at);
        let value = value.map_err(|(problem, remedy)| match place {
            Some(at) => Mistakes::from(at.mistake(format!("--set {set}: {problem}"), remedy)).into(),
            None => bad_input(format!("--set {set}: {problem}"), remedy),
        })?;
        values.insert(name.to_owned(), value);
    }
    values.sort_keys();
    Ok(values)
}

/// Checks a value that a parent's `with` or a lock gives to a param.
pub fn accept_given(spec: &Spec, name: &str, value: Json, library: &Library) -> Result<Json, Refusal> {
    param(spec, name)?.accept(name, value, library)
}

fn param<'a>(spec: &'a Spec, name: &str) -> Result<&'a Param, Refusal> {
    let unknown = || (format!("the spec has no param `{name}`"), suggest(name, spec.params.keys()));
    spec.params.get(name).map(|(param, _)| param).ok_or_else(unknown)
}

/// A mistake for each param that has neither a default nor a `--set`.
pub fn unset(spec: &Spec, values: &Table) -> Mistakes {
    let mut mistakes = Mistakes::default();
    for (name, (param, at)) in &spec.params {
        if param.default.is_none() && !values.contains_key(name) {
            let help = format!("add --set {name}=VALUE. {}", param.description);
            mistakes.push(at.mistake(format!("the param `{name}` needs a value"), help));
        }
    }
    mistakes
}
