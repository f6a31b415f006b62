//! A syntax tree as text, with the kinds and fields that a matcher can name.

use super::{File, Node};

const LONGEST_QUOTE: usize = 60;

/// Code on one short line, in backticks.
pub fn quote(code: &str) -> String {
    let line = code.split_whitespace().collect::<Vec<_>>().join(" ");
    match line.char_indices().nth(LONGEST_QUOTE) {
        Some((end, _)) => format!("`{}...`", &line[..end]),
        None => format!("`{line}`"),
    }
}

pub fn children_by_field<'a>(node: &Node<'a>) -> Vec<(Option<String>, Node<'a>)> {
    let inner = node.get_inner_node();
    (0..)
        .zip(node.children())
        .map(|(index, child)| (inner.field_name_for_child(index).map(str::to_owned), child))
        .collect()
}

/// A node a line. Punctuation is shown only where a field leads to it, or where it is missing.
pub fn render(file: &File) -> String {
    let mut lines = Vec::new();
    let mut pending = vec![(0, None, file.root())];
    while let Some((depth, field, node)) = pending.pop() {
        let mut children = children_by_field(&node);
        children.retain(|(field, child)| child.is_named() || field.is_some() || child.is_missing());
        let shown = if node.is_missing() {
            format!("MISSING {}", node.kind())
        } else if !node.is_named() {
            quote(&node.text())
        } else if children.is_empty() {
            format!("{} {}", node.kind(), quote(&node.text()))
        } else {
            node.kind().into_owned()
        };
        let field = field.map(|name: String| name + ": ").unwrap_or_default();
        lines.push(format!("{}{field}{shown}", "  ".repeat(depth)));
        pending.extend(children.into_iter().rev().map(|(field, child)| (depth + 1, field, child)));
    }
    lines.join("\n")
}
