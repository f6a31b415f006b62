//! Finds the project around a folder that does not build alone.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::json;

use super::subject::Finder;
use crate::record::subject::Subject;
use crate::text::regex;

impl Finder<'_> {
    /// Like `find`. For such a folder it gives that project, with only the folder taking bugs.
    pub async fn find_whole(&self, given: &str) -> Result<(Subject, String)> {
        let Some((root, within)) = self.project_around(Path::new(given))? else { return self.find(given).await };
        tracing::info!("{given} does not build alone, so it is taken as a part of {}", root.display());
        let (mut subject, source) = self.find(&root.to_string_lossy()).await?;
        subject.overrides.insert("files".into(), json!({ "within": within }));
        Ok((subject, source))
    }

    /// The nearest project above a folder in the same git repository, and the way from there to the folder.
    pub fn project_around(&self, folder: &Path) -> Result<Option<(PathBuf, String)>> {
        let Some(folder) = folder.canonicalize().ok().filter(|it| it.is_dir() && !crate::record::is_run_folder(it))
        else {
            return Ok(None);
        };
        let Some(depth) = folder.ancestors().position(|it| it.join(".git").exists()) else { return Ok(None) };
        for root in folder.ancestors().take(depth + 1) {
            if self.builds_alone(root)? {
                let within = folder.strip_prefix(root)?.to_string_lossy().into_owned();
                return Ok((!within.is_empty()).then(|| (root.to_owned(), within)));
            }
        }
        Ok(None)
    }

    fn builds_alone(&self, folder: &Path) -> Result<bool> {
        let read = |name: &str| Ok(std::fs::read(folder.join(name)).ok());
        let Some((_, toolchain, text)) = self.detect_by(read)? else { return Ok(false) };
        let part = toolchain.detect_part.as_deref().map(regex).transpose()?;
        Ok(part.is_none_or(|part| !part.is_match(&text)))
    }
}
