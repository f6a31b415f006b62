use std::sync::Arc;

use anyhow::{Context, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::ranking::{Focus, capped};
use super::sites::Site;
use crate::steps::handles::{Named, SuiteHandle};
use crate::steps::{Run, Step};
use crate::suite::Place;
use crate::syntax::bug_type::Injector;

/// Gives what an agent needs to know to inject a bug at a site: the quickest test that reaches the site, and the other
/// functions that this test reaches.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct MakeBrief {
    /// The result of `baseline`.
    suite: SuiteHandle,
    /// An item of the result of `sites`.
    site: Site,
    /// The test's context must be in this bucket.
    bucket: Option<String>,
    /// An entry of the result of `load`, for `signal`.
    bug_type: Option<Named>,
    /// The most functions in the context. By default, and with 0, all.
    #[serde(default)]
    max_context: usize,
}

#[derive(Serialize, JsonSchema)]
pub struct Brief {
    test: String,
    /// The project's own command for it.
    replay: Vec<String>,
    /// The functions that it reaches, in order. If not all fit, those in and near the `sites`.
    context: Vec<Place>,
    /// How many did not fit.
    left_out: usize,
    /// The site's function, and those of the nearby sites that are in the context.
    sites: Vec<Place>,
    /// The failure that the gates want of the bug type in this language. None if any will do.
    signal: Option<WantedFailure>,
}

#[derive(Serialize, JsonSchema)]
struct WantedFailure {
    /// A regex, or none for any.
    kind: Option<String>,
    message: Option<String>,
    /// Whether it must be raised in the function that holds the bug.
    in_function: bool,
}

impl WantedFailure {
    fn of(injector: &Injector) -> Option<WantedFailure> {
        let kind = injector.signal_kind.as_ref().map(ToString::to_string);
        let message = injector.signal_message.as_ref().map(ToString::to_string);
        let in_function = injector.signal_in_function;
        (kind.is_some() || message.is_some() || in_function).then_some(WantedFailure { kind, message, in_function })
    }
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
        let positions = sites.clone().filter_map(|site| context.iter().position(|id| id == site));
        let focus = Focus { functions: positions.collect(), files: vec![&self.site.path] };
        let (kept, left_out) = capped(context.iter().map(place).collect(), &focus, self.max_context);
        let bug_type = self.bug_type.as_ref().map(|named| run.catalog().bug_type(&named.name)).transpose()?;
        let language = &suite.environment.toolchain.language.name;
        Ok(Brief {
            replay: suite.environment.test_command(std::slice::from_ref(&test), true)?,
            context: kept,
            left_out,
            sites: sites.map(place).collect(),
            signal: bug_type.and_then(|bug_type| WantedFailure::of(bug_type.languages.get(language)?)),
            test,
        })
    }
}
