use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::record::subject::Subject;
use crate::record::summary::Summary;
use crate::steps::{Run, Step};

/// Finds one of the subjects of a finished run again. Unless `--image` names another, it has the run's image.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RecordedSubject {
    folder: PathBuf,
    name: String,
    /// Places to look, if its source has moved.
    #[serde(default)]
    moved: Vec<String>,
}

impl Step for RecordedSubject {
    const NAME: &str = "recorded_subject";
    const PATHS: Option<&str> = Some("folder");
    type Output = Subject;

    async fn run(self, run: Arc<Run>) -> Result<Subject> {
        let mut subject = run.services.recorded_subject(&self.folder, &self.name, &self.moved).await?;
        let recorded = Summary::read(&self.folder)?.subjects.remove(&self.name).unwrap_or_default();
        run.lock.subject(&subject)?;
        self.moved.iter().chain([&recorded.source]).for_each(|it| run.workshop().keep_private(Path::new(it)));
        run.folder.findings().subjects.entry(self.name).or_default().source = recorded.source;
        if let Some(image) = recorded.image.filter(|_| run.workshop().image.is_none()) {
            subject.overrides.insert("image".into(), image.into());
        }
        Ok(subject)
    }
}
