use std::sync::Arc;

use anyhow::{Context, Result};
use indexmap::IndexSet;
use schemars::JsonSchema;
use serde::Deserialize;

use super::hunks::{Hunk, hunks, reaching};
use super::inject::Bug;
use super::load::rules_digest;
use super::sites::Site;
use crate::spec::bug_type::Extent;
use crate::steps::handles::{Named, SuiteHandle};
use crate::steps::{Run, Step, in_background};
use crate::store::TreeId;
use crate::suite::buckets::Bucket;
use crate::suite::{Suite, Traced};
use crate::syntax::mark::Mark;

/// Finds where the bug is in an edit of the clean tree, such as an agent's. That is the change in the site's function,
/// or else the first change in a function that tests reach. If nothing changed, no test is `eligible` as a witness.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Locate {
    /// The result of `baseline`.
    suite: SuiteHandle,
    tree: TreeId,
    /// An item of the result of `sites`.
    site: Site,
    /// An entry of the result of `load`.
    bug_type: Named,
    /// Only a test whose context is in this bucket is `eligible`.
    bucket: Option<String>,
}

impl Step for Locate {
    const NAME: &str = "locate";
    const VERSION: Option<u32> = Some(1);
    type Output = Bug;

    async fn depends_on(&self, run: &Run) -> Result<String> {
        rules_digest(run, &self.suite.environment(), [&self.bug_type])
    }

    async fn run(self, run: Arc<Run>) -> Result<Bug> {
        let bucket = self.suite.buckets.named(self.bucket.as_deref())?;
        let (suite, extent) = (run.suite(&self.suite)?, run.catalog().bug_type(&self.bug_type.name)?.file.extent);
        in_background(move || {
            let bug = bug_in(&run, &suite, &self.tree, &self.site, extent, bucket)?;
            Ok(if self.site.fix.is_some() { bug.with_any_witness() } else { bug })
        })
        .await
    }
}

pub(super) fn bug_in(
    run: &Run,
    suite: &Suite,
    tree: &TreeId,
    site: &Site,
    extent: Extent,
    bucket: Option<Bucket>,
) -> Result<Bug> {
    let hunks = hunks(run, suite, &suite.environment.tree, &run.tree(tree)?)?;
    let rank = |it: &&Hunk| {
        (!it.in_function, !it.functions.contains(&site.function), !it.functions.iter().any(|id| suite.is_reached(*id)))
    };
    let (path, file, mark, eligible) = match hunks.iter().filter(|it| it.files[1].is_usable()).min_by_key(rank) {
        Some(Hunk { path, files: [clean, buggy], edits, functions, .. }) => {
            let tests: IndexSet<String> = functions.iter().flat_map(|id| suite.reaching_in(*id, bucket)).collect();
            (path, buggy.clone(), Mark::of_edits(clean, buggy, edits), Vec::from_iter(tests))
        }
        None => {
            let Traced { path, function } = &suite.functions[site.function];
            let (clean, start) =
                (suite.environment.source(run.store(), &suite.environment.tree, path)?, function.start);
            let mark = Mark { span: start..start + 1, clean: None, needs: Vec::new() };
            (path, clean.context("the site is not in a source file")?, mark, Vec::new())
        }
    };
    let (location, lines) = Bug::locate(&file, path, &mark, extent);
    let mut reaching = reaching(suite, eligible.clone(), &hunks);
    // No probe shows which tests read a table or a constant in a file of their own.
    if site.fix.is_some() && hunks.iter().any(|hunk| hunk.functions.is_empty()) {
        reaching = suite.measurement.tests.iter().map(|test| test.name.clone()).collect();
    }
    Ok(Bug { tree: tree.clone(), location, lines, reaching, eligible, extent, mark })
}
