use std::sync::Arc;

use anyhow::Result;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::hash;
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

    async fn run(self, _: Arc<Run>) -> Result<Vec<Json>> {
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
