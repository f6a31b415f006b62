use std::collections::HashMap;
use std::sync::Arc;

use anyhow::Result;
use schemars::JsonSchema;
use serde::Deserialize;

use super::sites::Site;
use crate::steps::handles::SuiteHandle;
use crate::steps::{Run, Step, in_background};

/// Tells a suite which sites are about to be tried, so that `test` can screen many in one build. It changes no result,
/// and gives the number of sites.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Upcoming {
    /// The result of `baseline`.
    suite: SuiteHandle,
    /// The result of `sites`. Its bug types are expected to take turns.
    sites: Vec<Site>,
}

impl Step for Upcoming {
    const NAME: &str = "upcoming";
    type Output = usize;

    async fn run(self, run: Arc<Run>) -> Result<usize> {
        let (suite, count, mut turns) = (run.suite(&self.suite)?, self.sites.len(), HashMap::new());
        let mut edits = Vec::new();
        for site in self.sites.into_iter().filter(|site| site.tree.is_none() && !site.edits.is_empty()) {
            let turn: &mut usize = turns.entry(site.bug_type).or_default();
            *turn += 1;
            edits.push((*turn, (site.path, site.edits)));
        }
        edits.sort_by_key(|(turn, _)| *turn);
        in_background(move || suite.expect(run.store(), edits.into_iter().map(|(_, edit)| edit).collect())).await?;
        Ok(count)
    }
}
