//! Picks the rewrite that reads best among operators and places, and follows the bug through it.

use std::collections::HashSet;

use anyhow::Result;
use indexmap::IndexSet;

use super::inject::Bug;
use super::places::{FunctionName, Spot, parse};
use crate::hash;
use crate::source::Json;
use crate::steps::Run;
use crate::steps::handles::{Named, SuiteHandle};
use crate::store::{Tree, TreeId};
use crate::suite::Suite;
use crate::syntax::File;
use crate::syntax::transform::{Aim, Variant};

pub fn operators_digest(run: &Run, suite: &SuiteHandle, operators: &[Named]) -> Result<String> {
    let mut digest = run.language_digest(&suite.environment())?;
    for operator in operators {
        digest += &run.catalog().transform(&operator.name)?.digest;
    }
    Ok(digest)
}

pub struct Rewriter<'a> {
    pub run: &'a Run,
    pub suite: &'a Suite,
    pub seed: &'a Json,
    pub max_flaws: Option<usize>,
    /// How many rewrites to give of an operator that narrows the bug. Any other gives one.
    pub max_choices: usize,
    pub avoid: &'a [TreeId],
    /// Functions that must stay as they are.
    pub spared: &'a HashSet<FunctionName>,
}

pub struct Rewrite {
    pub bug: Bug,
    /// Where the decoy's code is now.
    pub decoy: Option<Spot>,
    pub operator: String,
    pub rule: String,
    flaws: usize,
}

/// One file of the tree that is being rewritten.
struct Target<'a> {
    tree: &'a Tree,
    path: &'a str,
    file: &'a File,
    bug: &'a Bug,
    decoy: Option<&'a Spot>,
}

impl Rewriter<'_> {
    /// The rewrites of the first operator and place that have the fewest flaws. `decoy` is innocent code that the
    /// operators are to treat as they would a bug.
    pub fn best(&self, operators: &[&str], places: &[Spot], bug: &Bug, decoy: Option<&Spot>) -> Result<Vec<Rewrite>> {
        let (tree, bug_spot) = (self.run.tree(&bug.tree)?, Spot::of(bug));
        let too_many = self.max_flaws.map_or(usize::MAX, |most| most.saturating_add(1));
        let mut best: Vec<Rewrite> = Vec::new();
        for (name, place) in operators.iter().flat_map(|name| places.iter().map(move |place| (name, place))) {
            let fewest = best.first().map_or(too_many, |rewrite| rewrite.flaws);
            if fewest == 0 {
                break;
            }
            let in_file = decoy.into_iter().chain([&bug_spot]).filter(|spot| spot.path == place.path);
            let is_bug = place.path == bug_spot.path && place.span == bug_spot.span;
            let aim = Aim {
                focus: place.span.clone(),
                clean: bug.mark.clean.as_ref().filter(|_| is_bug),
                followed: in_file.map(|spot| spot.span.clone()).collect(),
            };
            let operator = self.run.catalog().transform(name)?;
            let file = parse(self.run, self.suite, &tree, &place.path)?;
            let mut variants = operator.variants(&file, &aim)?;
            variants.retain(|variant| variant.flaws < fewest);
            let target = Target { tree: &tree, path: &place.path, file: &file, bug, decoy };
            let wanted = if operator.file.narrows { self.max_choices } else { 1 };
            let usable = self.pick(&target, name, variants, wanted)?;
            if !usable.is_empty() {
                best = usable;
            }
        }
        Ok(best)
    }

    /// Of the usable variants with the fewest flaws, the first in a seeded order.
    fn pick(&self, target: &Target, operator: &str, mut variants: Vec<Variant>, wanted: usize) -> Result<Vec<Rewrite>> {
        // By rule first, so that a rule with many rewrites is not picked more often.
        variants.sort_by_cached_key(|variant| {
            let text = hash::of_bytes(variant.text.as_bytes());
            (variant.flaws, hash::of(&(self.seed, &variant.rule)), hash::of(&(self.seed, text)))
        });
        let mut picked: Vec<Rewrite> = Vec::new();
        for variant in variants {
            if picked.len() == wanted || picked.first().is_some_and(|first| first.flaws < variant.flaws) {
                break;
            }
            picked.extend(self.apply(target, operator, variant)?);
        }
        Ok(picked)
    }

    fn apply(&self, target: &Target, operator: &str, variant: Variant) -> Result<Option<Rewrite>> {
        let Target { path, file, .. } = *target;
        let edited = variant.edited.iter().filter_map(|span| file.function_at(span));
        let edited: HashSet<FunctionName> = edited.map(|function| FunctionName::new(path, &function)).collect();
        if !edited.is_disjoint(self.spared) {
            return Ok(None);
        }
        let bytes = file.encode(variant.text)?;
        let tree = target.tree.with_files(self.run.store(), [(path.to_owned(), bytes.clone())])?.id;
        let rewritten = self.suite.environment.toolchain.language.parse(&bytes)?;
        if self.avoid.contains(&tree) || self.adds_a_taken_name(target, &rewritten)? {
            return Ok(None);
        }

        let mut followed = variant.followed.into_iter();
        let mut decoy = target.decoy.cloned();
        if let Some(spot) = decoy.as_mut().filter(|spot| spot.path == path) {
            spot.span = followed.next().expect("the decoy is followed first");
        }
        let mut bug = Bug { tree, reaching: self.reaching(target.bug, &edited), ..target.bug.clone() };
        if let Some(span) = followed.next() {
            let Some(mark) = bug.mark.moved(&rewritten, span) else { return Ok(None) };
            (bug.location, bug.lines) = Bug::locate(&rewritten, path, &mark, bug.extent);
            bug.mark = mark;
        }
        // Only a chain's first step may use the clean code.
        bug.mark.clean = None;
        Ok(Some(Rewrite { bug, decoy, operator: operator.to_owned(), rule: variant.rule, flaws: variant.flaws }))
    }

    /// A rule sees one file. A name that an earlier step gave in another could clash, or be overridden in a subclass.
    fn adds_a_taken_name(&self, target: &Target, rewritten: &File) -> Result<bool> {
        let names = |file: &File| file.functions().into_iter().map(|function| function.name).collect::<HashSet<_>>();
        let clean = &self.suite.environment.tree;
        let mut taken = HashSet::new();
        for path in target.tree.differences(clean).iter().filter(|path| *path != target.path) {
            let file = self.suite.environment.source(self.run.store(), target.tree, path)?;
            let functions = file.iter().flat_map(|file| file.functions());
            let is_new = |name: &String| self.suite.functions_in(path).all(|(_, function)| function.name != *name);
            taken.extend(functions.map(|function| function.name).filter(is_new));
        }
        Ok(!taken.is_empty() && names(rewritten).difference(&names(target.file)).any(|name| taken.contains(name)))
    }

    /// Tests that reach a rewritten function are watched from then on, with those that reach the bug.
    fn reaching(&self, bug: &Bug, edited: &HashSet<FunctionName>) -> Vec<String> {
        let functions = self.suite.functions.iter().enumerate();
        let functions =
            functions.filter(|(_, traced)| edited.contains(&FunctionName::new(&traced.path, &traced.function)));
        let more = functions.flat_map(|(id, _)| self.suite.reaching(id));
        bug.reaching.iter().cloned().chain(more).collect::<IndexSet<_>>().into_iter().collect()
    }
}
