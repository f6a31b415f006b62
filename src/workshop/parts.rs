//! Finds the project around a folder that does not build alone.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::json;

use super::subject::Finder;
use crate::record::subject::Subject;
use crate::spec::toolchain::ToolchainFile;
use crate::text::regex;

struct Around {
    root: PathBuf,
    /// The way from there to the folder.
    within: String,
    /// A workspace's root may have none, or another than its part.
    toolchain: String,
}

impl Finder<'_> {
    /// Like `find`. For such a folder it gives that project, with only the folder taking bugs.
    pub async fn find_whole(&self, given: &str) -> Result<(Subject, String)> {
        let Some(Around { root, within, toolchain }) = self.project_around(Path::new(given))? else {
            return self.find(given).await;
        };
        tracing::info!("{given} does not build alone, so it is taken as a part of {}", root.display());
        let (mut subject, source) = self.find(&root.to_string_lossy()).await?;
        subject.toolchain = Some(toolchain);
        subject.overrides.insert("files".into(), json!({ "within": within }));
        Ok((subject, source))
    }

    /// The nearest project above a folder in the same git repository. None if the folder builds alone.
    fn project_around(&self, folder: &Path) -> Result<Option<Around>> {
        let Some(folder) = folder.canonicalize().ok().filter(|it| it.is_dir() && !crate::record::is_run_folder(it))
        else {
            return Ok(None);
        };
        let Some(depth) = folder.ancestors().position(|it| it.join(".git").exists()) else { return Ok(None) };
        let upwards = Vec::from_iter(folder.ancestors().take(depth + 1));
        for (index, here) in upwards.iter().enumerate() {
            let detected = self.detect_by(|file| Ok(std::fs::read(here.join(file)).ok()))?;
            let Some((name, toolchain, text)) = detected.into_iter().next() else { continue };
            let is_alone = toolchain.detect_alone.iter().any(|file| here.join(file).exists());
            let workspace = upwards[index..].iter().find(|above| is_workspace(above, &toolchain));
            let root = match workspace {
                _ if is_alone => here,
                Some(workspace) => workspace,
                None if toolchain.detect_part.as_ref().is_some_and(|part| matches(part, &text)) => continue,
                None => here,
            };
            let within = folder.strip_prefix(root)?.to_string_lossy().into_owned();
            return Ok((!within.is_empty()).then(|| Around { root: root.to_path_buf(), within, toolchain: name }));
        }
        Ok(None)
    }
}

fn is_workspace(folder: &Path, toolchain: &ToolchainFile) -> bool {
    let text = |file: &str| std::fs::read_to_string(folder.join(file));
    toolchain.detect_whole.iter().any(|(file, pattern)| text(file).is_ok_and(|text| matches(pattern, &text)))
}

/// Compiling the toolchain reports a broken regex.
fn matches(pattern: &str, text: &str) -> bool {
    regex(pattern).is_ok_and(|pattern| pattern.is_match(text))
}
