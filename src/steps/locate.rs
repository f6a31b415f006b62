//! The primitives that find a bug in a tree which an agent edited, from the edit alone.

use std::sync::Arc;

use anyhow::{Context, Result};
use indexmap::IndexSet;
use schemars::JsonSchema;
use serde::Deserialize;

use super::inject::Bug;
use super::sites::Site;
use super::{Handle, Named, Run, Step, in_background};
use crate::store::Tree;
use crate::syntax::mark::Mark;
use crate::syntax::rewrite::Splice;
use crate::syntax::{File, edits};
use crate::toolchain::suite::{Bucket, Suite};

/// One run of changed lines that is more than layout and comments.
struct Hunk {
    path: String,
    files: [Arc<File>; 2],
    /// All the edits of its file, with its own first.
    edits: Vec<Splice>,
    /// The ids of the functions that it changes or, if it lies between functions, of all in its file.
    functions: Vec<usize>,
    in_function: bool,
}

fn hunks(run: &Run, suite: &Suite, from: &Tree, to: &Tree) -> Result<Vec<Hunk>> {
    let mut hunks = Vec::new();
    for path in to.differences(from) {
        let source = |tree| suite.environment.source(run.store(), tree, &path);
        let (Some(before), Some(after)) = (source(from)?, source(to)?) else { continue };
        let all = edits::between(&before, &after);
        for (index, edit) in all.iter().enumerate().filter(|(_, it)| before.is_changed_by(it)) {
            let touched = before.functions_touching(&(edit.start..edit.end));
            // After an earlier edit, only names still agree with the clean tree.
            let is_touched = |it: &crate::syntax::Function| {
                touched.iter().any(|now| {
                    (&now.owner, &now.name) == (&it.owner, &it.name)
                        && (now == it || from.id != suite.environment.tree.id)
                })
            };
            let functions = suite.functions_in(&path).filter(|(_, it)| touched.is_empty() || is_touched(it));
            let (functions, mut edits) = (functions.map(|(id, _)| id).collect(), all.clone());
            edits[..=index].rotate_right(1);
            let files = [before.clone(), after.clone()];
            hunks.push(Hunk { path: path.clone(), files, edits, functions, in_function: !touched.is_empty() });
        }
    }
    Ok(hunks)
}

fn reaching(suite: &Suite, first: Vec<String>, hunks: &[Hunk]) -> Vec<String> {
    let more = hunks.iter().flat_map(|it| &it.functions).flat_map(|id| suite.reaching(*id));
    first.into_iter().chain(more).collect::<IndexSet<_>>().into_iter().collect()
}

/// Finds the bug in an edit of the clean tree: the change in the site's function, or else the first in a function that
/// tests reach. If there is no change, no test is `eligible`.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Locate {
    /// The result of `baseline`.
    suite: Handle,
    tree: String,
    /// An item of the result of `sites`.
    site: Site,
    /// An entry of the result of `load`.
    bug_type: Named,
    /// Only a test whose context is in this bucket is `eligible`.
    bucket: Option<Bucket>,
}

impl Step for Locate {
    const NAME: &str = "locate";
    const VERSION: Option<u32> = Some(1);
    type Output = Bug;

    async fn depends_on(&self, run: &Run) -> Result<String> {
        run.language_digest(&self.suite)
    }

    async fn run(self, run: Arc<Run>) -> Result<Bug> {
        let (suite, extent) = (run.suite(&self.suite)?, run.catalog().bug_type(&self.bug_type.name)?.file.extent);
        in_background(move || {
            let hunks = hunks(&run, &suite, &suite.environment.tree, &run.tree(&self.tree)?)?;
            let rank = |it: &&Hunk| {
                (
                    !it.in_function,
                    !it.functions.contains(&self.site.function),
                    !it.functions.iter().any(|id| suite.is_reached(*id)),
                )
            };
            let (path, file, mark, eligible) = match hunks.iter().filter(|it| it.files[1].is_usable()).min_by_key(rank)
            {
                Some(Hunk { path, files: [clean, buggy], edits, functions, .. }) => {
                    let tests: IndexSet<String> =
                        functions.iter().flat_map(|id| suite.reaching_in(*id, self.bucket)).collect();
                    (path, buggy.clone(), Mark::of_edits(clean, buggy, edits), Vec::from_iter(tests))
                }
                None => {
                    let clean = suite.environment.source(run.store(), &suite.environment.tree, &self.site.path)?;
                    let start = suite.functions[self.site.function].function.start;
                    let mark = Mark { span: start..start + 1, clean: None, needs: Vec::new() };
                    (&self.site.path, clean.context("the site is not in a source file")?, mark, Vec::new())
                }
            };
            let (location, lines) = Bug::locate(&file, path, &mark, extent);
            let reaching = reaching(&suite, eligible.clone(), &hunks);
            Ok(Bug { tree: self.tree, location, lines, reaching, eligible, extent, mark })
        })
        .await
    }
}

/// Gives a bug as it is after an edit around it. Tests that reach the edit are watched from then on.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Follow {
    /// The result of `baseline`.
    suite: Handle,
    /// Before the edit.
    bug: Bug,
    /// After it.
    tree: String,
}

impl Step for Follow {
    const NAME: &str = "follow";
    const VERSION: Option<u32> = Some(1);
    type Output = Bug;

    async fn depends_on(&self, run: &Run) -> Result<String> {
        run.language_digest(&self.suite)
    }

    async fn run(self, run: Arc<Run>) -> Result<Bug> {
        let suite = run.suite(&self.suite)?;
        in_background(move || {
            let (from, to, mut bug) = (run.tree(&self.bug.tree)?, run.tree(&self.tree)?, self.bug);
            let source = |tree| suite.environment.source(run.store(), tree, &bug.location.path);
            if let (Some(before), Some(after)) = (source(&from)?, source(&to)?) {
                bug.mark = bug.mark.followed(&before, &after);
                (bug.location, bug.lines) = Bug::locate(&after, &bug.location.path, &bug.mark, bug.extent);
            }
            let reaching = reaching(&suite, bug.reaching, &hunks(&run, &suite, &from, &to)?);
            Ok(Bug { tree: self.tree, reaching, ..bug })
        })
        .await
    }
}
