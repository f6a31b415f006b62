//! Which local variable each name in a function refers to, from syntax alone.

use super::{Language, Node, Span, covers};

#[derive(Default)]
pub struct Variables {
    declarations: Vec<Declaration>,
    uses: Vec<Use>,
}

struct Declaration {
    name: String,
    at: Span,
    scope: Span,
}

struct Use {
    at: Span,
    declaration: Option<usize>,
    writes: bool,
}

impl Variables {
    pub(super) fn of(function: &Node, language: &Language) -> Variables {
        let mut variables = Variables::default();
        let mut named = Vec::new();
        for node in function.dfs() {
            if node.matches(&language.declared) {
                let scope = node.ancestors().find(|it| language.scopes.iter().any(|kind| *kind == it.kind()));
                let scope = scope.as_ref().unwrap_or(function).range();
                let is_same = |it: &Declaration| it.name == node.text() && it.scope == scope;
                if language.hoisted && variables.declarations.iter().any(is_same) {
                    named.push((node, true));
                } else {
                    variables.declarations.push(Declaration { name: node.text().into(), at: node.range(), scope });
                }
            } else if node.matches(&language.used) {
                let writes = node.matches(&language.written);
                named.push((node, writes));
            }
        }
        for (node, writes) in named {
            let (name, at) = (node.text(), node.range());
            let visible =
                variables.declarations.iter().enumerate().filter(|(_, it)| it.name == name && covers(&it.scope, &at));
            let declaration = if language.hoisted {
                visible.min_by_key(|(_, it)| it.scope.len())
            } else {
                visible.rev().find(|(_, it)| it.at.start <= at.start)
            };
            variables.uses.push(Use { at, declaration: declaration.map(|(index, _)| index), writes });
        }
        variables
    }

    fn declared_where(&self, keep: impl Fn(usize, &Declaration) -> bool) -> Vec<Span> {
        self.declarations
            .iter()
            .enumerate()
            .filter(|(index, it)| keep(*index, it))
            .map(|(_, it)| it.at.clone())
            .collect()
    }

    fn uses_of(&self, declaration: usize) -> impl Iterator<Item = &Use> {
        self.uses.iter().filter(move |it| it.declaration == Some(declaration))
    }

    /// In scope at the start of a span.
    pub fn locals(&self, span: &Span) -> Vec<Span> {
        self.declared_where(|_, it| it.at.end <= span.start && covers(&it.scope, span))
    }

    /// Declared before a span and used in it.
    pub fn inputs(&self, span: &Span) -> Vec<Span> {
        self.declared_where(|index, it| !covers(span, &it.at) && self.uses_of(index).any(|used| covers(span, &used.at)))
    }

    /// Declared before a span and assigned in it.
    pub fn assigns(&self, span: &Span) -> Vec<Span> {
        let assigned = |index| self.uses_of(index).any(|used| used.writes && covers(span, &used.at));
        self.declared_where(|index, it| !covers(span, &it.at) && assigned(index))
    }

    /// Declared in a span and used after it.
    pub fn outputs(&self, span: &Span) -> Vec<Span> {
        self.declared_where(|index, it| {
            covers(span, &it.at) && self.uses_of(index).any(|used| used.at.start >= span.end)
        })
    }

    /// The names in a span that refer to a variable, local or not.
    pub fn uses(&self, span: &Span) -> Vec<Span> {
        self.uses.iter().filter(|it| covers(span, &it.at)).map(|it| it.at.clone()).collect()
    }

    fn index_of(&self, name: &Span) -> Option<usize> {
        let used = self.uses.iter().find(|it| it.at == *name);
        used.map_or_else(|| self.declarations.iter().position(|it| it.at == *name), |it| it.declaration)
    }

    pub fn declaration(&self, name: &Span) -> Option<Span> {
        Some(self.declarations[self.index_of(name)?].at.clone())
    }

    /// Every use of the variable that a name declares or refers to; with `writes`, only the assignments.
    pub fn references(&self, name: &Span, writes: bool) -> Vec<Span> {
        let uses = self.index_of(name).into_iter().flat_map(|index| self.uses_of(index));
        uses.filter(|it| it.writes || !writes).map(|it| it.at.clone()).collect()
    }
}
