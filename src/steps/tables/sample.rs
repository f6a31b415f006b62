use std::sync::Arc;

use anyhow::Result;
use schemars::JsonSchema;
use serde::Deserialize;

use super::fields;
use crate::hash;
use crate::plan::fields::{Call, Shape};
use crate::report::groups;
use crate::source::Json;
use crate::steps::{Run, Step};

/// Puts rows in a seeded order, in which every start holds each stratum in proportion to its size.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Sample {
    rows: Vec<Json>,
    /// The fields that make a stratum.
    #[serde(default)]
    by: Vec<String>,
    /// How many to give. By default all.
    count: Option<usize>,
    seed: Json,
}

impl Step for Sample {
    const NAME: &str = "sample";
    type Output = Vec<Json>;

    fn shape(call: &mut Call) -> Shape {
        call.names_fields_of("rows", &["by"]);
        Shape::list(call.row("rows"))
    }

    async fn run(self, _: Arc<Run>) -> Result<Vec<Json>> {
        self.sample()
    }
}

impl Sample {
    fn sample(self) -> Result<Vec<Json>> {
        fields::check(&self.rows, "by", &self.by)?;
        let mut placed: Vec<(f64, &Json)> = Vec::new();
        for (stratum, mut rows) in groups(self.rows.iter(), &self.by, |row| *row)? {
            hash::shuffle(&mut rows, &self.seed, |row| *row);
            // A seeded offset gives a row of a small stratum the same chance as any other.
            let offset = f64::from(u16::from_str_radix(&hash::of(&(&self.seed, stratum))[..4], 16)?) / 65536.0;
            placed
                .extend(rows.iter().enumerate().map(|(rank, row)| ((rank as f64 + offset) / rows.len() as f64, *row)));
        }
        placed.sort_by(|a, b| a.0.total_cmp(&b.0));
        Ok(placed.into_iter().take(self.count.unwrap_or(usize::MAX)).map(|(_, row)| row.clone()).collect())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::steps::tables::given;

    fn sample(by: &str, count: usize, seed: usize) -> Result<Vec<Json>> {
        let rows: Vec<Json> =
            (0..40).map(|id| json!({ "id": id, "kind": if id < 30 { "common" } else { "rare" } })).collect();
        given::<Sample>(json!({ "rows": rows, "by": [by], "count": count, "seed": seed })).sample()
    }

    #[test]
    fn a_sample_holds_each_stratum_in_proportion_and_starts_every_larger_one() {
        for seed in 0..10 {
            let small = sample("kind", 8, seed).unwrap();
            assert_eq!(small.iter().filter(|row| row["kind"] == "rare").count(), 2);
            assert_eq!(small, sample("kind", 20, seed).unwrap()[..8]);
        }
        assert_ne!(sample("kind", 8, 1).unwrap(), sample("kind", 8, 2).unwrap());
        assert_eq!(sample("kind", 99, 1).unwrap().len(), 40);
    }

    #[test]
    fn a_misspelt_stratum_is_a_mistake() {
        assert_eq!(
            sample("kinds", 8, 1).unwrap_err().to_string(),
            "no row has a `kinds`\n  help: did you mean `kind`?"
        );
    }
}
