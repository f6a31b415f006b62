//! Copies the data files that a run used into its folder, as a library.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::Result;

use crate::record::LIBRARY;
use crate::source::Source;
use crate::spec::Kind;
use crate::spec::library::{self, BUILT_IN, Files};
use crate::steps::Run;
use crate::store::tree::check_path;

/// With these, a lock can be repeated without its folder.
pub fn note_own_files(run: &Run) {
    let library = &run.services.catalog.library;
    let mut own = library.used();
    own.retain(|_, source| !library::is_built_in(source) && !library::is_as_shipped(source));
    let stays_out = [Kind::Toolchains, Kind::Analyzers, Kind::Agents, Kind::Providers, Kind::Subjects];
    let in_lock = own.iter().filter(|(name, _)| !stays_out.iter().any(|kind| name.starts_with(kind.folder())));
    let texts = in_lock.map(|(name, source)| (name.clone(), source.text.clone())).collect();
    run.lock.note_recipe(|recipe| {
        (recipe.texts, recipe.own, recipe.links) = (texts, own.into_keys().collect(), library.links())
    });
}

pub fn keep_data_files(run: &Run) -> Result<()> {
    let (library, folder) = (&run.services.catalog.library, run.folder.dir.join(LIBRARY));
    let (mut files, mut built_in) = (Files::new(), BTreeSet::new());
    for (name, source) in library.used() {
        let mut group = files_beside(run, &name, &source)?;
        group.insert(name, source.text.clone().into_bytes());
        if library::is_built_in(&source) {
            built_in.extend(group.keys().cloned());
        }
        files.extend(group);
    }
    // An outdated copy of these would be taken for the run's own. Nothing else there is ours to remove.
    let is_read_unasked = |name: &&String| {
        [Kind::Toolchains, Kind::Languages, Kind::Analyzers].iter().any(|kind| name.starts_with(kind.folder()))
    };
    let earlier_built_in = library::built_in_names(&folder);
    for name in run.lock.earlier_files().filter(is_read_unasked).chain(&earlier_built_in) {
        if !files.contains_key(name) && check_path(name).is_ok() && folder.join(name).is_file() {
            run.folder.remove(&format!("{LIBRARY}/{name}"))?;
        }
    }
    files.insert(BUILT_IN.to_owned(), built_in.iter().flat_map(|name| name.bytes().chain([b'\n'])).collect());
    files.iter().try_for_each(|(name, bytes)| run.folder.write(&format!("{LIBRARY}/{name}"), bytes))
}

/// The scripts of a toolchain or an analyzer, or what an agent brings.
fn files_beside(run: &Run, name: &str, source: &Arc<Source>) -> Result<Files> {
    let stem = name.trim_end_matches(".toml");
    let (folder, files) = match name.split_once('/').and_then(|(folder, rest)| Some((Kind::named(folder)?, rest))) {
        Some((Kind::Toolchains, rest)) if !rest.contains('/') => {
            (stem.to_owned(), crate::toolchain::tool_files(source)?)
        }
        Some((Kind::Analyzers, _)) => (stem.to_owned(), library::companion_files(Kind::Analyzers, source)?),
        Some((Kind::Agents, _)) => {
            let agent = run.services.catalog.agent_file(source.stem())?;
            // A file that the agent has lost must not stay in its copy.
            let copy = format!("{LIBRARY}/{}", agent.brought_name());
            if run.folder.dir.join(&copy).exists() {
                run.folder.remove(&copy)?;
            }
            (agent.brought_name(), agent.brought.clone())
        }
        _ => Default::default(),
    };
    Ok(files.into_iter().map(|(path, bytes)| (format!("{folder}/{path}"), bytes)).collect())
}
