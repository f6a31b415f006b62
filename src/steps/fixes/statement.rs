use std::sync::Arc;

use anyhow::Result;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::steps::handles::{BenchHandle, ListsHandle};
use crate::steps::{Run, Step};
use crate::task::contract::Contract;
use crate::task::statement::{Account, Detail};

/// Runs the tests that expose a case's bug, and tells from one of them what a bug report would.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Statement {
    /// The result of `bench`, for a case of a benchmark.
    bench: BenchHandle,
    /// The result of `sift`.
    lists: ListsHandle,
    detail: Detail,
}

impl Step for Statement {
    const NAME: &str = "statement";
    type Output = Account;

    async fn run(self, run: Arc<Run>) -> Result<Account> {
        let lists: Contract = run.store().get_json(&self.lists.id)?;
        run.bench(&self.bench)?.account(run.workshop(), &run.catalog().library, &lists, self.detail).await
    }
}
