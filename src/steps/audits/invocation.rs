use std::sync::Arc;

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::steps::{Run, Step};

/// Gives what a command needs to find this run's files, and to run where it does.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Invocation {}

#[derive(Serialize, JsonSchema)]
pub struct Invoked {
    /// The run folder, as it was given.
    folder: String,
    /// Those for the sandbox, the image and the libraries.
    flags: Vec<String>,
}

impl Step for Invocation {
    const NAME: &str = "invocation";
    type Output = Invoked;

    async fn run(self, run: Arc<Run>) -> Result<Invoked> {
        let workshop = run.workshop();
        let libraries = run.catalog().library.roots().into_iter().filter(|it| it.is_dir());
        let sandbox = workshop.sandboxes.wanted.map(|it| format!("--sandbox={it}"));
        let flags = sandbox.into_iter().chain(workshop.image.iter().map(|it| format!("--image={it}")));
        let flags = flags.chain(libraries.map(|it| format!("--library={}", it.display())));
        Ok(Invoked { folder: run.folder.dir.to_string_lossy().into_owned(), flags: flags.collect() })
    }
}
