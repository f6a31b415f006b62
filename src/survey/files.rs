//! Which source files of a subject take bugs, and why the others do not.

use std::sync::Arc;

use anyhow::Result;

use super::Skipped;
use crate::catalog::Catalog;
use crate::fault::bad_input;
use crate::record::subject::Subject;
use crate::services::Services;
use crate::source::{Json, Table, items};
use crate::spec::{Kind, Library};
use crate::store::Tree;
use crate::store::tree::Mode;
use crate::syntax::Language;
use crate::toolchain::{self, Role, Toolchain};

#[derive(Default)]
pub struct Sorted {
    pub languages: Vec<String>,
    pub searched: Vec<(String, Arc<Language>)>,
    pub skipped: Vec<Skipped>,
}

pub fn sort(services: &Services, subject: &Subject, tree: &Tree) -> Result<Sorted> {
    let store = &services.workshop.store;
    let sources = sources_by_language(&services.catalog.library, tree)?;
    let toolchains = match subject.toolchain {
        Some(_) => vec![services.toolchain_of(subject)?],
        None => stand_ins(&services.catalog, &sources)?,
    };
    if toolchains.is_empty() {
        let problem = format!("{} holds no source file of a known language", subject.name);
        return Err(bad_input(problem, "give a project's folder; `pipeline list languages` shows the languages"));
    }
    let test_files: Vec<_> =
        toolchains.iter().map(|toolchain| toolchain.declared_test_files(store, tree)).collect::<Result<_>>()?;
    let languages = toolchains.iter().map(|toolchain| toolchain.language.name.clone()).collect();
    let mut sorted = Sorted { languages, ..Sorted::default() };

    for path in std::collections::BTreeSet::from_iter(sources.values().flatten().copied()) {
        let Some(index) = toolchains.iter().position(|toolchain| toolchain.language.reads(path)) else {
            sorted.skipped.push(Skipped::file(path, format!("not in {}", sorted.languages.join(" or "))));
            continue;
        };
        let toolchain = &toolchains[index];
        let objection = match toolchain.role_given(path, &test_files[index]) {
            Role::Test => Some("a test file"),
            Role::Build => Some("a build file"),
            Role::Other if subject.toolchain.is_some() => Some("not among the toolchain's `files.production`"),
            _ if tree.entry(path).is_some_and(|entry| entry.mode == Mode::Symlink) => Some("a link to another file"),
            _ if !toolchain.is_within(path) => Some("outside the chosen folder"),
            _ if toolchain.is_foreign(store, tree, path)? => Some("generated or vendored"),
            _ => None,
        };
        match objection {
            Some(reason) => sorted.skipped.push(Skipped::file(path, reason)),
            None => sorted.searched.push((path.clone(), toolchain.language.clone())),
        }
    }
    Ok(sorted)
}

/// The languages that have any files, the one with the most first.
fn sources_by_language<'a>(library: &Library, tree: &'a Tree) -> Result<Table<Vec<&'a String>>> {
    let mut sources = Table::new();
    for name in library.names(Kind::Languages) {
        let language = library.get(Kind::Languages, &name)?.json()?;
        let endings: Vec<&str> = items(&language["extensions"]).iter().filter_map(Json::as_str).collect();
        let is_source = |path: &&String| path.rsplit_once('.').is_some_and(|(_, ending)| endings.contains(&ending));
        sources.insert(name, Vec::from_iter(tree.entries().map(|(path, _)| path).filter(is_source)));
    }
    sources.retain(|_, paths| !paths.is_empty());
    sources.sort_by(|_, ours, _, theirs| theirs.len().cmp(&ours.len()));
    Ok(sources)
}

/// For a folder that no toolchain knows: a toolchain of each of its languages, to tell tests from the rest.
fn stand_ins(catalog: &Catalog, sources: &Table<Vec<&String>>) -> Result<Vec<Toolchain>> {
    let Catalog { library, languages, .. } = catalog;
    let mut chosen: Vec<Toolchain> = Vec::new();
    for (language, paths) in sources {
        // C and C++ share their headers.
        if paths.iter().all(|path| chosen.iter().any(|toolchain| toolchain.language.reads(path))) {
            continue;
        }
        for name in library.names(Kind::Toolchains) {
            let source = library.get(Kind::Toolchains, &name)?;
            let written = toolchain::written(&source, library)?;
            let has_language = written["language"] == *language
                || items(&written["other_languages"]).iter().any(|other| other == language);
            if has_language && !items(&written["detect"]).is_empty() {
                let overrides = Table::from([("language".to_owned(), language.as_str().into())]);
                chosen.push(Toolchain::compile(&source, &overrides, library, languages)?);
                break;
            }
        }
    }
    Ok(chosen)
}
