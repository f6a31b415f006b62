use std::collections::HashMap;
use std::sync::Arc;

use anyhow::Result;
use schemars::JsonSchema;
use serde::Deserialize;

use super::fields;
use crate::plan::fields::{Call, Shape};
use crate::report::groups;
use crate::source::{Json, Table, plain};
use crate::steps::wrong_input::WrongInput;
use crate::steps::{Run, Step};

/// Gives each row a `split`, by seed and as near to the shares as whole groups allow.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Split {
    rows: Vec<Json>,
    /// The weight of each split. With none, the rows stay as they are.
    shares: Table<f64>,
    /// Fields. Rows that agree on any of them stay together.
    together: Vec<String>,
    /// A field that holds a list. Rows that share an item of it stay together too.
    sharing: Option<String>,
    seed: Json,
}

impl Step for Split {
    const NAME: &str = "split";
    type Output = Vec<Json>;

    fn shape(call: &mut Call) -> Shape {
        call.names_fields_of("rows", &["together"]);
        Shape::list(call.row("rows").merged(&Shape::table([("split", Shape::text())])))
    }

    async fn run(self, _: Arc<Run>) -> Result<Vec<Json>> {
        self.split()
    }
}

impl Split {
    fn split(mut self) -> Result<Vec<Json>> {
        fields::check(&self.rows, "together", &self.together)?;
        if let Some((name, _)) = self.shares.iter().find(|(_, share)| **share <= 0.0) {
            return Err(WrongInput::new(
                "shares",
                format!("the split `{name}` has no share"),
                "give each a number above 0",
            )
            .into());
        }
        let mut joined = petgraph::unionfind::UnionFind::new(self.rows.len());
        for name in self.together.iter().filter(|_| !self.shares.is_empty()) {
            let alike = groups(0..self.rows.len(), std::slice::from_ref(name), |index| &self.rows[*index])?;
            for (_, indexes) in alike.iter().filter(|(values, _)| !values[0].is_null()) {
                indexes.iter().for_each(|it| _ = joined.union(indexes[0], *it));
            }
        }
        let mut firsts = HashMap::new();
        for (index, row) in self.rows.iter().enumerate() {
            for item in self.sharing.iter().filter_map(|name| row[name].as_array()).flatten() {
                joined.union(*firsts.entry(plain(item)).or_insert(index), index);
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

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::steps::tables::given;

    fn split(shares: Json, together: &[&str]) -> Result<Vec<String>> {
        // Rows 0 and 1 share a lineage, and rows 1 and 2 a file.
        let row = |id: usize| json!({ "id": id, "lineage": id.max(1), "file": (id == 1 || id == 2).then_some("a.rs") });
        let rows: Vec<Json> = (0..10).map(row).collect();
        let rows =
            given::<Split>(json!({ "rows": rows, "shares": shares, "together": together, "seed": 1 })).split()?;
        Ok(rows.iter().map(|row| plain(&row["split"])).collect())
    }

    #[test]
    fn splits_have_their_shares_and_keep_chains_of_related_rows_together() {
        let splits = split(json!({ "dev": 1, "test": 4 }), &["lineage", "file"]).unwrap();
        assert_eq!(splits.iter().filter(|name| *name == "dev").count(), 2);
        assert_eq!(splits[..3], ["test", "test", "test"]);
        assert_eq!(split(json!({}), &["lineage"]).unwrap(), ["null"; 10]);
    }

    #[test]
    fn an_empty_share_or_a_misspelt_field_is_a_mistake() {
        assert!(split(json!({ "dev": 0 }), &[]).unwrap_err().to_string().contains("`dev` has no share"));
        assert!(split(json!({}), &["linage"]).unwrap_err().to_string().contains("did you mean `lineage`?"));
    }

    #[test]
    fn a_whole_stays_with_its_parts() {
        let rows =
            json!([{ "id": 1, "of": ["a"] }, { "id": 2, "of": ["b"] }, { "id": 3, "of": ["a", "b"] }, { "id": 4 }]);
        let inputs = json!({ "rows": rows, "shares": { "x": 1, "y": 1 }, "together": [], "sharing": "of", "seed": 1 });
        let rows = crate::steps::tables::given::<Split>(inputs).split().unwrap();
        assert_eq!(Vec::from_iter(rows.iter().map(|row| row["split"] == rows[0]["split"])), [true, true, true, false]);
    }
}
