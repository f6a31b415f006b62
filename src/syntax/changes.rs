//! Which nodes of a file an edit changes.

use super::{File, Node};

/// A node of the clean file that must run before a change can have any effect.
pub(super) struct Change<'a> {
    pub(super) node: Node<'a>,
    /// The code that went and the code that came.
    pub(super) code: String,
}

impl File {
    /// Imports are left out, since they follow the code that uses them. So are new functions, unless nothing calls them.
    pub(super) fn changes<'a>(&'a self, edited: &'a File) -> Vec<Change<'a>> {
        let (mut changes, mut pending) = (Vec::new(), vec![(self.root(), edited.root())]);
        while let Some((old, new)) = pending.pop() {
            let (before, mut after) = (self.parts(&old), edited.parts(&new));
            after.retain(|node| !self.lacks_helper(edited, node));
            let is_same = |(a, b): &(&Node, &Node)| a.text() == b.text();
            let first = before.iter().zip(&after).take_while(is_same).count();
            let last = before[first..].iter().rev().zip(after[first..].iter().rev()).take_while(is_same).count();
            let (gone, come) = (&before[first..before.len() - last], &after[first..after.len() - last]);
            let is_whole = old.is_leaf() || self.language.verbatim.iter().any(|kind| *kind == old.kind());
            let has_left_out = [(&old, &before), (&new, &after)].iter().any(|(node, parts)| {
                node.children().filter(Node::is_named).count() > parts.iter().filter(|part| part.is_named()).count()
            });
            // Some grammars have text that is in no child.
            let is_unexplained = gone.is_empty() && come.is_empty() && !has_left_out;
            if is_whole || old.kind() != new.kind() || is_unexplained {
                changes.push(Change { code: [old.text(), new.text()].join("\n"), node: old });
            } else if gone.len() == come.len() {
                pending
                    .extend(gone.iter().zip(come).filter(|pair| !is_same(pair)).map(|(a, b)| (a.clone(), b.clone())));
            } else {
                let code = Vec::from_iter(gone.iter().chain(come).map(Node::text)).join("\n");
                let is_function = |node: &Node| node.matches(&self.language.function);
                let nodes = if come.is_empty() && gone.iter().all(is_function) {
                    gone.to_vec()
                } else if gone.iter().chain(come).all(|node| self.is_statement(node)) {
                    // What is added at the end of a block runs after its last statement.
                    let near = before[first..].iter().take(1).chain(before[..first].last());
                    vec![near.into_iter().find(|node| self.is_statement(node)).unwrap_or(&old).clone()]
                } else {
                    vec![old]
                };
                changes.extend(nodes.into_iter().map(|node| Change { node, code: code.clone() }));
            }
        }
        changes
    }

    fn parts<'a>(&self, node: &Node<'a>) -> Vec<Node<'a>> {
        let only_ends_statement = |child: &Node| ["", ";"].contains(&child.text().trim()) && !child.is_named();
        node.children()
            .filter(|child| !self.is_comment(child) && !self.is_import(child) && !only_ends_statement(child))
            .collect()
    }

    fn lacks_helper(&self, edited: &File, node: &Node) -> bool {
        let function = &self.language.function;
        node.matches(function) && {
            let name = edited.describe(node, function).name;
            !self.text().contains(&name) && edited.text().matches(&name).count() > 1
        }
    }
}
