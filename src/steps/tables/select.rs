use std::collections::HashMap;
use std::sync::Arc;

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::fields;
use crate::plan::fields::{Call, Shape};
use crate::report::field;
use crate::source::{Json, Table, items, plain};
use crate::steps::wrong_input::WrongInput;
use crate::steps::{Run, Step};
use crate::text::suggest;

const BOUNDS: [&str; 2] = ["min", "max"];

/// Keeps the rows that fit some conditions, and then the first of those that repeat each other. The others are dropped by
/// the gate `filter` or `distinct`.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Select {
    rows: Vec<Json>,
    /// By field: a value, a list of the values allowed, or a table with `min` or `max`.
    #[serde(default)]
    only: Table,
    /// Fields. A row repeats an earlier one if they have the same value in any of them.
    #[serde(default)]
    distinct: Vec<String>,
}

#[derive(Default, Serialize, JsonSchema)]
pub struct Selected {
    pub kept: Vec<Json>,
    /// Each with its `id`, the `gate` that dropped it, a `reason` and `feedback`.
    dropped: Vec<Json>,
}

impl Selected {
    /// For a primitive that selects from its input `rows`.
    pub fn shape(call: &Call) -> Shape {
        let dropped = ["id", "gate", "reason", "feedback"].map(|name| (name, Shape::unknown()));
        Shape::table([("kept", Shape::list(call.row("rows"))), ("dropped", Shape::list(Shape::table(dropped)))])
    }

    pub fn drop(&mut self, row: &Json, gate: &str, reason: &str, feedback: Option<String>) {
        self.dropped.push(json!({ "id": row["id"], "gate": gate, "reason": reason, "feedback": feedback }));
    }
}

impl Step for Select {
    const NAME: &str = "select";
    type Output = Selected;

    fn shape(call: &mut Call) -> Shape {
        call.names_fields_of("rows", &["distinct"]);
        call.reads("rows", "only", call.input("only").field_names());
        Selected::shape(call)
    }

    async fn run(self, _: Arc<Run>) -> Result<Selected> {
        Ok(self.select()?)
    }
}

impl Select {
    fn select(self) -> Result<Selected, WrongInput> {
        fields::check(&self.rows, "distinct", &self.distinct)?;
        for (name, wanted) in self.only.iter().filter(|_| !self.rows.is_empty()) {
            let values = self.rows.iter().map(|row| value(row, name)).collect();
            self.check_filter(name, wanted, values)?;
        }
        let mut selected = Selected::default();
        let mut firsts = HashMap::new();
        for row in self.rows {
            let filled = self.distinct.iter().filter(|name| !value(&row, name).is_null());
            let keys: Vec<_> = filled.map(|name| (name, plain(value(&row, name)))).collect();
            let unfit = self.only.iter().find(|(name, wanted)| !fits(value(&row, name), wanted));
            let (gate, reason, feedback) = match (unfit, keys.iter().find_map(|key| firsts.get(key))) {
                (Some((name, _)), _) => ("filter", format!("has another {name}"), plain(value(&row, name))),
                (None, Some(first)) => ("distinct", "repeats an earlier one".into(), plain(first)),
                (None, None) => {
                    firsts.extend(keys.into_iter().map(|key| (key, row["id"].clone())));
                    selected.kept.push(row);
                    continue;
                }
            };
            selected.drop(&row, gate, &reason, Some(feedback));
        }
        Ok(selected)
    }

    /// Refuses a filter with a key that would never be read, or that no row could fit. `values` are those of `name`.
    fn check_filter(&self, name: &str, wanted: &Json, values: Vec<&Json>) -> Result<(), WrongInput> {
        let refuse = |message: String, help: String| Err(WrongInput::new("only", message, help));
        if values.iter().all(|value| value.is_null()) {
            return refuse(format!("no row has a `{name}` to filter by"), fields::nearest(&self.rows, name));
        }
        let Some(table) = wanted.as_object() else { return Ok(()) };
        if !is_range(wanted) && values.iter().any(|value| value.is_object()) {
            return table.iter().try_for_each(|(key, wanted)| {
                self.check_filter(&format!("{name}.{key}"), wanted, values.iter().map(|value| &value[key]).collect())
            });
        }
        for (key, bound) in table {
            if !BOUNDS.contains(&key.as_str()) {
                return refuse(format!("the filter on `{name}` has the unknown key `{key}`"), suggest(key, BOUNDS));
            }
            if !bound.is_number() {
                return refuse(format!("the `{key}` of `{name}` is not a number"), "write it without quotes".into());
            }
            if !values.iter().any(|value| value.is_number()) {
                return refuse(format!("no row has a number in `{name}`"), "give a value, or a list of values".into());
            }
        }
        Ok(())
    }
}

