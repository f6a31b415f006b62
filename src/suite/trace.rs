//! The traced tree, in which each function notes its first entry, and the reading of those notes.

use std::collections::HashSet;

use anyhow::{Context, Result};

use super::Traced;
use crate::sandbox::{Command, MOUNT_ROOT};
use crate::store::{Store, Tree, scratch, snapshot};
use crate::syntax::MAX_SOURCE_BYTES;
use crate::syntax::instrument::{self, Root};
use crate::toolchain::{Role, Toolchain};
use crate::workshop::environment::Environment;
use crate::workshop::worker::Worker;

const FILE: &str = "trace";

pub struct Tracing {
    pub tree: Tree,
    /// By probe id.
    pub functions: Vec<Traced>,
}

impl Toolchain {
    pub(super) fn source_root<'a>(&self, path: &'a str) -> &'a str {
        self.source_root.find(path).map_or("", |root| root.as_str())
    }
}

impl Environment {
    /// A tree in which only one file is traced.
    pub fn instrument_file(&self, store: &Store, tree: &Tree, path: &str) -> Result<Tracing> {
        self.instrument_files(store, tree, vec![&path.to_owned()])
    }

    pub(super) fn instrument(&self, store: &Store) -> Result<Tracing> {
        let (clean, toolchain) = (&self.tree, &self.toolchain);
        let mut paths: Vec<&String> = clean.entries().map(|(path, _)| path).collect();
        paths.retain(|path| self.role(path) == Role::Production && toolchain.language.reads(path));
        paths.sort();
        self.instrument_files(store, clean, paths)
    }

    fn instrument_files(&self, store: &Store, tree: &Tree, paths: Vec<&String>) -> Result<Tracing> {
        let toolchain = &self.toolchain;
        let (mut roots, mut functions, mut files) = (indexmap::IndexSet::new(), Vec::new(), Vec::new());
        for path in paths {
            let bytes = tree.read(store, path)?;
            let file = match toolchain.language.parse(&bytes) {
                Ok(file) if file.is_usable() => file,
                unusable => {
                    let why = unusable.map_or_else(|error| error.to_string(), |_| "it does not parse".into());
                    // A symlink's content is its target, which is traced under its own name.
                    if bytes.len() > MAX_SOURCE_BYTES || bytes.contains(&b'\n') {
                        tracing::warn!("{path} is left out: {why}");
                    }
                    continue;
                }
            };
            let root = root_at(toolchain.source_root(path), roots.insert_full(toolchain.source_root(path)).0);
            let (bytes, found) =
                instrument::instrument(&file, &root, functions.len()).with_context(|| format!("tracing {path}"))?;
            functions.extend(found.into_iter().map(|function| Traced { path: path.clone(), function }));
            files.push((path.clone(), bytes));
        }
        for (index, path) in roots.into_iter().enumerate() {
            files.extend(instrument::support_files(&toolchain.language, &root_at(path, index), functions.len())?);
        }
        Ok(Tracing { tree: tree.with_files(store, files)?, functions })
    }
}

/// A test may start the project's code with an environment of its own. In a sandbox, its probes still find the file.
fn root_at(path: &str, index: usize) -> Root {
    Root { path: path.to_owned(), index, usual_file: format!("{MOUNT_ROOT}/work/scratch/{FILE}") }
}

pub fn ask_for(worker: &Worker, command: &mut Command) {
    command.env.insert("PIPELINE_TRACE".into(), worker.scratch_file_inside(FILE));
}

/// Takes the probe ids written since the last call. Several processes may each have written the same one.
pub fn collect(worker: &Worker) -> Result<Vec<u32>> {
    let file = worker.scratch_file(FILE);
    let Ok((bytes, _)) = snapshot::read(&file) else { return Ok(Vec::new()) };
    scratch::remove_all(&file)?;
    let mut seen = HashSet::new();
    Ok(String::from_utf8_lossy(&bytes)
        .lines()
        .filter_map(|line| line.parse().ok())
        .filter(|id| seen.insert(*id))
        .collect())
}
