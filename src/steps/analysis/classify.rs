use std::sync::Arc;

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::analysis::finding::Finding;
use crate::steps::handles::Named;
use crate::steps::{Run, Step};

/// Adds the field `bug_types` to each finding of an analyzer. It lists those of the given bug types that name the
/// finding's rule id.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Classify {
    findings: Vec<Finding>,
    /// Entries of the result of `load`.
    bug_types: Vec<Named>,
    /// The one that made them. Without it, the ids that a type gives for any analyzer count.
    analyzer: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Classified {
    #[serde(flatten)]
    finding: Finding,
    bug_types: Vec<String>,
}

impl Step for Classify {
    const NAME: &str = "classify";
    type Output = Vec<Classified>;

    async fn run(self, run: Arc<Run>) -> Result<Vec<Classified>> {
        let analyzer = self.analyzer.as_ref().map(|it| run.catalog().analyzer(it)).transpose()?;
        let mut rules = Vec::new();
        for Named { name } in &self.bug_types {
            let bug_type = run.catalog().bug_type(name)?;
            let named =
                bug_type.file.analyzers.iter().filter(|(it, _)| self.analyzer.as_ref().is_none_or(|ours| ours == *it));
            let ids = named.map(|(_, ids)| ids).chain(analyzer.as_ref().and_then(|it| it.file.rules.get(name)));
            rules.push((name, ids.flatten().cloned().collect::<Vec<_>>()));
        }
        let classified = |finding: Finding| {
            let fitting = rules.iter().filter(|(_, ids)| ids.iter().any(|it| finding.is_of(it)));
            Classified { bug_types: fitting.map(|(name, _)| (*name).clone()).collect(), finding }
        };
        Ok(self.findings.into_iter().map(classified).collect())
    }
}
