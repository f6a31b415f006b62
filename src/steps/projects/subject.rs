use std::sync::Arc;

use anyhow::Result;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::record::subject::Subject;
use crate::steps::{Run, Step};

/// Reads a project into a tree, and finds its toolchain.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct FindSubject {
    /// A folder, a `URL@rev` or the name of a subject file.
    source: String,
    /// For a second version of a project in one run. By default from the source.
    name: Option<String>,
}

impl Step for FindSubject {
    const NAME: &str = "subject";
    type Output = Subject;

    async fn run(self, run: Arc<Run>) -> Result<Subject> {
        let (mut subject, source) = run.services.finder().find(&self.source).await?;
        subject.name = self.name.or_else(|| run.lock.name_of(&subject)).unwrap_or(subject.name);
        run.pin_files()?;
        run.lock.subject(&subject)?;
        run.store().keep_always(&subject.tree)?;
        run.folder.findings().subjects.entry(subject.name.clone()).or_default().source = source;
        Ok(subject)
    }
}
