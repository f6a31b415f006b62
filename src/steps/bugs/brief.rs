use std::sync::Arc;

use anyhow::{Context, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::sites::Site;
use crate::steps::handles::SuiteHandle;
use crate::steps::{Run, Step};
use crate::suite::Place;

/// Gives what an agent needs to know of a site: the quickest test that reaches it, and what else that test reaches.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct MakeBrief {
    /// The result of `baseline`.
    suite: SuiteHandle,
    /// An item of the result of `sites`.
    site: Site,
    /// The test's context must be in this bucket.
    bucket: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Brief {
    test: String,
    /// The project's own command for it.
    replay: Vec<String>,
    /// The functions that it reaches, in order.
    context: Vec<Place>,
    /// The site's function, and those of the nearby sites that are in the context.
    sites: Vec<Place>,
}

impl Step for MakeBrief {
    const NAME: &str = "brief";
    type Output = Brief;

    async fn run(self, run: Arc<Run>) -> Result<Brief> {
        let bucket = self.suite.buckets.named(self.bucket.as_deref())?;
        let suite = run.suite(&self.suite)?;
        let test =
            suite.reaching_in(self.site.function, bucket).into_iter().next().context("no test reaches the site")?;
        let (context, place) = (suite.context(&test)?, |id: &usize| suite.functions[*id].place());
        let sites = [&self.site.function].into_iter().chain(&self.site.nearby).filter(|id| context.contains(id));
        Ok(Brief {
            replay: suite.environment.test_command(std::slice::from_ref(&test), true)?,
            context: context.iter().map(place).collect(),
            sites: sites.map(place).collect(),
            test,
        })
    }
}
