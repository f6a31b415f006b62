//! Where an operator may work: at the bug, along the calls that lead to it, or beside it.

use std::collections::{HashSet, VecDeque};

use super::{File, Function, Span};

/// What a function of an edited file is to the witness.
#[derive(Clone, Copy, PartialEq)]
pub enum Standing {
    Reached,
    NotReached,
    /// An earlier step made it, so it holds code that runs, under a name that nothing else has.
    Added,
    /// The same, in a type that an earlier step made. Such plumbing is not rewritten again.
    InAddedType,
}

impl Standing {
    fn is_open(self) -> bool {
        matches!(self, Standing::Reached | Standing::Added)
    }
}

impl File {
    /// The bug, and then the calls that lead to it from within the file, nearest first.
    pub fn path_to(&self, bug: &Span, standing: impl Fn(&Function) -> Standing) -> Vec<Span> {
        let (mut places, mut seen) = (Vec::new(), HashSet::new());
        let mut pending = VecDeque::from([bug.clone()]);
        while let Some(place) = pending.pop_front() {
            let Some(function) = self.function_at(&place) else { continue };
            let standing = match standing(&function) {
                Standing::NotReached if place == *bug => Standing::Reached,
                other => other,
            };
            if standing != Standing::NotReached && seen.insert(function.start) {
                places.extend(standing.is_open().then_some(place));
                pending.extend(self.calls_of(&function.name, standing != Standing::Reached));
            }
        }
        places
    }

    /// Where a name stands in calls. If it is unique, any mention will do.
    fn calls_of(&self, name: &str, unique: bool) -> Vec<Span> {
        let is_call = |span: &Span| {
            let node = self.covering(span);
            node.range() == *span && (unique || self.language.callee.as_ref().is_some_and(|it| node.matches(it)))
        };
        self.text().match_indices(name).map(|(start, _)| start..start + name.len()).filter(is_call).collect()
    }

    /// The statements of the functions that run, apart from `except`.
    pub fn statements_beside(&self, except: Option<&Function>, standing: impl Fn(&Function) -> Standing) -> Vec<Span> {
        let mut functions = self.function_nodes();
        functions.retain(|node| {
            let function = self.describe(node, &self.language.function);
            Some(&function) != except && standing(&function).is_open()
        });
        let bodies = functions.iter().filter_map(|node| node.field("body"));
        let statements = bodies.flat_map(|body| body.children().collect::<Vec<_>>());
        statements.filter(|it| it.is_named() && !self.is_comment(it)).map(|it| it.range()).collect()
    }
}
