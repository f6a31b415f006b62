use std::sync::Arc;

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::source::Table;
use crate::steps::handles::BenchHandle;
use crate::steps::{Run, Step};
use crate::store::patch;
use crate::task::strengthen::Addition;
use crate::toolchain::test_files::Names;

/// Adds new test files to a task's test patch, its lists and its command.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Strengthen {
    /// The result of `bench`.
    bench: BenchHandle,
    /// The text of each, by path.
    files: Table<String>,
    /// The names of their tests, as the task's command or its toolchain knows them.
    fail_to_pass: Vec<String>,
    pass_to_pass: Vec<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Strengthened {
    stored: String,
}

impl Step for Strengthen {
    const NAME: &str = "strengthen";
    type Output = Strengthened;

    async fn run(self, run: Arc<Run>) -> Result<Strengthened> {
        let (bench, store) = (run.bench(&self.bench)?, run.store());
        let start = &bench.trees.start;
        let tested = start.with_files(store, self.files.into_iter().map(|(path, text)| (path, text.into_bytes())))?;
        let addition = Addition {
            patch: String::from_utf8(patch::between(store, start, &tested)?)?,
            files: bench.known_toolchain()?.test_files(store, start, &tested, &Names::default())?,
            fail_to_pass: self.fail_to_pass,
            pass_to_pass: self.pass_to_pass,
        };
        Ok(Strengthened { stored: store.put_json(&bench.strengthened(&run.catalog().library, addition)?)? })
    }
}
