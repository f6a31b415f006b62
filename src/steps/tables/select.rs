use std::collections::HashMap;
use std::sync::Arc;

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::fault::bad_input;
use crate::report::field;
use crate::source::{Json, Table, items, plain};
use crate::steps::{Run, Step};

/// Keeps the rows that fit some conditions, and then the first of those that repeat each other.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Select {
    rows: Vec<Json>,
    /// By field: a value, a list of the values allowed, or a table with `min` or `max`.
    #[serde(default)]
    only: Table,
    /// Fields. A row repeats an earlier one if they agree on any of them.
    #[serde(default)]
    distinct: Vec<String>,
}

#[derive(Default, Serialize, JsonSchema)]
pub struct Selected {
    kept: Vec<Json>,
    /// Each with its `id`, the `gate` (`filter` or `distinct`), a `reason` and `feedback`.
    dropped: Vec<Json>,
}

fn fits(value: &Json, wanted: &Json) -> bool {
    let bound = |name| wanted.get(name).and_then(Json::as_f64);
    match wanted.as_object() {
        Some(_) if bound("min").or(bound("max")).is_some() => value
            .as_f64()
            .is_some_and(|it| bound("min").is_none_or(|min| it >= min) && bound("max").is_none_or(|max| it <= max)),
        Some(inner) => inner.iter().all(|(name, wanted)| fits(&value[name], wanted)),
        None => items(wanted).iter().any(|it| plain(it) == plain(value)),
    }
}

impl Step for Select {
    const NAME: &str = "select";
    type Output = Selected;

    async fn run(self, _: Arc<Run>) -> Result<Selected> {
        let value = |row: &Json, name: &str| field(row, name).cloned().unwrap_or_default();
        let is_unknown = |name: &&String| self.rows.iter().all(|row| value(row, name).is_null());
        if let Some(name) = self.only.keys().find(is_unknown).filter(|_| !self.rows.is_empty()) {
            let known = self.rows[0].as_object().into_iter().flatten().filter(|it| !it.1.is_null()).map(|it| it.0);
            return Err(bad_input(format!("no row has a `{name}` to filter by"), crate::text::suggest(name, known)));
        }
        let (mut selected, mut firsts) = (Selected::default(), HashMap::new());
        for row in self.rows {
            let keys: Vec<_> = self.distinct.iter().map(|name| (name, plain(&value(&row, name)))).collect();
            let unfit = self.only.iter().find(|(name, wanted)| !fits(&value(&row, name), wanted));
            let (gate, reason, feedback) = match (unfit, keys.iter().find_map(|key| firsts.get(key))) {
                (Some((name, _)), _) => ("filter", format!("has another {name}"), plain(&value(&row, name))),
                (None, Some(first)) => ("distinct", "repeats an earlier one".into(), plain(first)),
                (None, None) => {
                    firsts.extend(keys.into_iter().map(|key| (key, row["id"].clone())));
                    selected.kept.push(row);
                    continue;
                }
            };
            selected
                .dropped
                .push(serde_json::json!({ "id": row["id"], "gate": gate, "reason": reason, "feedback": feedback }));
        }
        Ok(selected)
    }
}