/// The first field of `only` that a row does not fit. The conditions are checked against `example`, which has every field.
pub fn first_unfit(row: &Json, example: Json, only: Table) -> Result<Option<String>, WrongInput> {
    let unfit = only.iter().find(|(name, wanted)| !fits(value(row, name), wanted)).map(|(name, _)| name.clone());
    Select { rows: vec![example], only, distinct: Vec::new() }.select().map(|_| unfit)
}

fn value<'a>(row: &'a Json, name: &str) -> &'a Json {
    field(row, name).unwrap_or(&Json::Null)
}

fn is_range(wanted: &Json) -> bool {
    BOUNDS.iter().any(|key| wanted[key].is_number())
}

fn fits(value: &Json, wanted: &Json) -> bool {
    if is_range(wanted) {
        let min = wanted["min"].as_f64().unwrap_or(f64::NEG_INFINITY);
        let max = wanted["max"].as_f64().unwrap_or(f64::INFINITY);
        return value.as_f64().is_some_and(|number| (min..=max).contains(&number));
    }
    match wanted.as_object() {
        Some(inner) => inner.iter().all(|(name, wanted)| fits(&value[name], wanted)),
        None => items(wanted).iter().any(|allowed| plain(allowed) == plain(value)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::steps::tables::given;

    /// The ids that are kept, or the mistake.
    fn kept(mut inputs: Json) -> String {
        inputs["rows"] = json!([
            { "id": "a", "lineage": 1, "size": 5, "context": { "bucket": "short" } },
            { "id": "b", "lineage": 1, "size": 9, "context": { "bucket": "long" }, "site": "x" },
            { "id": "c", "lineage": 2, "size": 20, "context": { "bucket": "long" }, "site": "x" },
            { "id": "d", "lineage": 3, "size": 21 },
        ]);
        match given::<Select>(inputs).select() {
            Ok(selected) => selected.kept.iter().map(|row| plain(&row["id"])).collect(),
            Err(wrong) => format!("{}; {}", wrong.message, wrong.help),
        }
    }

    #[test]
    fn filters_take_values_lists_ranges_and_nested_fields() {
        assert_eq!(kept(json!({ "only": { "lineage": "1" } })), "ab");
        assert_eq!(kept(json!({ "only": { "id": ["a", "d"] } })), "ad");
        assert_eq!(kept(json!({ "only": { "size": { "min": 9, "max": 20 } } })), "bc");
        assert_eq!(kept(json!({ "only": { "context": { "bucket": "long" } } })), "bc");
        assert_eq!(kept(json!({ "only": { "context.bucket": "short" } })), "a");
    }

    #[test]
    fn rows_repeat_by_any_field_that_they_have() {
        assert_eq!(kept(json!({ "distinct": ["lineage"] })), "acd");
        assert_eq!(kept(json!({ "distinct": ["site"] })), "abd");
        assert_eq!(kept(json!({ "distinct": ["lineage"], "only": { "size": { "min": 6 } } })), "bcd");
    }

    #[test]
    fn a_key_that_nothing_reads_is_a_mistake() {
        assert_eq!(kept(json!({ "distinct": ["linage"] })), "no row has a `linage`; did you mean `lineage`?");
        for (only, expected) in [
            (json!({ "sizes": 5 }), "no row has a `sizes` to filter by; did you mean `size`?"),
            (json!({ "context": { "buckt": "long" } }), "`context.buckt` to filter by; did you mean `bucket`?"),
            (json!({ "size": { "min": 1, "maxx": 9 } }), "the unknown key `maxx`; did you mean `max`?"),
            (json!({ "size": { "least": 1 } }), "the unknown key `least`; expected one of: min, max"),
            (json!({ "size": { "min": "3" } }), "the `min` of `size` is not a number"),
            (json!({ "id": { "min": 3 } }), "no row has a number in `id`"),
        ] {
            let said = kept(json!({ "only": only }));
            assert!(said.contains(expected), "{said}");
        }
    }
}
