//! Pairs of trees that behave as a clean and a buggy one do, and are written otherwise.

use anyhow::Result;
use schemars::JsonSchema;
use serde::Serialize;

use crate::store::{Store, Tree, TreeId};
use crate::syntax::twin::{self, Draw};
use crate::workshop::environment::Environment;

#[derive(Serialize, JsonSchema)]
pub struct Pair {
    pub buggy: TreeId,
    pub clean: TreeId,
    /// Whether both hold the same code, and differ in the number that switches the bug on.
    pub joined: bool,
    /// The files to hide from a test that runs on them.
    pub revealing: Vec<String>,
}

impl Environment {
    /// The pair that gives least away comes first, and the trees as they are come last. Rewriting needs no compiler,
    /// so only a run shows whether a pair builds and behaves as it should.
    pub fn twins(&self, store: &Store, buggy: &Tree) -> Result<Vec<Pair>> {
        let changed = buggy.differences(&self.tree);
        let draw = Draw::new(&(&self.tree.id, &buggy.id));
        let mut joined = [Vec::new(), Vec::new()];
        let mut reworded = [Vec::new(), Vec::new()];
        for path in &changed {
            let sources = (self.source(store, buggy, path)?, self.source(store, &self.tree, path)?);
            let (Some(with_bug), Some(clean)) = sources else { continue };
            for (files, bytes) in joined.iter_mut().zip(twin::joined(&clean, &with_bug, &draw)?.into_iter().flatten()) {
                files.push((path.clone(), bytes));
            }
            reworded[0].extend(twin::reworded(&with_bug, &clean, &draw)?.map(|bytes| (path.clone(), bytes)));
            reworded[1].extend(twin::reworded(&clean, &with_bug, &draw)?.map(|bytes| (path.clone(), bytes)));
        }

        let pair = |[with_bug, clean]: [Vec<(String, Vec<u8>)>; 2], joined: bool, hides: bool| {
            anyhow::Ok(Pair {
                buggy: buggy.with_files(store, with_bug)?.id,
                clean: self.tree.with_files(store, clean)?.id,
                joined,
                revealing: if hides { changed.clone() } else { Vec::new() },
            })
        };
        let mut pairs = Vec::new();
        if joined[0].len() == changed.len() {
            // Even these give themselves away to a test that reads the source around the line that runs.
            if self.toolchain.hiding.is_some() {
                pairs.push(pair(joined.clone(), true, true)?);
            }
            pairs.push(pair(joined, true, false)?);
        }
        if !reworded[0].is_empty() {
            pairs.push(pair(reworded, false, true)?);
        }
        pairs.push(pair(Default::default(), false, true)?);
        Ok(pairs)
    }
}
