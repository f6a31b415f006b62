use std::sync::Arc;

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::analysis::finding::{self, Finding, Region};
use crate::steps::{Run, Step};

/// Compares the findings of two scans at some places in the code, and says which are new. A finding is at a place if
/// any step of its path is there. Suppressed findings do not count.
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

    async fn run(self, _: Arc<Run>) -> Result<Contrasted> {
        Ok(self.contrast())
    }
}

impl Contrast {
    fn contrast(mut self) -> Contrasted {
        self.with.retain(|finding| !finding.suppressed);
        self.without.retain(|finding| !finding.suppressed);
        let there = |all: Vec<&Finding>| all.into_iter().filter(|it| it.touches(&self.at)).cloned().collect();
        Contrasted {
            present: there(self.with.iter().collect()),
            new: there(finding::added(&self.without, &self.with)),
            remaining: there(self.without.iter().collect()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::analysis::finding::Position;

    fn finding(rule: &str, function: &str, line: usize) -> Finding {
        let at =
            Position { path: "a.c".into(), line: Some(line), function: Some(function.into()), ..Position::default() };
        let (id, rule) = (rule.to_owned(), rule.to_owned());
        Finding { id, rule, message: String::new(), level: String::new(), suppressed: false, at, steps: Vec::new() }
    }

    #[test]
    fn a_finding_is_new_only_if_it_is_at_the_place_and_has_not_just_moved() {
        let with = vec![
            finding("moved", "f", 5),
            finding("added", "f", 6),
            finding("elsewhere", "g", 20),
            Finding { steps: vec![finding("", "f", 7).at], ..finding("passing-through", "g", 21) },
            Finding { suppressed: true, ..finding("suppressed", "f", 8) },
        ];
        let without = vec![finding("moved", "f", 3), finding("gone", "f", 4)];
        let at = vec![Region { path: "a.c".into(), owner: String::new(), function: Some("f".into()) }];
        let found = Contrast { with, without, at }.contrast();
        let rules = |findings: Vec<Finding>| Vec::from_iter(findings.into_iter().map(|finding| finding.rule));
        assert_eq!(rules(found.present), ["moved", "added", "passing-through"]);
        assert_eq!(rules(found.new), ["added", "passing-through"]);
        assert_eq!(rules(found.remaining), ["moved", "gone"]);
    }
}
