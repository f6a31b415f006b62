use std::sync::Arc;

use anyhow::{Context, Result};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::formats::diff;
use crate::record::subject::Subject;
use crate::record::summary::Summary;
use crate::record::way_from;
use crate::steps::{Run, Step};
use crate::store::tree::Manifest;
use crate::store::{Tree, TreeId};
use crate::task::bench::patched;
use crate::toolchain::vars;
use crate::workshop::subject::without_password;

/// Reads a project into a tree, and finds its toolchain.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct FindSubject {
    /// A folder, a `URL@rev` or the name of a subject file.
    source: String,
    /// For a second version of a project in one run. By default from the source.
    name: Option<String>,
    /// For a folder that does not build alone, gives the project around it, with `files.within` set to the folder.
    #[serde(default)]
    whole: bool,
    /// A patch that the source has had applied. The subject is the project without it.
    undo: Option<String>,
}

impl Step for FindSubject {
    const NAME: &str = "subject";
    type Output = Subject;

    async fn run(self, run: Arc<Run>) -> Result<Subject> {
        let (mut subject, source, commit) = match kept(&run, &self.source)? {
            Some(found) => found,
            None => {
                let (finder, given) = (run.services.finder(), &self.source);
                let (mut subject, source) =
                    if self.whole { finder.find_whole(given).await } else { finder.find(given).await }?;
                if let Some(patch) = &self.undo {
                    subject.tree =
                        undone(&run, &subject.tree, patch).with_context(|| format!("undoing a patch in {source}"))?;
                }
                vars::check_found(&subject, &run.catalog().library)?;
                let commit = finder.commit_of(&subject, &source)?;
                (subject, source, commit)
            }
        };
        subject.name = self.name.or_else(|| run.lock.name_of(&subject)).unwrap_or(subject.name);
        run.pin_files()?;
        run.lock.subject(&subject)?;
        let (given, folder) = (without_password(&self.source), folder_of(&run, &source)?);
        run.lock.note_recipe(|recipe| {
            recipe.sources.insert(given.clone(), subject.name.clone());
            recipe.folders.extend(folder.map(|folder| (given, folder)));
        });
        run.store().keep_always(&subject.tree)?;
        let mut findings = run.folder.findings();
        let summary = findings.subjects.entry(subject.name.clone()).or_default();
        (summary.source, summary.commit) = (source, commit);
        Ok(subject)
    }
}

/// A subject's tree is a snapshot and no edit of one, so that the same files always have the same id.
fn undone(run: &Run, tree: &TreeId, patch: &str) -> Result<TreeId> {
    let (store, before) = (run.store(), run.tree(tree)?);
    let after = patched(run.workshop(), &before, diff::reversed(patch)?.as_bytes())?.if_new_to(&before)?.tree;
    for (bytes, _) in after.changes_since(store, &before)?.into_iter().filter_map(|(_, content)| content) {
        store.put(&bytes)?;
    }
    let files: Manifest = after.entries().map(|(path, entry)| (path.clone(), entry.clone())).collect();
    Ok(Tree::from_manifest(store, files)?.id)
}

/// A repeat takes the subject as it was, from the cache, the other run's folder or the source. Also gives where
/// that run found it, and its commit.
fn kept(run: &Run, given: &str) -> Result<Option<(Subject, String, Option<String>)>> {
    let (Some(lock), Some(kept)) = (run.lock.obeyed(), run.catalog().library.kept()) else { return Ok(None) };
    let given = without_password(given);
    let Some(subject) = lock.recipe.sources.get(&given).and_then(|name| lock.subjects.get(name)) else {
        return Ok(None);
    };
    let folder = kept.folder.with_file_name("");
    let recorded = Summary::read(&folder).ok().and_then(|mut summary| summary.subjects.remove(&subject.name));
    let beside = lock.recipe.folders.get(&given).and_then(|path| folder.join(path).canonicalize().ok());
    if !run.services.take_local_tree(&folder, subject)? {
        let files = beside.as_ref().and_then(|path| run.services.finder().folder(path).ok());
        if files
            .map(|files| Tree::from_manifest(run.store(), files))
            .transpose()?
            .is_none_or(|tree| tree.id != subject.tree)
        {
            return Ok(None);
        }
    }
    let commit = recorded.as_ref().and_then(|recorded| recorded.commit.clone());
    let source = beside.map(|path| path.to_string_lossy().into_owned()).or(recorded.map(|recorded| recorded.source));
    Ok(Some((subject.clone(), source.unwrap_or(given), commit)))
}

/// If the subject is a folder, or a subject file names one: its path from the run folder.
fn folder_of(run: &Run, source: &str) -> Result<Option<String>> {
    let of_file = run
        .catalog()
        .library
        .used()
        .remove(&format!("subjects/{source}.toml"))
        .and_then(|file| Some(file.path.as_ref()?.with_file_name(file.json().ok()?["folder"].as_str()?)));
    let folder = Some(of_file.unwrap_or(source.into())).filter(|folder| folder.is_dir());
    folder.map(|folder| way_from(&run.folder.dir, &folder)).transpose()
}
