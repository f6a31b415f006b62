//! Files in a library that their owner expects to be used, and that are not.

use std::path::PathBuf;
use std::sync::Arc;

use super::{Library, read};
use crate::source::Source;
use crate::spec::Kind;

impl Library {
    /// The files of `--library` that a spec's own folder hides with another text, each with what hides it.
    pub fn hidden(&self) -> Vec<(PathBuf, PathBuf)> {
        let is_typed = |path: &&PathBuf| self.typed.iter().any(|folder| path.starts_with(folder));
        let text = |path: &PathBuf| read(String::new(), path).ok().map(|source| source.digest());
        let mut hidden = Vec::new();
        for kind in Kind::ALL.into_iter().filter(|kind| *kind != Kind::Specs && !self.typed.is_empty()) {
            for name in self.names(kind) {
                let paths = self.on_disk(kind, &format!("{name}{}", kind.extension()));
                if let Some((used, typed)) = paths.first().zip(paths.iter().find(is_typed))
                    && text(used) != text(typed)
                {
                    hidden.push((typed.clone(), used.clone()));
                }
            }
        }
        hidden
    }

    /// TOML files at the top of a library that look like data files, which are only found in their kind's folder.
    pub fn misplaced(&self) -> Vec<(PathBuf, Kind)> {
        let sources = self.names(Kind::Specs).into_iter().filter_map(|name| self.peek(Kind::Specs, &name).ok()?);
        sources
            .filter_map(|it| Some((it.path.clone()?, guess_kind(&it).filter(|kind| *kind != Kind::Specs)?)))
            .collect()
    }
}

/// The kind that a file's own keys point to.
pub fn guess_kind(source: &Arc<Source>) -> Option<Kind> {
    let json = source.json().ok()?;
    let telling = [
        ("category", Kind::BugTypes),
        ("family", Kind::Transforms),
        ("pass", Kind::Gates),
        ("detect", Kind::Toolchains),
        ("grammar", Kind::Languages),
        ("protocol", Kind::Providers),
        ("stages", Kind::Analyzers),
        ("patterns", Kind::LogFormats),
        ("signs", Kind::Detectors),
        ("command", Kind::Agents),
        ("chat", Kind::Agents),
        ("fetch", Kind::Subjects),
        ("git", Kind::Subjects),
        ("folder", Kind::Subjects),
        ("steps", Kind::Specs),
    ];
    telling.into_iter().find(|(key, _)| json.get(key).is_some()).map(|(_, kind)| kind)
}
