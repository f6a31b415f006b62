use std::sync::Arc;

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::source::Json;
use crate::steps::handles::BenchHandle;
use crate::steps::projects::test::keep_log;
use crate::steps::{Run, Step};
use crate::store::{LogId, TreeId};
use crate::task::added::Tried;
use crate::toolchain::test_files::TestFile;

const EXCERPT_CHARACTERS: usize = 6000;

/// Runs some test files on a tree, in a new workspace of a task.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TryTests {
    /// The result of `bench`.
    bench: BenchHandle,
    tree: TreeId,
    /// From the result of `added_tests`.
    #[schemars(length(min = 1))]
    files: Vec<TestFile>,
    /// Any value. A new one runs the tests again instead of recalling their result.
    #[serde(default, rename = "round")]
    _round: Json,
}

#[derive(Serialize, JsonSchema)]
pub struct Logged {
    #[serde(flatten)]
    tried: Tried,
    /// The id of the output.
    log: LogId,
    /// Its last 6,000 characters.
    excerpt: String,
}

impl Step for TryTests {
    const NAME: &str = "try_tests";
    const VERSION: Option<u32> = Some(2);
    const RETRIED: bool = true;
    type Output = Logged;

    async fn depends_on(&self, run: &Run) -> Result<String> {
        Ok(run.bench(&self.bench)?.data_digest())
    }

    async fn run(self, run: Arc<Run>) -> Result<Logged> {
        let (tried, log) =
            run.bench(&self.bench)?.try_tests(run.workshop(), &run.tree(&self.tree)?, &self.files).await?;
        let start = log.char_indices().nth_back(EXCERPT_CHARACTERS - 1).map_or(0, |(at, _)| at);
        Ok(Logged { tried, log: keep_log(&run, &log)?, excerpt: log[start..].to_owned() })
    }
}
