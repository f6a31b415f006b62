use std::sync::Arc;

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::record::subject::Subject;
use crate::steps::{Run, Step};
use crate::store::TreeId;

/// Downloads a subject's dependencies and builds the subject. No other step runs the subject's code with network
/// access. Other primitives take the result as `environment`.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Prepare {
    /// The result of `subject`.
    subject: Subject,
}

#[derive(Serialize, JsonSchema)]
pub struct Prepared {
    id: String,
    subject: String,
    /// The clean tree.
    tree: TreeId,
    toolchain: String,
    language: String,
}

impl Step for Prepare {
    const NAME: &str = "prepare";
    type Output = Prepared;

    async fn run(self, run: Arc<Run>) -> Result<Prepared> {
        let unprepared = run.services.unprepared(self.subject).await?;
        let (toolchain, tree) = (unprepared.toolchain.clone(), unprepared.subject.tree.clone());
        let folder = toolchain
            .tool_files
            .iter()
            .map(|(path, it)| (format!("toolchains/{}/{path}", toolchain.name), crate::hash::of_bytes(it)));
        run.lock.files(&run.catalog().library, folder)?;
        run.lock
            .environment(&tree, unprepared.machine.facts().into_iter().chain(unprepared.tools.clone()).collect())?;
        let environment = unprepared.prepare(run.workshop()).await?;
        run.lock.environment(&tree, [("dependencies".to_owned(), environment.dependencies.clone())].into())?;
        run.lock.note_dependencies(&tree, &environment.versions);
        let (id, subject) = (environment.id.clone(), environment.subject.name.clone());
        let sandbox = &environment.machine.sandbox;
        let mut findings = run.folder.findings();
        let summary = findings.subjects.entry(subject.clone()).or_default();
        (summary.sandbox, summary.image) =
            (Some(sandbox.kind()), sandbox.image_id().map(|_| environment.machine.image.clone()));
        run.environments.put(&id, environment);
        Ok(Prepared { id, subject, tree, toolchain: toolchain.name.clone(), language: toolchain.language.name.clone() })
    }
}
