//! A decoy is a chain around innocent code. It is made as a bug's chain is, so that the two cannot be told apart.

use std::collections::HashSet;
use std::sync::Arc;

use anyhow::Result;
use indexmap::IndexSet;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::inject::Bug;
use super::places::{FunctionName, Reach, Spot, parse};
use super::rewriter::{Rewriter, operators_digest};
use crate::hash;
use crate::source::Json;
use crate::steps::handles::{Named, SuiteHandle};
use crate::steps::{Run, Step, in_background};
use crate::suite::{Suite, Traced};

/// How many functions are tried for one decoy before the longest chain is taken. Half are of the preferred files.
const FUNCTIONS_TRIED: usize = 8;
/// All the tests that reach a decoy are run, so a function whose tests take longer is used last.
const QUICK_SECONDS: f64 = 10.0;

/// Rewrites innocent functions that the witness reaches, so that rewritten code does not show where the bug is. Each
/// function gets as many transformations as the bug has. Code that already differs from the clean tree is left alone.
/// Nothing is built or tested.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Decoys {
    /// The result of `baseline`.
    suite: SuiteHandle,
    /// The `bug` of a `transform`, or of earlier `decoys`.
    bug: Bug,
    /// A test.
    witness: String,
    /// The names of the operators of the bug's chain, in order. Each is the first choice for its step.
    chain: Vec<String>,
    /// Entries of the result of `load`.
    operators: Vec<Named>,
    /// How many to add. There are fewer where the witness reaches too little that can be rewritten.
    count: usize,
    /// The decoys that the tree has already.
    #[serde(default)]
    earlier: Vec<Decoy>,
    /// Decoys whose functions are not to be used, such as those already refused.
    #[serde(default)]
    avoid: Vec<Decoy>,
    /// A rewrite that misses more of its rule's preferences is not made. By default any is.
    max_flaws: Option<usize>,
    /// Picks the functions and their rewrites.
    seed: Json,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Decoy {
    path: String,
    /// As the clean tree names it.
    function: String,
    /// The enclosing types, joined by dots.
    #[serde(rename = "type")]
    owner: String,
    /// The operators, in order.
    transforms: Vec<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Decoyed {
    /// The same bug in the new tree. Tests that reach a decoy have joined its `reaching`.
    bug: Bug,
    /// The new ones.
    decoys: Vec<Decoy>,
}

impl Step for Decoys {
    const NAME: &str = "decoys";
    const VERSION: Option<u32> = Some(2);
    type Output = Decoyed;

    async fn depends_on(&self, run: &Run) -> Result<String> {
        operators_digest(run, &self.suite, &self.operators)
    }

    async fn run(self, run: Arc<Run>) -> Result<Decoyed> {
        let suite = run.suite(&self.suite)?;
        in_background(move || {
            let maker =
                Maker { run: &run, suite: &suite, reach: Reach::new(&run, &suite, &self.witness)?, asked: &self };
            let mut pool = maker.pool()?;
            let mut made = Decoyed { bug: self.bug.clone(), decoys: Vec::new() };
            while made.decoys.len() < self.count && !pool.is_empty() {
                let decoys = self.earlier.iter().chain(&made.decoys).map(|decoy| decoy.path.as_str());
                let chains: Vec<&str> = decoys.chain([self.bug.location.path.as_str()]).collect();
                if let Some((bug, decoy)) = maker.longest_chain(&made.bug, &mut pool, &chains)? {
                    made.bug = bug;
                    made.decoys.push(decoy);
                }
            }
            Ok(made)
        })
        .await
    }
}

struct Maker<'a> {
    run: &'a Run,
    suite: &'a Suite,
    reach: Reach<'a>,
    asked: &'a Decoys,
}

