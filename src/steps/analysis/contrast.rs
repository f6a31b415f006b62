use std::sync::Arc;

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::analysis::finding::{self, Finding, Region};
use crate::steps::{Run, Step};

/// Compares the findings of two scans at some places. A finding is at a place if any step of its path is. Suppressed
/// ones do not count.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Contrast {
    with: Vec<Finding>,
    without: Vec<Finding>,
    at: Vec<Region>,
}

#[derive(Serialize, JsonSchema)]
pub struct Contrasted {
    /// Those of `with` that are at the places.
    present: Vec<Finding>,
    /// Those of them that `without` lacks.
    new: Vec<Finding>,
    /// Those of `without` that are at the places.
    remaining: Vec<Finding>,
}

impl Step for Contrast {
    const NAME: &str = "contrast";
    type Output = Contrasted;

    async fn run(mut self, _: Arc<Run>) -> Result<Contrasted> {
        [&mut self.with, &mut self.without].into_iter().for_each(|all| all.retain(|it| !it.suppressed));
        let there = |all: Vec<&Finding>| all.into_iter().filter(|it| it.touches(&self.at)).cloned().collect();
        Ok(Contrasted {
            present: there(self.with.iter().collect()),
            new: there(finding::added(&self.without, &self.with)),
            remaining: there(self.without.iter().collect()),
        })
    }
}
