//! What the nodes of any grammar tell, with no help from a language's file.

use std::collections::BTreeSet;

use crate::syntax::Node;
pub(super) use crate::text::words;

pub(super) type Lines = BTreeSet<usize>;

pub(super) fn lines_of(node: &Node) -> std::ops::RangeInclusive<usize> {
    let first = node.start_pos().line() + 1;
    first..=first + node.text().trim_end().matches('\n').count()
}

pub(super) fn named<'a>(node: &Node<'a>) -> Vec<Node<'a>> {
    node.children().filter(Node::is_named).collect()
}

pub(super) fn is_name(node: &Node) -> bool {
    node.is_leaf() && node.kind().contains("identifier")
}

pub(super) fn names_in(node: &Node) -> BTreeSet<String> {
    node.dfs().filter(is_name).map(|name| name.text().into_owned()).collect()
}

pub(super) fn is_function_like(node: &Node) -> bool {
    node.field("body").is_some() && (node.field("parameters").is_some() || node.field("declarator").is_some())
}

pub(super) fn title_of(node: &Node) -> Option<String> {
    let text = node.dfs().find(|inner| inner.kind().contains("string"))?.text().into_owned();
    Some(text.trim_matches(['"', '\'', '`']).to_owned()).filter(|title| !title.is_empty())
}

/// Some grammars put a list between a block and its statements.
pub(super) fn statements_of<'a>(body: &Node<'a>) -> Vec<Node<'a>> {
    let list = named(body).into_iter().find(|child| child.kind() == "statement_list");
    named(list.as_ref().unwrap_or(body))
}

pub(super) fn names_on(node: &Node, shown: &Lines) -> BTreeSet<String> {
    let names = node.dfs().filter(|name| is_name(name) && shown.contains(lines_of(name).start()));
    names.map(|name| name.text().into_owned()).collect()
}

/// The node, or the one around it, that stands directly in a body or in the file.
pub fn statement_around<'a>(node: &Node<'a>) -> Node<'a> {
    let is_list = |list: &Node| {
        list.parent().is_none_or(|above| above.field("body").is_some_and(|body| body.range() == list.range()))
    };
    let mut around = std::iter::once(node.clone()).chain(node.ancestors());
    around.find(|statement| statement.parent().is_some_and(|list| is_list(&list))).unwrap_or(node.clone())
}
