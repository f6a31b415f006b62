//! The lines which a patch adds to a task's code.

use std::collections::BTreeSet;

use anyhow::Result;
use schemars::JsonSchema;
use serde::Serialize;

use crate::steps::Run;
use crate::store::{Tree, patch};
use crate::task::bench::Bench;
use crate::toolchain::Role;

const LONGEST_LINE: usize = 200;

#[derive(Serialize, JsonSchema)]
pub struct Spot {
    path: String,
    line: usize,
    pub code: String,
}

pub struct Changed {
    pub path: String,
    pub role: Role,
    pub text: String,
    pub added: BTreeSet<usize>,
}

impl Changed {
    pub fn spot(&self, line: usize) -> Spot {
        let code = self.text.lines().nth(line.saturating_sub(1)).unwrap_or_default().trim();
        Spot { path: self.path.clone(), line, code: code.chars().take(LONGEST_LINE).collect() }
    }
}

pub fn text(run: &Run, tree: &Tree, path: &str) -> Result<String> {
    Ok(String::from_utf8_lossy(&tree.read_if_present(run.store(), path)?.unwrap_or_default()).into_owned())
}

pub fn changed(run: &Run, bench: &Bench, tree: &Tree) -> Result<Vec<Changed>> {
    changed_between(run, bench, &bench.trees.start, tree)
}

/// In a project that no toolchain knows, every file counts as code.
fn changed_between(run: &Run, bench: &Bench, from: &Tree, tree: &Tree) -> Result<Vec<Changed>> {
    let one = |path: String| {
        let role = bench.toolchain.as_ref().map_or(Role::Production, |it| it.role(&path));
        let added = patch::added_lines(run.store(), from, tree, &path)?;
        Ok(Changed { text: text(run, tree, &path)?, path, role, added })
    };
    tree.differences(from).into_iter().map(one).collect()
}

pub fn changed_sources(run: &Run, bench: &Bench, tree: &Tree) -> Result<Vec<Changed>> {
    sources_changed_between(run, bench, &bench.trees.start, tree)
}

pub fn sources_changed_between(run: &Run, bench: &Bench, from: &Tree, tree: &Tree) -> Result<Vec<Changed>> {
    let is_source = |path: &str| bench.toolchain.as_ref().is_some_and(|it| it.language.reads(path));
    let all = changed_between(run, bench, from, tree)?.into_iter();
    Ok(all.filter(|it| it.role == Role::Production && is_source(&it.path) && !it.added.is_empty()).collect())
}
