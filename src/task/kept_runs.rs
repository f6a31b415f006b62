//! Keeps the build tool's run of a case's exposing tests, so that the case's statement needs none of its own.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::store::{Store, Tree};
use crate::text::last_lines;
use crate::toolchain::outcome::{Origin, Outcome};
use crate::workshop::environment::Environment;

#[derive(Serialize, Deserialize)]
struct Kept {
    outcome: Outcome,
    /// The `text` and `frames` of each failure, which a stored outcome lacks.
    details: Vec<(String, Vec<Origin>)>,
}

fn key(environment: &Environment, tree: &Tree, tests: Option<&[String]>) -> String {
    crate::hash::of(&("run of exposing tests", &environment.id, &tree.id, tests))
}

pub fn remember(
    store: &Store,
    environment: &Environment,
    tree: &Tree,
    tests: Option<&[String]>,
    outcome: &Outcome,
) -> Result<()> {
    let details = outcome.failures().map(|failure| (failure.text.clone(), failure.frames.clone())).collect();
    let outcome = Outcome { results: outcome.results.clone(), log: last_lines(&outcome.log, 10), ..Outcome::default() };
    store.remember(&key(environment, tree, tests), &Kept { outcome, details })
}

pub fn recall(
    store: &Store,
    environment: &Environment,
    tree: &Tree,
    tests: Option<&[String]>,
) -> Result<Option<Outcome>> {
    let Some(Kept { mut outcome, details }) = store.recall(&key(environment, tree, tests))? else { return Ok(None) };
    let failures = outcome.results.values_mut().flat_map(|results| &mut results.failures);
    for (failure, (text, frames)) in failures.zip(details) {
        failure.text = text;
        failure.frames = frames;
    }
    Ok(Some(outcome))
}
