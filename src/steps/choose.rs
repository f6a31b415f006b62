//! The primitives that filter and split rows.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Run, Step};
use crate::fault::bad_input;
use crate::report::{field, groups};
use crate::spec::{Json, Table, items, plain};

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
            return Err(bad_input(format!("no row has a `{name}` to filter by"), crate::fault::suggest(name, known)));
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

/// Gives each row a `split`, by seed and as near to the shares as whole groups allow.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Split {
    rows: Vec<Json>,
    /// The weight of each split. With none, the rows stay as they are.
    shares: Table<f64>,
    /// Fields. Rows that agree on any of them stay together.
    together: Vec<String>,
    seed: Json,
}

impl Step for Split {
    const NAME: &str = "split";
    type Output = Vec<Json>;

    async fn run(mut self, _: Arc<Run>) -> Result<Vec<Json>> {
        if let Some((name, _)) = self.shares.iter().find(|(_, share)| **share <= 0.0) {
            return Err(bad_input(format!("the split `{name}` has no share"), "give each a number above 0"));
        }
        let mut joined = petgraph::unionfind::UnionFind::new(self.rows.len());
        for name in self.together.iter().filter(|_| !self.shares.is_empty()) {
            let alike = groups(0..self.rows.len(), std::slice::from_ref(name), |index| &self.rows[*index])?;
            for (_, indexes) in alike.iter().filter(|(values, _)| !values[0].is_null()) {
                indexes.iter().for_each(|it| _ = joined.union(indexes[0], *it));
            }
        }
        let mut members: HashMap<usize, Vec<usize>> = HashMap::new();
        (0..self.rows.len()).for_each(|index| members.entry(joined.find_mut(index)).or_default().push(index));
        let mut members = Vec::from_iter(members.into_values());
        members.sort();
        crate::hash::shuffle(&mut members, &self.seed, |it| {
            it.iter().map(|index| plain(&self.rows[*index]["id"])).min()
        });
        members.sort_by_key(|it| std::cmp::Reverse(it.len()));
        let (total, mut sizes) = (self.shares.values().sum::<f64>(), vec![0; self.shares.len()]);
        for group in members {
            let lack = |index: &usize| self.shares[*index] / total * self.rows.len() as f64 - sizes[*index] as f64;
            let Some(neediest) = (0..sizes.len()).min_by(|a, b| lack(b).total_cmp(&lack(a))) else { break };
            sizes[neediest] += group.len();
            let name = self.shares.keys().nth(neediest).cloned();
            for row in group {
                self.rows[row].as_object_mut().map(|it| it.insert("split".into(), name.clone().into()));
            }
        }
        Ok(self.rows)
    }
}
