//! The places of a tree that an operator is offered: those that a witness reaches on its way to some code.

use std::collections::HashSet;
use std::sync::Arc;

use anyhow::Result;
use indexmap::IndexSet;

use super::inject::Bug;
use crate::hash;
use crate::source::Json;
use crate::steps::Run;
use crate::store::Tree;
use crate::suite::{Suite, Traced};
use crate::syntax::edits::squeezed;
use crate::syntax::places::Standing;
use crate::syntax::{File, Function, Span};

/// How many places an operator is offered before it is taken to decline.
const PLACES_IN_FILE: usize = 6;
const PLACES_ELSEWHERE: usize = 3;

/// Some code of a file.
#[derive(Clone)]
pub struct Spot {
    pub path: String,
    pub span: Span,
}

impl Spot {
    pub fn of(bug: &Bug) -> Spot {
        Spot { path: bug.location.path.clone(), span: bug.mark.span.clone() }
    }
}

/// After a rewrite, only names still agree with the clean tree.
#[derive(PartialEq, Eq, Hash)]
pub struct FunctionName {
    path: String,
    owner: String,
    name: String,
}

impl FunctionName {
    pub fn new(path: &str, function: &Function) -> FunctionName {
        FunctionName { path: path.to_owned(), owner: function.owner.clone(), name: function.name.clone() }
    }
}

pub fn parse(run: &Run, suite: &Suite, tree: &Tree, path: &str) -> Result<Arc<File>> {
    suite.environment.toolchain.language.parse(&tree.read(run.store(), path)?)
}

/// What one test reaches.
pub struct Reach<'a> {
    run: &'a Run,
    suite: &'a Suite,
    /// The ids of the functions, in order of first entry.
    pub functions: IndexSet<usize>,
}

impl<'a> Reach<'a> {
    pub fn new(run: &'a Run, suite: &'a Suite, test: &str) -> Result<Reach<'a>> {
        Ok(Reach { run, suite, functions: suite.context(test)?.iter().copied().collect() })
    }

    /// The spot, the calls that lead to it within its file, and then calls of those functions in other files.
    pub fn leading_to(&self, tree: &Tree, spot: &Spot) -> Result<Vec<Spot>> {
        let file = parse(self.run, self.suite, tree, &spot.path)?;
        let mut spans = file.path_to(&spot.span, |function| self.standing(&spot.path, function));
        spans.truncate(PLACES_IN_FILE);
        let on_the_way = spans.iter().filter_map(|span| file.function_at(span));
        let names = on_the_way.filter(|function| self.standing(&spot.path, function) == Standing::Reached);
        let elsewhere = self.calls_elsewhere(tree, &spot.path, &names.map(|function| function.name).collect())?;
        Ok(spans.into_iter().map(|span| Spot { path: spot.path.clone(), span }).chain(elsewhere).collect())
    }

    /// Statements of the other functions that run in the bug's file, in a seeded order.
    pub fn beside(&self, tree: &Tree, bug: &Bug, seed: &Json) -> Result<Vec<Spot>> {
        let path = &bug.location.path;
        let file = parse(self.run, self.suite, tree, path)?;
        let holds_bug = file.function_at(&bug.mark.span).filter(|function| function.name == bug.location.function);
        let mut statements = file.statements_beside(holds_bug.as_ref(), |function| self.standing(path, function));
        hash::shuffle(&mut statements, seed, |span| span.start);
        Ok(statements.into_iter().take(PLACES_IN_FILE).map(|span| Spot { path: path.clone(), span }).collect())
    }

    /// Whether a function that does not hold the bug may be rewritten. Sealing would take the same function in another
    /// file for a copy of the answer.
    pub fn may_rewrite(&self, traced: &Traced) -> Result<bool> {
        let (environment, store) = (&self.suite.environment, self.run.store());
        if environment.is_foreign(store, &traced.path)? {
            return Ok(false);
        }
        let code_of = |Traced { path, function }: &Traced| {
            let bytes = environment.tree.read(store, path)?;
            let text = String::from_utf8_lossy(&bytes);
            let lines = text.lines().take(function.last_line).skip(function.line.saturating_sub(1));
            anyhow::Ok(lines.map(squeezed).collect::<String>())
        };
        let code = code_of(traced)?;
        for other in &self.suite.functions {
            if other.function.name == traced.function.name && other.path != traced.path && code_of(other)? == code {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn calls_elsewhere(&self, tree: &Tree, own_path: &str, names: &IndexSet<String>) -> Result<Vec<Spot>> {
        let reached = || self.functions.iter().map(|id| &self.suite.functions[*id]);
        let paths: IndexSet<&String> = reached().map(|traced| &traced.path).filter(|path| *path != own_path).collect();
        let (mut calls, mut seen) = (Vec::new(), HashSet::new());
        for path in paths {
            let text = String::from_utf8_lossy(&tree.read(self.run.store(), path)?).into_owned();
            if !names.iter().any(|name| text.contains(&format!("{name}("))) {
                continue;
            }
            let file = parse(self.run, self.suite, tree, path)?;
            for (span, caller) in names.iter().flat_map(|name| file.calls_by_name(name)) {
                let caller = FunctionName::new(path, &caller);
                let traced = reached().find(|traced| FunctionName::new(&traced.path, &traced.function) == caller);
                let Some(traced) = traced else { continue };
                if seen.insert(caller) && self.may_rewrite(traced)? {
                    calls.push(Spot { path: path.clone(), span });
                }
                if calls.len() == PLACES_ELSEWHERE {
                    return Ok(calls);
                }
            }
        }
        Ok(calls)
    }

    fn standing(&self, path: &str, function: &Function) -> Standing {
        let mut of_type = self.suite.functions_in(path).filter(|(_, clean)| clean.owner == function.owner).peekable();
        let type_is_old = of_type.peek().is_some();
        let namesakes = of_type.filter(|(_, clean)| clean.name == function.name);
        match namesakes.map(|(id, _)| self.functions.contains(&id)).max() {
            Some(true) => Standing::Reached,
            Some(false) => Standing::NotReached,
            None if type_is_old || function.owner.is_empty() => Standing::Added,
            None => Standing::InAddedType,
        }
    }
}
