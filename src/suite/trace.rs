//! The traced tree, in which each function or block notes its first entry, and the reading of those notes.

use std::collections::{BTreeMap, HashSet};

use anyhow::{Context, Result};
use indexmap::{IndexMap, IndexSet};

use super::Traced;
use crate::sandbox::{Command, MOUNT_ROOT};
use crate::store::{Store, Tree, scratch, snapshot};
use crate::syntax::MAX_SOURCE_BYTES;
use crate::syntax::blocks::Entry;
use crate::syntax::instrument::{self, Numbering, Root};
use crate::toolchain::outcome::Outcome;
use crate::toolchain::{Role, Toolchain};
use crate::workshop::environment::Environment;
use crate::workshop::worker::Worker;

const FILE: &str = "trace";

pub struct Tracing {
    pub tree: Tree,
    /// By probe id.
    pub functions: Vec<Traced>,
    /// For each file, the place and id of each probe.
    pub entries: BTreeMap<String, Vec<(Entry, u32)>>,
}

impl Toolchain {
    pub(super) fn source_root<'a>(&self, path: &'a str) -> &'a str {
        self.source_root.find(path).map_or("", |root| root.as_str())
    }
}

impl Environment {
    /// A tree in which only one file is traced.
    pub fn instrument_file(&self, store: &Store, tree: &Tree, path: &str) -> Result<Tracing> {
        self.instrument_files(store, tree, vec![&path.to_owned()], None)
    }

    /// Given the id after the last function's, blocks are traced too.
    pub(super) fn instrument(&self, store: &Store, after_functions: Option<usize>) -> Result<Tracing> {
        let (clean, toolchain) = (&self.tree, &self.toolchain);
        let mut paths: Vec<&String> = clean.entries().map(|(path, _)| path).collect();
        paths.retain(|path| self.role(path) == Role::Production && toolchain.language.reads(path));
        paths.sort();
        self.instrument_files(store, clean, paths, after_functions)
    }

    fn instrument_files(
        &self,
        store: &Store,
        tree: &Tree,
        paths: Vec<&String>,
        block: Option<usize>,
    ) -> Result<Tracing> {
        let toolchain = &self.toolchain;
        let (mut ids, mut entries) = (Numbering { function: 0, block }, BTreeMap::new());
        let (mut roots, mut functions, mut files) = (IndexSet::new(), Vec::new(), Vec::new());
        for path in paths {
            let bytes = tree.read(store, path)?;
            let file = match toolchain.language.parse(&bytes) {
                Ok(file) if file.is_usable() => file,
                unusable => {
                    let why = unusable.map_or_else(|error| error.to_string(), |_| "it does not parse".into());
                    // A symlink's content is its target, which is traced under its own name.
                    if block.is_none() && (bytes.len() > MAX_SOURCE_BYTES || bytes.contains(&b'\n')) {
                        tracing::warn!("{path} is left out: {why}");
                    }
                    continue;
                }
            };
            let root = root_at(toolchain.source_root(path), roots.insert_full(toolchain.source_root(path)).0);
            let made = instrument::instrument(&file, &root, &mut ids).with_context(|| format!("tracing {path}"))?;
            functions.extend(made.functions.into_iter().map(|function| Traced { path: path.clone(), function }));
            entries.insert(path.clone(), made.entries);
            files.push((path.clone(), made.bytes));
        }
        let count = ids.block.unwrap_or(ids.function);
        for (index, path) in roots.into_iter().enumerate() {
            files.extend(instrument::support_files(&toolchain.language, &root_at(path, index), count)?);
        }
        Ok(Tracing { tree: tree.with_files(store, files)?, functions, entries })
    }
}

/// A test may start the project's code with an environment of its own. In a sandbox, its probes still find the file.
pub(super) fn root_at(path: &str, index: usize) -> Root {
    Root { path: path.to_owned(), index, usual_file: format!("{MOUNT_ROOT}/work/scratch/{FILE}") }
}

pub fn ask_for(worker: &Worker, command: &mut Command) {
    command.env.insert("PIPELINE_TRACE".into(), worker.scratch_file_inside(FILE));
}

/// Takes what was written since the last call, as an outcome that has nothing else.
pub fn collect(worker: &Worker) -> Result<Outcome> {
    let file = worker.scratch_file(FILE);
    let Ok((bytes, _)) = snapshot::read(&file) else { return Ok(Outcome::default()) };
    scratch::remove_all(&file)?;
    Ok(read(&String::from_utf8_lossy(&bytes)))
}

/// A line is a probe's id, or `@` and the id of the method that runs from there on. Several processes may each have
/// written the same id.
fn read(text: &str) -> Outcome {
    let (mut trace, mut seen) = (Vec::new(), HashSet::new());
    let mut by_method: IndexMap<&str, IndexSet<u32>> = IndexMap::new();
    let mut method = "";
    for line in text.lines() {
        if let Some(name) = line.strip_prefix('@') {
            method = name;
        } else if let Ok(id) = line.parse() {
            trace.extend(seen.insert(id).then_some(id));
            by_method.entry(method).or_default().insert(id);
        }
    }
    if by_method.keys().all(|method| method.is_empty()) {
        by_method.clear();
    }
    let listed = by_method.into_iter().map(|(method, ids)| (method.to_owned(), Vec::from_iter(ids)));
    Outcome { trace, trace_by_method: listed.collect(), ..Outcome::default() }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_trace_is_divided_at_the_names_of_methods() {
        let outcome = super::read("7\n@a\n2\n1\n2\n@\n8\n@b\n1\n");
        assert_eq!(outcome.trace, [7, 2, 1, 8]);
        let expected = [("", vec![7, 8]), ("a", vec![2, 1]), ("b", vec![1])];
        assert_eq!(outcome.trace_by_method, expected.map(|(method, ids)| (method.to_owned(), ids)));
        assert!(super::read("7\n").trace_by_method.is_empty());
    }
}
