//! Checks a value against the JSON Schema that schemars derived for its type.
//!
//! serde stops at the first error and knows no lines; this finds every mistake, each with a suggestion.

use schemars::Schema;

use super::{At, Json, MAX_DEPTH, Mistakes};
use crate::text::suggest;

/// Unknown keys are removed from `value`. With `templates`, a string holding a template fits any type.
pub fn check(value: &mut Json, schema: &Schema, at: &At, templates: bool) -> Mistakes {
    let mut walk = Walk { root: schema.as_value(), templates, mistakes: Mistakes::default() };
    walk.value(value, schema.as_value(), at);
    walk.mistakes
}

/// Checks a table of templates, of which `place` says where each key was written.
pub fn check_placed(table: &mut Json, schema: &Schema, at: &At, place: &dyn Fn(&str) -> Option<At>) -> Mistakes {
    let mut walk = Walk { root: schema.as_value(), templates: true, mistakes: Mistakes::default() };
    walk.table(table, schema.as_value(), at, &|key| place(key).unwrap_or_else(|| at.at(key)));
    walk.mistakes
}

struct Walk<'a> {
    root: &'a Json,
    templates: bool,
    mistakes: Mistakes,
}

impl<'a> Walk<'a> {
    fn value(&mut self, value: &mut Json, schema: &'a Json, at: &At) {
        if at.depth() > MAX_DEPTH {
            let message = format!("values nest deeper than the limit of {MAX_DEPTH}");
            return self.mistakes.push(at.mistake(message, "flatten them"));
        }
        if self.templates && value.as_str().is_some_and(crate::source::is_template) {
            return;
        }
        let forms = self.forms(schema);
        let fitting: Vec<&Json> = forms.iter().copied().filter(|form| has_type(value, form)).collect();
        let Some(form) = fitting.first() else { return self.wrong_type(value, &forms, at) };
        match value {
            Json::Object(_) => self.table(value, form, at, &|key| at.at(key)),
            Json::Array(items) => {
                if items.is_empty() && form.get("minItems").is_some() {
                    self.mistakes.push(at.mistake(format!("`{}` is empty", at.dotted()), "give at least one item"));
                }
                for (index, item) in items.iter_mut().enumerate() {
                    self.value(item, form.get("items").unwrap_or(&Json::Bool(true)), &at.at(index));
                }
            }
            Json::String(text) => {
                let choices: Option<Vec<Vec<&str>>> = fitting.iter().map(|form| choices(form)).collect();
                if let Some(choices) = choices.map(|it| it.concat()).filter(|it| !it.contains(&text.as_str())) {
                    let message = format!("`{text}` is not a value of `{}`", at.dotted());
                    self.mistakes.push(at.mistake(message, suggest(text, choices)));
                }
            }
            Json::Number(number) => {
                let least = form.get("minimum").and_then(Json::as_f64);
                if let Some(least) = least.filter(|least| number.as_f64().is_some_and(|it| it < *least)) {
                    let message = format!("`{}` is too small", at.dotted());
                    self.mistakes.push(at.mistake(message, format!("use {least} or more")));
                }
            }
            _ => {}
        }
    }

    /// The plain schemas that a schema stands for, through references and alternatives.
    fn forms(&self, schema: &'a Json) -> Vec<&'a Json> {
        if let Some(target) = schema.get("$ref").and_then(Json::as_str) {
            return self.root.pointer(&target[1..]).map(|it| self.forms(it)).unwrap_or_default();
        }
        match schema.get("anyOf").or(schema.get("oneOf")).and_then(Json::as_array) {
            Some(alternatives) => alternatives.iter().flat_map(|it| self.forms(it)).collect(),
            None => vec![schema],
        }
    }

    fn table(&mut self, value: &mut Json, schema: &'a Json, at: &At, place: &dyn Fn(&str) -> At) {
        let Json::Object(table) = value else { return };
        let known = schema.get("properties").and_then(Json::as_object);
        let others = schema.get("additionalProperties").filter(|it| **it != Json::Bool(false));
        let mut hints = Vec::new();
        table.retain(|key, value| {
            match (known.and_then(|known| known.get(key)).or(others), known) {
                (Some(schema), _) => self.value(value, schema, &place(key)),
                (None, None) => self.value(value, &Json::Bool(true), &place(key)),
                (None, Some(known)) => {
                    let help = suggest(key, known.keys());
                    self.mistakes.push(place(key).mistake(format!("unknown key `{key}`"), &help));
                    hints.push(help);
                    return false;
                }
            }
            true
        });
        let required = schema.get("required").and_then(Json::as_array).into_iter().flatten().filter_map(Json::as_str);
        for key in required.filter(|key| !table.contains_key(*key)) {
            // A misspelt key is one mistake, not two.
            if !hints.iter().any(|hint| hint.contains(&format!("`{key}`"))) {
                let about = known.and_then(|known| known.get(key)?.get("description")?.as_str());
                let help = about.map_or(format!("add `{key}`"), |about| format!("add `{key}`: {about}"));
                self.mistakes.push(at.mistake(format!("`{}` is missing", at.at(key).dotted()), help));
            }
        }
    }

    fn wrong_type(&mut self, value: &Json, forms: &[&Json], at: &At) {
        let mut wanted: Vec<&str> = forms.iter().flat_map(|form| types(form)).filter(|it| *it != "null").collect();
        wanted.dedup();
        let examples: Vec<&str> = wanted.iter().map(|it| describe(it).1).collect();
        let wanted: Vec<&str> = wanted.iter().map(|it| describe(it).0).collect();
        let message =
            format!("`{}` must be {}, but is {}", at.dotted(), wanted.join(" or "), describe(type_of(value)).0);
        self.mistakes.push(at.mistake(message, format!("write it like {}", examples.join(" or "))));
    }
}

fn types(schema: &Json) -> Vec<&str> {
    match schema.get("type") {
        Some(Json::Array(names)) => names.iter().filter_map(Json::as_str).collect(),
        name => name.and_then(Json::as_str).into_iter().collect(),
    }
}

fn choices(schema: &Json) -> Option<Vec<&str>> {
    let listed = schema.get("enum").and_then(Json::as_array).map(|it| it.iter().filter_map(Json::as_str).collect());
    listed.or_else(|| Some(vec![schema.get("const")?.as_str()?]))
}

fn has_type(value: &Json, schema: &Json) -> bool {
    let allowed = types(schema);
    allowed.is_empty() || allowed.contains(&type_of(value)) || (value.is_number() && allowed.contains(&"number"))
}

fn type_of(value: &Json) -> &'static str {
    match value {
        Json::Null => "null",
        Json::Bool(_) => "boolean",
        Json::Number(number) if number.is_f64() => "number",
        Json::Number(_) => "integer",
        Json::String(_) => "string",
        Json::Array(_) => "array",
        Json::Object(_) => "object",
    }
}

/// A JSON Schema type in TOML's words, with an example.
fn describe(name: &str) -> (&'static str, &'static str) {
    match name {
        "boolean" => ("true or false", "`true`, without quotes"),
        "integer" => ("a whole number", "`3`, without quotes"),
        "number" => ("a number", "`1.5`, without quotes"),
        "string" => ("a string", "`\"text\"`"),
        "array" => ("a list", "`[\"a\", \"b\"]`"),
        "object" => ("a table", "`{ key = \"value\" }`"),
        _ => ("none", "a value"),
    }
}
