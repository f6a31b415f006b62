//! Lists that may give a test its inputs, one row at a time. Only running the test can tell whether one does.

use anyhow::Result;

use super::nodes::{is_name, lines_of, named, words};
use crate::syntax::{File, Node, Span};

pub struct Table {
    /// The row that is likeliest to fail comes first.
    rows: Vec<Span>,
    /// From its first row to the end of its last.
    all: Span,
    /// What stands between two rows.
    between: String,
}

impl Table {
    pub fn rows(&self) -> usize {
        self.rows.len()
    }
}

impl File {
    /// The longest lists in some spans whose rows are of one kind and have lines of their own. `clues` is what a
    /// failure says.
    pub fn tables(&self, spans: &[Span], clues: &str) -> Vec<Table> {
        let nodes = spans.iter().flat_map(|span| self.covering(span).dfs().collect::<Vec<_>>());
        let mut tables: Vec<Table> = nodes.filter_map(|node| self.as_table(&node, clues)).collect();
        tables.sort_by_key(|table| std::cmp::Reverse(table.all.len()));
        tables
    }

    fn as_table(&self, list: &Node, clues: &str) -> Option<Table> {
        let mut rows: Vec<Node> = named(list).into_iter().filter(|row| !self.is_comment(row)).collect();
        let kind = rows.get(1)?.kind().into_owned();
        let is_value = !["statement", "declaration", "definition", "keyword"].iter().any(|word| kind.contains(word));
        let are_apart = rows.windows(2).all(|pair| lines_of(&pair[0]).end() < lines_of(&pair[1]).start());
        if !(is_value
            && are_apart
            && rows.iter().all(|row| row.kind() == kind)
            && list.text().ends_with([']', '}', ')']))
        {
            return None;
        }
        let all = rows[0].range().start..rows[rows.len() - 1].range().end;
        let between = format!(",{}{}", self.newline(), self.indent_at(rows[1].range().start));
        rows.sort_by_cached_key(|row| std::cmp::Reverse(fit(row, clues)));
        Some(Table { rows: rows.iter().map(Node::range).collect(), all, between })
    }

    /// The file with only some rows of a table, by their numbers.
    pub fn with_rows(&self, table: &Table, kept: &[usize]) -> Result<Vec<u8>> {
        let mut rows: Vec<&Span> = kept.iter().map(|row| &table.rows[*row]).collect();
        rows.sort_by_key(|row| row.start);
        let rows: Vec<&str> = rows.into_iter().map(|row| &self.text()[row.clone()]).collect();
        let mut text = self.text().to_owned();
        text.replace_range(table.all.clone(), &rows.join(&table.between));
        self.encode(text)
    }
}

/// How well the strings and numbers of a table's row fit a text, in thousandths.
fn fit(row: &Node, text: &str) -> usize {
    let is_value =
        |leaf: &Node| leaf.is_leaf() && leaf.is_named() && !is_name(leaf) && !leaf.kind().contains("comment");
    let values: Vec<String> = row.dfs().filter(is_value).map(|leaf| leaf.text().into_owned()).collect();
    let values = values.iter().filter(|value| words(value).next().is_some());
    let stands_alone = |value: &str| {
        let continues = |letter: char| letter.is_alphanumeric() || letter == '_';
        text.match_indices(value)
            .any(|(at, _)| !text[..at].ends_with(continues) && !text[at + value.len()..].starts_with(continues))
    };
    let (found, missing): (Vec<_>, Vec<_>) = values.partition(|value| stands_alone(value));
    let size = |values: Vec<&String>| values.iter().map(|value| value.len()).sum::<usize>();
    let found = size(found);
    1000 * found / (found + size(missing) + 1)
}
