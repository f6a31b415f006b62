use std::sync::Arc;

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::load::rules_digest;
use super::locate::bug_in;
use super::sites::Site;
use crate::record::case::Location;
use crate::spec::bug_type::Extent;
use crate::steps::handles::{Named, SuiteHandle};
use crate::steps::{Run, Step, in_background};
use crate::store::TreeId;
use crate::syntax::mark::Mark;
use crate::syntax::{File, rewrite};

/// Makes the bug of a site, by applying the site's edits to the clean tree. If the site has a tree of its own, as a
/// past fix does, that tree is used.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Inject {
    /// The result of `baseline`.
    suite: SuiteHandle,
    /// An item of the result of `sites`.
    site: Site,
    /// An entry of the result of `load`.
    bug_type: Named,
    /// Only a test whose context is in this bucket is `eligible`.
    bucket: Option<String>,
}

/// A tree with a bug in it.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Bug {
    pub tree: TreeId,
    pub location: Location,
    /// The first and last lines of the function or type at the location.
    pub lines: [usize; 2],
    /// The tests that reach the site, quickest first; then those that reach code which a transform rewrote.
    pub reaching: Vec<String>,
    /// The tests that reach the site and may be its witness, quickest first.
    pub eligible: Vec<String>,
    pub extent: Extent,
    pub mark: Mark,
}

impl Bug {
    /// For a bug in several places, of which a test need reach only one.
    pub fn with_any_witness(self) -> Bug {
        Bug { eligible: self.reaching.clone(), ..self }
    }

    pub fn locate(file: &File, path: &str, mark: &Mark, extent: Extent) -> (Location, [usize; 2]) {
        let (holder, line) = mark.locate(file, extent);
        (
            Location { path: path.to_owned(), line, function: holder.name, owner: holder.owner },
            [holder.line, holder.last_line],
        )
    }
}

impl Step for Inject {
    const NAME: &str = "inject";
    const VERSION: Option<u32> = Some(4);
    type Output = Bug;

    async fn depends_on(&self, run: &Run) -> Result<String> {
        rules_digest(run, &self.suite.environment(), [&self.bug_type])
    }

    async fn run(self, run: Arc<Run>) -> Result<Bug> {
        let bucket = self.suite.buckets.named(self.bucket.as_deref())?;
        let (suite, site) = (run.suite(&self.suite)?, self.site);
        let extent = run.catalog().bug_type(&self.bug_type.name)?.file.extent;
        in_background(move || {
            if let Some(tree) = &site.tree {
                return Ok(bug_in(&run, &suite, tree, &site, extent, bucket)?.with_any_witness());
            }
            let (clean_tree, language) = (&suite.environment.tree, &suite.environment.toolchain.language);
            let clean = language.parse(&clean_tree.read(run.store(), &site.path)?)?;
            let bytes = clean.encode(rewrite::apply(&clean, &site.edits, &[])?.text)?;
            let buggy = language.parse(&bytes)?;
            let mark = Mark::of_edits(&clean, &buggy, &site.edits);
            let (location, lines) = Bug::locate(&buggy, &site.path, &mark, extent);
            let tree = clean_tree.with_files(run.store(), [(site.path, bytes)])?.id;
            let (reaching, eligible) = (suite.reaching(site.function), suite.reaching_in(site.function, bucket));
            Ok(Bug { tree, location, lines, reaching, eligible, extent, mark })
        })
        .await
    }
}
