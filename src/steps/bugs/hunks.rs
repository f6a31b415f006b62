//! An agent's edit as hunks, and the tests that reach them.

use std::sync::Arc;

use anyhow::Result;
use indexmap::IndexSet;

use crate::steps::Run;
use crate::store::Tree;
use crate::suite::Suite;
use crate::syntax::rewrite::Splice;
use crate::syntax::{File, edits};

/// One run of changed lines that is more than layout and comments.
pub struct Hunk {
    pub path: String,
    pub files: [Arc<File>; 2],
    /// All the edits of its file, with its own first.
    pub edits: Vec<Splice>,
    /// The ids of the functions that it changes or, if it lies between functions, of all in its file.
    pub functions: Vec<usize>,
    pub in_function: bool,
}

pub fn hunks(run: &Run, suite: &Suite, from: &Tree, to: &Tree) -> Result<Vec<Hunk>> {
    let mut hunks = Vec::new();
    for path in to.differences(from) {
        let source = |tree| suite.environment.source(run.store(), tree, &path);
        let (Some(before), Some(after)) = (source(from)?, source(to)?) else { continue };
        let all = edits::between(&before, &after);
        for (index, edit) in all.iter().enumerate().filter(|(_, it)| before.is_changed_by(it)) {
            let touched = before.functions_touching(&(edit.start..edit.end));
            // After an earlier edit, only names still agree with the clean tree.
            let is_touched = |it: &crate::syntax::Function| {
                touched.iter().any(|now| {
                    (&now.owner, &now.name) == (&it.owner, &it.name)
                        && (now == it || from.id != suite.environment.tree.id)
                })
            };
            let functions = suite.functions_in(&path).filter(|(_, it)| touched.is_empty() || is_touched(it));
            let (functions, mut edits) = (functions.map(|(id, _)| id).collect(), all.clone());
            edits[..=index].rotate_right(1);
            let files = [before.clone(), after.clone()];
            hunks.push(Hunk { path: path.clone(), files, edits, functions, in_function: !touched.is_empty() });
        }
    }
    Ok(hunks)
}

pub fn reaching(suite: &Suite, first: Vec<String>, hunks: &[Hunk]) -> Vec<String> {
    let more = hunks.iter().flat_map(|it| &it.functions).flat_map(|id| suite.reaching(*id));
    first.into_iter().chain(more).collect::<IndexSet<_>>().into_iter().collect()
}
