use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::pinning::pinned;
use crate::fault::bad_input;
use crate::formats::history;
use crate::plan::fields::{Call, Shape};
use crate::source::Json;
use crate::steps::{Run, Step, in_background};
use crate::template;

/// A commit with a larger patch is left out.
const LARGEST_COMMIT: usize = 1 << 20;

/// Lists a git repository's commits by their first line, newest first, each with its `id`, `message` and `patch`.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct History {
    /// A folder.
    repository: PathBuf,
    /// A regex that the first line must match.
    matching: String,
    /// One that it must not.
    unless: Option<String>,
    /// The most commits to give.
    limit: usize,
}

impl Step for History {
    const NAME: &str = "history";
    const PATHS: Option<&str> = Some("repository");
    type Output = Vec<Json>;

    fn shape(_: &mut Call) -> Shape {
        Shape::list(Shape::table(["id", "message", "patch"].map(|name| (name, Shape::text()))))
    }

    async fn run(self, run: Arc<Run>) -> Result<Vec<Json>> {
        let regex = |pattern: &String| {
            template::regex(pattern)
                .map_err(|error| bad_input(format!("broken regex: {error}"), "escape signs with `\\`"))
        };
        let (matching, unless) = (regex(&self.matching)?, self.unless.as_ref().map(regex).transpose()?);
        let is_wanted =
            move |title: &str| matching.is_match(title) && !unless.as_ref().is_some_and(|it| it.is_match(title));
        let sources = [self.repository.clone()];
        pinned(&run, "history", &sources, in_background(move || wanted(&self.repository, is_wanted, self.limit)).await?)
    }
}

fn wanted(repository: &Path, is_wanted: impl Fn(&str) -> bool, limit: usize) -> Result<Vec<Json>> {
    let commits = history::commits(repository)?.into_iter();
    let mut rows = Vec::new();
    for commit in commits.filter(|it| is_wanted(it.message.lines().next().unwrap_or_default())).take(limit) {
        let patch = Some(commit.patch(repository)?).filter(|it| it.len() <= LARGEST_COMMIT);
        rows.extend(patch.map(|patch| json!({ "id": commit.id, "message": commit.message, "patch": patch })));
    }
    Ok(rows)
}
