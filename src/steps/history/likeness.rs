use std::collections::HashMap;
use std::sync::Arc;

use anyhow::Result;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::formats::diff;
use crate::steps::{Run, Step};
use crate::syntax::edits::squeezed;

/// Says how alike two patches are, from 0 to 1. That is the share of their changed lines that both have, ignoring white
/// space.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Likeness {
    patches: [String; 2],
}

impl Step for Likeness {
    const NAME: &str = "likeness";
    type Output = f64;

    async fn run(self, _: Arc<Run>) -> Result<f64> {
        self.measure()
    }
}

impl Likeness {
    fn measure(&self) -> Result<f64> {
        let mut counts: HashMap<(char, String), [usize; 2]> = HashMap::new();
        for (side, patch) in self.patches.iter().enumerate() {
            for (sign, line) in diff::parse(patch)?.into_iter().flat_map(|file| file.hunks).flatten() {
                if sign != ' ' && !line.trim().is_empty() {
                    counts.entry((sign, squeezed(&line))).or_default()[side] += 1;
                }
            }
        }
        let shared: usize = counts.values().map(|[first, second]| 2 * first.min(second)).sum();
        let all: usize = counts.values().flatten().sum();
        Ok((shared as f64 / all.max(1) as f64 * 1000.0).round() / 1000.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_counts_if_both_patches_add_or_delete_it() {
        let patches =
            ["-a < b\n+a <= b\n", "-  a<b\n+a > b\n"].map(|lines| format!("--- a/f\n+++ b/f\n@@ -1 +1 @@\n{lines}"));
        assert_eq!(Likeness { patches }.measure().unwrap(), 0.5);
    }
}
