//! Where an operator may work: at the bug, along the calls that lead to it, beside it, or in innocent code.

use std::collections::{HashSet, VecDeque};

use super::{File, Function, Node, Span};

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

    /// Where a name is called on anything, with the calling function. No types are known, so it may mean a namesake.
    pub fn calls_by_name(&self, name: &str) -> Vec<(Span, Function)> {
        let mentions = self.calls_of(name, true).into_iter().filter(|span| self.text()[span.end..].starts_with('('));
        let in_body = |span: &Span| {
            let function = File::closest(&self.covering(span), &self.language.function);
            function.and_then(|it| it.field("body")).is_some_and(|body| body.range().contains(&span.start))
        };
        mentions.filter(in_body).filter_map(|span| Some((span.clone(), self.function_at(&span)?))).collect()
    }

    /// Code of a function that could as well be a bug: the nodes of its body that have parts and fit on a line. The
    /// function is found by its name.
    pub fn expressions_in(&self, function: &Function) -> Vec<Span> {
        let is_wanted = |node: &Node| {
            let own = self.describe(node, &self.language.function);
            (&own.owner, &own.name) == (&function.owner, &function.name)
        };
        // Of overloads, the one that is nearest to where it was.
        let namesakes = self.function_nodes().into_iter().filter(is_wanted);
        let nearest = namesakes.min_by_key(|node| node.range().start.abs_diff(function.start));
        let Some(body) = nearest.and_then(|node| node.field("body")) else { return Vec::new() };
        let has_parts = |node: &Node| {
            let is_literal = self.language.verbatim.iter().any(|kind| *kind == node.kind());
            !is_literal && !self.is_comment(node) && node.children().filter(Node::is_named).count() > 1
        };
        body.dfs().filter(|node| has_parts(node) && !node.text().contains('\n')).map(|node| node.range()).collect()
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