impl<'a> Maker<'a> {
    /// The functions to draw from, in order. A long function gives more to rewrite, so short ones would not hide it.
    fn pool(&self) -> Result<Vec<&'a Traced>> {
        let length = |traced: &Traced| traced.function.last_line - traced.function.line + 1;
        let rewritten = self.rewritten(&self.asked.bug)?;
        let is_rewritten = |traced: &&Traced| rewritten.contains(&FunctionName::new(&traced.path, &traced.function));
        let longest = self.suite.functions.iter().filter(is_rewritten).map(length).max().unwrap_or(0);
        let mut ids = Vec::from_iter(self.reach.functions.iter().copied());
        hash::shuffle(&mut ids, &self.asked.seed, |id| *id);
        ids.sort_by_key(|id| {
            let lines = length(&self.suite.functions[*id]);
            (self.suite.seconds_reaching(*id) > QUICK_SECONDS, lines < 4, longest * 2 / 3 / lines)
        });
        let is_avoided = |Traced { path, function }: &Traced| {
            self.asked
                .avoid
                .iter()
                .any(|it| (&it.path, &it.owner, &it.function) == (path, &function.owner, &function.name))
        };
        Ok(ids.into_iter().map(|id| &self.suite.functions[id]).filter(|traced| !is_avoided(traced)).collect())
    }

    /// Takes the functions that it tries out of the pool. `chains` has the path of each chain so far.
    fn longest_chain(&self, bug: &Bug, pool: &mut Vec<&Traced>, chains: &[&str]) -> Result<Option<(Bug, Decoy)>> {
        let spared = self.rewritten(bug)?;
        pool.retain(|traced| !spared.contains(&FunctionName::new(&traced.path, &traced.function)));
        let mut longest: Option<(Bug, Decoy)> = None;
        for attempt in 0..FUNCTIONS_TRIED.min(pool.len()) {
            let preferred = next_index(pool.iter().map(|traced| traced.path.as_str()), chains);
            let traced = pool.remove(if attempt < FUNCTIONS_TRIED / 2 { preferred } else { 0 });
            let Some((bug, decoy)) = self.chain_in(traced, bug, &spared)? else { continue };
            if decoy.transforms.len() == self.asked.chain.len() {
                return Ok(Some((bug, decoy)));
            }
            if longest.as_ref().is_none_or(|(_, other)| other.transforms.len() < decoy.transforms.len()) {
                longest = Some((bug, decoy));
            }
        }
        Ok(longest)
    }

    /// The functions that hold the bug, or belong to a chain.
    fn rewritten(&self, bug: &Bug) -> Result<HashSet<FunctionName>> {
        let (environment, store, tree) = (&self.suite.environment, self.run.store(), self.run.tree(&bug.tree)?);
        let mut functions = HashSet::new();
        for path in tree.differences(&environment.tree) {
            let Some(file) = environment.source(store, &tree, &path)? else { continue };
            let clean = environment.tree.read_if_present(store, &path)?.unwrap_or_default();
            let changed = file.functions_not_in(&String::from_utf8_lossy(&clean));
            functions.extend(changed.iter().map(|(function, _)| FunctionName::new(&path, function)));
            let holds_bug = file.function_at(&bug.mark.span).filter(|_| path == bug.location.path);
            functions.extend(holds_bug.map(|function| FunctionName::new(&path, &function)));
        }
        Ok(functions)
    }

    /// A chain around some line of a function. None if no step applies.
    fn chain_in(&self, traced: &Traced, bug: &Bug, spared: &HashSet<FunctionName>) -> Result<Option<(Bug, Decoy)>> {
        let (Traced { path, function }, Decoys { seed, max_flaws, .. }) = (traced, self.asked);
        if !self.reach.may_rewrite(traced)? {
            return Ok(None);
        }
        let mut spans = parse(self.run, self.suite, &self.run.tree(&bug.tree)?, path)?.expressions_in(function);
        hash::shuffle(&mut spans, seed, |span| (span.start, span.end));
        let Some(span) = spans.pop() else { return Ok(None) };

        let rewriter = Rewriter {
            run: self.run,
            suite: self.suite,
            seed,
            max_flaws: *max_flaws,
            max_choices: 1,
            avoid: &[],
            spared,
        };
        let (mut bug, mut spot, mut transforms) = (bug.clone(), Spot { path: path.clone(), span }, Vec::new());
        for step in 0..self.asked.chain.len() {
            let mut places = self.reach.leading_to(&self.run.tree(&bug.tree)?, &spot)?;
            // The first step must touch the function that the decoy is named after.
            places.truncate(if step == 0 { 1 } else { places.len() });
            let Some(rewrite) = rewriter.best(&self.operators_at(step)?, &places, &bug, Some(&spot))?.pop() else {
                break;
            };
            bug = rewrite.bug;
            spot = rewrite.decoy.expect("a decoy was given");
            transforms.push(rewrite.operator);
        }
        let decoy =
            Decoy { path: path.clone(), function: function.name.clone(), owner: function.owner.clone(), transforms };
        Ok((!decoy.transforms.is_empty()).then_some((bug, decoy)))
    }

    /// The one that the bug had at this step first. An operator that narrows a bug changes what code does.
    fn operators_at(&self, step: usize) -> Result<Vec<&str>> {
        let Decoys { chain, operators, .. } = self.asked;
        let all: IndexSet<&String> = chain[step..].iter().chain(operators.iter().map(|it| &it.name)).collect();
        let mut usable = Vec::new();
        for name in all {
            usable.extend((!self.run.catalog().transform(name)?.file.narrows).then_some(name.as_str()));
        }
        Ok(usable)
    }
}

/// Chains come two to a file, so that the bug's file does not stand out: the next joins one that is alone, or else
/// starts in a new file.
fn next_index<'a>(pool: impl Iterator<Item = &'a str>, chains: &[&str]) -> usize {
    let rank = |path: &str| match chains.iter().filter(|chain| **chain == path).count() {
        1 => 0,
        0 => 1,
        more => more,
    };
    pool.enumerate().min_by_key(|(_, path)| rank(path)).map_or(0, |(index, _)| index)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn chains_come_two_to_a_file() {
        let next = |chains: &[&str]| next_index(["a", "b", "bug", "b"].into_iter(), chains);
        assert_eq!(next(&["bug"]), 2);
        assert_eq!(next(&["bug", "bug"]), 0);
        assert_eq!(next(&["bug", "bug", "b"]), 1);
        assert_eq!(next(&["bug", "bug", "a", "a", "a", "b", "b"]), 1);
    }
}
