//! The primitives that add tests to tasks for good.

use std::sync::Arc;

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::tasks::Stored;
use super::{Handle, Run, Step, in_background};
use crate::fault::bad_input;
use crate::spec::Table;
use crate::store::{patch, scratch, tree};
use crate::task::strengthen::{self, Addition};
use crate::toolchain::test_files::Names;

/// Adds new test files to a task's test patch, its lists and its command.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Strengthen {
    /// The result of `bench`.
    bench: Handle,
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

/// Writes tasks into a folder of the run, each in the format that it came in, and gives that folder.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TaskSet {
    /// Results of `strengthen`, or items of the result of `tasks`.
    tasks: Vec<Stored>,
    /// Relative to the run folder. What it held is removed.
    folder: String,
}

impl Step for TaskSet {
    const NAME: &str = "task_set";
    type Output = String;

    async fn run(self, run: Arc<Run>) -> Result<String> {
        in_background(move || {
            tree::check_path(&self.folder)?;
            let folder = run.folder.dir.canonicalize()?.join(&self.folder);
            let tasks: Vec<_> = self.tasks.iter().map(|it| it.load(&run)).collect::<Result<_>>()?;
            if tasks.iter().filter_map(|it| it.environment.folder.as_ref()).any(|it| it.starts_with(&folder)) {
                return Err(bad_input("the run folder holds one of the sources", "pass another folder with --out"));
            }
            run.folder.change(&self.folder, |_| {
                scratch::remove_all(&folder)?;
                std::fs::create_dir_all(&folder)?;
                strengthen::write_as_given(&tasks, &folder)
            })?;
            Ok(self.folder)
        })
        .await
    }
}
