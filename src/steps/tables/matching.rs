use std::sync::Arc;

use anyhow::{Context, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::fields;
use crate::hash;
use crate::plan::fields::{Call, Shape};
use crate::report::field;
use crate::source::Json;
use crate::steps::{Run, Step};

/// Gives each row of `left` in turn the nearest unused row of `right`. It stops at `count` matches.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Match {
    left: Vec<Json>,
    right: Vec<Json>,
    /// The fields on which two rows must agree.
    #[serde(default)]
    same: Vec<String>,
    /// The field of a positive number. Rows are nearer as the ratio of their numbers is nearer to 1.
    near: String,
    /// The largest ratio allowed.
    #[schemars(range(min = 1))]
    within: f64,
    /// The most matches to make.
    count: usize,
    /// Breaks ties.
    seed: Json,
}

#[derive(Serialize, JsonSchema)]
pub struct Pair {
    left: Json,
    /// None if no row was near enough.
    right: Option<Json>,
    matched: bool,
}

impl Step for Match {
    const NAME: &str = "match";
    type Output = Vec<Pair>;

    fn shape(call: &mut Call) -> Shape {
        call.names_fields_of("left", &["same", "near"]);
        Shape::list(call.result().item().with("left", call.row("left")).with("right", call.row("right").or_none()))
    }

    async fn run(self, _: Arc<Run>) -> Result<Vec<Pair>> {
        self.pairs()
    }
}

impl Match {
    fn pairs(mut self) -> Result<Vec<Pair>> {
        for rows in [&self.left, &self.right] {
            fields::check(rows, "same", &self.same)?;
            fields::check(rows, "near", std::slice::from_ref(&self.near))?;
        }
        hash::shuffle(&mut self.right, &self.seed, Json::to_string);
        let measure = |row: &Json| {
            let key: Vec<Json> = self.same.iter().map(|name| field(row, name).cloned()).collect::<Result<_>>()?;
            let size = field(row, &self.near)?.as_f64().filter(|it| *it > 0.0);
            anyhow::Ok((key, size.with_context(|| format!("`{}` is not a positive number in a row", self.near))?))
        };
        let mut unused: Vec<_> = self.right.iter().map(|row| Ok((measure(row)?, row))).collect::<Result<_>>()?;
        let (mut pairs, offered) = (Vec::new(), unused.len());
        for left in &self.left {
            if offered - unused.len() == self.count {
                break;
            }
            let (key, size) = measure(left)?;
            let fitting = unused.iter().enumerate().filter(|(_, ((other, _), _))| *other == key);
            let ratios = fitting.map(|(index, ((_, other), _))| (index, size.max(*other) / size.min(*other)));
            let nearest = ratios.filter(|(_, ratio)| *ratio <= self.within).min_by(|a, b| a.1.total_cmp(&b.1));
            let right = nearest.map(|(index, _)| unused.remove(index).1.clone());
            pairs.push(Pair { left: left.clone(), matched: right.is_some(), right });
        }
        Ok(pairs)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::steps::tables::given;

    /// The size of the row that each of the left ones gets.
    fn partners(near: &str, count: usize) -> Result<Json> {
        let rows =
            |rows: &[(&str, u32)]| Json::from_iter(rows.iter().map(|(of, size)| json!({ "of": of, "size": size })));
        let left = rows(&[("a", 10), ("a", 10), ("a", 10), ("b", 10)]);
        let right = rows(&[("a", 6), ("a", 14), ("a", 21), ("b", 20), ("c", 10)]);
        let inputs = json!({ "left": left, "right": right, "same": ["of"], "near": near, "within": 2, "count": count, "seed": 1 });
        let pairs = given::<Match>(inputs).pairs()?;
        Ok(pairs.into_iter().map(|pair| pair.right.unwrap_or_default()["size"].clone()).collect())
    }

    #[test]
    fn each_row_gets_the_nearest_by_ratio_that_is_unused_and_within_bounds() {
        assert_eq!(partners("size", 9).unwrap(), json!([14, 6, null, 20]));
        assert_eq!(partners("size", 1).unwrap(), json!([14]));
        assert!(partners("sise", 9).unwrap_err().to_string().contains("did you mean `size`?"));
    }
}
